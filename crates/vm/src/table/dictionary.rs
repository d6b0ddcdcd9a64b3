//! A table's own hashed layout: entries in order of insertion, and an index of their positions.
//!
//! Entries are only ever appended, so the index has no tombstones. A full dictionary is replaced
//! by a new one that leaves the deleted entries out.
//!
//! The last entries may be a run: each key is an integer one above the key before, or each is one
//! below. A run is found by subtraction and is left out of the index, so a queue hardly uses that.

use std::cell::{Cell, UnsafeCell};
use std::ops::Deref;
use std::slice;

use hashbrown::HashTable;

use super::Key;
use crate::heap::{Heap, widen};
use crate::limits::MAX_TABLE_ENTRIES;
use crate::value::{Slot, Tag};
use crate::{Error, Result, Str, Value};

/// Up to this capacity, searching the entries is quicker than keeping an index.
const MAX_UNINDEXED: usize = 7;

/// A key and its value. It starts as a [`Value`] does, so its address is the value's slot.
#[repr(C)]
pub(crate) struct Entry {
    value_bits: Cell<u64>,
    value_tag: Cell<Tag>,
    key_tag: Cell<Tag>,
    hash: u32,
    key_bits: u64,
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
        // SAFETY: `append` stored a value, and the collector keeps it alive or buries it.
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

/// What lies just before the entries.
#[repr(C, align(8))]
pub(crate) struct Prefix {
    index: UnsafeCell<HashTable<u32>>,
    capacity: u32,
    /// No entry before this one is live, so draining with `next` does not search them again.
    pub(super) first_live: Cell<u32>,
    /// How many positive integer keys were appended: candidates for the array part.
    pub(super) indices: Cell<u32>,
    last_found: Cell<u32>,
    length: Cell<u32>,
    /// How many entries the run has. It is negative if their keys go down.
    run: Cell<i32>,
}

/// A dictionary, by the address of its first entry. Adding a key to its table may replace it.
#[derive(Clone, Copy)]
pub(crate) struct Dictionary(*mut Entry);

impl Deref for Dictionary {
    type Target = Prefix;

    #[inline(always)]
    fn deref(&self) -> &Prefix {
        // SAFETY: `new` wrote a prefix before the entries.
        unsafe { &*self.0.cast::<Prefix>().sub(1) }
    }
}

impl Dictionary {
    fn buffer_bytes(capacity: usize) -> usize {
        size_of::<Prefix>() + capacity * size_of::<Entry>()
    }

