//! Reading and writing registers, and what is known of them since the last entry.

use ciranda_bytecode::{Operand as Input, Reg as Register};
use ciranda_vm::tier::{Known, Tag, layout};
use smallvec::SmallVec;

use super::{Flow, Writer, at};
use crate::ir::Width;
use crate::machine::{Address, Condition, Machine, Operand, Reg};

#[derive(Default)]
pub(super) struct RegisterFacts {
    /// The register whose payload is in `BITS`. Its tag is in `TAG`, unless that is listed below.
    held: Option<Register>,
    tags: SmallVec<[(Register, Tag); 8]>,
    constants: SmallVec<[(Register, Known); 4]>,
    /// A register with a table that has just been made, and its shape.
    pub(super) new_table: Option<(Register, u16)>,
}

/// A value that is at hand.
#[derive(Clone, Copy)]
pub(super) struct Value {
    /// `None` if it is in `TAG`.
    pub(super) tag: Option<Tag>,
    /// `None` if its payload is in `BITS`.
    constant: Option<Known>,
}

impl From<Known> for Value {
    fn from(known: Known) -> Value {
        Value { tag: Some(known.tag()), constant: Some(known) }
    }
}

/// The register so many after another. The verifier has checked those that an instruction uses.
pub(super) fn after(register: Register, count: u8) -> Register {
    Register(register.0 + count)
}

pub(super) fn tag_at(value: Address) -> Address {
    at(value.base, value.offset + layout::TAG)
}

impl<M: Machine> Writer<'_, '_, M> {
    pub(super) fn slot(register: Register) -> Address {
        at(Self::BASE, i32::from(register.0) * layout::VALUE_BYTES)
    }

    pub(super) fn constant(&self, input: Input) -> Option<Known> {
        if let Input::Const(index) = input { Some(self.proto.constant(index)) } else { None }
    }

    pub(super) fn known_tag(&self, register: Register) -> Option<Tag> {
        self.facts.tags.iter().find(|it| it.0 == register).map(|it| it.1)
    }

    pub(super) fn known_value(&self, register: Register) -> Option<Known> {
        self.facts.constants.iter().find(|it| it.0 == register).map(|it| it.1)
    }

    fn bits(value: Value) -> Operand {
        value.constant.map_or(Operand::Reg(Self::BITS), |it| Operand::Constant(it.bits() as i64))
    }

    /// Must come before `BITS` or `TAG` is written.
    pub(super) fn forget_held_register(&mut self) {
        self.facts.held = None;
    }

    pub(super) fn forget_registers(&mut self) {
        self.facts = RegisterFacts::default();
    }

    /// Sets the flags for a register's tag against `tag`.
    pub(super) fn compare_tag(&mut self, register: Register, tag: Tag) {
        if self.facts.held == Some(register) && self.known_tag(register).is_none() {
            self.machine.compare(Self::TAG, Operand::Constant(tag as i64));
        } else {
            self.machine.compare_memory(Width::Byte, tag_at(Self::slot(register)), tag as i32);
        }
    }

    pub(super) fn expect_tag(&mut self, register: Register, tag: Tag) {
        if self.known_tag(register) != Some(tag) {
            self.compare_tag(register, tag);
            self.fail_if(Condition::NotEqual);
            self.facts.tags.retain(|it| it.0 != register);
            self.facts.tags.push((register, tag));
        }
    }

    /// Puts a register's payload in `dst`.
    pub(super) fn load_bits(&mut self, dst: Reg, register: Register) {
        let is_held = self.facts.held == Some(register);
        let source = match self.known_value(register) {
            Some(known) => Self::bits(known.into()),
            None if is_held => Operand::Reg(Self::BITS),
            None => Operand::Memory(Self::slot(register)),
        };
        self.machine.set(dst, source);
    }

    /// Puts in `dst` the payload of an input that must have this tag. A constant does.
    pub(super) fn load_as(&mut self, dst: Reg, input: Input, tag: Tag) {
        match input {
            Input::Const(index) => {
                self.machine.constant(dst, self.proto.constant(index).bits() as i64)
            }
            Input::Reg(register) => {
                self.expect_tag(register, tag);
                self.load_bits(dst, register);
            }
        }
    }

