//! The memory of one VM: allocation, exact accounting and the limit.
//!
//! 1. Allocation never collects. Past the limit it fails, and the caller finds a safe point.
//! 2. Objects are freed by the collector; buffers are freed by the object that owns them.

mod hashing;
mod header;
mod pages;

use std::ptr::NonNull;

pub(crate) use hashing::widen;
pub(crate) use header::{Flags, Gc, Header, Object, handle};
pub(crate) use pages::{Pages, SizeClass};

use crate::collector::Collector;
#[cfg(feature = "stress")]
use crate::collector::stress::Stressor;
use crate::limits::MEMORY_OVERDRAFT;
use crate::object::Strings;
use crate::table::Shapes;
use crate::value::Tag;
use crate::{Error, Result};

/// Everything that the objects of one VM share.
#[repr(C)]
pub(crate) struct Heap {
    /// Bytes that may still be allocated before the collector is due. Negative once it is.
    allowance: isize,
    /// Counts the changes to tables that cached `__index` chains pass through.
    pub(crate) chain_epoch: u64,
    pub(crate) collector: Collector,
    pub(crate) pages: Pages,
    pub(crate) shapes: Shapes,
    pub(crate) strings: Strings,
    hasher: foldhash::fast::RandomState,
    /// The bytes in use at which the allowance is zero.
    threshold: isize,
    limit: Option<usize>,
    #[cfg(feature = "stress")]
    pub(crate) stressor: Stressor,
}

impl Heap {
    pub(crate) fn new() -> Heap {
        Heap {
            allowance: 0,
            chain_epoch: 1,
            collector: Collector::new(),
            pages: Pages::new(),
            shapes: Shapes::new(),
            strings: Strings::new(),
            hasher: foldhash::fast::RandomState::default(),
            threshold: 0,
            limit: None,
            #[cfg(feature = "stress")]
            stressor: Stressor::new(),
        }
    }

    #[inline]
    pub(crate) fn used(&self) -> usize {
        (self.threshold - self.allowance) as usize
    }

    pub(crate) fn limit(&self) -> Option<usize> {
        self.limit
    }

    pub(crate) fn set_limit(&mut self, limit: Option<usize>) {
        self.limit = limit.map(|bytes| bytes.min(isize::MAX as usize / 2));
        self.allow(0);
    }

    #[inline(always)]
    pub(crate) fn is_collection_due(&self) -> bool {
        self.allowance < 0
    }

    /// Bytes allocated since the collector fell due.
    pub(crate) fn debt(&self) -> usize {
        self.allowance.min(0).unsigned_abs()
    }

    /// Makes the collector due after `bytes` more, or sooner under a limit.
    pub(crate) fn allow(&mut self, bytes: usize) {
        let used = self.used();
        // Half of the overdraft stays in hand, so that garbage cannot refuse a small request.
        let room = self.limit.map_or(isize::MAX as usize / 2, |limit| {
            let ceiling = limit + MEMORY_OVERDRAFT;
            limit.max(used + MEMORY_OVERDRAFT / 2).min(ceiling)
        });
        self.threshold = used.saturating_add(bytes).min(room) as isize;
        self.allowance = self.threshold - used as isize;
    }

    /// Makes the collector due, however much is freed before its next step.
    pub(crate) fn demand_collection(&mut self) {
        self.allowance -= std::mem::take(&mut self.threshold);
    }

    /// Fails if `bytes` more would pass the limit.
    #[inline]
    pub(crate) fn check_room(&self, bytes: usize) -> Result<()> {
        #[cfg(feature = "stress")]
        if self.stressor.refuses_allocation() {
            return Err(Error::memory());
        }
        let ceiling = self.limit.map_or(isize::MAX as usize / 2, |limit| limit + MEMORY_OVERDRAFT);
        if self.used().saturating_add(bytes) > ceiling { Err(Error::memory()) } else { Ok(()) }
    }

    /// Whether a stress build wants every allocation to go through [`Heap::check_room`].
    #[inline(always)]
    fn checks_every_allocation(&self) -> bool {
        #[cfg(feature = "stress")]
        return self.stressor.is_counting_allocations();
        #[cfg(not(feature = "stress"))]
        false
    }

