//! Tables, globals and modules.

use std::cell::Cell;
use std::marker::PhantomData;

use ciranda_vm::{self as vm, Anchor, Lookup, Value as Raw, Vm};

use crate::values::convert::{Rooted, Token};
use crate::values::root::{Root, handle};
use crate::{
    Cx, Error, ErrorKind, FromLua, FromLuaMulti, Function, IntoLua, IntoLuaMulti, Result, Value,
};

/// A handle to a Lua table.
///
/// ```
/// # use ciranda::{Lua, Table};
/// let mut lua = Lua::new()?;
/// let stock: Table = lua.eval("{ apples = 3 }")?;
/// stock.set(&mut lua, "pears", 5)?;
/// let mut total = 0;
/// for pair in stock.pairs::<String, i64>(&mut lua) {
///     total += pair?.1;
/// }
/// assert_eq!(total, 8);
/// # Ok::<(), ciranda::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Table(Root);

handle!(Table, ciranda_vm::Table, as_table, "table");

impl Table {
    /// `t[key]`, with metamethods.
    #[inline]
    pub fn get<V: FromLua>(&self, cx: &mut Cx, key: impl IntoLua) -> Result<V> {
        let table = self.raw(cx)?;
        match key.as_name(Token) {
            Some(name) => cx.field(table, name, "field"),
            None => V::from_raw(cx.index(table, key)?, cx, Token),
        }
    }

    /// `t[key] = value`, with metamethods.
    #[inline]
    pub fn set(&self, cx: &mut Cx, key: impl IntoLua, value: impl IntoLua) -> Result<()> {
        cx.set_index(self.raw(cx)?, key, value)
    }

    /// `t:name(args)`: [calls](Function::call) the function in that field, with the table first.
    pub fn call_method<R: FromLuaMulti>(
        &self,
        cx: &mut Cx,
        name: &str,
        args: impl IntoLuaMulti,
    ) -> Result<R> {
        cx.field::<Function>(self.raw(cx)?, name, "method")?.call(cx, (self, args))
    }

    /// `#t`, with metamethods.
    pub fn len(&self, cx: &mut Cx) -> Result<usize> {
        let table = self.0.get(cx)?;
        let lookup = cx.attempt(|vm| vm.length(table))?;
        usize::from_raw(cx.resolve(lookup)?, cx, Token)
    }

    /// Whether the table has no pairs at all, without metamethods.
    pub fn is_empty(&self, cx: &Cx) -> Result<bool> {
        Ok(cx.vm_ref().pairs(self.raw(cx)?).next().is_none())
    }

    /// Removes every pair, without metamethods. The metatable stays.
    pub fn clear(&self, cx: &mut Cx) -> Result<()> {
        let table = self.raw(cx)?;
        let vm = cx.vm();
        let keys: Vec<Raw> = vm.pairs(table).map(|(key, _)| key).collect();
        let cleared = keys.into_iter().rev().try_for_each(|key| vm.raw_set(table, key, Raw::NIL));
        cx.check(cleared)
    }

    /// `rawget(t, key)`
    pub fn raw_get<V: FromLua>(&self, cx: &mut Cx, key: impl IntoLua) -> Result<V> {
        let table = self.raw(cx)?;
        let key = key.into_raw(cx, Token)?;
        V::from_raw(cx.vm().raw_get(table, key), cx, Token)
    }

    /// `rawset(t, key, value)`
    pub fn raw_set(&self, cx: &mut Cx, key: impl IntoLua, value: impl IntoLua) -> Result<()> {
        cx.store(self.raw(cx)?, key, value)
    }

    /// `rawlen(t)`
    pub fn raw_len(&self, cx: &mut Cx) -> Result<usize> {
        let table = self.raw(cx)?;
        usize::from_raw(cx.vm().raw_len(table).into(), cx, Token)
    }

    /// The metatable, even one that `__metatable` hides from scripts.
    pub fn metatable(&self, cx: &mut Cx) -> Result<Option<Table>> {
        Ok(self.raw(cx)?.metatable().map(|metatable| Self::rooted(cx, metatable)))
    }

