//! Indexing.

use ciranda_bytecode::{Const, Instruction, Reg};
use ciranda_vm::Event;
use ciranda_vm::tier::{Case, Helper, Known, LONGEST_CHAIN, Met, Tag, Types};

use super::calls::Wanted;
use super::distinct;
use crate::build::{Area, Builder, Chance, Ended, Object, Value};
use crate::ir::Op;

/// A method's arguments may take so many instructions and still be compiled once for each class.
const MOST_COPIED_INSTRUCTIONS: usize = 6;
/// What finding a member of a userdata costs the interpreter, in its simple instructions.
const MEMBER_GAIN: f32 = 8.0;

/// An instruction that indexes.
#[derive(Clone, Copy)]
struct Lookup {
    dst: Reg,
    object: Value,
    key: Value,
}

impl Builder<'_, '_> {
    pub(super) fn get_method(&mut self, dst: Reg, object: Reg, key: Const) -> Option<Ended> {
        let (object, key) = (self.register(object), self.constant(self.proto().constant(key)));
        self.set(self.slot_of(dst) + 1, object);
        let (function, place) =
            (&self.activation().function, self.activation().function.place(self.pc()));
        let following =
            (place + 1..).zip(&function.order[place + 1..]).take(MOST_COPIED_INSTRUCTIONS + 1);
        let is_simple = |it: Instruction| {
            it.jump_target().is_none()
                && !matches!(it, Instruction::Call { .. } | Instruction::TailCall { .. })
        };
        let call =
            following.map(|(at, &pc)| (at, function.instruction(pc))).find(|it| !is_simple(it.1));
        if let Some((
            call,
            Instruction::Call { function: callee, .. }
            | Instruction::TailCall { function: callee, .. },
        )) = call
            && callee == dst
            && self.size < self.inlining_limit
            && self.seen.cases.len() > 1
            && !self.seen.cases.iter().any(|(case, _)| !case.is_absent || case.shape.is_none())
        {
            self.state.apart_until = Some(call);
        }
        self.get_index(dst, object, key)
    }

    pub(super) fn get_index(&mut self, dst: Reg, object: Value, key: Value) -> Option<Ended> {
        let (mut lookup, seen) = (Lookup { dst, object, key }, self.seen.clone());
        let name = self.known(key).filter(|it| it.tag() == Tag::ShortStr);
        if let Some(number) = self.unmade(object) {
            self.get_from_unmade(lookup, number)?;
        }
        let mut values = [object, key];
        self.make_all(&mut values);
        [lookup.object, lookup.key] = values;
        let object_types = self.likely(lookup.object, seen.inputs[0]);
        if let Some(name) = name {
            if let Some(table) = self.known(lookup.object).filter(|it| it.tag() == Tag::Table) {
                return self.get_from_constant(lookup, table, name, 0);
            }
            if object_types.is_within(Types::STRING)
                && let Some(class) = self.vm.assume_type_metatable(Tag::ShortStr)
            {
                self.expect(lookup.object, Types::STRING)?;
                return self.inherit(lookup, class, 0);
            }
            if seen.cases.iter().any(|(case, _)| case.shape.is_some() || case.tag == Tag::Userdata)
            {
                return self.get_by_cases(lookup, name);
            }
        }
        if object_types == Types::TABLE {
            lookup.key = self.normalised_key(lookup.key)?;
            if self.likely(lookup.key, seen.inputs[1]) == Types::INT {
                return self.get_item(lookup);
            }
        }
        self.get_by_helper(lookup)
    }

    /// Goes on only if the object has to be made.
    fn get_from_unmade(&mut self, lookup: Lookup, number: u32) -> Option<()> {
        let (Object::Table { layout, metatable, fields, items }, Some(key)) =
            (self.object(number).clone(), self.known(lookup.key))
        else {
            return Some(());
        };
        let (Some(class), Tag::ShortStr | Tag::Int) = (self.known(metatable), key.tag()) else {
            return Some(());
        };
        let own = match key.tag() {
            Tag::Int => items.get((key.bits() as usize).wrapping_sub(1)),
            _ => self.vm.position(layout.shape, key).map(|position| &fields[position]),
        };
        let own = own.copied().unwrap_or_else(|| self.nil());
        let is_final = if class == Known::NIL {
            self.word(1)
        } else {
            self.has_type(own, Types::ANY - Types::NIL)
        };
        self.when(is_final, Chance::Usual, |builder| builder.give(lookup.dst, own))?;
        self.inherit(lookup, class, 0).map(|ended| match ended {})
    }

