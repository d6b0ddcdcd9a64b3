//! The captures of a match.

use std::ops::Range;

use super::Fault;

/// The most captures in one pattern.
const MAX_CAPTURES: u8 = 32;

/// The captures that a pattern has opened so far. Each set has one bit for each.
#[derive(Clone, Copy, Default)]
pub(super) struct CaptureKinds {
    count: u8,
    unclosed: u32,
    positions: u32,
}

impl CaptureKinds {
    #[inline(always)]
    pub(super) fn count(self) -> usize {
        self.count.into()
    }

    /// Opens a capture, and returns the mark for its start.
    #[inline]
    pub(super) fn open(&mut self, is_position: bool) -> Result<u8, Fault> {
        let index = self.count;
        if index == MAX_CAPTURES {
            return Err(Fault::TooManyCaptures);
        }
        *(if is_position { &mut self.positions } else { &mut self.unclosed }) |= 1 << index;
        self.count += 1;
        Ok(2 * index)
    }

    /// Closes the innermost open capture, and returns the mark for its end.
    #[inline]
    pub(super) fn close(&mut self) -> Result<u8, Fault> {
        let index = self.unclosed.checked_ilog2().ok_or(Fault::UnopenedCapture)?;
        self.unclosed ^= 1 << index;
        Ok(2 * index as u8 + 1)
    }

    /// The index of the text that `%digit` stands for, or `None` if that is a position.
    pub(super) fn referred_to(self, digit: u8) -> Result<Option<u8>, Fault> {
        let index = digit.wrapping_sub(1);
        if index >= self.count || self.unclosed >> index & 1 == 1 {
            return Err(Fault::CaptureIndex(digit));
        }
        Ok((self.positions >> index & 1 == 0).then_some(index))
    }
}

/// What a capture caught.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Capture {
    Text(Range<usize>),
    /// `()`, counted from 0.
    Position(usize),
}

/// The captures of the latest match.
#[derive(Clone)]
pub(crate) struct Captures {
    pub(super) kinds: CaptureKinds,
    /// Where each capture starts and ends. No string is too long for 32 bits.
    marks: [u32; 2 * MAX_CAPTURES as usize],
}

impl Captures {
    #[inline(always)]
    pub(in crate::string) fn new() -> Self {
        Self { kinds: CaptureKinds::default(), marks: [0; _] }
    }

    #[inline(always)]
    pub(in crate::string) fn count(&self) -> usize {
        self.kinds.count()
    }

    #[inline(always)]
    pub(super) fn set_mark(&mut self, mark: u8, offset: usize) {
        self.marks[usize::from(mark % (2 * MAX_CAPTURES))] = offset as u32;
    }

    /// Capture `index`, from 0. With no captures, the first is `whole`.
    #[inline(always)]
    pub(in crate::string) fn get(
        &self,
        index: usize,
        whole: &Range<usize>,
    ) -> Result<Capture, Fault> {
        match index {
            0 if self.count() == 0 => Ok(Capture::Text(whole.clone())),
            _ if index >= self.count() => Err(Fault::CaptureIndex(index as u8 + 1)),
            _ if self.kinds.unclosed >> index & 1 == 1 => Err(Fault::UnfinishedCapture),
            _ if self.kinds.positions >> index & 1 == 1 => {
                Ok(Capture::Position(self.text(index).start))
            }
            _ => Ok(Capture::Text(self.text(index))),
        }
    }

    #[inline(always)]
    pub(super) fn text(&self, index: usize) -> Range<usize> {
        self.marks[2 * index] as usize..self.marks[2 * index + 1] as usize
    }
}
