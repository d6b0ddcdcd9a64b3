//! Roots that Rust code holds.

use super::Collector;
use crate::{Value, Vm};

/// Keeps a value alive until it is given to [`Vm::release`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Anchor(u32);

impl Anchor {
    pub(super) fn index(self) -> usize {
        self.0 as usize
    }
}

#[derive(Default)]
pub(crate) struct Anchors {
    /// A released anchor holds the index of the one that was released before it, or nil.
    pub(super) values: Vec<Value>,
    last_released: Option<Anchor>,
    /// Those that have been given a young value since the last cycle.
    changed: Vec<Anchor>,
    /// For each anchor, whether it is in `changed`.
    is_changed: Vec<bool>,
    /// For each anchor, whether a major cycle is to pass it over: see [`super::traced`].
    is_left_out: Vec<bool>,
    /// How many, from the first, a major cycle has yet to mark.
    unmarked: usize,
}

impl Anchors {
    pub(super) fn forget_marks(&mut self) {
        self.unmarked = self.values.len();
        self.changed.drain(..).for_each(|anchor| self.is_changed[anchor.index()] = false);
    }

    #[inline]
    fn released_before(&self, anchor: Anchor) -> Option<Anchor> {
        self.values[anchor.index()].as_int().map(|index| Anchor(index as u32))
    }

    pub(super) fn leave_out(&mut self, anchor: Anchor, is_left_out: bool) {
        self.is_left_out[anchor.index()] = is_left_out;
    }
}

impl Collector {
    /// Marks the values of up to `most` of the anchors that need it, and returns of how many.
    pub(super) fn mark_some_anchors(&mut self, most: usize) -> usize {
        for count in 0..most {
            let anchors = &mut self.anchors;
            let index = if let Some(Anchor(index)) = anchors.changed.pop() {
                anchors.is_changed[index as usize] = false;
                index as usize
            } else if anchors.unmarked > 0 {
                anchors.unmarked -= 1;
                if anchors.is_left_out[anchors.unmarked] {
                    continue;
                }
                anchors.unmarked
            } else {
                return count;
            };
            self.mark(self.anchors.values[index]);
        }
        most
    }
}

#[cfg(feature = "stress")]
impl Anchors {
    pub(super) fn count(&self) -> usize {
        let released = std::iter::successors(self.last_released, |&it| self.released_before(it));
        self.values.len() - released.count()
    }
}

impl Vm {
    /// Makes `value` a root.
    #[inline]
    pub fn anchor(&mut self, value: Value) -> Anchor {
        let anchors = &mut self.heap.collector.anchors;
        let anchor = anchors.last_released.unwrap_or_else(|| {
            anchors.values.push(Value::NIL);
            anchors.is_changed.push(false);
            anchors.is_left_out.push(false);
            Anchor(u32::try_from(anchors.values.len() - 1).expect("fewer than 2^32 anchors"))
        });
        anchors.last_released = anchors.released_before(anchor);
        self.heap.charge_unchecked(size_of::<Value>());
        self.set_anchored(anchor, value);
        anchor
    }

    /// The value that `anchor` keeps.
    #[inline]
    pub fn anchored(&self, anchor: Anchor) -> Value {
        self.heap.collector.anchors.values[anchor.0 as usize]
    }

    /// The values of all the anchors, and some nils and integers.
    pub(crate) fn anchored_values(&self) -> impl Iterator<Item = Value> {
        self.heap.collector.anchors.values.iter().copied()
    }

    /// Makes `anchor` keep another value.
    #[inline]
    pub fn set_anchored(&mut self, anchor: Anchor, value: Value) {
        value.assert_rooted();
        let collector = &mut self.heap.collector;
        collector.anchors.values[anchor.0 as usize] = value;
        if value.as_object().is_some_and(|object| !collector.is_marked(object))
            && !std::mem::replace(&mut collector.anchors.is_changed[anchor.0 as usize], true)
        {
            collector.anchors.changed.push(anchor);
        }
    }

    /// Ends an anchor. It must not be used again.
    #[inline]
    pub fn release(&mut self, anchor: Anchor) {
        let anchors = &mut self.heap.collector.anchors;
        let before = anchors.last_released.replace(anchor);
        anchors.values[anchor.index()] = before.map(|it| Value::from(i64::from(it.0))).into();
        self.heap.refund(size_of::<Value>());
    }
}
