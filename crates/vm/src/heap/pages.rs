//! Blocks of memory: small ones cut from pages of one size class, large ones from the system.
//!
//! 1. Objects and buffers have separate pages, since the sweeper reads every object's header.
//! 2. A free block starts with a zero word and links to the next in its second word.
//! 3. A class's first pages are small, so that a VM which does little stays small.

use std::alloc::{self, Layout};
use std::mem;
use std::ptr::NonNull;

use super::{Gc, Object};
use crate::value::Tag;

const ALIGNMENT: usize = 8;
const SMALLEST_BLOCK: usize = 16;
const LARGEST_BLOCK: usize = 512;
const FIRST_PAGE_BYTES: usize = 512;
const PAGE_BYTES: usize = 16 << 10;
const CLASSES: usize = LARGEST_BLOCK / ALIGNMENT + 1;
/// Idle buffers of one class are worth searching for empty pages from this many bytes on.
const IDLE_BYTES_WORTH_TRIMMING: usize = 1 << 20;

/// A block size that has pages of its own.
#[derive(Clone, Copy)]
pub(crate) struct SizeClass(u16);

impl SizeClass {
    #[inline(always)]
    pub(crate) fn of(size: usize) -> Option<SizeClass> {
        if size > LARGEST_BLOCK || cfg!(feature = "system-allocator") {
            return None;
        }
        let step = if size <= 128 { ALIGNMENT } else { 32 };
        Some(SizeClass(((size.max(SMALLEST_BLOCK) + step - 1) & !(step - 1)) as u16))
    }

    /// The bytes that a request for `size` takes.
    #[inline(always)]
    pub(crate) fn round(size: usize) -> usize {
        SizeClass::of(size).map_or(size, SizeClass::bytes)
    }

    /// # Safety
    /// `bytes` must be [`SizeClass::bytes`] of some class.
    #[inline(always)]
    pub(crate) unsafe fn from_bytes(bytes: u16) -> SizeClass {
        SizeClass(bytes)
    }

    #[inline(always)]
    pub(crate) fn bytes(self) -> usize {
        self.0.into()
    }

    #[inline(always)]
    fn index(self) -> usize {
        let index = self.bytes() / ALIGNMENT;
        // SAFETY: `of` makes classes of aligned sizes up to `LARGEST_BLOCK` only.
        unsafe {
            std::hint::assert_unchecked(index < CLASSES && self.bytes() == index * ALIGNMENT);
        }
        index
    }
}

#[repr(C)]
struct FreeBlock {
    zero: u64,
    next: FreeList,
}

#[derive(Clone, Copy, Default)]
#[repr(transparent)]
struct FreeList(Option<NonNull<FreeBlock>>);

impl FreeList {
    #[inline(always)]
    fn pop(&mut self) -> Option<NonNull<u8>> {
        let block = self.0?;
        // SAFETY: `push` wrote a `FreeBlock` there, and nobody else has had the block since.
        *self = unsafe { block.as_ref().next };
        Some(block.cast())
    }

    /// # Safety
    /// `block` must be an unused block in a page.
    #[inline(always)]
    unsafe fn push(&mut self, block: NonNull<u8>) {
        // SAFETY: every block has room for a `FreeBlock`.
        unsafe { block.cast().write(FreeBlock { zero: 0, next: *self }) };
        self.0 = Some(block.cast());
    }
}

/// Memory from the system: a page of blocks, or one large object.
pub(crate) struct Page {
    start: NonNull<u8>,
    bytes: usize,
    block_bytes: usize,
}

impl Page {
    fn new(bytes: usize, block_bytes: usize) -> Option<Page> {
        Some(Page { start: allocate_large(bytes)?, bytes, block_bytes })
    }

    pub(crate) fn block_count(&self) -> usize {
        self.bytes / self.block_bytes
    }

    pub(crate) fn block_bytes(&self) -> usize {
        self.block_bytes
    }

