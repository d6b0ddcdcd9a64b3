//! Fuel: the counter on which preemption, limits, interrupts and lock hand-off all hang.
//!
//! Handlers only decrement it and test its sign. It is granted in slices, and whatever else must
//! be checked is checked here when a slice ends. A host's function may take any time for its one unit,
//! so [`Vm::after_host_call`] ends the slice early once the [`ticker`] has moved.

use std::sync::Arc;
use std::time::Duration;

use ciranda_number::Number;

use super::{CallContext, ticker};
use crate::limits::{BYTES_PER_FUEL, FUEL_SLICE, NUMERAL_BYTES_PER_FUEL};
use crate::{Error, Kill, Result, Value, Vm};

/// Says whether the running script must be killed, given the deadline of its [`CallContext`].
pub(crate) type Watchdog = Box<dyn FnMut(Option<Duration>) -> Option<Kill>>;

/// Counts the fuel that is used, and holds the limits that are looked at when a slice of it ends.
pub(crate) struct FuelMeter {
    /// What the counter was when this slice started.
    granted: i64,
    /// Fuel until the kill, as of the start of this slice.
    pub(super) limit: Option<i64>,
    /// Fuel used before this slice.
    pub(super) used: i64,
    pub(super) context: Option<Arc<CallContext>>,
    watchdog: Option<Watchdog>,
    /// The ticker's count when a host call last looked at it.
    seen_tick: u32,
    timing: Timing,
    preempts_on_tick: bool,
    /// Whether the supervisor was counting the task's fuel when the last slice ended.
    is_supervised: bool,
}

/// How a VM learns that its host calls have taken time.
#[derive(Clone, Copy, PartialEq)]
enum Timing {
    /// Nothing has depended on time yet.
    Off,
    Ticker,
    /// There is no ticker, as in a browser, so every host call counts as slow.
    EveryCall,
}

impl FuelMeter {
    pub(crate) fn new() -> FuelMeter {
        FuelMeter {
            granted: -1,
            limit: None,
            used: 0,
            context: None,
            watchdog: None,
            seen_tick: 0,
            timing: Timing::Off,
            preempts_on_tick: false,
            is_supervised: false,
        }
    }
}

pub(super) fn signed(fuel: u64) -> i64 {
    fuel.min(i64::MAX as u64 / 2) as i64
}

impl Vm {
    /// Uses up fuel. A unit is about the work of one call or one turn of a loop.
    #[inline(always)]
    pub fn charge(&mut self, units: usize) {
        self.fuel -= units.min(1 << 30) as i64;
    }

    /// Charges for hashing or comparing `value`, if it is a string.
    #[inline(always)]
    pub fn charge_for_text(&mut self, value: Value) {
        self.charge(value.as_str().map_or(0, |string| string.len() / BYTES_PER_FUEL));
    }

    /// Gives back the fuel for this step of a native function. It is for one whose shortcut costs
    /// none but declines while the collector is due, which must not change where a script is stopped.
    #[inline(always)]
    pub fn make_step_free(&mut self) {
        self.fuel += 1;
    }

    /// Charges for going over `count` slots of a table.
    #[inline(always)]
    pub(crate) fn charge_for_slots(&mut self, count: usize) {
        self.charge(count / (BYTES_PER_FUEL / size_of::<Value>()));
    }

    /// [`Value::to_number`], with a charge: a numeral can have any number of digits and spaces.
    #[inline(always)]
    pub fn to_number(&mut self, value: Value) -> Option<Number> {
        value.as_number().or_else(|| self.parse_number(value))
    }

    /// [`Value::to_int`], with that charge.
    #[inline(always)]
    pub fn to_int(&mut self, value: Value) -> Option<i64> {
        value.as_int().or_else(|| self.to_number(value)?.to_int())
    }

    #[inline(never)]
    fn parse_number(&mut self, value: Value) -> Option<Number> {
        self.charge(value.as_str()?.len() / NUMERAL_BYTES_PER_FUEL);
        value.to_number()
    }

    /// Whether this slice has ended, so that a long loop must pause or [`Vm::check_kill`].
    #[inline(always)]
    pub fn out_of_fuel(&self) -> bool {
        self.fuel < 0
    }

    /// Fails if the script must be stopped. For work that cannot be suspended.
    ///
    /// It starts the next slice only if nobody is owed a turn, which the driver alone can give.
    pub fn check_kill(&mut self) -> Result<()> {
        self.check_limits()?;
        let is_awaited = self.is_preempted()
            || self.lock.as_ref().is_some_and(|lock| lock.hand_off_due())
            || self.is_trap_requested()
            || self.is_sample_due();
        if !is_awaited {
            self.grant_fuel();
        }
        Ok(())
    }

    /// Kills scripts once they have used this much more fuel.
    pub fn set_fuel_limit(&mut self, fuel: Option<u64>) {
        self.settle_fuel();
        self.meter.limit = fuel.map(signed);
    }

    /// What is left of the fuel limit.
    pub fn fuel_left(&self) -> Option<u64> {
        self.meter.limit.map(|limit| (limit - (self.meter.granted - self.fuel)).max(0) as u64)
    }

    /// A count of the fuel that has been used, which wraps round.
    #[inline]
    pub fn fuel_used(&self) -> u64 {
        self.meter.used.wrapping_add(self.meter.granted - self.fuel).cast_unsigned()
    }

    /// Sets what is asked, after each slice of fuel, whether the script must be killed.
    pub fn set_watchdog(&mut self, watchdog: Option<Watchdog>) {
        self.meter.watchdog = watchdog;
        self.poll_soon();
    }

