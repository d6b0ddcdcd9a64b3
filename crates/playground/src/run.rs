//! One run of one script, in a VM of its own.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use ciranda::{Budget, Cx, ErrorKind, Join, Libs, Lua, Result};
use ciranda_runtime::{Progress, Runtime};

use crate::journal::{Event, Journal, SCRIPT};
use crate::storage::{self, Storage};

/// The work of one step: well under a millisecond.
const SLICE_FUEL: u64 = 10_000;
/// What a finaliser or a compilation may burn, since a slice cannot end inside one.
const MAX_UNPAUSED_FUEL: u64 = 30_000_000;
const MEMORY_LIMIT: usize = 256 << 20;

/// The libraries of the articles, which their examples require.
const MODULES: [(&str, &str); 2] = [
    ("coro", include_str!("../../../lua-tests/articles/coro.lua")),
    ("round_robin", include_str!("../../../lua-tests/articles/round_robin.lua")),
];

/// What a step leaves to do.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Status {
    /// Step again soon.
    Busy,
    /// Step again after this long.
    Asleep(Duration),
    /// Every task has ended.
    Finished,
    /// The script has ended, and some error went uncaught.
    Failed,
}

/// A script that is being run.
pub struct Run {
    journal: Journal,
    /// Absent once the script has ended.
    lua: Option<Lua>,
    /// The task of the main chunk, or why there is none.
    main: Option<Result<Join<()>>>,
    elapsed: Elapsed,
    /// The real time since the script started, unless time is virtual.
    real_time: Option<Box<dyn Fn() -> Duration>>,
}

/// The time since the script started, as its tasks see it.
///
/// It moves only between steps, so a sleep is exactly as long as the script asked. The runtime's
/// own virtual time jumps in the middle of a step, where no journal can see it.
#[derive(Clone, Default)]
struct Elapsed(Arc<AtomicU64>);

impl Elapsed {
    fn get(&self) -> Duration {
        Duration::from_nanos(self.0.load(Relaxed))
    }

    fn set(&self, time: Duration) {
        self.0.store(time.as_nanos().try_into().unwrap_or(u64::MAX), Relaxed);
    }
}

impl Run {
    /// Compiles `source`. `clock` gives the time since 1970, and must not go back.
    ///
    /// # Errors
    /// If there is no memory for a VM. An error in `source` shows at the first step.
    pub fn new(
        source: &str,
        virtual_time: bool,
        seed: u64,
        clock: fn() -> Duration,
        storage: impl Storage,
    ) -> Result<Self> {
        let (start, elapsed, journal) = (clock(), Elapsed::default(), Journal::default());
        let real_time = move || clock().saturating_sub(start);
        let mut lua = new_vm(&journal, seed, start, elapsed.clone())?;
        storage::install(&mut lua, storage)?;
        let processor_time =
            lua.function("clock", move |_: &mut Cx| Ok(real_time().as_secs_f64()))?;
        lua.load("prelude", "os.clock, io.stderr, arg = ..., io.stdout, { [0] = 'main.lua' }")?
            .call::<()>(&mut lua, processor_time)?;

        let host = lua.current_coroutine().id(&mut lua)?;
        let (observer, time) = (journal.clone(), elapsed.clone());
        lua.set_switch_observer(move |switch| observer.switch(switch, host, time.get()));
        let main = lua.load(SCRIPT, source).and_then(|main| lua.spawn(&main, ()));
        let real_time = (!virtual_time).then(|| Box::new(real_time) as _);
        Ok(Self { journal, lua: Some(lua), main: Some(main), elapsed, real_time })
    }

    /// Runs one slice.
    pub fn step(&mut self) -> Status {
        let status = self.advance().unwrap_or_else(|error| {
            self.journal.last_error(match error.kind() {
                ErrorKind::Fuel => "stopped: code that cannot be paused ran too long".to_owned(),
                _ => format!("{error:#}"),
            });
            Status::Failed
        });
        if matches!(status, Status::Finished | Status::Failed) {
            self.stop();
        }
        status
    }

    /// Closes the VM, which cancels its tasks and runs its finalisers on a small budget.
    pub fn stop(&mut self) {
        if let Some(mut lua) = self.lua.take() {
            lua.remove_switch_observer();
            self.journal.close();
        }
    }

    /// What has happened since this was last called.
    pub fn take_events(&mut self) -> Vec<Event> {
        self.journal.take()
    }

    fn advance(&mut self) -> Result<Status> {
        let Some(lua) = &mut self.lua else { return Ok(Status::Finished) };
        let mut main = self.main.take().transpose()?;
        if self.journal.is_timeline_full() {
            lua.remove_switch_observer();
        }
        if let Some(real_time) = &self.real_time {
            self.elapsed.set(real_time());
        }
        lua.set_fuel_limit(Some(MAX_UNPAUSED_FUEL));
        let progress = ciranda_runtime::step(lua, Budget::fuel(SLICE_FUEL));
        // An error in the main chunk is the cause of whatever else went wrong.
        if main.as_mut().and_then(Join::try_take).transpose()?.is_none() {
            self.main = main.map(Ok);
        }
        Ok(match progress? {
            Progress::Done if self.journal.has_lost_error() => Status::Failed,
            Progress::Done => Status::Finished,
            Progress::Waiting(Some(delay)) if !delay.is_zero() => self.sleep(delay),
            _ => Status::Busy,
        })
    }

    fn sleep(&mut self, delay: Duration) -> Status {
        let now = self.elapsed.get();
        let end = now.saturating_add(delay);
        self.journal.sleep(now, end);
        if self.real_time.is_some() {
            return Status::Asleep(delay);
        }
        self.elapsed.set(end);
        Status::Busy
    }
}

fn new_vm(journal: &Journal, seed: u64, start: Duration, elapsed: Elapsed) -> Result<Lua> {
    let [output, errors] = [journal.clone(), journal.clone()];
    let mut lua = Lua::builder()
        .libs(Libs::Safe | Libs::Io | Libs::Debug)
        .memory_limit(MEMORY_LIMIT)
        .seed(seed)
        .clock(move || start.saturating_add(elapsed.get()))
        .output(move |bytes| output.output(bytes))
        .module_source(module)
        .build()?;
    lua.set_warning_handler(warning_handler(journal.clone()));
    let runtime = Runtime::new().sandboxed(true);
    runtime.on_lost_error(move |report| errors.lost_error(report)).install(&mut lua)?;
    Ok(lua)
}

/// Writes warnings to the output, as the command does under `-W`.
fn warning_handler(journal: Journal) -> impl FnMut(&[u8], bool) + Send {
    let (mut is_on, mut is_midway) = (true, false);
    move |piece, is_continued| {
        let is_first = !std::mem::replace(&mut is_midway, is_continued);
        if is_first && !is_continued && piece.starts_with(b"@") {
            is_on = piece == b"@on" || is_on && piece != b"@off";
        } else if is_on {
            journal.output(if is_first { b"Lua warning: " } else { b"" });
            journal.output(piece);
            journal.output(if is_continued { b"" } else { b"\n" });
        }
    }
}

/// The first article writes `require("coro.lua")`.
fn module(name: &str) -> Option<Vec<u8>> {
    let name = name.strip_suffix(".lua").unwrap_or(name);
    MODULES.iter().find(|&&(known, _)| known == name).map(|&(_, source)| source.into())
}
