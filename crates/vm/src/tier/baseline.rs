//! Choosing the functions that get baseline code.
//!
//! A large program has hundreds of functions that would never repay being sampled and optimised.
//! Baseline code is made from the interpreter's feedback alone, for a small part of that cost.
//! To find them soon, slices of fuel are cut short for as long as many end in functions that lack it.
//! Counting every call instead would cost more than the functions that it finds gain.

use ciranda_bytecode::{Instruction, Pc};

use super::{Inspector, Known, Pace, ProtoRef, Refusal};
use crate::Vm;
use crate::interpreter::Intercept;
use crate::object::{Closure, Proto};

/// Baseline code would have saved about the cost of making it in so many calls and turns of loops,
/// and in so many more for each instruction, of which a long function runs few at a time.
const LEAST_HEAT: u32 = 800;
const HEAT_PER_INSTRUCTION: u32 = 8;
/// Code that is only outdated waits so many times as long.
const DELAY_OF_UPDATE: u32 = 8;
/// A function gets baseline code at most so often, and waits longer each time.
const MOST_ATTEMPTS: u8 = 10;
/// A longer function is left to the interpreter.
const LONGEST_BASELINE: usize = 4_000;
/// That bounds the search for the code that an assumption was made for.
const MOST_BASELINES: usize = 2_000;

/// A program that ends sooner than this would not repay even being sampled.
const FUEL_BEFORE_SAMPLING: u64 = 800_000;
/// These are primes, so that the samples do not all fall on one part of a loop.
const SHORTEST_INTERVAL: u32 = 353;
pub(super) const LONGEST_INTERVAL: u32 = 9_973;
const LONGEST_INTERVAL_IN_TESTS: u32 = 37;
/// One sample is no evidence, however long its interval.
const MOST_HEAT_PER_SAMPLE: u32 = 400;
/// Whole slices give too few samples to ask for as many.
const HEAT_PER_WHOLE_SLICE: u32 = 1_200;

impl Proto {
    fn intercept_bytes(self) -> usize {
        self.portable.code.len() * size_of::<Intercept>()
    }

    /// The memory that it has for baseline code. Its intercepts stay from the first attempt on.
    pub(super) fn baseline_bytes(self) -> usize {
        let baseline = &self.linked().baseline;
        let code_bytes = baseline.code.borrow().as_ref().map_or(0, |code| code.bytes());
        code_bytes + if baseline.attempts.get() > 0 { self.intercept_bytes() } else { 0 }
    }

    fn wants_baseline(self) -> bool {
        let baseline = &self.linked().baseline;
        (!baseline.is_installed.get() || baseline.is_outdated.get())
            && baseline.attempts.get() < MOST_ATTEMPTS
            && self.portable.code.len() <= LONGEST_BASELINE
    }

    fn heat_for_baseline(self) -> u32 {
        let baseline = &self.linked().baseline;
        let heat = LEAST_HEAT + HEAT_PER_INSTRUCTION * self.portable.code.len() as u32;
        let delay = if baseline.is_installed.get() { DELAY_OF_UPDATE } else { 1 };
        heat * delay * (1 + u32::from(baseline.attempts.get()))
    }
}

impl Vm {
    /// Must follow the start of a slice of fuel. Code that coverage counts is compiled in no other way.
    #[inline]
    pub(crate) fn sample_for_baseline(&mut self) {
        let is_wanted = self.tier.pace == Pace::Baseline || self.probing.has_counters;
        if self.tier.compiler.is_some()
            && (is_wanted || self.is_large_program() && self.fuel_used() >= FUEL_BEFORE_SAMPLING)
        {
            self.sample_and_shorten_slice();
        }
    }

