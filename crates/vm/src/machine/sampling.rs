//! Sampling where time goes, and where memory is allocated.
//!
//! The clock is a number that another thread advances. It is read whenever the [`Activity`] changes,
//! so time in a native function or in the collector goes to that. Time in Lua code goes to the
//! place that is reached a random amount of fuel later, where a slice is made to end.
//!
//! A call that is done in place has no frame to name it. If the clock moves during one, it is given up
//! and made again in full, which then gets the time.
//!
//! For allocations, the collector is made to seem due after each few kilobytes.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use crate::{Call, Decision, Native, Result, Vm};

/// The most fuel between a tick in Lua code and its sample.
const LONGEST_DELAY: u64 = 2_000;
/// The most bytes between two samples of allocation.
const LONGEST_INTERVAL: u64 = 32 << 10;
/// For each unit of fuel in a call that is given up, so many calls get a frame from the start. Long
/// calls are then hardly ever made twice.
const FULL_CALLS_PER_FUEL: u64 = 8;

/// Receives an amount of time or memory, which goes to the running stack.
pub type SampleObserver = Box<dyn FnMut(&Vm, Activity, u64)>;

/// What a VM's OS thread is doing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Activity {
    /// Anything outside the VM, which is not sampled.
    Host,
    /// The instructions of the innermost Lua function.
    Lua,
    /// The native function of the top frame.
    Native,
    /// Marking or sweeping.
    Collector,
}

pub(crate) struct Sampling {
    /// Whether there is a sampler of either kind.
    is_on: bool,
    activity: Activity,
    /// The clock of `time`. Each native call reads it twice, so it is kept close.
    clock: Option<Arc<AtomicU64>>,
    /// While the clock shows this, there is no time to share out.
    settled_reading: u64,
    /// How many more calls must not be done in place.
    full_calls: u64,
    time: Option<Box<TimeSampler>>,
    allocations: Option<Box<AllocationSampler>>,
    random: u64,
}

struct TimeSampler {
    observer: SampleObserver,
    last_reading: u64,
    /// Whether the clock has moved during a call that is about to be made again.
    has_given_up_call: bool,
    /// Time in Lua code that has not gone to a sample yet.
    owed: u64,
    /// The fuel that Lua code is to use before that sample, as of `fuel_used`.
    delay: u64,
    fuel_used: u64,
}

struct AllocationSampler {
    observer: SampleObserver,
    /// The bytes in use at the last sample, less what the collector has freed since.
    base: isize,
    interval: isize,
    /// What has been taken from the collector's allowance, and the threshold that this has left.
    withheld: (isize, isize),
}

impl Sampling {
    pub(crate) const OFF: Sampling = Sampling {
        is_on: false,
        activity: Activity::Host,
        clock: None,
        settled_reading: 0,
        full_calls: 0,
        time: None,
        allocations: None,
        random: 0,
    };

    fn read_clock(&self) -> u64 {
        self.clock.as_ref().map_or(0, |clock| clock.load(Relaxed))
    }

    /// A number from 1 to `most`, so that samples do not keep step with a loop.
    fn random(&mut self, most: u64) -> u64 {
        self.random = self.random.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        1 + (self.random >> 33) % most
    }
}

#[inline(never)]
fn run_sampled(call: &mut Call, run: fn(&mut Call) -> Result<Decision>) -> Result<Decision> {
    let outer = call.change_activity(Activity::Native);
    let outcome = run(call);
    call.sample_allocations();
    call.change_activity(outer);
    outcome
}

impl Vm {
    /// Has each advance of `clock`, while the VM runs, given to the observer.
    pub fn set_time_sampler(&mut self, sampler: Option<(Arc<AtomicU64>, SampleObserver)>) {
        let (clock, observer) = sampler.unzip();
        self.sampling.clock = clock;
        let last_reading = self.sampling.read_clock();
        self.sampling.settled_reading = last_reading;
        self.sampling.time = observer.map(|observer| {
            let has_given_up_call = false;
            Box::new(TimeSampler {
                observer,
                last_reading,
                has_given_up_call,
                owed: 0,
                delay: 0,
                fuel_used: 0,
            })
        });
        self.note_samplers();
    }

    /// Has the bytes that are allocated given to `observer`, some kilobytes at a time.
    pub fn set_allocation_sampler(&mut self, observer: Option<SampleObserver>) {
        let base = self.heap.used().cast_signed();
        self.sampling.allocations = observer.map(|observer| {
            Box::new(AllocationSampler { observer, base, interval: 1, withheld: (0, 0) })
        });
        self.heap.units.drop_native_frames();
        self.note_samplers();
        self.sample_allocations();
    }

    fn note_samplers(&mut self) {
        self.sampling.is_on = self.sampling.time.is_some() || self.sampling.allocations.is_some();
        self.sampling.activity = if self.is_running() { Activity::Lua } else { Activity::Host };
        // Calls choose their handlers again, since some give a host's function no frame.
        self.linked.iter().for_each(|proto| proto.forget_handlers());
    }

    #[inline(always)]
    pub(crate) fn is_sampled(&self) -> bool {
        self.sampling.is_on
    }

    /// Runs a step of `native`, whose frame is the top one.
    #[inline(always)]
    pub(crate) fn run_native(&mut self, native: &Native) -> Result<Decision> {
        if self.sampling.is_on {
            std::hint::cold_path();
            return run_sampled(Call::of(self), native.run);
        }
        (native.run)(Call::of(self))
    }

