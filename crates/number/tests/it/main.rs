//! Tests of numerals, formatting and arithmetic. The listed cases agree with Lua 5.4.8 on glibc.

mod arith;
mod format;
mod parse;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

fn seeded() -> ProptestConfig {
    ProptestConfig {
        cases: 2000,
        rng_seed: RngSeed::Fixed(54),
        failure_persistence: None,
        ..<_>::default()
    }
}

/// Finite floats: of any size, of everyday size, and with few enough digits to round as ties.
fn finite_floats() -> impl Strategy<Value = f64> {
    prop_oneof![
        any::<u64>().prop_map(f64::from_bits).prop_filter("finite", |float| float.is_finite()),
        (-1.0..1.0, -30..22).prop_map(|(digits, power): (f64, _)| digits * 10f64.powi(power)),
        (-9999..9999, 0..12).prop_map(|(int, shift)| f64::from(int) / f64::from(1 << shift)),
    ]
}
