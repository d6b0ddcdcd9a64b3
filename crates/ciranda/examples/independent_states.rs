//! A state for each OS thread: no lock and no shared data, so the scripts run in parallel.

use std::thread;
use std::time::Instant;

use ciranda::{FairLock, Lua, Result};

const THREADS: u32 = 2;
const RANGE: u32 = 10_000;

const COUNT_PRIMES: &str = r#"
    local first, last = ...
    local function is_prime(n)
        for divisor = 2, math.sqrt(n) // 1 do
            if n % divisor == 0 then return false end
        end
        return n > 1
    end
    calls = (calls or 0) + 1
    local count = 0
    for n = first, last do
        if is_prime(n) then count = count + 1 end
    end
    return count, calls
"#;

/// Splits the work among threads, and returns the number of primes and the highest `calls` seen.
fn on_threads(count: impl Fn((u32, u32)) -> Result<(u32, u32)> + Sync) -> Result<(u32, u32)> {
    let start = Instant::now();
    let parts: Result<Vec<_>> = thread::scope(|threads| {
        let spawn = |part| {
            let count = &count;
            threads.spawn(move || count((part * RANGE + 1, (part + 1) * RANGE)))
        };
        let parts: Vec<_> = (0..THREADS).map(spawn).collect();
        parts.into_iter().map(|part| part.join().expect("no panic")).collect()
    });
    eprintln!("({:.1?})", start.elapsed());
    Ok(parts?
        .into_iter()
        .fold((0, 0), |(sum, most), (primes, calls)| (sum + primes, most.max(calls))))
}

pub(crate) fn main() -> Result<()> {
    let (primes, calls) = on_threads(|range| {
        let mut lua = Lua::new()?;
        lua.load("primes.lua", COUNT_PRIMES)?.call(&mut lua, range)
    })?;
    println!("independent states, in parallel: {primes} primes; each state saw {calls} call");

    let mut lua = Lua::new()?;
    let count = lua.load("primes.lua", COUNT_PRIMES)?;
    let shared = lua.share(FairLock::default());
    let (primes, calls) = on_threads(|range| count.call(&mut shared.lock(), range))?;
    println!("one universe, in turn: {primes} primes; it saw {calls} calls");
    Ok(())
}
