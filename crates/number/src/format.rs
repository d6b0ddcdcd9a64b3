//! Number to text: `tostring`, and the float conversions of `string.format`.
//!
//! The output is that of glibc's `printf` in the C locale, on every platform.

use crate::Number;
use crate::decimal::{self, FRACTION_BITS};

/// The precision of `%e`, `%f` and `%g` when none is given.
const DEFAULT_PRECISION: u8 = 6;

/// `tostring` shows a float as `%.14g` does.
const TOSTRING_DIGITS: usize = 14;

/// Room for the longest result of `tostring`, such as `-1.2345678901234e-308`.
const TOSTRING_CAPACITY: usize = 24;

/// A conversion of C's `printf`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FloatStyle {
    /// `%a`
    Hex,
    /// `%e`
    Scientific,
    /// `%f`
    Fixed,
    /// `%g`
    General,
}

/// How [`format_float`] writes a float.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FloatSpec {
    /// The conversion.
    pub style: FloatStyle,
    /// The number after the `.`, if there is one.
    pub precision: Option<u8>,
    /// The `#` flag: always write the point, and keep the trailing zeros of `%g`.
    pub alternate: bool,
    /// Whether the conversion is a capital letter.
    pub uppercase: bool,
}

/// Appends `value` as `printf` writes it, with its `-` if it has one. Padding is the caller's job.
pub fn format_float(out: &mut Vec<u8>, value: f64, spec: FloatSpec) {
    let start = out.len();
    if let Some(magnitude) = write_sign_or_special(out, value) {
        let precision = usize::from(spec.precision.unwrap_or(DEFAULT_PRECISION));
        match spec.style {
            FloatStyle::Hex => write_hex(out, magnitude, spec),
            FloatStyle::Scientific => with_digits(magnitude, precision + 1, |digits, exponent| {
                write_scientific(out, digits, exponent, spec.alternate);
            }),
            FloatStyle::Fixed => write_fixed(out, magnitude, precision, spec.alternate),
            FloatStyle::General => write_general(out, magnitude, precision.max(1), spec.alternate),
        }
    }
    if spec.uppercase {
        out[start..].make_ascii_uppercase();
    }
}

/// A number as `tostring` shows it, held on the stack.
#[derive(Clone, Copy, Debug)]
pub struct NumberText {
    bytes: [u8; TOSTRING_CAPACITY],
    len: usize,
}

impl NumberText {
    /// Formats `number`. A float that would look like an integer gains `.0`.
    #[inline]
    pub fn new(number: Number) -> Self {
        let mut text = Self::bare(number);
        let is_digit_or_sign = |byte: &u8| byte.is_ascii_digit() || *byte == b'-';
        if matches!(number, Number::Float(_)) && text.as_bytes().iter().all(is_digit_or_sign) {
            text.put(b".0");
        }
        text
    }

    /// Formats `number` as `io.write` does, which adds no `.0`.
    #[inline]
    pub fn bare(number: Number) -> Self {
        let mut text = Self { bytes: [0; TOSTRING_CAPACITY], len: 0 };
        match number {
            Number::Int(int) => text.put(itoa::Buffer::new().format(int).as_bytes()),
            Number::Float(float) => text.put_float(float),
        }
        text
    }

    fn put_float(&mut self, value: f64) {
        const ALL_DIGITS_SHOWN: u64 = 10u64.pow(TOSTRING_DIGITS as u32);
        let Some(magnitude) = write_sign_or_special(self, value) else { return };
        let whole = magnitude as u64;
        if whole < ALL_DIGITS_SHOWN && whole as f64 == magnitude {
            self.put(itoa::Buffer::new().format(whole).as_bytes());
        } else {
            write_general(self, magnitude, TOSTRING_DIGITS, false);
        }
    }

    /// The text.
    #[inline]
    pub fn as_bytes(&self) -> &[u8] {
        &self.bytes[..self.len]
    }

    /// The text, which is ASCII.
    pub fn as_str(&self) -> &str {
        str::from_utf8(self.as_bytes()).expect("numbers are written in ASCII")
    }
}

/// Where text goes.
trait Output {
    fn put(&mut self, bytes: &[u8]);

    fn put_zeros(&mut self, count: usize) {
        (0..count).for_each(|_| self.put(b"0"));
    }
}

impl Output for Vec<u8> {
    #[inline]
    fn put(&mut self, bytes: &[u8]) {
        self.extend_from_slice(bytes);
    }
}

impl Output for NumberText {
    #[inline]
    fn put(&mut self, bytes: &[u8]) {
        self.bytes[self.len..][..bytes.len()].copy_from_slice(bytes);
        self.len += bytes.len();
    }
}

