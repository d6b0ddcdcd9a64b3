//! The parameters and results that a host function may have.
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

    /// Whether [`Argument::hold_directly`] takes the usual values of this type.
    const IS_DIRECT: bool = false;

    /// As [`Argument::hold`], for a value that needs nothing of the VM and that `pass` will take.
    #[inline(always)]
    fn hold_directly(_: &Cx, _: Raw) -> Option<Self::Held> {
        None
    }
}

pub struct Owned;
pub struct Text;
pub struct Object;

macro_rules! owned {
    ($type:ty $(, $item:item)*) => {
        #[diagnostic::do_not_recommend]
        impl<T: FromLua> Argument<Owned> for $type {
            type Held = Option<Self>;
            type Passed<'a> = Self;

            $($item)*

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
owned!(
    T,
    const IS_DIRECT: bool = T::IS_SCALAR;,
    #[inline(always)]
    fn hold_directly(_: &Cx, raw: Raw) -> Option<Option<T>> {
        T::from_scalar(raw, Token).map(Some)
    }
);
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

            const IS_DIRECT: bool = true;

            #[inline(always)]
            fn hold_directly(cx: &Cx, raw: Raw) -> Option<Self::Held> {
                Borrow::of_unborrowed(cx.state(), raw)
            }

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

    #[doc(hidden)]
    const IS_DIRECT: bool = false;

    /// What a caller that wants one result gets, if that needs no `Cx`.
    #[doc(hidden)]
    #[inline(always)]
    fn as_direct_result(&self, _: Token) -> Option<Raw> {
        None
    }
}

#[diagnostic::do_not_recommend]
impl<T: IntoLuaMulti> HostReturn for T {
    const IS_DIRECT: bool = T::HAS_SCALAR_RESULT;

    #[inline(always)]
    fn as_direct_result(&self, _: Token) -> Option<Raw> {
        self.as_result(Token)
    }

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
