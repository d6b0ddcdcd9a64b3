//! Returning from a function, and `...`.

use ciranda_bytecode::{Count, Instruction, Pc, Reg};
use ciranda_vm::tier::{Met, Tag, Types, layout};

use super::calls::{CallSite, MANY_VALUES, Wanted};
use crate::build::{Area, Builder, Ended, Returned, Value};
use crate::ir::{Ending, Kind, Node, Op, Width};

impl Builder<'_, '_> {
    pub(super) fn return_instruction(&mut self, first: Reg, count: Count) -> Option<Ended> {
        let (first, base) = (self.slot_of(first), self.state.frame().base);
        let count =
            self.count_values(first, count)?.filter(|_| !self.activation().function.has_closables);
        let Some(count) = count else { return self.interpret() };
        let is_root = self.state.frames.len() == 1;
        let read = |builder: &mut Self| -> Vec<_> {
            (first..first + count).map(|slot| builder.get(slot)).collect()
        };
        if is_root && self.is_shared_from(base) {
            let mut values = read(self);
            self.make_all(&mut values);
        }
        // Closing may change a variable's slot into a plain one, so its value is read first.
        let before = read(self);
        self.close_upvalues(base);
        let now = read(self).into_iter().zip(before);
        let mut values: Vec<_> = now
            .map(|(now, before)| if self.unmade(before).is_some() { now } else { before })
            .collect();
        if !is_root {
            self.state.frames.pop();
            let state = self.state.clone();
            self.activation_mut().returns.push((state, Returned::Values(values)));
            return None;
        }

        self.make_all(&mut values);
        self.omits_objects |= self.has_unmade();
        let mut arguments = self.base;
        if self.activation().function.portable.is_vararg {
            let shift = self.own_shift();
            arguments = self.below_base(shift);
        }
        let nil = self.nil();
        for (position, &value) in (-1..).zip(values.iter().chain(values.is_empty().then_some(&nil)))
        {
            self.write_value(arguments, position * layout::VALUE_BYTES, value);
        }
        self.pay_fuel();
        let count = self.word(count.into());
        self.end(Ending::Return(count))
    }

    /// Ends an inlined function whose frame has been given to a call, which has returned.
    pub(super) fn return_stored(&mut self, count: Node) -> Option<Ended> {
        let state = self.state.clone();
        self.activation_mut().returns.push((state, Returned::Stored(count)));
        None
    }

    /// How far the unit's own frame was moved up past its arguments.
    fn own_shift(&mut self) -> Node {
        let info = self.load(Area::Fixed, Width::Word, self.frame, layout::FRAME_INFO);
        self.with(Op::ShiftRight, info, layout::SHIFT_IN_INFO.into())
    }

    /// The address so many slots below the innermost frame's registers.
    fn below_base(&mut self, slots: Node) -> Node {
        let (base, bytes) = (
            self.slot_address(self.state.frame().base),
            self.with(Op::Multiply, slots, layout::VALUE_BYTES.into()),
        );
        self.pure(Op::Subtract, &[base, bytes])
    }

    /// The number of the innermost frame's extra arguments.
    fn vararg_count(&mut self) -> Node {
        if self.state.frames.len() > 1 {
            return self.word(self.state.frame().varargs.into());
        }
        let (shift, parameters) =
            (self.own_shift(), self.activation().function.portable.parameters);
        let (is_none, count, none) = (
            self.with(Op::Equal, shift, 0),
            self.offset(shift, -i64::from(parameters)),
            self.word(0),
        );
        self.select(is_none, none, count, Kind::Word)
    }

