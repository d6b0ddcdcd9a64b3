//! Decides what typed text is: an expression, statements, unfinished, or several entries.

use ciranda::syntax::{TokenKind, tokens};

use crate::syntax::syntax_error;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Form {
    Expression,
    Statements,
    Unfinished,
    Invalid,
}

/// What is compiled and run in one go.
pub struct Entry {
    text: Vec<u8>,
    form: Form,
}

impl Entry {
    pub fn new(text: &[u8]) -> Self {
        // Earlier versions of Lua needed the `=` to show a value.
        let text = text.strip_prefix(b"=").map_or_else(|| text.to_vec(), returning);
        let last = tokens(&text).filter(|(token, _)| *token != TokenKind::Comment).last();
        let as_expression = syntax_error(&returning(&text));
        let form = if as_expression.is_none() && last.is_none_or(|(_, span)| text[span] != *b";") {
            Form::Expression
        } else {
            match syntax_error(&text) {
                None => Form::Statements,
                Some(error) if error.is_incomplete() => Form::Unfinished,
                Some(_) if as_expression.is_some_and(|error| error.is_incomplete()) => {
                    Form::Unfinished
                }
                Some(_) => Form::Invalid,
            }
        };
        Self { text, form }
    }

    /// Whether more lines could complete it.
    pub fn is_unfinished(&self) -> bool {
        self.form == Form::Unfinished
    }

    /// What was typed.
    pub fn text(&self) -> &[u8] {
        &self.text
    }

    /// What to compile.
    pub fn source(&self) -> Vec<u8> {
        if self.form == Form::Expression { returning(&self.text) } else { self.text.clone() }
    }
}

fn returning(expression: &[u8]) -> Vec<u8> {
    [b"return ", expression].concat()
}

/// The entries of text that may have been pasted. It is one entry unless it makes sense only line
/// by line, as when statements and expressions alternate.
pub fn split(text: &[u8]) -> Vec<Entry> {
    /// Trying each line as the end of an entry takes quadratic time.
    const MAX_LINES_SPLIT: usize = 500;
    let whole = Entry::new(text);
    let lines = || text.split_inclusive(|&byte| byte == b'\n');
    if matches!(whole.form, Form::Expression | Form::Statements)
        || lines().count() > MAX_LINES_SPLIT
    {
        return vec![whole];
    }
    let (mut entries, mut start, mut end) = (Vec::new(), 0, 0);
    for line in lines() {
        end += line.len();
        let entry = Entry::new(&text[start..end]);
        match entry.form {
            Form::Invalid => return vec![whole],
            Form::Unfinished if end < text.len() => {}
            _ => {
                entries.push(entry);
                start = end;
            }
        }
    }
    entries
}