    /// An empty one with room for at least `entries`.
    pub(super) fn new(heap: &mut Heap, entries: usize) -> Result<Dictionary> {
        if entries > MAX_TABLE_ENTRIES.min(isize::MAX as usize / 64) {
            return Err(Error::memory());
        }
        heap.check_room(Dictionary::buffer_bytes(entries))?;
        let mut index = HashTable::new();
        let capacity = match entries {
            ..=4 => 4,
            5..=MAX_UNINDEXED => MAX_UNINDEXED,
            _ => {
                index.try_reserve(entries, |_| 0).map_err(|_| Error::memory())?;
                index.capacity()
            }
        };
        heap.check_room(index.allocation_size() + Dictionary::buffer_bytes(capacity))?;
        let prefix = heap.buffer(Dictionary::buffer_bytes(capacity))?.cast::<Prefix>();
        heap.charge_unchecked(index.allocation_size());
        // SAFETY: the buffer has room for the prefix, and the entries follow it.
        unsafe {
            prefix.write(Prefix {
                index: index.into(),
                capacity: capacity as u32,
                first_live: 0.into(),
                indices: 0.into(),
                last_found: 0.into(),
                length: 0.into(),
                run: 0.into(),
            });
            Ok(Dictionary(prefix.add(1).as_ptr().cast()))
        }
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
    pub(super) unsafe fn free(self, heap: &mut Heap) {
        heap.refund(self.index().allocation_size());
        let bytes = Dictionary::buffer_bytes(self.capacity as usize);
        // SAFETY: the prefix starts the buffer, and the caller gives both up.
        unsafe {
            let prefix = self.0.cast::<Prefix>().sub(1);
            prefix.drop_in_place();
            heap.free_buffer(prefix.cast(), bytes);
        }
    }

    #[inline(always)]
    fn index(&self) -> &HashTable<u32> {
        // SAFETY: only `add_to_index` changes the index, and no borrow from here lasts into it.
        unsafe { &*self.index.get() }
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

    #[inline(always)]
    pub(crate) fn entries(&self) -> &[Entry] {
        // SAFETY: `append` has written that many entries.
        unsafe { slice::from_raw_parts(self.0, self.len()) }
    }

    #[inline(always)]
    fn search(self, hash: u32, is_it: impl Fn(&Entry) -> bool) -> Option<usize> {
        if self.capacity as usize <= MAX_UNINDEXED {
            return self.entries().iter().position(is_it);
        }
        // SAFETY: the index holds only the positions of entries.
        let is_there = |&position: &u32| is_it(unsafe { &*self.0.add(position as usize) });
        self.index().find(widen(hash), is_there).map(|&position| position as usize)
    }

    #[inline(always)]
    pub(super) fn position(self, key: Key) -> Option<usize> {
        let Some(name) = key.value.as_short_str() else {
            return match key.value.as_int().and_then(|index| self.position_in_run(index)) {
                None => self.position_near_last(key),
                found => found,
            };
        };
        if self.slot_at_last_position(name).is_some() {
            return Some(name.last_position.get() as usize);
        }
        let position = self.search(key.hash, |entry| entry.has_key(Key::name(name)))?;
        name.last_position.set(position as u32);
        Some(position)
    }

    /// How far the last key is above `index`, if it is an integer.
    #[inline(always)]
    fn distance_to_last(self, index: i64) -> Option<i64> {
        Some(self.entries().last()?.key().as_int()?.wrapping_sub(index))
    }

    #[inline(always)]
    fn position_in_run(self, index: i64) -> Option<usize> {
        let (distance, run) = (self.distance_to_last(index)?, self.run.get());
        let back = if run > 0 { distance } else { distance.wrapping_neg() } as u64;
        // The entry before the run is in step with it.
        (back <= run.unsigned_abs().into()).then(|| self.len() - 1 - back as usize)
    }

    /// The slot of `index`, if it is the last key or in the run.
    #[inline(always)]
    pub(super) fn slot_in_run(self, index: i64) -> Option<Slot> {
        Some(self.slot(self.position_in_run(index)?))
    }

    /// A key is often the one that was last looked up, or the one inserted after that.
    #[inline(always)]
    fn position_near_last(self, key: Key) -> Option<usize> {
        let last = self.last_found.get() as usize;
        let is_at =
            |position: usize| position < self.len() && self.entries()[position].has_key(key);
        if is_at(last) {
            return Some(last);
        }
        let position = match is_at(last + 1) {
            true => last + 1,
            false => self.search(key.hash, |entry| entry.has_key(key))?,
        };
        self.last_found.set(position as u32);
        Some(position)
    }

    /// Where `key` is, or last was before it was buried.
    pub(super) fn last_position(self, key: Key) -> Option<usize> {
        let was_here = |&position: &usize| {
            let entry = &self.entries()[position];
            entry.key_tag.get() == Tag::DeadKey && entry.key_bits == key.value.bits()
        };
        self.position(key).or_else(|| {
            let indexed = self.index().iter_hash(widen(key.hash)).map(|&at| at as usize);
            let unindexed = 0..if self.index().is_empty() { self.len() } else { 0 };
            indexed.chain(unindexed).filter(was_here).max()
        })
    }

    #[inline(always)]
    pub(super) fn slot(self, position: usize) -> Slot {
        Slot::at(self.0.wrapping_add(position))
    }

    #[inline(always)]
    pub(super) fn find_slot(self, key: Key) -> Option<Slot> {
        self.position(key).map(|position| self.slot(position))
    }

    pub(super) fn find_text(self, heap: &Heap, text: &[u8]) -> Option<Slot> {
        let is_it = |entry: &Entry| entry.key().as_str().is_some_and(|key| key.as_bytes() == text);
        self.search(heap.hash_long(text), is_it).map(|position| self.slot(position))
    }

    pub(crate) fn position_of_name(self, name: Str) -> Option<usize> {
        self.position(Key::name(name))
    }

    /// The slot of `name`, if that is the key at `position`: the check of an inline cache.
    #[inline(always)]
    pub(crate) fn slot_if_named(self, position: usize, name: Str) -> Option<Slot> {
        (position < self.len() && self.entries()[position].has_key(Key::name(name)))
            .then(|| self.slot(position))
    }

    /// The slot of `name`, if it is where it was last found.
    #[inline(always)]
    pub(crate) fn slot_at_last_position(self, name: Str) -> Option<Slot> {
        self.slot_if_named(name.last_position.get() as usize, name)
    }

    /// Adds a key that is absent to a dictionary that is not full.
    #[inline(always)]
    pub(super) fn append(self, key: Key, value: Value) {
        let position = self.length.get();
        assert!(position < self.capacity);
        let entry = Entry {
            value_bits: value.bits().into(),
            value_tag: value.tag().into(),
            key_tag: key.value.tag().into(),
            hash: key.hash,
            key_bits: key.value.bits(),
        };
        let run = self.run.get();
        let step = match key.value.as_int().and_then(|index| self.distance_to_last(index)) {
            Some(-1) if run >= 0 => 1,
            Some(1) if run <= 0 => -1,
            _ => 0,
        };
        // SAFETY: the position is within the capacity.
        unsafe { self.0.add(position as usize).write(entry) };
        self.length.set(position + 1);
        if step != 0 {
            self.run.set(run + step);
        } else {
            if run != 0 {
                self.end_run(position);
            }
            self.add_to_index(position);
        }
        self.indices.update(|count| count + u32::from(key.value.as_int().is_some_and(|i| i > 0)));
    }

    /// Puts in the index the run that stops before `end`.
    #[inline(never)]
    fn end_run(self, end: u32) {
        (end - self.run.take().unsigned_abs()..end)
            .for_each(|position| self.add_to_index(position));
    }

    #[inline(always)]
    fn add_to_index(self, position: u32) {
        if self.capacity as usize > MAX_UNINDEXED {
            let hash = |&at: &u32| widen(self.entries()[at as usize].hash);
            // SAFETY: nothing else borrows the index, and `hash` reads only the entries.
            unsafe { (*self.index.get()).insert_unique(hash(&position), position, hash) };
        }
    }
}
