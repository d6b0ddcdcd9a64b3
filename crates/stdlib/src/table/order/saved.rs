//! A [`Sorter`] as plain data, and the checks that let it go on from data that may be forged.

use super::{MAX_LENGTH, Need, Operand, Phase, Sorter, Span, Temporary};

/// The longer side of each split waits, so this many ranges are enough for `MAX_LENGTH` items.
const MAX_WAITING: usize = 31;

const PHASES: [Phase; 7] = [
    Phase::Ends,
    Phase::ProbeLow,
    Phase::ProbeHigh,
    Phase::Rising,
    Phase::Falling,
    Phase::Siblings,
    Phase::Parent,
];

impl Span {
    fn restore(first: u32, last: u32, splits_left: u32) -> Option<Self> {
        (last < MAX_LENGTH).then_some(Self { first, last, splits_left })
    }
}

impl Operand {
    /// Its position times 8, plus its temporary times 2, plus 1 if it is read again.
    pub(in crate::table) fn save(self) -> i64 {
        i64::from(self.position) << 3 | (self.temporary as i64) << 1 | i64::from(self.reread)
    }

    pub(in crate::table) fn restore(saved: i64) -> Option<Self> {
        let temporaries = [Temporary::Pivot, Temporary::Left, Temporary::Right];
        Some(Self {
            position: u32::try_from(saved >> 3).ok()?,
            temporary: *temporaries.get((saved >> 1 & 3) as usize)?,
            reread: saved & 1 == 1,
        })
    }
}

impl Sorter {
    /// Its numbers, and for each waiting range three little-endian `u32`s, in the order of [`Span`].
    pub(in crate::table) fn save(&self) -> ([u32; 7], Vec<u8>) {
        let Span { first, last, splits_left } = self.span;
        let waiting = self.waiting.iter();
        let waiting = waiting.flat_map(|span| [span.first, span.last, span.splits_left]);
        (
            [self.phase as u32, first, last, splits_left, self.left, self.right, self.unsifted],
            waiting.flat_map(u32::to_le_bytes).collect(),
        )
    }

    /// The reverse of [`Sorter::save`]. It may go on only if it has a [`Sorter::comparison`].
    pub(in crate::table) fn restore(numbers: &[u32; 7], waiting: &[u8]) -> Option<Self> {
        let &[phase, first, last, splits_left, left, right, unsifted] = numbers;
        let (words, []) = waiting.as_chunks() else { return None };
        let (spans, []) = words.as_chunks::<3>() else { return None };
        let span = |words: &[[u8; 4]; 3]| {
            let [first, last, splits_left] = words.map(u32::from_le_bytes);
            Span::restore(first, last, splits_left)
        };
        let waiting = (spans.len() <= MAX_WAITING)
            .then(|| spans.iter().map(span).collect::<Option<_>>())??;
        let (phase, span) =
            (*PHASES.get(phase as usize)?, Span::restore(first, last, splits_left)?);
        (unsifted < MAX_LENGTH).then_some(Self { phase, span, left, right, unsifted, waiting })
    }

    /// The comparison that has been asked for, if the cursors are where the phase can have them.
    pub(in crate::table) fn comparison(&self) -> Option<Need> {
        let (Span { first, last, .. }, left, right) = (self.span, self.left, self.right);
        let width = last.checked_sub(first).filter(|&width| width > 0)?;
        let is_inside = |cursor| first < cursor && cursor < last;
        let child = left.saturating_mul(2).saturating_add(1);
        let (a, b) = match self.phase {
            Phase::Ends => (last, first),
            Phase::ProbeLow if is_inside(left) => (left, first),
            Phase::ProbeHigh if is_inside(left) => (last, left),
            Phase::Rising if is_inside(left) && is_inside(right) => (left, last - 1),
            Phase::Falling if is_inside(left) && (first..last - 1).contains(&right) => {
                (last - 1, right)
            }
            Phase::Siblings if right == child && right < width => {
                (first + right, first + right + 1)
            }
            Phase::Parent if right <= width && matches!(right.checked_sub(child), Some(0 | 1)) => {
                (first + left, first + right)
            }
            _ => return None,
        };
        Some(Need::Compare(a, b))
    }
}
