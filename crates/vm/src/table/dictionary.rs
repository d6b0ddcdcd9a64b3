//! A table's own hashed layout: entries in order of insertion, and an [`index`](super::index).
//!
//! Entries are only ever appended. A full dictionary is compacted, which leaves the deleted ones out.
//!
//! Integer keys often need no hashing. One outside the range of those that are there is known to
//! be absent. The last entries may be a run, where each key is one above the key before, or each is
//! one below: such a key is found by subtraction. And keys are often looked up in the order in
//! which they were added. So a queue, or a table of rising ids, never builds its index.

use std::cell::Cell;
use std::cmp::Ordering;
use std::ops::Deref;
use std::slice;

use super::Key;
use super::index::{self, MAX_UNINDEXED};
use crate::heap::Heap;
use crate::limits::MAX_TABLE_ENTRIES;
use crate::value::{Slot, Tag};
use crate::{Error, Result, Str, Value};

pub(super) const LEAST_CAPACITY: usize = 4;

/// A key and its value. It starts as a [`Value`] does, so its address is the value's slot.
#[repr(C)]
pub(crate) struct Entry {
    value_bits: Cell<u64>,
    value_tag: Cell<Tag>,
    pub(crate) key_tag: Cell<Tag>,
    /// As [`Key::hash`].
    hash: u32,
    pub(crate) key_bits: u64,
}

impl Entry {
    #[inline(always)]
    pub(crate) fn slot(&self) -> Slot {
        Slot::at(std::ptr::from_ref(self).cast_mut())
    }

    #[inline(always)]
    pub(crate) fn is_live(&self) -> bool {
        self.value_tag.get() != Tag::Nil
    }

    /// The key. That of a deleted entry may be a dead key, which equals nothing.
    #[inline(always)]
    pub(crate) fn key(&self) -> Value {
        // SAFETY: `push` stored a value, and the collector keeps it alive or buries it.
        unsafe { Value::from_parts(self.key_tag.get(), self.key_bits) }
    }

    #[inline(always)]
    pub(super) fn hashed_key(&self) -> Key {
        Key { value: self.key(), hash: self.hash }
    }

    /// Deletes the entry and lets its key be collected. `next` can still go on from it.
    #[inline(always)]
    pub(crate) fn bury(&self) {
        self.value_tag.set(Tag::Nil);
        if self.key_tag.get() >= Tag::ShortStr {
            self.key_tag.set(Tag::DeadKey);
        }
    }

    #[inline(always)]
    fn has_key(&self, key: Key) -> bool {
        if key.value.tag() == Tag::LongStr {
            return self.hash == key.hash && self.key().raw_equals(key.value);
        }
        self.key_bits == key.value.bits() && self.key_tag.get() == key.value.tag()
    }
}

/// What lies just before the entries. The index follows them.
#[derive(Clone)]
#[repr(C, align(8))]
pub(crate) struct Prefix {
    /// No integer key is below the first or above the second.
    bounds: (Cell<i64>, Cell<i64>),
    /// A power of two.
    capacity: u32,
    pub(crate) length: Cell<u32>,
    /// How many entries are in the index. The keys of the others are all integers.
    pub(super) indexed: Cell<u32>,
    /// No entry before this one is live, so draining with `next` does not search them again.
    pub(super) first_live: Cell<u32>,
    last_found: Cell<u32>,
    /// How many entries the run has. With none, the last key is not an integer.
    pub(crate) run_length: Cell<u32>,
    /// The key of the run's last entry, and what was added to each key of it to give the next.
    pub(crate) run_end: Cell<i64>,
    pub(crate) run_step: Cell<i64>,
}

/// A dictionary, by the address of its first entry. Adding a key to its table may replace it.
#[derive(Clone, Copy)]
pub(crate) struct Dictionary(*mut Entry);

impl Deref for Dictionary {
    type Target = Prefix;

    #[inline(always)]
    fn deref(&self) -> &Prefix {
        // SAFETY: `write` put a prefix before the entries.
        unsafe { &*self.0.cast::<Prefix>().sub(1) }
    }
}

impl Dictionary {
    #[inline]
    fn buffer_bytes(capacity: usize) -> usize {
        size_of::<Prefix>() + capacity * size_of::<Entry>() + index::bytes_for(capacity)
    }

