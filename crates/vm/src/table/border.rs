//! The border that `#` finds.
//!
//! A table with holes has several, and the manual allows any. But programs rely on the reference's
//! choice, such as 3 for `{1, nil, 3}`, so the search here looks at the same keys: back from the end
//! of the array's capacity, or from the last border that was found.

use super::{Table, TableFlags};
use crate::heap::Heap;

impl Table {
    /// The border, if it is the array's length.
    #[inline(always)]
    pub(crate) fn obvious_border(self) -> Option<usize> {
        let length = self.array_length();
        let ends_in_value = length == 0 || !self.array.get().add(length - 1).get().is_nil();
        let is_the_end = match length < self.array_capacity() {
            true => self.header.has(TableFlags::MEASURED),
            false => !self.is_dictionary(),
        };
        (ends_in_value && is_the_end).then_some(length)
    }

    /// The border, if it is obvious, or just below where the search starts, as after a pop.
    #[inline(always)]
    pub(crate) fn quick_border(self) -> Option<usize> {
        self.obvious_border().or_else(|| {
            std::hint::cold_path();
            let start = self.search_start();
            if self.has_item(start) {
                let may_go_on = self.dictionary().is_some_and(|it| it.has_indices());
                return (!may_go_on).then_some(start);
            }
            let border = start.checked_sub(1).filter(|&it| it == 0 || self.has_item(it))?;
            self.trim_array(border, true);
            Some(border)
        })
    }

    /// `#t` with no metamethods.
    #[inline(always)]
    pub(crate) fn border(self, heap: &Heap) -> i64 {
        self.obvious_border().map_or_else(|| self.search_border(heap), |length| length as i64)
    }

    #[inline(always)]
    fn search_start(self) -> usize {
        match self.header.has(TableFlags::MEASURED) {
            true => self.array_length(),
            false => self.array_capacity(),
        }
    }

    #[inline(always)]
    fn has_item(self, index: usize) -> bool {
        self.item(index as i64).is_some_and(|slot| !slot.get().is_nil())
    }

    /// Forgets the nils after the first `length` slots.
    #[inline(always)]
    fn trim_array(self, length: usize, is_the_border: bool) {
        if length < self.array_length() {
            self.header.clear(TableFlags::DRAINING);
            self.array_length.set(length as u32);
        }
        self.header.clear(TableFlags::MEASURED);
        self.header.set(if is_the_border { TableFlags::MEASURED } else { 0 });
    }

    #[inline(never)]
    fn search_border(self, heap: &Heap) -> i64 {
        let start = self.search_start();
        if start == 0 || self.has_item(start) {
            return self.border_from(heap, start as u64);
        }
        let border = match self.has_item(start - 1) {
            true => start - 1,
            false => bisect(0, start as u64, |index| self.has_item(index as usize)) as usize,
        };
        let last = self.items().iter().rposition(|item| !item.is_nil());
        let filled = last.map_or(0, |last| last + 1);
        self.trim_array(filled, border == filled);
        border as i64
    }

    /// A border at or after `end`, where the array's items end.
    fn border_from(self, heap: &Heap, end: u64) -> i64 {
        let is_present = |index: u64| !self.get_int(heap, index as i64).is_nil();
        if !is_present(end + 1) {
            return end as i64;
        }
        let mut present = end.max(1);
        loop {
            let probe = (2 * present).min(i64::MAX as u64);
            if !is_present(probe) {
                return bisect(present, probe, is_present) as i64;
            }
            if probe == i64::MAX as u64 {
                return i64::MAX;
            }
            present = probe;
        }
    }
}

/// A border between `present` (or 0) and `absent`.
fn bisect(mut present: u64, mut absent: u64, is_present: impl Fn(u64) -> bool) -> u64 {
    while absent - present > 1 {
        let middle = present.midpoint(absent);
        if is_present(middle) { present = middle } else { absent = middle }
    }
    present
}
