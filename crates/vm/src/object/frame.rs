//! The record of one active call.
//!
//! Frames live apart from values, so no bytecode can reach them. A [`Frame`] points into its
//! thread's array of them, and must not be kept across anything that can push another.

use std::cell::Cell;
use std::ops::Deref;
use std::ptr;

use ciranda_bytecode::{Count, Pc, Reg};

use super::{Closure, NativeClosure};
use crate::heap::Gc;
use crate::interpreter::Ip;
use crate::value::Slot;
use crate::{Function, Native, Then, Userdata};

/// What the caller does with a call's results.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Results(pub(crate) u16);

impl Results {
    /// Lua code takes them all, and the top marks their end.
    pub(crate) const OPEN: Results = Results(256);
    /// A native function takes them all in its next step.
    pub(crate) const NATIVE: Results = Results(257);
    /// They end a coroutine.
    pub(crate) const FINISH: Results = Results(258);
    /// The first decides the caller's comparison.
    pub(crate) const CONDITION: Results = Results(259);
    /// The first replaces two operands of the caller's concatenation.
    pub(crate) const CONCAT: Results = Results(260);
    /// They are a `__close` method's, and the caller's instruction runs again.
    pub(crate) const REPEAT: Results = Results(261);
    /// They are a `__close` method's, and the caller goes on unwinding.
    pub(crate) const RECOVER: Results = Results(262);
    /// The opposite of the first decides the caller's comparison.
    pub(crate) const NEGATED_CONDITION: Results = Results(263);
    const FIRST_STORE: u16 = 512;

    /// Lua code takes exactly `count`.
    #[inline(always)]
    pub(crate) const fn fixed(count: u8) -> Results {
        Results(count as u16)
    }

    /// The first goes to one of the caller's registers.
    #[inline(always)]
    pub(crate) fn store_in(register: Reg) -> Results {
        Results(Results::FIRST_STORE + u16::from(register.0))
    }

    #[inline(always)]
    pub(crate) fn as_fixed(self) -> Option<usize> {
        (self < Results::OPEN).then_some(self.0.into())
    }

    #[inline(always)]
    pub(crate) fn as_store(self) -> Option<usize> {
        self.0.checked_sub(Results::FIRST_STORE).map(usize::from)
    }

    /// What a call instruction still wants when it has been given one result.
    #[inline(always)]
    pub(crate) fn after_first(self) -> Results {
        if self == Results::OPEN { self } else { Results(self.0.saturating_sub(1)) }
    }

    /// Whether they go where the function was, for a call instruction.
    #[inline(always)]
    pub(crate) fn is_plain(self) -> bool {
        self <= Results::OPEN
    }
}

impl From<Count> for Results {
    fn from(count: Count) -> Results {
        match count {
            Count::Fixed(count) => Results::fixed(count),
            Count::Open => Results::OPEN,
        }
    }
}

/// Bits of a frame's info.
pub(crate) enum FrameFlags {}

impl FrameFlags {
    pub(crate) const NATIVE: u16 = 1;
    /// The native function has upvalues.
    pub(crate) const CLOSURE: u16 = 1 << 1;
    /// A tail call replaced the function that was called.
    pub(crate) const TAIL: u16 = 1 << 2;
    /// The native function waits for a call, and counts toward its thread's depth.
    pub(crate) const WAITING: u16 = 1 << 3;
    /// That call may not yield.
    pub(crate) const NO_YIELD: u16 = 1 << 4;
    /// Errors in that call stop here.
    pub(crate) const PROTECTED: u16 = 1 << 5;
    /// The first slot is the message handler for them.
    pub(crate) const HANDLER: u16 = 1 << 6;
    /// That call failed.
    pub(crate) const FAILED: u16 = 1 << 7;
    /// The native function has had effects, so a memory error must not run it again.
    pub(crate) const COMMITTED: u16 = 1 << 8;
    /// The driver returns to Rust when control comes back to this frame.
    pub(crate) const BOUNDARY: u16 = 1 << 9;
    /// A kill or a cancel unwound to this boundary.
    pub(crate) const ABORTED: u16 = 1 << 10;
    /// An error that stops here leaves its traceback, as one that reaches a boundary does.
    pub(crate) const TRACED: u16 = 1 << 14;
    /// The Lua frame's instruction has met its probes, and runs again after a `__close` method.
    pub(crate) const PROBED: u16 = 1 << 15;
    /// The flags that last for one request.
    pub(crate) const REQUEST: u16 =
        Self::WAITING | Self::NO_YIELD | Self::PROTECTED | Self::HANDLER | Self::TRACED;
}

