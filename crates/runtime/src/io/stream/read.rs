//! Reading from a stream.

use std::cell::RefMut;
use std::io;
use std::mem::MaybeUninit;
use std::task::Context;

use ciranda_stdlib::StandardInput;
use ciranda_stdlib::formats::Format;
use ciranda_vm::limits::BYTES_PER_FUEL;
use ciranda_vm::{Call, Decision, Error, Native, Result, Then, Userdata, Value};
use tokio::io::ReadBuf;

use super::buffer::{Buffer, Found, Missing};
use super::{Device, STREAM, Stream, account, stdin};
use crate::class::data;
use crate::io::readiness::{self, Attempt};
use crate::io::return_failure;

/// The most that one read of the system takes.
const READ_SIZE: usize = 16 << 10;

/// The most formats in one `read`.
const MAX_FORMATS: usize = 250;

pub(super) static READ: Native = Native::new("read", read);
pub(super) static READ_SOME: Native = Native::new("read_some", read_some);
pub(super) static LINES: Native = Native::new("lines", lines);

/// The bytes that a stream has received and not yet handed out.
enum Received<'a> {
    Own(RefMut<'a, Buffer>),
    Standard(StandardInput),
}

impl Received<'_> {
    fn bytes(&self) -> &[u8] {
        match self {
            Self::Own(buffer) => buffer.bytes(),
            Self::Standard(input) => input.bytes(),
        }
    }

    fn consume(&mut self, count: usize) {
        match self {
            Self::Own(buffer) => buffer.consume(count),
            Self::Standard(input) => input.consume(count),
        }
    }
}

impl Stream {
    /// A safe point.
    fn received(&self, call: &mut Call) -> Received<'_> {
        if !matches!(*self.device.borrow(), Device::StandardInput) {
            return Received::Own(self.input.borrow_mut());
        }
        // `io.read` may have taken some of the bytes since the last search.
        self.scanner.borrow_mut().searched = 0..0;
        Received::Standard(StandardInput::lock(call))
    }
}

/// `s:read(...)`
fn read(call: &mut Call) -> Result<Decision> {
    let object = STREAM.this::<Stream>(call)?;
    let stream = data::<Stream>(&object);
    readiness::begin(call)?;
    // The buffer may hold thousands of lines.
    if let Some(step) = readiness::yield_if_due(call)? {
        return Ok(step);
    }
    let arguments = call.top();
    if arguments > 1 + MAX_FORMATS {
        return Err(call.arg_error(2 + MAX_FORMATS, "too many arguments"));
    }
    loop {
        let received = stream.received(call);
        match each_format(call, stream, received.bytes(), |_, _| Ok(()))? {
            Ok(_) => {
                take_formats(call, object, received)?;
                return call.ret_from(arguments + 1);
            }
            Err(Missing::TooLong(problem)) => {
                return return_failure(call, &io::Error::other(problem), None);
            }
            Err(Missing::MoreBytes) => match fill(call, object, received)? {
                Attempt::Done(Ok(_)) => {}
                Attempt::Done(Err(error)) => return return_failure(call, &error, None),
                Attempt::Suspended(step) => return Ok(step),
            },
        }
    }
}

/// `s:read_some()`
fn read_some(call: &mut Call) -> Result<Decision> {
    let object = STREAM.this::<Stream>(call)?;
    let stream = data::<Stream>(&object);
    readiness::begin(call)?;
    loop {
        let mut received = stream.received(call);
        let count = received.bytes().len();
        if count > 0 || stream.scanner.borrow().has_ended {
            call.charge(count / BYTES_PER_FUEL);
            call.make_room(count)?;
            let text = (count > 0).then(|| call.string(received.bytes())).transpose()?;
            received.consume(count);
            stream.scanner.take();
            return call.ret1(text);
        }
        match fill(call, object, received)? {
            Attempt::Done(Ok(_)) => {}
            Attempt::Done(Err(error)) => return return_failure(call, &error, None),
            Attempt::Suspended(step) => return Ok(step),
        }
    }
}

/// Finds each format of the arguments in turn, and returns how many bytes they cover.
fn each_format(
    call: &mut Call,
    stream: &Stream,
    bytes: &[u8],
    mut visit: impl FnMut(&mut Call, &Found) -> Result<()>,
) -> Result<std::result::Result<usize, Missing>> {
    let (mut position, last) = (0, call.top());
    for n in 2..=last.max(2) {
        let format = if n > last { Format::DEFAULT } else { Format::from_arg(call, n)? };
        let before = position;
        let found = stream.scanner.borrow_mut().find(bytes, format, &mut position);
        call.charge(1 + (position - before) / BYTES_PER_FUEL);
        match found {
            Ok(found) => {
                visit(call, &found)?;
                if matches!(found, Found::Nothing) {
                    break;
                }
            }
            Err(missing) => return Ok(Err(missing)),
        }
    }
    Ok(Ok(position))
}

/// Pushes the results of the formats, and only then consumes their bytes.
fn take_formats(call: &mut Call, object: Userdata, mut received: Received) -> Result<()> {
    let (stream, bytes) = (data::<Stream>(&object), received.bytes());
    let covered = each_format(call, stream, bytes, |call, found| match found {
        Found::Text(range) => {
            call.make_room(range.len())?;
            let text = call.string(&bytes[range.clone()])?;
            call.push(text)
        }
        Found::Number(number) => call.push(*number),
        Found::Nothing => call.push(Value::NIL),
    })?;
    received.consume(covered.unwrap_or(0));
    drop(received);
    // A terminal can go on after an end.
    stream.scanner.take();
    // The buffer has not grown, so this can only repeat what the next allocation will say.
    let _ = account(call, object);
    Ok(())
}

/// Reads from the system once.
fn fill(call: &mut Call, object: Userdata, received: Received) -> Result<Attempt<usize>> {
    let stream = data::<Stream>(&object);
    let attempt = match received {
        Received::Standard(mut input) => {
            call.make_room(input.bytes().len() + READ_SIZE)?;
            stream
                .readiness
                .attempt(call, "to read", |context| stdin::poll_fill(&mut input, context))?
        }
        Received::Own(mut buffer) => {
            call.make_room(buffer.growth(READ_SIZE))?;
            // Reading to the stack keeps the buffers of idle connections small.
            let mut space = [MaybeUninit::uninit(); READ_SIZE];
            let mut arrived = ReadBuf::uninit(&mut space);
            let attempt = stream.readiness.attempt(call, "to read", |context: &mut Context| {
                let read = stream.device.borrow_mut().poll_read(context, &mut arrived);
                read.map_ok(|()| arrived.filled().len())
            })?;
            buffer.reserve(arrived.filled().len())?;
            buffer.append(arrived.filled());
            attempt
        }
    };
    if let Attempt::Done(Ok(count)) = attempt {
        stream.scanner.borrow_mut().has_ended = count == 0;
        account(call, object)?;
    }
    Ok(attempt)
}

/// `s:lines(format)`
fn lines(call: &mut Call) -> Result<Decision> {
    static NEXT: Native = Native::new("lines iterator", next).opaque();
    fn next(call: &mut Call) -> Result<Decision> {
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
