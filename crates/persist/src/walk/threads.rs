//! Coroutines, and the threads of tasks.

use ciranda_vm::image::{FrameImage, FrameKind, NativeStep, ThreadImage, ThreadStage};
use ciranda_vm::{Function, Result, Thread, Value};
use foldhash::HashSet;

use super::{Origin, Walker};
use crate::limits::Limited;
use crate::wire::{frame_bits, thread_bits};

#[derive(Default)]
pub(super) struct Threads {
    image: ThreadImage,
    /// The roots of the chains that only a task can go on with, and the thread that led to each.
    busy: Vec<(Thread, Origin)>,
    /// The roots of the chains that the graph's tasks have.
    pub owned: HashSet<Thread>,
}

impl Walker<'_> {
    #[inline]
    pub(super) fn thread_body(&mut self, thread: Thread) -> Result<()> {
        let mut image = std::mem::take(&mut self.threads.image);
        self.note_chain(thread)?;
        let outcome = self.vm.read_thread(thread, &mut self.inspection, &mut image);
        outcome.map_err(|error| self.refuse_image(Value::NIL, error))?;
        self.image(&image)?;
        self.threads.image = image;
        Ok(())
    }

    #[inline]
    fn note_chain(&mut self, thread: Thread) -> Result<()> {
        let Some(root) = thread.chain_root() else { return Ok(()) };
        if thread == self.vm.current_thread() {
            return Err(self.refuse_here("the running coroutine"));
        } else if thread == self.vm.main_thread() {
            return Err(self.refuse_here("the main coroutine"));
        } else if Some(root) == self.vm.current_thread().chain_root() {
            return Err(self.refuse_here("a coroutine that has resumed the running one"));
        } else if root.is_task_root() || root.parked_end().is_none() {
            self.threads.busy.push((root, self.origin));
        }
        Ok(())
    }

    pub(super) fn check_chains(&mut self) -> Result<()> {
        let Threads { busy, owned, .. } = &self.threads;
        let Some(&(_, origin)) = busy.iter().find(|it| !owned.contains(&it.0)) else {
            return Ok(());
        };
        self.origin = origin;
        Err(self.refuse_here("a coroutine without the task that is running it"))
    }

    #[inline]
    fn image(&mut self, image: &ThreadImage) -> Result<()> {
        let bit = |bit: u8, is_set: bool| if is_set { bit } else { 0 };
        self.out.byte(
            thread_bits::STAGES.iter().take_while(|&&stage| stage != image.stage).count() as u8
                | bit(thread_bits::ROOT, image.is_root)
                | bit(thread_bits::VARIABLES, !image.variables.is_empty())
                | bit(thread_bits::CLOSABLES, !image.closables.is_empty()),
        );
        match image.stage {
            ThreadStage::Fresh => return self.value(image.values[0]),
            ThreadStage::Finished => return Ok(()),
            ThreadStage::Yielded => {}
            ThreadStage::Chained | ThreadStage::Failed => self.value(image.link)?,
        }
        self.out.count(image.frames.len());
        let (mut values, mut owner) = (&image.values[..], None);
        for frame in &image.frames {
            self.frame(frame, &mut owner)?;
            self.out.count(frame.values);
            for &value in values.split_off(..frame.values).unwrap_or_default() {
                self.frame_value(value, owner)?;
            }
            self.check_limits_if_due()?;
        }
        if !image.variables.is_empty() {
            self.out.count(image.variables.len());
        }
        for &(index, variable) in &image.variables {
            self.out.count(index);
            self.variable(variable)?;
        }
        if !image.closables.is_empty() {
            self.out.count(image.closables.len());
        }
        image.closables.iter().for_each(|&index| self.out.count(index));
        Ok(())
    }

    /// Writes a value in the frame of the Lua function `owner`, or in one that it has called.
    #[inline(always)]
    fn frame_value(&mut self, value: Value, owner: Option<Function>) -> Result<()> {
        match (owner, value.as_function()) {
            (Some(owner), Some(_)) if self.packed_entries(owner, value)? => Ok(()),
            (_, Some(function)) if function.native().is_some() => self.value(value),
            _ => self.held_value(value),
        }
    }

    #[inline]
    fn frame(&mut self, frame: &FrameImage, owner: &mut Option<Function>) -> Result<()> {
        use FrameKind::*;
        let (kind, flags) = match frame.kind {
            Lua { varargs, is_tail_call, negates, .. } => {
                (frame_bits::LUA, [varargs > 0, is_tail_call, negates])
            }
            Unstarted => (frame_bits::UNSTARTED, [false; 3]),
            Returning { may_yield } => (frame_bits::RETURNING, [may_yield, false, false]),
            Native(ref it) => {
                (frame_bits::NATIVE, [it.may_yield, it.has_failed, it.state.is_some()])
            }
            Abandoned => (frame_bits::ABANDONED, [false; 3]),
            Handler { has_started } => (frame_bits::HANDLER, [has_started, false, false]),
            Closing { is_abort, has_failed } => {
                (frame_bits::CLOSING, [is_abort, has_failed, false])
            }
            Task { has_failed } => (frame_bits::TASK, [false, has_failed, false]),
        };
        let flags = frame_bits::FLAGS.into_iter().zip(flags).filter(|it| it.1);
        self.out.byte(flags.fold(kind, |byte, (bit, _)| byte | bit));
        match (&frame.kind, frame.function.as_function()) {
            (&Lua { next, varargs, .. }, Some(function)) => {
                *owner = Some(function);
                self.frame_function(function)?;
                self.out.unsigned(next.into());
                if varargs > 0 {
                    self.out.count(varargs);
                }
                Ok(())
            }
            (Native(step), _) => self.value(frame.function).and_then(|()| self.step(step)),
            _ => self.frame_value(frame.function, *owner),
        }
    }

    fn step(&mut self, step: &NativeStep) -> Result<()> {
        self.out.byte(step.version);
        self.out.byte(step.step);
        self.out.count(step.kept_slots);
        let Some(state) = &step.state else { return Ok(()) };
        self.out.count(state.numbers.len());
        state.numbers.iter().for_each(|&number| self.out.signed(number));
        self.text(&state.bytes)
    }
}