/// A frame's small fields in one word, so that a call sets them with one store.
///
/// From the low end: 16 bits of [`Results`], 16 of [`FrameFlags`], 8 of step, and 24 of offset.
/// A Lua frame's offset is how far its base was moved up past its arguments. A native frame's is
/// how many of its slots lie below the results of its request.
#[derive(Clone, Copy, Debug)]
pub(crate) struct FrameInfoWord(pub(crate) u64);

impl FrameInfoWord {
    #[inline(always)]
    pub(crate) const fn new(results: Results) -> FrameInfoWord {
        FrameInfoWord(results.0 as u64)
    }

    #[inline(always)]
    pub(crate) fn results(self) -> Results {
        Results(self.0 as u16)
    }

    #[inline(always)]
    pub(crate) fn has(self, flags: u16) -> bool {
        self.0 & u64::from(flags) << 16 != 0
    }

    #[inline(always)]
    pub(crate) const fn with(self, flags: u16) -> FrameInfoWord {
        FrameInfoWord(self.0 | (flags as u64) << 16)
    }

    #[inline(always)]
    pub(crate) fn without(self, flags: u16) -> FrameInfoWord {
        FrameInfoWord(self.0 & !(u64::from(flags) << 16))
    }

    /// For a native frame that goes on at `then`, with the results in all its slots.
    #[inline(always)]
    pub(crate) fn waiting(self, then: Then) -> FrameInfoWord {
        self.with(then.flags | FrameFlags::COMMITTED).at(then.step, 0)
    }

    #[inline(always)]
    pub(crate) fn step(self) -> u8 {
        (self.0 >> 32) as u8
    }

    #[inline(always)]
    pub(crate) fn offset(self) -> usize {
        (self.0 >> 40) as usize
    }

    #[inline(always)]
    pub(crate) const fn at(self, step: u8, offset: usize) -> FrameInfoWord {
        FrameInfoWord(self.0 & 0xffff_ffff | (step as u64) << 32 | (offset as u64) << 40)
    }
}

#[repr(C)]
pub(crate) struct FrameRecord {
    /// A Lua function's next instruction, or a native function's state if it has one.
    pub(crate) resume: Cell<*mut ()>,
    /// The first register or argument.
    pub(crate) base: Cell<Slot>,
    /// A closure or a `Native`, as the flags say.
    pub(crate) function: Cell<*mut ()>,
    pub(crate) info: Cell<FrameInfoWord>,
}

/// The place of a frame.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[repr(transparent)]
pub(crate) struct Frame(pub(super) *mut FrameRecord);

impl Deref for Frame {
    type Target = FrameRecord;

    #[inline(always)]
    fn deref(&self) -> &FrameRecord {
        // SAFETY: a frame that is used lies in its thread's array (the module's rule).
        unsafe { &*self.0 }
    }
}

impl Frame {
    #[inline(always)]
    pub(crate) const fn at(record: *mut FrameRecord) -> Frame {
        Frame(record)
    }

    #[inline(always)]
    pub(crate) fn address(self) -> u64 {
        self.0.expose_provenance() as u64
    }

    #[inline(always)]
    pub(crate) fn callee(self) -> Frame {
        Frame(self.0.wrapping_add(1))
    }

    #[inline(always)]
    pub(crate) fn caller(self) -> Frame {
        Frame(self.0.wrapping_sub(1))
    }

    /// Fills in a Lua frame but for its `ip`, which the interpreter keeps in a register.
    #[inline(always)]
    pub(crate) fn start_lua(self, closure: Closure, base: Slot, info: FrameInfoWord) {
        // SAFETY: callers have checked that this place is inside the array.
        unsafe {
            (&raw mut (*self.0).base).write(base.into());
            (&raw mut (*self.0).function).write(closure.0.as_ptr().cast::<()>().into());
            (&raw mut (*self.0).info).write(info.into());
        }
    }

