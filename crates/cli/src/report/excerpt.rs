//! A line of source with carets under the part to blame.

use std::ops::Range;

use ciranda::syntax::{TokenKind, lines, tokens};
use unicode_width::UnicodeWidthStr;

use crate::style::{Palette, Style};

/// The most bytes shown before, of, and after the part to blame.
const MAX_PART_BYTES: usize = 72;

/// The number and the extent of the line that holds `offset`.
pub fn line_at(source: &[u8], offset: usize) -> (usize, Range<usize>) {
    (1..)
        .zip(lines(source))
        .take_while(|(_, line)| line.start <= offset)
        .last()
        .unwrap_or((1, 0..0))
}

/// The part of a line that a runtime error is about: the one name that the message quotes, as in
/// `(global 'x')`, or else all of its code.
pub fn blamed_span(source: &[u8], line: u32, message: &str) -> Option<Range<usize>> {
    let line = lines(source).nth(line.checked_sub(1)? as usize)?;
    let text = &source[line.clone()];
    let code: Vec<_> = tokens(text).filter(|(token, _)| *token != TokenKind::Comment).collect();
    let quoted = message.split('\'').nth(1).map(str::as_bytes);
    let mut mentions = code
        .iter()
        .filter(|(token, span)| *token == TokenKind::Name && quoted == text.get(span.clone()));
    let span = match (mentions.next(), mentions.next()) {
        (Some((_, span)), None) => span.clone(),
        _ => code.first()?.1.start..code.last()?.1.end,
    };
    Some(line.start + span.start..line.start + span.end)
}

/// The line on which `span` starts, with carets under it. At the end of the source, the last code.
pub fn render(source: &[u8], span: Range<usize>, palette: Palette) -> String {
    let start = span.start.min(source.trim_ascii_end().len());
    let (number, line) = line_at(source, start);
    let start = start.min(line.end);
    let end = span.end.clamp(start, line.end).min(start + MAX_PART_BYTES);
    let (from, to) =
        (line.start.max(start.saturating_sub(MAX_PART_BYTES)), line.end.min(end + MAX_PART_BYTES));
    let ellipsis = |is_cut: bool| if is_cut { "..." } else { "" };

    let before = format!("{}{}", ellipsis(from > line.start), printable(&source[from..start]));
    let blamed = printable(&source[start..end]);
    let after = format!("{}{}", printable(&source[end..to]), ellipsis(to < line.end));
    let gutter = format!(" {number} |");
    format!(
        "{} {before}{blamed}{after}\n{} {}{}\n",
        palette.paint(Style::Faint, &gutter),
        palette.paint(Style::Faint, &format!("{:>1$}", "|", gutter.len())),
        " ".repeat(before.width()),
        palette.paint(Style::Error, &"^".repeat(blamed.width().max(1))),
    )
}

/// Text that cannot command the terminal, and whose width is known.
fn printable(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).replace('\t', "    ").replace(char::is_control, "\u{FFFD}")
}
