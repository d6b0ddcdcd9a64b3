//! Tables, closures and upvalues that are not allocated until something else could see them.

use ciranda_vm::tier::{ExitKind, Helper, Tag, Types, Unmade, layout};

use super::state::{Content, slot_offset};
use super::{Area, Builder, Value};
use crate::ir::{Kind, Node, Op, Width};

/// An object that has not been allocated.
pub type Object = Unmade<Value>;

/// The unmade objects of a state take at most this many bytes, so that one block can hold them.
const MOST_BYTES: u32 = 1536;

fn bytes_of(object: &Object) -> u32 {
    match object {
        Object::Table { layout, .. } => layout::table_bytes(*layout),
        Object::Closure { upvalues, .. } => layout::closure_bytes(upvalues.len()),
        Object::OpenUpvalue { .. } | Object::ClosedUpvalue { .. } => layout::UPVALUE_BYTES,
    }
}

impl Builder<'_, '_> {
    /// The number of the object that `value` is, if that has not been made.
    pub fn unmade(&self, value: Value) -> Option<u32> {
        if let Op::Unmade(number) = self.graph[value.bits].op { Some(number) } else { None }
    }

    pub fn has_unmade(&self) -> bool {
        !self.state.objects.is_empty()
    }

    pub fn object(&self, number: u32) -> &Object {
        &self.state.objects.iter().find(|it| it.0 == number).expect("it is reachable and unmade").1
    }

    /// The object, for changing.
    pub fn object_mut(&mut self, number: u32) -> &mut Object {
        self.loops.iter_mut().for_each(|open| open.note_object(number));
        &mut self
            .state
            .objects
            .iter_mut()
            .find(|it| it.0 == number)
            .expect("it is reachable and unmade")
            .1
    }

    /// Makes sure that one more instruction can add objects. Values that were read before are stale.
    pub fn limit_unmade(&mut self, bytes: u32) -> Option<()> {
        self.drop_unreachable();
        // A table may yet grow.
        let most = |object: &Object| {
            if let Object::Table { .. } = object {
                layout::MOST_TABLE_BYTES
            } else {
                bytes_of(object)
            }
        };
        if self.state.objects.iter().map(|it| most(&it.1)).sum::<u32>() + bytes > MOST_BYTES {
            self.make_everything();
            self.write_shared_slots(self.pc());
            self.snapshot_at(self.pc());
        }
        (bytes <= MOST_BYTES).then_some(()).or_else(|| self.leave(ExitKind::Planned))
    }

    /// Adds an object, which `detail` tells from the others of its instruction.
    pub fn add_object(&mut self, tag: Tag, object: Object, detail: u64) -> Value {
        let number = self.object_sites.len() as u32;
        self.object_sites.push(self.site(detail));
        self.state.objects.push((number, object));
        self.unmade_value(tag, number)
    }

    fn unmade_value(&mut self, tag: Tag, number: u32) -> Value {
        let placeholder = self.unmade_nodes.entry(number);
        let bits = *placeholder.or_insert_with(|| {
            self.graph.add_node(crate::ir::Graph::ENTRY, Op::Unmade(number), &[])
        });
        self.typed(tag, bits)
    }

    /// The upvalue of a slot.
    pub fn capture(&mut self, slot: u32) -> Value {
        if let Some(number) = self.state.slot(slot).upvalue {
            return self.unmade_value(Tag::Upvalue, number);
        }
        let upvalue =
            self.add_object(Tag::Upvalue, Object::OpenUpvalue { slot }, u64::from(slot) + 1);
        self.state.slot(slot).upvalue = self.unmade(upvalue);
        upvalue
    }

    /// Whether an upvalue that has been made may point at a slot from `level` up.
    pub fn is_shared_from(&self, level: u32) -> bool {
        self.state.slots.iter().skip(level as usize).any(|slot| slot.is_shared)
    }

