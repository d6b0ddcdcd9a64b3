//! Switching threads: resume, yield, and symmetric transfer between chains.
//!
//! A thread that does not run has a native function's frame on top. Values for it are pushed there,
//! as the results of that function's request.

use super::Ending;
use crate::limits::MAX_NATIVE_DEPTH;
use crate::object::{FrameInfoWord, Results, ThreadFlags, ThreadState};
use crate::value::Slot;
use crate::{Error, Function, Result, Then, Thread, Value, Vm};

/// Slots that a new stack has above its registers, which handlers that deliver results count on.
pub(super) const SPARE_SLOTS: usize = 2;

/// What `coroutine.status` reports.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Status {
    Running,
    Suspended,
    Normal,
    Dead,
}

impl Status {
    pub(crate) const ALL: [Status; 4] =
        [Status::Running, Status::Suspended, Status::Normal, Status::Dead];

    /// Its name in Lua.
    pub fn name(self) -> &'static str {
        match self {
            Status::Running => "running",
            Status::Suspended => "suspended",
            Status::Normal => "normal",
            Status::Dead => "dead",
        }
    }
}

impl Thread {
    /// Makes it the start of a chain.
    pub(super) fn make_root(self) {
        self.header.set(ThreadFlags::ROOT);
        self.yield_barriers.set(1);
    }
}

impl Vm {
    /// The thread that runs, or that the host's own values are on.
    #[inline]
    pub fn current_thread(&self) -> Thread {
        self.thread
    }

    /// What `coroutine.status` says of `thread`.
    #[inline]
    pub fn status(&self, thread: Thread) -> Status {
        match thread.state() {
            _ if thread == self.thread => Status::Running,
            ThreadState::Finished | ThreadState::Failed => Status::Dead,
            ThreadState::Fresh if thread.is_empty() => Status::Dead,
            ThreadState::Fresh | ThreadState::Yielded if !thread.is_root() => Status::Suspended,
            _ => Status::Normal,
        }
    }

    /// A coroutine that will run `body`.
    #[inline]
    pub fn thread(&mut self, body: Function) -> Result<Thread> {
        self.new_thread(body.into(), 0).inspect(|&thread| self.inherit_c_hook(thread))
    }

    /// A thread with room to call `body` after `extra` more slots.
    #[inline]
    pub(super) fn new_thread(&mut self, body: Value, extra: usize) -> Result<Thread> {
        let registers = body.as_closure().map_or(0, |closure| closure.proto.frame_size());
        let slots = (1 + registers + SPARE_SLOTS + extra) & !1;
        let thread = Thread::new(&mut self.heap, body, slots)?;
        self.lock.as_ref().inspect(|lock| lock.thread_made());
        Ok(thread)
    }

    /// A coroutine that [`crate::Call::transfer`] starts, as the root of a chain of its own.
    pub fn symmetric_thread(&mut self, body: Function) -> Result<Thread> {
        let thread = self.thread(body)?;
        thread.make_root();
        thread.link.set(Some(thread));
        Ok(thread)
    }

    /// The symmetric coroutine that has control, or `None` if the task's own chain has.
    #[inline]
    pub fn current_chain(&self) -> Option<Thread> {
        self.thread.chain().last().filter(|&root| root != self.entry.root)
    }

    #[inline(always)]
    pub(super) fn switch_to(&mut self, thread: Thread) {
        if self.switch_observer.is_some() {
            self.report_switch(thread);
        }
        self.heap.collector.touch(thread);
        self.thread = thread;
    }

    /// Switches to whichever thread gets control when this one ends or yields.
    #[inline]
    pub(super) fn switch_to_resumer(&mut self) {
        let owner = if self.thread.is_root() { self.entry.root } else { self.thread };
        let next = owner.link.take().expect("a thread with no boundary was switched to by another");
        self.switch_to(next);
    }

    /// Ends the running thread, which has nothing left to close.
    pub(super) fn retire_thread(&mut self) {
        let thread = self.thread;
        self.switch_to_resumer();
        self.finish_thread(thread);
    }

    #[inline]
    pub(crate) fn finish_thread(&mut self, thread: Thread) {
        thread.close_upvalues(&mut self.heap, thread.stack.get());
        thread.free_buffers(&mut self.heap);
        thread.set_state(ThreadState::Finished);
    }

    /// Pushes `count` values of another thread.
    #[inline(always)]
    pub(super) fn receive(&mut self, first: Slot, count: usize, complaint: &str) -> Result<()> {
        if !self.thread.has_room(self.thread.top.get(), count) {
            if !self.can_reserve(count) {
                return Err(Error::plain(complaint));
            }
            self.reserve(count)?;
        }
        let top = self.thread.top.get();
        top.copy_from(first, count);
        self.thread.top.set(top.add(count));
        self.charge(count / 8);
        Ok(())
    }

    /// Makes the running thread wait for `coroutine`, and switches to that. It will keep
    /// `own_depth` of its waiting frames. On failure nothing has changed.
    #[inline(always)]
    fn descend_to(&mut self, coroutine: Thread, own_depth: u16, then: Then) -> Result<()> {
        let (resumer, frame) = (self.thread, self.top_frame());
        let depth = resumer.native_depth() + 1;
        if depth + own_depth >= MAX_NATIVE_DEPTH {
            return Err(Error::plain("C stack overflow"));
        }
        frame.wait_at(frame.base.get(), then);
        resumer.top.set(frame.base.get());
        coroutine.inherited_depth.set(depth);
        coroutine.link.set(Some(resumer));
        self.switch_to(coroutine);
        Ok(())
    }

