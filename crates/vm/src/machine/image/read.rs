//! Takes the image of a thread. That changes nothing in it.

use ciranda_bytecode::{Instruction, Reg};

use super::flow::span;
use super::{
    Callee, FrameImage, FrameKind, ImageError, ImageResult, Inspection, NativeStep, ThreadImage,
    ThreadStage, Variable, call_before, require,
};
use crate::machine::boundary::TASK_BOUNDARY;
use crate::machine::probes::INSTRUCTION_TRAP;
use crate::machine::unwind::{CLOSE, Ending, HANDLE};
use crate::object::{Frame, FrameFlags, Results, ThreadState};
use crate::tier::{Registers, takes_open_results};
use crate::value::Slot;
use crate::{Native, Then, Thread, Value, Vm};

const UNKNOWN_FRAME: &str = "a frame that does not fit its code";

impl Frame {
    pub(crate) fn runs(self, native: &'static Native) -> bool {
        !self.is_lua() && std::ptr::eq(self.native(), native)
    }
}

/// A frame in its place in a thread.
#[derive(Clone, Copy)]
struct Level {
    frame: Frame,
    callee: Option<Frame>,
    /// Where its values end.
    end: Slot,
    /// Whether an error has arisen in it, which it will not catch.
    is_abandoned: bool,
    /// Whether it has yet to run the instruction that it seems to be in.
    is_at_breakpoint: bool,
}

impl Vm {
    /// Makes `image` that of `thread`, which must not be running.
    pub fn read_thread(
        &mut self,
        thread: Thread,
        inspection: &mut Inspection,
        image: &mut ThreadImage,
    ) -> ImageResult<()> {
        image.clear();
        image.is_root = thread.is_root();
        (image.stage, image.link) = match thread.state() {
            _ if thread.is_empty() => return Ok(()),
            ThreadState::Finished => return Ok(()),
            ThreadState::Fresh => {
                let has_only_body = thread.position(thread.top.get()) == 1;
                let body = thread.stack.get().get();
                require(has_only_body && body.as_function().is_some(), "a C frame")?;
                image.stage = ThreadStage::Fresh;
                image.values.push(body);
                return Ok(());
            }
            ThreadState::Yielded => (ThreadStage::Yielded, Value::NIL),
            ThreadState::Active => (ThreadStage::Chained, thread.link.get().into()),
            ThreadState::Failed => {
                (ThreadStage::Failed, thread.extras().map(|it| it.error.get()).into())
            }
        };
        // These hold positions in the stack until the frames that they are in have been read.
        thread.for_each_closable(|position| image.closables.push(position));
        let open = thread.open_upvalues().map(|it| (thread.position(it.slot.get()), Variable(it)));
        image.variables.extend(open);
        image.variables.reverse();

        let (mut variables, mut closables) = (0, 0);
        // A debugger's traps are left out, as its breakpoints are.
        let frames = (0..thread.frame_count()).map(|index| thread.frame_at(index));
        let mut frames = frames.filter(|frame| !frame.is_trap()).peekable();
        while let Some(frame) = frames.next() {
            let callee = frames.peek().copied();
            let above = (frame != thread.frame.get()).then(|| frame.callee());
            let has_error =
                callee.map_or(image.stage == ThreadStage::Failed, |it| it.runs(&HANDLE));
            let is_abandoned = has_error && !frame.has(FrameFlags::PROTECTED);
            let is_at_breakpoint = above != callee && !has_error;
            require(
                !is_at_breakpoint || callee.is_none() && frame.callee().runs(&INSTRUCTION_TRAP),
                "a task whose error is with the debugger",
            )?;
            let end = above.map_or(thread.top.get(), Frame::origin).max(frame.base.get());
            let level = Level { frame, callee, end, is_abandoned, is_at_breakpoint };

            let (start, base) = (image.values.len(), thread.position(frame.base.get()));
            let end = thread.position(end);
            let pending = &image.closables[closables..];
            let own_closables = pending.iter().take_while(|&&position| position < end).count();
            let (function, kind) = match frame.is_lua() {
                true => (frame.function().into(), self.read_lua(level, inspection, image)?),
                false => read_native(level, &mut image.values)?,
            };
            let first = start + if let FrameKind::Lua { varargs, .. } = kind { varargs } else { 0 };
            let limit = match callee {
                None if frame.is_lua() => end.max(thread.position(frame.registers_end())),
                _ => end,
            };
            // The index of a slot of this frame, which is given `value`.
            let mut place = |position: usize, value: Value| {
                let index = first + position.checked_sub(base)?;
                if image.values.len() <= index {
                    image.values.resize(index + 1, Value::NIL);
                }
                image.values[index] = value;
                Some(index)
            };
            let has_slots = !matches!(kind, FrameKind::Abandoned | FrameKind::Returning { .. });
            require(has_slots || own_closables == 0, "a library function that holds a lock")?;
            while let Some(position) = image.closables.get_mut(closables).filter(|it| **it < limit)
            {
                let index = place(*position, thread.slot_at(*position).get());
                (*position, closables) = (index.ok_or(unknown())?, closables + 1);
            }
            while let Some(open) = image.variables.get_mut(variables).filter(|it| it.0 < limit) {
                require(frame.is_lua(), UNKNOWN_FRAME)?;
                (open.0, variables) = (place(open.0, Value::NIL).ok_or(unknown())?, variables + 1);
            }
            image.frames.push(FrameImage { function, kind, values: image.values.len() - start });
        }
        let is_whole = variables == image.variables.len() && closables == image.closables.len();
        require(is_whole, UNKNOWN_FRAME)
    }

