//! Finding the code that is worth compiling, by the work that it does and never by the clock.
//!
//! A function that is running when slices of fuel end is warm, and its entry points are counted.
//! So code that hardly runs pays nothing. Shortly before one is compiled, the function's instructions
//! are sampled, and so are those of its callees.

use ciranda_bytecode::Pc;

use super::inspector::{Inspector, ProtoRef};
use super::observe::Observer;
use super::profile::EntryPoint;
use super::units::{ExitRecord, Unit};
use super::{Compiled, Known, Met, Need, Profile, Refusal, Request, Summary, Types};
use crate::Vm;
use crate::interpreter::Reasons;
use crate::limits::{FUEL_SLICE, MAX_COMPILED_BYTES};
use crate::object::{Frame, Proto};

/// A longer function is left to the interpreter.
const LONGEST_WARM_FUNCTION: usize = 20_000;
/// How many of the innermost frames a sample warms.
const SAMPLED_FRAMES: usize = 3;
/// How many runs of each instruction are watched. The first few are all sampled, and the last few.
const WATCHED_RUNS: u16 = 300;
const DENSE_SAMPLES: u16 = 24;
/// Of the others, one in so many is.
const SAMPLE_STRIDE: u16 = 5;
/// The passes after which an entry point is compiled again, with new samples.
const PASSES_AGAIN: u16 = 150;
/// The passes after which a loop is compiled, in a VM that has compiled nothing yet.
const LEAST_PASSES: usize = 700;
/// Further passes for each instruction that has been compiled. A small program gains from compiling
/// early, but a large one has many functions that would never repay it.
const PASSES_PER_COMPILED_INSTRUCTION: usize = 3;
const MOST_PASSES: usize = 6_000;
/// At most so many passes are counted at once.
const MOST_COUNTED_AHEAD: u32 = 100;
/// Likewise, a function is warmed one slice later for each so many, since counting passes takes time.
const COMPILED_PER_SLICE: usize = 1_000;
const MOST_SLICES: usize = 3;
/// What any unit costs to make, in instructions.
const UNIT_COST: usize = 20;
/// A function waits so many times as long as a loop, in which it may yet be inlined.
const FUNCTION_DELAY: u32 = 2;
/// A loop or function is compiled in place of a loop inside it that makes at most so many turns.
const LONGEST_INNER_LOOP: u32 = 64;
/// A loop may make garbage until a finaliser runs. While code omits objects, each slice of fuel
/// therefore counts as so many bytes of them.
const GARBAGE_PER_SLICE: usize = FUEL_SLICE as usize / 4;
/// Profiles and code take at most one part in so many of a memory limit.
const SHARE_OF_LIMIT: usize = 8;
/// A call is costly if so many of its runs leave compiled code, with little fuel used in between.
const MANY_DETOURS: u16 = 500;
const FUEL_PER_DETOUR: u32 = 20;
/// An entry point is compiled at most so often.
pub(super) const MOST_ATTEMPTS: u8 = 10;

impl Vm {
    /// Must come before a function first runs.
    #[inline]
    pub(crate) fn note_linked(&mut self, proto: Proto) {
        if self.tier.compiler.is_some() {
            proto.find_constant_upvalues();
            if self.tier.is_eager {
                self.begin_sampling(proto);
            }
        }
    }

    /// Warms the running functions, if about a slice of fuel has been used since the last time.
    #[inline]
    pub(crate) fn sample_running_code(&mut self) {
        if self.tier.compiler.is_some()
            && self.fuel_used().abs_diff(self.tier.sampled_at) >= FUEL_SLICE as u64
        {
            self.tier.sampled_at = self.fuel_used();
            self.heap.free_retired_code();
            self.count_omitted_garbage();
            // The slices of a loop that resumes a coroutine may all end on the same side.
            let threads = self.thread.chain().take(2).filter(|thread| !thread.is_hooked());
            let frames = threads.flat_map(|thread| thread.frames().take(SAMPLED_FRAMES));
            for frame in frames.filter(|frame| frame.is_lua()) {
                let (proto, needed) =
                    (frame.closure().proto, self.tier.compiled_size / COMPILED_PER_SLICE);
                let slices = &proto.linked().slices;
                if usize::from(slices.replace(slices.get().saturating_add(1)))
                    >= needed.min(MOST_SLICES)
                {
                    self.warm(proto);
                }
            }
        }
    }

