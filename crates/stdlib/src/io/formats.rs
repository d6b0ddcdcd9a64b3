//! The formats of `read`, and the numerals of `n`, for files and for the runtime's streams.

use ciranda_number::{Number, is_space};
use ciranda_vm::{Call, Error};

/// The longest numeral that the format `n` accepts.
const MAX_NUMERAL_LENGTH: usize = 200;

/// What an argument of `read` asks for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    /// `l` or `L`
    Line {
        /// Whether the result has the line's end.
        keep_end: bool,
    },
    /// `n`
    Number,
    /// `a`
    All,
    /// At most so many bytes.
    Count(usize),
}

impl Format {
    /// What `read` does without arguments.
    pub const DEFAULT: Self = Self::Line { keep_end: false };

    /// Argument `n`.
    pub fn from_arg(call: &mut Call, n: usize) -> Result<Self, Error> {
        if call.arg(n).as_number().is_some() {
            return usize::try_from(call.arg_int(n)?).map(Self::Count).map_err(|_| Error::memory());
        }
        let format = call.arg_str(n)?;
        match format.as_bytes().strip_prefix(b"*").unwrap_or(format.as_bytes()).first() {
            Some(&letter @ (b'l' | b'L')) => Ok(Self::Line { keep_end: letter == b'L' }),
            Some(b'a') => Ok(Self::All),
            Some(b'n') => Ok(Self::Number),
            _ => Err(call.arg_error(n, "invalid format")),
        }
    }
}

/// Bytes that can be looked at before they are taken.
pub trait Lookahead {
    /// Why the next byte is not known.
    type Error;

    /// The next byte, or `None` at the end.
    fn peek(&mut self) -> Result<Option<u8>, Self::Error>;

    /// Takes the byte that `peek` gave.
    fn advance(&mut self);
}

/// Skips spaces and takes the longest text that could begin a numeral. Gives its value, if it is one.
pub fn read_number<S: Lookahead>(source: &mut S) -> Result<Option<Number>, S::Error> {
    let mut numeral = Numeral { source, text: [0; _], length: 0 };
    numeral.scan()?;
    Ok(numeral.text.get(..numeral.length).and_then(ciranda_number::parse))
}

struct Numeral<'a, S> {
    source: &'a mut S,
    text: [u8; MAX_NUMERAL_LENGTH],
    length: usize,
}

impl<S: Lookahead> Numeral<'_, S> {
    fn scan(&mut self) -> Result<(), S::Error> {
        while self.source.peek()?.is_some_and(is_space) {
            self.source.advance();
        }
        self.accept_one_of(b"+-")?;
        let has_zero = self.accept_one_of(b"0")?;
        let is_hex = has_zero && self.accept_one_of(b"xX")?;
        let is_digit = if is_hex { u8::is_ascii_hexdigit } else { u8::is_ascii_digit };
        let mut has_digits = self.accept_all(is_digit)? || has_zero && !is_hex;
        if self.accept_one_of(b".")? {
            has_digits |= self.accept_all(is_digit)?;
        }
        if has_digits && self.accept_one_of(if is_hex { b"pP" } else { b"eE" })? {
            self.accept_one_of(b"+-")?;
            self.accept_all(u8::is_ascii_digit)?;
        }
        Ok(())
    }

    fn accept_one_of(&mut self, set: &[u8]) -> Result<bool, S::Error> {
        self.accept(|byte| set.contains(byte))
    }

    fn accept_all(&mut self, is_wanted: fn(&u8) -> bool) -> Result<bool, S::Error> {
        let before = self.length;
        while self.accept(is_wanted)? {}
        Ok(self.length > before)
    }

    /// The byte that makes the text too long is counted, but stays in the source.
    fn accept(&mut self, is_wanted: impl Fn(&u8) -> bool) -> Result<bool, S::Error> {
        let Some(byte) = self.source.peek()?.filter(is_wanted) else { return Ok(false) };
        self.length += 1;
        let Some(place) = self.text.get_mut(self.length - 1) else { return Ok(false) };
        *place = byte;
        self.source.advance();
        Ok(true)
    }
}