    /// The extra argument after `skipped` others, or nil.
    fn extra_argument(&mut self, count: Node, skipped: Node) -> Value {
        let (frame, nil) = (*self.state.frame(), self.nil());
        if self.state.frames.len() > 1 {
            if let Some(skipped) = self.graph.constant(skipped) {
                return if skipped < frame.varargs.into() {
                    self.get(frame.base - frame.varargs + skipped as u32)
                } else {
                    nil
                };
            }
            self.write_slots(frame.base - frame.varargs..frame.base);
        }
        // Past the last one, the first register is read instead.
        let (is_given, distance) =
            (self.pure(Op::Below, &[skipped, count]), self.pure(Op::Subtract, &[count, skipped]));
        let distance = self.select(is_given, distance, nil.bits, Kind::Word);
        let address = self.below_base(distance);
        let value = self.load_value_afresh(address, 0, Types::ANY);
        Value { tag: self.select(is_given, value.tag, nil.tag, Kind::Word), ..value }
    }

    pub(super) fn vararg(&mut self, first: Reg, count: Count) -> Option<Ended> {
        let (first, available, seen) =
            (self.slot_of(first), self.vararg_count(), self.seen.clone());
        if !seen.cases.is_empty() {
            return self.select_from_varargs(first, available);
        }
        if let Count::Fixed(count) = count {
            return self.copy_varargs(first, Wanted::Fixed(count), count.into(), available);
        }
        let counts =
            self.graph.constant(available).map_or_else(|| seen.counts(), |it| vec![it as u32]);
        if counts.is_empty() || counts.iter().any(|&count| count >= MANY_VALUES) {
            return self.interpret();
        }
        let is_it =
            |builder: &mut Self, count: u32| builder.with(Op::Equal, available, count.into());
        self.choose(&counts, is_it, |builder, count| {
            let available = builder.word(count.into());
            builder.copy_varargs(first, Wanted::Open, count, available)
        })
    }

    fn copy_varargs(
        &mut self,
        first: u32,
        wanted: Wanted,
        taken: u32,
        available: Node,
    ) -> Option<Ended> {
        let value = |position: u32| {
            let skipped = self.word(position.into());
            self.extra_argument(available, skipped)
        };
        let values: Vec<_> = (0..taken).map(value).collect();
        match wanted {
            Wanted::Open => self.finish_call(
                CallSite { function: first, count: 0, wanted, is_tail: false },
                &values,
            ),
            _ => {
                (first..).zip(values).for_each(|(slot, value)| self.set(slot, value));
                self.go_on()
            }
        }
    }

    /// `select(n, ...)`, which is this instruction and the next.
    fn select_from_varargs(&mut self, first: u32, available: Node) -> Option<Ended> {
        let (next, seen) = (Pc(self.pc().0 + 1), self.seen.clone());
        let (Instruction::Call { results, .. }, [(case, _)]) =
            (self.activation().function.instruction(next), &seen.cases[..])
        else {
            return self.interpret();
        };
        let (function, selector) = (self.get(first - 2), self.get(first - 1));
        let is_count =
            self.known(selector).and_then(|it| self.vm.text(it)).is_some_and(|text| text == b"#");
        let wanted = match results {
            Count::Fixed(count) if is_count || seen.inputs[0] == Types::INT => Wanted::Fixed(count),
            Count::Open if is_count => Wanted::Open,
            _ => return self.interpret(),
        };
        let Some(select) = case.object.filter(|_| !seen.has(Met::UNUSUAL)) else {
            return self.interpret();
        };
        self.expect(function, Tag::Native.into())?;
        self.guard_equal(function.bits, select.bits() as i64)?;
        let mut values = vec![self.typed(Tag::Int, available)];
        if let (false, Wanted::Fixed(count)) = (is_count, wanted) {
            let position = self.expect(selector, Types::INT)?;
            let skipped = self.offset(position, -1);
            let is_positive = self.with(Op::Below, skipped, i64::from(u32::MAX));
            self.guard(is_positive)?;
            let value = |more: u8| {
                let skipped = self.offset(skipped, more.into());
                self.extra_argument(available, skipped)
            };
            values = (0..count).map(value).collect();
        }
        self.activation_mut().pc = next;
        self.finish_call(
            CallSite { function: first - 2, count: 0, wanted, is_tail: false },
            &values,
        )
    }
}
