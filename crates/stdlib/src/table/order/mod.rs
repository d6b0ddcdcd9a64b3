//! A sort that is told the result of one comparison at a time, and knows nothing of the VM.
//!
//! It is a median-of-three quicksort whose probes are placed so that items which compare equal end
//! where Lua 5.4 leaves them. A range that has been split too often is finished by heapsort, so no
//! input or comparator gets more than O(n log n) comparisons. Positions count from 0.

mod saved;

use Temporary::{Left, Pivot, Right};

/// The longest list that can be sorted.
pub(super) const MAX_LENGTH: u32 = i32::MAX as u32 - 1;

/// The splits allowed on the way to any item, for each doubling of the list.
const SPLITS_PER_DOUBLING: u32 = 3;

/// The list being sorted.
pub(super) trait Items {
    /// Exchanges two items. Between two comparisons this is called at most [`MAX_SWAPS`] times.
    fn swap(&mut self, items: [Operand; 2]);

    /// Sorts from `first` to `last` by some quicker means, if there is one.
    fn sort_directly(&mut self, first: u32, last: u32) -> bool;
}

/// A place to keep an item, for a list whose reads are costly and can be observed.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Temporary {
    #[default]
    Pivot,
    Left,
    Right,
}

/// An item to compare or swap.
#[derive(Clone, Copy, Default)]
pub(super) struct Operand {
    pub(super) position: u32,
    pub(super) temporary: Temporary,
    /// Whether to read it even if it is in that temporary already.
    pub(super) reread: bool,
}

impl Temporary {
    #[inline(always)]
    fn holding(self, position: u32) -> Operand {
        Operand { position, temporary: self, reread: false }
    }

    #[inline(always)]
    fn reading(self, position: u32) -> Operand {
        Operand { position, temporary: self, reread: true }
    }
}

/// See [`Items::swap`].
pub(super) const MAX_SWAPS: usize = 2;

/// What the sort needs next.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Need {
    /// Whether the item at the first position is less than that at the second.
    Compare(u32, u32),
    Nothing,
    /// The answers so far contradict each other.
    InvalidOrder,
}

#[derive(Clone, Copy, Default)]
struct Span {
    first: u32,
    last: u32,
    splits_left: u32,
}

/// The comparison that has been asked for. Saves number these from 0.
#[derive(Clone, Copy)]
enum Phase {
    /// The last item against the first.
    Ends,
    /// The probe against the first item.
    ProbeLow,
    /// The last item against the probe.
    ProbeHigh,
    /// The item at `left` against the pivot, which is next to last.
    Rising,
    /// The pivot against the item at `right`.
    Falling,
    /// The two children of a node of the heap.
    Siblings,
    /// A node of the heap against its greater child.
    Parent,
}

pub(super) struct Sorter {
    phase: Phase,
    span: Span,
    /// The probe, then the rising cursor. In a heap: the node being sifted, counted from `first`.
    left: u32,
    /// The falling cursor. In a heap: the child of that node.
    right: u32,
    /// How many nodes of the heap have yet to be sifted for the first time.
    unsifted: u32,
    /// The longer side of each split, while the shorter is sorted.
    waiting: Vec<Span>,
}

impl Sorter {
    /// Starts on a list of 2 to `MAX_LENGTH` items, and asks for the first comparison.
    #[inline(always)]
    pub(super) fn new(length: u32) -> (Self, Need) {
        let splits_left = SPLITS_PER_DOUBLING * length.ilog2();
        let sorter = Self {
            phase: Phase::Ends,
            span: Span { first: 0, last: length - 1, splits_left },
            left: 0,
            right: 0,
            unsifted: 0,
            waiting: Vec::new(),
        };
        (sorter, Need::Compare(length - 1, 0))
    }

