//! Conversions of lists of values: the arguments and results of calls.

use std::ops::{Deref, DerefMut};

use ciranda_vm::{Value as Raw, Vm};

use crate::values::convert::{Token, suffixed};
use crate::{Cx, Error, ErrorKind, FromLua, IntoLua, Result};

/// Any number of values: one [`IntoLua`] value, a tuple of up to twelve, or a [`Variadic`].
///
/// The last member of a tuple may itself be several values.
pub trait IntoLuaMulti {
    #[doc(hidden)]
    fn push_all(self, cx: &mut Cx, _: Token) -> Result<()>;

    /// Pushes `function` and these values at once, if all are scalars and there is room, and
    /// returns how many these are. The top of the stack then moves once.
    #[doc(hidden)]
    #[inline]
    fn try_push_call(&self, vm: &mut Vm, function: Raw, _: Token) -> Option<usize> {
        vm.try_push_all(&[function, self.as_one_scalar(Token)?]).then_some(1)
    }

    /// Whether `as_result` gives nearly every value of this type.
    #[doc(hidden)]
    const HAS_SCALAR_RESULT: bool = false;

    /// What a caller that wants one result gets, if that is a scalar and nothing else is converted.
    #[doc(hidden)]
    #[inline(always)]
    fn as_result(&self, _: Token) -> Option<Raw> {
        self.as_one_scalar(Token)
    }

    #[doc(hidden)]
    #[inline]
    fn as_one_scalar(&self, _: Token) -> Option<Raw> {
        None
    }

    #[doc(hidden)]
    fn lua_types(cx: &Cx, types: &mut Types);
}

/// Any number of values: one [`FromLua`] value, a tuple of up to twelve, or a [`Variadic`].
///
/// As in Lua, extra values are dropped and missing ones are `nil`. The last member of a tuple may
/// be a `Variadic`.
pub trait FromLuaMulti: Sized {
    #[doc(hidden)]
    fn from_slots(cx: &mut Cx, slots: Slots) -> Result<Self>;

    #[doc(hidden)]
    fn lua_types(cx: &Cx, types: &mut Types);
}

/// The LuaLS types of a list of values.
#[derive(Default)]
pub struct Types {
    pub(crate) fixed: Vec<String>,
    pub(crate) rest: Option<String>,
}

/// A run of slots of the current frame that is being converted.
#[derive(Clone, Copy)]
pub struct Slots {
    /// The slot below the first of the run.
    base: usize,
    /// The slot to convert next.
    next: usize,
    last: usize,
    are_arguments: bool,
}

impl Slots {
    /// For where a conversion cannot fail, and so needs no place to blame.
    pub(crate) const NONE: Self = Self { base: 0, next: 1, last: 0, are_arguments: true };

    /// The arguments of the running native function.
    #[inline]
    pub(crate) fn arguments(vm: &Vm) -> Self {
        Self { base: 0, next: 1, last: vm.top(), are_arguments: true }
    }

    /// The top `count` slots.
    #[inline]
    pub(crate) fn results(vm: &Vm, count: usize) -> Self {
        Self::results_above(vm.top() - count, count)
    }

    /// The `count` slots that follow the first `base`.
    #[inline]
    pub(crate) fn results_above(base: usize, count: usize) -> Self {
        Self { base, next: base + 1, last: base + count, are_arguments: false }
    }

    /// The run without its next slot, counted from 1 again.
    #[inline]
    pub(crate) fn without_first(self) -> Self {
        Self { base: self.next, next: self.next + 1, ..self }
    }

    /// This run, and then moves on by one.
    #[inline]
    pub(crate) fn advance(&mut self) -> Self {
        self.next += 1;
        Self { next: self.next - 1, ..*self }
    }

    #[inline]
    pub(crate) fn position(self) -> usize {
        self.next
    }

    #[inline(always)]
    pub(crate) fn first(self, cx: &Cx) -> Raw {
        if self.next <= self.last { cx.vm_ref().slot(self.next) } else { Raw::NIL }
    }

    /// Says that the next slot is the one that did not convert.
    #[inline(always)]
    pub(crate) fn blame(self, error: Error) -> Error {
        // Passing `self` on would keep it in memory on the path that has no error.
        blame(error, self.next - self.base, self.next > self.last, self.are_arguments)
    }
}

#[cold]
#[inline(never)]
fn blame(mut error: Error, position: usize, is_missing: bool, is_argument: bool) -> Error {
    if error.kind() != ErrorKind::Conversion {
        return error;
    }
    if is_missing && let Some(start) = error.0.message.strip_suffix("got nil") {
        error.0.message = format!("{start}got no value");
    }
    if is_argument {
        error.0.argument = Some(position);
    } else {
        error.0.message = format!("bad result #{position} ({})", error.0.message);
    }
    error
}

/// Any number of values of one type, like Lua's `...`.
///
/// ```
/// # use ciranda::{Cx, Lua, Variadic};
/// let mut lua = Lua::new()?;
/// lua.define("sum", |_: &mut Cx, terms: Variadic<f64>| Ok(terms.iter().sum::<f64>()))?;
/// assert_eq!(lua.eval::<f64>("sum(1, 2, 3.5)")?, 6.5);
/// # Ok::<(), ciranda::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Variadic<T>(pub Vec<T>);

impl<T> Default for Variadic<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<T> Deref for Variadic<T> {
    type Target = Vec<T>;

    fn deref(&self) -> &Vec<T> {
        &self.0
    }
}

impl<T> DerefMut for Variadic<T> {
    fn deref_mut(&mut self) -> &mut Vec<T> {
        &mut self.0
    }
}

