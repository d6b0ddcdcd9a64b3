//! Packed entries: a run of constant entries of a table constructor, as a few bytes each.
//!
//! A data file would otherwise need an instruction for every value. The run is a constant, which a
//! VM loads as a function that stores the entries in the table that it is called with.
//! `docs/binary-chunks.md` describes the bytes.

/// The most bytes in one run, so that storing it is a short step.
pub const MAX_PACKED_BYTES: usize = 32 << 10;

/// How deeply tables may nest within a run.
pub const MAX_PACKED_DEPTH: u32 = 32;

/// List items are stored this many at a time, after the keyed entries among them.
pub const ITEMS_PER_FLUSH: u8 = 50;

/// A run of entries.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PackedEntries {
    /// The list items of the constructor that come before the run.
    pub offset: u32,
    /// Its [`Piece`]s. They are checked as they are read.
    pub bytes: Box<[u8]>,
}

/// One part of a run. A value is a list item, unless a key stands before it.
#[derive(Clone, Copy, Debug, PartialEq)]
#[allow(missing_docs)]
pub enum Piece<'a> {
    Nil,
    Bool(bool),
    Int(i64),
    Float(f64),
    Str(&'a [u8]),
    /// A table whose entries follow, up to its `End`. The counts are only hints.
    Table {
        items: u16,
        fields: u8,
    },
    End,
    /// The next value is the key of the one after it.
    Key,
    /// A key that is a name. Names are numbered from 0 within their run.
    NewName(&'a [u8]),
    /// The name with this number, as a key.
    Name(u32),
}

/// The bytes of a run are no sequence of pieces.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct MalformedEntries;

impl<'a> Piece<'a> {
    /// Appends its bytes. A `Table` always takes the same number, so it can be written over.
    #[inline(always)]
    pub fn write(self, out: &mut Vec<u8>) {
        let mut with_number = |tag: u8, mut number: u64| {
            out.push(tag);
            while number >= 0x80 {
                out.push(number as u8 | 0x80);
                number >>= 7;
            }
            out.push(number as u8);
        };
        match self {
            Self::Nil => out.push(0),
            Self::Bool(value) => out.push(1 + u8::from(value)),
            Self::Int(value) => with_number(3, (value << 1 ^ value >> 63).cast_unsigned()),
            Self::Float(value) => {
                out.push(4);
                out.extend_from_slice(&value.to_le_bytes());
            }
            Self::Str(text) | Self::NewName(text) => {
                with_number(if matches!(self, Self::Str(_)) { 5 } else { 9 }, text.len() as u64);
                out.extend_from_slice(text);
            }
            Self::Table { items, fields } => out.extend_from_slice(&table_bytes(items, fields)),
            Self::End => out.push(7),
            Self::Key => out.push(8),
            Self::Name(number) => with_number(10, number.into()),
        }
    }

    /// Sets the counts of the `Table` that `bytes` start with, or as much of them as fits.
    #[inline]
    pub fn set_table_counts(bytes: &mut [u8], items: u32, fields: u32) {
        let table =
            table_bytes(items.try_into().unwrap_or(u16::MAX), fields.try_into().unwrap_or(u8::MAX));
        bytes[..table.len()].copy_from_slice(&table);
    }

    /// Takes the first piece off `bytes`. Their end counts as an `End`.
    #[inline(always)]
    pub fn read(bytes: &mut &'a [u8]) -> Result<Self, MalformedEntries> {
        let Some(&tag) = bytes.split_off_first() else { return Ok(Self::End) };
        Ok(match tag {
            0 => Self::Nil,
            1 | 2 => Self::Bool(tag == 2),
            3 => {
                let zigzag = read_number(bytes)?;
                Self::Int((zigzag >> 1).cast_signed() ^ -(zigzag & 1).cast_signed())
            }
            4 => Self::Float(f64::from_le_bytes(read_array(bytes)?)),
            5 => Self::Str(read_text(bytes)?),
            6 => {
                let [low, high, fields] = read_array(bytes)?;
                Self::Table { items: u16::from_le_bytes([low, high]), fields }
            }
            7 => Self::End,
            8 => Self::Key,
            9 => Self::NewName(read_text(bytes)?),
            10 => Self::Name(read_number(bytes)?.try_into().map_err(|_| MalformedEntries)?),
            _ => return Err(MalformedEntries),
        })
    }
}

#[inline(always)]
fn table_bytes(items: u16, fields: u8) -> [u8; 4] {
    let [low, high] = items.to_le_bytes();
    [6, low, high, fields]
}

#[inline(always)]
fn read_array<const N: usize>(bytes: &mut &[u8]) -> Result<[u8; N], MalformedEntries> {
    let array;
    (array, *bytes) = bytes.split_first_chunk().ok_or(MalformedEntries)?;
    Ok(*array)
}

#[inline(always)]
fn read_number(bytes: &mut &[u8]) -> Result<u64, MalformedEntries> {
    let (mut number, mut shift) = (0, 0);
    while shift < u64::BITS {
        let [byte] = read_array(bytes)?;
        number |= u64::from(byte & 0x7F) << shift;
        if byte < 0x80 {
            return Ok(number);
        }
        shift += 7;
    }
    Err(MalformedEntries)
}

#[inline(always)]
fn read_text<'a>(bytes: &mut &'a [u8]) -> Result<&'a [u8], MalformedEntries> {
    let length = usize::try_from(read_number(bytes)?).map_err(|_| MalformedEntries)?;
    bytes.split_off(..length).ok_or(MalformedEntries)
}
