//! Calls: finding the callee, and the calls that are not inlined.

use ciranda_bytecode::{Count, Instruction, Pc, Reg};
use ciranda_vm::tier::layout::{self, Delivery};
use ciranda_vm::tier::{
    Case, ExitKind, Helper, Known, Met, ProtoRef, Registers, Tag, Types, UNWIND, handled_together,
    successors,
};
use ciranda_vm::{Builtin, Event};

use super::{CROSSING_COST, distinct};
use crate::build::{Area, Builder, Chance, Ended, Object, Open, Value, slot_offset};
use crate::ir::{Ending, Kind, Node, Op, Width};

/// So many open values would cost fuel, which is left to the interpreter.
pub(super) const MANY_VALUES: u32 = layout::VALUES_PER_FUEL as u32;
/// A call that has had more callees than this has none inlined.
const MOST_CALLEES: usize = 4;

/// What an instruction does with the results of a call.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Wanted {
    Fixed(u8),
    Open,
    /// The first goes to a register.
    Store(Reg),
    /// The first is the answer to a comparison.
    Condition,
}

impl Wanted {
    pub(super) fn delivery(self) -> Delivery {
        match self {
            Wanted::Fixed(count) => Delivery::Count(Count::Fixed(count)),
            Wanted::Open => Delivery::Count(Count::Open),
            Wanted::Store(register) => Delivery::Store(register),
            Wanted::Condition => Delivery::Condition,
        }
    }
}

/// A function in a slot, with its arguments after it.
#[derive(Clone, Copy)]
pub(super) struct CallSite {
    pub(super) function: u32,
    pub(super) count: u32,
    pub(super) wanted: Wanted,
    /// Whether a Lua callee takes the caller's frame.
    pub(super) is_tail: bool,
}

impl Builder<'_, '_> {
    /// A `Call`, or a `TailCall` if there are no `results`.
    pub(super) fn call_instruction(
        &mut self,
        function: Reg,
        args: Count,
        results: Option<Count>,
    ) -> Option<Ended> {
        let (function, is_tail) = (self.slot_of(function), results.is_none());
        let count = self.count_values(function + 1, args)?;
        let Some(count) = count.filter(|_| !is_tail || !self.activation().function.has_closables)
        else {
            return self.interpret();
        };
        let wanted = if let Some(Count::Fixed(count)) = results {
            Wanted::Fixed(count)
        } else {
            Wanted::Open
        };
        self.call(CallSite { function, count, wanted, is_tail })
    }

    /// Has `translate` done for each of the few numbers of values that an instruction has taken
    /// from the slot `first` on.
    pub(super) fn for_each_count(
        &mut self,
        first: u32,
        count: Count,
        translate: impl Fn(&mut Self) -> Option<Ended>,
    ) -> Option<Ended> {
        let (Count::Open, Open::Counted(start, actual)) = (count, self.state.open) else {
            return translate(self);
        };
        let seen = self.seen.counts();
        let fits = |&count: &u32| count < MANY_VALUES && first + count >= start;
        if seen.len() < 2 || !seen.iter().all(fits) || self.graph.constant(actual).is_some() {
            return translate(self);
        }
        let from_start = |count: u32| i64::from(first + count - start);
        let is_it = |builder: &mut Self, count| builder.with(Op::Equal, actual, from_start(count));
        self.choose(&seen, is_it, |builder, count| {
            builder.state.open = Open::Counted(start, builder.word(from_start(count)));
            translate(builder)
        })
    }

