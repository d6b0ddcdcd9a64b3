//! Anchors that a userdata holds, which keep their values alive only while it lives.
//!
//! A major cycle asks each *holder* that it has not reached for its anchors, and leaves those out
//! of the roots. Rust code may move an anchor at any time, with no barrier. So the step that ends
//! marking asks the unreached holders again, and marks every anchor that they no longer have.
//! The others are set to nil. In a minor cycle every anchor is a root.

use std::mem;

use hashbrown::HashSet;

use super::{Anchor, Registry};
use crate::heap::Object;
use crate::object::Typed;
use crate::{Userdata, Value, Vm};

/// How many holders one piece of work looks at.
const HOLDERS_PER_SLICE: usize = 256;
/// What asking a holder, or hearing of an anchor, counts as.
const ASKING_WORK: usize = 8;

/// Names the anchors that a userdata alone holds, and that no operation under way relies on.
pub type FindAnchors = fn(Userdata, &mut HeldAnchors);

#[derive(Default)]
pub(super) struct Holders {
    all: Registry<FindAnchors>,
    /// The anchors that this cycle has left out of the roots.
    left_out: Vec<Anchor>,
}

impl Holders {
    pub(super) fn forget_marks(&mut self) {
        self.all.forget_marks();
    }
}

/// Receives the anchors of one holder.
pub struct HeldAnchors<'a> {
    vm: &'a mut Vm,
    holder: Value,
}

impl HeldAnchors<'_> {
    /// The VM that is collecting.
    pub fn vm(&self) -> &Vm {
        self.vm
    }

    /// Says that only the holder has `anchor`.
    pub fn add(&mut self, anchor: Anchor) {
        let value = self.vm.anchored(anchor);
        let collector = &mut self.vm.heap.collector;
        collector.anchors.leave_out(anchor, true);
        collector.holders.left_out.push(anchor);
        collector.mark_after(self.holder, value);
    }

    /// Gives the holder an anchor of its own, in place of one that it shares.
    pub fn add_copy(&mut self, shared: Anchor) -> Anchor {
        let (value, anchor) = (self.vm.anchored(shared), self.vm.anchor(Value::NIL));
        self.vm.heap.collector.anchors.values[anchor.index()] = value;
        self.add(anchor);
        anchor
    }
}

impl Vm {
    /// Has the collector ask `find` which anchors `holder` has. If it dies, they are set to nil.
    pub fn trace_anchors(&mut self, holder: Userdata, find: FindAnchors) {
        self.heap.collector.holders.all.add(holder.0.erase(), find);
    }

    /// Asks some of the holders that a major cycle has not reached, and returns the work done.
    pub(super) fn ask_some_holders(&mut self) -> Option<usize> {
        let collector = &mut self.heap.collector;
        if !collector.is_major {
            return None;
        }
        let Holders { all, left_out } = &mut collector.holders;
        let (asked, found) = (all.sorted_doubtful().len(), left_out.len());
        let sorted = all.sort_some(collector.marked, HOLDERS_PER_SLICE);
        let unreached = all.sorted_doubtful()[asked..].to_vec();
        self.ask(&unreached);
        let found = self.heap.collector.holders.left_out.len() - found;
        (sorted > 0).then_some(sorted + ASKING_WORK * (unreached.len() + found))
    }

    fn ask(&mut self, holders: &[(Object, FindAnchors)]) {
        for &(object, find) in holders {
            if let Typed::Userdata(holder) = object.typed()
                && !self.heap.collector.is_marked(object)
            {
                find(holder, &mut HeldAnchors { vm: self, holder: holder.into() });
            }
        }
    }

    /// Marks the anchors that were left out, but for those that unreached holders still have.
    pub(super) fn mark_escaped_anchors(&mut self) {
        let holders = &mut self.heap.collector.holders;
        if holders.left_out.is_empty() {
            return;
        }
        let (earlier, doubtful) =
            (mem::take(&mut holders.left_out), holders.all.sorted_doubtful().to_vec());
        self.ask(&doubtful);
        let collector = &mut self.heap.collector;
        let still_held: HashSet<Anchor> = collector.holders.left_out.iter().copied().collect();
        for anchor in earlier.into_iter().filter(|anchor| !still_held.contains(anchor)) {
            collector.anchors.leave_out(anchor, false);
            collector.mark(collector.anchors.values[anchor.index()]);
        }
        self.propagate(usize::MAX);
    }

    /// Forgets the holders that are dead, and empties the anchors that only they kept.
    pub(super) fn forget_dead_holders(&mut self) {
        let collector = &mut self.heap.collector;
        collector.holders.all.take_unmarked(collector.marked);
        for anchor in mem::take(&mut collector.holders.left_out) {
            collector.anchors.leave_out(anchor, false);
            if collector.is_unreached(collector.anchors.values[anchor.index()]) {
                collector.anchors.values[anchor.index()] = Value::NIL;
            }
        }
    }
}
