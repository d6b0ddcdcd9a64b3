//! Non-blocking I/O: the thread that runs tokio, and the two ways in which a task waits on it.
//!
//! The VM's own thread makes the system calls on sockets and pipes. tokio's thread only wakes it
//! when one is ready, so a host needs no particular executor.

mod blocking;
pub(crate) mod fs;
mod interest;
pub(crate) mod net;
pub(crate) mod process;
mod readiness;
mod special_file;
mod stream;

use std::future::{pending, poll_fn};
use std::net::SocketAddr;
use std::pin::{Pin, pin};
use std::sync::{Arc, OnceLock, mpsc};
use std::task::{Context, Poll, Waker};
use std::{io, thread};

use ciranda_scheduler::wait::{self, External, Source};
use ciranda_stdlib::support::return_system_error;
use ciranda_vm::{Call, Decision, Result};
use interest::Interest;
use parking_lot::Mutex;
use tokio::runtime::{Builder, Handle};

use crate::class::{fail, text};

/// The runtime that watches sockets, pipes and processes. It is started the first time.
fn reactor() -> io::Result<&'static Handle> {
    static REACTOR: OnceLock<Handle> = OnceLock::new();
    static STARTING: Mutex<()> = Mutex::new(());
    let _starting = REACTOR.get().is_none().then(|| STARTING.lock());
    if let Some(reactor) = REACTOR.get() {
        return Ok(reactor);
    }
    // tokio panics if it runs out of descriptors while it sets up, so see that there are enough.
    drop([io::pipe()?, io::pipe()?, io::pipe()?, io::pipe()?]);
    // It also panics if the system refuses it a thread, so it gets one of ours.
    let (sender, started) = mpsc::channel();
    thread::Builder::new().name("ciranda-io".into()).spawn(move || {
        match Builder::new_current_thread().enable_io().enable_time().build() {
            Ok(runtime) => {
                let _ = sender.send(Ok(runtime.handle().clone()));
                runtime.block_on(pending())
            }
            Err(error) => drop(sender.send(Err(error))),
        }
    })?;
    let handle = started.recv().map_err(io::Error::other)??;
    Ok(REACTOR.get_or_init(|| handle))
}

/// Polls an operation of tokio's.
///
/// The VM may be inside a task of the host's own tokio. That task's budget would refuse the
/// operation until it returned to its executor, which a blocking driver never does.
fn poll_once<T>(
    waker: &Waker,
    poll: impl FnOnce(&mut Context) -> Poll<io::Result<T>>,
) -> Poll<io::Result<T>> {
    // A host may keep its state in a thread-local that outlives tokio's, and then `enter` panics.
    if Handle::try_current().is_err_and(|error| error.is_thread_local_destroyed()) {
        return Poll::Ready(Err(io::Error::other("the thread is ending")));
    }
    let _tokio = reactor()?.enter();
    let mut poll = Some(poll);
    let once = poll_fn(|context| poll.take().map_or(Poll::Pending, |poll| poll(context)));
    pin!(tokio::task::coop::unconstrained(once)).poll(&mut Context::from_waker(waker))
}

/// The failure of using what has been closed.
fn closed() -> io::Error {
    io::Error::other("closed")
}

/// Returns `nil, message` and the error's number, if it has one. The message starts with `subject`.
fn return_failure(call: &mut Call, error: &io::Error, subject: Option<&[u8]>) -> Result<Decision> {
    match (error.raw_os_error(), subject) {
        (Some(_), _) => return_system_error(call, error, subject),
        (None, None) => fail(call, &error.to_string()),
        (None, Some(subject)) => {
            fail(call, &format!("{}: {error}", String::from_utf8_lossy(subject)))
        }
    }
}

/// Returns `host, port`, or the failure.
fn return_address(call: &mut Call, address: io::Result<SocketAddr>) -> Result<Decision> {
    match address {
        Ok(address) => {
            let host = text(call, &address.ip().to_string())?;
            call.ret([host, i64::from(address.port()).into()])
        }
        Err(error) => return_failure(call, &error, None),
    }
}

/// An operation that belongs to one task, and is dropped if that is stopped.
struct Operation<T> {
    description: &'static str,
    interest: Arc<Interest>,
    future: Pin<Box<dyn Future<Output = io::Result<T>>>>,
}

impl<T: 'static> External for Operation<T> {
    fn description(&self) -> &'static str {
        self.description
    }

    fn cancel(&self) -> bool {
        self.interest.give_up()
    }
}

/// The whole of a native function that waits for one future. `start` makes it from the arguments,
/// and `finish` returns its value. A failure names the first argument, if that is a string.
fn perform<T: 'static, F: Future<Output = io::Result<T>> + 'static>(
    call: &mut Call,
    description: &'static str,
    start: impl FnOnce(&mut Call, &Arc<Interest>) -> Result<F>,
    finish: impl FnOnce(&mut Call, T) -> Result<Decision>,
) -> Result<Decision> {
    let subject = |call: &mut Call| call.arg(1).as_str().map(|text| text.as_bytes().to_vec());
    perform_on(call, (description, subject), start, finish)
}

/// Says what a failure is about.
type Subject = fn(&mut Call) -> Option<Vec<u8>>;

/// As [`perform`], but a failure names what `subject` gives.
fn perform_on<T: 'static, F: Future<Output = io::Result<T>> + 'static>(
    call: &mut Call,
    (description, subject): (&'static str, Subject),
    start: impl FnOnce(&mut Call, &Arc<Interest>) -> Result<F>,
    finish: impl FnOnce(&mut Call, T) -> Result<Decision>,
) -> Result<Decision> {
    let task = wait::current(call)?;
    let mut operation = match wait::take_external::<Operation<T>>(call, task) {
        Some(operation) => operation,
        None if let Some(step) = readiness::yield_if_due(call)? => return Ok(step),
        None => {
            let interest = Arc::default();
            Box::new(Operation { description, future: Box::pin(start(call, &interest)?), interest })
        }
    };
    call.commit();
    call.charge(readiness::FUEL_PER_POLL);
    match poll_once(&wait::waker(call, task), |context| operation.future.as_mut().poll(context)) {
        Poll::Pending => wait::for_external(call, task, Source::Io, operation),
        Poll::Ready(Ok(value)) => finish(call, value),
        Poll::Ready(Err(error)) => {
            let subject = subject(call);
            return_failure(call, &error, subject.as_deref())
        }
    }
}
