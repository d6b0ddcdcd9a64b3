//! Waiting for standard input, whose buffer is that of `io.stdin`.
//!
//! Where the system can say that there is input, the thread that waits reads nothing. So a read that
//! has been cancelled takes no line from a child process or a line editor.

use std::io;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::task::{Context, Poll};

use ciranda_stdlib::{StandardInput, wait_for_input, wake_readers};

use crate::io::blocking;

/// Whether a thread is in [`watch`].
static IS_WATCHED: AtomicBool = AtomicBool::new(false);

/// Waits for input, and wakes those who want it.
fn watch() {
    if !is_readable(true) {
        wait_for_input();
    }
    IS_WATCHED.store(false, SeqCst);
    wake_readers();
}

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
    input.wake_on_input(context.waker());
    if !IS_WATCHED.swap(true, SeqCst) {
        blocking::submit(Box::new(watch)).inspect_err(|_| IS_WATCHED.store(false, SeqCst))?;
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
