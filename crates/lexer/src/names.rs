//! Interned identifiers.

use foldhash::fast::RandomState;
use lasso::{Key, Rodeo, Spur};

/// A name of up to this many bytes fits in a key of the cache.
const SHORT_NAME_BYTES: usize = size_of::<u128>();

/// The cache has one slot for each value of a byte.
const CACHE_SLOTS: usize = 1 << u8::BITS;

/// An identifier. Equal text gives an equal `Name`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Name(Spur);

impl Name {
    /// Names are numbered from zero without gaps, so that they can index a table.
    #[inline]
    pub fn index(self) -> usize {
        self.0.into_usize()
    }
}

/// The identifiers seen so far.
pub struct Names {
    all: Rodeo<Spur, RandomState>,
    /// Short names seen lately, by their bytes padded with zeros. Most names recur soon, and a hit
    /// saves checking, hashing and comparing their text.
    cache: Vec<(u128, Name)>,
}

impl Default for Names {
    fn default() -> Self {
        Self {
            all: Rodeo::with_hasher(RandomState::default()),
            cache: vec![Default::default(); CACHE_SLOTS],
        }
    }
}

impl Names {
    /// The name with this text.
    pub fn intern(&mut self, text: &str) -> Name {
        Name(self.all.get_or_intern(text))
    }

    /// The name that is the first `length` bytes of `source`.
    #[inline]
    pub(crate) fn intern_prefix(&mut self, source: &[u8], length: usize) -> Name {
        let (Some(&window), 1..=SHORT_NAME_BYTES) = (source.first_chunk(), length) else {
            return self.intern_ascii(&source[..length]);
        };
        let key = u128::from_le_bytes(window) & u128::MAX >> (8 * (SHORT_NAME_BYTES - length));
        let mixed = (key as u64 ^ (key >> 64) as u64).wrapping_mul(0x9E37_79B9_7F4A_7C15);
        let slot = usize::from(mixed.to_be_bytes()[0]);
        if self.cache[slot].0 != key {
            self.cache[slot] = (key, self.intern_ascii(&source[..length]));
        }
        self.cache[slot].1
    }

    fn intern_ascii(&mut self, text: &[u8]) -> Name {
        self.intern(str::from_utf8(text).expect("a name is ASCII"))
    }

    /// The text of `name`.
    pub fn text(&self, name: Name) -> &str {
        self.all.resolve(&name.0)
    }

    /// An estimate of the heap bytes held.
    pub fn bytes(&self) -> usize {
        let tables = self.all.capacity() * (size_of::<&str>() + 2 * size_of::<Spur>());
        self.all.current_memory_usage() + tables + size_of_val(self.cache.as_slice())
    }
}
