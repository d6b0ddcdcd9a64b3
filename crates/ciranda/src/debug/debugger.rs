//! Stopping at chosen points and at errors, one task at a time.

use std::fmt;
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use ciranda_scheduler::wait::{self, External, Source, Wait};
use ciranda_scheduler::{Inbox, Task, scheduler, wake_at_end};
use ciranda_vm::{self as vm, Call, Decision, Kill, Trap, Vm};

use super::instruments::Instruments;
use super::{Code, Point, PointKind, TaskId};
use crate::state::State;
use crate::{Cx, Value, panics};

/// What decides where scripts stop. See [`Cx::attach_debugger`].
pub trait Debugger: Send + Sync {
    /// Chooses among the [points](Code::points) of a function those to hear of. It is asked when the
    /// function first runs, and by [`Cx::refresh_points`]. That may be during [`Debugger::event`].
    fn points(&self, code: Code<'_>) -> Vec<Point>;

    /// Hears of an event, which is about [`Cx::current_frame`].
    ///
    /// Meanwhile the clock of deadlines stands still, and no other event comes. The Lua code that
    /// this runs has no limit on fuel but [its own](Cx::with_options).
    fn event(&self, cx: &mut Cx, event: Event) -> Action;
}

/// What a [`Debugger`] hears of.
///
/// Outside a task, or within a call from Rust, `can_stop` is false. A debugger that wants to stop
/// there must block until the script may go on.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Event {
    /// A chosen point is about to run.
    Reached {
        /// The point's kind.
        kind: PointKind,
        /// Whether [`Action::StopTask`] works here.
        can_stop: bool,
    },
    /// An error has arisen, and the stack is as it was. See [`Cx::report_errors`].
    Error {
        /// What is thrown.
        value: Value,
        /// Whether a script will catch it before it ends a task or reaches Rust code.
        is_caught: bool,
        /// Whether [`Action::StopTask`] works here.
        can_stop: bool,
    },
    /// [`DebuggerWaker::wake`] has been called, a stopped task has been cancelled, or a
    /// [watched](Cx::watch_task) one has ended.
    Woken,
}

/// The errors that a [`Debugger`] hears of. The others cost no more than they do without one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum ReportedErrors {
    /// No errors.
    #[default]
    None,
    /// Those that will end a task or reach Rust code.
    Uncaught,
    /// Also those that a script will catch.
    All,
}

/// What follows an [`Event`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Action {
    /// The script goes on.
    Continue,
    /// The task waits for [`Cx::resume_task`], and the others go on. While any task is stopped, the
    /// clock of deadlines stands still.
    StopTask,
}

/// Gets a state's [`Debugger`] an event, from any thread.
#[derive(Clone)]
pub struct DebuggerWaker {
    is_woken: Arc<AtomicBool>,
    inbox: Arc<Inbox>,
}

impl DebuggerWaker {
    /// Has [`Event::Woken`] come soon if the state is running scripts or waiting for tasks, and
    /// otherwise when it next does. Several calls may make one event.
    pub fn wake(&self) {
        self.is_woken.store(true, SeqCst);
        self.inbox.run(|vm| _ = report_wake(vm));
    }
}

impl fmt::Debug for DebuggerWaker {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("DebuggerWaker").finish_non_exhaustive()
    }
}

#[derive(Clone)]
pub(super) struct Attached {
    pub debugger: Arc<dyn Debugger>,
    waker: DebuggerWaker,
}

fn attached(vm: &Vm) -> Option<Attached> {
    Instruments::find(vm)?.debugger.borrow().clone()
}

/// Keeps the clock of deadlines still.
struct ClockStop(Rc<State>);

impl ClockStop {
    fn new(vm: &Vm) -> Self {
        let state = State::of(vm).clone();
        state.time.stop();
        Self(state)
    }
}

impl Drop for ClockStop {
    fn drop(&mut self) {
        self.0.time.start();
    }
}

/// What a stopped task waits for.
struct Stopped {
    waker: DebuggerWaker,
    _clock: ClockStop,
}

impl External for Stopped {
    fn description(&self) -> &'static str {
        "for the debugger"
    }

    fn cancel(&self) -> bool {
        self.waker.wake();
        true
    }
}

pub(super) fn is_stopped(task: Task) -> bool {
    wait::is_external::<Stopped>(task)
}

