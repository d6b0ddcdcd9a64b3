//! Three ways for a host to run tasks, which also report the errors that nobody has awaited.

use std::time::Duration;

use ciranda::{Budget, Cx, Error, FromLuaMulti, Function, IntoLuaMulti, Result, Step};
use ciranda_vm::HasVm;

use crate::state::{self, state};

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
    cx.wait_for(join)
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
    let outcome = cx.wait_for_tasks();
    report_lost_errors(cx);
    outcome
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
    let step = cx.step_tasks(budget);
    report_lost_errors(cx);
    cx.check_tasks()?;
    Ok(match step {
        Step::Done(()) => Progress::Done,
        Step::OutOfFuel => Progress::Busy,
        _ => Progress::Waiting(cx.next_timer()),
    })
}

fn check_installed(cx: &mut Cx) -> Result<()> {
    let is_installed = state::is_installed(cx.vm());
    is_installed.then_some(()).ok_or_else(|| Error::runtime("the runtime is not installed"))
}

/// Once no task at all is left, no error can be awaited any more.
fn report_lost_errors(cx: &mut Cx) {
    if cx.task_count() == 0 {
        state(cx.vm()).lost.report_all();
    }
}
