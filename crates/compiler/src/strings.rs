//! The strings of a chunk. Each distinct one is allocated once and shared by every prototype.

use std::sync::Arc;

use hashbrown::HashMap;

/// A string of the chunk. Equal bytes give an equal id, and ids count up from zero.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct StrId(pub u32);

/// The reference counts and the allocator's rounding of one `Arc`.
pub const ARC_OVERHEAD: usize = 32;

#[derive(Default)]
pub struct Strings {
    ids: HashMap<Arc<[u8]>, StrId>,
    texts: Vec<Arc<[u8]>>,
    text_bytes: usize,
}

impl Strings {
    pub fn intern(&mut self, text: &[u8]) -> StrId {
        if let Some(&id) = self.ids.get(text) {
            return id;
        }
        let id = StrId(self.texts.len() as u32);
        self.text_bytes += text.len() + ARC_OVERHEAD;
        let text = Arc::<[u8]>::from(text);
        self.ids.insert(Arc::clone(&text), id);
        self.texts.push(text);
        id
    }

    pub fn get(&self, id: StrId) -> Arc<[u8]> {
        Arc::clone(&self.texts[id.0 as usize])
    }

    pub fn bytes(&self) -> usize {
        self.text_bytes + self.ids.allocation_size() + crate::tree::held_by(&self.texts)
    }
}
