//! Names the cause of the syntax errors that pasted code tends to have.

use std::ops::Range;

use ciranda::syntax::{SyntaxError, TokenKind, tokens};

use super::excerpt::line_at;
use crate::syntax::{is_selector, syntax_error};

pub struct Help {
    /// The cause, which may lie before the token that the message names.
    pub span: Range<usize>,
    pub advice: String,
}

pub fn diagnose(source: &[u8], error: &SyntaxError) -> Option<Help> {
    wide_encoding(source)
        .or_else(|| foreign_character(source, error))
        .or_else(|| foreign_operator(source, error.span.start))
        .or_else(|| capitalised_keyword(source, error))
}

/// Whether `source` is text that passes for a binary chunk, whose first byte is also an escape.
pub fn starts_with_colour(source: &[u8]) -> bool {
    source.starts_with(b"\x1B[")
}

fn wide_encoding(source: &[u8]) -> Option<Help> {
    let name = match source {
        [0xFF, 0xFE, 0, 0, ..] | [0, 0, 0xFE, 0xFF, ..] => "UTF-32",
        [0xFF, 0xFE, ..]
        | [0xFE, 0xFF, ..]
        | [0, 1..=0xFF, 0, 1..=0xFF, ..]
        | [1..=0xFF, 0, 1..=0xFF, 0, ..] => "UTF-16",
        _ => return None,
    };
    Some(Help { span: 0..1, advice: format!("this file is in {name}; save it as UTF-8") })
}

/// A character that looks like one of Lua's, where the error is or in the string left unfinished.
fn foreign_character(source: &[u8], error: &SyntaxError) -> Option<Help> {
    let (start, rest) = (error.span.start, &source[error.span.start..]);
    if matches!(rest, [b'"' | b'\'', ..])
        && String::from_utf8_lossy(&error.message).contains("unfinished string")
    {
        let line_end = line_at(source, start).1.end;
        return (start..line_end).find_map(|at| {
            let (character, length) =
                character_at(&source[at..]).filter(|&(_, length)| length > 1)?;
            "‘’“”"
                .contains(character)
                .then(|| Help { span: at..at + length, advice: CURLY_QUOTE.into() })
        });
    }
    let (character, length) = character_at(rest)?;
    let code = format!("U+{:04X}", u32::from(character));
    let advice = match character {
        '‘'..='‟' => CURLY_QUOTE.to_owned(),
        '\u{A0}' | '\u{202F}' | '\u{2007}' => {
            format!("this is a no-break space ({code}); use an ordinary space")
        }
        '\u{FEFF}' | '\u{AD}' | '\u{200B}'..='\u{200F}' | '\u{2060}' => {
            format!("there is an invisible character ({code}) here; delete it")
        }
        '‐'..='―' | '−' => {
            format!("this is a typographic dash ({code}); write - to subtract, or -- for a comment")
        }
        '…' => "this is an ellipsis character; write three dots".to_owned(),
        '！'..='～' => {
            let plain = char::from_u32(u32::from(character) - u32::from('！') + u32::from('!'))?;
            format!("this is a full-width character ({code}); write {plain}")
        }
        _ if !character.is_ascii() && character.is_whitespace() => {
            format!("this is a special space ({code}); use an ordinary space")
        }
        '\x1B' => ESCAPE_CODE.to_owned(),
        '\0' => "there is a zero byte here; the file may be damaged, or not text".to_owned(),
        _ if !character.is_ascii() && !character.is_control() => {
            format!("{character} ({code}) can stand only in a string or a comment; names are ASCII")
        }
        _ => return None,
    };
    Some(Help { span: start..start + length, advice })
}

pub const ESCAPE_CODE: &str =
    "this is a terminal's escape code, probably copied with coloured text; delete it";
const CURLY_QUOTE: &str = "this is a curly quote; strings need straight quotes, \" or '";

/// The character that starts `bytes`, and its length. Of those that are not UTF-8, it knows the
/// space and the quotes of Windows-1252.
fn character_at(bytes: &[u8]) -> Option<(char, usize)> {
    let chunk = bytes[..bytes.len().min(char::MAX_LEN_UTF8)].utf8_chunks().next()?;
    match (chunk.valid().chars().next(), chunk.invalid()) {
        (Some(character), _) => Some((character, character.len_utf8())),
        (None, [0xA0]) => Some(('\u{A0}', 1)),
        (None, [0x91..=0x94]) => Some(('“', 1)),
        _ => None,
    }
}

/// An operator of another language, or one of Lua's with a space inside, that overlaps `at`.
fn foreign_operator(source: &[u8], at: usize) -> Option<Help> {
    const ADVICE: [(&str, &str); 8] = [
        ("!=", "Lua writes \"not equal\" as ~=, not !="),
        ("~ =", "write ~= without a space; '~ =' is two operators"),
        ("= =", "write == without a space"),
        ("< =", "write <= without a space"),
        ("> =", "write >= without a space"),
        ("&&", "Lua writes && as 'and'"),
        ("||", "Lua writes || as 'or'"),
        ("!", "Lua writes ! as 'not'"),
    ];
    let previous = source[..at].trim_ascii_end().len().checked_sub(1);
    ADVICE.into_iter().find_map(|(pattern, advice)| {
        [Some(at), previous].into_iter().flatten().find_map(|start| {
            let mut rest = &source[start..];
            for piece in pattern.split(' ') {
                let skipped = rest.trim_ascii_start();
                // The pieces of a pattern need space between them, or they are one good operator.
                let is_spaced = skipped.len() < rest.len() || rest.len() == source.len() - start;
                rest = skipped.strip_prefix(piece.as_bytes()).filter(|_| is_spaced)?;
            }
            let end = source.len() - rest.len();
            (end > at).then(|| Help { span: start..end, advice: advice.to_owned() })
        })
    })
}

/// A name such as `End`. It may be a good name, so it is blamed only if lower case gets further.
fn capitalised_keyword(source: &[u8], error: &SyntaxError) -> Option<Help> {
    let is_keyword = |name: &[u8]| {
        tokens(&name.to_ascii_lowercase())
            .next()
            .is_some_and(|(token, _)| token == TokenKind::Keyword)
    };
    let mut suspects = Vec::new();
    let mut is_field = false;
    for (token, span) in tokens(source).take_while(|(_, span)| span.start <= error.span.start) {
        if token == TokenKind::Name && !is_field && is_keyword(&source[span.clone()]) {
            suspects.push(span.clone());
        }
        is_field = is_selector(source, &span);
    }
    let nearest = suspects.len().checked_sub(1)?;
    let culprits = [&suspects[nearest..], &suspects[..]].into_iter().find(|suspects| {
        let mut mended = source.to_vec();
        suspects.iter().for_each(|span| mended[span.clone()].make_ascii_lowercase());
        syntax_error(&mended).is_none_or(|remaining| {
            remaining.span.start > error.span.start
                || remaining.is_incomplete() && !error.is_incomplete()
        })
    })?;
    let span = culprits[0].clone();
    let word = String::from_utf8_lossy(&source[span.clone()]);
    let line = line_at(source, span.start).0;
    let advice = format!(
        "keywords are lower case: write '{}' for '{word}' on line {line}",
        word.to_lowercase()
    );
    Some(Help { span, advice })
}
