//! Access to locals, upvalues and user values.

use ciranda_bytecode::Pc;
use ciranda_vm::{Call, Decision, Function, Result, Thread, Value};

use super::{as_level, subject_thread};
use crate::support::return_text;

/// `debug.getlocal([thread,] f, local)`. Of a function, it gives only the names of parameters.
pub(super) fn getlocal(call: &mut Call) -> Result<Decision> {
    let (thread, first) = subject_thread(call);
    let position = call.arg_int(first + 1)?;
    if let Some(function) = call.arg(first).as_function() {
        let code = function.prototype();
        let parameter = code.and_then(|code| {
            code.active_locals(Pc(0)).take(code.parameters.into()).nth(zero_based(position))
        });
        return return_name(call, parameter.map(|local| local.name.to_vec()));
    }
    let level = arg_level(call, thread, first)?;
    match call.local(thread, level, position) {
        Some(local) => return_variable(call, local),
        None => call.ret1(Value::NIL),
    }
}

/// `debug.setlocal([thread,] level, local, value)`
pub(super) fn setlocal(call: &mut Call) -> Result<Decision> {
    let (thread, first) = subject_thread(call);
    let position = call.arg_int(first).and(call.arg_int(first + 1))?;
    let level = arg_level(call, thread, first)?;
    let value = call.arg_any(first + 2)?;
    let name = call.set_local(thread, level, position, value);
    return_name(call, name)
}

fn arg_level(call: &mut Call, thread: Thread, n: usize) -> Result<usize> {
    let level = as_level(call.arg_int(n)?);
    thread.lines().nth(level).map(|_| level).ok_or_else(|| call.arg_error(n, "level out of range"))
}

/// The index of a position that counts from 1. Anything before the first is past every end.
fn zero_based(position: i64) -> usize {
    usize::try_from(position.wrapping_sub(1)).unwrap_or(usize::MAX)
}

fn return_name(call: &mut Call, name: Option<Vec<u8>>) -> Result<Decision> {
    match name {
        Some(name) => return_text(call, &name),
        None => call.ret1(Value::NIL),
    }
}

fn return_variable(call: &mut Call, (name, value): (Vec<u8>, Value)) -> Result<Decision> {
    let name = call.string(&name)?;
    call.ret([name.into(), value])
}

/// The function in argument `n`, and the index of the upvalue that the next argument names.
fn arg_upvalue(call: &mut Call, n: usize) -> Result<(Function, usize)> {
    let index = zero_based(call.arg_int(n + 1)?);
    Ok((call.arg_function(n)?, index))
}

/// `debug.getupvalue(f, up)`
pub(super) fn getupvalue(call: &mut Call) -> Result<Decision> {
    let (function, index) = arg_upvalue(call, 1)?;
    match function.upvalue(index) {
        Some(upvalue) => return_variable(call, upvalue),
        None => call.ret([]),
    }
}

/// `debug.setupvalue(f, up, value)`
pub(super) fn setupvalue(call: &mut Call) -> Result<Decision> {
    let value = call.arg_any(3)?;
    let (function, index) = arg_upvalue(call, 1)?;
    match call.set_function_upvalue(function, index, value) {
        Some(name) => return_text(call, &name),
        None => call.ret([]),
    }
}

/// `debug.upvalueid(f, n)`
pub(super) fn upvalueid(call: &mut Call) -> Result<Decision> {
    let (function, index) = arg_upvalue(call, 1)?;
    call.ret1(function.upvalue_id(index).unwrap_or_default())
}

/// `debug.upvaluejoin(f1, n1, f2, n2)`
pub(super) fn upvaluejoin(call: &mut Call) -> Result<Decision> {
    let mut existing = |n| match arg_upvalue(call, n)? {
        (function, index) if function.upvalue_id(index).is_some() => Ok((function, index)),
        _ => Err(call.arg_error(n + 1, "invalid upvalue index")),
    };
    let ((target, target_index), (source, source_index)) = (existing(1)?, existing(3)?);
    if !call.join_upvalues(target, target_index, source, source_index) {
        return Err(call
            .arg_error(if target.prototype().is_none() { 1 } else { 3 }, "Lua function expected"));
    }
    call.ret([])
}

/// `debug.getuservalue(u, n)`
pub(super) fn getuservalue(call: &mut Call) -> Result<Decision> {
    let index = zero_based(call.opt_int(2, 1)?);
    let userdata = call.arg(1).as_userdata().filter(|userdata| !userdata.is_opaque());
    match userdata.and_then(|userdata| userdata.slot(index)) {
        Some(value) => call.ret([value, Value::TRUE]),
        None => call.ret1(Value::NIL),
    }
}

/// `debug.setuservalue(u, value, n)`
pub(super) fn setuservalue(call: &mut Call) -> Result<Decision> {
    let index = zero_based(call.opt_int(3, 1)?);
    let userdata = call.arg(1).as_userdata().ok_or_else(|| call.type_error(1, "userdata"))?;
    let value = call.arg_any(2)?;
    let exists = !userdata.is_opaque() && call.set_userdata_slot(userdata, index, value);
    call.ret1(if exists { userdata.into() } else { Value::NIL })
}
