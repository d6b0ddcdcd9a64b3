//! What the C API keeps for a whole VM.

use std::cell::{Cell, OnceCell, RefCell};
use std::ptr::NonNull;
use std::rc::Rc;

use ciranda_vm::{MAIN_THREAD_KEY, Thread, Vm};

use crate::allocator::Account;
use crate::basic::warnings::WarningFunction;
use crate::functions::NativeCache;
use crate::lock::Lock;
use crate::modules::Library;
use crate::names::NameCache;
use crate::state::State;
use crate::types::{CFunction, Opaque};

/// The VM owns it, and drops it after its heap.
pub(crate) struct Universe {
    vm: *mut Vm,
    pub lock: OnceCell<Lock>,
    /// Whether C code has met any thread but the main one.
    pub has_threads: Cell<bool>,
    pub panic: Cell<Option<CFunction>>,
    /// It comes before the libraries, which may hold the allocator's code.
    pub account: Rc<Account>,
    pub warning_function: Cell<Option<(WarningFunction, Opaque)>>,
    /// Whether the VM's handler of warnings is the one that calls that function.
    pub handles_warnings: Cell<bool>,
    pub natives: NativeCache,
    pub strings: NameCache,
    pub libraries: RefCell<Vec<Library>>,
}

impl Universe {
    /// The universe of `vm`, which is made when it is first asked for.
    pub(crate) fn of(vm: &mut Vm) -> Rc<Universe> {
        if let Some(universe) = vm.data::<Rc<Universe>>() {
            return universe.clone();
        }
        let universe = Rc::new(Universe {
            vm,
            lock: OnceCell::new(),
            has_threads: false.into(),
            panic: None.into(),
            account: Rc::default(),
            warning_function: None.into(),
            handles_warnings: false.into(),
            natives: NativeCache::default(),
            strings: NameCache::default(),
            libraries: RefCell::default(),
        });
        vm.set_data(universe.clone());
        vm.attach_c_thread(&vm.main_thread(), NonNull::from(&*universe).cast());
        universe
    }

    /// Makes the state of `thread`.
    #[cold]
    pub(crate) fn attach(vm: &mut Vm, thread: Thread) -> State {
        let (universe, main) = (Universe::of(vm), vm.main_thread());
        let record = vm.attach_c_thread(&thread, NonNull::from(&*universe).cast());
        if thread != main {
            universe.has_threads.set(true);
            record.extra_space.set(State::of(vm, main).record().extra_space.get());
            if universe.has_lock() {
                record.require_lock();
            }
            // Modules keep the main thread's state for good, and the command has one for each chunk.
            if is_main(vm, thread) {
                vm.anchor(thread.into());
            }
        }
        record.into()
    }

    pub(crate) fn vm(&self) -> *mut Vm {
        self.vm
    }

    #[inline]
    pub(crate) fn has_lock(&self) -> bool {
        self.lock.get().is_some()
    }

    #[inline]
    pub(crate) fn lock(&self) {
        self.lock.get().inspect(|lock| lock.lock());
    }

    #[inline]
    pub(crate) fn unlock(&self) {
        self.lock.get().inspect(|lock| lock.unlock());
    }
}

/// Whether C code may take `thread` for the main one, which is never collected.
pub(crate) fn is_main(vm: &Vm, thread: Thread) -> bool {
    thread == vm.main_thread()
        || vm.raw_get_int(vm.registry(), MAIN_THREAD_KEY).as_thread() == Some(thread)
}
