//! What the library takes from its host: output, clock, random seed and module source.
//!
//! With all four fixed, and only the safe libraries open, a run repeats exactly.

use std::hash::{BuildHasher, RandomState};
use std::io::Write;
use std::sync::Arc;

use ciranda_compiler::Compiler;
use ciranda_vm::Vm;
use jiff::tz::TimeZone;

use crate::io::{self, SharedStream};
use crate::string::PatternCache;
use crate::{Selection, platform};

/// The services of one VM. The default is those of the process.
#[derive(Default)]
pub struct Host {
    /// Where `print` and `io.stdout` write.
    pub output: Output,
    /// Replaces [`SystemClock`].
    pub clock: Option<Box<dyn Clock>>,
    /// The first seed of `math.random`, and the source of those that `math.randomseed()` picks.
    pub seed: Option<u64>,
    /// Modules that `require` looks for after `package.preload` and before any file.
    pub modules: Option<Box<dyn ModuleSource>>,
    /// Disregards `LUA_PATH` and `LUA_CPATH`.
    pub ignore_environment: bool,
}

/// Where a script's output goes.
#[derive(Default)]
pub enum Output {
    /// Through [`std::io::stdout`], in order with what the host prints itself.
    #[default]
    Standard,
    /// Standard output as a command owns it: written in blocks unless it is a terminal, and a
    /// closed pipe ends the process quietly. Call [`flush_files`](crate::flush_files) before exit.
    Buffered,
    /// To a writer, which gets the text of each call as the call ends.
    Writer(Box<dyn Write + Send>),
    /// Wherever that of another VM goes, in order with it.
    Shared(SharedOutput),
}

/// The output of a VM, for others to write to.
#[derive(Clone)]
pub struct SharedOutput(pub(crate) Arc<SharedStream>);

/// The output of `vm`, for [`Output::Shared`].
pub fn share_output(vm: &mut Vm) -> SharedOutput {
    SharedOutput(services(vm).output.clone())
}

/// The time, as the `os` library sees it.
pub trait Clock: Send {
    /// Seconds since 1970 began in UTC, for `os.time` and `os.date`.
    fn unix_time(&self) -> i64;

    /// Seconds of processor time, for `os.clock`.
    fn processor_time(&self) -> f64;

    /// The seconds by which local time is ahead of UTC, or `None` for the system's time zone.
    fn utc_offset(&self) -> Option<i32> {
        Some(0)
    }
}

/// The clock of the operating system. Where there is none, it stands at zero.
#[derive(Clone, Copy, Debug, Default)]
pub struct SystemClock;

impl Clock for SystemClock {
    fn unix_time(&self) -> i64 {
        platform::unix_time()
    }

    fn processor_time(&self) -> f64 {
        platform::processor_time()
    }

    fn utc_offset(&self) -> Option<i32> {
        (!ciranda_vm::HAS_SYSTEM).then_some(0)
    }
}

/// The code of a module.
#[derive(Clone, Debug)]
pub struct Module {
    /// What messages call it, such as `enemies/orc.lua`.
    pub file_name: String,
    /// Its source text.
    pub source: Vec<u8>,
}

/// Finds modules for `require`.
pub trait ModuleSource: Send {
    /// The module called `name`, or `None` to let the search go on. An error ends the search.
    fn find(&mut self, name: &str) -> std::io::Result<Option<Module>>;
}

impl<F: FnMut(&str) -> std::io::Result<Option<Module>> + Send> ModuleSource for F {
    fn find(&mut self, name: &str) -> std::io::Result<Option<Module>> {
        self(name)
    }
}

/// The library's state in a VM.
pub(crate) struct Services {
    pub selection: Selection,
    pub output: Arc<SharedStream>,
    pub clock: Box<dyn Clock>,
    pub modules: Option<Box<dyn ModuleSource>>,
    pub ignore_environment: bool,
    pub finds_modules_by_file_name: bool,
    /// The local time zone, if the system has none by the name in `TZ`.
    pub fallback_zone: Option<TimeZone>,
    pub patterns: PatternCache,
    /// Lent to whichever call is compiling.
    pub compiler: Option<Box<Compiler>>,
    /// Lent to whichever call is putting a line together.
    pub scratch: Vec<u8>,
    seed: Option<u64>,
    seeds_drawn: u64,
}

impl Drop for Services {
    fn drop(&mut self) {
        if self.selection.contains(Selection::IO) {
            io::rewind_unused_input();
        }
    }
}

/// Makes a VM ready for [`open_library`](crate::open_library). [`open`](crate::open) does this itself.
pub fn install(vm: &mut Vm, selection: Selection, host: Host) {
    vm.set_data(Services {
        selection,
        output: io::output_stream(host.output),
        clock: host.clock.unwrap_or_else(|| Box::new(SystemClock)),
        modules: host.modules,
        ignore_environment: host.ignore_environment,
        finds_modules_by_file_name: false,
        fallback_zone: None,
        patterns: PatternCache::default(),
        compiler: None,
        scratch: Vec::new(),
        seed: host.seed,
        seeds_drawn: 0,
    });
}

/// Makes a `package` library that is opened from now on disregard `LUA_PATH` and `LUA_CPATH`.
pub fn ignore_environment(vm: &mut Vm) {
    services(vm).ignore_environment = true;
}

#[inline]
pub(crate) fn services(vm: &mut Vm) -> &mut Services {
    vm.data_mut().expect("`open` installs the services before any library function exists")
}

/// Whether the host selected `part`.
pub(crate) fn allows(vm: &mut Vm, part: Selection) -> bool {
    services(vm).selection.contains(part)
}

/// A fresh seed for `math.random`. The first from a host's seed `n` equals `math.randomseed(n)`.
pub(crate) fn seed(vm: &mut Vm) -> (u64, u64) {
    let services = services(vm);
    let drawn = services.seeds_drawn;
    services.seeds_drawn += 1;
    (services.seed.unwrap_or_else(|| RandomState::new().hash_one(drawn)), drawn)
}
