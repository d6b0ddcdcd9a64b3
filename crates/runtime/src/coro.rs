//! `ciranda.coro`: symmetric coroutines, switched by the VM itself.
//!
//! `coro.current` is never stored. It is read from the running task, so a transfer writes nothing.

use ciranda_vm::{Call, Decision, Native, Result, Table, Value, Vm};

static CREATE: Native = Native::new("create", create);
static TRANSFER: Native = Native::new("transfer", transfer).opaque();
static INDEX: Native = Native::new("__index", index);
static NEW_INDEX: Native = Native::new("__newindex", new_index);
static MAIN: Native = Native::new("main", |call| call.ret([]));

pub(crate) fn open(vm: &mut Vm) -> Result<Table> {
    let module = ciranda_stdlib::library(vm, &[&CREATE, &MAIN])?;
    let main = vm.string(b"main")?;
    let transfer = vm.native_closure(&TRANSFER, &[module.into(), main.into()])?;
    vm.raw_set_field(module, "transfer", transfer)?;
    let metatable = ciranda_stdlib::library(vm, &[&INDEX, &NEW_INDEX])?;
    vm.set_metatable(module.into(), Some(metatable));
    Ok(module)
}

/// `coro.create(f)`
fn create(call: &mut Call) -> Result<Decision> {
    let body = call.arg_function(1)?;
    let thread = call.symmetric_thread(body)?;
    call.ret1(thread)
}

/// `coro.transfer(k, ...)`
fn transfer(call: &mut Call) -> Result<Decision> {
    let target = call.arg(1);
    if let Some(thread) = target.as_thread() {
        return call.transfer(Some(thread), 2);
    }
    let main = call.upvalue(0).as_table().map(|module| call.raw_get(module, call.upvalue(1)));
    if target.is_nil() || !main.is_some_and(|main| main.raw_equals(target)) {
        return Err(call.type_error(1, "symmetric coroutine or coro.main"));
    }
    call.transfer(None, 2)
}

fn is_current(key: Value) -> bool {
    key.as_str().is_some_and(|key| key.as_bytes() == b"current")
}

fn index(call: &mut Call) -> Result<Decision> {
    let module = call.arg_table(1)?;
    let value = match call.current_chain() {
        _ if !is_current(call.arg(2)) => Value::NIL,
        Some(thread) => thread.into(),
        None => call.raw_get_field(module, "main"),
    };
    call.ret1(value)
}

/// Programs written for `coro.lua` assign `coro.current` after they replace `coro.main`.
fn new_index(call: &mut Call) -> Result<Decision> {
    let (module, key, value) = (call.arg_table(1)?, call.arg(2), call.arg(3));
    if !is_current(key) {
        call.raw_set(module, key, value)?;
    }
    call.ret([])
}
