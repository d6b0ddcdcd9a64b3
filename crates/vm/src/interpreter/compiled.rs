//! Where the interpreter hands over to compiled code, and does single instructions for it.

use ciranda_bytecode::Pc;

use super::code::Ip;
use super::dispatch::{Exit, HandlerFn};
use super::returns;
use crate::Vm;
use crate::object::Frame;
use crate::tier::{self, UNWIND};
use crate::value::Slot;

/// The handler of an instruction that has code.
#[inline(never)]
pub(super) extern "C-unwind" fn enter(vm: &mut Vm, ip: Ip, registers: Slot, frame: Frame) -> Exit {
    match tier::run_from_interpreter(vm, ip, frame) {
        None => own_handler(ip, frame)(vm, ip, registers, frame),
        Some(UNWIND) => vm.exit_after_unwinding(),
        Some(count) => returns::leave(vm, frame, frame.origin(), count as usize),
    }
}

#[inline(never)]
fn own_handler(ip: Ip, frame: Frame) -> HandlerFn {
    let proto = frame.closure().proto;
    proto.linked().intercept_at(proto.pc_of(ip)).expect("it is intercepted").handler.get()
}

/// As [`super::run`], but with no intercept or checkpoint before the first instruction, at `pc`.
#[inline(always)]
pub(crate) fn run_instruction(vm: &mut Vm, frame: Frame, pc: Pc) -> Exit {
    let handler = frame.closure().proto.linked().learnt_handler(pc).get();
    match handler(vm, frame.ip(), frame.base.get(), frame) {
        #[cfg(not(tail_dispatch))]
        Exit::Continue => super::run(vm),
        exit => exit,
    }
}
