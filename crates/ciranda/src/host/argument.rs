//! The parameters and results that a host function may have, and the closures made of them.
//!
//! A borrowed parameter points into the heap. Its value stays in the argument slot for the whole
//! call, where `debug` cannot reach it because host functions are opaque.

use ciranda_vm::{Str, Value as Raw};

use crate::values::convert::multi::{Slots, Types};
use crate::values::convert::{Token, not_utf8};
use crate::values::stored::Borrow;
use crate::{Bytes, Cx, FromLua, FromLuaMulti, IntoLuaMulti, Result, Variadic};

/// A type that a host function can take. `Kind` keeps the implementations apart.
#[diagnostic::on_unimplemented(
    message = "a script cannot pass `{Self}` to a host function",
    note = "a parameter is `FromLua`, `&str`, `&[u8]`, a reference to an object of a class, an `Option` of those, or a `Variadic`"
)]
pub trait Argument<Kind> {
    /// What the caller keeps while the function runs.
    type Held;
    /// What the function gets.
    type Passed<'a>;

    fn hold(cx: &mut Cx, slots: Slots) -> Result<Self::Held>;
    fn pass(held: &mut Self::Held, slots: Slots) -> Result<Self::Passed<'_>>;
    fn lua_types(cx: &Cx, types: &mut Types);
}

pub struct Owned;
pub struct Text;
pub struct Object;

macro_rules! owned {
    ($type:ty) => {
        #[diagnostic::do_not_recommend]
        impl<T: FromLua> Argument<Owned> for $type {
            type Held = Option<Self>;
            type Passed<'a> = Self;

            #[inline(always)]
            fn hold(cx: &mut Cx, slots: Slots) -> Result<Self::Held> {
                Self::from_slots(cx, slots).map(Some)
            }

            #[inline(always)]
            fn pass(held: &mut Self::Held, _: Slots) -> Result<Self> {
                Ok(held.take().expect("an argument is passed once"))
            }

            fn lua_types(cx: &Cx, types: &mut Types) {
                <Self as FromLuaMulti>::lua_types(cx, types);
            }
        }
    };
}
owned!(T);
owned!(Variadic<T>);

impl Argument<Text> for &[u8] {
    type Held = Str;
    type Passed<'a> = &'a [u8];

    #[inline]
    fn hold(cx: &mut Cx, slots: Slots) -> Result<Str> {
        #[cold]
        fn coerce(cx: &mut Cx, slots: Slots) -> Result<Str> {
            let digits = Bytes::from_slots(cx, slots)?;
            let text = cx.allocate(|vm| vm.string(&digits))?;
            cx.vm().set_slot(slots.position(), text.into());
            Ok(text)
        }
        slots.first(cx).as_str().map_or_else(|| coerce(cx, slots), Ok)
    }

    #[inline]
    fn pass(held: &mut Str, _: Slots) -> Result<&[u8]> {
        Ok(held.as_bytes())
    }

    fn lua_types(_: &Cx, types: &mut Types) {
        types.fixed.push("string".into());
    }
}

impl Argument<Text> for &str {
    type Held = Str;
    type Passed<'a> = &'a str;

    #[inline]
    fn hold(cx: &mut Cx, slots: Slots) -> Result<Str> {
        <&[u8] as Argument<Text>>::hold(cx, slots)
    }

    #[inline]
    fn pass(held: &mut Str, slots: Slots) -> Result<&str> {
        str::from_utf8(held.as_bytes()).map_err(|_| slots.blame(not_utf8()))
    }

    fn lua_types(_: &Cx, types: &mut Types) {
        types.fixed.push("string".into());
    }
}