    /// How many values an instruction takes from the slot `first` on, unless that varies.
    pub(super) fn count_values(&mut self, first: u32, count: Count) -> Option<Option<u32>> {
        if let Count::Fixed(count) = count {
            return Some(Some(count.into()));
        }
        let expected = self.seen.count().map(|count| first + count);
        let end = match self.state.open {
            Open::Counted(start, count) => {
                self.graph.constant(count).map(|count| start + count as u32).or(expected)
            }
            _ => expected,
        };
        let Some(end) = end.filter(|&end| (first..first + MANY_VALUES).contains(&end)) else {
            return Some(None);
        };
        let start = match self.state.open {
            Open::Counted(start, count) => {
                self.guard_equal(count, i64::from(end) - i64::from(start)).map(|()| start)?
            }
            _ => {
                let (thread, expected) =
                    (self.load_from_vm(layout::THREAD), self.slot_address(end));
                let top = self.load_afresh(Width::Word, thread, layout::TOP);
                let is_expected = self.pure(Op::Equal, &[top, expected]);
                self.guard(is_expected).map(|()| first)?
            }
        };
        self.state.open = Open::Counted(start, self.word(i64::from(end) - i64::from(start)));
        Some(Some(end - first))
    }

    pub(super) fn call(&mut self, call: CallSite) -> Option<Ended> {
        let (callee, seen) = (self.get(call.function), self.seen.clone());
        if let Some(&Object::Closure { proto, .. }) = self.unmade(callee).map(|it| self.object(it))
        {
            return self.call_lua(call, proto);
        }
        match self.known(callee).map(|known| (known, known.tag())) {
            Some((known, Tag::Closure)) => return self.call_lua(call, ProtoRef::of(known)?),
            Some((known, Tag::Native)) => return self.call_builtin(call, self.vm.builtin(known)),
            _ => {}
        }
        let possible = self.peek_types(callee);
        let mut cases: Vec<_> =
            seen.cases.iter().copied().filter(|it| possible.meets(it.0.tag.into())).collect();
        cases.sort_by_key(|&(_, samples)| std::cmp::Reverse(samples));
        let cases: Vec<_> = cases.into_iter().map(|it| it.0).collect();
        let tags = if cases.is_empty() {
            (seen.found & possible).tags().collect()
        } else {
            distinct(cases.iter().map(|it| it.tag))
        };
        if tags.is_empty() || self.unmade(callee).is_some() && cases.is_empty() {
            return self.interpret();
        }
        let by_tag = |builder: &mut Self, tag: Tag| {
            let cases: Vec<_> = cases.iter().copied().filter(|case| case.tag == tag).collect();
            match (tag, &cases[..]) {
                (Tag::Closure, _) => builder.call_closure(call, callee, &cases),
                (Tag::Native, &[Case { object: Some(native), .. }]) => {
                    builder.guard_equal(callee.bits, native.bits() as i64)?;
                    builder.call_builtin(call, builder.vm.builtin(native))
                }
                (Tag::Native | Tag::NativeClosure, _) => {
                    builder.call_any_native(call, callee, &cases)
                }
                (Tag::Table, &[Case { object: Some(class), .. }]) => {
                    builder.call_object(call, class)
                }
                _ => builder.interpret(),
            }
        };
        self.choose(&tags, |builder, tag| builder.has_type(callee, tag.into()), by_tag)
    }

    fn call_any_native(&mut self, call: CallSite, callee: Value, cases: &[Case]) -> Option<Ended> {
        let builtins: Vec<_> = cases
            .iter()
            .filter_map(|case| Some((case.object?, self.vm.builtin(case.object?))))
            .collect();
        // Only the interpreter knows when a generic loop's cursor is to be forgotten.
        let is_iterator = matches!(
            self.activation().function.instruction(self.pc()),
            Instruction::ForInCall { .. }
        );
        if let [(native, Builtin::Wrapped)] = builtins[..] {
            return self.resume_wrapped(call, native.bits());
        }
        if is_iterator && self.peek_types(callee) == Tag::Native.into()
            || builtins.iter().any(|it| it.1 == Builtin::Wrapped)
        {
            return self.interpret_in_place();
        }
        if builtins.iter().any(|it| self.vm.is_direct(it.0)) {
            return self.call_through(Helper::CallDirect, call);
        }
        self.call_native(call)
    }

