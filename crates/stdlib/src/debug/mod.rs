//! The `debug` library.

mod hooks;
mod info;
mod variables;

use ciranda_vm::{
    Call, Decision, FrameForm, Native, Result, Resumption, Table, Then, Thread, Value, Vm, is_text,
};

use crate::io::write_diagnostic;
use crate::load::{Mode, load};
use crate::support::{arg_metatable, return_text};
use crate::tostring::plain_text;
use crate::{flush_output, named_library, read_input_line};

/// What `setcstacklimit`, which has no effect since Lua 5.4.3, returns.
const NATIVE_CALL_LIMIT: i64 = 200;

/// The step after a line of `debug.debug`.
const AFTER_COMMAND: Then = Then::step(1).no_yield().protected();

static FUNCTIONS: &[&Native] = &[
    &Native::new("debug", debug).with_form(&FrameForm::of(&[Resumption::new(AFTER_COMMAND, 0)])),
    &Native::new("gethook", hooks::gethook),
    &Native::new("getinfo", info::getinfo),
    &Native::new("getlocal", variables::getlocal),
    &Native::new("getmetatable", getmetatable),
    &Native::new("getregistry", |call| call.ret1(call.registry())),
    &Native::new("getupvalue", variables::getupvalue),
    &Native::new("getuservalue", variables::getuservalue),
    &Native::new("setcstacklimit", |call| {
        call.arg_int(1).and_then(|_| call.ret1(NATIVE_CALL_LIMIT))
    }),
    &Native::new("sethook", hooks::sethook),
    &Native::new("setlocal", variables::setlocal),
    &Native::new("setmetatable", setmetatable),
    &Native::new("setupvalue", variables::setupvalue),
    &Native::new("setuservalue", variables::setuservalue),
    &Native::new("traceback", traceback),
    &Native::new("upvalueid", variables::upvalueid),
    &Native::new("upvaluejoin", variables::upvaluejoin),
];

pub(crate) fn open(vm: &mut Vm) -> Result<Table> {
    named_library(vm, "debug", FUNCTIONS)
}

/// The thread that an optional first argument names, and the position of the argument after it.
fn subject_thread(call: &Call) -> (Thread, usize) {
    call.arg(1).as_thread().map_or((call.current_thread(), 1), |thread| (thread, 2))
}

/// A stack level. No stack has a negative one, nor the one that stands for it.
fn as_level(level: i64) -> usize {
    usize::try_from(level).unwrap_or(i32::MAX as usize)
}

/// `debug.getmetatable(value)`
fn getmetatable(call: &mut Call) -> Result<Decision> {
    let value = call.arg_any(1)?;
    call.ret1(call.metatable(value).map_or(Value::NIL, Value::from))
}

/// `debug.setmetatable(value, table)`
fn setmetatable(call: &mut Call) -> Result<Decision> {
    let (value, metatable) = (call.arg(1), arg_metatable(call, 2)?);
    call.set_metatable(value, metatable);
    call.ret1(value)
}

/// `debug.traceback([thread,] [message [, level]])`
fn traceback(call: &mut Call) -> Result<Decision> {
    let (thread, first) = subject_thread(call);
    let message = call.arg(first);
    if !message.is_nil() && !is_text(message) {
        return call.ret1(message);
    }
    let level = call.opt_int(first + 1, (thread == call.current_thread()).into())?;
    let mut text =
        call.opt_str(first)?.map_or_else(Vec::new, |text| [text.as_bytes(), b"\n"].concat());
    text.extend(call.traceback(thread, as_level(level)).to_bytes());
    return_text(call, &text)
}

/// `debug.debug()`: runs lines of standard input until one says `cont`.
fn debug(call: &mut Call) -> Result<Decision> {
    let show = |call: &mut Call, text: Vec<u8>| {
        call.unlocked(|| {
            flush_output();
            write_diagnostic(&text);
        });
    };
    call.commit();
    if call.step() > 0 {
        let (failed, error) = (call.failed(), call.take_result());
        if failed {
            let message = [plain_text(call, error)?.as_bytes(), b"\n"].concat();
            show(call, message);
        }
    }
    loop {
        show(call, b"lua_debug> ".into());
        let Some(line) = read_input_line(call)?.filter(|line| line != b"cont") else {
            return call.ret([]);
        };
        let env = call.registered_globals();
        match load(call, &line, b"=(debug command)", Mode::TEXT, env) {
            Ok(command) => {
                return call.request(command.into(), [], AFTER_COMMAND);
            }
            Err(error) => show(call, [&error.into_message()?[..], b"\n"].concat()),
        }
    }
}
