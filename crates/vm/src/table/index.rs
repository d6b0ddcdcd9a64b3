//! A dictionary's index: the positions of its entries by hash, with linear probing.
//!
//! It has twice as many buckets as there is room for entries, and never loses one, so it has no
//! tombstones. A bucket is zero, or holds a position plus one in its low bits and the rest of the
//! key's hash above them. So a search reads hardly any entry but the right one. Hashes are seeded
//! for each VM, which keeps a script from choosing keys that collide.

use super::Dictionary;
use super::dictionary::Entry;
use crate::heap::Heap;

/// Up to this capacity, searching the entries is quicker than keeping an index.
pub(super) const MAX_UNINDEXED: usize = 8;

#[inline(always)]
pub(super) fn bytes_for(capacity: usize) -> usize {
    if capacity <= MAX_UNINDEXED { 0 } else { 2 * capacity * size_of::<u32>() }
}

impl Dictionary {
    /// The buckets, and the mask for their number. They are initialised once an entry is indexed.
    #[inline(always)]
    fn buckets(self) -> (*mut u32, u32) {
        (self.slot(self.capacity()).as_ptr().cast(), (2 * self.capacity() - 1) as u32)
    }

    /// The position of the first entry for which `is_it` is true, of those that may have `hash`.
    /// An integer key needs [`Dictionary::update_index`] first.
    #[inline(always)]
    pub(super) fn search(self, hash: u32, is_it: impl Fn(&Entry) -> bool) -> Option<usize> {
        if self.capacity() <= MAX_UNINDEXED {
            return self.entries().iter().position(is_it);
        }
        if self.indexed.get() == 0 {
            return None;
        }
        let ((buckets, mask), mut at) = (self.buckets(), hash);
        loop {
            // SAFETY: the mask keeps to the buckets, which hold only the positions of entries.
            unsafe {
                let bucket = buckets.add((at & mask) as usize).read();
                let position = ((bucket & mask) as usize).checked_sub(1)?;
                if (bucket ^ hash) <= mask && is_it(self.entries().get_unchecked(position)) {
                    return Some(position);
                }
            }
            at = at.wrapping_add(1);
        }
    }

    /// Indexes the entries that have been appended since it last did.
    #[inline(always)]
    pub(super) fn update_index(self, heap: &Heap) {
        if self.indexed.get() as usize != self.len() && self.capacity() > MAX_UNINDEXED {
            self.index_the_rest(heap);
        }
    }

    #[inline(never)]
    fn index_the_rest(self, heap: &Heap) {
        let ((buckets, mask), first) = (self.buckets(), self.indexed.replace(self.len() as u32));
        if first == 0 {
            // SAFETY: the buffer has room for so many buckets.
            unsafe { buckets.write_bytes(0, mask as usize + 1) };
        }
        for (entry, number) in self.entries()[first as usize..].iter().zip(first + 1..) {
            let hash = entry.hashed_key().full_hash(heap);
            let mut at = hash & mask;
            // SAFETY: the mask keeps to the buckets. At most half of them are taken.
            unsafe {
                while buckets.add(at as usize).read() != 0 {
                    at = (at + 1) & mask;
                }
                buckets.add(at as usize).write(hash & !mask | number);
            }
        }
    }
}