    /// Resumes `coroutine` with the slots from `first` up. The native function goes on at `then`,
    /// which is protected, with only the coroutine's values in its slots. An error returned from
    /// here means that the coroutine is as it was. [SAFE POINT]
    #[inline]
    pub(crate) fn resume(&mut self, coroutine: Thread, first: Slot, then: Then) -> Result<()> {
        match self.status(coroutine) {
            Status::Suspended => {}
            Status::Dead => return Err(Error::plain("cannot resume dead coroutine")),
            _ => return Err(Error::plain("cannot resume non-suspended coroutine")),
        }
        let count = self.thread.top.get().since(first);
        self.reserve_in(coroutine, count, "too many arguments to resume")?;
        self.descend_to(coroutine, coroutine.depth.get(), then)?;
        self.enter_thread(first, count);
        Ok(())
    }

    #[inline(always)]
    fn reserve_in(&mut self, thread: Thread, count: usize, complaint: &str) -> Result<()> {
        if thread.has_room(thread.top.get(), count) {
            return Ok(());
        }
        let needed = thread.position(thread.top.get()) + count;
        thread.capacity_for(needed).ok_or_else(|| Error::plain(complaint))?;
        thread.grow_stack(&mut self.heap, needed)
    }

    /// Gives the thread just switched to the values that it has room for, and starts it if fresh.
    #[inline(always)]
    fn enter_thread(&mut self, first: Slot, count: usize) {
        let thread = self.thread;
        let is_fresh = thread.state() == ThreadState::Fresh;
        thread.set_state(ThreadState::Active);
        let mut outcome = self.receive(first, count, "too many values");
        if is_fresh && outcome.is_ok() {
            outcome = match thread.position(thread.top.get()) - count {
                1 => self.begin_call(thread.stack.get(), FrameInfoWord::new(Results::FINISH)),
                values => self.start_filled_thread(values),
            };
        }
        if let Err(error) = outcome {
            self.throw(error);
        }
    }

    /// Yields the slots from `first` up to the resumer.
    #[inline]
    pub(crate) fn yield_values(&mut self, first: Slot, then: Then) -> Result<()> {
        let thread = self.thread;
        if thread.yield_barriers.get() > 0 {
            if self.yield_past_c_calls(first, then) {
                return Ok(());
            }
            return Err(Error::runtime(if thread.is_root() {
                "attempt to yield from outside a coroutine"
            } else {
                "attempt to yield across a C-call boundary"
            }));
        }
        let count = thread.top.replace(first).since(first);
        self.top_frame().wait_at(first, then);
        thread.set_state(ThreadState::Yielded);
        self.switch_to_resumer();
        self.receive(first, count, "too many results to resume")
    }

    /// The body of the running thread has returned.
    #[inline]
    pub(super) fn finish_coroutine(&mut self, first: Slot, count: usize) -> Result<()> {
        let thread = self.thread;
        self.switch_to_resumer();
        let outcome = if thread.is_root() {
            Err(Error::message("coroutine ended without transferring control"))
        } else {
            self.receive(first, count, "too many results to resume")
        };
        self.finish_thread(thread);
        outcome
    }

    /// Closes a suspended or dead coroutine. The native function goes on at `then`, which is
    /// protected, and has failed if the coroutine had or one of its `__close` methods has.
    /// [SAFE POINT]
    pub(crate) fn close_coroutine(&mut self, coroutine: Thread, then: Then) -> Result<()> {
        let has_failed = coroutine.state() == ThreadState::Failed;
        if coroutine.has_closable_from(coroutine.stack.get()) {
            // Its frames are about to go, and their depth with them.
            self.descend_to(coroutine, 0, then)?;
        }
        let error = coroutine.extras().map(|extras| extras.error.take()).filter(|_| has_failed);
        if coroutine == self.thread {
            coroutine.set_state(ThreadState::Active);
            return self.close_thread(error, Ending::Report);
        }
        self.finish_thread(coroutine);
        let frame = self.top_frame();
        frame.wait_at(frame.base.get(), then);
        self.thread.top.set(frame.base.get());
        error.map_or(Ok(()), |error| Err(Error::value(error)))
    }

    /// Parks the running chain, and switches to that of the root `target` with the slots from
    /// `first` up. [SAFE POINT]
    #[inline]
    pub(crate) fn transfer_to(&mut self, target: Option<Thread>, first: Slot) -> Result<()> {
        if self.entry.levels != 1 {
            return Err(Error::message("attempt to transfer across a C-call boundary"));
        }
        let (thread, target) = (self.thread, target.unwrap_or(self.entry.root));
        let root = thread.chain().last().unwrap_or(thread);
        if target == root {
            self.top_frame().wait_at(first, Then::RETURN);
            return Ok(());
        }
        let leaf = self.parked_leaf(target)?;
        let count = thread.top.get().since(first);
        self.reserve_in(leaf, count, "too many arguments to transfer")?;
        self.top_frame().wait_at(first, Then::RETURN);
        thread.top.set(first);
        root.link.set(Some(thread));
        self.heap.collector.barrier(root.0.erase(), thread.into());
        target.link.set(None);
        self.switch_to(leaf);
        self.enter_thread(first, count);
        Ok(())
    }

    #[inline(always)]
    fn parked_leaf(&self, root: Thread) -> Result<Thread> {
        let is_symmetric = || match root.state() {
            ThreadState::Fresh => true,
            _ => root.frame_at(0).results() == Results::FINISH,
        };
        Err(Error::message(match root.link.get() {
            _ if self.status(root) == Status::Dead => "cannot transfer to a dead coroutine",
            _ if !root.is_root() => "cannot transfer to an asymmetric coroutine",
            Some(leaf) if root == self.entry.root || is_symmetric() => return Ok(leaf),
            _ => "cannot transfer to a coroutine that another task is running",
        }))
    }
}