    /// Must come after each slice of fuel.
    pub(super) fn count_omitted_garbage(&mut self) {
        if self.heap.units.omitting > 0 {
            self.heap.imagine_garbage(GARBAGE_PER_SLICE);
        }
    }

    /// Whether profiles and code may take so many more bytes. A script's own data comes first.
    fn has_room_for_compiling(&self, bytes: usize) -> bool {
        let share = self.heap.limit().map_or(usize::MAX, |limit| limit / SHARE_OF_LIMIT);
        self.memory_for_compiling() + bytes <= share.min(MAX_COMPILED_BYTES)
            && self.heap.check_room(2 * bytes + self.heap.used() / SHARE_OF_LIMIT).is_ok()
    }

    /// Starts to profile a function, if it is linked and there is room.
    pub(super) fn warm(&mut self, proto: Proto) -> Option<()> {
        let code = proto.code.get().filter(|code| code.profile.get().is_none())?;
        if proto.portable.code.len() > LONGEST_WARM_FUNCTION {
            return None;
        }
        let bytes = Profile::bytes_for(&proto.portable);
        self.has_room_for_compiling(bytes).then_some(())?;
        // The intercepts are among those bytes, even if a hook has paid for them already.
        proto.charge(&mut self.heap, bytes).ok()?;
        code.allow_intercepts();
        let profile = code.profile.get_or_init(|| Box::new(Profile::new(&proto.portable)));
        self.tier.warm.push(proto);
        self.tier.profile_bytes += bytes;
        let counted = profile.entries.iter().filter(|entry| !entry.is_continuation);
        counted.for_each(|entry| code.add_intercept(entry.pc, Reasons::HEAT));
        Some(())
    }

    /// Has a function sampled, unless it has been.
    fn begin_sampling(&mut self, proto: Proto) {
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
        callee.into_iter().for_each(|callee| self.begin_sampling(callee.proto));
    }

