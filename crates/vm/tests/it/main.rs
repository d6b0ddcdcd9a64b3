//! The VM through its own interface, with no compiler and no library.

mod heap;
mod layout;
#[cfg(all(debug_assertions, not(feature = "stress")))]
mod rooting;
mod sharing;
