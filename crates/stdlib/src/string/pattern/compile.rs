//! Pattern text to items, and the analysis that spares the matcher hopeless attempts.

use std::cell::{Cell, RefCell};

use super::{
    ByteSet, CaptureKind, Extent, Fault, Item, MAX_CAPTURES, MAX_ELEMENTS, Pattern, Run, SPECIALS,
};

impl Pattern {
    pub(in crate::string) fn compile(text: &[u8]) -> Self {
        let unanchored = text.strip_prefix(b"^");
        let mut parser = Parser { rest: unanchored.unwrap_or(text), ..Parser::default() };
        let last = parser.items().map_or_else(Item::Fault, |()| Item::Accept);
        let Parser { mut items, literals, captures, .. } = parser;
        items.push(last);

        let first_bytes = prune_retries(&mut items, &literals);
        let anchored = unanchored.is_some();
        let can_skip = !anchored && first_bytes != ByteSet::ALL;
        Self {
            hopeless: first_bytes.complement(),
            skip: can_skip.then(|| Run::new(first_bytes.complement())),
            extent: extent(&items),
            leader: leader(&items),
            marks: vec![Cell::new(0); 2 * captures.len()],
            choices: RefCell::default(),
            items,
            literals,
            captures,
            anchored,
        }
    }
}

#[derive(Default)]
struct Parser<'a> {
    rest: &'a [u8],
    items: Vec<Item>,
    literals: Vec<u8>,
    captures: Vec<CaptureKind>,
    elements: usize,
}

impl Parser<'_> {
    fn items(&mut self) -> Result<(), Fault> {
        while self.elements <= MAX_ELEMENTS {
            self.plain_text();
            self.elements += 1;
            let (item, length) = match *self.rest {
                [] => return Ok(()),
                [b'$'] => (Item::End, 1),
                [b'(', b')', ..] => (self.open_capture(CaptureKind::Position)?, 2),
                [b'(', ..] => (self.open_capture(CaptureKind::Open)?, 1),
                [b')', ..] => (self.close_capture()?, 1),
                [b'%', b'b', open, close, ..] => (Item::Balanced { open, close }, 4),
                [b'%', b'b', ..] => return Err(Fault::MissingBalanceArguments),
                [b'%', b'f', b'[', ..] => {
                    let (set, length) = self.bracketed(2)?;
                    (Item::Frontier(set), 2 + length)
                }
                [b'%', b'f', ..] => return Err(Fault::MissingFrontierSet),
                [b'%', digit @ b'0'..=b'9', ..] => (self.back_reference(digit - b'0')?, 2),
                _ => {
                    self.repeatable()?;
                    continue;
                }
            };
            self.items.push(item);
            self.rest = &self.rest[length..];
        }
        Err(Fault::TooComplex)
    }

    fn open_capture(&mut self, kind: CaptureKind) -> Result<Item, Fault> {
        let index = self.captures.len();
        if index == MAX_CAPTURES {
            return Err(Fault::TooManyCaptures);
        }
        self.captures.push(kind);
        Ok(Item::Mark(2 * index as u8))
    }

    fn close_capture(&mut self) -> Result<Item, Fault> {
        let index = self.captures.iter().rposition(|&kind| kind == CaptureKind::Open);
        let index = index.ok_or(Fault::UnopenedCapture)?;
        self.captures[index] = CaptureKind::Closed;
        Ok(Item::Mark(2 * index as u8 + 1))
    }

    fn back_reference(&self, digit: u8) -> Result<Item, Fault> {
        match self.captures.get(usize::from(digit).wrapping_sub(1)) {
            Some(CaptureKind::Closed) => Ok(Item::Same(digit - 1)),
            // No text equals a position.
            Some(CaptureKind::Position) => Ok(Item::One(ByteSet::EMPTY)),
            _ => Err(Fault::CaptureIndex(digit)),
        }
    }

    /// One class of bytes, and the `?`, `*`, `+` or `-` after it.
    fn repeatable(&mut self) -> Result<(), Fault> {
        let (set, length) = match *self.rest {
            [b'.', ..] => (ByteSet::ALL, 1),
            [b'[', ..] => self.bracketed(0)?,
            [b'%'] => return Err(Fault::EndsWithEscape),
            [b'%', letter, ..] => (escaped(letter), 2),
            _ => (ByteSet::of(&self.rest[..1]), 1),
        };
        self.rest = &self.rest[length..];
        let repeat = |least, retry| Item::Repeat { run: Run::new(set), least, retry };
        match self.rest.first() {
            Some(b'?') => self.items.push(Item::Optional { set, retry: true }),
            Some(b'*') => self.items.push(repeat(0, true)),
            Some(b'+') => self.items.push(repeat(1, true)),
            Some(b'-') => self.items.extend([repeat(0, false), Item::Extend(set)]),
            _ => {
                self.once(set);
                return Ok(());
            }
        }
        self.rest = &self.rest[1..];
        Ok(())
    }

    /// Adds a class that is not repeated.
    fn once(&mut self, set: ByteSet) {
        match set.only_member() {
            Some(byte) => self.literal(&[byte]),
            None => self.items.push(Item::One(set)),
        }
    }

    /// Takes the bytes that stand for themselves, less the last, which may be repeated.
    fn plain_text(&mut self) {
        let is_plain = |&&byte: &&u8| !SPECIALS.contains(byte) && byte != b')';
        if let length @ 2.. = self.rest.iter().take_while(is_plain).count() {
            let (text, rest) = self.rest.split_at(length - 1);
            self.literal(text);
            self.rest = rest;
        }
    }

    /// Adds literal text, joining it to any before it.
    fn literal(&mut self, text: &[u8]) {
        let start = self.literals.len();
        self.literals.extend_from_slice(text);
        let end = self.literals.len();
        match (self.items.last_mut(), text) {
            (Some(Item::Literal(range)), _) => range.end = end,
            (Some(last @ Item::Byte(_)), _) => *last = Item::Literal(start - 1..end),
            (_, &[byte]) => self.items.push(Item::Byte(byte)),
            _ => self.items.push(Item::Literal(start..end)),
        }
    }

    /// The set `[...]` that starts `offset` bytes ahead, and its length.
    fn bracketed(&mut self, offset: usize) -> Result<(ByteSet, usize), Fault> {
        let text = &self.rest[offset..];
        let negated = text.get(1) == Some(&b'^');
        let start = 1 + usize::from(negated);
        let mut end = start;
        // The first member is never the closing bracket.
        while end == start || text.get(end) != Some(&b']') {
            end += if *text.get(end).ok_or(Fault::MissingBracket)? == b'%' { 2 } else { 1 };
            self.elements += 1;
            if self.elements > MAX_ELEMENTS {
                return Err(Fault::TooComplex);
            }
        }
        let set = members(&text[start..end]);
        Ok((if negated { set.complement() } else { set }, end + 1))
    }
}

