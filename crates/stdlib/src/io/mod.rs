//! The `io` library.
//!
//! The default input and output files are kept in the registry.

pub(crate) mod c_files;
mod file;
pub mod formats;
mod input;
mod read;
mod standard;
mod stream;
mod write;

use std::fs::OpenOptions;
use std::io;
use std::process::Stdio;

use ciranda_vm::{Call, Decision, Error, Native, Result, Str, Table, Userdata, Value, Vm, is_text};
pub use file::CLOSE_FILE;
use file::{File, State, as_file, line_iterator, new_file, open_file};
pub(crate) use input::rewind_unused_input;
pub use input::{StandardInput, hand_input_to_c, read_input_line, wait_for_input, wake_readers};
pub(crate) use read::read_to_end;
pub use standard::{exit_if_unread, flush_files, flush_output, take_open_line};
pub(crate) use standard::{flush_output_if_idle, output_stream, write_diagnostic};
use stream::{Buffering, Device};
pub(crate) use stream::{Failure, SharedStream};
pub(crate) use write::WriteBatch;
use write::write_arguments;

use crate::support::{arg_bytes, return_system_error, return_text};
use crate::{host, named_library, platform};

static FUNCTIONS: &[&Native] = &[
    &Native::new("close", close),
    &Native::new("flush", |call| OUTPUT.open_file(call).and_then(|file| file::flush(call, file))),
    &Native::new("input", |call| INPUT.choose(call)),
    &Native::new("lines", lines),
    &Native::new("open", open_path),
    &Native::new("output", |call| OUTPUT.choose(call)),
    &Native::new("popen", popen),
    &Native::new("read", |call| INPUT.open_file(call).and_then(|file| file::read(call, file, 1))),
    &Native::new("tmpfile", tmpfile),
    &Native::new("type", type_of),
    &Native::new("write", |call| {
        OUTPUT.open_file(call).and_then(|file| write_arguments(call, file, 1))
    }),
];

pub(crate) fn open(vm: &mut Vm) -> Result<Table> {
    let io = named_library(vm, "io", FUNCTIONS)?;
    file::make_metatable(vm)?;
    let streams = [
        ("stdin", c_files::standard_input(vm), Some(INPUT)),
        ("stdout", host::services(vm).output.clone(), Some(OUTPUT)),
        ("stderr", standard::ERRORS.clone(), None),
    ];
    for (name, stream, default) in streams {
        let file = new_file(vm, stream, State::Standard)?;
        vm.raw_set_field(io, name, file)?;
        if let Some(default) = default {
            vm.raw_set_field(vm.registry(), default.key, file)?;
        }
    }
    Ok(io)
}

/// The default input or output file.
struct DefaultFile {
    name: &'static str,
    key: &'static str,
    access: Access,
}

const INPUT: DefaultFile = DefaultFile { name: "input", key: "_IO_input", access: Access::READ };
const OUTPUT: DefaultFile =
    DefaultFile { name: "output", key: "_IO_output", access: Access::WRITE };

impl DefaultFile {
    fn get(&self, vm: &Vm) -> Value {
        vm.raw_get_field(vm.registry(), self.key)
    }

    fn open_file(&self, vm: &mut Vm) -> Result<Userdata> {
        let file = as_file(vm, self.get(vm))?.filter(|file| !File::of(file).is_closed());
        file.ok_or_else(|| Error::message(format!("default {} file is closed", self.name)))
    }

    /// `io.input([file])` and `io.output([file])`
    fn choose(&self, call: &mut Call) -> Result<Decision> {
        let subject = call.arg(1);
        if !subject.is_nil() {
            let file = if is_text(subject) {
                open_or_raise(call, self.access)?
            } else {
                open_file(call, 1)?
            };
            let registry = call.registry();
            call.raw_set_field(registry, self.key, c_files::handle(file))?;
        }
        call.ret1(self.get(call))
    }
}

/// The meaning of a mode of `io.open`.
#[derive(Clone, Copy)]
struct Access {
    /// `r`, `w` or `a`.
    letter: u8,
    /// Whether `+` adds the other direction.
    is_update: bool,
}

impl Access {
    const READ: Self = Self { letter: b'r', is_update: false };
    const WRITE: Self = Self { letter: b'w', is_update: false };

    fn parse(mode: &[u8]) -> Option<Self> {
        let (&letter, rest) = mode.split_first().filter(|(letter, _)| b"rwa".contains(letter))?;
        let flags = rest.strip_prefix(b"+");
        let is_valid = flags.unwrap_or(rest).iter().all(|&flag| flag == b'b');
        is_valid.then_some(Self { letter, is_update: flags.is_some() })
    }

