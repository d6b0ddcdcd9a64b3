//! Reading and writing upvalues, and making closures.

use ciranda_bytecode::{Capture, Reg, UpvalueIndex};
use ciranda_vm::tier::{Known, ProtoRef, Tag, Types, layout};

use crate::build::{Area, Builder, Ended, Object, Value, Variable};
use crate::ir::{Node, Op, Width};

impl Builder<'_, '_> {
    /// An upvalue of the innermost frame's closure.
    fn upvalue(&mut self, UpvalueIndex(index): UpvalueIndex) -> Value {
        let closure = self.closure_of(self.state.frames.len() - 1);
        if let Some(Object::Closure { upvalues, .. }) =
            self.unmade(closure).map(|it| self.object(it))
        {
            return upvalues[usize::from(index)];
        }
        if let Some(upvalue) =
            self.known(closure).and_then(|it| self.vm.assume_upvalue(it, index.into()))
        {
            return self.constant(upvalue);
        }
        let upvalue = self.load(
            Area::Fixed,
            Width::Word,
            closure.bits,
            layout::closure_upvalue(index.into()),
        );
        self.typed(Tag::Upvalue, upvalue)
    }

    /// As [`Builder::upvalue`], with a guard for the one that this instruction has always used.
    fn expected_upvalue(&mut self, index: UpvalueIndex) -> Option<Value> {
        let upvalue = self.upvalue(index);
        // Closures that come and go may each have been sampled for a while.
        let is_outer = matches!(
            self.activation().function.portable.captures[usize::from(index.0)],
            Capture::Upvalue(_)
        );
        let is_settled = is_outer || self.seen.found.meets(Tag::Closure.into());
        match self.seen.constant.filter(|_| {
            is_settled && self.unmade(upvalue).is_none() && self.known(upvalue).is_none()
        }) {
            Some(expected) => {
                self.guard_equal(upvalue.bits, expected.bits() as i64)?;
                Some(self.constant(expected))
            }
            None => Some(upvalue),
        }
    }

    /// Where an upvalue that has been made keeps its value.
    fn variable_of(&mut self, upvalue: Value) -> (Area, (Node, i32)) {
        let known = self.known(upvalue);
        let area = Area::Variables(known.map_or(Variable::Any, |it| Variable::Upvalue(it.bits())));
        if known.is_some_and(|it| self.vm.is_closed(it)) {
            return (area, (upvalue.bits, layout::UPVALUE_VALUE));
        }
        (area, (self.load(Area::UpvalueSlots, Width::Word, upvalue.bits, layout::UPVALUE_SLOT), 0))
    }

    pub(super) fn upvalue_value(&mut self, index: UpvalueIndex) -> Option<Value> {
        let upvalue = self.expected_upvalue(index)?;
        match self.unmade(upvalue).map(|it| self.object(it)) {
            Some(&Object::OpenUpvalue { slot }) => return Some(self.get(slot)),
            Some(&Object::ClosedUpvalue { value }) => return Some(value),
            _ => {}
        }
        let is_constant = self.vm.is_constant_upvalue(self.proto(), index.0.into());
        let assumed: Option<Known> =
            self.known(upvalue).filter(|_| is_constant).and_then(|it| self.vm.assume_value(it));
        if let Some(value) = assumed {
            return Some(self.constant(value));
        }
        let (area, (address, offset)) = self.variable_of(upvalue);
        if !is_constant {
            return Some(self.load_value(area, address, offset));
        }
        // Its slot may be used again once it is closed, but then the address is loaded again.
        Some(self.load_value(Area::UpvalueSlots, address, offset))
    }

    pub(super) fn get_upvalue(&mut self, dst: Reg, index: UpvalueIndex) -> Option<Ended> {
        let value = self.upvalue_value(index)?;
        self.give(dst, value)
    }

    pub(super) fn set_upvalue(&mut self, index: UpvalueIndex, src: Reg) -> Option<Ended> {
        let (upvalue, value) = (self.expected_upvalue(index)?, self.register(src));
        if let Some(number) = self.unmade(upvalue) {
            match *self.object(number) {
                Object::OpenUpvalue { slot } => self.set(slot, value),
                _ => *self.object_mut(number) = Object::ClosedUpvalue { value },
            }
            return self.go_on();
        }
        let value = self.made(value);
        let (area, slot) = self.variable_of(upvalue);
        let old = self.remembered_type(area, slot.0, slot.1);
        self.store_value(area, slot, value, old, Some(upvalue.bits));
        self.go_on()
    }

    pub(super) fn new_closure(&mut self, dst: Reg, child: u32) -> Option<Ended> {
        let proto = self.proto().child(child);
        let captures = &proto.portable().captures;
        self.limit_unmade(
            layout::closure_bytes(captures.len()) + captures.len() as u32 * layout::UPVALUE_BYTES,
        )?;
        let capture = |capture: &Capture| match *capture {
            Capture::Local(register) => self.capture(self.slot_of(register)),
            Capture::Upvalue(index) => self.upvalue(index),
        };
        let upvalues = captures.iter().map(capture).collect();
        self.vm.uses(proto.known());
        self.gains(3.0);
        let closure = self.add_object(Tag::Closure, Object::Closure { proto, upvalues }, 0);
        self.give(dst, closure)
    }

    /// A closure whose type and any `proto` this instruction has checked, for use in later ones.
    pub(super) fn checked_closure(&mut self, closure: Value, proto: Option<ProtoRef>) -> Value {
        if self.unmade(closure).is_some() {
            return closure;
        }
        if let Some(known) = self.known(closure) {
            return self.constant(known);
        }
        debug_assert_eq!(self.types(closure), Types::of(Tag::Closure));
        let bits =
            self.with(Op::Checked, closure.bits, proto.map_or(0, |it| it.known().bits() as i64));
        self.typed(Tag::Closure, bits)
    }
}
