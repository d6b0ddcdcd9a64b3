//! Debug hooks that are written in C.
//!
//! A signal handler may set one, so these functions take no lock and allocate nothing.

use std::ffi::c_int;
use std::mem::{MaybeUninit, transmute};

use ciranda_vm::foreign::{CCode, Interruption};
use ciranda_vm::{Call, Decision, Hook, Native, Result};

use super::debug::{Activation, ActivationPointer};
use crate::landing::Callee;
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
    state.thread().set_c_hook(function.filter(|_| mask != 0).map(|function| Hook {
        function: (&RUN_HOOK).into(),
        // SAFETY: only `run_hook` calls it, with the arguments of a hook.
        c_function: Some(unsafe { transmute::<HookFunction, CCode>(function) }),
        calls,
        returns,
        lines,
        count: if counts { count(period) as u32 } else { 0 },
    }));
}

#[unsafe(no_mangle)]
pub(crate) extern "C" fn lua_gethook(state: State) -> Option<HookFunction> {
    /// Stands for a hook that `debug.sethook` has set.
    extern "C" fn written_in_lua(_: State, _: ActivationPointer) {}
    let code = state.thread().hook()?.c_function;
    // SAFETY: the code of a hook is from `lua_sethook`.
    Some(code.map_or(written_in_lua, |code| unsafe { transmute::<CCode, HookFunction>(code) }))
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
