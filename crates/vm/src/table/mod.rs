//! Tables: an array part, and fields that are either shaped or in a dictionary.
//!
//! 1. Keys from 1 to the array's capacity are in the array and nowhere else.
//! 2. While a table's other keys are a few short strings, a shared [`shape`] maps them to slots.
//!    Any other key turns them into a [`dictionary`] of the table's own.
//! 3. Both keep their keys in order of insertion. A nil value is an absent key that keeps its
//!    place, so deleting never moves an entry.
//! 4. Caches rely on a guarded table's keys staying as they are. Adding one takes `unguard`.
//!    Compiled code relies on its fields too, so `set_field` alone may change those.

mod array;
mod border;
mod dictionary;
mod fields;
pub(crate) mod image;
mod index;
mod key;
mod resize;
mod shape;
mod traversal;

use std::cell::Cell;
use std::ptr::NonNull;

pub(crate) use dictionary::{Dictionary, Entry, Prefix};
pub(crate) use fields::{DICTIONARY_CAPACITY, KeyOrigin};
use key::Key;
pub use shape::ShapeId;
pub(crate) use shape::{BUCKETS, MAX_SHAPED_FIELDS, Shape, Shapes};
pub(crate) use traversal::Cursor;

use crate::heap::{Gc, Header, Heap, handle};
use crate::value::{Slot, Tag};
use crate::{Error, Result, Value};

/// The most slots that are stored in the table's own block.
pub(crate) const MAX_INLINE_SLOTS: usize = 8;

/// Bits of a table's header. Its detail has a bit for each event that it is known to lack.
pub(crate) enum TableFlags {}

impl TableFlags {
    /// Something remembers that it lacks certain keys (rule 4).
    pub(crate) const GUARDED: u8 = 1;
    /// A cached `__index` chain passes through it. Implies `GUARDED`.
    pub(crate) const CHAINED: u8 = 1 << 1;
    /// Its first array slot is a nil that says how many nils the array starts with.
    pub(crate) const DRAINING: u8 = 1 << 2;
    /// `#` has found the array's length to be the border, and starts its next search there.
    pub(crate) const MEASURED: u8 = 1 << 3;
    /// It has had a buffer of its own.
    const HAS_BUFFERS: u8 = 1 << 4;
    /// With neither of these, there is nothing for [`Table::release`] to do.
    pub(crate) const NEEDS_RELEASE: u8 = TableFlags::HAS_BUFFERS | TableFlags::CHAINED;
}

#[repr(C, align(8))]
pub struct TableObject {
    pub(crate) header: Header,
    pub(crate) shape: Cell<ShapeId>,
    pub(crate) field_capacity: Cell<u8>,
    /// How many slots trail the object, for its fields or else its array.
    pub(crate) inline_slots: u8,
    /// How many array slots are initialised. The others count as nil.
    pub(crate) array_length: Cell<u32>,
    pub(crate) array_capacity: Cell<u32>,
    pub(crate) metatable: Cell<Option<Table>>,
    pub(crate) array: Cell<Slot>,
    /// The slots of the shape's keys, or the entries of the dictionary.
    pub(crate) fields: Cell<Slot>,
}

const _: () = assert!(size_of::<TableObject>() <= 40);

handle! {
    /// A Lua table.
    #[derive(PartialEq, Eq, Hash)]
    pub Table => TableObject
}

/// How a small table's own block is used.
#[derive(Clone, Copy)]
pub(crate) struct Layout {
    pub(crate) shape: ShapeId,
    /// Slots for fields, at least as many as the shape has keys.
    pub(crate) fields: u8,
    /// Slots for the array, after those.
    pub(crate) items: u8,
}

impl Layout {
    #[inline(always)]
    pub(crate) fn block_bytes(self) -> usize {
        size_of::<TableObject>() + usize::from(self.fields + self.items) * size_of::<Value>()
    }

    /// Whether one block can hold so many fields and items.
    pub(crate) fn fits(fields: usize, items: usize) -> bool {
        fields.saturating_add(items) <= MAX_INLINE_SLOTS
    }
}

