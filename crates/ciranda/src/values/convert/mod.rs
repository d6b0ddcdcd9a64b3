//! Conversions of single values between Rust and Lua.
//!
//! The hidden methods work on the VM's own values, so that numbers and strings need no [`Value`].
//! They take a [`Token`], which no other crate can make or name.
//!
//! 1. The result of `into_raw` is not rooted.
//! 2. The argument of `from_raw` need not be rooted: the method roots it before any safe point.

mod collections;
pub(crate) mod copying;
pub(crate) mod multi;
pub(crate) mod outline;
#[cfg(feature = "serde")]
pub(crate) mod serde;
mod standard;

use std::borrow::Cow;

use ciranda_number::{Number, NumberText};
use ciranda_vm::Value as Raw;

use crate::{Bytes, Cx, Error, Result, Value};

/// Keeps a trait's hidden methods to this crate.
pub struct Token;

/// A Rust value that can become one Lua value.
///
/// | Rust | Lua |
/// |---|---|
/// | `bool` | boolean |
/// | integers | integer; an error if it does not fit in 64 signed bits |
/// | `f32`, `f64` | float |
/// | `&str`, `String`, `char`, `&[u8]`, [`Bytes`] | string |
/// | `&Path`, `PathBuf`, `&OsStr`, `OsString` | string; outside Unix, an error unless it is UTF-8 |
/// | `Option<T>` | `nil` or the value |
/// | [`Either<L, R>`](crate::Either) | whichever it holds; from Lua, the first that fits |
/// | `HashSet`, `BTreeSet` | a new table with `true` at each key; from Lua, also a list |
/// | `Vec<T>`, `[T; N]` | a new list |
/// | `HashMap`, `BTreeMap` | a new table |
/// | [`Instance<T>`](crate::Instance) | a new userdata |
/// | [`Value`] and the handles, or references to them | that value |
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot become a Lua value",
    note = "derive `IntoLua` to copy it into a table or `UserData` to make it an object, or wrap it in `Serde` or `Instance`"
)]
pub trait IntoLua: Sized {
    /// Its type in the [definitions](Cx::definitions) for the Lua language server.
    const LUA_TYPE: &'static str = "any";

    /// Performs the conversion.
    fn into_lua(self, cx: &mut Cx) -> Result<Value>;

    #[doc(hidden)]
    fn into_raw(self, cx: &mut Cx, _: Token) -> Result<Raw> {
        self.into_lua(cx)?.raw(cx)
    }

    /// The text of a string, with which a field can be found before any Lua string is made.
    #[doc(hidden)]
    #[inline]
    fn as_name(&self, _: Token) -> Option<&str> {
        None
    }

    /// Whether `as_scalar` gives nearly every value of this type.
    #[doc(hidden)]
    const IS_SCALAR: bool = false;

    /// The result of `into_raw`, if that is a number or a boolean.
    #[doc(hidden)]
    #[inline]
    fn as_scalar(&self, _: Token) -> Option<Raw> {
        None
    }

    #[doc(hidden)]
    fn lua_type(_: &Cx, _: Token) -> String {
        Self::LUA_TYPE.into()
    }
}

/// A Rust value that can be made from one Lua value.
///
/// The owned types listed under [`IntoLua`] implement it. Strings and numbers convert into each
/// other as they do for Lua's own functions. A conversion that would lose something is an error:
/// `1.5` or `300` as a `u8`, `2^53 + 1` as an `f64`, a string that is not UTF-8 as a `String`.
/// An `f32` takes the nearest value to any float within its range. A `bool` takes `true`, `false`
/// or `nil`. Lists and maps are read without metamethods, so a proxy for one is an error. A list may have holes, but no key that is
/// not a positive integer, other than the `n` of `table.pack`.
///
/// ```
/// use ciranda::{Cx, FromLua, Lua, Result, Table, Value};
///
/// struct Point { x: f64, y: f64 }
///
/// impl FromLua for Point {
///     fn from_lua(value: Value, cx: &mut Cx) -> Result<Self> {
///         let table = Table::from_lua(value, cx)?;
///         Ok(Point { x: table.get(cx, "x")?, y: table.get(cx, "y")? })
///     }
/// }
///
/// let point: Point = Lua::new()?.eval("{ x = 3, y = 4 }")?;
/// assert_eq!(point.x.hypot(point.y), 5.0);
/// # Ok::<(), ciranda::Error>(())
/// ```
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be made from a Lua value",
    note = "derive `FromLua` to copy it from a table, or wrap it in `Serde`; borrow an object of a class as `&{Self}`"
)]
pub trait FromLua: Sized {
    /// Its type in the [definitions](Cx::definitions) for the Lua language server.
    const LUA_TYPE: &'static str = "any";

