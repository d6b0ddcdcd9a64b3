//! Choosing the runs of a warm function's instructions whose values go into its profile.

use ciranda_bytecode::Pc;

use super::observe::Observer;
use super::thresholds::PASSES_AGAIN;
use super::{Profile, Types};
use crate::Vm;
use crate::interpreter::Reasons;
use crate::object::{Frame, Proto};

/// How many runs of each instruction are watched. The first few are all sampled, and the last few.
pub(super) const WATCHED_RUNS: u16 = 300;
const DENSE_SAMPLES: u16 = 24;
/// Of the others, one in so many is.
const SAMPLE_STRIDE: u16 = 5;
/// There, a longer callee is not sampled along with its caller, and so is not inlined.
const LONGEST_SAMPLED_CALLEE: usize = 100;

impl Vm {
    /// Has a function sampled, unless it has been.
    pub(super) fn begin_sampling(&mut self, proto: Proto) {
        self.warm(proto);
        let profile = proto.code.get().and_then(|code| code.profile.get());
        if let Some(profile) = profile.filter(|it| !it.has_begun.replace(true)) {
            profile.clock.set(0);
            (0..profile.samplers.len())
                .for_each(|position| proto.sample(Pc(position as u32), WATCHED_RUNS));
        }
    }

    /// Counts the run of the instruction that `frame` is at, and perhaps samples it.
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
        let is_dense = runs <= DENSE_SAMPLES.into() || left < DENSE_SAMPLES + SAMPLE_STRIDE;
        if is_dense || left.is_multiple_of(SAMPLE_STRIDE) {
            let skipped = SAMPLE_STRIDE - 1;
            if !is_dense && proto.count_ahead(pc, Reasons::SAMPLE, skipped as u8) {
                sampler.runs.set(runs.saturating_add(skipped.into()));
                sampler.wanted.set(left - skipped);
            }
            self.take_sample(frame, profile, pc);
        }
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
        let callee = observer.callee;
        drop(seen);
        if let Some(proto) = callee.map(|callee| callee.proto)
            && (proto.portable.code.len() <= LONGEST_SAMPLED_CALLEE
                || self.further_functions() == 0)
        {
            self.begin_sampling(proto);
        }
    }
}

impl Proto {
    /// Lets so many runs of an instruction go by, if it is intercepted for only this reason.
    #[inline]
    pub(super) fn count_ahead(self, pc: Pc, reason: u8, runs: u8) -> bool {
        let intercept = self.linked().intercept_at(pc).filter(|it| it.is_only(reason));
        intercept.inspect(|it| it.counted_ahead.set(runs)).is_some()
    }

    /// Has the next runs of all its instructions sampled, if they have been before.
    pub(super) fn sample_all_again(self) {
        let profile =
            self.code.get().and_then(|code| code.profile.get()).filter(|it| it.has_begun.get());
        (0..profile.map_or(0, |it| it.samplers.len()))
            .for_each(|position| self.sample(Pc(position as u32), PASSES_AGAIN));
    }

    /// Has an instruction sampled afresh, if its function is warm and it has met a table.
    pub(crate) fn sample_again(self, pc: Pc) {
        let profile = self.linked().profile.get();
        if profile.is_some_and(|it| {
            it.samplers[pc.0 as usize].observed.borrow().inputs[0].meets(Types::TABLE)
        }) {
            self.sample(pc, PASSES_AGAIN);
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
