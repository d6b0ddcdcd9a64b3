//! The bytes that a stream holds, and finding the formats of `read` in them.
//!
//! Finding consumes nothing. A read takes its bytes only once it has all its results, so one that
//! is cancelled or fails leaves them for the next.

use std::ops::Range;

use ciranda_number::Number;
use ciranda_stdlib::formats::{Format, Lookahead, read_number};
use ciranda_vm::{Error, MAX_STRING_LENGTH, Result};

/// Bytes in a line, without its end. The same goes for the spaces before a numeral.
const MAX_LINE_LENGTH: usize = 1 << 20;

/// An emptied buffer larger than this gives its memory back.
const MAX_IDLE_CAPACITY: usize = 4 << 10;

/// A queue of bytes.
#[derive(Default)]
pub(super) struct Buffer {
    bytes: Vec<u8>,
    start: usize,
}

impl Buffer {
    pub fn bytes(&self) -> &[u8] {
        &self.bytes[self.start..]
    }

    pub fn capacity(&self) -> usize {
        self.bytes.capacity()
    }

    /// By how much the capacity may grow to take `more` bytes.
    pub fn growth(&self, more: usize) -> usize {
        if self.capacity() - self.bytes.len() >= more { 0 } else { more.max(self.capacity()) }
    }

    pub fn reserve(&mut self, more: usize) -> Result<()> {
        self.bytes.try_reserve(more).map_err(|_| Error::memory())
    }

    pub fn append(&mut self, bytes: &[u8]) {
        self.bytes.extend_from_slice(bytes);
    }

    pub fn consume(&mut self, count: usize) {
        self.start += count;
        if self.start == self.bytes.len() && self.capacity() > MAX_IDLE_CAPACITY {
            *self = Self::default();
        } else if self.start >= self.bytes.len() / 2 {
            self.bytes.drain(..std::mem::take(&mut self.start));
        }
    }
}

/// What is known of the bytes that a stream has received and not yet handed out.
#[derive(Default)]
pub(super) struct Scanner {
    /// Whether the last read of the system found the end.
    pub has_ended: bool,
    /// A stretch with no line end in it, so that a line that trickles in is searched only once.
    pub searched: Range<usize>,
}

pub(super) enum Found {
    Text(Range<usize>),
    Number(Number),
    Nothing,
}

/// Why a format cannot be read from the bytes at hand.
pub(super) enum Missing {
    MoreBytes,
    TooLong(&'static str),
}

impl Scanner {
    /// Finds `format` at `position`, and moves that past it.
    pub fn find(
        &mut self,
        bytes: &[u8],
        format: Format,
        position: &mut usize,
    ) -> std::result::Result<Found, Missing> {
        let (start, end) = (*position, bytes.len());
        let available = end - start;
        let length = match format {
            Format::Line { keep_end } => match self.line_end(bytes, start)? {
                Some(line_end) => {
                    *position = line_end + 1;
                    return Ok(Found::Text(start..line_end + usize::from(keep_end)));
                }
                None => available,
            },
            Format::Number => {
                let mut cursor = Cursor { bytes, has_ended: self.has_ended, start, position };
                return Ok(read_number(&mut cursor)?.map_or(Found::Nothing, Found::Number));
            }
            Format::Count(count) if available >= count.max(1) => count,
            _ if available > MAX_STRING_LENGTH => return Err(Missing::TooLong("string too long")),
            _ if !self.has_ended => return Err(Missing::MoreBytes),
            _ => available,
        };
        *position += length;
        Ok(if available == 0 && format != Format::All {
            Found::Nothing
        } else {
            Found::Text(start..*position)
        })
    }

    /// The position of the next line end, or `None` if the stream ends first.
    fn line_end(
        &mut self,
        bytes: &[u8],
        start: usize,
    ) -> std::result::Result<Option<usize>, Missing> {
        let from = if self.searched.start == start { self.searched.end } else { start };
        let found = memchr::memchr(b'\n', &bytes[from..]).map(|offset| from + offset);
        match found {
            _ if found.unwrap_or(bytes.len()) - start > MAX_LINE_LENGTH => {
                Err(Missing::TooLong("line too long"))
            }
            None if !self.has_ended => {
                self.searched = start..bytes.len();
                Err(Missing::MoreBytes)
            }
            found => Ok(found),
        }
    }
}

struct Cursor<'a> {
    bytes: &'a [u8],
    has_ended: bool,
    start: usize,
    position: &'a mut usize,
}

impl Lookahead for Cursor<'_> {
    type Error = Missing;

    fn peek(&mut self) -> std::result::Result<Option<u8>, Missing> {
        match self.bytes.get(*self.position) {
            _ if *self.position - self.start > MAX_LINE_LENGTH => {
                Err(Missing::TooLong("line too long"))
            }
            None if !self.has_ended => Err(Missing::MoreBytes),
            byte => Ok(byte.copied()),
        }
    }

    fn advance(&mut self) {
        *self.position += 1;
    }
}
