//! Pattern text to items, and the analysis that spares the matcher hopeless attempts.

use std::cell::{Cell, RefCell};

use super::{ByteSet, CaptureKind, Extent, Fault, Item, MAX_CAPTURES, MAX_ITEMS, Pattern, Run};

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
}

impl Parser<'_> {
    fn items(&mut self) -> Result<(), Fault> {
        while self.items.len() < MAX_ITEMS {
            let (item, length) = match *self.rest {
                [] => return Ok(()),
                [b'$'] => (Item::End, 1),
                [b'(', b')', ..] => (self.open_capture(CaptureKind::Position)?, 2),
                [b'(', ..] => (self.open_capture(CaptureKind::Open)?, 1),
                [b')', ..] => (self.close_capture()?, 1),
                [b'%', b'b', open, close, ..] => (Item::Balanced { open, close }, 4),
                [b'%', b'b', ..] => return Err(Fault::MissingBalanceArguments),
                [b'%', b'f', b'[', ..] => {
                    let (set, length) = bracketed(&self.rest[2..])?;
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
            [b'[', ..] => bracketed(self.rest)?,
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

    /// Adds a class that is not repeated, joining literal bytes to those before them.
    fn once(&mut self, set: ByteSet) {
        let Some(byte) = set.only_member() else { return self.items.push(Item::One(set)) };
        self.literals.push(byte);
        let end = self.literals.len();
        match self.items.last_mut() {
            Some(Item::Literal(range)) => range.end = end,
            Some(last @ Item::Byte(_)) => *last = Item::Literal(end - 2..end),
            _ => self.items.push(Item::Byte(byte)),
        }
    }
}

fn escaped(letter: u8) -> ByteSet {
    ByteSet::class(letter).unwrap_or_else(|| ByteSet::of(&[letter]))
}

/// The set `[...]` that starts `text`, and its length.
fn bracketed(text: &[u8]) -> Result<(ByteSet, usize), Fault> {
    let negated = text.get(1) == Some(&b'^');
    let start = 1 + usize::from(negated);
    let mut end = start;
    // The first member is never the closing bracket.
    while end == start || text.get(end) != Some(&b']') {
        end += if *text.get(end).ok_or(Fault::MissingBracket)? == b'%' { 2 } else { 1 };
    }
    let mut set = ByteSet::EMPTY;
    let mut members = &text[start..end];
    loop {
        let (more, length) = match *members {
            [] => return Ok((if negated { set.complement() } else { set }, end + 1)),
            [b'%', letter, ..] => (escaped(letter), 2),
            // Left over when a range ends in `%`, as in `[a-%%]`: it escapes the bracket.
            [b'%'] => (ByteSet::of(b"]"), 1),
            [first, b'-', last, ..] => (ByteSet::range(first, last), 3),
            [byte, ..] => (ByteSet::of(&[byte]), 1),
        };
        set = set.union(more);
        members = &members[length..];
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
