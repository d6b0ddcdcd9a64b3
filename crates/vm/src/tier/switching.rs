//! Switches between coroutines that stay in compiled code.
//!
//! Compiled code resumes a coroutine by calling the *continuation* of its top frame: the unit that
//! starts after the call in which that frame waits. A yield returns [`YIELDED`] through the native
//! frames of the coroutine, and leaves the switch itself to whoever gets that.

use std::cell::Cell;

use super::compiling::MOST_ATTEMPTS;
use super::running::Continuity;
use super::{UNWIND, layout};
use crate::interpreter::{self, Ip};
use crate::object::{Frame, FrameInfoWord, Results};
use crate::value::Slot;
use crate::{Thread, Vm};

/// What the call of a continuation returns if the running thread's top frame has none at hand.
pub const STUCK: i64 = -2;
/// What compiled code returns, less the number of values, when it has pushed the frame of `yield`.
pub const YIELDED: i64 = -3;

/// Some of the continuations, each with its instruction. That chooses its place.
#[repr(C)]
pub(super) struct Continuations([[Cell<usize>; 2]; layout::CONTINUATION_COUNT]);

impl Default for Continuations {
    fn default() -> Self {
        Continuations(std::array::from_fn(|_| Default::default()))
    }
}

impl Continuations {
    /// Says what code is at `ip`, or that there is none if `address` is 0.
    pub(super) fn set(&self, ip: Ip, address: usize) {
        let ip = ip.address().addr();
        let [key, code] = &self.0[ip / size_of::<usize>() % layout::CONTINUATION_COUNT];
        key.set(if address == 0 { 0 } else { ip });
        code.set(address);
    }
}

/// Gives a fresh coroutine the frame of a body that needs nothing more, and returns that.
#[inline(always)]
pub(super) fn push_body(coroutine: Thread, first: Slot, count: usize) -> Option<Frame> {
    let base = coroutine.stack.get().add(1);
    let body = (coroutine.top.get() == base).then(|| base.sub(1).get().as_closure())??;
    let (proto, frame) = (body.proto, coroutine.frame_at(0));
    if proto.code.get().is_none()
        || proto.portable.is_vararg
        || !coroutine.has_room(base, proto.frame_size())
    {
        return None;
    }
    base.fill_from(first, count, proto.parameters.into());
    frame.start_lua(body, base, FrameInfoWord::new(Results::FINISH));
    frame.set_ip(proto.entry.get());
    Some(frame)
}

impl Vm {
    /// Takes back the frame of `yield` that compiled code has pushed, so that the interpreter does it.
    pub(super) fn take_back_yield(&mut self) {
        let frame = self.thread.frame.get().caller();
        frame.set_ip(frame.ip().previous());
        self.stop_at(frame);
        self.entry.running.passed = Some(frame.ip());
    }

    /// Has the interpreter go on with a coroutine whose continuation has returned `status`, until the
    /// call at `function` in `caller` is over. That resumed it, in the given epoch.
    pub(super) fn finish_resuming(
        &mut self,
        (status, epoch): (i64, u64),
        caller: Frame,
        function: Slot,
        results: Results,
    ) -> i64 {
        let resumer = self.thread.link.get().expect("compiled code has resumed it");
        let waiting = resumer.frame.get();
        let is_in_place = waiting == caller.callee() && waiting.base.get() == function.add(1);
        let continuity = Continuity::since(epoch, resumer).unless(!is_in_place);
        let frame = self.thread.frame.get();
        if status >= 0
            && frame.results() == Results::FINISH
            && let Some(waiting) = interpreter::try_finish(self, frame.origin(), status as usize)
        {
            if continuity.holds(self) {
                return self.count_results(function, results);
            }
            self.stop_at(waiting);
            return UNWIND;
        }
        let start = |vm: &mut Vm| {
            match status {
                0.. => return interpreter::leave(vm, frame, frame.origin(), status as usize),
                STUCK => vm.miss_continuation(frame),
                _ => vm.take_back_yield(),
            }
            interpreter::run(vm)
        };
        debug_assert_ne!(status, UNWIND);
        self.await_results(continuity, caller, function, results, start)
    }

    /// Counts the lack of a continuation for `frame`, and puts it at hand if there is one.
    fn miss_continuation(&mut self, frame: Frame) {
        self.stop_at(frame);
        let proto = frame.closure().proto;
        let pc = proto.pc_of(frame.ip());
        self.warm(proto);
        let Some(entry) = proto.linked().profile.get().and_then(|it| it.entry_at(pc)) else {
            return;
        };
        entry.is_called_natively.set(true);
        match (entry.address.get(), &self.heap.units.continuations) {
            (address @ 1.., Some(continuations)) => continuations.set(frame.ip(), address),
            _ if entry.attempts.get() < MOST_ATTEMPTS => {
                self.note_crossing(proto);
                self.add_heat(frame, pc);
            }
            _ => {}
        }
    }
}
