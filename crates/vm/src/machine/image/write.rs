//! Builds a thread from an untrusted image.
//!
//! The whole image is checked first. It passes only if the machine could have left a thread so,
//! whatever the types of the values in it, which the debug library can change anyway.

use ciranda_bytecode::{Instruction, Pc};

use super::{
    Callee, FrameImage, FrameKind, ImageError, ImageResult, Inspection, NativeStep, ThreadImage,
    ThreadStage, call_before, require,
};
use crate::limits::{MAX_NATIVE_DEPTH, MAX_STACK_SLOTS, NATIVE_DEPTH_RESERVE, STACK_RESERVE_SLOTS};
use crate::machine::Reason;
use crate::machine::boundary::TASK_BOUNDARY;
use crate::machine::switch::SPARE_SLOTS;
use crate::machine::unwind::{CLOSE, Ending, HANDLE};
use crate::object::{FrameFlags, FrameInfoWord, Results, ThreadState};
use crate::tier::takes_open_results;
use crate::{Native, Result, Then, Thread, Userdata, Value, Vm};

/// The slots of a blank thread, which many small ones never outgrow.
const BLANK_SLOTS: usize = 2;

const MISFIT: &str = "a frame that does not fit its code";
const MISPLACED: &str = "a frame that is out of place";

/// A frame that has passed its checks.
pub(super) struct Plan {
    /// The position of the slot that its function was called in.
    origin: usize,
    base: usize,
    info: FrameInfoWord,
    /// The machine's own function, if the frame has no other.
    machine: Option<&'static Native>,
    state: Option<Userdata>,
}

/// What one frame of an image has, and what comes above it.
struct Level<'a> {
    frame: &'a FrameImage,
    values: &'a [Value],
    /// The index of its first value.
    start: usize,
    variables: &'a [(usize, super::Variable)],
    closables: &'a [usize],
    has_callee: bool,
    /// Whether an error has arisen in it.
    has_error: bool,
}

/// Where a frame's callee or the top is, relative to its base, and what it does with the results.
type Above = (usize, Results);

impl Vm {
    /// A thread for [`Vm::write_thread`].
    #[inline]
    pub fn blank_thread(&mut self) -> Result<Thread> {
        self.new_thread(Value::NIL, BLANK_SLOTS - SPARE_SLOTS)
    }

    /// Makes a [blank thread](Vm::blank_thread) as `image` says. One that is part of a chain must
    /// not be used until it has been [linked](Vm::link_chains).
    pub fn write_thread(
        &mut self,
        thread: Thread,
        image: &ThreadImage,
        inspection: &mut Inspection,
    ) -> ImageResult<()> {
        let is_rising = image.closables.is_sorted_by(|a, b| a < b)
            && image.variables.is_sorted_by(|a, b| a.0 < b.0);
        require(is_rising, "variables that are out of order")?;
        self.heap.collector.touch(thread);
        if matches!(image.stage, ThreadStage::Fresh | ThreadStage::Finished) {
            return self.write_frameless(thread, image);
        }
        require(!image.is_root || image.stage == ThreadStage::Chained, MISPLACED)?;
        let mut plans = std::mem::take(&mut inspection.plans);
        plans.clear();
        let (top, slots) = self.plan(image, inspection, &mut plans)?;
        require(slots <= MAX_STACK_SLOTS + STACK_RESERVE_SLOTS, "a stack that is too large")?;
        let count = |flag| plans.iter().filter(|plan| plan.info.has(flag)).count();
        let (depth, barriers) = (count(FrameFlags::WAITING), count(FrameFlags::NO_YIELD));
        let most = usize::from(MAX_NATIVE_DEPTH + NATIVE_DEPTH_RESERVE);
        require(depth <= most, "calls that are nested too deeply")?;
        if image.stage == ThreadStage::Yielded {
            let top = image.frames.last().filter(|top| top.values == 0).map(|top| &top.kind);
            require(matches!(top, Some(FrameKind::Returning { .. })) && barriers == 0, MISPLACED)?;
        }

        thread.move_stack(&mut self.heap, slots.next_multiple_of(2))?;
        if plans.len() > thread.frame_capacity() {
            thread.move_frames(&mut self.heap, plans.len() + 1)?;
        }
        thread.top.set(thread.slot_at(top));
        self.write_frames(thread, image, &plans)?;
        inspection.plans = plans;

        if image.is_root {
            thread.make_root();
        }
        thread.depth.set(depth as u16);
        thread.yield_barriers.update(|count| count + barriers as u16);
        thread.set_state(match image.stage {
            ThreadStage::Yielded => ThreadState::Yielded,
            ThreadStage::Failed => {
                thread.make_extras(&mut self.heap).error.set(image.link);
                ThreadState::Failed
            }
            _ => {
                thread.link.set(image.link.as_thread());
                ThreadState::Active
            }
        });
        Ok(())
    }

