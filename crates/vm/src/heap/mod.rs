//! The memory of one VM: allocation, exact accounting and the limit.
//!
//! 1. Allocation never collects. Past the limit it fails, and the caller finds a safe point.
//! 2. Objects are freed by the collector; buffers are freed by the object that owns them.
//! 3. The limit is on the bytes in use. It also bounds the bytes held, which include the gaps
//!    between those, so that no pattern of survivors takes the heap far beyond it.

mod buffers;
mod hashing;
mod header;
mod objects;
mod pool;
mod system;

use std::ptr::NonNull;

use buffers::{BufferClass, Buffers};
pub(crate) use hashing::widen;
pub(crate) use header::{Colour, Flags, Gc, Header, Object, handle};
pub(crate) use objects::{Objects, SizeClass, Span, Unswept, move_all};
use pool::{PAGE_BYTES, Pool};
use system::ALIGNMENT;
pub(crate) use system::prefetch;

use crate::collector::Collector;
#[cfg(feature = "stress")]
use crate::collector::stress::Stressor;
use crate::limits::{MEMORY_OVERDRAFT, most_held_bytes};
use crate::object::Strings;
use crate::table::Shapes;
use crate::tier::Units;
use crate::value::Tag;
use crate::{Error, Result};

/// What stands in for the limit when there is none. Sums of a few such sizes cannot overflow.
const NO_LIMIT: usize = isize::MAX as usize / 2;

/// Says whether a heap may occupy so many bytes. It stands for the allocator of a C host.
pub(crate) type Quota = Box<dyn Fn(usize) -> bool>;

/// Everything that the objects of one VM share.
#[repr(C)]
pub(crate) struct Heap {
    /// Counts the changes to tables that cached `__index` chains pass through.
    pub(crate) chain_epoch: u64,
    pub(crate) objects: Objects,
    pub(crate) collector: Collector,
    buffers: Buffers,
    pub(crate) shapes: Shapes,
    pub(crate) strings: Strings,
    pub(crate) units: Units,
    hasher: foldhash::fast::RandomState,
    limit: Option<usize>,
    pub(crate) quota: Option<Quota>,
    /// The bytes in use that are not in pages.
    unpaged_bytes: usize,
    #[cfg(feature = "stress")]
    pub(crate) stressor: Stressor,
    pub(crate) pool: Pool,
}

impl Heap {
    pub(crate) fn new() -> Heap {
        Heap {
            chain_epoch: 1,
            objects: Objects::new(),
            collector: Collector::new(),
            buffers: Buffers::new(),
            shapes: Shapes::new(),
            strings: Strings::new(),
            units: Units::default(),
            hasher: foldhash::fast::RandomState::default(),
            limit: None,
            quota: None,
            unpaged_bytes: 0,
            #[cfg(feature = "stress")]
            stressor: Stressor::new(),
            pool: Pool::default(),
        }
    }

    #[inline]
    pub(crate) fn used(&self) -> usize {
        (self.collector.threshold - self.collector.allowance) as usize - self.objects.reserved()
    }

    /// The bytes in use, and the gaps in the pages that they are in.
    pub(crate) fn occupied(&self) -> usize {
        self.pool.bytes_in_use() + self.unpaged_bytes
    }

    pub(crate) fn unpaged_bytes(&self) -> usize {
        self.unpaged_bytes
    }

    /// The bytes that the system has given it and not got back.
    pub(crate) fn held(&self) -> usize {
        self.occupied() + self.pool.idle_bytes()
    }

    pub(crate) fn limit(&self) -> Option<usize> {
        self.limit
    }

    pub(crate) fn set_limit(&mut self, limit: Option<usize>) {
        self.limit = limit.map(|bytes| bytes.min(NO_LIMIT));
        if limit.is_some() {
            self.allow(0);
        }
    }

    /// Does `work`, which allocates a bounded amount, as if there were no limit.
    pub(crate) fn without_limit<T>(&mut self, work: impl FnOnce(&mut Heap) -> T) -> T {
        let limit = self.limit.take();
        let result = work(self);
        self.limit = limit;
        result
    }

    /// As [`Heap::without_limit`], for less than a page, when the system has refused that.
    pub(crate) fn with_spare_page<T>(&mut self, work: impl FnOnce(&mut Heap) -> T) -> T {
        self.pool.release_spare();
        #[cfg(feature = "stress")]
        let refusals = self.stressor.allocations_to_refuse.take();
        let result = self.without_limit(work);
        #[cfg(feature = "stress")]
        self.stressor.allocations_to_refuse.set(refusals);
        result
    }

