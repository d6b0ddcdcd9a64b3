//! Making, resuming and closing threads for C code, which passes values on their own stacks.
//!
//! A C host may resume even the main thread. That is a coroutine from then until it ends.

use super::Errors;
use super::visit::{FIRST_SLOTS, VISITOR};
use crate::builtins::CLOSE;
use crate::limits::MAX_NATIVE_DEPTH;
use crate::object::{FrameInfoWord, Results, ThreadFlags, ThreadState};
use crate::{Anchor, Error, Native, Result, Then, Thread, Value, Vm};

/// How a resume has ended. So many values are on top of the coroutine's stack.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Resumed {
    Yielded(usize),
    Returned(usize),
}

/// The threads that [`Vm::as_resumer`] has made, one for each level of nesting that has occurred.
struct IdleResumers(Vec<Anchor>);

/// The body of a thread that C code has filled. Its last slot says which of the others to call.
static CALL_LAST: Native = Native::new("call of the last value", |call| {
    if call.step() > 0 {
        return call.ret_from(1);
    }
    let function = call.pop().as_int().unwrap_or(1);
    call.commit();
    call.request_from(function as usize, Then::step(1))
})
.hidden();

impl Thread {
    /// Whether it has yielded, and waits to be resumed.
    pub fn has_yielded(self) -> bool {
        self.state() == ThreadState::Yielded
    }

    /// The error that ended it, until it is closed.
    pub fn failure(self) -> Option<Value> {
        self.extras()
            .filter(|_| self.state() == ThreadState::Failed)
            .map(|extras| extras.error.get())
    }

    /// Whether it is a thread with no function to start. Only C code leaves one so.
    pub(crate) fn is_empty(self) -> bool {
        self.state() == ThreadState::Fresh && self.top.get() == self.stack.get()
    }
}

impl Vm {
    /// The thread that the VM was made with.
    pub fn main_thread(&self) -> Thread {
        self.main_thread
    }

    /// A thread with an empty stack.
    pub fn empty_thread(&mut self) -> Result<Thread> {
        let thread = self.new_thread(Value::NIL, FIRST_SLOTS)?;
        thread.top.set(thread.stack.get());
        self.inherit_c_hook(thread);
        Ok(thread)
    }

    /// Starts the running thread, on which C code has left so many `values` below the arguments.
    /// The last is its function, and the others come back before that one's results.
    #[cold]
    pub(crate) fn start_filled_thread(&mut self, values: usize) -> Result<()> {
        let thread = self.thread;
        self.push_all(&[Value::NIL, Value::from(values as i64)])?;
        for position in (1..thread.position(thread.top.get()) - 1).rev() {
            thread.slot_at(position).set(thread.slot_at(position - 1).get());
        }
        thread.stack.get().set(Value::from(&CALL_LAST));
        self.begin_call(thread.stack.get(), FrameInfoWord::new(Results::FINISH))
    }

    /// Runs `operation` in a thread that waits for a coroutine on behalf of `from`. The coroutine's
    /// C code can then use the stack of `from`, which is as its own C function has left it.
    fn as_resumer<R>(
        &mut self,
        from: Option<Thread>,
        operation: impl FnOnce(&mut Vm) -> Result<R>,
    ) -> Result<R> {
        let idle = self.data_mut().and_then(|IdleResumers(idle)| idle.pop());
        let anchor = match idle {
            Some(anchor) => anchor,
            None => {
                let thread =
                    self.ignoring_memory_limit(|vm| vm.new_thread(Value::NIL, FIRST_SLOTS))?;
                self.anchor(thread.into())
            }
        };
        let resumer = self.anchored(anchor).as_thread().expect("the anchor holds a thread");
        self.heap.collector.touch(resumer);
        resumer.inherited_depth.set(from.map_or(0, Thread::native_depth));
        // In an idle VM, the running thread may be another OS thread's, or the coroutine itself.
        resumer.link.set(Some(self.thread).filter(|_| self.entry.levels > 0));
        let outcome = self.visit(resumer, operation);
        resumer.link.set(None);
        match self.data_mut() {
            Some(IdleResumers(idle)) => idle.push(anchor),
            None => self.set_data(IdleResumers(vec![anchor])),
        }
        outcome
    }

