//! Lua's line breaks and its wide UTF-8, which error reports and the `utf8` library share.

use std::ops::Range;

/// The length of the line break that starts `text`, or 0.
pub(crate) fn newline_length(text: &[u8]) -> usize {
    match text {
        [b'\n', b'\r', ..] | [b'\r', b'\n', ..] => 2,
        [b'\n' | b'\r', ..] => 1,
        _ => 0,
    }
}

/// Where each line of `text` is, without its break: always one more than there are breaks.
pub fn lines(text: &[u8]) -> impl Iterator<Item = Range<usize>> {
    let mut next = Some(0);
    std::iter::from_fn(move || {
        let start = next?;
        let end = memchr::memchr2(b'\n', b'\r', &text[start..]).map(|length| start + length);
        next = end.map(|end| end + newline_length(&text[end..]));
        Some(start..end.unwrap_or(text.len()))
    })
}

/// Appends `value` in the original UTF-8 of up to six bytes, which `char` cannot express.
#[inline]
pub fn push_utf8(out: &mut Vec<u8>, value: u32) {
    if value < 0x80 {
        return out.push(value as u8);
    }
    // With n continuation bytes a sequence holds 5n + 6 bits.
    let continuations = (value.ilog2() - 1) / 5;
    out.push(!(0x7F >> continuations) | (value >> (6 * continuations)) as u8);
    out.extend((0..continuations).rev().map(|index| 0x80 | (value >> (6 * index)) as u8 & 0x3F));
}
