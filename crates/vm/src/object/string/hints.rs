//! Hints for making very many short strings, whose set does not fit the processor's caches.

use std::ptr;

use super::{INTERN_ENTRY_BYTES, Str};
use crate::Vm;
use crate::heap::{prefetch, widen};

/// The control bytes that a search reads at once, which may lie in two lines of the cache.
const GROUP_BYTES: usize = 16;

/// Knows where the set of short strings is. If that has moved, it merely fetches the wrong memory.
#[derive(Clone, Copy)]
pub struct StringPrefetcher {
    control: *const Str,
    mask: usize,
}

impl Vm {
    /// Says that about `count` short strings are about to be made, so that their set grows at once.
    pub fn expect_strings(&mut self, count: usize) -> Option<StringPrefetcher> {
        let has_room = self.heap.check_room(count.saturating_mul(INTERN_ENTRY_BYTES)).is_ok();
        let interned = &mut self.heap.strings.interned;
        // Fewer may be those that it has already.
        if has_room && count > interned.len() {
            interned.reserve(count, |string| widen(string.short_hash()));
        }
        let (index, string) = interned.iter_buckets().zip(&*interned).next()?;
        Some(StringPrefetcher::new(string, index, interned.num_buckets()))
    }
}

impl StringPrefetcher {
    /// For a set with so many `buckets`, of which `bucket` is that at `index`.
    #[inline]
    pub(super) fn new(bucket: &Str, index: usize, buckets: usize) -> StringPrefetcher {
        // hashbrown offers no prefetching. Its buckets lie downward from its control bytes.
        StringPrefetcher {
            control: ptr::from_ref(bucket).wrapping_add(index + 1),
            mask: buckets - 1,
        }
    }

    #[inline(always)]
    pub(super) fn prefetch_bucket(self, hash: u32) {
        prefetch(self.control.wrapping_sub((hash as usize & self.mask) + 1));
    }

    /// Starts to load what making a string with this `text` will use.
    #[inline]
    pub fn prefetch(self, vm: &Vm, text: &[u8]) {
        let hash = vm.heap.hash_bytes(text);
        let index = hash as usize & self.mask;
        prefetch(self.control.wrapping_byte_add(index));
        prefetch(self.control.wrapping_byte_add(index + GROUP_BYTES - 1));
        self.prefetch_bucket(hash);
    }
}
