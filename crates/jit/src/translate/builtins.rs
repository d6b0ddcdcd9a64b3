//! The common cases of standard functions, in line. Each costs the fuel that it does in the
//! interpreter, which is none where that has a shortcut.

use ciranda_bytecode::CompareOp;
use ciranda_vm::tier::{ExitKind, Helper, Known, Met, Tag, Types, layout};
use ciranda_vm::{Builtin, Event};

use super::calls::CallSite;
use crate::build::{Area, Builder, Chance, Ended, Object, Value};
use crate::ir::{Kind, Node, Op, Width};

impl Builder<'_, '_> {
    /// Calls a native function with no upvalues, which has been checked.
    pub(super) fn call_builtin(&mut self, call: CallSite, builtin: Builtin) -> Option<Ended> {
        let seen = self.seen.clone();
        let arguments: Vec<_> =
            (1..=call.count).map(|position| self.get(call.function + position)).collect();
        let types: Vec<_> = arguments
            .iter()
            .zip(seen.inputs)
            .map(|(&value, seen)| self.likely(value, seen))
            .collect();
        let are_all = |kind: Types| types.iter().all(|it| it.is_within(kind));
        let is_text = types.first().is_some_and(|it| it.is_within(Types::STRING))
            && types[1..].iter().all(|&it| it == Types::INT);
        let is_table = types.first() == Some(&Types::TABLE);
        self.gains(1.0);
        let result = match (builtin, &arguments[..]) {
            (Builtin::Pcall, _) => return self.protected_call(call),
            (Builtin::Resume, _) => return self.resume(call),
            (Builtin::Yield, _) => return self.yield_values(call),
            (Builtin::Type, &[value, ..]) => self.type_name(value),
            (Builtin::Ipairs, &[table, ..]) if is_table => {
                return self.iterator_for(call, builtin, table);
            }
            _ if seen.has(Met::UNUSUAL) => return self.call_shortcut(call, builtin),
            (Builtin::Pairs, &[table, ..]) if is_table => {
                return self.iterator_for(call, builtin, table);
            }
            (Builtin::Assert, &[value, ..]) => {
                let truth = self.is_truthy(value);
                self.guard(truth)?;
                return self.finish_call(call, &arguments);
            }
            (Builtin::SetMetatable, &[table, class]) => self.set_metatable(call, table, class)?,
            (Builtin::GetMetatable, &[table]) if is_table => {
                return self.get_metatable(call, table);
            }
            (Builtin::ToNumber, &[number]) if are_all(Types::NUMBER) => {
                self.expect(number, types[0])?;
                number
            }
            (Builtin::RawGet, &[table, key])
                if is_table && !types[1].meets(Tag::LongStr.into()) =>
            {
                let mut values = [table, key];
                self.make_all(&mut values);
                let (table, key) = (self.expect(values[0], Types::TABLE)?, values[1]);
                let value = self.query_value(Helper::GetRaw, &[table, key.tag, key.bits]);
                let has_declined = self.has_declined(value.tag);
                self.guard_not(has_declined)?;
                value
            }
            (Builtin::RawEqual, &[a, b]) if are_all(Types::TABLE) => {
                let mut values = [a, b];
                self.make_all(&mut values);
                let tables =
                    [self.expect(values[0], Types::TABLE)?, self.expect(values[1], Types::TABLE)?];
                let is_same = self.pure(Op::Equal, &tables);
                self.boolean(is_same)
            }
            (
                Builtin::MathFloor | Builtin::MathCeil | Builtin::MathAbs | Builtin::MathSqrt,
                &[number],
            ) if are_all(Types::NUMBER) => {
                self.expect(number, types[0])?;
                return self.math(call, builtin, number);
            }
            (Builtin::MathMin | Builtin::MathMax, [_, _] | [_, _, _]) if are_all(Types::NUMBER) => {
                arguments
                    .iter()
                    .zip(&types)
                    .try_for_each(|(&value, &kind)| self.expect(value, kind).map(drop))?;
                return self.extreme(call, builtin == Builtin::MathMax, &arguments);
            }
            (Builtin::StringLen, &[text]) if is_text => {
                let text = self.expect(text, Types::STRING)?;
                let length = self.load(Area::Fixed, Width::Single, text, layout::STRING_LENGTH);
                self.typed(Tag::Int, length)
            }
            (Builtin::StringByte, [text, positions @ ..]) if is_text && positions.len() <= 2 => {
                let byte = self.byte_at(*text, positions)?;
                self.typed(Tag::Int, byte)
            }
            (Builtin::StringSub, [text, positions @ ..]) if is_text && positions.len() == 2 => {
                let byte = self.byte_at(*text, positions)?;
                self.single_byte_string(byte)?
            }
            (Builtin::StringChar, &[code]) if are_all(Types::INT) => {
                let code = self.expect(code, Types::INT)?;
                let is_byte = self.with(Op::Below, code, 256);
                self.guard(is_byte)?;
                self.single_byte_string(code)?
            }
            (Builtin::TableInsert, &[table, value]) if is_table && !types[1].meets(Types::NIL) => {
                return self.push_item(call, table, value);
            }
            _ => return self.call_shortcut(call, builtin),
        };
        self.finish_call(call, &[result])
    }

