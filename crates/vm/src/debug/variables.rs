//! Reading and changing the local variables of frames and the upvalues of functions.

use ciranda_bytecode::{Reg, UpvalueIndex};

use crate::heap::Object;
use crate::object::{FrameFlags, ThreadState, Typed};
use crate::value::Slot;
use crate::{Function, Thread, Value, Vm};

impl Thread {
    /// The name and place of local `n` at `level`. Negative numbers are its extra arguments.
    fn local(self, level: usize, n: i64) -> Option<(Vec<u8>, Slot)> {
        let frame = self.levels().nth(level)?;
        let index = usize::try_from(n.unsigned_abs().checked_sub(1)?).ok()?;
        if n < 0 {
            let (first, count) = frame.is_lua().then(|| frame.varargs())?;
            return (index < count).then(|| (b"(vararg)".into(), first.add(index)));
        }
        let base = frame.base.get();
        let end = match frame.callee() {
            _ if frame == self.frame.get() => self.top.get(),
            callee if callee.has(FrameFlags::BOUNDARY) => callee.base.get(),
            callee => callee.origin(),
        };
        let is_own = index < end.max(base).since(base);
        if frame.is_lua() {
            let proto = frame.closure().proto;
            let register = u8::try_from(index).ok().filter(|_| index < proto.frame_size());
            if let Some(name) = register.and_then(|r| proto.portable.local_name(Reg(r), frame.pc()))
            {
                // A crafted chunk can name a register that has become its callee's argument.
                return (is_own || frame == self.frame.get())
                    .then(|| (name.into(), base.add(index)));
            }
        } else if frame.native().is_opaque {
            return None;
        }
        let name = if frame.is_lua() { "(temporary)" } else { "(C temporary)" };
        is_own.then(|| (name.into(), base.add(index)))
    }
}

impl Function {
    /// The name, place and owner of an upvalue.
    fn upvalue_place(self, index: usize) -> Option<(Vec<u8>, Slot, Object)> {
        if let Some(closure) = self.0.as_closure() {
            let upvalue = closure.upvalues().get(index)?.get();
            let name = closure.proto.portable.upvalue_name(UpvalueIndex(index as u8));
            return Some((
                name.unwrap_or(b"(no name)").into(),
                upvalue.slot.get(),
                upvalue.0.erase(),
            ));
        }
        let closure = self.0.as_native_closure().filter(|closure| !closure.native.is_opaque)?;
        Some((Vec::new(), closure.upvalue(index)?, closure.0.erase()))
    }

    /// The number of its upvalues that scripts can see.
    pub fn upvalue_count(self) -> usize {
        let is_opaque = self.native().is_some_and(|native| native.is_opaque);
        self.0.as_object().filter(|_| !is_opaque).map_or(0, |object| object.detail.get().into())
    }

    /// The name and value of an upvalue, counting from 0.
    pub fn upvalue(self, index: usize) -> Option<(Vec<u8>, Value)> {
        self.upvalue_place(index).map(|(name, slot, _)| (name, slot.get()))
    }

    /// A light userdata that is the same for functions that share the upvalue.
    pub fn upvalue_id(self, index: usize) -> Option<Value> {
        let (_, slot, owner) = self.upvalue_place(index)?;
        let address =
            if self.native().is_some() { slot.as_ptr().addr() } else { owner.as_ptr().addr() };
        // Off by one, so that it never shares the printed identity of an object.
        Some(Value::light(address + 1))
    }
}

impl Vm {
    /// The name and value of local `n`, from 1, at a level. Negative numbers are its varargs.
    pub fn local(&self, thread: Thread, level: usize, n: i64) -> Option<(Vec<u8>, Value)> {
        thread.local(level, n).map(|(name, slot)| (name, slot.get()))
    }

    /// Changes that local, and returns its name.
    pub fn set_local(
        &mut self,
        thread: Thread,
        level: usize,
        n: i64,
        value: Value,
    ) -> Option<Vec<u8>> {
        let (name, slot) = thread.local(level, n)?;
        // A native function that has unlocked the universe may have borrowed from its slots.
        let frame = thread.levels().nth(level)?;
        if thread != self.thread
            && thread.state() == ThreadState::Active
            && !frame.is_lua()
            && !frame.has(FrameFlags::WAITING)
        {
            return None;
        }
        self.heap.collector.touch(thread);
        // An open upvalue may share the slot, and outlive the thread.
        self.heap.collector.shade(value);
        self.heap.units.drop_native_frames();
        if let Some(upvalue) = thread.open_upvalues().find(|it| it.slot.get() == slot) {
            self.heap.units.before_change(upvalue.0.erase());
        }
        slot.set(value);
        Some(name)
    }

    /// Changes an upvalue, counting from 0, and returns its name.
    pub fn set_function_upvalue(
        &mut self,
        function: Function,
        index: usize,
        value: Value,
    ) -> Option<Vec<u8>> {
        let (name, slot, owner) = function.upvalue_place(index)?;
        self.heap.units.before_change(owner);
        if matches!(owner.typed(), Typed::Upvalue(upvalue) if !upvalue.is_closed()) {
            self.heap.units.drop_native_frames();
        }
        slot.set(value);
        self.heap.collector.shade(value);
        Some(name)
    }

    /// Makes upvalue `index` of the Lua function `function` the same as `other_index` of `other`.
    /// Returns whether both exist.
    pub fn join_upvalues(
        &mut self,
        function: Function,
        index: usize,
        other: Function,
        other_index: usize,
    ) -> bool {
        let (Some(closure), Some(other)) = (function.0.as_closure(), other.0.as_closure()) else {
            return false;
        };
        let (Some(cell), Some(shared)) =
            (closure.upvalues().get(index), other.upvalues().get(other_index))
        else {
            return false;
        };
        self.heap.units.before_change(closure.0.erase());
        if !closure.proto.has_constant_upvalue(index)
            || !other.proto.has_constant_upvalue(other_index)
        {
            self.heap.units.distrust_upvalues();
        }
        cell.set(shared.get());
        self.heap.collector.shade_object(shared.get().0.erase());
        true
    }
}
