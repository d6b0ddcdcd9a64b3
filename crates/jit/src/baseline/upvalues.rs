//! Reading and writing upvalues.

use ciranda_bytecode::{Operand as Input, Reg as Register, UpvalueIndex};
use ciranda_vm::tier::{Known, layout};

use super::{Flow, Writer, at};
use crate::machine::{Address, Machine};

impl<M: Machine> Writer<'_, '_, M> {
    fn known_upvalue(&mut self, UpvalueIndex(index): UpvalueIndex) -> Option<Known> {
        let upvalue = self.vm.assume_upvalue(self.closure?, index.into())?;
        self.vm.uses(upvalue);
        Some(upvalue)
    }

    /// The value of an upvalue that is never assigned.
    pub(super) fn constant_upvalue(&mut self, index: UpvalueIndex) -> Option<Known> {
        self.vm.is_constant_upvalue(self.proto, index.0.into()).then_some(())?;
        let upvalue = self.known_upvalue(index)?;
        self.vm.assume_value(upvalue).inspect(|&value| self.vm.uses(value))
    }

    /// Puts an upvalue in `A`, and returns where its value is, by way of `A` or `B`.
    pub(super) fn find_upvalue(&mut self, index: UpvalueIndex) -> Address {
        if let Some(upvalue) = self.known_upvalue(index) {
            self.machine.constant(Self::A, upvalue.bits() as i64);
            if self.vm.is_closed(upvalue) {
                return at(Self::A, layout::UPVALUE_VALUE);
            }
        } else {
            self.load(Self::A, Self::FRAME, layout::FRAME_FUNCTION);
            self.load(Self::A, Self::A, layout::closure_upvalue(index.0.into()));
        }
        self.load(Self::B, Self::A, layout::UPVALUE_SLOT);
        at(Self::B, 0)
    }

    pub(super) fn get_upvalue(&mut self, dst: Register, index: UpvalueIndex) -> Option<Flow> {
        let value = self.constant_upvalue(index).map_or_else(
            || {
                let variable = self.find_upvalue(index);
                self.load_value(variable)
            },
            Into::into,
        );
        Some(self.give(dst, value))
    }

    pub(super) fn set_upvalue(&mut self, index: UpvalueIndex, src: Register) -> Option<Flow> {
        let (variable, value) = (self.find_upvalue(index), self.fetch(Input::Reg(src)));
        self.expect_no_barrier(value);
        self.store_value(value, variable);
        // An entry also forgets the registers, one of which the debug library can join to an upvalue.
        Some(Flow::NextEntry)
    }
}