impl<T> FromIterator<T> for Variadic<T> {
    fn from_iter<I: IntoIterator<Item = T>>(values: I) -> Self {
        Self(values.into_iter().collect())
    }
}

impl<T> IntoIterator for Variadic<T> {
    type Item = T;
    type IntoIter = std::vec::IntoIter<T>;

    fn into_iter(self) -> Self::IntoIter {
        self.0.into_iter()
    }
}

impl<T: IntoLua> IntoLuaMulti for T {
    const HAS_SCALAR_RESULT: bool = T::IS_SCALAR;

    #[inline]
    fn push_all(self, cx: &mut Cx, _: Token) -> Result<()> {
        let raw = self.into_raw(cx, Token)?;
        cx.push(raw)
    }

    #[inline]
    fn as_one_scalar(&self, _: Token) -> Option<Raw> {
        self.as_scalar(Token)
    }

    fn lua_types(cx: &Cx, types: &mut Types) {
        types.fixed.push(T::lua_type(cx, Token));
    }
}

impl<T: FromLua> FromLuaMulti for T {
    #[inline(always)]
    fn from_slots(cx: &mut Cx, slots: Slots) -> Result<Self> {
        let raw = slots.first(cx);
        match T::from_scalar(raw, Token) {
            Some(value) => Ok(value),
            None => T::from_raw(raw, cx, Token).map_err(|error| slots.blame(error)),
        }
    }

    fn lua_types(cx: &Cx, types: &mut Types) {
        types.fixed.push(T::lua_type(cx, Token));
    }
}

impl<T: IntoLua> IntoLuaMulti for Variadic<T> {
    fn push_all(self, cx: &mut Cx, _: Token) -> Result<()> {
        self.into_iter().try_for_each(|value| value.push_all(cx, Token))
    }

    fn lua_types(cx: &Cx, types: &mut Types) {
        types.rest = Some(T::lua_type(cx, Token));
    }
}

impl<T: FromLua> FromLuaMulti for Variadic<T> {
    fn from_slots(cx: &mut Cx, mut slots: Slots) -> Result<Self> {
        let positions = slots.next..=slots.last;
        cx.copying(|cx| positions.map(|_| T::from_slots(cx, slots.advance())).collect())
    }

    fn lua_types(cx: &Cx, types: &mut Types) {
        types.rest = Some(T::lua_type(cx, Token));
    }
}

/// Lua's convention for a failure that is no error: the values, or else `nil` and the reason.
impl<T: IntoLuaMulti, E: IntoLua> IntoLuaMulti for Result<T, E> {
    fn push_all(self, cx: &mut Cx, _: Token) -> Result<()> {
        let before = cx.vm().top();
        match self {
            Ok(values) => values.push_all(cx, Token)?,
            Err(reason) => (None::<bool>, reason).push_all(cx, Token)?,
        }
        // Success must be true, even if there is nothing else to say.
        if cx.vm().top() == before { cx.push(true) } else { Ok(()) }
    }

    fn lua_types(cx: &Cx, types: &mut Types) {
        let first = types.fixed.len();
        T::lua_types(cx, types);
        if types.rest.is_none() && types.fixed.len() <= first + 1 {
            let value = types.fixed.drain(first..).next().unwrap_or("true".into());
            types.fixed.extend([value, E::lua_type(cx, Token)].map(|name| suffixed(name, "?")));
        }
    }
}

impl IntoLuaMulti for () {
    const HAS_SCALAR_RESULT: bool = true;

    #[inline(always)]
    fn as_result(&self, _: Token) -> Option<Raw> {
        Some(Raw::NIL)
    }

    #[inline]
    fn push_all(self, _: &mut Cx, _: Token) -> Result<()> {
        Ok(())
    }

    fn lua_types(_: &Cx, _: &mut Types) {}
}

impl FromLuaMulti for () {
    #[inline]
    fn from_slots(_: &mut Cx, _: Slots) -> Result<Self> {
        Ok(())
    }

    fn lua_types(_: &Cx, _: &mut Types) {}
}

macro_rules! tuples {
    (@one $($member:ident)*) => {
        #[allow(non_snake_case)]
        impl<$($member: IntoLua,)* Last: IntoLuaMulti> IntoLuaMulti for ($($member,)* Last,) {
            #[inline]
            fn push_all(self, cx: &mut Cx, _: Token) -> Result<()> {
                let ($($member,)* last,) = self;
                $($member.push_all(cx, Token)?;)*
                last.push_all(cx, Token)
            }

            #[inline]
            fn try_push_call(&self, vm: &mut Vm, function: Raw, _: Token) -> Option<usize> {
                let ($($member,)* last,) = self;
                let values = [function, $($member.as_scalar(Token)?,)* last.as_one_scalar(Token)?];
                vm.try_push_all(&values).then_some(values.len() - 1)
            }

            fn lua_types(cx: &Cx, types: &mut Types) {
                $(<$member as IntoLuaMulti>::lua_types(cx, types);)*
                Last::lua_types(cx, types);
            }
        }

        impl<$($member: FromLua,)* Last: FromLuaMulti> FromLuaMulti for ($($member,)* Last,) {
            #[inline]
            fn from_slots(cx: &mut Cx, mut slots: Slots) -> Result<Self> {
                Ok(($($member::from_slots(cx, slots.advance())?,)* Last::from_slots(cx, slots.advance())?,))
            }

            fn lua_types(cx: &Cx, types: &mut Types) {
                $(<$member as FromLuaMulti>::lua_types(cx, types);)*
                Last::lua_types(cx, types);
            }
        }
    };
    () => { tuples!(@one); };
    ($first:ident $($member:ident)*) => {
        tuples!(@one $first $($member)*);
        tuples!($($member)*);
    };
}
tuples!(A B C D E F G H I J K);
