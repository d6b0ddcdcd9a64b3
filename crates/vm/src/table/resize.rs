//! Making room for a new key, which is when integer keys move between the array and the dictionary.
//!
//! Which keys are in the array decides the order of `pairs` and the border of a table with holes.
//! Programs lean on both, so a table is resized when the reference's would be, and to the same
//! size: once its other keys fill a power of two, the array gets the largest power of two that the
//! integer keys more than half fill.

use super::dictionary::LEAST_CAPACITY;
use super::{Dictionary, Key, ShapeId, Table, TableFlags};
use crate::heap::Heap;
use crate::limits::MAX_TABLE_ENTRIES;
use crate::{Result, Value};

/// An array with more slots than this shrinks only once it is three quarters empty, and has a
/// dictionary in proportion. Otherwise a script could have it counted again for each key it adds.
const LARGE_ARRAY: usize = 1024;
const ARRAY_SLOTS_PER_ENTRY: usize = 64;
/// A dictionary whose keys come and go grows to at least this, to be compacted less often.
const LEAST_ROOM_FOR_CHURN: usize = 32;

/// How many positive integer keys there are up to each power of two, from the one before.
struct IndexCounts([u32; MAX_TABLE_ENTRIES.ilog2() as usize + 1]);

impl IndexCounts {
    #[inline(always)]
    fn count(&mut self, index: i64) {
        if (1..=MAX_TABLE_ENTRIES as i64).contains(&index) {
            self.0[(u32::BITS - (index as u32 - 1).leading_zeros()) as usize] += 1;
        }
    }

    fn count_items(&mut self, items: &[Value]) -> usize {
        let (mut start, mut total) = (0, 0);
        for (magnitude, keys) in self.0.iter_mut().enumerate() {
            if start == items.len() {
                break;
            }
            let end = items.len().min(1 << magnitude);
            let count = items[start..end].iter().filter(|item| !item.is_nil()).count();
            *keys += count as u32;
            (start, total) = (end, total + count);
        }
        total
    }

    /// The best capacity for an array, in a table with at most `most` keys.
    fn best_capacity(&self, most: usize) -> usize {
        let (mut count, mut best) = (0, 0);
        let sizes = (0..).map(|magnitude| 1 << magnitude).take_while(|size| size / 2 < most);
        for (&keys, size) in self.0.iter().zip(sizes) {
            count += keys as usize;
            if count > size / 2 {
                best = size;
            }
        }
        best
    }
}

impl Table {
    /// Whether adding a key to `dictionary` must first resize the table.
    #[inline(always)]
    pub(super) fn is_resize_due(dictionary: Dictionary, key: Key) -> bool {
        // The reference's smallest hash parts have room for one key and for two.
        dictionary.is_full()
            || matches!(dictionary.len(), 1 | 2)
                && dictionary.capacity() == LEAST_CAPACITY
                && (dictionary.has_indices() || key.as_array_index().is_some())
    }

    /// Returns a dictionary with room for `key`, or `None` if the array has grown to cover it.
    #[inline(never)]
    pub(super) fn make_room_for(self, heap: &mut Heap, key: Key) -> Result<Option<Dictionary>> {
        let (index, old_capacity) = (key.as_array_index(), self.array_capacity());
        let (keys, mut live) = match self.dictionary() {
            Some(it) => (it.len(), it.count_live()),
            None => (heap.shapes.keys(self.shape.get()).len(), self.live_shaped_fields(heap)),
        };
        let deleted = keys - live;
        let is_counted = match self.dictionary() {
            Some(dictionary) => dictionary.has_indices() || index.is_some(),
            None => index.is_some() && (keys == 0 || keys.is_power_of_two()),
        };
        let capacity =
            if is_counted { self.best_array_capacity(index, live) } else { old_capacity };
        if capacity > old_capacity {
            live -= self.grow_array(heap, capacity)?;
        }
        let is_covered = index.is_some_and(|index| index as usize <= capacity);
        if is_covered && (live == 0 || !self.is_dictionary()) {
            self.drop_empty_dictionary(heap);
            return Ok(None);
        }

        let spilled = self.items().iter().skip(capacity).filter(|item| !item.is_nil()).count();
        let mut entries = live + spilled + usize::from(!is_covered);
        if deleted > 0 {
            // Room in proportion to what is live keeps insert-and-delete churn amortised.
            let for_churn = if deleted > live { (2 * keys).min(LEAST_ROOM_FOR_CHURN) } else { 0 };
            entries = (entries + entries / 2).max(for_churn);
        }
        if is_counted && capacity == old_capacity && capacity > LARGE_ARRAY {
            entries = entries.max(capacity / ARRAY_SLOTS_PER_ENTRY);
        }
        let dictionary = self.rebuild_dictionary(heap, live, entries)?;
        if capacity < old_capacity {
            self.move_array(heap, capacity)?;
        }
        Ok((!is_covered).then_some(dictionary))
    }

