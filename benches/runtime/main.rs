//! Measures `ciranda-runtime` through the command, and prints the results as Markdown.
//!
//! `cargo bench --bench runtime -- NAME..` runs only those of [`MEASURES`] that are named.
//! `transfer` compares with the Lua 5.4 that `CIRANDA_REFERENCE` names. `http` needs Linux, two
//! cores, `wrk` and `node`, and uses only the loopback interface. `tasks.lua` measures tasks.

mod http;

use std::path::PathBuf;
use std::thread;

use anyhow::{Context, Result, ensure};
use ciranda_testkit::process::{Interpreter, Run};

type Measure = fn() -> Result<()>;

const MEASURES: [(&str, Measure); 3] =
    [("transfer", transfer), ("map", map), ("http", http::measure)];

const CIRANDA: &str = env!("CARGO_BIN_EXE_ciranda");
/// Each figure is the best of this many runs.
const ROUNDS: usize = 3;

fn main() -> Result<()> {
    // `cargo test --all-targets` runs this too, without the flag.
    if !std::env::args().any(|argument| argument == "--bench") {
        return Ok(());
    }
    let names: Vec<_> = std::env::args().skip(1).filter(|argument| argument != "--bench").collect();
    for name in &names {
        ensure!(MEASURES.iter().any(|(known, _)| known == name), "no measure is called {name}");
    }
    for (name, measure) in MEASURES {
        if names.is_empty() || names.iter().any(|wanted| wanted == name) {
            measure().with_context(|| format!("measuring {name}"))?;
            println!();
        }
    }
    Ok(())
}

fn path(relative: &str) -> PathBuf {
    ciranda_testkit::repository().join(relative)
}

/// Runs a script of this folder [`ROUNDS`] times, with `coro.lua` where `require` finds it.
fn rounds(interpreter: &Interpreter, script: &str, arguments: &[&str]) -> Result<Vec<Run>> {
    let mut command = interpreter.script(&path("benches/runtime").join(script));
    command.args(arguments).env("LUA_PATH", path("lua-tests/articles/?.lua"));
    (0..ROUNDS).map(|_| Run::of(&mut command)?.successful()).collect()
}

/// The least of each of the `N` numbers that the runs printed.
fn least<const N: usize>(runs: &[Run]) -> Result<[f64; N]> {
    let mut least = [f64::INFINITY; N];
    for run in runs {
        let mut words = str::from_utf8(&run.stdout)?.split_whitespace();
        for best in &mut least {
            *best = best.min(words.next().context("a figure is missing")?.parse()?);
        }
    }
    Ok(least)
}

fn transfer() -> Result<()> {
    let reference = ciranda_testkit::reference().map(|lua| ("`coro.lua` on Lua 5.4", lua, "coro"));
    let own = [("`coro.lua` on ciranda", "coro"), ("`ciranda.coro`", "ciranda.coro")]
        .map(|(label, library)| (label, Interpreter::new(CIRANDA), library));
    println!("| One transfer | ns | Speed |\n|---|--:|--:|");
    let mut baseline = None;
    for (label, interpreter, library) in reference.into_iter().chain(own) {
        let [time] = least(&rounds(&interpreter, "transfer.lua", &[library])?)?;
        println!("| {label} | {time:.1} | {:.1}x |", *baseline.get_or_insert(time) / time);
    }
    Ok(())
}

fn map() -> Result<()> {
    let [alone, parallel] = least(&rounds(&Interpreter::new(CIRANDA), "parallel_map.lua", &[])?)?;
    let cores = thread::available_parallelism()?;
    println!(
        "| A CPU-bound map | Seconds | Speed |\n|---|--:|--:|\n| In a loop | {alone:.2} | 1.00x |"
    );
    println!("| `worker.map` on {cores} cores | {parallel:.2} | {:.2}x |", alone / parallel);
    Ok(())
}
