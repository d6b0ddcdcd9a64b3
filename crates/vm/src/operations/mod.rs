//! Lua's operators with their metamethods. None of them runs Lua code: where that is needed they
//! return the call to make.

mod chain_cache;
mod concat;
mod index;
mod operators;
mod short_chains;

pub(crate) use chain_cache::{CacheEntry, ChainCache};
pub use concat::is_text;
pub(crate) use index::chain_error;
pub(crate) use operators::parenthesised;
pub(crate) use short_chains::ChainEnd;

use crate::table::TableFlags;
use crate::value::Slot;
use crate::{Event, Table, Value, Vm};

/// The outcome of an operation that may need a metamethod.
#[derive(Clone, Copy, Debug)]
pub enum Lookup<T> {
    /// Its result.
    Ready(T),
    /// The call whose first result is its result.
    Deferred(MetaCall),
}

/// A metamethod with its arguments.
#[derive(Clone, Copy, Debug)]
pub struct MetaCall {
    values: [Value; 4],
    count: usize,
}

impl MetaCall {
    #[inline(always)]
    pub(crate) fn binary(handler: Value, a: Value, b: Value) -> MetaCall {
        MetaCall { values: [handler, a, b, Value::NIL], count: 3 }
    }

    #[inline(always)]
    pub(crate) fn ternary(handler: Value, a: Value, b: Value, c: Value) -> MetaCall {
        MetaCall { values: [handler, a, b, c], count: 4 }
    }

    /// The function, and then the arguments.
    #[inline(always)]
    pub fn values(&self) -> &[Value] {
        &self.values[..self.count]
    }
}

impl Vm {
    /// The metatable of a value of any type.
    #[inline(always)]
    pub fn metatable(&self, value: Value) -> Option<Table> {
        if let Some(table) = value.as_table() {
            table.metatable()
        } else if let Some(userdata) = value.as_userdata() {
            userdata.metatable()
        } else {
            self.type_metatables[value.type_index()]
        }
    }

    #[inline(always)]
    pub(crate) fn string_metatable(&self) -> Option<Table> {
        self.type_metatables[Value::from_short(self.names.out_of_memory).type_index()]
    }

    /// Sets the metatable of a table or userdata, or that of all values of another type.
    #[inline]
    pub fn set_metatable(&mut self, value: Value, metatable: Option<Table>) {
        let owner = if let Some(table) = value.as_table() {
            if table.is_guarded() && table.metatable() != metatable {
                self.heap.units.before_change(table.0.erase());
                table.unguard(&mut self.heap);
            }
            table.metatable.set(metatable);
            table.0.erase()
        } else if let Some(userdata) = value.as_userdata() {
            userdata.metatable.set(metatable);
            userdata.0.erase()
        } else {
            self.heap.units.before_type_metatable_change();
            self.type_metatables[value.type_index()] = metatable;
            return;
        };
        if let Some(metatable) = metatable {
            self.heap.collector.barrier(owner, metatable.into());
            self.note_finalizer(value, metatable);
        }
    }

    /// The field `event` of `value`'s metatable, unless it is nil.
    #[inline(always)]
    pub fn metamethod(&self, value: Value, event: Event) -> Option<Value> {
        self.handler_in(self.metatable(value)?, event)
    }

    /// The field `event` of `metatable`, unless it is nil. Its absence is remembered.
    #[inline(always)]
    pub(crate) fn handler_in(&self, metatable: Table, event: Event) -> Option<Value> {
        if metatable.is_known_to_lack(event) {
            return None;
        }
        let (shapes, name) = (&self.heap.shapes, self.names.events[event as usize]);
        let (shape, last) = (metatable.shape.get(), &shapes.last_handlers[event as usize]);
        let handler = if last.get().0 == shape {
            metatable.fields.get().add(last.get().1.into()).get()
        } else if let Some(dictionary) = metatable.dictionary() {
            dictionary.slot_of_name(name).map_or(Value::NIL, Slot::get)
        } else if let Some(position) = shapes.position(shape, name) {
            last.set((shape, position as u8));
            metatable.fields.get().add(position).get()
        } else {
            Value::NIL
        };
        if handler.is_nil() {
            metatable.header.detail.update(|absent| absent | event.absence_bit());
            metatable.header.set(TableFlags::GUARDED);
            return None;
        }
        Some(handler)
    }

    /// The name of `value`'s type for a message: the `__name` of a table or userdata, if it has one.
    pub fn type_name(&self, value: Value) -> String {
        let has_own = value.as_table().is_some() || value.as_userdata().is_some();
        match self.metamethod(value, Event::Name).filter(|_| has_own).and_then(Value::as_str) {
            Some(name) => String::from_utf8_lossy(name.as_bytes()).into_owned(),
            None => value.type_name().to_owned(),
        }
    }
}

impl Table {
    #[inline(always)]
    pub(crate) fn is_known_to_lack(self, event: Event) -> bool {
        self.header.detail.get() & event.absence_bit() != 0
    }

    /// Whether it has no metatable, or one that is known to have no handler for `event`.
    #[inline(always)]
    pub(crate) fn is_plain_for(self, event: Event) -> bool {
        self.metatable().is_none_or(|metatable| metatable.is_known_to_lack(event))
    }
}
