//! The elements of a pattern's text, read one at a time.

use super::{ByteSet, Fault, MAX_ELEMENTS};

/// One part of a pattern.
pub(super) enum Element<'a> {
    /// The pattern has ended.
    Finish,
    /// `$`, as the last byte.
    End,
    /// `(` or `()`
    Open { is_position: bool },
    /// `)`
    Close,
    /// `%b`
    Balanced { open: u8, close: u8 },
    /// `%f`
    Frontier(Bracket<'a>),
    /// `%1`, with the value of its digit.
    BackReference(u8),
    /// A class of bytes, and the `?`, `*`, `+` or `-` after it if there is one.
    Bytes(Class<'a>, Option<u8>),
}

/// The bytes that one element matches.
#[derive(Clone, Copy)]
pub(super) enum Class<'a> {
    Byte(u8),
    /// `.`, or a letter after `%`.
    Named(&'static ByteSet),
    Bracket(Bracket<'a>),
}

/// A set in brackets.
#[derive(Clone, Copy)]
pub(super) struct Bracket<'a> {
    /// The text between the brackets, without a `^`.
    pub(super) members: &'a [u8],
    is_negated: bool,
}

/// A part of a [`Bracket`].
enum Member {
    Range(u8, u8),
    Named(&'static ByteSet),
}

/// Takes the first element off `text`.
#[inline(always)]
pub(super) fn next_element<'a>(text: &mut &'a [u8]) -> Result<Element<'a>, Fault> {
    let (element, length) = match **text {
        [] => (Element::Finish, 0),
        [b'$'] => (Element::End, 1),
        [b'(', b')', ..] => (Element::Open { is_position: true }, 2),
        [b'(', ..] => (Element::Open { is_position: false }, 1),
        [b')', ..] => (Element::Close, 1),
        [b'%', b'b', open, close, ..] => (Element::Balanced { open, close }, 4),
        [b'%', b'b', ..] => return Err(Fault::MissingBalanceArguments),
        [b'%', b'f', b'[', ..] => {
            let (set, length) = Bracket::at_start(&text[2..])?;
            (Element::Frontier(set), 2 + length)
        }
        [b'%', b'f', ..] => return Err(Fault::MissingFrontierSet),
        [b'%', digit @ b'0'..=b'9', ..] => (Element::BackReference(digit - b'0'), 2),
        [first, ..] => {
            let (class, length) = match first {
                b'.' => (Class::Named(&ByteSet::ALL), 1),
                b'[' => {
                    Bracket::at_start(text).map(|(set, length)| (Class::Bracket(set), length))?
                }
                b'%' => {
                    let &letter = text.get(1).ok_or(Fault::EndsWithEscape)?;
                    (ByteSet::class(letter).map_or(Class::Byte(letter), Class::Named), 2)
                }
                _ => (Class::Byte(first), 1),
            };
            let repetition =
                text.get(length).copied().filter(|sign| matches!(sign, b'?' | b'*' | b'+' | b'-'));
            (Element::Bytes(class, repetition), length + usize::from(repetition.is_some()))
        }
    };
    *text = &text[length..];
    Ok(element)
}

/// Takes the bytes off `text` that stand for themselves and cannot be repeated by what follows.
#[inline(always)]
pub(super) fn plain_text<'a>(text: &mut &'a [u8]) -> &'a [u8] {
    static IS_SPECIAL: [bool; 256] = super::SPECIALS.union(ByteSet::of(b")")).to_table();
    let length = match text.iter().position(|&byte| IS_SPECIAL[usize::from(byte)]) {
        Some(length) if matches!(text[length], b'?' | b'*' | b'+' | b'-') => {
            length.saturating_sub(1)
        }
        length => length.unwrap_or(text.len()),
    };
    let plain;
    (plain, *text) = text.split_at(length);
    plain
}

impl Class<'_> {
    #[inline(always)]
    pub(super) fn contains(self, byte: u8) -> bool {
        match self {
            Self::Byte(only) => byte == only,
            Self::Named(set) => set.contains(byte),
            Self::Bracket(set) => set.contains(byte),
        }
    }

    pub(super) fn to_set(self) -> ByteSet {
        match self {
            Self::Byte(only) => ByteSet::of(&[only]),
            Self::Named(set) => *set,
            Self::Bracket(set) => set.to_set(),
        }
    }
}

impl<'a> Bracket<'a> {
    /// The set that `text` starts with, and its length.
    fn at_start(text: &'a [u8]) -> Result<(Self, usize), Fault> {
        let is_negated = text.get(1) == Some(&b'^');
        let start = 1 + usize::from(is_negated);
        let mut end = start;
        // The first member is never the closing bracket.
        while end == start || text.get(end) != Some(&b']') {
            end += if *text.get(end).ok_or(Fault::MissingBracket)? == b'%' { 2 } else { 1 };
            if end > MAX_ELEMENTS {
                return Err(Fault::TooComplex);
            }
        }
        Ok((Self { members: &text[start..end], is_negated }, end + 1))
    }

    #[inline(always)]
    fn members(self) -> impl Iterator<Item = Member> {
        let mut text = self.members;
        std::iter::from_fn(move || {
            let (member, length) = match *text {
                [] => return None,
                [b'%', letter, ..] => {
                    (ByteSet::class(letter).map_or(Member::Range(letter, letter), Member::Named), 2)
                }
                // Left over when a range ends in `%`, as in `[a-%%]`: it escapes the bracket.
                [b'%'] => (Member::Range(b']', b']'), 1),
                [first, b'-', last, ..] => (Member::Range(first, last), 3),
                [byte, ..] => (Member::Range(byte, byte), 1),
            };
            text = &text[length..];
            Some(member)
        })
    }

    pub(super) fn contains(self, byte: u8) -> bool {
        self.is_negated
            != self.members().any(|member| match member {
                Member::Range(first, last) => (first..=last).contains(&byte),
                Member::Named(set) => set.contains(byte),
            })
    }

    pub(super) fn to_set(self) -> ByteSet {
        let set = self.members().fold(ByteSet::EMPTY, |set, member| {
            set.union(match member {
                Member::Range(first, last) if first == last => ByteSet::of(&[first]),
                Member::Range(first, last) => ByteSet::range(first, last),
                Member::Named(more) => *more,
            })
        });
        if self.is_negated { set.complement() } else { set }
    }
}
