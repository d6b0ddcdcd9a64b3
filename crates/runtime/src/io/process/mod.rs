//! `ciranda.process`: child processes, started from a list of arguments, and standard input.

mod child;
mod signals;
mod stdio;

use std::ffi::OsString;
use std::path::Path;

use ciranda_stdlib::os_string;
use ciranda_vm::{Call, Decision, Kind, Native, Result, Table, Value, Vm};
use stdio::{Target, Targets};
use tokio::process::Command;

use super::return_failure;
use super::stream::{self, Device};
use crate::external_bytes::Charge;

static SPAWN: Native = Native::new("spawn", spawn);

pub(crate) fn open(vm: &mut Vm) -> Result<Table> {
    let module = ciranda_stdlib::library(vm, &[&SPAWN, &signals::SIGNAL])?;
    let stdin = stream::new(vm, Device::StandardInput)?;
    vm.raw_set_field(module, "stdin", stdin)?;
    Ok(module)
}

/// The options that a [`Command`] does not hold.
#[derive(Default)]
struct Options {
    targets: Targets,
    has_group: bool,
}

/// `process.spawn(arguments, options)`
fn spawn(call: &mut Call) -> Result<Decision> {
    let mut charge = Charge::new(call);
    let mut command = arg_command(call, &mut charge)?;
    let Options { targets, has_group } = match call.arg(2).is_nil() {
        true => Options::default(),
        false => apply_options(call, &mut command, &mut charge)?,
    };
    call.commit();
    // The child may write to the same place.
    ciranda_stdlib::flush_output();
    let process = match targets.spawn(call, &mut command) {
        Ok(process) => process,
        Err(error) => {
            // The system gives the same error for a missing folder as for a missing program.
            let folder = command.as_std().get_current_dir().filter(|folder| !folder.is_dir());
            let subject = folder.map_or(command.as_std().get_program(), Path::as_os_str);
            return return_failure(call, &error, Some(subject.as_encoded_bytes()));
        }
    };
    let child = child::new(call, process, has_group)?;
    call.ret1(child)
}

/// A string or a number, for the system.
fn word(value: Value, charge: &mut Charge) -> Result<Option<OsString>> {
    let word = match (value.as_str(), value.as_number()) {
        (Some(text), _) => os_string(text.as_bytes()),
        (_, Some(number)) => ciranda_number::NumberText::new(number).as_str().into(),
        _ => return Ok(None),
    };
    charge.add(size_of_val(&word) + word.len())?;
    Ok(Some(word))
}

fn arg_command(call: &mut Call, charge: &mut Charge) -> Result<Command> {
    let list = call.arg_table(1)?;
    let length = call.raw_len(list);
    let mut item = |index| {
        let value = call.raw_get_int(list, index);
        let problem = || format!("item {index}: string expected, got {}", value.type_name());
        word(value, charge)?.ok_or_else(|| call.arg_error(1, &problem()))
    };
    let mut command = Command::new(item(1)?);
    for index in 2..=length {
        command.arg(item(index)?);
    }
    Ok(command)
}

fn apply_options(call: &mut Call, command: &mut Command, charge: &mut Charge) -> Result<Options> {
    let mut chosen = Options::default();
    let (options, mut key) = (call.arg_table(2)?, Value::NIL);
    while let Some((next, value)) = call.next(options, key)? {
        key = next;
        let name = word(key, charge)?.unwrap_or_else(|| key.type_name().into());
        let invalid = |expected: &str| {
            call.arg_error(2, &format!("option '{}' must be {expected}", name.display()))
        };
        let target = |is_input| {
            let stream =
                if is_input { "a file or pipe to read" } else { "a file or pipe to write" };
            Target::from_value(value, is_input)
                .ok_or_else(|| invalid(&format!("'pipe', 'inherit', 'null' or {stream}")))
        };
        match name.as_encoded_bytes() {
            b"stdin" => chosen.targets.stdin = target(true)?,
            b"stdout" => chosen.targets.stdout = target(false)?,
            b"stderr" if value.as_str().is_some_and(|mode| mode.as_bytes() == b"stdout") => {
                chosen.targets.stderr = Target::Output;
            }
            b"stderr" => chosen.targets.stderr = target(false)?,
            #[cfg(unix)]
            b"group" => match value.kind() {
                Kind::Bool(true) => {
                    chosen.has_group = true;
                    command.process_group(0);
                }
                Kind::Bool(false) => {}
                _ => return Err(invalid("a boolean")),
            },
            b"cwd" => {
                command.current_dir(word(value, charge)?.ok_or_else(|| invalid("a string"))?);
            }
            b"env" => {
                let applied = value
                    .as_table()
                    .map(|variables| apply_environment(call, variables, command, charge));
                applied
                    .transpose()?
                    .flatten()
                    .ok_or_else(|| invalid("a table of names and strings"))?;
            }
            _ => return Err(call.arg_error(2, &format!("unknown option '{}'", name.display()))),
        }
    }
    Ok(chosen)
}

/// Gives `None` if an entry is neither a variable to set nor one to remove.
fn apply_environment<'c>(
    vm: &Vm,
    variables: Table,
    command: &'c mut Command,
    charge: &mut Charge,
) -> Result<Option<&'c mut Command>> {
    for (key, value) in vm.pairs(variables) {
        match (key.as_str().and(word(key, charge)?), word(value, charge)?, value.kind()) {
            (Some(name), Some(text), _) => command.env(name, text),
            (Some(name), _, Kind::Bool(false)) => command.env_remove(name),
            _ => return Ok(None),
        };
    }
    Ok(Some(command))
}
