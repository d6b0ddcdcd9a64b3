//! The basic functions.

mod collector;
mod loading;
mod output;

use ciranda_number::{NumberText, parse_in_base};
use ciranda_vm::builtins::{IPAIRS_STEP, NEXT, PCALL, XPCALL};
use ciranda_vm::limits::{MAX_STACK_SLOTS, NUMERAL_BYTES_PER_FUEL};
use ciranda_vm::{
    Builtin, Call, Decision, Error, Event, FrameForm, InPlaceCall, Kind, Native, Result,
    Resumption, Returned, Table, Then, Value, Vm,
};
pub use output::report_warnings;

use crate::support::{AFTER_CALL, ONE_CALL_FORM, arg_metatable, return_text, set_text_field};
use crate::tostring::{self, Text};
use crate::{Selection, host, register};

static FUNCTIONS: &[&Native] = &[
    &Native::new("assert", assert).builtin(Builtin::Assert),
    &Native::new("collectgarbage", collector::collectgarbage),
    &Native::new("error", error),
    &Native::new("getmetatable", getmetatable).builtin(Builtin::GetMetatable),
    &Native::new("ipairs", ipairs).builtin(Builtin::Ipairs),
    &Native::new("load", loading::load).with_form(&loading::LOAD_FORM),
    &NEXT,
    &Native::new("pairs", pairs)
        .builtin(Builtin::Pairs)
        .with_form(&FrameForm::of(&[Resumption::new(Then::step(1), 1)])),
    &PCALL,
    &Native::new("print", output::print)
        .with_form(&FrameForm::of(&[Resumption::new(AFTER_CALL, 2)])),
    &Native::new("rawequal", rawequal).builtin(Builtin::RawEqual),
    &Native::new("rawget", rawget).builtin(Builtin::RawGet),
    &Native::new("rawlen", rawlen).builtin(Builtin::RawLen),
    &Native::new("rawset", rawset).builtin(Builtin::RawSet),
    &Native::new("select", select).builtin(Builtin::Select),
    &Native::new("setmetatable", setmetatable).builtin(Builtin::SetMetatable),
    &Native::new("tonumber", tonumber).in_place(tonumber_in_place).builtin(Builtin::ToNumber),
    &TOSTRING,
    &Native::new("type", type_of).builtin(Builtin::Type),
    &Native::new("warn", output::warn),
    &XPCALL,
];

static ITERATORS: &[&Native] = &[&IPAIRS_STEP];

static FILE_FUNCTIONS: &[&Native] = &[
    &Native::new("dofile", loading::dofile)
        .with_form(&FrameForm::of(&[Resumption::new(Then::RETURN, 0)])),
    &Native::new("loadfile", loading::loadfile),
];

pub(crate) fn open(vm: &mut Vm) -> Result<Table> {
    let globals = crate::globals_to_fill(vm);
    register(vm, globals, "base", FUNCTIONS)?;
    vm.register_natives("base", ITERATORS);
    if host::allows(vm, Selection::SOURCE_FILES) {
        register(vm, globals, "base", FILE_FUNCTIONS)?;
    }
    set_text_field(vm, globals, "_VERSION", b"Lua 5.4")?;
    vm.raw_set_field(globals, "_G", globals)?;
    Ok(globals)
}

/// `assert(v [, message, ...])`
fn assert(call: &mut Call) -> Result<Decision> {
    if call.arg_any(1)?.is_truthy() {
        return call.ret_from(1);
    }
    match call.top() {
        1 => Err(Error::message("assertion failed!")),
        _ => Err(raise(call, call.arg(2), 1)),
    }
}

/// `error(message [, level])`
fn error(call: &mut Call) -> Result<Decision> {
    let level = call.opt_int(2, 1)?;
    // Finding the level walks the stack.
    call.charge(level.clamp(0, MAX_STACK_SLOTS as i64) as usize / 8);
    Err(raise(call, call.arg(1), level))
}

/// The error for `value`, which gains the position of `level` if it is a string.
fn raise(call: &Call, value: Value, level: i64) -> Error {
    match (value.as_str(), usize::try_from(level)) {
        (Some(text), Ok(level @ 1..)) => match call.position(level) {
            position if position.is_empty() => Error::value(value),
            position => Error::plain([&position, text.as_bytes()].concat()),
        },
        _ => Error::value(value),
    }
}

/// `getmetatable(object)`
fn getmetatable(call: &mut Call) -> Result<Decision> {
    let object = call.arg_any(1)?;
    let shown =
        call.metamethod(object, Event::Metatable).or(call.metatable(object).map(Value::from));
    call.ret1(shown.unwrap_or_default())
}

/// `setmetatable(table, metatable)`
fn setmetatable(call: &mut Call) -> Result<Decision> {
    let table = Value::from(call.arg_table(1)?);
    let metatable = arg_metatable(call, 2)?;
    if call.metamethod(table, Event::Metatable).is_some() {
        return Err(Error::message("cannot change a protected metatable"));
    }
    call.set_metatable(table, metatable);
    call.ret1(table)
}

