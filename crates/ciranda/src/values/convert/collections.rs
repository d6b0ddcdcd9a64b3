//! Lists and maps, which are copied item by item and without metamethods.

use std::collections::{BTreeMap, HashMap};
use std::hash::{BuildHasher, Hash};

use ciranda_vm::Value as Raw;

use super::copying::key_text;
use super::outline::{NilKeys, Outline, not_a_list};
use super::{Token, from_lua, into_lua, suffixed};
use crate::{Cx, Error, FromLua, IntoLua, Result};

impl Cx {
    /// Makes a table and roots it in a new slot.
    pub(crate) fn push_table(&mut self, items: usize, fields: usize) -> Result<ciranda_vm::Table> {
        let table = self.allocate(|vm| vm.table(items, fields))?;
        self.push(table)?;
        Ok(table)
    }

    /// Roots a value that must be a table in a new slot.
    pub(crate) fn push_as_table(&mut self, raw: Raw) -> Result<ciranda_vm::Table> {
        let table = raw.as_table().ok_or_else(|| self.mismatch("table", raw))?;
        let table = self.vm().behind_view(table).unwrap_or(table);
        self.push(table)?;
        Ok(table)
    }
}

fn list(cx: &mut Cx, items: impl ExactSizeIterator<Item: IntoLua>) -> Result<Raw> {
    cx.scoped(|cx| {
        let (table, length) = (cx.push_table(items.len(), 0)?, items.len() as i64);
        items.zip(1_i64..).try_for_each(|(item, index)| cx.store(table, index, item))?;
        if cx.vm().raw_get_int(table, length).is_nil() {
            cx.outline_list(table, length)?;
        }
        Ok(table.into())
    })
}

into_lua!(<[T: IntoLua]> Vec<T>, |cx| suffixed(T::lua_type(cx, Token), "[]"), |items, cx| {
    list(cx, items.into_iter())
});
into_lua!(<[T: IntoLua, const N: usize]> [T; N], |cx| suffixed(T::lua_type(cx, Token), "[]"),
    |items, cx| list(cx, items.into_iter()));
from_lua!(<[T: FromLua]> Vec<T>, |cx| suffixed(T::lua_type(cx, Token), "[]"), |raw, cx| {
    cx.copying(|cx| {
        let table = cx.push_as_table(raw)?;
        cx.refuse_proxy(table)?;
        let indices = 1..=cx.list_length(table)?.map_err(not_a_list)?;
        let convert = |index| {
            let item = cx.copied_item(table, index, size_of::<T>())?;
            T::from_raw(item, cx, Token).map_err(|error| error.within(format_args!("[{index}]")))
        };
        indices.map(convert).collect()
    })
});
from_lua!(<[T: FromLua, const N: usize]> [T; N], |cx| suffixed(T::lua_type(cx, Token), "[]"),
|raw, cx| Vec::from_raw(raw, cx, Token)?.try_into().map_err(|items: Vec<T>| {
    Error::conversion(format!("list of {N} expected, got {}", items.len()))
}));

pub(super) fn map(
    cx: &mut Cx,
    pairs: impl ExactSizeIterator<Item = (impl IntoLua, impl IntoLua)>,
) -> Result<Raw> {
    cx.scoped(|cx| {
        let table = cx.push_table(0, pairs.len())?;
        cx.push(Raw::NIL)?;
        let nil_keys = cx.vm().top();
        for (key, value) in pairs {
            cx.with_pair(key, value, |cx, key, value| {
                cx.store_entry(table, (key, value), nil_keys)
            })?;
        }
        let nil_keys = cx.vm().slot(nil_keys);
        if !nil_keys.is_nil() {
            cx.set_outline(table, Outline::Map(NilKeys(nil_keys)))?;
        }
        Ok(table.into())
    })
}

/// Reads each pair of a table. `insert` returns the value that the key had before.
pub(super) fn read_map<M: Default, K: FromLua, V: FromLua>(
    raw: Raw,
    cx: &mut Cx,
    insert: fn(&mut M, K, V) -> Option<V>,
) -> Result<M> {
    cx.copying(|cx| {
        let table = cx.push_as_table(raw)?;
        let mut entries = cx.start_entries(table)?;
        let mut map = M::default();
        while let Some((key, value)) = entries.next(cx, size_of::<(K, V)>())? {
            let place = |error: Error, part| error.within(format_args!("{part}{}", key_text(key)));
            let new_key = K::from_raw(key, cx, Token).map_err(|error| place(error, "key "))?;
            let value = V::from_raw(value, cx, Token).map_err(|error| place(error, ""))?;
            if insert(&mut map, new_key, value).is_some() {
                return Err(place(
                    Error::conversion("converts to the same as another key"),
                    "key ",
                ));
            }
        }
        Ok(map)
    })
}

macro_rules! map_type {
    ($cx:ident) => {
        format!("table<{}, {}>", K::lua_type($cx, Token), V::lua_type($cx, Token))
    };
}

into_lua!(<[K: IntoLua, V: IntoLua, S]> HashMap<K, V, S>, |cx| map_type!(cx),
    |pairs, cx| map(cx, pairs.into_iter()));
into_lua!(<[K: IntoLua, V: IntoLua]> BTreeMap<K, V>, |cx| map_type!(cx),
    |pairs, cx| map(cx, pairs.into_iter()));
from_lua!(<[K: FromLua + Eq + Hash, V: FromLua, S: BuildHasher + Default]> HashMap<K, V, S>,
    |cx| map_type!(cx), |raw, cx| read_map(raw, cx, Self::insert));
from_lua!(<[K: FromLua + Ord, V: FromLua]> BTreeMap<K, V>, |cx| map_type!(cx),
    |raw, cx| read_map(raw, cx, Self::insert));
