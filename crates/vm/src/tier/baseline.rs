//! Choosing the functions that get baseline code.
//!
//! A large program has hundreds of functions that would never repay being sampled and optimised.
//! Baseline code is made from the interpreter's feedback alone, for a small part of that cost.
//! To find them soon, slices of fuel are cut short for as long as many end in functions that lack it.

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
const LONGEST: usize = 4_000;

/// A program that ends sooner than this would not repay even being sampled.
const FUEL_BEFORE_SAMPLING: u64 = 600_000;
/// These are primes, so that the samples do not all fall on one part of a loop.
const SHORTEST_INTERVAL: u32 = 353;
pub(super) const LONGEST_INTERVAL: u32 = 9_973;
const LONGEST_INTERVAL_IN_TESTS: u32 = 37;
/// One sample is no evidence, however long its interval.
const MOST_HEAT_PER_SAMPLE: u32 = 400;

impl Proto {
    fn intercept_bytes(self) -> usize {
        self.portable.code.len() * size_of::<Intercept>()
    }

    /// The memory that it has for baseline code.
    pub(super) fn baseline_bytes(self) -> usize {
        let code = self.linked().baseline.code.borrow();
        code.as_ref().map_or(0, |code| self.intercept_bytes() + code.bytes())
    }

    fn wants_baseline(self) -> bool {
        let baseline = &self.linked().baseline;
        (!baseline.is_installed.get() || baseline.is_outdated.get())
            && baseline.attempts.get() < MOST_ATTEMPTS
            && self.portable.code.len() <= LONGEST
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
            self.sample_top_frame();
        }
    }

    #[inline(never)]
    fn sample_top_frame(&mut self) {
        let (is_test, interval) = (self.tier.pace != Pace::WhenHot, self.tier.sampling_interval);
        let frame =
            Some(self.thread.frame.get()).filter(|it| it.is_lua() && !self.thread.is_hooked());
        let closure = frame.map(|frame| frame.closure()).filter(|it| it.proto.wants_baseline());
        let mut next = interval + interval / 16 + 1;
        if let Some(closure) = closure {
            let baseline = &closure.proto.linked().baseline;
            if !baseline.is_installed.get() || is_test {
                next = interval - interval / 4;
            }
            baseline.heat.update(|heat| heat + interval.min(MOST_HEAT_PER_SAMPLE));
            if is_test || baseline.heat.get() >= closure.proto.heat_for_baseline() {
                self.compile_baseline(closure);
            }
        }
        self.tier.sampling_interval = match is_test {
            true => next.clamp(1, LONGEST_INTERVAL_IN_TESTS),
            false => next.clamp(SHORTEST_INTERVAL, LONGEST_INTERVAL),
        };
        self.end_slice_within(self.tier.sampling_interval.into());
    }

    /// Must follow each choice of a handler.
    #[inline]
    pub(crate) fn note_learning(&mut self, proto: Proto, pc: Pc) {
        use Instruction::{Call, ForInCall, TailCall};
        let code = proto.linked();
        code.baseline.is_outdated.set(true);
        // The fuel for a call depends on its handler, so the code must stand for the current one.
        if code.intercept_at(pc).is_some_and(|it| it.is_in_baseline.get())
            && matches!(proto.instruction(pc), Call { .. } | TailCall { .. } | ForInCall { .. })
        {
            code.withdraw_baseline();
        }
    }

    #[cold]
    fn compile_baseline(&mut self, closure: Closure) {
        let proto = closure.proto;
        let (linked, old_bytes) = (proto.linked(), proto.baseline_bytes());
        linked.baseline.heat.set(0);
        linked.baseline.attempts.update(|attempts| attempts + 1);
        linked.withdraw_baseline();
        // Baseline code never calls, so nothing is in it now.
        linked.baseline.code.take();
        proto.refund(&mut self.heap, old_bytes);
        self.tier.baseline_bytes -= old_bytes;
        if !self.has_room_for_compiling(proto.intercept_bytes()) {
            return;
        }

        let Some(mut compiler) = self.tier.compiler.take() else { return };
        linked.allow_intercepts();
        let only_closure = proto.has_one_closure().then(|| Known::of(closure));
        let mut inspector = Inspector::new(self);
        inspector.uses(ProtoRef(proto).known());
        let outcome = compiler.compile_baseline(&mut inspector, ProtoRef(proto), only_closure);
        let dependencies = inspector.into_dependencies();
        self.keep_compiler(compiler, matches!(outcome, Err(Refusal::Unavailable)));
        let Ok(code) = outcome else { return };
        let bytes = proto.intercept_bytes() + code.bytes();
        if self.has_room_for_compiling(bytes) && proto.charge(&mut self.heap, bytes).is_ok() {
            self.tier.baseline_bytes += bytes;
            self.heap.units.add_baseline(proto, dependencies);
            // SAFETY: it has just been compiled for the function, whose old code is withdrawn.
            unsafe { linked.install_baseline(code) }
        }
    }
}