    /// Performs the conversion.
    fn from_lua(value: Value, cx: &mut Cx) -> Result<Self>;

    #[doc(hidden)]
    fn from_raw(raw: Raw, cx: &mut Cx, _: Token) -> Result<Self> {
        Self::from_lua(Value::from_raw(raw, cx, Token)?, cx)
    }

    /// Whether `from_scalar` takes the usual values of this type.
    #[doc(hidden)]
    const IS_SCALAR: bool = false;

    /// The result of `from_raw`, in the common cases that need no `Cx` and cannot fail.
    #[doc(hidden)]
    #[inline(always)]
    fn from_scalar(_: Raw, _: Token) -> Option<Self> {
        None
    }

    #[doc(hidden)]
    fn lua_type(_: &Cx, _: Token) -> String {
        Self::LUA_TYPE.into()
    }
}

/// Implements [`IntoLua`] from the name of the type in LuaLS and the body of `into_raw`.
macro_rules! into_lua {
    (<$([$($generics:tt)*])?> $type:ty, |$names:pat_param| $name:expr, |$this:ident, $cx:ident| $body:expr $(, $item:item)*) => {
        #[diagnostic::do_not_recommend]
        impl<$($($generics)*)?> crate::IntoLua for $type {
            $($item)*

            fn into_lua(self, cx: &mut Cx) -> Result<crate::Value> {
                let raw = self.into_raw(cx, crate::values::convert::Token)?;
                Ok(crate::Value::of(cx, raw))
            }

            #[inline]
            fn into_raw(self, cx: &mut Cx, _: crate::values::convert::Token) -> Result<ciranda_vm::Value> {
                let ($this, $cx) = (self, cx);
                $body
            }

            fn lua_type($names: &Cx, _: crate::values::convert::Token) -> String {
                $name
            }
        }
    };
}

/// Implements [`FromLua`] from the name of the type in LuaLS and the body of `from_raw`.
macro_rules! from_lua {
    (<$([$($generics:tt)*])?> $type:ty, |$names:pat_param| $name:expr, |$raw:ident, $cx:ident| $body:expr $(, $item:item)*) => {
        #[diagnostic::do_not_recommend]
        impl<$($($generics)*)?> crate::FromLua for $type {
            $($item)*

            fn from_lua(value: crate::Value, cx: &mut Cx) -> Result<Self> {
                <Self as crate::FromLua>::from_raw(value.raw(cx)?, cx, crate::values::convert::Token)
            }

            #[inline]
            fn from_raw($raw: ciranda_vm::Value, $cx: &mut Cx, _: crate::values::convert::Token) -> Result<Self> {
                $body
            }

            fn lua_type($names: &Cx, _: crate::values::convert::Token) -> String {
                $name
            }
        }
    };
}
pub(crate) use {from_lua, into_lua};

into_lua!(<> Value, |_| "any".into(), |value, cx| value.raw(cx));
into_lua!(<> &Value, |_| "any".into(), |value, cx| value.raw(cx));
from_lua!(<> Value, |_| "any".into(), |raw, cx| {
    if let Some(text) = raw.as_str() {
        cx.count_copied(text.len())?;
    }
    Ok(Value::of(cx, raw))
});

