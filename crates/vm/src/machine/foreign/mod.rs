//! What the C API needs of the machine. Nothing else uses it, and no C code is called from here.
//!
//! 1. A C function is a native frame. While it runs, the slots of that frame are its stack.
//! 2. C code may use any thread. [`Vm::visit`] makes that one the running thread meanwhile.
//! 3. A call from C nests on the native stack. An error, a yield or a wait that has to pass it is an
//!    [`Interruption`]: the native stack is unwound first, with every frame left as it is, and
//!    then the machine goes on from where it was.

mod calls;
mod coroutines;
mod debug;
mod names;
mod operators;
mod record;
mod stack;
mod visit;

pub use calls::{CONTINUATION_STEP, Errors, Interruption};
pub use coroutines::Resumed;
pub(crate) use names::CNames;
pub use record::{CCode, CFrame, CThread};

use crate::heap::Quota;
use crate::{Call, Decision, Native, Result, Vm};

impl Native {
    /// The function that stands for the C function `code`, which `run` calls.
    pub fn for_c_function(code: CCode, run: fn(&mut Call) -> Result<Decision>) -> Native {
        let mut native = Native::new("?", run);
        native.c_function = Some(code);
        native
    }

    /// The function of a [`Hook`](crate::Hook) that is written in C. It is no level of the call stack.
    pub const fn for_c_hook(run: fn(&mut Call) -> Result<Decision>) -> Native {
        Native::new("C hook", run).hidden()
    }

    /// The C function that it stands for, if it does.
    #[inline(always)]
    pub fn c_function(&self) -> Option<CCode> {
        self.c_function
    }
}

impl Vm {
    /// Sets what is asked, besides the memory limit, before the heap grows.
    pub fn set_quota(&mut self, quota: Quota) {
        self.heap.quota = Some(quota);
    }

    /// Asks that about the heap as it is.
    pub fn is_within_quota(&self) -> bool {
        self.heap.may_hold(0)
    }

    /// Runs `operation`, and again with no memory limit if that refuses it. For the small
    /// allocations behind operations that C code expects never to fail.
    #[inline]
    pub fn ignoring_memory_limit<T>(
        &mut self,
        mut operation: impl FnMut(&mut Vm) -> Result<T>,
    ) -> Result<T> {
        match operation(self) {
            Err(error) if error.is_memory() => {
                let (limit, quota) = (self.memory_limit(), self.heap.quota.take());
                self.set_memory_limit(None);
                let outcome = operation(self);
                self.set_memory_limit(limit);
                self.heap.quota = quota;
                outcome
            }
            outcome => outcome,
        }
    }
}
