//! Compiles Lua source to portable bytecode. It knows nothing of the heap.
//!
//! The parser resolves names, folds constants and builds a syntax tree. As soon as a function
//! ends, the generator turns its tree into a prototype and the tree's memory is used again.
//! The constant entries of a data file skip the tree, and are packed straight from their tokens.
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

use std::sync::Arc;

use ciranda_bytecode::{Chunk, Prototype};
pub use error::{CompileError, SyntaxError};
pub use options::{EXPORT_UPVALUE, Monitor, Options, ReplLocal};

/// Compiles `source`. The caller has already removed any byte order mark or `#` line.
pub fn compile(
    source: &[u8],
    chunk_name: &[u8],
    options: Options<'_>,
) -> Result<Chunk, CompileError> {
    let main = Compiler::default().compile(source, chunk_name, options)?;
    Ok(Chunk { source: Some(chunk_name.into()), main })
}

/// Compiles one chunk after another. For a small chunk that is much quicker than [`compile`], since
/// it keeps its buffers. They stay small.
#[derive(Default)]
pub struct Compiler(Option<parser::Leftovers>);

impl Compiler {
    /// As [`compile`], but gives only the main function. `chunk_name` is for messages.
    pub fn compile(
        &mut self,
        source: &[u8],
        chunk_name: &[u8],
        options: Options<'_>,
    ) -> Result<Arc<Prototype>, CompileError> {
        parser::parse_chunk(source, options, &mut self.0)
            .map_err(|failure| failure.into_error(source, chunk_name))
    }
}
