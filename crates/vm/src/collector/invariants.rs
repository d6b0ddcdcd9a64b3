//! What a stress build checks of the collector's work. It shares no code with the marker.

use super::{Collector, IDENTITY_BYTES};
use crate::heap::{Flags, Heap, Object};
use crate::object::{ThreadFlags, Typed};
use crate::table::ShapeId;
use crate::value::{Slot, Tag};
use crate::{Table, Thread, Value, Vm};

impl Vm {
    /// Once marking has ended, nothing that stays may point at something that goes.
    /// After a minor cycle, this shows that the barrier has missed no store into an old object.
    pub(super) fn check_marking(&mut self) {
        self.heap.prepare_walk();
        let collector = &self.heap.collector;
        assert!(collector.grey.is_empty() && collector.large.is_empty());
        assert!(collector.partial.is_none() && collector.rescanning.is_empty());
        assert!(collector.remembered.is_empty() && collector.remembered_slots.is_empty());
        assert!(collector.touched.iter().all(|&thread| thread == self.thread));
        assert!(!collector.touched.is_empty(), "the running thread will not be scanned again");

        let tables = [self.globals, self.registry, self.loaded];
        let tables = tables.into_iter().chain(self.type_metatables.into_iter().flatten());
        let strings = self.names.all().chain(self.heap.shapes.all_keys());
        let strings = strings.chain(self.heap.strings.single_bytes.into_iter().flatten());
        let threads = [self.thread, self.entry.root, self.main_thread];
        let registered = collector.capturing.all().chain(collector.finalizable.all());
        registered.for_each(|object| collector.check_object("a registry", object));
        (collector.anchors.values.iter().chain(&collector.doomed).copied())
            .chain(tables.map(Value::from))
            .chain(strings.map(Value::from))
            .chain(threads.map(Value::from))
            .for_each(|root| collector.check_value("the VM", root));
        self.linked.iter().for_each(|proto| collector.check_object("the VM", proto.0.erase()));

        for object in self.heap.objects.all().filter(|&object| collector.is_marked(object)) {
            assert!(!object.has(Flags::AWAITED), "a key is still awaited");
            let is_heard_of = match object.typed() {
                Typed::Str(_) => true,
                Typed::Thread(thread) => thread == self.thread || object.has(ThreadFlags::SCANNED),
                _ => object.is_watched(),
            };
            assert!(is_heard_of, "a change to an old {:?} would go unnoticed", object.tag());
            self.heap.check_references(object);
        }
    }
}

impl Collector {
    fn check_object(&self, owner: &str, object: Object) {
        assert!(self.is_marked(object), "{owner} keeps an unmarked {:?}", object.tag());
    }

    fn check_value(&self, owner: &str, value: Value) {
        assert!(value.tag() <= Tag::Thread && value.tag() != Tag::DeadKey, "{owner} holds junk");
        if let Some(object) = value.as_object() {
            assert_eq!(object.tag(), value.tag(), "{owner} points at a block that was freed");
            self.check_object(owner, object);
        }
    }

    fn check_slots(&self, owner: &str, first: Slot, count: usize) {
        (0..count).for_each(|offset| self.check_value(owner, first.add(offset).get()));
    }

    fn check_thread(&self, thread: Thread) {
        let (stack, end) = (thread.stack.get(), thread.stack_end.get());
        assert!((stack..=end).contains(&thread.top.get()), "a top is outside its stack");
        // Dead slots too: a frame takes them as registers without clearing them.
        self.check_slots("a stack", stack, thread.capacity());
        for frame in thread.frames() {
            let last = if frame.is_lua() { frame.registers_end() } else { frame.base.get() };
            assert!(stack <= frame.base.get() && last <= end, "a frame is outside its stack");
            self.check_value("a frame", frame.function().into());
            self.check_value("a frame", frame.state().into());
        }
        let mut above = end;
        for upvalue in thread.open_upvalues() {
            assert!(thread.header.has(ThreadFlags::CAPTURED), "an open upvalue was not noted");
            assert!((stack..above).contains(&upvalue.slot.get()), "an open upvalue is astray");
            above = upvalue.slot.get();
            self.check_object("a thread", upvalue.0.erase());
        }
        self.check_value("a thread", thread.link.get().into());
        if let Some(extras) = thread.extras() {
            self.check_value("a thread", extras.error.get());
            self.check_value("a thread", extras.hook_function.get());
        }
    }
}

impl Heap {
    fn check_references(&self, object: Object) {
        let collector = &self.collector;
        match object.typed() {
            Typed::Free => panic!("a free block is marked"),
            Typed::Str(_) => {}
            Typed::Table(table) => self.check_table(table),
            Typed::Thread(thread) => collector.check_thread(thread),
            Typed::Upvalue(upvalue) => collector.check_value("an upvalue", upvalue.get()),
            Typed::Closure(closure) => {
                collector.check_object("a closure", closure.proto.0.erase());
                for upvalue in closure.upvalues() {
                    collector.check_object("a closure", upvalue.get().0.erase());
                }
            }
            Typed::NativeClosure(closure) => {
                closure.upvalues().for_each(|slot| collector.check_value("a native", slot.get()));
            }
            Typed::Userdata(userdata) => {
                let slots = (0..userdata.slot_count()).map(|index| userdata.slot(index).into());
                for value in slots.chain([userdata.metatable().into()]) {
                    collector.check_value("a userdata", value);
                }
            }
            Typed::Proto(proto) => {
                for value in proto.constants.iter().copied().chain([proto.source.into()]) {
                    collector.check_value("a prototype", value);
                }
                for child in &proto.children {
                    collector.check_object("a prototype", child.0.erase());
                }
            }
        }
    }

    /// Weak tables are no exception, since they have been cleared.
    fn check_table(&self, table: Table) {
        let collector = &self.collector;
        collector.check_value("a table", table.metatable().into());
        assert!(table.array_length() <= table.array_capacity(), "an array has overrun");
        collector.check_slots("an array", table.array_start(), table.array_length());
        if let Some(dictionary) = table.dictionary() {
            for entry in dictionary.entries() {
                collector.check_value("a dictionary", entry.slot().get());
                if entry.is_live() || entry.key().tag() != Tag::DeadKey {
                    collector.check_value("a dictionary's key", entry.key());
                }
            }
        } else if table.shape.get() != ShapeId::EMPTY {
            let fields = self.shapes.keys(table.shape.get()).len();
            assert!(fields > 0, "a table has a shape that was freed");
            assert!(table.has_field_room(fields - 1), "a table's fields have overrun");
            collector.check_slots("a field", table.fields.get(), fields);
        }
    }

    /// Once every object is freed, only bookkeeping may still be counted as in use.
    pub(super) fn check_account(&mut self) {
        self.shapes.forget_uses();
        let collector = &self.collector;
        let roots = collector.anchors.count()
            + collector.finalizable.all().count()
            + collector.doomed.len();
        let bookkeeping = self.shapes.sweep()
            + roots * size_of::<Value>()
            + collector.identities.len() * IDENTITY_BYTES;
        assert!(
            self.used() == bookkeeping || std::thread::panicking(),
            "{} bytes are counted in a heap that holds {bookkeeping}",
            self.used(),
        );
    }
}