    /// Goes on with the name in `table`, which the lookup has come to after so many links.
    fn get_from_constant(
        &mut self,
        lookup: Lookup,
        table: Known,
        name: Known,
        links: usize,
    ) -> Option<Ended> {
        let holder = self.constant(table);
        match self.vm.assume_field(table, name) {
            Some(Known::NIL) => {}
            Some(value) => {
                let value = self.constant(value);
                self.gains(links as f32);
                return self.give(lookup.dst, value);
            }
            None => {
                let Some((shape, offset)) = self.vm.place_in(table, name) else {
                    return self.get_by_helper(lookup);
                };
                let has_shape = self.has_shape(holder.bits, shape);
                self.guard(has_shape)?;
                if let Some(offset) = offset {
                    self.give_own_field(
                        lookup,
                        holder,
                        name,
                        (shape, offset),
                        self.seen.found.meets(Types::NIL) || self.seen.has(Met::CHAIN),
                    )?;
                }
            }
        }
        match self.vm.assume_metatable(table) {
            Some(class) if links > 0 && class != Known::NIL => {
                self.inherit_further(lookup, holder, class, links)
            }
            Some(class) => self.inherit(lookup, class, links),
            None => self.get_by_helper(lookup),
        }
    }

    /// Gives a field whose place is known. Goes on only if it is nil, which must have been seen.
    fn give_own_field(
        &mut self,
        lookup: Lookup,
        table: Value,
        name: Known,
        (shape, offset): (u16, u16),
        may_be_nil: bool,
    ) -> Option<()> {
        let (fields, offset) = self.field_slot(table.bits, offset);
        let value = self.load_value(Area::Fields(Some(name.bits())), fields, offset);
        if !may_be_nil {
            self.expect_found(value)?;
        }
        let is_present = self.has_type(value, Types::ANY - Types::NIL);
        self.when(is_present, Chance::Even, |builder| builder.give(lookup.dst, value))?;
        if self.vm.is_private_shape(shape) {
            // A dictionary may have the key again, in another place.
            return self.get_by_helper(lookup).map(|ended| match ended {});
        }
        Some(())
    }

    /// Goes on with the metatable of the object, which lacks the key.
    fn inherit(&mut self, lookup: Lookup, class: Known, links: usize) -> Option<Ended> {
        self.inherit_further(lookup, lookup.object, class, links)
    }

    /// Goes on with the metatable of `holder`, which lacks the key.
    fn inherit_further(
        &mut self,
        lookup: Lookup,
        holder: Value,
        class: Known,
        links: usize,
    ) -> Option<Ended> {
        let handler = if class == Known::NIL {
            Some(class)
        } else {
            self.vm.assume_field(class, self.vm.event_name(Event::Index))
        };
        let name =
            self.known(lookup.key).filter(|it| it.tag() == Tag::ShortStr && links < LONGEST_CHAIN);
        match (handler, name) {
            (Some(Known::NIL), _) if self.peek_types(holder) == Types::TABLE => {
                let nil = self.nil();
                self.give(lookup.dst, nil)
            }
            (Some(table), Some(name)) if table.tag() == Tag::Table => {
                self.get_from_constant(lookup, table, name, links + 1)
            }
            (Some(handler), name) if handler.tag() != Tag::Table => {
                if self.peek_types(holder) == Tag::Userdata.into()
                    && let Some(member) = name.and_then(|name| self.vm.member(handler, name))
                {
                    return self.get_member(lookup.dst, holder, handler, member);
                }
                self.call_handler(handler, &[holder, lookup.key], Wanted::Store(lookup.dst))
            }
            _ => self.get_by_helper(lookup),
        }
    }