    #[inline(always)]
    fn start(self, function: *mut (), base: Slot, info: FrameInfoWord) {
        let record = FrameRecord {
            resume: ptr::null_mut::<()>().into(),
            base: base.into(),
            function: function.into(),
            info: info.with(FrameFlags::NATIVE).into(),
        };
        // SAFETY: callers have checked that this place is inside the array.
        unsafe { self.0.write(record) }
    }

    #[inline(always)]
    pub(crate) fn start_native(self, native: &'static Native, base: Slot, info: FrameInfoWord) {
        self.start(ptr::from_ref(native).cast_mut().cast(), base, info);
    }

    #[inline(always)]
    pub(crate) fn start_closure(self, closure: NativeClosure, base: Slot, info: FrameInfoWord) {
        self.start(closure.0.as_ptr().cast(), base, info.with(FrameFlags::CLOSURE));
    }

    #[inline(always)]
    pub(crate) fn has(self, flags: u16) -> bool {
        self.info.get().has(flags)
    }

    #[inline(always)]
    pub(crate) fn set(self, flags: u16) {
        self.info.update(|info| info.with(flags));
    }

    #[inline(always)]
    pub(crate) fn is_lua(self) -> bool {
        !self.has(FrameFlags::NATIVE)
    }

    #[inline(always)]
    pub(crate) fn results(self) -> Results {
        self.info.get().results()
    }

    /// The closure of a Lua frame.
    #[inline(always)]
    pub(crate) fn closure(self) -> Closure {
        debug_assert!(self.is_lua());
        // SAFETY: `start_lua` stored a closure, which the frame keeps alive.
        Closure(unsafe { Gc::new(self.function.get().cast()) })
    }

    #[inline(always)]
    pub(crate) fn native_closure(self) -> Option<NativeClosure> {
        // SAFETY: only `start_closure` sets the flag, with a closure that the frame keeps alive.
        self.has(FrameFlags::CLOSURE)
            .then(|| NativeClosure(unsafe { Gc::new(self.function.get().cast()) }))
    }

    /// The code of a native frame.
    #[inline(always)]
    pub(crate) fn native(self) -> &'static Native {
        debug_assert!(!self.is_lua());
        match self.native_closure() {
            Some(closure) => closure.native,
            // SAFETY: any other native frame is from `start_native`.
            None => unsafe { &*self.function.get().cast() },
        }
    }

    pub(crate) fn function(self) -> Function {
        Function(match self.native_closure() {
            _ if self.is_lua() => self.closure().into(),
            Some(closure) => closure.into(),
            None => self.native().into(),
        })
    }

    #[inline(always)]
    pub(crate) fn ip(self) -> Ip {
        Ip::at(self.resume.get())
    }

    #[inline(always)]
    pub(crate) fn set_ip(self, ip: Ip) {
        self.resume.set(ip.address());
    }

    /// The instruction that a Lua frame is in, or its first if it has not started.
    #[inline(always)]
    pub(crate) fn pc(self) -> Pc {
        Pc(self.closure().proto.pc_of(self.ip()).0.saturating_sub(1))
    }

    #[inline(always)]
    pub(crate) fn state(self) -> Option<Userdata> {
        let state = self.resume.get();
        // SAFETY: a native frame holds null there, or what `set_state` stored and it keeps alive.
        (!self.is_lua() && !state.is_null()).then(|| Userdata(unsafe { Gc::new(state.cast()) }))
    }

    pub(crate) fn set_state(self, state: Userdata) {
        debug_assert!(!self.is_lua());
        self.resume.set(state.0.as_ptr().cast());
    }

    /// The slot that the function was called in, where its results go.
    #[inline(always)]
    pub(crate) fn origin(self) -> Slot {
        let shift = if self.is_lua() { self.info.get().offset() } else { 0 };
        self.base.get().sub(1 + shift)
    }

    /// The end of a Lua frame's registers.
    #[inline(always)]
    pub(crate) fn registers_end(self) -> Slot {
        self.base.get().add_bytes(self.closure().frame_bytes.into())
    }

    /// The first of a Lua frame's extra arguments, and their number.
    #[inline(always)]
    pub(crate) fn varargs(self) -> (Slot, usize) {
        let count = self.info.get().offset().saturating_sub(self.closure().proto.parameters.into());
        (self.base.get().sub(count), count)
    }

    /// Where the results of a native frame's request start.
    #[inline(always)]
    pub(crate) fn request_slot(self) -> Slot {
        self.base.get().add(self.info.get().offset())
    }
}
