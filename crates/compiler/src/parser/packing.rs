//! Packs the constant entries of large constructors straight from their tokens.
//!
//! A data file is nearly all such entries. As nodes and then instructions they would take twenty
//! times the memory of their source, and packed they take about half of it.
//!
//! The packer reads ahead with a lexer of its own. At anything but a constant, errors included, it
//! gives up the entry, and the parser reads that as usual.

use std::ops::RangeInclusive;
use std::sync::Arc;

use ciranda_bytecode::entries::{
    ITEMS_PER_FLUSH, MAX_PACKED_BYTES, MAX_PACKED_DEPTH, PackedEntries, Piece,
};
use ciranda_lexer::{Lexer, Token};
use ciranda_number::{Number, negate};
use hashbrown::HashMap;

use super::Parser;
use crate::limits::MAX_NESTING;
use crate::tree::{ExprId, ExprKind, Position};

/// Only a function with more nodes than this is packed. A line hook sees a run as one line, and a
/// constructor that runs often is quicker as instructions.
const LEAST_NODES: usize = 2048;

/// A run with fewer values than this would be no smaller than its instructions.
const LEAST_VALUES: usize = 24;

/// A run takes no further entry once it has this many bytes.
const FULL_RUN_BYTES: usize = MAX_PACKED_BYTES / 2;

/// The most source that is passed over, without a try, after tries that have come to nothing.
const MAX_SKIPPED_BYTES: u32 = 4 << 10;

/// Keeps the packer from reading the same source over and over in vain.
#[derive(Default)]
pub struct Backoff {
    next_try: u32,
    skipped_bytes: u32,
}

/// How many entries of each kind have been read.
#[derive(Clone, Copy, Default)]
pub struct Counts {
    pub items: u32,
    pub fields: u32,
}

/// Why an entry is not packed.
#[derive(PartialEq, Eq)]
enum Refusal {
    NotConstant,
    /// Its parts may still be packed.
    TooLarge,
}

struct Packer<'a> {
    lexer: Lexer<'a>,
    token: Token,
    /// The end of the token before.
    previous_end: Position,
    bytes: Vec<u8>,
    values: usize,
    names: HashMap<&'a [u8], u32>,
    /// The indices of the items that come before the run in its first batch. They must win over a
    /// keyed entry, but are stored before the run is.
    waiting: RangeInclusive<f64>,
}

impl Parser<'_, '_> {
    /// At the start of an entry: packs it and those after it into one node, if that is worth it,
    /// and goes on after the last of them. `counts` are those of the constructor.
    #[inline]
    pub(super) fn packed_entries(&mut self, counts: &mut Counts) -> Option<ExprId> {
        let is_due = self.may_pack
            && self.tree.nodes_since(self.function.mark) > LEAST_NODES
            && self.previous_end.offset >= self.backoff.next_try;
        if is_due { self.try_packing(counts) } else { None }
    }

    #[inline(never)]
    fn try_packing(&mut self, counts: &mut Counts) -> Option<ExprId> {
        let start = self.previous_end;
        let flushed = counts.items - counts.items % u32::from(ITEMS_PER_FLUSH);
        let mut packer = Packer {
            lexer: self.lexer.at(start.offset as usize, start.line),
            token: Token::Eof,
            previous_end: start,
            bytes: Vec::new(),
            values: 0,
            names: HashMap::new(),
            waiting: f64::from(flushed + 1)..=counts.items.into(),
        };
        // A value takes one level of nesting, and a sign before it another.
        let depth = MAX_NESTING.checked_sub(self.nesting + 2)?.min(MAX_PACKED_DEPTH);
        let (run, end, refusal) = packer.run(depth);
        if packer.values < LEAST_VALUES {
            let backoff = &mut self.backoff;
            if refusal != Some(Refusal::TooLarge) {
                backoff.next_try = packer.previous_end.offset + backoff.skipped_bytes;
                backoff.skipped_bytes = (2 * backoff.skipped_bytes + 1).min(MAX_SKIPPED_BYTES);
            }
            return None;
        }
        self.backoff = Backoff::default();
        let index = self.tree.add_packed(Arc::new(PackedEntries {
            offset: counts.items,
            bytes: packer.bytes.into(),
        }));
        *counts = Counts { items: counts.items + run.items, fields: counts.fields + run.fields };
        let line = self.line();
        self.lexer = self.lexer.at(end.offset as usize, end.line);
        self.current.end = end;
        self.advance();
        Some(self.node_on(ExprKind::Packed { index, items: run.items }, line))
    }
}

impl<'a> Packer<'a> {
    /// Packs entries for as long as it can. Returns their counts, the end of the last, and why the
    /// next was refused.
    fn run(&mut self, depth: u32) -> (Counts, Position, Option<Refusal>) {
        let (mut counts, mut end) = (Counts::default(), self.previous_end);
        self.advance();
        while self.token != Token::CloseBrace && self.bytes.len() < FULL_RUN_BYTES {
            let (length, values, before) = (self.bytes.len(), self.values, counts);
            let outcome = self.entry(&mut counts, depth);
            if let Err(refusal) = outcome.and_then(|()| self.check_index(length)) {
                self.bytes.truncate(length);
                self.values = values;
                return (before, end, Some(refusal));
            }
            end = self.previous_end;
            self.skip_separator();
        }
        (counts, end, None)
    }

