//! The step that ends marking, with no script running in between.
//!
//! Its order is what the manual promises: weak values are cleared before finalisers bring objects
//! back, and weak keys after.

use std::mem;

use super::{NO_BARRIER, Phase, Weakness};
use crate::heap::Flags;
use crate::object::{ThreadFlags, Typed};
use crate::value::Slot;
use crate::{Table, Value, Vm};

impl Vm {
    /// Finishes marking. A thorough one also frees unused shapes, however few they are.
    pub(super) fn finish_marking(&mut self, is_thorough: bool) {
        self.mark_roots();
        self.rescan_threads();
        self.propagate(usize::MAX);

        for index in 0..self.heap.collector.weak.len() {
            let (table, weakness) = self.heap.collector.weak[index];
            if weakness.values {
                self.clear_weak_table(table, Weakness { keys: false, values: true }, false);
            }
        }
        self.doom_unreached();
        for (table, weakness) in mem::take(&mut self.heap.collector.weak) {
            self.clear_weak_table(table, weakness, true);
        }

        self.close_upvalues_of_dead_threads();
        self.sweep_shapes(is_thorough);
        // Cached chains may pass through tables that are dead, or have been cleared.
        self.heap.chain_epoch += 1;

        let collector = &mut self.heap.collector;
        mem::take(&mut collector.awaited).keys().for_each(|key| key.clear(Flags::AWAITED));
        collector.waiting = Vec::new();
        collector.touched.clear();
        collector.grey.shrink_to(1 << 10);
        collector.birth = collector.marked;
        collector.barrier_tag = NO_BARRIER;
        collector.phase = Phase::Sweeping;
        #[cfg(feature = "stress")]
        self.check_marking();
        self.heap.pages.trim_buffers(false);
        self.heap.pages.begin_sweep();
    }

    fn rescan_threads(&mut self) {
        for thread in mem::take(&mut self.heap.collector.touched) {
            self.scan_thread(thread);
        }
        // A thread that is not marked may have changed a variable that a marked closure shares.
        let collector = &mut self.heap.collector;
        for index in 0..collector.capturing.len() {
            let thread = collector.capturing[index];
            if !collector.is_marked(thread.0.erase()) {
                for upvalue in thread.open_upvalues() {
                    collector.barrier(upvalue.0.erase(), upvalue.get());
                }
            }
        }
    }

    /// Queues the finalisers of unreached objects, newest first, and keeps those objects for them.
    fn doom_unreached(&mut self) {
        let collector = &mut self.heap.collector;
        let mut finalizable = mem::take(&mut collector.finalizable);
        let doomed: Vec<_> =
            finalizable.extract_if(.., |value| collector.is_unreached(*value)).collect();
        collector.finalizable = finalizable;
        collector.doomed.extend(doomed.iter().rev());
        doomed.iter().for_each(|&value| collector.mark(value));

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
        let marked = self.heap.collector.marked;
        self.heap.collector.capturing.retain(|&thread| {
            if thread.header.colour.get() != marked {
                thread.close_upvalues_with(thread.stack.get(), drop);
            }
            let has_some = thread.first_open.get().is_some();
            if !has_some {
                thread.header.clear(ThreadFlags::CAPTURED);
            }
            has_some
        });
    }

    fn sweep_shapes(&mut self, is_thorough: bool) {
        let heap = &mut self.heap;
        self.linked.retain(|proto| heap.collector.is_marked(proto.0.erase()));
        if is_thorough || heap.shapes.is_sweep_due() {
            let freed_bytes = heap.shapes.sweep();
            heap.refund(freed_bytes);
            if freed_bytes > 0 {
                self.linked.iter().for_each(|proto| proto.forget_shapes());
            }
        }
        heap.shapes.all_keys().for_each(|key| heap.collector.mark(key.into()));
    }
}
