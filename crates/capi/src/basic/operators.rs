//! Lua's operators, with their metamethods.

use std::ffi::c_int;

use ciranda_number::ArithOp::{self, *};
use ciranda_vm::{Error, Lookup, Result, Value, Vm};

use crate::slots::Slots;
use crate::state::State;
use crate::types::count;

/// In the order of their codes, from `LUA_OPADD`. The two unary operators follow.
const BINARY: [ArithOp; 12] =
    [Add, Sub, Mul, Mod, Pow, Div, FloorDiv, BitAnd, BitOr, BitXor, ShiftLeft, ShiftRight];
const NEGATE: c_int = 12;
const COMPLEMENT: c_int = 13;

const EQUAL: c_int = 0;
const LESS: c_int = 1;
const LESS_OR_EQUAL: c_int = 2;

fn invalid_operator() -> Error {
    Error::message("invalid operator")
}

/// Replaces the last `operands` slots with the result of an operation on them.
fn replace_operands(vm: &mut Vm, lookup: Lookup<Value>, operands: usize) -> Result<()> {
    let result = vm.resolve(lookup)?;
    vm.discard(operands);
    vm.put(result)
}

#[unsafe(no_mangle)]
pub(crate) extern "C" fn lua_arith(state: State, code: c_int) {
    state.enter(|vm| {
        let (lookup, operands) = match (code, BINARY.get(code as usize)) {
            (_, Some(&op)) => (vm.arithmetic(op, vm.at(-2), vm.at(-1))?, 2),
            (NEGATE, _) => (vm.negation(vm.at(-1))?, 1),
            (COMPLEMENT, _) => (vm.complement(vm.at(-1))?, 1),
            _ => return Err(invalid_operator()),
        };
        replace_operands(vm, lookup, operands)
    });
}

#[unsafe(no_mangle)]
pub(crate) extern "C" fn lua_rawequal(state: State, first: c_int, second: c_int) -> c_int {
    state.read(move |vm| {
        vm.get(first).zip(vm.get(second)).is_some_and(|(a, b)| a.raw_equals(b)).into()
    })
}

#[unsafe(no_mangle)]
pub(crate) extern "C" fn lua_compare(
    state: State,
    first: c_int,
    second: c_int,
    code: c_int,
) -> c_int {
    state.enter(|vm| {
        let Some((a, b)) = vm.get(first).zip(vm.get(second)) else { return Ok(0) };
        let (lookup, is_opposite) = match code {
            EQUAL => (vm.equals(a, b), false),
            LESS => (vm.less_than(a, b)?, false),
            LESS_OR_EQUAL => vm.less_or_equal(a, b)?,
            _ => return Err(invalid_operator()),
        };
        let truth = match lookup {
            Lookup::Ready(truth) => truth,
            Lookup::Deferred(call) => vm.call_handler(call)?.is_truthy(),
        };
        Ok((truth != is_opposite).into())
    })
}

#[unsafe(no_mangle)]
pub(crate) extern "C" fn lua_concat(state: State, values: c_int) {
    state.enter(|vm| {
        let mut left = count(values);
        if left == 0 {
            return vm.put_text(b"").map(drop);
        }
        while left > 1 {
            let (lookup, operands) = vm.retrying(|vm| vm.join_last_slots(left))?;
            replace_operands(vm, lookup, operands)?;
            left -= operands - 1;
        }
        vm.safe_point()
    });
}

/// `#value`, for the value at an index. [SAFE POINT]
pub(crate) fn length(vm: &mut Vm, index: c_int) -> Result<Value> {
    let lookup = vm.length(vm.at(index))?;
    vm.resolve(lookup)
}

#[unsafe(no_mangle)]
pub(crate) extern "C" fn lua_len(state: State, index: c_int) {
    state.enter(|vm| length(vm, index).and_then(|length| vm.put(length)));
}
