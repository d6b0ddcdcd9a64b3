//! A state's clocks, limits and errors, as its scheduler sees them.

use std::any::Any;
use std::rc::Rc;
use std::time::Duration;

use ciranda_scheduler::{Embedder, Outcome, TaskError};
use ciranda_vm::{self as vm, Kill, Value as Raw, Vm};

use crate::state::State;
use crate::values::convert::multi::Slots;
use crate::{Cx, Error, ErrorKind, Result, Traceback, panics};

/// Runs the host's code from inside the scheduler. `None` if it has panicked.
pub(super) fn with_cx<R>(vm: &mut Vm, body: impl FnOnce(&mut Cx) -> R) -> Option<R> {
    let state = State::of(vm).clone();
    panics::contain(|| Cx::nested(vm, &state, body))
}

struct Failure(Error);

/// The error that [`Embedder::describe`] has wrapped.
pub(super) fn unwrap_error(error: &dyn TaskError) -> Error {
    let failure = (error as &dyn Any).downcast_ref::<Failure>();
    let mut error = failure.expect("this is the scheduler's only embedder").0.clone();
    if error.kind() == ErrorKind::Cancelled {
        // The task has only passed on the error of another.
        error.0.kind = ErrorKind::Runtime;
    }
    error
}

/// The results of a task that has just ended, or why it has none.
pub(super) fn results_of(vm: &Vm, outcome: Outcome) -> Result<Slots> {
    match outcome {
        Outcome::Returned(count) => Ok(Slots::results(vm, count)),
        Outcome::Failed(error) | Outcome::Killed(error) => Err(unwrap_error(&*error)),
        Outcome::Cancelled => Err(Error::cancelled()),
    }
}

impl Embedder for State {
    fn real_time(&self) -> Duration {
        self.time.real()
    }

    fn budget_time(&self) -> Duration {
        self.time.elapsed()
    }

    fn script_time(&self) -> Duration {
        self.time.scripted()
    }

    fn time_left(&self) -> Option<Duration> {
        State::time_left(self)
    }

    fn due_kill(&self) -> Option<Kill> {
        State::due_kill(self)
    }

    fn kill_delivered(&self, kill: Kill) {
        self.end_kill(kill);
    }

    fn entry_id(&self) -> u32 {
        self.entry_id.get().0
    }

    fn contain_panic(&self, code: &mut dyn FnMut()) {
        panics::contain(code);
    }

    fn has_panicked(&self) -> bool {
        panics::is_pending()
    }

    fn describe(&self, vm: &mut Vm, error: vm::Error) -> Rc<dyn TaskError> {
        Rc::new(Failure(Cx::nested(vm, self, |cx| cx.describe(error))))
    }

    fn release_handles(&self, vm: &mut Vm) {
        Cx::nested(vm, self, Cx::release_roots);
    }

    fn describe_kill(&self, kill: Kill, tracebacks: &[vm::Traceback]) -> Rc<dyn TaskError> {
        let mut error = Error::killed(kill);
        error.0.origin = Some(self.address());
        error.0.traceback = (!tracebacks.is_empty()).then(|| Traceback::joined(tracebacks));
        Rc::new(Failure(error))
    }
}

impl TaskError for Failure {
    fn text(&self) -> &str {
        self.0.message()
    }

    fn traceback_text(&self) -> Option<String> {
        self.0.traceback().map(ToString::to_string)
    }

    fn thrown_value(&self, vm: &mut Vm) -> Option<Raw> {
        let value = self.0.value()?;
        with_cx(vm, |cx| value.raw(cx).ok())?
    }

    fn raise(&self, vm: &mut Vm) -> vm::Error {
        with_cx(vm, |cx| cx.raise(self.0.clone())).unwrap_or_else(|| vm::Error::kill(Kill::Host))
    }
}
