//! Host functions: Rust closures behind the VM's protocol for native functions.
//!
//! Each is an opaque native closure, whose upvalues hold its [`Body`] and its [`Label`]. Each type
//! of Rust closure has a `Native` of its own, so the interpreter calls straight into its code. One
//! that takes and returns only scalars and objects gets a frame only if it uses its `Cx`.

use std::marker::PhantomData;
use std::rc::Rc;

use ciranda_vm::{self as vm, Call, Decision, DirectCall, Kill, Native, Then, Vm};

use crate::host::argument::{Exit, Signature};
use crate::state::State;
use crate::values::convert::Token;
use crate::{Cx, Error, Function, HostFn, Result, Table, panics};

// The upvalues of a host function.
const BODY: usize = 0;
const LABEL: usize = 1;

/// The host's closure.
pub(crate) struct Body<F> {
    pub closure: F,
    pub state: Rc<State>,
}

/// What is known of a host function without knowing the type of its closure.
pub(crate) struct Label {
    pub name: Box<str>,
    pub signature: fn(&Cx, &mut Signature),
    /// Runs it in another function's frame. An async function needs its own.
    pub invoke: Option<fn(&mut Call, Upvalues) -> vm::Result<Decision>>,
}

/// The upvalues of a host function that something roots.
#[derive(Clone, Copy)]
pub(crate) enum Upvalues {
    /// Those of the function whose frame is running.
    Own,
    Of(vm::Function),
}

impl Upvalues {
    #[inline(always)]
    fn get(self, call: &Call, index: usize) -> vm::Userdata {
        let upvalue = match self {
            Self::Own => call.upvalue(index),
            Self::Of(function) => function.native_upvalue(index).into(),
        };
        upvalue.as_userdata().expect("no script can change a host function's upvalues")
    }

    /// The userdata that holds the [`Body`].
    #[inline(always)]
    pub(crate) fn body(self, call: &Call) -> vm::Userdata {
        self.get(call, BODY)
    }

    pub(crate) fn name(self, call: &Call) -> Box<str> {
        self.get(call, LABEL).get::<Label>().expect("made by `Cx::closure`").name.clone()
    }
}

impl Label {
    /// Reads the label of `function`, if it is a host function.
    #[inline]
    pub(crate) fn read<T>(function: vm::Function, read: impl FnOnce(&Self) -> T) -> Option<T> {
        function.native_upvalue(LABEL)?.as_userdata()?.get().map(read)
    }
}

struct NativeOf<P, F>(PhantomData<(P, F)>);

impl<P, F: HostFn<P>> NativeOf<P, F> {
    const PLAIN: Native = Native::new("?", |call| Self::invoke(call, Upvalues::Own)).opaque();
    const NATIVE: &'static Native = match F::IS_DIRECT {
        true => &Self::PLAIN.with_direct_call(Self::run_directly),
        false => &Self::PLAIN,
    };

    /// For a closure that ignores its `Cx`, nothing is left of this but the closure and its checks.
    #[allow(unsafe_code)]
    fn run_directly(vm: &mut Vm, call: DirectCall) -> vm::Result<Decision> {
        // SAFETY: only `Cx::closure` makes a function of this native, and as that is opaque no
        // script can change its upvalues.
        let holder = unsafe { call.first_upvalue() };
        // SAFETY: as above. `Cx::described_host_function` has given it a closure of this type.
        let body: &Body<F> = unsafe { holder.get().unwrap_unchecked() };
        let (outcome, has_frame) = Cx::direct(
            vm,
            &body.state,
            call,
            #[inline(always)]
            |cx| {
                panics::contain(
                    #[inline(always)]
                    || body.closure.invoke_directly(cx, call, Token),
                )
            },
        );
        match outcome {
            Some(Some(Ok(Exit::Scalar(result)))) if !has_frame && !vm.has_ticked() => {
                call.finish(result)
            }
            Some(None) => Self::run_with_frame(vm, call),
            outcome => finish_with_frame(vm, call, has_frame, &body.state, outcome.flatten()),
        }
    }

    #[cold]
    #[inline(never)]
    fn run_with_frame(vm: &mut Vm, call: DirectCall) -> vm::Result<Decision> {
        call.open_frame(vm);
        Self::invoke(call.with_frame(vm), Upvalues::Own)
    }

    /// With only this copy of it, the optimiser merges in the code that catches panics.
    #[inline(never)]
    fn invoke(call: &mut Call, upvalues: Upvalues) -> vm::Result<Decision> {
        let holder = upvalues.body(call);
        let body: &Body<F> = holder.get().expect("made by `Cx::host_function`");
        let exit = body.run(call, upvalues, |cx| body.closure.invoke(cx, Token))?;
        finish(call, exit)
    }
}

