//! Drivers: they run the background's tasks for as long as the host waits for something.

use std::future::poll_fn;
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::task::{Context, Poll, Wake, Waker};
use std::thread::{self, Thread};
use std::time::Duration;

use crate::tasks::alarm::Alarm;
use crate::tasks::runner::{Halt, Meter};
use crate::{Cx, FromLuaMulti, Function, IntoLuaMulti, Result};

/// What a driver does after a turn.
enum Next {
    Again,
    /// Sleeps until it is woken, but no longer than this.
    Sleep(Option<Duration>),
}

struct Unpark(Thread);

impl Wake for Unpark {
    fn wake(self: Arc<Self>) {
        self.0.unpark();
    }
}

impl Cx {
    /// Arranges for `waker` to hear of anything that an idle driver must attend to.
    fn prepare_to_sleep(&mut self, next_timer: Option<Duration>, waker: &Waker) -> Next {
        let state = self.state();
        let scheduler = state.scheduler.borrow();
        let (has_tasks, has_work) =
            (scheduler.has_background_tasks(), scheduler.has_background_work());
        drop(scheduler);
        // The interrupt is read after the waker is in place, so that a trigger is never missed.
        if has_work || !state.mailbox.wait(waker) || has_tasks && state.due_kill().is_some() {
            return Next::Again;
        }
        Next::Sleep(self.time_left().filter(|_| has_tasks).into_iter().chain(next_timer).min())
    }

    /// Gives the tasks one turn, and polls `future` before and after.
    fn turn<F: Future>(
        &mut self,
        mut future: Pin<&mut F>,
        task: &mut Context<'_>,
    ) -> Result<F::Output, Next> {
        if let Poll::Ready(output) = future.as_mut().poll(task) {
            return Ok(output);
        }
        let mut meter = Meter::for_poll(self);
        let halt = self.run_tasks_past_deliveries(&mut meter, None);
        match (future.poll(task), halt) {
            (Poll::Ready(output), _) => Ok(output),
            (Poll::Pending, Halt::Idle(next_timer)) => {
                Err(self.prepare_to_sleep(next_timer, task.waker()))
            }
            (Poll::Pending, _) => Err(Next::Again),
        }
    }

    /// One poll of [`Cx::run`].
    pub(crate) fn poll_driver<F: Future>(
        &mut self,
        future: Pin<&mut F>,
        task: &mut Context<'_>,
    ) -> Poll<F::Output> {
        match self.turn(future, task) {
            Ok(output) => return Poll::Ready(output),
            Err(Next::Again) => task.waker().wake_by_ref(),
            Err(Next::Sleep(Some(delay))) => {
                self.state().alarm.set(Alarm::set(delay, task.waker()))
            }
            Err(Next::Sleep(None)) => {}
        }
        Poll::Pending
    }

    /// Runs the state's tasks until `future` completes. This is the *driver*.
    ///
    /// It works on any executor, and gives the executor a turn about twice a millisecond however
    /// busy the scripts are. A limit or an interrupt ends all the tasks, waiting ones too. Tasks
    /// that are left over go on under the next driver.
    ///
    /// This future is not `Send`, but that of [`Lua::run`](crate::Lua::run) is.
    ///
    /// ```
    /// # use ciranda::{Function, Lua};
    /// # #[tokio::main(flavor = "current_thread")] async fn main() -> ciranda::Result<()> {
    /// let mut lua = Lua::new()?;
    /// let double: Function = lua.eval("function(n) return 2 * n end")?;
    /// let (a, b) = (lua.spawn::<i64>(&double, 1)?, lua.spawn::<i64>(&double, 20)?);
    /// let (a, b) = lua.run(async { (a.await, b.await) }).await;
    /// assert_eq!(a? + b?, 42);
    /// # Ok(()) }
    /// ```
    pub async fn run<F: Future>(&mut self, future: F) -> F::Output {
        let mut future = pin!(future);
        poll_fn(|task| self.poll_driver(future.as_mut(), task)).await
    }

    /// [Spawns](Cx::spawn) a call and [drives](Cx::run) the state until it ends.
    ///
    /// Dropping the future cancels the call.
    pub async fn call_async<R: FromLuaMulti + Send + 'static>(
        &mut self,
        function: &Function,
        args: impl IntoLuaMulti,
    ) -> Result<R> {
        let call = self.spawn(function, args)?;
        self.run(call).await
    }

    /// As [`Cx::run`], without an executor. While nothing is ready it blocks this thread, and lets
    /// others into a shared universe.
    pub fn block_on<F: Future>(&mut self, future: F) -> F::Output {
        let mut future = pin!(future);
        self.block(|cx, waker| cx.turn(future.as_mut(), &mut Context::from_waker(waker)))
    }

    /// Runs the tasks without preempting them, until `check` has an answer.
    pub(crate) fn block_until<T>(&mut self, mut check: impl FnMut(&mut Cx) -> Option<T>) -> T {
        let mut meter = Meter::cooperative();
        self.block(|cx, waker| {
            let halt = cx.run_tasks(&mut meter, None);
            check(cx).ok_or_else(|| match halt {
                Halt::Idle(next_timer) => cx.prepare_to_sleep(next_timer, waker),
                _ => Next::Again,
            })
        })
    }

    fn block<T>(&mut self, mut turn: impl FnMut(&mut Cx, &Waker) -> Result<T, Next>) -> T {
        let waker = Waker::from(Arc::new(Unpark(thread::current())));
        loop {
            match turn(self, &waker) {
                Ok(output) => return output,
                Err(Next::Again) => {}
                Err(Next::Sleep(delay)) => {
                    self.unlocked(|| delay.map_or_else(thread::park, thread::park_timeout))
                }
            }
        }
    }
}
