//! Waiting for standard input, whose buffer is that of `io.stdin`.
//!
//! Where the system can say that there is input, the thread that waits reads nothing. So a read that
//! has been cancelled takes no line from a child process or a line editor.

use std::task::{Context, Poll, Waker};
use std::{io, mem};

use ciranda_stdlib::{StandardInput, wait_for_input};
use parking_lot::Mutex;

use crate::io::blocking;

/// Those who wait. A thread is waiting for input whenever there are any.
static WAKERS: Mutex<Vec<Waker>> = Mutex::new(Vec::new());

/// Adds to the buffer, and returns how many bytes have come: none at the end of the input.
pub(super) fn poll_fill(
    input: &mut StandardInput,
    context: &mut Context,
) -> Poll<io::Result<usize>> {
    loop {
        if let Some(outcome) = input.receive() {
            return Poll::Ready(outcome);
        }
        if !is_readable(false) {
            break;
        }
        wait_for_input();
    }
    let mut wakers = WAKERS.lock();
    if wakers.is_empty() {
        blocking::submit(Box::new(|| {
            if !is_readable(true) {
                wait_for_input();
            }
            let wakers = mem::take(&mut *WAKERS.lock());
            wakers.into_iter().for_each(Waker::wake);
        }))?;
    }
    if !wakers.iter().any(|waker| waker.will_wake(context.waker())) {
        wakers.push(context.waker().clone());
    }
    Poll::Pending
}

/// Whether a read would not block. False too if the system cannot tell.
#[cfg(unix)]
fn is_readable(waits: bool) -> bool {
    use std::os::fd::AsFd;

    use nix::errno::Errno;
    use nix::poll::{PollFd, PollFlags, PollTimeout, poll};

    let stdin = io::stdin();
    let mut watched = [PollFd::new(stdin.as_fd(), PollFlags::POLLIN)];
    let timeout = if waits { PollTimeout::NONE } else { PollTimeout::ZERO };
    while poll(&mut watched, timeout) == Err(Errno::EINTR) {}
    watched[0]
        .revents()
        .is_some_and(|events| events.intersects(PollFlags::POLLIN | PollFlags::POLLHUP))
}

#[cfg(not(unix))]
fn is_readable(_: bool) -> bool {
    false
}
