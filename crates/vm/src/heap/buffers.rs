//! Small buffers: the arrays, fields and stacks that objects own and free themselves.
//!
//! Each size has pages of its own, and a page goes back to the pool when its last buffer is freed.
//! The first buffers of a heap share one page instead, so that a VM which does little stays small.

use std::cell::Cell;
use std::ptr::NonNull;

use super::pool::{PAGE_BYTES, Page, Pool};
use super::system;

const SMALLEST_BUFFER: usize = 16;
const LARGEST_BUFFER: usize = 1024;
const CLASSES: usize = LARGEST_BUFFER / SMALLEST_BUFFER + 1;
/// Where a page's buffers start.
const FIRST_OFFSET: usize = 32;

/// A size of buffer that has pages of its own.
#[derive(Clone, Copy)]
pub(super) struct BufferClass(u16);

impl BufferClass {
    #[inline(always)]
    pub(super) fn of(size: usize) -> Option<BufferClass> {
        if size > LARGEST_BUFFER || cfg!(feature = "system-allocator") {
            return None;
        }
        let step = if size <= 256 { 16 } else { 32 };
        Some(BufferClass(((size.max(SMALLEST_BUFFER) + step - 1) & !(step - 1)) as u16))
    }

    #[inline(always)]
    pub(super) fn bytes(self) -> usize {
        self.0.into()
    }

    #[inline(always)]
    fn index(self) -> usize {
        self.bytes() / SMALLEST_BUFFER
    }
}

/// A free buffer, which links to the next of its page.
#[repr(C)]
struct Free {
    next: Option<NonNull<Free>>,
}

/// The start of a page of buffers.
#[repr(C)]
struct PageHeader {
    first_free: Cell<Option<NonNull<Free>>>,
    in_use: Cell<u32>,
    /// Its place in [`Buffers::with_room`], while it is there.
    position: Cell<u32>,
}

const _: () = assert!(size_of::<PageHeader>() <= FIRST_OFFSET);

#[derive(Clone, Copy, PartialEq)]
struct BufferPage(Page);

impl BufferPage {
    /// A page with no free buffers yet.
    fn new(page: Page) -> BufferPage {
        let header = PageHeader { first_free: None.into(), in_use: 0.into(), position: 0.into() };
        // SAFETY: a page from the pool is ours, and aligned.
        unsafe { page.cast().write(header) };
        BufferPage(page)
    }

    #[inline(always)]
    fn header(&self) -> &PageHeader {
        // SAFETY: `new` wrote it, and a page is forgotten when it goes back to the pool.
        unsafe { self.0.cast().as_ref() }
    }

    /// Lists a buffer as free, and returns whether the page had none.
    ///
    /// # Safety
    /// `buffer` must be in this page, and unused.
    #[inline(always)]
    unsafe fn push(self, buffer: *mut u8) -> bool {
        let next = self.header().first_free.replace(NonNull::new(buffer.cast()));
        // SAFETY: every buffer has room for a link.
        unsafe { buffer.cast::<Free>().write(Free { next }) };
        next.is_none()
    }
}

#[repr(C)]
pub(super) struct Buffers {
    /// For each class, the page that it allocates from.
    current: [Option<BufferPage>; CLASSES],
    /// For each class, its other pages that have free buffers.
    with_room: Vec<Vec<BufferPage>>,
    /// The page that all classes start in. What is freed there is not used again.
    shared: Option<BufferPage>,
    shared_offset: usize,
}

impl Buffers {
    pub(super) fn new() -> Buffers {
        Buffers {
            current: [None; _],
            with_room: Vec::new(),
            shared: None,
            shared_offset: FIRST_OFFSET,
        }
    }

    #[inline(always)]
    pub(super) fn pop(&mut self, class: BufferClass) -> Option<NonNull<u8>> {
        let page = self.current[class.index()]?;
        let (header, buffer) = (page.header(), page.header().first_free.get()?);
        // SAFETY: `push` wrote the link, and nobody has had the buffer since.
        header.first_free.set(unsafe { buffer.as_ref().next });
        header.in_use.update(|count| count + 1);
        Some(buffer.cast())
    }

    /// As `pop`, and moves on to another page if need be. That is a fresh one only if `may_grow`.
    pub(super) fn allocate(
        &mut self,
        class: BufferClass,
        pool: &mut Pool,
        may_grow: bool,
    ) -> Option<NonNull<u8>> {
        if let Some(buffer) = self.pop(class) {
            return Some(buffer);
        }
        let mut take_page = || {
            let page = pool.take_resident().or_else(|| may_grow.then(|| pool.take_fresh())?);
            page.map(BufferPage::new)
        };
        if self.shared_offset + class.bytes() <= PAGE_BYTES {
            let page = *self.shared.insert(self.shared.or_else(take_page)?);
            page.header().in_use.update(|count| count + 1);
            self.shared_offset += class.bytes();
            // SAFETY: the buffer ends within the page.
            return Some(unsafe { page.0.add(self.shared_offset - class.bytes()) });
        }
        self.with_room.resize_with(CLASSES, Vec::new);
        let page = self.with_room[class.index()].pop().or_else(|| {
            let page = take_page()?;
            // Highest first, so that they are handed out in rising order.
            for index in (0..(PAGE_BYTES - FIRST_OFFSET) / class.bytes()).rev() {
                // SAFETY: the buffer ends within the page, which is empty.
                unsafe { page.push(page.0.as_ptr().add(FIRST_OFFSET + index * class.bytes())) };
            }
            Some(page)
        })?;
        self.current[class.index()] = Some(page);
        self.pop(class)
    }

    /// # Safety
    /// `buffer` must have been allocated here with this class, and not be used again.
    #[inline(always)]
    pub(super) unsafe fn free(&mut self, buffer: *mut u8, class: BufferClass, pool: &mut Pool) {
        // SAFETY: pages are aligned to their size, and the caller gives the buffer up.
        let (page, was_full) = unsafe {
            let start = buffer.map_addr(|address| address & !(PAGE_BYTES - 1));
            let page = BufferPage(NonNull::new_unchecked(start));
            system::poison(buffer, class.bytes());
            (page, page.push(buffer))
        };
        page.header().in_use.update(|count| count - 1);
        if (was_full || page.header().in_use.get() == 0)
            && self.current[class.index()] != Some(page)
        {
            self.relist(page, class, pool);
        }
    }

    /// Lists a page that has just got its first free buffer, or frees one that has become empty.
    #[inline(never)]
    fn relist(&mut self, page: BufferPage, class: BufferClass, pool: &mut Pool) {
        if self.shared == Some(page) {
            return;
        }
        let (header, list) = (page.header(), &mut self.with_room[class.index()]);
        if header.in_use.get() > 0 {
            header.position.set(list.len() as u32);
            return list.push(page);
        }
        let position = header.position.get();
        list.swap_remove(position as usize);
        list.get(position as usize).inspect(|moved| moved.header().position.set(position));
        // SAFETY: it has no buffer in use, and is no longer listed.
        unsafe { pool.give_back(page.0) };
    }
}
