//! Reading and writing the items of a list, with metamethods. These are [`Vm::index`] and
//! [`Vm::set_index`] for integer keys, with what a proxy needs inlined into the caller.

use crate::{Event, Lookup, MetaCall, Result, Value, Vm};

/// The tables that are tried inline: a proxy, and the list behind it.
const INLINE_TABLES: usize = 2;

impl Vm {
    /// The function that `list[position]` calls with those two, if that is quick to tell.
    #[inline(always)]
    pub fn index_function(&self, list: Value, position: i64) -> Option<Value> {
        let table =
            list.as_table().filter(|it| it.item(position).is_none() && !it.is_dictionary())?;
        self.handler_in(table.metatable()?, Event::Index).filter(|it| it.as_closure().is_some())
    }

    /// `list[position]`.
    #[inline(always)]
    pub fn index_int(&mut self, list: Value, position: i64) -> Result<Lookup<Value>> {
        let mut object = list;
        for _ in 0..INLINE_TABLES {
            let Some(table) = object.as_table() else { break };
            let item = self.raw_get_int(table, position);
            let Some(metatable) = table.metatable().filter(|_| item.is_nil()) else {
                return Ok(Lookup::Ready(item));
            };
            let Some(handler) = self.handler_in(metatable, Event::Index) else {
                return Ok(Lookup::Ready(item));
            };
            if handler.as_function().is_some() {
                return Ok(Lookup::Deferred(MetaCall::binary(handler, object, position.into())));
            }
            object = handler;
        }
        // Taken apart, so that the cases above need not build their outcome in memory.
        Ok(match self.index_slowly(list, position)? {
            Lookup::Ready(item) => Lookup::Ready(item),
            Lookup::Deferred(call) => Lookup::Deferred(MetaCall::binary(
                call.values()[0],
                call.values()[1],
                position.into(),
            )),
        })
    }

    #[inline(never)]
    fn index_slowly(&mut self, list: Value, position: i64) -> Result<Lookup<Value>> {
        self.index(list, position.into())
    }

    /// `list[position] = item`, unless that takes a long chain or fails. Then it changes nothing and
    /// gives `None`, and [`Vm::set_index`] must do it.
    #[inline(always)]
    pub fn try_set_int(&mut self, list: Value, position: i64, item: Value) -> Option<Lookup<()>> {
        let mut object = list;
        for _ in 0..INLINE_TABLES {
            let table = object.as_table()?;
            let is_absent = |_: &_| self.raw_get_int(table, position).is_nil();
            let metatable = table.metatable().filter(is_absent);
            let Some(handler) = metatable.and_then(|it| self.handler_in(it, Event::NewIndex))
            else {
                return self.raw_set_int(table, position, item).ok().map(Lookup::Ready);
            };
            if handler.as_function().is_some() {
                return Some(Lookup::Deferred(MetaCall::ternary(
                    handler,
                    object,
                    position.into(),
                    item,
                )));
            }
            object = handler;
        }
        None
    }
}
