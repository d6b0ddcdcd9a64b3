//! Streams: connections, pipes, files and standard input.

mod buffer;
mod file;
mod read;
mod stdin;
mod write;

use std::cell::RefCell;
use std::io;
use std::net::SocketAddr;
use std::pin::Pin;
use std::rc::Rc;
use std::task::{Context, Poll, ready};

use buffer::{Buffer, Scanner};
use ciranda_vm::{Call, Decision, Native, Result, Userdata, Value, Vm};
pub(super) use file::File;
use read::{LINES, READ, READ_SOME};
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::TcpStream;
use tokio::process::{ChildStderr, ChildStdin, ChildStdout};
use write::{Output, SHUTDOWN, WRITE};

use super::readiness::Readiness;
use super::{closed, return_address, return_failure};
use crate::class::{Class, data, holding};

/// What a stream holds outside the heap, besides its buffers.
const STREAM_BYTES: usize = 768;

static CLOSE: Native = Native::new("close", close);
static ADDRESS: Native = Native::new("address", |call| address(call, TcpStream::local_addr));
static PEER: Native = Native::new("peer", |call| address(call, TcpStream::peer_addr));
static STREAM: Class = Class {
    name: "stream",
    methods: &[&READ, &READ_SOME, &LINES, &WRITE, &SHUTDOWN, &CLOSE, &ADDRESS, &PEER],
    metamethods: &[("__close", &CLOSE)],
};

pub(super) enum Device {
    Tcp(TcpStream),
    #[cfg(unix)]
    Unix(tokio::net::UnixStream),
    ChildInput(ChildStdin),
    ChildOutput(ChildStdout),
    ChildErrors(ChildStderr),
    File(File),
    /// Its bytes are in the buffer of `io.stdin`.
    StandardInput,
    Closed,
}

impl Device {
    fn poll_read(&mut self, context: &mut Context, into: &mut ReadBuf) -> Poll<io::Result<()>> {
        // tokio's `poll_read` takes a short read to mean that no more has come. But on a socket, a read
        // also stops at urgent data and at a passed descriptor.
        macro_rules! read_socket {
            ($socket:expr) => {
                loop {
                    ready!($socket.poll_read_ready(context))?;
                    match $socket.try_read_buf(into) {
                        Err(error) if error.kind() == io::ErrorKind::WouldBlock => {}
                        outcome => break Poll::Ready(outcome.map(drop)),
                    }
                }
            };
        }
        match self {
            Device::Tcp(socket) => read_socket!(socket),
            #[cfg(unix)]
            Device::Unix(socket) => read_socket!(socket),
            Device::ChildOutput(pipe) => Pin::new(pipe).poll_read(context, into),
            Device::ChildErrors(pipe) => Pin::new(pipe).poll_read(context, into),
            Device::File(file) if !file.is_writable => file.poll_read(context, into),
            Device::ChildInput(_) | Device::File(_) | Device::StandardInput => {
                Poll::Ready(Err(io::Error::other("the stream is not readable")))
            }
            Device::Closed => Poll::Ready(Err(closed())),
        }
    }

    fn writer(&mut self) -> io::Result<Pin<&mut (dyn AsyncWrite + Send)>> {
        match self {
            Device::Tcp(socket) => Ok(Pin::<&mut TcpStream>::new(socket)),
            #[cfg(unix)]
            Device::Unix(socket) => Ok(Pin::<&mut tokio::net::UnixStream>::new(socket)),
            Device::ChildInput(pipe) => Ok(Pin::<&mut ChildStdin>::new(pipe)),
            Device::File(file) if file.is_writable => Ok(Pin::<&mut File>::new(file)),
            Device::Closed => Err(closed()),
            _ => Err(io::Error::other("the stream is not writable")),
        }
    }
}

struct Stream {
    device: RefCell<Device>,
    input: RefCell<Buffer>,
    scanner: RefCell<Scanner>,
    output: Rc<RefCell<Output>>,
    readiness: Readiness,
}

