//! Assigning to a key.

use ciranda_vm::Event;
use ciranda_vm::tier::{Case, Helper, Known, Met, TableLayout, Tag, Types, layout};

use super::calls::Wanted;
use super::distinct;
use super::tables::{Array, ITEM_OFFSET};
use crate::build::{Area, Builder, Chance, Ended, Object, Value, slot_offset};
use crate::ir::{Node, Op, Width};

/// An instruction that assigns.
#[derive(Clone, Copy)]
struct Assignment {
    object: Value,
    key: Value,
    value: Value,
}

impl Builder<'_, '_> {
    pub(super) fn set_index(&mut self, object: Value, key: Value, value: Value) -> Option<Ended> {
        if let Some(number) = self.unmade(object)
            && self.set_in_unmade(number, key, value).is_some()
        {
            return self.go_on();
        }
        let (mut values, seen) = ([object, key, value], self.seen.clone());
        self.make_all(&mut values);
        let mut assignment = Assignment { object: values[0], key: values[1], value: values[2] };
        if seen.has(Met::HANDLER) || self.likely(assignment.object, seen.inputs[0]) != Types::TABLE
        {
            return self.set_through_handler(assignment);
        }
        let table = self.expect(assignment.object, Types::TABLE)?;
        assignment.key = self.normalised_key(assignment.key)?;
        // Cached chains depend on the value of this one field.
        let name = self
            .known(key)
            .filter(|it| it.tag() == Tag::ShortStr && *it != self.vm.event_name(Event::Index));
        match name {
            _ if seen.has(Met::CHAIN) => self.set_by_helper(assignment),
            Some(name) => self.set_field(assignment, name),
            None if self.likely(assignment.key, seen.inputs[1]) == Types::INT => {
                self.set_item(assignment, table)
            }
            None => self.set_by_helper(assignment),
        }
    }

    /// Returns `None`, and does nothing, if the table has to be made.
    fn set_in_unmade(&mut self, number: u32, key: Value, value: Value) -> Option<()> {
        let Object::Table { mut layout, metatable, mut fields, mut items } =
            self.object(number).clone()
        else {
            return None;
        };
        let (class, key, types) =
            (self.known(metatable)?, self.known(key)?, self.peek_types(value));
        if class != Known::NIL
            && self.vm.assume_field(class, self.vm.event_name(Event::NewIndex))? != Known::NIL
        {
            return None;
        }
        match (key.tag(), self.vm.position(layout.shape, key)) {
            (Tag::Int, _) => {
                let item = items.get_mut((key.bits() as usize).wrapping_sub(1))?;
                (!(types | self.peek_types(*item)).meets(Types::NIL)).then(|| *item = value)?;
            }
            (Tag::ShortStr, Some(position)) => fields[position] = value,
            (Tag::ShortStr, None) if types == Types::NIL => {}
            (Tag::ShortStr, None) => {
                let count = (fields.len() as u8 + 1).max(layout.fields);
                let shape = self
                    .vm
                    .extend_shape(layout.shape, key)
                    .filter(|_| layout::fits_one_block(count, layout.items))?;
                if types.meets(Types::NIL) {
                    // A nil takes no place among the keys. This guard cannot be known to fail.
                    (!self.seen.inputs[2].meets(Types::NIL))
                        .then(|| self.expect(value, Types::ANY - Types::NIL))?;
                }
                layout = TableLayout { shape, fields: count, ..layout };
                fields.push(value);
            }
            _ => return None,
        }
        self.vm.uses_shape(layout.shape);
        *self.object_mut(number) = Object::Table { layout, metatable, fields, items };
        Some(())
    }

    fn set_field(&mut self, assignment: Assignment, name: Known) -> Option<Ended> {
        let (table, seen) = (assignment.object.bits, self.seen.clone());
        let place = self.known(assignment.object).and_then(|table| self.vm.place_in(table, name));
        let mut cases = seen.cases.clone();
        cases.sort_by_key(|&(_, samples)| std::cmp::Reverse(samples));
        let mut shapes =
            distinct(cases.iter().map(|(case, _)| case.shape.map(|shape| (shape, case.offset))));
        if let Some(place @ (_, Some(_))) = place {
            shapes = vec![Some(place)];
        }
        let is_absent = seen.found.meets(Types::NIL);
        let by_shape = |builder: &mut Self, (shape, offset): (u16, Option<u16>)| match offset {
            _ if is_absent && seen.has(Met::GUARDED) => builder.set_by_helper(assignment),
            Some(offset) if builder.vm.may_overwrite(name) => {
                builder.set_own_field(assignment, name, offset)
            }
            Some(_) => builder.set_by_helper(assignment),
            None => builder.add_field(assignment, name, shape),
        };
        let known: Vec<_> = shapes.iter().flatten().copied().collect();
        if known.len() == shapes.len()
            && !known.is_empty()
            && !self.expects_more_shapes(known.len())
        {
            return self.choose(
                &known,
                |builder, (shape, _)| builder.has_shape(table, shape),
                by_shape,
            );
        }
        for place in known {
            let has_shape = self.has_shape(table, place.0);
            self.when(has_shape, Chance::Even, |builder| by_shape(builder, place))?;
        }
        self.set_by_helper(assignment)
    }

