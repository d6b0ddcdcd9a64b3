//! The check of rooting that every debug build makes.
//!
//! Rust code may hold a value across a safe point only if the collector can reach it. A mistake
//! there shows only if a cycle happens to end at that point, so a debug build does not wait for one:
//!
//! 1. It notes the objects that Rust code has just made, or taken off the stack.
//! 2. The next safe point searches for them from the roots, and *condemns* those that it does not
//!    find. Nothing is freed, so scripts cannot tell. Freed memory looks condemned too.
//! 3. Pushing, storing, anchoring or reading a condemned object fails an assertion.
//!
//! A value that is rooted is found at once, but a search that fails goes through the whole heap.
//! Those have a budget, which every safe point adds to.

use hashbrown::HashSet;

use crate::heap::{Colour, Object};
use crate::object::Typed;
use crate::{Thread, Value, Vm};

/// Only the latest objects are searched for.
const MOST_HELD: usize = 16;
/// The budget of a new VM, in references looked at, and what each search adds to it.
const FIRST_BUDGET: usize = 64 << 10;
const BUDGET_PER_SEARCH: usize = 32;
const BYTES_PER_REFERENCE: usize = 8;

pub(crate) struct RootingCheck {
    held: Vec<Object>,
    condemned: Vec<Object>,
    budget: usize,
}

impl RootingCheck {
    pub(super) fn new() -> RootingCheck {
        RootingCheck { held: Vec::new(), condemned: Vec::new(), budget: FIRST_BUDGET }
    }

    pub(super) fn note(&mut self, object: Object) {
        if self.held.len() == MOST_HELD {
            self.held.remove(0);
        }
        self.held.push(object);
    }

    pub(super) fn has_held(&self) -> bool {
        !self.held.is_empty()
    }

    pub(super) fn forget(&mut self) {
        self.held.clear();
    }

    /// Leaves the objects to a cycle, which goes through garbage as well.
    pub(super) fn stand_aside(&mut self) {
        self.held.clear();
        for object in self.condemned.drain(..) {
            object.colour.update(|colour| colour & !Colour::CONDEMNED);
        }
    }
}

/// A search from the roots that changes no mark. Weak references count as strong.
struct Search {
    wanted: Vec<Object>,
    seen: HashSet<Object>,
    pending: Vec<Object>,
    threads: Vec<Thread>,
    work: usize,
}

impl Search {
    fn visit(&mut self, value: impl Into<Value>) {
        self.work += 1;
        value.into().as_object().inspect(|&object| self.visit_object(object));
    }

    fn visit_object(&mut self, object: Object) {
        if self.seen.insert(object) {
            self.wanted.retain(|&wanted| wanted != object);
            self.pending.push(object);
        }
    }

    /// Whether `values`, from the last, are enough to find everything that is wanted.
    fn finds_in(&mut self, values: impl DoubleEndedIterator<Item = Value>) -> bool {
        for object in values.rev().take(4 * MOST_HELD).filter_map(Value::as_object) {
            self.wanted.retain(|&wanted| wanted != object);
        }
        self.wanted.is_empty()
    }

    fn visit_thread(&mut self, thread: Thread) {
        self.threads.push(thread);
        live_slots(thread).for_each(|value| self.visit(value));
        for frame in thread.frames() {
            self.visit(frame.function());
            self.visit(frame.state());
        }
        thread.open_upvalues().for_each(|upvalue| self.visit_object(upvalue.0.erase()));
        self.visit(thread.link.get());
        self.visit(thread.extras().map(|extras| extras.error.get()));
        self.visit(thread.extras().map(|extras| extras.hook_function.get()));
    }
}

fn live_slots(thread: Thread) -> impl DoubleEndedIterator<Item = Value> {
    (0..thread.position(thread.top.get())).map(move |position| thread.slot_at(position).get())
}

impl Vm {
    #[cold]
    pub(super) fn condemn_unrooted(&mut self) {
        let (used, collector) = (self.heap.used(), &mut self.heap.collector);
        let wanted = std::mem::take(&mut collector.rooting.held);
        let (seen, pending, threads) = Default::default();
        let mut search = Search { wanted, seen, pending, threads, work: 0 };
        collector.rooting.budget += BUDGET_PER_SEARCH;
        if collector.is_marking()
            || search.finds_in(live_slots(self.thread))
            || search.finds_in(collector.anchors.values.iter().copied())
            || collector.rooting.budget < used / BYTES_PER_REFERENCE
        {
            return;
        }
        self.visit_roots(&mut search);
        while !search.wanted.is_empty()
            && let Some(object) = search.pending.pop()
        {
            self.visit_references(object, &mut search);
        }
        let rooting = &mut self.heap.collector.rooting;
        rooting.budget = rooting.budget.saturating_sub(search.work);
        if !search.wanted.is_empty() {
            // As a cycle does, since a frame takes dead slots as registers without clearing them.
            for thread in search.threads {
                thread.top.get().clear(thread.stack_end.get().since(thread.top.get()));
            }
        }
        for object in search.wanted {
            object.colour.update(|colour| colour | Colour::CONDEMNED);
            rooting.condemned.push(object);
        }
    }

    /// The running thread comes last, so that it is searched first.
    fn visit_roots(&self, search: &mut Search) {
        let (heap, collector) = (&self.heap, &self.heap.collector);
        let single_bytes = heap.strings.single_bytes.into_iter().flatten();
        let strings = self.names.all().chain(heap.shapes.all_keys()).chain(single_bytes);
        strings.for_each(|string| search.visit(string));
        collector.finalizable.all().for_each(|object| search.visit_object(object));
        self.type_metatables.into_iter().for_each(|table| search.visit(table));
        [self.loaded, self.registry, self.globals].into_iter().for_each(|it| search.visit(it));
        collector.doomed.iter().chain(&collector.anchors.values).for_each(|&it| search.visit(it));
        [self.entry.root, self.thread].into_iter().for_each(|thread| search.visit(thread));
    }

    fn visit_references(&self, object: Object, search: &mut Search) {
        match object.typed() {
            Typed::Str(_) | Typed::Free => {}
            Typed::Table(table) => {
                search.visit(table.metatable());
                for (key, value) in table.pairs(&self.heap) {
                    search.visit(key);
                    search.visit(value);
                }
                // A deleted entry has its key until a cycle buries it, and may be given a value again.
                for entry in table.dictionary().iter().flat_map(|it| it.entries()) {
                    search.visit(entry.key());
                }
            }
            Typed::Thread(thread) => search.visit_thread(thread),
            Typed::Upvalue(upvalue) => search.visit(upvalue.get()),
            Typed::Closure(closure) => {
                search.visit_object(closure.proto.0.erase());
                closure.upvalues().iter().for_each(|it| search.visit_object(it.get().0.erase()));
            }
            Typed::NativeClosure(closure) => {
                closure.upvalues().for_each(|it| search.visit(it.get()))
            }
            Typed::Userdata(userdata) => {
                search.visit(userdata.metatable());
                (0..userdata.slot_count()).for_each(|index| search.visit(userdata.slot(index)));
            }
            Typed::Proto(proto) => {
                search.visit(proto.source);
                proto.constants.iter().for_each(|&constant| search.visit(constant));
                proto.children.iter().for_each(|child| search.visit_object(child.0.erase()));
            }
        }
    }
}
