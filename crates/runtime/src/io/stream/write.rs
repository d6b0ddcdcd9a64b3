//! Writing to a stream.
//!
//! A write joins the stream's output whole, then its task sends until its last byte has gone. So
//! writes never interleave, and any writer may send the bytes of an earlier one.

use std::io;

use ciranda_vm::limits::BYTES_PER_FUEL;
use ciranda_vm::{Call, Native, Result, Step, Userdata};

use super::{Device, STREAM, Stream, account, close};
use crate::io::return_failure;
use crate::io::watchers::{self, Attempt};
use crate::modules::data;

pub(super) static WRITE: Native = Native::new("write", write).opaque();
pub(super) static SHUTDOWN: Native = Native::new("shutdown", shutdown);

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
                stream.broken.replace(Some(io::ErrorKind::WriteZero.into()));
            }
            Attempt::Done(Ok(count)) => {
                stream.output.borrow_mut().consume(count);
                stream.sent.set(stream.sent.get() + count as i64);
            }
            Attempt::Done(Err(error)) => {
                stream.broken.replace(Some(error));
                stream.output.take();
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
