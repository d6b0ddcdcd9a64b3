//! Calling C code, and coming back from it by a jump.
//!
//! Every call into C has a landing of its own, so a jump passes only C frames and the one function
//! of the API that makes it. A jump keeps the VM's lock, if there is one, until it has landed.

use std::cell::Cell;
use std::ffi::c_int;
use std::mem::MaybeUninit;
use std::ptr;

use ciranda_vm::foreign::{CCode, Errors, Interruption};
use ciranda_vm::{Error, Vm};

use crate::basic::threads::close_own_slots;
use crate::functions::Continuation;
use crate::state::State;
use crate::system::jump;
use crate::universe::Universe;

thread_local! {
    /// The state whose C code is running on this OS thread, in a VM that has a lock.
    static RUNNING: Cell<Option<State>> = const { Cell::new(None) };
    /// Whether the lock is held already when C code comes back.
    static HAS_JUMPED: Cell<bool> = const { Cell::new(false) };
}

/// The kind of C code that is called.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Callee {
    /// A C function or a continuation.
    Function,
    Hook,
    /// A reader, a writer or a warning function, which has no frame of its own.
    Callback,
}

/// Why C code was left by a jump.
pub(crate) enum Exit {
    Interrupted(Interruption),
    /// The function yields so many values.
    Yield(usize, Option<Continuation>),
    /// The function goes on in its continuation, with this status.
    Continue(Continuation, c_int),
}

/// What C code has returned, or else why it was left. It fits two registers.
pub(crate) type Ending = Result<usize, Box<Exit>>;

impl From<Error> for Exit {
    fn from(error: Error) -> Exit {
        Exit::Interrupted(Interruption::Error(error))
    }
}

impl Exit {
    /// The error of C code that is no function, which nothing else can leave.
    pub(crate) fn into_error(self) -> Error {
        match self {
            Exit::Interrupted(Interruption::Error(error)) => error,
            _ => unreachable!("only a C function yields or has a continuation"),
        }
    }
}

struct Landing {
    point: Cell<jump::Point>,
    callee: Callee,
}

impl State {
    #[inline(always)]
    fn landing(&self) -> Option<&Landing> {
        // SAFETY: `call` takes its landing out of the record before that goes.
        unsafe { self.record().landing.get().cast::<Landing>().as_ref() }
    }

    /// Inside [`State::enter`], the kind of this thread's C code, if that is the code that is running.
    #[inline(always)]
    pub(crate) fn callee(self) -> Option<Callee> {
        self.landing().map(|landing| landing.callee)
    }

    /// Inside [`State::enter`], how a call that is not protected treats errors.
    #[inline(always)]
    pub(crate) fn unprotected(self) -> Errors {
        match self.callee() {
            Some(Callee::Function | Callee::Hook) => Errors::Passed,
            _ => Errors::Caught,
        }
    }

    /// Calls `code` in this thread, which must be the running one. [SAFE POINT]
    ///
    /// # Safety
    /// `code` must take those of `arguments` that it has parameters for, each a word or less.
    #[inline(always)]
    pub(crate) unsafe fn call(
        self,
        vm: &mut Vm,
        callee: Callee,
        code: CCode,
        arguments: [usize; 4],
    ) -> Ending {
        // SAFETY: passed on from the caller.
        let call = move || unsafe { self.call_locked(callee, code, arguments) };
        let outcome = if self.record().needs_lock() { self.unlocked(vm, call) } else { call() };
        vm.after_host_call();
        outcome
    }

    /// As [`State::call`], but any lock stays held.
    ///
    /// # Safety
    /// As for that.
    #[inline(always)]
    unsafe fn call_locked(self, callee: Callee, code: CCode, [a, b, c, d]: [usize; 4]) -> Ending {
        let landing = Landing { point: MaybeUninit::uninit().into(), callee };
        let outer = self.record().landing.replace(ptr::from_ref(&landing).cast());
        // SAFETY: passed on from the caller.
        let end = unsafe { jump::call(a, b, c, d, code, landing.point.as_ptr()) };
        self.record().landing.set(outer);
        if !end.payload.is_null() {
            std::hint::cold_path();
            // SAFETY: `leave` has given up this box.
            return Err(unsafe { Box::from_raw(end.payload.cast()) });
        }
        Ok(end.result)
    }

    #[cold]
    #[inline(never)]
    fn unlocked(self, vm: &mut Vm, call: impl FnOnce() -> Ending) -> Ending {
        vm.unlocked(|| {
            let outer = RUNNING.replace(Some(self));
            let outcome = call();
            RUNNING.set(outer);
            HAS_JUMPED.set(outcome.is_err());
            outcome
        })
    }
}

/// Whether C code has just been left by a jump, which has kept the lock. It says so once.
pub(crate) fn take_kept_lock() -> bool {
    HAS_JUMPED.take()
}

/// The state whose C code is calling the API. In a host, that is the main thread's.
pub(crate) fn running_state(vm: &Vm, universe: &Universe) -> Option<State> {
    if universe.has_lock() {
        RUNNING.get().filter(|running| ptr::eq(running.universe(), universe))
    } else {
        vm.current_thread().c_thread().map(State::from)
    }
}

/// Jumps out of the C code that [`running_state`] has found. With none, it calls the panic function
/// for `state`.
///
/// # Safety
/// Any lock must be held, and no Rust frame between here and C may hold anything to drop.
pub(crate) unsafe fn leave(state: State, running: Option<State>, exit: Exit) -> ! {
    let universe = state.universe();
    // SAFETY: the caller has access to the VM.
    let vm = unsafe { &mut *universe.vm() };
    if let Some(landing) = running.as_ref().and_then(State::landing) {
        // SAFETY: that call is still running on this OS thread, and the frames are as promised.
        unsafe { jump::back_to(landing.point.as_ptr(), Box::into_raw(Box::new(exit)).cast()) }
    }
    // The panic function does without the error if there is no memory to push it.
    let _ = vm.visit(state.thread(), |vm| {
        let error = vm.error_value(exit.into_error());
        close_own_slots(vm, Some(error))
    });
    universe.unlock();
    if let Some(panic) = universe.panic.get() {
        // SAFETY: the host gave it for this. It may jump out, and nothing here needs dropping.
        unsafe { panic(state) };
    }
    std::process::abort()
}
