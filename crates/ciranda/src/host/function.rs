//! Host functions: Rust closures behind the VM's protocol for native functions.

use std::rc::Rc;

use ciranda_vm::{self as vm, Call, Kill, Native, Step, Then};

use crate::convert::Token;
use crate::host::argument::{Exit, Signature};
use crate::panics;
use crate::state::State;
use crate::{Cx, Error, Function, HostFn, Result};

/// What the one upvalue of a host function holds.
pub(crate) struct HostFunction<Body> {
    pub body: Body,
    pub state: Rc<State>,
    pub name: Box<str>,
    pub signature: fn(&Cx, &mut Signature),
}

pub(crate) type SyncBody = Box<dyn Fn(&mut Cx) -> Result<Exit>>;

static HOST_FUNCTION: Native = Native::new("?", |call| invoke(call, call.upvalue(0))).opaque();

/// Runs the host function in `holder`, a rooted userdata, on the arguments of `call`.
#[inline]
pub(crate) fn invoke(call: &mut Call, holder: vm::Value) -> vm::Result<Step> {
    let holder = holder.as_userdata().expect("a host function's upvalue is its closure");
    let function: &HostFunction<SyncBody> = holder.get().expect("made by `host_function`");
    call.commit();
    let exit = function.run(call, &function.body)?;
    finish(call, exit)
}

#[inline]
pub(crate) fn finish(call: &mut Call, exit: Exit) -> vm::Result<Step> {
    match exit {
        Exit::Return(first) => call.ret_from(first),
        Exit::Yield(first) => call.yield_from(first, Then::RETURN),
    }
}

impl<Body: 'static> HostFunction<Body> {
    /// Runs the host's code for `call`, turning its error or panic into the VM's.
    #[inline]
    pub(crate) fn run<T>(
        &self,
        call: &mut Call,
        body: impl FnOnce(&mut Cx) -> Result<T>,
    ) -> vm::Result<T> {
        let outcome = panics::contain(|| {
            Cx::nested(call, &self.state, |cx| {
                let result = body(cx);
                cx.release_roots();
                result
            })
        });
        match outcome {
            Some(Ok(value)) => Ok(value),
            Some(Err(error)) => Err(self.fail(call, error)),
            None => Err(vm::Error::kill(Kill::Host)),
        }
    }

    #[cold]
    fn fail(&self, call: &mut Call, error: Error) -> vm::Error {
        match error.0.argument {
            Some(position) => call.arg_error_in(&self.name, position, error.message()),
            None => panics::contain(|| Cx::nested(call, &self.state, |cx| cx.raise(error)))
                .unwrap_or_else(|| vm::Error::kill(Kill::Host)),
        }
    }
}

impl Cx {
    /// Makes a function of `native` whose upvalue holds `body`.
    pub(crate) fn closure<Body: 'static>(
        &mut self,
        native: &'static Native,
        name: &str,
        signature: fn(&Cx, &mut Signature),
        body: Body,
    ) -> Result<Function> {
        let state = State::of(self.vm()).clone();
        let function = HostFunction { body, state, name: name.into(), signature };
        self.scoped(|cx| {
            let holder = cx.new_userdata(function, 0)?;
            cx.push(holder)?;
            let closure = cx.attempt(|vm| vm.native_closure(native, &[holder.into()]))?;
            Ok(Function::rooted(cx, closure))
        })
    }

    /// As [`Cx::function`]. The caller has checked that `function` may go wherever the VM goes.
    pub(crate) fn host_function<P, F: HostFn<P>>(
        &mut self,
        name: &str,
        function: F,
    ) -> Result<Function> {
        let body: SyncBody = Box::new(move |cx| function.invoke(cx, Token));
        self.closure(&HOST_FUNCTION, name, F::signature, body)
    }

    /// Makes a Lua function of a Rust one. See [`HostFn`] for the types that it may take.
    ///
    /// Messages call it `name` when the script has given it no other. If it panics, the script is
    /// killed and the panic goes on from the host's call into Lua.
    ///
    /// A handle that the closure captures keeps its value alive for as long as the function lives,
    /// so a cycle through one is never collected.
    pub fn function<P>(
        &mut self,
        name: &str,
        function: impl HostFn<P> + Send + Sync,
    ) -> Result<Function> {
        self.host_function(name, function)
    }

    /// Makes a [function](Cx::function) and stores it in the global variable `name`.
    ///
    /// ```
    /// # use ciranda::{Cx, Lua};
    /// let mut lua = Lua::new()?;
    /// lua.define("pad", |_: &mut Cx, text: &str, width: usize| Ok(format!("{text:>width$}")))?;
    /// assert_eq!(lua.eval::<String>("pad('x', 3)")?, "  x");
    ///
    /// let error = lua.eval::<String>("pad('x', {})").unwrap_err();
    /// assert_eq!(error.message(), "eval:1: bad argument #2 to 'pad' (number expected, got table)");
    /// # Ok::<(), ciranda::Error>(())
    /// ```
    pub fn define<P>(&mut self, name: &str, function: impl HostFn<P> + Send + Sync) -> Result<()> {
        let function = self.function(name, function)?;
        self.set(name, function)
    }
}