    /// Calls the interpreter's shortcut for a builtin, and the function itself if that declines.
    fn call_shortcut(&mut self, call: CallSite, builtin: Builtin) -> Option<Ended> {
        if Helper::Shortcut(builtin).address().is_none() {
            return self.call_native(call);
        }
        self.gains(-2.0);
        let is_frameless = builtin == Builtin::Frameless;
        let is_in_place = matches!(builtin, Builtin::InPlace | Builtin::ToNumber);
        let first = call.function + u32::from(!is_frameless && !is_in_place);
        self.write_slots(first..call.function + 1 + call.count);
        self.snapshot_at(self.pc());
        let exit = self.exit(ExitKind::Guard);
        let inputs = [self.slot_address(call.function), self.word(call.count.into())];
        let count = if is_in_place || matches!(builtin, Builtin::TableUnpack | Builtin::Next) {
            self.run_helper(Helper::Shortcut(builtin), &inputs)
        } else {
            self.effect(Op::Change(Helper::Shortcut(builtin)), &inputs)
        };
        let has_declined = self.with(Op::Less, count, 0);
        // These decline only for the unexpected, and a call here would keep guards in their loops.
        if is_frameless && call.count <= 2 {
            let is_done = self.not(has_declined);
            self.act(Op::Succeeded(exit), &[is_done]);
        } else {
            self.when(has_declined, Chance::Rare, |builder| {
                builder.snapshot_at(builder.pc());
                builder.call_native(call)
            })?;
        }
        match builtin {
            Builtin::TableInsert | Builtin::TableRemove | Builtin::TableUnpack => {
                self.changes(&[Area::Arrays, Area::Lengths, Area::Items])
            }
            Builtin::SetMetatable => self.changes(&[Area::Metatables]),
            Builtin::RawSet => {
                self.changes(&Self::REARRANGED);
                self.changes(&[Area::Fields(None)]);
            }
            _ => {}
        }
        let count = match builtin {
            Builtin::InPlace | Builtin::ToNumber | Builtin::Next | Builtin::StringByte => {
                return self.take_results(call, count, 1);
            }
            Builtin::TableUnpack | Builtin::Assert | Builtin::Pairs | Builtin::Ipairs => count,
            _ => self.word((builtin != Builtin::TableInsert).into()),
        };
        let filled = self.graph.constant(count).unwrap_or(0);
        self.take_results(call, count, filled as u8)
    }

    fn type_name(&mut self, value: Value) -> Value {
        let names: Vec<_> = self.types(value).tags().map(|tag| self.vm.type_name(tag)).collect();
        if names.iter().all(|&name| name == names[0]) {
            return self.constant(names[0]);
        }
        let name = self.pure(Op::TypeName, &[value.tag]);
        self.typed(Tag::ShortStr, name)
    }

    /// Whether `name` is `constant`, if it is the result of `type`.
    pub(super) fn compared_type_name(&mut self, name: Value, constant: Value) -> Option<Node> {
        // A store of nil or a boolean leaves the payload as it was.
        let is_name =
            self.graph[name.bits].op == Op::TypeName && self.types(name) == Tag::ShortStr.into();
        let constant = self.known(constant).filter(|_| is_name)?;
        let tags = Types::ANY.tags().filter(|&tag| self.vm.type_name(tag) == constant);
        let (types, tag) =
            (tags.fold(Types::NONE, |all, tag| all | tag.into()), self.graph[name.bits].inputs[0]);
        Some(self.has_type(Value { tag, bits: tag }, types))
    }