    /// Highest first, so that a free list built from them hands out rising addresses.
    #[inline(always)]
    fn blocks(&self) -> impl Iterator<Item = NonNull<u8>> + use<> {
        let (start, step) = (self.start, self.block_bytes);
        // SAFETY: each offset lies inside the page.
        (0..self.block_count()).rev().map(move |index| unsafe { start.add(index * step) })
    }

    /// Frees each object for which `is_dead` is true. It is given free blocks too.
    #[inline(always)]
    pub(crate) fn sweep(self, mut is_dead: impl FnMut(Object) -> bool) -> SweptPage {
        let (mut free, mut survivors) = (FreeList::default(), 0);
        for block in self.blocks() {
            // SAFETY: every block of an object page starts with a header, if only a zero one.
            if !is_dead(unsafe { Gc::new(block.as_ptr().cast()) }) {
                survivors += 1;
            } else if self.block_bytes != self.bytes {
                // SAFETY: the object is dead, so its block is unused.
                unsafe {
                    poison(block.as_ptr(), self.block_bytes);
                    free.push(block);
                }
            }
        }
        SweptPage { page: self, free, is_empty: survivors == 0 }
    }
}

impl Drop for Page {
    fn drop(&mut self) {
        // SAFETY: `Page::new` allocated it with this size.
        unsafe { free_large(self.start.as_ptr(), self.bytes) }
    }
}

/// A page on its way back from the sweeper.
pub(crate) struct SweptPage {
    page: Page,
    free: FreeList,
    is_empty: bool,
}

/// In a stress build, fills freed memory with junk, so that using it does not go unnoticed.
///
/// # Safety
/// `block` must have `size` bytes, and be unused.
#[inline(always)]
unsafe fn poison(block: *mut u8, size: usize) {
    /// A stale slot then holds a table, at an address that no process has.
    const JUNK: u8 = Tag::Table as u8;
    if cfg!(feature = "stress") {
        // SAFETY: passed on from the caller.
        unsafe { block.write_bytes(JUNK, size) }
    }
}

fn allocate_large(size: usize) -> Option<NonNull<u8>> {
    debug_assert!(size > 0);
    // SAFETY: no caller asks for zero bytes.
    NonNull::new(unsafe { alloc::alloc(Layout::from_size_align(size, ALIGNMENT).ok()?) })
}

/// # Safety
/// `block` must be from `allocate_large(size)`.
unsafe fn free_large(block: *mut u8, size: usize) {
    // SAFETY: this is the layout that it was allocated with.
    unsafe { alloc::dealloc(block, Layout::from_size_align_unchecked(size, ALIGNMENT)) }
}

/// The pages of one class of buffers.
#[derive(Default)]
struct BufferPages {
    pages: Vec<Page>,
    /// Idle bytes that the last trim could not give back.
    stranded_bytes: usize,
    /// Whether the class has needed a new page since the last trim.
    has_grown: bool,
    /// The cycles in which it has not, since it reached its most pages.
    quiet_cycles: u64,
    most_pages: usize,
}

/// All the blocks of a heap.
#[repr(C)]
pub(crate) struct Pages {
    free_objects: [FreeList; CLASSES],
    free_buffers: [FreeList; CLASSES],
    /// How many pages each class has asked for, objects first, up to the number that are small.
    growth: [[u8; CLASSES]; 2],
    /// For each class, the free lists of swept pages that are not in use yet.
    swept_lists: Vec<Vec<FreeList>>,
    objects: Vec<Page>,
    unswept: Vec<Page>,
    buffers: Vec<BufferPages>,
    /// Empty pages of the full size.
    spare: Vec<Page>,
}

impl Pages {
    pub(super) fn new() -> Pages {
        Pages {
            free_objects: [FreeList(None); CLASSES],
            free_buffers: [FreeList(None); CLASSES],
            growth: [[0; CLASSES]; 2],
            swept_lists: Vec::new(),
            objects: Vec::new(),
            unswept: Vec::new(),
            buffers: Vec::new(),
            spare: Vec::new(),
        }
    }

