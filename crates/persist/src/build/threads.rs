//! Coroutines, and the threads of tasks. The VM checks each image.

use ciranda_vm::image::{FrameImage, FrameKind, NativeStep, ThreadImage, ThreadStage};
use ciranda_vm::{Result, SavedState, Thread, Value};

use super::Builder;
use crate::migrations::migrate;
use crate::wire::{frame_bits, invalid, invalid_image, thread_bits};

impl Builder<'_> {
    #[inline]
    pub(super) fn thread_body(&mut self, thread: Thread) -> Result<()> {
        let mut image = std::mem::take(&mut self.image);
        self.read_image(&mut image)?;
        self.vm.write_thread(thread, &image, &mut self.inspection).map_err(invalid_image)?;
        if image.stage == ThreadStage::Chained {
            self.chained.push(thread);
        }
        self.image = image;
        Ok(())
    }

    #[inline]
    fn read_image(&mut self, image: &mut ThreadImage) -> Result<()> {
        image.clear();
        let bits = self.input.byte()?;
        let stage = thread_bits::STAGES.get(usize::from(bits % thread_bits::ROOT));
        image.stage = *stage.ok_or_else(|| invalid("a coroutine of an unknown kind"))?;
        image.is_root = bits & thread_bits::ROOT != 0;
        match image.stage {
            ThreadStage::Fresh => return self.value().map(|body| image.values.push(body)),
            ThreadStage::Finished => return Ok(()),
            ThreadStage::Yielded => {}
            ThreadStage::Chained | ThreadStage::Failed => image.link = self.value()?,
        }
        let frames = self.input.count()?;
        if frames > image.frames.capacity() {
            self.vm.check_room(frames * 2 * size_of::<FrameImage>())?;
        }
        for _ in 0..frames {
            let frame = self.frame(&mut image.values)?;
            image.frames.push(frame);
        }
        if bits & thread_bits::VARIABLES != 0 {
            for _ in 0..self.input.count()? {
                image.variables.push((self.input.number()?, self.variable()?));
            }
        }
        if bits & thread_bits::CLOSABLES != 0 {
            for _ in 0..self.input.count()? {
                image.closables.push(self.input.number()?);
            }
        }
        Ok(())
    }

    #[inline]
    fn frame(&mut self, values: &mut Vec<Value>) -> Result<FrameImage> {
        let (bits, function) = (self.input.byte()?, self.value()?);
        let [first, second, third] = frame_bits::FLAGS.map(|bit| bits & bit != 0);
        let mut kind = match bits % frame_bits::FLAGS[0] {
            frame_bits::LUA => FrameKind::Lua {
                next: self.input.number()?,
                varargs: if first { self.input.count()? } else { 0 },
                is_tail_call: second,
                negates: third,
            },
            frame_bits::UNSTARTED => FrameKind::Unstarted,
            frame_bits::RETURNING => FrameKind::Returning { may_yield: first },
            frame_bits::NATIVE => FrameKind::Native(Box::new(NativeStep {
                version: self.input.byte()?,
                step: self.input.byte()?,
                kept_slots: self.input.number()?,
                may_yield: first,
                has_failed: second,
                state: third.then(|| self.native_state()).transpose()?,
            })),
            frame_bits::ABANDONED => FrameKind::Abandoned,
            frame_bits::HANDLER => FrameKind::Handler { has_started: first },
            frame_bits::CLOSING => FrameKind::Closing { is_abort: first, has_failed: second },
            frame_bits::TASK => FrameKind::Task { has_failed: second },
            _ => return Err(invalid("a frame of an unknown kind")),
        };
        let start = values.len();
        self.values_into(values)?;
        if let FrameKind::Native(step) = &mut kind
            && let Some(native) = function.as_function().and_then(|it| it.native())
            && step.version != native.form().version
        {
            migrate(self.vm, native, step, values, start)?;
        }
        Ok(FrameImage { function, kind, values: values.len() - start })
    }

    fn native_state(&mut self) -> Result<SavedState> {
        let count = self.input.count()?;
        self.vm.check_room(count * size_of::<i64>())?;
        let numbers = (0..count).map(|_| self.input.signed()).collect::<Result<_>>()?;
        let bytes = self.input.text()?;
        self.vm.check_room(bytes.len())?;
        self.unpaid_values += count + bytes.len() / size_of::<Value>();
        Ok(SavedState { numbers, bytes: bytes.to_vec() })
    }
}
