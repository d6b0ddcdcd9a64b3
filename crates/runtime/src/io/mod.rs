//! Non-blocking I/O: the thread that runs tokio, and the two ways in which a task waits on it.
//!
//! The VM's own thread makes the system calls on sockets and pipes. tokio's thread only wakes it
//! when one is ready, so a host needs no particular executor.

pub(crate) mod fs;
pub(crate) mod net;
pub(crate) mod process;
mod stream;
mod watchers;

use std::io;
use std::net::SocketAddr;
use std::pin::Pin;
use std::sync::OnceLock;
use std::task::{Context, Poll};

use ciranda::internal::tasks;
use ciranda_stdlib::support::return_system_error;
use ciranda_vm::{Call, Result, Step};
use parking_lot::Mutex;
use tokio::runtime::{Builder, EnterGuard, Runtime};

use crate::modules::{fail, text};
use crate::wait::{self, Outside, Wait};

/// Makes tokio's runtime current, and starts it the first time.
fn enter() -> io::Result<EnterGuard<'static>> {
    static RUNTIME: OnceLock<Runtime> = OnceLock::new();
    static STARTING: Mutex<()> = Mutex::new(());
    if let Some(runtime) = RUNTIME.get() {
        return Ok(runtime.enter());
    }
    let _starting = STARTING.lock();
    if RUNTIME.get().is_none() {
        let runtime = start()?;
        RUNTIME.get_or_init(|| runtime);
    }
    enter()
}

fn start() -> io::Result<Runtime> {
    // tokio panics if it runs out of descriptors while it sets up, so see that there are enough.
    drop([io::pipe()?, io::pipe()?, io::pipe()?, io::pipe()?]);
    Builder::new_multi_thread().worker_threads(1).thread_name("ciranda-io").enable_io().build()
}

/// The failure of using what has been closed.
fn closed() -> io::Error {
    io::Error::other("closed")
}

/// Returns `nil, message` and the error's number, if it has one. The message starts with `subject`.
fn return_failure(call: &mut Call, error: &io::Error, subject: Option<&[u8]>) -> Result<Step> {
    match (error.raw_os_error(), subject) {
        (Some(_), _) => return_system_error(call, error, subject),
        (None, None) => fail(call, &error.to_string()),
        (None, Some(subject)) => {
            fail(call, &format!("{}: {error}", String::from_utf8_lossy(subject)))
        }
    }
}

/// Returns `host, port`, or the failure.
fn return_address(call: &mut Call, address: io::Result<SocketAddr>) -> Result<Step> {
    match address {
        Ok(address) => {
            let host = text(call, &address.ip().to_string())?;
            call.ret([host, i64::from(address.port()).into()])
        }
        Err(error) => return_failure(call, &error, None),
    }
}

/// An operation that belongs to one task, and is dropped if that is cancelled.
struct Operation<T> {
    description: &'static str,
    future: Pin<Box<dyn Future<Output = io::Result<T>> + Send>>,
}

impl<T: 'static> Outside for Operation<T> {
    fn describe(&self) -> &'static str {
        self.description
    }
}

/// The whole of a native function that waits for one future. `start` makes it from the arguments,
/// and `finish` returns its value. A failure names the first argument, if that is a string.
fn perform<T: 'static, F: Future<Output = io::Result<T>> + Send + 'static>(
    call: &mut Call,
    description: &'static str,
    start: impl FnOnce(&mut Call) -> Result<F>,
    finish: impl FnOnce(&mut Call, T) -> Result<Step>,
) -> Result<Step> {
    let waiter = wait::current(call)?;
    let mut operation = match wait::take(call).into_outside::<Operation<T>>() {
        Some(operation) => operation,
        None => Box::new(Operation { description, future: Box::pin(start(call)?) }),
    };
    call.commit();
    let waker = tasks::waker(call, waiter.key);
    let outcome = match enter()
        .map(|_tokio| operation.future.as_mut().poll(&mut Context::from_waker(&waker)))
    {
        Ok(Poll::Pending) => return wait::park(call, waiter, Wait::Outside(operation)),
        Ok(Poll::Ready(outcome)) => outcome,
        Err(error) => Err(error),
    };
    match outcome {
        Ok(value) => finish(call, value),
        Err(error) => {
            let subject = call.arg(1).as_str();
            return_failure(call, &error, subject.as_ref().map(|subject| subject.as_bytes()))
        }
    }
}
