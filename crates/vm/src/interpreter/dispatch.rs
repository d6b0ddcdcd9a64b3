//! What a handler is, and how control passes from one to the next.
//!
//! Each handler is written once. With `tail_dispatch` it jumps to the next, and the four words of
//! [`Cpu`] stay in registers. Otherwise it stores them and returns to the loop in [`run`].

use std::any::TypeId;
use std::hint::cold_path;

use super::code::{Ip, Operands};
use super::{learn, optimiser_fence};
use crate::heap::Object;
use crate::object::Frame;
use crate::value::Slot;
use crate::{Value, Vm};

/// Why the interpreter returned. The running thread's top frame is what runs next.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(u32)]
pub(crate) enum Exit {
    /// The driver must look at the frame, the fuel and the collector.
    Reload,
    /// The machine must do the frame's next instruction.
    SlowPath,
    /// The task waits.
    Suspend,
    /// Only between a handler and the loop: run the frame's next instruction.
    #[cfg(not(tail_dispatch))]
    Continue,
}

/// Runs the top frame, a Lua function's, for as long as handlers can.
#[inline(always)]
pub(crate) fn run(vm: &mut Vm) -> Exit {
    let run_handler = |vm: &mut Vm| {
        let frame = vm.thread.frame.get();
        frame.ip().handler.get()(vm, frame.ip(), frame.base.get(), frame)
    };
    #[cfg(tail_dispatch)]
    return run_handler(vm);
    #[cfg(not(tail_dispatch))]
    loop {
        match run_handler(vm) {
            Exit::Continue => {}
            exit => return exit,
        }
    }
}

/// As [`run`], for a caller that has just written the top frame, and so need not read it back.
#[inline(always)]
pub(super) fn run_from(cpu: Cpu) -> Exit {
    if cfg!(tail_dispatch) { Dispatch::run(cpu) } else { run(cpu.vm) }
}

/// The interpreter's own registers.
pub(super) struct Cpu<'a> {
    pub(super) vm: &'a mut Vm,
    /// The instruction that is running.
    pub(super) ip: Ip,
    pub(super) registers: Slot,
    pub(super) frame: Frame,
}

/// A [`Cpu`] is passed as separate arguments, since a struct would go through memory. Baseline code
/// needs them in registers that it can name, hence C's convention.
pub(crate) type HandlerFn = extern "C-unwind" fn(&mut Vm, Ip, Slot, Frame) -> Exit;

/// One way to do an instruction.
pub(super) trait Handler: 'static {
    /// Does the instruction at `cpu.ip`. `N` does the one after, if control gets there.
    fn run<N: Next>(cpu: Cpu) -> Exit;
}

/// How a handler goes on to the instruction after its own.
pub(super) trait Next {
    fn run(cpu: Cpu) -> Exit;

    /// As `run`, when the instruction before has just written the register `written`.
    #[inline(always)]
    fn run_after(cpu: Cpu, #[expect(unused_variables)] written: u16) -> Exit {
        Self::run(cpu)
    }
}

/// Through that instruction's handler, whichever it is.
pub(super) struct Dispatch;

impl Next for Dispatch {
    #[inline(always)]
    fn run(cpu: Cpu) -> Exit {
        #[cfg(tail_dispatch)]
        return cpu.ip.handler.get()(cpu.vm, cpu.ip, cpu.registers, cpu.frame);
        #[cfg(not(tail_dispatch))]
        cpu.leave(Exit::Continue)
    }
}

/// As [`Dispatch`], for a unit of fuel. For handlers whose slow path would cost more than that.
pub(super) struct BurningFuel;

impl Next for BurningFuel {
    #[inline(always)]
    fn run(cpu: Cpu) -> Exit {
        cpu.vm.fuel -= 1;
        if cpu.vm.out_of_fuel() {
            cpu.defer_to::<ReloadWithAllRegisters>()
        } else {
            Dispatch::run(cpu)
        }
    }
}

/// A handler as a function.
#[inline(never)]
pub(super) extern "C-unwind" fn entry<H: Handler, N: Next>(
    vm: &mut Vm,
    ip: Ip,
    registers: Slot,
    frame: Frame,
) -> Exit {
    H::run::<N>(Cpu { vm, ip, registers, frame })
}

/// A handler as a value.
#[derive(Clone, Copy)]
pub(super) struct Form {
    pub(super) handler: HandlerFn,
    pub(super) id: TypeId,
}

pub(super) const fn form<H: Handler>() -> Form {
    Form { handler: entry::<H, Dispatch>, id: TypeId::of::<H>() }
}

/// Leaves the whole instruction to the machine.
pub(super) struct SlowPath;

impl Handler for SlowPath {
    #[inline(always)]
    fn run<N: Next>(cpu: Cpu) -> Exit {
        cpu.leave(Exit::SlowPath)
    }
}

/// Lets the driver run before the instruction does.
pub(super) struct Reload;

