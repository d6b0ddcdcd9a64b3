//! What the debug library and error messages ask of frames and functions.

mod frames;
mod traceback;
mod variables;

pub use frames::FrameInfo;
pub use traceback::{TraceFrame, Traceback};
