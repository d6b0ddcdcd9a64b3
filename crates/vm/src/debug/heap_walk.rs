//! A walk over all that is reachable, which finds a shortest path to each object.

use hashbrown::{HashMap, HashSet};

use crate::heap::Object;
use crate::object::{Closure, ThreadObject, Typed, Upvalue};
use crate::{Function, Str, Table, Thread, Value, Vm};

/// How an object is reached from the one that holds it.
#[derive(Clone, Copy)]
pub enum Reference<'a> {
    /// It is a root, with this name.
    Root(&'static str),
    /// It is the value of this key.
    Value(Value),
    /// It is a key.
    Key,
    /// It is the metatable.
    Metatable,
    /// It is in the upvalue of this name.
    Upvalue(&'a [u8]),
    /// It is in the local of this name, in a call of the function.
    Local(&'a [u8], Function),
    /// In a way that has no name in Lua.
    Other,
}

/// An object that [`Vm::walk_heap`] has found.
pub struct HeapObject<'a> {
    /// How many objects were found before its holder.
    pub holder: Option<usize>,
    /// How its holder refers to it.
    pub reference: Reference<'a>,
    /// Its type in Lua, or `code` for what the closures of a function share.
    pub type_name: &'static str,
    /// About how many bytes it takes, with the buffers that it owns.
    pub bytes: usize,
    /// Itself, if it is a thread.
    pub thread: Option<Thread>,
}

struct Walk<'a> {
    vm: &'a Vm,
    visit: &'a mut dyn FnMut(HeapObject),
    found: Vec<Object>,
    seen: HashSet<Object>,
    /// For each weak key that has not been found, the values that it would keep, and their tables.
    awaited: HashMap<Object, Vec<(usize, Value, Value)>>,
    /// The object that is being scanned.
    holder: Option<usize>,
}

impl Vm {
    /// Gives `visit` each object that strong references lead to, nearest first.
    pub fn walk_heap(&self, visit: &mut dyn FnMut(HeapObject)) {
        let (seen, awaited) = Default::default();
        let mut walk = Walk { vm: self, visit, found: Vec::new(), seen, awaited, holder: None };
        walk.reach(self.globals.into(), Reference::Root("_G"));
        walk.reach(self.loaded.into(), Reference::Root("package.loaded"));
        for thread in self.thread.chain().chain([self.entry.root]) {
            walk.reach(thread.into(), Reference::Root("(running)"));
        }
        let mut scanned = walk.scan_from(0);
        // What scripts can name has had its turn, which makes for the more useful paths.
        walk.holder = None;
        walk.reach(self.registry.into(), Reference::Root("(registry)"));
        for &metatable in self.type_metatables.iter().flatten() {
            walk.reach(metatable.into(), Reference::Root("(metatable of a type)"));
        }
        scanned = walk.scan_from(scanned);
        walk.holder = None;
        for value in self.anchored_values() {
            walk.reach(value, Reference::Root("(task or host's handle)"));
        }
        walk.scan_from(scanned);
    }
}

