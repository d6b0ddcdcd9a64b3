//! Malformed tokens, described in the words of the reference.

use std::fmt;
use std::ops::Range;

use crate::Token;

/// A malformed token.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LexError {
    /// What is wrong.
    pub problem: Problem,
    /// What the token set out to be.
    pub token: Token,
    /// The line of the fault.
    pub line: u32,
    /// The token up to the fault.
    pub span: Range<usize>,
    /// How a message shows the place, after "near".
    pub near: Vec<u8>,
}

/// A way in which a token can be malformed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Problem {
    MalformedNumber,
    UnfinishedString,
    UnfinishedLongString { start_line: u32 },
    UnfinishedLongComment { start_line: u32 },
    InvalidLongDelimiter,
    InvalidEscape,
    HexDigitExpected,
    DecimalEscapeTooLarge,
    MissingOpenBrace,
    MissingCloseBrace,
    CodePointTooLarge,
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::MalformedNumber => "malformed number",
            Self::UnfinishedString => "unfinished string",
            Self::UnfinishedLongString { start_line } => {
                return write!(f, "unfinished long string (starting at line {start_line})");
            }
            Self::UnfinishedLongComment { start_line } => {
                return write!(f, "unfinished long comment (starting at line {start_line})");
            }
            Self::InvalidLongDelimiter => "invalid long string delimiter",
            Self::InvalidEscape => "invalid escape sequence",
            Self::HexDigitExpected => "hexadecimal digit expected",
            Self::DecimalEscapeTooLarge => "decimal escape too large",
            Self::MissingOpenBrace => "missing '{'",
            Self::MissingCloseBrace => "missing '}'",
            Self::CodePointTooLarge => "UTF-8 value too large",
        })
    }
}

/// How a message shows the end of the source.
pub(crate) const EOF_TEXT: &[u8] = b"<eof>";

/// Joins `parts` in quotes. Like the reference's messages, it stops at a zero byte.
pub(crate) fn quoted(parts: &[&[u8]]) -> Vec<u8> {
    let mut text = vec![b'\''];
    parts.iter().for_each(|part| text.extend_from_slice(part));
    text.truncate(memchr::memchr(0, &text).unwrap_or(text.len()));
    text.push(b'\'');
    text
}