    /// Sets a page aside for [`Heap::with_spare_page`], and returns whether there is one.
    pub(crate) fn keep_spare_page(&mut self) -> bool {
        let may_grow = self.may_hold(PAGE_BYTES);
        let pool = &mut self.pool;
        pool.spare = pool
            .spare
            .or_else(|| pool.take_resident())
            .or_else(|| may_grow.then(|| pool.take_fresh())?);
        pool.spare.is_some()
    }

    /// It may be true a little early, until [`Heap::return_reserve`].
    #[inline(always)]
    pub(crate) fn is_collection_due(&self) -> bool {
        self.collector.allowance < 0
    }

    /// Gives the allowance back the bytes that were set aside for small objects and not used.
    #[inline]
    pub(crate) fn return_reserve(&mut self) {
        self.collector.allowance += self.objects.reserved() as isize;
        self.objects.reserve(0);
    }

    /// Bytes allocated since the collector fell due.
    pub(crate) fn debt(&self) -> usize {
        self.collector.allowance.min(0).unsigned_abs()
    }

    /// Makes the collector due after `bytes` more, or sooner under a limit.
    pub(crate) fn allow(&mut self, bytes: usize) {
        self.return_reserve();
        let used = self.used();
        // Half of the overdraft stays in hand, so that garbage cannot refuse a small request.
        let room = self.limit.map_or(NO_LIMIT, |limit| {
            let ceiling = limit + MEMORY_OVERDRAFT;
            limit.max(used + MEMORY_OVERDRAFT / 2).min(ceiling)
        });
        self.collector.threshold = used.saturating_add(bytes).min(room) as isize;
        self.collector.allowance = self.collector.threshold - used as isize;
    }

    /// Makes the collector due, however much is freed before its next step.
    pub(crate) fn demand_collection(&mut self) {
        self.return_reserve();
        self.collector.hasten(self.collector.threshold.max(0) as usize);
    }

    /// Fails if `bytes` more, outside the pages, would pass the limit.
    #[inline]
    pub(crate) fn check_room(&self, bytes: usize) -> Result<()> {
        self.check_use(bytes)?;
        // The bytes asked about may be about to go in a gap, which small ones nearly always can.
        if bytes <= PAGE_BYTES || self.may_hold(bytes) { Ok(()) } else { Err(Error::memory()) }
    }

    #[inline]
    fn check_use(&self, bytes: usize) -> Result<()> {
        #[cfg(feature = "stress")]
        if self.stressor.refuses_allocation() {
            return Err(Error::memory());
        }
        let ceiling = self.limit.map_or(NO_LIMIT, |limit| limit + MEMORY_OVERDRAFT);
        if self.used().saturating_add(bytes) > ceiling { Err(Error::memory()) } else { Ok(()) }
    }

    /// Whether it may take `bytes` more from the system (rule 3).
    #[inline]
    pub(crate) fn may_hold(&self, bytes: usize) -> bool {
        self.limit.is_none_or(|limit| self.held() + bytes <= most_held_bytes(limit))
            && self.quota.as_ref().is_none_or(|quota| quota(self.occupied() + bytes))
    }

    /// Whether a stress build wants every allocation to go through [`Heap::check_use`].
    #[inline(always)]
    fn checks_every_allocation(&self) -> bool {
        #[cfg(feature = "stress")]
        return self.stressor.is_counting_allocations();
        #[cfg(not(feature = "stress"))]
        false
    }

    /// Counts `bytes` outside the pages as in use, within the limit.
    #[inline]
    pub(crate) fn charge(&mut self, bytes: usize) -> Result<()> {
        self.check_use(bytes)?;
        if !self.may_hold(bytes) {
            return Err(Error::memory());
        }
        self.charge_unchecked(bytes);
        Ok(())
    }

    /// Counts `bytes` of bookkeeping that is bounded by what the limit already allowed.
    #[inline(always)]
    pub(crate) fn charge_unchecked(&mut self, bytes: usize) {
        self.collector.allowance -= bytes as isize;
        self.unpaged_bytes += bytes;
    }

    /// Takes back bytes that were charged.
    #[inline(always)]
    pub(crate) fn refund(&mut self, bytes: usize) {
        self.collector.allowance += bytes as isize;
        self.unpaged_bytes -= bytes;
    }

