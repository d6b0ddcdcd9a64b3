//! Wakes an idle driver when a deadline or a script's timer is due, whatever the executor.
//!
//! One thread serves every state, from the first request until there has been none for a while.
//! No waker is woken or dropped under the lock, since either may set an alarm again.

use std::collections::BTreeMap;
use std::task::Waker;
use std::time::{Duration, Instant};
use std::{panic, thread};

use parking_lot::{Condvar, Mutex, MutexGuard};

use ciranda_vm::HAS_SYSTEM;

/// How long the thread waits for another request before it ends.
const LINGER: Duration = Duration::from_secs(1);

/// When a request is due, and its serial number.
type Key = (Instant, u64);

struct Requests {
    wakers: BTreeMap<Key, Waker>,
    made: u64,
    has_thread: bool,
}

static REQUESTS: Mutex<Requests> =
    Mutex::new(Requests { wakers: BTreeMap::new(), made: 0, has_thread: false });
static HAS_NEW_FIRST: Condvar = Condvar::new();

/// A request, which is withdrawn when this is dropped.
pub(crate) struct Alarm(Key);

impl Alarm {
    /// Wakes `waker` after `delay`.
    pub(crate) fn set(delay: Duration, waker: &Waker) -> Option<Self> {
        if HAS_SYSTEM {
            let (due, waker) = (Instant::now().checked_add(delay)?, waker.clone());
            let mut requests = REQUESTS.lock();
            requests.has_thread = requests.has_thread
                || thread::Builder::new().name("ciranda-alarm".into()).spawn(serve).is_ok();
            if requests.has_thread {
                return Some(Self(requests.add(due, waker)));
            }
        }
        // With no thread to wait in, the driver has to keep looking.
        waker.wake_by_ref();
        None
    }
}

impl Drop for Alarm {
    fn drop(&mut self) {
        let waker = REQUESTS.lock().wakers.remove(&self.0);
        drop(waker);
    }
}

impl Requests {
    fn add(&mut self, due: Instant, waker: Waker) -> Key {
        self.made += 1;
        let key = (due, self.made);
        if self.wakers.first_key_value().is_none_or(|(first, _)| key < *first) {
            HAS_NEW_FIRST.notify_one();
        }
        self.wakers.insert(key, waker);
        key
    }
}

fn serve() {
    let mut requests = REQUESTS.lock();
    loop {
        match requests.wakers.first_entry() {
            Some(first) if first.key().0 <= Instant::now() => {
                let waker = first.remove();
                // One executor's panic must not stop the alarms of the others.
                let wake = panic::AssertUnwindSafe(|| waker.wake());
                MutexGuard::unlocked(&mut requests, || drop(panic::catch_unwind(wake)));
            }
            Some(first) => {
                let due = first.key().0;
                HAS_NEW_FIRST.wait_until(&mut requests, due);
            }
            None => {
                let is_idle = HAS_NEW_FIRST.wait_for(&mut requests, LINGER).timed_out();
                if is_idle && requests.wakers.is_empty() {
                    requests.has_thread = false;
                    return;
                }
            }
        }
    }
}
