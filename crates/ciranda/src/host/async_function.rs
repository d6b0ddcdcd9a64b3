//! Async host functions: a future that the VM owns and polls on behalf of a native frame.
//!
//! 1. While the future is pending, the whole task is suspended. No coroutine yields.
//! 2. The future reaches the VM only while it is being polled, through [`POLLING`].
//! 3. To call Lua, it leaves the function and arguments in the frame's slots and returns `Pending`.
//!    The frame makes the request, and polls again with the results in those slots.

use std::cell::{Cell, RefCell};
use std::fmt;
use std::future::poll_fn;
use std::pin::Pin;
use std::rc::Rc;
use std::task::{Context, Poll, Waker};

use ciranda_scheduler::wait::{self, External, Source};
use ciranda_vm::{self as vm, Call, Decision, Native, Then};

use crate::cx::{Ambient, Offered};
use crate::host::argument::{Exit, Signature};
use crate::host::function::{Body, Label, Upvalues, finish};
use crate::values::convert::Token;
use crate::values::convert::multi::Slots;
use crate::{
    Cx, Error, ErrorKind, FromLuaMulti, Function, HostReturn, IntoLuaMulti, Result, Traceback,
    panics,
};

type HostFuture = Pin<Box<dyn Future<Output = Result<Exit>>>>;
/// Converts the arguments of a call, and makes its future.
type Starter = Box<dyn Fn(&mut Cx, CallId) -> Result<HostFuture>>;

/// Tells one call of an async function from every other: its state's address, and a serial number.
type CallId = (usize, u64);

thread_local! {
    static POLLING: Ambient<Offered<Rc<AsyncCall>>> = const { Ambient::new() };
}

/// One call of an async function.
struct AsyncCall {
    id: CallId,
    future: RefCell<Option<HostFuture>>,
    exchange: Cell<Exchange>,
}

/// The state of the future's latest call of a Lua function, whose values start above [`GUARD`].
#[derive(Default)]
enum Exchange {
    #[default]
    None,
    Requested(Waker),
    Running(Waker),
    Returned,
    Failed(Vec<vm::Traceback>),
}

impl AsyncCall {
    /// Drops the future of a call that will not be continued.
    fn abandon(&self) {
        let future = self.future.try_borrow_mut().ok().and_then(|mut future| future.take());
        panics::contain(|| drop(future));
    }
}

/// The wait of a task for a call's future.
struct Awaiting(Rc<AsyncCall>);

impl External for Awaiting {
    fn description(&self) -> &'static str {
        "for the host"
    }

    /// The future goes before the `__close` handlers run, as it is the innermost thing.
    fn cancel(&self) -> bool {
        self.0.abandon();
        true
    }
}

/// The slot that holds the frame's state. During a request it is to be closed, so that the future
/// is dropped at once if the frame is unwound.
const GUARD: usize = 1;

/// The step after a request.
const ANSWERED: u8 = wait::WOKEN + 1;

static ASYNC_FUNCTION: Native = Native::new("?", async_function).opaque();

static ABANDON: Native = Native::new("__close", |call| {
    let state = call.arg(1).as_userdata();
    state.as_ref().and_then(vm::Userdata::get::<Rc<AsyncCall>>).inspect(|call| call.abandon());
    call.ret([])
})
.opaque();

fn guard_request(call: &mut Call) -> vm::Result<()> {
    let guard = call.slot(GUARD);
    if call.metatable(guard).is_none() {
        let metatable = call.table(0, 1)?;
        call.raw_set_field(metatable, ABANDON.name(), &ABANDON)?;
        call.set_metatable(guard, Some(metatable));
    }
    call.mark_slot_closable(GUARD);
    Ok(())
}