    fn call_closure(&mut self, call: CallSite, callee: Value, cases: &[Case]) -> Option<Ended> {
        let protos = distinct(cases.iter().filter_map(|case| ProtoRef::of(case.proto?)));
        let is_callee = |builder: &mut Self, proto: ProtoRef| {
            let closure =
                cases.iter().find(|it| it.proto == Some(proto.known())).and_then(|it| it.object);
            let (actual, expected) = match closure.filter(|_| !proto.has_many_closures()) {
                Some(closure) => (callee.bits, closure),
                None => (
                    builder.load(Area::Fixed, Width::Word, callee.bits, layout::CLOSURE_PROTO),
                    proto.known(),
                ),
            };
            let expected = builder.constant(expected);
            builder.pure(Op::Equal, &[actual, expected.bits])
        };
        let (inlined, called): (Vec<_>, Vec<_>) = protos
            .iter()
            .partition(|it| protos.len() <= MOST_CALLEES && self.would_inline(it.known()));
        if !protos.is_empty()
            && (called.len() <= 1 || self.seen.has(Met::UNUSUAL) && protos.len() <= MOST_CALLEES)
        {
            return self.choose(&[inlined, called].concat(), is_callee, |builder, proto| {
                builder.call_lua(call, proto)
            });
        }
        for proto in inlined {
            let condition = is_callee(self, proto);
            self.when(condition, Chance::Even, |builder| builder.call_lua(call, proto))?;
        }
        self.call_any_closure(call, callee.bits)
    }

    fn call_any_closure(&mut self, call: CallSite, closure: Node) -> Option<Ended> {
        if call.is_tail && !self.can_replace_frame(false) {
            return self.leave(ExitKind::Planned);
        }
        // Any callee may get a few nils that it has no use for, which it cannot tell from missing ones.
        let count = if self.seen.has(Met::UNUSUAL) { call.count + 3 } else { call.count };
        let arity = self.load(Area::Fixed, Width::Half, closure, layout::CLOSURE_ARITY);
        let bytes = self.load(Area::Fixed, Width::Half, closure, layout::CLOSURE_FRAME_BYTES);
        let base = self.slot_address(if call.is_tail {
            self.state.frame().arguments
        } else {
            call.function + 1
        });
        let (end, thread) = (self.pure(Op::Add, &[base, bytes]), self.load_from_vm(layout::THREAD));
        let stack_end = self.load(Area::Fixed, Width::Word, thread, layout::STACK_END);
        let (gets_all, lacks_room) = (
            self.with(Op::Below, arity, i64::from(count) + 1),
            self.pure(Op::Below, &[stack_end, end]),
        );
        let has_room = self.not(lacks_room);
        let fits = self.pure(Op::Both, &[gets_all, has_room]);
        if self.seen.has(Met::UNUSUAL) {
            self.unless(fits, Chance::Rare, Self::interpret)?;
        } else {
            // The interpreter grows the stack, or links the function, and then this fits.
            let exit = self.exit(ExitKind::Guard);
            self.act(Op::Succeeded(exit), &[fits]);
        }
        let proto = self.load(Area::Fixed, Width::Word, closure, layout::CLOSURE_PROTO);
        let entry = self.load_afresh(Width::Word, proto, layout::PROTO_ENTRY);
        let (has_none, interpret) =
            (self.with(Op::Equal, entry, 0), self.word(self.vm.interpret_stub() as i64));
        let entry = self.select(has_none, interpret, entry, Kind::Word);
        if self.request.is_in_large_program {
            self.gains(-CROSSING_COST);
        }
        self.push_frame(call, None, count, false);
        self.call_pushed_frame(call, entry)
    }

