//! Debug hooks. A thread with one runs through [`super::step`], so the interpreter never checks.
//! One that only counts has a quicker way: see [`super::counting`].

use super::Reason;
use crate::object::{FrameFlags, ThreadFlags};
use crate::value::Slot;
use crate::{Hook, Result, Thread, Value, Vm};

impl Thread {
    pub(super) fn update_hooked(self) {
        self.header.clear(ThreadFlags::HOOKED);
        if self
            .extras()
            .is_some_and(|extras| extras.hook.get().is_some() && !extras.is_hook_paused.get())
        {
            self.header.set(ThreadFlags::HOOKED);
        }
    }
}

impl Vm {
    /// The hook of `thread`.
    pub fn hook(&self, thread: Thread) -> Option<Hook> {
        thread.extras()?.hook.get()
    }

    /// Sets the hook of `thread`.
    pub fn set_hook(&mut self, thread: Thread, hook: Option<Hook>) {
        self.heap.collector.touch(thread);
        let extras = thread.make_extras(&mut self.heap);
        extras.hook.set(hook);
        let own = hook.filter(|hook| hook.c_function.is_none());
        extras.hook_function.set(own.map(|hook| hook.function).into());
        extras.instructions_to_hook.set(hook.map_or(0, |hook| hook.count));
        extras.is_block_counted.set(false);
        thread.update_hooked();
        self.heap.units.drop_native_frames();
        // That gets the interpreter to return to the driver, which looks at the flag.
        self.poll_soon();
    }

    /// Keeps the hook from being called, and returns whether it was so already.
    pub(super) fn pause_hook(&mut self, thread: Thread) -> bool {
        let was_paused = thread.make_extras(&mut self.heap).is_hook_paused.replace(true);
        thread.update_hooked();
        was_paused
    }

    pub(super) fn resume_hook(&mut self, thread: Thread, was_paused: bool) {
        thread.make_extras(&mut self.heap).is_hook_paused.set(was_paused);
        thread.update_hooked();
    }

    fn call_hook(
        &mut self,
        event: &str,
        line: Option<u32>,
        wants: impl Fn(Hook) -> bool,
    ) -> Result<()> {
        let Some(hook) = self.hook(self.thread).filter(|&hook| wants(hook)) else { return Ok(()) };
        let event = self.string(event.as_bytes())?;
        self.call_aside(
            Reason::Hook,
            hook.function,
            &[event.into(), Value::from(line.map(i64::from))],
        )
    }

    /// Calls the hook, letting `debug.getinfo` find the `count` values from `first`.
    fn call_hook_passing(
        &mut self,
        event: &str,
        first: Slot,
        count: usize,
        wants: fn(Hook) -> bool,
    ) -> Result<()> {
        let (thread, frame) = (self.thread, self.top_frame());
        let is_wanted = self.hook(thread).is_some_and(wants) && !frame.is_hidden();
        let Some(extras) = thread.extras().filter(|_| is_wanted) else { return Ok(()) };
        let transfer = (thread.frame_index(frame), first.since(frame.base.get()) + 1, count);
        extras.transfer.set((count > 0).then_some(transfer));
        let outcome = self.call_hook(event, None, wants);
        extras.transfer.set(None);
        outcome
    }

    /// The top frame has just been pushed.
    #[cold]
    pub(super) fn report_call(&mut self) -> Result<()> {
        let (thread, frame) = (self.thread, self.top_frame());
        thread.extras().inspect(|extras| extras.hooked_pc.set(None));
        let event = if frame.has(FrameFlags::TAIL) { "tail call" } else { "call" };
        let base = frame.base.get();
        self.call_hook_passing(event, base, thread.top.get().since(base), |hook| hook.calls)
    }

    /// The top frame is about to return `count` values. Returns where `first` is afterwards.
    #[cold]
    pub(super) fn report_return(&mut self, first: Slot, count: usize) -> Result<Slot> {
        let thread = self.thread;
        let position = thread.position(first);
        self.call_hook_passing("return", first, count, |hook| hook.returns)?;
        let caller = thread.frames().nth(1).filter(|caller| caller.is_lua());
        thread.extras().inspect(|extras| extras.hooked_pc.set(caller.map(|caller| caller.pc().0)));
        Ok(thread.slot_at(position))
    }

    /// The top frame is about to run the instruction at its `ip`.
    #[cold]
    pub(super) fn report_instruction(&mut self) -> Result<()> {
        let (thread, frame) = (self.thread, self.top_frame());
        let Some(extras) = thread.extras().filter(|extras| !extras.is_repeating.take()) else {
            return Ok(());
        };
        let proto = frame.closure().proto;
        let pc = proto.pc_of(frame.ip());
        let line = proto.portable.line_at(pc);
        let is_new_line = extras.hooked_pc.replace(Some(pc.0)).is_none_or(|last| {
            pc.0 <= last || proto.portable.line_at(ciranda_bytecode::Pc(last)) != line
        });
        let period = extras.hook.get().map_or(0, |hook| hook.count);
        let left = extras.instructions_to_hook.get().saturating_sub(1);
        extras.instructions_to_hook.set(if left == 0 { period } else { left });

        // The hook must see the frame as being in this instruction, with all its registers.
        frame.set_ip(frame.ip().add(1));
        let top = thread.position(thread.top.get());
        thread.top.set(thread.top.get().max(frame.registers_end()));
        self.call_hook("count", None, |_| period > 0 && left == 0)?;
        self.call_hook("line", line, |hook| hook.lines && is_new_line)?;
        thread.top.set(thread.slot_at(top));
        self.top_frame().jump(pc);
        Ok(())
    }
}