fn async_function(call: &mut Call) -> vm::Result<Decision> {
    let holder = Upvalues::Own.body(call);
    let function: &Body<Starter> = holder.get().expect("made by `async_host_function`");
    let state = call.state();
    let this = match state.as_ref().and_then(vm::Userdata::get::<Rc<AsyncCall>>) {
        Some(this) => this.clone(),
        None => start(call, function)?,
    };
    if call.step() == ANSWERED {
        call.unmark_closable();
        let answer = if call.failed() {
            Exchange::Failed(call.take_tracebacks())
        } else {
            Exchange::Returned
        };
        if let Exchange::Running(waker) = this.exchange.replace(answer) {
            panics::contain(|| waker.wake());
        }
    }

    let task = wait::current(call).ok();
    task.inspect(|&task| drop(wait::take_external::<Awaiting>(call, task)));
    let waker = task.map(|task| wait::waker(call, task));
    let polled = function
        .run(call, Upvalues::Own, |cx| poll(cx, &this, waker.as_ref().unwrap_or(Waker::noop())));
    if !matches!(polled, Ok(Poll::Pending)) {
        this.abandon();
    }
    match (polled?, this.exchange.take()) {
        (Poll::Ready(exit), _) => finish(call, exit),
        (Poll::Pending, Exchange::Requested(waker)) => {
            this.exchange.set(Exchange::Running(waker));
            guard_request(call)?;
            call.request_from(GUARD + 1, Then::step(ANSWERED).traced())
        }
        (Poll::Pending, exchange) => {
            this.exchange.set(exchange);
            let task = wait::current(call).inspect_err(|_| this.abandon())?;
            wait::for_external(call, task, Source::Host, Box::new(Awaiting(this)))
        }
    }
}

fn start(call: &mut Call, function: &Body<Starter>) -> vm::Result<Rc<AsyncCall>> {
    if !call.can_suspend() {
        let reason = match call.current_task() {
            Some(_) => "across a host function, a finaliser or a hook",
            None => "outside a task",
        };
        let name = Upvalues::Own.name(call);
        return Err(vm::Error::message(format!("attempt to await '{name}' {reason}")));
    }
    let serial = &function.state.async_calls;
    let id = (function.state.address(), serial.replace(serial.get() + 1));
    let this = Rc::new(AsyncCall { id, future: None.into(), exchange: Cell::default() });
    let state = call.set_state(this.clone(), 0)?;
    call.commit();
    let future = function.run(call, Upvalues::Own, |cx| {
        let future = (function.closure)(cx, id)?;
        cx.attempt(|vm| {
            vm.set_external_bytes(state, size_of::<AsyncCall>() + size_of_val(&*future))
        })?;
        Ok(future)
    })?;
    this.future.replace(Some(future));
    call.truncate(0);
    call.push(state)?;
    Ok(this)
}

fn poll(cx: &mut Cx, this: &Rc<AsyncCall>, waker: &Waker) -> Result<Poll<Exit>> {
    let mut future = this.future.borrow_mut();
    let future = future.as_mut().ok_or_else(Error::cancelled)?;
    let poll = || future.as_mut().poll(&mut Context::from_waker(waker));
    Ok(POLLING.with(|polling| cx.offer(polling, this.clone(), poll))?)
}

/// An async host function's way to the VM.
///
/// It works only inside the future of the call that it was given to. Moved elsewhere, such as to a
/// spawned task of the executor, its methods fail.
pub struct AsyncCx {
    id: CallId,
}

impl AsyncCx {
    fn access<T>(&self, body: impl FnOnce(&mut Cx, &AsyncCall) -> Result<T>) -> Result<T> {
        POLLING.with(|polling| {
            polling.take(|offered| match offered.map(Offered::parts) {
                Some((cx, call)) if call.id == self.id => body(cx, call),
                _ => Err(Error::new(ErrorKind::Misuse, "an AsyncCx was used outside its own call")),
            })
        })
    }

    /// Uses the VM, between two `await`s.
    pub fn with<T>(&mut self, body: impl FnOnce(&mut Cx) -> Result<T>) -> Result<T> {
        self.access(|cx, _| body(cx))
    }

