//! Times the benchmark programs.
//!
//! A round runs each program on each peer in turn, so a change in the machine's load falls on all of them alike.
//! Every run's output is checked.

use std::fs;

use anyhow::{Context, Result, ensure};
use ciranda_testkit::corpus::{self, Script};
use ciranda_testkit::process::Run;

use crate::peers::{self, Peer, Role};
use crate::{Options, table};

/// The folders of `benches/` that hold timed programs, in the order of the report.
const GROUPS: [&str; 6] = ["general", "coroutine", "styles", "objects", "cliffs", "real"];

/// What the programs of `real/` load from the folder of libraries.
const LIBRARIES: [&str; 2] = ["dkjson.lua", "pl/utils.lua"];

/// The least that a peer needed for a program over the rounds.
#[derive(Clone, Copy)]
struct Cost {
    seconds: f64,
    peak_memory: u64,
}

/// One program's costs, by peer. A rival that cannot run the program has none.
pub struct Timing {
    pub name: String,
    costs: Vec<Option<Cost>>,
}

impl Timing {
    /// How many times faster `peer` was than `baseline`.
    pub fn speed(&self, peer: usize, baseline: usize) -> Option<f64> {
        Some(self.costs[baseline]?.seconds / self.costs[peer]?.seconds)
    }
}

/// The programs of one folder.
pub struct Group {
    pub name: &'static str,
    pub timings: Vec<Timing>,
}

impl Group {
    /// The geometric mean of a peer's speeds, if it ran every program.
    pub fn mean_speed(&self, peer: usize, baseline: usize) -> Option<f64> {
        let logarithms: Option<f64> =
            self.timings.iter().map(|timing| timing.speed(peer, baseline).map(f64::ln)).sum();
        Some((logarithms? / self.timings.len() as f64).exp())
    }
}

/// A program and the group that it belongs to.
pub struct Program {
    group: &'static str,
    script: Script,
}

/// The programs that the filters select and that can run on this machine.
pub fn select(options: &Options) -> Result<Vec<Program>> {
    let root = ciranda_testkit::repository();
    let mut programs = Vec::new();
    for group in GROUPS {
        let mut scripts = corpus::scripts_in(&root.join("benches").join(group))?;
        scripts.retain(|script| options.selects(&format!("{group}/{}", script.name)));
        let missing =
            LIBRARIES.iter().find(|file| !root.join(&options.libraries).join(file).exists());
        if let Some(file) = missing.filter(|_| group == "real" && !scripts.is_empty()) {
            let folder = options.libraries.display();
            eprintln!(
                "Skipping real/: {folder} has no {file}. Install lua-dkjson and lua-penlight, or pass --libraries."
            );
            continue;
        }
        programs.extend(scripts.into_iter().map(|script| Program { group, script }));
    }
    Ok(programs)
}

fn run_once(script: &Script, peer: &Peer, options: &Options) -> Result<Cost> {
    let libraries = ciranda_testkit::repository().join(&options.libraries);
    let search_path = format!("./?.lua;{}/?.lua", libraries.display());
    let run = Run::of(peer.interpreter.script(&script.path).env("LUA_PATH", search_path))?
        .successful()?;
    let expected =
        fs::read(script.path.with_extension("out")).context("cannot read its .out file")?;
    ensure!(
        run.stdout == expected,
        "wrong output\n{}",
        ciranda_testkit::difference(&expected, &run.stdout)
    );
    Ok(Cost { seconds: run.cpu_time.as_secs_f64(), peak_memory: run.peak_memory })
}

/// Runs all the rounds.
pub fn run(programs: &[Program], peers: &[Peer], options: &Options) -> Result<Vec<Group>> {
    let unmeasured = Some(Cost { seconds: f64::INFINITY, peak_memory: u64::MAX });
    let mut costs = vec![vec![unmeasured; peers.len()]; programs.len()];
    for round in 1..=options.rounds {
        eprintln!("Round {round} of {}", options.rounds);
        for (Program { group, script }, costs) in programs.iter().zip(&mut costs) {
            for (peer, cost) in peers.iter().zip(costs) {
                let Some(best) = cost else { continue };
                match run_once(script, peer, options)
                    .with_context(|| format!("{group}/{} on {}", script.name, peer.name))
                {
                    Ok(Cost { seconds, peak_memory }) => {
                        best.seconds = best.seconds.min(seconds);
                        best.peak_memory = best.peak_memory.min(peak_memory);
                    }
                    Err(error) if peer.role == Role::Rival => {
                        eprintln!("Leaving out {error:#}");
                        *cost = None;
                    }
                    Err(error) => return Err(error),
                }
            }
        }
    }

    let mut groups: Vec<Group> =
        GROUPS.iter().map(|name| Group { name, timings: Vec::new() }).collect();
    for (program, costs) in programs.iter().zip(costs) {
        let group = groups
            .iter_mut()
            .find(|group| group.name == program.group)
            .expect("programs come from GROUPS");
        group.timings.push(Timing { name: program.script.name.clone(), costs });
    }
    groups.retain(|group| !group.timings.is_empty());
    Ok(groups)
}

/// Prints a table of speeds for each group, then one of peak memory.
pub fn report(groups: &[Group], peers: &[Peer]) {
    let baseline = peers::baseline(peers);
    let header = table::row("program", peers.iter().map(|peer| peer.name.clone()));
    let absent = || "n/a".to_owned();

    for group in groups {
        let mut rows = vec![header.clone()];
        for timing in &group.timings {
            let cell = |peer: usize| match timing.costs[peer] {
                Some(cost) if peer == baseline => Some(format!("{:.3} s", cost.seconds)),
                _ => timing.speed(peer, baseline).map(|speed| format!("{speed:.2}x")),
            };
            rows.push(table::row(
                &timing.name,
                (0..peers.len()).map(|peer| cell(peer).unwrap_or_else(absent)),
            ));
        }
        let mean = |peer| {
            group.mean_speed(peer, baseline).map_or_else(absent, |speed| format!("**{speed:.2}x**"))
        };
        rows.push(table::row("**geometric mean**", (0..peers.len()).map(mean)));
        table::print(
            &format!("{}: speed against {}, in CPU time", group.name, peers[baseline].name),
            &rows,
        );
    }

    let megabytes = |cost: &Option<Cost>| {
        cost.map_or_else(absent, |cost| format!("{:.1}", cost.peak_memory as f64 / 1e6))
    };
    let mut rows = vec![header];
    for timing in groups.iter().flat_map(|group| &group.timings) {
        rows.push(table::row(&timing.name, timing.costs.iter().map(megabytes)));
    }
    table::print("Peak resident memory, in MB", &rows);
}
