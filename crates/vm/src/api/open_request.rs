//! A request that has been answered, and can be made again without ending it first.

use std::ops::{Deref, DerefMut};

use crate::{Call, Decision, Result, Then, Userdata, Value, Vm, interpreter};

/// The VM, as a native function's [`on_result`](crate::Native::on_result) sees it. The result has
/// been taken off the slots, and the frame still counts as waiting.
pub struct OpenRequest<'a> {
    vm: &'a mut Vm,
}

impl Deref for OpenRequest<'_> {
    type Target = Vm;

    #[inline(always)]
    fn deref(&self) -> &Vm {
        self.vm
    }
}

impl DerefMut for OpenRequest<'_> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut Vm {
        self.vm
    }
}

impl<'a> OpenRequest<'a> {
    #[inline(always)]
    pub(crate) fn new(vm: &'a mut Vm) -> Self {
        Self { vm }
    }

    /// What [`Call::set_state`] made.
    #[inline(always)]
    pub fn state(&self) -> Option<Userdata> {
        self.vm.top_frame().state()
    }

    /// Has `function` called with `arguments`. `then` must be that of the request before.
    #[inline(always)]
    pub fn again<const N: usize>(
        self,
        function: Value,
        arguments: [Value; N],
        then: Then,
    ) -> Result<Decision> {
        let (thread, frame) = (self.vm.thread, self.vm.top_frame());
        debug_assert_eq!(frame.info.get().step(), then.step);
        let slot = thread.top.get();
        if thread.has_room(slot, 1 + N) {
            slot.set(function);
            (0..N).for_each(|offset| slot.add(1 + offset).set(arguments[offset]));
            if interpreter::try_call(self.vm, slot, N) {
                thread.top.set(slot.add(1 + N));
                frame.info.update(|info| info.at(then.step, slot.since(frame.base.get())));
                return Ok(Decision::CONTINUE);
            }
        }
        self.again_slowly(function, arguments, then)
    }

    #[cold]
    #[inline(never)]
    fn again_slowly<const N: usize>(
        self,
        function: Value,
        arguments: [Value; N],
        then: Then,
    ) -> Result<Decision> {
        self.end().request(function, arguments, then)
    }

    /// Ends the request, whose result has been used.
    #[inline(always)]
    pub fn end(self) -> &'a mut Call {
        self.vm.thread.end_request(self.vm.top_frame());
        Call::of(self.vm)
    }

    /// Ends the request with `result` back in its place, as the function's next step expects it.
    #[inline(always)]
    pub fn put_back(self, result: Value) -> Result<&'a mut Call> {
        let call = self.end();
        call.push(result).map(|()| call)
    }
}
