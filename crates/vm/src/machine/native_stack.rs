//! Whether the OS thread's own stack has room for one more call into the VM.

use crate::Vm;
use crate::limits::{MAX_NATIVE_DEPTH, SHALLOW_HOST_NESTING};

/// Calls up to this depth are made without a look at the stack.
const UNCHECKED_NESTING: u16 = 2;
/// What must be left for a call up to [`SHALLOW_HOST_NESTING`], which even a small stack allows.
/// Unoptimised code needs more for the call itself, and to compile deeply nested source in it.
const SHALLOW_RESERVE: usize = if cfg!(debug_assertions) { 96 << 10 } else { 32 << 10 };
/// What must be left for a deeper one: enough for anything that a script can do in it.
const DEEP_RESERVE: usize = 256 << 10;

thread_local! {
    static BOUNDS: Option<(usize, usize)> = bounds();
}

impl Vm {
    /// Whether the native stack has room for another call or task.
    #[inline(always)]
    pub fn can_nest(&self) -> bool {
        self.entry.nesting < UNCHECKED_NESTING || has_room(self.entry.nesting)
    }
}

#[inline(never)]
fn has_room(nesting: u16) -> bool {
    match (nesting < SHALLOW_HOST_NESTING, bytes_left()) {
        (true, left) => left.is_none_or(|left| left >= SHALLOW_RESERVE),
        (false, left) => {
            nesting < MAX_NATIVE_DEPTH && left.is_some_and(|left| left >= DEEP_RESERVE)
        }
    }
}

/// The bytes of native stack that this OS thread has left.
/// `None` if the system does not say, or the host has switched to a stack of its own.
pub fn bytes_left() -> Option<usize> {
    let (lowest, size) = BOUNDS.try_with(|&bounds| bounds).ok()??;
    (&raw const size).addr().checked_sub(lowest).filter(|&left| left <= size)
}

/// The lowest address of this thread's stack, and its size.
#[cfg(all(any(target_os = "linux", target_os = "android"), not(miri)))]
fn bounds() -> Option<(usize, usize)> {
    let mut attributes = std::mem::MaybeUninit::uninit();
    let (mut lowest, mut size) = (std::ptr::null_mut(), 0);
    // SAFETY: the first call initialises the attributes, which are read and destroyed only if it has.
    unsafe {
        if libc::pthread_getattr_np(libc::pthread_self(), attributes.as_mut_ptr()) != 0 {
            return None;
        }
        let status = libc::pthread_attr_getstack(attributes.as_ptr(), &mut lowest, &mut size);
        libc::pthread_attr_destroy(attributes.as_mut_ptr());
        (status == 0).then_some((lowest.addr(), size))
    }
}

#[cfg(all(target_vendor = "apple", not(miri)))]
fn bounds() -> Option<(usize, usize)> {
    // SAFETY: both only read the record of the calling thread.
    let (highest, size) = unsafe {
        let thread = libc::pthread_self();
        (libc::pthread_get_stackaddr_np(thread), libc::pthread_get_stacksize_np(thread))
    };
    Some((highest.addr().checked_sub(size)?, size))
}

#[cfg(any(miri, not(any(target_os = "linux", target_os = "android", target_vendor = "apple"))))]
fn bounds() -> Option<(usize, usize)> {
    None
}
