//! Tasks that run in the background, and the futures of their results.

use std::fmt;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};

use ciranda_scheduler::{self as scheduler, Inbox, TaskKey};
use ciranda_vm::{MAIN_THREAD_KEY, Thread, Value as Raw, Vm};
use parking_lot::Mutex;

use super::embedder::{results_of, with_cx};
use crate::{CallOptions, Cx, Error, ErrorKind, FromLuaMulti, Function, IntoLuaMulti, Result};

/// The result of a task that a driver runs. Made by [`Cx::spawn`] and [`Remote::call`].
///
/// Awaiting it does not run the task: something must be [driving](Cx::run) the state. Dropping it
/// [cancels](crate::Task::cancel) the task, unless it is [detached](Join::detach).
#[must_use = "dropping it cancels the task"]
pub struct Join<R> {
    outcome: Arc<Mutex<Outcome<R>>>,
    inbox: Arc<Inbox>,
    is_detached: bool,
}

struct Outcome<R> {
    progress: Progress,
    result: Option<Result<R>>,
    waiter: Option<Waker>,
}

#[derive(Clone, Copy, PartialEq)]
enum Progress {
    /// The request is still in the inbox.
    Posted,
    Started(TaskKey),
    Over,
}

/// The VM's end of a [`Join`]. Dropping it unused tells the other end that the state is gone.
struct Promise<R>(Arc<Mutex<Outcome<R>>>);

impl<R> Promise<R> {
    fn keep(&self, result: Result<R>) {
        let mut outcome = self.0.lock();
        if std::mem::replace(&mut outcome.progress, Progress::Over) != Progress::Over {
            outcome.result = Some(result);
        }
        let waiter = outcome.waiter.take();
        drop(outcome);
        waiter.into_iter().for_each(Waker::wake);
    }
}

impl<R> Drop for Promise<R> {
    fn drop(&mut self) {
        if self.0.lock().progress != Progress::Over {
            self.keep(Err(Error::cancelled()));
        }
    }
}

impl<R: FromLuaMulti + Send + 'static> Promise<R> {
    /// Keeps the promise when the task ends.
    fn follow(self, cx: &mut Cx, task: scheduler::Task) {
        let mut outcome = self.0.lock();
        match outcome.progress {
            Progress::Over => cx.state().inbox.cancel_family(task.key()),
            _ => outcome.progress = Progress::Started(task.key()),
        }
        drop(outcome);
        scheduler::on_end(task, move |vm, outcome| {
            let results = results_of(vm, outcome);
            with_cx(vm, |cx| self.keep(results.and_then(|results| R::from_slots(cx, results))));
        });
    }
}

impl<R> Join<R> {
    fn new(inbox: &Arc<Inbox>) -> (Self, Promise<R>) {
        let outcome = Arc::new(Mutex::new(Outcome {
            progress: Progress::Posted,
            result: None,
            waiter: None,
        }));
        (
            Self { outcome: outcome.clone(), inbox: inbox.clone(), is_detached: false },
            Promise(outcome),
        )
    }

    /// Takes the result, if the task has ended.
    pub fn try_take(&mut self) -> Option<Result<R>> {
        self.outcome.lock().result.take()
    }

    pub(super) fn has_ended(&self) -> bool {
        self.outcome.lock().progress == Progress::Over
    }

    /// Lets the task go on with nobody waiting. Its result, or its error, is dropped.
    pub fn detach(mut self) {
        self.is_detached = true;
    }
}

impl<R> Future for Join<R> {
    type Output = Result<R>;

    fn poll(self: Pin<&mut Self>, task: &mut Context<'_>) -> Poll<Result<R>> {
        let mut outcome = self.outcome.lock();
        if outcome.progress == Progress::Over {
            let taken = || Err(Error::new(ErrorKind::Misuse, "this task's result has been taken"));
            return Poll::Ready(outcome.result.take().unwrap_or_else(taken));
        }
        outcome.waiter = Some(task.waker().clone());
        Poll::Pending
    }
}

impl<R> Drop for Join<R> {
    fn drop(&mut self) {
        let waiter = self.outcome.lock().waiter.take();
        drop(waiter);
        if self.is_detached {
            return;
        }
        let progress = std::mem::replace(&mut self.outcome.lock().progress, Progress::Over);
        if let Progress::Started(key) = progress {
            self.inbox.cancel_family(key);
        }
    }
}

impl<R> fmt::Debug for Join<R> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Join").finish_non_exhaustive()
    }
}

