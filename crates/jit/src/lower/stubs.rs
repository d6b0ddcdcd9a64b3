//! The few pieces of code that all the units of one VM share.

use ciranda_vm::tier::{Helper, layout};
use cranelift_codegen::ir::{self as clif, InstBuilder};
use cranelift_codegen::isa::CallConv;

use super::{UNIT, WORD, Writer, signature};

/// One stub.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum StubKind {
    /// A C function that calls a unit.
    Enter,
    /// A unit that has its function interpreted.
    Interpret,
    /// Takes the place of a unit, with its frame and the number of its exit.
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

impl StubKind {
    pub const ALL: [StubKind; 7] = {
        use StubKind::*;
        [Enter, Interpret, Exit, Refuel, Allocate, SlotBarrier, ObjectBarrier]
    };

    /// Writes this stub into `function`, for the VM at the address `vm`.
    pub fn lower(self, vm: u64, system: CallConv, function: &mut clif::Function) {
        let (helper, inputs) = match self {
            StubKind::Enter => return lower_enter(vm, system, function),
            StubKind::Interpret => (Helper::Interpret, 1),
            StubKind::Exit => (Helper::Exit, 2),
            StubKind::Refuel => (Helper::Refuel, 0),
            StubKind::Allocate => (Helper::Allocate, 1),
            StubKind::SlotBarrier => (Helper::SlotBarrier, 2),
            StubKind::ObjectBarrier => (Helper::ObjectBarrier, 2),
        };
        if let StubKind::Interpret | StubKind::Exit = self {
            let (mut writer, parameters) =
                Writer::start(function, signature(UNIT, &[WORD; 2], &[WORD]), vm, system);
            let status =
                writer.lending_fuel(|writer| writer.call_helper(helper, &parameters[..inputs]));
            writer.cursor.ins().return_(&[status]);
        } else {
            let (mut writer, parameters) = Writer::start(
                function,
                signature(CallConv::PreserveAll, &[WORD; 2][..inputs], &[]),
                vm,
                system,
            );
            writer.call_helper(helper, &parameters);
            writer.cursor.ins().return_(&[]);
        }
    }
}

fn lower_enter(vm: u64, system: CallConv, function: &mut clif::Function) {
    let (mut writer, parameters) =
        Writer::start(function, signature(system, &[WORD; 3], &[WORD]), vm, system);
    // The caller counts on the pinned register being kept, but Cranelift does not keep it.
    let (kept, fuel) =
        (writer.cursor.ins().get_pinned_reg(WORD), writer.load_from_vm(layout::FUEL));
    writer.cursor.ins().set_pinned_reg(fuel);
    let call = writer.call(UNIT, parameters[2], &parameters[..2], &[WORD]);
    let (status, fuel) =
        (writer.cursor.func.dfg.first_result(call), writer.cursor.ins().get_pinned_reg(WORD));
    writer.store_in_vm(layout::FUEL, fuel);
    writer.cursor.ins().set_pinned_reg(kept);
    writer.cursor.ins().return_(&[status]);
}