    fn iterator_for(&mut self, call: CallSite, builtin: Builtin, table: Value) -> Option<Ended> {
        let table = self.made(table);
        self.expect(table, Types::TABLE)?;
        let mut control = self.int(0);
        if builtin == Builtin::Pairs {
            self.expect_no_handler(table.bits, Event::Pairs)?;
            control = self.nil();
        }
        let iterator = self.constant(self.vm.iterator(builtin));
        self.finish_call(call, &[iterator, table, control])
    }

    fn set_metatable(&mut self, call: CallSite, table: Value, class: Value) -> Option<Value> {
        self.expect(table, Types::TABLE)?;
        let mut class = self.made(class);
        self.expect(class, Types::TABLE)?;
        // A constructor that is given its class as an argument mostly has just the one.
        if let Some(usual) = self.seen.constant.filter(|_| self.known(class).is_none()) {
            self.guard_equal(class.bits, usual.bits() as i64)?;
            class = self.constant(usual);
        }
        let known = self.known(class);
        if known.is_none_or(|it| {
            self.vm.assume_field(it, self.vm.event_name(Event::Gc)) != Some(Known::NIL)
        }) {
            let lacks_finalizer = self.lacks(class.bits, Event::Gc);
            self.guard(lacks_finalizer)?;
        }
        let class = known.map_or(class, |known| self.constant(known));
        let table = self.get(call.function + 1);
        let is_bare = self.has_metatable(table, None);
        self.guard(is_bare)?;
        if let Some(number) = self.unmade(table) {
            if let Object::Table { metatable, .. } = self.object_mut(number) {
                *metatable = class;
            }
            return Some(table);
        }
        let is_guarded = self.has_flags(table.bits, layout::GUARDED);
        self.guard_not(is_guarded)?;
        self.store(Area::Metatables, Width::Word, table.bits, layout::METATABLE, class.bits);
        self.act(Op::ObjectBarrier, &[table.bits, class.bits]);
        Some(table)
    }

    fn get_metatable(&mut self, call: CallSite, table: Value) -> Option<Ended> {
        self.expect(table, Types::TABLE)?;
        let class = match self.unmade(table).map(|it| self.object(it)) {
            Some(&Object::Table { metatable, .. }) => metatable.bits,
            _ => self.metatable_word(table.bits),
        };
        let is_bare = self.with(Op::Equal, class, 0);
        self.when(is_bare, Chance::Even, |builder| {
            let nil = builder.nil();
            builder.finish_call(call, &[nil])
        })?;
        let lacks_field = self.lacks(class, Event::Metatable);
        self.guard(lacks_field)?;
        let class = self.with(Op::Checked, class, Tag::Table as i64);
        let class = self.typed(Tag::Table, class);
        self.finish_call(call, &[class])
    }

    fn math(&mut self, call: CallSite, builtin: Builtin, number: Value) -> Option<Ended> {
        if builtin != Builtin::MathSqrt {
            let is_int = self.has_type(number, Types::INT);
            self.when(is_int, Chance::Even, |builder| {
                let mut int = number.bits;
                if builtin == Builtin::MathAbs {
                    let sign = builder.with(Op::ShiftRightSigned, int, 63);
                    let flipped = builder.pure(Op::Xor, &[int, sign]);
                    int = builder.pure(Op::Subtract, &[flipped, sign]);
                }
                let int = builder.typed(Tag::Int, int);
                builder.finish_call(call, &[int])
            })?;
        }
        let (op, tag) = match builtin {
            Builtin::MathFloor => (Op::Floor, Tag::Int),
            Builtin::MathCeil => (Op::Ceil, Tag::Int),
            Builtin::MathAbs => (Op::FloatAbs, Tag::Float),
            _ => (Op::SquareRoot, Tag::Float),
        };
        let float = self.float_of(number);
        let result = self.pure(op, &[float]);
        let result = if tag == Tag::Int { self.int_of_whole(result)? } else { result };
        let result = self.typed(tag, result);
        self.finish_call(call, &[result])
    }