    #[inline]
    fn capacity_for(entries: usize) -> Result<usize> {
        if entries > MAX_TABLE_ENTRIES.min(isize::MAX as usize / 128) {
            return Err(Error::memory());
        }
        Ok(entries.max(LEAST_CAPACITY).next_power_of_two())
    }

    /// An empty one with room for at least `entries`.
    #[inline]
    pub(super) fn new(heap: &mut Heap, entries: usize) -> Result<Dictionary> {
        let capacity = Dictionary::capacity_for(entries)?;
        let buffer = heap.buffer(Dictionary::buffer_bytes(capacity))?;
        // SAFETY: the buffer has that size.
        Ok(unsafe { Dictionary::write(buffer.as_ptr(), capacity) })
    }

    /// Starts an empty one, and leaves the memory of its entries as it is.
    ///
    /// # Safety
    /// `buffer` must have [`Dictionary::buffer_bytes`] for `capacity`.
    #[inline(always)]
    unsafe fn write(buffer: *mut u8, capacity: usize) -> Dictionary {
        let prefix = Prefix {
            bounds: (i64::MAX.into(), i64::MIN.into()),
            capacity: capacity as u32,
            length: 0.into(),
            indexed: 0.into(),
            first_live: 0.into(),
            last_found: 0.into(),
            run_length: 0.into(),
            run_end: 0.into(),
            run_step: 1.into(),
        };
        // SAFETY: the buffer has room for the prefix, and the entries follow it.
        unsafe {
            buffer.cast::<Prefix>().write(prefix);
            Dictionary(buffer.cast::<Prefix>().add(1).cast())
        }
    }

    fn buffer(self) -> *mut u8 {
        self.0.cast::<Prefix>().wrapping_sub(1).cast()
    }

    /// Its `live` entries, in a dictionary with room for `entries`, which is no fewer.
    ///
    /// # Safety
    /// After success, `self` must not be used again.
    pub(super) unsafe fn compacted(
        self,
        heap: &mut Heap,
        live: usize,
        entries: usize,
    ) -> Result<Dictionary> {
        let (capacity, old_capacity) = (Dictionary::capacity_for(entries)?, self.capacity());
        let [bytes, old_bytes] = [capacity, old_capacity].map(Dictionary::buffer_bytes);
        let live_part = self.live_part();
        let deleted_first = live_part.iter().take_while(|entry| !entry.is_live()).count();
        let (first, length) = (self.first_live.get() as usize + deleted_first, self.len());
        let has_no_gaps = length - first == live;
        let old = Prefix::clone(&self);
        // SAFETY: each buffer has the size for its capacity. In place, an entry is read before its
        // place is written to, since entries move only down.
        unsafe {
            let buffer = match capacity.cmp(&old_capacity) {
                Ordering::Less => heap.buffer(bytes)?.as_ptr(),
                Ordering::Equal => self.buffer(),
                Ordering::Greater => heap.grow_buffer(self.buffer(), old_bytes, bytes)?.as_ptr(),
            };
            let new = Dictionary::write(buffer, capacity);
            let source = if capacity < old_capacity { self.0 } else { new.0 };
            if has_no_gaps && (first == 0 || live <= old.run_length.get() as usize) {
                new.0.copy_from(source.add(first), live);
                new.take_over(&old, live);
            } else {
                let entries = (first..length).map(|position| source.add(position).read());
                entries.filter(Entry::is_live).for_each(|entry| _ = new.push(entry));
            }
            if capacity < old_capacity {
                self.free(heap);
            }
            let before_run = &new.entries()[..new.len() - new.run_length.get() as usize];
            if before_run.iter().any(|entry| entry.key_tag.get() != Tag::Int) {
                new.update_index(heap);
            }
            Ok(new)
        }
    }

    /// Sets what is known of the keys, when the entries are the last `count` of `old`'s.
    fn take_over(self, old: &Prefix, count: usize) {
        if count == 0 {
            return;
        }
        let (end, step) = (old.run_end.get(), old.run_step.get());
        let start = end.wrapping_sub(step.wrapping_mul(count as i64 - 1));
        // A run may wrap round from the largest integer to the smallest.
        let is_plain_run = count <= old.run_length.get() as usize && (start <= end) == (step > 0);
        let (lowest, highest) = match is_plain_run {
            true => (start.min(end), start.max(end)),
            false => (old.bounds.0.get(), old.bounds.1.get()),
        };
        self.bounds.0.set(lowest);
        self.bounds.1.set(highest);
        self.length.set(count as u32);
        self.run_length.set(old.run_length.get().min(count as u32));
        self.run_end.set(end);
        self.run_step.set(step);
    }

