//! Fuel for long stretches of code.
//!
//! A call or a turn of a loop costs one unit, however much code it runs. So that a slice of fuel
//! stays short, the first instruction of a long function or of a long loop charges for the rest. So
//! does leaving a long function, or deep recursion could unwind for seconds with no slice ending.

use std::cell::Cell;
use std::collections::BTreeMap;

use ciranda_bytecode::{Instruction, Pc, Prototype};

use super::code::Ip;
use super::dispatch::{Exit, HandlerFn, Step, form};
use super::learn;
use crate::Vm;
use crate::limits::{INSTRUCTIONS_PER_FUEL, LONGEST_FREE_STRETCH};
use crate::object::Frame;
use crate::value::Slot;

/// An instruction whose handler is [`pay`].
pub(super) struct Toll {
    pc: Pc,
    fuel: u32,
    /// What the instruction has learnt.
    pub(super) handler: Cell<HandlerFn>,
}

/// The tolls of one function, in order. Most have none.
pub(super) struct Tolls(Box<[Toll]>);

impl Tolls {
    pub(super) fn of(function: &Prototype) -> Tolls {
        let length = function.code.len();
        if length <= LONGEST_FREE_STRETCH {
            return Tolls(Box::default());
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
        let toll = |(pc, length): (Pc, usize)| Toll {
            pc,
            fuel: (length / INSTRUCTIONS_PER_FUEL) as u32,
            handler: Cell::new(learn::first_run),
        };
        Tolls(stretches.into_iter().map(toll).collect())
    }

    #[inline(always)]
    pub(super) fn at(&self, pc: Pc) -> Option<&Toll> {
        self.0.binary_search_by_key(&pc, |toll| toll.pc).ok().map(|index| &self.0[index])
    }
}

/// Charges the toll, and goes on to the instruction's own handler.
#[inline(never)]
pub(super) fn pay(vm: &mut Vm, ip: Ip, registers: Slot, frame: Frame) -> Exit {
    charge(vm, ip, frame)(vm, ip, registers, frame)
}

/// Returns the handler that is to do the instruction.
#[inline(never)]
fn charge(vm: &mut Vm, ip: Ip, frame: Frame) -> HandlerFn {
    let proto = frame.closure().proto;
    let toll = proto.code.get().and_then(|code| code.tolls.at(proto.pc_of(ip)));
    let toll = toll.expect("only an instruction with a toll is given `pay`");
    vm.fuel -= i64::from(toll.fuel);
    // The driver looks at the fuel after the machine has done an instruction.
    if vm.out_of_fuel() { form::<Step>().handler } else { toll.handler.get() }
}
