//! Streams: TCP connections, pipes and standard input.

mod buffer;
mod read;
mod write;

use std::cell::{Cell, RefCell};
use std::io;
use std::net::SocketAddr;
use std::pin::Pin;
use std::task::{Context, Poll};

use buffer::{Buffer, Input};
use ciranda_vm::{Call, Native, Result, Step, Userdata, Vm};
use read::{LINES, READ};
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::TcpStream;
use write::{SHUTDOWN, WRITE};

use super::watchers::Watchers;
use super::{closed, return_address};
use crate::modules::{Class, data};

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
    Closed,
}

impl Device {
    fn poll_read(&mut self, context: &mut Context, into: &mut ReadBuf) -> Poll<io::Result<()>> {
        match self {
            Device::Tcp(socket) => Pin::new(socket).poll_read(context, into),
            Device::Source(source) => source.as_mut().poll_read(context, into),
            Device::Sink(_) => Poll::Ready(Err(io::Error::other("the stream is not readable"))),
            Device::Closed => Poll::Ready(Err(closed())),
        }
    }

    fn writer(&mut self) -> io::Result<Pin<&mut (dyn AsyncWrite + Send)>> {
        match self {
            Device::Tcp(socket) => Ok(Pin::<&mut TcpStream>::new(socket)),
            Device::Sink(sink) => Ok(sink.as_mut()),
            Device::Source(_) => Err(io::Error::other("the stream is not writable")),
            Device::Closed => Err(closed()),
        }
    }
}

struct Stream {
    device: RefCell<Device>,
    input: RefCell<Input>,
    output: RefCell<Buffer>,
    /// How many bytes have left `output`.
    sent: Cell<i64>,
    /// Why bytes were dropped from `output`. No write can succeed after that.
    broken: RefCell<Option<io::Error>>,
    watchers: Watchers,
}

pub(super) fn new(vm: &mut Vm, device: Device) -> Result<Userdata> {
    let stream = Stream {
        device: device.into(),
        input: RefCell::default(),
        output: RefCell::default(),
        sent: Cell::new(0),
        broken: RefCell::new(None),
        watchers: Watchers::default(),
    };
    let object = STREAM.instance(vm, stream, 0)?;
    account(vm, object)?;
    Ok(object)
}

fn account(vm: &mut Vm, object: Userdata) -> Result<()> {
    let stream = data::<Stream>(&object);
    let buffers = stream.input.borrow().buffer.capacity() + stream.output.borrow().capacity();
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
    stream.output.take();
    stream.watchers.wake_all();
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
