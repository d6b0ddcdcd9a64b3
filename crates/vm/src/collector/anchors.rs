//! Roots that Rust code holds.

use crate::{Value, Vm};

/// Keeps a value alive until it is given to [`Vm::release`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Anchor(u32);

#[derive(Default)]
pub(crate) struct Anchors {
    pub(super) values: Vec<Value>,
    free: Vec<Anchor>,
}

#[cfg(feature = "stress")]
impl Anchors {
    pub(super) fn count(&self) -> usize {
        self.values.len() - self.free.len()
    }
}

impl Vm {
    /// Makes `value` a root.
    #[inline]
    pub fn anchor(&mut self, value: Value) -> Anchor {
        let anchors = &mut self.heap.collector.anchors;
        let anchor = anchors.free.pop().unwrap_or_else(|| {
            anchors.values.push(Value::NIL);
            Anchor(u32::try_from(anchors.values.len() - 1).expect("fewer than 2^32 anchors"))
        });
        self.heap.charge_unchecked(size_of::<Value>());
        self.set_anchored(anchor, value);
        anchor
    }

    /// The value that `anchor` keeps.
    #[inline]
    pub fn anchored(&self, anchor: Anchor) -> Value {
        self.heap.collector.anchors.values[anchor.0 as usize]
    }

    /// Makes `anchor` keep another value.
    #[inline]
    pub fn set_anchored(&mut self, anchor: Anchor, value: Value) {
        let collector = &mut self.heap.collector;
        collector.anchors.values[anchor.0 as usize] = value;
        if collector.needs_barrier(value) {
            collector.shade(value);
        }
    }

    /// Ends an anchor. It must not be used again.
    #[inline]
    pub fn release(&mut self, anchor: Anchor) {
        let anchors = &mut self.heap.collector.anchors;
        anchors.values[anchor.0 as usize] = Value::NIL;
        anchors.free.push(anchor);
        self.heap.refund(size_of::<Value>());
    }
}
