//! The tasks' clock, real or virtual, and its timers.
//!
//! Time is in whole nanoseconds since the runtime was installed, so virtual time adds up exactly.

use std::collections::BTreeMap;
use std::time::Duration;

use ciranda::internal::{self, tasks, tasks::TaskKey};
use ciranda_vm::Vm;

use crate::state::state;

/// A timer. They fire in this order.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Timer {
    due: u64,
    serial: u64,
}

/// The time of a timer that never fires.
const NEVER: u64 = u64::MAX;

pub(crate) struct Clock {
    origin: Duration,
    virtual_now: Option<u64>,
    /// A timer that virtual time cannot jump to yet, and the real time at which it will.
    held_back: Option<(Timer, u64)>,
    timers: BTreeMap<Timer, TaskKey>,
    timers_set: u64,
}

impl Clock {
    pub fn new(origin: Duration, is_virtual: bool) -> Self {
        let virtual_now = is_virtual.then_some(0);
        Self { origin, virtual_now, held_back: None, timers: BTreeMap::new(), timers_set: 0 }
    }

    pub fn is_pending(&self, timer: Timer) -> bool {
        self.timers.contains_key(&timer)
    }

    pub fn cancel(&mut self, timer: Timer) {
        self.timers.remove(&timer);
    }

    /// The next timer that will ever fire.
    pub fn next(&self) -> Option<Timer> {
        self.timers.first_key_value().map(|(&timer, _)| timer).filter(|timer| timer.due != NEVER)
    }
}

fn nanoseconds(duration: Duration) -> u64 {
    duration.as_nanos().try_into().unwrap_or(NEVER)
}

fn real_now(vm: &mut Vm) -> u64 {
    nanoseconds(internal::now(vm).saturating_sub(state(vm).clock.origin))
}

pub(crate) fn now(vm: &mut Vm) -> u64 {
    state(vm).clock.virtual_now.unwrap_or_else(|| real_now(vm))
}

/// Sets a timer that wakes `task`.
pub(crate) fn set_timer(vm: &mut Vm, task: TaskKey, seconds: f64) -> Timer {
    let delay = Duration::try_from_secs_f64(seconds.max(0.0)).map_or(NEVER, nanoseconds);
    let due = now(vm).saturating_add(delay);
    let clock = &mut state(vm).clock;
    clock.timers_set += 1;
    let timer = Timer { due, serial: clock.timers_set };
    if delay == 0 {
        // When a timer fires depends on how the host slices the work, and this must not.
        tasks::wake(vm, task);
    } else {
        clock.timers.insert(timer, task);
    }
    timer
}

/// Wakes the tasks whose timers are due.
pub(crate) fn fire(vm: &mut Vm) {
    if state(vm).clock.timers.is_empty() {
        return;
    }
    let now = now(vm);
    while let Some(first) =
        state(vm).clock.timers.first_entry().filter(|first| first.key().due <= now)
    {
        let task = first.remove();
        tasks::wake(vm, task);
    }
}

/// For when no task is ready: moves virtual time on, and returns the real time to the next timer.
pub(crate) fn idle(vm: &mut Vm, waits_outside: bool) -> Option<Duration> {
    let next = state(vm).clock.next()?;
    let real_now = real_now(vm);
    let clock = &mut state(vm).clock;
    let real_due = match (clock.virtual_now, clock.held_back) {
        (None, _) => next.due,
        _ if !waits_outside => real_now,
        (_, Some((timer, real_due))) if timer == next => real_due,
        // A jump now would time out every wait for I/O before the system could answer.
        (Some(now), _) => real_now.saturating_add(next.due.saturating_sub(now)),
    };
    if real_due > real_now {
        clock.held_back = Some((next, real_due));
        return Some(Duration::from_nanos(real_due - real_now));
    }
    clock.virtual_now = clock.virtual_now.map(|now| now.max(next.due));
    fire(vm);
    Some(Duration::ZERO)
}
