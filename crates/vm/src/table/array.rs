//! The array part: storing in it, and moving it. [`super::resize`] decides which keys it takes.

use std::slice;

use super::{Key, Table, TableFlags};
use crate::heap::Heap;
use crate::limits::MAX_TABLE_ENTRIES;
use crate::value::Slot;
use crate::{Error, Result, Value};

/// An array's own buffer has room for at least so many items, whatever its capacity.
const LEAST_BUFFER_SLOTS: usize = 4;
/// An array of more slots than this is grown by the allocator, which may not have to copy it.
const SMALL_ARRAY: usize = 32;

impl Table {
    #[inline(always)]
    pub(crate) fn array_length(self) -> usize {
        self.array_length.get() as usize
    }

    #[inline(always)]
    pub(crate) fn array_capacity(self) -> usize {
        self.array_capacity.get() as usize
    }

    #[inline(always)]
    pub(crate) fn array_start(self) -> Slot {
        self.array.get()
    }

    #[inline(always)]
    pub(super) fn array_covers(self, index: i64) -> bool {
        (index as u64).wrapping_sub(1) < self.array_capacity.get().into()
    }

    /// The initialised array slot of `index`, which may hold nil.
    #[inline(always)]
    pub(crate) fn item(self, index: i64) -> Option<Slot> {
        let offset = (index as u64).wrapping_sub(1);
        (offset < self.array_length.get().into()).then(|| self.array.get().add(offset as usize))
    }

    /// The array part: `t[1]` onward. It may hold nils, and more items may follow it.
    /// Do not keep it across a write to the table.
    #[inline(always)]
    pub fn items(&self) -> &[Value] {
        // SAFETY: that many slots are initialised, and stay where they are until such a write.
        unsafe { slice::from_raw_parts(self.array.get().as_ptr(), self.array_length()) }
    }

    /// The array part, for reordering and deleting: nothing here takes a barrier.
    #[inline(always)]
    pub(crate) fn items_mut(self, heap: &mut Heap) -> &mut [Value] {
        heap.before_moving(self);
        self.header.clear(TableFlags::DRAINING);
        // SAFETY: that many slots are initialised, and nothing moves them without the heap.
        unsafe { slice::from_raw_parts_mut(self.array.get().as_ptr(), self.array_length()) }
    }

    /// The slot that extends the array by one, if `index` is that and there is room.
    /// The caller must write to it.
    #[inline(always)]
    pub(crate) fn extend_to(self, index: i64) -> Option<Slot> {
        let length = self.array_length.get();
        (index == i64::from(length) + 1 && length < self.array_capacity.get()).then(|| {
            self.array_length.set(length + 1);
            self.array.get().add(length as usize)
        })
    }

    /// Takes the last initialised slot off the array.
    #[inline(always)]
    pub(crate) fn drop_last_item(self) {
        self.header.clear(TableFlags::DRAINING);
        self.array_length.update(|length| length.saturating_sub(1));
    }

    /// Sets an integer key with no metamethods.
    #[inline]
    pub(crate) fn set_int(self, heap: &mut Heap, index: i64, value: Value) -> Result<()> {
        if let Some(slot) = self.item(index) {
            if slot.get().is_nil() {
                self.header.clear(TableFlags::DRAINING);
            }
            self.store(heap, slot, value);
            return Ok(());
        }
        if !value.is_nil()
            && let Some(slot) = self.extend_to(index)
        {
            self.store(heap, slot, value);
            return Ok(());
        }
        self.set_beyond_length(heap, index, value)
    }

    #[inline(never)]
    fn set_beyond_length(self, heap: &mut Heap, index: i64, value: Value) -> Result<()> {
        let (length, capacity) = (self.array_length(), self.array_capacity());
        if !self.array_covers(index) {
            if value.is_nil() || index != capacity as i64 + 1 || !self.is_full_sequence() {
                return self.set_entry(heap, Key::int(index), value);
            }
            self.move_array(heap, (capacity + 1).next_power_of_two())?;
        } else if value.is_nil() {
            return Ok(());
        } else if 2 * length <= capacity {
            self.header.clear(TableFlags::MEASURED);
        }
        self.initialise_items(index as usize);
        self.store(heap, self.array.get().add(index as usize - 1), value);
        Ok(())
    }

    /// Whether the array has a value in every slot, and the dictionary has no key to add to them.
    #[inline(always)]
    fn is_full_sequence(self) -> bool {
        self.array_length() == self.array_capacity()
            && self.dictionary().is_none_or(|dictionary| !dictionary.has_indices())
            && self.items().iter().all(|item| !item.is_nil())
    }

