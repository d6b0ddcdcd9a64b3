//! Properties of the VM that hold for any script.

mod dumps;
mod forgeries;
#[cfg(feature = "stress")]
mod refusals;
mod stalls;
mod tables;

use proptest::test_runner::{Config, RngSeed};

/// The same cases in every run.
fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(54), failure_persistence: None, ..Config::default() }
}
