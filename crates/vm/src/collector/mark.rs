//! Marking: scanning grey objects for what they point at. Work is counted in slots.

use std::ops::Range;

use super::{Collector, Phase};
use crate::heap::{Flags, Heap, Object};
use crate::object::{Proto, ThreadFlags, Typed};
use crate::value::Tag;
use crate::{Event, Table, Thread, Value, Vm};

/// A table with more slots than this is scanned in slices of this many.
const SLICE: usize = 1024;

#[derive(Clone, Copy)]
pub(super) struct Weakness {
    pub(super) keys: bool,
    pub(super) values: bool,
}

impl Collector {
    /// Whether a weak reference to `value` is to be cleared if nothing else marks it.
    pub(super) fn is_unreached(&self, value: Value) -> bool {
        value.tag() > Tag::LongStr
            && value.as_object().is_some_and(|object| !self.is_marked(object))
    }

    /// Marks `value` once `key` is marked.
    fn mark_after(&mut self, key: Value, value: Value) {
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
    /// Must come before values move within `table`, in case it is half scanned.
    #[inline(always)]
    pub(crate) fn finish_scanning(&mut self, table: Table) {
        if let Some((_, start)) = self.collector.partial.take_if(|(partial, _)| *partial == table) {
            self.scan_slice(table, start..usize::MAX);
        }
    }

    /// Scans both parts of a table in `range`, and returns the length of the longer one.
    #[inline(never)]
    fn scan_slice(&mut self, table: Table, range: Range<usize>) -> usize {
        let within = |length: usize| range.start.min(length)..range.end.min(length);
        let items = table.items();
        items[within(items.len())].iter().for_each(|&item| self.collector.mark(item));
        let Some(dictionary) = table.dictionary() else { return items.len() };
        for entry in &dictionary.entries()[within(dictionary.len())] {
            if entry.is_live() {
                self.collector.mark(entry.key());
                self.collector.mark(entry.slot().get());
            } else {
                entry.bury();
            }
        }
        items.len().max(dictionary.len())
    }
}

impl Vm {
    pub(super) fn begin_marking(&mut self) {
        let collector = &mut self.heap.collector;
        collector.marked ^= 3;
        collector.barrier_tag = Tag::ShortStr as u8;
        collector.phase = Phase::Marking;
        self.heap.shapes.forget_uses();

        for index in 0..collector.anchors.values.len() {
            collector.mark(collector.anchors.values[index]);
        }
        let single_bytes = self.heap.strings.single_bytes.iter().flatten();
        single_bytes.for_each(|&string| collector.mark(string.into()));
        self.mark_roots();
    }

    /// The roots that take no barrier.
    pub(super) fn mark_roots(&mut self) {
        let collector = &mut self.heap.collector;
        self.names.all().for_each(|name| collector.mark(name.into()));
        let tables = self.type_metatables.iter().flatten();
        let tables = tables.chain([&self.globals, &self.registry, &self.loaded]);
        tables.for_each(|&table| collector.mark(table.into()));
        for thread in [self.thread, self.entry.root] {
            collector.mark(thread.into());
        }
        for index in 0..collector.doomed.len() {
            collector.mark(collector.doomed[index]);
        }
    }

    /// Does about `budget` of marking, and returns what is left of it if nothing is grey.
    pub(super) fn propagate(&mut self, mut budget: usize) -> Option<usize> {
        loop {
            let work = if let Some(object) = self.heap.collector.grey.pop() {
                self.scan(object)
            } else if let Some(work) = self.scan_next_slice() {
                work
            } else {
                return Some(budget);
            };
            budget = budget.checked_sub(work)?;
        }
    }

    fn scan_next_slice(&mut self) -> Option<usize> {
        let collector = &mut self.heap.collector;
        let (table, start) =
            collector.partial.take().or_else(|| Some((collector.large.pop()?, 0)))?;
        if self.heap.scan_slice(table, start..start + SLICE) > start + SLICE {
            self.heap.collector.partial = Some((table, start + SLICE));
        }
        Some(SLICE)
    }

    #[inline(always)]
    pub(super) fn scan(&mut self, object: Object) -> usize {
        let collector = &mut self.heap.collector;
        if object.has(Flags::AWAITED) {
            collector.mark_waiting_on(object);
        }
        match object.typed() {
            Typed::Table(table) => return self.scan_table(table),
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
            Typed::Str(_) | Typed::Free => {}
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
        (0..fields)
            .for_each(|position| self.heap.collector.mark(table.fields.get().add(position).get()));
        let longer_part = table.array_length().max(table.dictionary().map_or(0, |d| d.len()));
        if longer_part > SLICE {
            self.heap.collector.large.push(table);
            return 2 + fields;
        }
        if longer_part > 0 {
            self.heap.scan_slice(table, 0..SLICE);
        }
        2 + fields + longer_part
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

    pub(super) fn scan_thread(&mut self, thread: Thread) -> usize {
        thread.shrink(&mut self.heap);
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
        if let Some(rare) = thread.rare() {
            collector.mark(rare.error.get());
            collector.mark(rare.hook.get().map(|hook| hook.function).into());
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