    /// Gives a member of a userdata with no call of `handler`, its `__index`, but for that call's fuel.
    fn get_member(
        &mut self,
        dst: Reg,
        object: Value,
        handler: Known,
        member: Known,
    ) -> Option<Ended> {
        let is_field = member.tag() == Tag::Userdata;
        let (handler, member) = (self.constant(handler), self.constant(member));
        self.gains(MEMBER_GAIN);
        if !is_field {
            self.use_fuel(1);
            return self.give(dst, member);
        }
        let inputs = [member.bits, object.bits, handler.tag, handler.bits];
        let tag = self.run_helper(Helper::ReadField, &inputs);
        let field = Value { tag, bits: self.act(Op::Payload, &[tag]) };
        let has_declined = self.has_declined(tag);
        self.when(has_declined, Chance::Rare, |builder| {
            builder.snapshot_at(builder.pc());
            builder.interpret()
        })?;
        self.give(dst, field)
    }

    fn get_by_cases(&mut self, lookup: Lookup, name: Known) -> Option<Ended> {
        let possible = self.peek_types(lookup.object);
        let mut cases: Vec<_> =
            self.seen.cases.iter().copied().filter(|it| possible.meets(it.0.tag.into())).collect();
        cases.sort_by_key(|&(_, samples)| std::cmp::Reverse(samples));
        let cases: Vec<Case> = cases.into_iter().map(|it| it.0).collect();
        let inherit = |builder: &mut Self, is_alike: &dyn Fn(&Case) -> bool| {
            let classes = distinct(
                cases.iter().filter(|it| it.is_absent && is_alike(it)).map(|it| it.object),
            );
            builder.choose(
                &classes,
                |builder, class| builder.has_metatable(lookup.object, class),
                |builder, class| builder.inherit(lookup, class.unwrap_or(Known::NIL), 0),
            )
        };
        let by_shape = |builder: &mut Self, (shape, offset): (u16, Option<u16>)| {
            let is_alike = |case: &Case| case.shape == Some(shape);
            if let Some(offset) = offset {
                builder.give_own_field(
                    lookup,
                    lookup.object,
                    name,
                    (shape, offset),
                    cases.iter().any(|it| it.is_absent && is_alike(it)),
                )?;
            }
            inherit(builder, &is_alike)
        };
        let by_tag = |builder: &mut Self, tag: Tag| {
            let shapes = distinct(cases.iter().filter_map(|case| Some((case.shape?, case.offset))));
            let has_shape =
                |builder: &mut Self, (shape, _)| builder.has_shape(lookup.object.bits, shape);
            match tag {
                Tag::Table
                    if cases.iter().all(|it| it.tag != tag || it.shape.is_some())
                        && !builder.expects_more_shapes(shapes.len()) =>
                {
                    builder.choose(&shapes, has_shape, by_shape)
                }
                Tag::Table => {
                    let is_worth_testing = !builder.expects_more_shapes(shapes.len() / 2);
                    for &shape in shapes.iter().filter(|_| is_worth_testing) {
                        let condition = has_shape(builder, shape);
                        builder
                            .when(condition, Chance::Even, |builder| by_shape(builder, shape))?;
                    }
                    builder.get_by_helper(lookup)
                }
                Tag::Userdata => inherit(builder, &|case| case.tag == tag),
                _ => builder.get_by_helper(lookup),
            }
        };
        let tags = distinct(cases.iter().map(|case| case.tag));
        if tags.is_empty() {
            return self.get_by_helper(lookup);
        }
        self.choose(&tags, |builder, tag| builder.has_type(lookup.object, tag.into()), by_tag)
    }

    /// Whether an instruction that has met so many shapes is to be ready for others.
    pub(super) fn expects_more_shapes(&self, shapes: usize) -> bool {
        self.request.is_in_large_program && shapes > 1
    }

