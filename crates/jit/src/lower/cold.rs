//! The rare paths of single nodes, which come after all the blocks. They move no value.

use ciranda_vm::tier::layout;

use super::jumps::Source;
use super::values::in_vm;
use super::{Lowering, StubKind};
use crate::ir::Width;
use crate::machine::{Address, Condition, Label, Machine, Operand, Reg};

/// What a write barrier is for.
#[derive(Clone, Copy)]
pub(super) enum Stored {
    In(Address),
    /// A metatable.
    Object(Reg),
}

pub(super) enum ColdPath {
    Refuel {
        needed: u32,
        exit: Label,
    },
    Allocate {
        bytes: u32,
        block: Reg,
        exit: Label,
    },
    /// The holder is one that the collector watches.
    Barrier {
        holder: Reg,
        stored: Stored,
    },
}

impl<M: Machine> Lowering<'_, M> {
    /// Takes `path` if `condition` holds, and returns the label that it comes back to.
    pub(super) fn rarely(&mut self, condition: Condition, path: ColdPath) -> Label {
        let (start, done) = (self.label(), self.label());
        self.machine.jump_if(condition, start);
        self.cold_paths.push((start, path, done));
        done
    }

    /// Calls a stub that takes its arguments in the first words of the native frame.
    pub(super) fn call_stub(&mut self, stub: StubKind, arguments: &[Source]) {
        for (index, &argument) in (0..).zip(arguments) {
            self.make_move(Operand::Memory(M::frame_word(index)), argument);
        }
        self.machine.constant(M::SCRATCH, self.surroundings.stubs.of(stub) as i64);
        self.machine.call(M::SCRATCH);
    }

    pub(super) fn lower_cold_paths(&mut self) {
        for (start, path, done) in std::mem::take(&mut self.cold_paths) {
            self.bind(start);
            match path {
                ColdPath::Refuel { needed, exit } => {
                    self.call_stub(StubKind::Refuel, &[]);
                    self.machine.compare(M::FUEL, Operand::Constant(needed.into()));
                    self.machine.jump_if(Condition::Less, exit);
                }
                ColdPath::Allocate { bytes, block, exit } => {
                    let bytes = Source::Operand(Operand::Constant(bytes.into()));
                    self.call_stub(StubKind::Allocate, &[bytes]);
                    self.machine.load(Width::Word, block, in_vm::<M>(layout::ALLOCATED));
                    self.machine.compare(block, Operand::Constant(0));
                    self.machine.jump_if(Condition::Equal, exit);
                }
                ColdPath::Barrier { holder, stored } => self.lower_barrier(holder, stored, done),
            }
            self.machine.jump(done);
        }
    }

    fn lower_barrier(&mut self, holder: Reg, stored: Stored, done: Label) {
        let (stub, object, argument) = match stored {
            Stored::In(slot) => {
                self.machine.load(Width::Word, M::SCRATCH, slot);
                (StubKind::SlotBarrier, M::SCRATCH, Source::Fixed(slot))
            }
            Stored::Object(object) => {
                (StubKind::ObjectBarrier, object, Source::Operand(Operand::Reg(object)))
            }
        };
        let colour = Address { base: object, offset: layout::COLOUR };
        self.machine.load(Width::Byte, M::SCRATCH, colour);
        self.machine.test(M::SCRATCH, Operand::Memory(in_vm::<M>(layout::MARKED_COLOUR)));
        self.machine.jump_if(Condition::NotEqual, done);
        self.call_stub(stub, &[Source::Operand(Operand::Reg(holder)), argument]);
    }
}
