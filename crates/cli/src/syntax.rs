//! Questions about Lua's syntax, for the REPL and for error reports.

use std::ops::Range;

use ciranda::Value;
use ciranda::syntax::{self, SyntaxError, TokenKind};

/// What is wrong with `source`, if anything.
pub fn syntax_error(source: &[u8]) -> Option<SyntaxError> {
    syntax::check(source).err()
}

/// Whether the token at `span` is one that a field's or a method's name follows.
pub fn is_selector(source: &[u8], span: &Range<usize>) -> bool {
    matches!(&source[span.clone()], b"." | b":")
}

/// The text of a key that can be written after a dot.
pub fn as_name(key: &Value) -> Option<String> {
    let Value::String(text) = key else { return None };
    let is_name = syntax::tokens(text).next() == Some((TokenKind::Name, 0..text.len()));
    is_name.then(|| text.to_string())
}
