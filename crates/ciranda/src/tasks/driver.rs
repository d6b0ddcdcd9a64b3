//! Drivers: they step the background's tasks for as long as the host waits for something.

use std::future::poll_fn;
use std::pin::{Pin, pin};
use std::task::{Context, Poll};

use ciranda_scheduler::{Driver, Halt, Plan, listing, scheduler, scheduler_ref};

use super::embedder::unwrap_error;
use crate::{Cx, Error, FromLuaMulti, Function, IntoLuaMulti, Join, Result, panics};

impl Cx {
    /// The one way into the scheduler's step.
    pub(super) fn step(&mut self, plan: Plan) -> Halt {
        self.release_roots();
        let halt = self.with_loans(|vm| ciranda_scheduler::step(vm, plan));
        panics::resume();
        halt
    }

    /// Gives the tasks one turn, and polls `future` before and after.
    fn turn<F: Future>(
        &mut self,
        mut future: Pin<&mut F>,
        task: &mut Context<'_>,
    ) -> Result<F::Output, Halt> {
        if let Poll::Ready(output) = future.as_mut().poll(task) {
            return Ok(output);
        }
        let halt = self.step(Plan::poll());
        match future.poll(task) {
            Poll::Ready(output) => Ok(output),
            Poll::Pending => Err(halt),
        }
    }

    /// One poll of [`Cx::run`].
    pub(crate) fn poll_driver<F: Future>(
        &mut self,
        driver: &mut Driver,
        future: Pin<&mut F>,
        task: &mut Context<'_>,
    ) -> Poll<F::Output> {
        match self.turn(future, task) {
            Ok(output) => return Poll::Ready(output),
            Err(Halt::Idle(delay)) => driver.wake_later(self.vm(), delay, task.waker()),
            Err(_) => task.waker().wake_by_ref(),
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
        let (mut future, mut driver) = (pin!(future), Driver::default());
        poll_fn(|task| self.poll_driver(&mut driver, future.as_mut(), task)).await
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
        let (mut future, mut driver) = (pin!(future), Driver::default());
        let waker = driver.thread_waker();
        self.block(&mut driver, |cx| cx.turn(future.as_mut(), &mut Context::from_waker(&waker)))
    }

    /// Blocks until the task of `join` has ended, and runs the others meanwhile.
    ///
    /// Unlike [`Cx::block_on`], it expects nothing from outside the state, and so notices a
    /// deadlock.
    ///
    /// # Errors
    /// The task's own, or a deadlock, which lists the tasks and cancels this one.
    pub fn wait_for<R>(&mut self, mut join: Join<R>) -> Result<R> {
        self.block(&mut Driver::default(), |cx| {
            // In a shared universe, another thread may have run the task.
            let halt = if join.has_ended() { Halt::Busy } else { cx.step(Plan::blocking(None)) };
            join.try_take().or_else(|| cx.deadlock().map(Err)).ok_or(halt)
        })
    }

    /// Blocks until every task in the background has ended. It neither runs nor waits for a
    /// [`Task`](crate::Task) that the host steps.
    ///
    /// # Errors
    /// As for [`Cx::check_tasks`].
    pub fn wait_for_tasks(&mut self) -> Result<()> {
        scheduler(self.vm()).last_kill = None;
        self.block(&mut Driver::default(), |cx| {
            let halt = cx.step(Plan::blocking(None));
            match cx.check_tasks() {
                Ok(()) if scheduler(cx.vm()).has_background_tasks() => Err(halt),
                outcome => Ok(outcome),
            }
        })
    }

    /// After [`Cx::step_tasks`], says whether the background has come to a bad end.
    ///
    /// # Errors
    /// A deadlock, which lists the tasks: each waits, and only the host could wake one. A
    /// [shared](crate::Shared) universe has none, since another thread may yet end any wait. Or the
    /// limit or the interrupt that has ended the last of the tasks.
    pub fn check_tasks(&mut self) -> Result<()> {
        let scheduler = scheduler(self.vm());
        let error = match scheduler.has_background_tasks() {
            true => self.deadlock(),
            false => scheduler.last_kill.take().map(|kill| unwrap_error(&*kill)),
        };
        error.map_or(Ok(()), Err)
    }

    /// How many tasks have started and not yet ended, stepped ones included.
    pub fn task_count(&self) -> usize {
        scheduler_ref(self.vm_ref()).live_tasks()
    }

    /// Has `observer` called whenever a driver is about to block this state's thread because every
    /// task waits.
    pub fn set_idle_observer(&mut self, observer: impl FnMut() + Send + 'static) {
        self.state().idle_observer.set(Some(Box::new(observer)));
    }

    fn deadlock(&mut self) -> Option<Error> {
        listing::deadlock(self.vm()).map(Error::runtime)
    }

    fn block<T>(
        &mut self,
        driver: &mut Driver,
        mut turn: impl FnMut(&mut Cx) -> Result<T, Halt>,
    ) -> T {
        loop {
            match turn(self) {
                Ok(output) => return output,
                Err(Halt::Idle(delay)) => {
                    if let Some(mut observer) = self.state().idle_observer.take() {
                        observer();
                        self.state().idle_observer.set(Some(observer));
                    }
                    driver.block(self.vm(), delay);
                }
                Err(_) => {}
            }
        }
    }

    /// Cancels every task and runs their cleanup, before the state is closed.
    pub(crate) fn shut_down_tasks(&mut self) {
        self.release_roots();
        self.with_loans(ciranda_scheduler::shut_down);
    }
}