    #[inline(always)]
    pub(super) fn pop_object(&mut self, class: SizeClass) -> Option<NonNull<u8>> {
        self.free_objects[class.index()].pop()
    }

    #[inline(always)]
    pub(super) fn pop_buffer(&mut self, class: SizeClass) -> Option<NonNull<u8>> {
        self.free_buffers[class.index()].pop()
    }

    pub(super) fn allocate_object(&mut self, size: usize) -> Option<NonNull<u8>> {
        let Some(class) = SizeClass::of(size) else {
            let page = Page::new(size, size)?;
            return Some(self.objects.push_mut(page).start);
        };
        if self.free_objects[class.index()].0.is_none() {
            let swept = self.swept_lists.get_mut(class.index()).and_then(Vec::pop);
            self.free_objects[class.index()] = match swept {
                Some(free) => free,
                None => {
                    let (page, free) = self.new_page(0, class)?;
                    self.objects.push(page);
                    free
                }
            };
        }
        self.pop_object(class)
    }

    pub(super) fn allocate_buffer(&mut self, size: usize) -> Option<NonNull<u8>> {
        let Some(class) = SizeClass::of(size) else { return allocate_large(size) };
        if self.free_buffers[class.index()].0.is_none() {
            let (page, free) = self.new_page(1, class)?;
            let owner = self.buffers.iter().position(|b| b.pages[0].block_bytes == class.bytes());
            let owner = match owner {
                Some(index) => &mut self.buffers[index],
                None => self.buffers.push_mut(BufferPages::default()),
            };
            owner.pages.push(page);
            owner.has_grown = true;
            if owner.pages.len() > owner.most_pages {
                (owner.most_pages, owner.quiet_cycles) = (owner.pages.len(), 0);
            }
            self.free_buffers[class.index()] = free;
        }
        self.pop_buffer(class)
    }

    fn new_page(&mut self, space: usize, class: SizeClass) -> Option<(Page, FreeList)> {
        let growth = &mut self.growth[space][class.index()];
        let bytes = (FIRST_PAGE_BYTES << *growth).max(2 * class.bytes());
        *growth += u8::from(bytes < PAGE_BYTES);
        let mut page = match self.spare.pop_if(|_| bytes == PAGE_BYTES) {
            Some(page) => page,
            None => Page::new(bytes, class.bytes())?,
        };
        page.block_bytes = class.bytes();
        let mut free = FreeList::default();
        for block in page.blocks() {
            // SAFETY: the page is empty.
            unsafe { free.push(block) };
        }
        Some((page, free))
    }

    /// # Safety
    /// `old` must be a large buffer of `old_size` bytes, which is not used again after success.
    pub(super) unsafe fn grow_large(
        old: *mut u8,
        old_size: usize,
        size: usize,
    ) -> Option<NonNull<u8>> {
        Layout::from_size_align(size, ALIGNMENT).ok()?;
        let layout = Layout::from_size_align(old_size, ALIGNMENT).ok()?;
        // SAFETY: that is the buffer's layout, and the new size makes a valid one too.
        NonNull::new(unsafe { alloc::realloc(old, layout, size) })
    }

    /// # Safety
    /// `buffer` must be from `allocate_buffer(size)`, and not be used again.
    #[inline(always)]
    pub(super) unsafe fn free_buffer(&mut self, buffer: *mut u8, size: usize) {
        // SAFETY: the size says where the buffer came from, and it is not null.
        unsafe {
            poison(buffer, size);
            match SizeClass::of(size) {
                Some(class) => {
                    self.free_buffers[class.index()].push(NonNull::new_unchecked(buffer))
                }
                None => free_large(buffer, size),
            }
        }
    }