    /// Calls a Lua function, which may itself await, yield or be preempted.
    ///
    /// Once started, the function runs to its end before this host function's future is polled
    /// again, so racing the call against a timer does not cut it short.
    pub async fn call<R: FromLuaMulti>(
        &mut self,
        function: &Function,
        args: impl IntoLuaMulti,
    ) -> Result<R> {
        let mut args = Some(args);
        poll_fn(|task| {
            let answer = self.access(|cx, call| match (args.take(), call.exchange.take()) {
                (Some(args), _) => {
                    cx.vm().truncate(GUARD);
                    cx.push_call(function.raw(cx)?.into(), args)?;
                    call.exchange.set(Exchange::Requested(task.waker().clone()));
                    Ok(None)
                }
                (None, Exchange::Returned) => {
                    let results = Slots::results(cx.vm_ref(), cx.vm_ref().top() - GUARD);
                    R::from_slots(cx, results).map(Some)
                }
                (None, Exchange::Failed(threads)) => {
                    let mut error = cx.thrown(cx.vm_ref().slot(GUARD + 1));
                    if !threads.is_empty() {
                        error.0.traceback.get_or_insert_with(|| Traceback::joined(&threads));
                    }
                    Err(error)
                }
                (None, exchange) => {
                    call.exchange.set(exchange);
                    Ok(None)
                }
            });
            answer.transpose().map_or(Poll::Pending, Poll::Ready)
        })
        .await
    }
}

impl fmt::Debug for AsyncCx {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("AsyncCx").finish_non_exhaustive()
    }
}

impl Cx {
    /// As [`Cx::async_function`]. The caller has checked that all may go wherever the VM goes.
    pub(crate) fn async_host_function<A, R, F>(
        &mut self,
        name: &str,
        function: impl Fn(AsyncCx, A) -> F + 'static,
    ) -> Result<Function>
    where
        A: FromLuaMulti,
        R: HostReturn,
        F: Future<Output = Result<R>> + 'static,
    {
        let starter: Starter = Box::new(move |cx, id| {
            let args = A::from_slots(cx, Slots::arguments(cx.vm_ref()))?;
            let future = function(AsyncCx { id }, args);
            Ok(Box::pin(async move {
                let results = future.await?;
                AsyncCx { id }.with(|cx| results.exit(cx, Token))
            }))
        });
        let signature = |cx: &Cx, signature: &mut Signature| {
            A::lua_types(cx, &mut signature.parameters);
            R::result_types(cx, &mut signature.results);
        };
        self.closure(&ASYNC_FUNCTION, Label { name: name.into(), signature, invoke: None }, starter)
    }

    /// Makes a Lua function of an async Rust one, which takes its arguments as one value or tuple.
    ///
    /// To a script it is an ordinary function, at any depth: in a coroutine, a `sort` comparator
    /// or a metamethod. While the future is pending its whole task waits, and other tasks run.
    /// So it must be called in a task: see [`Cx::spawn`], [`Cx::task`] and [`Cx::call_async`].
    /// Cancelling the task drops the future.
    pub fn async_function<A, R, F>(
        &mut self,
        name: &str,
        function: impl Fn(AsyncCx, A) -> F + Send + Sync + 'static,
    ) -> Result<Function>
    where
        A: FromLuaMulti,
        R: HostReturn,
        F: Future<Output = Result<R>> + Send + 'static,
    {
        self.async_host_function(name, function)
    }

    /// Makes an [async function](Cx::async_function) and stores it in the global variable `name`.
    ///
    /// ```
    /// # use ciranda::{Function, Lua};
    /// # async fn download(url: &str) -> String { format!("<{url}>") }
    /// let mut lua = Lua::new()?;
    /// lua.define_async("fetch", |mut cx, (url, then): (String, Function)| async move {
    ///     let body = download(&url).await;
    ///     cx.call::<String>(&then, body).await
    /// })?;
    /// let main = lua.load("main.lua", "return fetch('home', string.upper)")?;
    /// let call = lua.spawn::<String>(&main, ())?;
    /// assert_eq!(lua.block_on(call)?, "<HOME>");
    /// # Ok::<(), ciranda::Error>(())
    /// ```
    pub fn define_async<A, R, F>(
        &mut self,
        name: &str,
        function: impl Fn(AsyncCx, A) -> F + Send + Sync + 'static,
    ) -> Result<()>
    where
        A: FromLuaMulti,
        R: HostReturn,
        F: Future<Output = Result<R>> + Send + 'static,
    {
        let function = self.async_function(name, function)?;
        self.set(name, function)
    }
}
