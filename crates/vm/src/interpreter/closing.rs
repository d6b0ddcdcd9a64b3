//! Closing the upvalues and the `<close>` variables of a function or of a block.

use std::hint::cold_path;
use std::marker::PhantomData;

use ciranda_bytecode::Reg;

use super::calls::{LuaCall, OPEN_COUNT};
use super::code::{Ip, Operands};
use super::dispatch::{Cpu, Dispatch, Exit, Form, Handler, Next, SlowPath, form};
use super::learn::{Choice, Site, offset};
use super::out_of_line::{Done, OutOfLineHandler};
use crate::object::{Closure, Frame, FrameInfoWord, Results};
use crate::value::Slot;
use crate::{Event, Value, Vm};

/// `H`, for leaving a function, with whatever closing this one may need.
pub(super) fn closing_first<H: Handler>(site: &Site) -> Form {
    if site.proto.may_need_closing { form::<Closing<H>>() } else { form::<H>() }
}

/// Closes the function's upvalues, and then does `H`.
pub(super) struct Closing<H>(PhantomData<H>);

impl<H: Handler> Handler for Closing<H> {
    #[inline(always)]
    fn run<N: Next>(cpu: Cpu) -> Exit {
        let level = cpu.registers;
        cpu.close_then::<H, N>(level)
    }
}

pub(super) fn choose_close(from: Reg) -> Choice {
    Some((form::<Close>(), Operands { a: offset(from), ..Operands::default() }))
}

/// Closes the upvalues from the register `a` up.
struct Close;

impl Handler for Close {
    #[inline(always)]
    fn run<N: Next>(cpu: Cpu) -> Exit {
        let level = cpu.register(cpu.operands().a);
        cpu.close_then::<Proceed, N>(level)
    }
}

struct Proceed;

impl Handler for Proceed {
    #[inline(always)]
    fn run<N: Next>(cpu: Cpu) -> Exit {
        cpu.next::<N>()
    }
}

impl Cpu<'_> {
    #[inline(always)]
    fn close_then<H: Handler, N: Next>(self, level: Slot) -> Exit {
        let thread = self.vm.thread;
        if thread.has_closable_from(level) {
            cold_path();
            return close_variable(self.vm, self.ip, self.registers, self.frame, level);
        }
        if !thread.close_young_upvalues(level) {
            cold_path();
            return close_with_barriers::<H>(self.vm, self.ip, self.registers, self.frame, level);
        }
        H::run::<N>(self)
    }
}

#[inline(never)]
fn close_with_barriers<H: Handler>(
    vm: &mut Vm,
    ip: Ip,
    registers: Slot,
    frame: Frame,
    level: Slot,
) -> Exit {
    vm.thread.close_upvalues(&mut vm.heap, level);
    Cpu { vm, ip, registers, frame }.defer_to::<H>()
}

/// Calls the `__close` of the highest variable from `level` up. Then the instruction runs again.
#[inline(never)]
fn close_variable(vm: &mut Vm, ip: Ip, registers: Slot, frame: Frame, level: Slot) -> Exit {
    let mut cpu = Cpu { vm, ip, registers, frame };
    let function = match cpu.operands().b {
        OPEN_COUNT => cpu.vm.thread.top.get().max(cpu.register(cpu.operands().a)),
        _ => frame.registers_end(),
    };
    let Some(handler) = close_handler(cpu.vm) else { return cpu.slow_path() };
    let thread = cpu.vm.thread;
    match LuaCall::plan(thread, handler.into(), function, 2) {
        Some(call) if thread.has_room(function, 3) && cpu.has_frame_room() && cpu.burn_fuel() => {
            function.set(handler);
            take_variable(cpu.vm, function, level);
            let callee = cpu.suspend_frame();
            call.enter::<Dispatch>(cpu.vm, callee, function, FrameInfoWord::new(Results::REPEAT))
        }
        _ => cpu.slow_path(),
    }
}

/// The `__close` of the highest variable, if it is a Lua function.
#[inline(never)]
fn close_handler(vm: &Vm) -> Option<Closure> {
    vm.metamethod(vm.thread.highest_closable().get(), Event::Close)?.as_closure()
}

/// Takes the highest variable off the list, and makes it the argument of `function`.
#[inline(never)]
fn take_variable(vm: &mut Vm, function: Slot, level: Slot) {
    let thread = vm.thread;
    thread.close_upvalues(&mut vm.heap, level);
    function.add(1).set(thread.pop_closable_from(level).map(Slot::get));
    function.add(2).set(Value::NIL);
}

pub(super) fn choose_mark(variable: Reg) -> Choice {
    Some((form::<MarkClosable>(), Operands { a: offset(variable), ..Operands::default() }))
}

/// Makes the register `a` a `<close>` variable.
struct MarkClosable;

impl OutOfLineHandler for MarkClosable {
    type Fallback = SlowPath;

    #[inline(always)]
    fn run(cpu: Cpu) -> Option<Done> {
        let variable = cpu.register(cpu.operands().a);
        if variable.get().is_truthy() {
            cpu.vm.metamethod(variable.get(), Event::Close)?;
            cpu.vm.thread.push_closable(&mut cpu.vm.heap, variable);
        }
        Some(Done::Next)
    }
}
