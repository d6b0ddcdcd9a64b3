//! Probes: counters and traps at chosen instructions, for coverage and debuggers.
//!
//! 1. A probe is an intercept, so other instructions pay nothing. Compiled code leaves a probed
//!    instruction to the interpreter, so a function with counters gets only baseline code.
//! 2. A trap is a hidden native frame above the frame that met it. So its handler can use the whole
//!    API, and suspend the task, where a hook could not.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use ciranda_bytecode::{Instruction, Pc, Prototype};

use super::{Counters, Reason};
use crate::interpreter::{Exit, Reasons};
use crate::object::{Frame, FrameFlags, FrameInfoWord, Proto, Results};
use crate::{Call, Decision, Error, ErrorKind, Hook, Native, Result, Value, Vm};

/// Chooses the probes of a function, given the name of its chunk.
pub type Prober = Box<dyn FnMut(&[u8], &Arc<Prototype>) -> Probes>;

/// Handles a trap. It returns a step only to suspend the task, and is then called again.
pub type TrapHandler = fn(&mut Call, Trap) -> Result<Option<Decision>>;

/// The probes of one function.
#[derive(Default)]
pub struct Probes {
    /// The instructions that trap, each with a tag for the handler.
    pub traps: Vec<(Pc, u8)>,
    /// The instructions that are counted.
    pub counters: Option<Counters>,
}

/// Why a [`TrapHandler`] is called.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Trap {
    /// The frame below is about to run an instruction that has this tag.
    Instruction(u8),
    /// The frame below has raised the error in the first slot, and nothing has unwound.
    Error,
    /// Another thread has set the flag of [`Vm::set_trap_request`].
    Request,
    /// A hook that [is the host's](Hook::for_host). The slots hold its arguments.
    Hook,
}

/// What a VM has been told of probes and traps.
#[derive(Default)]
pub(crate) struct Probing {
    prober: Option<Prober>,
    handler: Option<TrapHandler>,
    request: Option<Arc<AtomicBool>>,
    traps_uncaught_errors: bool,
    traps_caught_errors: bool,
    are_traps_paused: bool,
    /// Whether any function has been given counters.
    pub(crate) has_counters: bool,
}

pub(super) static INSTRUCTION_TRAP: Native = Native::new("breakpoint", trap_instruction).hidden();
static ERROR_TRAP: Native = Native::new("error trap", trap_error).hidden();
static REQUEST_TRAP: Native =
    Native::new("debugger", |call| handle(call, Trap::Request).and_then(|_| call.ret([]))).hidden();
static HOOK_TRAP: Native =
    Native::new("hook", |call| handle(call, Trap::Hook).and_then(|_| call.ret([]))).hidden();

fn handle(call: &mut Call, trap: Trap) -> Result<Option<Decision>> {
    call.commit();
    call.probing.handler.map_or(Ok(None), |handler| handler(call, trap))
}

fn trap_instruction(call: &mut Call) -> Result<Decision> {
    let tag = call.slot(1).as_int().unwrap_or_default() as u8;
    if let Some(step) = handle(call, Trap::Instruction(tag))? {
        return Ok(step);
    }
    let (thread, trap) = (call.thread, call.top_frame());
    thread.top.set(trap.origin());
    thread.frame.set(trap.caller());
    trap.caller().jump(trap.caller().pc());
    // The machine does the instruction, since the interpreter would meet the trap again.
    if let Err(error) = Vm::step(call) {
        call.throw(error);
    }
    Ok(Decision::CONTINUE)
}

fn trap_error(call: &mut Call) -> Result<Decision> {
    if let Some(step) = handle(call, Trap::Error)? {
        return Ok(step);
    }
    call.top_frame().set(FrameFlags::FAILED);
    Err(Error::value(call.slot(1)))
}

/// Marks the instructions for which [`Vm::is_repeat`] can be true.
fn mark_repeating(proto: Proto) {
    use Instruction::{Close, ForInPrepare, Return, ToBeClosed};
    let code = &proto.portable.code;
    if code.iter().any(|it| matches!(it, ToBeClosed { .. } | ForInPrepare { .. })) {
        for (pc, instruction) in (0..).map(Pc).zip(code) {
            let closes = matches!(instruction, Return { .. } | Close { .. });
            proto.linked().intercept_at(pc).inspect(|it| it.may_repeat.set(closes));
        }
    }
}

