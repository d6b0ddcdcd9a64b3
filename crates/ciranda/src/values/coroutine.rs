//! Coroutines, driven from Rust.

use std::marker::PhantomData;

use ciranda_vm::{self as vm, Status, Thread, Value as Raw, builtins};

use crate::values::convert::Rooted;
use crate::values::convert::multi::Slots;
use crate::values::root::{Root, handle};
use crate::{Cx, Error, FromLuaMulti, Function, IntoLuaMulti, Result, Traceback, panics};

/// A handle to a coroutine.
///
/// Resuming one from Rust is a plain call, which cannot await or be preempted. For that, make a
/// task of it with [`Coroutine::task`].
///
/// ```
/// # use ciranda::{Coroutine, Function, Lua, Resumed};
/// let mut lua = Lua::new()?;
/// let body: Function = lua.eval("function(a) return a + coroutine.yield(a * 2) end")?;
/// let coroutine = lua.coroutine(&body)?;
/// assert_eq!(coroutine.resume::<i64>(&mut lua, 5)?, Resumed::Yielded(10));
/// assert_eq!(coroutine.resume::<i64>(&mut lua, 1)?, Resumed::Returned(6));
/// # Ok::<(), ciranda::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Coroutine(Root);

handle!(Coroutine, Thread, as_thread, "thread");

/// How a coroutine gave control back.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Resumed<R> {
    /// It yielded these values, and can be resumed again.
    Yielded(R),
    /// It returned these values, and is dead.
    Returned(R),
}

impl<R> Resumed<R> {
    /// The values, whichever way they came.
    pub fn into_values(self) -> R {
        match self {
            Self::Yielded(values) | Self::Returned(values) => values,
        }
    }
}

/// What `coroutine.status` returns.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum CoroutineStatus {
    /// It has not started, or it has yielded.
    Suspended,
    /// It is the one that called the running host function.
    Running,
    /// It waits for a coroutine that it resumed, or belongs to another task or OS thread.
    Normal,
    /// It has returned, failed or been closed.
    Dead,
}

impl Coroutine {
    /// Starts or continues the coroutine. `args` become its arguments or the results of its yield.
    #[inline]
    pub fn resume<R: FromLuaMulti>(
        &self,
        cx: &mut Cx,
        args: impl IntoLuaMulti,
    ) -> Result<Resumed<R>> {
        let thread = self.raw(cx)?;
        cx.scoped(|cx| {
            let values = cx.resume_raw(thread, args)?;
            cx.resumed_with(thread, values)
        })
    }

    /// Continues the coroutine by raising `error` where it yielded. The coroutine may catch it.
    pub fn throw<R: FromLuaMulti>(&self, cx: &mut Cx, error: Error) -> Result<Resumed<R>> {
        let thread = self.raw(cx)?;
        cx.scoped(|cx| {
            let value = cx.error_value(&error);
            cx.push(value)?;
            cx.keep_cause(error, value, &[(thread, false)]);
            let results = cx.call_raw((&builtins::THROW).into(), (self, Rooted(value)))?;
            cx.resumed(thread, results)
        })
    }

    /// Resumes the coroutine again and again, and gives what it yields, as `coroutine.wrap` does
    /// in a `for` loop. What it returns is dropped.
    ///
    /// ```
    /// # use ciranda::{Coroutine, Lua, Result};
    /// let mut lua = Lua::new()?;
    /// let squares: Coroutine =
    ///     lua.eval("coroutine.create(function() for i = 1, 3 do coroutine.yield(i * i) end end)")?;
    /// assert_eq!(squares.iter(&mut lua).collect::<Result<Vec<i64>>>()?, [1, 4, 9]);
    /// # Ok::<(), ciranda::Error>(())
    /// ```
    pub fn iter<'a, R: FromLuaMulti>(&self, cx: &'a mut Cx) -> Yields<'a, R> {
        Yields { cx, coroutine: Some(self.clone()), _items: PhantomData }
    }

    /// `coroutine.status`
    pub fn status(&self, cx: &Cx) -> Result<CoroutineStatus> {
        Ok(match cx.vm_ref().status(self.raw(cx)?) {
            Status::Suspended => CoroutineStatus::Suspended,
            Status::Running => CoroutineStatus::Running,
            Status::Normal => CoroutineStatus::Normal,
            Status::Dead => CoroutineStatus::Dead,
        })
    }

    /// `coroutine.close`: runs its pending `__close` handlers and leaves it dead. Fails with the
    /// error that ended it, or that a handler raised.
    pub fn close(&self, cx: &mut Cx) -> Result<()> {
        cx.scoped(|cx| {
            let results = cx.call_raw((&builtins::CLOSE).into(), self)?;
            match results.first(cx).is_truthy() {
                true => Ok(()),
                false => Err(cx.thrown_in(self.raw(cx)?, results.without_first().first(cx))),
            }
        })
    }

    /// Where it is suspended, or where it failed.
    pub fn traceback(&self, cx: &mut Cx) -> Result<Traceback> {
        let thread = self.raw(cx)?;
        Ok(Traceback::joined(&[cx.vm().traceback(thread, 0)]))
    }

    /// The number that `tostring` shows for it, and by which a [`Switch`](crate::Switch) names it.
    pub fn id(&self, cx: &mut Cx) -> Result<u64> {
        let thread = self.0.get(cx)?;
        Ok(cx.attempt(|vm| vm.identity(thread))?.unwrap_or_default())
    }
}