    /// Sets or removes the metatable.
    pub fn set_metatable(&self, cx: &mut Cx, metatable: Option<&Table>) -> Result<()> {
        let table = self.0.get(cx)?;
        let metatable = metatable.map(|metatable| metatable.raw(cx)).transpose()?;
        cx.vm().set_metatable(table, metatable);
        Ok(())
    }

    /// A view through which scripts can read this table but not change it, even with `rawset` or
    /// `setmetatable`. The host can still change it through this handle.
    ///
    /// Indexing, `#`, `pairs`, the `table` library and conversions see the contents. `next` and
    /// `rawget` see an empty table. Tables inside are not made read-only.
    pub fn read_only_view(&self, cx: &mut Cx) -> Result<Table> {
        let table = self.raw(cx)?;
        let view = cx.allocate(|vm| vm.read_only_view(table))?;
        Ok(Self::rooted(cx, view))
    }

    /// `next(t, key)`: the pair after `key`, or the first after `nil`. Unlike [`Table::pairs`], it
    /// leaves `cx` free between steps.
    pub fn next<V: FromLua>(&self, cx: &mut Cx, key: &Value) -> Result<Option<(Value, V)>> {
        let table = self.raw(cx)?;
        let key = key.raw(cx)?;
        let next = cx.vm().next(table, key);
        let Some((key, value)) = cx.check(next)? else { return Ok(None) };
        Ok(Some((Value::of(cx, key), V::from_raw(value, cx, Token)?)))
    }

    /// Iterates as `next` does: the list part in order, then other keys in order of insertion.
    ///
    /// A pair that does not convert is an `Err`, and the iteration goes on after it.
    pub fn pairs<'a, K: FromLua, V: FromLua>(&self, cx: &'a mut Cx) -> Pairs<'a, K, V> {
        Pairs { cx, table: self.clone(), key: Some(Value::Nil), _items: PhantomData }
    }
}

/// The pairs of a table. Made by [`Table::pairs`].
#[derive(Debug)]
pub struct Pairs<'a, K, V> {
    cx: &'a mut Cx,
    table: Table,
    /// The previous key, or `None` at the end.
    key: Option<Value>,
    _items: PhantomData<fn() -> (K, V)>,
}

impl<K: FromLua, V: FromLua> Iterator for Pairs<'_, K, V> {
    type Item = Result<(K, V)>;

    fn next(&mut self) -> Option<Self::Item> {
        let pair = self.table.next::<Value>(self.cx, &self.key.take()?).transpose()?;
        Some(pair.and_then(|(key, value)| {
            self.key = Some(key.clone());
            Ok((K::from_lua(key, self.cx)?, V::from_lua(value, self.cx)?))
        }))
    }
}

/// The table with weak keys that `anchor` holds, which is made on first use.
pub(crate) fn weak_keyed(vm: &mut Vm, anchor: &Cell<Option<Anchor>>) -> vm::Result<vm::Table> {
    if let Some(table) = anchor.get().and_then(|anchor| vm.anchored(anchor).as_table()) {
        return Ok(table);
    }
    let (table, metatable, mode) = (vm.table(0, 0)?, vm.table(0, 1)?, vm.string(b"k")?);
    vm.raw_set_field(metatable, "__mode", mode)?;
    vm.set_metatable(table.into(), Some(metatable));
    anchor.set(Some(vm.anchor(table.into())));
    Ok(table)
}

impl Cx {
    /// `table[key]`, for a rooted table. The result is not rooted.
    #[inline]
    pub(super) fn index(&mut self, table: vm::Table, key: impl IntoLua) -> Result<Raw> {
        let key = key.into_raw(self, Token)?;
        let value = self.vm().raw_get(table, key);
        if value.is_nil() && table.metatable().is_some() {
            return self.inherited(table, key);
        }
        Ok(value)
    }

    #[cold]
    fn inherited(&mut self, table: vm::Table, key: Raw) -> Result<Raw> {
        let lookup = self.vm().index(table.into(), key);
        self.check(lookup).and_then(|lookup| self.resolve(lookup))
    }

    /// `table[name]`, for a rooted table. An error of conversion calls the field a `noun`.
    #[inline]
    fn field<V: FromLua>(&mut self, table: vm::Table, name: &str, noun: &str) -> Result<V> {
        let mut value = self.vm().raw_get_field(table, name);
        if value.is_nil() && table.metatable().is_some() {
            let key = self.string(name.as_bytes())?;
            value = self.inherited(table, key)?;
        }
        V::from_raw(value, self, Token)
            .map_err(|error| error.within(format_args!("{noun} '{name}'")))
    }

