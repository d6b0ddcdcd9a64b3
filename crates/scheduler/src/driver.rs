//! How a driver sleeps between two steps without missing anything that it must attend to.

use std::sync::Arc;
use std::task::{Wake, Waker};
use std::thread::{self, Thread};
use std::time::Duration;

use ciranda_vm::Vm;

use crate::alarm::Alarm;
use crate::{Inbox, scheduler_ref};

/// What an idle driver is to do.
enum Sleep {
    /// Step again: something has come up.
    No,
    /// Sleep until it is woken, but no longer than this.
    AtMost(Option<Duration>),
}

/// What a driver has left with others in order to be woken. Dropping it takes all that back.
#[derive(Default)]
pub struct Driver {
    registration: Option<(Arc<Inbox>, u64)>,
    alarm: Option<Alarm>,
    thread_waker: Option<Waker>,
}

struct Unpark(Thread);

impl Wake for Unpark {
    fn wake(self: Arc<Self>) {
        self.0.unpark();
    }
}

impl Driver {
    /// A waker that ends [`Driver::block`] on this thread.
    pub fn thread_waker(&mut self) -> Waker {
        self.thread_waker.get_or_insert_with(|| Arc::new(Unpark(thread::current())).into()).clone()
    }

    /// After a step that was idle with `delay`: has `waker` hear of anything that calls for another.
    fn prepare(&mut self, vm: &Vm, delay: Option<Duration>, waker: &Waker) -> Sleep {
        self.deregister();
        let scheduler = scheduler_ref(vm);
        if scheduler.has_background_work() {
            return Sleep::No;
        }
        let Some(number) = scheduler.inbox.add_driver(waker) else { return Sleep::No };
        self.registration = Some((scheduler.inbox.clone(), number));
        if !scheduler.has_background_tasks() || scheduler.cleanups.is_background_killed {
            return Sleep::AtMost(delay);
        }
        // The interrupt is read after the waker is in place, so that a trigger is never missed.
        match scheduler.embedder.due_kill() {
            Some(_) => Sleep::No,
            None => Sleep::AtMost(delay.into_iter().chain(scheduler.embedder.time_left()).min()),
        }
    }

    /// Sleeps as a future does: `waker` is woken when the next step is due.
    pub fn wake_later(&mut self, vm: &Vm, delay: Option<Duration>, waker: &Waker) {
        match self.prepare(vm, delay, waker) {
            Sleep::No => waker.wake_by_ref(),
            Sleep::AtMost(delay) => self.alarm = delay.and_then(|delay| Alarm::set(delay, waker)),
        }
    }

    /// Blocks this thread until the next step is due, and lets others into a shared universe
    /// meanwhile. A safe point.
    pub fn block(&mut self, vm: &mut Vm, delay: Option<Duration>) {
        let waker = self.thread_waker();
        if let Sleep::AtMost(delay) = self.prepare(vm, delay, &waker) {
            vm.unlocked(|| delay.map_or_else(thread::park, thread::park_timeout));
        }
    }

    fn deregister(&mut self) {
        if let Some((inbox, number)) = self.registration.take() {
            inbox.remove_driver(number);
        }
    }
}

impl Drop for Driver {
    fn drop(&mut self) {
        self.deregister();
    }
}
