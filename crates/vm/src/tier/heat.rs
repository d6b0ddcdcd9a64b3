//! Finding the code that is worth compiling, by the work that it does and never by the clock.
//!
//! A function that is running when slices of fuel end is warm, and its entry points are counted.
//! So code that hardly runs pays nothing. Shortly before one is compiled, the function's instructions
//! are sampled, and so are those of its callees.

use ciranda_bytecode::Pc;

use super::inspector::ProtoRef;
use super::profile::EntryPoint;
use super::sampling::SAMPLED_PASSES;
use super::thresholds::{CROSSINGS_PER_WARMTH, WARMTH_BY_DEPTH};
use super::{Met, Profile, Tier};
use crate::Vm;
use crate::interpreter::Reasons;
use crate::limits::FUEL_SLICE;
use crate::object::{Frame, Proto};

/// The search for baseline code cuts each slice a little short at least.
const NEARLY_A_SLICE: u64 = super::baseline::LONGEST_INTERVAL as u64;
/// A longer function is left to the interpreter.
const LONGEST_WARM_FUNCTION: usize = 20_000;
/// At most so many passes are counted at once.
const MOST_COUNTED_AHEAD: u32 = 100;
/// A loop or function is compiled in place of a loop inside it that makes at most so many turns.
const LONGEST_INNER_LOOP: u32 = 64;
/// A loop may make garbage until a finaliser runs. While code omits objects, each slice of fuel
/// therefore counts as so many bytes of them.
const GARBAGE_PER_SLICE: usize = FUEL_SLICE as usize / 4;
/// A call is costly if so many of its runs leave compiled code, with little fuel used in between.
const MANY_DETOURS: u16 = 500;
const FUEL_PER_DETOUR: u32 = 20;

/// A main chunk counts for nothing, since most of it runs once.
fn size_in_program(function: Proto) -> usize {
    if function.portable.line_defined > 0 { function.portable.code.len() } else { 0 }
}

impl Tier {
    /// Must come before a function that has run is freed.
    pub(crate) fn note_freed(&mut self, proto: Proto) {
        self.program_size = self.program_size.saturating_sub(size_in_program(proto));
        self.baseline_bytes -= proto.baseline_bytes();
    }
}

impl Vm {
    /// Must come before a function first runs.
    #[inline]
    pub(crate) fn note_linked(&mut self, proto: Proto) {
        if self.tier.compiler.is_some() {
            proto.find_constant_upvalues();
            self.tier.program_size += size_in_program(proto);
            if self.tier.is_eager() {
                self.begin_sampling(proto);
            }
        }
    }

    /// Warms the running functions, if about a slice of fuel has been used since the last time.
    #[inline]
    pub(crate) fn sample_running_code(&mut self) {
        if self.tier.compiler.is_some()
            && self.fuel_used().abs_diff(self.tier.sampled_at) >= NEARLY_A_SLICE
        {
            self.tier.sampled_at = self.fuel_used();
            self.heap.free_retired_code();
            self.count_omitted_garbage();
            // The slices of a loop that resumes a coroutine may all end on the same side.
            let threads = self.thread.chain().take(2).filter(|thread| !thread.is_hooked());
            let frames = threads.flat_map(|thread| thread.frames().zip(WARMTH_BY_DEPTH));
            for (position, (frame, gain)) in frames.filter(|it| it.0.is_lua()).enumerate() {
                let proto = frame.closure().proto;
                if position == 0 {
                    self.tier.budget.earn_by_interpreting(proto);
                }
                if self.is_large_program() && !proto.suits_optimising(frame.pc()) {
                    break;
                }
                let warmth = &proto.linked().warmth;
                warmth.update(|warmth| warmth.saturating_add(gain));
                if proto.linked().profile.get().is_some() {
                    self.resume_postponed(proto);
                } else if usize::from(warmth.get()) >= self.warmth_for_profile(proto)
                    && self.can_afford_counting()
                {
                    self.warm(proto);
                }
            }
        }
    }