    /// Warms the running function, and chooses when to look again.
    #[inline(never)]
    fn sample_and_shorten_slice(&mut self) {
        let (is_test, interval) = (self.tier.pace != Pace::WhenHot, self.tier.sampling_interval);
        let may_shorten = is_test || !self.needs_whole_slices();
        let mut next = interval + interval / 16 + 1;
        if let Some(closure) = self.running_closure().filter(|it| it.proto.wants_baseline()) {
            let baseline = &closure.proto.linked().baseline;
            if !baseline.is_installed.get() || is_test {
                next = interval - interval / 4;
            }
            let gain =
                if may_shorten { interval.min(MOST_HEAT_PER_SAMPLE) } else { HEAT_PER_WHOLE_SLICE };
            baseline.heat.update(|heat| heat + gain);
            if is_test || baseline.heat.get() >= closure.proto.heat_for_baseline() {
                self.compile_baseline(closure);
            }
        }
        self.tier.sampling_interval = match is_test {
            true => next.clamp(1, LONGEST_INTERVAL_IN_TESTS),
            false => next.clamp(SHORTEST_INTERVAL, LONGEST_INTERVAL),
        };
        if may_shorten {
            self.end_slice_within(self.tier.sampling_interval.into());
        }
    }

    /// `None` where nothing may be compiled. A profile of memory would blame the script for the code.
    fn running_closure(&self) -> Option<Closure> {
        let frame = self.thread.frame.get();
        (frame.is_lua() && !self.thread.is_hooked() && !self.samples_allocations())
            .then(|| frame.closure())
    }

    /// Must follow each choice of a handler.
    #[inline]
    pub(crate) fn note_learning(&mut self, proto: Proto, pc: Pc) {
        use Instruction::{Call, ForInCall, TailCall};
        let code = proto.linked();
        code.baseline.is_outdated.set(true);
        // The fuel for a call depends on its handler, so the code must stand for the current one.
        if code.intercept_at(pc).is_some_and(|it| it.is_bypassed.get())
            && matches!(proto.instruction(pc), Call { .. } | TailCall { .. } | ForInCall { .. })
        {
            code.withdraw_baseline();
        }
    }

    #[cold]
    fn compile_baseline(&mut self, closure: Closure) {
        let (proto, linked) = (closure.proto, closure.proto.linked());
        let attempts = linked.baseline.attempts.get();
        linked.baseline.heat.set(0);
        if self.heap.units.baseline_count() >= MOST_BASELINES
            || attempts == 0 && !self.charge_for_baseline(proto, proto.intercept_bytes())
        {
            return;
        }
        linked.baseline.attempts.set(attempts + 1);
        linked.allow_intercepts();
        linked.withdraw_baseline();
        self.free_baseline(proto);

        let Some(mut compiler) = self.tier.compiler.take() else { return };
        let only_closure = proto.has_had_one_closure().then(|| Known::of(closure));
        let mut inspector = Inspector::new(self);
        inspector.uses(ProtoRef(proto).known());
        let outcome = compiler.compile_baseline(&mut inspector, ProtoRef(proto), only_closure);
        let dependencies = inspector.into_dependencies();
        self.keep_compiler(compiler, matches!(outcome, Err(Refusal::Unavailable)));
        if let Ok(code) = outcome
            && self.charge_for_baseline(proto, code.bytes())
        {
            self.heap.units.add_baseline(proto, dependencies);
            // SAFETY: it has just been compiled for the function, whose old code is withdrawn.
            unsafe { linked.install_baseline(code) }
        }
    }

    fn charge_for_baseline(&mut self, proto: Proto, bytes: usize) -> bool {
        let is_charged =
            self.has_room_for_compiling(bytes) && proto.charge(&mut self.heap, bytes).is_ok();
        self.tier.baseline_bytes += if is_charged { bytes } else { 0 };
        is_charged
    }

    /// Frees a function's code, if that has been withdrawn. It never calls, so no native frame is in it.
    fn free_baseline(&mut self, proto: Proto) {
        let baseline = &proto.linked().baseline;
        if let Some(code) = baseline.code.borrow_mut().take_if(|_| !baseline.is_installed.get()) {
            self.heap.units.remove_baseline(proto);
            proto.refund(&mut self.heap, code.bytes());
            self.tier.baseline_bytes -= code.bytes();
        }
    }

    /// Must follow the forgetting of dead functions.
    pub(crate) fn free_withdrawn_baselines(&mut self) {
        if self.tier.baseline_bytes > 0 {
            (0..self.linked.len()).for_each(|index| self.free_baseline(self.linked[index]));
        }
    }
}
