//! Conversions of paths, sets and alternatives, which build on those of strings and collections.

use std::collections::{BTreeSet, HashSet};
use std::ffi::{OsStr, OsString};
use std::hash::{BuildHasher, Hash};
use std::path::{Path, PathBuf};

use ciranda_vm::Value as Raw;
use either::Either;

use super::collections::{map, read_map};
use super::{Token, from_lua, into_lua};
use crate::{Cx, Error, ErrorKind, FromLua, IntoLua, Result};

#[cfg(unix)]
mod os {
    use std::os::unix::ffi::{OsStrExt, OsStringExt};

    use super::{Cx, FromLua, OsStr, OsString, Raw, Result, Token};

    pub(super) fn write(text: &OsStr, cx: &mut Cx) -> Result<Raw> {
        cx.string(text.as_bytes())
    }

    pub(super) fn read(raw: Raw, cx: &mut Cx) -> Result<OsString> {
        crate::Bytes::from_raw(raw, cx, Token).map(|bytes| OsString::from_vec(bytes.0))
    }
}

#[cfg(not(unix))]
mod os {
    use super::{Cx, FromLua, OsStr, OsString, Raw, Result, Token};

    pub(super) fn write(text: &OsStr, cx: &mut Cx) -> Result<Raw> {
        cx.string(text.to_str().ok_or_else(super::super::not_utf8)?.as_bytes())
    }

    pub(super) fn read(raw: Raw, cx: &mut Cx) -> Result<OsString> {
        String::from_raw(raw, cx, Token).map(OsString::from)
    }
}

macro_rules! os_strings {
    ($($type:ty),*) => {$(
        into_lua!(<> $type, |_| "string".into(), |text, cx| os::write(text.as_ref(), cx));
    )*};
}
os_strings!(&OsStr, OsString, &OsString, &Path, PathBuf, &PathBuf);
from_lua!(<> OsString, |_| "string".into(), |raw, cx| os::read(raw, cx));
from_lua!(<> PathBuf, |_| "string".into(), |raw, cx| os::read(raw, cx).map(Self::from));

into_lua!(<> Box<str>, |_| "string".into(), |text, cx| cx.string(text.as_bytes()));
from_lua!(<> Box<str>, |_| "string".into(), |raw, cx| {
    String::from_raw(raw, cx, Token).map(Self::from)
});

fn read_set<S: Default + Extend<T>, T: FromLua>(raw: Raw, cx: &mut Cx) -> Result<S> {
    let table = raw.as_table().map(|table| cx.vm().behind_view(table).unwrap_or(table));
    let first = table.map_or(Raw::NIL, |table| cx.vm().raw_get_int(table, 1));
    if first.is_truthy() && !first.raw_equals(Raw::TRUE) {
        let mut set = S::default();
        set.extend(Vec::from_raw(raw, cx, Token)?);
        return Ok(set);
    }
    read_map(raw, cx, |set: &mut S, member, is_in: bool| {
        set.extend(is_in.then_some(member));
        None
    })
}

macro_rules! set_type {
    ($cx:ident) => {
        format!("table<{}, true>", T::lua_type($cx, Token))
    };
}

into_lua!(<[T: IntoLua, S]> HashSet<T, S>, |cx| set_type!(cx),
    |set, cx| map(cx, set.into_iter().map(|member| (member, true))));
into_lua!(<[T: IntoLua]> BTreeSet<T>, |cx| set_type!(cx),
    |set, cx| map(cx, set.into_iter().map(|member| (member, true))));
from_lua!(<[T: FromLua + Eq + Hash, S: BuildHasher + Default]> HashSet<T, S>, |cx| set_type!(cx),
    |raw, cx| read_set(raw, cx));
from_lua!(<[T: FromLua + Ord]> BTreeSet<T>, |cx| set_type!(cx), |raw, cx| read_set(raw, cx));

macro_rules! either_type {
    ($cx:ident) => {
        format!("{}|{}", L::lua_type($cx, Token), R::lua_type($cx, Token))
    };
}

into_lua!(<[L: IntoLua, R: IntoLua]> Either<L, R>, |cx| either_type!(cx), |either, cx| match either {
    Either::Left(value) => value.into_raw(cx, Token),
    Either::Right(value) => value.into_raw(cx, Token),
});
from_lua!(<[L: FromLua, R: FromLua]> Either<L, R>, |cx| either_type!(cx), |raw, cx| cx.scoped(|cx| {
    cx.push(raw)?;
    let left = match L::from_raw(raw, cx, Token) {
        Err(error) if error.kind() == ErrorKind::Conversion => error,
        outcome => return outcome.map(Either::Left),
    };
    R::from_raw(raw, cx, Token).map(Either::Right).map_err(|right| match right.kind() {
        ErrorKind::Conversion => Error::conversion(format!("{left}; or {right}")),
        _ => right,
    })
}));
