//! Lua patterns. One that is used often, or on much text, is compiled to a list of items and matched
//! by a loop that can stop and go on. Until then it is matched straight from its text.
//!
//! 1. Compiling never fails. A fault becomes an item, so it is reported only when a match reaches it.
//! 2. A pattern has no alternatives and no repeated groups, so every match passes through every
//!    item in order. Captures are numbered when compiling, and backtracking need not restore them.
//! 3. Nothing here knows of the VM.

mod cache;
mod captures;
mod compile;
mod matcher;
mod set;
mod syntax;
#[cfg(test)]
mod tests;
mod uncompiled;

use std::cell::RefCell;
use std::fmt;
use std::ops::Range;

pub(super) use cache::Cached;
pub(crate) use cache::PatternCache;
use captures::CaptureKinds;
pub(super) use captures::{Capture, Captures};
pub(super) use matcher::{Outcome, Search};
use set::{ByteSet, Run};
pub(super) use uncompiled::{UNCOMPILED_WORK, search_uncompiled};

/// The most repetitions that may be waiting at once to try another length.
const MAX_CHOICES: usize = 199;

/// The most classes, escapes, captures and bytes within sets in one pattern. This bounds the time
/// that compiling takes. Plain text may be of any length.
const MAX_ELEMENTS: usize = 1 << 18;

/// A pattern with none of these is plain text to `string.find`.
pub(super) const SPECIALS: ByteSet = ByteSet::of(b"^$*+?.([%-");

/// A compiled pattern, with working memory for its searches.
pub(super) struct Pattern {
    /// Ends with `Accept` or `Fault`.
    items: Vec<Item>,
    literals: Vec<u8>,
    captures: CaptureKinds,
    anchored: bool,
    /// The bytes at which no match can start.
    non_starters: ByteSet,
    /// The way past those, if there are any and the search may move.
    skip: Option<Run>,
    extent: Extent,
    prefix: Prefix,
    /// The repetition that opens the pattern, if a failed attempt rules out every start in its run.
    leading_repeat: Option<usize>,
    choices: RefCell<Vec<matcher::Choice>>,
}

/// Up to eight bytes that every match starts with, as a little-endian word.
#[derive(Clone, Copy, Default)]
struct Prefix {
    bytes: u64,
    mask: u64,
}

/// What is known of the length of every match.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Extent {
    /// The pattern is one class of bytes and nothing else.
    OneByte,
    /// The pattern is one class of bytes with a `+`, and nothing else.
    OneRun,
    NotEmpty,
    Any,
}

#[derive(Clone, Debug)]
#[repr(u8)]
enum Item {
    Byte(u8),
    /// A range of `Pattern::literals`.
    Literal(Range<usize>),
    One(ByteSet),
    /// `?`. It need not `retry` with nothing when what follows cannot gain by that.
    Optional {
        set: ByteSet,
        retry: bool,
    },
    /// `*` or `+`, and the first half of `-`. It need not `retry` shorter runs, likewise.
    Repeat {
        run: Run,
        least: u8,
        retry: bool,
    },
    /// The second half of `-`: should the rest fail, takes one byte and goes back to the first half.
    Extend(ByteSet),
    /// Records the position in `Captures::marks`.
    Mark(u8),
    /// `%1`
    Same(u8),
    /// `%b`
    Balanced {
        open: u8,
        close: u8,
    },
    /// `%f`
    Frontier(ByteSet),
    /// `$`
    End,
    Fault(Fault),
    Accept,
}

/// Why a pattern cannot be matched.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Fault {
    EndsWithEscape,
    MissingBracket,
    MissingBalanceArguments,
    MissingFrontierSet,
    UnopenedCapture,
    UnfinishedCapture,
    /// Holds the digit after the `%`.
    CaptureIndex(u8),
    TooManyCaptures,
    TooComplex,
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::EndsWithEscape => "malformed pattern (ends with '%')",
            Self::MissingBracket => "malformed pattern (missing ']')",
            Self::MissingBalanceArguments => "malformed pattern (missing arguments to '%b')",
            Self::MissingFrontierSet => "missing '[' after '%f' in pattern",
            Self::UnopenedCapture => "invalid pattern capture",
            Self::UnfinishedCapture => "unfinished capture",
            Self::CaptureIndex(digit) => return write!(f, "invalid capture index %{digit}"),
            Self::TooManyCaptures => "too many captures",
            Self::TooComplex => "pattern too complex",
        })
    }
}

impl Pattern {
    /// About the most memory that compiling a pattern of `length` bytes can take.
    pub(super) fn size_bound(length: usize) -> usize {
        length + length.min(2 * MAX_ELEMENTS) * size_of::<Item>()
    }

    #[inline(always)]
    pub(super) fn capture_count(&self) -> usize {
        self.captures.count()
    }

    /// About the memory that this pattern holds.
    pub(super) fn size(&self) -> usize {
        size_of::<Self>() + self.items.capacity() * size_of::<Item>() + self.literals.capacity()
    }
}