    /// Counts the interpreter's pass through an entry point, and compiles it once that is hot.
    #[inline]
    pub(crate) fn add_heat(&mut self, frame: Frame, pc: Pc) {
        let proto = frame.closure().proto;
        let Some(profile) = proto.linked().profile.get() else { return };
        let Some(entry) = profile.entry_at(pc) else { return };
        profile.clock.update(|clock| clock.saturating_add(1));
        entry.heat.update(|heat| heat.saturating_add(1));
        let passes = self.passes_for(entry);
        if entry.heat.get().saturating_add(u32::from(WATCHED_RUNS) + MOST_COUNTED_AHEAD) < passes {
            return count_ahead(proto, profile, entry);
        }
        if !profile.has_begun.get() {
            if entry.heat.get().saturating_add(WATCHED_RUNS.into()) >= passes {
                entry.heat.set(passes.saturating_sub(WATCHED_RUNS.into()));
                self.begin_sampling(proto);
            }
        } else if entry.heat.get() >= passes && !self.waits_for_outer(proto, profile, entry) {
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
            Some(_) => {}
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

    #[inline]
    fn passes_for(&self, entry: &EntryPoint) -> u32 {
        if self.tier.is_eager {
            return 2;
        }
        let passes = LEAST_PASSES + self.tier.compiled_size * PASSES_PER_COMPILED_INSTRUCTION;
        let passes = passes.min(MOST_PASSES) as u32;
        match entry.pc {
            // It has been hot before, and needs only new samples.
            _ if entry.attempts.get() > 0 => PASSES_AGAIN.into(),
            Pc(0) if !entry.is_called_natively.get() => FUNCTION_DELAY * passes,
            _ => passes,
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
                && outer.heat.get() >= inner.heat.get().div_ceil(LONGEST_INNER_LOOP)
        };
        let outer = profile.entries.iter().filter(encloses).min_by_key(|it| *it.extent.start());
        let may_wait = !self.tier.is_eager
            && !inner.is_continuation
            && inner.attempts.get() == 0
            && !inner.has_waited.replace(true);
        let Some(outer) = outer.filter(|_| may_wait) else { return false };
        outer.heat.set(u32::MAX);
        outer.has_waited.set(true);
        proto.linked().intercept_at(outer.pc).inspect(|it| it.counted_ahead.set(0));
        inner.heat.set(0);
        true
    }

    #[cold]
    #[inline(never)]
    fn compile(&mut self, frame: Frame, entry: &EntryPoint) {
        let (closure, pc) = (frame.closure(), entry.pc);
        let (proto, code) = (closure.proto, closure.proto.linked());
        entry.heat.set(0);
        code.remove_intercept(pc, Reasons::HEAT);
        self.heap.free_retired_code();
        if entry.attempts.get() >= MOST_ATTEMPTS || !self.has_room_for_compiling(0) {
            return;
        }
        let Some(mut compiler) = self.tier.compiler.take() else { return };
        let request = Request {
            proto: ProtoRef(proto),
            pc,
            is_loop: pc != Pc(0) && !entry.is_continuation,
            closure: (!proto.has_many_closures()).then(|| Known::of(closure)),
            unit: self.heap.units.next_id,
            caution: entry.caution.get(),
            need: match entry.is_called_natively.get() {
                _ if self.tier.is_eager => Need::Tests,
                true => Need::CompiledCode,
                false => Need::Interpreter,
            },
        };
        let outcome =
            compiler.stubs(std::ptr::from_mut(self).expose_provenance() as u64).and_then(|stubs| {
                (self.tier.stubs, self.heap.units.interpret) = (stubs, stubs.interpret);
                let mut inspector = Inspector::new(self);
                let compiled = compiler.compile(&mut inspector, request)?;
                Ok((compiled, inspector.into_dependencies()))
            });
        // The stubs belong to the compiler, which must outlive any code that has been made.
        if !matches!(outcome, Err(Refusal::Unavailable)) || self.tier.stubs.enter != 0 {
            self.tier.compiler = Some(compiler);
        }
        match outcome {
            Ok((compiled, dependencies)) => self.install(proto, entry, compiled, dependencies),
            Err(Refusal::TooLittleGain) if !entry.is_called_natively.get() => {}
            Err(_) => entry.attempts.set(MOST_ATTEMPTS),
        }
    }

    fn install(
        &mut self,
        proto: Proto,
        entry: &EntryPoint,
        compiled: Compiled,
        mut dependencies: super::units::Dependencies,
    ) {
        let Compiled { code, exits, summary } = compiled;
        let Summary { size, repays_entry, open, allows_closables, omits_objects } = summary;
        let attempts = entry.attempts.replace(entry.attempts.get() + 1);
        self.tier.compiled_size += size + UNIT_COST;
        let bytes = code.bytes() + exits.iter().map(super::Exit::bytes).sum::<usize>();
        if !self.has_room_for_compiling(bytes) || self.heap.charge(bytes).is_err() {
            return code.discarded("there is no room for it");
        }
        dependencies.objects.push(Known::of_object(proto.0));
        dependencies.shapes.iter().for_each(|&shape| self.heap.shapes.hold(shape));
        let record = |exit: super::Exit| ExitRecord {
            breadth: exit.breadth(),
            exit,
            failures: 0.into(),
            counted_from: 0.into(),
        };
        let most_failures = if self.tier.is_eager { 2 } else { 200 + 8 * size as u32 } << attempts;

        entry.address.set(code.address());
        entry.open.set(open);
        entry.allows_closables.set(allows_closables);
        if entry.pc == Pc(0) {
            proto.native_entry.set(code.address());
        }
        if repays_entry || self.tier.is_eager {
            proto.linked().add_intercept(entry.pc, Reasons::ENTER);
        }
        self.heap.units.add(Unit {
            proto,
            pc: entry.pc,
            code,
            exits: exits.into_iter().map(record).collect(),
            dependencies,
            most_failures,
            omits_objects,
            bytes,
            has_new_objects: true.into(),
        });
    }
}

/// Counts some of the next passes now, so that the interpreter need not stop for them.
#[inline]
fn count_ahead(proto: Proto, profile: &Profile, entry: &EntryPoint) {
    // What is being sampled needs the exact time.
    let known = if profile.has_begun.get() {
        profile.clock.get().saturating_sub(WATCHED_RUNS.into())
    } else {
        u32::MAX
    };
    let passes = (known.min(entry.heat.get()) / 8).min(MOST_COUNTED_AHEAD);
    if proto.count_ahead(entry.pc, Reasons::HEAT, passes as u8) {
        entry.heat.update(|heat| heat + passes);
        profile.clock.update(|clock| clock.saturating_add(passes));
    }
}

impl Proto {
    /// Lets so many runs of an instruction go by, if it is intercepted for only this reason.
    #[inline]
    fn count_ahead(self, pc: Pc, reason: u8, runs: u8) -> bool {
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
