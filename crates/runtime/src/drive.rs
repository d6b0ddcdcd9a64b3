//! The runtime's part in the scheduler of `ciranda`, and the three ways for a host to run tasks.

use std::time::Duration;

use ciranda::internal::tasks::{self, Hooks, TaskKey};
use ciranda::{
    Budget, Cx, Error, FromLuaMulti, Function, IntoLuaMulti, Join, Result, Step, internal,
};
use ciranda_vm::{Value, Vm};

use crate::clock;
use crate::state::{self, state};
use crate::task::{listing, lost, object};

/// What [`step`] leaves to do.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Progress {
    /// Every task in the background has ended.
    Done,
    /// The budget ran out. Step again soon.
    Busy,
    /// Every task waits, and the next timer is this far off, if there is one. I/O, a worker or an
    /// async host function may make a task ready sooner.
    Waiting(Option<Duration>),
}

/// Runs `function` as a task, beside any others, and blocks until it has ended.
///
/// The tasks that it spawned may still be unfinished: see [`run`].
///
/// # Errors
/// The function's own, or a deadlock. A deadlock lists the tasks, and cancels this one. A
/// [shared](ciranda::Shared) universe has none, since another thread may yet end any wait.
pub fn call<R: FromLuaMulti + Send + 'static>(
    cx: &mut Cx,
    function: &Function,
    args: impl IntoLuaMulti,
) -> Result<R> {
    check_installed(cx)?;
    let join = cx.spawn(function, args)?;
    wait_for(cx, join)
}

/// The second half of [`call`], for the command. Not part of this crate's interface.
#[doc(hidden)]
pub fn wait_for<R>(cx: &mut Cx, mut join: Join<R>) -> Result<R> {
    tasks::block_until(cx, |cx| join.try_take().or_else(|| check_deadlock(cx).err().map(Err)))
}

/// Blocks until every task in the background has ended, then reports the errors that nobody
/// awaited. It neither runs nor waits for a [`Task`](ciranda::Task) that the host steps.
///
/// ```
/// # let mut lua = ciranda::Lua::new()?;
/// ciranda_runtime::Runtime::new().install(&mut lua)?;
/// lua.eval::<()>(r#"require("ciranda.task").spawn(function() finished = true end)"#)?;
/// ciranda_runtime::run(&mut lua)?;
/// assert!(lua.get::<bool>("finished")?);
/// # Ok::<(), ciranda::Error>(())
/// ```
///
/// # Errors
/// A deadlock, which lists the tasks; or the limit or interrupt that ended them.
pub fn run(cx: &mut Cx) -> Result<()> {
    check_installed(cx)?;
    state(internal::vm(cx)).kill = None;
    tasks::block_until(cx, |cx| conclude(cx).map(|done| done.then_some(())).transpose())
}

/// Runs the tasks made by [`Cx::spawn`] and by scripts, within `budget`. It never blocks.
///
/// A host that wakes tasks itself between steps, as by sending on a channel, wants
/// [`Cx::step_tasks`] instead, which takes no wait for a deadlock.
///
/// ```
/// use ciranda::{Budget, Lua};
/// use ciranda_runtime::{Progress, Runtime};
///
/// let mut lua = Lua::new()?;
/// Runtime::new().sandboxed(true).install(&mut lua)?;
/// let main = lua.load("main.lua", "require('ciranda.task').sleep(0.01) return 42")?;
/// let mut main = lua.spawn::<i64>(&main, ())?;
/// loop {
///     match ciranda_runtime::step(&mut lua, Budget::fuel(10_000))? {
///         Progress::Done => break,
///         Progress::Waiting(Some(delay)) => std::thread::sleep(delay), // or draw a frame
///         _ => {}
///     }
/// }
/// assert_eq!(main.try_take().transpose()?, Some(42));
/// # Ok::<(), ciranda::Error>(())
/// ```
///
/// # Errors
/// As for [`run`].
pub fn step(cx: &mut Cx, budget: Budget) -> Result<Progress> {
    check_installed(cx)?;
    state(internal::vm(cx)).kill = None;
    let step = cx.step_tasks(budget);
    Ok(match step {
        _ if conclude(cx)? => Progress::Done,
        Step::OutOfFuel => Progress::Busy,
        _ => Progress::Waiting(cx.next_timer()),
    })
}

fn check_installed(cx: &mut Cx) -> Result<()> {
    let is_installed = state::is_installed(internal::vm(cx));
    is_installed.then_some(()).ok_or_else(|| Error::runtime("the runtime is not installed"))
}

/// Whether the background has ended. Once no task at all is left, no error can be awaited any more.
fn conclude(cx: &mut Cx) -> Result<bool> {
    check_deadlock(cx)?;
    let vm = internal::vm(cx);
    if tasks::any_in_background(vm) {
        return Ok(false);
    }
    if tasks::count(vm) == 0 {
        state(vm).lost.report_all();
    }
    state(vm).kill.take().map_or(Ok(true), Err)
}

fn check_deadlock(cx: &mut Cx) -> Result<()> {
    let vm = internal::vm(cx);
    if !tasks::any_in_background(vm) || internal::is_shared(vm) || !is_stuck(vm) {
        return Ok(());
    }
    #[cfg(feature = "io")]
    let Some(workers) = crate::worker::stuck_workers(vm) else { return Ok(()) };
    #[cfg(not(feature = "io"))]
    let workers = Vec::new();
    // A worker may have woken a task just before it got stuck.
    if tasks::has_ready(vm) {
        return Ok(());
    }
    // A lost error is often the cause.
    state(vm).lost.report_all();
    Err(Error::runtime(listing::deadlock(vm, &workers)))
}

/// Whether no task is ready, and nothing but another VM can make one so.
pub(crate) fn is_stuck(vm: &mut Vm) -> bool {
    !tasks::has_ready(vm) && !waits_for_io(vm) && state(vm).clock.next().is_none()
}

fn waits_for_io(vm: &mut Vm) -> bool {
    state(vm).outside_waits.for_io > 0 || tasks::host_futures(vm) > 0
}

pub(crate) fn set_hooks(vm: &mut Vm) {
    tasks::set_hooks(vm, Hooks { ended, tick, idle });
}

fn ended(cx: &mut Cx, key: TaskKey, handle: Value, outcome: std::result::Result<usize, &Error>) {
    let Some(object) = handle.as_userdata() else { return };
    #[cfg(feature = "io")]
    crate::worker::serve::task_ended(cx, key, outcome);
    object::finish(cx, key, object, outcome);
}

fn tick(vm: &mut Vm) {
    clock::fire(vm);
    #[cfg(feature = "io")]
    crate::worker::serve::tick(vm);
}

fn idle(vm: &mut Vm) -> Option<Duration> {
    if tasks::has_ready(vm) {
        return None;
    }
    #[cfg(feature = "io")]
    crate::worker::serve::idle(vm);
    let waits_outside = waits_for_io(vm) || state(vm).outside_waits.for_workers > 0;
    let timer = clock::idle(vm, waits_outside);
    #[cfg(feature = "io")]
    let timer = timer.or_else(|| crate::worker::call_roll(vm));
    if timer == Some(Duration::ZERO) || timer.is_none() && !waits_outside {
        return timer;
    }
    // The VM is about to sleep, perhaps for good: show what it has to say.
    ciranda_stdlib::flush_output();
    timer.into_iter().chain(lost::sweep(vm)).min()
}
