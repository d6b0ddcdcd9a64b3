//! Questions about Lua's syntax, for the REPL and for error reports.

use ciranda_compiler::{CompileError, SyntaxError};
use ciranda_lexer::{Token, tokens};
use ciranda_vm::Value;

/// What is wrong with `source`, if anything.
pub fn syntax_error(source: &[u8]) -> Option<SyntaxError> {
    match ciranda_compiler::compile(source, b"=?", ciranda_compiler::Options::default()) {
        Err(CompileError::Syntax(error)) => Some(error),
        _ => None,
    }
}

/// The text of a key that can be written after a dot.
pub fn as_name(key: Value) -> Option<String> {
    let text = key.as_str()?;
    let is_name = tokens(text.as_bytes()).next() == Some((Token::Name, 0..text.len()));
    is_name.then(|| String::from_utf8_lossy(text.as_bytes()).into_owned())
}
