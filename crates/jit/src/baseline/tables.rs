//! Making tables, and finding things in the one in `A`.

use ciranda_bytecode::{Count, Operand as Input, Reg as Register, UpvalueIndex};
use ciranda_vm::Event;
use ciranda_vm::tier::{Known, ShapeId, Tag, layout};

use super::values::{after, tag_at};
use super::{Flow, Writer, at};
use crate::ir::{Op, Width};
use crate::machine::{Address, Condition, Label, Machine, Operand, Reg};

/// The handler's loop is as quick for more items of a constructor.
const MOST_LISTED: u8 = 4;
const VALUE_SHIFT: Operand = Operand::Constant(layout::VALUE_BYTES.ilog2() as i64);

/// Where the object that is indexed is.
#[derive(Clone, Copy)]
pub(super) enum Holder {
    Register(Register),
    Upvalue(UpvalueIndex),
}

impl From<Register> for Holder {
    fn from(register: Register) -> Holder {
        Holder::Register(register)
    }
}

impl From<UpvalueIndex> for Holder {
    fn from(index: UpvalueIndex) -> Holder {
        Holder::Upvalue(index)
    }
}

/// A key that is a constant short string.
#[derive(Clone, Copy)]
pub(super) struct Name {
    pub(super) string: Known,
    pub(super) hash: u32,
}

impl<M: Machine> Writer<'_, '_, M> {
    pub(super) fn name(&self, key: Input) -> Option<Name> {
        let string = self.constant(key)?;
        Some(Name { string, hash: self.vm.hash(string)? })
    }

    /// The value of a field that has not changed so far, in a table that is a constant.
    pub(super) fn constant_field(&mut self, holder: Holder, name: Name) -> Option<Known> {
        let table = self.constant_table(holder)?;
        self.vm.assume_present_field(table, name.string)
    }

    fn constant_table(&mut self, holder: Holder) -> Option<Known> {
        let known = match holder {
            Holder::Register(register) => self.known_value(register),
            Holder::Upvalue(index) => self.constant_upvalue(index),
        };
        known.filter(|it| it.tag() == Tag::Table)
    }

    pub(super) fn load_table(&mut self, holder: Holder) {
        if let Some(table) = self.constant_table(holder) {
            return self.machine.constant(Self::A, table.bits() as i64);
        }
        match holder {
            Holder::Register(register) => self.load_as(Self::A, Input::Reg(register), Tag::Table),
            Holder::Upvalue(index) => {
                let variable = self.find_upvalue(index);
                self.machine.compare_memory(Width::Byte, tag_at(variable), Tag::Table as i32);
                self.fail_if(Condition::NotEqual);
                self.machine.load(Width::Word, Self::A, variable);
            }
        }
    }

    pub(super) fn expect_shape(&mut self, shape: ShapeId) {
        self.vm.uses_shape(shape.0);
        // Some processors are slow to decode a comparison of memory with a constant of 16 bits.
        self.machine.load(Width::Half, Self::B, at(Self::A, layout::SHAPE));
        self.machine.compare(Self::B, Operand::Constant(shape.0.into()));
        self.fail_if(Condition::NotEqual);
    }

    /// Sets the flags to equal if it is a dictionary.
    pub(super) fn test_dictionary(&mut self) {
        let capacity = at(Self::A, layout::FIELD_CAPACITY);
        self.machine.compare_memory(Width::Byte, capacity, layout::DICTIONARY_CAPACITY.into());
    }

    pub(super) fn expect_shaped(&mut self) {
        self.test_dictionary();
        self.fail_if(Condition::Equal);
    }

    pub(super) fn expect_no_flags(&mut self, flags: u8) {
        self.machine.test_memory(at(Self::A, layout::FLAGS), flags);
        self.fail_if(Condition::NotEqual);
    }

    /// Puts its metatable in `C`, and goes to `otherwise` unless it is known to lack a handler.
    pub(super) fn test_plain(&mut self, event: Event, otherwise: Label) {
        let done = self.label();
        self.load(Self::C, Self::A, layout::METATABLE);
        self.machine.compare(Self::C, Operand::Constant(0));
        self.machine.jump_if(Condition::Equal, done);
        self.machine.test_memory(at(Self::C, layout::DETAIL), layout::absence_bit(event));
        self.machine.jump_if(Condition::Equal, otherwise);
        self.bind(done);
    }

    /// It takes `C`.
    pub(super) fn expect_plain(&mut self, event: Event) {
        let failure = self.failure();
        self.test_plain(event, failure);
    }

    /// Turns the position in `register` into an address in the array at `start`.
    pub(super) fn add_scaled(&mut self, register: Reg, start: Address) {
        self.apply(Op::ShiftLeft, register, VALUE_SHIFT);
        self.apply(Op::Add, register, Operand::Memory(start));
    }