    /// Refuses the entry whose bytes begin at `start` if its key is the index of a waiting item.
    #[inline]
    fn check_index(&self, start: usize) -> Result<(), Refusal> {
        let bytes = &mut &self.bytes[start..];
        let index = match (Piece::read(bytes) == Ok(Piece::Key)).then(|| Piece::read(bytes)) {
            Some(Ok(Piece::Int(index))) => index as f64,
            Some(Ok(Piece::Float(index))) => index,
            _ => return Ok(()),
        };
        if self.waiting.contains(&index) { Err(Refusal::NotConstant) } else { Ok(()) }
    }

    #[inline]
    fn advance(&mut self) {
        self.previous_end =
            Position { line: self.lexer.line(), offset: self.lexer.span().end as u32 };
        loop {
            self.token = self.lexer.next_token().unwrap_or(Token::Unknown);
            if self.token != Token::Comment {
                return;
            }
        }
    }

    #[inline]
    fn expect(&mut self, token: Token) -> Result<(), Refusal> {
        if self.token != token {
            return Err(Refusal::NotConstant);
        }
        self.advance();
        Ok(())
    }

    #[inline]
    fn skip_separator(&mut self) {
        if self.token != Token::CloseBrace {
            self.advance();
        }
    }

    /// Packs one entry, up to the separator or the brace after it, and then counts it.
    fn entry(&mut self, counts: &mut Counts, depth: u32) -> Result<(), Refusal> {
        let is_keyed = matches!(self.token, Token::Name | Token::OpenBracket);
        if is_keyed {
            self.key()?;
            self.expect(Token::Assign)?;
        }
        if self.token == Token::OpenBrace {
            self.table(depth.checked_sub(1).ok_or(Refusal::TooLarge)?)?;
        } else {
            self.scalar()?;
        }
        if !matches!(self.token, Token::Comma | Token::Semicolon | Token::CloseBrace) {
            return Err(Refusal::NotConstant);
        }
        if self.bytes.len() > MAX_PACKED_BYTES {
            return Err(Refusal::TooLarge);
        }
        self.values += 1;
        *(if is_keyed { &mut counts.fields } else { &mut counts.items }) += 1;
        Ok(())
    }

    #[inline]
    fn key(&mut self) -> Result<(), Refusal> {
        if self.token == Token::Name {
            let (name, next) = (self.lexer.text(), self.names.len() as u32);
            match *self.names.entry(name).or_insert(next) {
                _ if name.len() > MAX_PACKED_BYTES => return Err(Refusal::TooLarge),
                number if number == next => Piece::NewName(name).write(&mut self.bytes),
                number => Piece::Name(number).write(&mut self.bytes),
            }
            self.advance();
            return Ok(());
        }
        self.advance();
        if self.token == Token::Nil {
            return Err(Refusal::NotConstant);
        }
        Piece::Key.write(&mut self.bytes);
        self.scalar()?;
        self.expect(Token::CloseBracket)
    }

    fn table(&mut self, depth: u32) -> Result<(), Refusal> {
        let (start, mut counts) = (self.bytes.len(), Counts::default());
        Piece::Table { items: 0, fields: 0 }.write(&mut self.bytes);
        self.advance();
        while self.token != Token::CloseBrace {
            self.entry(&mut counts, depth)?;
            self.skip_separator();
        }
        self.advance();
        Piece::End.write(&mut self.bytes);
        Piece::set_table_counts(&mut self.bytes[start..], counts.items, counts.fields);
        Ok(())
    }

    #[inline]
    fn scalar(&mut self) -> Result<(), Refusal> {
        let is_negative = self.token == Token::Minus;
        if is_negative {
            self.advance();
        }
        match self.token {
            Token::Number => {
                let number = self.lexer.number();
                match if is_negative { negate(number) } else { number } {
                    Number::Int(value) => Piece::Int(value).write(&mut self.bytes),
                    Number::Float(value) => Piece::Float(value).write(&mut self.bytes),
                }
            }
            _ if is_negative => return Err(Refusal::NotConstant),
            Token::String if self.lexer.string().len() > MAX_PACKED_BYTES => {
                return Err(Refusal::TooLarge);
            }
            Token::String => Piece::Str(self.lexer.string()).write(&mut self.bytes),
            Token::Nil => Piece::Nil.write(&mut self.bytes),
            Token::True | Token::False => {
                Piece::Bool(self.token == Token::True).write(&mut self.bytes)
            }
            _ => return Err(Refusal::NotConstant),
        }
        self.advance();
        Ok(())
    }
}
