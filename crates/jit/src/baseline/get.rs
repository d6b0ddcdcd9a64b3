//! Indexing.

use ciranda_bytecode::{Const, Instruction, Operand as Input, Reg as Register};
use ciranda_vm::Event;
use ciranda_vm::tier::{Feedback, Known, Tag, Target, layout};

use super::tables::{Holder, Name};
use super::values::after;
use super::{Flow, Writer, at};
use crate::ir::{Op, Width};
use crate::machine::{Address, Condition, Label, Machine, Operand};

impl<M: Machine> Writer<'_, '_, M> {
    pub(super) fn get(
        &mut self,
        dst: Register,
        holder: Holder,
        key: Input,
        feedback: Feedback,
    ) -> Option<Flow> {
        match (self.name(key), feedback.types) {
            (Some(name), [Tag::Table, _]) => {
                if let Some(value) = self.constant_field(holder, name) {
                    return Some(self.give(dst, value.into()));
                }
                self.load_table(holder);
                self.load_field(name, feedback.target);
            }
            (None, [Tag::Table, Tag::Int]) => {
                self.load_table(holder);
                self.load_item(key);
            }
            (None, [Tag::Table, Tag::ShortStr]) => {
                self.load_table(holder);
                self.load_any_key(key);
            }
            _ => return None,
        }
        self.give(dst, Self::loaded(None));
        // A key that varies is often one that only the handler can find.
        Some(if matches!(key, Input::Reg(_)) { Flow::NextEntry } else { Flow::Next })
    }

    pub(super) fn get_method(
        &mut self,
        dst: Register,
        object: Register,
        key: Const,
        feedback: Feedback,
    ) -> Option<Flow> {
        let name = self.name(Input::Const(key))?;
        let is_string = matches!(feedback.types[0], Tag::ShortStr | Tag::LongStr);
        (is_string || feedback.types[0] == Tag::Table).then_some(())?;
        // The handler copies the object first too, so this may be repeated.
        let receiver = after(dst, 1);
        self.copy(receiver, Input::Reg(object));
        if is_string {
            self.expect_string(receiver);
            if let Some(method) = self.string_method(name) {
                return Some(self.give(dst, method.into()));
            }
            self.load(Self::C, Self::VM, layout::string_metatable());
            self.load_inherited(name, Operand::Constant(layout::NO_SHAPE));
        } else {
            self.load_table(receiver.into());
            self.load_field(name, feedback.target);
        }
        Some(self.give(dst, Self::loaded(None)))
    }

    fn string_method(&mut self, name: Name) -> Option<Known> {
        let class = self.vm.assume_type_metatable(Tag::ShortStr)?;
        let methods = self.vm.assume_present_field(class, self.vm.event_name(Event::Index))?;
        self.vm.assume_present_field(methods, name.string)
    }

    pub(super) fn load_or(&mut self, slot: Address, if_nil: Label) {
        self.load_value(slot);
        self.compare_loaded_with_nil();
        self.machine.jump_if(Condition::Equal, if_nil);
    }

    fn load_unless_nil(&mut self, slot: Address) {
        let failure = self.failure();
        self.load_or(slot, failure);
    }

    /// Puts a field of the table in `A` in `BITS` and `TAG`.
    fn load_field(&mut self, name: Name, target: Target) {
        match target {
            Target::Shaped(shape, offset) => {
                self.expect_shape(shape);
                self.load(Self::B, Self::A, layout::FIELDS);
                self.load_unless_nil(at(Self::B, offset.into()));
            }
            Target::Entry(position) => {
                let slot = self.find_entry(name, position);
                self.load_unless_nil(slot);
            }
            Target::Inherited if self.is_method() => {
                self.expect_shaped();
                self.load(Self::C, Self::A, layout::METATABLE);
                self.machine.load(Width::Half, Self::D, at(Self::A, layout::SHAPE));
                self.load_inherited(name, Operand::Reg(Self::D));
            }
            _ => self.load_any_field(name, target == Target::Inherited || self.is_method()),
        }
    }