    /// Guards that a table can be given a name that it lacks with nothing else to do.
    fn expect_new_fields_allowed(&mut self, table: Node) -> Option<()> {
        self.expect_no_handler(table, Event::NewIndex)?;
        let is_guarded = self.has_flags(table, layout::GUARDED);
        self.guard_not(is_guarded)
    }

    fn set_own_field(&mut self, assignment: Assignment, name: Known, offset: u16) -> Option<Ended> {
        let (table, area) = (assignment.object.bits, Area::Fields(Some(name.bits())));
        let slot = self.field_slot(table, offset);
        let old = self.load_value(area, slot.0, slot.1);
        if !self.seen.found.meets(Types::NIL) {
            self.expect_overwritten(old, assignment.value)?;
        } else if self.types(old).meets(Types::NIL) {
            let is_dictionary = self.is_dictionary(table);
            self.when(is_dictionary, Chance::Rare, |builder| builder.set_by_helper(assignment))?;
            self.expect_new_fields_allowed(table)?;
        }
        let old = self.peek_types(old).only();
        self.store_value(area, slot, assignment.value, old, Some(table));
        self.go_on()
    }

    /// Guards that `old` is not nil. If it has always had the type of `new`, its tag can stay.
    fn expect_overwritten(&mut self, old: Value, new: Value) -> Option<()> {
        let types = self.peek_types(new);
        let keeps_tag = types == self.seen.found
            && types.only().is_some_and(|tag| tag > Tag::True)
            && self.peek_types(old).meets(types);
        self.expect(old, if keeps_tag { types } else { Types::ANY - Types::NIL }).map(drop)
    }

    fn add_field(&mut self, assignment: Assignment, name: Known, shape: u16) -> Option<Ended> {
        let Assignment { object: Value { bits: table, .. }, value, .. } = assignment;
        let Some(extended) = self.vm.extend_shape(shape, name) else {
            return self.set_by_helper(assignment);
        };
        self.vm.uses_shape(extended);
        self.expect_new_fields_allowed(table)?;
        let is_nil = self.has_type(value, Types::NIL);
        if !self.seen.inputs[2].meets(Types::NIL) {
            self.guard_not(is_nil)?;
        }
        self.when(is_nil, Chance::Even, Self::go_on)?;

        let (position, area) = (self.vm.key_count(shape) as u32, Area::Fields(Some(name.bits())));
        let (extended, last) = (self.word(extended.into()), self.word(position.into()));
        let capacity = self.load(Area::Shapes, Width::Byte, table, layout::FIELD_CAPACITY);
        let colour = self.load_afresh(Width::Byte, table, layout::COLOUR);
        let (has_room, is_watched) = (
            self.pure(Op::Below, &[last, capacity]),
            self.pure(Op::HasBits(layout::WATCHED), &[colour]),
        );
        let is_young = self.not(is_watched);
        let is_simple = self.pure(Op::Both, &[has_room, is_young]);
        self.unless(is_simple, Chance::Rare, |builder| {
            builder.change(
                Helper::AppendField,
                &[table, extended, last, value.tag, value.bits],
                &[Area::Shapes, area],
            )
        })?;
        let slot = self.field_slot(table, slot_offset(position) as u16);
        self.store_value(area, slot, value, None, None);
        self.store(Area::Shapes, Width::Half, table, layout::SHAPE, extended);
        self.go_on()
    }

    /// Ends the instruction with a helper that changes these areas, or else declines.
    pub(super) fn change(
        &mut self,
        helper: Helper,
        inputs: &[Node],
        areas: &[Area],
    ) -> Option<Ended> {
        self.try_change(helper, inputs, areas);
        self.go_on()
    }

    /// Calls a helper that changes these areas, and guards that it has not declined.
    pub(super) fn try_change(&mut self, helper: Helper, inputs: &[Node], areas: &[Area]) {
        self.gains(-1.0);
        let exit = self.exit(ciranda_vm::tier::ExitKind::Guard);
        let is_done = self.effect(Op::Change(helper), inputs);
        self.act(Op::Succeeded(exit), &[is_done]);
        self.changes(areas);
    }