impl Frame {
    /// Whether it is the trap of a breakpoint or of an error.
    pub(super) fn is_trap(self) -> bool {
        self.runs(&INSTRUCTION_TRAP) || self.runs(&ERROR_TRAP)
    }
}

impl Hook {
    /// A hook that calls the [`TrapHandler`]. New coroutines inherit it.
    pub fn for_host(calls: bool, returns: bool, lines: bool, count: u32) -> Hook {
        Hook { function: (&HOOK_TRAP).into(), c_function: None, calls, returns, lines, count }
    }

    /// Whether [`Hook::for_host`] has made it.
    pub fn is_for_host(self) -> bool {
        self.function.as_native().is_some_and(|native| std::ptr::eq(native, &HOOK_TRAP))
    }
}

impl Vm {
    /// Sets what is asked for the probes of each function when that first runs, and what handles
    /// traps.
    pub fn set_prober(&mut self, prober: Prober, handler: TrapHandler) {
        (self.probing.prober, self.probing.handler) = (Some(prober), Some(handler));
    }

    /// Asks again for the probes of each function that has run.
    pub fn probe_again(&mut self) {
        for index in 0..self.linked.len() {
            self.place_probes(self.linked[index]);
        }
    }

    /// Sets a flag that is looked at after each slice of fuel. The handler must clear it.
    pub fn set_trap_request(&mut self, flag: Option<Arc<AtomicBool>>) {
        self.probing.request = flag;
    }

    /// Sets which errors trap where they arise, by [`Vm::would_catch_error`]. Kills and lack of
    /// memory never do.
    pub fn set_error_traps(&mut self, uncaught: bool, caught: bool) {
        (self.probing.traps_uncaught_errors, self.probing.traps_caught_errors) = (uncaught, caught);
    }

    /// Sets whether all traps but hooks are passed over, and returns the old setting.
    pub fn pause_traps(&mut self, are_paused: bool) -> bool {
        std::mem::replace(&mut self.probing.are_traps_paused, are_paused)
    }

    /// Must follow the linking of each function.
    pub(super) fn place_probes(&mut self, proto: Proto) {
        let Some((prober, source)) = self.probing.prober.as_mut().zip(proto.source) else { return };
        let Probes { traps, counters } = prober(source.as_bytes(), &proto.portable);
        let code = proto.linked();
        if code.intercept_at(Pc(0)).is_none() && traps.is_empty() && counters.is_none() {
            return;
        }
        // A tool's memory is not the script's, so this is not charged.
        code.allow_intercepts();
        let mut wanted = vec![0; proto.portable.code.len()];
        for (pc, tag) in traps {
            let Some(intercept) = code.intercept_at(pc) else { continue };
            intercept.trap_tag.set(tag);
            wanted[pc.0 as usize] |= Reasons::TRAP;
        }
        if let Some(counters) = &counters {
            self.probing.has_counters = true;
            counters.probed().for_each(|pc| wanted[pc.0 as usize] |= Reasons::COUNT_RUN);
            mark_repeating(proto);
        }
        code.set_counters(counters);

        let mut has_changed = false;
        for (pc, reasons) in (0..).map(Pc).zip(wanted) {
            has_changed |= code.is_probed(pc) != (reasons != 0);
            code.add_intercept(pc, reasons);
            code.remove_intercept(pc, Reasons::PROBES & !reasons);
        }
        if has_changed {
            self.heap.units.after_probe_change(proto);
        }
    }

    /// Counts the run of a probed instruction, and returns whether it must trap.
    #[inline]
    pub(crate) fn meet_probe(&mut self, frame: Frame, pc: Pc) -> bool {
        let proto = frame.closure().proto;
        let code = proto.linked();
        let Some(intercept) = code.intercept_at(pc).filter(|it| it.has(Reasons::PROBES)) else {
            return false;
        };
        if self.is_repeat(frame, *proto.instruction(pc)) {
            return false;
        }
        if intercept.has(Reasons::COUNT_RUN) {
            code.count_run(pc);
        }
        intercept.has(Reasons::TRAP) && !self.probing.are_traps_paused
    }