    /// Only the handler of a method fills the cache of chains for each shape.
    fn is_method(&self) -> bool {
        matches!(self.function.code[self.pc.0 as usize], Instruction::GetMethod { .. })
    }

    fn load_any_field(&mut self, name: Name, may_inherit: bool) {
        let done = self.label();
        let absent = self.rare_path(move |writer| {
            let inherited = if may_inherit { writer.label() } else { writer.failure() };
            writer.load_absent(inherited, done);
            if may_inherit {
                writer.bind(inherited);
                writer.load_inherited(name, Operand::Constant(layout::NO_SHAPE));
                writer.machine.jump(done);
            }
        });
        let slot = self.find_in_any_shape(name, absent);
        self.load_or(slot, absent);
        self.bind(done);
    }

    /// Goes to `done` with the nil for a key that a shaped table lacks, unless it has an `__index`.
    fn load_absent(&mut self, inherited: Label, done: Label) {
        self.expect_shaped();
        self.test_plain(Event::Index, inherited);
        self.machine.constant(Self::TAG, Tag::Nil as i64);
        self.machine.jump(done);
    }

    fn absent_path(&mut self, done: Label) -> Label {
        let failure = self.failure();
        self.rare_path(move |writer| writer.load_absent(failure, done))
    }

    /// Puts the value for a short string that is no constant in `BITS` and `TAG`.
    fn load_any_key(&mut self, key: Input) {
        let done = self.label();
        let absent = self.absent_path(done);
        self.load_as(Self::D, key, Tag::ShortStr);
        self.test_dictionary();
        self.rarely(Condition::Equal, move |writer| {
            let slot = writer.find_at_last_position();
            writer.load_unless_nil(slot);
            writer.machine.jump(done);
        });
        let slot = self.find_key_in_any_shape(absent);
        self.load_or(slot, absent);
        self.bind(done);
    }

    /// Loads what the cache of chains has for the metatable in `C`, which may be null.
    fn load_inherited(&mut self, name: Name, shape: Operand) {
        let entry = Self::B;
        self.machine.word_op(Op::ShiftRight, entry, Self::C, Operand::Constant(3));
        self.apply(Op::Xor, entry, Operand::Constant((name.hash as i32).into()));
        self.apply(Op::Add, entry, shape);
        self.apply(Op::And, entry, Operand::Memory(at(Self::VM, layout::CHAIN_MASK)));
        self.apply(Op::ShiftLeft, entry, Operand::Constant(layout::CHAIN_BYTES.ilog2().into()));
        self.apply(Op::Add, entry, Operand::Memory(at(Self::VM, layout::CHAINS)));
        self.machine.compare(Self::C, Operand::Memory(at(entry, layout::CHAIN_METATABLE)));
        self.fail_if(Condition::NotEqual);
        self.machine.constant(Self::C, name.string.bits() as i64);
        self.machine.compare(Self::C, Operand::Memory(at(entry, layout::CHAIN_NAME)));
        self.fail_if(Condition::NotEqual);
        self.load(Self::C, Self::VM, layout::CHAIN_EPOCH);
        self.apply(Op::ShiftLeft, Self::C, Operand::Constant(u16::BITS.into()));
        self.apply(Op::Add, Self::C, shape);
        self.machine.compare(Self::C, Operand::Memory(at(entry, layout::CHAIN_STAMP)));
        self.fail_if(Condition::NotEqual);
        self.load(entry, entry, layout::CHAIN_SLOT);
        self.load_unless_nil(at(entry, 0));
    }

    /// Puts an item of the table in `A` in `BITS` and `TAG`.
    fn load_item(&mut self, key: Input) {
        let done = self.label();
        let absent = self.absent_path(done);
        self.load_as(Self::B, key, Tag::Int);
        self.apply(Op::Add, Self::B, Operand::Constant(-1));
        self.compare_with_length();
        self.machine.jump_if(Condition::NotBelow, absent);
        let item = self.item();
        self.load_or(item, absent);
        self.bind(done);
    }
}
