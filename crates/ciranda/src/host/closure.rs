//! The Rust closures that can be host functions, and how each is called with Lua's values.

use ciranda_vm::DirectCall;

use crate::host::argument::{Argument, Exit, Signature};
use crate::values::convert::Token;
use crate::values::convert::multi::Slots;
use crate::{Cx, HostReturn, Result};

/// A Rust function that Lua can call: `Fn(&mut Cx, A, B, ..) -> Result<R>`.
///
/// It has up to eight parameters after the `Cx`, and a closure must spell out their types:
///
/// - any [`FromLua`](crate::FromLua) type;
/// - `&str` or `&[u8]`, borrowed from the Lua string;
/// - `&T` or `&mut T`, borrowed from a userdata of a [class](Cx::class);
/// - an `Option` of one of those;
/// - a [`Variadic`](crate::Variadic), last.
///
/// `R` is a [`HostReturn`]. `Parameters` is always inferred.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be a host function",
    label = "a parameter or the result is not as the notes say",
    note = "write `|cx: &mut Cx, a: A, b: B| Ok(results)`, with the type of every parameter",
    note = "a parameter is `FromLua`, `&str`, `&[u8]` or a reference to a class; the results are `IntoLuaMulti`"
)]
pub trait HostFn<Parameters>: 'static {
    #[doc(hidden)]
    fn invoke(&self, cx: &mut Cx, _: Token) -> Result<Exit>;

    #[doc(hidden)]
    fn signature(cx: &Cx, signature: &mut Signature);

    /// Whether `invoke_directly` takes its usual calls.
    #[doc(hidden)]
    const IS_DIRECT: bool = false;

    /// As `invoke`, but reaching the VM only if the function does. `None` if it has not been called.
    #[doc(hidden)]
    fn invoke_directly(&self, _: &mut Cx, _: DirectCall, _: Token) -> Option<Result<Exit>> {
        None
    }
}

/// As [`HostFn`], for an `FnMut`, which may also borrow.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be a host function",
    label = "a parameter or the result is not as the notes say",
    note = "write `|cx: &mut Cx, a: A, b: B| Ok(results)`, with the type of every parameter"
)]
pub trait HostFnMut<Parameters> {
    #[doc(hidden)]
    fn invoke(&mut self, cx: &mut Cx, _: Token) -> Result<Exit>;

    #[doc(hidden)]
    fn signature() -> fn(&Cx, &mut Signature);
}

/// Calls `$function` with these values, through the bound that holds for every lifetime.
macro_rules! apply {
    ($function:ident, $cx:ident, $(($argument:ident $value:expr))*) => {{
        #[inline(always)]
        #[allow(clippy::too_many_arguments)]
        fn apply<R, $($argument),*>(
            mut function: impl FnMut(&mut Cx, $($argument),*) -> R,
            cx: &mut Cx,
            $($argument: $argument),*
        ) -> R {
            function(cx, $($argument),*)
        }
        apply::<_, $($argument::Passed<'_>),*>($function, $cx, $($value),*)
    }};
}

/// Converts the arguments, calls `$function` with them, and pushes its results.
macro_rules! invoke {
    ($function:ident, $cx:ident, $(($argument:ident $kind:ident))*) => {{
        let results = {
            let mut slots = Slots::arguments($cx.vm());
            $(
                let $kind = slots.advance();
                let mut $argument = $argument::hold($cx, $kind)?;
            )*
            apply!($function, $cx, $(($argument $argument::pass(&mut $argument, $kind)?))*)?
        };
        results.exit($cx, Token)
    }};
}

macro_rules! host_fns {
    (@one $(($argument:ident $kind:ident))*) => {
        // The first bound lets the compiler infer the parameters. The second is the one that is
        // used: it holds for every lifetime, so the function cannot keep what it borrows.
        #[allow(non_snake_case, unused_mut, unused_variables)]
        impl<Func, R, $($argument, $kind),*> HostFn<(R, $(($argument, $kind),)*)> for Func
        where
            Func: Fn(&mut Cx, $($argument),*) -> Result<R> + 'static,
            Func: for<'a> Fn(&mut Cx, $($argument::Passed<'a>),*) -> Result<R>,
            R: HostReturn,
            $($argument: Argument<$kind>,)*
        {
            #[inline(always)]
            fn invoke(&self, cx: &mut Cx, _: Token) -> Result<Exit> {
                invoke!(self, cx, $(($argument $kind))*)
            }

            const IS_DIRECT: bool = R::IS_DIRECT $(&& $argument::IS_DIRECT)*;

            #[inline(always)]
            fn invoke_directly(&self, cx: &mut Cx, call: DirectCall, _: Token) -> Option<Result<Exit>> {
                let mut positions = 1..;
                $(let mut $argument = $argument::hold_directly(cx, call.arg(positions.next()?))?;)*
                let results = apply!(self, cx, $(($argument $argument::pass(&mut $argument, Slots::NONE).ok()?))*);
                Some(match results {
                    Ok(results) => match results.as_direct_result(Token) {
                        Some(result) => Ok(Exit::Scalar(result)),
                        None => results.exit(cx, Token),
                    },
                    Err(error) => Err(error),
                })
            }

            fn signature(cx: &Cx, signature: &mut Signature) {
                $($argument::lua_types(cx, &mut signature.parameters);)*
                R::result_types(cx, &mut signature.results);
            }
        }

        #[allow(non_snake_case, unused_mut, unused_variables)]
        impl<Func, R, $($argument, $kind),*> HostFnMut<(R, $(($argument, $kind),)*)> for Func
        where
            Func: FnMut(&mut Cx, $($argument),*) -> Result<R>,
            Func: for<'a> FnMut(&mut Cx, $($argument::Passed<'a>),*) -> Result<R>,
            R: HostReturn,
            $($argument: Argument<$kind>,)*
        {
            fn invoke(&mut self, cx: &mut Cx, _: Token) -> Result<Exit> {
                invoke!(self, cx, $(($argument $kind))*)
            }

            fn signature() -> fn(&Cx, &mut Signature) {
                |cx, signature| {
                    $($argument::lua_types(cx, &mut signature.parameters);)*
                    R::result_types(cx, &mut signature.results);
                }
            }
        }
    };
    () => { host_fns!(@one); };
    ($first:tt $($rest:tt)*) => {
        host_fns!(@one $first $($rest)*);
        host_fns!($($rest)*);
    };
}
host_fns!((A KA) (B KB) (C KC) (D KD) (E KE) (F KF) (G KG) (H KH));
