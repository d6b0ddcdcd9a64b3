//! Interned identifiers, which last for one compilation.

use foldhash::fast::RandomState;
use lasso::{Key, Rodeo, Spur};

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
pub struct Names(Rodeo<Spur, RandomState>);

impl Default for Names {
    fn default() -> Self {
        Self(Rodeo::with_hasher(RandomState::default()))
    }
}

impl Names {
    /// The name with this text.
    #[inline]
    pub fn intern(&mut self, text: &str) -> Name {
        Name(self.0.get_or_intern(text))
    }

    /// The text of `name`.
    pub fn text(&self, name: Name) -> &str {
        self.0.resolve(&name.0)
    }

    /// An estimate of the heap bytes held.
    pub fn bytes(&self) -> usize {
        self.0.current_memory_usage()
            + self.0.capacity() * (size_of::<&str>() + 2 * size_of::<Spur>())
    }
}
