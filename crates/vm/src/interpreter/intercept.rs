//! Intercepts: work that is done before chosen instructions, at no cost to the others.
//!
//! An intercepted instruction's handler is [`intercept`] or a shortcut of it, and its own is kept
//! aside. It is never the second half of a fused pair, which would get round the intercept.

use std::cell::Cell;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use ciranda_bytecode::Pc;

use super::code::{Code, Ip};
use super::dispatch::{Cpu, Exit, HandlerFn, Reload, ReloadWithAllRegisters, form};
use super::{compiled, learn};
use crate::object::{Frame, FrameFlags};
use crate::value::Slot;
use crate::{Counters, Vm};

/// Why an instruction is intercepted. Each reason is a bit.
pub(crate) enum Reasons {}

impl Reasons {
    /// It starts a block of instructions, which a count hook is told of all at once.
    pub(crate) const COUNT_BLOCK: u16 = 1;
    /// Its values are sampled for the function's profile.
    pub(crate) const SAMPLE: u16 = 1 << 1;
    /// It is an entry point that may become hot.
    pub(crate) const HEAT: u16 = 1 << 2;
    /// It is an entry point that has code.
    pub(crate) const ENTER: u16 = 1 << 3;
    /// Compiled code may be waiting for control to come to it.
    pub(crate) const AWAIT: u16 = 1 << 4;
    /// The same, for an instruction that takes open results.
    pub(crate) const AWAIT_OPEN: u16 = 1 << 5;
    /// Its runs are counted, for coverage.
    pub(crate) const COUNT_RUN: u16 = 1 << 6;
    /// A debugger is to hear of it.
    pub(crate) const TRAP: u16 = 1 << 7;
    /// Its handler is an entry of baseline code, which also does any counting of its runs.
    pub(crate) const BASELINE: u16 = 1 << 8;
    pub(crate) const PROBES: u16 = Self::COUNT_RUN | Self::TRAP;
    pub(crate) const ANY: u16 = u16::MAX;
}

/// The state of one instruction of a function that has, or has had, intercepts.
pub(crate) struct Intercept {
    /// The instruction's own handler, while it has a reason.
    pub(super) handler: Cell<HandlerFn>,
    pub(super) reasons: Cell<u16>,
    /// For [`Reasons::COUNT_BLOCK`], the number of instructions in the block.
    pub(crate) block_length: Cell<u8>,
    /// For [`Reasons::HEAT`] alone, the runs that have been counted in advance.
    pub(crate) counted_ahead: Cell<u8>,
    /// For [`Reasons::TRAP`], what the handler of traps is told.
    pub(crate) trap_tag: Cell<u8>,
    /// For [`Reasons::COUNT_RUN`], whether it starts again after each variable that it closes.
    pub(crate) may_repeat: Cell<bool>,
    /// Whether baseline code gets round its handler, with or without a reason to intercept it.
    pub(crate) is_bypassed: Cell<bool>,
}

impl Intercept {
    #[inline(always)]
    pub(crate) fn has(&self, reasons: u16) -> bool {
        self.reasons.get() & reasons != 0
    }

    #[inline(always)]
    pub(crate) fn is_only(&self, reason: u16) -> bool {
        self.reasons.get() == reason
    }

    /// The handler that the instruction must have for its reasons.
    fn outer_handler(&self) -> HandlerFn {
        // A probe keeps an entry point from being counted or entered.
        match self.reasons.get() & !(Reasons::HEAT | Reasons::ENTER) {
            Reasons::COUNT_RUN if self.may_repeat.get() => count_unless_closing,
            Reasons::COUNT_RUN => count_and_run,
            _ if self.is_only(Reasons::AWAIT) => return_if_awaited,
            _ if self.is_only(Reasons::ENTER) => enter_if_free,
            _ if self.has(Reasons::SAMPLE) => intercept_with_calls,
            _ if self.has(Reasons::ANY) => intercept,
            _ => self.handler.get(),
        }
    }
}

impl Code {
    /// Lets its instructions be intercepted. That takes an [`Intercept`] for each.
    pub(crate) fn allow_intercepts(&self) {
        let unused = |_| Intercept {
            handler: Cell::new(learn::first_run),
            reasons: 0.into(),
            block_length: 0.into(),
            counted_ahead: 0.into(),
            trap_tag: 0.into(),
            may_repeat: false.into(),
            is_bypassed: false.into(),
        };
        self.intercepts.get_or_init(|| (0..self.len()).map(unused).collect());
    }

    #[inline(always)]
    pub(crate) fn intercept_at(&self, pc: Pc) -> Option<&Intercept> {
        self.intercepts.get()?.get(pc.0 as usize)
    }

