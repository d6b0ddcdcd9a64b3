//! Making, resuming and closing threads.

use std::ffi::c_int;

use ciranda_vm::foreign::{Errors, Resumed};
use ciranda_vm::{Result, Value, Vm};

use super::calls::{put_error, status_of};
use crate::slots::Slots;
use crate::state::State;
use crate::types::{Out, count, status};

#[unsafe(no_mangle)]
pub(crate) extern "C" fn lua_newthread(state: State) -> State {
    state.enter(|vm| vm.put_new(Vm::empty_thread).map(|thread| State::of(vm, thread)))
}

#[unsafe(no_mangle)]
pub(crate) extern "C" fn lua_resume(
    state: State,
    from: Option<State>,
    arguments: c_int,
    results: Out<c_int>,
) -> c_int {
    let thread = state.thread();
    state.with_vm(|vm| {
        let (status, count) =
            match vm.resume_from_c(thread, from.map(State::thread), count(arguments)) {
                Ok(Resumed::Yielded(count)) => (status::YIELD, count),
                Ok(Resumed::Returned(count)) => (status::OK, count),
                Err(error) => (vm.visit(thread, |vm| put_error(vm, error))?, 1),
            };
        results.set(count as c_int);
        Ok(status)
    })
}

#[unsafe(no_mangle)]
pub(crate) extern "C" fn lua_status(state: State) -> c_int {
    let thread = state.thread();
    state.with_vm(|vm| match thread.failure() {
        Some(error) => Ok(status_of(vm, error)),
        None => Ok(if thread.has_yielded() { status::YIELD } else { status::OK }),
    })
}

#[unsafe(no_mangle)]
pub(crate) extern "C" fn lua_closethread(state: State, from: Option<State>) -> c_int {
    let thread = state.thread();
    state.with_vm(|vm| match vm.close_from_c(thread, from.map(State::thread)) {
        Some(Ok(())) => Ok(status::OK),
        Some(Err(error)) => vm.visit(thread, |vm| put_error(vm, error)),
        None => vm.visit(thread, |vm| close_own_slots(vm, None)),
    })
}

/// Empties the stack of a thread that is in use, as the main one always is, but for any error.
pub(crate) fn close_own_slots(vm: &mut Vm, error: Option<Value>) -> Result<c_int> {
    let mut has_failed = error.is_some();
    // The last error so far.
    vm.put(error)?;
    while let Some(close) = vm.next_slot_to_close(0, vm.at(-1)) {
        close.values().iter().try_for_each(|&value| vm.put(value))?;
        match vm.call_from_c(close.values().len() - 1, Errors::Caught) {
            Ok(count) => vm.discard(count),
            Err(error) => {
                has_failed = true;
                vm.discard(1);
                put_error(vm, error)?;
            }
        }
    }
    let error = vm.pop();
    vm.truncate(0);
    if has_failed { vm.put(error).map(|()| status_of(vm, error)) } else { Ok(status::OK) }
}

#[unsafe(no_mangle)]
pub(crate) extern "C" fn lua_resetthread(state: State) -> c_int {
    lua_closethread(state, None)
}