    #[inline]
    fn read_lua(
        &mut self,
        Level { frame, callee, end, is_abandoned, is_at_breakpoint }: Level,
        inspection: &mut Inspection,
        image: &mut ThreadImage,
    ) -> ImageResult<FrameKind> {
        let (proto, base) = (frame.closure().proto, frame.base.get());
        let next = if is_at_breakpoint { frame.pc() } else { proto.pc_of(frame.ip()) };
        let function = &*proto.portable;
        let (flow, pc) = (inspection.flow(self, function)?, next.0 as usize);
        let negates = callee.is_some_and(|it| it.results() == Results::NEGATED_CONDITION);
        let (extent, size) = (end.since(base), proto.frame_size());

        // The registers that matter, how many there can be, and whether that number means anything.
        let (kept, count, is_exact) = match callee {
            _ if is_abandoned => {
                let is_sure = flow.at(pc).map_or(Registers::below(size), |facts| facts.assigned);
                (flow.live_at(function, pc.saturating_sub(1)) & is_sure, extent.min(size), false)
            }
            None if takes_open_results(function.code[pc]) => {
                (flow.live_at(function, pc), extent, true)
            }
            None => (flow.live_at(function, pc), size, false),
            Some(callee) => {
                let (place, results) =
                    call_before(&function.code, next, negates).ok_or(unknown())?;
                let instruction = function.code[pc - 1];
                // The interpreter has a shorter way to the same end for just two operands.
                let is_short_concat = matches!(instruction, Instruction::Concat { first, count: 2 }
                    if callee.results() == Results::store_in(first));
                require(callee.results() == results || is_short_concat, UNKNOWN_FRAME)?;
                match (place, instruction) {
                    (Callee::Within(least, _), _) if is_short_concat => {
                        (flow.live_at(function, pc - 1), least, true)
                    }
                    (Callee::At(register), _) => {
                        require(register == extent, UNKNOWN_FRAME)?;
                        (flow.at(pc - 1).ok_or(unknown())?.assigned, extent, false)
                    }
                    (Callee::Within(..), _) => (flow.live_at(function, pc - 1), extent, true),
                    (_, Instruction::GetMethod { dst, .. }) => {
                        (flow.live_at(function, pc - 1) | span(Reg(dst.0 + 1), 1), size, false)
                    }
                    _ => (flow.live_at(function, pc - 1), extent.min(size), false),
                }
            }
        };

        let (first_vararg, varargs) = if function.is_vararg { frame.varargs() } else { (base, 0) };
        image.values.extend((0..varargs).map(|index| first_vararg.add(index).get()));
        let read = |register: usize| match register > u8::MAX.into() || kept.has(register) {
            true => base.add(register).get(),
            false => Value::NIL,
        };
        let idle = (0..count).rev().take_while(|&it| !is_exact && read(it).is_nil()).count();
        image.values.extend((0..count - idle).map(read));
        let is_tail_call = frame.has(FrameFlags::TAIL);
        Ok(FrameKind::Lua { next: next.0, varargs, is_tail_call, negates })
    }
}

fn unknown() -> ImageError {
    ImageError::Unfit(UNKNOWN_FRAME)
}

#[inline]
fn read_native(level: Level, values: &mut Vec<Value>) -> ImageResult<(Value, FrameKind)> {
    let Level { frame, callee, end, is_abandoned, .. } = level;
    let (native, info, base) = (frame.native(), frame.info.get(), frame.base.get());
    let (step, has_failed) = (info.step(), info.has(FrameFlags::FAILED));
    let may_yield = !info.has(FrameFlags::NO_YIELD);
    let (mut function, mut kept_slots) = (frame.function().into(), 0);
    let kind = if is_abandoned {
        return Ok((if native.is_hidden { Value::NIL } else { function }, FrameKind::Abandoned));
    } else if frame.runs(&TASK_BOUNDARY) {
        function = frame.origin().get();
        FrameKind::Task { has_failed }
    } else if frame.runs(&CLOSE) {
        function = Value::NIL;
        FrameKind::Closing { is_abort: step == Ending::Abort as u8, has_failed }
    } else if frame.runs(&HANDLE) {
        function = Value::NIL;
        FrameKind::Handler { has_started: step != 0 }
    } else if info.has(FrameFlags::BOUNDARY)
        || native.c_function.is_some()
        || native.is_hidden && frame.native_closure().is_none()
    {
        return Err(ImageError::Unfit("a C frame"));
    } else if step == 0 {
        FrameKind::Unstarted
    } else if step == Then::RETURN.step && !info.has(FrameFlags::PROTECTED) {
        FrameKind::Returning { may_yield }
    } else {
        let no_form = || ImageError::Unfit("a call that waits for something outside the VM");
        let form = native.form();
        kept_slots = info.offset();
        form.resumption(step).filter(|it| it.allows(kept_slots)).ok_or_else(no_form)?;
        let save = |state| form.state.as_ref().map(|form| (form.save)(state)).ok_or_else(no_form);
        let (version, state) = (form.version, frame.state().map(save).transpose()?);
        let step = NativeStep { version, step, kept_slots, has_failed, may_yield, state };
        FrameKind::Native(Box::new(step))
    };

    values.extend((0..kept_slots).map(|index| base.add(index).get()));
    let request = frame.request_slot().min(end);
    let above = (0..end.since(request)).map(|index| request.add(index).get());
    match callee.map(Frame::results) {
        None => values.extend(above),
        // Of the frames that have been unwound, only the error and the variables to close matter.
        Some(Results::RECOVER) => {
            values.resize(values.len() + above.len().saturating_sub(1), Value::NIL);
            values.push(end.sub(1).get());
        }
        Some(_) => {}
    }
    Ok((function, kind))
}
