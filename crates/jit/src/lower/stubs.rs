//! The few pieces of code that all the units of one VM share.

use ciranda_vm::tier::{Helper, layout};

use super::FIRST_SLOT;
use super::values::in_vm;
use crate::ir::Width;
use crate::machine::{Machine, Operand, Reg, RegSet};

/// One stub.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum StubKind {
    /// A C function that calls a unit.
    Enter,
    /// A unit that has its function interpreted.
    Interpret,
    /// Does [`crate::ir::Op::Continue`], for the frame that is its first argument.
    Continue,
    /// Saves every register, takes an exit, and returns what the unit must. It and the rest find
    /// their arguments in the first words of their caller's native frame.
    Exit,
    /// Each of these calls the helper of its name, and keeps every register.
    Refuel,
    Allocate,
    SlotBarrier,
    ObjectBarrier,
}

/// Where the stubs are, in the order of [`StubKind::ALL`].
#[derive(Clone, Copy)]
pub struct StubAddresses(pub [u64; StubKind::ALL.len()]);

impl StubAddresses {
    pub fn of(self, stub: StubKind) -> u64 {
        self.0[stub as usize]
    }
}

/// The words of the native frame of a stub that saves these registers.
fn frame_words(saved: RegSet) -> u16 {
    FIRST_SLOT + saved.size()
}

/// The word of a stub's native frame that is this word of its caller's.
fn callers_word<M: Machine>(saved: RegSet, index: u16) -> u16 {
    ((M::frame_bytes(frame_words(saved)) + M::RETURN_BYTES) / 8) as u16 + index
}

/// Where an exit finds a register, in words from the start of [`StubKind::Exit`]'s native frame.
pub(super) fn saved_register<M: Machine>(register: Reg) -> u16 {
    FIRST_SLOT + M::ALLOCATABLE.rank(register)
}

/// As [`saved_register`], for a word of the unit's native frame.
pub(super) fn saved_slot<M: Machine>(slot: u16) -> u16 {
    callers_word::<M>(M::ALLOCATABLE, slot)
}

/// Calls a helper whose arguments are in place, but for the VM.
pub(super) fn call_helper<M: Machine>(machine: &mut M, helper: Helper, lends_fuel: bool) {
    if lends_fuel {
        machine.store(Width::Word, Operand::Reg(M::FUEL), in_vm::<M>(layout::FUEL));
    }
    machine.copy(M::ARGUMENTS[0], M::VM);
    machine.constant(M::CALL_TARGET, helper.address().expect("the builder has asked") as i64);
    machine.call(M::CALL_TARGET);
    if lends_fuel {
        machine.load(Width::Word, M::FUEL, in_vm::<M>(layout::FUEL));
    }
}

impl StubKind {
    pub const ALL: [StubKind; 8] = {
        use StubKind::*;
        [Enter, Interpret, Continue, Exit, Refuel, Allocate, SlotBarrier, ObjectBarrier]
    };

    /// This stub's code, for the VM at the address `vm`.
    pub fn lower<M: Machine>(self, vm: u64) -> Vec<u8> {
        let saved = match self {
            StubKind::Enter => M::KEPT | M::VM | M::FRAME | M::BASE | M::FUEL,
            StubKind::Interpret => RegSet::NONE,
            StubKind::Continue => RegSet::from(M::FRAME) | M::BASE,
            StubKind::Exit => M::ALLOCATABLE,
            _ => M::ALLOCATABLE - M::KEPT,
        };
        let (mut machine, words) = (M::default(), (FIRST_SLOT..).map(M::frame_word));
        machine.open_frame();
        for (register, word) in saved.zip(words.clone()) {
            machine.store(Width::Word, Operand::Reg(register), word);
        }
        self.lower_body(&mut machine, saved, vm);
        if self != StubKind::Exit {
            saved.zip(words).for_each(|(register, word)| machine.load(Width::Word, register, word));
        }
        machine.close_frame();
        machine.return_to_caller();
        machine.finish(frame_words(saved))
    }

    fn lower_body<M: Machine>(self, machine: &mut M, saved: RegSet, vm: u64) {
        let [first, second, third, fourth, fifth, _] = M::ARGUMENTS;
        let helper = match self {
            StubKind::Enter => {
                let fuel = in_vm::<M>(layout::FUEL);
                machine.copy(M::FRAME, first);
                machine.copy(M::BASE, second);
                machine.constant(M::VM, vm as i64);
                machine.load(Width::Word, M::FUEL, fuel);
                machine.call(third);
                return machine.store(Width::Word, Operand::Reg(M::FUEL), fuel);
            }
            StubKind::Interpret => {
                machine.copy(second, M::FRAME);
                return call_helper(machine, Helper::Interpret, true);
            }
            StubKind::Continue => return super::continuing::lower(machine),
            StubKind::Exit => {
                machine.copy(fourth, M::FRAME);
                machine.set_address(fifth, M::frame_word(0));
                Helper::Exit
            }
            StubKind::Refuel => Helper::Refuel,
            StubKind::Allocate => Helper::Allocate,
            StubKind::SlotBarrier => Helper::SlotBarrier,
            StubKind::ObjectBarrier => Helper::ObjectBarrier,
        };
        for (index, register) in (0..).zip([second, third]) {
            machine.load(Width::Word, register, M::frame_word(callers_word::<M>(saved, index)));
        }
        call_helper(machine, helper, matches!(self, StubKind::Exit | StubKind::Refuel));
    }
}
