//! Why a compilation failed.

use std::fmt;
use std::ops::Range;

/// Why [`compile`](crate::compile) gave no chunk.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum CompileError {
    /// The source is not valid Lua, or is past a limit.
    Syntax(SyntaxError),
    /// The monitor returned false.
    Stopped,
}

/// A fault in the source.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SyntaxError {
    /// What `load` returns: `chunkname:line: problem near 'token'`.
    pub message: Vec<u8>,
    /// The line that the message names.
    pub line: u32,
    /// The bytes of the offending token, empty at the end of the source.
    pub span: Range<usize>,
}

impl SyntaxError {
    /// Whether the source ended too soon, so that more lines could mend it.
    pub fn is_incomplete(&self) -> bool {
        self.message.ends_with(b"near <eof>")
    }
}

impl fmt::Display for CompileError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Syntax(error) => f.write_str(&String::from_utf8_lossy(&error.message)),
            Self::Stopped => f.write_str("compilation was stopped"),
        }
    }
}

impl std::error::Error for CompileError {}
