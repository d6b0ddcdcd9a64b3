//! A dictionary's index: the positions of its entries, by hash.
//!
//! It has twice as many buckets as there is room for entries, and never loses one, so it has no
//! tombstones. A bucket is zero, or holds a position plus one in its low bits and the rest of the
//! key's hash above them. So a search reads hardly any entry but the right one.
//!
//! Buckets are in groups, which fill from the front and overflow into the next. A search compares
//! a whole group with no branch, so the processor need not wait for one key to start on another.
//! Hashes are seeded for each VM, which keeps a script from choosing keys that collide.

use super::Dictionary;
use super::dictionary::Entry;
use crate::heap::Heap;

/// Up to this capacity, searching the entries is quicker than keeping an index.
pub(super) const MAX_UNINDEXED: usize = 8;

const GROUP_BUCKETS: usize = 4;

type Group = [u32; GROUP_BUCKETS];

#[inline(always)]
pub(super) fn bytes_for(capacity: usize) -> usize {
    if capacity <= MAX_UNINDEXED { 0 } else { 2 * capacity * size_of::<u32>() }
}

/// A bit for each bucket of `group` for which `test` is true.
#[inline(always)]
fn bits_where(group: Group, test: impl Fn(u32) -> bool) -> u32 {
    (0..GROUP_BUCKETS).fold(0, |bits, lane| bits | u32::from(test(group[lane])) << lane)
}

impl Dictionary {
    /// One less than the number of buckets: the bits of a bucket that hold a position.
    #[inline(always)]
    fn mask(self) -> u32 {
        (2 * self.capacity() - 1) as u32
    }

    /// The group with this bucket, wrapping round. It is initialised once an entry is indexed.
    #[inline(always)]
    fn group(self, bucket: u32) -> *mut Group {
        let first = self.slot(self.capacity()).as_ptr().cast::<Group>();
        first.wrapping_add((bucket & self.mask()) as usize / GROUP_BUCKETS)
    }

    /// Starts to load the group that a search for `hash` reads first.
    #[inline(always)]
    pub(super) fn prefetch(self, hash: u32) {
        crate::heap::prefetch(self.group(hash));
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
        let (mask, mut at) = (self.mask(), hash);
        loop {
            // SAFETY: the groups are initialised, since an entry is indexed.
            let group = unsafe { &*self.group(at) };
            // Subtracting leaves a position in the buckets that have the same high bits, and none
            // in an empty one.
            let position_in = |bucket: u32| bucket.wrapping_sub(hash & !mask).wrapping_sub(1);
            let mut candidates = bits_where(*group, |bucket| position_in(bucket) < mask);
            while candidates != 0 {
                let position =
                    position_in(group[candidates.trailing_zeros() as usize % GROUP_BUCKETS]);
                // SAFETY: buckets hold only the positions of entries.
                if is_it(unsafe { self.entries().get_unchecked(position as usize) }) {
                    return Some(position as usize);
                }
                candidates &= candidates - 1;
            }
            if group[GROUP_BUCKETS - 1] == 0 {
                return None;
            }
            at = at.wrapping_add(GROUP_BUCKETS as u32);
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
        let (mask, first) = (self.mask(), self.indexed.replace(self.len() as u32));
        if first == 0 {
            // SAFETY: the buffer has room for so many groups.
            unsafe { self.group(0).write_bytes(0, 2 * self.capacity() / GROUP_BUCKETS) };
        }
        for (entry, number) in self.entries()[first as usize..].iter().zip(first + 1..) {
            let hash = entry.hashed_key().full_hash(heap);
            let mut at = hash;
            // SAFETY: the groups are initialised and not borrowed. At most half of them are full.
            let group = unsafe {
                while (*self.group(at))[GROUP_BUCKETS - 1] != 0 {
                    at = at.wrapping_add(GROUP_BUCKETS as u32);
                }
                &mut *self.group(at)
            };
            let taken = group.iter().filter(|&&bucket| bucket != 0).count();
            group[taken % GROUP_BUCKETS] = hash & !mask | number;
        }
    }
}
