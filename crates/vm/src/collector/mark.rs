//! Marking: scanning grey objects for what they point at. Work is counted in slots.

use std::ops::Range;

use super::{Collector, Phase};
use crate::heap::{Colour, Flags, Heap, Object, move_all};
use crate::object::{Proto, ThreadFlags, Typed};
use crate::value::Tag;
use crate::{Event, Table, Thread, Value, Vm};

/// A table with more slots than this is scanned in slices of this many.
const SLICE: usize = 1024;
const REMEMBERED_BATCH: usize = 16;
/// The attempt to finish marking that does so however long it takes.
const MOST_ATTEMPTS: u32 = 16;

#[derive(Clone, Copy)]
pub(super) struct Weakness {
    pub(super) keys: bool,
    pub(super) values: bool,
}

impl Collector {
    /// Makes every object unmarked, and drops what was kept for a minor cycle.
    fn forget_marks(&mut self) {
        self.marked ^= Colour::FIRST_MARK | Colour::SECOND_MARK;
        self.grey.clear();
        self.remembered.clear();
        self.remembered_slots.clear();
        self.touched.clear();
        self.anchors.forget_marks();
        self.capturing.forget_marks();
        self.finalizable.forget_marks();
        self.holders.forget_marks();
        self.old_linked = 0;
    }

    /// A thread that is not marked may have changed a variable that a marked closure shares.
    fn mark_shared_variables(&mut self) {
        let capturing = std::mem::take(&mut self.capturing);
        for object in capturing.doubtful() {
            if let Typed::Thread(thread) = object.typed()
                && !self.is_marked(object)
            {
                for upvalue in thread.open_upvalues() {
                    if self.is_marked(upvalue.0.erase()) {
                        self.mark(upvalue.get());
                    }
                }
            }
        }
        self.capturing = capturing;
    }

    /// Whether a weak reference to `value` is to be cleared if nothing else marks it.
    pub(super) fn is_unreached(&self, value: Value) -> bool {
        value.tag() > Tag::LongStr
            && value.as_object().is_some_and(|object| !self.is_marked(object))
    }

    /// Marks `value` once `key` is marked.
    pub(super) fn mark_after(&mut self, key: Value, value: Value) {
        match key.as_object().filter(|_| self.is_unreached(key)) {
            Some(key) if value.as_object().is_some() => {
                key.set(Flags::AWAITED);
                let previous = self.awaited.insert(key, self.waiting.len());
                self.waiting.push((value, previous));
            }
            Some(_) => {}
            None => self.mark(value),
        }
    }

    #[cold]
    fn mark_waiting_on(&mut self, key: Object) {
        key.clear(Flags::AWAITED);
        let mut next = self.awaited.remove(&key);
        while let Some(index) = next {
            let (value, previous) = self.waiting[index];
            self.mark(value);
            next = previous;
        }
    }
}

impl Heap {
    /// Scans the rest of `table`, if it is half scanned.
    pub(super) fn finish_scanning(&mut self, table: Table) {
        if let Some((_, start)) = self.collector.partial.take_if(|(partial, _)| *partial == table) {
            self.scan_slice(table, start..usize::MAX);
        }
    }

    /// Scans both parts of a table in `range`, and returns the work done. A slot that holds no
    /// object counts for little, since there is no header to read.
    #[inline(never)]
    fn scan_slice(&mut self, table: Table, range: Range<usize>) -> usize {
        let within = |length: usize| range.start.min(length)..range.end.min(length);
        let (items, mut objects) = (&table.items()[within(table.array_length())], 0);
        let mut mark = |value: Value| {
            if value.as_object().is_some() {
                objects += 1;
                self.collector.mark(value);
            }
        };
        items.iter().copied().for_each(&mut mark);
        let dictionary = table.dictionary();
        let entries = dictionary.as_ref().map_or(&[][..], |it| &it.entries()[within(it.len())]);
        for entry in entries {
            if entry.is_live() {
                mark(entry.key());
                mark(entry.slot().get());
            } else {
                entry.bury();
            }
        }
        objects + (items.len() + 2 * entries.len()) / 8
    }
}

impl Table {
    fn longer_part(self) -> usize {
        self.array_length().max(self.dictionary().map_or(0, |dictionary| dictionary.len()))
    }
}

