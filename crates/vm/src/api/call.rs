//! How a native function returns, makes requests and keeps state.

use std::ops::{Deref, DerefMut};

use crate::object::{FrameFlags, FrameInfoWord, Results};
use crate::value::Slot;
use crate::{Decision, Error, MetaCall, Result, Then, Thread, Userdata, Value, Vm, interpreter};

/// The VM, as the native function that is running sees it.
///
/// A method that gives a [`Decision`] is the last thing that the function does. Those that start other
/// code are safe points.
#[repr(transparent)]
pub struct Call(Vm);

impl Deref for Call {
    type Target = Vm;

    #[inline(always)]
    fn deref(&self) -> &Vm {
        &self.0
    }
}

impl DerefMut for Call {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut Vm {
        &mut self.0
    }
}

impl Call {
    /// The top frame must be a native function's.
    #[inline(always)]
    pub(crate) fn of(vm: &mut Vm) -> &mut Call {
        vm.heap.collector.forget_held();
        // SAFETY: `Call` is a transparent wrapper.
        unsafe { &mut *std::ptr::from_mut(vm).cast() }
    }

    /// Slot `n`, or the top if that comes first.
    #[inline(always)]
    pub(crate) fn place_or_top(&self, n: usize) -> Slot {
        self.place(n).unwrap_or(self.thread.top.get())
    }

    /// 0 in a fresh call, and otherwise the step that the function asked to go on at.
    #[inline(always)]
    pub fn step(&self) -> u8 {
        self.top_frame().info.get().step()
    }

    /// Says that the function has had effects, so that running out of memory must not repeat it.
    #[inline(always)]
    pub fn commit(&mut self) {
        self.top_frame().set(FrameFlags::COMMITTED);
    }

    /// One of the function's own values, counting from 0, or nil.
    #[inline(always)]
    pub fn upvalue(&self, index: usize) -> Value {
        self.top_frame()
            .native_closure()
            .and_then(|closure| closure.upvalue(index))
            .map(Slot::get)
            .into()
    }

    /// Replaces one of the function's own values, if it has that one.
    #[inline]
    pub fn set_upvalue(&mut self, index: usize, value: Value) {
        if let Some(closure) = self.top_frame().native_closure()
            && let Some(slot) = closure.upvalue(index)
        {
            slot.set(value);
            self.heap.collector.barrier(closure.0.erase(), value);
        }
    }

    /// Returns `values`.
    #[inline(always)]
    pub fn ret<const N: usize>(&mut self, values: [Value; N]) -> Result<Decision> {
        let thread = self.thread;
        if !thread.has_room(thread.top.get(), N) {
            return self.grow_and_return(&values);
        }
        self.push_all(&values).map(|_| Decision::returning(N))
    }

    /// The function has had its effects and cannot be tried again, so this collects if it must.
    #[cold]
    #[inline(never)]
    fn grow_and_return(&mut self, values: &[Value]) -> Result<Decision> {
        self.commit();
        if self.push_all(values).is_err() {
            let anchors: Vec<_> = values.iter().map(|&value| self.anchor(value)).collect();
            let collected = self.collect_without_finalizers();
            anchors.into_iter().for_each(|anchor| self.release(anchor));
            collected?;
            self.push_all(values)?;
        }
        Ok(Decision::returning(values.len()))
    }

    /// Returns one value.
    #[inline(always)]
    pub fn ret1(&mut self, value: impl Into<Value>) -> Result<Decision> {
        self.ret([value.into()])
    }

    /// Returns the slots from `n` to the top.
    #[inline(always)]
    pub fn ret_from(&mut self, n: usize) -> Result<Decision> {
        Ok(Decision::returning(self.thread.top.get().since(self.place_or_top(n))))
    }

    /// Returns the last `count` slots.
    #[inline(always)]
    pub fn ret_last(&mut self, count: usize) -> Result<Decision> {
        assert!(count <= self.top());
        Ok(Decision::returning(count))
    }

    /// Has `function` called with `arguments`.
    #[inline(always)]
    pub fn request<const N: usize>(
        &mut self,
        function: Value,
        arguments: [Value; N],
        then: Then,
    ) -> Result<Decision> {
        self.reserve(1 + N)?;
        let slot = self.thread.top.get();
        slot.set(function);
        (0..N).for_each(|offset| slot.add(1 + offset).set(arguments[offset]));
        self.thread.top.set(slot.add(1 + N));
        self.request_at(slot, then)
    }

