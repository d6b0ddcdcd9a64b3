//! The write barrier: how the collector hears that a marked object has been given a value.
//!
//! Inline, it tests one bit of the holder's header, [`Colour::WATCHED`], which marking sets. While
//! a cycle is marking, the value is then marked too. Between cycles a young value is left young,
//! since it may well be overwritten before the next one, and the place is remembered instead:
//! a small holder as a whole, which needs no more watching, and a large table by its slot.

use super::{Collector, Phase};
use crate::heap::{Colour, Heap, Object};
use crate::object::{ThreadFlags, Typed};
use crate::value::Slot;
use crate::{Table, Thread, Value};

/// An object with more slots than this is not scanned again for the sake of one.
const MOST_RESCANNED_SLOTS: usize = 32;
/// When so many slots are remembered, their values are marked at once.
const MOST_REMEMBERED_SLOTS: usize = 8 << 10;
/// When so many objects wait for the next cycle, it falls due. Growing a longer list is a pause.
const MOST_WAITING: usize = 48 << 10;
/// While marking, touching a thread counts as allocating this much for each slot of its stack, so
/// that scanning outruns a script that resumes coroutines and allocates nothing.
const TOUCH_BYTES_PER_SLOT: usize = 16;

impl Collector {
    /// Must follow every store of `value` into `holder`.
    #[inline(always)]
    pub(crate) fn barrier(&mut self, holder: Object, value: Value) {
        value.assert_rooted();
        if let Some(stored) = value.as_object()
            && holder.is_watched()
        {
            self.record_store(holder, stored, None);
        }
    }

    /// Whether [`Collector::barrier_at`] has anything to do after this store.
    #[inline(always)]
    pub(crate) fn needs_barrier(&self, holder: Object, value: Value) -> bool {
        value.as_object().is_some_and(|stored| holder.is_watched() && !self.is_marked(stored))
    }

    /// As [`Collector::barrier`], for the value in one of `holder`'s slots. Better for a large table.
    #[inline(always)]
    pub(crate) fn barrier_at(&mut self, holder: Object, slot: Slot) {
        holder.assert_rooted();
        slot.get().assert_rooted();
        if let Some(stored) = slot.get().as_object()
            && holder.is_watched()
        {
            self.record_store(holder, stored, Some(slot));
        }
    }

    #[inline(never)]
    fn record_store(&mut self, holder: Object, stored: Object, slot: Option<Slot>) {
        if self.is_marked(stored) {
            return;
        }
        let value = Value::object(stored.tag(), stored);
        if !self.is_marked(holder) || !self.is_marking() && !self.tracks_young {
            // A major cycle will scan it if it is alive.
            return holder.colour.update(|colour| colour & !Colour::WATCHED);
        }
        if self.is_marking() {
            return self.mark(value);
        }
        if self.phase == Phase::Idle && self.grey.len() + self.remembered.len() > MOST_WAITING {
            self.hasten((self.allowance + 1).max(0) as usize);
        }
        match (holder.typed(), slot) {
            (Typed::Table(table), Some(slot)) if table.slot_capacity() > MOST_RESCANNED_SLOTS => {
                self.remember_slot(slot);
            }
            (Typed::Table(table), None) if table.slot_capacity() > MOST_RESCANNED_SLOTS => {
                self.mark(value);
            }
            (Typed::Userdata(userdata), _) if userdata.slot_count() > MOST_RESCANNED_SLOTS => {
                self.mark(value);
            }
            (Typed::Thread(thread), _) => self.touch(thread),
            _ => {
                holder.colour.update(|colour| colour & !Colour::WATCHED);
                self.remembered.push(holder);
            }
        }
    }

    #[inline(always)]
    fn remember_slot(&mut self, slot: Slot) {
        if self.remembered_slots.last() != Some(&slot) {
            self.remembered_slots.push(slot);
            if self.remembered_slots.len() == MOST_REMEMBERED_SLOTS {
                self.mark_remembered_slots();
            }
        }
    }

    /// Marks what the remembered slots hold now, and forgets them.
    #[inline(never)]
    pub(super) fn mark_remembered_slots(&mut self) {
        while let Some(slot) = self.remembered_slots.pop() {
            self.mark(slot.get());
        }
    }

    /// Must follow a store of `value` where neither a barrier nor the roots will show it.
    /// The value then lives until the end of the next major cycle.
    #[inline(never)]
    pub(crate) fn shade(&mut self, value: Value) {
        if self.is_marking() || self.tracks_young {
            self.mark(value);
        }
    }

    /// As [`Collector::shade`], for an object that is not a value.
    pub(crate) fn shade_object(&mut self, object: Object) {
        self.shade(Value::object(object.tag(), object));
    }

    /// Must come before a thread runs, or is written to while it does not.
    #[inline(always)]
    pub(crate) fn touch(&mut self, thread: Thread) {
        if thread.header.has(ThreadFlags::SCANNED) {
            self.record_touch(thread);
        }
    }

    #[inline(never)]
    fn record_touch(&mut self, thread: Thread) {
        thread.header.clear(ThreadFlags::SCANNED);
        if self.is_marked(thread.0.erase()) {
            self.touched.push(thread);
            if self.is_marking() {
                self.hasten(TOUCH_BYTES_PER_SLOT * (8 + thread.capacity()));
            }
        }
    }

    /// Must come before a thread opens an upvalue.
    #[inline]
    pub(crate) fn note_capturing(&mut self, thread: Thread) {
        if !thread.header.has(ThreadFlags::CAPTURED) {
            thread.header.set(ThreadFlags::CAPTURED);
            self.capturing.add(thread.0.erase(), ());
        }
    }
}

impl Heap {
    /// Must come before values move within `table`, or its buffers do.
    #[inline(always)]
    pub(crate) fn before_moving(&mut self, table: Table) {
        if table.0.erase().is_watched() {
            self.settle_table(table);
        }
    }

    #[inline(never)]
    fn settle_table(&mut self, table: Table) {
        if table.slot_capacity() > MOST_RESCANNED_SLOTS {
            self.collector.mark_remembered_slots();
            self.finish_scanning(table);
        }
    }
}