into_lua!(<> bool, |_| "boolean".into(), |value, _cx| Ok(value.into()),
    const IS_SCALAR: bool = true;,
    #[inline(always)] fn as_scalar(&self, _: Token) -> Option<Raw> {
        Some((*self).into())
    }
);
from_lua!(<> bool, |_| "boolean".into(), |raw, cx| {
    if raw.is_truthy() && !raw.raw_equals(Raw::TRUE) {
        return Err(cx.mismatch("boolean", raw));
    }
    Ok(raw.is_truthy())
}, const IS_SCALAR: bool = true;, #[inline(always)] fn from_scalar(raw: Raw, _: Token) -> Option<Self> {
    (!raw.is_truthy() || raw.raw_equals(Raw::TRUE)).then(|| raw.is_truthy())
});

#[cold]
fn coerced_integer(raw: Raw, cx: &mut Cx) -> Result<i64> {
    let number = cx.vm().to_number(raw).ok_or_else(|| cx.mismatch("number", raw))?;
    number.to_int().ok_or_else(|| Error::conversion("number has no integer representation"))
}

#[cold]
fn out_of_range(number: impl std::fmt::Display, target: &str) -> Error {
    Error::conversion(format!("{number} is out of range for {target}"))
}

macro_rules! integers {
    ($($type:ty),*) => {$(
        into_lua!(<> $type, |_| "integer".into(), |value, _cx| {
            value.as_scalar(Token).ok_or_else(|| out_of_range(value, "a Lua integer"))
        }, const IS_SCALAR: bool = true;, #[inline(always)] fn as_scalar(&self, _: Token) -> Option<Raw> {
            i64::try_from(*self).ok().map(Raw::from)
        });
        from_lua!(<> $type, |_| "integer".into(), |raw, cx| {
            let value = match raw.as_int() {
                Some(value) => value,
                None => coerced_integer(raw, cx)?,
            };
            <$type>::try_from(value).map_err(|_| out_of_range(value, stringify!($type)))
        }, const IS_SCALAR: bool = true;, #[inline(always)] fn from_scalar(raw: Raw, _: Token) -> Option<Self> {
            <$type>::try_from(raw.as_int()?).ok()
        });
    )*};
}
integers!(i8, i16, i32, i64, i128, isize, u8, u16, u32, u64, u128, usize);

#[cold]
fn inexact(integer: i64, target: &str) -> Error {
    Error::conversion(format!("{integer} has no exact representation as {target}"))
}

macro_rules! floats {
    ($($type:ty),*) => {$(
        into_lua!(<> $type, |_| "number".into(), |value, _cx| {
            Ok(f64::from(value).into())
        }, const IS_SCALAR: bool = true;, #[inline(always)] fn as_scalar(&self, _: Token) -> Option<Raw> {
            Some(f64::from(*self).into())
        });
        from_lua!(<> $type, |_| "number".into(), |raw, cx| {
            #[inline(never)]
            fn convert(raw: Raw, cx: &mut Cx) -> Result<$type> {
                match cx.vm().to_number(raw) {
                    Some(Number::Float(float)) if (float as $type).is_finite() == float.is_finite() => {
                        Ok(float as $type)
                    }
                    Some(Number::Int(int)) if int as $type as i128 == i128::from(int) => Ok(int as $type),
                    Some(Number::Int(int)) => Err(inexact(int, stringify!($type))),
                    Some(number) => Err(out_of_range(number_text(number), stringify!($type))),
                    None => Err(cx.mismatch("number", raw)),
                }
            }
            Self::from_scalar(raw, Token).map_or_else(|| convert(raw, cx), Ok)
        }, const IS_SCALAR: bool = true;, #[inline(always)] fn from_scalar(raw: Raw, _: Token) -> Option<Self> {
            const EXACT: i64 = 1 << <$type>::MANTISSA_DIGITS;
            match raw.as_float() {
                Some(float) => ((float as $type).is_finite() == float.is_finite()).then_some(float as $type),
                None => raw.as_int().filter(|int| (-EXACT..EXACT).contains(int)).map(|int| int as $type),
            }
        });
    )*};
}
floats!(f32, f64);

impl Cx {
    #[inline(always)]
    pub(crate) fn string(&mut self, bytes: &[u8]) -> Result<Raw> {
        // A `Str` comes back in a register, where a `Raw` would go through memory.
        fn make(cx: &mut Cx, bytes: &[u8]) -> Result<ciranda_vm::Str> {
            cx.allocate(|vm| vm.string(bytes))
        }
        Ok(make(self, bytes)?.into())
    }

