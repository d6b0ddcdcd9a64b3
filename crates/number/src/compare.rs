//! Comparisons and conversions between integers and floats, which go by exact mathematical value.

use crate::Number::{self, Float, Int};

/// 2^63, the first float above every integer.
const INT_END: f64 = -(i64::MIN as f64);

/// `float` rounded toward zero, if that is in the range of integers.
#[inline]
fn truncate(float: f64) -> Option<i64> {
    (-INT_END..INT_END).contains(&float).then_some(float as i64)
}

/// The integer equal to `float`, if there is one.
#[inline]
pub fn float_to_int(float: f64) -> Option<i64> {
    truncate(float).filter(|&int| int as f64 == float)
}

/// `float` rounded down, if that is in the range of integers.
#[inline]
pub fn floor_to_int(float: f64) -> Option<i64> {
    // `f64::floor` is a library call on baseline x86-64.
    truncate(float).map(|int| int - i64::from(int as f64 > float))
}

/// `float` rounded up, if that is in the range of integers.
#[inline]
pub fn ceil_to_int(float: f64) -> Option<i64> {
    truncate(float).map(|int| int + i64::from((int as f64) < float))
}

/// `lhs == rhs`
#[inline]
pub fn equal(lhs: Number, rhs: Number) -> bool {
    match (lhs, rhs) {
        (Int(a), Int(b)) => a == b,
        (Float(a), Float(b)) => a == b,
        (Int(int), Float(float)) | (Float(float), Int(int)) => float_to_int(float) == Some(int),
    }
}

/// `lhs < rhs`
#[inline]
pub fn less_than(lhs: Number, rhs: Number) -> bool {
    match (lhs, rhs) {
        (Int(a), Int(b)) => a < b,
        (Float(a), Float(b)) => a < b,
        (Int(a), Float(b)) => ceil_to_int(b).map_or(b > 0.0, |b| a < b),
        (Float(a), Int(b)) => floor_to_int(a).map_or(a < 0.0, |a| a < b),
    }
}

/// `lhs <= rhs`
#[inline]
pub fn less_equal(lhs: Number, rhs: Number) -> bool {
    match (lhs, rhs) {
        (Int(a), Int(b)) => a <= b,
        (Float(a), Float(b)) => a <= b,
        (Int(a), Float(b)) => floor_to_int(b).map_or(b > 0.0, |b| a <= b),
        (Float(a), Int(b)) => ceil_to_int(a).map_or(a < 0.0, |a| a <= b),
    }
}
