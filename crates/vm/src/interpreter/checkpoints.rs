//! Fuel for long stretches of code.
//!
//! A call or a turn of a loop costs one unit, however much code it runs. So that a slice of fuel
//! stays short, the first instruction of a long function or of a long loop charges for the rest. So
//! does leaving a long function, or deep recursion could unwind for seconds with no slice ending.

use std::cell::Cell;
use std::collections::BTreeMap;

use ciranda_bytecode::{Instruction, Pc, Prototype};

use super::code::Ip;
use super::dispatch::{Exit, HandlerFn, SlowPath, form};
use super::learn;
use crate::Vm;
use crate::limits::{INSTRUCTIONS_PER_FUEL, LONGEST_FREE_STRETCH};
use crate::object::Frame;
use crate::value::Slot;

/// An instruction that charges fuel before it runs. Its handler is [`charge_and_run`].
pub(super) struct FuelCheckpoint {
    pub(super) pc: Pc,
    pub(super) fuel: u32,
    /// The handler that the instruction has learnt.
    pub(super) handler: Cell<HandlerFn>,
}

/// The checkpoints of one function, in order. Most functions have none.
pub(super) struct FuelCheckpoints(pub(super) Box<[FuelCheckpoint]>);

impl FuelCheckpoints {
    pub(super) fn of(function: &Prototype) -> FuelCheckpoints {
        let length = function.code.len();
        if length <= LONGEST_FREE_STRETCH {
            return FuelCheckpoints(Box::default());
        }
        let mut stretches = BTreeMap::from([(Pc(0), length)]);
        for (position, instruction) in function.code.iter().enumerate() {
            if matches!(instruction, Instruction::Return { .. } | Instruction::TailCall { .. }) {
                stretches.insert(Pc(position as u32), length);
            } else if let Some(head) = instruction.jump_target()
                && position > head.0 as usize + LONGEST_FREE_STRETCH
            {
                let longest = stretches.entry(head).or_default();
                *longest = (position - head.0 as usize).max(*longest);
            }
        }
        let checkpoint = |(pc, length): (Pc, usize)| FuelCheckpoint {
            pc,
            fuel: (length / INSTRUCTIONS_PER_FUEL) as u32,
            handler: Cell::new(learn::first_run),
        };
        FuelCheckpoints(stretches.into_iter().map(checkpoint).collect())
    }

    #[inline(always)]
    pub(super) fn at(&self, pc: Pc) -> Option<&FuelCheckpoint> {
        self.0.binary_search_by_key(&pc, |it| it.pc).ok().map(|index| &self.0[index])
    }
}

/// Charges the checkpoint's fuel, and goes on to the instruction's own handler.
#[inline(never)]
pub(super) extern "C-unwind" fn charge_and_run(
    vm: &mut Vm,
    ip: Ip,
    registers: Slot,
    frame: Frame,
) -> Exit {
    charge(vm, ip, frame)(vm, ip, registers, frame)
}

/// Returns the handler that is to do the instruction.
#[inline(never)]
fn charge(vm: &mut Vm, ip: Ip, frame: Frame) -> HandlerFn {
    let proto = frame.closure().proto;
    let checkpoint = proto.linked().checkpoints.at(proto.pc_of(ip));
    let checkpoint = checkpoint.expect("only a checkpoint is given this handler");
    vm.fuel -= i64::from(checkpoint.fuel);
    // The driver looks at the fuel after the machine has done an instruction.
    if vm.out_of_fuel() { form::<SlowPath>().handler } else { checkpoint.handler.get() }
}
