//! Where objects live. Small ones of all sizes share pages, and are allocated by moving a cursor
//! through the holes between older ones. Large ones have a block each from the system.
//!
//! 1. A page is an unbroken row of objects and holes, each of which knows its size. Only the rest
//!    of the hole that the cursor is in has no header, until [`Objects::retire_hole`].
//! 2. Young objects are only in the holes that have been used since the last sweep began, so a
//!    minor cycle sweeps just those.

use std::mem;
use std::ptr::{self, NonNull};

use super::pool::{PAGE_BYTES, Page, Pool};
use super::system::{self, ALIGNMENT};
use super::{Colour, Gc, Header, Object};
use crate::value::Tag;

/// Larger objects are not in pages.
const LARGEST_SMALL_OBJECT: usize = 2 << 10;
/// A smaller hole is not listed. It is of use again once a neighbour dies.
const SMALLEST_LISTED_HOLE: usize = 32;
/// Holes are listed by the logarithm of their size.
const LISTS: usize = PAGE_BYTES.ilog2() as usize + 1;
/// The first list whose holes can hold any small object.
const FIRST_ROOMY_LIST: usize = LARGEST_SMALL_OBJECT.ilog2() as usize;

/// The size of the block for an object that goes in a page.
#[derive(Clone, Copy)]
pub(crate) struct SizeClass(u16);

impl SizeClass {
    #[inline(always)]
    pub(crate) fn of(size: usize) -> Option<SizeClass> {
        (size <= LARGEST_SMALL_OBJECT && !cfg!(feature = "system-allocator"))
            .then(|| SizeClass(block_bytes(size) as u16))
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
}

/// The bytes that a small object of `size` takes in its page.
#[inline(always)]
fn block_bytes(size: usize) -> usize {
    (size + ALIGNMENT - 1) & !(ALIGNMENT - 1)
}

/// The start of unused space. Its tag is `Tag::Nil`.
#[repr(C)]
struct Hole {
    header: Header,
    bytes: u32,
}

#[repr(C)]
struct ListedHole {
    hole: Hole,
    next: Option<NonNull<ListedHole>>,
}

/// Adjacent blocks of one page.
#[derive(Clone, Copy)]
pub(crate) struct Span {
    start: *mut u8,
    end: *mut u8,
}

impl Span {
    fn of_page(page: Page) -> Span {
        Span { start: page.as_ptr(), end: page.as_ptr().wrapping_add(PAGE_BYTES) }
    }

    #[inline(always)]
    pub(crate) fn bytes(self) -> usize {
        self.end.addr() - self.start.addr()
    }

    /// Takes off the first block, and returns it with its size. A hole has the tag `Tag::Nil`.
    #[inline(always)]
    pub(crate) fn pop_block(&mut self) -> Option<(Object, usize)> {
        if self.start == self.end {
            return None;
        }
        // SAFETY: a span that is swept or checked is a row of blocks with headers (rule 1).
        let (object, bytes) = unsafe {
            let object: Object = Gc::new(self.start.cast());
            let hole_bytes = || (*self.start.cast::<Hole>()).bytes as usize;
            (object, object.size().map_or_else(hole_bytes, block_bytes))
        };
        debug_assert!(0 < bytes && bytes <= self.bytes());
        self.start = self.start.wrapping_add(bytes);
        Some((object, bytes))
    }

    /// Takes off the first blocks that lack the colour `marked`, and need nothing done to free them.
    #[inline(always)]
    pub(crate) fn skip_plain_garbage(&mut self, marked: u8) {
        while self.start != self.end {
            // SAFETY: as in `pop_block`.
            let object: Object = unsafe { Gc::new(self.start.cast()) };
            if object.colour.get() & marked != 0 {
                return;
            }
            let Some(bytes) = object.size_if_plain() else { return };
            self.start = self.start.wrapping_add(block_bytes(bytes));
        }
    }

    /// The part of it that comes before `object`.
    #[inline(always)]
    pub(crate) fn before(self, object: Object) -> Span {
        Span { start: self.start, end: self.start.with_addr(object.as_ptr().addr()) }
    }

