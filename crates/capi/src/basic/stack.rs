//! Moving values about on a stack, and closing them.

use std::ffi::c_int;

use ciranda_vm::{Result, Value, Vm};

use crate::slots::Slots;
use crate::state::State;
use crate::types::{REGISTRY_INDEX, count};

#[unsafe(no_mangle)]
pub(crate) extern "C" fn lua_absindex(state: State, index: c_int) -> c_int {
    if index > 0 || index <= REGISTRY_INDEX { index } else { lua_gettop(state) + 1 + index }
}

#[unsafe(no_mangle)]
pub(crate) extern "C" fn lua_gettop(state: State) -> c_int {
    state.enter_after(|thread| Some(thread.slot_count()), |vm| Ok(vm.top())) as c_int
}

#[unsafe(no_mangle)]
pub(crate) extern "C" fn lua_settop(state: State, index: c_int) {
    state.enter_after(
        |thread| thread.try_lower_top(index).then_some(()),
        move |vm| {
            let top = vm.slot_number(index);
            close_slots_after(vm, top)?;
            vm.ignoring_memory_limit(|vm| vm.set_top(top))
        },
    );
}

fn close_slots_after(vm: &mut Vm, count: usize) -> Result<()> {
    while let Some(close) = vm.next_slot_to_close(count, Value::NIL) {
        vm.call_handler(close)?;
    }
    Ok(())
}

#[unsafe(no_mangle)]
pub(crate) extern "C" fn lua_pushvalue(state: State, index: c_int) {
    state.enter_after(
        |thread| thread.try_push(thread.signed_slot(index)?).then_some(()),
        move |vm| vm.put(vm.at(index)),
    );
}

#[unsafe(no_mangle)]
pub(crate) extern "C" fn lua_rotate(state: State, index: c_int, steps: c_int) {
    state.read(move |vm| vm.rotate_slots(vm.slot_number(index), steps as isize));
}

#[unsafe(no_mangle)]
pub(crate) extern "C" fn lua_copy(state: State, from: c_int, to: c_int) {
    state.enter_after(
        |thread| thread.set_signed_slot(to, thread.signed_slot(from)?).then_some(()),
        move |vm| {
            vm.set(to, vm.at(from));
            Ok(())
        },
    );
}

#[unsafe(no_mangle)]
pub(crate) extern "C" fn lua_checkstack(state: State, extra: c_int) -> c_int {
    state.read(move |vm| has_room(vm, extra).into())
}

/// Makes room for `extra` more slots if it can.
#[inline(always)]
pub(crate) fn has_room(vm: &mut Vm, extra: c_int) -> bool {
    vm.can_reserve(count(extra)) && vm.reserve(count(extra)).is_ok()
}

#[unsafe(no_mangle)]
pub(crate) extern "C" fn lua_xmove(from: State, to: State, values: c_int) {
    from.with_vm(|vm| vm.move_values(from.thread(), to.thread(), count(values)));
}

#[unsafe(no_mangle)]
pub(crate) extern "C" fn lua_toclose(state: State, index: c_int) {
    state.enter(|vm| vm.mark_to_close(vm.slot_number(index)));
}

#[unsafe(no_mangle)]
pub(crate) extern "C" fn lua_closeslot(state: State, index: c_int) {
    state.enter(|vm| {
        close_slots_after(vm, vm.slot_number(index).saturating_sub(1))?;
        vm.set(index, Value::NIL);
        Ok(())
    });
}