/// Ends a direct call as any other ends. `outcome` is `None` after a panic.
#[inline(never)]
fn finish_with_frame(
    vm: &mut Vm,
    direct: DirectCall,
    has_frame: bool,
    state: &State,
    outcome: Option<Result<Exit>>,
) -> vm::Result<Decision> {
    if !has_frame {
        direct.open_frame(vm);
    }
    let call = direct.with_frame(vm);
    Cx::nested(call, state, Cx::release_roots);
    let exit = conclude(call, Upvalues::Own, state, outcome)?;
    finish(call, exit)
}

#[inline(always)]
pub(crate) fn finish(call: &mut Call, exit: Exit) -> vm::Result<Decision> {
    match exit {
        Exit::Return(count) => call.ret_last(count),
        Exit::Scalar(value) => call.ret1(value),
        Exit::Yield(first) => {
            call.commit();
            call.yield_from(first, Then::RETURN)
        }
    }
}

impl<F> Body<F> {
    /// Runs the host's code for `call`, turning its error or panic into the VM's.
    #[inline(always)]
    pub(crate) fn run<T>(
        &self,
        call: &mut Call,
        upvalues: Upvalues,
        code: impl FnOnce(&mut Cx) -> Result<T>,
    ) -> vm::Result<T> {
        let outcome = panics::contain(|| {
            Cx::nested(call, &self.state, |cx| {
                let result = code(cx);
                cx.release_roots();
                result
            })
        });
        conclude(call, upvalues, &self.state, outcome)
    }
}

#[inline(always)]
fn conclude<T>(
    call: &mut Call,
    upvalues: Upvalues,
    state: &State,
    outcome: Option<Result<T>>,
) -> vm::Result<T> {
    call.after_host_call();
    match outcome {
        Some(Ok(value)) => Ok(value),
        Some(Err(error)) => Err(fail(call, upvalues, state, error)),
        None => Err(vm::Error::kill(Kill::Host)),
    }
}

#[cold]
fn fail(call: &mut Call, upvalues: Upvalues, state: &State, error: Error) -> vm::Error {
    call.commit();
    match error.0.argument.filter(|_| error.0.fields.is_none()) {
        Some(position) => call.arg_error_in(&upvalues.name(call), position, error.message()),
        None => panics::contain(|| Cx::nested(call, state, |cx| cx.raise(error)))
            .unwrap_or_else(|| vm::Error::kill(Kill::Host)),
    }
}

impl Cx {
    /// Makes a host function of `native`, which knows the type of `closure`.
    pub(crate) fn closure<F: 'static>(
        &mut self,
        native: &'static Native,
        label: Label,
        closure: F,
    ) -> Result<Function> {
        let state = State::of(self.vm()).clone();
        let body = self.new_userdata(Body { closure, state }, 0)?;
        self.labelled(native, label, body)
    }

    fn labelled(
        &mut self,
        native: &'static Native,
        label: Label,
        body: vm::Userdata,
    ) -> Result<Function> {
        self.scoped(|cx| {
            cx.push(body)?;
            let label = cx.new_userdata(label, 0)?;
            cx.push(label)?;
            let function =
                cx.attempt(|vm| vm.native_closure(native, &[body.into(), label.into()]))?;
            Ok(Function::rooted(cx, function))
        })
    }

    /// As [`Cx::function`]. The caller has checked that `function` may go wherever the VM goes.
    pub(crate) fn host_function<P, F: HostFn<P>>(
        &mut self,
        name: &str,
        function: F,
    ) -> Result<Function> {
        self.described_host_function(name, function, F::signature)
    }

    /// As [`Cx::host_function`], for a wrapper that does not know its own signature.
    pub(crate) fn described_host_function<P, F: HostFn<P>>(
        &mut self,
        name: &str,
        function: F,
        signature: fn(&Cx, &mut Signature),
    ) -> Result<Function> {
        let invoke = Some(NativeOf::<P, F>::invoke as _);
        let label = Label { name: name.into(), signature, invoke };
        self.closure(NativeOf::<P, F>::NATIVE, label, function)
    }

    /// Makes a Lua function of a Rust one. See [`HostFn`] for the types that it may take.
    ///
    /// Messages call it `name` when the script has given it no other. If it panics, the script is
    /// killed and the panic goes on from the host's call into Lua.
    ///
    /// A handle that the closure captures keeps its value alive for as long as the function lives.
    /// Give it a value that may lead back to the function with [`Function::bind`] instead.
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

impl Table {
    /// Makes a [function](Cx::function) and stores it in the field `name`. See [`Cx::module`].
    pub fn define<P>(
        &self,
        cx: &mut Cx,
        name: &str,
        function: impl HostFn<P> + Send + Sync,
    ) -> Result<()> {
        let function = cx.function(name, function)?;
        self.set(cx, name, function)
    }
}
