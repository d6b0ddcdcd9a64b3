//! Numbers the distinct strings of a chunk.

use std::sync::Arc;

use foldhash::HashMap;

/// Gives equal strings the same number, counting from 0 in order of first sight.
#[derive(Default)]
pub(crate) struct StringNumbers {
    by_content: HashMap<Arc<[u8]>, usize>,
    /// Spares hashing a long string at each of its uses. Holding it keeps its address taken.
    by_address: HashMap<*const u8, (Arc<[u8]>, usize)>,
}

impl StringNumbers {
    /// Up to this length, hashing a string again costs no more than remembering its address.
    const CHEAP_TO_HASH: usize = 64;

    /// How many distinct strings have been seen.
    pub(crate) fn count(&self) -> usize {
        self.by_content.len()
    }

    pub(crate) fn number(&mut self, string: &Arc<[u8]>) -> usize {
        let next = self.count();
        let mut by_content = || *self.by_content.entry(string.clone()).or_insert(next);
        if string.len() <= Self::CHEAP_TO_HASH {
            return by_content();
        }
        self.by_address.entry(string.as_ptr()).or_insert_with(|| (string.clone(), by_content())).1
    }
}