    /// Every block of the object pages, while none awaits the sweeper.
    #[cfg(feature = "stress")]
    pub(crate) fn objects(&self) -> impl Iterator<Item = Object> {
        assert!(self.unswept.is_empty());
        let blocks = self.objects.iter().flat_map(Page::blocks);
        // SAFETY: every block of an object page starts with a header, if only a zero one.
        blocks.map(|block| unsafe { Gc::new(block.as_ptr().cast()) })
    }

    /// Sets every object page aside for the sweeper, which rebuilds the free lists.
    pub(crate) fn begin_sweep(&mut self) {
        self.free_objects.fill(FreeList(None));
        self.swept_lists.iter_mut().for_each(Vec::clear);
        self.unswept.append(&mut self.objects);
    }

    pub(crate) fn next_unswept(&mut self) -> Option<Page> {
        self.unswept.pop()
    }

    pub(crate) fn take_back(&mut self, SweptPage { page, free, is_empty }: SweptPage) {
        if is_empty && (page.bytes != PAGE_BYTES || page.block_count() == 1) {
            return;
        }
        if free.0.is_some() && is_empty {
            self.spare.push(page);
            return;
        }
        if free.0.is_some() {
            self.swept_lists.resize_with(CLASSES, Vec::new);
            self.swept_lists[page.block_bytes / ALIGNMENT].push(free);
        }
        self.objects.push(page);
    }

    /// Gives the system back the empty pages beyond `wanted_bytes`.
    pub(crate) fn trim_spare(&mut self, wanted_bytes: usize) {
        self.spare.truncate(wanted_bytes / PAGE_BYTES + 1);
    }

    /// Finds the buffer pages that have become empty, in classes that no longer grow.
    pub(crate) fn trim_buffers(&mut self, is_urgent: bool) {
        for owner in &mut self.buffers {
            let block_bytes = owner.pages[0].block_bytes;
            let worthwhile = IDLE_BYTES_WORTH_TRIMMING + 2 * owner.stranded_bytes;
            let is_busy = mem::take(&mut owner.has_grown) && !is_urgent;
            if is_busy || owner.pages.len() * PAGE_BYTES < worthwhile {
                continue;
            }
            // Walking the idle blocks is slow, so it is done ever more rarely.
            owner.quiet_cycles += 1;
            if !is_urgent && !owner.quiet_cycles.is_power_of_two() {
                continue;
            }
            let list = &mut self.free_buffers[block_bytes / ALIGNMENT];
            let mut cursor = *list;
            let idle: Vec<_> = std::iter::from_fn(|| cursor.pop()).collect();
            if idle.len() * block_bytes >= worthwhile {
                *list = owner.release_empty_pages(&idle, &mut self.spare);
            }
        }
    }
}

impl BufferPages {
    /// Moves the pages that consist of `idle` blocks to `spare`, and lists the other idle blocks.
    fn release_empty_pages(&mut self, idle: &[NonNull<u8>], spare: &mut Vec<Page>) -> FreeList {
        self.pages.sort_unstable_by_key(|page| page.start);
        let page_of = |block| self.pages.partition_point(|page| page.start <= block) - 1;
        let mut in_use: Vec<_> = self.pages.iter().map(Page::block_count).collect();
        idle.iter().for_each(|&block| in_use[page_of(block)] -= 1);
        // The small first pages stay, so the class always has one.
        let leaves = |index: usize, page: &Page| in_use[index] == 0 && page.bytes == PAGE_BYTES;

        let mut list = FreeList::default();
        self.stranded_bytes = 0;
        for &block in idle {
            let index = page_of(block);
            if !leaves(index, &self.pages[index]) {
                self.stranded_bytes += self.pages[index].block_bytes;
                // SAFETY: the block was on the free list that this one replaces.
                unsafe { list.push(block) };
            }
        }
        for (index, page) in mem::take(&mut self.pages).into_iter().enumerate() {
            if leaves(index, &page) { spare.push(page) } else { self.pages.push(page) }
        }
        list
    }
}
