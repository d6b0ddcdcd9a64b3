//! Shapes: the ordered lists of short string keys that tables built alike share.
//!
//! Shapes form a tree in which a child has one more key than its parent. An id is reused only
//! after [`Shapes::sweep`], and the collector then empties every cache that holds it.

use std::cell::Cell;

use hashbrown::HashTable;

use super::KeyOrigin;
use crate::heap::{Heap, widen};
use crate::{Event, Str};

/// A table with more fields becomes a dictionary.
pub(crate) const MAX_SHAPED_FIELDS: usize = 32;
/// Computed keys suggest a map, so they make new shapes only this small and this few.
const MAX_COMPUTED_FIELDS: usize = 16;
const MAX_COMPUTED_CHILDREN: u16 = 16;
const MAX_COMPUTED_FIRST_KEYS: u16 = 256;
/// Keys in ever new combinations would make shapes without end, so there is a budget for those that
/// no instruction has asked for. Computed keys may use only a part of it. It grows with the heap.
const IMPROVISED_SHAPES: usize = 3072;
const IMPROVISED_COMPUTED_SHAPES: usize = 1024;
/// Records with a few optional fields use their shapes again and again, so they may have more.
const IMPROVISED_RECORD_SHAPES: usize = 4 << 10;
const HEAP_BYTES_PER_IMPROVISED_SHAPE: usize = 8 << 10;
/// Once that budget has refused a shape, shapes are swept after so many major cycles.
const CYCLES_AFTER_REFUSAL: u8 = 8;
const MAX_SHAPES: usize = u16::MAX as usize;
pub(crate) const BUCKETS: usize = 2 * MAX_SHAPED_FIELDS;
/// Shapes are swept once their number has doubled, and grown by this much.
const SWEEP_SLACK: usize = 512;

/// The number of a shape.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ShapeId(pub u16);

impl ShapeId {
    /// Not a shape: the table has a dictionary, and no cache knows it.
    pub(crate) const DICTIONARY: ShapeId = ShapeId(0);
    pub(crate) const EMPTY: ShapeId = ShapeId(1);
    /// No table has it.
    const NONE: ShapeId = ShapeId(MAX_SHAPES as u16);
}

pub(crate) struct Shape {
    /// An open-addressed index by hash: a key's position plus one, or 0.
    pub(crate) buckets: [u8; BUCKETS],
    keys: Box<[Str]>,
    /// For machine code, which cannot know the layout of a `Box`.
    pub(crate) keys_address: usize,
    parent: ShapeId,
    children: u16,
    /// It stands for one dictionary, and has no keys.
    is_private: bool,
    /// It counts against the budget.
    is_improvised: bool,
    /// How many times it is held, which keeps it from being freed.
    holds: u32,
}

impl Shape {
    fn empty() -> Shape {
        Shape {
            buckets: [0; BUCKETS],
            keys: Box::default(),
            keys_address: 0,
            parent: ShapeId::EMPTY,
            children: 0,
            is_private: false,
            is_improvised: false,
            holds: 0,
        }
    }

    fn bytes(keys: usize) -> usize {
        size_of::<Shape>() + (keys + 4) * size_of::<Str>()
    }
}

/// The shape `child` is `parent` with one more key.
struct Transition {
    key: Str,
    parent: ShapeId,
    child: ShapeId,
    hash: u32,
}

#[inline(always)]
fn transition_hash(parent: ShapeId, key: Str) -> u32 {
    key.short_hash() ^ u32::from(parent.0).wrapping_mul(0x9e37_79b1)
}

pub(crate) struct Shapes {
    /// By id. One that is free has no keys, and is not private.
    shapes: Vec<Shape>,
    /// Where the first is, for machine code.
    pub(crate) address: usize,
    /// By id, whether the collector has met a table of that shape in this cycle.
    in_use: Vec<bool>,
    free: Vec<ShapeId>,
    transitions: HashTable<Transition>,
    count_to_sweep_at: usize,
    improvised: usize,
    /// The major cycles that have begun since the budget refused a shape, if it has.
    cycles_since_refusal: Option<u8>,
    /// By event, the shape of the last metatable that had its handler, and the position there.
    pub(crate) last_handlers: [Cell<(ShapeId, u8)>; Event::KEYS.len()],
}

impl Shapes {
    pub(crate) fn new() -> Shapes {
        let shapes = vec![Shape::empty(), Shape::empty()];
        Shapes {
            address: shapes.as_ptr().expose_provenance(),
            shapes,
            in_use: vec![false; 2],
            free: Vec::new(),
            transitions: HashTable::new(),
            count_to_sweep_at: SWEEP_SLACK,
            improvised: 0,
            cycles_since_refusal: None,
            last_handlers: [const { Cell::new((ShapeId::NONE, 0)) }; _],
        }
    }