/// `ipairs(t)`
fn ipairs(call: &mut Call) -> Result<Decision> {
    let subject = call.arg_any(1)?;
    call.ret([(&IPAIRS_STEP).into(), subject, 0.into()])
}

/// `pairs(t)`: three results of `__pairs` if `t` has one, else `next, t, nil`.
fn pairs(call: &mut Call) -> Result<Decision> {
    if call.step() > 0 {
        let first = call.results_at();
        return call.ret([call.slot(first), call.slot(first + 1), call.slot(first + 2)]);
    }
    let subject = call.arg_any(1)?;
    match call.metamethod(subject, Event::Pairs) {
        Some(handler) => call.request(handler, [subject], Then::step(1)),
        None => call.ret([(&NEXT).into(), subject, Value::NIL]),
    }
}

/// `rawequal(a, b)`
fn rawequal(call: &mut Call) -> Result<Decision> {
    let (a, b) = (call.arg_any(1)?, call.arg_any(2)?);
    call.charge_for_text(a);
    call.ret1(a.raw_equals(b))
}

/// `rawget(table, key)`
fn rawget(call: &mut Call) -> Result<Decision> {
    let (table, key) = (call.arg_table(1)?, call.arg_any(2)?);
    call.charge_for_text(key);
    let value = call.raw_get(table, key);
    call.ret1(value)
}

/// `rawlen(v)`
fn rawlen(call: &mut Call) -> Result<Decision> {
    let length = match call.arg(1).kind() {
        Kind::Table(table) => call.raw_len(table),
        Kind::Str(text) => text.len() as i64,
        _ => return Err(call.type_error(1, "table or string")),
    };
    call.ret1(length)
}

/// `rawset(table, key, value)`
fn rawset(call: &mut Call) -> Result<Decision> {
    let (table, key, value) = (call.arg_table(1)?, call.arg_any(2)?, call.arg_any(3)?);
    call.charge_for_text(key);
    call.check_writable(table)?;
    call.raw_set(table, key, value)?;
    call.ret1(table)
}

/// `select(index, ...)`
fn select(call: &mut Call) -> Result<Decision> {
    let count = call.top() as i64 - 1;
    if call.arg(1).as_str().is_some_and(|text| text.as_bytes().starts_with(b"#")) {
        return call.ret1(count);
    }
    match call.arg_int(1)? {
        index @ 1.. => call.ret_from(index.min(count + 1) as usize + 1),
        index if (-count..0).contains(&index) => call.ret_from((count + index) as usize + 2),
        _ => Err(call.arg_error(1, "index out of range")),
    }
}

/// `tonumber(e [, base])`
fn tonumber(call: &mut Call) -> Result<Decision> {
    let value = call.arg(1);
    if let Some(text) = value.as_str() {
        call.charge(text.len() / NUMERAL_BYTES_PER_FUEL);
    }
    if call.arg(2).is_nil() {
        let number = call.arg_any(1)?.to_number();
        return call.ret1(number.map_or(Value::NIL, Value::from));
    }
    let base = call.arg_int(2)?;
    let text = value.as_str().ok_or_else(|| call.type_error(1, "string"))?;
    if !(2..=36).contains(&base) {
        return Err(call.arg_error(2, "base out of range"));
    }
    call.ret1(parse_in_base(text.as_bytes(), base as u32).map_or(Value::NIL, Value::from))
}

fn tonumber_in_place(mut call: InPlaceCall) -> Option<Returned> {
    let value = Some(call.arg(1)).filter(|value| !value.is_nil() && call.arg(2).is_nil())?;
    call.charge(value.as_str().map_or(0, |text| text.len() / NUMERAL_BYTES_PER_FUEL));
    call.ret1(value.to_number().map_or(Value::NIL, Value::from))
}

/// `tostring`, which a host can call without looking it up.
pub static TOSTRING: Native =
    Native::new("tostring", tostring).with_form(&ONE_CALL_FORM).in_place(tostring_in_place);

/// `tostring(v)`
fn tostring(call: &mut Call) -> Result<Decision> {
    if call.step() > 0 {
        let text = tostring::finish(call)?;
        return call.ret1(text);
    }
    let value = call.arg_any(1)?;
    match tostring::begin(call, value)? {
        Text::Ready(text) => call.ret1(text),
        Text::Deferred(handler) => call.request(handler, [value], AFTER_CALL),
    }
}

fn tostring_in_place(mut call: InPlaceCall) -> Option<Returned> {
    let value = call.arg(1);
    let text = match value.as_number() {
        _ if call.has_metamethod(value, Event::ToString) => return None,
        Some(number) => call.string(NumberText::new(number).as_bytes())?,
        None => value.as_str()?,
    };
    call.ret1(text)
}

/// `type(v)`
fn type_of(call: &mut Call) -> Result<Decision> {
    let name = call.arg_any(1)?.type_name();
    return_text(call, name.as_bytes())
}