    fn write_frameless(&mut self, thread: Thread, image: &ThreadImage) -> ImageResult<()> {
        if image.stage == ThreadStage::Finished {
            self.finish_thread(thread);
            return Ok(());
        }
        let body = image.values.first().and_then(|body| body.as_function());
        let body = body.ok_or(ImageError::Unfit("a coroutine whose body is not a function"))?;
        let registers = body.0.as_closure().map_or(0, |closure| closure.proto.frame_size());
        thread.move_stack(&mut self.heap, (1 + registers + SPARE_SLOTS).next_multiple_of(2))?;
        thread.stack.get().set(body);
        if image.is_root {
            thread.make_root();
            thread.link.set(Some(thread));
        }
        Ok(())
    }

    /// Checks each frame, and returns the position of the top and the slots that the stack needs.
    #[inline]
    fn plan(
        &mut self,
        image: &ThreadImage,
        inspection: &mut Inspection,
        plans: &mut Vec<Plan>,
    ) -> ImageResult<(usize, usize)> {
        let (mut origin, mut results, mut slots, mut start) = (0, Results::FINISH, 0, 0);
        let (mut variables, mut closables) = (&image.variables[..], &image.closables[..]);
        for (index, frame) in image.frames.iter().enumerate() {
            let (callee, end) = (image.frames.get(index + 1), start + frame.values);
            let (own_variables, own_closables);
            (own_variables, variables) =
                variables.split_at(variables.partition_point(|it| it.0 < end));
            (own_closables, closables) =
                closables.split_at(closables.partition_point(|&it| it < end));
            let is_handler = |it: &FrameImage| matches!(it.kind, FrameKind::Handler { .. });
            let level = Level {
                frame,
                values: &image.values[start..end],
                start,
                variables: own_variables,
                closables: own_closables,
                has_callee: callee.is_some(),
                has_error: callee.map_or(image.stage == ThreadStage::Failed, is_handler),
            };
            match frame.kind {
                FrameKind::Task { .. } => require(index == 0 && image.is_root, MISPLACED)?,
                FrameKind::Closing { .. } => require(index == 0, MISPLACED)?,
                FrameKind::Handler { .. } => require(index > 0, MISPLACED)?,
                _ => {}
            }
            let info = FrameInfoWord::new(results);
            let mut plan = Plan { origin, base: origin + 1, info, machine: None, state: None };
            let above;
            (above, results) = match frame.kind {
                FrameKind::Lua { .. } => self.plan_lua(&level, &mut plan, inspection)?,
                _ => self.plan_native(&level, &mut plan)?,
            };
            let registers = frame.function.as_closure().map_or(0, |it| it.proto.frame_size());
            slots = slots.max(plan.base + above.max(registers) + SPARE_SLOTS);
            (origin, start) = (plan.base + above, end);
            plans.push(plan);
        }
        require(!plans.is_empty() && variables.is_empty() && closables.is_empty(), MISFIT)?;
        Ok((origin, slots))
    }

    #[inline]
    fn plan_lua(
        &mut self,
        level: &Level,
        plan: &mut Plan,
        inspection: &mut Inspection,
    ) -> ImageResult<Above> {
        let misfit = || ImageError::Unfit(MISFIT);
        let FrameKind::Lua { next, varargs, is_tail_call, negates } = level.frame.kind else {
            return Err(misfit());
        };
        let proto = level.frame.function.as_closure().ok_or_else(misfit)?.proto;
        let (function, pc, size) = (&*proto.portable, next as usize, proto.frame_size());
        let registers = level.values.get(varargs..).ok_or_else(misfit)?;
        require((varargs == 0 || function.is_vararg) && pc <= function.code.len(), MISFIT)?;
        let shift = if varargs == 0 { 0 } else { varargs + usize::from(function.parameters) };
        require(shift <= MAX_STACK_SLOTS, MISFIT)?;
        plan.base += shift;
        plan.info = plan.info.at(0, shift).with(if is_tail_call { FrameFlags::TAIL } else { 0 });

        let count = registers.len();
        let (at, above, least) = if level.has_error {
            (None, (size, Results::NATIVE), 0)
        } else if !level.has_callee {
            let instruction = *function.code.get(pc).ok_or_else(misfit)?;
            let top = if takes_open_results(instruction) { count } else { size };
            (Some(pc), (top, Results::NATIVE), first_open_input(instruction))
        } else {
            let (place, results) =
                call_before(&function.code, Pc(next), negates).ok_or_else(misfit)?;
            let (callee, least) = match place {
                Callee::At(register) => (register, 0),
                Callee::AboveRegisters => (size, 0),
                Callee::Within(least, most) => (count.min(most), least),
            };
            (Some(pc - 1), (callee, results), least)
        };
        require((least..=above.0).contains(&count), MISFIT)?;

        let register = |index: usize| index.checked_sub(level.start + varargs).ok_or_else(misfit);
        let flow = inspection.flow(self, function)?;
        let facts = at.map(|pc| flow.at(pc).ok_or_else(misfit)).transpose()?;
        for &(index, variable) in level.variables {
            let register = register(index)?;
            require(facts.is_none_or(|facts| facts.captured.has(register)), MISFIT)?;
            if flow.is_steady(function, register) {
                inspection.steady.push(variable);
            }
        }
        for &index in level.closables {
            let register = register(index)?;
            require(facts.is_none_or(|facts| facts.closable.has(register)), MISFIT)?;
        }
        if let Some(counting) = facts.map(|facts| facts.counting).filter(|it| !it.is_empty()) {
            let is_counter = |value: &Value| value.as_number().is_some() || value.is_nil();
            let mut registers = registers.iter().enumerate();
            require(registers.all(|(index, it)| !counting.has(index) || is_counter(it)), MISFIT)?;
        }
        Ok(above)
    }