/// What a coroutine yields. Made by [`Coroutine::iter`].
#[derive(Debug)]
pub struct Yields<'a, R> {
    cx: &'a mut Cx,
    /// `None` once it has returned or failed.
    coroutine: Option<Coroutine>,
    _items: PhantomData<fn() -> R>,
}

impl<R: FromLuaMulti> Iterator for Yields<'_, R> {
    type Item = Result<R>;

    fn next(&mut self) -> Option<Result<R>> {
        let coroutine = self.coroutine.take()?;
        let item = self.cx.scoped(|cx| {
            let thread = coroutine.raw(cx)?;
            let values = cx.resume_raw(thread, ())?;
            match cx.resumed_with::<()>(thread, values)? {
                Resumed::Yielded(()) => R::from_slots(cx, values).map(Some),
                Resumed::Returned(()) => Ok(None),
            }
        });
        self.coroutine = Some(coroutine).filter(|_| matches!(item, Ok(Some(_))));
        item.transpose()
    }
}

impl Cx {
    /// `coroutine.create(body)`
    pub fn coroutine(&mut self, body: &Function) -> Result<Coroutine> {
        let body = body.raw(self)?;
        let thread = self.allocate(|vm| vm.thread(body))?;
        Ok(Coroutine::rooted(self, thread))
    }

    /// `coroutine.running()`: in a host function the thread that called it, and otherwise the
    /// host's own.
    pub fn current_coroutine(&mut self) -> Coroutine {
        let thread = self.vm().current_thread();
        Coroutine::rooted(self, thread)
    }

    /// Reads the results of `coroutine.resume(thread)`. The thread must be rooted.
    #[inline]
    pub(crate) fn resumed<R: FromLuaMulti>(
        &mut self,
        thread: Thread,
        results: Slots,
    ) -> Result<Resumed<R>> {
        let values = results.without_first();
        if !results.first(self).is_truthy() {
            return Err(self.failure_of(thread, values.first(self)));
        }
        self.resumed_with(thread, values)
    }

    /// Resumes a rooted thread, and leaves what it yields or returns in the top slots.
    #[inline]
    fn resume_raw(&mut self, thread: Thread, args: impl IntoLuaMulti) -> Result<Slots> {
        let count = self.push_call(thread.into(), args)?;
        self.enter();
        let outcome = self.with_loans(|vm| vm.call_resume(thread, count));
        let count = outcome.map_err(|error| self.failed_resume(thread, error))?;
        panics::resume();
        Ok(Slots::results(self.vm(), count))
    }

    #[cold]
    fn failed_resume(&mut self, thread: Thread, error: vm::Error) -> Error {
        let &vm::ErrorKind::Value(value) = error.kind() else { return self.caught(error) };
        self.vm().take_tracebacks();
        let error = self.failure_of(thread, value);
        panics::resume();
        error
    }

    #[inline]
    fn resumed_with<R: FromLuaMulti>(
        &mut self,
        thread: Thread,
        values: Slots,
    ) -> Result<Resumed<R>> {
        let is_dead = !thread.has_yielded() && self.vm().status(thread) == Status::Dead;
        let values = R::from_slots(self, values)?;
        Ok(if is_dead { Resumed::Returned(values) } else { Resumed::Yielded(values) })
    }

    #[cold]
    fn failure_of(&mut self, thread: Thread, value: Raw) -> Error {
        let traceback = self.vm().traceback(thread, 0);
        let mut error = self.thrown_in(thread, value);
        if !traceback.frames.is_empty() {
            error.0.traceback.get_or_insert_with(|| Traceback::joined(&[traceback]));
        }
        error
    }
}
