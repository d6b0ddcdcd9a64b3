//! The measurements other than speed: start-up, compilation, memory, pauses and growth.
//!
//! They compare ciranda with Lua 5.4 alone. A script of `benches/measures/` prints one `label<TAB>number` a line.

use std::path::PathBuf;

use anyhow::{Context, Result};
use ciranda_testkit::corpus;
use ciranda_testkit::process::{Interpreter, Run};

use crate::peers::{Peer, Role};
use crate::{Options, table};

/// One start is too short to time, so a round takes the mean of this many.
const STARTS_PER_ROUND: u32 = 200;

/// How many objects are made to find the size of one.
const OBJECT_COUNT: u32 = 1_000_000;

/// Labelled figures from one round on one interpreter. For each of them, less is better.
type Figures = Vec<(String, f64)>;

/// One table of the report.
pub struct Measure {
    name: &'static str,
    title: &'static str,
    take: fn(&Interpreter) -> Result<Figures>,
    /// Rewrites the best figures of all rounds for the report.
    summarise: fn(Figures) -> Figures,
}

const fn measure(
    name: &'static str,
    title: &'static str,
    take: fn(&Interpreter) -> Result<Figures>,
) -> Measure {
    Measure { name, title, take, summarise: std::convert::identity }
}

static MEASURES: [Measure; 8] = [
    measure("startup", "Start-up", startup),
    measure("compile", "Compilation", |lua| figures(&probe(lua, "compile", &[])?)),
    measure("memory", "Bytes per object, of a million held in an array", memory),
    measure("pauses", "Collector pauses with 5 million live objects", |lua| {
        figures(&probe(lua, "pauses", &["generational", "tables"])?)
    }),
    measure("pauses_incremental", "The same in incremental mode", |lua| {
        figures(&probe(lua, "pauses", &["incremental", "tables"])?)
    }),
    measure("pauses_coroutines", "Collector pauses with a million suspended coroutines", |lua| {
        figures(&probe(lua, "pauses", &["generational", "coroutines"])?)
    }),
    Measure { summarise: with_ratios, ..measure("growth", "Cost at ten times the size", growth) },
    measure("stress", "Scripts that check their own growth, in seconds", stress),
];

/// The measurements that the filters select.
pub fn select(options: &Options) -> Vec<&'static Measure> {
    MEASURES
        .iter()
        .filter(|measure| options.selects(&format!("measures/{}", measure.name)))
        .collect()
}

/// Takes each measurement in interleaved rounds, and prints the least value of each figure.
pub fn run(measures: &[&Measure], peers: &[Peer], rounds: u32) -> Result<()> {
    let peers: Vec<&Peer> = peers.iter().filter(|peer| peer.role != Role::Rival).collect();
    for measure in measures {
        eprintln!("Measuring {}", measure.name);
        let mut columns: Vec<Option<Figures>> = vec![None; peers.len()];
        for _ in 0..rounds {
            for (peer, column) in peers.iter().zip(&mut columns) {
                let taken = (measure.take)(&peer.interpreter);
                let taken =
                    taken.with_context(|| format!("measures/{} on {}", measure.name, peer.name))?;
                for ((_, best), (_, value)) in
                    column.get_or_insert_with(|| taken.clone()).iter_mut().zip(&taken)
                {
                    *best = best.min(*value);
                }
            }
        }
        let columns: Vec<Figures> = columns.into_iter().flatten().map(measure.summarise).collect();
        let mut rows = vec![table::row("", peers.iter().map(|peer| peer.name.clone()))];
        for (index, (label, _)) in columns[0].iter().enumerate() {
            rows.push(table::row(label, columns.iter().map(|column| rounded(column[index].1))));
        }
        table::print(measure.title, &rows);
    }
    Ok(())
}

/// About three significant digits; a whole number stays whole.
fn rounded(value: f64) -> String {
    let decimals = if value.fract() == 0.0 {
        0.0
    } else {
        (2.0 - value.abs().log10().floor()).clamp(0.0, 3.0)
    };
    format!("{value:.*}", decimals as usize)
}

fn benches() -> PathBuf {
    ciranda_testkit::repository().join("benches")
}

fn probe(lua: &Interpreter, name: &str, arguments: &[&str]) -> Result<Run> {
    Run::of(lua.script(&benches().join(format!("measures/{name}.lua"))).args(arguments))?
        .successful()
}

fn figures(run: &Run) -> Result<Figures> {
    let parse = |line: &str| {
        let (label, number) = line.split_once('\t')?;
        Some((label.to_owned(), number.parse().ok()?))
    };
    let lines = str::from_utf8(&run.stdout)?.lines();
    lines
        .map(|line| {
            parse(line).with_context(|| format!("expected a label and a number, not {line:?}"))
        })
        .collect()
}

fn only_figure(run: &Run) -> Result<(String, f64)> {
    figures(run)?.pop().context("the script printed nothing")
}

fn startup(lua: &Interpreter) -> Result<Figures> {
    let mut seconds = 0.0;
    for _ in 0..STARTS_PER_ROUND {
        seconds += probe(lua, "empty", &[])?.cpu_time.as_secs_f64();
    }
    Ok(vec![("an empty script, CPU ms".to_owned(), 1e3 * seconds / f64::from(STARTS_PER_ROUND))])
}

fn memory(lua: &Interpreter) -> Result<Figures> {
    let idle = probe(lua, "empty", &[])?.peak_memory;
    let mut all = Figures::new();
    for kind in ["coroutine", "point"] {
        let run = probe(lua, "memory", &[kind, &OBJECT_COUNT.to_string()])?;
        let (label, counted) = only_figure(&run)?;
        let resident = run.peak_memory.saturating_sub(idle) as f64 / f64::from(OBJECT_COUNT);
        all.push((format!("{label}, resident"), resident));
        all.push((format!("{label}, by `collectgarbage \"count\"`"), counted));
    }
    Ok(all)
}

/// Each case in a process of its own, at its size and then at ten times that.
fn growth(lua: &Interpreter) -> Result<Figures> {
    let cases = String::from_utf8(probe(lua, "growth", &[])?.stdout)?;
    let runs = cases.lines().flat_map(|case| [[case, "1"], [case, "10"]]);
    runs.map(|arguments| only_figure(&probe(lua, "growth", &arguments)?)).collect()
}

fn with_ratios(figures: Figures) -> Figures {
    let rows = |[(_, small), (label, large)]: &[(String, f64); 2]| {
        [
            (format!("{label}, ms"), *large),
            ("… times the cost of a tenth of that".to_owned(), large / small),
        ]
    };
    figures.as_chunks().0.iter().flat_map(rows).collect()
}

fn stress(lua: &Interpreter) -> Result<Figures> {
    let scripts = corpus::scripts_in(&benches())?.into_iter().filter(corpus::Script::is_stress);
    scripts
        .map(|script| Ok((script.name.clone(), script.test(lua)?.cpu_time.as_secs_f64())))
        .collect()
}
