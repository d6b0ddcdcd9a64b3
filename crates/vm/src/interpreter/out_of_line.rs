//! Handlers whose work takes calls into the rest of the VM.
//!
//! A function that has lent out a local cannot end in a jump, and whether it has depends on what
//! was inlined. So such work runs in a function of its own, which takes and returns only words.

use ciranda_bytecode::Reg;

use super::calls::call_value;
use super::code::Ip;
use super::dispatch::{Cpu, Exit, Handler, Next};
use crate::limits::BYTES_PER_FUEL;
use crate::object::{Frame, Results};
use crate::value::{Slot, Tag};
use crate::{Lookup, Value, Vm};

/// A handler that may call anything but the next handler.
pub(super) trait OutOfLineHandler: 'static {
    /// The handler that gets an instruction that this declines.
    type Fallback: Handler;

    /// Does the instruction, or declines it with `None`.
    fn run(cpu: Cpu) -> Option<Done>;
}

/// What follows an out-of-line handler.
#[derive(Clone, Copy)]
pub(super) enum Done {
    /// The next instruction.
    Next,
    /// The driver, and then the next instruction.
    Driver,
    /// The call of the metamethod that is just above the registers.
    Call { arguments: u8, results: Results },
}

impl<E: OutOfLineHandler> Handler for E {
    #[inline(always)]
    fn run<N: Next>(cpu: Cpu) -> Exit {
        match run_apart::<E>(cpu.vm, cpu.ip, cpu.registers, cpu.frame) {
            Some(Done::Next) => cpu.next::<N>(),
            Some(Done::Driver) => cpu.leave_after(),
            Some(Done::Call { arguments, results }) => {
                let function = cpu.frame.registers_end();
                call_value(cpu.vm, cpu.ip, function, cpu.frame, arguments.into(), results)
            }
            None => cpu.defer_to::<E::Fallback>(),
        }
    }
}

#[inline(never)]
fn run_apart<E: OutOfLineHandler>(
    vm: &mut Vm,
    ip: Ip,
    registers: Slot,
    frame: Frame,
) -> Option<Done> {
    const { assert!(size_of::<Option<Done>>() <= size_of::<u32>()) };
    E::run(Cpu { vm, ip, registers, frame })
}

/// For a metamethod whose result goes to the register with this offset.
#[inline(always)]
pub(super) fn stored_at(offset: u16) -> Results {
    Results::store_in(Reg((usize::from(offset) / size_of::<Value>()) as u8))
}

impl Cpu<'_> {
    /// Puts `value` in the register `c`.
    #[inline(always)]
    pub(super) fn give(self, value: Value) -> Option<Done> {
        self.register(self.operands().c).set(value);
        Some(Done::Next)
    }

    /// Puts in the register `c` what an operation has found, or has its metamethod called for that.
    #[inline(always)]
    pub(super) fn give_found(self, lookup: Lookup<Value>) -> Option<Done> {
        match lookup {
            Lookup::Ready(value) => self.give(value),
            Lookup::Deferred(call) => {
                let &[handler, left, right] = call.values() else { return None };
                self.give_by_calling(handler, [left, right])
            }
        }
    }

    /// Has `handler` called for the value of the register `c`.
    #[inline(always)]
    pub(super) fn give_by_calling(self, handler: Value, arguments: [Value; 2]) -> Option<Done> {
        let results = stored_at(self.operands().c);
        self.call_metamethod(handler, arguments, results)
    }

    #[inline(always)]
    pub(super) fn call_metamethod<const COUNT: usize>(
        self,
        handler: Value,
        arguments: [Value; COUNT],
        results: Results,
    ) -> Option<Done> {
        let function = self.frame.registers_end();
        if !self.vm.thread.has_room(function, 1 + COUNT) {
            return None;
        }
        self.vm.split_counted_block_at(self.frame, self.ip.add(1));
        function.set(handler);
        for (position, argument) in arguments.into_iter().enumerate() {
            function.add(1 + position).set(argument);
        }
        Some(Done::Call { arguments: COUNT as u8, results })
    }

    /// Charges for hashing or comparing `key`, unless that would take more fuel than there is.
    #[inline(always)]
    pub(super) fn pay_for_key(&mut self, key: Value) -> Option<()> {
        if let Some(text) = key.as_str().filter(|_| key.tag() == Tag::LongStr) {
            let left = self.vm.fuel - (text.len() / BYTES_PER_FUEL) as i64;
            self.vm.fuel = Some(left).filter(|&left| left >= 0)?;
        }
        Some(())
    }

    /// Lets the collector run if what has been made, in the highest live register, makes it due.
    #[inline(always)]
    pub(super) fn made(self, highest: Slot) -> Option<Done> {
        if !self.vm.needs_driver() {
            return Some(Done::Next);
        }
        self.vm.thread.top.set(highest.add(1));
        Some(Done::Driver)
    }
}
