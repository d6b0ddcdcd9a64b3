//! Memory for machine code.

use ciranda_vm::tier::Refusal;
use memmap2::{Mmap, MmapOptions};

/// Code starts at a multiple of this, which is a line of the processor's cache.
pub const ALIGNMENT: usize = 64;
/// The smallest page of the systems that are compiled for.
const PAGE_BYTES: usize = 4 << 10;
/// The lines of the cache between the starts of two units in a row.
const STAGGER: usize = 13;

/// Machine code that can be run and never written. Dropping it gives its pages back.
pub struct Executable {
    pages: Mmap,
    start: usize,
}

impl Executable {
    /// Copies `code` to pages of its own. `number` chooses where it starts in them, since code that
    /// all started with a page would compete for a few sets of the cache.
    pub fn new(code: &[u8], number: u32) -> Result<Executable, Refusal> {
        let bytes = code.len().next_multiple_of(PAGE_BYTES);
        let starts = (bytes - code.len()) / ALIGNMENT + 1;
        let start = number as usize % starts * STAGGER % starts * ALIGNMENT;
        let pages = MmapOptions::new().len(bytes).populate().map_anon();
        let mut pages = pages.map_err(|_| Refusal::Unsuitable)?;
        pages[start..][..code.len()].copy_from_slice(code);
        // Making fresh pages executable also brings the instruction caches up to date.
        Ok(Executable { pages: pages.make_exec().map_err(|_| Refusal::Unavailable)?, start })
    }

    pub fn address(&self) -> u64 {
        (self.pages.as_ptr().expose_provenance() + self.start) as u64
    }

    /// The memory that it takes.
    pub fn bytes(&self) -> usize {
        self.pages.len()
    }
}
