//! What compiled code relies on, and the count of how much code makes each assumption.

use std::cell::Cell;
use std::hash::Hash;

use hashbrown::HashMap;
use hashbrown::hash_map::Entry;

use super::Known;
use crate::table::ShapeId;

/// An object's address, and that of the name of one of its fields or else [`WHOLE`].
pub(super) type Assumption = (usize, usize);

/// Stands for a table's metatable, a closure's upvalues or an upvalue's value.
pub(super) const WHOLE: usize = 0;
/// In place of a name, among broken assumptions: the table's fields are often stored to.
pub(super) const OFTEN_CHANGED: usize = 1;
/// Stands for the metatables of the types whose values have none of their own.
pub(super) const TYPE_METATABLES: Assumption = (0, WHOLE);

/// What a piece of compiled code relies on.
#[derive(Default)]
pub(super) struct Dependencies {
    pub(super) assumptions: Vec<Assumption>,
    pub(super) objects: Vec<Known>,
    pub(super) shapes: Vec<ShapeId>,
    /// Whether all those objects have survived a collection.
    pub(super) are_old: Cell<bool>,
}

/// How often each assumption is made, and how many are made of each object.
#[derive(Default)]
pub(super) struct Assumed {
    assumptions: HashMap<Assumption, u32>,
    objects: HashMap<usize, u32>,
}

fn decrement<K: Eq + Hash>(counts: &mut HashMap<K, u32>, key: K) {
    if let Entry::Occupied(count) = counts.entry(key) {
        count.replace_entry_with(|_, count| Some(count - 1).filter(|&left| left > 0));
    }
}

impl Assumed {
    pub(super) fn add(&mut self, dependencies: &Dependencies) {
        for &assumption in &dependencies.assumptions {
            *self.assumptions.entry(assumption).or_default() += 1;
            *self.objects.entry(assumption.0).or_default() += 1;
        }
    }

    pub(super) fn remove(&mut self, dependencies: &Dependencies) {
        for &assumption in &dependencies.assumptions {
            decrement(&mut self.assumptions, assumption);
            decrement(&mut self.objects, assumption.0);
        }
    }

    #[inline]
    pub(super) fn has(&self, assumption: Assumption) -> bool {
        self.assumptions.contains_key(&assumption)
    }

    #[inline]
    pub(super) fn has_object(&self, address: usize) -> bool {
        self.objects.contains_key(&address)
    }
}
