//! Turns Lua source, which is any bytes, into tokens.
//!
//! Internal to Ciranda: its interface may change in any release.

#![forbid(unsafe_code)]

mod error;
mod lexer;
mod names;
mod strings;
mod text;
mod token;

pub use error::{LexError, Problem};
pub use lexer::{Lexer, tokens};
pub use names::{Name, Names};
pub use text::{lines, push_utf8};
pub use token::Token;