    /// Makes it one hole that is on no list.
    ///
    /// # Safety
    /// It must not be empty, and nothing in it may be in use.
    #[inline(always)]
    unsafe fn write_hole(self) {
        let hole = Hole { header: Header::new(Tag::Nil, 0), bytes: self.bytes() as u32 };
        hole.header.colour.set(Colour::CONDEMNED);
        // SAFETY: blocks are aligned, and a `Hole` is no larger than the alignment.
        unsafe { self.start.cast::<Hole>().write(hole) }
    }
}

const _: () = assert!(size_of::<Hole>() <= ALIGNMENT);

/// An object with a block of its own, which dropping this frees.
pub(crate) struct Large {
    start: NonNull<u8>,
    pub(crate) bytes: usize,
}

impl Large {
    pub(crate) fn object(&self) -> Object {
        // SAFETY: whoever allocates a block writes an object there at once.
        unsafe { Gc::new(self.start.as_ptr().cast()) }
    }
}

impl Drop for Large {
    fn drop(&mut self) {
        // SAFETY: `allocate_large` allocated it so, and only a dead object's is dropped.
        unsafe {
            system::poison(self.start.as_ptr(), self.bytes);
            system::free(self.start.as_ptr(), self.bytes, ALIGNMENT);
        }
    }
}

/// A piece of work for the sweeper.
pub(crate) enum Unswept {
    /// A hole that young objects were made in.
    Young(Span),
    /// A whole page, which goes to [`Objects::keep_page`] or [`Objects::free_page`].
    Page(Span),
    /// It goes to [`Objects::keep_large`], or is dropped.
    Large(Large),
}

#[repr(C)]
pub(crate) struct Objects {
    /// Where the next small object goes.
    pub(crate) cursor: *mut u8,
    /// How far the cursor may go. The bytes up to here are already counted against the allowance.
    pub(crate) limit: *mut u8,
    hole_end: *mut u8,
    holes: [Option<NonNull<ListedHole>>; LISTS],
    /// The bytes of the listed holes that are not roomy.
    narrow_bytes: usize,
    pages: Vec<Page>,
    young: Vec<Span>,
    young_large: Vec<Large>,
    old_large: Vec<Large>,
    unswept_pages: Vec<Page>,
    unswept_young: Vec<Span>,
    unswept_large: Vec<Large>,
}

impl Objects {
    pub(super) fn new() -> Objects {
        Objects {
            cursor: ptr::null_mut(),
            limit: ptr::null_mut(),
            hole_end: ptr::null_mut(),
            holes: [None; _],
            narrow_bytes: 0,
            pages: Vec::new(),
            young: Vec::new(),
            young_large: Vec::new(),
            old_large: Vec::new(),
            unswept_pages: Vec::new(),
            unswept_young: Vec::new(),
            unswept_large: Vec::new(),
        }
    }

    #[inline(always)]
    pub(super) fn bump(&mut self, class: SizeClass) -> Option<NonNull<u8>> {
        let (block, end) = (self.cursor, self.cursor.wrapping_add(class.bytes()));
        if end > self.limit {
            return None;
        }
        self.cursor = end;
        // SAFETY: while there is no hole the limit is null, and no size is zero.
        Some(unsafe { NonNull::new_unchecked(block) })
    }

    /// The bytes from the cursor to the limit.
    #[inline(always)]
    pub(super) fn reserved(&self) -> usize {
        self.limit.addr() - self.cursor.addr()
    }

    /// The bytes from the cursor to the end of its hole.
    #[inline(always)]
    pub(super) fn room(&self) -> usize {
        self.hole_end.addr() - self.cursor.addr()
    }

    /// Puts the limit `bytes` after the cursor, or at the end of the hole. Returns how far that is.
    #[inline(always)]
    pub(super) fn reserve(&mut self, bytes: usize) -> usize {
        self.limit = self.cursor.wrapping_add(bytes.min(self.room()));
        self.reserved()
    }

    /// Leaves the hole that the cursor is in. What is left of it waits for the sweeper.
    #[inline]
    pub(super) fn retire_hole(&mut self) {
        if self.room() > 0 {
            // SAFETY: nothing has been made beyond the cursor.
            unsafe { Span { start: self.cursor, end: self.hole_end }.write_hole() };
        }
        (self.cursor, self.limit, self.hole_end) = Default::default();
    }

    /// Moves the cursor to a hole with room for `class`, taking a fresh page only if `may_grow`.
    #[inline]
    pub(super) fn refill(
        &mut self,
        class: SizeClass,
        pool: &mut Pool,
        may_grow: bool,
    ) -> Option<()> {
        // Narrow holes are slow to allocate in, so they are left until they add up to much.
        let is_fragmented = self.narrow_bytes > pool.bytes_in_use() / 16 + 2 * PAGE_BYTES;
        let hole = (FIRST_ROOMY_LIST..LISTS)
            .find_map(|list| self.pop_hole(list, class))
            .or_else(|| pool.take_resident().map(|page| self.add_page(page)))
            .or_else(|| {
                let mut lists = (class.bytes().ilog2() as usize..FIRST_ROOMY_LIST).rev();
                (is_fragmented || !may_grow)
                    .then(|| lists.find_map(|list| self.pop_hole(list, class)))?
            })
            .or_else(|| may_grow.then(|| pool.take_fresh())?.map(|page| self.add_page(page)))?;
        self.retire_hole();
        self.young.push(hole);
        (self.cursor, self.limit, self.hole_end) = (hole.start, hole.start, hole.end);
        Some(())
    }

