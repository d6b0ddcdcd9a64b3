//! The text of any value, for `tostring`, `print` and `%s`.

use std::io::Write;

use ciranda_number::NumberText;
use ciranda_vm::{Call, Error, Event, Kind, Result, Str, Value, Vm};

/// A value's text, or the way to it.
pub(crate) enum Text {
    Ready(Str),
    /// The `__tostring` handler. Request it with the value, then call [`finish`].
    Deferred(Value),
}

pub(crate) fn begin(call: &mut Call, value: Value) -> Result<Text> {
    match call.metamethod(value, Event::ToString) {
        Some(handler) => Ok(Text::Deferred(handler)),
        None => plain_text(call, value).map(Text::Ready),
    }
}

/// Takes the result of a `__tostring` handler.
pub(crate) fn finish(call: &mut Call) -> Result<Str> {
    let result = call.take_result();
    match result.kind() {
        Kind::Str(_) | Kind::Int(_) | Kind::Float(_) => plain_text(call, result),
        _ => Err(Error::message("'__tostring' must return a string")),
    }
}

/// What `tostring` gives for a value that has no `__tostring`.
pub fn plain_text(vm: &mut Vm, value: Value) -> Result<Str> {
    if let Some(number) = value.as_number() {
        return vm.string(NumberText::new(number).as_bytes());
    }
    match value.kind() {
        Kind::Str(text) => Ok(text),
        Kind::Nil => vm.string(b"nil"),
        Kind::Bool(true) => vm.string(b"true"),
        Kind::Bool(false) => vm.string(b"false"),
        _ => {
            let name = vm.metamethod(value, Event::Name).and_then(|name| name.as_str());
            let name = name.as_ref().map_or(value.type_name().as_bytes(), Str::as_bytes);
            let (identity, mut text) = (vm.identity(value)?.unwrap_or(0), vm.take_buffer());
            text.extend_from_slice(name);
            match identity {
                0 => text.extend_from_slice(b": (nil)"),
                _ => write!(text, ": {identity:#x}").expect("a vector takes any bytes"),
            }
            vm.string_from_buffer(text)
        }
    }
}

/// What stands for an object's address in its text.
pub(crate) fn address(vm: &mut Vm, object: Value) -> Result<String> {
    Ok(match vm.identity(object)?.unwrap_or(0) {
        0 => "(nil)".into(),
        identity => format!("{identity:#x}"),
    })
}