    fn open(self, vm: &mut Vm, path: &[u8]) -> io::Result<Device> {
        let readable = self.letter == b'r' || self.is_update;
        let writable = self.letter != b'r' || self.is_update;
        let mut options = OpenOptions::new();
        options.read(readable).write(writable).create(self.letter != b'r');
        options.truncate(self.letter == b'w').append(self.letter == b'a');
        let path = platform::os_string(path);
        let mut file = vm.unlocked(|| {
            // The path may name the output itself, or a pipe that waits for the output's reader.
            flush_output();
            options.open(path)
        })?;
        if self.letter == b'a' && !self.is_update {
            // Only so that `seek` reports the end. What cannot seek needs no position.
            io::Seek::seek(&mut file, io::SeekFrom::End(0)).ok();
        }
        Ok(Device::File { file, readable, writable })
    }
}

/// Makes the handle of a device that has just been opened.
fn new_handle(call: &mut Call, device: Device) -> Result<Userdata> {
    call.commit();
    let is_read_only = matches!(device, Device::File { writable: false, .. });
    let stream = SharedStream::new(device, Buffering::Full);
    if !is_read_only {
        standard::track(&stream);
    }
    new_file(call, stream, State::Open)
}

fn return_opened(
    call: &mut Call,
    device: io::Result<Device>,
    path: Option<&[u8]>,
) -> Result<Decision> {
    match device {
        Ok(device) => new_handle(call, device).and_then(|file| call.ret1(file)),
        Err(error) => return_system_error(call, &error, path),
    }
}

/// Opens the file that argument 1 names.
fn open_or_raise(call: &mut Call, access: Access) -> Result<Userdata> {
    let path = arg_bytes(call, 1)?;
    let device = access.open(call, &path).map_err(|error| {
        let reason = platform::describe_error(&error);
        Error::message([b"cannot open file '", &path[..], b"' (", reason.as_bytes(), b")"].concat())
    })?;
    new_handle(call, device)
}

/// `io.open(filename [, mode])`
fn open_path(call: &mut Call) -> Result<Decision> {
    let path = arg_bytes(call, 1)?;
    let access = call.opt_str(2)?.map_or(Some(Access::READ), |mode| Access::parse(mode.as_bytes()));
    let device = access.ok_or_else(|| call.arg_error(2, "invalid mode"))?.open(call, &path);
    return_opened(call, device, Some(&path))
}

/// `io.popen(command [, mode])`
fn popen(call: &mut Call) -> Result<Decision> {
    let line = arg_bytes(call, 1)?;
    let mut shell = platform::shell(&line);
    match call.opt_str(2)?.as_ref().map(Str::as_bytes) {
        None | Some(b"r") => shell.stdout(Stdio::piped()),
        Some(b"w") => shell.stdin(Stdio::piped()),
        Some(_) => return Err(call.arg_error(2, "invalid mode")),
    };
    let child = call.unlocked(|| {
        standard::flush_writers();
        shell.spawn()
    });
    return_opened(call, child.map(Device::Pipe), Some(&line))
}

/// `io.tmpfile()`
fn tmpfile(call: &mut Call) -> Result<Decision> {
    let file = call.unlocked(platform::temporary_file);
    return_opened(
        call,
        file.map(|file| Device::File { file, readable: true, writable: true }),
        None,
    )
}

/// `io.close([file])`
fn close(call: &mut Call) -> Result<Decision> {
    if call.top() == 0 {
        let output = OUTPUT.get(call);
        call.push(output)?;
    }
    let file = open_file(call, 1)?;
    file::close(call, file)
}

/// `io.lines([filename, ...])`
fn lines(call: &mut Call) -> Result<Decision> {
    let top = call.top().max(1);
    call.commit();
    call.set_top(top)?;
    if call.arg(1).is_nil() {
        let input = INPUT.get(call);
        call.set_slot(1, input);
        open_file(call, 1)?;
        let iterator = line_iterator(call, false)?;
        return call.ret1(iterator);
    }
    let file = open_or_raise(call, Access::READ)?.into();
    call.set_slot(1, file);
    let iterator = line_iterator(call, true)?;
    call.ret([iterator, Value::NIL, Value::NIL, file])
}

/// `io.type(object)`
fn type_of(call: &mut Call) -> Result<Decision> {
    let value = call.arg_any(1)?;
    match as_file(call, value)? {
        Some(file) if File::of(&file).is_closed() => return_text(call, b"closed file"),
        Some(_) => return_text(call, b"file"),
        None => call.ret1(Value::NIL),
    }
}
