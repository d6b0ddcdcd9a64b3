//! The keys outside the array: finding and adding them, and leaving a shape for a dictionary.

use super::{Dictionary, Key, MAX_SHAPED_FIELDS, ShapeId, Table, TableFlags};
use crate::heap::Heap;
use crate::value::Slot;
use crate::{Result, Str, Value};

/// The capacity for fields that marks a table with a dictionary.
pub(crate) const DICTIONARY_CAPACITY: u8 = u8::MAX;

/// Where a key came from, which hints at whether its table is a record or a map.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum KeyOrigin {
    Literal,
    Computed,
}

impl Table {
    #[inline(always)]
    pub(crate) fn is_dictionary(self) -> bool {
        self.field_capacity.get() == DICTIONARY_CAPACITY
    }

    #[inline(always)]
    pub(crate) fn dictionary(self) -> Option<Dictionary> {
        // SAFETY: `set_dictionary` sets the mark and the fields together.
        self.is_dictionary().then(|| unsafe { Dictionary::at(self.fields.get()) })
    }

    /// The fields that it had must have been freed.
    pub(super) fn set_dictionary(self, dictionary: Dictionary) {
        self.fields.set(dictionary.start());
        self.field_capacity.set(DICTIONARY_CAPACITY);
        self.shape.set(ShapeId::DICTIONARY);
    }

    /// A shape that only this table has, and only until its dictionary is replaced. For as long,
    /// a live key stays where it is, so a cache can treat the table as it does a shaped one. A nil
    /// there tells nothing, since a key that is set again may get a new place.
    pub(crate) fn private_shape(self, heap: &mut Heap) -> Option<ShapeId> {
        debug_assert!(self.is_dictionary());
        if self.shape.get() == ShapeId::DICTIONARY {
            self.shape.set(heap.add_private_shape()?);
        }
        Some(self.shape.get())
    }

    /// The slot of the short string `name`, which may hold nil.
    #[inline(always)]
    pub(crate) fn find_field(self, heap: &Heap, name: Str) -> Option<Slot> {
        match self.dictionary() {
            Some(dictionary) => dictionary.slot_of_name(name),
            None => Some(self.fields.get().add(heap.shapes.position(self.shape.get(), name)?)),
        }
    }

    #[inline(always)]
    pub(crate) fn get_field(self, heap: &Heap, name: Str) -> Value {
        self.find_field(heap, name).map_or(Value::NIL, Slot::get)
    }

    /// The slot that a dictionary has for `name`, made ready to be given any value. The table must
    /// not be guarded.
    #[inline(always)]
    pub(crate) fn entry_to_set(self, name: Str) -> Option<Slot> {
        let dictionary = self.dictionary()?;
        let position = dictionary.position_of_name(name)?;
        dictionary.first_live.update(|first| first.min(position as u32));
        Some(dictionary.slot(position))
    }

    /// The value for the long string with these bytes.
    pub(crate) fn get_long_field(self, heap: &Heap, name: &[u8]) -> Value {
        let slot = self.dictionary().and_then(|dictionary| dictionary.find_text(heap, name));
        slot.map_or(Value::NIL, Slot::get)
    }

    /// Sets the short string key `name` with no metamethods.
    #[inline]
    pub(crate) fn set_field(
        self,
        heap: &mut Heap,
        name: Str,
        value: Value,
        origin: KeyOrigin,
    ) -> Result<()> {
        if self.is_guarded() {
            let old = self.get_field(heap, name);
            // A constructor often sets its class's `__index` again for each object.
            if old.is_identical(value) {
                return Ok(());
            }
            if heap.units.before_store(self, name) || old.is_nil() || name.as_bytes() == b"__index"
            {
                self.unguard(heap);
            }
        }
        if self.is_dictionary() {
            return self.set_entry(heap, Key::name(name), value);
        }
        let shape = self.shape.get();
        if let Some(position) = heap.shapes.position(shape, name) {
            self.store(heap, self.fields.get().add(position), value);
            return Ok(());
        }
        if value.is_nil() {
            return Ok(());
        }
        let Some(extended) = heap.extend_shape_within_budget(shape, name, origin) else {
            return self.add_entry(heap, Key::name(name), value);
        };
        self.append_field(heap, extended, heap.shapes.keys(shape).len(), value)
    }