impl Cx {
    /// Gives the state a debugger, in place of any other. Code with no chosen point runs at full
    /// speed.
    pub fn attach_debugger(&mut self, debugger: Arc<dyn Debugger>) -> DebuggerWaker {
        self.detach_debugger();
        let waker = DebuggerWaker { is_woken: Arc::default(), inbox: self.state().inbox.clone() };
        let vm = self.vm();
        Instruments::of(vm).debugger.replace(Some(Attached { debugger, waker: waker.clone() }));
        vm.set_trap_request(Some(waker.is_woken.clone()));
        // So that a loop of slow host functions ends its slices of fuel in good time.
        vm.watch_time();
        self.refresh_points();
        waker
    }

    /// Removes the debugger, if there is one, and resumes the tasks that it has stopped.
    pub fn detach_debugger(&mut self) {
        if Instruments::find(self.vm()).and_then(|it| it.debugger.take()).is_some() {
            self.vm().set_trap_request(None);
            self.report_errors(ReportedErrors::None);
            self.refresh_points();
            self.live_tasks().into_iter().for_each(|task| self.resume_task(task));
        }
    }

    /// Asks the debugger again for the [points](Debugger::points) of each function that has run.
    pub fn refresh_points(&mut self) {
        self.vm().probe_again();
    }

    /// Sets which errors the debugger hears of. A limit that is reached is none.
    pub fn report_errors(&mut self, errors: ReportedErrors) {
        self.vm().set_error_traps(errors != ReportedErrors::None, errors == ReportedErrors::All);
    }

    /// Has the debugger get [`Event::Woken`] soon after a task ends.
    pub fn watch_task(&mut self, task: TaskId) {
        let vm = self.vm();
        if let Some((attached, task)) = attached(vm).zip(scheduler(vm).find(task.0)) {
            let waker = attached.waker;
            wake_at_end(task, move || waker.wake());
        }
    }

    /// Lets a task go on, if the debugger has [stopped](Action::StopTask) it.
    pub fn resume_task(&mut self, task: TaskId) {
        let vm = self.vm();
        if let Some(task) = scheduler(vm).find(task.0).filter(|&task| is_stopped(task)) {
            wait::take_external::<Stopped>(vm, task);
            scheduler(vm).wake(task);
        }
    }
}

pub(super) fn handle_trap(call: &mut Call, trap: Trap) -> vm::Result<Option<Decision>> {
    if trap == Trap::Request {
        return report_wake(call).map(|()| None);
    }
    if call.step() == wait::WOKEN {
        let task = wait::current(call)?;
        // A waker that is left over from an earlier wait must not end this one.
        let stopped = wait::take_external::<Stopped>(call, task);
        return stopped.map(|it| wait::for_external(call, task, Source::Host, it)).transpose();
    }
    let Some(attached) = attached(call) else { return Ok(None) };
    let task = wait::current(call).ok().filter(|task| matches!(task.wait(), Wait::None));
    let can_stop = task.is_some();
    let action = report(call, &attached, |cx| match trap {
        Trap::Instruction(tag) => {
            Event::Reached { kind: PointKind::ALL[usize::from(tag)], can_stop }
        }
        _ => {
            let is_caught = cx.vm().would_catch_error();
            let value = cx.vm().slot(1);
            Event::Error { value: Value::of(cx, value), is_caught, can_stop }
        }
    })?;
    let Some(task) = task.filter(|_| action == Action::StopTask) else { return Ok(None) };
    let stopped = Stopped { waker: attached.waker, _clock: ClockStop::new(call) };
    wait::for_external(call, task, Source::Host, Box::new(stopped)).map(Some)
}

fn report_wake(vm: &mut Vm) -> vm::Result<()> {
    let is_busy = vm.pause_traps(true);
    vm.pause_traps(is_busy);
    match attached(vm).filter(|it| !is_busy && it.waker.is_woken.swap(false, SeqCst)) {
        Some(attached) => report(vm, &attached, |_| Event::Woken).map(drop),
        None => Ok(()),
    }
}

/// Tells the debugger of an event, at no cost to the script's limits.
fn report(
    vm: &mut Vm,
    attached: &Attached,
    event: impl FnOnce(&mut Cx) -> Event,
) -> vm::Result<Action> {
    let clock = ClockStop::new(vm);
    let (were_paused, fuel) = (vm.pause_traps(true), vm.fuel_left());
    let context = vm.swap_call_context(None);
    vm.set_fuel_limit(None);
    let action = panics::contain(|| {
        Cx::nested(vm, &clock.0, |cx| {
            let event = event(cx);
            attached.debugger.event(cx, event)
        })
    });
    vm.set_fuel_limit(fuel);
    vm.swap_call_context(context);
    vm.pause_traps(were_paused);
    // A wake may have been passed over meanwhile.
    if attached.waker.is_woken.load(SeqCst) {
        attached.waker.wake();
    }
    action.ok_or_else(|| vm::Error::kill(Kill::Host))
}
