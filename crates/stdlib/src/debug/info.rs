//! `debug.getinfo`

use ciranda_bytecode::short_source;
use ciranda_vm::{Call, Decision, FrameInfo, Function, Result, Str, Table, Value, Vm};

use super::{as_level, subject_thread};
use crate::support::set_text_field;

/// `debug.getinfo([thread,] f [, what])`
pub(super) fn getinfo(call: &mut Call) -> Result<Decision> {
    let (thread, first) = subject_thread(call);
    let options = call.opt_str(first + 1)?;
    let options = options.as_ref().map_or(&b"flnSrtu"[..], Str::as_bytes);
    if options.starts_with(b">") {
        return Err(call.arg_error(first + 1, "invalid option '>'"));
    }
    let (function, frame) = match call.arg(first).as_function() {
        Some(function) => (function, None),
        None => {
            let level = as_level(call.arg_int(first)?);
            let Some(frame) = call.frame(thread, level) else { return call.ret1(Value::NIL) };
            (frame.function, Some(frame))
        }
    };
    const OPTIONS: &[u8] = b"SlunrtLf";
    if !options.iter().all(|option| OPTIONS.contains(option)) {
        return Err(call.arg_error(first + 1, "invalid option"));
    }
    let info = call.table(0, 0)?;
    for &option in OPTIONS.iter().filter(|option| options.contains(option)) {
        describe(call, info, option, function, frame.as_ref())?;
    }
    call.ret1(info)
}

/// Fills in the fields that one option selects.
fn describe(
    vm: &mut Vm,
    info: Table,
    option: u8,
    function: Function,
    frame: Option<&FrameInfo>,
) -> Result<()> {
    let prototype = function.prototype();
    let line = |line: Option<u32>| line.map_or(-1, i64::from);
    match option {
        b'S' => {
            let source = match function.source() {
                Some(source) => source,
                None => vm.string(if prototype.is_some() { b"=?" } else { b"=[C]" })?,
            };
            vm.raw_set_field(info, "source", source)?;
            set_text_field(vm, info, "short_src", &short_source(source.as_bytes()))?;
            vm.raw_set_field(info, "linedefined", line(prototype.map(|code| code.line_defined)))?;
            vm.raw_set_field(
                info,
                "lastlinedefined",
                line(prototype.map(|code| code.last_line_defined)),
            )?;
            let what =
                prototype.map_or("C", |code| if code.line_defined == 0 { "main" } else { "Lua" });
            set_text_field(vm, info, "what", what.as_bytes())
        }
        b'l' => vm.raw_set_field(info, "currentline", line(frame.and_then(|frame| frame.line))),
        b'u' => {
            vm.raw_set_field(info, "nups", function.upvalue_count() as i64)?;
            vm.raw_set_field(
                info,
                "nparams",
                prototype.map_or(0, |code| i64::from(code.parameters)),
            )?;
            vm.raw_set_field(info, "isvararg", prototype.is_none_or(|code| code.is_vararg))
        }
        b'n' => match frame.and_then(|frame| frame.name.as_ref()) {
            Some(variable) => {
                set_text_field(vm, info, "name", &variable.name)?;
                set_text_field(vm, info, "namewhat", variable.kind.as_bytes())
            }
            None => set_text_field(vm, info, "namewhat", b""),
        },
        b'r' => {
            let (first, count) = frame.map_or((0, 0), |frame| frame.transfer);
            vm.raw_set_field(info, "ftransfer", first as i64)?;
            vm.raw_set_field(info, "ntransfer", count as i64)
        }
        b't' => vm.raw_set_field(info, "istailcall", frame.is_some_and(|frame| frame.is_tail_call)),
        b'L' => {
            let Some(code) = prototype else { return Ok(()) };
            let lines = vm.table(0, 0)?;
            for &line in &code.debug.lines {
                vm.raw_set_int(lines, line.into(), Value::TRUE)?;
            }
            vm.raw_set_field(info, "activelines", lines)
        }
        _ => vm.raw_set_field(info, "func", function),
    }
}