    /// Whether a hot entry point would be compiled now.
    fn deserves_compiling(&self, proto: Proto, entry: &EntryPoint) -> bool {
        usize::from(proto.linked().warmth.get()) >= self.warmth_for_counting(proto)
            && self.can_afford_compiling(proto, entry)
    }

    /// Counts again those entry points of a running function that have waited for long enough.
    fn resume_postponed(&self, proto: Proto) {
        let entries = proto.linked().profile.get().into_iter().flat_map(|it| &it.entries);
        for entry in entries.filter(|entry| entry.is_postponed.get()) {
            if self.deserves_compiling(proto, entry) {
                entry.is_postponed.set(false);
                proto.linked().add_intercept(entry.pc, Reasons::HEAT);
            }
        }
    }

    /// Must come after each slice of fuel.
    pub(super) fn count_omitted_garbage(&mut self) {
        if self.heap.units.omitting > 0 {
            self.heap.imagine_garbage(GARBAGE_PER_SLICE);
        }
    }

    /// Starts to profile a function, if it is linked and there is room.
    pub(super) fn warm(&mut self, proto: Proto) -> Option<()> {
        let code = proto.code.get().filter(|code| code.profile.get().is_none())?;
        if proto.portable.code.len() > LONGEST_WARM_FUNCTION || code.has_counters() {
            return None;
        }
        let bytes = Profile::bytes_for(&proto.portable);
        self.has_room_for_compiling(bytes).then_some(())?;
        // The intercepts are among those bytes, even if a hook has paid for them already.
        proto.charge(&mut self.heap, bytes).ok()?;
        self.tier.budget.spend_on_counting();
        code.allow_intercepts();
        let profile = code.profile.get_or_init(|| Box::new(Profile::new(&proto.portable)));
        self.tier.warm.push(proto);
        self.tier.profile_bytes += bytes;
        let counted = profile.entries.iter().filter(|entry| !entry.is_continuation);
        counted.for_each(|entry| code.add_intercept(entry.pc, Reasons::HEAT));
        Some(())
    }

    /// Counts the interpreter's pass through an entry point, and compiles it once that is hot.
    #[inline]
    pub(crate) fn add_heat(&mut self, frame: Frame, pc: Pc) {
        let proto = frame.closure().proto;
        let Some(profile) = proto.linked().profile.get() else { return };
        let Some(entry) = profile.entry_at(pc) else { return };
        profile.clock.update(|clock| clock.saturating_add(1));
        proto.sample_if_due(profile);
        if !entry.is_approved.get() && !self.deserves_compiling(proto, entry) {
            return postpone(proto, profile, entry);
        }
        entry.heat.update(|heat| heat.saturating_add(1));
        let passes = self.passes_for(entry);
        if entry.heat.get().saturating_add(SAMPLED_PASSES + MOST_COUNTED_AHEAD) < passes {
            return count_ahead(proto, profile, entry);
        }
        let unsampled = if profile.has_begun.get() { 0 } else { SAMPLED_PASSES };
        if entry.heat.get().saturating_add(unsampled) < passes {
            return;
        }
        if unsampled > 0 {
            entry.is_approved.set(true);
            entry.heat.set(passes.saturating_sub(unsampled));
            self.begin_sampling(proto);
        } else if !self.waits_for_outer(proto, profile, entry) {
            self.compile(frame, entry);
        }
    }

    /// Notes that compiled code has called `frame`, whose function has no code of its own.
    #[inline]
    pub(super) fn note_native_call(&mut self, frame: Frame) {
        let proto = frame.closure().proto;
        match proto.linked().profile.get().map(|profile| &profile.entries[0]) {
            None => drop(self.warm(proto)),
            Some(entry) if !entry.is_called_natively.replace(true) && entry.address.get() == 0 => {
                proto.linked().add_intercept(Pc(0), Reasons::HEAT);
            }
            Some(entry) if entry.is_postponed.get() => self.note_crossing(proto),
            Some(_) => {}
        }
    }