    /// Takes the table to the shape `extended`, whose last key is the new one, at `position`.
    #[inline]
    pub(crate) fn append_field(
        self,
        heap: &mut Heap,
        extended: ShapeId,
        position: usize,
        value: Value,
    ) -> Result<()> {
        if !self.has_field_room(position) {
            self.grow_fields(heap)?;
        }
        heap.shapes.note_use(extended);
        self.shape.set(extended);
        self.store(heap, self.fields.get().add(position), value);
        Ok(())
    }

    #[inline(always)]
    pub(crate) fn has_field_room(self, position: usize) -> bool {
        position < self.field_capacity.get().into()
    }

    #[inline]
    pub(crate) fn grow_fields(self, heap: &mut Heap) -> Result<()> {
        let capacity = usize::from(self.field_capacity.get());
        self.reserve_fields(heap, (2 * capacity).clamp(4, MAX_SHAPED_FIELDS))
    }

    /// Moves the fields of a shaped table to a buffer of `capacity` slots.
    #[inline]
    pub(super) fn reserve_fields(self, heap: &mut Heap, capacity: usize) -> Result<()> {
        let slots = Slot::at(heap.buffer(capacity * size_of::<Value>())?.as_ptr());
        heap.before_moving(self);
        self.header.set(TableFlags::HAS_BUFFERS);
        slots.copy_from(self.fields.get(), heap.shapes.keys(self.shape.get()).len());
        self.free_fields(heap);
        self.fields.set(slots);
        self.field_capacity.set(capacity as u8);
        Ok(())
    }

    /// Frees the fields, which the caller replaces or never uses again.
    #[inline(always)]
    pub(super) fn free_fields(self, heap: &mut Heap) {
        match self.dictionary() {
            // SAFETY: the caller does not use them again.
            Some(dictionary) => unsafe { dictionary.free(heap) },
            None => self.free_slots(heap, self.fields.get(), self.field_capacity.get().into()),
        }
    }

    /// Sets a key that belongs in a dictionary.
    #[inline(always)]
    pub(super) fn set_entry(self, heap: &mut Heap, key: Key, value: Value) -> Result<()> {
        let Some(dictionary) = self.dictionary() else { return self.add_entry(heap, key, value) };
        match dictionary.position(heap, key) {
            Some(position) => {
                dictionary.first_live.update(|first| first.min(position as u32));
                self.store(heap, dictionary.slot(position), value);
                // The collector may have passed over the key while the entry was deleted.
                heap.collector.barrier(self.0.erase(), dictionary.entries()[position].key());
            }
            None if value.is_nil() => {}
            None if Table::is_resize_due(dictionary, key) => {
                return self.add_entry(heap, key, value);
            }
            None => self.append_entry(heap, dictionary, key, value),
        }
        Ok(())
    }

    /// Adds an absent key that does not fit the array, the shape or the dictionary as they are.
    #[inline(never)]
    fn add_entry(self, heap: &mut Heap, key: Key, value: Value) -> Result<()> {
        if value.is_nil() {
            return Ok(());
        }
        let Some(dictionary) = self.make_room_for(heap, key)? else {
            return self.set(heap, key.value, value);
        };
        self.append_entry(heap, dictionary, key, value);
        Ok(())
    }

    #[inline(always)]
    pub(super) fn append_entry(
        self,
        heap: &mut Heap,
        dictionary: Dictionary,
        key: Key,
        value: Value,
    ) {
        key.value.as_short_str().inspect(|name| name.last_position.set(dictionary.len() as u32));
        let slot = dictionary.append(heap, key, value);
        heap.collector.barrier(self.0.erase(), key.value);
        heap.collector.barrier_at(self.0.erase(), slot);
    }
}