impl Walk<'_> {
    fn reach(&mut self, value: Value, reference: Reference) {
        if let Some(object) = value.as_object() {
            self.reach_object(object, reference);
        }
    }

    fn reach_object(&mut self, object: Object, reference: Reference) {
        if !self.seen.insert(object) {
            return;
        }
        let block = object.size().unwrap_or(0);
        let (type_name, bytes) = match object.typed() {
            Typed::Str(string) => ("string", block.max(string.len())),
            Typed::Table(table) => ("table", table.footprint()),
            Typed::Closure(closure) => {
                let upvalues = closure.upvalues().iter();
                let new = upvalues.filter(|cell| self.seen.insert(cell.get().0.erase())).count();
                ("function", block + new * Upvalue::SIZE)
            }
            Typed::NativeClosure(_) => ("function", block),
            Typed::Userdata(userdata) => ("userdata", block + userdata.external_bytes.get()),
            Typed::Thread(thread) => {
                let frames = thread.bytes_to_grow_frames() / 2;
                (
                    "thread",
                    size_of::<ThreadObject>() + thread.capacity() * size_of::<Value>() + frames,
                )
            }
            Typed::Proto(proto) => ("code", block + proto.owned_bytes.get()),
            Typed::Upvalue(_) | Typed::Free => return,
        };
        let thread = if let Typed::Thread(thread) = object.typed() { Some(thread) } else { None };
        self.found.push(object);
        (self.visit)(HeapObject { holder: self.holder, reference, type_name, bytes, thread });
    }

    /// Scans the objects that have been found, from the one at `next`, and returns their number.
    fn scan_from(&mut self, mut next: usize) -> usize {
        while let Some(&object) = self.found.get(next) {
            self.holder = Some(next);
            self.scan(object);
            for (table, key, value) in self.awaited.remove(&object).unwrap_or_default() {
                self.holder = Some(table);
                self.reach(value, Reference::Value(key));
            }
            next += 1;
        }
        next
    }

    fn scan(&mut self, object: Object) {
        match object.typed() {
            Typed::Table(table) => self.scan_table(table),
            Typed::Closure(closure) => self.scan_closure(closure),
            Typed::Thread(thread) => self.scan_thread(thread),
            Typed::NativeClosure(closure) => {
                closure.upvalues().for_each(|slot| self.reach(slot.get(), Reference::Other));
            }
            Typed::Userdata(userdata) => {
                self.reach(userdata.metatable().into(), Reference::Metatable);
                let slots = (0..).map_while(|index| userdata.slot(index));
                slots.for_each(|value| self.reach(value, Reference::Other));
            }
            Typed::Proto(proto) => {
                self.reach(proto.source.into(), Reference::Other);
                proto.constants.iter().for_each(|&value| self.reach(value, Reference::Other));
                for child in &proto.children {
                    self.reach_object(child.0.erase(), Reference::Other);
                }
            }
            Typed::Str(_) | Typed::Upvalue(_) | Typed::Free => {}
        }
    }

    fn scan_table(&mut self, table: Table) {
        let vm = self.vm;
        self.reach(table.metatable().into(), Reference::Metatable);
        let mode = table.metatable().and_then(|it| vm.raw_get_field(it, "__mode").as_str());
        let is_weak = |letter, value: Value| {
            let mode = mode.as_ref().map_or(&[][..], Str::as_bytes);
            mode.contains(&letter) && value.as_object().is_some() && value.as_str().is_none()
        };
        for (key, value) in table.pairs(&vm.heap) {
            let weak_key = key.as_object().filter(|_| is_weak(b'k', key));
            if weak_key.is_none() {
                self.reach(key, Reference::Key);
            }
            match weak_key.filter(|key| !self.seen.contains(key)).zip(self.holder) {
                _ if is_weak(b'v', value) => {}
                Some((awaited, table)) => {
                    self.awaited.entry(awaited).or_default().push((table, key, value));
                }
                None => self.reach(value, Reference::Value(key)),
            }
        }
    }

    fn scan_closure(&mut self, closure: Closure) {
        let proto = closure.proto;
        self.reach_object(proto.0.erase(), Reference::Other);
        for (index, cell) in closure.upvalues().iter().enumerate() {
            let name = proto.portable.debug.upvalue_names.get(index);
            self.reach(
                cell.get().get(),
                name.map_or(Reference::Other, |it| Reference::Upvalue(it)),
            );
        }
    }

    fn scan_thread(&mut self, thread: Thread) {
        let top = thread.top.get();
        for frame in thread.frames().filter(|frame| frame.is_lua()) {
            let proto = frame.closure().proto;
            let locals = proto.portable.active_locals(frame.pc()).take(proto.frame_size());
            for (register, local) in locals.enumerate() {
                let slot = frame.base.get().add(register);
                if slot < top {
                    self.reach(slot.get(), Reference::Local(&local.name, frame.function()));
                }
            }
        }
        for position in 0..thread.position(top) {
            self.reach(thread.slot_at(position).get(), Reference::Other);
        }
        for frame in thread.frames() {
            self.reach(frame.function().into(), Reference::Other);
            self.reach(frame.state().into(), Reference::Other);
        }
        self.reach(thread.link.get().into(), Reference::Other);
        if let Some(extras) = thread.extras() {
            self.reach(extras.error.get(), Reference::Other);
            self.reach(extras.hook_function.get(), Reference::Other);
        }
    }
}