fn escaped(letter: u8) -> ByteSet {
    ByteSet::class(letter).unwrap_or_else(|| ByteSet::of(&[letter]))
}

/// The set that the text between two brackets spells.
fn members(mut text: &[u8]) -> ByteSet {
    let mut set = ByteSet::EMPTY;
    loop {
        let (more, length) = match *text {
            [] => return set,
            [b'%', letter, ..] => (escaped(letter), 2),
            // Left over when a range ends in `%`, as in `[a-%%]`: it escapes the bracket.
            [b'%'] => (ByteSet::of(b"]"), 1),
            [first, b'-', last, ..] => (ByteSet::range(first, last), 3),
            [byte, ..] => (ByteSet::of(&[byte]), 1),
        };
        set = set.union(more);
        text = &text[length..];
    }
}

/// Works out, from the last item back, at which bytes the rest of the pattern can match, and uses
/// that to drop retries that cannot succeed. Returns the bytes at which the whole can match.
fn prune_retries(items: &mut [Item], literals: &[u8]) -> ByteSet {
    // A pattern that could be too complex keeps them all, so that it is so where the reference's is.
    let is_repetition = |item: &&Item| matches!(item, Item::Optional { .. } | Item::Repeat { .. });
    let keeps_all = items.iter().filter(is_repetition).count() > super::MAX_CHOICES;
    let mut next = ByteSet::ALL;
    // Whether the rest matches anywhere, so that the first choice is final.
    let mut certain = true;
    let mut lazy = false;
    for item in items.iter_mut().rev() {
        (next, certain) = match item {
            Item::Mark(_) | Item::Accept | Item::Fault(_) => (next, certain),
            Item::Byte(byte) | Item::Balanced { open: byte, .. } => (ByteSet::of(&[*byte]), false),
            Item::Literal(range) => (ByteSet::of(&[literals[range.start]]), false),
            Item::One(set) => (*set, false),
            Item::Frontier(set) => (next.without(set.complement()), false),
            Item::Same(_) => (ByteSet::ALL, false),
            Item::End => (ByteSet::EMPTY, false),
            Item::Optional { set, retry } => {
                *retry = keeps_all || !certain && set.overlaps(next);
                (next.union(*set), certain)
            }
            Item::Extend(_) => {
                lazy = true;
                (next, certain)
            }
            Item::Repeat { run, least, retry } => {
                let set = run.set();
                if std::mem::take(&mut lazy) {
                    // The shortest match runs at least to where the rest has a chance.
                    *run = Run::new(set.without(next));
                } else {
                    *retry = keeps_all || !certain && set.overlaps(next);
                }
                if *least == 0 { (next.union(set), certain) } else { (set, false) }
            }
        };
    }
    next
}

fn extent(items: &[Item]) -> Extent {
    use Item::{Accept, Balanced, Byte, Literal, One, Repeat};
    let takes_a_byte = |item: &Item| {
        matches!(item, Byte(_) | Literal(_) | One(_) | Balanced { .. } | Repeat { least: 1, .. })
    };
    match items {
        [Byte(_) | One(_), Accept] => Extent::OneByte,
        _ if items.iter().any(takes_a_byte) => Extent::NotEmpty,
        _ => Extent::Any,
    }
}

/// An attempt from later in the run of an opening repetition would try the rest of the pattern only
/// at places where it has already failed. A back reference could tell the two attempts apart.
fn leader(items: &[Item]) -> Option<usize> {
    let first = items.iter().position(|item| !matches!(item, Item::Mark(_)))?;
    let leads = matches!(items[first], Item::Repeat { .. })
        && !items.iter().any(|item| matches!(item, Item::Same(_)));
    leads.then_some(first)
}