    pub(crate) fn has(&self, id: ShapeId) -> bool {
        usize::from(id.0) < self.shapes.len()
    }

    #[inline(always)]
    fn get(&self, id: ShapeId) -> &Shape {
        debug_assert!(self.has(id));
        // SAFETY: ids come from `register_shape`, and the list never shrinks.
        unsafe { self.shapes.get_unchecked(usize::from(id.0)) }
    }

    #[inline(always)]
    pub(crate) fn keys(&self, id: ShapeId) -> &[Str] {
        &self.get(id).keys
    }

    /// The position of the short string `key` among a shape's keys.
    #[inline(always)]
    pub(crate) fn position(&self, id: ShapeId, key: Str) -> Option<usize> {
        let shape = self.get(id);
        let mut bucket = key.short_hash() as usize;
        loop {
            let position = usize::from(shape.buckets[bucket % BUCKETS]).checked_sub(1)?;
            // SAFETY: `add_shape` puts only the positions of the shape's keys in its buckets.
            if unsafe { shape.keys.get_unchecked(position) }.0 == key.0 {
                return Some(position);
            }
            bucket += 1;
        }
    }

    #[inline(always)]
    fn child(&self, parent: ShapeId, key: Str) -> Option<ShapeId> {
        // `find` would call the test through a pointer.
        for transition in self.transitions.iter_hash(widen(transition_hash(parent, key))) {
            if transition.key.0 == key.0 && transition.parent == parent {
                return Some(transition.child);
            }
        }
        None
    }

    #[inline(always)]
    pub(crate) fn note_use(&mut self, id: ShapeId) {
        self.in_use[usize::from(id.0)] = true;
    }

    /// Keeps `id` from being freed until it is given to [`Shapes::release`].
    pub(crate) fn hold(&mut self, id: ShapeId) {
        self.note_use(id);
        self.shapes[usize::from(id.0)].holds += 1;
    }

    /// Whether `id` is free. It can tell only straight after a sweep.
    pub(crate) fn is_freed(&self, id: ShapeId) -> bool {
        id.0 > ShapeId::EMPTY.0 && !self.in_use[usize::from(id.0)]
    }

    pub(crate) fn is_private(&self, id: ShapeId) -> bool {
        self.shapes[usize::from(id.0)].is_private
    }

    pub(crate) fn release(&mut self, id: ShapeId) {
        self.shapes[usize::from(id.0)].holds -= 1;
    }

    /// Whether a shape extends one that an instruction asked for, by keys from a small choice.
    fn is_of_record(&self, mut id: ShapeId) -> bool {
        while id != ShapeId::EMPTY && self.get(id).children < MAX_COMPUTED_CHILDREN {
            if !self.get(id).is_improvised {
                return true;
            }
            id = self.get(id).parent;
        }
        false
    }

    /// The keys that the collector must keep.
    pub(crate) fn all_keys(&self) -> impl Iterator<Item = Str> {
        self.shapes.iter().filter_map(|shape| shape.keys.last().copied())
    }

    pub(crate) fn forget_uses(&mut self) {
        self.cycles_since_refusal = self.cycles_since_refusal.map(|count| count.saturating_add(1));
        for (in_use, shape) in self.in_use.iter_mut().zip(&self.shapes) {
            *in_use = shape.holds > 0;
        }
    }

    pub(crate) fn is_sweep_due(&self) -> bool {
        self.shapes.len() - self.free.len() >= self.count_to_sweep_at
            || self.cycles_since_refusal >= Some(CYCLES_AFTER_REFUSAL)
    }

    /// Frees the shapes that no table has or descends from, and returns their bytes.
    pub(crate) fn sweep(&mut self) -> usize {
        for id in 0..self.shapes.len() {
            let mut id = id;
            while self.in_use[id] && !self.in_use[usize::from(self.shapes[id].parent.0)] {
                id = self.shapes[id].parent.0.into();
                self.in_use[id] = true;
            }
        }
        let mut freed_bytes = 0;
        for id in 0..self.shapes.len() {
            if self.in_use[id] || self.shapes[id].keys.is_empty() && !self.shapes[id].is_private {
                continue;
            }
            let shape = std::mem::replace(&mut self.shapes[id], Shape::empty());
            if !shape.keys.is_empty() {
                let siblings = &mut self.shapes[usize::from(shape.parent.0)].children;
                *siblings = siblings.saturating_sub(1);
            }
            self.improvised -= usize::from(shape.is_improvised);
            self.free.push(ShapeId(id as u16));
            freed_bytes += Shape::bytes(shape.keys.len());
        }
        self.transitions.retain(|transition| self.in_use[usize::from(transition.child.0)]);
        self.cycles_since_refusal = None;
        self.last_handlers.fill(Cell::new((ShapeId::NONE, 0)));
        let live = self.shapes.len() - self.free.len();
        self.count_to_sweep_at = (2 * live + SWEEP_SLACK).min(live.midpoint(MAX_SHAPES) + 1);
        freed_bytes
    }
}

