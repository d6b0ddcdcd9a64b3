//! A count that goes up once a millisecond, so that a VM can tell that time has passed without
//! reading a clock.
//!
//! One thread serves the whole process. It runs only while VMs keep asking for ticks.

use std::sync::atomic::{AtomicU8, AtomicU32, Ordering};
use std::thread;
use std::time::Duration;

const PERIOD: Duration = Duration::from_millis(1);
/// The thread ends once nobody has asked during this many ticks.
const TICKS_PER_REQUEST: u32 = 100;

// The states of the thread.
const STOPPED: u8 = 0;
const RUNNING: u8 = 1;
const REQUESTED: u8 = 2;

static STATE: AtomicU8 = AtomicU8::new(STOPPED);
static TICKS: AtomicU32 = AtomicU32::new(0);

/// The count, which wraps round.
#[inline(always)]
pub(super) fn ticks() -> u32 {
    TICKS.load(Ordering::Relaxed)
}

/// Returns the count, and sees that it changes within a period. `None` if the system has no thread
/// to give.
pub(super) fn request_tick() -> Option<u32> {
    let now = TICKS.load(Ordering::SeqCst);
    if STATE.swap(REQUESTED, Ordering::SeqCst) == STOPPED
        && thread::Builder::new().name("ciranda-ticker".into()).spawn(tick).is_err()
    {
        STATE.store(STOPPED, Ordering::SeqCst);
        // Others may have counted on this thread meanwhile.
        TICKS.fetch_add(1, Ordering::SeqCst);
        return None;
    }
    Some(now)
}

fn tick() {
    let mut is_last = false;
    while !is_last {
        STATE.store(RUNNING, Ordering::SeqCst);
        for _ in 0..TICKS_PER_REQUEST {
            thread::sleep(PERIOD);
            TICKS.fetch_add(1, Ordering::SeqCst);
        }
        is_last =
            STATE.compare_exchange(RUNNING, STOPPED, Ordering::SeqCst, Ordering::SeqCst).is_ok();
    }
}
