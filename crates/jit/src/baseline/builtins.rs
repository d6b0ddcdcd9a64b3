//! The commonest cases of the interpreter's shortcuts for standard functions, which cost no fuel.

use ciranda_bytecode::{Count, Operand as Input, Reg as Register};
use ciranda_vm::tier::{Known, Tag, layout};
use ciranda_vm::{Builtin, Event};

use super::values::{after, tag_at};
use super::{Flow, Writer, at};
use crate::ir::{Op, Width};
use crate::machine::{Condition, Machine, Operand};

const WORD_SHIFT: Operand = Operand::Constant(size_of::<u64>().ilog2() as i64);

impl<M: Machine> Writer<'_, '_, M> {
    /// It takes `B`.
    pub(super) fn expect_native(&mut self, register: Register, address: u64) {
        self.expect_tag(register, Tag::Native);
        if self.known_value(register).is_some_and(|known| known.bits() == address) {
            return;
        }
        self.machine.constant(Self::B, address as i64);
        self.machine.compare(Self::B, Operand::Memory(Self::slot(register)));
        self.fail_if(Condition::NotEqual);
    }

    pub(super) fn call_builtin(
        &mut self,
        builtin: Builtin,
        address: u64,
        function: Register,
        count: u8,
        results: Count,
    ) -> Option<Flow> {
        let wanted = if let Count::Fixed(wanted) = results { wanted } else { 1 };
        let write: fn(&mut Self, Register) = match (builtin, count, wanted) {
            (Builtin::Type, 1, 1) => Self::type_name,
            (Builtin::GetMetatable, 1, 1) => Self::get_metatable,
            (Builtin::Ipairs, 1, 4) => {
                |writer, function| writer.give_iterator(function, Builtin::Ipairs)
            }
            (Builtin::Pairs, 1, 4) => {
                |writer, function| writer.give_iterator(function, Builtin::Pairs)
            }
            (Builtin::StringByte, 2, 1) => Self::string_byte,
            (Builtin::Assert, 1.., 0 | 1) if count == 1 || results != Count::Open => Self::assert,
            (Builtin::TableInsert, 2, 0) => Self::push_item,
            _ => return None,
        };
        self.expect_native(function, address);
        write(self, function);
        if results == Count::Open {
            self.set_top(Self::slot(after(function, 1)));
        }
        Some(if builtin == Builtin::TableInsert { Flow::NextEntry } else { Flow::Next })
    }

    fn assert(&mut self, function: Register) {
        self.compare_tag(after(function, 1), Tag::False);
        self.fail_if(Condition::NotAbove);
        self.copy(function, Input::Reg(after(function, 1)));
    }

    fn type_name(&mut self, function: Register) {
        self.machine.load(Width::Byte, Self::A, tag_at(Self::slot(after(function, 1))));
        self.apply(Op::ShiftLeft, Self::A, WORD_SHIFT);
        self.apply(Op::Add, Self::A, Operand::Reg(Self::VM));
        self.forget_held_register();
        self.load(Self::BITS, Self::A, layout::TYPE_NAMES);
        self.give(function, Self::loaded(Some(Tag::ShortStr)));
    }

    fn get_metatable(&mut self, function: Register) {
        let done = self.label();
        self.load_table(after(function, 1).into());
        self.expect_plain(Event::Metatable);
        self.forget_held_register();
        self.machine.copy(Self::BITS, Self::C);
        self.machine.constant(Self::TAG, Tag::Table as i64);
        self.machine.compare(Self::BITS, Operand::Constant(0));
        self.machine.jump_if(Condition::NotEqual, done);
        self.machine.constant(Self::TAG, Tag::Nil as i64);
        self.bind(done);
        self.give(function, Self::loaded(None));
    }

    /// Gives the four values that a generic loop starts with.
    fn give_iterator(&mut self, function: Register, builtin: Builtin) {
        self.load_table(after(function, 1).into());
        let mut control = Known::scalar(Tag::Int, 0).expect("an integer is no pointer");
        if builtin == Builtin::Pairs {
            self.expect_plain(Event::Pairs);
            control = Known::NIL;
        }
        for (position, value) in [(0, self.vm.iterator(builtin)), (2, control), (3, Known::NIL)] {
            self.give(after(function, position), value.into());
        }
    }

    fn string_byte(&mut self, function: Register) {
        self.load_string(Self::A, after(function, 1));
        self.load_as(Self::B, Input::Reg(after(function, 2)), Tag::Int);
        self.apply(Op::Add, Self::B, Operand::Constant(-1));
        self.machine.load(Width::Single, Self::C, at(Self::A, layout::STRING_LENGTH));
        self.machine.compare(Self::B, Operand::Reg(Self::C));
        self.fail_if(Condition::NotBelow);
        // A string that shares the bytes of another has their address in their place.
        self.machine.compare_memory(Width::Byte, at(Self::A, layout::DETAIL), 0);
        self.detour(Condition::NotEqual, |writer| {
            writer.load(Self::A, Self::A, layout::STRING_BYTES);
            writer.apply(Op::Add, Self::A, Operand::Constant((-layout::STRING_BYTES).into()));
        });
        self.apply(Op::Add, Self::A, Operand::Reg(Self::B));
        self.forget_held_register();
        self.machine.load(Width::Byte, Self::BITS, at(Self::A, layout::STRING_BYTES));
        self.give(function, Self::loaded(Some(Tag::Int)));
    }

    /// `table.insert` at the end.
    fn push_item(&mut self, function: Register) {
        self.load_table(after(function, 1).into());
        self.machine.compare_memory(Width::Word, at(Self::A, layout::METATABLE), 0);
        self.fail_if(Condition::NotEqual);
        self.load_obvious_border();
        self.machine.copy(Self::B, Self::BITS);
        let item = self.fetch(Input::Reg(after(function, 2)));
        self.expect_not_nil(item);
        self.expect_no_barrier(item);
        self.extend_array();
        self.store_value(item, at(Self::B, 0));
    }
}