    fn set_item(&mut self, assignment: Assignment, table: Node) -> Option<Ended> {
        let (seen, value) = (self.seen.clone(), assignment.value);
        if !seen.has(Met::ITEM | Met::HOLE | Met::APPEND) && !self.expects_run() {
            return self.set_by_helper(assignment);
        }
        let array = self.array_of(table);
        let index = self.expect(assignment.key, Types::INT)?;
        if seen.has(Met::ITEM | Met::HOLE) {
            let is_in = self.is_in(array, index);
            if !seen.has(Met::OUTSIDE_ARRAY) {
                self.guard(is_in)?;
            }
            self.when(is_in, Chance::Even, |builder| {
                let (old, address) =
                    (builder.item(array, index), builder.item_address(array, index));
                if seen.has(Met::HOLE) {
                    let is_draining = builder.has_flags(table, layout::DRAINING);
                    builder.when(is_draining, Chance::Rare, |builder| {
                        builder.set_by_helper(assignment)
                    })?;
                    builder.expect_no_handler(table, Event::NewIndex)?;
                } else {
                    builder.expect_overwritten(old, value)?;
                }
                let old = builder.peek_types(old).only();
                builder.store_value(Area::Items, (address, ITEM_OFFSET), value, old, Some(table));
                builder.go_on()
            })?;
        }
        if self.expects_run() {
            let (address, old) = self.entry_in_run(table, index)?;
            self.expect(old, Types::ANY - Types::NIL)?;
            self.store_value(Area::Entries, (address, 0), value, None, Some(table));
            return self.go_on();
        }
        if seen.has(Met::APPEND) {
            let after = self.offset(array.length, 1);
            let conditions = [
                self.pure(Op::Equal, &[index, after]),
                self.has_type(value, Types::ANY - Types::NIL),
                self.has_room_after(table, array.length),
            ];
            let can_append = conditions
                .into_iter()
                .reduce(|all, it| self.pure(Op::Both, &[all, it]))
                .unwrap_or(after);
            let chance = if seen.has(Met::BEYOND | Met::HASHED | Met::IN_RUN) {
                Chance::Even
            } else {
                Chance::Usual
            };
            self.when(can_append, chance, |builder| {
                builder.expect_no_handler(table, Event::NewIndex)?;
                builder.append(table, array, value);
                builder.go_on()
            })?;
        }
        self.set_by_helper(assignment)
    }

    /// Adds an item to an array that has room for it.
    pub(super) fn append(&mut self, table: Node, array: Array, value: Value) {
        let length = self.offset(array.length, 1);
        let address = self.item_address(array, length);
        self.store(Area::Lengths, Width::Single, table, layout::ARRAY_LENGTH, length);
        self.store_value(Area::Items, (address, ITEM_OFFSET), value, None, Some(table));
    }

    /// Adding any key can rearrange a table.
    pub(super) const REARRANGED: [Area; 4] =
        [Area::Shapes, Area::Arrays, Area::Lengths, Area::Items];

    fn set_by_helper(&mut self, Assignment { object, key, value }: Assignment) -> Option<Ended> {
        let (table, key_types) = (object.bits, self.likely(key, self.seen.inputs[1]));
        let name = self.known(key).filter(|it| it.tag() == Tag::ShortStr);
        if key_types != Types::INT {
            self.changes(&[Area::Fields(name.map(Known::bits))]);
        }
        if name.is_some() && self.has_constant_key() {
            self.change(
                Helper::SetLiteral,
                &[table, key.bits, value.tag, value.bits],
                &Self::REARRANGED,
            )
        } else if key_types == Tag::ShortStr.into() {
            let name = self.expect(key, key_types)?;
            self.change(Helper::SetName, &[table, name, value.tag, value.bits], &Self::REARRANGED)
        } else if key_types == Types::INT {
            let index = self.expect(key, Types::INT)?;
            self.change(Helper::SetInt, &[table, index, value.tag, value.bits], &Self::REARRANGED)
        } else {
            self.change(
                Helper::Set,
                &[table, key.tag, key.bits, value.tag, value.bits],
                &Self::REARRANGED,
            )
        }
    }

    fn has_constant_key(&self) -> bool {
        use ciranda_bytecode::{Instruction, Operand};
        !matches!(
            self.activation().function.instruction(self.pc()),
            Instruction::SetIndex { key: Operand::Reg(_), .. }
        )
    }

    fn set_through_handler(
        &mut self,
        Assignment { object, key, value }: Assignment,
    ) -> Option<Ended> {
        let seen = self.seen.clone();
        let [(Case { tag: Tag::Table, object: Some(class), .. }, _)] = seen.cases[..] else {
            return self.interpret();
        };
        let handler = self.vm.assume_field(class, self.vm.event_name(Event::NewIndex));
        let Some(handler) = handler.filter(|&it| self.would_inline(it) && seen.found == Types::NIL)
        else {
            return self.interpret();
        };
        let table = self.expect(object, Types::TABLE)?;
        let has_class = self.has_metatable(object, Some(class));
        self.guard(has_class)?;
        let own = self.query_value(Helper::GetRaw, &[table, key.tag, key.bits]);
        self.guard_equal(own.tag, Tag::Nil as i64)?;
        self.call_handler(handler, &[object, key, value], Wanted::Fixed(0))
    }
}
