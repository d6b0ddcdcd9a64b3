//! Loads and stores. A load is shared, or moved out of a loop, while nothing may have changed its area.

use ciranda_vm::tier::{Tag, Types, layout};

use super::{Builder, Value};
use crate::ir::{Block, Kind, Node, Op, Width};

/// A part of memory. Stores to one never change another that it does not [`Area::overlap`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Area {
    /// What only a call can change.
    Fixed,
    /// The shapes of tables, and the addresses of their fields.
    Shapes,
    Metatables,
    /// The addresses and capacities of array parts.
    Arrays,
    Lengths,
    Items,
    /// The values of integer keys in dictionaries, which are always loaded afresh.
    Entries,
    /// The fields with this name, or with any.
    Fields(Option<u64>),
    /// Where upvalues keep their values, and the values of those that never change.
    UpvalueSlots,
    Variables(Variable),
}

/// A variable that closures may share.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Variable {
    Any,
    /// That of the upvalue at this address.
    Upvalue(u64),
    /// That in this slot of the unit.
    Slot(u32),
}

impl Area {
    fn overlap(self, other: Area) -> bool {
        use Variable::{Slot, Upvalue};
        match (self, other) {
            (Area::Fields(a), Area::Fields(b)) => a.zip(b).is_none_or(|(a, b)| a == b),
            (Area::Variables(a), Area::Variables(b)) => {
                a == b || !matches!((a, b), (Slot(_), Slot(_)) | (Upvalue(_), Upvalue(_)))
            }
            _ => self == other,
        }
    }
}

/// An area, and whether its tags are meant rather than the rest. Most stores keep the tag.
pub(super) type Part = (Area, bool);

/// Names the contents of a part of memory between two changes. A later one is greater.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(super) struct Version(pub(super) u32);

impl Version {
    /// For a node that reads no memory.
    pub(super) const NONE: Version = Version(0);
}

/// The versions of memory at one place.
#[derive(Clone, Default)]
pub(super) struct Versions {
    /// Since the last call.
    pub(super) all: Version,
    pub(super) changed: Vec<(Part, Version)>,
}

impl Versions {
    fn of(&self, (area, is_tags): Part) -> Version {
        let overlapping = self
            .changed
            .iter()
            .filter(|((other, tags), _)| *tags == is_tags && other.overlap(area));
        overlapping.map(|it| it.1).fold(self.all, Version::max)
    }

    pub(super) fn set(&mut self, part: Part, version: Version) {
        self.changed.retain(|it| it.0 != part);
        self.changed.push((part, version));
    }
}

impl Builder<'_, '_> {
    pub(super) fn new_version(&mut self, block: Block) -> Version {
        self.versions.push(block);
        Version(self.versions.len() as u32 - 1)
    }

    fn change_part(&mut self, part: Part) {
        let version = self.new_version(self.state.block);
        self.state.memory.set(part, version);
    }

    /// Says that anything in these areas may have changed.
    pub fn changes(&mut self, areas: &[Area]) {
        for &area in areas {
            self.change_part((area, false));
            if matches!(
                area,
                Area::Items | Area::Fields(_) | Area::Variables(_) | Area::UpvalueSlots
            ) {
                self.change_part((area, true));
            }
        }
    }

    pub(super) fn changes_everything(&mut self) {
        self.state.memory =
            Versions { all: self.new_version(self.state.block), changed: Vec::new() };
    }

    pub fn load(&mut self, area: Area, width: Width, address: Node, offset: i32) -> Node {
        self.load_part((area, false), width, address, offset)
    }

    fn load_part(&mut self, part: Part, width: Width, address: Node, offset: i32) -> Node {
        self.share(Op::Load(width, offset), &[address], self.state.memory.of(part))
    }

    /// A load of something that may change at any time.
    pub fn load_afresh(&mut self, width: Width, address: Node, offset: i32) -> Node {
        self.act(Op::Load(width, offset), &[address])
    }

