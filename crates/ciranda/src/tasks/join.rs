//! Tasks that run in the background, and the futures of their results.

use std::fmt;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};

use parking_lot::Mutex;

use crate::mailbox::{Mailbox, Message};
use crate::tasks::scheduler::TaskKey;
use crate::{Cx, Error, ErrorKind, FromLuaMulti, Function, IntoLuaMulti, Result};

/// The result of a task that a driver runs. Made by [`Cx::spawn`] and [`Remote::call`].
///
/// Awaiting it does not run the task: something must be [driving](Cx::run) the state. Dropping it
/// [cancels](crate::Task::cancel) the task, unless it is [detached](Join::detach).
#[must_use = "dropping it cancels the task"]
pub struct Join<R> {
    outcome: Arc<Mutex<Outcome<R>>>,
    mailbox: Arc<Mailbox>,
    is_detached: bool,
}

struct Outcome<R> {
    progress: Progress,
    result: Option<Result<R>>,
    waiter: Option<Waker>,
}

#[derive(Clone, Copy, PartialEq)]
enum Progress {
    /// The request is still in the mailbox.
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
    fn follow(self, cx: &mut Cx, key: TaskKey) {
        let mut outcome = self.0.lock();
        match outcome.progress {
            Progress::Over => cx.state().mailbox.post(Message::Abandon(key)),
            _ => outcome.progress = Progress::Started(key),
        }
        drop(outcome);
        let deliver = move |cx: &mut Cx, results: Result<_>| {
            self.keep(results.and_then(|results| R::from_slots(cx, results)));
        };
        cx.state().scheduler.borrow_mut().set_delivery(key, Box::new(deliver));
    }
}

impl<R> Join<R> {
    fn new(mailbox: &Arc<Mailbox>) -> (Self, Promise<R>) {
        let outcome = Arc::new(Mutex::new(Outcome {
            progress: Progress::Posted,
            result: None,
            waiter: None,
        }));
        (
            Self { outcome: outcome.clone(), mailbox: mailbox.clone(), is_detached: false },
            Promise(outcome),
        )
    }

    /// Takes the result, if the task has ended.
    pub fn try_take(&mut self) -> Option<Result<R>> {
        self.outcome.lock().result.take()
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
        if self.is_detached {
            return;
        }
        let progress = std::mem::replace(&mut self.outcome.lock().progress, Progress::Over);
        if let Progress::Started(key) = progress {
            self.mailbox.post(Message::Abandon(key));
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
pub struct Remote(Arc<Mailbox>);

impl Remote {
    /// As [`Cx::spawn`]. If the state is gone, the result is [`ErrorKind::Cancelled`].
    pub fn call<R: FromLuaMulti + Send + 'static>(
        &self,
        function: &Function,
        args: impl IntoLuaMulti + Send + 'static,
    ) -> Join<R> {
        let (join, promise) = Join::new(&self.0);
        let function = function.clone();
        self.0.post(Message::Run(Box::new(move |cx| {
            match function.raw(cx).and_then(|function| cx.found_task(function.into(), args, false))
            {
                Ok(key) => promise.follow(cx, key),
                Err(error) => promise.keep(Err(error)),
            }
        })));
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
    /// Tasks that the host spawns take turns, so a busy one does not hold up the others.
    pub fn spawn<R: FromLuaMulti + Send + 'static>(
        &mut self,
        function: &Function,
        args: impl IntoLuaMulti,
    ) -> Result<Join<R>> {
        self.spawn_raw(function.raw(self)?.into(), args).map(|(join, _)| join)
    }

    pub(crate) fn spawn_raw<R: FromLuaMulti + Send + 'static>(
        &mut self,
        callee: ciranda_vm::Value,
        args: impl IntoLuaMulti,
    ) -> Result<(Join<R>, TaskKey)> {
        let key = self.found_task(callee, args, false)?;
        let (join, promise) = Join::new(&self.state().mailbox);
        promise.follow(self, key);
        Ok((join, key))
    }

    /// A handle that spawns tasks in this state from anywhere.
    pub fn remote(&self) -> Remote {
        Remote(self.state().mailbox.clone())
    }
}