    /// Adds `index`, if it is plainly absent and there is room at hand, though [`Table::extend_to`]
    /// has none. The caller must write a value that is not nil to the slot.
    #[inline(always)]
    pub(crate) fn add_nearby_item(self, index: i64) -> Option<Slot> {
        let Some(dictionary) = self.dictionary() else { return self.extend_in_buffer(index) };
        let key = Key::int(index);
        (dictionary.is_outside(index)
            && dictionary.has_indices()
            && !self.array_covers(index)
            && !Table::is_resize_due(dictionary, key))
        .then(|| dictionary.append_unindexed(key, Value::NIL))
    }

    /// Doubles a capacity of one or two for the item `index`, which the buffer has room for.
    #[inline(always)]
    pub(crate) fn extend_in_buffer(self, index: i64) -> Option<Slot> {
        let ([first, last @ ..], capacity) = (self.items(), self.array_capacity()) else {
            return None;
        };
        if capacity > LEAST_BUFFER_SLOTS / 2
            || index != capacity as i64 + 1
            || self.array_length() != capacity
            || first.is_nil()
            || last.first().is_some_and(|item| item.is_nil())
            || self.is_dictionary()
            || self.is_inline(self.array.get())
        {
            return None;
        }
        self.array_capacity.set(2 * capacity as u32);
        self.extend_to(index)
    }

    /// Makes the first `length` slots, all within the capacity, initialised.
    #[inline(always)]
    pub(super) fn initialise_items(self, length: usize) {
        let old = self.array_length();
        if length > old {
            self.array.get().add(old).clear(length - old);
            self.array_length.set(length as u32);
        }
    }

    /// Stores `count` values from `source` as the items after `offset`, as a constructor does.
    #[inline]
    pub(crate) fn set_list(
        self,
        heap: &mut Heap,
        offset: usize,
        source: Slot,
        count: usize,
    ) -> Result<()> {
        if offset + count > self.array_capacity() {
            self.grow_array(heap, offset + count)?;
        }
        self.header.clear(TableFlags::DRAINING);
        self.initialise_items(offset);
        self.write_items(offset, source, count);
        if self.header.is_watched() {
            (0..count)
                .for_each(|index| heap.collector.barrier(self.0.erase(), source.add(index).get()));
        }
        Ok(())
    }

    /// Copies to the array with no barrier. `offset` is within the length, the rest within the capacity.
    #[inline(always)]
    pub(crate) fn write_items(self, offset: usize, source: Slot, count: usize) {
        debug_assert!(offset <= self.array_length() && offset + count <= self.array_capacity());
        self.array.get().add(offset).copy_from(source, count);
        self.array_length.update(|length| length.max((offset + count) as u32));
    }

    /// The slots of the buffer that an array of `capacity` has, unless it is inline.
    #[inline(always)]
    pub(super) fn buffer_slots(capacity: usize) -> usize {
        if capacity == 0 { 0 } else { capacity.max(LEAST_BUFFER_SLOTS) }
    }

    /// Gives the array `capacity` slots. The dictionary must have room for any items beyond those.
    pub(super) fn move_array(self, heap: &mut Heap, capacity: usize) -> Result<()> {
        if capacity > MAX_TABLE_ENTRIES.min(isize::MAX as usize / 32) {
            return Err(Error::memory());
        }
        let (old, old_slots) = (self.array.get(), Table::buffer_slots(self.array_capacity()));
        let bytes = Table::buffer_slots(capacity) * size_of::<Value>();
        heap.before_moving(self);
        self.header.set(TableFlags::HAS_BUFFERS);
        let new = if capacity > old_slots && old_slots > SMALL_ARRAY {
            let old_bytes = old_slots * size_of::<Value>();
            // SAFETY: an array of that size is a buffer of its own, and it is replaced below.
            Slot::at(unsafe { heap.grow_buffer(old.as_ptr().cast(), old_bytes, bytes)? }.as_ptr())
        } else {
            let new =
                if bytes == 0 { Slot::NOWHERE } else { Slot::at(heap.buffer(bytes)?.as_ptr()) };
            if self.array_length() > capacity {
                self.spill_items(capacity);
            }
            new.copy_from(old, self.array_length());
            self.free_slots(heap, old, old_slots);
            new
        };
        self.header.clear(TableFlags::DRAINING | TableFlags::MEASURED);
        self.array.set(new);
        self.array_capacity.set(capacity as u32);
        Ok(())
    }

    /// Moves the items after the first `kept` to the dictionary.
    #[cold]
    fn spill_items(self, kept: usize) {
        let dictionary = self.dictionary().expect("room was made for them");
        for (item, index) in self.items().iter().zip(1..).skip(kept) {
            if !item.is_nil() {
                dictionary.append_unindexed(Key::int(index), *item);
            }
        }
        self.array_length.set(kept as u32);
    }
}
