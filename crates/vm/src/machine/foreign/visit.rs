//! The stacks of threads that are not running.
//!
//! | Thread | What C code sees as its stack |
//! |---|---|
//! | Not started | All its slots. With none, it counts as dead |
//! | Finished | Nothing. It gets a new stack, and is then a thread that has not started |
//! | Failed | The slots above its frames, which stay as the error left them |
//! | Any other | The slots of its top frame |

use crate::object::{FrameInfoWord, Results, ThreadState};
use crate::value::Slot;
use crate::{Error, Native, Result, Thread, Value, Vm};

/// The slots of a new stack.
pub(super) const FIRST_SLOTS: usize = 8;

/// The frame that holds C code's slots where the thread has no native one on top.
pub(super) static VISITOR: Native =
    Native::new("visitor", |_| Err(Error::plain("a visitor cannot be called"))).hidden();

impl Thread {
    /// Must follow a change to the slots of a thread that has yielded, so that the results of its yield
    /// are what the next resume pushes.
    #[inline]
    pub(super) fn expect_results_at_top(self) {
        if self.has_yielded() {
            let frame = self.frame.get();
            frame.info.update(|info| info.at(info.step(), self.top.get().since(frame.base.get())));
        }
    }
}

impl Vm {
    /// Runs `operation` with `thread` as the running one, and its stack as the slots.
    pub fn visit<R>(
        &mut self,
        thread: Thread,
        operation: impl FnOnce(&mut Vm) -> Result<R>,
    ) -> Result<R> {
        self.prepare_stack(thread)?;
        let base = match thread.frames().next() {
            Some(frame) => frame.is_lua().then(|| frame.base.get()),
            None => Some(thread.stack.get()),
        };
        if let Some(base) = base {
            self.push_visitor(thread, base)?;
        }
        let (previous, state, inherited) =
            (self.thread, thread.state(), thread.inherited_depth.get());
        let anchor = self.anchor(previous.into());
        let depth = previous.native_depth().saturating_sub(thread.depth.get());
        thread.inherited_depth.set(inherited.max(depth));
        thread.set_state(ThreadState::Active);
        self.thread = thread;

        let outcome = operation(self);

        self.heap.collector.touch(previous);
        self.thread = previous;
        thread.set_state(state);
        thread.inherited_depth.set(inherited);
        self.release(anchor);
        if base.is_some() {
            thread.frame.update(|frame| frame.caller());
        }
        thread.expect_results_at_top();
        outcome
    }

    /// Makes `thread` ready to have values pushed.
    #[inline]
    pub(super) fn prepare_stack(&mut self, thread: Thread) -> Result<()> {
        self.heap.collector.touch(thread);
        match thread.state() {
            ThreadState::Finished => {
                self.ignoring_memory_limit(|vm| {
                    thread.free_buffers(&mut vm.heap);
                    thread.allocate_buffers(&mut vm.heap, Value::NIL, FIRST_SLOTS)
                })?;
                thread.top.set(thread.stack.get());
                thread.set_state(ThreadState::Fresh);
                thread.depth.set(0);
                thread.yield_barriers.set(thread.is_root().into());
                Ok(())
            }
            ThreadState::Failed
                if !thread.frames().next().is_some_and(|frame| {
                    !frame.is_lua() && std::ptr::eq(frame.native(), &VISITOR)
                }) =>
            {
                self.push_visitor(thread, thread.top.get())
            }
            _ => Ok(()),
        }
    }

    fn push_visitor(&mut self, thread: Thread, base: Slot) -> Result<()> {
        if !thread.has_frame_room() {
            self.ignoring_memory_limit(|vm| thread.grow_frames(&mut vm.heap))?;
        }
        let frame = thread.frame.get().callee();
        frame.start_native(&VISITOR, base, FrameInfoWord::new(Results::NATIVE));
        thread.frame.set(frame);
        Ok(())
    }

    /// Pops `count` values from the stack of one thread, and pushes them onto that of another.
    pub fn move_values(&mut self, from: Thread, to: Thread, count: usize) -> Result<()> {
        assert!(count <= from.position(from.top.get()), "the values are on the stack");
        if from != to {
            let first = from.top.get().sub(count);
            self.push_onto(to, first, count)?;
            from.top.set(first);
            from.expect_results_at_top();
        }
        Ok(())
    }

    /// Pushes `count` slots that are not its own onto the stack of `thread`.
    pub(super) fn push_onto(&mut self, thread: Thread, first: Slot, count: usize) -> Result<()> {
        self.prepare_stack(thread)?;
        if !thread.has_room(thread.top.get(), count) {
            let needed = thread.position(thread.top.get()) + count;
            self.ignoring_memory_limit(|vm| thread.grow_stack(&mut vm.heap, needed))?;
        }
        thread.top.get().copy_from(first, count);
        thread.top.update(|top| top.add(count));
        thread.expect_results_at_top();
        Ok(())
    }
}
