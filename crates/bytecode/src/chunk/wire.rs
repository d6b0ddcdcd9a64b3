//! How numbers, strings, lists and the fields of instructions are spelt in a chunk's body.
//!
//! Every value takes at least one byte. So a list is never longer than the input that is left,
//! which bounds what reading allocates.

use std::sync::Arc;

use super::ChunkError;
use crate::strings::StringNumbers;
use crate::{ArithOp, CompareOp, Const, Count, Operand, Pc, Reg, UnaryOp, UpvalueIndex};

const OVERRUN: ChunkError = ChunkError::Malformed("data runs past the end of the body");
const OUT_OF_RANGE: ChunkError = ChunkError::Malformed("number out of range");

/// About what the allocator adds to each block.
const ALLOCATION_OVERHEAD: usize = 16;
/// How much is allocated between two calls of a reader's monitor.
const MONITOR_INTERVAL_BYTES: usize = 32 << 10;

/// Set in each byte of a varint but the last.
const CONTINUES: u8 = 0x80;
const VARINT_DIGIT_BITS: usize = 7;

/// A value that can be stored in a chunk.
pub(crate) trait Wire: Sized {
    fn write(&self, writer: &mut Writer);
    fn read(reader: &mut Reader) -> Result<Self, ChunkError>;
}

/// A body being written.
pub(crate) struct Writer {
    bytes: Vec<u8>,
    strings: StringNumbers,
}

impl Writer {
    /// A writer that appends to `bytes`.
    pub(super) fn new(bytes: Vec<u8>) -> Self {
        Self { bytes, strings: StringNumbers::default() }
    }

    pub(super) fn varint(&mut self, mut value: u64) {
        while value >= CONTINUES.into() {
            self.bytes.push(value as u8 | CONTINUES);
            value >>= VARINT_DIGIT_BITS;
        }
        self.bytes.push(value as u8);
    }

    pub(super) fn list<T: Wire>(&mut self, items: &[T]) {
        self.varint(items.len() as u64);
        items.iter().for_each(|item| item.write(self));
    }

    pub(super) fn finish(self) -> Vec<u8> {
        self.bytes
    }
}

/// A body being read.
pub(crate) struct Reader<'a> {
    rest: &'a [u8],
    strings: Vec<Arc<[u8]>>,
    /// An estimate of the bytes that what has been decoded holds.
    held: usize,
    /// What the monitor was last told.
    reported: usize,
    monitor: &'a mut dyn FnMut(usize) -> bool,
}

impl<'a> Reader<'a> {
    pub(super) fn new(body: &'a [u8], monitor: &'a mut dyn FnMut(usize) -> bool) -> Self {
        Self { rest: body, strings: Vec::new(), held: 0, reported: 0, monitor }
    }

    /// Counts an allocation of `bytes` that is about to be made.
    #[inline]
    pub(super) fn allocate(&mut self, bytes: usize) -> Result<(), ChunkError> {
        self.held = self.held.saturating_add(bytes).saturating_add(ALLOCATION_OVERHEAD);
        if self.held - self.reported < MONITOR_INTERVAL_BYTES {
            return Ok(());
        }
        self.reported = self.held;
        if (self.monitor)(self.held) { Ok(()) } else { Err(ChunkError::Stopped) }
    }

    #[inline(always)]
    pub(super) fn varint<T: TryFrom<u64>>(&mut self) -> Result<T, ChunkError> {
        narrow(match *self.rest {
            [byte @ ..CONTINUES, ref rest @ ..] => {
                self.rest = rest;
                byte.into()
            }
            _ => self.long_varint()?,
        })
    }

    fn long_varint(&mut self) -> Result<u64, ChunkError> {
        let mut value = 0u128;
        for shift in (0..u64::BITS).step_by(VARINT_DIGIT_BITS) {
            let byte = u8::read(self)?;
            value |= u128::from(byte & !CONTINUES) << shift;
            if byte & CONTINUES == 0 {
                return narrow(value);
            }
        }
        Err(OUT_OF_RANGE)
    }

    pub(super) fn list<T: Wire>(&mut self) -> Result<Vec<T>, ChunkError> {
        self.list_with(T::read)
    }

    pub(super) fn list_with<T>(
        &mut self,
        mut read: impl FnMut(&mut Self) -> Result<T, ChunkError>,
    ) -> Result<Vec<T>, ChunkError> {
        let len = self.varint()?;
        if len > self.rest.len() {
            return Err(OVERRUN);
        }
        if len > 0 {
            self.allocate(size_of::<T>().saturating_mul(len))?;
        }
        let mut items = Vec::with_capacity(len);
        for _ in 0..len {
            items.push(read(self)?);
        }
        Ok(items)
    }

    pub(super) fn finish(self) -> Result<(), ChunkError> {
        match self.rest {
            [] => Ok(()),
            _ => Err(ChunkError::Malformed("data after the last function")),
        }
    }
}

fn narrow<Wide, Narrow: TryFrom<Wide>>(value: Wide) -> Result<Narrow, ChunkError> {
    value.try_into().map_err(|_| OUT_OF_RANGE)
}

impl Wire for u8 {
    fn write(&self, writer: &mut Writer) {
        writer.bytes.push(*self);
    }

    #[inline]
    fn read(reader: &mut Reader) -> Result<Self, ChunkError> {
        reader.rest.split_off_first().copied().ok_or(OVERRUN)
    }
}

impl Wire for bool {
    fn write(&self, writer: &mut Writer) {
        writer.bytes.push((*self).into());
    }

    #[inline]
    fn read(reader: &mut Reader) -> Result<Self, ChunkError> {
        u8::read(reader)?.try_into().map_err(|_| OUT_OF_RANGE)
    }
}

