//! Reading from a stream.

use std::io;
use std::mem::MaybeUninit;
use std::task::Context;

use ciranda_stdlib::formats::Format;
use ciranda_vm::limits::BYTES_PER_FUEL;
use ciranda_vm::{Call, Error, Native, Result, Step, Then, Userdata, Value};
use tokio::io::ReadBuf;

use super::buffer::{Found, Input, Missing};
use super::{STREAM, Stream, account};
use crate::io::return_failure;
use crate::io::watchers::{self, Attempt};
use crate::modules::data;

/// The most that one read of the system takes.
const READ_SIZE: usize = 16 << 10;

/// The most formats in one `read`.
const MAX_FORMATS: usize = 250;

pub(super) static READ: Native = Native::new("read", read);
pub(super) static LINES: Native = Native::new("lines", lines);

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
