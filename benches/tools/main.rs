//! Measures how much the debugger, the profiler and coverage slow programs down, as Markdown.
//!
//! `cargo bench --bench tools -- WORD..` runs only the programs with one of the words in their path.

#[path = "../runner/table.rs"]
mod table;

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::ops::RangeInclusive;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use ciranda_testkit::process::Interpreter;
use ciranda_testkit::repository;
use wait4::Wait4;

const GROUPS: [&str; 3] = ["general", "coroutine", "objects"];
/// Each figure compares the least CPU times of runs that take turns. A short program gets more
/// rounds, until those that it is compared with add up to `TIME_PER_WAY`.
const ROUNDS: RangeInclusive<usize> = 9..=100;
const TIME_PER_WAY: Duration = Duration::from_secs(2);
/// The line that a program gets, so that it has one for a breakpoint that is not reached.
const UNREACHED: &str = "if os == nil then\nerror 'unreached'\nend\n";

/// With no tool, the same again, debugged, profiled, with no compiler, and covered.
type Times = [Duration; 6];

fn main() -> Result<()> {
    // `cargo test --all-targets` runs this too, without the flag.
    if !std::env::args().any(|argument| argument == "--bench") {
        return Ok(());
    }
    let words: Vec<_> = std::env::args().skip(1).filter(|argument| argument != "--bench").collect();
    let header = ["Program", "No tool", "Debugger", "Profiler", "Coverage"];
    let (mut rows, mut all) = (vec![header.map(str::to_owned).to_vec()], Vec::new());
    let start_up = measure("")?;
    for group in GROUPS {
        let files = fs::read_dir(repository().join("benches").join(group))?;
        let mut names: Vec<_> = files.flatten().map(|file| file.file_name()).collect();
        names.sort();
        for name in names.iter().map(|name| format!("{group}/{}", name.display())) {
            if name.ends_with(".lua")
                && (words.is_empty() || words.iter().any(|it| name.contains(it)))
            {
                let source = fs::read_to_string(repository().join("benches").join(&name))?;
                let times = measure(&source).with_context(|| format!("measuring {name}"))?;
                let ratios = ratios(times, start_up);
                rows.push(table::row(&name, ratios.map(|ratio| format!("{ratio:.3}"))));
                all.push(ratios);
            }
        }
    }
    let mean = |column: usize| all.iter().map(|it| it[column].ln()).sum::<f64>() / all.len() as f64;
    rows.push(table::row("Geometric mean", (0..4).map(|it| format!("{:.3}", mean(it).exp()))));
    table::print(
        "CPU time with a tool, over that without. Coverage is over the interpreter's",
        &rows,
    );
    let [plain, _, debugged, profiled, _, covered] = start_up;
    println!("The column with no tool compares like with like, and so shows the noise.");
    println!("All leave out the time of an empty script, which is {plain:.1?} with no tool,");
    println!("{debugged:.1?} debugged, {profiled:.1?} profiled and {covered:.1?} covered.");
    Ok(())
}

fn measure(source: &str) -> Result<Times> {
    let folder = tempfile::tempdir()?;
    let folder = folder.path();
    fs::write(folder.join("main.lua"), [UNREACHED, source].concat())?;
    let run = |options: &str| {
        let child = command(folder, options).arg("main.lua").stdout(Stdio::null()).spawn()?;
        cpu_time(child).with_context(|| format!("running `ciranda {options}`"))
    };
    let [interpreted, covered] = least(|| Ok([run("--jit off")?, run("--coverage out.info")?]))?;
    let [plain, again, debugged, profiled] =
        least(|| Ok([run("")?, run("")?, debug(folder)?, run("--profile out.svg")?]))?;
    Ok([plain, again, debugged, profiled, interpreted, covered])
}

/// The least of each of the times that a `round` gives.
fn least<const N: usize>(round: impl Fn() -> Result<[Duration; N]>) -> Result<[Duration; N]> {
    let (mut best, mut total) = ([Duration::MAX; N], Duration::ZERO);
    for done in 1..=*ROUNDS.end() {
        let times = round()?;
        best.iter_mut().zip(times).for_each(|(best, time)| *best = time.min(*best));
        total += times[0];
        if ROUNDS.contains(&done) && total >= TIME_PER_WAY {
            break;
        }
    }
    Ok(best)
}

/// Waits for `child`. Its time includes that of all its threads.
fn cpu_time(child: Child) -> Result<Duration> {
    let ended = child.wait4()?;
    ensure!(ended.status.success(), "{}", ended.status);
    Ok(ended.rusage.utime + ended.rusage.stime)
}

/// The table's columns, for a program's `times` less those of an empty one.
fn ratios(times: Times, start_up: Times) -> [f64; 4] {
    let [plain, again, debugged, profiled, interpreted, covered] =
        std::array::from_fn(|way| times[way].saturating_sub(start_up[way]).as_secs_f64());
    [again / plain, debugged / plain, profiled / plain, covered / interpreted]
}

fn command(folder: &Path, options: &str) -> Command {
    let mut command = Interpreter::new(env!("CARGO_BIN_EXE_ciranda")).command();
    command.args(options.split_whitespace()).current_dir(folder);
    command
}

/// Runs the program with a breakpoint on each line that coverage has found not to run, hot functions
/// included.
fn debug(folder: &Path) -> Result<Duration> {
    let report = fs::read_to_string(folder.join("out.info"))?;
    let lines = report.lines().filter_map(|line| line.strip_prefix("DA:")?.strip_suffix(",0"));
    let breakpoints: Vec<_> = lines.map(|line| format!(r#"{{"line":{line}}}"#)).collect();
    let source =
        format!(r#"{{"source":{{"path":"main.lua"}},"breakpoints":[{}]}}"#, breakpoints.join(","));
    let requests = [
        ("initialize", r#"{"adapterID":"ciranda"}"#),
        ("launch", r#"{"program":"main.lua"}"#),
        ("setBreakpoints", &source),
        ("setExceptionBreakpoints", r#"{"filters":["uncaught"]}"#),
        ("configurationDone", "{}"),
    ];
    let mut adapter =
        command(folder, "--dap").stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
    let (mut input, output) =
        adapter.stdin.take().zip(adapter.stdout.take()).context("no pipes")?;
    for (seq, (name, arguments)) in (1..).zip(requests) {
        let body = format!(
            r#"{{"seq":{seq},"type":"request","command":"{name}","arguments":{arguments}}}"#
        );
        write!(input, "Content-Length: {}\r\n\r\n{body}", body.len())?;
    }
    let mut pieces = BufReader::new(output).split(b'}').map_while(Result::ok);
    let end = pieces.find_map(|piece| {
        let piece = String::from_utf8_lossy(&piece).into_owned();
        (piece.contains("\"exitCode\"") || piece.contains("\"stopped\"")).then_some(piece)
    });
    drop(input);
    let time = cpu_time(adapter)?;
    ensure!(end.as_ref().is_some_and(|end| end.ends_with("\"exitCode\":0")), "it ended at {end:?}");
    Ok(time)
}
