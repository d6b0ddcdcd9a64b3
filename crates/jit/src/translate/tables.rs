//! What several instructions ask of a table: its shape, metatable, array part and border.

use ciranda_vm::Event;
use ciranda_vm::tier::{Helper, Known, Met, Tag, Types, layout};

use crate::build::{Area, Builder, Chance, Ended, Object, Value};
use crate::ir::{Kind, Node, Op, Width};

/// The array part of a table.
#[derive(Clone, Copy)]
pub(super) struct Array {
    pub(super) start: Node,
    pub(super) length: Node,
}

/// The offset of an item from the address that [`Builder::item_address`] gives.
pub(super) const ITEM_OFFSET: i32 = -layout::VALUE_BYTES;

impl Builder<'_, '_> {
    pub(super) fn has_shape(&mut self, table: Node, shape: u16) -> Node {
        self.vm.uses_shape(shape);
        let actual = self.load(Area::Shapes, Width::Half, table, layout::SHAPE);
        self.with(Op::Equal, actual, shape.into())
    }

    /// The slot at `offset` in the fields of a table whose shape has been checked.
    pub(super) fn field_slot(&mut self, table: Node, offset: u16) -> (Node, i32) {
        (self.load(Area::Shapes, Width::Word, table, layout::FIELDS), offset.into())
    }

    /// The address of a table's metatable, or 0.
    pub(super) fn metatable_word(&mut self, table: Node) -> Node {
        self.load(Area::Metatables, Width::Word, table, layout::METATABLE)
    }

    /// Whether a table or userdata, whose type has been checked, has this metatable.
    pub(super) fn has_metatable(&mut self, object: Value, metatable: Option<Known>) -> Node {
        let expected = self.constant(metatable.unwrap_or(Known::NIL));
        if let Some(&Object::Table { metatable: own, .. }) =
            self.unmade(object).map(|it| self.object(it))
        {
            return self.pure(Op::Equal, &[own.bits, expected.bits]);
        }
        let actual = match self.types(object).only() {
            Some(Tag::Userdata) => {
                self.load(Area::Fixed, Width::Word, object.bits, layout::USERDATA_METATABLE)
            }
            _ => self.metatable_word(object.bits),
        };
        self.pure(Op::Equal, &[actual, expected.bits])
    }

    /// Whether a table has any of these flags.
    pub(super) fn has_flags(&mut self, table: Node, flags: u8) -> Node {
        let actual = self.load_afresh(Width::Byte, table, layout::FLAGS);
        self.pure(Op::HasBits(flags), &[actual])
    }

    /// Whether a metatable is known to have no handler for `event`.
    pub(super) fn lacks(&mut self, metatable: Node, event: Event) -> Node {
        let absent = self.load_afresh(Width::Byte, metatable, layout::DETAIL);
        self.pure(Op::HasBits(layout::absence_bit(event)), &[absent])
    }

    /// Guards that a table has no handler for `event`.
    pub(super) fn expect_no_handler(&mut self, table: Node, event: Event) -> Option<()> {
        let metatable = self.metatable_word(table);
        if let Some(known) = self.word_of(metatable).and_then(|_| {
            let value = self.typed(Tag::Table, metatable);
            self.known(value)
        }) && self.vm.assume_field(known, self.vm.event_name(event)) == Some(Known::NIL)
        {
            return Some(());
        }
        let is_bare = self.with(Op::Equal, metatable, 0);
        if !self.seen.has(Met::METATABLE) {
            return self.guard(is_bare);
        }
        let stand_in = self.word(layout::empty_metatable() as i64);
        let metatable = self.select(is_bare, stand_in, metatable, Kind::Word);
        let lacks = self.lacks(metatable, event);
        self.guard(lacks)
    }

    pub(super) fn is_dictionary(&mut self, table: Node) -> Node {
        let capacity = self.load(Area::Shapes, Width::Byte, table, layout::FIELD_CAPACITY);
        self.with(Op::Equal, capacity, layout::DICTIONARY_CAPACITY.into())
    }

    pub(super) fn array_of(&mut self, table: Node) -> Array {
        let start = self.load(Area::Arrays, Width::Word, table, layout::ARRAY);
        Array {
            start,
            length: self.load(Area::Lengths, Width::Single, table, layout::ARRAY_LENGTH),
        }
    }

    /// Whether the array part has room for one more item.
    pub(super) fn has_room_after(&mut self, table: Node, length: Node) -> Node {
        let capacity = self.load(Area::Arrays, Width::Single, table, layout::ARRAY_CAPACITY);
        self.pure(Op::Below, &[length, capacity])
    }

    pub(super) fn is_in(&mut self, array: Array, index: Node) -> Node {
        let offset = self.offset(index, -1);
        self.pure(Op::Below, &[offset, array.length])
    }

    pub(super) fn item_address(&mut self, array: Array, index: Node) -> Node {
        let bytes = self.with(Op::Multiply, index, layout::VALUE_BYTES.into());
        self.pure(Op::Add, &[array.start, bytes])
    }

