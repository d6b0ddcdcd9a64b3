//! Sampling one run of an instruction. Nothing here has an effect that a script can see.

use ciranda_bytecode::{CompareOp, Count, Instruction, Operand, Pc, Reg, UnaryOp, UpvalueIndex};
use ciranda_number::{ArithOp, Number};

use super::{Case, Known, Met, Observed, Types};
use crate::interpreter::inputs;
use crate::object::{Closure, Frame, ThreadState};
use crate::operations::is_text;
use crate::table::ShapeId;
use crate::value::{Slot, Tag};
use crate::{Builtin, Event, Table, Thread, Value, Vm};

/// A longer chain of handlers is neither observed nor followed by compiled code.
pub const LONGEST_CHAIN: usize = 12;

/// An instruction that is about to run, and what is known of its earlier runs.
pub(super) struct Observer<'a> {
    pub(super) vm: &'a Vm,
    pub(super) frame: Frame,
    pub(super) seen: &'a mut Observed,
    /// The Lua function that the instruction is going to call.
    pub(super) callee: Option<Closure>,
}

impl Observer<'_> {
    pub(super) fn observe(&mut self, instruction: Instruction) {
        use Instruction::*;
        let (frame, [first, second]) = (self.frame, inputs(self.frame, instruction));
        if !matches!(instruction, Call { .. } | TailCall { .. } | ForInCall { .. } | Vararg { .. })
        {
            self.seen.inputs[0] |= first.tag().into();
            self.seen.inputs[1] |= second.tag().into();
        }
        match instruction {
            GetUpvalue { upvalue, .. } | SetUpvalue { upvalue, .. } => {
                self.upvalue(upvalue);
                self.seen.found |= frame.closure().upvalue(upvalue.0.into()).get().tag().into();
            }
            GetUpvalueField { upvalue, .. } => {
                self.upvalue(upvalue);
                self.access(first, second, true, Event::Index);
            }
            SetUpvalueField { upvalue, value, .. } => {
                self.upvalue(upvalue);
                self.store(first, second, true, value);
            }
            GetMethod { .. } => self.access(first, second, true, Event::Index),
            GetIndex { key, .. } => {
                self.access(first, second, matches!(key, Operand::Const(_)), Event::Index)
            }
            SetIndex { key, value, .. } => {
                self.store(first, second, matches!(key, Operand::Const(_)), value)
            }
            Arith { op, .. } => self.arith(op, first, second),
            Unary { op, .. } => self.unary(op, first),
            Compare { op, .. } | JumpCompare { op, .. } => self.compare(op, first, second),
            Concat { first, count } => {
                let slots = (0..count.into()).map(|offset| frame.register(first).add(offset));
                if !slots.map(Slot::get).all(is_text) {
                    let [left, right] = inputs(frame, instruction);
                    self.overloaded(Event::Concat, left, right);
                }
            }
            Call { function, args, .. } | TailCall { function, args } => {
                let count = self.count(frame.register(function).add(1), args);
                self.call(frame.register(function), count);
            }
            Return { first, count } => drop(self.count(frame.register(first), count)),
            SetList { table, count, .. } => drop(self.count(frame.register(table).add(1), count)),
            Vararg { first, .. } => self.vararg(first),
            ForPrepare { state, .. } | ForLoop { state, .. } => self.step(state),
            ForInPrepare { state, .. } => {
                self.seen.note(Met::UNUSUAL, !frame.register(state).add(3).get().is_nil());
            }
            ForInCall { state, .. } => {
                self.seen.note(Met::HANDLER, !frame.register(state).add(3).get().is_nil());
                self.call(frame.register(state), 2);
            }
            _ => {}
        }
        self.seen.samples += 1;
    }

    /// Notes the types in all the registers, at the start of a loop.
    pub(super) fn registers(&mut self) {
        if self.seen.registers.is_empty() {
            self.seen.registers = vec![Types::NONE; self.frame.closure().proto.frame_size()].into();
        }
        for (offset, types) in self.seen.registers.iter_mut().enumerate() {
            *types |= self.frame.base.get().add(offset).get().tag().into();
        }
    }

    fn upvalue(&mut self, index: UpvalueIndex) {
        self.constant(Known::of_object(self.frame.closure().upvalue(index.0.into()).0));
    }

    fn constant(&mut self, object: Known) {
        let is_same = self.seen.samples == 0 || self.seen.constant == Some(object);
        self.seen.constant = is_same.then_some(object);
    }

    fn count(&mut self, first: Slot, count: Count) -> usize {
        let Count::Fixed(count) = count else {
            let count = self.vm.thread.top.get().max(first).since(first);
            self.seen.note_count(count);
            return count;
        };
        count.into()
    }

    fn vararg(&mut self, first: Reg) {
        self.seen.note_count(self.frame.varargs().1);
        let proto = self.frame.closure().proto;
        let following = proto.instruction(Pc(proto.pc_of(self.frame.ip()).0 + 1));
        // The interpreter does `select(n, ...)` as one instruction.
        if let &Instruction::Call { function, args: Count::Open, .. } = following
            && usize::from(function.0) + 2 == first.0.into()
            && let [select, selector] =
                [0, 1].map(|offset| self.frame.register(function).add(offset).get())
            && select.as_native().is_some_and(|it| it.builtin == Builtin::Select)
        {
            self.seen.inputs[0] |= selector.tag().into();
            self.seen.note(
                Met::UNUSUAL,
                selector.as_int().is_some_and(|it| !(1..=i64::from(u32::MAX)).contains(&it)),
            );
            self.seen.note_case(Case { object: Some(Known::of(select)), ..Case::of(Tag::Native) });
        }
    }

    fn step(&mut self, state: Reg) {
        let step = self.frame.register(state).add(2).get();
        self.seen.inputs[2] |= step.tag().into();
        let is_positive = step.as_number().is_some_and(|step| step.to_float() > 0.0);
        self.seen.met |= if is_positive { Met::POSITIVE } else { Met::NEGATIVE };
    }

    fn store(&mut self, object: Value, key: Value, is_constant: bool, value: Operand) {
        self.seen.inputs[2] |= self.frame.read(value).tag().into();
        self.seen.note(Met::GUARDED, object.as_table().is_some_and(Table::is_guarded));
        self.access(object, key, is_constant, Event::NewIndex);
    }

    fn access(&mut self, object: Value, key: Value, is_constant: bool, event: Event) {
        let mut case = Case::of(object.tag());
        let name = key.as_short_str().filter(|_| is_constant);
        // Hashing a long string takes time that has to be paid for.
        if key.tag() == Tag::LongStr {
            return self.seen.met |= Met::HANDLER | Met::MANY_CASES;
        }
        if let Some(table) = object.as_table() {
            let slot = table.find(&self.vm.heap, key);
            let offset = |slot: Slot| slot.as_ptr().addr() - table.fields.get().as_ptr().addr();
            case.offset = name.and(slot).and_then(|slot| offset(slot).try_into().ok());
            let is_placed = !table.is_dictionary() || case.offset.is_some();
            let shape = table.shape.get();
            case.shape =
                (name.is_some() && is_placed && shape != ShapeId::DICTIONARY).then_some(shape.0);
            case.offset = case.shape.and(case.offset);
            self.note_place(table, key);
            let value = slot.map_or(Value::NIL, Slot::get);
            if !value.is_nil() {
                self.seen.found |= value.tag().into();
                return name.into_iter().for_each(|_| self.seen.note_case(case));
            }
        }
        case.is_absent = true;
        let found = self.follow_handlers(object, key, event);
        self.seen.found |= found.tag().into();
        let is_asked = event == Event::Index || self.vm.metamethod(object, event).is_some();
        case.object = self.vm.metatable(object).filter(|_| is_asked).map(Known::of);
        self.seen.note_case(case);
    }

    fn note_place(&mut self, table: Table, key: Value) {
        self.seen.note(Met::ODD_FLOAT, is_odd_float(key));
        let Some(index) = key.as_number().and_then(Number::to_int) else {
            return self.seen.note(Met::HASHED, table.is_dictionary());
        };
        self.seen.met |= match table.item(index) {
            Some(item) if item.get().is_nil() => Met::HOLE,
            Some(_) => Met::ITEM,
            None if table.slot_in_run(index).is_some() => Met::IN_RUN,
            None if table.is_dictionary()
                && !(1..=table.array_capacity() as i64).contains(&index) =>
            {
                Met::HASHED
            }
            None if index == table.array_length() as i64 + 1 => Met::APPEND,
            None => Met::BEYOND,
        };
    }

    /// What `object`, which lacks `key`, gets from its chain of handlers.
    fn follow_handlers(&mut self, mut object: Value, key: Value, event: Event) -> Value {
        self.seen.note(Met::METATABLE, self.vm.metatable(object).is_some());
        for _ in 0..LONGEST_CHAIN {
            let handler = self.vm.metamethod(object, event);
            let Some(table) = handler.and_then(Value::as_table) else {
                self.callee = handler.and_then(Value::as_closure);
                self.seen.note(Met::HANDLER, handler.is_some() || object.as_table().is_none());
                return Value::NIL;
            };
            self.seen.met |= Met::CHAIN;
            let value = table.get(&self.vm.heap, key);
            if !value.is_nil() {
                return value;
            }
            object = table.into();
        }
        self.seen.met |= Met::HANDLER;
        Value::NIL
    }

    /// Notes that a metamethod, or an error, does the instruction for these operands.
    fn overloaded(&mut self, event: Event, left: Value, right: Value) {
        self.callee = self.vm.either_handler(event, left, right).and_then(Value::as_closure);
        let owner = if left.as_number().is_some() { right } else { left };
        self.seen.met |= Met::HANDLER;
        let object = self.vm.metatable(owner).map(Known::of);
        self.seen.note_case(Case { object, ..Case::of(owner.tag()) });
    }

    fn arith(&mut self, op: ArithOp, left: Value, right: Value) {
        let Some((a, b)) = left.as_number().zip(right.as_number()) else {
            return self.overloaded(op.into(), left, right);
        };
        self.seen.note(Met::UNUSUAL, ciranda_number::arith(op, a, b).is_err());
        self.seen
            .note(Met::ODD_FLOAT, op.is_bitwise() && [left, right].into_iter().any(is_odd_float));
        let common = if matches!(op, ArithOp::ShiftLeft | ArithOp::ShiftRight) {
            0..64
        } else {
            1..i64::MAX
        };
        let is_common = b.to_int().is_some_and(|it| common.contains(&it));
        self.seen.met |= if is_common { Met::POSITIVE } else { Met::NEGATIVE };
        let is_integral = left.as_int().and(right.as_int()).is_some();
        self.seen.found |= if is_integral { Types::INT } else { Types::FLOAT };
    }

    fn unary(&mut self, op: UnaryOp, value: Value) {
        match (op, value.as_table()) {
            (UnaryOp::Not, _) => {}
            (UnaryOp::Length, Some(table)) if self.vm.metamethod(value, Event::Len).is_none() => {
                self.seen.note(Met::METATABLE, table.metatable().is_some());
                self.seen.note(Met::UNUSUAL, table.obvious_border().is_none());
            }
            (UnaryOp::Length, _) if value.as_str().is_some() => {}
            (UnaryOp::Negate | UnaryOp::BitNot, _) if value.as_number().is_some() => {}
            (UnaryOp::Length, _) => self.overloaded(Event::Len, value, value),
            (UnaryOp::Negate, _) => self.overloaded(Event::Negate, value, value),
            (UnaryOp::BitNot, _) => self.overloaded(Event::BitNot, value, value),
        }
    }

    fn compare(&mut self, op: CompareOp, left: Value, right: Value) {
        let is_long = |value: Value| {
            value.as_str().is_some_and(|text| text.len() > super::LONGEST_FREE_COMPARISON)
        };
        self.seen.note(Met::UNUSUAL, is_long(left) && is_long(right));
        if op != CompareOp::Equal {
            let is_primitive = left.as_number().and(right.as_number()).is_some()
                || left.as_str().and(right.as_str()).is_some();
            if !is_primitive {
                self.overloaded(
                    if op == CompareOp::Less { Event::Lt } else { Event::Le },
                    left,
                    right,
                );
            }
            let is_mixed = is_primitive && left.as_int().is_some() != right.as_int().is_some();
            return self.seen.note(
                Met::NEGATIVE,
                is_mixed && [left, right].iter().any(|it| !is_exact_float(*it)),
            );
        }
        let may_ask = left.tag() == right.tag() && matches!(left.tag(), Tag::Table | Tag::Userdata);
        if may_ask && left.bits() != right.bits() {
            self.seen.met |= Met::TWO_OBJECTS;
            self.seen.note(
                Met::METATABLE,
                self.vm.metatable(left).or(self.vm.metatable(right)).is_some(),
            );
            if self.vm.either_handler(Event::Eq, left, right).is_some() {
                self.overloaded(Event::Eq, left, right);
            }
        }
    }

    fn call(&mut self, function: Slot, count: usize) {
        let callee = function.get();
        let argument = |n: usize| if n <= count { function.add(n).get() } else { Value::NIL };
        for (types, n) in self.seen.inputs.iter_mut().zip(1..) {
            *types |= argument(n).tag().into();
        }
        self.seen.found |= callee.tag().into();
        let is_pcall = callee.as_native().is_some_and(|it| it.builtin == Builtin::Pcall);
        let handler = || self.vm.metamethod(callee, Event::Call)?.as_closure();
        self.callee =
            if is_pcall { argument(1).as_closure() } else { callee.as_closure().or_else(handler) };
        let mut case = Case { object: Some(Known::of(callee)), ..Case::of(callee.tag()) };
        if let Some(closure) = callee.as_closure() {
            case.proto = Some(Known::of_object(closure.proto.0));
            case.object.take_if(|_| closure.proto.has_many_closures());
            let arity = closure.proto.arity.get();
            self.seen.note(Met::UNUSUAL, arity != Closure::UNLINKED && usize::from(arity) > count);
        } else if let Some(native) = callee.as_native() {
            let is_usual = self.is_usual(native.builtin, [1, 2, 3].map(argument));
            self.seen.note(Met::UNUSUAL, !is_usual);
        } else if let Some(closure) = callee.as_native_closure() {
            case.object = Some(Known::of(closure.native));
            if closure.native.builtin == Builtin::Wrapped {
                self.resumed(closure.upvalue(0).map_or(Value::NIL, Slot::get));
            }
        } else {
            case.object = self.vm.metatable(callee).map(Known::of);
        }
        self.seen.note_case(case);
    }

    fn resumed(&mut self, coroutine: Value) {
        let state = coroutine.as_thread().map(Thread::state);
        self.seen.note(Met::POSITIVE, state == Some(ThreadState::Yielded));
        self.seen.note(Met::NEGATIVE, state == Some(ThreadState::Fresh));
    }

    /// Whether compiled code can do this call of a builtin in line, as far as types do not say.
    fn is_usual(&mut self, builtin: Builtin, [first, second, third]: [Value; 3]) -> bool {
        let is_in_text = |position: i64| {
            first.as_str().is_some_and(|it| (1..=it.len() as i64).contains(&position))
        };
        let table = first.as_table();
        self.seen.note(Met::METATABLE, table.and_then(Table::metatable).is_some());
        match builtin {
            Builtin::Resume => {
                self.resumed(first);
                true
            }
            Builtin::Assert => first.is_truthy(),
            Builtin::StringByte => {
                is_in_text(second.as_int().unwrap_or(1))
                    && (third.is_nil() || third.raw_equals(second))
            }
            Builtin::StringSub => {
                second.as_int().is_some_and(is_in_text) && third.raw_equals(second)
            }
            Builtin::MathFloor | Builtin::MathCeil => {
                first.as_float().is_none_or(|it| it.abs() < 1e18)
            }
            Builtin::TableInsert | Builtin::TableRemove => table.is_some_and(|table| {
                table.metatable().is_none()
                    && (builtin == Builtin::TableInsert || table.array_length() > 0)
            }),
            Builtin::SetMetatable => {
                self.constant(Known::of(second));
                table.is_some_and(|it| it.metatable().is_none() && !it.is_guarded())
                    && second.as_table().is_some_and(|it| it.is_known_to_lack(Event::Gc))
            }
            Builtin::GetMetatable => table
                .and_then(Table::metatable)
                .is_none_or(|it| it.is_known_to_lack(Event::Metatable)),
            Builtin::Pairs => self.vm.metamethod(first, Event::Pairs).is_none(),
            Builtin::IpairsStep => table.zip(second.as_int()).is_some_and(|(table, last)| {
                table.item(last.wrapping_add(1)).is_some_and(|item| !item.get().is_nil())
                    || !table.is_dictionary() && self.vm.metamethod(first, Event::Index).is_none()
            }),
            Builtin::Next => {
                self.seen.note(Met::ITEM, table.is_some_and(|it| it.array_length() > 0));
                true
            }
            _ => true,
        }
    }
}

fn is_odd_float(value: Value) -> bool {
    let is_small = |int: i64| int.unsigned_abs() <= crate::limits::EXACT_FLOATS;
    value.as_float().is_some_and(|float| !ciranda_number::float_to_int(float).is_some_and(is_small))
}

/// Whether a number is a float, or an integer that a float can hold.
fn is_exact_float(number: Value) -> bool {
    number.as_int().is_none_or(|int| int.unsigned_abs() <= crate::limits::EXACT_FLOATS)
}
