//! References: integer keys that C code keeps in place of values.
//!
//! The free ones form a list in the table itself, each holding the next, and 0 ending it.

use std::ffi::c_int;

use ciranda_vm::Value;

use crate::slots::Slots;
use crate::state::State;

/// `LUA_REFNIL`
const NIL_REFERENCE: c_int = -1;
/// The key of the first free reference. It follows those that the registry starts with.
const FREE_LIST: i64 = 3;

#[unsafe(no_mangle)]
pub(crate) extern "C" fn luaL_ref(state: State, index: c_int) -> c_int {
    state.enter(move |vm| {
        let (table, value) = (vm.table_at(index)?, vm.at(-1));
        let reference = match vm.raw_get_int(table, FREE_LIST).as_int() {
            _ if value.is_nil() => NIL_REFERENCE.into(),
            Some(free @ 1..) => {
                vm.raw_set_int(table, FREE_LIST, vm.raw_get_int(table, free))?;
                vm.raw_set_int(table, free, value).map(|()| free)?
            }
            _ => vm.retrying(|vm| {
                vm.raw_set_int(table, FREE_LIST, 0.into())?;
                let next = vm.raw_len(table) + 1;
                vm.raw_set_int(table, next, value).map(|()| next)
            })?,
        };
        vm.discard(1);
        Ok(reference as c_int)
    })
}

#[unsafe(no_mangle)]
pub(crate) extern "C" fn luaL_unref(state: State, index: c_int, reference: c_int) {
    if reference < 0 {
        return;
    }
    state.enter(move |vm| {
        let (table, reference) = (vm.table_at(index)?, i64::from(reference));
        let next = vm.raw_get_int(table, FREE_LIST).as_int().unwrap_or(0);
        vm.ignoring_memory_limit(|vm| {
            vm.raw_set_int(table, reference, next.into())?;
            vm.raw_set_int(table, FREE_LIST, Value::from(reference))
        })
    });
}