impl Table {
    /// # Safety
    /// `block` must be a new object block of [`Layout::block_bytes`].
    #[inline(always)]
    pub(crate) unsafe fn write(heap: &Heap, block: NonNull<u8>, layout: Layout) -> Table {
        let fields = Slot::at(block.as_ptr()).add_bytes(size_of::<TableObject>());
        let object = TableObject {
            header: heap.header(Tag::Table, 0),
            shape: layout.shape.into(),
            field_capacity: layout.fields.into(),
            inline_slots: layout.fields + layout.items,
            array_length: 0.into(),
            array_capacity: u32::from(layout.items).into(),
            metatable: None.into(),
            array: fields.add(layout.fields.into()).into(),
            fields: fields.into(),
        };
        // SAFETY: passed on from the caller.
        let table = Table(unsafe { Gc::write(block, object) });
        fields.clear(layout.fields.into());
        table
    }

    /// An empty table with room for so many items and fields, whose first keys are `shape`'s.
    pub(crate) fn new(
        heap: &mut Heap,
        items: usize,
        fields: usize,
        shape: ShapeId,
    ) -> Result<Table> {
        let shaped = heap.shapes.keys(shape).len();
        let fields = fields.max(shaped);
        let inline_fields = if Layout::fits(fields, 0) { fields } else { 0 };
        let inline_items = if Layout::fits(inline_fields, items) { items } else { 0 };
        let layout = Layout {
            shape: ShapeId::EMPTY,
            fields: inline_fields as u8,
            items: inline_items as u8,
        };
        let block = heap.object_block(layout.block_bytes())?;
        // SAFETY: the block has that size.
        let table = unsafe { Table::write(heap, block, layout) };

        if fields > inline_fields && shaped > 0 && fields <= MAX_SHAPED_FIELDS {
            table.reserve_fields(heap, fields)?;
            table.fields.get().clear(shaped);
        } else if fields > inline_fields {
            table.start_dictionary(heap, fields)?;
        }
        if !table.is_dictionary() {
            table.shape.set(shape);
        }
        if items > inline_items {
            table.move_array(heap, items)?;
        }
        Ok(table)
    }

    /// Its metatable.
    #[inline(always)]
    pub fn metatable(self) -> Option<Table> {
        self.metatable.get()
    }

    #[inline(always)]
    pub(crate) fn is_guarded(self) -> bool {
        self.header.has(TableFlags::GUARDED)
    }

    #[inline(always)]
    pub(crate) fn is_draining(self) -> bool {
        self.header.has(TableFlags::DRAINING)
    }

    /// Drops whatever the caches remember of this table's keys and metatable.
    #[inline]
    pub(crate) fn unguard(self, heap: &mut Heap) {
        if self.is_guarded() {
            heap.chain_epoch += u64::from(self.header.has(TableFlags::CHAINED));
            self.header.clear(TableFlags::GUARDED | TableFlags::CHAINED);
            self.header.detail.set(0);
            if heap.units.depends_on(self) {
                self.header.set(TableFlags::GUARDED);
            }
        }
    }

    /// The slot of `key`, which may hold nil.
    #[inline]
    pub(crate) fn find(self, heap: &Heap, key: Value) -> Option<Slot> {
        self.header.assert_rooted();
        if let Some(name) = key.as_short_str() {
            return self.find_field(heap, name);
        }
        match key::as_index(key) {
            Some(index) => self.find_int(heap, index),
            None => self.dictionary()?.find_slot(heap, Key::new(heap, key)?),
        }
    }

    #[inline(always)]
    pub(crate) fn find_int(self, heap: &Heap, index: i64) -> Option<Slot> {
        self.header.assert_rooted();
        self.item(index).or_else(|| self.dictionary()?.find_slot(heap, Key::int(index)))
    }

    /// The slot of a key that is a whole number and has a value, if finding it takes no hashing.
    #[inline(always)]
    pub(crate) fn nearby_item(self, key: Value) -> Option<Slot> {
        let index = key::as_index(key)?;
        let slot = match self.item(index) {
            Some(slot) => slot,
            None => self.dictionary().and_then(|it| Some(it.slot(it.nearby_position(index)?)))?,
        };
        (!slot.get().is_nil()).then_some(slot)
    }

