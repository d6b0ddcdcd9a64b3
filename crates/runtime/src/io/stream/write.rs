//! Writing to a stream.
//!
//! A write joins the stream's queue whole, then its task sends until its last byte has gone. So
//! writes never interleave, and any writer may send the bytes of an earlier one.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::io;
use std::rc::Rc;
use std::sync::atomic::Ordering::SeqCst;
use std::task::{Context, Poll, ready};

use ciranda_vm::limits::BYTES_PER_FUEL;
use ciranda_vm::{Call, Decision, Error, Native, Result, Userdata};

use super::{Device, STREAM, Stream, account, close};
use crate::class::data;
use crate::io::readiness::{self, Attempt};
use crate::io::return_failure;

pub(super) static WRITE: Native = Native::new("write", write).opaque();
pub(super) static SHUTDOWN: Native = Native::new("shutdown", shutdown);

/// The writes that the system has not taken yet.
#[derive(Default)]
pub(super) struct Output {
    /// By the order of their calls.
    writes: BTreeMap<i64, Vec<u8>>,
    writes_made: i64,
    /// How much of the first has gone.
    sent: usize,
    /// The number of the last write that the device has taken whole.
    last_taken: i64,
    /// Whether the last bytes that it took may still fail, as a file's do on the pool.
    is_in_doubt: bool,
    /// The number of the last write that is known to have gone whole.
    last_finished: i64,
    pub bytes: usize,
    /// Why writes were dropped. No write can succeed after that.
    failure: Option<io::Error>,
}

impl Output {
    fn advance(&mut self, count: usize) {
        self.sent += count;
        if let Some(first) =
            self.writes.first_entry().filter(|first| first.get().len() == self.sent)
        {
            self.last_taken = *first.key();
            self.bytes -= first.remove().len();
            self.sent = 0;
        }
    }

    /// Learns what has become of the bytes in doubt, or else hands the device more.
    fn poll_send(&mut self, device: &mut Device, context: &mut Context) -> Poll<io::Result<()>> {
        if self.is_in_doubt {
            ready!(device.writer()?.poll_flush(context))?;
            self.is_in_doubt = false;
        } else {
            let first = self.writes.values().next().map_or(&[][..], |bytes| &bytes[self.sent..]);
            match ready!(device.writer()?.poll_write(context, first))? {
                0 => return Poll::Ready(Err(io::ErrorKind::WriteZero.into())),
                count => self.advance(count),
            }
            self.is_in_doubt = matches!(device, Device::File(_));
        }
        if !self.is_in_doubt {
            self.last_finished = self.last_taken;
        }
        Poll::Ready(Ok(()))
    }

    /// Whether the write `number` has gone, or else all of them.
    fn has_gone(&self, number: Option<i64>) -> bool {
        match number {
            Some(number) => number <= self.last_finished,
            None => self.writes.is_empty() && !self.is_in_doubt && self.failure.is_none(),
        }
    }

    /// Drops a write whose task has been stopped, unless some of it has gone.
    fn withdraw(&mut self, number: i64) {
        if self.sent == 0
            || self.writes.first_key_value().is_some_and(|(&first, _)| first != number)
        {
            self.bytes -= self.writes.remove(&number).map_or(0, |bytes| bytes.len());
        }
    }

    pub fn clear(&mut self) {
        (self.writes, self.sent, self.bytes) = Default::default();
    }
}

/// `s:write(...)`. Its second slot becomes the number of the write.
fn write(call: &mut Call) -> Result<Decision> {
    let object = STREAM.this::<Stream>(call)?;
    let stream = data::<Stream>(&object);
    readiness::begin(call)?;
    if call.step() == 0 {
        if let Some(error) = stream.write_failure() {
            return return_failure(call, &error, None);
        }
        let Some(number) = queue_arguments(call, object)? else { return call.ret1(object) };
        call.set_slot(2, number.into());
    }
    let number = call.slot(2).as_int();
    match send(call, object, number)? {
        Attempt::Done(Ok(())) => call.ret1(object),
        Attempt::Done(Err(error)) => return_failure(call, &error, None),
        Attempt::Suspended(step) => Ok(step),
    }
}

