//! The seeded hashes of keys, which objects and entries store in 32 bits.

use std::hash::{BuildHasher, Hasher};

use super::Heap;

impl Heap {
    #[inline(always)]
    pub(crate) fn hash_word(&self, word: u64) -> u32 {
        narrow(self.hasher.hash_one(word))
    }

    #[inline(always)]
    pub(crate) fn hash_bytes(&self, bytes: &[u8]) -> u32 {
        let mut hasher = self.hasher.build_hasher();
        hasher.write(bytes);
        narrow(hasher.finish())
    }

    /// The hash of a long string, which is never zero.
    pub(crate) fn hash_long(&self, bytes: &[u8]) -> u32 {
        self.hash_bytes(bytes).max(1)
    }
}

#[inline(always)]
fn narrow(hash: u64) -> u32 {
    (hash ^ (hash >> 32)) as u32
}

/// Spreads a stored hash over the bits that hashbrown reads.
#[inline(always)]
pub(crate) fn widen(hash: u32) -> u64 {
    u64::from(hash) << 32 | u64::from(hash)
}
