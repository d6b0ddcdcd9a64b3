//! Assigning to a key.

use ciranda_bytecode::Operand as Input;
use ciranda_vm::Event;
use ciranda_vm::tier::{Feedback, ShapeId, Tag, Target, layout};

use super::tables::{Holder, Name};
use super::values::{Value, tag_at};
use super::{Flow, Writer, at};
use crate::ir::{Op, Width};
use crate::machine::{Address, Condition, Machine, Operand};

impl<M: Machine> Writer<'_, '_, M> {
    pub(super) fn set(
        &mut self,
        holder: Holder,
        key: Input,
        value: Input,
        feedback: Feedback,
    ) -> Option<Flow> {
        match (self.name(key), feedback.types) {
            // Cached chains depend on the value of this one field.
            (Some(name), _) if name.string == self.vm.event_name(Event::Index) => None,
            (Some(name), [Tag::Table, _]) => self.set_field(holder, name, value, feedback.target),
            (None, [Tag::Table, Tag::Int]) => Some(self.set_item(holder, key, value)),
            _ => None,
        }
    }

    fn set_field(
        &mut self,
        holder: Holder,
        name: Name,
        value: Input,
        target: Target,
    ) -> Option<Flow> {
        if let Target::NewField(old, new) = target {
            return Some(self.add_field(holder, value, old, new));
        }
        self.vm.may_overwrite(name.string).then_some(())?;
        self.load_table(holder);
        let slot = match target {
            Target::Shaped(shape, offset) => {
                let is_new = matches!(holder, Holder::Register(it) if self.facts.new_table == Some((it, shape.0)));
                if !is_new {
                    self.expect_shape(shape);
                }
                self.load(Self::B, Self::A, layout::FIELDS);
                let slot = at(Self::B, offset.into());
                // Nothing can have guarded, marked or changed a table since it was made.
                if is_new {
                    let value = self.fetch(value);
                    self.store_value(value, slot);
                    return Some(Flow::Next);
                }
                slot
            }
            Target::Entry(position) => self.find_entry(name, position),
            _ => {
                let failure = self.failure();
                self.find_in_any_shape(name, failure)
            }
        };
        self.machine.compare_memory(Width::Byte, tag_at(slot), Tag::Nil as i32);
        self.detour(Condition::Equal, |writer| writer.expect_new_fields_allowed());
        let value = self.fetch(value);
        self.expect_no_barrier(value);
        Some(self.finish_store(value, slot))
    }

    fn finish_store(&mut self, value: Value, slot: Address) -> Flow {
        self.store_value(value, slot);
        Flow::NextEntry
    }

    fn expect_new_fields_allowed(&mut self) {
        self.expect_no_flags(layout::GUARDED);
        self.expect_shaped();
        self.expect_plain(Event::NewIndex);
    }

    pub(super) fn expect_not_nil(&mut self, value: Value) {
        match value.tag {
            None => {
                self.compare_loaded_with_nil();
                self.fail_if(Condition::Equal);
            }
            Some(Tag::Nil) => {
                let failure = self.failure();
                self.machine.jump(failure);
            }
            Some(_) => {}
        }
    }

    fn add_field(&mut self, holder: Holder, value: Input, old: ShapeId, new: ShapeId) -> Flow {
        let position = self.vm.key_count(old.0) as i32;
        self.load_table(holder);
        self.expect_shape(old);
        self.vm.uses_shape(new.0);
        self.expect_no_flags(layout::GUARDED);
        self.expect_plain(Event::NewIndex);
        self.machine.compare_memory(Width::Byte, at(Self::A, layout::FIELD_CAPACITY), position);
        self.fail_if(Condition::NotAbove);
        self.machine.test_memory(at(Self::A, layout::COLOUR), layout::WATCHED);
        self.fail_if(Condition::NotEqual);
        let value = self.fetch(value);
        self.expect_not_nil(value);
        self.machine.constant(Self::B, new.0.into());
        self.machine.store(Width::Half, Operand::Reg(Self::B), at(Self::A, layout::SHAPE));
        self.load(Self::B, Self::A, layout::FIELDS);
        self.finish_store(value, at(Self::B, position * layout::VALUE_BYTES))
    }

    fn set_item(&mut self, holder: Holder, key: Input, value: Input) -> Flow {
        self.load_table(holder);
        self.load_as(Self::B, key, Tag::Int);
        self.apply(Op::Add, Self::B, Operand::Constant(-1));
        let (value, found) = (self.fetch(value), self.label());
        self.expect_no_barrier(value);
        self.compare_with_length();
        self.rarely(Condition::NotBelow, move |writer| {
            writer.fail_if(Condition::NotEqual);
            writer.expect_not_nil(value);
            writer.expect_plain(Event::NewIndex);
            writer.extend_array();
            writer.machine.jump(found);
        });
        let slot = self.item();
        self.machine.compare_memory(Width::Byte, tag_at(slot), Tag::Nil as i32);
        self.detour(Condition::Equal, |writer| {
            writer.expect_no_flags(layout::DRAINING);
            writer.expect_plain(Event::NewIndex);
        });
        self.bind(found);
        self.finish_store(value, slot)
    }

    /// Adds a slot to an array whose length is in `B`, if it has room, and puts its address there.
    pub(super) fn extend_array(&mut self) {
        self.machine.load(Width::Single, Self::C, at(Self::A, layout::ARRAY_CAPACITY));
        self.machine.compare(Self::B, Operand::Reg(Self::C));
        self.fail_if(Condition::NotBelow);
        self.machine.set_address(Self::C, at(Self::B, 1));
        self.machine.store(Width::Single, Operand::Reg(Self::C), at(Self::A, layout::ARRAY_LENGTH));
        self.item();
    }
}