impl Heap {
    /// The shape with the keys of `id` and then `key`, unless a dictionary is better.
    #[inline]
    pub(crate) fn extend_shape(
        &mut self,
        id: ShapeId,
        key: Str,
        origin: KeyOrigin,
    ) -> Option<ShapeId> {
        let known = self.shapes.child(id, key);
        known.or_else(|| self.add_shape(id, key, origin))
    }

    /// As [`Heap::extend_shape`], for a store that no instruction will remember.
    #[inline]
    pub(super) fn extend_shape_within_budget(
        &mut self,
        id: ShapeId,
        key: Str,
        origin: KeyOrigin,
    ) -> Option<ShapeId> {
        let known = self.shapes.child(id, key);
        known.or_else(|| self.improvise_shape(id, key, origin))
    }

    #[inline(never)]
    fn improvise_shape(&mut self, id: ShapeId, key: Str, origin: KeyOrigin) -> Option<ShapeId> {
        let budget = match origin {
            KeyOrigin::Literal => IMPROVISED_SHAPES,
            KeyOrigin::Computed => IMPROVISED_COMPUTED_SHAPES,
        };
        let spent =
            self.shapes.improvised.saturating_sub(self.used() / HEAP_BYTES_PER_IMPROVISED_SHAPE);
        if spent >= budget && (spent >= IMPROVISED_RECORD_SHAPES || !self.shapes.is_of_record(id)) {
            self.shapes.cycles_since_refusal.get_or_insert(0);
            return None;
        }
        let child = self.add_shape(id, key, origin)?;
        self.shapes.shapes[usize::from(child.0)].is_improvised = true;
        self.shapes.improvised += 1;
        Some(child)
    }

    #[cold]
    fn add_shape(&mut self, id: ShapeId, key: Str, origin: KeyOrigin) -> Option<ShapeId> {
        let parent = self.shapes.get(id);
        let position = parent.keys.len();
        let (most_fields, most_children) = match origin {
            KeyOrigin::Literal => (MAX_SHAPED_FIELDS, u16::MAX),
            KeyOrigin::Computed if position == 0 => (1, MAX_COMPUTED_FIRST_KEYS),
            KeyOrigin::Computed => (MAX_COMPUTED_FIELDS, MAX_COMPUTED_CHILDREN),
        };
        if position >= most_fields || parent.children >= most_children {
            return None;
        }

        let mut buckets = parent.buckets;
        let mut probes = (key.short_hash() as usize % BUCKETS..).map(|bucket| bucket % BUCKETS);
        let bucket = probes.find(|&bucket| buckets[bucket] == 0)?;
        buckets[bucket] = position as u8 + 1;
        let keys = parent.keys.iter().copied().chain([key]).collect();
        let child = self.register_shape(Shape { buckets, keys, parent: id, ..Shape::empty() })?;
        self.collector.shade(key.into());
        self.shapes.shapes[usize::from(id.0)].children += 1;
        let hash = transition_hash(id, key);
        let transition = Transition { key, parent: id, child, hash };
        self.shapes.transitions.insert_unique(widen(hash), transition, |it| widen(it.hash));
        Some(child)
    }

    pub(super) fn add_private_shape(&mut self) -> Option<ShapeId> {
        let id = self.register_shape(Shape { is_private: true, ..Shape::empty() })?;
        self.shapes.note_use(id);
        Some(id)
    }

    fn register_shape(&mut self, shape: Shape) -> Option<ShapeId> {
        if self.shapes.free.is_empty() && self.shapes.shapes.len() == MAX_SHAPES {
            return None;
        }
        self.charge(Shape::bytes(shape.keys.len())).ok()?;
        let shapes = &mut self.shapes;
        let id = shapes.free.pop().unwrap_or_else(|| {
            shapes.shapes.push(Shape::empty());
            shapes.in_use.push(false);
            ShapeId(shapes.shapes.len() as u16 - 1)
        });
        let keys_address = shape.keys.as_ptr().expose_provenance();
        shapes.shapes[usize::from(id.0)] = Shape { keys_address, ..shape };
        shapes.address = shapes.shapes.as_ptr().expose_provenance();
        Some(id)
    }
}