    /// Takes back the bytes of blocks in pages.
    #[inline(always)]
    pub(crate) fn refund_blocks(&mut self, bytes: usize) {
        self.collector.allowance += bytes as isize;
    }

    /// A block for an object, if one is at hand and paid for.
    #[inline(always)]
    pub(crate) fn try_object_block(&mut self, class: SizeClass) -> Option<NonNull<u8>> {
        if self.checks_every_allocation() { None } else { self.objects.bump(class) }
    }

    /// A block of `size` bytes. The caller must write an object of that size there at once.
    #[inline]
    pub(crate) fn object_block(&mut self, size: usize) -> Result<NonNull<u8>> {
        let block = match SizeClass::of(size).map(|class| (class, self.try_object_block(class))) {
            Some((_, Some(block))) => block,
            Some((class, None)) => self.reserve_and_bump(class)?,
            None => self.allocate_large(size, |heap| heap.objects.allocate_large(size))?,
        };
        // SAFETY: the caller writes an object there before the next safe point reads it.
        self.collector.note_held(Some(unsafe { Gc::new(block.as_ptr().cast()) }));
        Ok(block)
    }

    #[inline(never)]
    fn reserve_and_bump(&mut self, class: SizeClass) -> Result<NonNull<u8>> {
        self.check_use(class.bytes())?;
        self.return_reserve();
        if self.objects.room() < class.bytes() {
            let may_grow = self.may_hold(PAGE_BYTES);
            self.objects.refill(class, &mut self.pool, may_grow).ok_or_else(Error::memory)?;
        }
        // The other half of the allowance is left for buffers.
        let wanted = class.bytes() + self.collector.allowance.max(0) as usize / 2;
        self.collector.allowance -= self.objects.reserve(wanted) as isize;
        self.objects.bump(class).ok_or_else(Error::memory)
    }

    #[inline(never)]
    fn allocate_large(
        &mut self,
        bytes: usize,
        allocate: impl FnOnce(&mut Heap) -> Option<NonNull<u8>>,
    ) -> Result<NonNull<u8>> {
        self.charge(bytes)?;
        allocate(self).ok_or_else(|| {
            self.refund(bytes);
            Error::memory()
        })
    }

    /// A buffer of `size` bytes, which is not zero.
    #[inline]
    pub(crate) fn buffer(&mut self, size: usize) -> Result<NonNull<u8>> {
        let Some(class) = BufferClass::of(size) else {
            return self.allocate_large(size, |_| system::allocate(size, ALIGNMENT));
        };
        if self.collector.allowance >= class.bytes() as isize
            && !self.checks_every_allocation()
            && let Some(buffer) = self.buffers.pop(class)
        {
            self.collector.allowance -= class.bytes() as isize;
            return Ok(buffer);
        }
        self.allocate_buffer(class)
    }

    #[inline(never)]
    fn allocate_buffer(&mut self, class: BufferClass) -> Result<NonNull<u8>> {
        self.check_use(class.bytes())?;
        let may_grow = self.may_hold(PAGE_BYTES);
        let buffer =
            self.buffers.allocate(class, &mut self.pool, may_grow).ok_or_else(Error::memory)?;
        self.collector.allowance -= class.bytes() as isize;
        Ok(buffer)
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
        if BufferClass::of(old_size).is_none() {
            // SAFETY: by the caller's promise, and a buffer with no class is from the system.
            let grow = |_: &mut Heap| unsafe { system::grow(old, old_size, size) };
            return self.allocate_large(size - old_size, grow);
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
        // SAFETY: passed on from the caller, and the size says where the buffer came from.
        unsafe {
            if let Some(class) = BufferClass::of(size) {
                self.refund_blocks(class.bytes());
                self.buffers.free(buffer, class, &mut self.pool);
            } else {
                self.refund(size);
                system::poison(buffer, size);
                system::free(buffer, size, ALIGNMENT);
            }
        }
    }

    /// Sets the young objects aside for the sweeper, or all objects.
    pub(crate) fn begin_sweep(&mut self, is_major: bool) {
        self.return_reserve();
        self.objects.begin_sweep(is_major);
    }

    /// Must come before [`Objects::all`].
    #[cfg(feature = "stress")]
    pub(crate) fn prepare_walk(&mut self) {
        self.return_reserve();
        self.objects.retire_hole();
    }

    /// The header of an object made now.
    #[inline(always)]
    pub(crate) fn header(&self, tag: Tag, detail: u8) -> Header {
        Header::new(tag, detail)
    }
}
