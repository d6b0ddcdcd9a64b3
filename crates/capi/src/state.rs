//! `lua_State`, and the way from it into the VM.
//!
//! An error leaves a function of the API by a jump. So each does all its work in the closure that it
//! gives to [`State::enter`], which jumps only once that has returned, and holds nothing else that
//! needs dropping. A panic cannot unwind out of an `extern "C"` function: it ends the process.

use std::ffi::c_int;
use std::mem::offset_of;
use std::ptr::{self, NonNull};

use ciranda_vm::foreign::CThread;
use ciranda_vm::{Error, ErrorKind, Result, Str, Thread, Value, Vm};

use crate::landing::{self, Exit};
use crate::slots::Slots;
use crate::types::Text;
use crate::universe::Universe;

/// A `lua_State *`. It points just after the extra space of a [`CThread`].
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(transparent)]
pub(crate) struct State(NonNull<Thread>);

const _: () = assert!(offset_of!(CThread, thread) == size_of::<*const ()>());

impl From<&CThread> for State {
    #[inline(always)]
    fn from(record: &CThread) -> State {
        // SAFETY: the field is inside the record.
        State(unsafe { NonNull::from(record).byte_add(offset_of!(CThread, thread)) }.cast())
    }
}

impl State {
    /// The state of `thread`, which is made if C code has not met that before.
    #[inline(always)]
    pub(crate) fn of(vm: &mut Vm, thread: Thread) -> State {
        match thread.c_thread() {
            Some(record) => record.into(),
            None => Universe::attach(vm, thread),
        }
    }

    #[inline(always)]
    pub(crate) fn record(&self) -> &CThread {
        // SAFETY: C code uses a state only while its thread lives, and the thread owns the record.
        unsafe { self.0.byte_sub(offset_of!(CThread, thread)).cast().as_ref() }
    }

    #[inline(always)]
    pub(crate) fn thread(self) -> Thread {
        self.record().thread
    }

    #[inline(always)]
    pub(crate) fn universe(&self) -> &Universe {
        // SAFETY: `Universe::attach` stored its own address, and it outlives every thread.
        unsafe { self.record().shared.cast().as_ref() }
    }

    #[inline(always)]
    pub(crate) fn as_ptr(self) -> *mut std::ffi::c_void {
        self.0.as_ptr().cast()
    }

    /// The string with the bytes of `text`, which is not null. [SAFE POINT]
    #[inline(always)]
    pub(crate) fn string(self, vm: &mut Vm, text: Text) -> Result<Str> {
        self.universe().strings.get(vm, text)
    }

    /// Runs `operation` with this thread's stack as the VM's slots. An error is raised in the C code
    /// that is running, so this does not return then.
    #[inline(always)]
    pub(crate) fn enter<R>(self, operation: impl FnOnce(&mut Vm) -> Result<R> + Copy) -> R {
        let Some(mut vm) = self.record().running_vm() else { return enter_slowly(self, operation) };
        // SAFETY: the thread that runs has the only access to the VM, and has passed it to C.
        match operation(unsafe { vm.as_mut() }) {
            Ok(result) => result,
            Err(error) => self.raise(error),
        }
    }

    /// As [`State::enter`], for an operation that cannot fail.
    #[inline(always)]
    pub(crate) fn read<R>(self, operation: impl FnOnce(&mut Vm) -> R + Copy) -> R {
        self.enter(move |vm| Ok(operation(vm)))
    }

    /// As [`State::enter`], unless this is the running thread and `shortcut` gives the result from
    /// it alone. That needs no native frame.
    #[inline(always)]
    pub(crate) fn enter_after<R>(
        self,
        shortcut: impl FnOnce(Thread) -> Option<R>,
        operation: impl FnOnce(&mut Vm) -> Result<R> + Copy,
    ) -> R {
        /// As [`enter_slowly`], it can be reached by a jump.
        #[inline(never)]
        extern "C" fn enter<R>(
            state: State,
            operation: impl FnOnce(&mut Vm) -> Result<R> + Copy,
        ) -> R {
            state.enter(operation)
        }
        let result = self.record().is_running().then(|| shortcut(self.thread())).flatten();
        result.unwrap_or_else(move || enter(self, operation))
    }

    /// What `inspect` makes of the value at `index`, or of nil.
    #[inline(always)]
    pub(crate) fn inspect<R>(self, index: c_int, inspect: impl FnOnce(Value) -> R + Copy) -> R {
        self.enter_after(
            |thread| thread.signed_slot(index).map(inspect),
            move |vm| Ok(inspect(vm.at(index))),
        )
    }

    /// Runs `operation` on the VM, whichever thread is the running one.
    pub(crate) fn with_vm<R>(self, operation: impl FnOnce(&mut Vm) -> Result<R> + Copy) -> R {
        let universe = self.universe();
        universe.lock();
        // SAFETY: C code has the only access to the VM, or else has just taken its lock.
        match operation(unsafe { &mut *universe.vm() }) {
            Ok(result) => {
                universe.unlock();
                result
            }
            Err(error) => self.raise(error),
        }
    }

    /// Runs `operation` in this thread, which may not be the one whose C code is running.
    fn visit<R>(self, vm: &mut Vm, operation: &mut dyn FnMut(&mut Vm) -> Result<R>) -> Result<R> {
        if landing::running_state(vm, self.universe()) == Some(self) {
            let is_running = self.record().is_running();
            return if is_running { operation(vm) } else { vm.visit(self.thread(), operation) };
        }
        // Any C function of this thread waits for a call, and is no place for an error to land.
        let landing = self.record().landing.replace(ptr::null());
        let outcome = vm.visit(self.thread(), |vm| {
            operation(vm).map_err(|error| match error.kind() {
                ErrorKind::Message { .. } => Error::value(vm.error_value(error)),
                _ => error,
            })
        });
        self.record().landing.set(landing);
        outcome
    }

    /// Raises `error` in the C code that is running. Any lock is held.
    #[cold]
    #[inline(never)]
    fn raise(self, error: Error) -> ! {
        // SAFETY: only `enter` and `with_vm` get here, whose callers keep the module's rule.
        unsafe {
            let running = landing::running_state(&*self.universe().vm(), self.universe());
            landing::leave(self, running, error.into())
        }
    }

    /// Leaves the running C function as `decide` says, unless that gives a result.
    pub(crate) fn enter_or_leave<R>(
        self,
        decide: impl FnOnce(&mut Vm) -> std::result::Result<R, Exit> + Copy,
    ) -> R {
        let universe = self.universe();
        universe.lock();
        // SAFETY: as in `with_vm`.
        let vm = unsafe { &mut *universe.vm() };
        // A wait leaves the VM in the thread that waits.
        let running = landing::running_state(vm, universe);
        let outcome = self.visit(vm, &mut |vm| Ok(decide(vm)));
        match outcome.unwrap_or_else(|error| Err(error.into())) {
            Ok(result) => {
                universe.unlock();
                result
            }
            // SAFETY: the caller keeps the module's rule.
            Err(exit) => unsafe { landing::leave(self, running, exit) },
        }
    }
}

/// It has the C calling convention so that, never unwinding, it can be reached by a jump.
#[cold]
#[inline(never)]
extern "C" fn enter_slowly<R>(
    state: State,
    operation: impl FnOnce(&mut Vm) -> Result<R> + Copy,
) -> R {
    state.with_vm(move |vm| state.visit(vm, &mut |vm| operation(vm)))
}