    fn get_item(&mut self, lookup: Lookup) -> Option<Ended> {
        let (table, seen) = (self.expect(lookup.object, Types::TABLE)?, self.seen.clone());
        let is_hashed = seen.has(Met::HASHED | Met::IN_RUN) && !self.expects_run();
        if !seen.has(Met::ITEM | Met::HOLE) && is_hashed {
            return self.get_by_helper(lookup);
        }
        let array = self.array_of(table);
        let index = self.expect(lookup.key, Types::INT)?;
        let absent = |builder: &mut Self| {
            if seen.has(Met::CHAIN | Met::HANDLER) {
                return builder.get_by_helper(lookup);
            }
            builder.expect_no_handler(table, Event::Index)?;
            let nil = builder.nil();
            builder.give(lookup.dst, nil)
        };
        let is_in = self.is_in(array, index);
        if !seen.has(Met::OUTSIDE_ARRAY) {
            self.guard(is_in)?;
        }
        self.when(is_in, Chance::Even, |builder| {
            let item = builder.item(array, index);
            // An array that has been seen with gaps at its end is likely to get them elsewhere.
            if !seen.found.meets(Types::NIL) && !seen.has(Met::HOLE) {
                builder.expect_found(item)?;
            }
            let is_present = builder.has_type(item, Types::ANY - Types::NIL);
            builder.when(is_present, Chance::Even, |builder| builder.give(lookup.dst, item))?;
            absent(builder)
        })?;
        if is_hashed {
            return self.get_by_helper(lookup);
        }
        if self.expects_run() {
            let (_, value) = self.entry_in_run(table, index)?;
            self.expect_found(value)?;
            return self.give(lookup.dst, value);
        }
        let is_dictionary = self.is_dictionary(table);
        self.when(is_dictionary, Chance::Rare, |builder| builder.get_by_helper(lookup))?;
        absent(self)
    }

    fn get_by_helper(&mut self, mut lookup: Lookup) -> Option<Ended> {
        let (mut values, seen) = ([lookup.object, lookup.key], self.seen.clone());
        self.make_all(&mut values);
        [lookup.object, lookup.key] = values;
        let [object, key] = values;
        let types = [self.likely(object, seen.inputs[0]), self.likely(key, seen.inputs[1])];
        if let ([(Case { object: Some(class), .. }, _)], Types::TABLE, true) =
            (&seen.cases[..], types[0], seen.has(Met::HANDLER))
            && let Some(handler) = self.vm.assume_field(*class, self.vm.event_name(Event::Index))
            && self.would_inline(handler)
        {
            let table = self.expect(object, Types::TABLE)?;
            let own = self.query_value(Helper::GetRaw, &[table, key.tag, key.bits]);
            let has_declined = self.has_declined(own.tag);
            self.guard_not(has_declined)?;
            let is_present = self.has_type(own, Types::ANY - Types::NIL);
            self.when(is_present, Chance::Even, |builder| builder.give(lookup.dst, own))?;
            let has_class = self.has_metatable(object, Some(*class));
            self.guard(has_class)?;
            return self.call_handler(handler, &[object, key], Wanted::Store(lookup.dst));
        }
        let special = [(Types::INT, Helper::GetInt), (Tag::ShortStr.into(), Helper::GetName)];
        let value = match special.into_iter().find(|it| types == [Types::TABLE, it.0]) {
            Some((key_type, helper)) => {
                let inputs = [self.expect(object, Types::TABLE)?, self.expect(key, key_type)?];
                self.query_value(helper, &inputs)
            }
            None => self.query_value(Helper::Get, &[object.tag, object.bits, key.tag, key.bits]),
        };
        let has_declined = self.has_declined(value.tag);
        if seen.has(Met::HANDLER) {
            self.when(has_declined, Chance::Even, Self::interpret)?;
        } else if seen.found.only().is_some_and(|tag| tag > Tag::True && tag != Tag::ShortStr) {
            let has_type = self.pure(Op::HasType(seen.found), &[value.tag]);
            self.guard(has_type)?;
        } else {
            self.guard_not(has_declined)?;
        }
        self.give(lookup.dst, value)
    }
}
