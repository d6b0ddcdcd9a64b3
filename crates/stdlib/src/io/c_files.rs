//! Files and standard streams that are shared with C code.

use std::any::Any;
use std::io::SeekFrom;
use std::rc::Rc;
use std::sync::Arc;

use ciranda_vm::{Call, Decision, Result, Then, Userdata, Value, Vm};

use super::file::{File, State};
use super::input::INPUT;
use super::standard;
use super::stream::{Buffering, Device, SharedStream};
use crate::c_interface::{CFile, CStream, c_interface};
use crate::host;

/// Replaces the standard input of the VM that has it.
struct CInput(Arc<SharedStream>);

/// Makes `io.stdin` read through C's `stdin`. It must come before `io` is opened.
pub fn share_input_with_c(vm: &mut Vm, input: Box<dyn CFile>) {
    let device = Device::C { file: input, is_command: false };
    vm.set_data(CInput(SharedStream::new(device, Buffering::Full)));
}

/// The stream from which the scripts of `vm` read standard input.
pub(super) fn standard_input(vm: &Vm) -> Arc<SharedStream> {
    vm.data().map_or(&*INPUT, |CInput(input)| input).clone()
}

/// If the VM prints to standard output, makes it do so through C's `stdout`, in order with C code.
/// Unless it `is_left_to_c` when to write that out, the VM goes on deciding.
pub fn share_output_with_c(vm: &mut Vm, output: Box<dyn CFile>, is_left_to_c: bool) {
    let shared = host::services(vm).output.clone();
    let mut stream = shared.wait();
    if let Device::Output | Device::CommandOutput = stream.device {
        stream.flush().ok();
        let is_command = matches!(stream.device, Device::CommandOutput);
        stream.device = Device::C { file: output, is_command };
        if is_left_to_c {
            stream.buffering = Buffering::Full;
            standard::track(&shared);
        }
    }
}

/// A file that stands, for one operation, for a userdata that C code has made as a file.
pub(super) fn stand_in(vm: &mut Vm, userdata: Userdata) -> Result<Option<Userdata>> {
    let (device, state) = match c_interface(vm).and_then(|it| (it.stream_of)(vm, userdata)) {
        Some(CStream::Open(file)) => (Device::C { file, is_command: false }, State::Open),
        Some(CStream::Closed) => (Device::Closed, State::Closed),
        None => return Ok(None),
    };
    let file = vm.userdata(File::new(SharedStream::new(device, Buffering::Full), state), 1)?;
    vm.set_userdata_slot(file, 0, userdata.into());
    Ok(Some(file))
}

/// What scripts have for `file`: itself, or the userdata that it stands for.
pub(super) fn handle(file: Userdata) -> Value {
    file.slot(0).unwrap_or(file.into())
}

/// Has C code close the userdata that `file` stands for, if there is one.
pub(super) fn request_close(call: &mut Call, file: Userdata) -> Option<Result<Decision>> {
    let userdata = file.slot(0)?.as_userdata()?;
    call.commit();
    let closer = (c_interface(call)?.take_closer)(call, userdata);
    call.truncate(0);
    Some(call.request(closer, [userdata.into()], Then::RETURN.no_yield()))
}

/// What C code has been given for a file of the library's own.
pub trait CView: Any {
    /// The file is about to be closed.
    fn close(&self);

    /// Whether C code has marked it as closed.
    fn is_closed(&self) -> bool;
}

/// What lies under a file, for making a [`CView`] of it.
#[derive(Clone, Copy)]
#[allow(missing_docs)]
pub enum Underlying {
    Input,
    Output,
    Errors,
    /// A file or a pipe, with the mode that it is open in.
    Descriptor(i32, &'static std::ffi::CStr),
    /// It is closed, or is nothing that C could use.
    Nothing,
}

/// The view of `userdata` if it is a file, which `make` makes the first time. What the library has
/// buffered is first handed to the system, so that C code finds the file as scripts have left it.
pub fn c_view(
    userdata: Userdata,
    make: impl FnOnce(Underlying) -> Rc<dyn CView>,
) -> Option<Rc<dyn CView>> {
    let file = userdata.get::<File>()?;
    let shared = file.stream();
    let mut stream = shared.wait();
    // What cannot seek keeps the bytes that were read ahead.
    let _ = if stream.unread().is_empty() {
        stream.flush()
    } else {
        stream.seek(SeekFrom::Current(0)).map(drop)
    };
    Some(file.c_view.get_or_init(|| make(underlying(&stream.device))).clone())
}

fn underlying(device: &Device) -> Underlying {
    #[cfg(unix)]
    use std::{os::fd::AsRawFd, process::Child};
    match device {
        Device::Input => Underlying::Input,
        Device::Output | Device::CommandOutput => Underlying::Output,
        Device::C { file, .. } if file.is_input() => Underlying::Input,
        Device::C { .. } => Underlying::Output,
        Device::Errors => Underlying::Errors,
        #[cfg(unix)]
        Device::File { file, readable, writable } => Underlying::Descriptor(
            file.as_raw_fd(),
            [c"w", c"r", c"r+"][usize::from(*readable) + usize::from(*readable && *writable)],
        ),
        #[cfg(unix)]
        Device::Pipe(Child { stdout: Some(pipe), .. }) => {
            Underlying::Descriptor(pipe.as_raw_fd(), c"r")
        }
        #[cfg(unix)]
        Device::Pipe(Child { stdin: Some(pipe), .. }) => {
            Underlying::Descriptor(pipe.as_raw_fd(), c"w")
        }
        _ => Underlying::Nothing,
    }
}
