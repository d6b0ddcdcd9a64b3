//! Compiles Lua source to portable bytecode.
//!
//! Internal to Ciranda: its interface may change in any release.

#![forbid(unsafe_code)]

mod error;
mod options;

use ciranda_bytecode::Chunk;
pub use error::{CompileError, SyntaxError};
pub use options::{EXPORT_UPVALUE, Options, ReplLocal};

/// Compiles `source`. The caller has already removed any byte order mark or `#` line.
pub fn compile(
    _source: &[u8],
    _chunk_name: &[u8],
    _options: Options<'_>,
) -> Result<Chunk, CompileError> {
    unimplemented!("the parser and the code generator come next")
}
