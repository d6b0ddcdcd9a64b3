//! The tasks' clock, real or virtual, and its timers.
//!
//! Time is in whole nanoseconds since the clock was started, so virtual time adds up exactly. A
//! timer counts only while its task's wait names it, so cancelling one does not search the heap.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::num::NonZeroU32;
use std::time::Duration;

use ciranda_vm::Vm;

use crate::family::FamilyId;
use crate::wait::Wait;
use crate::{Scheduler, Task, scheduler, scheduler_ref};

/// The time of a timer that never fires.
const NEVER: u64 = u64::MAX;
/// Fewer cancelled timers than this are left in the heap until their time comes.
const MIN_STALE_TO_SWEEP: usize = 64;

/// Tells a timer from the others that its task has set.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct TimerId(NonZeroU32);

impl TimerId {
    /// Of two timers that are due together, the one with the lower serial fires first.
    pub(crate) fn serial(self) -> u64 {
        self.0.get().into()
    }
}

/// Timers fire in this order. A million may be set, so one has no padding.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
#[repr(Rust, packed(4))]
struct Timer {
    due: u64,
    id: TimerId,
    family: FamilyId,
    index: u32,
}

#[derive(Default)]
pub(crate) struct Clock {
    origin: Duration,
    /// What the clock showed at its origin.
    start: u64,
    virtual_now: Option<u64>,
    /// A timer that virtual time cannot jump to yet, and the real time at which it will.
    held_back: Option<(TimerId, u64)>,
    timers: BinaryHeap<Reverse<Timer>>,
    timers_set: u32,
    /// How many timers have been cancelled since the heap was last swept.
    stale: usize,
}

fn nanoseconds(duration: Duration) -> u64 {
    duration.as_nanos().try_into().unwrap_or(NEVER)
}

/// Sets the clock to zero. A virtual one jumps to the next timer whenever no task is ready.
pub fn start_clock(vm: &mut Vm, is_virtual: bool) {
    let scheduler = scheduler(vm);
    scheduler.clock.origin = scheduler.embedder.script_time();
    scheduler.clock.start = 0;
    scheduler.clock.virtual_now = is_virtual.then_some(0);
}

/// The nanoseconds on the tasks' clock.
pub fn now(vm: &Vm) -> u64 {
    scheduler_ref(vm).now()
}

/// Sets a timer for the wait that the running task is about to begin. `None` if it is due at once:
/// when a timer fires depends on how the host slices the work, and this must not.
#[inline]
pub fn set_timer(vm: &mut Vm, task: Task, seconds: f64) -> Option<TimerId> {
    let delay = Duration::try_from_secs_f64(seconds.max(0.0)).map_or(NEVER, nanoseconds);
    if delay == 0 {
        return None;
    }
    let scheduler = scheduler(vm);
    Some(scheduler.add_timer(task, scheduler.now().saturating_add(delay)))
}

impl Scheduler {
    #[inline]
    pub(crate) fn add_timer(&mut self, task: Task, due: u64) -> TimerId {
        let clock = &mut self.clock;
        let id = NonZeroU32::new(clock.timers_set.wrapping_add(1)).unwrap_or(NonZeroU32::MIN);
        clock.timers_set = id.get();
        if due != NEVER {
            let (family, index) = (task.family.get(), task.index.get());
            clock.timers.push(Reverse(Timer { due, id: TimerId(id), family, index }));
        }
        TimerId(id)
    }

    /// The timers that will fire, and when.
    pub(crate) fn timers(&self) -> impl Iterator<Item = (TimerId, u64)> {
        self.clock.timers.iter().map(|&Reverse(timer)| (timer.id, timer.due))
    }

    /// Makes the clock show `now`. The timers keep the time that they have left.
    pub(crate) fn set_now(&mut self, now: u64) {
        let (before, clock) = (self.now(), &mut self.clock);
        let moved = |Reverse(timer): Reverse<Timer>| {
            Reverse(Timer { due: now.saturating_add(timer.due.saturating_sub(before)), ..timer })
        };
        clock.timers = clock.timers.drain().map(moved).collect();
        (clock.origin, clock.start, clock.held_back) = (self.embedder.script_time(), now, None);
        clock.virtual_now = clock.virtual_now.map(|_| now);
    }

    fn real_now(&self) -> u64 {
        let elapsed = self.embedder.script_time().saturating_sub(self.clock.origin);
        nanoseconds(elapsed).saturating_add(self.clock.start)
    }

    fn now(&self) -> u64 {
        self.clock.virtual_now.unwrap_or_else(|| self.real_now())
    }

    fn owner(&self, timer: Timer) -> Option<Task> {
        self.member(timer.family, timer.index).filter(|task| task.wait().timer() == Some(timer.id))
    }

    /// Hears that a wait with a timer has ended before that fired.
    pub(crate) fn timer_cancelled(&mut self) {
        self.clock.stale += 1;
        if self.clock.stale > MIN_STALE_TO_SWEEP.max(self.clock.timers.len() / 2) {
            let mut timers = std::mem::take(&mut self.clock.timers);
            timers.retain(|timer| self.owner(timer.0).is_some());
            timers.shrink_to(2 * timers.len());
            (self.clock.timers, self.clock.stale) = (timers, 0);
        }
    }

    fn next_timer(&mut self) -> Option<Timer> {
        while let Some(&Reverse(timer)) = self.clock.timers.peek() {
            if self.owner(timer).is_some() {
                return Some(timer);
            }
            self.clock.timers.pop();
        }
        None
    }

    /// Whether a timer will ever fire.
    pub(crate) fn has_timer(&mut self) -> bool {
        self.next_timer().is_some()
    }

    /// Wakes the tasks whose timers are due.
    pub(crate) fn fire_timers(&mut self) {
        if self.clock.timers.is_empty() {
            return;
        }
        let now = self.now();
        while let Some(&Reverse(timer)) = self.clock.timers.peek().filter(|next| next.0.due <= now)
        {
            self.clock.timers.pop();
            if let Some(task) = self.owner(timer) {
                task.wait.update(|wait| match wait {
                    Wait::Select { cases, .. } => Wait::Select { cases, timer: None },
                    _ => Wait::None,
                });
                self.wake(task);
            }
        }
    }

    /// For when no task is ready: moves virtual time on, and returns the real time to the next timer.
    pub(crate) fn advance_clock(&mut self) -> Option<Duration> {
        let (next, real_now) = (self.next_timer()?, self.real_now());
        let real_due = match (self.clock.virtual_now, self.clock.held_back) {
            (None, _) => next.due,
            _ if !self.pending.takes_real_time() => real_now,
            (_, Some((id, real_due))) if id == next.id => real_due,
            // A jump now would time out every wait for I/O before the system could answer.
            (Some(now), _) => real_now.saturating_add(next.due.saturating_sub(now)),
        };
        if real_due > real_now {
            self.clock.held_back = Some((next.id, real_due));
            return Some(Duration::from_nanos(real_due - real_now));
        }
        self.clock.virtual_now = self.clock.virtual_now.map(|now| now.max(next.due));
        self.fire_timers();
        Some(Duration::ZERO)
    }
}