    pub(crate) fn is_probed(&self, pc: Pc) -> bool {
        self.intercept_at(pc).is_some_and(|intercept| intercept.has(Reasons::PROBES))
    }

    /// Adds reasons to intercept an instruction, after [`Code::allow_intercepts`].
    pub(crate) fn add_intercept(&self, pc: Pc, reasons: u16) {
        self.change_reasons(pc, |old| old | reasons);
    }

    pub(crate) fn remove_intercept(&self, pc: Pc, reasons: u16) {
        self.change_reasons(pc, |old| old & !reasons);
    }

    fn change_reasons(&self, pc: Pc, change: impl Fn(u16) -> u16) {
        let Some(state) = self.intercept_at(pc) else { return };
        if state.is_bypassed.get() {
            if change(state.reasons.get()) == state.reasons.get() {
                return;
            }
            self.withdraw_baseline();
        }
        let (old, ip) = (state.reasons.get(), self.entry().add(pc.0 as usize));
        state.reasons.set(change(old));
        state.counted_ahead.set(0);
        if old == 0 {
            state.handler.set(ip.handler.get());
        }
        ip.handler.set(state.outer_handler());
        if old != 0 && state.reasons.get() == 0 {
            self.baseline.is_outdated.set(true);
        }
        if (old == 0) != (state.reasons.get() == 0) {
            self.fuse(pc);
        }
    }

    /// Sets where runs are counted. No instruction may run with [`Reasons::COUNT_RUN`] and none.
    pub(crate) fn set_counters(&self, counters: Option<Counters>) {
        assert!(counters.as_ref().is_none_or(|counters| counters.0.len() == self.len()));
        if self.has_counters() {
            self.withdraw_baseline();
        }
        self.counters.set(counters);
    }

    pub(crate) fn with_counters<R>(&self, read: impl FnOnce(&Counters) -> R) -> Option<R> {
        let counters = self.counters.take();
        let result = counters.as_ref().map(read);
        self.counters.set(counters);
        result
    }

    pub(crate) fn has_counters(&self) -> bool {
        self.with_counters(|_| ()).is_some()
    }

    pub(crate) fn count_run(&self, pc: Pc) {
        self.with_counters(|counters| increment(&counters.0[pc.0 as usize]));
    }
}

/// A counter has one writer, which spares it a locked instruction.
#[inline(always)]
fn increment(counter: &AtomicU64) {
    counter.store(counter.load(Relaxed) + 1, Relaxed);
}

/// Coverage runs this for each block, so it checks nothing.
#[inline(never)]
extern "C-unwind" fn count_and_run(vm: &mut Vm, ip: Ip, registers: Slot, frame: Frame) -> Exit {
    let proto = frame.closure().proto;
    // SAFETY: `ip` is in the frame's linked code, and has `COUNT_RUN`. So that has an intercept and
    // a counter for each instruction, and nothing replaces those meanwhile.
    let handler = unsafe {
        let (code, position) =
            (proto.code.get().unwrap_unchecked(), ip.since_unchecked(proto.entry.get()));
        let counters = (*code.counters.as_ptr()).as_ref().unwrap_unchecked();
        increment(counters.0.get_unchecked(position));
        code.intercepts.get().unwrap_unchecked().get_unchecked(position).handler.get()
    };
    handler(vm, ip, registers, frame)
}

#[inline(never)]
extern "C-unwind" fn count_unless_closing(
    vm: &mut Vm,
    ip: Ip,
    registers: Slot,
    frame: Frame,
) -> Exit {
    if frame.has(FrameFlags::PROBED) || vm.thread.has_closable_from(registers) {
        return intercept_with_calls(vm, ip, registers, frame);
    }
    count_and_run(vm, ip, registers, frame)
}

/// The common case of [`Reasons::AWAIT`] alone, which need not look the instruction up.
#[inline(never)]
extern "C-unwind" fn return_if_awaited(vm: &mut Vm, ip: Ip, registers: Slot, frame: Frame) -> Exit {
    if awaited_from(vm, frame).is_none_or(|from| from == ip) {
        return intercept(vm, ip, registers, frame);
    }
    vm.entry.running.awaited = None;
    Cpu { vm, ip, registers, frame }.continue_as::<ReloadWithAllRegisters>()
}

/// The same for [`Reasons::ENTER`].
#[inline(never)]
extern "C-unwind" fn enter_if_free(vm: &mut Vm, ip: Ip, registers: Slot, frame: Frame) -> Exit {
    if awaited_from(vm, frame).is_some()
        || vm.entry.running.passed.is_some()
        || vm.samples_allocations()
    {
        return intercept(vm, ip, registers, frame);
    }
    compiled::enter(vm, ip, registers, frame)
}