    fn live_shaped_fields(self, heap: &Heap) -> usize {
        let slots = 0..heap.shapes.keys(self.shape.get()).len();
        slots.filter(|&position| !self.fields.get().add(position).get().is_nil()).count()
    }

    /// The capacity for the array of a table with `live` other keys, once `new_index` is added.
    fn best_array_capacity(self, new_index: Option<i64>, live: usize) -> usize {
        let mut counts = IndexCounts([0; _]);
        let items = counts.count_items(self.items());
        let most = items + live + 1;
        new_index.inspect(|&index| counts.count(index));
        // Keys far beyond any array that so many could fill, as a queue's are, need no counting.
        if let Some(dictionary) = self.dictionary()
            && dictionary.has_indices()
            && dictionary.lower_bound() < 2 * most as i64
        {
            let entries = dictionary.live_part().iter().filter(|entry| entry.is_live());
            entries.filter_map(|entry| entry.key().as_int()).for_each(|index| counts.count(index));
        }
        let (best, old) = (counts.best_capacity(most), self.array_capacity());
        if old > LARGE_ARRAY && 4 * items > old { best.max(old) } else { best }
    }

    /// Raises the capacity, and takes over the dictionary's keys that it now covers. Returns how many.
    pub(super) fn grow_array(self, heap: &mut Heap, capacity: usize) -> Result<usize> {
        self.move_array(heap, capacity)?;
        let Some(dictionary) = self.dictionary().filter(|it| it.has_indices()) else {
            return Ok(0);
        };
        let mut taken = 0;
        for entry in dictionary.live_part().iter().filter(|entry| entry.is_live()) {
            if let Some(index) = entry.key().as_int().filter(|&index| self.array_covers(index)) {
                self.initialise_items(index as usize);
                self.array.get().add(index as usize - 1).set(entry.slot().get());
                entry.bury();
                taken += 1;
            }
        }
        Ok(taken)
    }

    /// If the table has a dictionary, which must have no live entry, it goes back to having a shape.
    fn drop_empty_dictionary(self, heap: &mut Heap) {
        if self.is_dictionary() {
            self.drop_fields(heap);
        }
    }

    /// Leaves the table with no keys outside its array.
    pub(super) fn drop_fields(self, heap: &mut Heap) {
        self.unguard(heap);
        heap.before_moving(self);
        self.free_fields(heap);
        self.fields.set(crate::value::Slot::NOWHERE);
        self.field_capacity.set(0);
        self.shape.set(ShapeId::EMPTY);
    }

    /// Gives a new table a dictionary with room for `entries`.
    pub(crate) fn start_dictionary(self, heap: &mut Heap, entries: usize) -> Result<Dictionary> {
        debug_assert!(self.shape.get() == ShapeId::EMPTY);
        self.rebuild_dictionary(heap, 0, entries)
    }

    /// Leaves its `live` fields in a dictionary with room for `entries`.
    fn rebuild_dictionary(
        self,
        heap: &mut Heap,
        live: usize,
        entries: usize,
    ) -> Result<Dictionary> {
        self.unguard(heap);
        heap.before_moving(self);
        let new = match self.dictionary() {
            // SAFETY: the new one replaces it below.
            Some(old) => unsafe { old.compacted(heap, live, entries)? },
            None => self.dictionary_of_fields(heap, entries)?,
        };
        self.header.set(TableFlags::HAS_BUFFERS);
        self.set_dictionary(new);
        Ok(new)
    }

    /// Frees a shaped table's fields, and returns a dictionary that has them.
    fn dictionary_of_fields(self, heap: &mut Heap, entries: usize) -> Result<Dictionary> {
        let new = Dictionary::new(heap, entries)?;
        for (position, &name) in heap.shapes.keys(self.shape.get()).iter().enumerate() {
            let value = self.fields.get().add(position).get();
            if !value.is_nil() {
                new.append(heap, Key::name(name), value);
                // It was the shape that kept the key alive.
                heap.collector.barrier(self.0.erase(), name.into());
            }
        }
        self.free_fields(heap);
        Ok(new)
    }
}