    #[inline]
    fn plan_native(&mut self, level: &Level, plan: &mut Plan) -> ImageResult<Above> {
        let (count, has_callee) = (level.values.len(), level.has_callee);
        let native = || {
            let native = level.frame.function.as_function().and_then(|it| it.native());
            native.filter(|it| it.c_function.is_none()).ok_or(ImageError::Unfit(MISFIT))
        };
        let yielding = |then: Then, may_yield: bool| match may_yield {
            true => Then { flags: then.flags & !FrameFlags::NO_YIELD, ..then },
            false => then,
        };
        require(level.variables.is_empty(), MISFIT)?;
        let (mut kept, mut has_failed, mut closes, mut is_closing) = (0, false, None, false);
        let then = match level.frame.kind {
            FrameKind::Lua { .. } => return Err(ImageError::Unfit(MISFIT)),
            FrameKind::Abandoned => {
                require(level.has_error && count == 0, MISPLACED)?;
                let function = level.frame.function.as_function();
                plan.machine = function.and_then(|it| it.native()).is_none().then_some(&HANDLE);
                return Ok((0, Results::NATIVE));
            }
            FrameKind::Unstarted => native().map(|_| None)?,
            FrameKind::Handler { has_started } => {
                require(has_started || count > 0, MISFIT)?;
                plan.machine = Some(&HANDLE);
                has_started.then_some(Then::step(1).no_yield())
            }
            FrameKind::Returning { may_yield } => {
                require(native()?.on_result.is_none(), MISFIT)?;
                Some(yielding(Then::RETURN.no_yield(), may_yield || !has_callee))
            }
            FrameKind::Closing { is_abort, has_failed: failed } => {
                (plan.machine, has_failed, is_closing) = (Some(&CLOSE), failed, true);
                plan.info = FrameInfoWord::new(Results::NATIVE);
                let ending = if is_abort { Ending::Abort } else { Ending::Report };
                Some(Then::step(ending as u8).protected().no_yield())
            }
            FrameKind::Task { has_failed: failed } => {
                require(has_callee || !failed && count > 0, MISFIT)?;
                (plan.machine, has_failed) = (Some(&TASK_BOUNDARY), failed);
                plan.info = FrameInfoWord::new(Results::NATIVE).with(FrameFlags::BOUNDARY);
                plan.info = plan.info.with(FrameFlags::WAITING);
                Some(Then::step(Reason::Host as u8).protected())
            }
            FrameKind::Native(ref step) => {
                let then;
                (then, closes, plan.state) = self.check_step(native()?, step, level)?;
                (kept, has_failed) = (step.kept_slots, step.has_failed);
                Some(yielding(then, step.may_yield))
            }
        };
        let Some(then) = then else {
            require(!has_callee && !level.has_error && level.closables.is_empty(), MISPLACED)?;
            return Ok((count, Results::NATIVE));
        };
        let is_protected = then.flags & FrameFlags::PROTECTED != 0;
        require(is_protected || !has_failed && !level.has_error, MISPLACED)?;
        let recovers = has_callee && !level.has_error && (has_failed || is_closing);
        let unwinds = recovers || level.has_error;
        require(
            if recovers { count > kept } else { unwinds || !has_callee || count == kept },
            MISFIT,
        )?;
        let mut closables = level.closables.iter().map(|index| index - level.start).peekable();
        require(closes.is_none_or(|slot| closables.next() == Some(slot)), MISFIT)?;
        require(closables.all(|slot| unwinds && slot >= kept), MISFIT)?;

        let waiting = if has_callee { FrameFlags::WAITING } else { 0 };
        let flags = waiting | if has_failed { FrameFlags::FAILED } else { 0 };
        plan.info = plan.info.waiting(then).with(flags).at(then.step, kept);
        Ok((count, if recovers { Results::RECOVER } else { Results::NATIVE }))
    }

