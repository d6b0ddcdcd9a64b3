//! The lexer proper: logos finds where a token starts, and this reads its value.
//!
//! A malformed token is still consumed, so that a caller can carry on after an error.

use std::ops::Range;

use ciranda_number::Number;

use crate::error::{EOF_TEXT, quoted};
use crate::{LexError, Name, Names, Problem, Token};

/// Reads tokens one by one. The accessors describe the latest.
pub struct Lexer<'src> {
    pub(crate) raw: logos::Lexer<'src, Token>,
    number: Number,
    /// The length of each delimiter of the latest string.
    pub(crate) delimiter: usize,
    /// The latest string's value where that is a plain piece of the source.
    pub(crate) verbatim: Option<&'src [u8]>,
    /// Its value otherwise.
    pub(crate) decoded: Vec<u8>,
}

impl<'src> Lexer<'src> {
    /// Starts on line 1 of `source`, which must be shorter than 4 GiB for lines to be counted.
    pub fn new(source: &'src [u8]) -> Self {
        let raw = logos::Lexer::with_extras(source, 1);
        Self { raw, number: Number::Int(0), delimiter: 0, verbatim: None, decoded: Vec::new() }
    }

    /// A lexer of the same source that starts between two tokens, at `offset` on `line`.
    pub fn at(&self, offset: usize, line: u32) -> Self {
        let mut lexer = Self::new(self.raw.source());
        lexer.raw.bump(offset);
        lexer.raw.extras = line;
        lexer
    }

    /// The token as the source spells it.
    #[inline]
    pub fn text(&self) -> &'src [u8] {
        self.raw.slice()
    }

    /// Reads the next token or comment. At the end it keeps giving [`Token::Eof`].
    #[inline]
    pub fn next_token(&mut self) -> Result<Token, Box<LexError>> {
        let token = match self.raw.next() {
            Some(token) => token.unwrap_or(Token::Unknown),
            None => Token::Eof,
        };
        match token {
            Token::Number => self.finish_number()?,
            Token::String => self.finish_string()?,
            Token::Comment => self.finish_comment()?,
            _ => {}
        }
        Ok(token)
    }

    /// The line on which the token ends.
    #[inline]
    pub fn line(&self) -> u32 {
        self.raw.extras
    }

    /// Where the token is in the source.
    #[inline]
    pub fn span(&self) -> Range<usize> {
        self.raw.span()
    }

    /// The identifier that a [`Token::Name`] is.
    #[inline]
    pub fn name(&self, names: &mut Names) -> Name {
        let span = self.span();
        names.intern_prefix(&self.raw.source()[span.start..], span.len())
    }

    /// The value of a [`Token::Number`].
    #[inline]
    pub fn number(&self) -> Number {
        self.number
    }

    /// The value of a [`Token::String`].
    #[inline]
    pub fn string(&self) -> &[u8] {
        self.verbatim.unwrap_or(&self.decoded)
    }

    /// The heap bytes held.
    pub fn bytes(&self) -> usize {
        self.decoded.capacity()
    }

    /// How a message shows `token`, the latest one, after "near". A zero byte is not shown.
    pub fn near(&self, token: Token) -> Option<Vec<u8>> {
        let text = self.raw.slice();
        Some(match (token, text) {
            (Token::Eof, _) => EOF_TEXT.to_vec(),
            (Token::Unknown, [0]) => return None,
            (Token::Unknown, [byte]) if !byte.is_ascii_graphic() => {
                format!("'<\\{byte}>'").into_bytes()
            }
            (Token::String, _) => quoted(&[
                &text[..self.delimiter],
                self.string(),
                &text[text.len() - self.delimiter..],
            ]),
            _ => quoted(&[text]),
        })
    }

    #[inline]
    fn finish_number(&mut self) -> Result<(), Box<LexError>> {
        /// So many more decimal digits always fit an integer.
        const SAFE_DIGITS: usize = 17;
        let (&[first], rest) = (self.raw.slice(), self.raw.remainder()) else {
            return self.finish_any_number();
        };
        let mut value = i64::from(first - b'0');
        for (length, &byte) in rest.iter().take(SAFE_DIGITS).enumerate() {
            match byte {
                b'0'..=b'9' => value = value * 10 + i64::from(byte - b'0'),
                b'.' | b'_' | b'a'..=b'z' | b'A'..=b'Z' => break,
                _ => {
                    self.raw.bump(length);
                    self.number = Number::Int(value);
                    return Ok(());
                }
            }
        }
        self.finish_any_number()
    }

    /// Takes whatever could belong to a numeral, and one letter more so that `3x` is an error.
    #[inline(never)]
    fn finish_any_number(&mut self) -> Result<(), Box<LexError>> {
        let rest = self.raw.remainder();
        let is_hex = self.raw.slice().ends_with(b"0") && matches!(rest.first(), Some(b'x' | b'X'));
        let exponent = if is_hex { b'p' } else { b'e' };
        let mut length = usize::from(is_hex);
        while let Some(&byte) = rest.get(length) {
            if byte.to_ascii_lowercase() == exponent {
                length += 1 + usize::from(matches!(rest.get(length + 1), Some(b'+' | b'-')));
            } else if byte.is_ascii_hexdigit() || byte == b'.' {
                length += 1;
            } else {
                length += usize::from(byte.is_ascii_alphabetic() || byte == b'_');
                break;
            }
        }
        self.raw.bump(length);
        self.number = ciranda_number::parse(self.raw.slice()).ok_or_else(|| {
            self.error(Problem::MalformedNumber, Token::Number, quoted(&[self.raw.slice()]))
        })?;
        Ok(())
    }

    fn finish_comment(&mut self) -> Result<(), Box<LexError>> {
        let rest = self.raw.remainder();
        if let Some(after_bracket) = rest.strip_prefix(b"[") {
            let level = after_bracket.iter().take_while(|&&byte| byte == b'=').count();
            if after_bracket.get(level) == Some(&b'[') {
                let start_line = self.line();
                self.raw.bump(level + 2);
                return match self.long_bracket_body(level) {
                    Some(_) => Ok(()),
                    None => Err(self.error_at_eof(
                        Problem::UnfinishedLongComment { start_line },
                        Token::Comment,
                    )),
                };
            }
        }
        self.raw.bump(memchr::memchr2(b'\n', b'\r', rest).unwrap_or(rest.len()));
        Ok(())
    }

    #[cold]
    pub(crate) fn error(&self, problem: Problem, token: Token, near: Vec<u8>) -> Box<LexError> {
        Box::new(LexError { problem, token, line: self.line(), span: self.span(), near })
    }

    #[cold]
    pub(crate) fn error_at_eof(&self, problem: Problem, token: Token) -> Box<LexError> {
        self.error(problem, token, EOF_TEXT.to_vec())
    }
}

/// Every token and comment of `source` with its place, for syntax colouring.
///
/// It never fails: a malformed or unfinished token counts as what it set out to be.
pub fn tokens(source: &[u8]) -> impl Iterator<Item = (Token, Range<usize>)> {
    let mut lexer = Lexer::new(source);
    std::iter::from_fn(move || {
        let token = lexer.next_token().unwrap_or_else(|error| error.token);
        (token != Token::Eof).then(|| (token, lexer.span()))
    })
}
