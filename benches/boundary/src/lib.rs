//! The cases of the benchmark, and the timing that every contender shares.
//!
//! Each contender is a program of its own, since one program can hold only one of mlua's Luas.

use std::time::Instant;

/// How many runs a contender makes each time that it is started.
pub const RUNS_IN_A_ROW: usize = 3;

/// The row that is a size in KB, and not a time.
pub const HEAP: &str = "heap of a new state";

pub const ADD: &str = "return function(a, b) return a + b end";
pub const CALL_HOST: &str =
    "local add, sum = add, 0 for i = 1, ... do sum = add(sum, 1) end return sum";
pub const CALL_METHOD: &str =
    "local counter, sum = counter, 0 for i = 1, ... do sum = counter:add(1) end return sum";
pub const CALL_NUMERIC: &str =
    "local sum = 0.0 for i = 1, ... do sum = sum + lerp(0.5, 1.5, 0.5) end return sum";
pub const READ_FIELD: &str =
    "local counter, sum = counter, 0 for i = 1, ... do sum = sum + counter.step end return sum";
pub const GENERATOR: &str =
    "local yield, n = coroutine.yield, 0 while true do n = n + yield(n + 1) end";

pub struct Counter {
    pub count: i64,
    pub step: i64,
}

impl Counter {
    pub const NEW: Self = Self { count: 0, step: 1 };
}

/// Does an operation this many times, and returns a count that shows that it did.
pub type Case = fn(i64) -> i64;

/// The name of each case, and how many operations make a run.
pub const CASES: [(&str, i64); 9] = [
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

pub struct Contender {
    pub cases: [Case; CASES.len()],
    pub state_bytes: fn() -> usize,
}

impl Contender {
    /// Prints the figure of the row that the first argument names.
    pub fn report(&self) {
        let row = std::env::args().nth(1).expect("the first argument names a case");
        let figure =
            if row == HEAP { (self.state_bytes)() as f64 / 1024.0 } else { self.best_time(&row) };
        println!("{figure}");
    }

    /// The nanoseconds that one operation takes.
    fn best_time(&self, name: &str) -> f64 {
        let index = CASES.iter().position(|case| case.0 == name).expect("no case has that name");
        // A debug build only checks that the case works.
        let count = CASES[index].1 / if cfg!(debug_assertions) { 100 } else { 1 };
        let case = self.cases[index];
        let time = |_| {
            let start = Instant::now();
            assert_eq!(case(count), count, "{name}");
            start.elapsed().as_nanos() as f64 / count as f64
        };
        (0..RUNS_IN_A_ROW).map(time).fold(f64::INFINITY, f64::min)
    }
}
