//! Compiles Lua source to portable bytecode. It knows nothing of the heap.
//!
//! The parser resolves names, folds constants and builds a syntax tree. As soon as a function
//! ends, the generator turns its tree into a prototype and the tree's memory is used again.
//!
//! Internal to Ciranda: its interface may change in any release.

#![forbid(unsafe_code)]

mod error;
mod generator;
pub mod limits;
mod options;
mod parser;
mod strings;
mod tree;

use ciranda_bytecode::Chunk;
pub use error::{CompileError, SyntaxError};
pub use options::{EXPORT_UPVALUE, Monitor, Options, ReplLocal};

/// Compiles `source`. The caller has already removed any byte order mark or `#` line.
pub fn compile(
    source: &[u8],
    chunk_name: &[u8],
    options: Options<'_>,
) -> Result<Chunk, CompileError> {
    match parser::parse_chunk(source, options) {
        Ok(main) => Ok(Chunk { source: Some(chunk_name.into()), main }),
        Err(failure) => Err(failure.into_error(source, chunk_name)),
    }
}
