//! Choosing what a new Lua state has: libraries, limits, and the host's services.

use std::io::{self, Write};
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;
use std::{fmt, ops};

use ciranda_stdlib::{Host, Module, Output, Selection};
use ciranda_vm::Vm;

use crate::sandbox::limits;
use crate::state::State;
use crate::time::{HostClock, Time};
use crate::{Cx, Error, LocalLua, Lua, Result, panics};

/// A choice of standard libraries. Combine them with `|` and take them away with `-`.
///
/// ```
/// # use ciranda::{Libs, Lua};
/// let mut lua = Lua::builder().libs(Libs::Safe - Libs::Time).build()?;
/// assert!(lua.eval::<bool>("io == nil and os == nil and string ~= nil")?);
/// # Ok::<(), ciranda::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Libs(Selection);

#[allow(non_upper_case_globals)]
impl Libs {
    /// No library at all.
    pub const None: Self = Self(Selection::NONE);
    /// What cannot reach outside the VM: `Base`, `Coroutine`, `Package`, `String`, `Table`, `Math`,
    /// `Utf8` and `Time`. No files, processes, environment, debug library or binary chunks.
    pub const Safe: Self = Self(Selection::SAFE);
    /// All of Lua 5.4.
    pub const All: Self = Self(Selection::ALL);
    /// The basic functions, without `dofile` and `loadfile`.
    pub const Base: Self = Self(Selection::BASE);
    /// `coroutine`
    pub const Coroutine: Self = Self(Selection::COROUTINE);
    /// `require` and `package`, for the modules that the host provides.
    pub const Package: Self = Self(Selection::PACKAGE);
    /// `string`
    pub const String: Self = Self(Selection::STRING);
    /// `table`
    pub const Table: Self = Self(Selection::TABLE);
    /// `math`
    pub const Math: Self = Self(Selection::MATH);
    /// `utf8`
    pub const Utf8: Self = Self(Selection::UTF8);
    /// `os.clock`, `os.date`, `os.difftime` and `os.time`.
    pub const Time: Self = Self(Selection::TIME);
    /// All of `os`, which includes `Time`.
    pub const Os: Self = Self(Selection::OS);
    /// `io`
    pub const Io: Self = Self(Selection::IO);
    /// `debug`
    pub const Debug: Self = Self(Selection::DEBUG);
    /// Code from files: `dofile`, `loadfile`, and the search of `package.path`.
    pub const SourceFiles: Self = Self(Selection::SOURCE_FILES);
    /// Lets scripts load binary chunks.
    pub const BinaryChunks: Self = Self(Selection::BINARY_CHUNKS);

    /// Whether all of `other` is chosen.
    pub const fn contains(self, other: Self) -> bool {
        self.0.contains(other.0)
    }
}

impl ops::BitOr for Libs {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0.with(other.0))
    }
}

impl ops::Sub for Libs {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self(self.0.without(other.0))
    }
}

/// Settings for a new Lua state. Made by [`Lua::builder`].
///
/// With [`Libs::Safe`] and the output, clock, seed and module source fixed, a run repeats exactly.
///
/// ```
/// # use ciranda::{ErrorKind, Libs, Lua};
/// let mut lua = Lua::builder()
///     .libs(Libs::Safe)
///     .memory_limit(16 << 20)
///     .fuel_limit(100_000)
///     .build()?;
/// let error = lua.eval::<()>("while true do pcall(error) end").unwrap_err();
/// assert_eq!(error.kind(), ErrorKind::Fuel);
/// # Ok::<(), ciranda::Error>(())
/// ```
#[must_use]
pub struct Builder {
    libs: Libs,
    memory_limit: Option<usize>,
    fuel_limit: Option<u64>,
    yield_anywhere: bool,
    clock: Option<Arc<dyn Fn() -> Duration + Send + Sync>>,
    is_standalone: bool,
    host: Host,
    #[cfg(feature = "jit")]
    pub(crate) jit: crate::jit::JitSettings,
}

impl Default for Builder {
    fn default() -> Self {
        Self {
            libs: Libs::All,
            memory_limit: None,
            fuel_limit: None,
            yield_anywhere: false,
            clock: None,
            is_standalone: false,
            host: Host::default(),
            #[cfg(feature = "jit")]
            jit: crate::jit::JitSettings::default(),
        }
    }
}

impl Builder {
    /// Chooses the libraries. The default is [`Libs::All`].
    pub fn libs(self, libs: Libs) -> Self {
        Self { libs, ..self }
    }

    /// See [`Cx::set_memory_limit`](crate::Cx::set_memory_limit).
    pub fn memory_limit(self, bytes: usize) -> Self {
        Self { memory_limit: Some(bytes), ..self }
    }

    /// See [`Cx::set_fuel_limit`](crate::Cx::set_fuel_limit).
    pub fn fuel_limit(self, fuel: u64) -> Self {
        Self { fuel_limit: Some(fuel), ..self }
    }

    /// Lets a coroutine yield where Lua 5.4 refuses, such as in a `table.sort` comparator or a
    /// module's main chunk. Awaiting and preemption work there regardless.
    pub fn yield_anywhere(self, yield_anywhere: bool) -> Self {
        Self { yield_anywhere, ..self }
    }

