//! Memory from the system: the global allocator, and a way to drop the contents of unused pages.

use std::alloc::{self, Layout};
use std::ptr::NonNull;

use super::Colour;
use crate::value::Tag;

/// Every block is aligned to this, and every size in a page is a multiple of it.
pub(super) const ALIGNMENT: usize = 8;

pub(super) fn allocate(bytes: usize, alignment: usize) -> Option<NonNull<u8>> {
    assert!(bytes > 0);
    // SAFETY: the size is not zero.
    NonNull::new(unsafe { alloc::alloc(Layout::from_size_align(bytes, alignment).ok()?) })
}

/// # Safety
/// `block` must be from `allocate(bytes, alignment)`, and not be used again.
pub(super) unsafe fn free(block: *mut u8, bytes: usize, alignment: usize) {
    // SAFETY: this is the layout that it was allocated with.
    unsafe { alloc::dealloc(block, Layout::from_size_align_unchecked(bytes, alignment)) }
}

/// # Safety
/// `old` must be from `allocate(old_bytes, ALIGNMENT)`, and not be used again after success.
pub(super) unsafe fn grow(old: *mut u8, old_bytes: usize, bytes: usize) -> Option<NonNull<u8>> {
    Layout::from_size_align(bytes, ALIGNMENT).ok()?;
    let layout = Layout::from_size_align(old_bytes, ALIGNMENT).ok()?;
    // SAFETY: that is the block's layout, and the new size makes a valid one too.
    NonNull::new(unsafe { alloc::realloc(old, layout, bytes) })
}

/// Lets the system take back the memory behind a range, which stays ours to write to again.
///
/// # Safety
/// The range must be ours, and nothing may rely on its contents.
#[cfg_attr(not(all(target_os = "linux", not(miri))), expect(unused_variables))]
pub(super) unsafe fn discard(start: *mut u8, bytes: usize) {
    #[cfg(all(target_os = "linux", not(miri)))]
    // SAFETY: passed on from the caller. `madvise` rounds a length up, so only whole pages of the
    // system are named. If it fails, the memory merely stays resident.
    unsafe {
        let page = libc::sysconf(libc::_SC_PAGESIZE) as usize;
        let skipped = start.addr().next_multiple_of(page) - start.addr();
        let length = bytes.saturating_sub(skipped) / page * page;
        libc::madvise(start.wrapping_add(skipped).cast(), length, libc::MADV_DONTNEED);
    }
}

/// Has the system back a range with memory now, which is quicker than a fault for each of its pages.
#[cfg_attr(not(all(target_os = "linux", not(miri))), expect(unused_variables))]
pub(super) fn populate(start: NonNull<u8>, bytes: usize) {
    #[cfg(all(target_os = "linux", not(miri)))]
    // SAFETY: it changes the contents of no memory. If it fails, the pages come when they are used.
    unsafe {
        libc::madvise(start.as_ptr().cast(), bytes, libc::MADV_POPULATE_WRITE);
    }
}

/// Has the processor start to load the memory at `address`, which need not be valid.
#[inline(always)]
#[cfg_attr(not(target_arch = "x86_64"), expect(unused_variables))]
pub(crate) fn prefetch<T>(address: *const T) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every such processor has the instruction, which never faults.
    unsafe {
        use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
        _mm_prefetch::<_MM_HINT_T0>(address.cast());
    }
}

/// In a debug or stress build, fills freed memory with junk, so that using it does not go unnoticed.
///
/// # Safety
/// `block` must have `bytes` bytes, and be unused.
#[inline(always)]
pub(super) unsafe fn poison(block: *mut u8, bytes: usize) {
    /// A stale slot then holds a table, at an address that no process has.
    const JUNK: u8 = Tag::Table as u8;
    const { assert!(JUNK & Colour::CONDEMNED != 0) };
    if cfg!(any(debug_assertions, feature = "stress")) {
        // SAFETY: passed on from the caller.
        unsafe { block.write_bytes(JUNK, bytes) }
    }
}