    /// Checks a step against the function's form. Returns how it goes on, the index of the slot
    /// that it has to close, and its state.
    fn check_step(
        &mut self,
        native: &'static Native,
        step: &NativeStep,
        level: &Level,
    ) -> ImageResult<(Then, Option<usize>, Option<Userdata>)> {
        let form = native.form();
        require(step.version == form.version, "a library function of another version")?;
        let point = form.resumption(step.step).filter(|it| it.allows(step.kept_slots));
        let slots = level.values.get(..step.kept_slots).filter(|it| it.len() <= MAX_STACK_SLOTS);
        let (Some(point), Some(slots)) = (point, slots) else {
            return Err(ImageError::Unfit("a library function at a step that it does not have"));
        };
        let fits = match point.is_wait {
            true => !level.has_callee && !level.has_error && slots.len() == level.values.len(),
            // Its shortcut takes the result of a request, which a pause is not.
            false => !level.has_callee || native.on_result.is_none() || point.then.flags != 0,
        };
        require(fits && (point.check)(slots), "a library function with the wrong values")?;
        let state = match (&step.state, &form.state) {
            (None, form) if form.as_ref().is_none_or(|form| !form.is_required) => Some(None),
            (Some(state), Some(form)) if state.numbers.len() == form.fields.len() => {
                (form.restore)(self, state, slots)?.map(Some)
            }
            _ => None,
        };
        let state = state.ok_or(ImageError::Unfit("a library function in an impossible state"))?;
        let closes =
            point.closes.filter(|&it| slots.get(it).is_some_and(|it| it.as_userdata().is_some()));
        Ok((point.then, closes, state))
    }

    /// Fills in the frames and their slots, for which there is room.
    #[inline]
    fn write_frames(
        &mut self,
        thread: Thread,
        image: &ThreadImage,
        plans: &[Plan],
    ) -> ImageResult<()> {
        let (mut variables, mut closables) =
            (image.variables.iter().peekable(), image.closables.iter().peekable());
        let mut start = 0;
        for (index, (plan, saved)) in plans.iter().zip(&image.frames).enumerate() {
            let (frame, base, function) =
                (thread.frame_at(index), thread.slot_at(plan.base), saved.function);
            let mut first = base;
            match (&saved.kind, plan.machine, function.as_closure(), function.as_native_closure()) {
                (&FrameKind::Lua { next, varargs, .. }, _, Some(closure), _) => {
                    self.link(closure.proto)?;
                    frame.start_lua(closure, base, plan.info);
                    frame.set_ip(closure.proto.ip_of(Pc(next)));
                    first = base.sub(varargs);
                }
                (_, Some(native), ..) => frame.start_native(native, base, plan.info),
                (.., Some(closure)) => frame.start_closure(closure, base, plan.info),
                _ => frame.start_native(function.as_native().expect("checked"), base, plan.info),
            }
            plan.state.inspect(|&state| frame.set_state(state));
            thread.frame.set(frame);
            thread.slot_at(plan.origin).set(function);
            let end = start + saved.values;
            for (offset, &value) in image.values[start..end].iter().enumerate() {
                first.add(offset).set(value);
            }
            while let Some(&(index, variable)) = variables.next_if(|it| it.0 < end) {
                require(variable.0.is_closed(), "a variable that is in two frames")?;
                thread.reopen_upvalue(&mut self.heap, variable.0, first.add(index - start));
            }
            while let Some(index) = closables.next_if(|&&it| it < end) {
                thread.push_closable(&mut self.heap, first.add(index - start));
            }
            start = end;
        }
        Ok(())
    }
}

/// The register where the values of `instruction` start, if their count is open, and otherwise 0.
fn first_open_input(instruction: Instruction) -> usize {
    use Instruction::{Call, Return, SetList, TailCall};
    match instruction {
        _ if !takes_open_results(instruction) => 0,
        Call { function: below, .. } | TailCall { function: below, .. } => usize::from(below.0) + 1,
        SetList { table, .. } => usize::from(table.0) + 1,
        Return { first, .. } => first.0.into(),
        _ => 0,
    }
}