    /// Takes the answer to the last comparison and works up to the next.
    #[inline(always)]
    pub(super) fn advance(&mut self, less: bool, items: &mut impl Items) -> Need {
        let pivot = self.span.last - 1;
        match self.phase {
            Phase::Rising if less && self.left == pivot => Need::InvalidOrder,
            Phase::Rising if less => self.rise(),
            Phase::Falling if less && self.right < self.left => Need::InvalidOrder,
            Phase::Rising => self.fall(),
            Phase::Falling if less => self.fall(),
            Phase::Falling if self.left <= self.right => {
                items.swap([Left.holding(self.left), Right.holding(self.right)]);
                self.rise()
            }
            _ => self.advance_outside_scan(less, items),
        }
    }

    /// How to come by the items of the comparison just asked for, which are at `a` and `b`.
    #[inline(always)]
    pub(super) fn operands(&self, a: u32, b: u32) -> [Operand; 2] {
        match self.phase {
            Phase::Ends => [Right.reading(a), Left.reading(b)],
            Phase::ProbeHigh => [Right.reading(a), Left.holding(b)],
            Phase::Rising => [Left.reading(a), Pivot.holding(b)],
            Phase::Falling => [Pivot.holding(a), Right.reading(b)],
            _ => [Left.reading(a), Right.reading(b)],
        }
    }

    #[inline(always)]
    fn rise(&mut self) -> Need {
        self.left += 1;
        self.ask(Phase::Rising, self.left, self.span.last - 1)
    }

    #[inline(always)]
    fn fall(&mut self) -> Need {
        self.right -= 1;
        self.ask(Phase::Falling, self.span.last - 1, self.right)
    }

    #[inline(always)]
    fn ask(&mut self, phase: Phase, a: u32, b: u32) -> Need {
        self.phase = phase;
        Need::Compare(a, b)
    }

    fn advance_outside_scan(&mut self, less: bool, items: &mut impl Items) -> Need {
        let Span { first, last, .. } = self.span;
        match self.phase {
            Phase::Ends => {
                if less {
                    items.swap([Left.holding(first), Right.holding(last)]);
                }
                let width = last - first;
                if width == 1 {
                    return self.begin(Span::default(), items);
                }
                self.left = first + width / 2;
                self.ask(Phase::ProbeLow, self.left, first)
            }
            Phase::ProbeLow if !less => self.ask(Phase::ProbeHigh, last, self.left),
            Phase::ProbeLow => {
                items.swap([Left.holding(self.left), Right.holding(first)]);
                self.partition(items)
            }
            Phase::ProbeHigh => {
                if less {
                    items.swap([Left.holding(self.left), Right.holding(last)]);
                }
                self.partition(items)
            }
            // The cursors have crossed.
            Phase::Rising | Phase::Falling => self.split(items),
            Phase::Siblings => {
                self.right += u32::from(less);
                self.ask(Phase::Parent, first + self.left, first + self.right)
            }
            Phase::Parent => {
                if less {
                    items
                        .swap([Left.holding(first + self.left), Right.holding(first + self.right)]);
                    if let Some(need) = self.sift(self.right) {
                        return need;
                    }
                }
                self.next_sift(items)
            }
        }
    }

    /// Starts on `span`, or on the next waiting range that needs comparisons.
    #[inline(always)]
    fn begin(&mut self, mut span: Span, items: &mut impl Items) -> Need {
        while span.first >= span.last || items.sort_directly(span.first, span.last) {
            let Some(next) = self.waiting.pop() else { return Need::Nothing };
            span = next;
        }
        self.span = span;
        if span.splits_left == 0 && span.last - span.first > 2 {
            self.unsifted = (span.last - span.first).div_ceil(2);
            return self.next_sift(items);
        }
        self.ask(Phase::Ends, span.last, span.first)
    }

    /// With both ends and the probe in order, makes the probe the pivot.
    #[inline(always)]
    fn partition(&mut self, items: &mut impl Items) -> Need {
        let Span { first, last, .. } = self.span;
        if last - first == 2 {
            return self.begin(Span::default(), items);
        }
        items.swap([Pivot.reading(self.left), Right.reading(last - 1)]);
        (self.left, self.right) = (first, last - 1);
        self.rise()
    }