/// The reasons that last, for compiled code or a count hook, take no call, and so save no registers.
#[inline(never)]
extern "C-unwind" fn intercept(vm: &mut Vm, ip: Ip, registers: Slot, frame: Frame) -> Exit {
    const LASTING: u16 = Reasons::AWAIT | Reasons::AWAIT_OPEN | Reasons::ENTER;
    let proto = frame.closure().proto;
    let handler = match proto.code.get().and_then(|code| code.intercept_at(proto.pc_of(ip))) {
        Some(state) if !state.has(!LASTING) => {
            end_wait(vm, state, ip, frame).unwrap_or_else(|| enter_or_own(vm, state, ip, frame))
        }
        Some(state) if state.counted_ahead.get() > 0 => {
            state.counted_ahead.update(|passes| passes - 1);
            state.handler.get()
        }
        Some(state)
            if !state.has(!(Reasons::COUNT_BLOCK | Reasons::ENTER))
                && vm.count_hooked_block(state.block_length.get()) =>
        {
            state.handler.get()
        }
        _ => intercept_with_calls,
    };
    handler(vm, ip, registers, frame)
}

#[inline(never)]
extern "C-unwind" fn intercept_with_calls(
    vm: &mut Vm,
    ip: Ip,
    registers: Slot,
    frame: Frame,
) -> Exit {
    act_on_reasons(vm, ip, frame)(vm, ip, registers, frame)
}

/// The instruction that compiled code has had the interpreter begin with, if it waits for `frame`.
#[inline(always)]
fn awaited_from(vm: &Vm, frame: Frame) -> Option<Ip> {
    let awaited = vm.entry.running.awaited?;
    (awaited.frame == frame && awaited.thread == vm.thread).then_some(awaited.from)
}

/// The handler that returns to compiled code, if that waits for this instruction.
#[inline(always)]
fn end_wait(vm: &mut Vm, state: &Intercept, ip: Ip, frame: Frame) -> Option<HandlerFn> {
    if !state.has(Reasons::AWAIT | Reasons::AWAIT_OPEN) || awaited_from(vm, frame)? == ip {
        return None;
    }
    vm.entry.running.awaited = None;
    let is_open = !state.has(Reasons::AWAIT);
    // A call of `form` that was not inlined would return through a local, and cost the tail call.
    let [closed, open] =
        const { [form::<ReloadWithAllRegisters>().handler, form::<Reload>().handler] };
    Some(if is_open { open } else { closed })
}

#[inline(always)]
fn enter_or_own(vm: &mut Vm, state: &Intercept, ip: Ip, frame: Frame) -> HandlerFn {
    let enters = state.has(Reasons::ENTER)
        && awaited_from(vm, frame).is_none()
        && vm.entry.running.passed.take() != Some(ip)
        && !vm.samples_allocations();
    if enters { compiled::enter } else { own_handler(state, ip) }
}

/// Returns the handler that is to go on.
#[inline(never)]
fn act_on_reasons(vm: &mut Vm, ip: Ip, frame: Frame) -> HandlerFn {
    let proto = frame.closure().proto;
    let pc = proto.pc_of(ip);
    let state = proto.linked().intercept_at(pc).expect("it is intercepted");
    if let Some(handler) = end_wait(vm, state, ip, frame) {
        return handler;
    }
    if state.has(Reasons::COUNT_BLOCK) && !vm.count_block(state.block_length.get()) {
        return form::<ReloadWithAllRegisters>().handler;
    }
    if state.has(Reasons::SAMPLE) {
        frame.set_ip(ip);
        vm.watch_instruction(frame, pc);
    }
    if state.has(Reasons::PROBES) {
        // Compiled code would only come straight back.
        return if vm.meet_probe(frame, pc) { trap } else { own_handler(state, ip) };
    }
    if state.has(Reasons::HEAT) {
        vm.add_heat(frame, pc);
    }
    enter_or_own(vm, state, ip, frame)
}

#[inline(always)]
fn own_handler(state: &Intercept, ip: Ip) -> HandlerFn {
    if state.reasons.get() == 0 { ip.handler.get() } else { state.handler.get() }
}

#[cold]
extern "C-unwind" fn trap(vm: &mut Vm, ip: Ip, _: Slot, frame: Frame) -> Exit {
    frame.set_ip(ip);
    vm.thread.frame.set(frame);
    vm.begin_instruction_trap()
}
