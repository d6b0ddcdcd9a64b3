//! What the debug library, error messages and tools ask of frames, functions and the heap.

mod frames;
mod heap_walk;
mod levels;
mod traceback;
mod variables;

pub use frames::FrameInfo;
pub use heap_walk::{HeapObject, Reference};
pub use levels::Level;
pub use traceback::{TraceFrame, Traceback};
