//! Tables, globals and modules.

use std::marker::PhantomData;

use ciranda_vm::{self as vm, Lookup, Value as Raw};

use crate::convert::Token;
use crate::values::root::{Root, handle};
use crate::{Cx, Error, ErrorKind, FromLua, Function, HostFn, IntoLua, Result, Value};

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
#[derive(Clone, Debug)]
pub struct Table(Root);

handle!(Table, ciranda_vm::Table, as_table, "table");

impl Table {
    /// `t[key]`, with metamethods.
    #[inline]
    pub fn get<V: FromLua>(&self, cx: &mut Cx, key: impl IntoLua) -> Result<V> {
        cx.index(self.raw(cx)?, key)
    }

    /// `t[key] = value`, with metamethods.
    #[inline]
    pub fn set(&self, cx: &mut Cx, key: impl IntoLua, value: impl IntoLua) -> Result<()> {
        cx.set_index(self.raw(cx)?, key, value)
    }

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

    /// `#t`, with metamethods.
    pub fn len(&self, cx: &mut Cx) -> Result<usize> {
        let table = self.0.get(cx)?;
        let lookup = cx.attempt(|vm| vm.length(table))?;
        usize::from_raw(cx.resolve(lookup)?, cx, Token)
    }

    /// `t[#t + 1] = value`, with metamethods.
    pub fn push(&self, cx: &mut Cx, value: impl IntoLua) -> Result<()> {
        let length = self.len(cx)?;
        self.set(cx, length as u64 + 1, value)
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

impl Cx {
    /// `table[key]`, for a rooted table.
    #[inline]
    fn index<V: FromLua>(&mut self, table: vm::Table, key: impl IntoLua) -> Result<V> {
        #[cold]
        fn inherited(cx: &mut Cx, table: vm::Table, key: Raw) -> Result<Raw> {
            let lookup = cx.vm().index(table.into(), key);
            cx.check(lookup).and_then(|lookup| cx.resolve(lookup))
        }
        let key = key.into_raw(self, Token)?;
        let value = self.vm().raw_get(table, key);
        if value.is_nil() && table.metatable().is_some() {
            return V::from_raw(inherited(self, table, key)?, self, Token);
        }
        V::from_raw(value, self, Token)
    }

    /// `table[key] = value`, for a rooted table.
    #[inline]
    fn set_index(
        &mut self,
        table: vm::Table,
        key: impl IntoLua,
        value: impl IntoLua,
    ) -> Result<()> {
        fn assign(cx: &mut Cx, table: vm::Table, key: Raw, value: Raw) -> Result<()> {
            match cx.attempt(|vm| vm.set_index(table.into(), key, value))? {
                Lookup::Ready(()) => Ok(()),
                Lookup::Deferred(call) => cx.resolve(Lookup::Deferred(call)).map(drop),
            }
        }
        self.with_pair(key, value, |cx, key, value| match table.metatable() {
            None => cx.attempt(|vm| vm.raw_set(table, key, value)),
            Some(_) => assign(cx, table, key, value),
        })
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

    /// Reads a global variable.
    pub fn get<V: FromLua>(&mut self, name: &str) -> Result<V> {
        let globals = self.vm().globals();
        let value = self.index(globals, name);
        value.map_err(|error| error.within(format_args!("global '{name}'")))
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

    /// `rawequal(a, b)`: for handles, whether they refer to the same thing.
    pub fn raw_equals(&mut self, a: impl IntoLua, b: impl IntoLua) -> Result<bool> {
        self.with_pair(a, b, |_, a, b| Ok(a.raw_equals(b)))
    }
}
