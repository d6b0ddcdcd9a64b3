//! A table as a list. These methods count from 1 and use metamethods, as Lua's `table` library does.

use std::marker::PhantomData;

use crate::values::convert::{Rooted, Token};
use crate::{Cx, Error, FromLua, IntoLua, Result, Table, Value};

impl Table {
    /// `t[#t + 1] = value`
    pub fn push(&self, cx: &mut Cx, value: impl IntoLua) -> Result<()> {
        let length = self.len(cx)?;
        self.set(cx, length as u64 + 1, value)
    }

    /// `table.remove(t)`: takes the last item out, if there is one.
    pub fn pop<V: FromLua>(&self, cx: &mut Cx) -> Result<Option<V>> {
        match self.len(cx)? {
            0 => Ok(None),
            last => self.remove(cx, last).map(Some),
        }
    }

    /// `table.insert(t, position, value)`
    pub fn insert(&self, cx: &mut Cx, position: usize, value: impl IntoLua) -> Result<()> {
        let length = self.len(cx)?;
        check_position(position, length + 1)?;
        cx.scoped(|cx| {
            let value = value.into_raw(cx, Token)?;
            cx.push(value)?;
            (position..=length).rev().try_for_each(|from| self.move_item(cx, from, from + 1))?;
            self.set(cx, position, Rooted(value))
        })
    }

    /// `table.remove(t, position)`. If the item does not convert, it stays.
    pub fn remove<V: FromLua>(&self, cx: &mut Cx, position: usize) -> Result<V> {
        let length = self.len(cx)?;
        check_position(position, length)?;
        let item = self.get(cx, position)?;
        (position..length).try_for_each(|to| self.move_item(cx, to + 1, to))?;
        self.set(cx, length, Value::Nil).map(|()| item)
    }

    /// Iterates as `ipairs` does, up to the first `nil`.
    ///
    /// ```
    /// # use ciranda::{Lua, Result, Table};
    /// let mut lua = Lua::new()?;
    /// let list: Table = lua.eval("{ 10, 30, name = 'tens' }")?;
    /// list.insert(&mut lua, 2, 20)?;
    /// assert_eq!(list.items(&mut lua).collect::<Result<Vec<i64>>>()?, [10, 20, 30]);
    /// # Ok::<(), ciranda::Error>(())
    /// ```
    pub fn items<'a, V: FromLua>(&self, cx: &'a mut Cx) -> Items<'a, V> {
        Items { cx, table: self.clone(), next: Some(1), _items: PhantomData }
    }

    fn move_item(&self, cx: &mut Cx, from: usize, to: usize) -> Result<()> {
        // A script chooses the length, which `__len` or holes can make vast.
        cx.count_work(1)?;
        let item = cx.index(self.raw(cx)?, from)?;
        cx.scoped(|cx| {
            cx.push(item)?;
            self.set(cx, to, Rooted(item))
        })
    }
}

fn check_position(position: usize, last: usize) -> Result<()> {
    match (1..=last).contains(&position) {
        true => Ok(()),
        false => Err(Error::runtime(format!("position {position} is out of bounds"))),
    }
}

/// The items of a list. Made by [`Table::items`].
#[derive(Debug)]
pub struct Items<'a, V> {
    cx: &'a mut Cx,
    table: Table,
    /// `None` at the end.
    next: Option<i64>,
    _items: PhantomData<fn() -> V>,
}

impl<V: FromLua> Iterator for Items<'_, V> {
    type Item = Result<V>;

    fn next(&mut self) -> Option<Result<V>> {
        let index = self.next.take()?;
        match self.table.raw(self.cx).and_then(|table| self.cx.index(table, index)) {
            Ok(item) if item.is_nil() => None,
            Ok(item) => {
                self.next = Some(index + 1);
                let item = V::from_raw(item, self.cx, Token);
                Some(item.map_err(|error| error.within(format_args!("[{index}]"))))
            }
            Err(error) => Some(Err(error)),
        }
    }
}
