//! Numeric and generic `for` loops.

use ciranda_bytecode::{Pc, Reg};
use ciranda_vm::tier::{Case, Helper, Known, Met, Tag, Types};
use ciranda_vm::{Builtin, Event};

use super::calls::{CallSite, Wanted};
use super::distinct;
use crate::build::{Builder, Chance, Ended, Value, slot_offset};
use crate::ir::{Kind, Node, Op, Width};

impl Builder<'_, '_> {
    /// Whether a step is positive, with a guard if that is only what has been seen.
    fn direction(&mut self, is_positive: Node, is_negative: Node) -> Option<Option<bool>> {
        let seen = [Met::POSITIVE, Met::NEGATIVE].map(|met| self.seen.has(met));
        let goes_up = match (self.word_of(is_positive), seen) {
            (Some(truth), _) => truth != 0,
            (_, [true, true]) => return Some(None),
            (_, [goes_up, _]) => goes_up,
        };
        self.guard(if goes_up { is_positive } else { is_negative }).map(|()| Some(goes_up))
    }

    pub(super) fn start_counting(&mut self, state: Reg, exit: Pc) -> Option<Ended> {
        let (slot, seen) = (self.slot_of(state), self.seen.clone());
        let values = [0, 1, 2].map(|offset| self.get(slot + offset));
        let types = [0, 1, 2].map(|at| self.likely(values[at], seen.inputs[at]));
        if types[0] != Types::INT
            || types[2] != Types::INT
            || !matches!(types[1], Types::INT | Types::FLOAT)
        {
            return self.interpret();
        }
        let [start, mut limit, step] = [
            self.expect(values[0], types[0])?,
            self.expect(values[1], types[1])?,
            self.expect(values[2], types[2])?,
        ];
        let zero = self.word(0);
        let (is_positive, is_negative) =
            (self.pure(Op::Less, &[zero, step]), self.pure(Op::Less, &[step, zero]));
        let Some(goes_up) = self.direction(is_positive, is_negative)? else {
            return self.interpret();
        };
        if types[1] == Types::FLOAT {
            let whole = self.pure(if goes_up { Op::Floor } else { Op::Ceil }, &[limit]);
            limit = self.int_of_whole(whole)?;
        }
        let (low, high, stride) = if goes_up {
            (start, limit, step)
        } else {
            (limit, start, self.pure(Op::Subtract, &[zero, step]))
        };
        let is_empty = self.pure(Op::Less, &[high, low]);
        self.when(is_empty, Chance::Even, |builder| builder.go_to(exit))?;
        let mut last = limit;
        if self.graph.constant(stride) != Some(1) {
            let distance = self.pure(Op::Subtract, &[high, low]);
            let steps = self.pure(Op::Divide, &[distance, stride]);
            let travelled = self.pure(Op::Multiply, &[steps, step]);
            last = self.pure(Op::Add, &[start, travelled]);
        }
        for (offset, word) in [start, last, step, start].into_iter().enumerate() {
            let value = self.typed(Tag::Int, word);
            self.set(slot + offset as u32, value);
        }
        self.go_on()
    }

    pub(super) fn count(&mut self, state: Reg, body: Pc) -> Option<Ended> {
        let slot = self.slot_of(state);
        let [index, limit, step] = [0, 1, 2].map(|offset| self.get(slot + offset));
        let types = self.likely(index, self.seen.inputs[0]);
        let next = match types {
            Types::INT => {
                // As in the interpreter, the other two are taken to be integers as well.
                self.expect(index, types)?;
                let is_last = self.pure(Op::Equal, &[index.bits, limit.bits]);
                let goes_on = self.not(is_last);
                self.unless(goes_on, Chance::Even, Self::go_on)?;
                // After the test, the sum can take the register of the index.
                let next = self.pure(Op::Add, &[index.bits, step.bits]);
                self.typed(Tag::Int, next)
            }
            Types::FLOAT => {
                let [index, limit, step] = [
                    self.expect(index, types)?,
                    self.expect(limit, types)?,
                    self.expect(step, types)?,
                ];
                let (next, zero) = (self.pure(Op::FloatAdd, &[index, step]), self.float_word(0.0));
                let goes_up = self.pure(Op::FloatLess, &[zero, step]);
                let sides =
                    [[next, limit], [limit, next]].map(|it| self.pure(Op::FloatLessEqual, &it));
                let goes_on = self.select(goes_up, sides[0], sides[1], Kind::Flag);
                self.unless(goes_on, Chance::Even, Self::go_on)?;
                self.typed(Tag::Float, next)
            }
            _ => return self.interpret(),
        };
        self.use_fuel(1);
        self.set(slot, next);
        self.set(slot + 3, next);
        self.go_to(body)
    }

    pub(super) fn start_iterating(&mut self, state: Reg, call: Pc) -> Option<Ended> {
        if self.seen.has(Met::UNUSUAL) {
            return self.interpret();
        }
        let slot = self.slot_of(state);
        let (iterator, closing) = (self.get(slot), self.get(slot + 3));
        self.expect(closing, Types::NIL)?;
        let nil = self.nil();
        self.set(slot + 3, nil);
        let next = self.vm.iterator(Builtin::Pairs);
        if self.peek_types(iterator).meets(Tag::Native.into())
            && self.known(iterator).is_none_or(|it| it == next)
        {
            // The payload of the nil is the cursor, which stays in memory.
            self.write_slots(slot + 3..slot + 4);
            self.effect(Op::Store(Width::Word, slot_offset(slot + 3)), &[self.base, nil.bits]);
        }
        self.go_to(call)
    }