    /// `table[key] = value`, for a rooted table.
    #[inline]
    fn set_index(
        &mut self,
        table: vm::Table,
        key: impl IntoLua,
        value: impl IntoLua,
    ) -> Result<()> {
        let Some(name) = key.as_name(Token) else {
            return self.with_pair(key, value, |cx, key, value| cx.assign(table, key, value));
        };
        let value = value.into_raw(self, Token)?;
        match self.vm().replace_field(table, name, value) {
            true => Ok(()),
            false => self.assign_field(table, name, value),
        }
    }

    #[inline(never)]
    fn assign_field(&mut self, table: vm::Table, name: &str, value: Raw) -> Result<()> {
        // The value is rooted first, since making the name may collect.
        self.with_pair(Rooted(value), name, |cx, value, key| cx.assign(table, key, value))
    }

    /// `table[key] = value`, where all three are rooted.
    #[inline]
    fn assign(&mut self, table: vm::Table, key: Raw, value: Raw) -> Result<()> {
        if table.metatable().is_none() {
            return self.attempt(|vm| vm.raw_set(table, key, value));
        }
        match self.attempt(|vm| vm.set_index(table.into(), key, value))? {
            Lookup::Ready(()) => Ok(()),
            Lookup::Deferred(call) => self.resolve(Lookup::Deferred(call)).map(drop),
        }
    }

    /// Makes an empty table.
    pub fn table(&mut self) -> Result<Table> {
        let table = self.allocate(|vm| vm.table(0, 0))?;
        Ok(Table::rooted(self, table))
    }

    /// The table of global variables.
    pub fn globals(&mut self) -> Table {
        let globals = self.vm().globals();
        Table::rooted(self, globals)
    }

    /// A table for the host's own values, by any key. No script can reach it, even with `debug`.
    pub fn registry(&mut self) -> Result<Table> {
        struct Registry(Table);
        if let Some(Registry(table)) = self.vm().data() {
            return Ok(table.clone());
        }
        let table = self.table()?;
        self.vm().set_data(Registry(table.clone()));
        Ok(table)
    }

    /// Reads a global variable.
    pub fn get<V: FromLua>(&mut self, name: &str) -> Result<V> {
        let globals = self.vm().globals();
        self.field(globals, name, "global")
    }

    /// Sets a global variable.
    pub fn set(&mut self, name: &str, value: impl IntoLua) -> Result<()> {
        let globals = self.vm().globals();
        self.set_index(globals, name, value)
    }

    /// Makes `require(name)` return `value`.
    ///
    /// ```
    /// # use ciranda::{Cx, Lua};
    /// let mut lua = Lua::new()?;
    /// let text = lua.table()?;
    /// text.define(&mut lua, "shout", |_: &mut Cx, words: &str| Ok(words.to_uppercase()))?;
    /// lua.module("text", text)?;
    /// assert_eq!(lua.eval::<String>("require('text').shout('olé')")?, "OLÉ");
    /// # Ok::<(), ciranda::Error>(())
    /// ```
    pub fn module(&mut self, name: &str, value: impl IntoLua) -> Result<()> {
        let loaded = self.vm().loaded();
        self.store(loaded, name, value)
    }

    /// Makes the first `require(name)` call `loader`, which may be a chunk from [`Cx::load`].
    ///
    /// An error if the `package` library is not open.
    pub fn preload(&mut self, name: &str, loader: &Function) -> Result<()> {
        let vm = self.vm();
        let Some(preload) = vm.raw_get_field(vm.registry(), "_PRELOAD").as_table() else {
            return Err(Error::new(ErrorKind::Misuse, "the package library is not open"));
        };
        self.scoped(|cx| {
            cx.push(preload)?;
            cx.store(preload, name, loader)
        })
    }

    /// `rawequal(a, b)`, by which an integer may equal a float.
    pub fn raw_equals(&mut self, a: impl IntoLua, b: impl IntoLua) -> Result<bool> {
        self.with_pair(a, b, |_, a, b| Ok(a.raw_equals(b)))
    }
}