impl Wire for u32 {
    fn write(&self, writer: &mut Writer) {
        writer.varint((*self).into());
    }

    #[inline]
    fn read(reader: &mut Reader) -> Result<Self, ChunkError> {
        reader.varint()
    }
}

/// Zigzag: the sign goes in the lowest bit, so that small negative numbers are short too.
impl Wire for i64 {
    fn write(&self, writer: &mut Writer) {
        writer.varint(((self << 1) ^ (self >> (Self::BITS - 1))) as u64);
    }

    #[inline]
    fn read(reader: &mut Reader) -> Result<Self, ChunkError> {
        let zigzag: u64 = reader.varint()?;
        Ok((zigzag >> 1) as i64 ^ -((zigzag & 1) as i64))
    }
}

impl Wire for f64 {
    fn write(&self, writer: &mut Writer) {
        writer.bytes.extend(self.to_le_bytes());
    }

    #[inline]
    fn read(reader: &mut Reader) -> Result<Self, ChunkError> {
        let (bytes, rest) = reader.rest.split_first_chunk().ok_or(OVERRUN)?;
        reader.rest = rest;
        Ok(Self::from_le_bytes(*bytes))
    }
}

/// Twice the length and then the bytes, the first time. After that, twice its number plus one.
impl Wire for Arc<[u8]> {
    fn write(&self, writer: &mut Writer) {
        let known = writer.strings.count();
        let number = writer.strings.number(self);
        if number < known {
            writer.varint((number as u64) << 1 | 1);
        } else {
            writer.varint((self.len() as u64) << 1);
            writer.bytes.extend_from_slice(self);
        }
    }

    #[inline]
    fn read(reader: &mut Reader) -> Result<Self, ChunkError> {
        let tagged: u64 = reader.varint()?;
        let value: usize = narrow(tagged >> 1)?;
        if tagged & 1 == 1 {
            return reader
                .strings
                .get(value)
                .cloned()
                .ok_or(ChunkError::Malformed("unknown string"));
        }
        let text = reader.rest.split_off(..value).ok_or(OVERRUN)?;
        reader.allocate(text.len() + 2 * size_of::<Self>())?;
        let string = Self::from(text);
        reader.strings.push(string.clone());
        Ok(string)
    }
}

impl<T: Wire> Wire for Option<T> {
    fn write(&self, writer: &mut Writer) {
        self.is_some().write(writer);
        self.iter().for_each(|value| value.write(writer));
    }

    #[inline]
    fn read(reader: &mut Reader) -> Result<Self, ChunkError> {
        bool::read(reader)?.then(|| T::read(reader)).transpose()
    }
}

impl<T: Wire> Wire for Box<[T]> {
    fn write(&self, writer: &mut Writer) {
        writer.list(self);
    }

    #[inline]
    fn read(reader: &mut Reader) -> Result<Self, ChunkError> {
        reader.list().map(Vec::into_boxed_slice)
    }
}

/// Twice the index, plus one for a constant.
impl Wire for Operand {
    fn write(&self, writer: &mut Writer) {
        writer.varint(match *self {
            Self::Reg(Reg(index)) => u64::from(index) << 1,
            Self::Const(Const(index)) => u64::from(index) << 1 | 1,
        });
    }

    #[inline]
    fn read(reader: &mut Reader) -> Result<Self, ChunkError> {
        let tagged: u64 = reader.varint()?;
        Ok(match tagged & 1 {
            0 => Self::Reg(Reg(narrow(tagged >> 1)?)),
            _ => Self::Const(Const(narrow(tagged >> 1)?)),
        })
    }
}

/// Zero if open, else the count plus one.
impl Wire for Count {
    fn write(&self, writer: &mut Writer) {
        writer.varint(match *self {
            Self::Open => 0,
            Self::Fixed(count) => u64::from(count) + 1,
        });
    }

    #[inline]
    fn read(reader: &mut Reader) -> Result<Self, ChunkError> {
        match reader.varint::<u64>()? {
            0 => Ok(Self::Open),
            stored => narrow(stored - 1).map(Self::Fixed),
        }
    }
}

/// Stores each type as the number that it wraps.
macro_rules! wire_newtypes {
    ($($kind:ident),*) => {$(
        impl Wire for $kind {
            fn write(&self, writer: &mut Writer) {
                self.0.write(writer);
            }

            #[inline]
            fn read(reader: &mut Reader) -> Result<Self, ChunkError> {
                Wire::read(reader).map(Self)
            }
        }
    )*};
}

wire_newtypes!(Reg, Const, UpvalueIndex, Pc);

/// Stores each operator as the byte given, whatever order its type declares them in.
macro_rules! wire_operators {
    ($($kind:ty { $($code:literal $name:ident),* })*) => {$(
        impl Wire for $kind {
            fn write(&self, writer: &mut Writer) {
                writer.bytes.push(match self {
                    $(Self::$name => $code,)*
                });
            }

            #[inline]
            fn read(reader: &mut Reader) -> Result<Self, ChunkError> {
                match u8::read(reader)? {
                    $($code => Ok(Self::$name),)*
                    _ => Err(ChunkError::Malformed("unknown operator")),
                }
            }
        }
    )*};
}

wire_operators! {
    ArithOp {
        0 Add, 1 Sub, 2 Mul, 3 Mod, 4 Pow, 5 Div, 6 FloorDiv,
        7 BitAnd, 8 BitOr, 9 BitXor, 10 ShiftLeft, 11 ShiftRight
    }
    UnaryOp { 0 Negate, 1 BitNot, 2 Not, 3 Length }
    CompareOp { 0 Equal, 1 Less, 2 LessEqual }
}