macro_rules! object {
    ($type:ty, $passed:ty, $exclusive:literal, $get:ident) => {
        impl<T: 'static> Argument<Object> for $type {
            type Held = Borrow<T, $exclusive>;
            type Passed<'a> = $passed;

            #[inline(always)]
            fn hold(cx: &mut Cx, slots: Slots) -> Result<Self::Held> {
                Borrow::of_argument(cx, slots).map_err(|error| slots.blame(error))
            }

            #[inline(always)]
            fn pass(held: &mut Self::Held, _: Slots) -> Result<Self::Passed<'_>> {
                Ok(held.$get())
            }

            fn lua_types(cx: &Cx, types: &mut Types) {
                types.fixed.push(cx.class_name::<T>());
            }
        }
    };
}
object!(&T, &'a T, false, get);
object!(&mut T, &'a mut T, true, get_mut);

macro_rules! optional {
    ($kind:ident, $type:ty $(, $param:ident)?) => {
        impl<'x $(, $param: 'static)?> Argument<$kind> for Option<$type> {
            type Held = Option<<$type as Argument<$kind>>::Held>;
            type Passed<'a> = Option<<$type as Argument<$kind>>::Passed<'a>>;

            fn hold(cx: &mut Cx, slots: Slots) -> Result<Self::Held> {
                let is_given = !slots.first(cx).is_nil();
                is_given.then(|| <$type as Argument<$kind>>::hold(cx, slots)).transpose()
            }

            fn pass(held: &mut Self::Held, slots: Slots) -> Result<Self::Passed<'_>> {
                held.as_mut().map(|held| <$type as Argument<$kind>>::pass(held, slots)).transpose()
            }

            fn lua_types(cx: &Cx, types: &mut Types) {
                <$type as Argument<$kind>>::lua_types(cx, types);
                types.fixed.last_mut().into_iter().for_each(|name| name.push('?'));
            }
        }
    };
}
optional!(Text, &'x str);
optional!(Text, &'x [u8]);
optional!(Object, &'x T, T);
optional!(Object, &'x mut T, T);

/// Returned by a host function to yield these values, as `coroutine.yield` does.
///
/// The values of the next resume become the function's results.
///
/// ```
/// # use ciranda::{Cx, Lua, Yield};
/// let mut lua = Lua::new()?;
/// lua.define("ask", |_: &mut Cx, question: String| Ok(Yield(question)))?;
/// let answer: i64 = lua.eval(r#"
///     local quiz = coroutine.wrap(function() return ask("6 * 7?") + 0 end)
///     assert(quiz() == "6 * 7?")
///     return quiz(42)
/// "#)?;
/// assert_eq!(answer, 42);
/// # Ok::<(), ciranda::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Yield<T>(pub T);

/// How a host function ends.
#[derive(Clone, Copy)]
pub enum Exit {
    /// With this many values, in its last slots.
    Return(usize),
    /// With this one value, which needs no rooting.
    Scalar(Raw),
    /// With the values from this slot on.
    Yield(usize),
}

/// What a host function can return inside `Ok`: any [`IntoLuaMulti`], or a [`Yield`] of one.
#[diagnostic::on_unimplemented(
    message = "a host function cannot return `{Self}` to a script",
    note = "return an `IntoLua` value, a tuple of them, a `Variadic` or a `Yield`"
)]
pub trait HostReturn {
    #[doc(hidden)]
    fn exit(self, cx: &mut Cx, _: Token) -> Result<Exit>;

    #[doc(hidden)]
    fn result_types(cx: &Cx, types: &mut Types);
}

#[diagnostic::do_not_recommend]
impl<T: IntoLuaMulti> HostReturn for T {
    #[inline(always)]
    fn exit(self, cx: &mut Cx, _: Token) -> Result<Exit> {
        if let Some(value) = self.as_one_scalar(Token) {
            return Ok(Exit::Scalar(value));
        }
        let before = cx.vm().top();
        self.push_all(cx, Token).map(|()| Exit::Return(cx.vm().top() - before))
    }

    fn result_types(cx: &Cx, types: &mut Types) {
        T::lua_types(cx, types);
    }
}

impl<T: IntoLuaMulti> HostReturn for Yield<T> {
    fn exit(self, cx: &mut Cx, _: Token) -> Result<Exit> {
        let first = cx.vm().top() + 1;
        self.0.push_all(cx, Token).map(|()| Exit::Yield(first))
    }

    fn result_types(_: &Cx, types: &mut Types) {
        types.rest = Some("any".into());
    }
}

/// The LuaLS types of a function's parameters and results.
#[derive(Default)]
pub struct Signature {
    pub(crate) parameters: Types,
    pub(crate) results: Types,
}

/// A Rust function that Lua can call: `Fn(&mut Cx, A, B, ..) -> Result<R>`.
///
/// It has up to eight parameters after the `Cx`, and a closure must spell out their types:
///
/// - any [`FromLua`] type;
/// - `&str` or `&[u8]`, borrowed from the Lua string;
/// - `&T` or `&mut T`, borrowed from a userdata of a [class](Cx::class);
/// - an `Option` of one of those;
/// - a [`Variadic`], last.
///
/// `R` is a [`HostReturn`]. `Parameters` is always inferred.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be a host function",
    note = "write `|cx: &mut Cx, a: A, b: B| Ok(results)`, with the type of every parameter",
    note = "a parameter is `FromLua`, `&str`, `&[u8]` or a reference to a class; the results are `IntoLuaMulti`"
)]
pub trait HostFn<Parameters>: 'static {
    #[doc(hidden)]
    fn invoke(&self, cx: &mut Cx, _: Token) -> Result<Exit>;

    #[doc(hidden)]
    fn signature(cx: &Cx, signature: &mut Signature);
}

/// As [`HostFn`], for an `FnMut`, which may also borrow.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be a host function",
    note = "write `|cx: &mut Cx, a: A, b: B| Ok(results)`, with the type of every parameter"
)]
pub trait HostFnMut<Parameters> {
    #[doc(hidden)]
    fn invoke(&mut self, cx: &mut Cx, _: Token) -> Result<Exit>;

    #[doc(hidden)]
    fn signature() -> fn(&Cx, &mut Signature);
}

/// Converts the arguments, calls `$function` with them, and pushes its results.
macro_rules! invoke {
    ($function:ident, $cx:ident, $(($argument:ident $kind:ident))*) => {{
        #[inline(always)]
        #[allow(clippy::too_many_arguments)]
        fn apply<R, $($argument),*>(
            mut function: impl FnMut(&mut Cx, $($argument),*) -> R,
            cx: &mut Cx,
            $($argument: $argument),*
        ) -> R {
            function(cx, $($argument),*)
        }
        let results = {
            let mut slots = Slots::arguments($cx.vm());
            $(
                let $kind = slots.advance();
                let mut $argument = $argument::hold($cx, $kind)?;
            )*
            apply::<_, $($argument::Passed<'_>),*>(
                $function,
                $cx,
                $($argument::pass(&mut $argument, $kind)?),*
            )?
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
