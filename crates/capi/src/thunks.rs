//! Addresses for the functions of the library, which are not written in C, for `lua_tocfunction`.

use std::ffi::c_int;
use std::sync::OnceLock;

use ciranda_vm::{Error, Native};

use crate::basic::calls::lua_callk;
use crate::basic::stack::lua_gettop;
use crate::functions;
use crate::slots::Slots;
use crate::state::State;
use crate::types::CFunction;

/// The standard library has about 150 functions.
const ROWS: usize = 16;

/// The function that each thunk calls.
static TARGETS: [OnceLock<&'static Native>; ROWS * ROWS] = [const { OnceLock::new() }; _];

macro_rules! thunks {
    ($($row:literal)*) => { thunks!([$($row)*] $($row)*) };
    ($columns:tt $($row:literal)*) => { [$(thunks!(@row $row $columns)),*] };
    (@row $row:literal [$($column:literal)*]) => { [$(thunk::<{ $row * ROWS + $column }>),*] };
}

static THUNKS: [[CFunction; ROWS]; ROWS] = thunks!(0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15);

extern "C" fn thunk<const INDEX: usize>(state: State) -> c_int {
    call_target(state, INDEX)
}

#[inline(never)]
extern "C" fn call_target(state: State, index: usize) -> c_int {
    extern "C" fn return_all(state: State, _: c_int, _: isize) -> c_int {
        lua_gettop(state)
    }
    state.enter(|vm| {
        vm.put(TARGETS[index].get().copied())?;
        vm.rotate_slots(1, 1);
        Ok(())
    });
    lua_callk(state, lua_gettop(state) - 1, -1, 0, Some(return_all));
    lua_gettop(state)
}

/// A C function that does what `native` does, and is pushed as `native`. `None` once all are taken.
pub(crate) fn for_native(native: &'static Native) -> Option<CFunction> {
    let index =
        TARGETS.iter().position(|target| std::ptr::eq(*target.get_or_init(|| native), native))?;
    let thunk = THUNKS.as_flattened()[index];
    functions::alias(thunk as usize, native);
    Some(thunk)
}

/// The address of a function that has no thunk, or that is nothing without its upvalues.
pub(crate) extern "C" fn refuse(state: State) -> c_int {
    state.enter(|_| {
        Err(Error::message("this function is not written in C: call it with 'lua_call'"))
    })
}