    /// Notes that compiled code has had to leave a function, or the rest of it, to the interpreter. That
    /// warms it, since the slices of fuel may all end in the compiled code.
    pub(super) fn note_crossing(&mut self, proto: Proto) {
        let Some(profile) = proto.linked().profile.get() else { return };
        profile.crossings.update(|count| (count + 1) % CROSSINGS_PER_WARMTH);
        if profile.crossings.get() == 0 {
            self.tier.budget.earn_by_crossings();
            proto.linked().warmth.update(|warmth| warmth.saturating_add(1));
            self.resume_postponed(proto);
        }
    }

    /// Notes that a native function, which compiled code has called from `frame`, has not simply
    /// returned. If that is most of what the code does, it is judged again.
    #[inline]
    pub(super) fn note_detour(&mut self, frame: Frame) {
        let (proto, pc) = (frame.closure().proto, frame.pc());
        let Some(profile) = proto.linked().profile.get() else { return };
        let (detours, now) = (&profile.samplers[pc.0 as usize].detours, self.fuel_used() as u32);
        let (count, since) = detours.get();
        detours.set(if count < MANY_DETOURS { (count + 1, since) } else { (0, now) });
        if count == MANY_DETOURS
            && now.wrapping_sub(since) < u32::from(count) * FUEL_PER_DETOUR
            && !ProtoRef(proto).observed(pc).has(Met::DETOURS)
        {
            ProtoRef(proto).mark(pc, Met::DETOURS);
            self.heap.units.discard_code_with(proto, "it mostly waits for library functions");
        }
    }

    /// Whether a loop or function round this short loop is to be compiled at its next pass instead.
    #[cold]
    fn waits_for_outer(&self, proto: Proto, profile: &Profile, inner: &EntryPoint) -> bool {
        let encloses = |outer: &&EntryPoint| {
            outer.pc != inner.pc
                && !outer.is_continuation
                && outer.extent.contains(inner.extent.start())
                && outer.extent.contains(inner.extent.end())
                && outer.attempts.get() == 0
                && !outer.is_postponed.get()
                && self.can_afford_compiling(proto, outer)
                && outer.heat.get() >= inner.heat.get().div_ceil(LONGEST_INNER_LOOP)
        };
        let outer = profile.entries.iter().filter(encloses).min_by_key(|it| *it.extent.start());
        let may_wait = !self.tier.is_eager()
            && !inner.is_continuation
            && inner.attempts.get() == 0
            && !inner.has_waited.replace(true);
        let Some(outer) = outer.filter(|_| may_wait) else { return false };
        outer.heat.set(u32::MAX);
        outer.has_waited.set(true);
        outer.is_approved.set(true);
        proto.linked().intercept_at(outer.pc).inspect(|it| it.counted_ahead.set(0));
        inner.heat.set(0);
        true
    }
}

/// Stops counting an entry point, once the clock has run for long enough to give the samples' rates.
fn postpone(proto: Proto, profile: &Profile, entry: &EntryPoint) {
    let is_being_sampled = profile.has_begun.get() && profile.clock.get() <= SAMPLED_PASSES;
    if !is_being_sampled && !entry.is_continuation {
        profile.settle_rates();
        entry.is_postponed.set(true);
        proto.linked().remove_intercept(entry.pc, Reasons::HEAT);
    }
}

/// Counts some of the next passes now, so that the interpreter need not stop for them.
#[inline]
fn count_ahead(proto: Proto, profile: &Profile, entry: &EntryPoint) {
    // What is being sampled needs the exact time.
    let known = if profile.has_begun.get() {
        profile.clock.get().saturating_sub(SAMPLED_PASSES)
    } else {
        u32::MAX
    };
    let passes = (known.min(entry.heat.get()) / 8).min(MOST_COUNTED_AHEAD);
    let intercept = proto.linked().intercept_at(entry.pc);
    if let Some(intercept) = intercept.filter(|it| it.is_only(Reasons::HEAT)) {
        intercept.counted_ahead.set(passes as u8);
        entry.heat.update(|heat| heat + passes);
        profile.clock.update(|clock| clock.saturating_add(passes));
    }
}
