//! Wakes an idle driver when a deadline or a script's timer is due, whatever the executor.
//!
//! It takes a thread, which starts on first use and ends with the alarm.

use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::task::Waker;
use std::thread;
use std::time::Duration;

use crate::time::HAS_SYSTEM;

#[derive(Default)]
pub(crate) struct Alarm(Option<Sender<(Duration, Waker)>>);

impl Alarm {
    /// Wakes `waker` after `delay`, in place of any earlier request.
    pub(crate) fn set(&mut self, delay: Duration, waker: &Waker) {
        if self.0.is_none() && HAS_SYSTEM {
            self.0 = start();
        }
        // With no thread to wait in, the driver has to keep looking.
        if self.0.as_ref().is_none_or(|requests| requests.send((delay, waker.clone())).is_err()) {
            waker.wake_by_ref();
        }
    }
}

fn start() -> Option<Sender<(Duration, Waker)>> {
    let (sender, requests) = mpsc::channel::<(Duration, Waker)>();
    let serve = move || {
        let mut request = requests.recv().ok();
        while let Some((delay, waker)) = request {
            request = match requests.recv_timeout(delay) {
                Err(RecvTimeoutError::Timeout) => {
                    waker.wake();
                    requests.recv().ok()
                }
                next => next.ok(),
            };
        }
    };
    thread::Builder::new().name("ciranda-alarm".into()).spawn(serve).ok().map(|_| sender)
}