    /// The item at an index that has been checked.
    pub(super) fn item(&mut self, array: Array, index: Node) -> Value {
        let address = self.item_address(array, index);
        self.load_value(Area::Items, address, ITEM_OFFSET)
    }

    /// The key as an integer if the instruction has met whole floats, which no handler was to get.
    pub(super) fn normalised_key(&mut self, key: Value) -> Option<Value> {
        let types = self.likely(key, self.seen.inputs[1]);
        if !types.meets(Types::FLOAT)
            || !types.is_within(Types::NUMBER)
            || self.seen.has(Met::ODD_FLOAT | Met::HANDLER)
        {
            return Some(key);
        }
        self.expect(key, types)?;
        self.whole_number(key)
    }

    /// Whether each integer key that the instruction has met outside the array was in a run.
    pub(super) fn expects_run(&self) -> bool {
        self.seen.has(Met::IN_RUN) && !self.seen.has(Met::APPEND | Met::BEYOND | Met::HASHED)
    }

    /// The address and the value of the entry for `index`, with guards that it is in the run of the
    /// table's dictionary. A nil there tells nothing.
    pub(super) fn entry_in_run(&mut self, table: Node, index: Node) -> Option<(Node, Value)> {
        let is_dictionary = self.is_dictionary(table);
        self.guard(is_dictionary)?;
        let (entries, _) = self.field_slot(table, 0);
        let [end, step] = [layout::RUN_END, layout::RUN_STEP]
            .map(|it| self.load_afresh(Width::Word, entries, it));
        let [run_length, length] = [layout::RUN_LENGTH, layout::DICTIONARY_LENGTH]
            .map(|it| self.load_afresh(Width::Single, entries, it));
        let distance = self.pure(Op::Subtract, &[end, index]);
        let back = self.pure(Op::Multiply, &[distance, step]);
        let is_in = self.pure(Op::Below, &[back, run_length]);
        self.guard(is_in)?;
        let last = self.offset(length, -1);
        let position = self.pure(Op::Subtract, &[last, back]);
        let bytes = self.with(Op::Multiply, position, layout::ENTRY_BYTES.into());
        let address = self.pure(Op::Add, &[entries, bytes]);
        Some((address, self.load_value_afresh(address, 0, Types::ANY)))
    }

    /// `#value`, if it is an unmade table that is full.
    pub(super) fn unmade_length(&self, value: Value) -> Option<usize> {
        let Object::Table { layout, metatable, items, .. } = self.object(self.unmade(value)?)
        else {
            return None;
        };
        let is_full = items.len() == layout.items.into()
            && items.iter().all(|&it| !self.peek_types(it).meets(Types::NIL));
        (is_full && self.peek_types(*metatable) == Types::NIL).then_some(items.len())
    }

    /// Whether the array's length is what `#` gives.
    pub(super) fn has_obvious_border(&mut self, table: Node, array: Array) -> Node {
        // An empty array has no last item, so a stand-in is looked at.
        let (is_empty, address) =
            (self.with(Op::Equal, array.length, 0), self.item_address(array, array.length));
        let stand_in = self.word(layout::some_value() as i64 - i64::from(ITEM_OFFSET));
        let address = self.select(is_empty, stand_in, address, Kind::Word);
        let last = self.load_value(Area::Items, address, ITEM_OFFSET);
        let ends_in_value = self.has_type(last, Types::ANY - Types::NIL);
        let (has_room, is_dictionary) =
            (self.has_room_after(table, array.length), self.is_dictionary(table));
        let (is_measured, ends_there) =
            (self.has_flags(table, layout::MEASURED), self.not(is_dictionary));
        let is_end = self.select(has_room, is_measured, ends_there, Kind::Flag);
        self.pure(Op::Both, &[ends_in_value, is_end])
    }

    /// Has `then` go on with `#table`.
    pub(super) fn with_border(
        &mut self,
        table: Node,
        mut then: impl FnMut(&mut Self, Node) -> Option<Ended>,
    ) -> Option<Ended> {
        let array = self.array_of(table);
        let is_obvious = self.has_obvious_border(table, array);
        if !self.seen.has(Met::UNUSUAL) {
            self.guard(is_obvious)?;
        }
        self.when(is_obvious, Chance::Usual, |builder| then(builder, array.length))?;
        // A second search may find another border.
        let border = self.effect(Op::Change(Helper::Border), &[table]);
        self.changes(&[Area::Lengths]);
        then(self, border)
    }

    /// Guards that a value that has been loaded is one of the types that were found there before,
    /// and is not nil.
    pub(super) fn expect_found(&mut self, value: Value) -> Option<()> {
        let found = self.likely(value, self.seen.found) - Types::NIL;
        let narrow = [Types::STRING, Types::BOOLEAN]
            .into_iter()
            .find(|&kind| !found.is_empty() && found.is_within(kind));
        let narrow = narrow.or(found.only().map(Types::from));
        self.expect(value, narrow.unwrap_or(Types::ANY - Types::NIL)).map(drop)
    }
}
