//! Compares `ciranda` with other Lua interpreters, and prints the results as Markdown.
//!
//! Progress goes to standard error, so standard output can be pasted into a page as it is.

mod chart;
mod measures;
mod peers;
mod programs;
mod table;

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use clap::Parser;

/// Compares ciranda with other Lua interpreters. Relative paths start at the root of the repository.
#[derive(Parser)]
#[command(bin_name = "cargo bench --bench peers --")]
struct Options {
    /// Run only what has one of these in its name, such as `coroutine/`, `n_body` or `measures/pauses`
    filters: Vec<String>,

    /// How many times to run each program; the least CPU time counts
    #[arg(long, default_value_t = 3, value_parser = clap::value_parser!(u32).range(1..))]
    rounds: u32,

    #[command(flatten)]
    peers: peers::Choice,

    /// The folder that holds dkjson and Penlight, for the group `real/`
    #[arg(long, env = "CIRANDA_BENCH_LIBRARIES", default_value = "/usr/share/lua/5.4")]
    libraries: PathBuf,

    /// Where to draw the chart
    #[arg(long, default_value = "target/benchmarks.svg")]
    chart: PathBuf,

    /// Passed by `cargo bench`
    #[arg(long, hide = true)]
    bench: bool,
}

impl Options {
    fn selects(&self, name: &str) -> bool {
        self.filters.is_empty() || self.filters.iter().any(|filter| name.contains(filter))
    }
}

fn main() -> Result<()> {
    // `cargo test --all-targets` runs this too, without the flag.
    if !std::env::args().any(|argument| argument == "--bench") {
        return Ok(());
    }
    let options = Options::parse();
    let peers = options.peers.resolve()?;
    let programs = programs::select(&options)?;
    let measures = measures::select(&options);
    ensure!(
        !programs.is_empty() || !measures.is_empty(),
        "no benchmark matches {:?}",
        options.filters
    );

    if !programs.is_empty() {
        let groups = programs::run(&programs, &peers, &options)?;
        programs::report(&groups, &peers);
        let path = ciranda_testkit::repository().join(&options.chart);
        svg::save(&path, &chart::draw(&groups, &peers))
            .with_context(|| format!("cannot write {}", path.display()))?;
        eprintln!("The chart is in {}", path.display());
    }
    measures::run(&measures, &peers, options.rounds)
}