    /// # Safety
    /// `start` must be [`Dictionary::start`] of one that has not been freed.
    #[inline(always)]
    pub(super) unsafe fn at(start: Slot) -> Dictionary {
        Dictionary(start.as_ptr().cast())
    }

    pub(super) fn start(self) -> Slot {
        Slot::at(self.0)
    }

    /// # Safety
    /// The dictionary must not be used again.
    #[inline]
    pub(super) unsafe fn free(self, heap: &mut Heap) {
        // SAFETY: passed on from the caller.
        unsafe { heap.free_buffer(self.buffer(), Dictionary::buffer_bytes(self.capacity())) }
    }

    /// The number of entries, deleted ones included.
    #[inline(always)]
    pub(crate) fn len(self) -> usize {
        self.length.get() as usize
    }

    #[inline(always)]
    pub(super) fn capacity(self) -> usize {
        self.capacity as usize
    }

    #[inline(always)]
    pub(super) fn is_full(self) -> bool {
        self.length.get() == self.capacity
    }

    /// Whether it may have a key that the array part could take.
    #[inline(always)]
    pub(super) fn has_indices(self) -> bool {
        self.bounds.1.get() > 0
    }

    /// Whether `index` is above or below all its integer keys, and so is absent.
    #[inline(always)]
    pub(super) fn is_outside(self, index: i64) -> bool {
        index > self.bounds.1.get() || index < self.bounds.0.get()
    }

    /// A number that none of its integer keys is below.
    pub(super) fn lower_bound(self) -> i64 {
        self.bounds.0.get()
    }

    #[inline(always)]
    pub(crate) fn entries(&self) -> &[Entry] {
        // SAFETY: `push` has written that many entries.
        unsafe { slice::from_raw_parts(self.0, self.len()) }
    }

    pub(super) fn count_live(self) -> usize {
        self.live_part().iter().filter(|entry| entry.is_live()).count()
    }

    /// The entries from the first that may be live.
    pub(super) fn live_part(&self) -> &[Entry] {
        &self.entries()[self.first_live.get() as usize..]
    }

    #[inline(always)]
    pub(super) fn slot(self, position: usize) -> Slot {
        Slot::at(self.0.wrapping_add(position))
    }

    #[inline(always)]
    fn is_at(self, position: usize, key: Key) -> bool {
        position < self.len() && self.entries()[position].has_key(key)
    }

    #[inline(always)]
    pub(super) fn position(self, heap: &Heap, key: Key) -> Option<usize> {
        if let Some(name) = key.value.as_short_str() {
            return self.position_of_name(name);
        }
        let nearby = match key.value.as_int() {
            Some(index) if self.is_outside(index) => return None,
            Some(index) => self.nearby_position(index),
            None => self.position_near_last(key),
        };
        if nearby.is_some() {
            return nearby;
        }
        if key.value.tag() == Tag::Int {
            self.update_index(heap);
        }
        let position = self.search(key.full_hash(heap), |entry| entry.has_key(key))?;
        self.last_found.set(position as u32);
        Some(position)
    }

    #[inline(always)]
    pub(super) fn find_slot(self, heap: &Heap, key: Key) -> Option<Slot> {
        self.position(heap, key).map(|position| self.slot(position))
    }

    #[inline(always)]
    pub(crate) fn position_of_name(self, name: Str) -> Option<usize> {
        // In a large dictionary, both ways wait for memory.
        self.prefetch(name.short_hash());
        if self.slot_at_last_position(name).is_some() {
            return Some(name.last_position.get() as usize);
        }
        let position = self.search(name.short_hash(), |entry| entry.has_key(Key::name(name)))?;
        name.last_position.set(position as u32);
        Some(position)
    }

    #[inline(always)]
    pub(crate) fn slot_of_name(self, name: Str) -> Option<Slot> {
        Some(self.slot(self.position_of_name(name)?))
    }

