//! Number to text.

use ciranda_number::Number::{Float, Int};
use ciranda_number::{FloatSpec, FloatStyle, NumberText, format_float, parse};
use proptest::prelude::*;

/// Formats `value` by a conversion such as `#.3g`.
fn printf(conversion: &str, value: f64) -> String {
    let (flags, letter) = conversion.split_at(conversion.len() - 1);
    let spec = FloatSpec {
        style: match &*letter.to_lowercase() {
            "a" => FloatStyle::Hex,
            "e" => FloatStyle::Scientific,
            "f" => FloatStyle::Fixed,
            _ => FloatStyle::General,
        },
        precision: flags.split_once('.').map(|(_, digits)| digits.parse().unwrap()),
        alternate: flags.starts_with('#'),
        uppercase: letter != letter.to_lowercase(),
    };
    let mut out = b"kept ".to_vec();
    format_float(&mut out, value, spec);
    String::from_utf8(out).unwrap().strip_prefix("kept ").unwrap().into()
}

#[test]
fn tostring() {
    for (number, expected) in [
        (Int(i64::MIN), "-9223372036854775808"),
        (Float(-0.0), "-0.0"),
        (Float(0.1 + 0.2), "0.3"),
        (Float(1.0 - f64::EPSILON), "1.0"),
        (Float(99_999_999_999_999.0), "99999999999999.0"),
        (Float(99_999_999_999_999.5), "1e+14"),
        (Float(1e15), "1e+15"),
        (Float(0.0001), "0.0001"),
        (Float(0.00001), "1e-05"),
        (Float(-f64::MIN_POSITIVE), "-2.2250738585072e-308"),
        (Float(f64::NEG_INFINITY), "-inf"),
        (Float(f64::NAN.copysign(-1.0)), "-nan"),
    ] {
        assert_eq!(NumberText::new(number).as_str(), expected);
    }
}

#[test]
fn conversions() {
    for (conversion, value, expected) in [
        ("f", 1.5, "1.500000"),
        (".0f", 2.5, "2"),
        (".2f", 0.375, "0.38"),
        (".2f", -1e-300, "-0.00"),
        ("#.0f", 1e22, "10000000000000000000000."),
        ("e", 0.0, "0.000000e+00"),
        ("#.0E", 250.0, "2.E+02"),
        ("g", 100_000.0, "100000"),
        ("g", 999_999.5, "1e+06"),
        (".0g", 0.0, "0"),
        (".17g", 0.1, "0.10000000000000001"),
        ("#g", 1e6, "1.00000e+06"),
        ("#g", 999_999.5, "1.e+06"),
        ("G", f64::INFINITY, "INF"),
        ("a", 0.0, "0x0p+0"),
        ("A", -0.1, "-0X1.999999999999AP-4"),
        ("a", 5e-324, "0x0.0000000000001p-1022"),
        (".0a", 1.5, "0x2p+0"),
        (".15a", 1.0, "0x1.000000000000000p+0"),
        ("#a", 2.0, "0x1.p+1"),
    ] {
        assert_eq!(printf(conversion, value), expected, "%{conversion} of {value}");
    }
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn digits_are_those_of_the_standard_library(value in crate::finite_floats(), places in 0..30usize) {
        prop_assert_eq!(printf(&format!(".{places}f"), value), format!("{value:.places$}"));
        let (ours, theirs) = (printf(&format!(".{places}e"), value), format!("{value:.places$e}"));
        let (ours, theirs) = (ours.split_once('e').unwrap(), theirs.split_once('e').unwrap());
        prop_assert_eq!((ours.0, ours.1.parse::<i32>()), (theirs.0, theirs.1.parse()));
    }

    #[test]
    fn exact_conversions_read_back(value in crate::finite_floats()) {
        for conversion in ["a", "#.17g", ".16e"] {
            prop_assert_eq!(parse(printf(conversion, value).as_bytes()), Some(Float(value)));
        }
    }

    #[test]
    fn tostring_reads_back_as_a_float_of_fourteen_digits(value in crate::finite_floats()) {
        let rounded = format!("{value:.13e}").parse().unwrap();
        prop_assert_eq!(parse(NumberText::new(Float(value)).as_bytes()), Some(Float(rounded)));
    }
}