    /// A word of the VM that only a call can change.
    pub fn load_from_vm(&mut self, offset: i32) -> Node {
        let vm = self.word(self.vm_address);
        self.load(Area::Fixed, Width::Word, vm, offset)
    }

    pub fn load_value(&mut self, area: Area, address: Node, offset: i32) -> Value {
        let tag = self.load_part((area, true), Width::Byte, address, offset + layout::TAG);
        Value { tag, bits: self.load(area, Width::Word, address, offset) }
    }

    /// A value that is known to have one of `types`, from memory that may change at any time.
    pub fn load_value_afresh(&mut self, address: Node, offset: i32, types: Types) -> Value {
        let tag = match types.only() {
            Some(tag) => self.word(tag as i64),
            None => self.load_afresh(Width::Byte, address, offset + layout::TAG),
        };
        self.limit_tag(tag, types);
        if types.is_within(Types::EMPTY) {
            return Value { tag, bits: self.word(0) };
        }
        let bits = self.load_afresh(Width::Word, address, offset);
        if types == Types::FLOAT {
            self.graph[bits].kind = Kind::Float;
        }
        Value { tag, bits }
    }

    /// Says what a load would give now.
    fn remember_part(&mut self, part: Part, width: Width, address: Node, offset: i32, value: Node) {
        let key =
            (Op::Load(width, offset), [address].as_slice().into(), self.state.memory.of(part));
        self.shared.insert(key, smallvec::smallvec![value]);
    }

    /// Says what a load from an object that has just been made would give.
    pub(super) fn remember(
        &mut self,
        area: Area,
        width: Width,
        address: Node,
        offset: i32,
        value: Node,
    ) {
        self.remember_part((area, false), width, address, offset, value);
    }

    pub fn store(&mut self, area: Area, width: Width, address: Node, offset: i32, value: Node) {
        self.effect(Op::Store(width, offset), &[address, value]);
        self.change_part((area, false));
        self.remember(area, width, address, offset, value);
    }

    /// The tag of `value`, as a constant if it can be.
    pub fn tag_of(&mut self, value: Value) -> Node {
        self.peek_types(value).only().map_or(value.tag, |tag| self.word(tag as i64))
    }

    /// Writes a value that has been made to memory that no load is remembered for.
    pub fn write_value(&mut self, address: Node, offset: i32, value: Value) {
        if !self.peek_types(value).is_within(Types::EMPTY) {
            self.act(Op::Store(Width::Word, offset), &[address, value.bits]);
        }
        let tag = self.tag_of(value);
        self.act(Op::Store(Width::Byte, offset + layout::TAG), &[address, tag]);
    }

    /// Stores a value that has been made over one whose type may be known, and takes the barrier if
    /// the slot has a holder.
    pub fn store_value(
        &mut self,
        area: Area,
        (address, offset): (Node, i32),
        value: Value,
        old: Option<Tag>,
        holder: Option<Node>,
    ) {
        let (types, tag) = (self.peek_types(value), self.tag_of(value));
        let keeps_tag = old.is_some() && old == types.only();
        if !types.is_within(Types::EMPTY) {
            // A load will pair the payload with the old tag, whose check may be outside the loop.
            let needs_check_kept = keeps_tag
                && types.meets(Types::OBJECT)
                && self.graph.constant(value.tag).is_none()
                && self.loops.last().is_some_and(|open| self.graph[value.bits].block < open.header);
            let bits = if needs_check_kept {
                self.act(Op::Checked, &[value.bits, tag])
            } else {
                value.bits
            };
            self.store(area, Width::Word, address, offset, bits);
        }
        if !keeps_tag {
            self.effect(Op::Store(Width::Byte, offset + layout::TAG), &[address, tag]);
            self.change_part((area, true));
            self.remember_part((area, true), Width::Byte, address, offset + layout::TAG, value.tag);
        }
        if let Some(holder) = holder.filter(|_| types.meets(Types::OBJECT)) {
            let tag =
                if types.is_within(Types::OBJECT) { self.word(Tag::Table as i64) } else { tag };
            self.act(Op::SlotBarrier(offset), &[holder, tag, address]);
        }
    }
}
