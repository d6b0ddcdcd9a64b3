//! One run of one script, in a VM of its own.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use ciranda::{Budget, Cx, ErrorKind, Join, Libs, Lua, Result};
use ciranda_runtime::{Progress, Runtime};

use crate::journal::{Event, Journal, SCRIPT};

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
    /// In virtual time, the nanoseconds that have been skipped.
    skipped: Option<Arc<AtomicU64>>,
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
    ) -> Result<Self> {
        // The runtime's own virtual time jumps in the middle of a step, where no journal can see it.
        let (start, skipped) = (clock(), virtual_time.then(Arc::<AtomicU64>::default));
        let elapsed = {
            let skipped = skipped.clone();
            move || match &skipped {
                Some(skipped) => Duration::from_nanos(skipped.load(Relaxed)),
                None => clock().saturating_sub(start),
            }
        };

        let journal = Journal::default();
        let mut lua = new_vm(&journal, seed, start, elapsed.clone())?;
        let processor_time = lua
            .function("clock", move |_: &mut Cx| Ok(clock().saturating_sub(start).as_secs_f64()))?;
        lua.load("prelude", "os.clock, io.stderr, arg = ..., io.stdout, { [0] = 'main.lua' }")?
            .call::<()>(&mut lua, processor_time)?;

        let (host, observer) = (lua.current_coroutine().id(&mut lua)?, journal.clone());
        lua.set_switch_observer(move |switch| observer.switch(switch, host, &elapsed));
        let main = lua.load(SCRIPT, source).and_then(|main| lua.spawn(&main, ()));
        Ok(Self { journal, lua: Some(lua), main: Some(main), skipped })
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
        self.lua = None;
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
        self.journal.idle();
        let Some(skipped) = &self.skipped else { return Status::Asleep(delay) };
        let delay = delay.as_nanos().try_into().unwrap_or(u64::MAX);
        skipped.store(skipped.load(Relaxed).saturating_add(delay), Relaxed);
        Status::Busy
    }
}

fn new_vm(
    journal: &Journal,
    seed: u64,
    start: Duration,
    elapsed: impl Fn() -> Duration + Send + Sync + 'static,
) -> Result<Lua> {
    let [output, errors] = [journal.clone(), journal.clone()];
    let mut lua = Lua::builder()
        .libs(Libs::Safe | Libs::Io | Libs::Debug)
        .memory_limit(MEMORY_LIMIT)
        .seed(seed)
        .clock(move || start.saturating_add(elapsed()))
        .output(move |bytes| output.output(bytes))
        .module_source(module)
        .build()?;
    let runtime = Runtime::new().sandboxed(true);
    runtime.on_lost_error(move |report| errors.lost_error(report)).install(&mut lua)?;
    Ok(lua)
}

/// The first article writes `require("coro.lua")`.
fn module(name: &str) -> Option<Vec<u8>> {
    let name = name.strip_suffix(".lua").unwrap_or(name);
    MODULES.iter().find(|&&(known, _)| known == name).map(|&(_, source)| source.into())
}