    /// Whether `instruction` only goes on after closing a variable, and has met its probes before.
    #[inline]
    fn is_repeat(&self, frame: Frame, instruction: Instruction) -> bool {
        let level = match instruction {
            Instruction::Return { .. } => Some(frame.base.get()),
            Instruction::Close { from } => Some(frame.register(from)),
            _ => None,
        };
        let is_repeat = level.is_some() && frame.has(FrameFlags::PROBED);
        frame.info.update(|info| info.without(FrameFlags::PROBED));
        if level.is_some_and(|level| self.thread.has_closable_from(level)) {
            frame.set(FrameFlags::PROBED);
        }
        is_repeat
    }

    /// For a thread whose hook keeps it from the interpreter: reports the top frame's next
    /// instruction, meets any probe of it, and says what follows. [SAFE POINT]
    #[inline]
    pub(super) fn begin_hooked_instruction(&mut self) -> Result<Exit> {
        if self.probing.prober.is_none() {
            return self.report_instruction().map(|()| Exit::SlowPath);
        }
        self.split_counted_block();
        let pc = self.top_frame().closure().proto.pc_of(self.top_frame().ip());
        // A hook that fails does so within the instruction, which therefore counts.
        let reported = self.report_instruction();
        let traps = self.meet_probe(self.top_frame(), pc);
        reported.map(|()| if traps { self.begin_instruction_trap() } else { Exit::SlowPath })
    }

    /// Traps before the next instruction of the top frame. [SAFE POINT]
    #[cold]
    #[inline(never)]
    pub(crate) fn begin_instruction_trap(&mut self) -> Exit {
        let frame = self.top_frame();
        self.stop_at(frame);
        // Whoever looks must see the frame as being in this instruction.
        frame.set_ip(frame.ip().add(1));
        let proto = frame.closure().proto;
        let intercept = proto.linked().intercept_at(frame.pc());
        let tag = intercept.map_or(0, |intercept| intercept.trap_tag.get());
        if let Err(error) = self.push_trap(&INSTRUCTION_TRAP, i64::from(tag).into()) {
            self.throw(error);
        }
        Exit::Reload
    }

    /// Traps an error that has just arisen, or else gives it back to be raised. [SAFE POINT]
    #[inline]
    pub(super) fn begin_error_trap(&mut self, error: Error) -> Result<()> {
        let is_wanted = match (self.probing.traps_uncaught_errors, self.probing.traps_caught_errors)
        {
            (uncaught, caught) if uncaught == caught => caught,
            (_, caught) => self.would_catch_error() == caught,
        };
        if !is_wanted || self.probing.are_traps_paused {
            return Err(error);
        }
        // A frame whose request has failed only passes on an error that has been trapped. So does one
        // that gets a value for its request from a coroutine that has been closed.
        let passing_on = match error.kind() {
            ErrorKind::Message { .. } => FrameFlags::FAILED | FrameFlags::BOUNDARY,
            ErrorKind::Value(_) => FrameFlags::FAILED | FrameFlags::PROTECTED,
            _ => return Err(error),
        };
        if self.thread.frames().next().is_none_or(|frame| frame.has(passing_on)) {
            return Err(error);
        }
        let value = self.error_value(error);
        self.push_trap(&ERROR_TRAP, value).map_err(|_| Error::value(value))
    }

    /// Calls a trap's function, with no word to the thread's hook.
    fn push_trap(&mut self, trap: &'static Native, argument: Value) -> Result<()> {
        self.split_counted_block();
        let function = self.push_all(&[trap.into(), argument])?;
        let function = self.make_call_room(function, 2, None)?;
        let frame = self.top_frame().callee();
        frame.start_native(trap, function.add(1), FrameInfoWord::new(Results::NATIVE));
        self.thread.frame.set(frame);
        Ok(())
    }

    #[inline]
    pub(super) fn is_trap_requested(&self) -> bool {
        self.probing.request.as_ref().is_some_and(|flag| flag.load(Relaxed))
            && !self.probing.are_traps_paused
    }

    /// Between two slices of fuel, traps if another thread has asked for that. [SAFE POINT]
    #[inline]
    pub(super) fn trap_if_requested(&mut self) -> Result<()> {
        if self.is_trap_requested() && self.has_room_for_finalizer() {
            // With no fuel, the trap's own driver would come here again.
            self.grant_fuel();
            self.call_aside(Reason::Hook, (&REQUEST_TRAP).into(), &[])?;
            self.settle_fuel();
        }
        Ok(())
    }
}