    pub(super) fn iterate(&mut self, state: Reg, variables: u8) -> Option<Ended> {
        let (slot, seen) = (self.slot_of(state), self.seen.clone());
        let iterator = self.get(slot);
        let natives = seen
            .cases
            .iter()
            .filter_map(|(case, _): &(Case, u32)| case.object.filter(|_| case.tag == Tag::Native));
        let natives: Vec<Known> =
            self.known(iterator).map_or_else(|| distinct(natives), |known| vec![known]);
        let natives = natives.into_iter().filter(|it| {
            it.tag() == Tag::Native && self.peek_types(iterator).meets(Tag::Native.into())
        });
        let natives: Vec<_> = natives.collect();
        let by_native = |builder: &mut Self, native: Known| match builder.vm.builtin(native) {
            Builtin::Next | Builtin::IpairsStep if variables > 2 || seen.has(Met::HANDLER) => {
                builder.interpret()
            }
            Builtin::Next => builder.next_pair(slot),
            Builtin::IpairsStep => builder.next_item(slot),
            _ => builder.call_iterator(slot, variables, Self::call_native),
        };
        if !natives.is_empty() {
            let is_native = self.has_type(iterator, Tag::Native.into());
            if seen.found == Tag::Native.into() {
                self.guard(is_native)?;
            }
            let is_it = |builder: &mut Self, native: Known| {
                builder.with(Op::Equal, iterator.bits, native.bits() as i64)
            };
            self.when(is_native, Chance::Even, |builder| {
                builder.choose(&natives, is_it, by_native)
            })?;
        }
        self.call_iterator(slot, variables, Self::call)
    }

    fn call_iterator(
        &mut self,
        slot: u32,
        variables: u8,
        call: fn(&mut Self, CallSite) -> Option<Ended>,
    ) -> Option<Ended> {
        for offset in 0..3 {
            let value = self.get(slot + offset);
            self.set(slot + 4 + offset, value);
        }
        call(
            self,
            CallSite {
                function: slot + 4,
                count: 2,
                wanted: Wanted::Fixed(variables),
                is_tail: false,
            },
        )
    }

    /// Goes past the `ForInLoop` that follows.
    fn end_iteration(&mut self) -> Option<Ended> {
        self.go_to(Pc(self.pc().0 + 2))
    }

    fn body(&self) -> Pc {
        self.activation()
            .function
            .instruction(Pc(self.pc().0 + 1))
            .jump_target()
            .expect("a `ForInLoop` follows")
    }

    /// A turn of `ipairs`.
    fn next_item(&mut self, slot: u32) -> Option<Ended> {
        let (object, control, seen) = (self.get(slot + 1), self.get(slot + 2), self.seen.clone());
        if self.likely(object, seen.inputs[0]) != Types::TABLE {
            return self.interpret();
        }
        let object = self.made(object);
        let table = self.expect(object, Types::TABLE)?;
        let array = self.array_of(table);
        let last = self.expect(control, Types::INT)?;
        let end = |builder: &mut Self| {
            if seen.has(Met::UNUSUAL) {
                return builder.interpret();
            }
            let is_dictionary = builder.is_dictionary(table);
            builder.guard_not(is_dictionary)?;
            builder.expect_no_handler(table, Event::Index)?;
            builder.end_iteration()
        };
        let (index, is_in) = (self.offset(last, 1), self.pure(Op::Below, &[last, array.length]));
        self.unless(is_in, Chance::Even, end)?;
        let item = self.item(array, index);
        let is_nil = self.has_type(item, Types::NIL);
        self.when(is_nil, Chance::Rare, end)?;
        self.use_fuel(1);
        let index = self.typed(Tag::Int, index);
        for (offset, value) in [(2, index), (4, index), (5, item)] {
            self.set(slot + offset, value);
        }
        self.go_to(self.body())
    }

    /// A turn of `pairs`.
    fn next_pair(&mut self, slot: u32) -> Option<Ended> {
        let (object, closing) = (self.get(slot + 1), self.get(slot + 3));
        let object = self.made(object);
        let table = self.expect(object, Types::TABLE)?;
        self.expect(closing, Types::NIL)?;
        self.write_slots(slot + 2..slot + 4);
        self.pay_fuel();
        self.snapshot_at(self.pc());
        let (first, exit) =
            (self.slot_address(slot + 4), self.exit(ciranda_vm::tier::ExitKind::Guard));
        let status = self.run_helper(Helper::NextPair, &[table, first]);
        let is_done = self.with(Op::Below, status, 2);
        self.act(Op::Succeeded(exit), &[is_done]);
        self.gains(-1.0);
        let has_ended = self.with(Op::Equal, status, 0);
        // The helper has taken the turn's unit of fuel, so the driver may be due at the next instruction.
        let go_to = |builder: &mut Self, target: Pc| {
            builder.take_snapshot(target);
            builder.check_fuel();
            builder.go_to(target)
        };
        self.drop_slots(slot + 4);
        self.when(has_ended, Chance::Even, |builder| go_to(builder, Pc(builder.pc().0 + 2)))?;
        for offset in [2, 4, 5] {
            self.set_stored(slot + offset, Types::ANY - Types::NIL);
        }
        go_to(self, self.body())
    }

    pub(super) fn repeat(&mut self, state: Reg, body: Pc) -> Option<Ended> {
        let slot = self.slot_of(state);
        let first: Value = self.get(slot + 4);
        let is_nil = self.has_type(first, Types::NIL);
        self.when(is_nil, Chance::Even, Self::go_on)?;
        self.use_fuel(1);
        self.set(slot + 2, first);
        self.go_to(body)
    }
}