    /// A table whose metatable has `__call`.
    fn call_object(&mut self, call: CallSite, class: Known) -> Option<Ended> {
        let handler = self.vm.assume_field(class, self.vm.event_name(Event::Call));
        let Some((handler, proto)) =
            handler.and_then(|it| Some((it, ProtoRef::of(it)?))).filter(|it| it.1.is_linked())
        else {
            return self.interpret();
        };
        if matches!(
            self.activation().function.instruction(self.pc()),
            Instruction::ForInCall { .. }
        ) {
            return self.interpret();
        }
        let object = self.get(call.function);
        let has_class = self.has_metatable(object, Some(class));
        self.guard(has_class)?;
        for slot in (call.function..=call.function + call.count).rev() {
            let value = self.get(slot);
            self.set(slot + 1, value);
        }
        let handler = self.constant(handler);
        self.set(call.function, handler);
        self.call_lua(CallSite { count: call.count + 1, ..call }, proto)
    }

    /// Calls the function in the innermost frame, which has just been pushed, at the address `entry`.
    pub(super) fn call_pushed_frame(&mut self, call: CallSite, entry: Node) -> Option<Ended> {
        self.write_frames();
        let (index, frame) = (self.state.frames.len() - 1, *self.state.frame());
        if index == 0 {
            return self.end(Ending::TailCall(entry));
        }
        let inputs = [entry, self.frame_address(index), self.slot_address(frame.base)];
        self.state.frames.pop();
        self.drop_slots(frame.arguments - 1);
        let count = self.make_call(None, Op::Call, &inputs);
        if call.is_tail {
            return self.return_stored(count);
        }
        self.take_results(call, count, 1)
    }

    /// Makes a call that may do anything, with the frames written and the innermost one at `pc`.
    fn make_call(&mut self, pc: Option<Pc>, op: Op, inputs: &[Node]) -> Node {
        self.write_positions(pc);
        let status = self.act(op, inputs);
        self.finish_waiting(status);
        status
    }

    /// Goes on after a call that has returned `status`, unless native frames are being dropped.
    pub(super) fn finish_waiting(&mut self, status: Node) {
        self.act(Op::Unwind, &[status]);
        self.forget_after_call();
        self.add_to_depth(-self.catchers());
    }

    /// The number of inlined `pcall`s.
    pub(super) fn catchers(&self) -> i64 {
        self.state.frames.iter().filter(|frame| frame.proto.is_none()).count() as i64
    }

    /// Completes the frames, which are written, with the innermost one at `pc`.
    pub(super) fn write_positions(&mut self, pc: Option<Pc>) {
        let frames = self.state.frames.clone();
        for (index, frame) in frames.iter().enumerate() {
            let pc = pc.filter(|_| index + 1 == frames.len()).unwrap_or(frame.pc);
            let ip = self.word(frame.proto.map_or(0, |proto| proto.ip(pc)) as i64);
            self.effect(
                Op::Store(Width::Word, index as i32 * layout::FRAME_BYTES + layout::FRAME_IP),
                &[self.frame, ip],
            );
        }
        self.add_to_depth(self.catchers());
    }

    /// Counts the inlined `pcall`s in the thread's depth, for as long as their frames can be seen.
    pub(super) fn add_to_depth(&mut self, catchers: i64) {
        if catchers != 0 {
            let thread = self.load_from_vm(layout::THREAD);
            let depth = self.load_afresh(Width::Half, thread, layout::DEPTH);
            let depth = self.offset(depth, catchers);
            self.act(Op::Store(Width::Half, layout::DEPTH), &[thread, depth]);
        }
    }

    pub(super) fn call_native(&mut self, call: CallSite) -> Option<Ended> {
        self.gains(-2.0);
        self.call_through(Helper::CallNative, call)
    }

    fn call_through(&mut self, helper: Helper, call: CallSite) -> Option<Ended> {
        if self.seen.has(Met::DETOURS) {
            self.gains(2.0 - 2.0 * CROSSING_COST);
        }
        self.drop_slots(call.function + 1 + call.count);
        self.write_frames();
        self.frames_needed = self.frames_needed.max(self.state.frames.len() as u32);
        let results = self.word(layout::frame_info(call.wanted.delivery(), 0) as i64);
        let inputs = [
            self.frame_address(self.state.frames.len() - 1),
            self.slot_address(call.function),
            self.word(call.count.into()),
            results,
        ];
        self.drop_slots(call.function);
        let count = self.make_call(Some(Pc(self.pc().0 + 1)), Op::Run(helper), &inputs);
        self.take_results(call, count, u8::MAX)
    }

