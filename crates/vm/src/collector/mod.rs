//! The incremental mark and sweep collector.
//!
//! 1. It runs only at safe points, where each thread's top is above all its live values.
//! 2. The colour that means "marked" flips with each cycle, so survivors are never written to.
//! 3. While it marks, a marked object never points at an unmarked one: stores take [`Collector::barrier`].
//!    Stacks are the exception. The atomic step scans again each thread that has run or been
//!    written to since it was scanned.
//! 4. Nothing here recurses: large tables are scanned in slices, and ephemerons wait on their keys.

mod anchors;
mod atomic;
mod finalizers;
#[cfg(feature = "stress")]
mod invariants;
mod mark;
mod pacing;
#[cfg(feature = "stress")]
pub(crate) mod stress;
mod sweep;

use std::collections::VecDeque;

pub use anchors::Anchor;
use anchors::Anchors;
use hashbrown::HashMap;
use mark::Weakness;
pub use pacing::CollectorSettings;
pub(crate) use sweep::IDENTITY_BYTES;

use crate::heap::Object;
use crate::object::ThreadFlags;
use crate::value::Tag;
use crate::{Table, Thread, Value};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Phase {
    Idle,
    Marking,
    Sweeping,
    Finalizing,
}

/// No tag reaches this, so no store takes the barrier.
const NO_BARRIER: u8 = u8::MAX;

/// The state of the collector.
#[repr(C)]
pub(crate) struct Collector {
    /// Storing a value with this tag or a higher one takes the barrier.
    barrier_tag: u8,
    /// The colour of what this cycle, or the last one, has reached.
    marked: u8,
    /// The colour of new objects: unmarked while marking, and otherwise marked.
    birth: u8,
    phase: Phase,
    /// Marked objects that are yet to be scanned.
    grey: Vec<Object>,
    /// The large table that is being scanned in slices, and how far that has got.
    partial: Option<(Table, usize)>,
    /// Large tables that wait their turn for that.
    large: Vec<Table>,
    /// Threads to scan again in the atomic step.
    touched: Vec<Thread>,
    weak: Vec<(Table, Weakness)>,
    /// For each unmarked key of an ephemeron table, the last of its `waiting` values.
    awaited: HashMap<Object, usize>,
    /// Values that live if a key does, each with the one before it for the same key.
    waiting: Vec<(Value, Option<usize>)>,
    /// Threads that have had open upvalues.
    capturing: Vec<Thread>,
    /// Objects with finalisers, oldest first.
    finalizable: Vec<Value>,
    /// Dead objects whose finalisers are to run, in that order.
    doomed: VecDeque<Value>,
    /// About how many bytes are alive only for those finalisers.
    doomed_bytes: usize,
    /// Threads that the host has yet to be told are gone.
    freed_threads: usize,
    pub(crate) is_finalizing: bool,
    is_closing: bool,
    pub(crate) anchors: Anchors,
    /// The numbers that `tostring` shows instead of addresses.
    pub(crate) identities: HashMap<u64, u64>,
    pub(crate) settings: CollectorSettings,
}

impl Collector {
    pub(crate) fn new() -> Collector {
        Collector {
            barrier_tag: NO_BARRIER,
            marked: 1,
            birth: 1,
            phase: Phase::Idle,
            grey: Vec::new(),
            partial: None,
            large: Vec::new(),
            touched: Vec::new(),
            weak: Vec::new(),
            awaited: HashMap::new(),
            waiting: Vec::new(),
            capturing: Vec::new(),
            finalizable: Vec::new(),
            doomed: VecDeque::new(),
            doomed_bytes: 0,
            freed_threads: 0,
            is_finalizing: false,
            is_closing: false,
            anchors: Anchors::default(),
            identities: HashMap::new(),
            settings: CollectorSettings::default(),
        }
    }

    #[inline(always)]
    pub(crate) fn birth_colour(&self) -> u8 {
        self.birth
    }

    #[inline(always)]
    pub(crate) fn is_marking(&self) -> bool {
        self.barrier_tag != NO_BARRIER
    }

    /// Whether storing `value` takes the barrier now. One compare, for the interpreter.
    #[inline(always)]
    pub(crate) fn needs_barrier(&self, value: Value) -> bool {
        value.tag() as u8 >= self.barrier_tag
    }

    /// Must follow every store of `value` into `owner` (rule 3).
    #[inline(always)]
    pub(crate) fn barrier(&mut self, owner: Object, value: Value) {
        if self.needs_barrier(value) && self.is_marked(owner) {
            self.shade(value);
        }
    }

    /// Must follow every store of `value` into a root.
    #[inline(never)]
    pub(crate) fn shade(&mut self, value: Value) {
        if self.needs_barrier(value) {
            self.mark(value);
        }
    }

    /// Must follow every store of a pointer to `object` that is not a value.
    pub(crate) fn shade_object(&mut self, object: Object) {
        if self.is_marking() {
            self.mark_object(object);
        }
    }

    /// Must come before a thread runs, or is written to while it does not (rule 3).
    #[inline(always)]
    pub(crate) fn touch(&mut self, thread: Thread) {
        if thread.header.has(ThreadFlags::SCANNED) {
            thread.header.clear(ThreadFlags::SCANNED);
            if self.is_marking() && self.is_marked(thread.0.erase()) {
                self.touched.push(thread);
            }
        }
    }

    /// Must come before a thread opens an upvalue.
    #[inline]
    pub(crate) fn note_capturing(&mut self, thread: Thread) {
        if !thread.header.has(ThreadFlags::CAPTURED) {
            thread.header.set(ThreadFlags::CAPTURED);
            self.capturing.push(thread);
        }
    }

    /// Brings back a string that was found in the intern table, in case it awaits the sweeper.
    #[inline(always)]
    pub(crate) fn revive(&self, string: Object) {
        if !self.is_marking() {
            string.colour.set(self.marked);
        }
    }

    #[inline(always)]
    fn is_marked(&self, object: Object) -> bool {
        object.colour.get() == self.marked
    }

    #[inline(always)]
    fn mark(&mut self, value: Value) {
        if let Some(object) = value.as_object()
            && !self.is_marked(object)
        {
            object.colour.set(self.marked);
            if value.tag() > Tag::LongStr {
                self.grey.push(object);
            }
        }
    }

    /// Marks an object that is not a string.
    #[inline(always)]
    fn mark_object(&mut self, object: Object) {
        if !self.is_marked(object) {
            object.colour.set(self.marked);
            self.grey.push(object);
        }
    }
}
