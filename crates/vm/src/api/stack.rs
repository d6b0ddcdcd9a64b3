//! The slots of the running native function, or the host's own. They count from 1.

use crate::limits::MAX_STACK_SLOTS;
use crate::value::Slot;
use crate::{MetaCall, Result, Value, Vm};

impl Vm {
    #[inline(always)]
    pub(crate) fn base(&self) -> Slot {
        debug_assert!(!self.thread.frame.get().is_lua());
        self.thread.frame.get().base.get()
    }

    /// The place of slot `n`, unless that is past the top.
    #[inline(always)]
    pub(crate) fn place(&self, n: usize) -> Option<Slot> {
        (n.wrapping_sub(1) < self.top()).then(|| self.base().add(n - 1))
    }

    /// The number of slots.
    #[inline(always)]
    pub fn top(&self) -> usize {
        self.thread.top.get().since(self.base())
    }

    /// The value in slot `n`, or nil past the top.
    #[inline(always)]
    pub fn slot(&self, n: usize) -> Value {
        self.place(n).map_or(Value::NIL, Slot::get)
    }

    /// All the slots.
    #[inline(always)]
    pub fn slots(&self) -> &[Value] {
        // SAFETY: the slots below the top hold values, and nothing moves or changes them without
        // borrowing the VM mutably, but for C code, which has the VM to itself while it runs.
        unsafe { std::slice::from_raw_parts(self.base().as_ptr(), self.top()) }
    }

    /// Replaces the value in slot `n`, which must exist.
    #[inline(always)]
    pub fn set_slot(&mut self, n: usize, value: Value) {
        self.place(n).expect("the slot exists").set(value);
    }

    /// Whether `count` more slots are within the limit on a stack.
    #[inline]
    pub fn can_reserve(&self, count: usize) -> bool {
        let (thread, top) = (self.thread, self.thread.top.get());
        thread.has_room(top, count) || thread.position(top).saturating_add(count) <= MAX_STACK_SLOTS
    }

    /// Makes room for `count` more slots.
    #[inline(always)]
    pub fn reserve(&mut self, count: usize) -> Result<()> {
        let (thread, top) = (self.thread, self.thread.top.get());
        if thread.has_room(top, count) {
            return Ok(());
        }
        thread.grow_stack(&mut self.heap, thread.position(top).saturating_add(count))
    }

    /// Adds a slot.
    #[inline(always)]
    pub fn push(&mut self, value: impl Into<Value>) -> Result<()> {
        self.reserve(1)?;
        self.thread.push(value.into());
        Ok(())
    }

    /// Adds a slot for each of `values`.
    #[inline(always)]
    pub fn push_each(&mut self, values: impl ExactSizeIterator<Item = Value>) -> Result<()> {
        let count = values.len();
        self.reserve(count)?;
        let first = self.thread.top.get();
        // SAFETY: that many slots are reserved, they all hold values, and the VM is borrowed.
        let slots = unsafe { std::slice::from_raw_parts_mut(first.as_ptr(), count) };
        let mut written = 0;
        for (slot, value) in slots.iter_mut().zip(values) {
            (*slot, written) = (value, written + 1);
        }
        self.thread.top.set(first.add(written));
        Ok(())
    }

    /// Adds the function and the arguments of a deferred call, and returns the function's slot.
    #[inline(always)]
    pub fn push_meta(&mut self, call: MetaCall) -> Result<usize> {
        let function = self.top() + 1;
        match *call.values() {
            [handler, a, b] => self.push_all(&[handler, a, b]),
            [handler, a, b, c] => self.push_all(&[handler, a, b, c]),
            ref values => self.push_all(values),
        }?;
        Ok(function)
    }

    /// Adds slots if there is room without growing the stack, and returns whether it has.
    #[inline(always)]
    pub fn try_push_all(&mut self, values: &[Value]) -> bool {
        self.thread.has_room(self.thread.top.get(), values.len()) && self.push_all(values).is_ok()
    }

    /// Adds slots, and returns the first.
    #[inline(always)]
    pub(crate) fn push_all(&mut self, values: &[Value]) -> Result<Slot> {
        self.reserve(values.len())?;
        let first = self.thread.top.get();
        values.iter().enumerate().for_each(|(offset, &value)| first.add(offset).set(value));
        self.thread.top.set(first.add(values.len()));
        Ok(first)
    }

    /// Removes the last slot and returns its value, or nil if there is none.
    #[inline(always)]
    pub fn pop(&mut self) -> Value {
        self.place(self.top()).map_or(Value::NIL, |last| {
            self.thread.top.set(last);
            self.heap.collector.note_held(last.get().as_object());
            last.get()
        })
    }

    /// Removes the slots after the first `count`.
    #[inline(always)]
    pub fn truncate(&mut self, count: usize) {
        // With a branch, what follows need not wait for the old top to be read.
        if count < self.top() {
            self.thread.top.set(self.base().add(count));
        }
    }

    /// Removes slots, or adds nils, until there are `count`.
    #[inline]
    pub fn set_top(&mut self, count: usize) -> Result<()> {
        let missing = count.saturating_sub(self.top());
        self.reserve(missing)?;
        self.thread.top.get().clear(missing);
        self.thread.top.set(self.base().add(count));
        Ok(())
    }
}
