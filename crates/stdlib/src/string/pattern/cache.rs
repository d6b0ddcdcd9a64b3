//! The compiled patterns of one VM, found by their text.

use std::rc::Rc;

use hashbrown::HashMap;

use super::Pattern;

/// The cache is emptied when its patterns would take more than this.
const MAX_CACHE_BYTES: usize = 128 << 10;

/// A pattern larger than this is compiled at each use.
const MAX_ENTRY_BYTES: usize = MAX_CACHE_BYTES / 4;

/// The places in the table of recent short patterns.
const RECENT_PLACES: usize = 64;

/// The whole text of a short pattern, in a form that is quick to make and compare.
#[derive(Clone, Copy, PartialEq, Eq)]
struct ShortText {
    head: u64,
    tail: u64,
    length: usize,
}

impl ShortText {
    /// The head and the tail overlap, and between them cover every byte.
    #[inline(always)]
    fn new(text: &[u8]) -> Option<Self> {
        let (head, tail) = match text.len() {
            1..4 => {
                let head = u16::from_le_bytes([text[0], text[text.len() / 2]]);
                (head.into(), text[text.len() - 1].into())
            }
            4..8 => {
                let [head, tail] = [text.first_chunk()?, text.last_chunk()?];
                (u32::from_le_bytes(*head).into(), u32::from_le_bytes(*tail).into())
            }
            8..=16 => {
                (u64::from_le_bytes(*text.first_chunk()?), u64::from_le_bytes(*text.last_chunk()?))
            }
            _ => return None,
        };
        Some(Self { head, tail, length: text.len() })
    }

    #[inline(always)]
    fn place(self) -> usize {
        const GOLDEN_RATIO: u64 = 0x9E37_79B9_7F4A_7C15;
        let mixed = (self.head ^ self.tail.rotate_left(29)).wrapping_mul(GOLDEN_RATIO);
        (mixed >> (u64::BITS - RECENT_PLACES.ilog2())) as usize
    }
}

pub(crate) struct Cache {
    patterns: HashMap<Box<[u8]>, Rc<Pattern>>,
    bytes: usize,
    /// Spares most lookups the hashing and comparing of bytes. A collision only costs that saving.
    recent: [Option<(ShortText, Rc<Pattern>)>; RECENT_PLACES],
}

impl Cache {
    pub(in crate::string) fn new() -> Self {
        Self { patterns: HashMap::new(), bytes: 0, recent: [const { None }; RECENT_PLACES] }
    }

    #[inline(always)]
    pub(in crate::string) fn get(&mut self, text: &[u8]) -> Option<Rc<Pattern>> {
        if let Some(short) = ShortText::new(text)
            && let Some((known, pattern)) = &self.recent[short.place()]
            && *known == short
        {
            return Some(Rc::clone(pattern));
        }
        self.look_up(text)
    }

    #[inline(never)]
    fn look_up(&mut self, text: &[u8]) -> Option<Rc<Pattern>> {
        let pattern = self.patterns.get(text)?;
        if let Some(short) = ShortText::new(text) {
            self.recent[short.place()] = Some((short, Rc::clone(pattern)));
        }
        Some(Rc::clone(pattern))
    }

    pub(in crate::string) fn insert(&mut self, text: &[u8], pattern: &Rc<Pattern>) {
        let size = text.len() + pattern.size();
        if size > MAX_ENTRY_BYTES {
            return;
        }
        if self.bytes + size > MAX_CACHE_BYTES {
            *self = Self::new();
        }
        self.bytes += size;
        self.patterns.insert(text.into(), Rc::clone(pattern));
    }
}
