//! The state of one Lua universe.

use std::any::{Any, TypeId};
use std::marker::PhantomPinned;
use std::sync::Arc;

use crate::heap::Heap;
use crate::interpreter::Sample;
use crate::machine::{self, EntryState, FuelMeter, Supervisor, UniverseLock};
use crate::object::{Proto, ThreadFlags};
use crate::operations::ChainCache;
use crate::table::ShapeId;
use crate::value::TYPE_NAMES;
use crate::{Event, Result, Status, Str, Table, Thread, Traceback, Value};

/// Where the registry has the main thread: `LUA_RIDX_MAINTHREAD`.
pub const MAIN_THREAD_KEY: i64 = 1;
const GLOBALS_KEY: i64 = 2;

/// Receives a piece of a warning, and whether another follows.
pub(crate) type WarningHandler = Box<dyn FnMut(&[u8], bool)>;

/// A heap, the threads in it, and the machine that runs them.
#[repr(C)]
pub struct Vm {
    /// The thread that runs. The fields that handlers read come first, for short offsets.
    pub(crate) thread: Thread,
    /// What is left of this slice of fuel. Below zero, the driver must poll.
    pub(crate) fuel: i64,
    /// A thread with any of these flags is not switched to inside the interpreter.
    pub(crate) slow_switch_flags: u8,
    pub(crate) chains: ChainCache,
    pub(crate) heap: Heap,
    pub(crate) entry: EntryState,
    pub(crate) meter: FuelMeter,
    pub(crate) counting: machine::BlockCounting,
    pub(crate) probing: machine::Probing,
    pub(crate) sampling: machine::Sampling,
    pub(crate) tier: crate::tier::Tier,
    pub(crate) names: Names,
    /// By type, for those whose values have no metatable of their own.
    pub(crate) type_metatables: [Option<Table>; TYPE_NAMES.len()],
    pub(crate) globals: Table,
    pub(crate) registry: Table,
    pub(crate) loaded: Table,
    /// The prototypes that have inline caches.
    pub(crate) linked: Vec<Proto>,
    /// By constructor, for those that are learning what size to make their tables.
    pub(crate) samples: [Option<Sample>; 7],
    pub(crate) supervisor: Supervisor,
    /// The thread of a host that has made no entry of its own.
    pub(crate) main_thread: Thread,
    /// Those of the error that is on its way to the host.
    pub(crate) tracebacks: Vec<Traceback>,
    /// Whether `tracebacks` holds those of coroutines that this error has already left.
    pub(crate) is_error_escaping: bool,
    /// Whether the latest "error in error handling" was the machine's own.
    pub(crate) has_handler_failed: bool,
    pub(crate) yield_anywhere: bool,
    pub(crate) identities_issued: u64,
    pub(crate) buffer: Vec<u8>,
    /// Each value with its type, which spares a search a virtual call for each.
    data: Vec<(TypeId, Box<dyn Any>)>,
    pub(crate) natives: crate::NativeRegistry,
    pub(crate) warning_handler: Option<WarningHandler>,
    pub(crate) switch_observer: Option<machine::SwitchObserver>,
    pub(crate) lock: Option<Arc<dyn UniverseLock>>,
    /// Other OS threads use the VM during `unlocked`, so `&mut Vm` must not promise uniqueness.
    _aliased: PhantomPinned,
}

/// Something that has a VM, as the embedding API's `Cx` has. It is how Ciranda's own crates, which
/// can name this trait and keep this crate's rules, get at that VM.
pub trait HasVm {
    /// The VM.
    fn vm(&mut self) -> &mut Vm;
}

/// The strings that the machine needs at hand, or when it cannot allocate.
pub(crate) struct Names {
    pub(crate) events: [Str; Event::KEYS.len()],
    pub(crate) types: [Str; TYPE_NAMES.len()],
    pub(crate) statuses: [Str; Status::ALL.len()],
    pub(crate) out_of_memory: Str,
}

impl Names {
    fn new(heap: &mut Heap) -> Result<Names> {
        let out_of_memory = heap.string(b"not enough memory")?;
        let (mut events, mut types) = ([out_of_memory; _], [out_of_memory; _]);
        let mut statuses = [out_of_memory; _];
        let texts = Event::KEYS.into_iter().chain(TYPE_NAMES).chain(Status::ALL.map(Status::name));
        for (name, text) in events.iter_mut().chain(&mut types).chain(&mut statuses).zip(texts) {
            *name = heap.string(text.as_bytes())?;
        }
        Ok(Names { events, types, statuses, out_of_memory })
    }

    pub(crate) fn all(&self) -> impl Iterator<Item = Str> {
        self.events
            .iter()
            .chain(&self.types)
            .chain(&self.statuses)
            .chain([&self.out_of_memory])
            .copied()
    }
}

