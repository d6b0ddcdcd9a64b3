//! A host with a small native stack, which counts every byte that the process allocates.

use std::io::{self, Write};
use std::{fs, thread};

use anyhow::{Context, Result, anyhow, bail, ensure};
use ciranda::{Budget, ErrorKind, Libs, Lua};
use ciranda_runtime::{Progress, Runtime};
use peak_alloc::PeakAlloc;

use crate::mixed::{self, Mix};

#[global_allocator]
static ALLOCATOR: PeakAlloc = PeakAlloc;

pub const VIRTUAL_TIME_FLAG: &str = "--virtual-time";

pub const NATIVE_STACK_BYTES: usize = 256 << 10;
const MEMORY_LIMIT: usize = 2 << 20;
/// The process may hold this many times the limit. A list that doubles is briefly there twice.
const MOST_OVERHEAD: usize = 3;

/// How a script is run. The native stack is small in every mode.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Mode {
    /// Once, with nothing else to check.
    SmallStack,
    /// Twice, and the second state must give back every byte. The first fills the process's caches.
    Dropped,
    /// Suspended after every unit of fuel.
    Preempted,
    /// Source text in a sandbox, whose memory limit must bound what the process allocates.
    Limited,
    /// Saved at random points, and restored into a new state each time.
    Saved,
    /// Under a random mix of all that a host can do.
    Mixed,
}

impl Mode {
    pub const ALL: [Mode; 6] =
        [Mode::SmallStack, Mode::Dropped, Mode::Preempted, Mode::Limited, Mode::Saved, Mode::Mixed];

    pub fn name(self) -> &'static str {
        match self {
            Mode::SmallStack => "small_stack",
            Mode::Dropped => "dropped",
            Mode::Preempted => "preempted",
            Mode::Limited => "limited",
            Mode::Saved => "saved",
            Mode::Mixed => "mixed",
        }
    }

    pub fn flag(self) -> String {
        format!("--host={}", self.name())
    }
}

/// `words` are a script's flags, and then the script.
pub fn run(mode: Mode, words: &[String]) -> Result<()> {
    let script = words.last().context("no script is named")?;
    let virtual_time = words.iter().any(|word| word == VIRTUAL_TIME_FLAG);
    let run_file = |budget, output| run_file(script, virtual_time, budget, output);
    let show: fn(&[u8]) = |text| io::stdout().write_all(text).expect("the output is a file");
    let work = || match mode {
        Mode::SmallStack => run_file(Budget::UNLIMITED, show),
        Mode::Preempted => run_file(Budget::fuel(1), show),
        Mode::Limited => run_limited(script),
        Mode::Saved => mixed::run_file(script, virtual_time, Mix::saved, show),
        Mode::Mixed => mixed::run_file(script, virtual_time, Mix::random, show),
        Mode::Dropped => {
            run_file(Budget::UNLIMITED, show)?;
            let before = ALLOCATOR.current_usage();
            run_file(Budget::UNLIMITED, |_| {})?;
            let after = ALLOCATOR.current_usage();
            ensure!(after <= before, "{} bytes were not freed", after - before);
            Ok(())
        }
    };
    thread::scope(|scope| {
        let host =
            thread::Builder::new().stack_size(NATIVE_STACK_BYTES).spawn_scoped(scope, work)?;
        host.join().map_err(|_| anyhow!("the host panicked"))?
    })
}

fn run_file(name: &str, virtual_time: bool, budget: Budget, output: fn(&[u8])) -> Result<()> {
    let mut lua = Lua::builder().output(output).build()?;
    Runtime::new().virtual_time(virtual_time).install(&mut lua)?;
    let main = lua.load(name, fs::read(name)?)?;
    let mut main = lua.spawn::<()>(&main, ())?;
    loop {
        match ciranda_runtime::step(&mut lua, budget)? {
            Progress::Done => break,
            Progress::Waiting(Some(delay)) => thread::sleep(delay),
            _ => {}
        }
    }
    Ok(main.try_take().context("the script has not ended")??)
}

fn run_limited(source: &str) -> Result<()> {
    let mut lua = Lua::builder().libs(Libs::Safe).memory_limit(MEMORY_LIMIT).build()?;
    Runtime::new().sandboxed(true).virtual_time(true).on_lost_error(|_| {}).install(&mut lua)?;
    let main = lua.load("hog", source)?;
    let outcome = ciranda_runtime::call::<()>(&mut lua, &main, ());
    let peak = ALLOCATOR.peak_usage();
    ensure!(peak <= MOST_OVERHEAD * MEMORY_LIMIT, "{peak} bytes under a limit of {MEMORY_LIMIT}");
    match outcome {
        Err(error) if error.kind() != ErrorKind::Memory => bail!(error),
        _ => Ok(()),
    }
}