    /// Converts and roots a key and a value, and passes them to `store`.
    #[inline]
    pub(crate) fn with_pair<T>(
        &mut self,
        key: impl IntoLua,
        value: impl IntoLua,
        store: impl FnOnce(&mut Cx, Raw, Raw) -> Result<T>,
    ) -> Result<T> {
        self.scoped(|cx| {
            let key = key.into_raw(cx, Token)?;
            cx.push(key)?;
            let value = value.into_raw(cx, Token)?;
            cx.push(value)?;
            store(cx, key, value)
        })
    }

    /// Stores a pair in a rooted table, without metamethods.
    pub(crate) fn store(
        &mut self,
        table: ciranda_vm::Table,
        key: impl IntoLua,
        value: impl IntoLua,
    ) -> Result<()> {
        self.with_pair(key, value, |cx, key, value| cx.attempt(|vm| vm.raw_set(table, key, value)))
    }
}

/// A value of the VM's own that something else roots, for passing where an [`IntoLua`] is wanted.
pub(crate) struct Rooted(pub Raw);
into_lua!(<> Rooted, |_| "any".into(), |value, _cx| Ok(value.0));

macro_rules! strings {
    ($($type:ty),*) => {$(
        into_lua!(<> $type, |_| "string".into(), |text, cx| cx.string(text.as_bytes()),
            #[inline]
            fn as_name(&self, _: Token) -> Option<&str> {
                Some(self)
            }
        );
    )*};
}
strings!(&str, String, &String, Cow<'_, str>);
into_lua!(<> &[u8], |_| "string".into(), |bytes, cx| cx.string(bytes));
into_lua!(<> Bytes, |_| "string".into(), |bytes, cx| cx.string(&bytes));
into_lua!(<> &Bytes, |_| "string".into(), |bytes, cx| cx.string(bytes));
into_lua!(<> char, |_| "string".into(), |letter, cx| {
    cx.string(letter.encode_utf8(&mut [0; 4]).as_bytes())
});

from_lua!(<> Bytes, |_| "string".into(), |raw, cx| match (raw.as_str(), raw.as_number()) {
    (Some(text), _) => cx.count_copied(text.len()).map(|()| text.as_bytes().into()),
    (_, Some(number)) => Ok(number_text(number).into()),
    _ => Err(cx.mismatch("string", raw)),
});
from_lua!(<> String, |_| "string".into(), |raw, cx| {
    String::from_utf8(Bytes::from_raw(raw, cx, Token)?.0).map_err(|_| not_utf8())
});
from_lua!(<> char, |_| "string".into(), |raw, cx| {
    let text = String::from_raw(raw, cx, Token)?;
    text.parse().map_err(|_| Error::conversion("string is not one character"))
});

/// A number as `tostring` gives it.
pub(crate) fn number_text(number: Number) -> String {
    NumberText::new(number).as_str().into()
}

pub(crate) fn not_utf8() -> Error {
    Error::conversion("string is not valid UTF-8")
}

/// A LuaLS type with `?` or `[]` after it.
fn suffixed(name: String, suffix: &str) -> String {
    if name.ends_with('?') || name.contains('|') {
        format!("({name}){suffix}")
    } else {
        name + suffix
    }
}

into_lua!(<[T: IntoLua]> Option<T>, |cx| suffixed(T::lua_type(cx, Token), "?"), |option, cx| {
    option.map_or(Ok(Raw::NIL), |value| value.into_raw(cx, Token))
});
from_lua!(<[T: FromLua]> Option<T>, |cx| suffixed(T::lua_type(cx, Token), "?"), |raw, cx| {
    if raw.is_nil() { Ok(None) } else { T::from_raw(raw, cx, Token).map(Some) }
}, const IS_SCALAR: bool = T::IS_SCALAR;, #[inline(always)] fn from_scalar(raw: Raw, _: Token) -> Option<Self> {
    if raw.is_nil() { Some(None) } else { T::from_scalar(raw, Token).map(Some) }
});
