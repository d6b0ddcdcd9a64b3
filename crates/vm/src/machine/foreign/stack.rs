//! The slots of the running frame as C code numbers them: from 1 at the base, and -1 at the top.

use crate::value::{Slot, Tag};
use crate::{Call, Error, Event, MetaCall, Native, Result, Thread, Value, Vm};

/// Each of these is for the running thread. They spare C code the way through the VM to it, so
/// nothing may hold [`Vm::slots`] meanwhile.
impl Thread {
    #[inline(always)]
    fn native_base(self) -> Slot {
        self.frame.get().base.get()
    }

    /// The number of slots.
    #[inline(always)]
    pub fn slot_count(self) -> usize {
        self.top.get().since(self.native_base())
    }

    #[inline(always)]
    fn signed_place(self, index: i32) -> Option<Slot> {
        let (base, top) = (self.native_base(), self.top.get());
        if index > 0 {
            Some(base.add(index as usize - 1)).filter(|&slot| slot < top)
        } else {
            // For 0, this is beyond any stack.
            let above = !index as u32 as usize;
            (above < top.since(base)).then(|| top.sub(above + 1))
        }
    }

    /// The value in a slot, if there is such a slot.
    #[inline(always)]
    pub fn signed_slot(self, index: i32) -> Option<Value> {
        self.signed_place(index).map(Slot::get)
    }

    /// Replaces the value in a slot, and returns whether there is such a slot.
    #[inline(always)]
    pub fn set_signed_slot(self, index: i32, value: Value) -> bool {
        self.signed_place(index).map(|slot| slot.set(value)).is_some()
    }

    /// Adds a slot if there is room without growing the stack, and returns whether it has.
    #[inline(always)]
    pub fn try_push(self, value: Value) -> bool {
        let has_room = self.top.get() < self.stack_end.get();
        if has_room {
            self.push(value);
        }
        has_room
    }

    /// Makes the slot `index` the last, or removes all for 0, if that only takes lowering the top.
    /// Returns whether it has.
    #[inline(always)]
    pub fn try_lower_top(self, index: i32) -> bool {
        let (base, top) = (self.native_base(), self.top.get());
        let start = if index < 0 { top.add(1) } else { base };
        let new = start.add(index as isize as usize);
        let is_plain = base <= new && new <= top && !self.has_closable_from(new);
        if is_plain {
            self.top.set(new);
        }
        is_plain
    }
}

impl Vm {
    /// Moves the slots from `n` up `steps` places toward the top, round and round.
    #[inline]
    pub fn rotate_slots(&mut self, n: usize, steps: isize) {
        let Some(first) = self.place(n) else { return };
        let count = self.thread.top.get().since(first);
        let last = first.add(count - 1);
        match steps {
            1 => {
                let moved = last.get();
                (1..count)
                    .rev()
                    .for_each(|offset| first.add(offset).set(first.add(offset - 1).get()));
                first.set(moved);
            }
            -1 => {
                let moved = first.get();
                first.copy_from(first.add(1), count - 1);
                last.set(moved);
            }
            // SAFETY: those slots hold values, and nothing else refers to them meanwhile.
            _ => unsafe { std::slice::from_raw_parts_mut(first.as_ptr(), count) }
                .rotate_right(steps.rem_euclid(count as isize) as usize),
        }
    }

    /// The VM as the native function whose slots these are sees it.
    #[inline(always)]
    pub fn as_call(&mut self) -> &mut Call {
        Call::of(self)
    }

    /// A native function whose upvalues are the values of the slots from `n` up.
    pub fn closure_of_slots(&mut self, native: &'static Native, n: usize) -> Result<Value> {
        let first = self.as_call().place_or_top(n);
        // SAFETY: those slots hold values, and making an object leaves the stack alone.
        let upvalues = unsafe {
            std::slice::from_raw_parts(first.as_ptr(), self.thread.top.get().since(first))
        };
        self.native_closure(native, upvalues).map(Value::from)
    }

    /// The native function's address in C, if it stands for a C function.
    #[inline(always)]
    pub fn running_c_function(&self) -> Option<super::CCode> {
        self.top_frame().native().c_function()
    }

    /// An upvalue of the running native function, counting from 0, if it has that one.
    #[inline(always)]
    pub fn running_upvalue(&self, index: usize) -> Option<Value> {
        self.top_frame().native_closure()?.upvalue(index).map(Slot::get)
    }

    /// Has the value in slot `n`, unless it is false, closed when that slot is removed or unwound.
    pub fn mark_to_close(&mut self, n: usize) -> Result<()> {
        let (thread, value) = (self.thread, self.slot(n));
        if !value.is_truthy() {
            return Ok(());
        }
        let slot = self.place(n).filter(|&slot| slot > thread.stack.get());
        let slot = slot.ok_or_else(|| Error::runtime("cannot close a thread's first slot"))?;
        if self.metamethod(value, Event::Close).is_none() {
            return Err(Error::runtime("variable '(C temporary)' got a non-closable value"));
        }
        thread.push_closable(&mut self.heap, slot);
        Ok(())
    }

    /// Whether any slot is marked to be closed.
    #[inline(always)]
    pub fn has_slots_to_close(&self) -> bool {
        self.thread.has_closable_from(self.base())
    }

    /// Unmarks the last marked slot after the first `count`, and gives the call that closes it.
    pub fn next_slot_to_close(&mut self, count: usize, error: Value) -> Option<MetaCall> {
        let slot = self.thread.pop_closable_from(self.base().add(count))?;
        Some(self.closing_call(slot.get(), error))
    }
}

impl Value {
    /// The code of its type in C, from `LUA_TNIL` to `LUA_TTHREAD`.
    #[inline(always)]
    pub fn type_code(self) -> i32 {
        match self.tag() {
            Tag::False | Tag::True => 1,
            Tag::Light => 2,
            Tag::Int | Tag::Float => 3,
            Tag::ShortStr | Tag::LongStr => 4,
            Tag::Table => 5,
            Tag::Native | Tag::Closure | Tag::NativeClosure => 6,
            Tag::Userdata => 7,
            Tag::Thread => 8,
            _ => 0,
        }
    }

    /// The address of a light userdata.
    #[inline(always)]
    pub fn as_light(self) -> Option<usize> {
        (self.tag() == Tag::Light).then_some(self.bits() as usize)
    }
}