impl Vm {
    /// Starts a cycle. `imagined` is what a script that asks for a step says it stands for.
    pub(super) fn begin_marking(&mut self, is_major: bool, imagined: usize) {
        let collector = &mut self.heap.collector;
        #[cfg(debug_assertions)]
        collector.rooting.stand_aside();
        (collector.phase, collector.is_major, collector.attempts) = (Phase::Marking, is_major, 0);
        if is_major {
            collector.forget_marks();
            self.heap.shapes.forget_uses();
            let single_bytes = self.heap.strings.single_bytes.iter().flatten();
            single_bytes.for_each(|&string| collector.mark(string.into()));
        }
        collector.mark_remembered_slots();
        self.heap.note_cycle_began(imagined);
        self.mark_roots();
    }

    /// The roots that take no barrier.
    fn mark_roots(&mut self) {
        let collector = &mut self.heap.collector;
        let tables = self.type_metatables.iter().flatten();
        let tables = tables.chain([&self.globals, &self.registry, &self.loaded]);
        tables.for_each(|&table| collector.mark(table.into()));
        for thread in [self.thread, self.entry.root] {
            collector.mark(thread.into());
        }
        if collector.is_major || collector.cycles == 0 {
            self.names.all().for_each(|name| collector.mark(name.into()));
        }
        if collector.is_major || collector.is_closing {
            for index in 0..collector.doomed.len() {
                collector.mark(collector.doomed[index]);
            }
        }
    }

    /// Looks again at what has changed with no barrier. If what that finds takes more than `budget`
    /// to mark, the script runs on and a later step tries again, with less to find.
    pub(super) fn try_to_finish_marking(
        &mut self,
        budget: usize,
        is_thorough: bool,
    ) -> Option<usize> {
        self.mark_roots();
        let collector = &mut self.heap.collector;
        move_all(&mut collector.touched, &mut collector.rescanning);
        collector.mark_shared_variables();
        collector.attempts += 1;
        let left = match collector.attempts {
            ..MOST_ATTEMPTS => self.propagate(budget)?,
            _ => self.propagate(usize::MAX).map(|_| 0)?,
        };
        self.mark_escaped_anchors();
        self.finish_marking(is_thorough);
        Some(left)
    }

    /// Does about `budget` of marking, and returns what is left of it if nothing more is known of.
    pub(super) fn propagate(&mut self, mut budget: usize) -> Option<usize> {
        loop {
            let work = if let Some(object) = self.heap.collector.grey.pop() {
                self.scan(object)
            } else if let Some(work) = self.find_grey_objects() {
                work
            } else {
                return Some(budget);
            };
            budget = budget.checked_sub(work)?;
        }
    }

    /// Does a piece of the work that is not in the grey list, if there is any.
    #[inline(never)]
    fn find_grey_objects(&mut self) -> Option<usize> {
        let collector = &mut self.heap.collector;
        if !collector.remembered.is_empty() {
            // Taking several at once lets the processor fetch them together.
            let rest = collector.remembered.len().saturating_sub(REMEMBERED_BATCH);
            for object in collector.remembered.drain(rest..) {
                object.colour.update(|colour| colour | Colour::WATCHED);
                collector.grey.push(object);
            }
            return Some(REMEMBERED_BATCH);
        }
        if let Some(thread) = collector.rescanning.pop() {
            let work = self.scan_thread(thread);
            self.heap.collector.pacer.stack_slots += work;
            // Every attempt to finish scans the running thread, so that must not make one fail.
            return Some(if thread == self.thread { 0 } else { work });
        }
        self.scan_next_slice().or_else(|| self.ask_some_holders()).or_else(|| {
            let collector = &mut self.heap.collector;
            let mut work = collector.mark_some_anchors(SLICE);
            if work == 0 && collector.attempts > 0 {
                work = 2 * collector.capturing.sort_some(collector.marked, SLICE / 2)
                    + 2 * collector.finalizable.sort_some(collector.marked, SLICE / 2);
            }
            (work > 0).then_some(work)
        })
    }

    fn scan_next_slice(&mut self) -> Option<usize> {
        let collector = &mut self.heap.collector;
        let (table, start) =
            collector.partial.take().or_else(|| Some((collector.large.pop()?, 0)))?;
        if table.longer_part() > start + SLICE {
            collector.partial = Some((table, start + SLICE));
        }
        Some(1 + self.heap.scan_slice(table, start..start + SLICE))
    }

    #[inline(always)]
    pub(super) fn scan(&mut self, object: Object) -> usize {
        let collector = &mut self.heap.collector;
        if object.has(Flags::AWAITED) {
            collector.mark_waiting_on(object);
        }
        if let Typed::Table(table) = object.typed() {
            return self.scan_table(table);
        }
        self.scan_other(object)
    }