    /// Counts `bytes` as in use, within the limit.
    #[inline]
    pub(crate) fn charge(&mut self, bytes: usize) -> Result<()> {
        if bytes > self.allowance.max(0) as usize || self.checks_every_allocation() {
            self.check_room(bytes)?;
        }
        self.charge_unchecked(bytes);
        Ok(())
    }

    /// Counts `bytes` of bookkeeping that is bounded by what the limit already allowed.
    #[inline(always)]
    pub(crate) fn charge_unchecked(&mut self, bytes: usize) {
        self.allowance -= bytes as isize;
    }

    #[inline(always)]
    pub(crate) fn refund(&mut self, bytes: usize) {
        self.allowance += bytes as isize;
    }

    /// A block for an object, if one is at hand and the collector is not due.
    #[inline(always)]
    pub(crate) fn try_object_block(&mut self, class: SizeClass) -> Option<NonNull<u8>> {
        let left = self.allowance - class.bytes() as isize;
        if left < 0 || self.checks_every_allocation() {
            return None;
        }
        let block = self.pages.pop_object(class)?;
        self.allowance = left;
        Some(block)
    }

    /// A block of `size` bytes. The caller must write an object there before anything else.
    #[inline]
    pub(crate) fn object_block(&mut self, size: usize) -> Result<NonNull<u8>> {
        match SizeClass::of(size).and_then(|class| self.try_object_block(class)) {
            Some(block) => Ok(block),
            None => self.allocate_slowly(size, Pages::allocate_object),
        }
    }

    /// A buffer of `size` bytes, which is not zero.
    #[inline]
    pub(crate) fn buffer(&mut self, size: usize) -> Result<NonNull<u8>> {
        if let Some(class) = SizeClass::of(size)
            && self.allowance >= class.bytes() as isize
            && !self.checks_every_allocation()
            && let Some(block) = self.pages.pop_buffer(class)
        {
            self.charge_unchecked(class.bytes());
            return Ok(block);
        }
        self.allocate_slowly(size, Pages::allocate_buffer)
    }

    #[inline(never)]
    fn allocate_slowly(
        &mut self,
        size: usize,
        allocate: impl FnOnce(&mut Pages, usize) -> Option<NonNull<u8>>,
    ) -> Result<NonNull<u8>> {
        let bytes = SizeClass::round(size);
        self.check_room(bytes)?;
        let block = allocate(&mut self.pages, size).ok_or_else(Error::memory)?;
        self.charge_unchecked(bytes);
        Ok(block)
    }

    /// Moves a buffer's contents to a larger one. On failure the old one is untouched.
    ///
    /// # Safety
    /// `old` must be a buffer of this heap, of `old_size` bytes, which is not used again.
    pub(crate) unsafe fn grow_buffer(
        &mut self,
        old: *mut u8,
        old_size: usize,
        size: usize,
    ) -> Result<NonNull<u8>> {
        if SizeClass::of(old_size).is_none() {
            self.check_room(size - old_size)?;
            // SAFETY: by the caller's promise, and a buffer with no class is a large one.
            let new =
                unsafe { Pages::grow_large(old, old_size, size) }.ok_or_else(Error::memory)?;
            self.charge_unchecked(size - old_size);
            return Ok(new);
        }
        let new = self.buffer(size)?;
        // SAFETY: both buffers hold `old_size` bytes, and the caller gives the old one up.
        unsafe {
            new.as_ptr().copy_from_nonoverlapping(old, old_size);
            self.free_buffer(old, old_size);
        }
        Ok(new)
    }

    /// # Safety
    /// `buffer` must be a buffer of this heap, of `size` bytes, which is not used again.
    #[inline]
    pub(crate) unsafe fn free_buffer(&mut self, buffer: *mut u8, size: usize) {
        self.refund(SizeClass::round(size));
        // SAFETY: passed on from the caller.
        unsafe { self.pages.free_buffer(buffer, size) }
    }

    /// The header of an object made now.
    #[inline(always)]
    pub(crate) fn header(&self, tag: Tag, detail: u8) -> Header {
        Header::new(tag, self.collector.birth_colour(), detail)
    }
}
