//! Tables as images show them: with all that decides the order of `pairs` and the border.

use super::{Key, KeyOrigin, ShapeId, Table, TableFlags, key};
use crate::heap::Flags;
use crate::value::Tag;
use crate::{Result, Str, Value, Vm};

/// A list of keys that tables built alike share. It lasts until the next safe point.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Template(ShapeId);

/// The keys outside the array of a table that has a [`Template`].
pub struct Record<'a> {
    /// The template.
    pub template: Template,
    /// Its keys.
    pub keys: &'a [Str],
    /// The value of each, which is nil for one that is absent.
    pub values: &'a [Value],
}

/// Tells keys apart, even those that have been collected.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct KeyId(Tag, u64);

impl KeyId {
    /// That of `key`.
    #[inline]
    pub fn of(key: Value) -> KeyId {
        match key.tag() {
            tag if tag <= Tag::True => KeyId(tag, 0),
            tag => KeyId(tag.min(Tag::DeadKey), key.bits()),
        }
    }
}

/// A place outside the array of a table.
pub enum Field {
    /// A key and its value.
    Live(Value, Value),
    /// A key that has been deleted, from which `next` can still go on.
    Deleted(KeyId),
}

impl Table {
    /// How many items its array can take, and whether `#` starts its search at the last of them.
    #[inline]
    pub fn array_form(self) -> (usize, bool) {
        (self.array_capacity(), self.header.has(TableFlags::MEASURED))
    }

    /// Whether its `__gc` is to be called.
    #[inline]
    pub fn has_finalizer(self) -> bool {
        self.header.has(Flags::FINALIZABLE)
    }

    /// Makes `#` start its search at the last item of a blank table, or not.
    #[inline]
    pub fn set_measured(self, is_measured: bool) {
        self.header.clear(TableFlags::MEASURED);
        self.header.set(if is_measured { TableFlags::MEASURED } else { 0 });
    }
}

impl Vm {
    /// The keys outside the array of `table`, if it has some, and shares their list.
    #[inline]
    pub fn record<'a>(&'a self, table: &'a Table) -> Option<Record<'a>> {
        let shape = Some(table.shape.get()).filter(|_| !table.is_dictionary())?;
        let keys = Some(self.heap.shapes.keys(shape)).filter(|keys| !keys.is_empty())?;
        // SAFETY: a shaped table has a value for each key, and changing it takes the VM.
        let values = unsafe { std::slice::from_raw_parts(table.fields.get().as_ptr(), keys.len()) };
        Some(Record { template: Template(shape), keys, values })
    }

    /// The place outside the array of `table` that is at `position` in the order of `next`.
    #[inline]
    pub fn field_at(&self, table: Table, position: usize) -> Option<Field> {
        let (key, value) = match table.dictionary() {
            Some(dictionary) => {
                dictionary.entries().get(position).map(|it| (it.key(), it.slot()))?
            }
            None => {
                let key = *self.heap.shapes.keys(table.shape.get()).get(position)?;
                (Value::object(Tag::ShortStr, key.0), table.fields.get().add(position))
            }
        };
        let value = value.get();
        Some(if value.is_nil() { Field::Deleted(KeyId::of(key)) } else { Field::Live(key, value) })
    }

    /// The template with these keys, unless they are unfit for one or there are too many such.
    pub fn template(&mut self, keys: &[Str]) -> Option<Template> {
        let shape = keys.iter().try_fold(ShapeId::EMPTY, |shape, &key| {
            let is_new = key.is_short() && self.heap.shapes.position(shape, key).is_none();
            is_new.then(|| self.heap.extend_shape_within_budget(shape, key, KeyOrigin::Literal))?
        });
        shape.map(Template)
    }

    /// A table with no values, whose array can take `capacity` items.
    #[inline]
    pub fn blank_table(&mut self, capacity: usize, template: Option<Template>) -> Result<Table> {
        Table::new(&mut self.heap, capacity, 0, template.map_or(ShapeId::EMPTY, |it| it.0))
    }

    /// Adds an item, which may be nil, to the array of a blank table. False if that is full.
    #[inline]
    pub fn append_item(&mut self, table: Table, item: Value) -> bool {
        let slot = table.extend_to(table.array_length() as i64 + 1);
        slot.map(|slot| table.store(&mut self.heap, slot, item)).is_some()
    }

    /// Sets the value for the key at `position` in the template of a blank table.
    #[inline]
    pub fn set_record_value(&mut self, table: Table, position: usize, value: Value) {
        assert!(
            !table.is_dictionary() && position < self.heap.shapes.keys(table.shape.get()).len()
        );
        table.store(&mut self.heap, table.fields.get().add(position), value);
    }

    /// Takes all the values out of a table that was blank, and that nothing else has used.
    pub fn make_blank_again(&mut self, table: Table) {
        table.drop_fields(&mut self.heap);
        table.array_length.set(0);
    }

    /// Makes room for `count` calls of [`Vm::append_field`] on a blank table.
    pub fn reserve_fields(&mut self, table: Table, count: usize) -> Result<()> {
        table.start_dictionary(&mut self.heap, count).map(drop)
    }

    /// Says that `key` will soon be given to [`Vm::append_field`].
    #[inline]
    pub fn prefetch_field(&mut self, table: Table, key: Value) {
        if let Some((dictionary, name)) = table.dictionary().zip(key.as_short_str()) {
            dictionary.prefetch(name.short_hash());
        }
    }

    /// Adds a place after the others outside the array. With nil, its key counts as deleted.
    /// False if `key` cannot be a key there, or is one already.
    #[inline]
    pub fn append_field(&mut self, table: Table, key: Value, value: Value) -> bool {
        let (heap, index) = (&mut self.heap, key::as_index(key));
        let Some(key) = index.map(Key::int).or_else(|| Key::new(heap, key)) else { return false };
        let Some(dictionary) = table.dictionary().filter(|it| !it.is_full()) else { return false };
        if index.is_some_and(|it| table.array_covers(it))
            || dictionary.position(heap, key).is_some()
        {
            return false;
        }
        table.append_entry(heap, dictionary, key, value);
        true
    }

    /// Sets the metatable of a blank table, which has no finaliser whatever that says.
    pub fn set_metatable_without_finalizer(&mut self, table: Table, metatable: Table) {
        table.metatable.set(Some(metatable));
        self.heap.collector.barrier(table.0.erase(), metatable.into());
    }
}
