//! C functions as Lua values, and the native function that runs them.
//!
//! Each address has one `Native` for the whole process, so C functions with no upvalues are equal
//! when their addresses are, and pushing one allocates nothing.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::ffi::c_int;
use std::mem::transmute;
use std::sync::{Mutex, PoisonError};

use ciranda_vm::foreign::{CCode, CONTINUATION_STEP};
use ciranda_vm::{Call, Decision, Error, Native, Result, Then, Value};

use crate::basic::calls::{adjust_results, status_of};
use crate::landing::{Callee, Ending, Exit};
use crate::slots::Slots;
use crate::state::State;
use crate::types::{CFunction, KFunction, status};

/// The function has yielded with no continuation, and returns what it is resumed with.
const RESUMED: u8 = CONTINUATION_STEP + 1;
/// The function has returned, and one of its slots has been closed. The last slot counts its results.
const CLOSED: u8 = CONTINUATION_STEP + 2;

/// `LUA_MINSTACK`
const PROMISED_SLOTS: usize = 20;
const CACHED_NATIVES: usize = 64;

static NATIVES: Mutex<BTreeMap<usize, &'static Native>> = Mutex::new(BTreeMap::new());

/// Where a C function goes on after a yield.
#[derive(Clone, Copy)]
pub(crate) struct Continuation {
    pub function: KFunction,
    pub context: isize,
    /// How many results it wants of its call, or a negative number for all.
    pub results: c_int,
}

/// The natives of the C functions that a VM has pushed lately.
pub(crate) struct NativeCache([Cell<Option<(usize, &'static Native)>>; CACHED_NATIVES]);

impl Default for NativeCache {
    fn default() -> Self {
        Self([const { Cell::new(None) }; _])
    }
}

impl NativeCache {
    /// The native that stands for `function`.
    #[inline]
    pub(crate) fn get(&self, function: CFunction) -> &'static Native {
        let address = function as usize;
        let entry = &self.0[address / 16 % CACHED_NATIVES];
        match entry.get() {
            Some((cached, native)) if cached == address => native,
            _ => {
                let native = native_for(function);
                entry.set(Some((address, native)));
                native
            }
        }
    }
}

#[cold]
fn native_for(function: CFunction) -> &'static Native {
    let mut natives = NATIVES.lock().unwrap_or_else(PoisonError::into_inner);
    natives.entry(function as usize).or_insert_with(|| {
        // SAFETY: only `run` calls it, with the arguments of a C function.
        let code = unsafe { transmute::<CFunction, CCode>(function) };
        Box::leak(Box::new(Native::for_c_function(code, run)))
    })
}

/// Makes the C function at `address` stand for a function of the library.
pub(crate) fn alias(address: usize, native: &'static Native) {
    NATIVES.lock().unwrap_or_else(PoisonError::into_inner).insert(address, native);
}

fn run(call: &mut Call) -> Result<Decision> {
    if call.step() != 0 {
        return resume(call);
    }
    call.reserve(PROMISED_SLOTS)?;
    let thread = call.current_thread();
    let (state, code) = (State::of(call, thread), call.running_c_function());
    let code = code.expect("only a C function has this as its native code");
    // SAFETY: a C function takes its state.
    let end = unsafe { state.call(call, Callee::Function, code, [state.as_ptr().addr(), 0, 0, 0]) };
    match end {
        Ok(count) if !call.has_slots_to_close() => return_results(call, count),
        end => finish(call, state, end),
    }
}

#[inline(always)]
fn return_results(call: &mut Call, count: usize) -> Result<Decision> {
    // The upper half of the register is not part of an `int`.
    let count = count as u32 as usize;
    if count > call.top() {
        return Err(Error::message("C function returned more results than it has on its stack"));
    }
    call.ret_last(count)
}

#[inline(never)]
fn resume(call: &mut Call) -> Result<Decision> {
    let thread = call.current_thread();
    let state = State::of(call, thread);
    let end = match call.step() {
        RESUMED => Ok((call.top() + 1).saturating_sub(call.results_at())),
        CLOSED => {
            call.take_result();
            Ok(call.pop().as_int().unwrap_or(0) as usize)
        }
        _ => {
            let kept = call.state().and_then(|kept| kept.get().map(Cell::<Continuation>::get));
            let continuation = kept.expect("a continuation was kept for this step");
            let status = if call.failed() {
                status_of(call, call.at(-1))
            } else {
                let count = (call.top() + 1).saturating_sub(call.results_at());
                adjust_results(call, count, continuation.results)?;
                status::YIELD
            };
            go_on(call, state, continuation, status)
        }
    };
    finish(call, state, end)
}

/// Does what C code has asked for by returning or by jumping.
#[inline(never)]
fn finish(call: &mut Call, state: State, mut end: Ending) -> Result<Decision> {
    let count = loop {
        match end.map_err(|exit| *exit) {
            Ok(count) => break count,
            Err(Exit::Continue(continuation, status)) => {
                end = go_on(call, state, continuation, status)
            }
            Err(Exit::Interrupted(interruption)) => {
                return call.continue_interruption(interruption);
            }
            Err(Exit::Yield(count, continuation)) => {
                call.commit();
                continuation.map(|continuation| call.set_continuation(continuation)).transpose()?;
                let step = if continuation.is_some() { CONTINUATION_STEP } else { RESUMED };
                let first = call.top().saturating_sub(count) + 1;
                return call.yield_from(first, Then::step(step));
            }
        }
    };
    let Some(close) = call.next_slot_to_close(0, Value::NIL) else {
        return return_results(call, count);
    };
    call.commit();
    call.put(count as i64)?;
    call.request_meta(close, Then::step(CLOSED))
}

fn go_on(call: &mut Call, state: State, continuation: Continuation, status: c_int) -> Ending {
    let arguments = [state.as_ptr().addr(), status as usize, continuation.context as usize, 0];
    // SAFETY: a continuation takes those three.
    unsafe {
        let code = transmute::<KFunction, CCode>(continuation.function);
        state.call(call, Callee::Function, code, arguments)
    }
}
