//! Writing the values of one call to a stream.

use std::io;
use std::mem;

use ciranda_number::NumberText;
use ciranda_vm::limits::BYTES_PER_FUEL;
use ciranda_vm::{Call, Decision, Result, Str, Userdata, Vm};

use super::c_files;
use super::file::File;
use super::standard;
use super::stream::{BUFFER_SIZE, SharedStream};
use crate::fuel::charge_or_kill;
use crate::host;
use crate::support::return_system_error;

/// Collects the pieces of one call, so that a short line reaches its stream whole.
///
/// Every method that takes the VM is a safe point.
pub(crate) struct WriteBatch<'a> {
    stream: &'a SharedStream,
    text: Vec<u8>,
    /// The first failure. Later pieces are dropped.
    outcome: io::Result<()>,
}

impl<'a> WriteBatch<'a> {
    pub fn new(vm: &mut Vm, stream: &'a SharedStream) -> Self {
        Self { stream, text: mem::take(&mut host::services(vm).scratch), outcome: Ok(()) }
    }

    /// Adds the tab that comes before each of `print`'s arguments but the first.
    pub fn separate(&mut self, position: usize) {
        if position > 1 {
            self.text.push(b'\t');
        }
    }

    pub fn add(&mut self, vm: &mut Vm, bytes: &[u8]) -> Result<()> {
        vm.charge(1 + bytes.len() / BYTES_PER_FUEL);
        if self.text.len() + bytes.len() <= BUFFER_SIZE {
            self.text.extend_from_slice(bytes);
            return Ok(());
        }
        if self.outcome.is_ok() {
            let mut stream = self.stream.lock(vm);
            self.outcome = stream.write(vm, &self.text).and_then(|()| stream.write(vm, bytes));
        }
        self.text.clear();
        charge_or_kill(vm, 0)
    }

    /// Adds a string that nothing else may be keeping alive.
    pub fn add_string(&mut self, vm: &mut Vm, text: Str) -> Result<()> {
        vm.push(text)?;
        self.add(vm, text.as_bytes())?;
        vm.pop();
        Ok(())
    }

    pub fn finish(self, vm: &mut Vm) -> io::Result<()> {
        self.send(vm, false)
    }

    /// Ends the line, which a reader then sees without the script flushing.
    pub fn finish_line(mut self, vm: &mut Vm) -> io::Result<()> {
        self.text.push(b'\n');
        self.send(vm, true)
    }

    fn send(mut self, vm: &mut Vm, is_printed: bool) -> io::Result<()> {
        self.outcome?;
        let mut stream = self.stream.lock(vm);
        stream.write(vm, &self.text)?;
        if is_printed {
            standard::flush_soon(vm, &mut stream)?;
        }
        self.text.clear();
        host::services(vm).scratch = self.text;
        Ok(())
    }
}

/// Writes the arguments from `first` on, and returns the file.
pub(super) fn write_arguments(call: &mut Call, file: Userdata, first: usize) -> Result<Decision> {
    call.commit();
    let last = call.top();
    let (stream, file) = (File::of(&file).stream(), c_files::handle(file));
    call.push(file)?;
    let mut batch = WriteBatch::new(call, &stream);
    for n in first..=last {
        match (call.arg(n).as_str(), call.arg(n).as_number()) {
            (Some(text), _) => batch.add(call, text.as_bytes())?,
            (_, Some(number)) => batch.add(call, NumberText::bare(number).as_bytes())?,
            (None, None) => {
                batch.finish(call).ok();
                return Err(call.type_error(n, "string"));
            }
        }
    }
    match batch.finish(call) {
        Ok(()) => call.ret1(file),
        Err(error) => return_system_error(call, &error, None),
    }
}