    /// Seeds `math.random`, and the seeds that `math.randomseed()` picks.
    pub fn seed(mut self, seed: u64) -> Self {
        self.host.seed = Some(seed);
        self
    }

    /// Receives what `print` and `io.stdout` write.
    pub fn output(mut self, output: impl FnMut(&[u8]) + Send + 'static) -> Self {
        self.host.output = Output::Writer(Box::new(Sink(output)));
        self
    }

    /// Makes the state of a program that stands in for the `lua` command. See
    /// [`standalone`](crate::standalone).
    pub fn standalone(mut self) -> Self {
        self.host.output = Output::Buffered;
        Self { is_standalone: true, ..self }
    }

    /// Disregards the environment variables `LUA_PATH` and `LUA_CPATH`.
    pub fn ignore_environment(mut self, ignore: bool) -> Self {
        self.host.ignore_environment = ignore;
        self
    }

    /// Replaces the clock of `os.time`, `os.date`, `os.clock` and scripts' timers. It gives the
    /// time since 1970 began, and must not go back. The time zone is then UTC.
    ///
    /// Deadlines and budgets use it only where the system has no clock, as in a browser.
    pub fn clock(self, clock: impl Fn() -> Duration + Send + Sync + 'static) -> Self {
        Self { clock: Some(Arc::new(clock)), ..self }
    }

    /// Gives `require` the source text of a module, or `None` if there is no such module.
    ///
    /// It is asked after `package.preload` and before any file. The name is the script's choice:
    /// check it before making a path of it.
    pub fn module_source(
        mut self,
        mut find: impl FnMut(&str) -> Option<Vec<u8>> + Send + 'static,
    ) -> Self {
        self.host.modules = Some(Box::new(move |name: &str| {
            let source = panics::contain(|| find(name)).ok_or_else(host_panicked)?;
            Ok(source.map(|source| Module { file_name: name.into(), source }))
        }));
        self
    }

    /// Makes a state that can move between threads.
    pub fn build(self) -> Result<Lua> {
        self.build_local().map(Lua::from_fresh)
    }

    /// Makes a state that stays on this thread, and so accepts closures and userdata that must.
    pub fn build_local(mut self) -> Result<LocalLua> {
        let clock = self.clock.map(HostClock::new);
        if let Some(clock) = &clock {
            self.host.clock = Some(Box::new(clock.clone()));
        }
        let state = Rc::new(State {
            time: Time::new(clock),
            is_standalone: self.is_standalone,
            ..State::default()
        });
        state.sandboxed.set(self.libs != Libs::All);

        let mut vm = Vm::new().map_err(|_| Error::out_of_memory())?;
        ciranda_scheduler::install(&mut vm, state.clone(), state.inbox.clone());
        #[cfg(feature = "jit")]
        self.jit.install(&mut vm, self.libs);
        vm.set_data(state.clone());
        vm.set_data(self.libs);
        vm.set_yield_anywhere(self.yield_anywhere);
        vm.set_watchdog(Some(limits::watchdog(state)));
        let mut lua = LocalLua::owning(vm);
        let opened = ciranda_stdlib::open(lua.vm(), self.libs.0, self.host);
        lua.check(opened)?;
        if self.is_standalone {
            ciranda_stdlib::find_modules_by_file_name(lua.vm());
        }
        lua.set_memory_limit(self.memory_limit);
        lua.set_fuel_limit(self.fuel_limit);
        Ok(lua)
    }
}

impl fmt::Debug for Builder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Builder")
            .field("libs", &self.libs)
            .field("memory_limit", &self.memory_limit)
            .field("fuel_limit", &self.fuel_limit)
            .finish_non_exhaustive()
    }
}

/// What makes other states like one that exists, on any thread. Made by [`Cx::template`].
#[derive(Clone)]
pub struct Template {
    libs: Libs,
    output: ciranda_stdlib::SharedOutput,
    #[cfg(feature = "jit")]
    jit: crate::Jit,
}

impl Template {
    /// A builder with that state's libraries and choice of compiler, which writes where it does.
    pub fn builder(&self) -> Builder {
        let mut builder = Builder::default().libs(self.libs);
        builder.host.output = Output::Shared(self.output.clone());
        #[cfg(feature = "jit")]
        let builder = builder.jit(self.jit);
        builder
    }
}

impl fmt::Debug for Template {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Template").field("libs", &self.libs).finish_non_exhaustive()
    }
}

impl Cx {
    /// The libraries that the state was built with.
    pub fn libs(&self) -> Libs {
        *self.vm_ref().data().expect("the builder keeps its choice")
    }

    /// What makes other states like this one, such as its workers.
    pub fn template(&mut self) -> Template {
        Template {
            libs: self.libs(),
            output: ciranda_stdlib::share_output(self.vm()),
            #[cfg(feature = "jit")]
            jit: *self.vm_ref().data().expect("the builder keeps its choice"),
        }
    }
}

struct Sink<F>(F);

impl<F: FnMut(&[u8])> Write for Sink<F> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        panics::contain(|| self.0(bytes)).map(|()| bytes.len()).ok_or_else(host_panicked)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

fn host_panicked() -> io::Error {
    io::Error::other("the host panicked")
}
