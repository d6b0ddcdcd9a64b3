//! The playground's half in Rust: an ordinary host of `ciranda` that runs one script a slice at a
//! time, and keeps a journal of what it did. The page is in `web/`.

#![forbid(unsafe_code)]

mod bindings;
mod journal;
mod local_storage;
mod run;
mod storage;

pub use journal::Event;
pub use run::{Run, Status};
pub use storage::Storage;
