//! The step that ends marking, with no script running in between.
//!
//! Its order is what the manual promises: weak values are cleared before finalisers bring objects
//! back, and weak keys after.

use std::mem;

use super::{Phase, Weakness};
use crate::heap::Flags;
use crate::object::{Proto, Typed};
use crate::table::TableFlags;
use crate::value::Slot;
use crate::{Table, Value, Vm};

/// The collector's lists keep room for so many objects after a major cycle.
const KEPT_LIST_CAPACITY: usize = 1 << 10;

impl Vm {
    /// Ends marking, once all that is reachable is marked. A thorough one also frees unused shapes, however few they are.
    pub(super) fn finish_marking(&mut self, is_thorough: bool) {
        for index in 0..self.heap.collector.weak.len() {
            let (table, weakness) = self.heap.collector.weak[index];
            if weakness.values {
                self.clear_weak_table(table, Weakness { keys: false, values: true }, false);
            }
        }
        self.discard_code_of_unreached(!self.heap.collector.is_major);
        self.doom_unreached();
        for (table, weakness) in mem::take(&mut self.heap.collector.weak) {
            self.clear_weak_table(table, weakness, true);
        }

        self.forget_dead_holders();
        self.close_upvalues_of_dead_threads();
        self.forget_dead_in_profiles(!self.heap.collector.is_major);
        self.forget_dead_prototypes();
        if self.heap.collector.is_major {
            self.free_withdrawn_baselines();
            self.sweep_shapes(is_thorough);
        }

        let collector = &mut self.heap.collector;
        mem::take(&mut collector.awaited).keys().for_each(|key| key.clear(Flags::AWAITED));
        collector.waiting = Vec::new();
        if collector.is_major {
            collector.grey.shrink_to(KEPT_LIST_CAPACITY);
            collector.remembered.shrink_to(KEPT_LIST_CAPACITY);
            collector.touched.shrink_to(KEPT_LIST_CAPACITY);
            collector.rescanning.shrink_to(KEPT_LIST_CAPACITY);
        }
        collector.forget_held();
        collector.cycles += 1;
        collector.tracks_young = collector.settings.generational;
        collector.phase = Phase::Sweeping;
        #[cfg(feature = "stress")]
        self.check_marking();
        self.heap.begin_sweep(self.heap.collector.is_major);
    }

    /// Queues the finalisers of unreached objects, newest first, and keeps those objects for them.
    fn doom_unreached(&mut self) {
        let collector = &mut self.heap.collector;
        let dead = collector.finalizable.take_unmarked(collector.marked);
        let first = collector.doomed.len();
        collector.doom(dead);
        for index in first..collector.doomed.len() {
            collector.mark(collector.doomed[index]);
        }

        let mut bytes = 0;
        while let Some(object) = self.heap.collector.grey.pop() {
            bytes += match object.typed() {
                Typed::Table(table) => table.footprint(),
                Typed::Userdata(userdata) => userdata.external_bytes.get() + 3 * size_of::<Value>(),
                _ => 2 * size_of::<Value>(),
            };
            self.scan(object);
        }
        self.heap.collector.doomed_bytes = bytes;
        self.propagate(usize::MAX);
    }

    /// Deletes the entries with an unreached weak key or value. Strings are not weak, so the last
    /// pass marks those of the entries that stay.
    fn clear_weak_table(&mut self, table: Table, weakness: Weakness, is_last_pass: bool) {
        let fields = self.heap.shapes.keys(table.shape.get()).len();
        // Cached chains may pass through it.
        self.heap.chain_epoch += u64::from(table.header.has(TableFlags::CHAINED));
        let collector = &mut self.heap.collector;
        let mut stays = |key: Value, slot: Slot| {
            let value = slot.get();
            let is_gone = weakness.keys && collector.is_unreached(key)
                || weakness.values && collector.is_unreached(value);
            if is_gone {
                slot.set(Value::NIL);
            } else if is_last_pass {
                collector.mark(key);
                collector.mark(value);
            }
            !is_gone
        };
        for (start, count) in
            [(table.array_start(), table.array_length()), (table.fields.get(), fields)]
        {
            for offset in 0..count {
                stays(Value::NIL, start.add(offset));
            }
        }
        for entry in table.dictionary().iter().flat_map(|dictionary| dictionary.entries()) {
            if !entry.is_live() || !stays(entry.key(), entry.slot()) {
                entry.bury();
            }
        }
        debug_assert!(!is_last_pass || self.heap.collector.grey.is_empty());
    }

    /// A closure that outlives a thread keeps the variables that it shares with it.
    fn close_upvalues_of_dead_threads(&mut self) {
        let collector = &mut self.heap.collector;
        for (object, ()) in collector.capturing.take_unmarked(collector.marked) {
            if let Typed::Thread(thread) = object.typed() {
                thread.close_upvalues_with(thread.stack.get(), drop);
            }
        }
    }

    fn forget_dead_prototypes(&mut self) {
        let collector = &mut self.heap.collector;
        let is_dead = |proto: &mut Proto| !collector.is_marked(proto.0.erase());
        self.linked
            .extract_if(collector.old_linked.., is_dead)
            .for_each(|it| self.tier.note_freed(it));
        collector.old_linked = self.linked.len();
    }

    fn sweep_shapes(&mut self, is_thorough: bool) {
        let heap = &mut self.heap;
        if is_thorough || heap.shapes.is_sweep_due() {
            heap.units.keep_shapes_of_baselines(&mut heap.shapes);
            let freed_bytes = heap.shapes.sweep();
            heap.refund(freed_bytes);
            if freed_bytes > 0 {
                heap.chain_epoch += 1;
                self.linked.iter().for_each(|proto| proto.forget_freed_shapes(&heap.shapes));
            }
        }
        heap.shapes.all_keys().for_each(|key| heap.collector.mark(key.into()));
    }
}