    /// The slot of `name` in a table of any shape, by way of `B`. If the shape lacks it, as that of
    /// a dictionary does, control goes to `absent`. It takes every register but `A`.
    pub(super) fn find_in_any_shape(&mut self, name: Name, absent: Label) -> Address {
        let bucket = name.hash % layout::BUCKETS;
        self.load_shape();
        self.machine.constant(Self::D, name.string.bits() as i64);
        self.probe(at(Self::C, layout::SHAPE_BUCKETS + bucket as i32), absent);
        self.detour(Condition::NotEqual, move |writer| {
            writer.machine.constant(Self::TAG, (bucket + 1).into());
            writer.search_shape(absent);
        });
        self.found_field()
    }

    /// As [`Writer::find_in_any_shape`], for the short string in `D`, which stays there.
    pub(super) fn find_key_in_any_shape(&mut self, absent: Label) -> Address {
        self.load_shape();
        self.machine.load(Width::Single, Self::TAG, at(Self::D, layout::STRING_HASH));
        self.search_shape(absent);
        self.found_field()
    }

    fn load_shape(&mut self) {
        self.forget_held_register();
        self.machine.load(Width::Half, Self::C, at(Self::A, layout::SHAPE));
        self.apply(Op::Multiply, Self::C, Operand::Constant(layout::SHAPE_BYTES.into()));
        self.apply(Op::Add, Self::C, Operand::Memory(at(Self::VM, layout::SHAPES)));
    }

    /// Probes from the bucket whose number is in `TAG`, until the key is found.
    fn search_shape(&mut self, absent: Label) {
        let next = self.label();
        self.bind(next);
        let mask = Operand::Constant((layout::BUCKETS - 1).into());
        self.machine.word_op(Op::And, Self::B, Self::TAG, mask);
        self.apply(Op::Add, Self::TAG, Operand::Constant(1));
        self.apply(Op::Add, Self::B, Operand::Reg(Self::C));
        self.probe(at(Self::B, layout::SHAPE_BUCKETS), absent);
        self.machine.jump_if(Condition::NotEqual, next);
    }

    fn found_field(&mut self) -> Address {
        self.add_scaled(Self::B, at(Self::A, layout::FIELDS));
        at(Self::B, -layout::VALUE_BYTES)
    }

    /// Puts a bucket of the shape in `C` in `B`, and compares its key with `D`.
    fn probe(&mut self, bucket: Address, absent: Label) {
        const WORD_BYTES: i32 = size_of::<u64>() as i32;
        self.machine.load(Width::Byte, Self::B, bucket);
        self.machine.compare(Self::B, Operand::Constant(0));
        self.machine.jump_if(Condition::Equal, absent);
        let shift = Operand::Constant(WORD_BYTES.ilog2().into());
        self.machine.word_op(Op::ShiftLeft, Self::BITS, Self::B, shift);
        self.apply(Op::Add, Self::BITS, Operand::Memory(at(Self::C, layout::SHAPE_KEYS)));
        self.machine.compare(Self::D, Operand::Memory(at(Self::BITS, -WORD_BYTES)));
    }

    /// The slot of `name`, by way of `B`, which must be at this position of a dictionary.
    pub(super) fn find_entry(&mut self, name: Name, position: u16) -> Address {
        self.test_dictionary();
        self.fail_if(Condition::NotEqual);
        self.machine.constant(Self::D, name.string.bits() as i64);
        self.machine.constant(Self::B, position.into());
        self.expect_entry()
    }

    /// The slot of the short string in `D`, by way of `B`, which must be where it was last found in
    /// any dictionary.
    pub(super) fn find_at_last_position(&mut self) -> Address {
        self.machine.load(Width::Single, Self::B, at(Self::D, layout::LAST_POSITION));
        self.expect_entry()
    }

    /// Fails unless the dictionary has the short string in `D` at the position in `B`. It takes `C`.
    fn expect_entry(&mut self) -> Address {
        self.load(Self::C, Self::A, layout::FIELDS);
        self.machine.load(Width::Single, Self::C, at(Self::C, layout::DICTIONARY_LENGTH));
        self.machine.compare(Self::B, Operand::Reg(Self::C));
        self.fail_if(Condition::NotBelow);
        self.apply(Op::Multiply, Self::B, Operand::Constant(layout::ENTRY_BYTES.into()));
        self.apply(Op::Add, Self::B, Operand::Memory(at(Self::A, layout::FIELDS)));
        self.machine.compare(Self::D, Operand::Memory(at(Self::B, layout::ENTRY_KEY)));
        self.fail_if(Condition::NotEqual);
        let tag = at(Self::B, layout::ENTRY_KEY_TAG);
        self.machine.compare_memory(Width::Byte, tag, Tag::ShortStr as i32);
        self.fail_if(Condition::NotEqual);
        at(Self::B, 0)
    }

