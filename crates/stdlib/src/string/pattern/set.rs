//! Sets of bytes, and the classes that a pattern names with `%`. The locale is always "C".

/// A set of bytes, one bit each.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct ByteSet([u64; 4]);

impl ByteSet {
    pub(super) const EMPTY: Self = Self([0; 4]);
    pub(super) const ALL: Self = Self([!0; 4]);

    const LOWER: Self = Self::range(b'a', b'z');
    const UPPER: Self = Self::range(b'A', b'Z');
    const DIGIT: Self = Self::range(b'0', b'9');
    const GRAPHIC: Self = Self::range(b'!', b'~');
    const LETTER: Self = Self::LOWER.union(Self::UPPER);
    const WORD: Self = Self::LETTER.union(Self::DIGIT);

    pub(crate) const fn of(mut bytes: &[u8]) -> Self {
        let mut set = Self::EMPTY;
        while let [byte, rest @ ..] = bytes {
            set.0[*byte as usize / 64] |= 1 << (*byte % 64);
            bytes = rest;
        }
        set
    }

    /// The bytes from `first` to `last`, or none if those are out of order.
    pub(super) const fn range(first: u8, last: u8) -> Self {
        Self::at_least(first).without(Self::at_least(last).without(Self::of(&[last])))
    }

    const fn at_least(first: u8) -> Self {
        let mut set = Self::ALL;
        let mut word = first as usize / 64;
        set.0[word] <<= first % 64;
        while word > 0 {
            word -= 1;
            set.0[word] = 0;
        }
        set
    }

    /// The class `%letter`, or `None` if that is only an escaped byte.
    #[inline(always)]
    pub(super) fn class(letter: u8) -> Option<&'static Self> {
        const fn both(set: ByteSet) -> [ByteSet; 2] {
            [set, set.complement()]
        }
        let sets = match letter | 0x20 {
            b'a' => &const { both(Self::LETTER) },
            b'c' => &const { both(Self::range(0, 0x1f).union(Self::of(b"\x7f"))) },
            b'd' => &const { both(Self::DIGIT) },
            b'g' => &const { both(Self::GRAPHIC) },
            b'l' => &const { both(Self::LOWER) },
            b'p' => &const { both(Self::GRAPHIC.without(Self::WORD)) },
            b's' => &const { both(Self::of(b" \t\n\x0b\x0c\r")) },
            b'u' => &const { both(Self::UPPER) },
            b'w' => &const { both(Self::WORD) },
            b'x' => &const { both(Self::of(b"0123456789abcdefABCDEF")) },
            // Gone from the manual since 5.2, but programs still use it.
            b'z' => &const { both(Self::of(b"\0")) },
            _ => return None,
        };
        Some(&sets[usize::from(letter.is_ascii_uppercase())])
    }

    /// Whether each byte is a member, for a loop that tests many.
    pub(super) const fn to_table(self) -> [bool; 256] {
        let (mut table, mut byte) = ([false; 256], 0);
        while byte < table.len() {
            table[byte] = self.0[byte / 64] >> (byte % 64) & 1 != 0;
            byte += 1;
        }
        table
    }

    #[inline(always)]
    pub(crate) fn contains(&self, byte: u8) -> bool {
        self.0[usize::from(byte / 64)] >> (byte % 64) & 1 != 0
    }

    pub(super) const fn union(self, other: Self) -> Self {
        let (a, b) = (self.0, other.0);
        Self([a[0] | b[0], a[1] | b[1], a[2] | b[2], a[3] | b[3]])
    }

    pub(super) const fn complement(self) -> Self {
        let [a, b, c, d] = self.0;
        Self([!a, !b, !c, !d])
    }

    pub(super) const fn without(self, other: Self) -> Self {
        self.complement().union(other).complement()
    }

    pub(super) fn overlaps(self, other: Self) -> bool {
        self.without(other) != self
    }

    /// The member of a set of one.
    pub(super) fn only_member(self) -> Option<u8> {
        let word = self.0.iter().position(|&bits| bits != 0)?;
        let byte = (word * 64) as u8 + self.0[word].trailing_zeros() as u8;
        (self == Self::of(&[byte])).then_some(byte)
    }
}

/// A set, with the quickest way to measure a run of its members.
#[derive(Clone, Copy, Debug)]
pub(super) enum Run {
    Everything,
    AllBut(u8),
    Within(ByteSet),
}

impl Run {
    pub(super) fn new(set: ByteSet) -> Self {
        match set.complement().only_member() {
            Some(stop) => Self::AllBut(stop),
            None if set == ByteSet::ALL => Self::Everything,
            None => Self::Within(set),
        }
    }

    pub(super) fn set(self) -> ByteSet {
        match self {
            Self::Everything => ByteSet::ALL,
            Self::AllBut(stop) => ByteSet::of(&[stop]).complement(),
            Self::Within(set) => set,
        }
    }

    /// Where the run that starts at `at` ends.
    #[inline(always)]
    pub(super) fn end(&self, subject: &[u8], mut at: usize) -> usize {
        match self {
            Self::Within(set) => {
                while at < subject.len() && set.contains(subject[at]) {
                    at += 1;
                }
                at
            }
            Self::AllBut(stop) => {
                memchr::memchr(*stop, &subject[at..]).map_or(subject.len(), |offset| at + offset)
            }
            Self::Everything => subject.len(),
        }
    }
}
