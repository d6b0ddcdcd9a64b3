//! Measures how much the debugger, the profiler and coverage slow programs down, as Markdown.
//!
//! `cargo bench --bench tools -- WORD..` runs only the programs with one of the words in their path.

#[path = "../runner/table.rs"]
mod table;

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use ciranda_testkit::process::Interpreter;
use ciranda_testkit::repository;

const GROUPS: [&str; 3] = ["general", "coroutine", "objects"];
/// Each figure compares the least real times of this many runs.
const ROUNDS: usize = 5;
/// The line that a program gets, so that it has one for a breakpoint that is not reached.
const UNREACHED: &str = "if os == nil then\nerror 'unreached'\nend\n";

/// With no tool, with no compiler, profiled, covered with no compiler, covered, and debugged.
type Times = [Duration; 6];

fn main() -> Result<()> {
    // `cargo test --all-targets` runs this too, without the flag.
    if !std::env::args().any(|argument| argument == "--bench") {
        return Ok(());
    }
    let words: Vec<_> = std::env::args().skip(1).filter(|argument| argument != "--bench").collect();
    let header = ["Program", "Debugger", "Profiler", "Coverage, no compiler", "Coverage"];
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
    table::print("Time with a tool, over time without. Coverage is over the interpreter's", &rows);
    let [plain, _, profiled, _, covered, debugged] = start_up;
    println!("Those leave out the time of an empty script, which is {plain:.1?} with no tool,");
    println!("{debugged:.1?} debugged, {profiled:.1?} profiled and {covered:.1?} covered.");
    Ok(())
}

fn measure(source: &str) -> Result<Times> {
    let folder = tempfile::tempdir()?;
    let folder = folder.path();
    fs::write(folder.join("main.lua"), [UNREACHED, source].concat())?;
    let run = |options: &str| {
        let start = Instant::now();
        let status = command(folder, options).arg("main.lua").stdout(Stdio::null()).status()?;
        ensure!(status.success(), "`ciranda {options}` has failed");
        Ok(start.elapsed())
    };
    let mut best = [Duration::MAX; 6];
    for _ in 0..ROUNDS {
        let times = [
            run("")?,
            run("--jit off")?,
            run("--profile out.svg")?,
            run("--coverage out.info --jit off")?,
            run("--coverage out.info")?,
            debug(folder)?,
        ];
        best.iter_mut().zip(times).for_each(|(best, time)| *best = time.min(*best));
    }
    Ok(best)
}

/// The table's columns, for a program's `times` less those of an empty one.
fn ratios(times: Times, start_up: Times) -> [f64; 4] {
    let [plain, interpreted, profiled, covered_interpreted, covered, debugged] =
        std::array::from_fn(|way| times[way].saturating_sub(start_up[way]).as_secs_f64());
    [debugged / plain, profiled / plain, covered_interpreted / interpreted, covered / interpreted]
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
    let start = Instant::now();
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
    let time = start.elapsed();
    drop(input);
    adapter.wait()?;
    ensure!(end.as_ref().is_some_and(|end| end.ends_with("\"exitCode\":0")), "it ended at {end:?}");
    Ok(time)
}