/// Writes what needs no digits, and returns the magnitude if that is still to be written.
fn write_sign_or_special(out: &mut impl Output, value: f64) -> Option<f64> {
    if value.is_sign_negative() {
        out.put(b"-");
    }
    if value.is_finite() {
        return Some(value.abs());
    }
    out.put(if value.is_nan() { b"nan" } else { b"inf" });
    None
}

/// Gives `write` the first `count` significant digits of `value` and the first one's power of ten.
fn with_digits(value: f64, count: usize, write: impl FnOnce(&[u8], i32)) {
    if let Some((digits, exponent)) = decimal::significant_digits(value, count) {
        return write(itoa::Buffer::new().format(digits).as_bytes(), exponent);
    }
    let mut text = format!("{value:.*e}", count - 1);
    text.retain(|c| c != '.');
    let exponent = text[count + 1..].parse().expect("an exponent follows the digits and the `e`");
    write(&text.as_bytes()[..count], exponent);
}

/// Writes `digits` with the last `places` of them after the point, padding them with zeros.
fn write_with_point(out: &mut impl Output, digits: &[u8], places: usize, keep_point: bool) {
    let (whole, fraction) = digits.split_at(digits.len().saturating_sub(places));
    out.put(if whole.is_empty() { b"0" } else { whole });
    if places > 0 || keep_point {
        out.put(b".");
        out.put_zeros(places - fraction.len());
        out.put(fraction);
    }
}

fn write_exponent(out: &mut impl Output, exponent: i32, min_digits: usize) {
    let mut buffer = itoa::Buffer::new();
    let digits = buffer.format(exponent.unsigned_abs());
    out.put(if exponent < 0 { b"-" } else { b"+" });
    out.put_zeros(min_digits.saturating_sub(digits.len()));
    out.put(digits.as_bytes());
}

fn write_scientific(out: &mut impl Output, digits: &[u8], exponent: i32, keep_point: bool) {
    write_with_point(out, digits, digits.len() - 1, keep_point);
    out.put(b"e");
    write_exponent(out, exponent, 2);
}

fn write_fixed(out: &mut Vec<u8>, value: f64, places: usize, keep_point: bool) {
    if let Some(digits) = decimal::scale(value, places) {
        write_with_point(out, itoa::Buffer::new().format(digits).as_bytes(), places, keep_point);
    } else if value >= u64::MAX as f64 {
        decimal::write_huge(out, value);
        if places > 0 || keep_point {
            out.put(b".");
            out.put_zeros(places);
        }
    } else {
        let digits = format!("{value:.places$}").replace('.', "");
        write_with_point(out, digits.as_bytes(), places, keep_point);
    }
}

fn write_general(out: &mut impl Output, value: f64, count: usize, alternate: bool) {
    /// The smallest power of ten that `%g` writes without an exponent.
    const MIN_PLAIN_EXPONENT: i32 = -4;
    with_digits(value, count, |mut digits, exponent| {
        let is_plain = (MIN_PLAIN_EXPONENT..count as i32).contains(&exponent);
        let mut places = if is_plain { (count as i32 - 1 - exponent) as usize } else { count - 1 };
        while let (false, 1.., [rest @ .., b'0']) = (alternate, places, digits) {
            (digits, places) = (rest, places - 1);
        }
        // Unlike the C standard, glibc drops the zeros of `%#g` when rounding forces an exponent.
        let first_too_long = 10u64.checked_pow(count as u32);
        if exponent == count as i32 && first_too_long.is_some_and(|limit| value < limit as f64) {
            digits = &digits[..1];
        }
        if is_plain {
            write_with_point(out, digits, places, alternate);
        } else {
            write_scientific(out, digits, exponent, alternate);
        }
    });
}

fn write_hex(out: &mut Vec<u8>, value: f64, spec: FloatSpec) {
    const STORED_PLACES: u32 = FRACTION_BITS / 4;
    let (significand, exponent) = decimal::decompose(value);
    let needed = STORED_PLACES.saturating_sub(significand.trailing_zeros() / 4);
    let places = spec.precision.map_or(needed, u32::from);
    let stored = places.min(STORED_PLACES);
    let digits = match STORED_PLACES - stored {
        0 => significand.into(),
        dropped => decimal::shift_rounding(significand.into(), 4 * dropped),
    };
    out.put(b"0x");
    write_with_point(out, format!("{digits:x}").as_bytes(), stored as usize, spec.alternate);
    out.put_zeros((places - stored) as usize);
    out.put(b"p");
    write_exponent(out, if value == 0.0 { 0 } else { exponent + FRACTION_BITS as i32 }, 1);
}