    /// Closes the upvalues from `level` up. If any has been made, that is an effect.
    pub fn close_upvalues(&mut self, level: u32) {
        let slots = level..self.state.slots.len() as u32;
        let is_shared = self.is_shared_from(level);
        // An unmade upvalue of a shared slot may exist already.
        let doubtful = self.state.slots.iter().skip(level as usize).filter(|slot| slot.is_shared);
        let doubtful: Vec<_> = doubtful.filter_map(|slot| slot.upvalue).collect();
        self.make_numbered(doubtful);
        for slot in slots.clone() {
            if let Some(number) = self.state.slot(slot).upvalue.take() {
                *self.object_mut(number) = Object::ClosedUpvalue { value: self.get(slot) };
            }
        }
        if is_shared {
            for slot in slots
                .clone()
                .filter(|&it| self.state.slots[it as usize].is_shared)
                .collect::<Vec<_>>()
            {
                self.write_slot(slot);
            }
            let address = self.slot_address(level);
            self.effect(Op::Change(Helper::CloseUpvalues), &[address]);
            self.changes(&[Area::UpvalueSlots, Area::Variables(super::Variable::Any)]);
            for slot in &mut self.state.slots[level as usize..] {
                (slot.is_shared, slot.is_variable) = (false, false);
            }
        }
    }

    /// The numbers of `roots` and of the unmade objects that they lead to. A slot is looked into only
    /// through its open upvalue.
    fn reachable(&self, mut roots: Vec<u32>) -> Vec<u32> {
        let mut found = Vec::new();
        while let Some(number) = roots.pop() {
            if found.contains(&number) {
                continue;
            }
            found.push(number);
            let object = self.object(number);
            roots.extend(object.values().filter_map(|&value| self.unmade(value)));
            if let Object::OpenUpvalue { slot } = *object
                && let Content::Dirty(value) = self.state.slots[slot as usize].content
            {
                roots.extend(self.unmade(value));
            }
        }
        found.sort_unstable();
        found
    }

    /// Forgets the unmade objects that no slot or frame leads to.
    pub fn drop_unreachable(&mut self) {
        if self.state.objects.is_empty() {
            return;
        }
        let dirty = |slot: &super::state::Slot| {
            if let Content::Dirty(value) = slot.content { Some(value) } else { None }
        };
        let held = self
            .state
            .slots
            .iter()
            .filter_map(dirty)
            .chain(self.state.frames.iter().filter_map(|it| it.closure));
        let kept = self.reachable(held.filter_map(|value| self.unmade(value)).collect());
        self.omits_objects |= kept.len() < self.state.objects.len();
        self.state.objects.retain(|it| kept.contains(&it.0));
        self.state
            .slots
            .iter_mut()
            .for_each(|slot| slot.upvalue = slot.upvalue.filter(|it| kept.contains(it)));
    }

    /// `value`, allocated if it was not. Other copies of it that were read before are stale.
    pub fn made(&mut self, value: Value) -> Value {
        let mut values = [value];
        self.make_all(&mut values);
        values[0]
    }

    /// Allocates whichever of `values` are unmade, and updates them.
    pub fn make_all(&mut self, values: &mut [Value]) {
        let made =
            self.make_numbered(values.iter().filter_map(|&value| self.unmade(value)).collect());
        values.iter_mut().for_each(|value| self.replace(&made, value));
    }

    pub fn make_everything(&mut self) {
        self.drop_unreachable();
        self.make_numbered(self.state.objects.iter().map(|it| it.0).collect());
    }

    fn replace(&self, made: &[(u32, Node)], value: &mut Value) {
        if let Some(&(_, address)) =
            self.unmade(*value).and_then(|number| made.iter().find(|it| it.0 == number))
        {
            value.bits = address;
        }
    }

