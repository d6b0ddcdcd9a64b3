//! Choosing the runs of a warm function's instructions whose values go into its profile.

use ciranda_bytecode::Pc;

use super::observe::Observer;
use super::{Case, Profile};
use crate::Vm;
use crate::interpreter::Reasons;
use crate::object::{Frame, Proto};
use crate::table::{ShapeId, Shapes};

/// For so many passes through its entry points, a function is sampled before it is compiled.
pub(super) const SAMPLED_PASSES: u32 = 300;
/// Each instruction is sampled in its first runs, and in a few more after each so many passes. In
/// between it runs at full speed, and one that is rare stays watched.
const FIRST_RUNS: u16 = 32;
const LATER_RUNS: u16 = 8;
const PASSES_BETWEEN_SAMPLES: u32 = 95;
/// In a large program, a callee is sampled along with its caller only once it has been called for each
/// so many of its instructions. A long or rare one would not be inlined anyway.
const INSTRUCTIONS_PER_SAMPLED_CALL: usize = 3;
const LONGEST_SAMPLED_CALLEE: usize = 100;

impl Vm {
    /// Has a function sampled, unless it has been.
    pub(super) fn begin_sampling(&mut self, proto: Proto) {
        self.warm(proto);
        let profile = proto.code.get().and_then(|code| code.profile.get());
        if let Some(profile) = profile.filter(|it| !it.has_begun.replace(true)) {
            self.tier.budget.spend_on_sampling(profile.samplers.len());
            profile.clock.set(0);
            proto.sample_all(FIRST_RUNS);
        }
    }

    /// Counts and samples the run of the instruction that `frame` is at.
    #[inline]
    pub(crate) fn watch_instruction(&mut self, frame: Frame, pc: Pc) {
        let proto = frame.closure().proto;
        let Some(profile) = proto.linked().profile.get() else { return };
        let sampler = &profile.samplers[pc.0 as usize];
        let (runs, left) =
            (sampler.runs.get().saturating_add(1), sampler.wanted.get().saturating_sub(1));
        sampler.runs.set(runs);
        sampler.wanted.set(left);
        if left == 0 {
            sampler.rate.set(Some(profile.rate(pc)));
            proto.linked().remove_intercept(pc, Reasons::SAMPLE);
        }
        self.take_sample(frame, profile, pc);
    }

    #[inline(never)]
    fn take_sample(&mut self, frame: Frame, profile: &Profile, pc: Pc) {
        let mut seen = profile.samplers[pc.0 as usize].observed.borrow_mut();
        let mut observer = Observer { vm: self, frame, seen: &mut seen, callee: None };
        observer.observe(*frame.closure().proto.instruction(pc));
        if profile.entry_at(pc).is_some_and(|entry| !entry.is_continuation) {
            observer.registers();
        }
        profile.has_new_objects.set(true);
        let (callee, calls) = (observer.callee, seen.samples as usize);
        drop(seen);
        if let Some(proto) = callee.map(|callee| callee.proto)
            && (proto.portable.code.len()
                <= (calls * INSTRUCTIONS_PER_SAMPLED_CALL).min(LONGEST_SAMPLED_CALLEE)
                || self.largeness() == 0)
        {
            self.begin_sampling(proto);
        }
    }
}

impl Proto {
    /// Must follow each pass that is added to the clock of its profile.
    #[inline]
    pub(super) fn sample_if_due(self, profile: &Profile) {
        let passes = profile.clock.get();
        if profile.has_begun.get()
            && passes <= SAMPLED_PASSES
            && passes.is_multiple_of(PASSES_BETWEEN_SAMPLES)
        {
            self.sample_all(LATER_RUNS);
        }
    }

    /// Has the next runs of all its instructions sampled, if they have been before.
    pub(super) fn sample_all_again(self) {
        if self.code.get().and_then(|code| code.profile.get()).is_some_and(|it| it.has_begun.get())
        {
            self.sample_all(FIRST_RUNS);
        }
    }

    fn sample_all(self, runs: u16) {
        (0..self.portable.code.len()).for_each(|position| self.sample(Pc(position as u32), runs));
    }

    /// Forgets the cases that name a freed shape, and has their instructions sampled afresh.
    pub(crate) fn forget_freed_cases(self, shapes: &Shapes) {
        let samplers = self.linked().profile.get().into_iter().flat_map(|it| &it.samplers);
        let is_freed =
            |(case, _): &mut (Case, u32)| case.shape.is_some_and(|it| shapes.is_freed(ShapeId(it)));
        for (pc, sampler) in (0..).map(Pc).zip(samplers) {
            let forgotten = sampler.observed.borrow_mut().cases.extract_if(.., is_freed).count();
            if forgotten > 0 {
                self.sample(pc, FIRST_RUNS);
            }
        }
    }

    /// Has at least the next `runs` of an instruction of this warm function sampled.
    pub(super) fn sample(self, pc: Pc, runs: u16) {
        if let Some(profile) = self.linked().profile.get() {
            profile.samplers[pc.0 as usize].wanted.update(|wanted| wanted.max(runs));
            self.linked().add_intercept(pc, Reasons::SAMPLE);
        }
    }
}