    /// The value of an `index` that has none in the array, if it is plainly absent or needs no hashing.
    #[inline(always)]
    pub(crate) fn outlying_item(self, index: i64) -> Option<Value> {
        let Some(dictionary) = self.dictionary().filter(|_| !self.array_covers(index)) else {
            return Some(Value::NIL);
        };
        match dictionary.position_in_run(index) {
            Some(position) => Some(dictionary.slot(position).get()),
            None => dictionary.is_outside(index).then_some(Value::NIL),
        }
    }

    /// The slot of an `index` that is in the dictionary's run, and has a value.
    #[inline(always)]
    pub(crate) fn slot_in_run(self, index: i64) -> Option<Slot> {
        let dictionary = self.dictionary()?;
        Some(dictionary.slot(dictionary.position_in_run(index)?)).filter(|it| !it.get().is_nil())
    }

    #[inline]
    pub(crate) fn get(self, heap: &Heap, key: Value) -> Value {
        self.find(heap, key).map_or(Value::NIL, Slot::get)
    }

    #[inline(always)]
    pub(crate) fn get_int(self, heap: &Heap, index: i64) -> Value {
        self.find_int(heap, index).map_or(Value::NIL, Slot::get)
    }

    /// Sets `key` with no metamethods. On failure the table's contents are as they were.
    #[inline]
    pub(crate) fn set(self, heap: &mut Heap, key: Value, value: Value) -> Result<()> {
        if let Some(name) = key.as_short_str() {
            return self.set_field(heap, name, value, KeyOrigin::Computed);
        }
        match key::as_index(key) {
            Some(index) => self.set_int(heap, index, value),
            None => match Key::new(heap, key) {
                Some(key) => self.set_entry(heap, key, value),
                None if key.is_nil() => Err(Error::runtime("table index is nil")),
                None => Err(Error::runtime("table index is NaN")),
            },
        }
    }

    /// Writes to one of this table's slots.
    #[inline(always)]
    pub(crate) fn store(self, heap: &mut Heap, slot: Slot, value: Value) {
        slot.set(value);
        heap.collector.barrier_at(self.0.erase(), slot);
    }

    #[inline(always)]
    fn is_inline(self, slot: Slot) -> bool {
        let start = Slot::at(self.0.trailing::<Value>());
        start <= slot && slot < start.add(self.inline_slots.into())
    }

    /// Frees a buffer of `capacity` slots that this table is done with, unless it is inline.
    #[inline(always)]
    fn free_slots(self, heap: &mut Heap, slots: Slot, capacity: usize) {
        if capacity > 0 && !self.is_inline(slots) {
            // SAFETY: callers pass the table's array or fields with their capacity, once.
            unsafe { heap.free_buffer(slots.as_ptr().cast(), capacity * size_of::<Value>()) }
        }
    }

    /// Frees what a dead table owns.
    #[inline(always)]
    pub(crate) fn release(self, heap: &mut Heap) {
        heap.chain_epoch += u64::from(self.header.has(TableFlags::CHAINED));
        self.free_slots(heap, self.array.get(), Table::buffer_slots(self.array_capacity()));
        self.free_fields(heap);
    }

    /// The size of its block.
    #[inline(always)]
    pub(crate) fn size(self) -> usize {
        size_of::<TableObject>() + usize::from(self.inline_slots) * size_of::<Value>()
    }

    /// How many values it has room for. That changes only when its buffers move.
    #[inline]
    pub(crate) fn slot_capacity(self) -> usize {
        let fields = self.dictionary().map_or(self.field_capacity.get().into(), |it| it.capacity());
        self.array_capacity() + fields
    }

    /// Roughly the bytes that freeing it gives back.
    pub(crate) fn footprint(self) -> usize {
        let fields = self.dictionary().map_or(self.field_capacity.get().into(), |d| 2 * d.len());
        size_of::<TableObject>() + (self.array_capacity() + fields) * size_of::<Value>()
    }
}