    /// The position of `index`, if it is in the run.
    #[inline(always)]
    pub(super) fn position_in_run(self, index: i64) -> Option<usize> {
        let back = self.run_end.get().wrapping_sub(index).wrapping_mul(self.run_step.get()) as u64;
        (back < self.run_length.get().into()).then(|| self.len() - 1 - back as usize)
    }

    /// The position of `index`, if finding it takes no hashing.
    #[inline(always)]
    pub(super) fn nearby_position(self, index: i64) -> Option<usize> {
        if let Some(position) = self.position_in_run(index) {
            return Some(position);
        }
        self.position_near_last(Key::int(index))
    }

    /// A key is often the one that was last looked up, or the one inserted after that.
    #[inline(always)]
    fn position_near_last(self, key: Key) -> Option<usize> {
        let last = self.last_found.get() as usize;
        if self.is_at(last, key) {
            return Some(last);
        }
        let next = if last + 1 < self.len() { last + 1 } else { self.first_live.get() as usize };
        self.is_at(next, key).then(|| {
            self.last_found.set(next as u32);
            next
        })
    }

    /// Where `key` is, or last was before it was buried.
    pub(super) fn last_position(self, heap: &Heap, key: Key) -> Option<usize> {
        self.position(heap, key).or_else(|| {
            let latest = Cell::new(None);
            self.search(key.hash, |entry| {
                if entry.key_tag.get() == Tag::DeadKey && entry.key_bits == key.value.bits() {
                    latest.update(|latest| latest.max(Some(entry.slot())));
                }
                false
            });
            let bytes = latest.get()?.as_ptr().addr() - self.0.addr();
            key.value.as_object().map(|_| bytes / size_of::<Entry>())
        })
    }

    pub(super) fn find_text(self, heap: &Heap, text: &[u8]) -> Option<Slot> {
        let is_it = |entry: &Entry| entry.key().as_str().is_some_and(|key| key.as_bytes() == text);
        self.search(heap.hash_long(text), is_it).map(|position| self.slot(position))
    }

    /// The slot of `name`, if that is the key at `position`: the check of an inline cache.
    #[inline(always)]
    pub(crate) fn slot_if_named(self, position: usize, name: Str) -> Option<Slot> {
        self.is_at(position, Key::name(name)).then(|| self.slot(position))
    }

    /// The slot of `name`, if it is where it was last found.
    #[inline(always)]
    pub(crate) fn slot_at_last_position(self, name: Str) -> Option<Slot> {
        self.slot_if_named(name.last_position.get() as usize, name)
    }

    /// Adds a key that is absent to a dictionary that is not full, and returns its slot.
    #[inline(always)]
    pub(super) fn append(self, heap: &Heap, key: Key, value: Value) -> Slot {
        let slot = self.append_unindexed(key, value);
        if key.value.tag() != Tag::Int && self.capacity() > MAX_UNINDEXED {
            self.update_index(heap);
        }
        slot
    }

    /// As [`Dictionary::append`], for an integer key.
    #[inline(always)]
    pub(super) fn append_unindexed(self, key: Key, value: Value) -> Slot {
        self.push(Entry {
            value_bits: value.bits().into(),
            value_tag: value.tag().into(),
            key_tag: key.value.tag().into(),
            hash: key.hash,
            key_bits: key.value.bits(),
        })
    }

    #[inline(always)]
    fn push(self, entry: Entry) -> Slot {
        let position = self.len();
        assert!(position < self.capacity());
        if let Some(index) = entry.key().as_int() {
            let step = index.wrapping_sub(self.run_end.replace(index));
            let run_length = match self.run_length.get() {
                length if step == self.run_step.get() => length + 1,
                1.. if matches!(step, -1 | 1) => {
                    self.run_step.set(step);
                    2
                }
                _ => 1,
            };
            self.run_length.set(run_length);
            self.bounds.0.update(|lowest| lowest.min(index));
            self.bounds.1.update(|highest| highest.max(index));
        } else {
            self.run_length.set(0);
        }
        // SAFETY: the position is within the capacity.
        unsafe { self.0.add(position).write(entry) };
        self.length.set(position as u32 + 1);
        self.slot(position)
    }
}
