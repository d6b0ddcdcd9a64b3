//! The `os` library.

mod calendar;
mod time;
mod zone;

use std::{env, fs};

use ciranda_vm::{Call, Decision, Error, Kill, Kind, Native, Result, Str, Table, Value, Vm};

use crate::support::{arg_choice, return_exit_status, return_outcome, return_text};
use crate::{Selection, flush_files, flush_output, host, platform, register};

static TIME_FUNCTIONS: &[&Native] = &[
    &Native::new("clock", time::clock),
    &Native::new("date", time::date),
    &Native::new("difftime", time::difftime),
    &Native::new("time", time::time).frameless(time::now).with_form(&time::TIME_FORM),
];

static SYSTEM_FUNCTIONS: &[&Native] = &[
    &Native::new("execute", execute),
    &Native::new("exit", exit),
    &Native::new("getenv", getenv),
    &Native::new("remove", remove),
    &Native::new("rename", rename),
    &Native::new("setlocale", setlocale),
    &Native::new("tmpname", tmpname),
];

pub(crate) fn open(vm: &mut Vm) -> Result<Table> {
    let os = vm.map(TIME_FUNCTIONS.len() + SYSTEM_FUNCTIONS.len())?;
    register(vm, os, "os", TIME_FUNCTIONS)?;
    if host::allows(vm, Selection::OS) {
        register(vm, os, "os", SYSTEM_FUNCTIONS)?;
    }
    Ok(os)
}

/// `os.execute([command])`
fn execute(call: &mut Call) -> Result<Decision> {
    let line = call.opt_str(1)?;
    let mut shell = platform::shell(line.as_ref().map_or(b"exit 0", Str::as_bytes));
    call.commit();
    let status = call.unlocked(|| {
        flush_output();
        shell.status()
    });
    call.check_kill()?;
    match line {
        Some(_) => return_exit_status(call, status),
        None => call.ret1(status.is_ok()),
    }
}

/// `os.exit([code [, close]])`
fn exit(call: &mut Call) -> Result<Decision> {
    let status = match call.arg(1).kind() {
        Kind::Bool(success) => i32::from(!success),
        _ => call.opt_int(1, 0)? as i32,
    };
    if !ciranda_vm::HAS_SYSTEM {
        return Err(Error::kill(Kill::Host));
    }
    let (closes, leave) = (call.arg(2).is_truthy(), move |vm: &mut Vm| -> ! {
        vm.unlocked(flush_files);
        std::process::exit(status)
    });
    if closes && let Ok(task) = ciranda_scheduler::wait::current(call) {
        // As the end of a task, the `__close` handlers can wait.
        return ciranda_scheduler::exit(call, task, move |vm| {
            vm.close();
            leave(vm)
        });
    } else if closes {
        call.close_for_exit();
    }
    leave(call)
}

/// `os.getenv(name)`
fn getenv(call: &mut Call) -> Result<Decision> {
    match env::var_os(platform::os_str(call.arg_str(1)?.as_bytes())) {
        Some(value) => return_text(call, value.as_encoded_bytes()),
        None => call.ret1(Value::NIL),
    }
}

/// `os.remove(filename)`, which also removes an empty folder.
fn remove(call: &mut Call) -> Result<Decision> {
    let path = platform::os_string(call.arg_str(1)?.as_bytes());
    call.commit();
    let outcome = call.unlocked(|| match fs::symlink_metadata(&path)?.is_dir() {
        true => fs::remove_dir(&path),
        false => fs::remove_file(&path),
    });
    return_outcome(call, outcome, Some(path.as_encoded_bytes()))
}

/// `os.rename(oldname, newname)`
fn rename(call: &mut Call) -> Result<Decision> {
    let from = platform::os_string(call.arg_str(1)?.as_bytes());
    let to = platform::os_string(call.arg_str(2)?.as_bytes());
    call.commit();
    let outcome = call.unlocked(|| fs::rename(from, to));
    return_outcome(call, outcome, None)
}

/// `os.setlocale([locale [, category]])`. The only locale is `C`.
fn setlocale(call: &mut Call) -> Result<Decision> {
    let locale = call.opt_str(1)?;
    let categories =
        ["all", "collate", "ctype", "monetary", "numeric", "time"].map(|name| (name, ()));
    arg_choice(call, 2, Some(()), &categories)?;
    match locale.as_ref().map(Str::as_bytes) {
        None | Some(b"" | b"C" | b"POSIX") => return_text(call, b"C"),
        Some(_) => call.ret1(Value::NIL),
    }
}

/// `os.tmpname()`
fn tmpname(call: &mut Call) -> Result<Decision> {
    call.commit();
    let path = call.unlocked(platform::temporary_path);
    let path = path.map_err(|_| Error::message("unable to generate a unique filename"))?;
    return_text(call, path.as_os_str().as_encoded_bytes())
}
