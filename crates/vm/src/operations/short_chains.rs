//! The common case of `__index` and `__newindex`: a few tables that each lead to the next.

use crate::table::ShapeId;
use crate::value::Slot;
use crate::{Event, Table, Value, Vm};

/// So many links take about as long as a call, and cost no fuel.
const MOST_LINKS: usize = 16;

/// Where the search for a key has ended.
pub(crate) enum ChainEnd {
    /// The table has a value for the key, in this slot.
    Present(Table, Slot),
    /// The table lacks the key, and has no handler.
    Absent(Table),
    /// The table lacks the key, and this function is its handler.
    Handler(Table, Value),
}

impl Vm {
    /// Searches for `key` from `table` on, through the handlers for `event`. `None` if the chain is
    /// long or has another kind of link, or if the key is neither an integer nor a short string.
    #[inline(always)]
    pub(crate) fn follow_short_chain(
        &self,
        table: Table,
        key: Value,
        event: Event,
    ) -> Option<ChainEnd> {
        match (key.as_short_str(), key.as_int()) {
            (Some(name), _) => self.follow(table, event, |it| it.find_field(&self.heap, name)),
            (_, Some(index)) => self.follow(table, event, |it| it.find_int(&self.heap, index)),
            _ => None,
        }
    }

    #[inline(always)]
    fn follow(
        &self,
        mut table: Table,
        event: Event,
        find: impl Fn(Table) -> Option<Slot>,
    ) -> Option<ChainEnd> {
        // The metatables of a chain are mostly built alike, so the handler is in the same place.
        let mut place: Option<(ShapeId, usize)> = None;
        for _ in 0..MOST_LINKS {
            if let Some(slot) = find(table).filter(|slot| !slot.get().is_nil()) {
                return Some(ChainEnd::Present(table, slot));
            }
            let Some(metatable) = table.metatable() else { return Some(ChainEnd::Absent(table)) };
            let shape = metatable.shape.get();
            if place.is_none_or(|(known, _)| known != shape) {
                let position = self.heap.shapes.position(shape, self.names.events[event as usize]);
                place = position.map(|position| (shape, position));
            }
            let handler = match place {
                Some((_, position)) => metatable.fields.get().add(position).get(),
                None => self.handler_in(metatable, event).into(),
            };
            match handler.as_table() {
                Some(next) => table = next,
                None if handler.is_nil() => return Some(ChainEnd::Absent(table)),
                None => return handler.as_function().map(|_| ChainEnd::Handler(table, handler)),
            }
        }
        None
    }
}
