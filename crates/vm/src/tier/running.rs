//! Passing control between the interpreter and compiled code.
//!
//! Compiled code that calls something else waits for it on the native stack, below a driver of its
//! own. That driver gives up, and the native frames are dropped, as soon as the thread is no longer
//! as they left it: after an error, a yield, a move of its stack, or a broken assumption.

use std::panic::{self, AssertUnwindSafe};

use ciranda_bytecode::Pc;

use super::exits::ExitCall;
use super::{UNWIND, YIELDED, handled_together, successors, takes_open_results};
use crate::interpreter::{self, Exit, Ip, Reasons};
use crate::object::{Frame, FrameFlags, Proto, Results};
use crate::value::Slot;
use crate::{Thread, Vm};

/// The native stack that compiled code may take where little is left, or the system does not say.
const LEAST_STACK: usize = 16 << 10;
const MOST_STACK: usize = 512 << 10;
/// What it leaves for others before it takes more than the least.
const STACK_RESERVE: usize = 256 << 10;

/// The compiled code that is on one OS thread's native stack.
#[derive(Clone, Copy)]
pub(crate) struct Running {
    /// The frame that the innermost native frame is waiting to go on with.
    pub(crate) awaited: Option<Awaited>,
    /// The frame with which compiled code was last entered other than by a call, or a null one.
    pub(super) entered: Frame,
    /// Compiled code makes no call while the native stack is below this. It is 0 outside it.
    pub(super) stack_floor: usize,
    /// An instruction that the interpreter is to do itself next, even if it has code.
    pub(crate) passed: Option<Ip>,
    /// Whether the native frames are being dropped because the task waits.
    is_suspending: bool,
}

impl Running {
    pub(crate) const NOTHING: Running = Running {
        awaited: None,
        entered: Frame::at(std::ptr::null_mut()),
        stack_floor: 0,
        passed: None,
        is_suspending: false,
    };
}

/// A frame for which compiled code waits.
#[derive(Clone, Copy)]
pub(crate) struct Awaited {
    pub(crate) thread: Thread,
    pub(crate) frame: Frame,
    /// The instruction that the interpreter is doing for it. The wait ends at any other.
    pub(crate) from: Ip,
}

/// What must stay the same for a native frame to go on after a call.
#[derive(Clone, Copy)]
pub(super) struct Continuity {
    epoch: u64,
    thread: Thread,
    /// Shrinking either changes the epoch, so with the same start they have at least the same room.
    stack: Slot,
    frames: Frame,
}

impl Continuity {
    #[inline(always)]
    pub(super) fn of(vm: &Vm) -> Continuity {
        Continuity::since(vm.heap.units.epoch, vm.thread)
    }

    #[inline(always)]
    pub(super) fn since(epoch: u64, thread: Thread) -> Continuity {
        Continuity { epoch, thread, stack: thread.stack.get(), frames: thread.frames.get() }
    }

    /// One that never holds, if `is_broken`.
    #[inline(always)]
    pub(super) fn unless(self, is_broken: bool) -> Continuity {
        Continuity { epoch: if is_broken { u64::MAX } else { self.epoch }, ..self }
    }

    /// Whether the thread is running, and is as it was.
    #[inline(always)]
    pub(super) fn holds(self, vm: &Vm) -> bool {
        vm.thread == self.thread && self.is_unchanged(vm)
    }

    /// Whether the thread is running or has only resumed another, and is as it was.
    #[inline(always)]
    fn may_hold(self, vm: &Vm) -> bool {
        (vm.thread == self.thread || vm.thread.chain().any(|it| it == self.thread))
            && self.is_unchanged(vm)
    }

    #[inline(always)]
    pub(super) fn is_unchanged(self, vm: &Vm) -> bool {
        vm.heap.units.epoch == self.epoch
            && self.thread.stack.get() == self.stack
            && self.thread.frames.get() == self.frames
            && !self.thread.is_hooked()
    }
}

