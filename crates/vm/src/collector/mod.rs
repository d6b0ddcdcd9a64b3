//! The collector: generational and incremental mark and sweep, which never moves an object.
//!
//! 1. It runs only at safe points, where each thread's top is above all its live values.
//! 2. A mark outlasts its cycle: marked objects are the old ones, and new objects are unmarked.
//!    A minor cycle marks the young objects that are alive. A major cycle first unmarks everything,
//!    by changing which colour means "marked". Both kinds work in steps.
//! 3. A marked object points at an unmarked one only if the collector is to look at it again. The
//!    [`barrier`] sees to that. Stacks take none: a thread is scanned again once it is touched.
//! 4. Nothing here recurses, and no step goes through a list that grows with the heap. The
//!    exceptions are a stack, a weak table, and objects with finalisers or [`traced`] anchors that
//!    die together.

mod anchors;
mod atomic;
mod barrier;
mod cycle;
mod finalizers;
#[cfg(feature = "stress")]
mod invariants;
mod mark;
mod pacing;
mod registry;
#[cfg(debug_assertions)]
mod rooting;
#[cfg(feature = "stress")]
pub(crate) mod stress;
mod sweep;
mod traced;

use std::collections::VecDeque;

pub use anchors::Anchor;
use anchors::Anchors;
use hashbrown::HashMap;
use mark::Weakness;
pub use pacing::CollectorSettings;
use pacing::Pacer;
use registry::Registry;
pub(crate) use sweep::IDENTITY_BYTES;
pub use traced::{FindAnchors, HeldAnchors};

use crate::heap::{Colour, Object};
use crate::value::{Slot, Tag};
use crate::{Table, Thread, Value};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Phase {
    Idle,
    Marking,
    Sweeping,
    Finalizing,
}

/// The state of the collector.
#[repr(C)]
pub(crate) struct Collector {
    /// Bytes that may still be allocated before the collector is due. Negative once it is.
    pub(crate) allowance: isize,
    /// The bytes in use at which the allowance is zero.
    pub(crate) threshold: isize,
    /// The bit of an object's colour that means "marked".
    pub(crate) marked: u8,
    phase: Phase,
    /// The kind of the cycle under way, or else of the last one.
    is_major: bool,
    /// Whether the barrier has kept rule 3 since marking last ended, as a minor cycle needs.
    tracks_young: bool,
    /// How often marking has ended. An object that nothing keeps is alive until this changes.
    pub(crate) cycles: u64,
    /// Marked objects that are yet to be scanned.
    grey: Vec<Object>,
    /// Old objects to scan again, because they have been given a young value.
    remembered: Vec<Object>,
    /// Slots of large old tables that have been given a young value.
    remembered_slots: Vec<Slot>,
    /// The large table that is being scanned in slices, and how far that has got.
    partial: Option<(Table, usize)>,
    /// Large tables that wait their turn for that.
    large: Vec<Table>,
    /// Marked threads that have run or been written to since they were scanned.
    touched: Vec<Thread>,
    /// Those that marking has taken on.
    rescanning: Vec<Thread>,
    /// How often this cycle has tried to end its marking.
    attempts: u32,
    weak: Vec<(Table, Weakness)>,
    /// For each unmarked key of an ephemeron table, the last of its `waiting` values.
    awaited: HashMap<Object, usize>,
    /// Values that live if a key does, each with the one before it for the same key.
    waiting: Vec<(Value, Option<usize>)>,
    /// Threads that have had open upvalues.
    capturing: Registry<()>,
    /// Objects with finalisers, each with a number that gives their order.
    finalizable: Registry<u64>,
    finalizers_noted: u64,
    holders: traced::Holders,
    /// Dead objects whose finalisers are to run, in that order.
    doomed: VecDeque<Value>,
    /// About how many bytes are alive only for those finalisers.
    doomed_bytes: usize,
    /// How many of the VM's linked prototypes, from the first, are old.
    old_linked: usize,
    /// Threads that the host has yet to be told are gone.
    freed_threads: usize,
    pub(crate) is_finalizing: bool,
    is_closing: bool,
    pub(crate) anchors: Anchors,
    /// The numbers that `tostring` shows instead of addresses.
    pub(crate) identities: HashMap<u64, u64>,
    pub(crate) settings: CollectorSettings,
    pacer: Pacer,
    #[cfg(debug_assertions)]
    rooting: rooting::RootingCheck,
}

impl Collector {
    pub(crate) fn new() -> Collector {
        Collector {
            allowance: 0,
            threshold: 0,
            marked: Colour::FIRST_MARK,
            phase: Phase::Idle,
            is_major: false,
            tracks_young: true,
            cycles: 0,
            grey: Vec::new(),
            remembered: Vec::new(),
            remembered_slots: Vec::new(),
            partial: None,
            large: Vec::new(),
            touched: Vec::new(),
            rescanning: Vec::new(),
            attempts: 0,
            weak: Vec::new(),
            awaited: HashMap::new(),
            waiting: Vec::new(),
            capturing: Registry::default(),
            finalizable: Registry::default(),
            finalizers_noted: 0,
            holders: traced::Holders::default(),
            doomed: VecDeque::new(),
            doomed_bytes: 0,
            old_linked: 0,
            freed_threads: 0,
            is_finalizing: false,
            is_closing: false,
            anchors: Anchors::default(),
            identities: HashMap::new(),
            settings: CollectorSettings::default(),
            pacer: Pacer::default(),
            #[cfg(debug_assertions)]
            rooting: rooting::RootingCheck::new(),
        }
    }

    #[inline(always)]
    fn is_marking(&self) -> bool {
        self.phase == Phase::Marking
    }

    /// Makes the collector due `bytes` sooner.
    #[inline]
    pub(crate) fn hasten(&mut self, bytes: usize) {
        self.allowance -= bytes as isize;
        self.threshold -= bytes as isize;
    }

    /// Brings back a string that was found in the intern table, in case it awaits the sweeper.
    #[inline(always)]
    pub(crate) fn revive(&self, string: Object) {
        if self.phase == Phase::Sweeping {
            string.colour.set(self.marked);
        }
        #[cfg(debug_assertions)]
        string.colour.update(|colour| colour & !Colour::CONDEMNED);
    }

    /// Tells a debug build that Rust code has `object`, which nothing else may keep.
    #[inline(always)]
    pub(crate) fn note_held(&mut self, _object: Option<Object>) {
        #[cfg(debug_assertions)]
        _object.inspect(|&object| self.rooting.note(object));
    }

    /// Tells a debug build that the Rust code which has run so far holds nothing any more.
    #[inline(always)]
    pub(crate) fn forget_held(&mut self) {
        #[cfg(debug_assertions)]
        self.rooting.forget();
    }

    #[inline(always)]
    pub(crate) fn is_marked(&self, object: Object) -> bool {
        object.colour.get() & self.marked != 0
    }

    #[inline(always)]
    fn mark(&mut self, value: Value) {
        if let Some(object) = value.as_object()
            && !self.is_marked(object)
        {
            object.colour.set(self.marked | Colour::WATCHED);
            if value.tag() > Tag::LongStr {
                self.grey.push(object);
            }
        }
    }

    /// Marks an object that is not a string.
    #[inline(always)]
    fn mark_object(&mut self, object: Object) {
        if !self.is_marked(object) {
            object.colour.set(self.marked | Colour::WATCHED);
            self.grey.push(object);
        }
    }
}
