//! Streams: TCP connections, pipes and standard input.
//!
//! A write joins the stream's output whole, then its task sends until its last byte has gone. So
//! writes never interleave, and any writer may send the bytes of an earlier one.

use std::cell::{Cell, RefCell};
use std::io;
use std::mem::MaybeUninit;
use std::net::SocketAddr;
use std::pin::Pin;
use std::task::{Context, Poll};

use ciranda_stdlib::formats::Format;
use ciranda_vm::limits::BYTES_PER_FUEL;
use ciranda_vm::{Call, Error, Native, Result, Step, Then, Userdata, Value, Vm};
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::TcpStream;

use super::buffer::{Buffer, Found, Input, Missing};
use super::net::return_address;
use super::watchers::{self, Attempt, Watchers};
use super::{closed, return_failure};
use crate::modules::{Class, data};

/// The most that one read of the system takes.
const READ_SIZE: usize = 16 << 10;

/// What a stream holds outside the heap, besides its buffers.
const STREAM_BYTES: usize = 768;

/// The most formats in one `read`.
const MAX_FORMATS: usize = 250;

static READ: Native = Native::new("read", read);
static LINES: Native = Native::new("lines", lines);
static WRITE: Native = Native::new("write", write).opaque();
static SHUTDOWN: Native = Native::new("shutdown", shutdown);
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

/// `s:read(...)`
fn read(call: &mut Call) -> Result<Step> {
    let object = STREAM.this::<Stream>(call)?;
    let stream = data::<Stream>(&object);
    watchers::begin(call)?;
    let arguments = call.top();
    if arguments > 1 + MAX_FORMATS {
        return Err(call.arg_error(2 + MAX_FORMATS, "too many arguments"));
    }
    loop {
        match has_formats(call, stream)? {
            Ok(()) => {
                take_formats(call, object)?;
                return call.ret_from(arguments + 1);
            }
            Err(Missing::TooLong(problem)) => {
                return return_failure(call, &io::Error::other(problem), None);
            }
            Err(Missing::MoreBytes) => match fill(call, object)? {
                Attempt::Done(Ok(())) => {}
                Attempt::Done(Err(error)) => return return_failure(call, &error, None),
                Attempt::Parked(step) => return Ok(step),
            },
        }
    }
}

/// Finds each format of the arguments in turn, and returns how many bytes they cover.
fn each_format(
    call: &mut Call,
    input: &mut Input,
    mut visit: impl FnMut(&mut Call, &Input, &Found) -> Result<()>,
) -> Result<std::result::Result<usize, Missing>> {
    let (mut position, last) = (0, call.top());
    for n in 2..=last.max(2) {
        let format = if n > last { Format::DEFAULT } else { Format::from_arg(call, n)? };
        let before = position;
        let found = input.find(format, &mut position);
        call.charge(1 + (position - before) / BYTES_PER_FUEL);
        match found {
            Ok(found) => {
                visit(call, input, &found)?;
                if matches!(found, Found::Nothing) {
                    break;
                }
            }
            Err(missing) => return Ok(Err(missing)),
        }
    }
    Ok(Ok(position))
}

fn has_formats(call: &mut Call, stream: &Stream) -> Result<std::result::Result<(), Missing>> {
    Ok(each_format(call, &mut stream.input.borrow_mut(), |_, _, _| Ok(()))?.map(drop))
}

/// Pushes the results of the formats, and only then consumes their bytes.
fn take_formats(call: &mut Call, object: Userdata) -> Result<()> {
    let mut input = data::<Stream>(&object).input.borrow_mut();
    let covered = each_format(call, &mut input, |call, input, found| match found {
        Found::Text(range) => {
            call.make_room(range.len())?;
            let text = call.string(&input.buffer.bytes()[range.clone()])?;
            call.push(text)
        }
        Found::Number(number) => call.push(*number),
        Found::Nothing => call.push(Value::NIL),
    })?;
    input.consume(covered.unwrap_or(0));
    drop(input);
    // The buffer has not grown, so this can only repeat what the next allocation will say.
    let _ = account(call, object);
    Ok(())
}

/// Reads from the system once.
fn fill(call: &mut Call, object: Userdata) -> Result<Attempt<()>> {
    let stream = data::<Stream>(&object);
    let growth = stream.input.borrow().buffer.growth(READ_SIZE);
    call.make_room(growth)?;
    // Reading to the stack keeps the buffers of idle connections small.
    let mut space = [MaybeUninit::uninit(); READ_SIZE];
    let mut arrived = ReadBuf::uninit(&mut space);
    let poll = |context: &mut Context| stream.device.borrow_mut().poll_read(context, &mut arrived);
    let attempt = stream.watchers.attempt(call, "to read", poll)?;
    if let Attempt::Done(Ok(())) = attempt {
        let mut input = stream.input.borrow_mut();
        input.has_ended = arrived.filled().is_empty();
        input.buffer.reserve(arrived.filled().len())?;
        input.buffer.append(arrived.filled());
        drop(input);
        account(call, object)?;
    }
    Ok(attempt)
}

