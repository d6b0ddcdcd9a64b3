//! Which libraries a VM gets.

use std::ops::BitOr;

/// A choice of libraries and of what they may reach. Combine them with `|`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Selection(u16);

impl Selection {
    /// Nothing.
    pub const NONE: Self = Self(0);
    /// The basic functions, without `dofile` and `loadfile`.
    pub const BASE: Self = Self(1);
    /// `coroutine`
    pub const COROUTINE: Self = Self(1 << 1);
    /// `require` and `package`, which find preloaded modules and those of [`Host::modules`](crate::Host::modules).
    pub const PACKAGE: Self = Self(1 << 2);
    /// `string`
    pub const STRING: Self = Self(1 << 3);
    /// `table`
    pub const TABLE: Self = Self(1 << 4);
    /// `math`
    pub const MATH: Self = Self(1 << 5);
    /// `utf8`
    pub const UTF8: Self = Self(1 << 6);
    /// `os.clock`, `os.date`, `os.difftime` and `os.time`.
    pub const TIME: Self = Self(1 << 7);
    /// All of `os`.
    pub const OS: Self = Self(1 << 8 | Self::TIME.0);
    /// `io`
    pub const IO: Self = Self(1 << 9);
    /// `debug`
    pub const DEBUG: Self = Self(1 << 10);
    /// Code from files: `dofile`, `loadfile`, and the search of `package.path`.
    pub const SOURCE_FILES: Self = Self(1 << 11);
    /// Lets scripts load binary chunks.
    pub const BINARY_CHUNKS: Self = Self(1 << 12);
    /// No files, processes, environment, debug library or binary chunks.
    pub const SAFE: Self = Self((Self::TIME.0 << 1) - 1);
    /// All of Lua 5.4.
    pub const ALL: Self = Self((Self::BINARY_CHUNKS.0 << 1) - 1);

    /// Whether all of `other` is selected.
    pub const fn contains(self, other: Self) -> bool {
        self.0 & other.0 == other.0
    }

    /// Both selections together.
    #[must_use]
    pub const fn with(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }

    /// This selection less `other`.
    #[must_use]
    pub const fn without(self, other: Self) -> Self {
        Self(self.0 & !other.0)
    }
}

impl BitOr for Selection {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        self.with(other)
    }
}