    /// Allocates these objects and all that they lead to, and returns their addresses. Afterwards a
    /// guard may still exit to the same snapshot: what has been made is then only garbage. A slot
    /// that gets an upvalue is written when the instruction ends.
    pub(super) fn make_numbered(&mut self, roots: Vec<u32>) -> Vec<(u32, Node)> {
        if roots.is_empty() {
            return Vec::new();
        }
        let numbers = self.reachable(roots);
        let is_open = |object: &Object| matches!(object, Object::OpenUpvalue { .. });
        let (open, new): (Vec<_>, Vec<_>) =
            numbers.iter().map(|&it| (it, self.object(it).clone())).partition(|it| is_open(&it.1));
        let (exit, mut made) = (self.exit(ExitKind::Planned), Vec::new());
        for (number, object) in &open {
            let &Object::OpenUpvalue { slot } = object else { continue };
            let address = self.slot_address(slot);
            let upvalue = self.act(Op::Change(Helper::Capture), &[address]);
            self.act(Op::Succeeded(exit), &[upvalue]);
            made.push((*number, upvalue));
        }
        let (bytes, mut offset) = (new.iter().map(|it| bytes_of(&it.1)).sum(), 0);
        if bytes > 0 {
            let block = self.act(Op::Allocate(bytes, exit), &[]);
            for (number, object) in &new {
                made.push((*number, self.offset(block, offset)));
                offset += i64::from(bytes_of(object));
            }
        }

        let mut state = std::mem::replace(&mut self.state, super::State::at_entry());
        state.objects.retain(|it| !numbers.contains(&it.0));
        state.values_mut().for_each(|(_, value)| self.replace(&made, value));
        self.state = state;
        for ((_, object), &(_, address)) in new.into_iter().zip(&made[open.len()..]) {
            let object = object.map(|mut value| {
                self.replace(&made, &mut value);
                value
            });
            self.write_object(address, object);
        }
        for (_, object) in open {
            let Object::OpenUpvalue { slot } = object else { continue };
            (self.state.slot(slot).upvalue, self.state.slot(slot).is_shared) = (None, true);
        }
        made
    }

    fn write_object(&mut self, address: Node, object: Object) {
        let put = |builder: &mut Self, offset: i32, word: Node| {
            builder.act(Op::Store(Width::Word, offset), &[address, word]);
        };
        match object {
            Object::Table { layout: table, metatable, fields, items } => {
                self.vm.uses_shape(table.shape);
                let items_at = layout::TABLE_BYTES + slot_offset(table.fields.into());
                let [first, second] =
                    layout::table_words(table, items.len()).map(|word| self.word(word as i64));
                let [fields_start, array] =
                    [layout::TABLE_BYTES, items_at].map(|at| self.offset(address, at.into()));
                let has_class = self.has_type(metatable, Types::TABLE);
                let none = self.word(0);
                let class = self.select(has_class, metatable.bits, none, Kind::Word);
                let words = [
                    (0, first),
                    (8, second),
                    (layout::METATABLE, class),
                    (layout::ARRAY, array),
                    (layout::FIELDS, fields_start),
                ];
                words.into_iter().for_each(|(offset, word)| put(self, offset, word));
                let shape = self.word(table.shape.into());
                self.remember(Area::Shapes, Width::Half, address, layout::SHAPE, shape);
                self.remember(Area::Shapes, Width::Word, address, layout::FIELDS, fields_start);
                self.remember(Area::Metatables, Width::Word, address, layout::METATABLE, class);
                let nil = self.nil();
                for position in 0..table.fields.into() {
                    let field = fields.get(position as usize).copied().unwrap_or(nil);
                    self.write_value(address, layout::TABLE_BYTES + slot_offset(position), field);
                }
                for (position, item) in (0..).zip(items) {
                    self.write_value(address, items_at + slot_offset(position), item);
                }
            }
            Object::Closure { proto, upvalues } => {
                let [header, code] = [self.vm.closure_header(proto), proto.known().bits()]
                    .map(|it| self.word(it as i64));
                put(self, 0, header);
                put(self, layout::CLOSURE_PROTO, code);
                if !proto.is_linked() {
                    let arity = self.load_afresh(Width::Half, code, layout::PROTO_ARITY);
                    self.act(Op::Store(Width::Half, layout::CLOSURE_ARITY), &[address, arity]);
                }
                (0..)
                    .zip(upvalues)
                    .for_each(|(index, it)| put(self, layout::closure_upvalue(index), it.bits));
            }
            Object::ClosedUpvalue { value } => {
                let (header, slot) = (
                    self.word(layout::UPVALUE_WORD as i64),
                    self.offset(address, layout::UPVALUE_VALUE.into()),
                );
                put(self, 0, header);
                put(self, layout::UPVALUE_SLOT, slot);
                self.write_value(address, layout::UPVALUE_VALUE, value);
            }
            Object::OpenUpvalue { .. } => unreachable!("a helper makes those"),
        }
    }
}