    pub(super) fn expect_string(&mut self, register: Register) {
        self.compare_tag(register, Tag::ShortStr);
        self.detour(Condition::NotEqual, move |writer| writer.expect_tag(register, Tag::LongStr));
    }

    pub(super) fn load_string(&mut self, dst: Reg, register: Register) {
        self.expect_string(register);
        self.load_bits(dst, register);
    }

    /// The value in memory at an address, whose base is neither `BITS` nor `TAG`.
    pub(super) fn load_value(&mut self, from: Address) -> Value {
        self.forget_held_register();
        self.machine.load(Width::Byte, Self::TAG, tag_at(from));
        self.machine.load(Width::Word, Self::BITS, from);
        Self::loaded(None)
    }

    pub(super) fn loaded(tag: Option<Tag>) -> Value {
        Value { tag, constant: None }
    }

    pub(super) fn compare_loaded_with_nil(&mut self) {
        self.machine.compare(Self::TAG, Operand::Constant(Tag::Nil as i64));
    }

    pub(super) fn fetch(&mut self, input: Input) -> Value {
        let register = match input {
            Input::Const(index) => return self.proto.constant(index).into(),
            Input::Reg(register) => register,
        };
        if let Some(known) = self.known_value(register) {
            return known.into();
        }
        let tag = self.known_tag(register);
        if self.facts.held != Some(register) {
            match tag {
                Some(_) => self.machine.load(Width::Word, Self::BITS, Self::slot(register)),
                None => _ = self.load_value(Self::slot(register)),
            }
            self.facts.held = Some(register);
        }
        Self::loaded(tag)
    }

    /// Writes a value to memory that is not at `D`.
    pub(super) fn store_value(&mut self, value: Value, to: Address) {
        self.store(Self::bits(value), to);
        let tag = value.tag.map_or(Operand::Reg(Self::TAG), |tag| Operand::Constant(tag as i64));
        self.machine.store(Width::Byte, tag, tag_at(to));
    }

    pub(super) fn give(&mut self, dst: Register, value: Value) -> Flow {
        self.store_value(value, Self::slot(dst));
        let RegisterFacts { held, tags, constants, new_table } = &mut self.facts;
        constants.retain(|it| it.0 != dst);
        constants.extend(value.constant.map(|known| (dst, known)));
        tags.retain(|it| it.0 != dst);
        tags.extend(value.tag.map(|tag| (dst, tag)));
        new_table.take_if(|it| it.0 == dst);
        *held = if value.constant.is_none() { Some(dst) } else { held.filter(|&it| it != dst) };
        Flow::Next
    }

    pub(super) fn copy(&mut self, dst: Register, src: Input) -> Option<Flow> {
        let value = self.fetch(src);
        Some(self.give(dst, value))
    }

    pub(super) fn clear(&mut self, first: Register, count: u8) -> Option<Flow> {
        (0..count).for_each(|position| _ = self.give(after(first, position), Known::NIL.into()));
        Some(Flow::Next)
    }

    /// Fails if the collector must be told that the object in `A` gets `value`. It takes `C`.
    pub(super) fn expect_no_barrier(&mut self, value: Value) {
        if value.tag.is_some_and(|tag| tag < Tag::ShortStr) {
            return;
        }
        self.machine.test_memory(at(Self::A, layout::COLOUR), layout::WATCHED);
        let done = self.label();
        self.rarely(Condition::NotEqual, move |writer| {
            if value.tag.is_none() {
                writer.machine.compare(Self::TAG, Operand::Constant(Tag::ShortStr as i64));
                writer.machine.jump_if(Condition::Below, done);
            }
            writer.machine.set(Self::C, Self::bits(value));
            writer.machine.load(Width::Byte, Self::C, at(Self::C, layout::COLOUR));
            writer.machine.test(Self::C, Operand::Memory(at(Self::VM, layout::MARKED_COLOUR)));
            writer.fail_if(Condition::Equal);
            writer.machine.jump(done);
        });
        self.bind(done);
    }
}
