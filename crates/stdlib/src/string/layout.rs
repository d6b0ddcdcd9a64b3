//! The format strings of `string.pack`, and the bytes of the numbers that they describe.
//!
//! Native sizes are those of a 64-bit Unix on every platform, so that a format means one thing.

use super::MAX_RESULT_SIZE;

/// The widest integer, in bytes.
pub(super) const MAX_INTEGER_SIZE: usize = 16;

/// What `!` alone asks for.
const NATIVE_ALIGNMENT: usize = 8;

/// What an option stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Field {
    Signed,
    Unsigned,
    Float,
    /// `c`
    FixedString,
    /// `s`, whose size is that of its length.
    CountedString,
    /// `z`
    TerminatedString,
    /// `x`, `X`, and the options that only change a setting.
    Padding,
}

/// An option, placed in the data.
pub(super) struct Placed {
    pub(super) field: Field,
    /// The bytes before it that align it.
    pub(super) gap: usize,
    pub(super) size: usize,
}

/// What is wrong with a format.
pub(super) enum Fault {
    Option(Vec<u8>),
    /// This kind is blamed on the format as an argument.
    Alignment(&'static str),
}

/// Reads a format, one option at a time.
pub(super) struct Layout<'a> {
    rest: &'a [u8],
    little_endian: bool,
    max_alignment: usize,
}

impl<'a> Layout<'a> {
    pub(super) fn new(format: &'a [u8]) -> Self {
        Self { rest: format, little_endian: cfg!(target_endian = "little"), max_alignment: 1 }
    }

    /// The next option, which is to follow `offset` bytes of data.
    #[inline]
    pub(super) fn next(&mut self, offset: usize) -> Result<Option<Placed>, Fault> {
        let Some(letter) = self.letter() else { return Ok(None) };
        let (field, size) = self.option(letter)?;
        let mut alignment = if field == Field::FixedString { 1 } else { size };
        if letter == b'X' {
            alignment = match self.letter().map(|letter| self.option(letter)).transpose()? {
                Some((field, size @ 1..)) if field != Field::FixedString => size,
                _ => return Err(Fault::Alignment("invalid next option for option 'X'")),
            };
        }
        let alignment = alignment.clamp(1, self.max_alignment);
        if !alignment.is_power_of_two() {
            return Err(Fault::Alignment("format asks for alignment not power of 2"));
        }
        Ok(Some(Placed { field, gap: offset.wrapping_neg() & (alignment - 1), size }))
    }

    /// A zero byte ends the format.
    fn letter(&mut self) -> Option<u8> {
        self.rest.split_off_first().copied().filter(|&letter| letter != 0)
    }

    fn option(&mut self, letter: u8) -> Result<(Field, usize), Fault> {
        let integer = if letter.is_ascii_lowercase() { Field::Signed } else { Field::Unsigned };
        match letter {
            b'b' | b'B' => return Ok((integer, 1)),
            b'h' | b'H' => return Ok((integer, 2)),
            b'i' | b'I' => return Ok((integer, self.integer_size(4)?)),
            b'l' | b'L' | b'j' | b'J' | b'T' => return Ok((integer, 8)),
            b'f' => return Ok((Field::Float, 4)),
            b'd' | b'n' => return Ok((Field::Float, 8)),
            b's' => return Ok((Field::CountedString, self.integer_size(8)?)),
            b'z' => return Ok((Field::TerminatedString, 0)),
            b'x' => return Ok((Field::Padding, 1)),
            b'c' => {
                let missing = || Fault::Option(b"missing size for format option 'c'".into());
                return Ok((Field::FixedString, self.number().ok_or_else(missing)?));
            }
            b' ' | b'X' => {}
            b'<' => self.little_endian = true,
            b'>' => self.little_endian = false,
            b'=' => self.little_endian = cfg!(target_endian = "little"),
            b'!' => self.max_alignment = self.integer_size(NATIVE_ALIGNMENT)?,
            _ => {
                return Err(Fault::Option(
                    [b"invalid format option '", &[letter][..], b"'"].concat(),
                ));
            }
        }
        Ok((Field::Padding, 0))
    }

    /// Stops before a digit that could take the number past the limit.
    fn number(&mut self) -> Option<usize> {
        let mut number = None;
        while let [digit @ b'0'..=b'9', rest @ ..] = self.rest
            && let so_far = number.unwrap_or(0)
            && so_far <= (MAX_RESULT_SIZE - 9) / 10
        {
            (number, self.rest) = (Some(so_far * 10 + usize::from(digit - b'0')), rest);
        }
        number
    }

    fn integer_size(&mut self, default: usize) -> Result<usize, Fault> {
        match self.number().unwrap_or(default) {
            size @ 1..=MAX_INTEGER_SIZE => Ok(size),
            size => {
                let message =
                    format!("integral size ({size}) out of limits [1,{MAX_INTEGER_SIZE}]");
                Err(Fault::Option(message.into()))
            }
        }
    }

    /// Appends the low `size` bytes of `value`.
    pub(super) fn write(&self, out: &mut Vec<u8>, value: i128, size: usize) {
        if self.little_endian {
            out.extend_from_slice(&value.to_le_bytes()[..size]);
        } else {
            out.extend_from_slice(&value.to_be_bytes()[MAX_INTEGER_SIZE - size..]);
        }
    }

    /// The integer in `bytes`, if it has no more than 64 bits.
    pub(super) fn read(&self, bytes: &[u8], signed: bool) -> Option<i64> {
        let append = |value: u128, &byte: &u8| value << 8 | u128::from(byte);
        let value = match self.little_endian {
            true => bytes.iter().rev().fold(0, append),
            false => bytes.iter().fold(0, append),
        };
        if signed {
            let spare = 8 * (MAX_INTEGER_SIZE - bytes.len());
            i64::try_from((value << spare) as i128 >> spare).ok()
        } else {
            u64::try_from(value).ok().map(u64::cast_signed)
        }
    }
}
