//! The pages that small objects and buffers are cut from, and their way back to the system.
//!
//! Pages come from the allocator in chunks. A free page is *resident* until [`Pool::trim`] discards
//! its contents, and a chunk is freed when all its pages are discarded.

use std::collections::{BTreeMap, BTreeSet};
use std::ptr::NonNull;

use super::system;

/// The size of a page, and its alignment.
pub(crate) const PAGE_BYTES: usize = 16 << 10;
/// A chunk has a bit for each page.
const MOST_CHUNK_PAGES: usize = u64::BITS as usize;
/// Up to so many pages may well stay half empty, so the system backs them only as they are used.
const PAGES_OF_A_SMALL_HEAP: usize = 64;

pub(super) type Page = NonNull<u8>;

struct Chunk {
    pages: usize,
    /// A bit for each free page that is not resident.
    discarded: u64,
}

impl Chunk {
    fn all_pages(&self) -> u64 {
        u64::MAX >> (MOST_CHUNK_PAGES - self.pages)
    }
}

#[derive(Default)]
pub(crate) struct Pool {
    /// The free pages that are resident. The last is the likeliest to be in the cache.
    resident: Vec<Page>,
    in_use: usize,
    /// A page that counts as in use, and is kept for when the system refuses more.
    pub(super) spare: Option<Page>,
    chunks: BTreeMap<Page, Chunk>,
    chunks_with_discarded: BTreeSet<Page>,
}

impl Pool {
    pub(crate) fn bytes_in_use(&self) -> usize {
        self.in_use * PAGE_BYTES
    }

    /// The bytes of the free pages that are resident.
    pub(crate) fn idle_bytes(&self) -> usize {
        self.resident.len() * PAGE_BYTES
    }

    /// A page that takes no more memory from the system.
    pub(super) fn take_resident(&mut self) -> Option<Page> {
        self.resident.pop().inspect(|_| self.in_use += 1)
    }

    /// A page that does.
    pub(super) fn take_fresh(&mut self) -> Option<Page> {
        let start = self.chunks_with_discarded.first().copied().or_else(|| self.add_chunk())?;
        let chunk = self.chunks.get_mut(&start)?;
        let index = chunk.discarded.trailing_zeros() as usize;
        chunk.discarded &= chunk.discarded - 1;
        if chunk.discarded == 0 {
            self.chunks_with_discarded.remove(&start);
        }
        self.in_use += 1;
        // SAFETY: a chunk has bits only for its own pages.
        let page = unsafe { start.add(index * PAGE_BYTES) };
        if self.in_use > PAGES_OF_A_SMALL_HEAP {
            system::populate(page, PAGE_BYTES);
        }
        Some(page)
    }

    /// Chunks grow with the heap, so that a VM which does little stays small.
    fn add_chunk(&mut self) -> Option<Page> {
        let pages = (self.in_use / 2).clamp(2, MOST_CHUNK_PAGES);
        let start = system::allocate(pages * PAGE_BYTES, PAGE_BYTES)?;
        let chunk = self.chunks.entry(start).or_insert(Chunk { pages, discarded: 0 });
        chunk.discarded = chunk.all_pages();
        self.chunks_with_discarded.insert(start);
        Some(start)
    }

    /// # Safety
    /// `page` must have been taken from this pool, and not be used again.
    pub(super) unsafe fn give_back(&mut self, page: Page) {
        self.in_use -= 1;
        self.resident.push(page);
    }

    /// Makes the spare page the next to be taken.
    pub(crate) fn release_spare(&mut self) {
        // SAFETY: it has been taken from this pool, and never used.
        self.spare.take().inspect(|&page| unsafe { self.give_back(page) });
    }

    /// Gives the system up to `most` of the free pages beyond `kept_bytes`, and returns how many.
    pub(crate) fn trim(&mut self, kept_bytes: usize, most: usize) -> usize {
        let count = self.resident.len().saturating_sub(kept_bytes / PAGE_BYTES).min(most);
        let mut pages = self.resident.split_off(self.resident.len() - count);
        pages.sort_unstable();
        for adjacent in pages.chunk_by(|a, b| a.addr().get() + PAGE_BYTES == b.addr().get()) {
            // SAFETY: the pages are free.
            unsafe { system::discard(adjacent[0].as_ptr(), adjacent.len() * PAGE_BYTES) };
        }
        pages.into_iter().for_each(|page| self.note_discarded(page));
        count
    }

    fn note_discarded(&mut self, page: Page) {
        let (&start, chunk) = self.chunks.range_mut(..=page).next_back().expect("its chunk");
        chunk.discarded |= 1 << ((page.addr().get() - start.addr().get()) / PAGE_BYTES);
        if chunk.discarded != chunk.all_pages() {
            self.chunks_with_discarded.insert(start);
            return;
        }
        // SAFETY: `add_chunk` allocated it so, and none of its pages is in use or listed.
        unsafe { system::free(start.as_ptr(), chunk.pages * PAGE_BYTES, PAGE_BYTES) };
        self.chunks.remove(&start);
        self.chunks_with_discarded.remove(&start);
    }
}

impl Drop for Pool {
    fn drop(&mut self) {
        for (start, chunk) in &self.chunks {
            // SAFETY: `add_chunk` allocated it so, and the heap has ended.
            unsafe { system::free(start.as_ptr(), chunk.pages * PAGE_BYTES, PAGE_BYTES) };
        }
    }
}