    /// Sets the flags to below if the array has more items than `B` says. Its length goes to `C`.
    pub(super) fn compare_with_length(&mut self) {
        self.machine.load(Width::Single, Self::C, at(Self::A, layout::ARRAY_LENGTH));
        self.machine.compare(Self::B, Operand::Reg(Self::C));
    }

    /// The slot of the item after so many others as `B` says, by way of `B`.
    pub(super) fn item(&mut self) -> Address {
        self.add_scaled(Self::B, at(Self::A, layout::ARRAY));
        at(Self::B, 0)
    }

    /// Puts its border in `BITS`, which must be the length of its array.
    pub(super) fn load_obvious_border(&mut self) {
        let (is_end, done) = (self.label(), self.label());
        self.forget_held_register();
        self.machine.load(Width::Single, Self::BITS, at(Self::A, layout::ARRAY_LENGTH));
        self.machine.load(Width::Single, Self::B, at(Self::A, layout::ARRAY_CAPACITY));
        self.machine.compare(Self::BITS, Operand::Reg(Self::B));
        self.rarely(Condition::NotBelow, move |writer| {
            writer.expect_shaped();
            writer.machine.jump(is_end);
        });
        self.machine.test_memory(at(Self::A, layout::FLAGS), layout::MEASURED);
        self.fail_if(Condition::Equal);
        self.bind(is_end);
        self.machine.compare(Self::BITS, Operand::Constant(0));
        self.machine.jump_if(Condition::Equal, done);
        self.machine.set_address(Self::B, at(Self::BITS, -1));
        let last = self.item();
        self.machine.compare_memory(Width::Byte, tag_at(last), Tag::Nil as i32);
        self.fail_if(Condition::Equal);
        self.bind(done);
    }

    pub(super) fn new_table(&mut self, dst: Register) -> Option<Flow> {
        let (table, block) = (self.proto.table_layout(self.pc)?, Self::BITS);
        self.vm.uses_shape(table.shape);
        self.forget_held_register();
        self.load(block, Self::VM, layout::CURSOR);
        self.machine.set_address(Self::A, at(block, layout::table_bytes(table) as i32));
        self.machine.compare(Self::A, Operand::Memory(at(Self::VM, layout::LIMIT)));
        self.fail_if(Condition::Above);
        self.store(Operand::Reg(Self::A), at(Self::VM, layout::CURSOR));

        let [first, second] = layout::table_words(table, 0);
        for (offset, word) in [(0, first), (8, second), (layout::METATABLE, 0)] {
            self.store(Operand::Constant(word as i64), at(block, offset));
        }
        let slot = |position: u8| {
            at(block, layout::TABLE_BYTES + i32::from(position) * layout::VALUE_BYTES)
        };
        for (offset, position) in [(layout::FIELDS, 0), (layout::ARRAY, table.fields)] {
            self.machine.set_address(Self::A, slot(position));
            self.store(Operand::Reg(Self::A), at(block, offset));
        }
        for position in 0..table.fields {
            self.machine.store(
                Width::Byte,
                Operand::Constant(Tag::Nil as i64),
                tag_at(slot(position)),
            );
        }
        self.give(dst, Self::loaded(Some(Tag::Table)));
        self.facts.new_table = Some((dst, table.shape));
        Some(Flow::Next)
    }

    /// The first items of a constructor.
    pub(super) fn set_list(&mut self, table: Register, count: Count) -> Option<Flow> {
        let Count::Fixed(count @ ..=MOST_LISTED) = count else { return None };
        self.load_table(table.into());
        self.machine.compare_memory(Width::Single, at(Self::A, layout::ARRAY_LENGTH), 0);
        self.fail_if(Condition::NotEqual);
        self.machine.compare_memory(
            Width::Single,
            at(Self::A, layout::ARRAY_CAPACITY),
            count.into(),
        );
        self.fail_if(Condition::Below);
        self.expect_no_flags(layout::DRAINING);
        self.machine.test_memory(at(Self::A, layout::COLOUR), layout::WATCHED);
        self.fail_if(Condition::NotEqual);
        self.load(Self::B, Self::A, layout::ARRAY);
        for position in 0..count {
            let item = self.fetch(Input::Reg(after(table, 1 + position)));
            self.store_value(item, at(Self::B, i32::from(position) * layout::VALUE_BYTES));
        }
        let length = Operand::Constant(count.into());
        self.machine.store(Width::Single, length, at(Self::A, layout::ARRAY_LENGTH));
        Some(Flow::Next)
    }
}
