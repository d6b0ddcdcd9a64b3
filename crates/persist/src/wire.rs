//! The numbers and strings that a save is made of, and the bytes that say what follows.

use std::fmt;

use ciranda_vm::image::ImageError;
use ciranda_vm::{Error, Result};

/// The first byte of a value.
pub(crate) mod tag {
    pub const NIL: u8 = 0;
    pub const FALSE: u8 = 1;
    pub const TRUE: u8 = 2;
    pub const INTEGER: u8 = 3;
    pub const FLOAT: u8 = 4;
    pub const SHORT_FLOAT: u8 = 5;
    pub const WHOLE_FLOAT: u8 = 6;
    pub const NAME: u8 = 7;
    /// An object that has come before. Each of the next seven brings a new one.
    pub const AGAIN: u8 = 8;
    pub const STRING: u8 = 9;
    pub const TABLE: u8 = 10;
    pub const CLOSURE: u8 = 11;
    pub const ITERATOR: u8 = 12;
    pub const THREAD: u8 = 13;
    pub const TASK: u8 = 14;
    pub const OBJECT: u8 = 15;
    pub const PACKED_ENTRIES: u8 = 16;
    /// This and those above it are the integers from 0 to 127.
    pub const SMALL: u8 = 128;
}

/// The first byte of each part of a graph.
pub(crate) mod part {
    pub const END: u8 = 0;
    pub const ROOT: u8 = 1;
    pub const KEEP: u8 = 2;
    pub const REFILL: u8 = 3;
    pub const LINKS: u8 = 4;
    pub const PADDING: u8 = 5;
    pub const CONTENTS: u8 = 6;
    pub const TYPE_METATABLE: u8 = 7;
    pub const RANDOM: u8 = 8;
    pub const CLOCK: u8 = 9;
}

/// The bits of the first byte of a table's body.
pub(crate) mod table_bits {
    pub const ITEMS: u8 = 1;
    pub const PAIRS: u8 = 1 << 1;
    pub const METATABLE: u8 = 1 << 2;
    pub const FINALIZER: u8 = 1 << 3;
    pub const MEASURED: u8 = 1 << 4;
    pub const ALL: u8 = (1 << 5) - 1;
}

/// The first byte of a thread's body: where it is in its life, and three bits.
pub(crate) mod thread_bits {
    use ciranda_vm::image::ThreadStage;

    pub const STAGES: [ThreadStage; 5] = [
        ThreadStage::Fresh,
        ThreadStage::Yielded,
        ThreadStage::Chained,
        ThreadStage::Finished,
        ThreadStage::Failed,
    ];
    pub const ROOT: u8 = 1 << 5;
    pub const VARIABLES: u8 = 1 << 6;
    pub const CLOSABLES: u8 = 1 << 7;
}

/// The first byte of a frame: its kind, and three bits whose meanings depend on that.
pub(crate) mod frame_bits {
    pub const LUA: u8 = 0;
    pub const UNSTARTED: u8 = 1;
    pub const RETURNING: u8 = 2;
    pub const NATIVE: u8 = 3;
    pub const ABANDONED: u8 = 4;
    pub const HANDLER: u8 = 5;
    pub const CLOSING: u8 = 6;
    pub const TASK: u8 = 7;
    pub const FLAGS: [u8; 3] = [1 << 5, 1 << 6, 1 << 7];
}

/// The native closures that are saved with their upvalues, and how many they have.
pub(crate) const ITERATORS: [(&str, usize); 2] =
    [("coroutine.wrapped", 1), ("string.gmatch_next", 3)];
/// The index there of the one that may have its [maker](ciranda_vm::image::Origin) as one more.
pub(crate) const GMATCH: usize = 1;

/// The slots that a graph of `length` bytes may have reserved for its tables and closures.
pub(crate) fn slots_allowed(length: usize) -> usize {
    length.saturating_mul(SLOTS_PER_BYTE).saturating_add(FREE_SLOTS)
}

pub(crate) const SLOTS_PER_BYTE: usize = 4;
const FREE_SLOTS: usize = 1 << 12;

/// The error for a save that has passed its checksum, and has `what` in it.
#[cold]
pub fn invalid(what: impl fmt::Display) -> Error {
    Error::message(format!("cannot restore: the save has {what}"))
}

pub(crate) fn invalid_image(error: ImageError) -> Error {
    match error {
        ImageError::Unfit(what) => invalid(what),
        ImageError::Stopped(error) => error,
    }
}