/// Returns the number of the write, unless that is empty.
fn queue_arguments(call: &mut Call, object: Userdata) -> Result<Option<i64>> {
    let mut total = 0_usize;
    for n in 2..=call.top() {
        let text = call.arg_str(n)?;
        call.set_slot(n, text.into());
        total = total.saturating_add(text.len());
    }
    if total == 0 {
        return Ok(None);
    }
    call.make_room(total)?;
    let mut bytes = Vec::new();
    bytes.try_reserve_exact(total).map_err(|_| Error::memory())?;
    let texts = call.slots()[1..].iter().filter_map(|text| text.as_str());
    texts.for_each(|text| bytes.extend_from_slice(text.as_bytes()));
    call.commit();
    call.charge(total / BYTES_PER_FUEL);

    let output = &data::<Stream>(&object).output;
    let number = output.borrow().writes_made + 1;
    let mut queue = output.borrow_mut();
    (queue.writes_made, queue.bytes) = (number, queue.bytes + total);
    queue.writes.insert(number, bytes);
    drop(queue);
    account(call, object).inspect_err(|_| output.borrow_mut().withdraw(number))?;
    Ok(Some(number))
}

impl Stream {
    /// What a stopped task does about its write `number`. That returns whether the task may end,
    /// which it may not while bytes are on their way into a regular file.
    fn withdrawal(&self, number: Option<i64>) -> impl Fn() -> bool + 'static {
        let output = self.output.clone();
        let is_being_written = match &*self.device.borrow() {
            Device::File(file) => Some(file.is_being_written.clone()),
            _ => None,
        };
        move || {
            number.into_iter().for_each(|it| output.borrow_mut().withdraw(it));
            !is_being_written.as_ref().is_some_and(|flag| flag.load(SeqCst))
        }
    }

    fn write_failure(&self) -> Option<io::Error> {
        let copy = |error: &io::Error| {
            error.raw_os_error().map_or_else(|| error.kind().into(), io::Error::from_raw_os_error)
        };
        self.device
            .borrow_mut()
            .writer()
            .err()
            .or_else(|| self.output.borrow().failure.as_ref().map(copy))
    }
}

/// Sends output until the write `number` has gone, or else all of it.
fn send(call: &mut Call, object: Userdata, number: Option<i64>) -> Result<Attempt<()>> {
    let stream = data::<Stream>(&object);
    let output: &Rc<RefCell<Output>> = &stream.output;
    while !output.borrow().has_gone(number) {
        if let Some(error) = stream.write_failure() {
            return Ok(Attempt::Done(Err(error)));
        }
        let withdraw = stream.withdrawal(number);
        let attempt = stream.readiness.attempt_or(call, "to write", withdraw, |context| {
            output.borrow_mut().poll_send(&mut stream.device.borrow_mut(), context)
        })?;
        let failure = match attempt {
            Attempt::Done(outcome) => outcome.err(),
            Attempt::Suspended(step) => return Ok(Attempt::Suspended(step)),
        };
        if failure.is_some() {
            let mut output = output.borrow_mut();
            output.clear();
            output.failure = failure;
        }
        // The queue has not grown.
        let _ = account(call, object);
    }
    Ok(Attempt::Done(Ok(())))
}

/// `s:shutdown()`
fn shutdown(call: &mut Call) -> Result<Decision> {
    let object = STREAM.this::<Stream>(call)?;
    let stream = data::<Stream>(&object);
    readiness::begin(call)?;
    let attempt = match send(call, object, None)? {
        Attempt::Done(Ok(())) => stream.readiness.attempt(call, "to write", |context| {
            stream.device.borrow_mut().writer()?.poll_shutdown(context)
        })?,
        unsent => unsent,
    };
    match attempt {
        // Only closing ends a pipe.
        Attempt::Done(Ok(())) if matches!(*stream.device.borrow(), Device::ChildInput(_)) => {
            close(call)
        }
        Attempt::Done(Ok(())) => call.ret1(true),
        Attempt::Done(Err(error)) => return_failure(call, &error, None),
        Attempt::Suspended(step) => Ok(step),
    }
}
