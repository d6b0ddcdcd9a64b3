//! Hooks that are written in C, and naming a frame for as long as it lasts.

use crate::object::{Frame, Results};
use crate::{Hook, Native, Result, Then, Thread, Value, Vm};

/// Yields for a hook that has asked to. The instruction that it interrupted runs afterwards.
static YIELD_FOR_HOOK: Native =
    Native::new("yield for a hook", |call| call.yield_from(1, Then::RETURN)).hidden();

impl Thread {
    /// Its hook.
    pub fn hook(self) -> Option<Hook> {
        self.extras()?.hook.get()
    }

    /// The function of the last hook that a script or a Rust host has given it, or nil. It stays
    /// while C code replaces the hook.
    pub fn hook_function(self) -> Value {
        self.extras().map(|extras| extras.hook_function.get()).into()
    }

    /// Sets the hook of a thread that has a [`CThread`](super::CThread). It allocates nothing and
    /// leaves the VM alone, so a signal handler may call it. The hook's function must be a static,
    /// or its [`Thread::hook_function`].
    pub fn set_c_hook(self, hook: Option<Hook>) {
        let extras = self.extras().expect("the thread has a record for C code");
        let is_kept = |it: Value| it.as_native().is_some() || it.raw_equals(self.hook_function());
        debug_assert!(hook.is_none_or(|hook| is_kept(hook.function)));
        extras.hook.set(hook);
        extras.instructions_to_hook.set(hook.map_or(0, |hook| hook.count));
        extras.is_block_counted.set(false);
        self.update_hooked();
    }

    /// Whether the coroutine could yield once the hook that is running in it has returned.
    pub fn is_yieldable_after_hook(self) -> bool {
        self.fixed_yield_barriers() == 1 && !self.is_root()
    }

    /// Has the coroutine yield once the hook that is running in it has returned.
    pub fn yield_after_hook(self) {
        self.c_thread().inspect(|record| record.yields_after_hook.set(true));
    }

    /// A number for a level of the call stack, which stays the same as more calls are made.
    pub(super) fn frame_number(self, level: usize) -> Option<usize> {
        self.visible_frames().nth(level).map(|frame| self.frame_index(frame))
    }

    /// The level of the frame with this number.
    pub fn level_of(self, number: usize) -> Option<usize> {
        self.visible_frames().position(|frame| self.frame_index(frame) == number)
    }

    fn visible_frames(self) -> impl Iterator<Item = Frame> {
        self.frames().filter(|frame| !frame.is_hidden())
    }
}

impl Vm {
    /// Gives a new thread the hook of the running one, if that is written in C or is the host's.
    #[inline]
    pub(crate) fn inherit_c_hook(&mut self, thread: Thread) {
        if let Some(hook) =
            self.hook(self.thread).filter(|it| it.c_function.is_some() || it.is_for_host())
        {
            self.set_hook(thread, Some(hook));
            // C code may pass its events on to the host's hook, which it has replaced.
            let function = self.thread.extras().map(|it| it.hook_function.get()).into();
            if (Hook { function, c_function: None, ..hook }).is_for_host() {
                thread.make_extras(&mut self.heap).hook_function.set(function);
            }
        }
    }

    /// Starts the yield that a hook has asked for before the top frame's next instruction, if one
    /// has. Returns whether it has. [SAFE POINT]
    #[inline]
    pub(crate) fn yield_for_hook(&mut self) -> Result<bool> {
        if !self.thread.c_thread().is_some_and(|record| record.yields_after_hook.take()) {
            return Ok(false);
        }
        let frame = self.top_frame();
        frame.set_ip(frame.ip().add(1));
        self.begin_call_of(&[(&YIELD_FOR_HOOK).into()], Results::REPEAT).map(|()| true)
    }
}
