//! Calls, errors and yields.

use std::ffi::c_int;

use ciranda_vm::foreign::{Errors, Interruption};
use ciranda_vm::{Error, Result, Value, Vm};

use crate::functions::Continuation;
use crate::landing::{Callee, Exit};
use crate::slots::Slots;
use crate::state::State;
use crate::types::{KFunction, count, status};
use crate::universe::is_main;

/// Makes the last `count` slots as many as are `wanted`, unless that is negative.
#[inline(always)]
pub(crate) fn adjust_results(vm: &mut Vm, count: usize, wanted: c_int) -> Result<()> {
    match usize::try_from(wanted) {
        Ok(wanted) if wanted < count => vm.discard(count - wanted),
        Ok(wanted) => (count..wanted).try_for_each(|_| vm.put(Value::NIL))?,
        Err(_) => {}
    }
    Ok(())
}

/// The status that goes with an error value.
pub(crate) fn status_of(vm: &Vm, error: Value) -> c_int {
    match error.as_str().as_ref().map(|message| message.as_bytes()) {
        Some(b"not enough memory") => status::MEMORY_ERROR,
        _ if vm.is_handler_error(error) => status::HANDLER_ERROR,
        _ => status::RUNTIME_ERROR,
    }
}

/// Pushes the value of `error`, and gives its status.
#[cold]
pub(crate) fn put_error(vm: &mut Vm, error: Error) -> Result<c_int> {
    let error = vm.error_value(error);
    vm.put(error).map(|()| status_of(vm, error))
}

#[inline(always)]
fn call(vm: &mut Vm, arguments: c_int, results: c_int, errors: Errors) -> Result<()> {
    let count = vm.call_from_c(count(arguments), errors)?;
    adjust_results(vm, count, results)
}

/// Makes a call that can be left by a yield or a wait, if it is a C function that makes it.
fn call_continuable(
    state: State,
    vm: &mut Vm,
    arguments: c_int,
    errors: Errors,
    continuation: Continuation,
) -> std::result::Result<(), Exit> {
    if state.callee() != Some(Callee::Function) {
        return Ok(call(vm, arguments, continuation.results, errors)?);
    }
    let count = vm.call_with_continuation(count(arguments), errors, continuation);
    Ok(adjust_results(vm, count.map_err(Exit::Interrupted)?, continuation.results)?)
}

#[unsafe(no_mangle)]
pub(crate) extern "C" fn lua_callk(
    state: State,
    arguments: c_int,
    results: c_int,
    context: isize,
    function: Option<KFunction>,
) {
    let Some(function) = function else {
        return state.enter(move |vm| call(vm, arguments, results, state.unprotected()));
    };
    let continuation = Continuation { function, context, results };
    state.enter_or_leave(|vm| {
        call_continuable(state, vm, arguments, state.unprotected(), continuation)
    });
}

#[unsafe(no_mangle)]
pub(crate) extern "C" fn lua_pcallk(
    state: State,
    arguments: c_int,
    results: c_int,
    handler: c_int,
    context: isize,
    function: Option<KFunction>,
) -> c_int {
    let errors = move |vm: &Vm| {
        if handler == 0 { Errors::Caught } else { Errors::Handled(vm.slot_number(handler)) }
    };
    let Some(function) = function else {
        return state.enter(move |vm| match call(vm, arguments, results, errors(vm)) {
            Ok(()) => Ok(status::OK),
            Err(error) => put_error(vm, error),
        });
    };
    let continuation = Continuation { function, context, results };
    state.enter_or_leave(|vm| {
        match call_continuable(state, vm, arguments, errors(vm), continuation) {
            Ok(()) => Ok(status::OK),
            Err(Exit::Interrupted(Interruption::Error(error))) => {
                let status = put_error(vm, error)?;
                // Where it could have yielded, C code expects to hear of an error in its continuation.
                let could_yield =
                    state.callee() == Some(Callee::Function) && state.thread().is_yieldable();
                if could_yield { Err(Exit::Continue(continuation, status)) } else { Ok(status) }
            }
            Err(exit) => Err(exit),
        }
    })
}

#[unsafe(no_mangle)]
pub(crate) extern "C" fn lua_error(state: State) -> c_int {
    state.enter(|vm| Err(Error::value(vm.at(-1))))
}

#[unsafe(no_mangle)]
pub(crate) extern "C" fn lua_yieldk(
    state: State,
    values: c_int,
    context: isize,
    function: Option<KFunction>,
) -> c_int {
    let continuation = function.map(|function| Continuation { function, context, results: -1 });
    state.enter_or_leave(|vm| match state.callee() {
        Some(Callee::Function) => Err(Exit::Yield(count(values), continuation)),
        Some(Callee::Hook) if state.thread().is_yieldable_after_hook() => {
            state.thread().yield_after_hook();
            Ok(0)
        }
        _ => {
            let reason: &[u8] = match is_main(vm, state.thread()) {
                true => b"attempt to yield from outside a coroutine",
                false => b"attempt to yield across a C-call boundary",
            };
            Err(Error::plain([&vm.position(0), reason].concat()).into())
        }
    })
}

#[unsafe(no_mangle)]
pub(crate) extern "C" fn lua_isyieldable(state: State) -> c_int {
    let thread = state.thread();
    state.with_vm(|_| match state.callee() {
        Some(Callee::Hook) => Ok(thread.is_yieldable_after_hook().into()),
        _ => Ok(thread.is_yieldable().into()),
    })
}