/// `s:lines(format)`
fn lines(call: &mut Call) -> Result<Step> {
    static NEXT: Native = Native::new("lines iterator", next).opaque();
    fn next(call: &mut Call) -> Result<Step> {
        if call.step() == 0 {
            let arguments = [call.upvalue(0), call.upvalue(1)];
            return call.request((&READ).into(), arguments, Then::step(1));
        }
        let first = call.results_at();
        match call.slot(first + 1).as_str() {
            Some(problem) => Err(Error::message(problem.as_bytes())),
            None => call.ret_from(first),
        }
    }

    let object = STREAM.this::<Stream>(call)?;
    let format = match call.arg(2) {
        format if format.is_nil() => call.string(b"l")?.into(),
        format => Format::from_arg(call, 2).map(|_| format)?,
    };
    let iterator = call.native_closure(&NEXT, &[object.into(), format])?;
    call.ret1(iterator)
}

/// `s:write(...)`. Its second slot becomes the value that `sent` must reach.
fn write(call: &mut Call) -> Result<Step> {
    let object = STREAM.this::<Stream>(call)?;
    let stream = data::<Stream>(&object);
    watchers::begin(call)?;
    if call.step() == 0 {
        if let Some(error) = stream.write_failure() {
            return return_failure(call, &error, None);
        }
        queue_arguments(call, object)?;
        call.truncate(1);
        call.push(stream.end_of_output())?;
    }
    let goal = call.slot(2).as_int().unwrap_or(0);
    match send(call, object, goal)? {
        Attempt::Done(Ok(())) => call.ret1(object),
        Attempt::Done(Err(error)) => return_failure(call, &error, None),
        Attempt::Parked(step) => Ok(step),
    }
}

fn queue_arguments(call: &mut Call, object: Userdata) -> Result<()> {
    let mut total = 0_usize;
    for n in 2..=call.top() {
        let text = call.arg_str(n)?;
        call.set_slot(n, text.into());
        total = total.saturating_add(text.len());
    }
    let mut output = data::<Stream>(&object).output.borrow_mut();
    call.make_room(output.growth(total))?;
    output.reserve(total)?;
    call.commit();
    call.charge(total / BYTES_PER_FUEL);
    call.slots()[1..]
        .iter()
        .filter_map(|text| text.as_str())
        .for_each(|text| output.append(text.as_bytes()));
    drop(output);
    account(call, object)
}

impl Stream {
    fn end_of_output(&self) -> i64 {
        self.sent.get() + self.output.borrow().bytes().len() as i64
    }

    fn write_failure(&self) -> Option<io::Error> {
        self.device.borrow_mut().writer().err().or_else(|| {
            let broken = self.broken.borrow();
            let error = broken.as_ref()?;
            Some(
                error
                    .raw_os_error()
                    .map_or_else(|| error.kind().into(), io::Error::from_raw_os_error),
            )
        })
    }
}

/// Sends output until `sent` reaches `goal`.
fn send(call: &mut Call, object: Userdata, goal: i64) -> Result<Attempt<()>> {
    let stream = data::<Stream>(&object);
    while stream.sent.get() < goal {
        if let Some(error) = stream.write_failure() {
            return Ok(Attempt::Done(Err(error)));
        }
        let attempt = stream.watchers.attempt(call, "to write", |context| {
            stream.device.borrow_mut().writer()?.poll_write(context, stream.output.borrow().bytes())
        })?;
        match attempt {
            Attempt::Done(Ok(0)) => {
                drop(stream.broken.replace(Some(io::ErrorKind::WriteZero.into())))
            }
            Attempt::Done(Ok(count)) => {
                stream.output.borrow_mut().consume(count);
                stream.sent.set(stream.sent.get() + count as i64);
            }
            Attempt::Done(Err(error)) => {
                drop((stream.broken.replace(Some(error)), stream.output.take()))
            }
            Attempt::Parked(step) => return Ok(Attempt::Parked(step)),
        }
        // The buffer has not grown.
        let _ = account(call, object);
    }
    Ok(Attempt::Done(Ok(())))
}

/// `s:shutdown()`
fn shutdown(call: &mut Call) -> Result<Step> {
    let object = STREAM.this::<Stream>(call)?;
    let stream = data::<Stream>(&object);
    watchers::begin(call)?;
    let attempt = match send(call, object, stream.end_of_output())? {
        Attempt::Done(Ok(())) => stream.watchers.attempt(call, "to write", |context| {
            stream.device.borrow_mut().writer()?.poll_shutdown(context)
        })?,
        unsent => unsent,
    };
    match attempt {
        // Only closing ends a pipe.
        Attempt::Done(Ok(())) if matches!(*stream.device.borrow(), Device::Sink(_)) => close(call),
        Attempt::Done(Ok(())) => call.ret1(true),
        Attempt::Done(Err(error)) => return_failure(call, &error, None),
        Attempt::Parked(step) => Ok(step),
    }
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
