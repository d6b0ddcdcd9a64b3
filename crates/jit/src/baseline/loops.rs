//! Jumps and `for` loops.

use ciranda_bytecode::{Count, Operand as Input, Pc, Reg as Register};
use ciranda_vm::tier::{Feedback, Known, Tag, Target};
use ciranda_vm::{Builtin, Event};

use super::values::{after, tag_at};
use super::{Flow, Writer, at};
use crate::ir::{Op, Width};
use crate::machine::{Condition, Machine, Operand};

impl<M: Machine> Writer<'_, '_, M> {
    pub(super) fn jump(&mut self, target: Pc) -> Option<Flow> {
        if target <= self.pc {
            self.use_fuel();
        }
        Some(self.go_to(target))
    }

    /// Starts a loop over integers with a step of 1.
    pub(super) fn start_counting(
        &mut self,
        state: Register,
        exit: Pc,
        feedback: Feedback,
    ) -> Option<Flow> {
        (feedback.types == [Tag::Int; 2]).then_some(())?;
        let limit = self.load_ints([state, after(state, 1)].map(Input::Reg));
        self.expect_tag(after(state, 2), Tag::Int);
        self.machine.compare_memory(Width::Word, Self::slot(after(state, 2)), 1);
        self.fail_if(Condition::NotEqual);
        self.machine.compare(Self::A, limit);
        self.go_to_if(Condition::Greater, exit);
        self.copy(after(state, 3), Input::Reg(state))
    }

    pub(super) fn count(&mut self, state: Register, body: Pc, feedback: Feedback) -> Option<Flow> {
        (feedback.types[0] == Tag::Int).then_some(())?;
        let done = self.label();
        self.load_as(Self::BITS, Input::Reg(state), Tag::Int);
        self.forget_registers();
        self.machine.compare(Self::BITS, Operand::Memory(Self::slot(after(state, 1))));
        self.machine.jump_if(Condition::Equal, done);
        self.use_fuel();
        self.apply(Op::Add, Self::BITS, Operand::Memory(Self::slot(after(state, 2))));
        self.store(Operand::Reg(Self::BITS), Self::slot(state));
        self.store_value(Self::loaded(Some(Tag::Int)), Self::slot(after(state, 3)));
        self.go_to(body);
        self.bind(done);
        Some(Flow::Next)
    }

    pub(super) fn start_iterating(&mut self, state: Register, call: Pc) -> Option<Flow> {
        self.expect_tag(after(state, 3), Tag::Nil);
        // Its payload is the cursor of `pairs`.
        self.give(after(state, 3), Known::NIL.into());
        Some(self.go_to(call))
    }

    pub(super) fn iterate(
        &mut self,
        state: Register,
        variables: u8,
        feedback: Feedback,
    ) -> Option<Flow> {
        match feedback.target {
            _ if feedback.is_varied() => None,
            Target::Native(Builtin::IpairsStep) if variables <= 2 => self.next_item(state),
            Target::Lua => {
                self.expect_tag(after(state, 3), Tag::Nil);
                self.give(after(state, 3), Known::NIL.into());
                for position in (0..3).rev() {
                    self.copy(after(state, 4 + position), Input::Reg(after(state, position)));
                }
                Some(self.call_lua(after(state, 4), Count::Fixed(2), Count::Fixed(variables)))
            }
            _ => None,
        }
    }

    /// A turn of `ipairs`, together with the `ForInLoop` after it.
    fn next_item(&mut self, state: Register) -> Option<Flow> {
        let body = self.function.code[self.pc.0 as usize + 1].jump_target()?;
        let next = self.label_of(Pc(self.pc.0 + 2));
        self.expect_native(state, self.vm.iterator(Builtin::Ipairs).bits());
        self.load_table(after(state, 1).into());
        self.load_as(Self::B, Input::Reg(after(state, 2)), Tag::Int);
        let end = self.rare_path(move |writer| {
            writer.expect_shaped();
            writer.expect_plain(Event::Index);
            writer.machine.jump(next);
        });
        self.compare_with_length();
        self.machine.jump_if(Condition::NotBelow, end);
        self.machine.set_address(Self::C, at(Self::B, 1));
        let item = self.item();
        self.load_or(item, end);
        self.use_fuel();
        let [control, index, value] = [2, 4, 5].map(|position| Self::slot(after(state, position)));
        self.store(Operand::Reg(Self::C), control);
        self.store(Operand::Reg(Self::C), index);
        self.machine.store(Width::Byte, Operand::Constant(Tag::Int as i64), tag_at(index));
        self.store_value(Self::loaded(None), value);
        Some(self.go_to(body))
    }

    pub(super) fn repeat(&mut self, state: Register, body: Pc) -> Option<Flow> {
        let done = self.label();
        self.compare_tag(after(state, 4), Tag::Nil);
        self.machine.jump_if(Condition::Equal, done);
        self.use_fuel();
        self.copy(after(state, 2), Input::Reg(after(state, 4)));
        self.go_to(body);
        self.bind(done);
        self.forget_registers();
        Some(Flow::Next)
    }
}
