//! Operators, comparisons and conversions.

use ciranda_number::ArithOp::*;
use ciranda_number::Number::{Float, Int};
use ciranda_number::*;
use proptest::prelude::*;

const TWO_TO_63: f64 = 9_223_372_036_854_775_808.0;

#[test]
fn operators() {
    for (lhs, op, rhs, expected) in [
        (Int(i64::MAX), Add, Int(1), Int(i64::MIN)),
        (Int(1), Sub, Float(0.5), Float(0.5)),
        (Int(i64::MIN), Mul, Int(-1), Int(i64::MIN)),
        (Int(1), Div, Int(0), Float(f64::INFINITY)),
        (Int(2), Pow, Int(10), Float(1024.0)),
        (Int(i64::MIN), FloorDiv, Int(-1), Int(i64::MIN)),
        (Int(i64::MIN), Mod, Int(-1), Int(0)),
        (Float(-7.0), FloorDiv, Int(2), Float(-4.0)),
        (Float(5.5), Mod, Int(-2), Float(-0.5)),
        (Int(-1), Mod, Float(f64::INFINITY), Float(f64::INFINITY)),
        (Float(6.0), BitAnd, Int(3), Int(2)),
        (Int(6), BitOr, Int(3), Int(7)),
        (Int(6), BitXor, Int(3), Int(5)),
        (Int(-1), ShiftRight, Int(63), Int(1)),
        (Int(-1), ShiftLeft, Int(-63), Int(1)),
        (Int(1), ShiftRight, Int(-2), Int(4)),
        (Int(-1), ShiftLeft, Int(64), Int(0)),
        (Int(-1), ShiftRight, Int(i64::MIN), Int(0)),
    ] {
        assert_eq!(arith(op, lhs, rhs), Ok(expected), "{lhs:?} {op:?} {rhs:?}");
    }
    assert_eq!(negate(Int(i64::MIN)), Int(i64::MIN));
    assert_eq!(bit_not(Float(0.0)), Ok(Int(-1)));
}

#[test]
fn errors() {
    let message = |op, rhs| arith(op, Int(1), rhs).unwrap_err().to_string();
    assert_eq!(message(FloorDiv, Int(0)), "attempt to divide by zero");
    assert_eq!(message(Mod, Int(0)), "attempt to perform 'n%0'");
    assert_eq!(message(BitOr, Float(TWO_TO_63)), "number has no integer representation");
}

#[test]
fn the_ends_of_the_integers() {
    assert_eq!(float_to_int(-TWO_TO_63), Some(i64::MIN));
    assert_eq!(
        (floor_to_int(-0.5), ceil_to_int(0.5), float_to_int(0.5)),
        (Some(-1), Some(1), None)
    );
    assert!(less_than(Int(i64::MAX), Float(TWO_TO_63)));
    assert!(less_than(Float(f64::NEG_INFINITY), Int(i64::MIN)));
    for compare in [less_than, less_equal, equal] {
        assert!(!compare(Int(0), Float(f64::NAN)) && !compare(Float(f64::NAN), Int(0)));
    }
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn division_rounds_down(a: i64, b: i64, shift in 0..64) {
        let b = (b >> shift) | 1i64;
        let (quotient, rest) = (int_floor_div(a, b), int_mod(a, b));
        prop_assert_eq!(i128::from(quotient) * i128::from(b) + i128::from(rest), i128::from(a));
        prop_assert!((0..b).contains(&rest) || (b + 1..=0).contains(&rest));
    }

    #[test]
    fn a_remainder_is_that_of_long_division(a: i64, b: i64, shift in 0..64, scale in -64..8, bit in 0..63) {
        let dividend = a as f64 * 2f64.powi(scale);
        for divisor in [(b >> shift) as f64, (1i64 << bit) as f64, (b >> shift) as f64 / 4.0] {
            prop_assert_eq!(float_remainder(dividend, divisor).to_bits(), (dividend % divisor).to_bits());
        }
    }

    #[test]
    fn mixed_comparisons_are_exact(int: i64, shift in 0..64, halves in -2..=2) {
        let int = int >> shift;
        let float = int as f64 + f64::from(halves) / 2.0;
        let order = (i128::from(int) * 2).cmp(&((float * 2.0) as i128));
        let (int, float) = (Int(int), Float(float));
        prop_assert_eq!(
            [less_than(int, float), less_equal(int, float), equal(int, float), less_equal(float, int), less_than(float, int)],
            [order.is_lt(), order.is_le(), order.is_eq(), order.is_ge(), order.is_gt()]
        );
    }
}