    /// Says that the watchdog, or something else that is asked after a slice, depends on time.
    pub fn watch_time(&mut self) {
        if self.meter.timing == Timing::Off {
            self.meter.timing = Timing::Ticker;
            self.meter.seen_tick = ticker::ticks().wrapping_sub(1);
        }
    }

    /// Sets whether a task that has a budget is preempted when its host calls have taken about a
    /// millisecond, and returns the old setting.
    #[inline]
    pub fn set_preempt_on_tick(&mut self, preempts: bool) -> bool {
        if preempts {
            self.watch_time();
        }
        std::mem::replace(&mut self.meter.preempts_on_tick, preempts)
    }

    /// Whether [`Vm::after_host_call`] has anything to do.
    #[inline(always)]
    pub fn has_ticked(&self) -> bool {
        self.meter.seen_tick != ticker::ticks()
    }

    /// Must follow a host's code, which may have taken any length of time.
    #[inline(always)]
    pub fn after_host_call(&mut self) {
        if self.has_ticked() {
            self.end_slice_on_tick();
        }
    }

    #[cold]
    #[inline(never)]
    fn end_slice_on_tick(&mut self) {
        if self.meter.timing == Timing::Off {
            self.meter.seen_tick = ticker::ticks();
            return;
        }
        let tick = (self.meter.timing == Timing::Ticker).then(ticker::request_tick).flatten();
        (self.meter.timing, self.meter.seen_tick) = match tick {
            Some(tick) => (Timing::Ticker, tick),
            None => (Timing::EveryCall, ticker::ticks().wrapping_sub(1)),
        };
        self.settle_fuel();
        if self.meter.preempts_on_tick {
            self.entry.budget = self.entry.budget.map(|budget| budget.min(0));
        }
    }

    /// Ends this slice early, without using up its fuel.
    #[inline]
    pub fn poll_soon(&mut self) {
        self.meter.granted -= self.fuel + 1;
        self.fuel = -1;
    }

    /// For the supervisor: says that it counts the fuel of the running task, as a limit would.
    pub fn note_supervised_fuel(&mut self) {
        self.meter.is_supervised = true;
    }

    /// Whether the count of fuel decides where the script stops. A long operation costs a little more
    /// if a slice ends in it, so compiling must then not move those ends.
    pub(crate) fn needs_whole_slices(&self) -> bool {
        self.meter.limit.is_some()
            || self.meter.is_supervised
            || self.meter.context.as_ref().is_some_and(|context| context.fuel_left().is_some())
            || self.entry.budget.is_some()
            || self.entry.kill.is_some()
    }

    /// Has this slice end after at most so much more fuel.
    pub(crate) fn end_slice_within(&mut self, fuel: u64) {
        let cut = (self.fuel + 1 - signed(fuel).max(1)).max(0);
        (self.meter.granted, self.fuel) = (self.meter.granted - cut, self.fuel - cut);
    }

    /// Takes what has been used from every account, and ends this slice.
    #[inline]
    pub(super) fn settle_fuel(&mut self) {
        let used = self.meter.granted - self.fuel;
        (self.meter.granted, self.fuel) = (-1, -1);
        self.meter.used = self.meter.used.wrapping_add(used);
        let accounts = [&mut self.meter.limit, &mut self.entry.budget];
        accounts.into_iter().flatten().for_each(|account| *account = account.saturating_sub(used));
        self.meter.context.as_ref().inspect(|context| context.charge(used));
        self.entry.grace = self.entry.grace.saturating_sub(used);
    }

    #[inline]
    pub(super) fn grant_fuel(&mut self) {
        let (limit, budget) = match self.entry.kill {
            Some(_) => (Some(self.entry.grace), None),
            None => (self.meter.limit, self.entry.budget.filter(|&budget| budget > 0)),
        };
        let context = self.meter.context.as_ref().filter(|_| self.entry.kill.is_none());
        let own = context.and_then(|context| context.fuel_left());
        let slice = limit.into_iter().chain(budget).chain(own).fold(FUEL_SLICE, i64::min).max(0);
        (self.meter.granted, self.fuel) = (slice - 1, slice - 1);
    }

    /// Ends this slice, and fails if the running script must be stopped.
    pub(crate) fn check_limits(&mut self) -> Result<()> {
        self.settle_fuel();
        self.meter.is_supervised = false;
        let context = self.meter.context.as_deref();
        let deadline = context.and_then(CallContext::deadline);
        let reason = match self.entry.kill {
            Some(reason) => (self.entry.must_abort || self.entry.grace <= 0).then_some(reason),
            None if self.entry.nesting == 0 => None,
            None if self.meter.limit.is_some_and(|limit| limit <= 0) => Some(Kill::Fuel),
            None if context.is_some_and(CallContext::is_out_of_fuel) => Some(Kill::Fuel),
            None => (self.meter.watchdog.as_mut().and_then(|watchdog| watchdog(deadline)))
                .or_else(|| self.entry.task.and_then(|_| (self.supervisor)(self))),
        };
        reason.map_or(Ok(()), |reason| Err(Error::kill(reason)))
    }

    fn is_preempted(&self) -> bool {
        self.can_suspend()
            && self.entry.kill.is_none()
            && self.entry.levels == 1
            && self.entry.budget.is_some_and(|budget| budget <= 0)
    }

    /// Starts the next slice, unless the task's budget is spent: then it returns true.
    /// [SAFE POINT]
    #[cold]
    pub(super) fn poll(&mut self) -> Result<bool> {
        self.split_counted_block();
        self.check_limits()?;
        if self.is_preempted() {
            self.sample_after_slice();
            return Ok(true);
        }
        self.hand_off_if_due();
        self.trap_if_requested()?;
        self.grant_fuel();
        self.sample_after_slice();
        Ok(false)
    }
}
