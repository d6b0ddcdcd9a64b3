//! Streams: TCP connections, pipes and standard input.

mod buffer;
mod read;
mod stdin;
mod write;

use std::cell::RefCell;
use std::io;
use std::net::SocketAddr;
use std::pin::Pin;
use std::rc::Rc;
use std::task::{Context, Poll};

use buffer::{Buffer, Scanner};
use ciranda_vm::{Call, Native, Result, Step, Userdata, Vm};
use read::{LINES, READ};
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::TcpStream;
use write::{Output, SHUTDOWN, WRITE};

use super::readiness::Readiness;
use super::{closed, return_address};
use crate::class::{Class, data};

/// What a stream holds outside the heap, besides its buffers.
const STREAM_BYTES: usize = 768;

static CLOSE: Native = Native::new("close", close);
static ADDRESS: Native = Native::new("address", |call| address(call, TcpStream::local_addr));
static PEER: Native = Native::new("peer", |call| address(call, TcpStream::peer_addr));
static STREAM: Class = Class {
    name: "stream",
    methods: &[&READ, &LINES, &WRITE, &SHUTDOWN, &CLOSE, &ADDRESS, &PEER],
    metamethods: &[("__close", &CLOSE)],
};

pub(super) enum Device {
    Tcp(TcpStream),
    Source(Pin<Box<dyn AsyncRead + Send>>),
    Sink(Pin<Box<dyn AsyncWrite + Send>>),
    /// Its bytes are in the buffer of `io.stdin`.
    StandardInput,
    Closed,
}

impl Device {
    fn poll_read(&mut self, context: &mut Context, into: &mut ReadBuf) -> Poll<io::Result<()>> {
        match self {
            Device::Tcp(socket) => Pin::new(socket).poll_read(context, into),
            Device::Source(source) => source.as_mut().poll_read(context, into),
            Device::Sink(_) | Device::StandardInput => {
                Poll::Ready(Err(io::Error::other("the stream is not readable")))
            }
            Device::Closed => Poll::Ready(Err(closed())),
        }
    }

    fn writer(&mut self) -> io::Result<Pin<&mut (dyn AsyncWrite + Send)>> {
        match self {
            Device::Tcp(socket) => Ok(Pin::<&mut TcpStream>::new(socket)),
            Device::Sink(sink) => Ok(sink.as_mut()),
            Device::Source(_) | Device::StandardInput => {
                Err(io::Error::other("the stream is not writable"))
            }
            Device::Closed => Err(closed()),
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
fn close(call: &mut Call) -> Result<Step> {
    let object = STREAM.this::<Stream>(call)?;
    close_object(call, object);
    call.ret1(true)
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
fn address(call: &mut Call, ask: fn(&TcpStream) -> io::Result<SocketAddr>) -> Result<Step> {
    let object = STREAM.this::<Stream>(call)?;
    let address = match &*data::<Stream>(&object).device.borrow() {
        Device::Tcp(socket) => ask(socket),
        Device::Closed => Err(closed()),
        _ => Err(io::Error::other("the stream is not a socket")),
    };
    return_address(call, address)
}