    fn add_page(&mut self, page: Page) -> Span {
        self.pages.push(page);
        Span::of_page(page)
    }

    #[inline(always)]
    fn pop_hole(&mut self, list: usize, class: SizeClass) -> Option<Span> {
        let first = self.holes[list]?;
        // SAFETY: `add_hole` wrote it, and nobody has had the space since.
        let (bytes, next) = unsafe { (first.as_ref().hole.bytes as usize, first.as_ref().next) };
        if bytes < class.bytes() {
            return None;
        }
        self.holes[list] = next;
        self.narrow_bytes -= if list < FIRST_ROOMY_LIST { bytes } else { 0 };
        let start = first.as_ptr().cast::<u8>();
        Some(Span { start, end: start.wrapping_add(bytes) })
    }

    /// Makes `span` free for new objects.
    ///
    /// # Safety
    /// The span must be part of one that is being swept, and nothing in it may be alive.
    #[inline]
    pub(crate) unsafe fn add_hole(&mut self, span: Span) {
        let bytes = span.bytes();
        if bytes == 0 {
            return;
        }
        // SAFETY: passed on from the caller. A listed hole has room for its link.
        unsafe {
            system::poison(span.start, bytes);
            span.write_hole();
            if bytes >= SMALLEST_LISTED_HOLE {
                let (hole, list) = (span.start.cast::<ListedHole>(), bytes.ilog2() as usize);
                (&raw mut (*hole).next).write(self.holes[list]);
                self.holes[list] = NonNull::new(hole);
                self.narrow_bytes += if list < FIRST_ROOMY_LIST { bytes } else { 0 };
            }
        }
    }

    pub(super) fn allocate_large(&mut self, bytes: usize) -> Option<NonNull<u8>> {
        let start = system::allocate(bytes, ALIGNMENT)?;
        self.young_large.push(Large { start, bytes });
        Some(start)
    }

    /// Sets the young objects aside for the sweeper, or all objects.
    pub(super) fn begin_sweep(&mut self, is_major: bool) {
        self.retire_hole();
        if is_major {
            (self.holes, self.narrow_bytes) = ([None; _], 0);
            self.young.clear();
            move_all(&mut self.pages, &mut self.unswept_pages);
            move_all(&mut self.old_large, &mut self.unswept_large);
        }
        move_all(&mut self.young, &mut self.unswept_young);
        move_all(&mut self.young_large, &mut self.unswept_large);
    }

    /// Gives up a minor sweep, for a major one that begins at once.
    pub(crate) fn forget_unswept_young(&mut self) {
        self.unswept_young.clear();
    }

    #[inline]
    pub(crate) fn next_unswept(&mut self) -> Option<Unswept> {
        (self.unswept_large.pop().map(Unswept::Large))
            .or_else(|| self.unswept_young.pop().map(Unswept::Young))
            .or_else(|| self.unswept_pages.pop().map(|page| Unswept::Page(Span::of_page(page))))
    }

    pub(crate) fn keep_large(&mut self, large: Large) {
        self.old_large.push(large);
    }

    pub(crate) fn keep_page(&mut self, page: Span) {
        self.pages.extend(NonNull::new(page.start));
    }

    /// # Safety
    /// `page` must be from [`Unswept::Page`], and hold nothing that is alive or listed.
    pub(crate) unsafe fn free_page(page: Span, pool: &mut Pool) {
        // SAFETY: passed on from the caller.
        unsafe {
            system::poison(page.start, PAGE_BYTES);
            pool.give_back(NonNull::new_unchecked(page.start));
        }
    }

    /// Every object, while none awaits the sweeper and the cursor is in no hole.
    #[cfg(feature = "stress")]
    pub(crate) fn all(&self) -> impl Iterator<Item = Object> {
        assert!(self.unswept_pages.is_empty() && self.unswept_young.is_empty());
        assert!(self.unswept_large.is_empty() && self.room() == 0);
        let blocks = |mut span: Span| std::iter::from_fn(move || span.pop_block());
        let small = self.pages.iter().copied().map(Span::of_page).flat_map(blocks);
        let small = small.map(|(object, _)| object).filter(|object| object.tag() != Tag::Nil);
        small.chain(self.young_large.iter().chain(&self.old_large).map(Large::object))
    }
}

/// Moves the items of `from` to `to`, copying only those of the shorter list.
pub(crate) fn move_all<T>(from: &mut Vec<T>, to: &mut Vec<T>) {
    if to.len() < from.len() {
        mem::swap(from, to);
    }
    to.append(from);
}