impl Vm {
    /// A universe with empty globals and no limits.
    pub fn new() -> Result<Box<Vm>> {
        let mut heap = Heap::new();
        heap.allow(128 << 10);
        let main_thread = machine::host_thread(&mut heap)?;
        let mut vm = Box::new(Vm {
            thread: main_thread,
            fuel: -1,
            slow_switch_flags: ThreadFlags::HOOKED | ThreadFlags::SCANNED,
            chains: ChainCache::new(),
            entry: EntryState::idle(main_thread),
            meter: FuelMeter::new(),
            counting: machine::BlockCounting::default(),
            probing: machine::Probing::default(),
            sampling: machine::Sampling::OFF,
            tier: crate::tier::Tier::default(),
            names: Names::new(&mut heap)?,
            type_metatables: [None; _],
            globals: Table::new(&mut heap, 0, 48, ShapeId::EMPTY)?,
            registry: Table::new(&mut heap, 2, 9, ShapeId::EMPTY)?,
            loaded: Table::new(&mut heap, 0, 14, ShapeId::EMPTY)?,
            heap,
            linked: Vec::new(),
            samples: [None; _],
            supervisor: |_| None,
            main_thread,
            tracebacks: Vec::new(),
            is_error_escaping: false,
            has_handler_failed: false,
            yield_anywhere: false,
            identities_issued: 0,
            buffer: Vec::new(),
            data: Vec::new(),
            natives: Default::default(),
            warning_handler: None,
            switch_observer: None,
            lock: None,
            _aliased: PhantomPinned,
        });
        vm.anchor(main_thread.into());
        let (registry, globals, loaded) = (vm.registry, vm.globals, vm.loaded);
        vm.raw_set_int(registry, MAIN_THREAD_KEY, main_thread.into())?;
        vm.raw_set_int(registry, GLOBALS_KEY, globals.into())?;
        vm.raw_set_field(registry, "_LOADED", loaded)?;
        Ok(vm)
    }

    /// The global environment.
    #[inline]
    pub fn globals(&self) -> Table {
        self.globals
    }

    /// What the registry has as the global environment, which C code or `debug` may replace.
    #[inline]
    pub fn registered_globals(&self) -> Value {
        self.raw_get_int(self.registry, GLOBALS_KEY)
    }

    /// What `debug.getregistry` returns.
    #[inline]
    pub fn registry(&self) -> Table {
        self.registry
    }

    /// What `package.loaded` starts as.
    pub fn loaded(&self) -> Table {
        self.loaded
    }

    /// Keeps one Rust value of each type with the VM.
    pub fn set_data<T: 'static>(&mut self, data: T) {
        match self.data_mut() {
            Some(old) => *old = data,
            None => self.data.push((TypeId::of::<T>(), Box::new(data))),
        }
    }

    /// The value given to [`Vm::set_data`].
    #[inline]
    pub fn data<T: 'static>(&self) -> Option<&T> {
        let (_, data) = self.data.iter().find(|(id, _)| *id == TypeId::of::<T>())?;
        // SAFETY: `set_data` has stored each value with its own type.
        Some(unsafe { &*std::ptr::from_ref(&**data).cast() })
    }

    /// The value given to [`Vm::set_data`].
    #[inline]
    pub fn data_mut<T: 'static>(&mut self) -> Option<&mut T> {
        let (_, data) = self.data.iter_mut().find(|(id, _)| *id == TypeId::of::<T>())?;
        // SAFETY: `set_data` has stored each value with its own type.
        Some(unsafe { &mut *std::ptr::from_mut(&mut **data).cast() })
    }

    /// Sets what receives each piece of a warning, and whether another piece follows.
    pub fn set_warning_handler(&mut self, handler: WarningHandler) {
        self.warning_handler = Some(handler);
    }

    /// Emits a piece of a warning.
    pub fn warn(&mut self, text: &[u8], is_continued: bool) {
        if let Some(handler) = &mut self.warning_handler {
            handler(text, is_continued);
            self.after_host_call();
        }
    }

    /// Lets coroutines yield through library functions where Lua 5.4 refuses.
    pub fn set_yield_anywhere(&mut self, is_allowed: bool) {
        self.yield_anywhere = is_allowed;
    }

    /// The bytes that the heap holds.
    pub fn memory_used(&self) -> usize {
        self.heap.used()
    }

    /// The limit on [`Vm::memory_used`].
    pub fn memory_limit(&self) -> Option<usize> {
        self.heap.limit()
    }

    /// Sets that limit. It may be passed by [`crate::limits::MEMORY_OVERDRAFT`].
    pub fn set_memory_limit(&mut self, bytes: Option<usize>) {
        self.heap.set_limit(bytes);
    }

    /// Fails if `bytes` more would pass the memory limit. For Rust buffers that a script can grow.
    #[inline]
    pub fn check_room(&self, bytes: usize) -> Result<()> {
        self.heap.check_room(bytes)
    }
}