impl Handler for Reload {
    #[inline(always)]
    fn run<N: Next>(cpu: Cpu) -> Exit {
        cpu.leave(Exit::Reload)
    }
}

/// As [`Reload`], where the instruction before has not said which registers are live.
pub(super) struct ReloadWithAllRegisters;

impl Handler for ReloadWithAllRegisters {
    #[inline(always)]
    fn run<N: Next>(cpu: Cpu) -> Exit {
        cpu.vm.thread.top.set(cpu.frame.registers_end());
        cpu.leave(Exit::Reload)
    }
}

impl Cpu<'_> {
    /// Goes on with a Lua frame of the running thread, where it left off.
    #[inline(always)]
    pub(super) fn resume(vm: &mut Vm, frame: Frame) -> Exit {
        Dispatch::run(Cpu { vm, ip: frame.ip(), registers: frame.base.get(), frame })
    }

    #[inline(always)]
    pub(super) fn operands(&self) -> Operands {
        self.ip.operands.get()
    }

    #[inline(always)]
    pub(super) fn register(&self, offset: u16) -> Slot {
        self.registers.add_bytes(offset.into())
    }

    /// Uses a unit of fuel. If that would end the slice, it returns false and leaves the unit for
    /// the slow path to use.
    #[inline(always)]
    pub(super) fn burn_fuel(&mut self) -> bool {
        self.vm.fuel -= 1;
        if self.vm.fuel < 0 {
            cold_path();
            self.vm.fuel += 1;
            return false;
        }
        true
    }

    #[inline(always)]
    pub(super) fn next<N: Next>(self) -> Exit {
        N::run(Cpu { ip: self.ip.add(1), ..self })
    }

    /// Puts `value` in the register `c`, and goes on.
    #[inline(always)]
    pub(super) fn produce<N: Next>(self, value: impl Into<Value>) -> Exit {
        let dst = self.operands().c;
        self.register(dst).set(value);
        N::run_after(Cpu { ip: self.ip.add(1), ..self }, dst)
    }

    /// Puts `value` in a slot of `owner`, and goes on.
    #[inline(always)]
    pub(super) fn store<N: Next>(self, owner: Object, slot: Slot, value: Value) -> Exit {
        slot.set(value);
        if self.vm.heap.collector.needs_barrier(owner, value) {
            cold_path();
            return take_barrier(self.vm, self.ip, self.registers, self.frame, owner, slot);
        }
        self.next::<N>()
    }

    #[inline(always)]
    pub(super) fn jump_by(self, bytes: isize) -> Exit {
        // A conditional move would make the next instruction wait for the condition.
        optimiser_fence();
        Dispatch::run(Cpu { ip: self.ip.offset_bytes(bytes), ..self })
    }

    /// Takes the jump in `c` and `d`.
    #[inline(always)]
    pub(super) fn jump(self) -> Exit {
        let bytes = self.operands().jump();
        self.jump_by(bytes)
    }

    /// Hands the instruction to a handler that takes the same operands.
    #[inline(always)]
    pub(super) fn continue_as<H: Handler>(self) -> Exit {
        entry::<H, Dispatch>(self.vm, self.ip, self.registers, self.frame)
    }

    /// As [`Cpu::continue_as`], in a case that is not expected.
    #[inline(always)]
    pub(super) fn defer_to<H: Handler>(self) -> Exit {
        cold_path();
        self.continue_as::<H>()
    }

    /// Hands the instruction to the machine.
    #[inline(always)]
    pub(super) fn slow_path(self) -> Exit {
        self.defer_to::<SlowPath>()
    }

    /// The values are not those that this handler was chosen for.
    #[inline(always)]
    pub(super) fn miss(self) -> Exit {
        cold_path();
        learn::again(self.vm, self.ip, self.registers, self.frame)
    }

    #[inline(always)]
    fn leave(self, exit: Exit) -> Exit {
        self.frame.set_ip(self.ip);
        self.vm.thread.frame.set(self.frame);
        // A handler that knew the result would return it itself, and need a frame for the call.
        std::hint::black_box(exit)
    }

    /// Returns to the driver, which goes on at the next instruction.
    #[inline(always)]
    pub(super) fn leave_after(self) -> Exit {
        Cpu { ip: self.ip.add(1), ..self }.defer_to::<Reload>()
    }
}

impl Vm {
    /// Whether the collector is due, or the slice of fuel has ended.
    #[inline(always)]
    pub(crate) fn needs_driver(&self) -> bool {
        self.out_of_fuel() | self.heap.is_collection_due()
    }
}

#[inline(never)]
fn take_barrier(
    vm: &mut Vm,
    ip: Ip,
    registers: Slot,
    frame: Frame,
    owner: Object,
    slot: Slot,
) -> Exit {
    vm.heap.collector.barrier_at(owner, slot);
    Cpu { vm, ip, registers, frame }.next::<Dispatch>()
}
