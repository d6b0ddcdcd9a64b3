//! Why a compilation failed.

use std::fmt;
use std::ops::Range;

use ciranda_bytecode::short_source;
use ciranda_lexer::{LexError, Lexer, Token};

use crate::tree::Position;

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
    /// The bytes of the offending token. For the end of the source it is empty.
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

/// A failure as the parser or the generator records it, before it is put into words.
pub(crate) enum Failure {
    /// The message quotes the first token after the position.
    Near(String, Position),
    /// The message takes only its line from that token.
    Plain(String, Position),
    Lexical(Box<LexError>),
    Stopped,
}

impl Failure {
    pub fn into_error(self, source: &[u8], chunk_name: &[u8]) -> CompileError {
        let (problem, place) = match self {
            Self::Near(problem, position) => (problem, Place::after(position, source)),
            Self::Plain(problem, position) => {
                (problem, Place { near: None, ..Place::after(position, source) })
            }
            Self::Lexical(error) => (
                error.problem.to_string(),
                Place { line: error.line, span: error.span, near: Some(error.near) },
            ),
            Self::Stopped => return CompileError::Stopped,
        };
        let mut message = short_source(chunk_name);
        message.extend_from_slice(format!(":{}: {problem}", place.line).as_bytes());
        if let Some(near) = place.near {
            message.extend_from_slice(b" near ");
            message.extend_from_slice(&near);
        }
        CompileError::Syntax(SyntaxError { message, line: place.line, span: place.span })
    }
}

/// The token that a message points at.
struct Place {
    line: u32,
    span: Range<usize>,
    near: Option<Vec<u8>>,
}

impl Place {
    /// Reads the token again, so that nobody has to keep the text of tokens for errors.
    fn after(position: Position, source: &[u8]) -> Self {
        let offset = position.offset as usize;
        let mut lexer = Lexer::new(&source[offset..]);
        let near = loop {
            match lexer.next_token() {
                Ok(Token::Comment) => {}
                Ok(token) => break lexer.near(token),
                Err(error) => break Some(error.near),
            }
        };
        let span = lexer.span();
        Self {
            line: position.line + (lexer.line() - 1),
            span: offset + span.start..offset + span.end,
            near,
        }
    }
}