    /// Makes a `call` in place, unless that could hide it from a sample.
    #[inline(always)]
    pub(crate) fn call_in_place_sampled(
        &mut self,
        call: impl FnOnce(&mut Vm) -> Option<usize>,
    ) -> Option<usize> {
        if let Some(left) = self.sampling.full_calls.checked_sub(1) {
            self.sampling.full_calls = left;
            return None;
        }
        if self.samples_allocations() || self.has_time_to_share() {
            return None;
        }
        let fuel = self.fuel;
        let results = call(self);
        if results.is_none() && self.has_time_to_share() {
            let wasted = fuel.abs_diff(std::mem::replace(&mut self.fuel, fuel));
            self.sampling.full_calls = FULL_CALLS_PER_FUEL * wasted;
            self.sampling.time.as_mut()?.has_given_up_call = true;
        }
        results
    }

    /// Returns the activity to go back to. The running thread's top frame must be up to date.
    #[inline(always)]
    pub(crate) fn begin_activity(&mut self, activity: Activity) -> Activity {
        if self.sampling.is_on { self.change_activity(activity) } else { Activity::Host }
    }

    #[inline]
    fn change_activity(&mut self, activity: Activity) -> Activity {
        let old = std::mem::replace(&mut self.sampling.activity, activity);
        if self.has_time_to_share() {
            self.share_out_time(old, false);
        }
        old
    }

    #[inline(always)]
    pub(crate) fn has_time_to_share(&self) -> bool {
        let Sampling { clock, settled_reading, .. } = &self.sampling;
        clock.as_ref().is_some_and(|clock| clock.load(Relaxed) != *settled_reading)
    }

    /// Whether compiled code must let the driver end its slice, for the sake of a sample.
    #[inline]
    pub(super) fn is_sample_due(&self) -> bool {
        self.has_time_to_share() && self.sampling.activity == Activity::Lua
    }

    /// Compiled code omits some allocations and merges others, so meanwhile none is entered.
    #[inline(always)]
    pub(crate) fn samples_allocations(&self) -> bool {
        self.sampling.allocations.is_some()
    }

    /// Gives the time since the last reading to `activity`.
    #[cold]
    #[inline(never)]
    fn share_out_time(&mut self, activity: Activity, has_slice_ended: bool) {
        let Some(mut time) = self.sampling.time.take() else { return };
        let (now, fuel_used) = (self.sampling.read_clock(), self.fuel_used());
        let elapsed = now.saturating_sub(std::mem::replace(&mut time.last_reading, now));
        let fuel = fuel_used.wrapping_sub(std::mem::replace(&mut time.fuel_used, fuel_used));
        let is_made_again = std::mem::take(&mut time.has_given_up_call)
            && self.sampling.activity == Activity::Native;
        let activity = if is_made_again { Activity::Native } else { activity };
        match activity {
            Activity::Lua if time.owed == 0 => {
                (time.owed, time.delay) = (elapsed, self.sampling.random(LONGEST_DELAY));
            }
            Activity::Lua => {
                (time.owed, time.delay) = (time.owed + elapsed, time.delay.saturating_sub(fuel));
            }
            Activity::Native | Activity::Collector if elapsed > 0 => {
                (time.observer)(self, activity, elapsed);
            }
            _ => {}
        }
        if time.owed > 0 && time.delay == 0 && has_slice_ended {
            (time.observer)(self, Activity::Lua, std::mem::take(&mut time.owed));
        }
        if time.owed > 0 && self.sampling.activity == Activity::Lua {
            self.end_slice_within(time.delay);
        }
        // The clock never shows an earlier reading.
        self.sampling.settled_reading = now.wrapping_sub(u64::from(time.owed > 0));
        self.sampling.time = Some(time);
    }

    /// Must follow the end of each slice of fuel, and the grant of the next if there is one.
    #[inline]
    pub(super) fn sample_after_slice(&mut self) {
        if self.sampling.is_on {
            // The driver runs, whatever was going on when the sampler was set.
            self.sampling.activity = Activity::Lua;
            self.share_out_time(Activity::Lua, true);
            self.sample_allocations();
        }
    }

    /// Does some of the collector's `work`.
    #[inline(always)]
    pub(crate) fn as_collector<R>(&mut self, work: impl FnOnce(&mut Vm) -> R) -> R {
        let (before, outer) = (self.heap.used(), self.begin_activity(Activity::Collector));
        let result = work(self);
        if let Some(allocations) = &mut self.sampling.allocations {
            allocations.base += self.heap.used().cast_signed() - before.cast_signed();
        }
        self.begin_activity(outer);
        result
    }

    /// Takes a sample if one is due. The collector is then due only if it really is.
    #[inline]
    pub(crate) fn sample_allocations(&mut self) {
        if self.samples_allocations() {
            self.follow_allocations();
        }
    }

    #[cold]
    #[inline(never)]
    fn follow_allocations(&mut self) {
        let Some(mut sampler) = self.sampling.allocations.take() else { return };
        let used = self.heap.used().cast_signed();
        sampler.base = sampler.base.min(used);
        if used - sampler.base >= sampler.interval {
            (sampler.observer)(self, self.sampling.activity, (used - sampler.base) as u64);
            (sampler.base, sampler.interval) =
                (used, self.sampling.random(LONGEST_INTERVAL) as isize);
        }
        self.heap.return_reserve();
        let (collector, (withheld, threshold)) = (&mut self.heap.collector, sampler.withheld);
        // If the collector has set another threshold since, nothing of that was withheld.
        let withheld = if collector.threshold == threshold { withheld } else { 0 };
        let left = sampler.interval - (used - sampler.base);
        let wanted = (collector.allowance + withheld - left).max(0);
        collector.allowance += withheld - wanted;
        collector.threshold += withheld - wanted;
        sampler.withheld = (wanted, collector.threshold);
        self.sampling.allocations = Some(sampler);
    }
}
