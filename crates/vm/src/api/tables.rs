//! Tables, with no metamethods.

use crate::object::MAX_SHORT_LENGTH;
use crate::table::{KeyOrigin, ShapeId};
use crate::{Result, Table, Value, Vm};

impl Vm {
    /// An empty table with room for so many list items and other fields.
    #[inline]
    pub fn table(&mut self, items: usize, fields: usize) -> Result<Table> {
        Table::new(&mut self.heap, items, fields, ShapeId::EMPTY)
    }

    /// An empty table for so many fields that no other table will have, so it makes no shapes.
    pub fn map(&mut self, fields: usize) -> Result<Table> {
        let table = self.table(0, 0)?;
        table.start_dictionary(&mut self.heap, fields).map(|_| table)
    }

    /// `rawget(table, key)`.
    #[inline]
    pub fn raw_get(&self, table: Table, key: Value) -> Value {
        table.get(&self.heap, key)
    }

    /// `rawget(table, index)`.
    #[inline(always)]
    pub fn raw_get_int(&self, table: Table, index: i64) -> Value {
        table.get_int(&self.heap, index)
    }

    /// `rawget(table, name)`, without making a string.
    #[inline]
    pub fn raw_get_field(&self, table: Table, name: &str) -> Value {
        if name.len() <= MAX_SHORT_LENGTH {
            let name = self.heap.find_interned(name.as_bytes());
            return name.map_or(Value::NIL, |name| table.get_field(&self.heap, name));
        }
        table.get_long_field(&self.heap, name.as_bytes())
    }

    /// `rawset(table, key, value)`.
    #[inline]
    pub fn raw_set(&mut self, table: Table, key: Value, value: Value) -> Result<()> {
        table.set(&mut self.heap, key, value)
    }

    /// `rawset(table, index, value)`.
    #[inline]
    pub fn raw_set_int(&mut self, table: Table, index: i64, value: Value) -> Result<()> {
        table.set_int(&mut self.heap, index, value)
    }

    /// Stores the slots from `n` up as the items after the first `offset`, as a constructor does.
    #[inline]
    pub fn set_list_from(&mut self, table: Table, offset: usize, n: usize) -> Result<()> {
        let Some(first) = self.place(n) else { return Ok(()) };
        table.set_list(&mut self.heap, offset, first, self.thread.top.get().since(first))
    }

    /// `rawset(table, name, value)`.
    #[inline]
    pub fn raw_set_field(
        &mut self,
        table: Table,
        name: &str,
        value: impl Into<Value>,
    ) -> Result<()> {
        let name = self.heap.string(name.as_bytes())?;
        if name.is_short() {
            table.set_field(&mut self.heap, name, value.into(), KeyOrigin::Literal)
        } else {
            table.set(&mut self.heap, name.into(), value.into())
        }
    }

    /// Replaces the value of the field `name` with another, if neither is nil and nothing more than
    /// a store is needed. Returns whether it has. No metamethod applies to such a field.
    #[inline(always)]
    pub fn replace_field(&mut self, table: Table, name: &str, value: Value) -> bool {
        if value.is_nil() || name.len() > MAX_SHORT_LENGTH || table.is_guarded() {
            return false;
        }
        let name = self.heap.find_interned(name.as_bytes());
        let slot = name.and_then(|name| table.find_field(&self.heap, name));
        let slot = slot.filter(|slot| !slot.get().is_nil());
        slot.map(|slot| table.store(&mut self.heap, slot, value)).is_some()
    }

    /// `rawlen(table)`.
    #[inline]
    pub fn raw_len(&mut self, table: Table) -> i64 {
        // Finding the border may trim a long run of nils, which one assignment can bring back.
        let initialised = table.array_length();
        let border = table.border(&self.heap);
        self.charge_for_slots(initialised - table.array_length());
        border
    }

    /// `next(table, key)`.
    #[inline]
    pub fn next(&mut self, table: Table, key: Value) -> Result<Option<(Value, Value)>> {
        self.charge_for_text(key);
        let (pair, slots) = table
            .next(&self.heap, key)
            .ok_or_else(|| crate::Error::runtime("invalid key to 'next'"))?;
        self.charge_for_slots(slots);
        Ok(pair)
    }

    /// All the pairs of a table, in the order of `next`. They cost no fuel.
    pub fn pairs(&self, table: Table) -> impl Iterator<Item = (Value, Value)> {
        table.pairs(&self.heap)
    }

    /// [`Table::items`], only for reordering the values that are there or writing nil.
    #[inline]
    pub fn items_mut(&mut self, table: Table) -> &mut [Value] {
        table.items_mut(&mut self.heap)
    }
}
