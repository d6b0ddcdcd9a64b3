//! Pattern text to items, and the analysis that spares the matcher attempts that cannot succeed.

use std::cell::RefCell;

use super::syntax::{Class, Element, next_element, plain_text};
use super::{ByteSet, CaptureKinds, Extent, Fault, Item, MAX_ELEMENTS, Pattern, Prefix, Run};

impl Pattern {
    pub(in crate::string) fn compile(text: &[u8]) -> Self {
        let unanchored = text.strip_prefix(b"^");
        let items = Vec::with_capacity(text.len().min(32) + 1);
        let mut builder = Builder { items, ..Builder::default() };
        let last =
            builder.add_all(unanchored.unwrap_or(text)).map_or_else(Item::Fault, |()| Item::Accept);
        let Builder { mut items, literals, captures } = builder;
        items.push(last);
        items.shrink_to_fit();

        let first_bytes = prune_retries(&mut items, &literals);
        let anchored = unanchored.is_some();
        let can_skip = !anchored && first_bytes != ByteSet::ALL;
        Self {
            non_starters: first_bytes.complement(),
            skip: can_skip.then(|| Run::new(first_bytes.complement())),
            extent: extent(&items),
            prefix: prefix(&items, &literals),
            leading_repeat: leading_repeat(&items),
            choices: RefCell::default(),
            items,
            literals,
            captures,
            anchored,
        }
    }
}

/// The parts of a pattern that is being compiled.
#[derive(Default)]
struct Builder {
    items: Vec<Item>,
    literals: Vec<u8>,
    captures: CaptureKinds,
}

impl Builder {
    fn add_all(&mut self, mut text: &[u8]) -> Result<(), Fault> {
        let mut elements = 0;
        while elements <= MAX_ELEMENTS {
            if let plain @ [_, ..] = plain_text(&mut text) {
                self.literal(plain);
            }
            let element = next_element(&mut text)?;
            elements += match element {
                Element::Frontier(set) | Element::Bytes(Class::Bracket(set), _) => {
                    1 + set.members.len()
                }
                _ => 1,
            };
            let item = match element {
                Element::Finish => return Ok(()),
                Element::End => Item::End,
                Element::Open { is_position } => Item::Mark(self.captures.open(is_position)?),
                Element::Close => Item::Mark(self.captures.close()?),
                Element::Balanced { open, close } => Item::Balanced { open, close },
                Element::Frontier(set) => Item::Frontier(set.to_set()),
                // No text equals a position.
                Element::BackReference(digit) => {
                    self.captures.referred_to(digit)?.map_or(Item::One(ByteSet::EMPTY), Item::Same)
                }
                Element::Bytes(class, repetition) => {
                    self.bytes(class.to_set(), repetition);
                    continue;
                }
            };
            self.items.push(item);
        }
        Err(Fault::TooComplex)
    }

    /// Adds one class of bytes, with the `?`, `*`, `+` or `-` after it.
    fn bytes(&mut self, set: ByteSet, repetition: Option<u8>) {
        let repeat = |least, retry| Item::Repeat { run: Run::new(set), least, retry };
        match (repetition, set.only_member()) {
            (Some(b'?'), _) => self.items.push(Item::Optional { set, retry: true }),
            (Some(b'*'), _) => self.items.push(repeat(0, true)),
            (Some(b'+'), _) => self.items.push(repeat(1, true)),
            (Some(_), _) => self.items.extend([repeat(0, false), Item::Extend(set)]),
            (None, Some(byte)) => self.literal(&[byte]),
            (None, None) => self.items.push(Item::One(set)),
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

fn prefix(items: &[Item], literals: &[u8]) -> Prefix {
    let Some(Item::Literal(range)) = items.iter().find(|item| !matches!(item, Item::Mark(_)))
    else {
        return Prefix::default();
    };
    literals[range.clone()].iter().take(8).rev().fold(Prefix::default(), |prefix, &byte| Prefix {
        bytes: prefix.bytes << 8 | u64::from(byte),
        mask: prefix.mask << 8 | 0xFF,
    })
}

fn extent(items: &[Item]) -> Extent {
    use Item::{Accept, Balanced, Byte, Literal, One, Repeat};
    let takes_a_byte = |item: &Item| {
        matches!(item, Byte(_) | Literal(_) | One(_) | Balanced { .. } | Repeat { least: 1, .. })
    };
    match items {
        [Byte(_) | One(_), Accept] => Extent::OneByte,
        [Repeat { least: 1, .. }, Accept] => Extent::OneRun,
        _ if items.iter().any(takes_a_byte) => Extent::NotEmpty,
        _ => Extent::Any,
    }
}

/// An attempt from later in the run of an opening repetition would try the rest of the pattern only
/// at places where it has already failed. A back reference could tell the two attempts apart.
fn leading_repeat(items: &[Item]) -> Option<usize> {
    let first = items.iter().position(|item| !matches!(item, Item::Mark(_)))?;
    let leads = matches!(items[first], Item::Repeat { .. })
        && !items.iter().any(|item| matches!(item, Item::Same(_)));
    leads.then_some(first)
}