    /// Resumes `coroutine` with the last `arguments` values of its own stack. If it has not started,
    /// its function is below them. A refusal removes the arguments. [SAFE POINT]
    pub fn resume_from_c(
        &mut self,
        coroutine: Thread,
        from: Option<Thread>,
        arguments: usize,
    ) -> Result<Resumed> {
        let is_idle_main = coroutine == self.main_thread
            && coroutine.is_root()
            && coroutine.frame_count() == 1
            && self.entry.levels == 0;
        self.as_resumer(from, |vm| {
            if let Some(refusal) = vm.refuse_resume(coroutine, arguments, is_idle_main) {
                coroutine.top.update(|top| top.sub(arguments));
                coroutine.expect_results_at_top();
                return Err(Error::plain(refusal));
            }
            // A thread that finishes loses its stack, so the resumer keeps what must come back.
            let top = vm.top();
            let anchor = vm.anchor(coroutine.into());
            let outcome = vm.keep_values_below_body(coroutine, arguments, is_idle_main);
            let kept = vm.top() - top;
            let outcome =
                outcome.and_then(|()| vm.run_coroutine(coroutine, arguments, is_idle_main));
            let outcome = outcome.and_then(|count| match coroutine.has_yielded() {
                true => {
                    vm.move_values(vm.thread, coroutine, count).map(|()| Resumed::Yielded(count))
                }
                false => {
                    vm.move_values(vm.thread, coroutine, kept + count)?;
                    vm.restore_main_thread(coroutine);
                    // The first slot of the main thread is below its frame.
                    Ok(Resumed::Returned(kept + count - usize::from(coroutine.is_root())))
                }
            });
            vm.release(anchor);
            vm.truncate(top);
            outcome
        })
    }

    fn refuse_resume(
        &self,
        coroutine: Thread,
        arguments: usize,
        is_idle_main: bool,
    ) -> Option<&'static str> {
        let base = coroutine.frames().next().map_or(coroutine.stack.get(), |top| top.base.get());
        let slots = coroutine.top.get().since(base);
        assert!(arguments <= slots, "the arguments are on the stack");
        match coroutine.state() {
            ThreadState::Finished | ThreadState::Failed => Some("cannot resume dead coroutine"),
            state if (state == ThreadState::Fresh || is_idle_main) && slots == arguments => {
                Some("cannot resume dead coroutine")
            }
            state if (state == ThreadState::Active || coroutine.is_root()) && !is_idle_main => {
                Some("cannot resume non-suspended coroutine")
            }
            _ if self.thread.native_depth() + 1 + coroutine.depth.get() >= MAX_NATIVE_DEPTH => {
                Some("C stack overflow")
            }
            _ => None,
        }
    }

    /// Pushes copies of the values that lie below the function of `coroutine`.
    fn keep_values_below_body(
        &mut self,
        coroutine: Thread,
        arguments: usize,
        is_idle_main: bool,
    ) -> Result<()> {
        let body = match coroutine.has_yielded() && !is_idle_main {
            true => coroutine.frame_at(0).origin(),
            false => coroutine.top.get().sub(arguments + 1),
        };
        self.push_onto(self.thread, coroutine.stack.get(), coroutine.position(body))
    }

    /// Switches to `coroutine`, and pushes what it yields or returns.
    fn run_coroutine(
        &mut self,
        coroutine: Thread,
        arguments: usize,
        is_idle_main: bool,
    ) -> Result<usize> {
        let resumer = self.thread;
        self.open_c_boundary(0, Errors::Caught)?;
        if is_idle_main {
            coroutine.frame.update(|frame| frame.caller());
            coroutine.header.clear(ThreadFlags::ROOT);
            coroutine.yield_barriers.set(0);
        }
        let (has_yielded, first) = (coroutine.has_yielded(), coroutine.top.get().sub(arguments));
        coroutine.inherited_depth.set(resumer.native_depth());
        coroutine.link.set(Some(resumer));
        self.switch_to(coroutine);
        coroutine.set_state(ThreadState::Active);
        self.drive_from(|vm| {
            if !has_yielded {
                return vm.begin_call(first.sub(1), FrameInfoWord::new(Results::FINISH));
            }
            let frame = vm.top_frame();
            frame.info.update(|info| info.at(info.step(), first.since(frame.base.get())));
            Ok(())
        });
        self.close_c_boundary()
    }

    /// Makes the main thread a root again, if it is `thread` and has ended as a coroutine.
    fn restore_main_thread(&mut self, thread: Thread) {
        if thread == self.main_thread && !thread.is_root() {
            thread.top.update(|top| top.max(thread.slot_at(1)));
            thread.make_root();
            thread.set_state(ThreadState::Active);
            thread.inherited_depth.set(0);
            thread.push_boundary(&VISITOR, thread.slot_at(1));
        }
    }

    /// Closes a thread that is suspended or dead, and leaves its stack empty. It fails if the thread
    /// had, or one of its `__close` methods has. `None` if the thread is in use. [SAFE POINT]
    pub fn close_from_c(&mut self, thread: Thread, from: Option<Thread>) -> Option<Result<()>> {
        if thread.state() == ThreadState::Active {
            return None;
        }
        Some(self.as_resumer(from, |vm| {
            let top = vm.top();
            vm.ignoring_memory_limit(|vm| vm.push_all(&[(&CLOSE).into(), thread.into()]))?;
            vm.call_from_c(1, Errors::Caught)?;
            let (is_clean, error) = (vm.slot(top + 1).is_truthy(), vm.slot(top + 2));
            vm.truncate(top);
            vm.prepare_stack(thread)?;
            vm.restore_main_thread(thread);
            if is_clean { Ok(()) } else { Err(Error::value(error)) }
        }))
    }
}
