//! One cache for all lookups of a name through `__index` chains.
//!
//! An entry says: for a receiver with this metatable, the name is in this slot of some table along
//! the chain. It holds the slot, not the value, so assigning to a method needs no invalidation.
//! Any other change to a table on a chain starts a new epoch, and so does freeing one.
//! Being shared, it serves a site that sees many classes as well as one that sees one.

use crate::table::{ShapeId, TableFlags};
use crate::value::Slot;
use crate::{Event, Str, Table, Value, Vm};

const FIRST_ENTRIES: usize = 8;
const MOST_ENTRIES: usize = 2048;
/// Longer chains are left to the general path, which charges fuel for them.
const LONGEST_CHAIN: usize = 64;

/// The slot of a name that no table on the chain has.
#[inline(always)]
fn absent() -> Slot {
    static ABSENT: Value = Value::NIL;
    Slot::at((&raw const ABSENT).cast_mut())
}

#[derive(Clone, Copy)]
pub(crate) struct CacheEntry {
    pub(crate) metatable: usize,
    pub(crate) name: usize,
    /// The epoch, and a shape that is known to lack the name or else `ShapeId::DICTIONARY`.
    pub(crate) stamp: u64,
    pub(crate) slot: Slot,
}

#[repr(C)]
pub(crate) struct ChainCache {
    entries: Box<[CacheEntry]>,
    /// Where the first is, for machine code, and the position of the last.
    pub(crate) address: usize,
    pub(crate) mask: usize,
    /// Live entries that were overwritten since it last grew.
    evictions: usize,
}

impl ChainCache {
    pub(crate) fn new() -> ChainCache {
        ChainCache::with_entries(FIRST_ENTRIES)
    }

    fn with_entries(count: usize) -> ChainCache {
        let empty = CacheEntry { metatable: 0, name: 0, stamp: 0, slot: Slot::NOWHERE };
        let entries: Box<[_]> = vec![empty; count].into();
        let address = entries.as_ptr().expose_provenance();
        ChainCache { entries, address, mask: count - 1, evictions: 0 }
    }

    /// Baseline code computes this and the stamp as well.
    #[inline(always)]
    fn position(&self, metatable: Table, name: Str, shape: ShapeId) -> usize {
        let mixed = (metatable.0.as_ptr().addr() >> 3) ^ name.short_hash() as usize;
        mixed.wrapping_add(shape.0.into()) & self.mask
    }
}

impl Vm {
    #[inline(always)]
    fn stamp(&self, shape: ShapeId) -> u64 {
        self.heap.chain_epoch << 16 | u64::from(shape.0)
    }

    /// What a receiver with `metatable` inherits as `name`, if that is cached. With a real
    /// `shape`, a hit also proves that the receiver has no such field itself.
    #[inline(always)]
    pub(crate) fn cached_inherited(
        &self,
        metatable: Table,
        name: Str,
        shape: ShapeId,
    ) -> Option<Value> {
        self.cached_at(self.chains.position(metatable, name, shape), metatable, name, shape)
    }

    #[inline(always)]
    fn cached_at(
        &self,
        position: usize,
        metatable: Table,
        name: Str,
        shape: ShapeId,
    ) -> Option<Value> {
        // SAFETY: a position is masked by the length, which is a power of two above 1.
        let entry = unsafe { self.chains.entries.get_unchecked(position) };
        if entry.metatable != metatable.0.as_ptr().addr()
            || entry.name != name.0.as_ptr().addr()
            || entry.stamp != self.stamp(shape)
        {
            return None;
        }
        let value = entry.slot.get();
        if value.is_nil() {
            std::hint::cold_path();
            // Any other nil is a method that has been deleted, and may have uncovered another.
            return (entry.slot == absent()).then_some(Value::NIL);
        }
        Some(value)
    }

    /// What a receiver with `metatable` inherits as `name`, unless that takes more than tables.
    /// `shape` is `ShapeId::DICTIONARY`, or a shape that lacks the name.
    #[inline(never)]
    pub(crate) fn inherited(
        &mut self,
        metatable: Table,
        name: Str,
        shape: ShapeId,
    ) -> Option<Value> {
        // An entry that is pushed out moves next door, so two that collide both stay.
        let position = self.chains.position(metatable, name, shape);
        let cached = |position| self.cached_at(position, metatable, name, shape);
        if let Some(value) = cached(position).or_else(|| cached(position ^ 1)) {
            return Some(value);
        }
        let slot = self.follow_chain(metatable, name)?.unwrap_or(absent());
        let stamp = self.stamp(shape);
        let cache = &mut self.chains;
        if cache.entries[position].stamp >> 16 == stamp >> 16 {
            cache.entries[position ^ 1] = cache.entries[position];
            cache.evictions += 1;
            if 4 * cache.evictions > cache.entries.len() && cache.entries.len() < MOST_ENTRIES {
                *cache = ChainCache::with_entries(4 * cache.entries.len());
            }
        }
        let addresses = (metatable.0.as_ptr().addr(), name.0.as_ptr().addr());
        cache.entries[cache.position(metatable, name, shape)] =
            CacheEntry { metatable: addresses.0, name: addresses.1, stamp, slot };
        Some(slot.get())
    }

    /// Guards each table on the way. The inner `None` is a chain that ends without the name.
    #[inline]
    fn follow_chain(&self, mut metatable: Table, name: Str) -> Option<Option<Slot>> {
        const ON_CHAIN: u8 = TableFlags::GUARDED | TableFlags::CHAINED;
        for _ in 0..LONGEST_CHAIN {
            metatable.header.set(ON_CHAIN);
            let Some(handler) = self.handler_in(metatable, Event::Index) else { return Some(None) };
            let holder = handler.as_table()?;
            holder.header.set(ON_CHAIN);
            let slot = holder.find_field(&self.heap, name).filter(|slot| !slot.get().is_nil());
            match holder.metatable() {
                Some(next) if slot.is_none() => metatable = next,
                _ => return Some(slot),
            }
        }
        None
    }
}
