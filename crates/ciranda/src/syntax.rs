//! Questions about Lua source that need no state, for editors, REPLs and error reports.
//!
//! ```
//! use ciranda::syntax::{self, TokenKind};
//!
//! assert_eq!(syntax::tokens(b"if x").next(), Some((TokenKind::Keyword, 0..2)));
//! assert!(syntax::check(b"if x then").unwrap_err().is_incomplete());
//! ```

use std::fmt;
use std::ops::Range;

use ciranda_compiler::{CompileError, Options};
use ciranda_lexer::Token;

/// What a token is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum TokenKind {
    /// A reserved word, such as `end` or `nil`.
    Keyword,
    /// An identifier.
    Name,
    /// A numeral.
    Number,
    /// A string in quotes or in long brackets.
    String,
    /// A short or a long comment.
    Comment,
    /// An operator or a punctuation mark.
    Symbol,
    /// A byte that starts no token.
    Unknown,
}

/// The tokens of `source`, each with its bytes. They go on past a malformed one.
pub fn tokens(source: &[u8]) -> impl Iterator<Item = (TokenKind, Range<usize>)> {
    let kind = |token: Token| match token {
        Token::Name => TokenKind::Name,
        Token::Number => TokenKind::Number,
        Token::String => TokenKind::String,
        Token::Comment => TokenKind::Comment,
        Token::Unknown => TokenKind::Unknown,
        _ if token.is_keyword() => TokenKind::Keyword,
        _ => TokenKind::Symbol,
    };
    ciranda_lexer::tokens(source).map(move |(token, span)| (kind(token), span))
}

/// The lines of `source` as messages number them, each without its end.
pub fn lines(source: &[u8]) -> impl Iterator<Item = Range<usize>> {
    ciranda_lexer::lines(source)
}

/// A fault in source text.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct SyntaxError {
    /// What `load` returns: `chunkname:line: problem near 'token'`.
    pub message: Vec<u8>,
    /// The line that the message names.
    pub line: u32,
    /// The bytes of the offending token. For the end of the source it is empty.
    pub span: Range<usize>,
    is_incomplete: bool,
}

impl SyntaxError {
    pub(crate) fn new(error: ciranda_compiler::SyntaxError) -> Self {
        let is_incomplete = error.is_incomplete();
        Self { message: error.message, line: error.line, span: error.span, is_incomplete }
    }

    /// Whether the source ended too soon, so that more lines could mend it.
    pub fn is_incomplete(&self) -> bool {
        self.is_incomplete
    }
}

impl fmt::Display for SyntaxError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&String::from_utf8_lossy(&self.message))
    }
}

impl std::error::Error for SyntaxError {}

/// Compiles `source` only to see whether it can be. No state's limits apply.
pub fn check(source: &[u8]) -> Result<(), SyntaxError> {
    match ciranda_compiler::compile(source, b"=?", Options::default()) {
        Err(CompileError::Syntax(error)) => Err(SyntaxError::new(error)),
        _ => Ok(()),
    }
}

/// The chunk in a file's contents: what follows any byte order mark, and any first line that starts
/// with `#`.
pub fn chunk_of_file(contents: &[u8]) -> &[u8] {
    ciranda_stdlib::file_chunk(contents)
}

/// Whether `chunk` starts as a binary one does.
pub fn is_binary(chunk: &[u8]) -> bool {
    ciranda_bytecode::chunk::is_binary(chunk)
}

/// What messages call the chunk that Lua's `load` knows as `name`, such as `@main.lua`.
pub fn short_name(name: &[u8]) -> Vec<u8> {
    ciranda_bytecode::short_source(name)
}
