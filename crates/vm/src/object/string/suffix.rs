//! Long suffixes of a string, which share one buffer.
//!
//! Scripts often parse a text by cutting its start off again and again. If each rest were a copy,
//! that would take quadratic time. The first rest is copied to a counted buffer, and later ones
//! point into it. A suffix ends where the buffer does, so the zero byte follows it too.
//!
//! A suffix is at least half of its buffer, so it keeps at most twice its length in memory.

use std::ops::Range;
use std::rc::Rc;

use super::{Str, StrObject};
use crate::heap::{Gc, Heap};
use crate::value::Tag;
use crate::{Error, Result};

/// A shorter suffix is quicker to copy than to share.
const LEAST_SHARED_LENGTH: usize = 2048;

/// What a buffer counts as, beyond its bytes.
const BUFFER_OVERHEAD: usize = 64;

/// What trails a string whose header's detail is not 0.
#[repr(C)]
pub(super) struct Suffix {
    /// Its first byte, in `buffer`. Compiled code reads this word.
    pub(super) start: *const u8,
    buffer: Rc<Vec<u8>>,
}

impl Str {
    #[inline(always)]
    pub(super) fn as_suffix(&self) -> Option<&Suffix> {
        if self.header.detail.get() == 0 {
            return None;
        }
        std::hint::cold_path();
        // SAFETY: only `Heap::suffix` sets the detail of a string, and it writes a `Suffix` there.
        Some(unsafe { &*self.0.trailing() })
    }
}

impl Heap {
    /// The string with the bytes of `string` in `range`, and how many bytes were copied for it.
    #[inline(always)]
    pub(crate) fn substring(&mut self, string: Str, range: Range<usize>) -> Result<(Str, usize)> {
        let length = range.len();
        match length {
            ..LEAST_SHARED_LENGTH => {}
            _ if range == (0..string.len()) => return Ok((string, 0)),
            _ if range.end == string.len() => return self.suffix(string, length),
            _ => {}
        }
        Ok((self.string(&string.as_bytes()[range])?, length))
    }

    /// The last `length` bytes of `string`, and how many were copied.
    #[inline(never)]
    fn suffix(&mut self, string: Str, length: usize) -> Result<(Str, usize)> {
        let shared = string.as_suffix().filter(|suffix| length >= suffix.buffer.len() / 2);
        let buffer = match shared {
            Some(suffix) => Rc::clone(&suffix.buffer),
            None => self.suffix_buffer(&string.as_bytes_with_nul()[string.len() - length..])?,
        };
        let block = match self.object_block(size_of::<StrObject>() + size_of::<Suffix>()) {
            Ok(block) => block,
            Err(error) => {
                self.release_buffer(buffer);
                return Err(error);
            }
        };
        let (header, start) =
            (self.header(Tag::LongStr, 1), buffer[buffer.len() - 1 - length..].as_ptr());
        let object =
            StrObject { header, hash: 0.into(), length: length as u32, last_position: 0.into() };
        // SAFETY: the block has room for the object and a `Suffix`, and is aligned for both.
        unsafe {
            let suffix = Gc::write(block, object);
            suffix.trailing::<Suffix>().write(Suffix { start, buffer });
            Ok((Str(suffix), if shared.is_some() { 0 } else { length }))
        }
    }

    fn suffix_buffer(&mut self, bytes: &[u8]) -> Result<Rc<Vec<u8>>> {
        let mut buffer = Vec::new();
        self.check_room(bytes.len())?;
        buffer.try_reserve_exact(bytes.len()).map_err(|_| Error::memory())?;
        self.charge(bytes.len() + BUFFER_OVERHEAD)?;
        buffer.extend_from_slice(bytes);
        Ok(Rc::new(buffer))
    }

    /// Lets go of the buffer of a dead suffix.
    #[inline(never)]
    pub(super) fn release_suffix(&mut self, string: Str) {
        // SAFETY: the caller has found a `Suffix` there, and the sweeper releases each object once.
        let Suffix { buffer, .. } = unsafe { string.0.trailing::<Suffix>().read() };
        self.release_buffer(buffer);
    }

    fn release_buffer(&mut self, buffer: Rc<Vec<u8>>) {
        if let Some(buffer) = Rc::into_inner(buffer) {
            self.refund(buffer.len() + BUFFER_OVERHEAD);
        }
    }
}
