//! The compiled patterns of one VM, found by their text.

use std::rc::Rc;

use hashbrown::HashMap;

use super::Pattern;

/// The cache is emptied when its patterns would take more than this.
const MAX_CACHE_BYTES: usize = 128 << 10;

/// A pattern larger than this is compiled at each use.
const MAX_ENTRY_BYTES: usize = MAX_CACHE_BYTES / 4;

#[derive(Default)]
pub(crate) struct Cache {
    patterns: HashMap<Box<[u8]>, Rc<Pattern>>,
    bytes: usize,
}

impl Cache {
    #[inline]
    pub(in crate::string) fn get(&self, text: &[u8]) -> Option<Rc<Pattern>> {
        self.patterns.get(text).cloned()
    }

    pub(in crate::string) fn insert(&mut self, text: &[u8], pattern: &Rc<Pattern>) {
        let size = text.len() + pattern.size();
        if size > MAX_ENTRY_BYTES {
            return;
        }
        if self.bytes + size > MAX_CACHE_BYTES {
            self.patterns.clear();
            self.bytes = 0;
        }
        self.bytes += size;
        self.patterns.insert(text.into(), Rc::clone(pattern));
    }
}
