//! Exact rounding of floats of everyday size to decimal digits, in 128-bit integer arithmetic.
//!
//! Each function takes a finite float, ignores its sign, and rounds ties to even. It gives `None`
//! where the integers would not fit, and the caller turns to the standard library.

/// The stored bits of a float's significand.
pub(crate) const FRACTION_BITS: u32 = f64::MANTISSA_DIGITS - 1;

/// The smallest positive float is two to this power.
pub(crate) const MIN_BINARY_EXPONENT: i32 = f64::MIN_EXP - f64::MANTISSA_DIGITS as i32;

/// The most digits for which a first guess, one digit longer, still fits 64 bits.
const MAX_SIGNIFICANT_DIGITS: usize = 18;

/// Every power of five that fits 64 bits.
const POWERS_OF_FIVE: [u64; 28] = {
    let mut powers = [1; 28];
    let mut index = 1;
    while index < powers.len() {
        powers[index] = powers[index - 1] * 5;
        index += 1;
    }
    powers
};

/// The significand and exponent for which `value` is `significand * 2^exponent`.
pub(crate) fn decompose(value: f64) -> (u64, i32) {
    let bits = value.abs().to_bits();
    let fraction = bits & ((1 << FRACTION_BITS) - 1);
    match (bits >> FRACTION_BITS) as i32 {
        0 => (fraction, MIN_BINARY_EXPONENT),
        biased => (fraction | 1 << FRACTION_BITS, MIN_BINARY_EXPONENT + biased - 1),
    }
}

/// `value / 2^by` to the nearest integer, for `by` from 1 to 127 and `value` below 2^127.
pub(crate) fn shift_rounding(value: u128, by: u32) -> u128 {
    let is_odd = (value >> by) & 1;
    (value + (1 << (by - 1)) - 1 + is_odd) >> by
}

/// `value * 10^places` to the nearest integer.
pub(crate) fn scale(value: f64, places: usize) -> Option<u64> {
    let (significand, exponent) = decompose(value);
    let product = u128::from(significand) * u128::from(*POWERS_OF_FIVE.get(places)?);
    let scaled = match exponent + places as i32 {
        ..-127 => 0,
        shift @ -127..0 => shift_rounding(product, shift.unsigned_abs()),
        shift @ 0..64 => u128::from(u64::try_from(product).ok()?) << shift,
        _ => return None,
    };
    scaled.try_into().ok()
}

/// The first `count` significant digits of `value`, and the power of ten of the first.
pub(crate) fn significant_digits(value: f64, count: usize) -> Option<(u64, i32)> {
    /// log10(2) in fixed point, close enough to give the exact floor for any float's exponent.
    const LOG10_2: (i32, u32) = (78_913, 18);
    if count > MAX_SIGNIFICANT_DIGITS {
        return None;
    }
    let top_exponent = decompose(value).1 + FRACTION_BITS as i32;
    let guess = (top_exponent * LOG10_2.0) >> LOG10_2.1;
    let too_long = POWERS_OF_FIVE[count] << count;
    let places = usize::try_from(count as i32 - 1 - guess).ok()?;
    let digits = scale(value, places)?;
    if digits < too_long {
        return Some((digits, guess));
    }
    // The guess was one too low, or rounding carried into a new digit. It cannot be both.
    Some((scale(value, places.checked_sub(1)?)?, guess + 1))
}

/// Appends all the digits of `value`, which is at least 2^64 and so is whole.
pub(crate) fn write_huge(out: &mut Vec<u8>, value: f64) {
    const LIMB_DIGITS: usize = 9;
    const LIMB: u64 = 10u64.pow(LIMB_DIGITS as u32);
    let (significand, mut exponent) = decompose(value);
    // Lowest first. Each, doubled 32 times, still fits 64 bits.
    let mut limbs = vec![significand % LIMB, significand / LIMB];
    while exponent > 0 {
        let (shift, mut carry) = (exponent.min(32), 0);
        for limb in &mut limbs {
            let product = (*limb << shift) + carry;
            (*limb, carry) = (product % LIMB, product / LIMB);
        }
        while carry > 0 {
            limbs.push(carry % LIMB);
            carry /= LIMB;
        }
        exponent -= shift;
    }
    let mut buffer = itoa::Buffer::new();
    for (index, &limb) in limbs.iter().rev().enumerate() {
        let digits = buffer.format(limb).as_bytes();
        out.resize(out.len() + if index == 0 { 0 } else { LIMB_DIGITS - digits.len() }, b'0');
        out.extend_from_slice(digits);
    }
}
