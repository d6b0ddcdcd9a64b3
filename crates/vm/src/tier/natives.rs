//! Calls from compiled code of functions written in Rust. Each returns as a unit would.

use super::running::Continuity;
use crate::interpreter;
use crate::object::{Frame, Results};
use crate::value::Slot;
use crate::{Decision, Result, Vm};

#[derive(Clone, Copy)]
struct NativeCall {
    continuity: Continuity,
    caller: Frame,
    function: Slot,
    count: usize,
    results: Results,
}

impl Vm {
    #[inline(always)]
    pub(super) fn call_native(
        &mut self,
        caller: Frame,
        function: Slot,
        count: usize,
        results: Results,
    ) -> i64 {
        let continuity = Continuity::of(self);
        let outcome = interpreter::start_native(self, caller.callee(), function, count, results)
            .expect("compiled code has checked that the function is native");
        self.finish_native(NativeCall { continuity, caller, function, count, results }, outcome)
    }

    /// As [`Vm::call_native`]. All but the case that needs no frame is kept out of line.
    #[inline(always)]
    pub(super) fn call_direct(
        &mut self,
        caller: Frame,
        function: Slot,
        count: usize,
        results: Results,
    ) -> i64 {
        #[cold]
        #[inline(never)]
        fn with_frame(vm: &mut Vm, call: &NativeCall, outcome: Option<Result<Decision>>) -> i64 {
            match outcome {
                Some(outcome) => vm.finish_native(*call, outcome),
                None => vm.call_native(call.caller, call.function, call.count, call.results),
            }
        }
        let call =
            NativeCall { continuity: Continuity::of(self), caller, function, count, results };
        match interpreter::start_directly(self, caller, function, count, results) {
            Some(Ok(Decision::FINISHED)) => results.0.into(),
            outcome => with_frame(self, &call, outcome),
        }
    }

    /// Ends a call whose first step has had this outcome.
    #[inline(always)]
    fn finish_native(&mut self, call: NativeCall, outcome: Result<Decision>) -> i64 {
        let NativeCall { continuity, function, results, .. } = call;
        if let Ok(step) = outcome
            && let Some(returned) = step.returned()
            && !self.needs_driver()
            && continuity.holds(self)
        {
            let thread = self.thread;
            interpreter::deliver_many(
                thread,
                function,
                results,
                thread.top.get().sub(returned),
                returned,
            );
            return results.as_fixed().unwrap_or(returned) as i64;
        }
        self.await_native(&call, outcome)
    }

    /// Goes on with a call that has not simply returned.
    #[inline(never)]
    fn await_native(&mut self, call: &NativeCall, outcome: Result<Decision>) -> i64 {
        let NativeCall { continuity, caller, function, count, results } = *call;
        if continuity.is_unchanged(self) {
            self.note_detour(caller);
        }
        let finish = |vm: &mut Vm| interpreter::conclude_in_driver(vm, outcome, count);
        self.await_results(continuity, caller, function, results, finish)
    }
}
