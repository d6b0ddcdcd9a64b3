//! Debug hooks that are written in C.
//!
//! A signal handler may set one, so these functions take no lock and allocate nothing.

use std::ffi::c_int;
use std::mem::{MaybeUninit, transmute};
use std::ptr::fn_addr_eq;

use ciranda_vm::foreign::{CCode, Interruption};
use ciranda_vm::{Call, Decision, Hook, Native, Result};

use super::debug::{Activation, ActivationPointer};
use crate::landing::Callee;
use crate::slots::Slots;
use crate::state::State;
use crate::types::count;

type HookFunction = unsafe extern "C" fn(State, ActivationPointer);

/// In the order of their codes, from `LUA_HOOKCALL`. Each of the first four has a bit in a mask.
const EVENTS: [&[u8]; 5] = [b"call", b"return", b"line", b"count", b"tail call"];

static RUN_HOOK: Native = Native::for_c_hook(run_hook);

/// Called as a hook in Lua is, with the name of the event and the line.
fn run_hook(call: &mut Call) -> Result<Decision> {
    let thread = call.current_thread();
    let Some(code) = thread.hook().and_then(|hook| hook.c_function) else { return call.ret([]) };
    let (name, line) = (call.arg_str(1)?, call.arg(2).as_int());
    let event = EVENTS.iter().position(|&event| event == name.as_bytes()).unwrap_or(0);
    call.truncate(0);
    let state = State::of(call, thread);
    // SAFETY: zeros are a valid record, and a hook takes its state and a record.
    let end = unsafe {
        let mut record = MaybeUninit::<Activation>::zeroed().assume_init();
        (record.event, record.line) = (event as c_int, line.map_or(-1, |line| line as c_int));
        record.frame = state.record().frame(0).unwrap_or(std::ptr::null());
        let arguments = [state.as_ptr().addr(), (&raw mut record).expose_provenance(), 0, 0];
        state.call(call, Callee::Hook, code, arguments)
    };
    match end {
        Ok(_) => call.ret([]),
        Err(exit) => call.continue_interruption(Interruption::Error(exit.into_error())),
    }
}

#[unsafe(no_mangle)]
pub(crate) extern "C" fn lua_sethook(
    state: State,
    function: Option<HookFunction>,
    mask: c_int,
    period: c_int,
) {
    let [calls, returns, lines, counts] = [0, 1, 2, 3].map(|event| mask & 1 << event != 0);
    let (thread, count) = (state.thread(), if counts { count(period) as u32 } else { 0 });
    thread.set_c_hook(function.filter(|_| mask != 0).map(|function| {
        let own = thread.hook_function();
        let is_own = fn_addr_eq(function, OWN_HOOK) && !own.is_nil();
        // SAFETY: only `run_hook` calls it, with the arguments of a hook.
        let code = unsafe { transmute::<HookFunction, CCode>(function) };
        let (function, c_function) =
            if is_own { (own, None) } else { ((&RUN_HOOK).into(), Some(code)) };
        Hook { function, c_function, calls, returns, lines, count }
    }));
}

/// Stands for a hook that a script or a Rust host has set. A static has only one address.
static OWN_HOOK: HookFunction = call_own_hook;

/// Calls such a hook for one in C that has replaced it, and passes its events on.
extern "C" fn call_own_hook(state: State, record: ActivationPointer) {
    // SAFETY: the caller passes on the record that its own hook was given.
    let (event, line) = unsafe { ((*record.0).event, (*record.0).line) };
    state.enter(|vm| {
        let function = state.thread().hook_function();
        let Some(event) = EVENTS.get(count(event)).filter(|_| !function.is_nil()) else {
            return Ok(());
        };
        vm.put(function)?;
        vm.put_new(|vm| vm.string(event))?;
        vm.put((line >= 0).then_some(i64::from(line)))?;
        vm.call_from_c(2, state.unprotected()).map(|results| vm.discard(results))
    });
}

#[unsafe(no_mangle)]
pub(crate) extern "C" fn lua_gethook(state: State) -> Option<HookFunction> {
    let code = state.thread().hook()?.c_function;
    // SAFETY: the code of a hook is from `lua_sethook`.
    Some(code.map_or(OWN_HOOK, |code| unsafe { transmute::<CCode, HookFunction>(code) }))
}

#[unsafe(no_mangle)]
pub(crate) extern "C" fn lua_gethookmask(state: State) -> c_int {
    let Some(hook) = state.thread().hook() else { return 0 };
    let events = [hook.calls, hook.returns, hook.lines, hook.count > 0];
    events.into_iter().zip(0..).map(|(is_on, event)| c_int::from(is_on) << event).sum()
}

#[unsafe(no_mangle)]
pub(crate) extern "C" fn lua_gethookcount(state: State) -> c_int {
    state.thread().hook().map_or(0, |hook| hook.count as c_int)
}
