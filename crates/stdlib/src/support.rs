//! Arguments and results that several libraries treat alike.

use std::io;
use std::process::ExitStatus;

use ciranda_vm::{
    Call, Decision, Error, FrameForm, Lookup, Result, Resumption, Table, Then, Value, Vm,
};

use crate::platform;

/// The values that one unit of fuel pays to copy.
pub(crate) const VALUES_PER_FUEL: usize = ciranda_vm::limits::BYTES_PER_FUEL / size_of::<Value>();

/// The step after a function's only kind of request, which may not yield.
pub(crate) const AFTER_CALL: Then = Then::step(1).no_yield();

/// The form of a function that is suspended only at [`AFTER_CALL`], and keeps only its arguments.
pub(crate) const ONE_CALL_FORM: FrameForm = FrameForm::of(&[Resumption::new(AFTER_CALL, 0)]);

/// A copy of a string argument, which outlives safe points.
pub(crate) fn arg_bytes(call: &mut Call, n: usize) -> Result<Vec<u8>> {
    Ok(call.arg_str(n)?.as_bytes().to_vec())
}

/// Looks up argument `n` among `choices`. Without a `default` the argument is required.
pub fn arg_choice<T: Copy>(
    call: &mut Call,
    n: usize,
    default: Option<T>,
    choices: &[(&str, T)],
) -> Result<T> {
    if let Some(default) = default.filter(|_| call.arg(n).is_nil()) {
        return Ok(default);
    }
    let name = call.arg_str(n)?;
    match choices.iter().find(|(choice, _)| choice.as_bytes() == name.as_bytes()) {
        Some(&(_, value)) => Ok(value),
        None => {
            Err(call.arg_error_bytes(n, &[b"invalid option '", name.as_bytes(), b"'"].concat()))
        }
    }
}

/// Argument `n` as a new metatable: a table, or an explicit nil.
pub(crate) fn arg_metatable(call: &mut Call, n: usize) -> Result<Option<Table>> {
    match call.arg(n).as_table() {
        None if call.top() < n || !call.arg(n).is_nil() => Err(call.type_error(n, "nil or table")),
        metatable => Ok(metatable),
    }
}

/// Makes room for a slice's worth of results.
#[inline]
pub(crate) fn reserve_slice(call: &mut Call, count: usize) -> Result<()> {
    if !call.can_reserve(count) {
        return Err(Error::message("stack overflow (string slice too long)"));
    }
    call.charge(count / VALUES_PER_FUEL);
    call.reserve(count)
}

/// Returns a string.
pub fn return_text(call: &mut Call, text: &[u8]) -> Result<Decision> {
    let text = call.string(text)?;
    call.ret1(text)
}

/// Returns `nil, message`.
pub fn return_failure(call: &mut Call, message: &[u8]) -> Result<Decision> {
    let message = call.string(message)?;
    call.ret([Value::NIL, message.into()])
}

/// Returns `nil, message, errno`. The message starts with `path` if there is one.
pub fn return_system_error(
    call: &mut Call,
    error: &io::Error,
    path: Option<&[u8]>,
) -> Result<Decision> {
    let mut message = path.map_or_else(Vec::new, |path| [path, b": "].concat());
    message.extend(platform::describe_error(error).bytes());
    let message = call.string(&message)?;
    call.ret([Value::NIL, message.into(), i64::from(error.raw_os_error().unwrap_or(0)).into()])
}

/// Returns `true`, or `nil, message, errno`.
pub fn return_outcome(
    call: &mut Call,
    outcome: io::Result<()>,
    path: Option<&[u8]>,
) -> Result<Decision> {
    match outcome {
        Ok(()) => call.ret1(true),
        Err(error) => return_system_error(call, &error, path),
    }
}

/// Returns what `os.execute` does for a process that has ended.
pub fn return_exit_status(call: &mut Call, status: io::Result<ExitStatus>) -> Result<Decision> {
    match status {
        Ok(status) => {
            let (how, code) = platform::ending(status);
            let how = call.string(how.as_bytes())?;
            let success = if status.success() { Value::TRUE } else { Value::NIL };
            call.ret([success, how.into(), i64::from(code).into()])
        }
        Err(error) => return_system_error(call, &error, None),
    }
}

/// Pushes `object[key]`, or gives the request for its `__index`. The function is then entered at
/// `step`, where it calls [`keep_first_result`].
pub(crate) fn push_index(
    call: &mut Call,
    object: Value,
    key: Value,
    step: u8,
) -> Result<Option<Decision>> {
    match call.index(object, key)? {
        Lookup::Ready(value) => call.push(value).map(|()| None),
        Lookup::Deferred(handler) => {
            call.request_meta(handler, Then::step(step).no_yield()).map(Some)
        }
    }
}

/// Adjusts the results of a request to one value, on top of the slots.
pub(crate) fn keep_first_result(call: &mut Call) -> Result<()> {
    let result = call.take_result();
    call.push(result)
}

/// The table under `name` in the registry, made if it is not there.
pub(crate) fn registry_table(vm: &mut Vm, name: &str) -> Result<Table> {
    if let Some(table) = vm.raw_get_field(vm.registry(), name).as_table() {
        return Ok(table);
    }
    let table = vm.table(0, 0)?;
    vm.raw_set_field(vm.registry(), name, table)?;
    Ok(table)
}

/// Stores a string in a field of `table`.
pub fn set_text_field(vm: &mut Vm, table: Table, name: &str, text: &[u8]) -> Result<()> {
    let text = vm.string(text)?;
    vm.raw_set_field(table, name, text)
}
