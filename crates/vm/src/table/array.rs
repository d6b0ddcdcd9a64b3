//! The array part: which integer keys it takes, and the border that `#` finds.
//!
//! Small tables follow the reference's choices, since programs rely on `#{1, nil, 3}` being 3.

use std::slice;

use super::{Key, Table, TableFlags};
use crate::heap::Heap;
use crate::limits::MAX_TABLE_ENTRIES;
use crate::value::Slot;
use crate::{Error, Result, Value};

/// The capacity of an array that grows from nothing.
const FIRST_CAPACITY: usize = 4;
/// Up to this capacity an array with holes keeps its trailing nils.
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
        // SAFETY: that many slots are initialised.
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
        let capacity = self.array_capacity();
        if (index as u64).wrapping_sub(1) > capacity as u64 {
            return self.set_entry(heap, Key::int(heap, index), value);
        }
        let is_next = index as usize == capacity + 1 && self.array_length() == capacity;
        if is_next && capacity <= SMALL_ARRAY && !self.is_dictionary() && !value.is_nil() {
            self.move_array(heap, (2 * capacity).max(FIRST_CAPACITY))?;
            self.array_length.set(capacity as u32 + 1);
            self.store(heap, self.array.get().add(capacity), value);
            return Ok(());
        }
        self.set_near_array(heap, index, value)
    }

    /// Sets a key that the array has room for, or that comes just after that room.
    #[inline(never)]
    fn set_near_array(self, heap: &mut Heap, index: i64, value: Value) -> Result<()> {
        let (length, capacity) = (self.array_length(), self.array_capacity());
        if self.array_covers(index) {
            if value.is_nil() {
                return Ok(());
            }
            // The reference would not have had room for this key yet.
            if capacity == FIRST_CAPACITY
                && index > 2
                && length < 2
                && !self.is_inline(self.array.get())
            {
                self.move_array(heap, length)?;
                return self.set_entry(heap, Key::int(heap, index), value);
            }
            self.initialise_items(if capacity <= SMALL_ARRAY { capacity } else { index as usize });
            return self.set_int(heap, index, value);
        }
        // Assigning to a key that is there must not move it: a traversal may be under way.
        if !value.is_nil()
            && self.get_int(heap, index).is_nil()
            && self.grow_or_spill(heap, (2 * capacity).max(FIRST_CAPACITY))?
        {
            return self.set_int(heap, index, value);
        }
        self.set_entry(heap, Key::int(heap, index), value)
    }

    /// Makes the first `length` slots, all within the capacity, initialised.
    #[inline(always)]
    fn initialise_items(self, length: usize) {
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

    /// Grows the array, unless it is mostly holes, as a queue's becomes. Then its items go to the
    /// dictionary instead, so that they are not counted again. Returns whether it grew.
    fn grow_or_spill(self, heap: &mut Heap, capacity: usize) -> Result<bool> {
        let live = || self.items().iter().filter(|item| !item.is_nil()).count();
        if self.array_capacity() <= SMALL_ARRAY || 4 * live() > self.array_capacity() {
            return self.grow_array(heap, capacity).map(|()| true);
        }
        let dictionary = self.rebuild_dictionary(heap, self.live_fields(heap) + 2 * live() + 1)?;
        for (item, index) in self.items().iter().zip(1..).filter(|(item, _)| !item.is_nil()) {
            dictionary.append(Key::int(heap, index), *item);
        }
        self.array_length.set(0);
        self.move_array(heap, 0).map(|()| false)
    }

    /// Before a dictionary grows, gives the array the largest power of two that the integer keys,
    /// `new_index` among them, would more than half fill. A large one needs only a third.
    pub(super) fn rebalance(self, heap: &mut Heap, new_index: Option<i64>) -> Result<()> {
        let dictionary = self.dictionary().filter(|dictionary| dictionary.indices.get() > 0);
        if dictionary.is_none() && new_index.is_none() {
            return Ok(());
        }
        let entries = dictionary.iter().flat_map(|dictionary| dictionary.entries());
        let indices =
            entries.filter(|entry| entry.is_live()).filter_map(|entry| entry.key().as_int());
        let mut by_magnitude = [0; MAX_TABLE_ENTRIES.ilog2() as usize + 1];
        for index in
            indices.chain(new_index).filter(|index| (1..=MAX_TABLE_ENTRIES as i64).contains(index))
        {
            by_magnitude[(index as usize).next_power_of_two().ilog2() as usize] += 1;
        }
        let mut count = match self.items() {
            items if items.len() <= SMALL_ARRAY => {
                items.iter().filter(|item| !item.is_nil()).count()
            }
            items => items.len(),
        };
        let mut best = None;
        for (magnitude, keys) in by_magnitude.into_iter().enumerate() {
            count += keys;
            // Three slots take about as much room as one key in a dictionary.
            let share = if 1 << magnitude > 2 * SMALL_ARRAY { 3 } else { 2 };
            if keys > 0 && count > (1 << magnitude) / share {
                best = Some(1 << magnitude);
            }
        }
        best.map_or(Ok(()), |capacity| self.grow_or_spill(heap, capacity).map(drop))
    }

    /// Raises the capacity, and takes over the dictionary's keys that it now covers.
    pub(super) fn grow_array(self, heap: &mut Heap, capacity: usize) -> Result<()> {
        let old_capacity = self.array_capacity();
        self.move_array(heap, capacity)?;
        let Some(dictionary) = self.dictionary().filter(|d| d.indices.get() > 0) else {
            return Ok(());
        };
        let take = |index: i64, slot: Slot| {
            if !slot.get().is_nil() {
                self.initialise_items(index as usize);
                self.array.get().add(index as usize - 1).set(slot.get());
                slot.set(Value::NIL);
            }
        };
        if capacity - old_capacity < dictionary.len() {
            for index in old_capacity as i64 + 1..=capacity as i64 {
                dictionary.find_slot(Key::int(heap, index)).inspect(|&slot| take(index, slot));
            }
        } else {
            for entry in dictionary.entries() {
                let index = entry.key().as_int().filter(|&index| self.array_covers(index));
                index.inspect(|&index| take(index, entry.slot()));
            }
        }
        Ok(())
    }

    /// Moves the array to a buffer of `capacity` slots, at least its length.
    fn move_array(self, heap: &mut Heap, capacity: usize) -> Result<()> {
        let (old, old_capacity) = (self.array.get(), self.array_capacity());
        let bytes =
            capacity.checked_mul(size_of::<Value>()).filter(|_| capacity <= MAX_TABLE_ENTRIES);
        let bytes = bytes.ok_or_else(Error::memory)?;
        heap.before_moving(self);
        self.header.set(TableFlags::HAS_BUFFERS);
        let new = if capacity > old_capacity && old_capacity > SMALL_ARRAY {
            // SAFETY: an array of that size is a buffer of its own, and it is replaced below.
            let new = unsafe {
                heap.grow_buffer(old.as_ptr().cast(), old_capacity * size_of::<Value>(), bytes)?
            };
            Slot::at(new.as_ptr())
        } else {
            let new =
                if bytes == 0 { Slot::NOWHERE } else { Slot::at(heap.buffer(bytes)?.as_ptr()) };
            new.copy_from(old, self.array_length());
            self.free_slots(heap, old, old_capacity);
            new
        };
        self.header.clear(TableFlags::DRAINING);
        self.array.set(new);
        self.array_capacity.set(capacity as u32);
        Ok(())
    }

    /// The border, if it is the array's length.
    #[inline(always)]
    pub(crate) fn obvious_border(self) -> Option<usize> {
        let length = self.array_length();
        let ends_in_value = length == 0 || !self.array.get().add(length - 1).get().is_nil();
        let may_go_on = length == self.array_capacity() && self.is_dictionary();
        (ends_in_value && !may_go_on).then_some(length)
    }

    /// The border, if it is obvious, or is once the nil that a pop has left is dropped.
    #[inline(always)]
    pub(crate) fn quick_border(self) -> Option<usize> {
        self.obvious_border().or_else(|| {
            std::hint::cold_path();
            let (last, rest) = self.items().split_last()?;
            if !last.is_nil() || rest.last().is_some_and(|item| item.is_nil()) {
                return None;
            }
            self.drop_last_item();
            Some(self.array_length())
        })
    }

    /// `#t` with no metamethods.
    #[inline(always)]
    pub(crate) fn border(self, heap: &Heap) -> i64 {
        self.obvious_border().map_or_else(|| self.search_border(heap), |length| length as i64)
    }

    #[inline(never)]
    fn search_border(self, heap: &Heap) -> i64 {
        let items = self.items();
        let filled = items.iter().rposition(|item| !item.is_nil()).map_or(0, |last| last + 1);
        let is_present = |index: u64| !self.get_int(heap, index as i64).is_nil();
        if filled == items.len() {
            let has_indices = self.dictionary().is_some_and(|d| d.indices.get() > 0);
            let (mut present, mut absent) = (filled as u64, filled as u64 + 1);
            while has_indices && is_present(absent) {
                if absent == i64::MAX as u64 {
                    return i64::MAX;
                }
                (present, absent) = (absent, (2 * absent).min(i64::MAX as u64));
            }
            return bisect(present, absent, is_present) as i64;
        }
        if filled + 1 < items.len() && items.len() <= SMALL_ARRAY {
            let border = bisect(0, items.len() as u64, is_present) as usize;
            if border < filled {
                return border as i64;
            }
        }
        self.header.clear(TableFlags::DRAINING);
        self.array_length.set(filled as u32);
        filled as i64
    }
}

/// A border between `present` (or 0) and `absent`.
fn bisect(mut present: u64, mut absent: u64, is_present: impl Fn(u64) -> bool) -> u64 {
    while absent - present > 1 {
        let middle = present.midpoint(absent);
        if is_present(middle) { present = middle } else { absent = middle }
    }
    present
}