    fn split(&mut self, items: &mut impl Items) -> Need {
        let Span { first, last, splits_left } = self.span;
        let (pivot, splits_left) = (self.left, splits_left.saturating_sub(1));
        items.swap([Pivot.holding(last - 1), Left.holding(pivot)]);
        let low = Span { first, last: pivot - 1, splits_left };
        let high = Span { first: pivot + 1, last, splits_left };
        let (shorter, longer) =
            if pivot - first < last - pivot { (low, high) } else { (high, low) };
        if shorter.first >= shorter.last {
            return self.begin(longer, items);
        }
        self.waiting.push(longer);
        self.begin(shorter, items)
    }

    /// Goes on building the heap, or else moves its greatest item to the end.
    #[inline(never)]
    fn next_sift(&mut self, items: &mut impl Items) -> Need {
        if self.unsifted > 0 {
            self.unsifted -= 1;
        } else {
            items.swap([Left.holding(self.span.first), Right.holding(self.span.last)]);
            self.span.last -= 1;
        }
        self.sift(self.unsifted).unwrap_or_else(|| self.begin(Span::default(), items))
    }

    /// Starts to move `node` down the heap, unless it is a leaf.
    fn sift(&mut self, node: u32) -> Option<Need> {
        let Span { first, last, .. } = self.span;
        let child = 2 * node + 1;
        (self.left, self.right) = (node, child);
        match (last - first).checked_sub(child)? {
            0 => Some(self.ask(Phase::Parent, first + node, first + child)),
            _ => Some(self.ask(Phase::Siblings, first + child, first + child + 1)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Counts the swaps since the last comparison.
    struct List(Vec<usize>, usize);

    impl Items for List {
        fn swap(&mut self, [a, b]: [Operand; 2]) {
            self.0.swap(a.position as usize, b.position as usize);
            self.1 += 1;
            assert!(self.1 <= MAX_SWAPS);
        }

        fn sort_directly(&mut self, _: u32, _: u32) -> bool {
            false
        }
    }

    fn sort(items: Vec<usize>, mut less: impl FnMut(usize, usize) -> bool) -> Vec<usize> {
        let (mut sorter, mut need) = Sorter::new(items.len() as u32);
        let mut list = List(items, 0);
        while let Need::Compare(a, b) = need {
            // Every state on the way is one that can be restored.
            let (numbers, waiting) = sorter.save();
            sorter = Sorter::restore(&numbers, &waiting).unwrap();
            assert_eq!(sorter.comparison(), Some(need));
            list.1 = 0;
            need = sorter.advance(less(list.0[a as usize], list.0[b as usize]), &mut list);
        }
        assert_eq!(need, Need::Nothing);
        list.0
    }

    #[test]
    fn sorts_every_short_list() {
        for length in 2..=6u32 {
            let base = length as usize;
            for code in 0..base.pow(length) {
                let mut items: Vec<_> = (0..length).map(|i| code / base.pow(i) % base).collect();
                let sorted = sort(items.clone(), |a, b| a < b);
                items.sort_unstable();
                assert_eq!(sorted, items);
            }
        }
    }

    /// McIlroy's adversary fixes each value as late as it can, so that every pivot is a bad one.
    #[test]
    fn an_adversary_cannot_make_it_quadratic() {
        for length in [100, 101, 5000usize] {
            let mut values = vec![usize::MAX; length];
            let (mut fixed, mut candidate, mut comparisons) = (0, 0, 0);
            let sorted = sort((0..length).collect(), |a, b| {
                comparisons += 1;
                if values[a] == usize::MAX && values[b] == usize::MAX {
                    values[if a == candidate { a } else { b }] = fixed;
                    fixed += 1;
                }
                candidate =
                    [a, b].into_iter().find(|&i| values[i] == usize::MAX).unwrap_or(candidate);
                values[a] < values[b]
            });
            assert!(sorted.is_sorted_by_key(|&item| values[item]));
            assert!(comparisons < 6 * length * length.ilog2() as usize, "{comparisons}");
        }
    }
}
