//! Limits and data for one call, and for the tasks that it starts.

use std::any::{Any, type_name};
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use ciranda_vm::CallContext;

use crate::{Cx, Error, Result};

/// Limits and data for one call or task. See [`Cx::with_options`].
#[derive(Clone, Default)]
#[must_use]
pub struct CallOptions {
    fuel: Option<u64>,
    timeout: Option<Duration>,
    data: Vec<Arc<dyn Any + Send + Sync>>,
}

impl CallOptions {
    /// No limits and no data.
    pub fn new() -> Self {
        Self::default()
    }

    /// Limits the call to this much [fuel](Cx::set_fuel_limit).
    pub fn fuel(self, fuel: u64) -> Self {
        Self { fuel: Some(fuel), ..self }
    }

    /// Gives the call a deadline this long after it is made. Time spent waiting counts.
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout: Some(timeout), ..self }
    }

    /// Adds a value that host functions find by its type, with [`Cx::call_data`].
    pub fn data<T: Send + Sync + 'static>(mut self, value: T) -> Self {
        self.data.push(Arc::new(value));
        self
    }
}

impl fmt::Debug for CallOptions {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = f.debug_struct("CallOptions");
        fields.field("fuel", &self.fuel).field("timeout", &self.timeout).finish_non_exhaustive()
    }
}

impl Cx {
    /// Runs `body` with limits and data of its own, on top of those that apply already.
    ///
    /// They hold for the calls that `body` makes, and for the whole life of the tasks that it
    /// starts and of the tasks that those spawn. All of these share the fuel. When a limit is
    /// reached they end, waiting ones too, and nothing else does: not even the script that called
    /// the running host function.
    ///
    /// ```
    /// # use ciranda::{CallOptions, Cx, ErrorKind, Lua};
    /// struct User(&'static str);
    ///
    /// let mut lua = Lua::new()?;
    /// lua.define("user", |cx: &mut Cx| Ok(cx.call_data::<User>()?.0))?;
    /// let handler = lua.load("handler.lua", "while user() == 'eve' do end; return user()")?;
    /// let mut serve = |name| {
    ///     let options = CallOptions::new().fuel(10_000).data(User(name));
    ///     lua.with_options(&options, |cx| cx.spawn::<String>(&handler, ()))
    /// };
    /// let (eve, ana) = (serve("eve")?, serve("ana")?);
    /// assert_eq!(lua.block_on(ana)?, "ana");
    /// assert_eq!(lua.block_on(eve).unwrap_err().kind(), ErrorKind::Fuel);
    /// # Ok::<(), ciranda::Error>(())
    /// ```
    pub fn with_options<R>(
        &mut self,
        options: &CallOptions,
        body: impl FnOnce(&mut Cx) -> Result<R>,
    ) -> Result<R> {
        let deadline = options.timeout.map(|time| self.state().time.real().saturating_add(time));
        if deadline.is_some() {
            self.watch_time();
        }
        self.state().sandboxed.update(|was| was || deadline.is_some() || options.fuel.is_some());
        let mut context =
            self.vm().call_context().map(|outer| (**outer).clone()).unwrap_or_default();
        CallContext::restrict(&mut context, options.fuel, deadline);
        context.data.extend(options.data.iter().cloned());

        let (context, earlier_kill) = (Arc::new(context), self.vm().current_kill());
        let mut result = self.in_context(Some(context.clone()), body);
        if let Some(kill) = self.vm().current_kill().filter(|_| earlier_kill.is_none())
            && context.explains(kill, self.state().time.real())
        {
            // If a limit further out has been reached too, that strikes again at once.
            self.vm().end_kill();
            if let Err(error) = &mut result {
                error.0.origin = None;
            }
        }
        result
    }

    /// The innermost [data](CallOptions::data) of type `T` of the running call or task. An error if
    /// it has none.
    pub fn call_data<T: 'static>(&self) -> Result<&T> {
        let data = self.vm_ref().call_context().map_or(&[][..], |context| &context.data);
        let missing =
            || Error::runtime(format!("this call has no data of type {}", type_name::<T>()));
        data.iter().rev().find_map(|value| value.downcast_ref()).ok_or_else(missing)
    }

    pub(super) fn in_context<R>(
        &mut self,
        context: Option<Arc<CallContext>>,
        body: impl FnOnce(&mut Cx) -> R,
    ) -> R {
        struct Restore<'a>(&'a mut Cx, Option<Arc<CallContext>>);
        impl Drop for Restore<'_> {
            fn drop(&mut self) {
                self.0.vm().swap_call_context(self.1.take());
            }
        }
        let outer = self.vm().swap_call_context(context);
        body(Restore(self, outer).0)
    }
}
