//! String literals: quotes, escapes and long brackets.

use crate::error::quoted;
use crate::text::{lines, newline_length, push_utf8};
use crate::{LexError, Lexer, Problem, Token};

/// The largest value of a `\u{...}` escape.
const MAX_CODE_POINT: u32 = 0x7FFF_FFFF;

impl<'src> Lexer<'src> {
    /// Reads the rest of a string whose opening delimiter has been matched.
    pub(crate) fn finish_string(&mut self) -> Result<(), Box<LexError>> {
        let opening = self.raw.slice();
        self.delimiter = opening.len();
        self.verbatim = None;
        self.decoded.clear();
        match *opening {
            [quote] => self.finish_quoted(quote),
            [.., b'['] => self.finish_long(opening.len() - 2),
            _ => Err(self.error(Problem::InvalidLongDelimiter, Token::String, quoted(&[opening]))),
        }
    }

    fn finish_quoted(&mut self, quote: u8) -> Result<(), Box<LexError>> {
        let mut first_error = None;
        loop {
            let rest = self.raw.remainder();
            let length = rest
                .iter()
                .position(|&byte| byte == quote || matches!(byte, b'\\' | b'\n' | b'\r'));
            let (plain, rest) = rest.split_at(length.unwrap_or(rest.len()));
            self.raw.bump(plain.len());
            let is_closed = rest.first() == Some(&quote);
            if is_closed && self.decoded.is_empty() {
                self.verbatim = Some(plain);
            } else {
                self.decoded.extend_from_slice(plain);
            }
            if is_closed {
                self.raw.bump(1);
                return first_error.map_or(Ok(()), Err);
            }
            match rest.first() {
                Some(b'\\') => {
                    let start = self.span().end;
                    if let Err(problem) = self.escape() {
                        first_error.get_or_insert_with(|| self.escape_error(problem, quote, start));
                    }
                }
                Some(_) => {
                    let near = quoted(&[&[quote], &self.decoded]);
                    return Err(first_error.unwrap_or(self.error(
                        Problem::UnfinishedString,
                        Token::String,
                        near,
                    )));
                }
                None => {
                    return Err(first_error
                        .unwrap_or(self.error_at_eof(Problem::UnfinishedString, Token::String)));
                }
            }
        }
    }

    /// The message shows the string so far, then the escape from `start` through the next byte.
    #[cold]
    fn escape_error(&self, problem: Problem, quote: u8, start: usize) -> Box<LexError> {
        let source = self.raw.source();
        let end = source.len().min(self.span().end + 1);
        let mut error = self.error(
            problem,
            Token::String,
            quoted(&[&[quote], &self.decoded, &source[start..end]]),
        );
        error.span.end = end;
        error
    }

    /// Decodes the escape at the next byte, a backslash. An error stops just before the bad byte.
    fn escape(&mut self) -> Result<(), Problem> {
        self.raw.bump(1);
        let Some(letter) = self.peek() else { return Ok(()) };
        let byte = match letter {
            b'\n' | b'\r' => {
                self.skip_newline();
                b'\n'
            }
            b'0'..=b'9' => self.decimal_escape()?,
            b'x' => {
                self.raw.bump(1);
                self.hex_digit()? << 4 | self.hex_digit()?
            }
            b'u' => return self.unicode_escape(),
            b'z' => {
                self.raw.bump(1);
                self.skip_white_space();
                return Ok(());
            }
            _ => {
                let byte = single_letter_escape(letter).ok_or(Problem::InvalidEscape)?;
                self.raw.bump(1);
                byte
            }
        };
        self.decoded.push(byte);
        Ok(())
    }

    fn decimal_escape(&mut self) -> Result<u8, Problem> {
        let mut value = 0;
        for digit in self.raw.remainder().iter().take(3).take_while(|byte| byte.is_ascii_digit()) {
            value = value * 10 + u32::from(digit - b'0');
            self.raw.bump(1);
        }
        u8::try_from(value).map_err(|_| Problem::DecimalEscapeTooLarge)
    }

    fn unicode_escape(&mut self) -> Result<(), Problem> {
        self.raw.bump(1);
        self.require(b'{', Problem::MissingOpenBrace)?;
        let mut value = u32::from(self.hex_digit()?);
        while self.peek().is_some_and(|byte| byte.is_ascii_hexdigit()) {
            if value > MAX_CODE_POINT >> 4 {
                return Err(Problem::CodePointTooLarge);
            }
            value = value << 4 | u32::from(self.hex_digit()?);
        }
        self.require(b'}', Problem::MissingCloseBrace)?;
        push_utf8(&mut self.decoded, value);
        Ok(())
    }

    fn hex_digit(&mut self) -> Result<u8, Problem> {
        let digit = self
            .peek()
            .and_then(|byte| char::from(byte).to_digit(16))
            .ok_or(Problem::HexDigitExpected)?;
        self.raw.bump(1);
        Ok(digit as u8)
    }

    fn require(&mut self, byte: u8, otherwise: Problem) -> Result<(), Problem> {
        if self.peek() != Some(byte) {
            return Err(otherwise);
        }
        self.raw.bump(1);
        Ok(())
    }

    fn peek(&self) -> Option<u8> {
        self.raw.remainder().first().copied()
    }

    fn skip_newline(&mut self) {
        self.raw.bump(newline_length(self.raw.remainder()));
        self.raw.extras += 1;
    }

    fn skip_white_space(&mut self) {
        loop {
            match self.peek() {
                Some(b'\n' | b'\r') => self.skip_newline(),
                Some(b' ' | b'\t' | 0x0B | 0x0C) => self.raw.bump(1),
                _ => return,
            }
        }
    }

    fn finish_long(&mut self, level: usize) -> Result<(), Box<LexError>> {
        let start_line = self.line();
        let Some(body) = self.long_bracket_body(level) else {
            return Err(
                self.error_at_eof(Problem::UnfinishedLongString { start_line }, Token::String)
            );
        };
        let body = &body[newline_length(body)..];
        if memchr::memchr(b'\r', body).is_none() {
            self.verbatim = Some(body);
        } else {
            for line in lines(body) {
                self.decoded.extend_from_slice(&body[line]);
                self.decoded.push(b'\n');
            }
            self.decoded.pop();
        }
        Ok(())
    }

    /// Consumes everything through the closing bracket of `level`, and gives what came before it.
    /// Without one, consumes the whole source.
    pub(crate) fn long_bracket_body(&mut self, level: usize) -> Option<&'src [u8]> {
        let rest = self.raw.remainder();
        let end = memchr::memchr_iter(b']', rest).find(|&at| {
            let after = &rest[at + 1..];
            after.get(level) == Some(&b']') && after[..level].iter().all(|&byte| byte == b'=')
        });
        let body = &rest[..end.unwrap_or(rest.len())];
        self.raw.extras += lines(body).skip(1).count() as u32;
        self.raw.bump(end.map_or(rest.len(), |end| end + level + 2));
        end.map(|_| body)
    }
}

fn single_letter_escape(letter: u8) -> Option<u8> {
    Some(match letter {
        b'a' => 0x07,
        b'b' => 0x08,
        b'f' => 0x0C,
        b'n' => b'\n',
        b'r' => b'\r',
        b't' => b'\t',
        b'v' => 0x0B,
        b'\\' | b'"' | b'\'' => letter,
        _ => return None,
    })
}