/// Starts tasks in a state from any thread, while a driver has the state. Made by [`Cx::remote`].
///
/// ```
/// # use ciranda::{Function, Lua};
/// # #[tokio::main(flavor = "current_thread")] async fn main() -> ciranda::Result<()> {
/// let mut lua = Lua::new()?;
/// let handler: Function = lua.eval("function(path) return 'GET ' .. path end")?;
/// let remote = lua.remote();
/// tokio::spawn(async move { lua.run(std::future::pending::<()>()).await });
///
/// assert_eq!(remote.call::<String>(&handler, "/").await?, "GET /");
/// # Ok(()) }
/// ```
#[derive(Clone)]
pub struct Remote(Arc<Inbox>);

impl Remote {
    /// As [`Cx::spawn`]. If the state is gone, the result is [`ErrorKind::Cancelled`].
    pub fn call<R: FromLuaMulti + Send + 'static>(
        &self,
        function: &Function,
        args: impl IntoLuaMulti + Send + 'static,
    ) -> Join<R> {
        self.start(None, function, args)
    }

    /// As [`Remote::call`], [with options](Cx::with_options).
    pub fn call_with<R: FromLuaMulti + Send + 'static>(
        &self,
        options: &CallOptions,
        function: &Function,
        args: impl IntoLuaMulti + Send + 'static,
    ) -> Join<R> {
        self.start(Some(options.clone()), function, args)
    }

    fn start<R: FromLuaMulti + Send + 'static>(
        &self,
        options: Option<CallOptions>,
        function: &Function,
        args: impl IntoLuaMulti + Send + 'static,
    ) -> Join<R> {
        let (join, promise) = Join::new(&self.0);
        let function = function.clone();
        self.0.run(move |vm| {
            with_cx(vm, |cx| {
                let start = |cx: &mut Cx| cx.start_family(function.raw(cx)?.into(), args, false);
                // It is no part of whatever call happens to read the inbox.
                let task = cx.in_context(None, |cx| match options {
                    Some(options) => cx.with_options(&options, start),
                    None => start(cx),
                });
                match task {
                    Ok(task) => promise.follow(cx, task),
                    Err(error) => promise.keep(Err(error)),
                }
            });
        });
        join
    }
}

impl fmt::Debug for Remote {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Remote").finish_non_exhaustive()
    }
}

impl Cx {
    /// Queues a call of `function` as a task in the background, and returns the future of its result.
    ///
    /// It runs until it waits, unless the host has asked for [interleaving](Cx::set_interleaving).
    pub fn spawn<R: FromLuaMulti + Send + 'static>(
        &mut self,
        function: &Function,
        args: impl IntoLuaMulti,
    ) -> Result<Join<R>> {
        self.spawn_value(function.raw(self)?.into(), args)
    }

    pub(crate) fn spawn_value<R: FromLuaMulti + Send + 'static>(
        &mut self,
        callee: Raw,
        args: impl IntoLuaMulti,
    ) -> Result<Join<R>> {
        let task = self.start_family(callee, args, false)?;
        let (join, promise) = Join::new(&self.state().inbox);
        promise.follow(self, task);
        Ok(join)
    }

    /// Makes a ready task that founds a family.
    pub(super) fn start_family(
        &mut self,
        callee: Raw,
        args: impl IntoLuaMulti,
        is_stepped: bool,
    ) -> Result<scheduler::Task> {
        let task = self.scoped(|cx| {
            let count = cx.push_call(callee, args)?;
            cx.allocate(|vm| scheduler::start_family(vm, count, is_stepped))
        })?;
        if self.state().is_standalone && !self.is_nested() {
            make_main_thread(self.vm(), task.root());
        }
        Ok(task)
    }

    /// A handle that spawns tasks in this state from anywhere.
    pub fn remote(&self) -> Remote {
        Remote(self.state().inbox.clone())
    }
}

/// Hands the main thread's hook, and its place in the registry, on to `root`.
fn make_main_thread(vm: &mut Vm, root: Thread) {
    let last = vm.raw_get_int(vm.registry(), MAIN_THREAD_KEY).as_thread();
    if let Some(hook) = last.and_then(|last| vm.hook(last)) {
        vm.set_hook(root, Some(hook));
    }
    // The key is there, so this allocates nothing, unless a script has removed it.
    let _ = vm.raw_set_int(vm.registry(), MAIN_THREAD_KEY, root.into());
}
