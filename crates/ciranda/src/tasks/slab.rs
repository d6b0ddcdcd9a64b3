//! Values whose places are reused, each with a *generation* that counts the reuses.

use std::ops::{Index, IndexMut};

pub(super) struct Slab<T> {
    places: Vec<(u32, Option<T>)>,
    free: Vec<u32>,
}

impl<T> Default for Slab<T> {
    fn default() -> Self {
        Self { places: Vec::new(), free: Vec::new() }
    }
}

impl<T> Slab<T> {
    pub(super) fn insert(&mut self, value: T) -> u32 {
        let index = self.free.pop().unwrap_or_else(|| {
            self.places.push((0, None));
            u32::try_from(self.places.len() - 1).expect("fewer than 2^32 places")
        });
        self.places[index as usize].1 = Some(value);
        index
    }

    pub(super) fn remove(&mut self, index: u32) -> T {
        let (generation, value) = &mut self.places[index as usize];
        *generation = generation.wrapping_add(1);
        self.free.push(index);
        value.take().expect("a place is freed once")
    }

    pub(super) fn generation(&self, index: u32) -> u32 {
        self.places[index as usize].0
    }

    /// The value at `index`, unless that place has been freed since `generation`.
    pub(super) fn get(&self, index: u32, generation: u32) -> Option<&T> {
        self.places.get(index as usize).filter(|place| place.0 == generation)?.1.as_ref()
    }

    /// The places that are in use.
    pub(super) fn indices(&self) -> impl Iterator<Item = u32> {
        (0..).zip(&self.places).filter(|(_, (_, value))| value.is_some()).map(|(index, _)| index)
    }
}

impl<T> Index<u32> for Slab<T> {
    type Output = T;

    fn index(&self, index: u32) -> &T {
        self.places[index as usize].1.as_ref().expect("lists hold only what exists")
    }
}

impl<T> IndexMut<u32> for Slab<T> {
    fn index_mut(&mut self, index: u32) -> &mut T {
        self.places[index as usize].1.as_mut().expect("lists hold only what exists")
    }
}
