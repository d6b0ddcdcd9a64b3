//! What sharing a universe costs, how it behaves under contention, and what independent states gain.
//!
//! `cargo bench -p ciranda --bench threads [-- overhead | contention | independent]`
//!
//! A debug build runs it at a tiny size.

use std::ops::DerefMut;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};
use std::{env, fs, thread};

use ciranda::{Cx, FairLock, Lua, Result, Shared};

const IS_TINY: bool = cfg!(debug_assertions);
const RUNS: usize = if IS_TINY { 1 } else { 3 };
const HAND_OFF: Duration = Duration::from_millis(1);
const CONTENTION_TIME: Duration = Duration::from_millis(if IS_TINY { 10 } else { 1000 });
const LONG_CALL: u32 = if IS_TINY { 10_000 } else { 1_000_000 };
const WORK: &str = "local t = {} for i = 1, ... do t[i % 64 + 1] = { i } end";

fn quiet() -> Result<Lua> {
    Lua::builder().output(|_| {}).build()
}

fn shared(lua: Lua) -> Shared {
    let shared = lua.share(FairLock::default());
    shared.set_hand_off(Some(HAND_OFF));
    shared
}

fn time(cx: &mut Cx, source: &[u8]) -> Result<Duration> {
    let program = cx.load("program", source)?;
    let start = Instant::now();
    program.call::<()>(cx, ()).map(|()| start.elapsed())
}

fn programs() -> Result<Vec<PathBuf>> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../benches");
    let mut programs = Vec::new();
    for group in ["general", "coroutine"] {
        for entry in fs::read_dir(root.join(group))? {
            programs.push(entry?.path());
        }
    }
    programs.retain(|path| path.extension().is_some_and(|extension| extension == "lua"));
    programs.sort();
    programs.truncate(if IS_TINY { 1 } else { usize::MAX });
    Ok(programs)
}

fn overhead() -> Result<()> {
    println!(
        "{:<24} {:>10} {:>10} {:>7}   (best of {RUNS}, hand-off on)",
        "no contention", "unshared", "shared", "ratio"
    );
    let mut logarithms = Vec::new();
    for path in programs()? {
        let source = fs::read(&path)?;
        let (mut alone, mut locked) = (Duration::MAX, Duration::MAX);
        for _ in 0..RUNS {
            alone = alone.min(time(quiet()?.deref_mut(), &source)?);
            locked = locked.min(time(&mut shared(quiet()?).lock(), &source)?);
        }
        let (name, ratio) = (
            path.file_stem().unwrap_or_default().to_string_lossy(),
            locked.div_duration_f64(alone),
        );
        println!("{name:<24} {alone:>10.1?} {locked:>10.1?} {ratio:>7.3}");
        logarithms.push(ratio.ln());
    }
    println!(
        "{:<46} {:>7.3}",
        "geometric mean",
        (logarithms.iter().sum::<f64>() / logarithms.len() as f64).exp()
    );
    Ok(())
}

fn on_threads<T: Send>(count: usize, work: impl Fn() -> Result<T> + Sync) -> Result<Vec<T>> {
    thread::scope(|threads| {
        let threads: Vec<_> = (0..count).map(|_| threads.spawn(&work)).collect();
        threads.into_iter().map(|thread| thread.join().expect("no panic")).collect()
    })
}

fn contention() -> Result<()> {
    for (label, iterations) in [("short calls", 1_000), ("long calls, with hand-off", LONG_CALL)] {
        println!(
            "{label}\n{:>8} {:>22} {:>24}",
            "threads", "million iterations/s", "worst wait for the lock"
        );
        for threads in [1, 2, 4, 8] {
            let mut lua = quiet()?;
            let work = lua.load("work", WORK)?;
            let (shared, start) = (shared(lua), Instant::now());
            let results = on_threads(threads, || {
                let (mut calls, mut worst) = (0, Duration::ZERO);
                while start.elapsed() < CONTENTION_TIME {
                    let asked = Instant::now();
                    let mut cx = shared.lock();
                    worst = worst.max(asked.elapsed());
                    work.call::<()>(&mut cx, iterations)?;
                    calls += 1;
                }
                Ok((calls, worst))
            })?;
            let calls: u32 = results.iter().map(|result| result.0).sum();
            let rate =
                f64::from(calls) * f64::from(iterations) / start.elapsed().as_secs_f64() / 1e6;
            let worst = results.iter().map(|result| result.1).max().unwrap_or_default();
            println!("{threads:>8} {rate:>22.1} {worst:>24.1?}");
        }
    }
    Ok(())
}

fn independent() -> Result<()> {
    let mut best = [Duration::MAX; 2];
    for threads in [1, 2].repeat(RUNS) {
        let start = Instant::now();
        on_threads(threads, || {
            let mut lua = quiet()?;
            lua.load("work", WORK)?.call::<()>(&mut lua, 20 * LONG_CALL)
        })?;
        best[threads - 1] = best[threads - 1].min(start.elapsed());
    }
    let [one, two] = best;
    println!(
        "one state: {one:.1?}; two at once: {two:.1?}; throughput {:.2} times",
        2.0 * one.div_duration_f64(two)
    );
    Ok(())
}

fn main() -> Result<()> {
    let chosen = env::args().skip(1).find(|argument| !argument.starts_with('-'));
    let parts = [
        ("overhead", overhead as fn() -> _),
        ("contention", contention),
        ("independent", independent),
    ];
    for (_, part) in
        parts.into_iter().filter(|(name, _)| chosen.as_ref().is_none_or(|chosen| chosen == name))
    {
        part()?;
        println!();
    }
    Ok(())
}