    /// Ends a call that has left `count` results where its function was. If that is fewer than
    /// `filled`, nils follow them.
    pub(super) fn take_results(
        &mut self,
        call: CallSite,
        count: Node,
        filled: u8,
    ) -> Option<Ended> {
        self.drop_slots(call.function);
        let Wanted::Fixed(wanted) = call.wanted else {
            // A state with as many open values in registers may be merged with this one.
            let known = self.graph.constant(count).unwrap_or(0) as u32;
            (call.function..call.function + known).for_each(|it| self.set_stored(it, Types::ANY));
            self.state.open = Open::Counted(call.function, count);
            return self.go_on();
        };
        for (position, slot) in (0..wanted).zip(call.function..) {
            self.set_stored(slot, Types::ANY);
            if position >= filled {
                let value = self.load_value_afresh(self.base, slot_offset(slot), Types::ANY);
                let (position, nil) = (self.word(position.into()), self.nil());
                let is_given = self.pure(Op::Less, &[position, count]);
                let tag = self.select(is_given, value.tag, nil.tag, Kind::Word);
                self.set(slot, Value { tag, ..value });
            }
        }
        self.go_on()
    }

    /// Has the interpreter do this instruction, in a call.
    pub(super) fn interpret(&mut self) -> Option<Ended> {
        if let Instruction::Return { .. } | Instruction::TailCall { .. } =
            self.activation().function.instruction(self.pc())
        {
            self.gains(-2.0 * CROSSING_COST);
            return self.leave(ExitKind::Planned);
        }
        self.interpret_in_place()
    }

    /// As [`Builder::interpret`], for an instruction that is known to leave its frame in place.
    pub(super) fn interpret_in_place(&mut self) -> Option<Ended> {
        let (function, pc) = (std::rc::Rc::clone(&self.activation().function), self.pc());
        self.gains(-CROSSING_COST);
        self.write_frames();
        if self.seen.has(Met::HANDLER) {
            self.clear_dead_registers(self.state.frames.len() - 1);
        }
        if let Open::Counted(start, count) = self.state.open {
            let (start, bytes) = (
                self.slot_address(start),
                self.with(Op::Multiply, count, layout::VALUE_BYTES.into()),
            );
            let (top, thread) =
                (self.pure(Op::Add, &[start, bytes]), self.load_from_vm(layout::THREAD));
            self.act(Op::Store(Width::Word, layout::TOP), &[thread, top]);
        }
        let frame = self.frame_address(self.state.frames.len() - 1);
        let inputs = [frame, self.word(pc.0.into())];
        let reached = self.make_call(Some(pc), Op::Run(Helper::Instruction), &inputs);

        let (mut targets, mut written) = (Vec::new(), Registers::NONE);
        for (instruction, pc) in handled_together(&function.portable.code, pc) {
            targets.extend(successors(instruction, pc));
            written |= Registers::written_by(instruction);
        }
        let (base, size) = (self.state.frame().base, u32::from(function.portable.frame_size));
        self.drop_slots(base + size);
        (0..size)
            .filter(|&it| written.has(it as usize))
            .for_each(|register| self.set_stored(base + register, Types::ANY));
        self.state.open = Open::AtTop;
        for target in distinct(targets) {
            let is_reached = self.with(Op::Equal, reached, target.0.into());
            self.when(is_reached, Chance::Even, |builder| {
                builder.assume_shared_at(target);
                builder.go_to(target)
            })?;
        }
        // It comes to no other place, and the frames are the truth if it should.
        self.add_to_depth(self.catchers());
        let status = self.word(UNWIND);
        self.end(Ending::Return(status))
    }
}
