//! A list of objects that need attention when they die, kept so that the step which ends marking
//! looks only at those that may have.

use crate::heap::{Object, move_all};

/// Objects, each with a `T`, in no order.
pub(super) struct Registry<T> {
    /// Those that are known to be marked.
    marked: Vec<(Object, T)>,
    /// Those that have not been looked at since they were added, or since a major cycle began.
    unsorted: Vec<(Object, T)>,
    /// Those that were unmarked when this cycle looked.
    doubtful: Vec<(Object, T)>,
}

impl<T> Default for Registry<T> {
    fn default() -> Self {
        Self { marked: Vec::new(), unsorted: Vec::new(), doubtful: Vec::new() }
    }
}

impl<T> Registry<T> {
    pub(super) fn add(&mut self, object: Object, data: T) {
        self.unsorted.push((object, data));
    }

    pub(super) fn forget_marks(&mut self) {
        move_all(&mut self.marked, &mut self.unsorted);
    }

    /// Looks at up to `most` objects, and returns at how many. `mark` is the colour's bit.
    pub(super) fn sort_some(&mut self, mark: u8, most: usize) -> usize {
        let count = self.unsorted.len().min(most);
        for entry in self.unsorted.drain(self.unsorted.len() - count..) {
            let is_marked = entry.0.colour.get() & mark != 0;
            if is_marked { self.marked.push(entry) } else { self.doubtful.push(entry) }
        }
        count
    }

    /// The objects that are not known to be marked.
    pub(super) fn doubtful(&self) -> impl Iterator<Item = Object> {
        self.doubtful.iter().chain(&self.unsorted).map(|entry| entry.0)
    }

    /// The objects that [`Registry::sort_some`] has found unmarked, in that order.
    pub(super) fn sorted_doubtful(&self) -> &[(Object, T)] {
        &self.doubtful
    }

    /// Removes the objects that are not marked.
    pub(super) fn take_unmarked(&mut self, mark: u8) -> Vec<(Object, T)> {
        move_all(&mut self.doubtful, &mut self.unsorted);
        self.sort_some(mark, usize::MAX);
        std::mem::take(&mut self.doubtful)
    }

    pub(super) fn take_all(&mut self) -> Vec<(Object, T)> {
        self.forget_marks();
        self.take_unmarked(0)
    }

    #[cfg(any(debug_assertions, feature = "stress"))]
    pub(super) fn all(&self) -> impl Iterator<Item = Object> {
        self.marked.iter().map(|entry| entry.0).chain(self.doubtful())
    }
}
