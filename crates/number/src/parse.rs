//! Text to number, for numerals in source, `tonumber` and string coercion.

use crate::decimal::{FRACTION_BITS, MIN_BINARY_EXPONENT, shift_rounding};
use crate::{Number, negate};

/// The most decimal digits that always fit an integer.
const SAFE_DIGITS: usize = 18;

/// Rust's parser caps the exponent, which is wrong where a great many digits make up for it.
/// Numerals longer than this are rescaled first.
const LONG_NUMERAL: usize = 1000;

/// The number that `text` spells, with an optional sign and whitespace round it.
///
/// A hexadecimal integer wraps, and a decimal one that is too large becomes a float.
#[inline]
pub fn parse(text: &[u8]) -> Option<Number> {
    if (1..=SAFE_DIGITS).contains(&text.len()) && text.iter().all(u8::is_ascii_digit) {
        let value = text.iter().fold(0, |value, digit| value * 10 + i64::from(digit - b'0'));
        return Some(Number::Int(value));
    }
    parse_any(text)
}

/// The integer that `text` spells in `base`, from 2 to 36. It wraps if it is too large.
pub fn parse_in_base(text: &[u8], base: u32) -> Option<i64> {
    let (negative, digits) = split_sign(trim(text)?);
    digits.first()?;
    let magnitude = digits.iter().try_fold(0_u64, |sum, &digit| {
        Some(sum.wrapping_mul(base.into()).wrapping_add(digit_value(digit, base)?))
    })?;
    Some(if negative { magnitude.wrapping_neg() } else { magnitude }.cast_signed())
}

/// Whether `byte` may stand round a numeral: C's `isspace`, which has the vertical tab.
pub fn is_space(byte: u8) -> bool {
    matches!(byte, b' ' | b'\t'..=b'\r')
}

/// `text` without the spaces round it, unless it is all spaces.
fn trim(text: &[u8]) -> Option<&[u8]> {
    let is_kept = |&byte: &u8| !is_space(byte);
    Some(&text[text.iter().position(is_kept)?..=text.iter().rposition(is_kept)?])
}

fn parse_any(text: &[u8]) -> Option<Number> {
    let text = str::from_utf8(trim(text)?).ok()?;
    let (negative, magnitude) = split_sign(text.as_bytes());
    match magnitude {
        [b'0', b'x' | b'X', digits @ ..] => {
            let number = parse_hex(digits)?;
            Some(if negative { negate(number) } else { number })
        }
        // Rust's grammar is Lua's but for "inf" and "nan", which the first byte rules out.
        [b'0'..=b'9' | b'.', ..] => text.parse().ok().map(Number::Int).or_else(|| {
            let mut float: f64 = text.parse().ok()?;
            if magnitude.len() > LONG_NUMERAL {
                float = parse_long_decimal(magnitude)?.copysign(float);
            }
            Some(Number::Float(float))
        }),
        _ => None,
    }
}

/// Reads a well-formed numeral with its point moved to just before the first significant digit.
fn parse_long_decimal(text: &[u8]) -> Option<f64> {
    let (digits, exponent) = split_once(text, b"eE");
    let (whole, fraction) = split_once(digits, b".");
    let fraction = fraction.unwrap_or_default();
    let digits = whole.iter().chain(fraction).map(|&digit| char::from(digit));
    let significant: String = digits.skip_while(|&digit| digit == '0').collect();
    let shift = significant.len() as i64 - fraction.len() as i64;
    format!("0.{significant}e{}", exponent.map_or(Some(0), parse_exponent)? + shift).parse().ok()
}

fn split_sign(text: &[u8]) -> (bool, &[u8]) {
    match text {
        [b'-', rest @ ..] => (true, rest),
        [b'+', rest @ ..] => (false, rest),
        _ => (false, text),
    }
}

/// What stands before and after the first of `separators`.
fn split_once<'a>(text: &'a [u8], separators: &[u8]) -> (&'a [u8], Option<&'a [u8]>) {
    match text.iter().position(|byte| separators.contains(byte)) {
        Some(at) => (&text[..at], Some(&text[at + 1..])),
        None => (text, None),
    }
}

fn digit_value(byte: u8, radix: u32) -> Option<u64> {
    char::from(byte).to_digit(radix).map(u64::from)
}

fn parse_hex(text: &[u8]) -> Option<Number> {
    let (digits, exponent) = split_once(text, b"pP");
    let (whole, fraction) = split_once(digits, b".");
    let is_integer = exponent.is_none() && fraction.is_none();
    let fraction = fraction.unwrap_or_default();
    if whole.is_empty() && fraction.is_empty() {
        return None;
    }
    if is_integer {
        let value =
            whole.iter().try_fold(0, |value, &byte| Some(value << 4 | digit_value(byte, 16)?));
        return Some(Number::Int(value? as i64));
    }

    let mut exponent = exponent.map_or(Some(0), parse_exponent)? - 4 * fraction.len() as i64;
    let mut significand = 0u64;
    for &byte in whole.iter().chain(fraction) {
        let digit = digit_value(byte, 16)?;
        if significand.leading_zeros() >= 4 {
            significand = significand << 4 | digit;
        } else {
            // The lowest bit is far below a float's precision: it serves only to break a tie.
            significand |= u64::from(digit != 0);
            exponent += 4;
        }
    }
    Some(Number::Float(nearest_float(significand, exponent)))
}

fn parse_exponent(text: &[u8]) -> Option<i64> {
    /// Beyond what the digits of any string could make up for.
    const SATURATED: u64 = 1 << 56;
    let (negative, digits) = split_sign(text);
    digits.first()?;
    let value = digits
        .iter()
        .try_fold(0, |value, &byte| Some(SATURATED.min(value * 10 + digit_value(byte, 10)?)))?;
    Some(if negative { -(value as i64) } else { value as i64 })
}

/// The float nearest to `significand * 2^exponent`, rounded once even when it is subnormal.
fn nearest_float(significand: u64, exponent: i64) -> f64 {
    let Some(top_bit) = significand.checked_ilog2() else { return 0.0 };
    let top_exponent = exponent + i64::from(top_bit);
    if top_exponent >= i64::from(f64::MAX_EXP) {
        return f64::INFINITY;
    }
    let min_exponent = i64::from(MIN_BINARY_EXPONENT);
    let last_exponent = min_exponent.max(top_exponent - i64::from(FRACTION_BITS));
    let kept = match last_exponent - exponent {
        dropped @ ..=0 => significand << -dropped,
        dropped @ 1..=64 => shift_rounding(significand.into(), dropped as u32) as u64,
        _ => 0,
    };
    // The leading bit of `kept`, and any carry from rounding, add to the exponent field.
    f64::from_bits((((last_exponent - min_exponent) as u64) << FRACTION_BITS) + kept)
}
