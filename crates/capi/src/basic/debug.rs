//! `lua_Debug`: what C code can learn of a function or a level of the call stack.

use std::ffi::{c_char, c_int};

use ciranda_vm::foreign::CFrame;
use ciranda_vm::{Error, Function, Result, Thread, Value, Vm};

use crate::slots::Slots;
use crate::state::State;
use crate::types::Text;

/// `LUA_IDSIZE`
const SHORT_SOURCE_BYTES: usize = 60;

/// `lua_Debug`. C code passes one that is not initialised, so its fields are only written.
#[repr(C)]
pub(crate) struct Activation {
    pub event: c_int,
    name: Text,
    name_kind: Text,
    kind: Text,
    source: Text,
    source_length: usize,
    pub line: c_int,
    line_defined: c_int,
    last_line_defined: c_int,
    upvalues: u8,
    parameters: u8,
    is_vararg: c_char,
    is_tail_call: c_char,
    first_transferred: u16,
    transferred: u16,
    short_source: [u8; SHORT_SOURCE_BYTES],
    /// The private part, which `lua_getstack` or a hook sets.
    pub frame: *const CFrame,
}

/// A `lua_Debug *`.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub(crate) struct ActivationPointer(pub *mut Activation);

/// Writes a field of the record that an [`ActivationPointer`] points at.
macro_rules! set {
    ($record:ident { $($field:ident: $value:expr),* $(,)? }) => {{$(
        let value = $value;
        // SAFETY: the caller gives a record, and no field needs dropping.
        unsafe { (*$record.0).$field = value };
    )*}};
}

impl ActivationPointer {
    /// The thread and the level that the record stands for, if the thread still has that. C code
    /// may ask about it through any other thread.
    pub(crate) fn level(self) -> Option<(Thread, usize)> {
        // SAFETY: the caller gives a record that `lua_getstack` or a hook has filled in, for a
        // thread that still lives and so owns the frame's name.
        unsafe { (*self.0).frame.as_ref() }?.level()
    }
}

#[unsafe(no_mangle)]
pub(crate) extern "C" fn lua_getstack(
    state: State,
    level: c_int,
    record: ActivationPointer,
) -> c_int {
    state.with_vm(|_| {
        let frame = usize::try_from(level).ok().and_then(|level| state.record().frame(level));
        Ok(frame.inspect(|&frame| set!(record { frame: frame })).is_some().into())
    })
}

#[unsafe(no_mangle)]
pub(crate) extern "C" fn lua_getinfo(
    state: State,
    options: Text,
    record: ActivationPointer,
) -> c_int {
    state.enter(|vm| {
        let (options, level) = match options.bytes() {
            [b'>', options @ ..] => (options, None),
            options => match record.level() {
                Some(level) => (options, Some(level)),
                None => return Ok(0),
            },
        };
        let (function, line) = match level.and_then(|(thread, level)| thread.lines().nth(level)) {
            Some(found) => found,
            None => {
                (vm.pop().as_function().ok_or_else(|| Error::message("function expected"))?, None)
            }
        };
        let mut is_valid = true;
        for option in options {
            match option {
                b'S' => describe_source(record, function),
                b'l' => set!(record { line: line.map_or(-1, |line| line as c_int) }),
                b'u' => describe_signature(record, function),
                b'n' | b't' | b'r' => describe_call(vm, record, *option, level),
                b'f' | b'L' => {}
                _ => is_valid = false,
            }
        }
        if options.contains(&b'f') {
            vm.put(function)?;
        }
        if options.contains(&b'L') {
            let lines = vm.ignoring_memory_limit(|vm| active_lines(vm, function))?;
            vm.put(lines)?;
        }
        Ok(is_valid.into())
    })
}

fn describe_source(record: ActivationPointer, function: Function) {
    let prototype = function.prototype();
    let absent = if prototype.is_some() { c"=?" } else { c"=[C]" };
    let (mut short_source, name) = ([0; SHORT_SOURCE_BYTES], function.short_source());
    let length = name.len().min(SHORT_SOURCE_BYTES - 1);
    short_source[..length].copy_from_slice(&name[..length]);
    set!(record {
        source: function.source().map_or(absent.into(), Text::from),
        source_length: function.source().map_or(absent.count_bytes(), |source| source.len()),
        short_source: short_source,
        line_defined: prototype.map_or(-1, |code| code.line_defined as c_int),
        last_line_defined: prototype.map_or(-1, |code| code.last_line_defined as c_int),
        kind: prototype
            .map_or(c"C", |code| if code.line_defined == 0 { c"main" } else { c"Lua" })
            .into(),
    });
}

fn describe_signature(record: ActivationPointer, function: Function) {
    set!(record {
        upvalues: function.upvalue_count() as u8,
        parameters: function.prototype().map_or(0, |code| code.parameters),
        is_vararg: function.prototype().is_none_or(|code| code.is_vararg).into(),
    });
}

/// `name`, which is in the code of `owner`, for as long as that code lives.
pub(super) fn name_in(vm: &mut Vm, owner: Option<Function>, name: &[u8]) -> Text {
    // SAFETY: it is a C string, and as in the reference C code must not keep it for longer.
    unsafe { Text::new(vm.c_name(owner, name)) }
}

/// The function at a level of a call stack.
pub(super) fn function_at(thread: Thread, level: usize) -> Option<Function> {
    thread.lines().nth(level).map(|(function, _)| function)
}

fn describe_call(
    vm: &mut Vm,
    record: ActivationPointer,
    option: u8,
    level: Option<(Thread, usize)>,
) {
    let frame = level.and_then(|(thread, level)| vm.frame(thread, level));
    match option {
        b'n' => {
            let variable = frame.and_then(|frame| frame.name);
            let kind = variable.as_ref().map_or("", |variable| variable.kind);
            // The names of these kinds are literals in the reference, and so last for good.
            let is_literal = matches!(kind, "hook" | "metamethod" | "for iterator");
            let caller = level.filter(|_| !is_literal).and_then(|it| function_at(it.0, it.1 + 1));
            set!(record {
                name: variable.map_or(Text::NULL, |variable| name_in(vm, caller, &variable.name)),
                name_kind: name_in(vm, None, kind.as_bytes()),
            });
        }
        b't' => set!(record { is_tail_call: frame.is_some_and(|frame| frame.is_tail_call).into() }),
        _ => {
            let (first, count) = frame.map_or((0, 0), |frame| frame.transfer);
            set!(record { first_transferred: first as u16, transferred: count as u16 });
        }
    }
}

/// The set of the lines that have code, or nil for a function that is not written in Lua.
fn active_lines(vm: &mut Vm, function: Function) -> Result<Value> {
    let Some(code) = function.prototype() else { return Ok(Value::NIL) };
    let lines = vm.table(0, 0)?;
    code.debug
        .lines
        .iter()
        .try_for_each(|&line| vm.raw_set_int(lines, line.into(), Value::TRUE))?;
    Ok(lines.into())
}