    /// Has the value in slot `n` called with the slots above it.
    #[inline(always)]
    pub fn request_from(&mut self, n: usize, then: Then) -> Result<Decision> {
        self.request_at(self.place(n).expect("the function's slot exists"), then)
    }

    /// Has a deferred call made.
    #[inline(always)]
    pub fn request_meta(&mut self, call: MetaCall, then: Then) -> Result<Decision> {
        let n = self.push_meta(call)?;
        self.request_at(self.base().add(n - 1), then)
    }

    #[inline(always)]
    fn request_at(&mut self, function: Slot, mut then: Then) -> Result<Decision> {
        if self.yield_anywhere {
            then.flags &= !FrameFlags::NO_YIELD;
        }
        self.thread.begin_request(self.top_frame(), function, then)?;
        let arguments = self.thread.top.get().since(function) - 1;
        if interpreter::try_call(self, function, arguments) {
            return Ok(Decision::CONTINUE);
        }
        self.begin_requested_call(function)
    }

    #[inline(never)]
    fn begin_requested_call(&mut self, function: Slot) -> Result<Decision> {
        self.begin_call(function, FrameInfoWord::new(Results::NATIVE)).map(|()| Decision::CONTINUE)
    }

    /// The slot of the first result of the last request. They run from there to the top.
    #[inline(always)]
    pub fn results_at(&self) -> usize {
        self.top_frame().info.get().offset() + 1
    }

    /// Removes the results of the last request, and returns the first or nil.
    #[inline(always)]
    pub fn take_result(&mut self) -> Value {
        let first = self.top_frame().request_slot();
        if first >= self.thread.top.get() {
            return Value::NIL;
        }
        self.thread.top.set(first);
        self.heap.collector.note_held(first.get().as_object());
        first.get()
    }

    /// Whether a protected request failed. Then its one result is the error.
    #[inline(always)]
    pub fn failed(&self) -> bool {
        self.top_frame().has(FrameFlags::FAILED)
    }

    /// Keeps `data` and `slots` traced slots for the later steps, where no script can reach them.
    #[inline]
    pub fn set_state<T: 'static>(&mut self, data: T, slots: usize) -> Result<Userdata> {
        let state = self.userdata(data, slots)?;
        self.top_frame().set_state(state);
        // A forged chunk can leave an upvalue on an argument, which must not change between steps.
        self.thread.close_upvalues(&mut self.0.heap, self.0.thread.frame.get().base.get());
        Ok(state)
    }

    /// What [`Call::set_state`] made.
    #[inline(always)]
    pub fn state(&self) -> Option<Userdata> {
        self.top_frame().state()
    }

    /// Has the `__close` of the value in slot `n` called if this frame is unwound. The function
    /// must undo that with [`Call::unmark_closable`] before it removes the slot or returns.
    pub fn mark_slot_closable(&mut self, n: usize) {
        let slot = self.place(n).expect("the slot exists");
        self.thread.push_closable(&mut self.0.heap, slot);
    }

    /// Undoes [`Call::mark_slot_closable`].
    pub fn unmark_closable(&mut self) {
        self.thread.pop_closable_from(self.base());
    }

    /// Lets the VM preempt or kill the script, or collect, and then goes on at `step`.
    #[inline]
    pub fn pause(&mut self, step: u8) -> Result<Decision> {
        self.top_frame().wait_at(self.thread.top.get(), Then::step(step));
        Ok(Decision::CONTINUE)
    }

    /// Parks the whole task, which goes on at `step` when it is next run.
    #[inline]
    pub fn suspend(&mut self, step: u8) -> Result<Decision> {
        if !self.can_suspend() {
            return Err(Error::message(match self.current_task() {
                Some(_) => "attempt to wait across a C-call boundary",
                None => "attempt to wait outside a task",
            }));
        }
        self.pause(step).map(|_| Decision::SUSPEND)
    }

    /// Yields the slots from `n` up. What the coroutine is resumed with are the results.
    #[inline]
    pub fn yield_from(&mut self, n: usize, then: Then) -> Result<Decision> {
        let first = self.place_or_top(n);
        self.yield_values(first, Then { flags: 0, ..then }).map(|()| Decision::CONTINUE)
    }

    /// Switches to the symmetric coroutine `to`, or the task's own chain for `None`, with the slots
    /// from `n` up. The function returns the values with which control comes back.
    #[inline]
    pub fn transfer(&mut self, to: Option<Thread>, n: usize) -> Result<Decision> {
        let first = self.place_or_top(n);
        self.transfer_to(to, first).map(|()| Decision::CONTINUE)
    }
}
