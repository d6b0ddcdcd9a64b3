//! Text to number.

use ciranda_number::Number::{Float, Int};
use ciranda_number::{NumberText, parse};
use proptest::prelude::*;

#[test]
fn numerals() {
    for (text, expected) in [
        ("007", Int(7)),
        (" \t\x0b+12\r\n\x0c", Int(12)),
        ("9223372036854775807", Int(i64::MAX)),
        ("-9223372036854775808", Int(i64::MIN)),
        ("9223372036854775808", Float(2f64.powi(63))),
        ("-0XaB", Int(-171)),
        ("0x1ffffffffffffffff", Int(-1)),
        ("0x1e2", Int(482)),
        ("5.", Float(5.0)),
        ("-.5E+1", Float(-5.0)),
        ("1e999", Float(f64::INFINITY)),
        ("0x.8", Float(0.5)),
        ("-0xA.8p-1", Float(-5.25)),
        ("0x1p1024", Float(f64::INFINITY)),
        ("0x1.fffffffffffff8p1023", Float(f64::INFINITY)),
        ("0x1p-1075", Float(0.0)),
        ("0x1.0000000000000000001p-1075", Float(5e-324)),
        ("0x1.00000000000008", Float(1.0)),
        ("0x1.000000000000080000001", Float(1.0 + f64::EPSILON)),
        ("0x1p-99999999999999999999999", Float(0.0)),
    ] {
        assert_eq!(parse(text.as_bytes()), Some(expected), "{text}");
    }
}

#[test]
fn things_that_are_no_numerals() {
    for text in [
        "", " ", "-", ".", "1e", "1e+", "e1", "1 2", "- 1", "--1", "1\0", "1_0", "1..2", "inf",
        "-nan", "0x", "0x.", "0xp1", "0x1p", "0x1p1.5", "0x-1", "0xg", "0x1.2.3", "1f", "\u{a0}1",
    ] {
        assert_eq!(parse(text.as_bytes()), None, "{text:?}");
    }
}

#[test]
fn a_million_digits_balance_their_exponent() {
    let zeros = "0".repeat(1_000_000);
    for (text, expected) in [
        (format!("-0.{zeros}25e1000001"), Float(-2.5)),
        (format!("3{zeros}e-1000000"), Float(3.0)),
        (format!("{zeros}.0"), Float(0.0)),
        (format!("0x3{zeros}p-4000000"), Float(3.0)),
        (format!("{zeros}3"), Int(3)),
    ] {
        assert_eq!(parse(text.as_bytes()), Some(expected));
    }
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn integers_read_back(int: i64, shift in 0..64) {
        let int = int >> shift;
        prop_assert_eq!(parse(NumberText::new(Int(int)).as_bytes()), Some(Int(int)));
        prop_assert_eq!(parse(format!("{int:#x}").as_bytes()), Some(Int(int)));
    }

    #[test]
    fn hex_floats_round_as_integers_do(digits: u128, shift in 0..128) {
        let digits = digits >> shift;
        prop_assert_eq!(parse(format!("{digits:#x}p0").as_bytes()), Some(Float(digits as f64)));
    }

    #[test]
    fn padding_with_zeros_changes_nothing(float in crate::finite_floats()) {
        prop_assert_eq!(parse(format!("{float:01100e}").as_bytes()), Some(Float(float)));
    }
}
