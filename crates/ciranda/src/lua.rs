//! The owners of a VM: [`Lua`], which can move between threads, and [`LocalLua`].
//!
//! The two differ only in what they let in. A [`Cx`] puts nothing in the VM that is tied to a
//! thread; only the methods of `LocalLua` do, and no `LocalLua` that a host has had becomes a `Lua`.

#![allow(unsafe_code)]

use std::fmt;
use std::ops::{Deref, DerefMut};
use std::ptr::NonNull;

use ciranda_scheduler::Driver;
use ciranda_vm::Vm;

use crate::cx::{CxInner, deref_to_cx};
use crate::host::class::Local;
use crate::state::State;
use crate::{
    AsyncCx, Builder, Class, Cx, FromLuaMulti, Function, HostFn, HostReturn, IntoLuaMulti, Result,
    panics,
};

/// The fuel for `__close` handlers and finalisers when a sandboxed state is dropped.
const DROP_FUEL: u64 = 500_000;

/// A Lua state that stays on its thread. Its own methods accept closures, futures and userdata
/// that are not `Send`, such as those that hold an `Rc`. In all else it is like [`Lua`].
///
/// ```
/// # use ciranda::{Cx, LocalLua};
/// # use std::{cell::Cell, rc::Rc};
/// let clicks = Rc::new(Cell::new(0));
/// let counter = clicks.clone();
/// let mut lua = LocalLua::new()?;
/// lua.define("click", move |_: &mut Cx| Ok(counter.update(|n| n + 1)))?;
/// lua.eval::<()>("click() click()")?;
/// assert_eq!(clicks.get(), 2);
/// # Ok::<(), ciranda::Error>(())
/// ```
pub struct LocalLua {
    record: CxInner,
    vm: NonNull<Vm>,
}

deref_to_cx!(LocalLua);

impl LocalLua {
    /// A state with all the standard libraries and no limits. See also [`Builder::build_local`].
    pub fn new() -> Result<Self> {
        Builder::default().build_local()
    }

    pub(crate) fn owning(vm: Box<Vm>) -> Self {
        let state = NonNull::from(&**State::of(&vm));
        let vm = NonNull::from(Box::leak(vm));
        // SAFETY: the state is the VM's, and the VM is this value's alone until it is dropped.
        Self { record: unsafe { CxInner::outermost(vm, state) }, vm }
    }

    /// The VM and its state, for entries that take turns with each other.
    pub(crate) fn pointers(&self) -> (NonNull<Vm>, NonNull<State>) {
        (self.vm, self.state().into())
    }

    /// As [`Cx::function`], for any closure.
    pub fn function<P>(&mut self, name: &str, function: impl HostFn<P>) -> Result<Function> {
        self.host_function(name, function)
    }

    /// As [`Cx::define`], for any closure.
    pub fn define<P>(&mut self, name: &str, function: impl HostFn<P>) -> Result<()> {
        let function = self.function(name, function)?;
        self.set(name, function)
    }

    /// As [`Cx::async_function`], for any closure and future.
    pub fn async_function<
        A: FromLuaMulti,
        R: HostReturn,
        F: Future<Output = Result<R>> + 'static,
    >(
        &mut self,
        name: &str,
        function: impl Fn(AsyncCx, A) -> F + 'static,
    ) -> Result<Function> {
        self.async_host_function(name, function)
    }

    /// As [`Cx::define_async`], for any closure and future.
    pub fn define_async<A: FromLuaMulti, R: HostReturn, F: Future<Output = Result<R>> + 'static>(
        &mut self,
        name: &str,
        function: impl Fn(AsyncCx, A) -> F + 'static,
    ) -> Result<()> {
        let function = self.async_function(name, function)?;
        self.set(name, function)
    }

    /// As [`Cx::class`], for any type and closures.
    pub fn class<T: 'static>(&mut self, name: &str) -> Class<'_, T, Local> {
        Class::new(self, name)
    }

    /// As [`Lua::close`].
    pub fn close(mut self) {
        self.shut_down();
    }

    fn shut_down(&mut self) {
        self.shut_down_tasks();
        self.vm().close();
        self.state().closed.set(true);
        panics::resume();
    }
}

impl Drop for LocalLua {
    fn drop(&mut self) {
        /// Frees the VM even if a finaliser's host function panics.
        struct Free<'a>(&'a mut LocalLua);
        impl Drop for Free<'_> {
            fn drop(&mut self) {
                self.0.state().inbox.close();
                // SAFETY: the pointer is from `Box::leak`, and its owner is being dropped.
                drop(unsafe { Box::from_raw(self.0.vm.as_ptr()) });
            }
        }
        let Free(lua) = &mut Free(self);
        if lua.state().closed.get() {
            return;
        }
        if lua.state().sandboxed.get() {
            lua.set_timeout(None);
            lua.set_fuel_limit(Some(DROP_FUEL));
        }
        lua.shut_down();
    }
}

/// A Lua state: a VM with its globals and libraries. It dereferences to [`Cx`], which has most of
/// the methods.
///
/// Dropping it cancels its tasks and runs its finalisers. If the host has ever restricted its
/// libraries, set a limit or taken an interrupt handle, those get a small fixed amount of fuel.
/// Rust destructors always run. The drop blocks for `__close` handlers that wait, up to the
/// [cleanup timeout](Cx::set_cleanup_timeout).
#[derive(Debug)]
pub struct Lua(LocalLua);

// SAFETY: everything that a `Cx` lets into the VM is `Send`, and the VM's own pointers and `Rc`s
// lead only to other parts of it, which move together.
unsafe impl Send for Lua {}

impl Lua {
    /// A state with all the standard libraries and no limits.
    pub fn new() -> Result<Self> {
        Self::builder().build()
    }

    /// Starts to describe a state: its libraries, limits and services.
    pub fn builder() -> Builder {
        Builder::default()
    }

    /// Wraps a state that no host has had yet.
    pub(crate) fn from_fresh(lua: LocalLua) -> Self {
        Self(lua)
    }

    pub(crate) fn pointers(&self) -> (NonNull<Vm>, NonNull<State>) {
        self.0.pointers()
    }

    /// Drops the state, running `__close` handlers and finalisers within the host's own limits
    /// rather than on the fixed fuel of a sandbox.
    pub fn close(self) {
        self.0.close();
    }

    /// As [`Cx::run`], but the future is `Send` if `future` is.
    pub async fn run<F: Future>(&mut self, future: F) -> F::Output {
        let (mut future, mut driver) = (std::pin::pin!(future), Driver::default());
        std::future::poll_fn(move |task| self.poll_driver(&mut driver, future.as_mut(), task)).await
    }

    /// As [`Cx::call_async`], but the future is `Send` if `args` is.
    pub async fn call_async<R: FromLuaMulti + Send + 'static>(
        &mut self,
        function: &Function,
        args: impl IntoLuaMulti,
    ) -> Result<R> {
        let call = self.spawn(function, args)?;
        self.run(call).await
    }
}

impl Deref for Lua {
    type Target = Cx;

    #[inline]
    fn deref(&self) -> &Cx {
        &self.0
    }
}

impl DerefMut for Lua {
    #[inline]
    fn deref_mut(&mut self) -> &mut Cx {
        &mut self.0
    }
}