/// Runs the code of the entry point that `frame` is at, and returns its number of results or
/// [`UNWIND`]. `None` if the frame is not in a state that the code allows.
#[inline(never)]
pub(crate) fn run_from_interpreter(vm: &mut Vm, ip: Ip, frame: Frame) -> Option<i64> {
    let (thread, proto, base) = (vm.thread, frame.closure().proto, frame.base.get());
    let entry = proto.linked().profile.get()?.entry_at(proto.pc_of(ip))?;
    let mut open = thread.open_upvalues().map(|it| it.slot.get()).take_while(|&slot| slot >= base);
    if thread.is_hooked()
        || open.any(|slot| !entry.open.get().has(slot.since(base)))
        || thread.has_closable_from(base) && !entry.allows_closables.get()
    {
        return None;
    }
    let running = &mut vm.entry.running;
    let outer = (std::mem::replace(&mut running.entered, frame), running.stack_floor);
    if running.stack_floor == 0 {
        let spare = crate::machine::native_stack_left()
            .map_or(0, |left| left.saturating_sub(STACK_RESERVE));
        running.stack_floor = stack_pointer() - spare.clamp(LEAST_STACK, MOST_STACK);
    }
    let status = vm.run_code(frame, entry.address.get());
    (vm.entry.running.entered, vm.entry.running.stack_floor) = outer;
    if status == UNWIND
        && let Some(panic) = vm.tier.panic.take()
    {
        panic::resume_unwind(panic);
    }
    Some(status)
}

/// What compiled code compares with its floor. The address of a local will not do, since
/// AddressSanitizer keeps locals on the heap.
#[inline(always)]
fn stack_pointer() -> usize {
    #[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
    {
        let pointer;
        // SAFETY: it only copies a register.
        unsafe {
            #[cfg(target_arch = "x86_64")]
            std::arch::asm!("mov {}, rsp", out(reg) pointer, options(nomem, nostack));
            #[cfg(target_arch = "aarch64")]
            std::arch::asm!("mov {}, sp", out(reg) pointer, options(nomem, nostack));
        }
        pointer
    }
    #[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
    unreachable!("no code is compiled for this processor")
}

impl Vm {
    /// Calls the machine code at `address` for `frame`.
    #[inline(always)]
    pub(super) fn run_code(&mut self, frame: Frame, address: usize) -> i64 {
        self.heap.units.entered += 1;
        // SAFETY: code exists, so the stubs do, and `Stubs::enter` is such a function. The code is
        // that of the instruction that the frame is at, and is not freed while `entered` counts it.
        let status = unsafe {
            let enter = std::ptr::with_exposed_provenance::<()>(self.tier.stubs.enter);
            let enter =
                std::mem::transmute::<*const (), extern "C" fn(Frame, Slot, usize) -> i64>(enter);
            enter(frame, frame.base.get(), address)
        };
        self.heap.units.entered -= 1;
        if status <= YIELDED {
            self.take_back_yield();
            return UNWIND;
        }
        status
    }

    /// How the interpreter leaves, once compiled code has returned [`UNWIND`] to it.
    #[inline]
    pub(crate) fn exit_after_unwinding(&mut self) -> Exit {
        if std::mem::take(&mut self.entry.running.is_suspending) {
            Exit::Suspend
        } else {
            Exit::Reload
        }
    }

    /// Does `work` for compiled code, through which a panic cannot unwind.
    #[inline(always)]
    pub(super) fn catching_panics(&mut self, work: impl FnOnce(&mut Vm) -> i64) -> i64 {
        panic::catch_unwind(AssertUnwindSafe(|| work(self))).unwrap_or_else(|panic| {
            self.tier.panic = Some(panic);
            UNWIND
        })
    }

    /// Takes an exit of the unit that was entered with `root`. If compiled code has called that, it
    /// waits while the interpreter does the rest of the call.
    pub(super) fn leave_unit(&mut self, root: Frame, exit: ExitCall) -> i64 {
        let (continuity, origin, results) = (Continuity::of(self), root.origin(), root.results());
        self.take_exit(root, exit);
        if self.entry.running.entered == root
            || !continuity.holds(self)
            || self.tier.panic.is_some()
        {
            return UNWIND;
        }
        self.await_results(continuity, root.caller(), origin, results, |_| Exit::Reload)
    }

    /// Interprets the call in `frame`, which compiled code has made.
    pub(super) fn interpret_call(&mut self, frame: Frame) -> i64 {
        self.note_native_call(frame);
        frame.set_ip(frame.closure().proto.entry.get());
        if self.entry.running.entered == frame {
            // A tail call has replaced the function that the interpreter called.
            self.stop_at(frame);
            return UNWIND;
        }
        self.thread.frame.set(frame);
        let (origin, results) = (frame.origin(), frame.results());
        self.await_results(Continuity::of(self), frame.caller(), origin, results, interpreter::run)
    }