pub(super) fn new(vm: &mut Vm, device: Device) -> Result<Userdata> {
    let stream = Stream {
        device: device.into(),
        input: RefCell::default(),
        scanner: RefCell::default(),
        output: Rc::default(),
        readiness: Readiness::default(),
    };
    let object = STREAM.instance(vm, stream, 0)?;
    account(vm, object)?;
    Ok(object)
}

fn account(vm: &mut Vm, object: Userdata) -> Result<()> {
    let stream = data::<Stream>(&object);
    let buffers = stream.input.borrow().capacity() + stream.output.borrow().bytes;
    vm.set_external_bytes(object, STREAM_BYTES + buffers)
}

/// `s:close()`
fn close(call: &mut Call) -> Result<Decision> {
    let object = STREAM.this::<Stream>(call)?;
    let outcome = match data::<Stream>(&object).device.replace(Device::Closed) {
        Device::File(file) => file.close(),
        _ => Ok(()),
    };
    close_object(call, object);
    match outcome {
        Ok(()) => call.ret1(true),
        Err(error) => return_failure(call, &error, None),
    }
}

pub(super) fn close_object(vm: &mut Vm, object: Userdata) {
    let stream = data::<Stream>(&object);
    stream.device.replace(Device::Closed);
    stream.input.take();
    stream.scanner.take();
    stream.output.borrow_mut().clear();
    stream.readiness.wake_all();
    // The buffers have shrunk.
    let _ = account(vm, object);
}

/// `s:address()` and `s:peer()`
fn address(call: &mut Call, ask: fn(&TcpStream) -> io::Result<SocketAddr>) -> Result<Decision> {
    let object = STREAM.this::<Stream>(call)?;
    let address = match &*data::<Stream>(&object).device.borrow() {
        Device::Tcp(socket) => ask(socket),
        Device::Closed => Err(closed()),
        #[cfg(unix)]
        Device::Unix(_) => Err(io::Error::other("a Unix socket has no host or port")),
        _ => Err(io::Error::other("the stream is not a socket")),
    };
    return_address(call, address)
}

#[cfg(unix)]
pub(super) type Descriptor = std::os::fd::OwnedFd;
#[cfg(windows)]
pub(super) type Descriptor = std::os::windows::io::OwnedHandle;

/// `value`, if it is an open file or pipe that a child could read, or else write.
pub(super) fn for_child(value: Value, is_input: bool) -> Option<Userdata> {
    holding::<Stream>(value).filter(|object| match &*data::<Stream>(object).device.borrow() {
        Device::File(file) => file.is_writable != is_input,
        Device::ChildInput(_) => !is_input,
        Device::ChildOutput(_) | Device::ChildErrors(_) => is_input,
        _ => false,
    })
}

/// A descriptor for a child. A file stays open. A pipe is closed, so that its other end sees the
/// child's end.
pub(super) fn hand_over(vm: &mut Vm, object: Userdata) -> io::Result<Descriptor> {
    let stream = data::<Stream>(&object);
    let is_busy = matches!(&*stream.device.borrow(), Device::File(file) if file.is_busy());
    if is_busy || !stream.input.borrow().bytes().is_empty() || stream.output.borrow().bytes > 0 {
        return Err(io::Error::other("a stream for the child has bytes in its buffer"));
    }
    if let Device::File(file) = &*stream.device.borrow() {
        return file.duplicate().map(Descriptor::from);
    }
    let device = stream.device.replace(Device::Closed);
    close_object(vm, object);
    macro_rules! descriptor {
        ($pipe:expr) => {{
            #[cfg(unix)]
            return $pipe.into_owned_fd();
            #[cfg(windows)]
            return $pipe.into_owned_handle();
        }};
    }
    match device {
        Device::ChildInput(pipe) => descriptor!(pipe),
        Device::ChildOutput(pipe) => descriptor!(pipe),
        Device::ChildErrors(pipe) => descriptor!(pipe),
        _ => Err(closed()),
    }
}