    /// Kept apart, so that the loop over tables stays small.
    #[inline(never)]
    fn scan_other(&mut self, object: Object) -> usize {
        let collector = &mut self.heap.collector;
        match object.typed() {
            Typed::Thread(thread) => return self.scan_thread(thread),
            Typed::Proto(proto) => return self.scan_proto(proto),
            Typed::Upvalue(upvalue) => collector.mark(upvalue.get()),
            Typed::Closure(closure) => {
                collector.mark_object(closure.proto.0.erase());
                closure
                    .upvalues()
                    .iter()
                    .for_each(|cell| collector.mark_object(cell.get().0.erase()));
            }
            Typed::NativeClosure(closure) => {
                closure.upvalues().for_each(|slot| collector.mark(slot.get()));
            }
            Typed::Userdata(userdata) => {
                collector.mark(userdata.metatable().into());
                (0..)
                    .map_while(|index| userdata.slot(index))
                    .for_each(|value| collector.mark(value));
                return 2 + userdata.slot_count();
            }
            Typed::Table(_) | Typed::Str(_) | Typed::Free => {}
        }
        2
    }

    #[inline(always)]
    fn scan_table(&mut self, table: Table) -> usize {
        self.heap.shapes.note_use(table.shape.get());
        if let Some(metatable) = table.metatable() {
            self.heap.collector.mark(metatable.into());
            if let Some(mode) =
                self.handler_in(metatable, Event::Mode).and_then(Value::as_short_str)
            {
                let has = |letter| mode.as_bytes().contains(&letter);
                if has(b'k') || has(b'v') {
                    return self
                        .scan_weak_table(table, Weakness { keys: has(b'k'), values: has(b'v') });
                }
            }
        }
        let fields = self.heap.shapes.keys(table.shape.get()).len();
        // The last is marked first, so that a tree is scanned in the order in which it was made.
        let slots = (0..fields).rev().map(|position| table.fields.get().add(position));
        slots.for_each(|slot| self.heap.collector.mark(slot.get()));
        let parts = match table.longer_part() {
            0 => 0,
            1..=SLICE => self.heap.scan_slice(table, 0..SLICE),
            _ => {
                self.heap.collector.large.push(table);
                0
            }
        };
        2 + fields + parts
    }

    #[inline(never)]
    fn scan_weak_table(&mut self, table: Table, weakness: Weakness) -> usize {
        let fields = self.heap.shapes.keys(table.shape.get()).len();
        let collector = &mut self.heap.collector;
        collector.weak.push((table, weakness));
        let entries = table.dictionary().map_or(0, |dictionary| dictionary.len());
        let work = 2 + fields + table.array_length() + entries;
        // When the values are weak, clearing marks the strings of the entries that stay.
        if !weakness.values {
            let shaped = (0..fields).map(|position| table.fields.get().add(position).get());
            shaped.chain(table.items().iter().copied()).for_each(|value| collector.mark(value));
        }
        for entry in table.dictionary().iter().flat_map(|dictionary| dictionary.entries()) {
            if !entry.is_live() {
                entry.bury();
            } else if !weakness.keys {
                collector.mark(entry.key());
            } else if !weakness.values {
                collector.mark_after(entry.key(), entry.slot().get());
            }
        }
        work
    }

    fn scan_thread(&mut self, thread: Thread) -> usize {
        // A stack that is deep now and then would otherwise shrink and grow all the time.
        if self.heap.collector.is_major {
            thread.shrink(&mut self.heap);
        }
        #[cfg(feature = "stress")]
        self.stress_scanned_thread(thread);
        let collector = &mut self.heap.collector;
        let (stack, top) = (thread.stack.get(), thread.top.get());
        (0..top.since(stack)).for_each(|position| collector.mark(stack.add(position).get()));
        top.clear(thread.stack_end.get().since(top));
        for frame in thread.frames() {
            collector.mark(frame.function().into());
            collector.mark(frame.state().into());
        }
        thread.open_upvalues().for_each(|upvalue| collector.mark_object(upvalue.0.erase()));
        collector.mark(thread.link.get().into());
        if let Some(extras) = thread.extras() {
            collector.mark(extras.error.get());
            collector.mark(extras.hook_function.get());
        }
        thread.header.set(ThreadFlags::SCANNED);
        if thread == self.thread {
            collector.touch(thread);
        }
        4 + thread.capacity() + thread.frame_count()
    }

    fn scan_proto(&mut self, proto: Proto) -> usize {
        let collector = &mut self.heap.collector;
        collector.mark(proto.source.into());
        proto.constants.iter().for_each(|&constant| collector.mark(constant));
        proto.children.iter().for_each(|child| collector.mark_object(child.0.erase()));
        4 + proto.constants.len() + proto.children.len()
    }
}
