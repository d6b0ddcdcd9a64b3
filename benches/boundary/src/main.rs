//! The cost of crossing between Rust and Lua, beside mlua. `run` builds it for each Lua.

mod ours;
#[cfg(feature = "mlua")]
mod theirs;

use std::time::Instant;

const RUNS: usize = 15;

const ADD: &str = "return function(a, b) return a + b end";
const CALL_HOST: &str =
    "local add, sum = add, 0 for i = 1, ... do sum = add(sum, 1) end return sum";
const CALL_METHOD: &str =
    "local counter, sum = counter, 0 for i = 1, ... do sum = counter:add(1) end return sum";
const CALL_NUMERIC: &str =
    "local sum = 0.0 for i = 1, ... do sum = sum + lerp(0.5, 1.5, 0.5) end return sum";
const READ_FIELD: &str =
    "local counter, sum = counter, 0 for i = 1, ... do sum = sum + counter.step end return sum";
const GENERATOR: &str =
    "local yield, n = coroutine.yield, 0 while true do n = n + yield(n + 1) end";

struct Counter {
    count: i64,
    step: i64,
}

impl Counter {
    const NEW: Self = Self { count: 0, step: 1 };
}

/// Does an operation this many times, and returns a count that shows that it did.
type Case = fn(i64) -> i64;

/// The name of each case, and how many operations make a run.
const CASES: [(&str, i64); 9] = [
    ("Rust to Lua call", 500_000),
    ("Lua to Rust call", 500_000),
    ("numeric function", 500_000),
    ("userdata method", 500_000),
    ("method beside fields", 500_000),
    ("userdata field", 500_000),
    ("resume from Rust", 500_000),
    ("table get and set", 500_000),
    ("new state", 500),
];

struct Contender {
    name: &'static str,
    cases: [Case; CASES.len()],
    state_bytes: fn() -> usize,
}

const CONTENDERS: &[Contender] = &[
    ours::CONTENDER,
    #[cfg(feature = "mlua")]
    theirs::CONTENDER,
];

fn row(name: &str, unit: &str, figures: &[f64]) {
    let columns: String = figures.iter().map(|figure| format!("{figure:>10.1} {unit}")).collect();
    let ratio = figures.get(1).map(|theirs| format!("{:>8.2}x", theirs / figures[0]));
    println!("{name:<20}{columns}{}", ratio.unwrap_or_default());
}

fn main() {
    let filter = std::env::args().nth(1).unwrap_or_default();
    let names: String =
        CONTENDERS.iter().map(|contender| format!("{:>13}", contender.name)).collect();
    println!("{:<20}{names}   (best of {RUNS})", "");
    for (index, (name, count)) in
        CASES.into_iter().enumerate().filter(|(_, case)| case.0.contains(&filter))
    {
        let mut best = vec![f64::INFINITY; CONTENDERS.len()];
        for _ in 0..RUNS {
            for (contender, best) in CONTENDERS.iter().zip(&mut best) {
                let start = Instant::now();
                assert_eq!(contender.cases[index](count), count, "{name} on {}", contender.name);
                *best = best.min(start.elapsed().as_nanos() as f64 / count as f64);
            }
        }
        row(name, "ns", &best);
    }
    let sizes: Vec<f64> =
        CONTENDERS.iter().map(|contender| (contender.state_bytes)() as f64 / 1024.0).collect();
    row("heap of a new state", "KB", &sizes);
}