    /// `math.max` or `math.min`, which keep the first of equal numbers.
    fn extreme(&mut self, call: CallSite, is_max: bool, numbers: &[Value]) -> Option<Ended> {
        let &[first, second, ref rest @ ..] = numbers else {
            return self.finish_call(call, numbers);
        };
        let types = self.peek_types(first) | self.peek_types(second);
        self.with_order(
            CompareOp::Less,
            if is_max { [first, second] } else { [second, first] },
            |builder, is_further| {
                let kind = if types == Types::FLOAT { Kind::Float } else { Kind::Word };
                let tags = [second, first].map(|it| builder.tag_of(it));
                let tag = builder.select(is_further, tags[0], tags[1], Kind::Word);
                if !tags.contains(&tag) {
                    builder.limit_tag(tag, Types::NUMBER);
                }
                let best =
                    Value { tag, bits: builder.select(is_further, second.bits, first.bits, kind) };
                builder.extreme(call, is_max, &[&[best], rest].concat())
            },
        )
    }

    /// The byte of `text` at the first position, which any second one must equal.
    fn byte_at(&mut self, text: Value, positions: &[Value]) -> Option<Node> {
        let text = self.expect(text, Types::STRING)?;
        let length = self.load(Area::Fixed, Width::Single, text, layout::STRING_LENGTH);
        let bytes = self.string_bytes(text);
        let first = positions.first().copied().unwrap_or_else(|| self.int(1));
        let position = self.expect(first, Types::INT)?;
        if let Some(&last) = positions.get(1) {
            let last = self.expect(last, Types::INT)?;
            let is_same = self.pure(Op::Equal, &[position, last]);
            self.guard(is_same)?;
        }
        let offset = self.offset(position, -1);
        let is_in = self.pure(Op::Below, &[offset, length]);
        self.guard(is_in)?;
        let address = self.pure(Op::Add, &[bytes, offset]);
        Some(self.load(Area::Fixed, Width::Byte, address, 0))
    }

    /// Where a string's bytes are: after it, unless it shares those of another.
    fn string_bytes(&mut self, text: Node) -> Node {
        let is_shared = self.load(Area::Fixed, Width::Byte, text, layout::DETAIL);
        let (is_own, own) =
            (self.with(Op::Equal, is_shared, 0), self.offset(text, layout::STRING_BYTES.into()));
        let shared = self.load(Area::Fixed, Width::Word, text, layout::STRING_BYTES);
        self.select(is_own, own, shared, Kind::Word)
    }

    fn single_byte_string(&mut self, byte: Node) -> Option<Value> {
        let offset = self.with(Op::ShiftLeft, byte, 3);
        let address = self.offset(offset, self.vm_address);
        let string = self.load_afresh(Width::Word, address, layout::SINGLE_BYTES);
        // The interpreter makes it, once.
        let exit = self.exit(ExitKind::Planned);
        self.act(Op::Succeeded(exit), &[string]);
        Some(self.typed(Tag::ShortStr, string))
    }

    /// `table.insert` at the end.
    fn push_item(&mut self, call: CallSite, table: Value, value: Value) -> Option<Ended> {
        let mut values = [table, value];
        self.make_all(&mut values);
        let (table, value) = (self.expect(values[0], Types::TABLE)?, values[1]);
        let is_bare = self.has_metatable(values[0], None);
        self.guard(is_bare)?;
        self.expect(value, Types::ANY - Types::NIL)?;
        let array = self.array_of(table);
        let conditions =
            [self.has_obvious_border(table, array), self.has_room_after(table, array.length)];
        let can_append = self.pure(Op::Both, &conditions);
        self.when(can_append, Chance::Usual, |builder| {
            builder.append(table, array, value);
            builder.finish_call(call, &[])
        })?;
        // The interpreter calls the function itself for this.
        self.use_fuel(1);
        let border = self.act(Op::Change(Helper::Border), &[table]);
        let index = self.offset(border, 1);
        self.try_change(Helper::SetInt, &[table, index, value.tag, value.bits], &Self::REARRANGED);
        self.finish_call(call, &[])
    }
}