/// Bytes that are being written.
#[derive(Default)]
pub struct Writer(pub Vec<u8>);

impl Writer {
    /// Adds a byte.
    #[inline(always)]
    pub fn byte(&mut self, byte: u8) {
        self.0.push(byte);
    }

    /// Adds a number, seven bits to a byte and the lowest first.
    #[inline(always)]
    pub fn unsigned(&mut self, mut number: u64) {
        while number >= 0x80 {
            self.byte(number as u8 | 0x80);
            number >>= 7;
        }
        self.byte(number as u8);
    }

    /// Adds a count or an index.
    #[inline(always)]
    pub fn count(&mut self, count: usize) {
        self.unsigned(count as u64);
    }

    #[inline(always)]
    pub(crate) fn signed(&mut self, number: i64) {
        self.unsigned((number << 1 ^ number >> 63).cast_unsigned());
    }

    /// Adds the length of `bytes`, and then them.
    #[inline]
    pub fn text(&mut self, bytes: &[u8]) {
        self.count(bytes.len());
        self.0.extend_from_slice(bytes);
    }

    #[inline(always)]
    pub(crate) fn integer(&mut self, integer: i64) {
        if let Ok(small @ ..tag::SMALL) = u8::try_from(integer) {
            return self.byte(tag::SMALL + small);
        }
        self.byte(tag::INTEGER);
        self.signed(integer);
    }

    #[inline]
    pub(crate) fn float(&mut self, float: f64) {
        let is_exact = |other: f64| other.to_bits() == float.to_bits();
        if is_exact((float as i32).into()) {
            self.byte(tag::WHOLE_FLOAT);
            self.signed(float as i64);
        } else if !float.is_nan() && is_exact((float as f32).into()) {
            self.byte(tag::SHORT_FLOAT);
            self.0.extend_from_slice(&(float as f32).to_le_bytes());
        } else {
            self.byte(tag::FLOAT);
            self.0.extend_from_slice(&float.to_le_bytes());
        }
    }
}

/// Untrusted bytes that have yet to be read.
pub struct Reader<'a>(pub &'a [u8]);

#[cold]
fn overrun() -> Error {
    invalid("a part that runs past its end")
}

impl<'a> Reader<'a> {
    /// Takes a byte.
    #[inline(always)]
    pub fn byte(&mut self) -> Result<u8> {
        self.0.split_off_first().copied().ok_or_else(overrun)
    }

    /// Takes what [`Writer::unsigned`] has added.
    #[inline(always)]
    pub fn unsigned(&mut self) -> Result<u64> {
        let mut number = 0;
        for shift in (0..u64::BITS).step_by(7) {
            let byte = self.byte()?;
            number |= u64::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return Ok(number);
            }
        }
        Err(invalid("a number that is too long"))
    }

    /// Takes a number that must fit a `T`.
    #[inline(always)]
    pub fn number<T: TryFrom<u64>>(&mut self) -> Result<T> {
        T::try_from(self.unsigned()?).map_err(|_| invalid("a number that is too large"))
    }

    /// Takes the number of things that follow, each of which has at least a byte.
    #[inline(always)]
    pub(crate) fn count(&mut self) -> Result<usize> {
        let count = self.number()?;
        if count <= self.0.len() { Ok(count) } else { Err(overrun()) }
    }

    #[inline(always)]
    pub(crate) fn signed(&mut self) -> Result<i64> {
        let bits = self.unsigned()?;
        Ok((bits >> 1).cast_signed() ^ -(bits & 1).cast_signed())
    }

    /// Takes what [`Writer::text`] has added.
    #[inline]
    pub fn text(&mut self) -> Result<&'a [u8]> {
        let length = self.number::<usize>()?;
        self.0.split_off(..length).ok_or_else(overrun)
    }

    #[inline(always)]
    pub(crate) fn array<const N: usize>(&mut self) -> Result<[u8; N]> {
        let (array, rest) = self.0.split_first_chunk().ok_or_else(overrun)?;
        self.0 = rest;
        Ok(*array)
    }

    /// Takes the index of one of `known`, and returns that one.
    #[inline(always)]
    pub(crate) fn one_of<T: Copy>(&mut self, known: &[T]) -> Result<T> {
        known.get(self.number::<usize>()?).copied().ok_or_else(|| invalid("a reference to nothing"))
    }
}