    /// Drives what `start` begins until a call returns to `caller`, and counts the results.
    #[inline(always)]
    pub(super) fn await_results(
        &mut self,
        continuity: Continuity,
        caller: Frame,
        origin: Slot,
        results: Results,
        start: impl FnOnce(&mut Vm) -> Exit,
    ) -> i64 {
        // Otherwise the frame may have moved, and nothing will wait for it.
        let ip = continuity.is_unchanged(self).then(|| caller.ip());
        if let Some(ip) = ip {
            let proto = caller.closure().proto;
            await_at(proto, proto.pc_of(ip));
        }
        let awaited = Awaited { thread: continuity.thread, frame: caller, from: Ip::NOWHERE };
        if !self.drive_until(continuity, awaited, start) {
            return UNWIND;
        }
        assert!(ip == Some(caller.ip()), "the interpreter has passed compiled code that waits");
        self.count_results(origin, results)
    }

    /// How many results a call instruction has been given, from `origin` on.
    #[inline(always)]
    pub(super) fn count_results(&self, origin: Slot, results: Results) -> i64 {
        results.as_fixed().unwrap_or_else(|| self.thread.top.get().max(origin).since(origin)) as i64
    }

    /// Has the interpreter do the instruction that `frame` is at, and returns the next one's position.
    /// The instruction must leave the frame in place.
    #[inline(always)]
    pub(super) fn interpret_instruction(&mut self, frame: Frame, pc: Pc) -> i64 {
        let (proto, from, thread) = (frame.closure().proto, frame.ip(), self.thread);
        let profile = proto.linked().profile.get().expect("compiled functions are warm");
        if !profile.samplers[pc.0 as usize].is_delegated.replace(true) {
            await_after(proto, pc);
        }
        thread.frame.set(frame);
        let start = |vm: &mut Vm| interpreter::run_instruction(vm, frame, pc);
        match self.drive_until(Continuity::of(self), Awaited { thread, frame, from }, start) {
            true => proto.pc_of(frame.ip()).0.into(),
            false => UNWIND,
        }
    }

    /// Returns whether control has come to the awaited frame. Otherwise the driver can go on.
    #[inline(always)]
    fn drive_until(
        &mut self,
        continuity: Continuity,
        awaited: Awaited,
        start: impl FnOnce(&mut Vm) -> Exit,
    ) -> bool {
        let outer = self.entry.running.awaited.replace(awaited);
        let exit = start(self);
        let has_arrived = |vm: &Vm| exit == Exit::Reload && vm.entry.running.awaited.is_none();
        let has_arrived = has_arrived(self) || self.drive_on(continuity, exit);
        self.entry.running.awaited = outer;
        has_arrived && continuity.holds(self)
    }

    #[inline(never)]
    fn drive_on(&mut self, continuity: Continuity, mut exit: Exit) -> bool {
        loop {
            let outcome = match exit {
                Exit::SlowPath => self.step().map(|()| Some(Exit::Reload)),
                Exit::Suspend => {
                    self.entry.running.is_suspending = true;
                    return false;
                }
                _ if self.entry.running.awaited.is_none() => return true,
                _ if !continuity.may_hold(self) || self.top_frame().has(FrameFlags::BOUNDARY) => {
                    return false;
                }
                _ => self.run_top_frame(),
            };
            match outcome {
                Ok(Some(next)) => exit = next,
                // The outermost driver will find the task preempted too.
                Ok(None) => return false,
                Err(error) => {
                    self.throw(error);
                    return false;
                }
            }
        }
    }
}

/// Takes out a function's intercepts for waiting code, when all native frames are being dropped.
pub(super) fn stop_awaiting(proto: Proto) {
    let Some(code) = proto.code.get() else { return };
    for (position, sampler) in (0..).zip(code.profile.get().into_iter().flat_map(|it| &it.samplers))
    {
        sampler.is_delegated.set(false);
        code.remove_intercept(Pc(position), Reasons::AWAIT | Reasons::AWAIT_OPEN);
    }
}

/// As [`await_at`], for each instruction at which the handler of that at `pc` may go on.
#[cold]
fn await_after(proto: Proto, pc: Pc) {
    for (instruction, pc) in handled_together(&proto.portable.code, pc) {
        successors(instruction, pc).for_each(|next| await_at(proto, next));
    }
}

/// Makes the interpreter look, before an instruction, whether compiled code waits for its frame.
#[inline(always)]
fn await_at(proto: Proto, pc: Pc) {
    let code = proto.linked();
    let intercept = code.intercept_at(pc).expect("compiled functions are warm");
    if !intercept.has(Reasons::AWAIT | Reasons::AWAIT_OPEN) {
        let is_open = takes_open_results(*proto.instruction(pc));
        code.add_intercept(pc, if is_open { Reasons::AWAIT_OPEN } else { Reasons::AWAIT });
    }
}
