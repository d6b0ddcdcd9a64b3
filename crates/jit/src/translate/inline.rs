//! Calls of known Lua functions: their frames, and inlining them.

use std::rc::Rc;

use ciranda_bytecode::{Instruction, Pc};
use ciranda_vm::Event;
use ciranda_vm::limits::MAX_NATIVE_DEPTH;
use ciranda_vm::tier::layout::{self, Delivery};
use ciranda_vm::tier::{Case, ExitKind, Known, Met, ProtoRef, Tag, Types};

use super::CROSSING_COST;
use super::calls::{CallSite, Wanted};
use crate::build::{Builder, Ended, Frame, Object, Returned, State, Value};
use crate::ir::{Op, Width};

/// A function that runs no more instructions than this takes less code inlined than called.
const TINY: usize = 10;
const LARGEST_INLINED: usize = 36;
/// A larger one may still be inlined to keep an object from being made.
const LARGEST_FOR_OBJECTS: usize = 120;
const LARGEST_RECURSIVE: usize = 32;
/// Only tiny functions are inlined into a unit with so many nodes, and none with twice as many.
const CROWDED_NODES: usize = 1_000;
const DEEPEST: usize = 8;
/// A call that is rarer than this, beside the unit's commonest instruction, is not worth its code.
const LEAST_FREQUENCY: f32 = 0.12;
/// Nor is that of a function whose loops make more turns than this.
const MOST_TURNS: f32 = 40.0;

impl Builder<'_, '_> {
    /// Whether a call of this closure or prototype, at this instruction, is to be inlined.
    pub(super) fn would_inline(&mut self, callee: Known) -> bool {
        let most = if self.has_unmade() { LARGEST_FOR_OBJECTS } else { LARGEST_INLINED };
        let Some(proto) = ProtoRef::of(callee).filter(|it| {
            it.has_profile()
                && it.portable().code.len() <= 8 * LARGEST_FOR_OBJECTS
                && it.size() <= most
        }) else {
            return false;
        };
        let (function, frequency) = (self.function(proto), self.frequency(self.pc()));
        let depth = self.activations.iter().filter(|it| it.function.proto == proto).count();
        let (size, nodes) = (function.size, self.graph.nodes.len());
        let largest = if depth == 0 { most } else { LARGEST_RECURSIVE };
        let is_worth_it = if size <= TINY && depth == 0 {
            self.size < self.inlining_limit + 100
                && self.inlining_limit > 0
                && nodes < 2 * CROWDED_NODES
        } else {
            size <= largest
                && nodes < CROWDED_NODES
                && self.size + size <= self.inlining_limit
                && frequency >= LEAST_FREQUENCY * (size as f32 / 30.0).max(1.0)
                && function.rate(Pc(0)) * MOST_TURNS >= 1.0
        };
        is_worth_it
            && depth <= 1
            && self.activations.len() <= DEEPEST
            && function.has_run(Pc(0))
            && function.captures.is_regular
            && !function.has_closables
            && !self.hints.not_inlined.contains(&self.site(proto.known().bits()))
    }

    /// Whether the innermost frame can be given to a function that is called with no inlining.
    pub(super) fn can_replace_frame(&mut self, is_vararg: bool) -> bool {
        let frame = *self.state.frame();
        if let Some(site) = frame.special_call {
            self.give_up_inlining(site);
        }
        self.can_replace_inlined(is_vararg)
    }

    /// The unit's own frame keeps its base, so it cannot gain or lose extra arguments.
    fn can_replace_inlined(&self, is_vararg: bool) -> bool {
        self.state.frames.len() > 1 || !is_vararg && !self.activation().function.portable.is_vararg
    }

    /// Calls a closure of `proto`, which has been checked.
    pub(super) fn call_lua(&mut self, call: CallSite, proto: ProtoRef) -> Option<Ended> {
        let is_inlined = self.would_inline(proto.known());
        self.call_or_inline(call, proto, is_inlined)
    }

    /// Only a call instruction can take the results of a function that is not inlined.
    fn call_or_inline(
        &mut self,
        call: CallSite,
        proto: ProtoRef,
        is_inlined: bool,
    ) -> Option<Ended> {
        debug_assert!(is_inlined || matches!(call.wanted, Wanted::Fixed(_) | Wanted::Open));
        if !proto.is_linked() {
            return self.leave(ExitKind::Guard);
        }
        let portable = proto.portable();
        let can_replace = |builder: &mut Self| match is_inlined {
            true => builder.can_replace_inlined(portable.is_vararg),
            false => builder.can_replace_frame(portable.is_vararg),
        };
        if call.is_tail && !can_replace(self) {
            return self.leave(ExitKind::Planned);
        }
        self.push_frame(call, Some(proto), portable.parameters.into(), is_inlined);
        if !is_inlined {
            self.recurses |= proto == self.request.proto;
            if portable.code.iter().any(|it| matches!(it, Instruction::ToBeClosed { .. }))
                || self.stays_unoptimised(proto)
            {
                self.gains(-CROSSING_COST);
            }
            let word = self.vm.entry_word(proto);
            let word = self.word(word as i64);
            let entry = self.load_afresh(Width::Word, word, 0);
            return self.call_pushed_frame(call, entry);
        }
        for (state, returned) in self.inline(proto) {
            if call.is_tail {
                self.activation_mut().returns.push((state, returned));
            } else {
                self.state = state;
                self.deliver(call, returned);
            }
        }
        None
    }

    /// Whether a callee is likely to be left with baseline code, which is slow to call from a unit.
    fn stays_unoptimised(&self, callee: ProtoRef) -> bool {
        self.request.is_in_large_program && callee != self.request.proto && !callee.has_unit()
    }

    /// Gives the callee a frame, in the state alone. `proto` is its prototype, if that is known.
    pub(super) fn push_frame(
        &mut self,
        call: CallSite,
        proto: Option<ProtoRef>,
        parameters: u32,
        is_inlined: bool,
    ) {
        self.use_fuel(1);
        let caller = *self.state.frame();
        if call.is_tail {
            if !is_inlined && self.is_shared_from(caller.base) {
                self.make_everything();
            }
            self.close_upvalues(caller.base);
        }
        let closure = self.get(call.function);
        let closure = self.checked_closure(closure, proto);
        let values: Vec<_> =
            (1..=call.count).map(|position| self.get(call.function + position)).collect();
        let portable = proto.map(ProtoRef::portable);
        let shift = if portable.as_ref().is_some_and(|it| it.is_vararg) && call.count > parameters {
            call.count
        } else {
            0
        };
        // Only a metamethod is called above all the registers of its caller.
        let is_metamethod = caller
            .proto
            .is_some_and(|it| call.function >= caller.base + u32::from(it.portable().frame_size));
        let is_plain = !is_metamethod && matches!(call.wanted, Wanted::Fixed(_) | Wanted::Open);
        let nil = self.nil();
        let mut frame = Frame {
            proto,
            closure: Some(closure),
            varargs: shift.saturating_sub(parameters),
            pc: Pc(0),
            is_written: false,
            ..caller
        };
        if call.is_tail {
            frame.info = layout::with_tail_call(caller.info, shift);
            self.state.frames.pop();
        } else {
            frame.info = layout::frame_info(call.wanted.delivery(), shift);
            frame.arguments = call.function + 1;
            frame.special_call = proto.filter(|_| !is_plain).map(|it| self.site(it.known().bits()));
            self.state.frames.last_mut().expect("there is a caller").pc = Pc(self.pc().0 + 1);
            // The frame's record keeps the function alive.
            self.set(call.function, nil);
        }
        frame.base = frame.arguments + shift;
        if call.is_tail || shift > 0 {
            self.drop_slots(frame.arguments);
            for position in 0..shift {
                self.set(
                    frame.arguments + position,
                    if position < parameters { nil } else { values[position as usize] },
                );
            }
            (frame.base..)
                .zip(values.iter().take(parameters as usize))
                .for_each(|(slot, &value)| self.set(slot, value));
        }
        self.drop_slots(frame.base + parameters.min(call.count));
        (call.count..parameters).for_each(|position| self.set(frame.base + position, nil));
        self.slots_needed =
            self.slots_needed.max(frame.base + portable.map_or(0, |it| it.frame_size.into()));
        self.frames_needed = self.frames_needed.max(self.state.frames.len() as u32);
        self.state.frames.push(frame);
    }

    /// Translates the function whose frame has just been pushed, and returns how it can end.
    fn inline(&mut self, proto: ProtoRef) -> Vec<(State, Returned)> {
        let (function, seen) = (self.function(proto), Rc::clone(&self.seen));
        let share = if self.state.apart_until.take().is_some() { 0.5 } else { 1.0 };
        let scale = share * self.frequency(self.pc()) / function.rate(Pc(0));
        self.gains(4.0);
        self.activate(&function, self.site(proto.known().bits()), scale, 0..function.order.len());
        self.state.open = crate::build::Open::None;
        self.write_shared_slots(Pc(0));
        let state = self.state.clone();
        self.activation_mut().pending[0].push(state);
        self.translate_places(0..function.order.len());
        self.seen = seen;
        self.activations.pop().expect("it was pushed above").returns
    }

    /// Ends an instruction whose inlined call has returned.
    fn deliver(&mut self, call: CallSite, returned: Returned) -> Option<Ended> {
        self.forget_floor();
        match returned {
            Returned::Values(values) => self.finish_call(call, &values),
            Returned::Stored(count) => self.take_results(call, count, 1),
        }
    }

    /// Ends an instruction whose call has these results.
    pub(super) fn finish_call(&mut self, call: CallSite, values: &[Value]) -> Option<Ended> {
        self.drop_slots(call.function);
        let (nil, count) = (self.nil(), values.len() as u32);
        let result = |position: u32| values.get(position as usize).copied().unwrap_or(nil);
        match call.wanted {
            Wanted::Fixed(wanted) => (0..wanted.into())
                .for_each(|position| self.set(call.function + position, result(position))),
            Wanted::Open => {
                (0..count)
                    .for_each(|position| self.set(call.function + position, result(position)));
                self.state.open =
                    crate::build::Open::Counted(call.function, self.word(count.into()));
            }
            Wanted::Store(dst) => return self.give(dst, result(0)),
            Wanted::Condition => {
                let truth = self.is_truthy(result(0));
                // No snapshot is of the state between the call and the jump.
                return self.answer_unguarded(truth);
            }
        }
        self.go_on()
    }

    /// Ends an instruction with the call of a metamethod.
    pub(super) fn call_handler(
        &mut self,
        handler: Known,
        arguments: &[Value],
        wanted: Wanted,
    ) -> Option<Ended> {
        let Some(proto) = ProtoRef::of(handler).filter(|_| self.would_inline(handler)) else {
            return self.interpret();
        };
        let function =
            self.state.frame().base + u32::from(self.activation().function.portable.frame_size);
        let handler = self.constant(handler);
        (function..)
            .zip([handler].iter().chain(arguments))
            .for_each(|(slot, &value)| self.set(slot, value));
        self.gains(4.0);
        let call = CallSite { function, count: arguments.len() as u32, wanted, is_tail: false };
        self.call_or_inline(call, proto, true)
    }

    /// Ends an instruction whose operands have needed a metamethod.
    pub(super) fn overloaded(
        &mut self,
        event: Event,
        operands: [Value; 2],
        wanted: Wanted,
    ) -> Option<Ended> {
        let seen = self.seen.clone();
        let left_types = self.likely(operands[0], seen.inputs[0]);
        let is_right = left_types.is_within(Types::NUMBER)
            && self.vm.assume_type_metatable(Tag::Int) == Some(Known::NIL);
        let handler_of = |builder: &mut Self, &(case, _): &(Case, u32)| {
            let handler = builder.vm.assume_field(
                case.object.filter(|_| case.tag == Tag::Table)?,
                builder.vm.event_name(event),
            )?;
            builder.would_inline(handler).then_some((case.object, handler))
        };
        let classes: Option<Vec<_>> =
            seen.cases.iter().map(|case| handler_of(self, case)).collect();
        let classes = classes
            .filter(|it| matches!(it.len(), 1..=2) && (is_right || left_types == Types::TABLE));
        let Some(classes) = classes.filter(|_| !seen.has(Met::MANY_CASES)) else {
            return self.interpret();
        };
        if is_right {
            self.expect(operands[0], Types::NUMBER)?;
        }
        let owner = operands[usize::from(is_right)];
        self.expect(owner, Types::TABLE)?;
        self.choose(
            &classes,
            |builder, (class, _)| builder.has_metatable(owner, class),
            |builder, (_, handler)| builder.call_handler(handler, &operands, wanted),
        )
    }

    /// `pcall`, if its function can be inlined.
    pub(super) fn protected_call(&mut self, call: CallSite) -> Option<Ended> {
        let callee = if call.count > 0 { self.get(call.function + 1) } else { self.nil() };
        let proto = match self.unmade(callee).map(|it| self.object(it)) {
            Some(&Object::Closure { proto, .. }) => Some(proto),
            _ => self.known(callee).and_then(ProtoRef::of),
        };
        let Some(proto) = proto.filter(|it| self.would_inline(it.known())) else {
            return self.interpret_in_place();
        };
        let thread = self.load_from_vm(layout::THREAD);
        let depths = [layout::DEPTH, layout::INHERITED_DEPTH]
            .map(|offset| self.load_afresh(Width::Half, thread, offset));
        let depth = self.pure(Op::Add, &depths);
        let has_room = self.with(Op::Below, depth, i64::from(MAX_NATIVE_DEPTH) - self.catchers());
        self.guard(has_room)?;

        self.state.frames.last_mut().expect("there is a caller").pc = Pc(self.pc().0 + 1);
        let (base, info) = (call.function + 1, layout::pcall_info(call.wanted.delivery()));
        let catcher = Frame {
            proto: None,
            closure: None,
            base,
            info,
            arguments: base,
            special_call: None,
            is_written: false,
            ..*self.state.frame()
        };
        self.state.frames.push(catcher);
        let inner = CallSite {
            function: base,
            count: call.count - 1,
            wanted: Wanted::Condition,
            is_tail: false,
        };
        self.push_frame(inner, Some(proto), proto.portable().parameters.into(), true);
        let frame = self.state.frames.last_mut().expect("it has just been pushed");
        frame.info = layout::frame_info(Delivery::Native, frame.base - frame.arguments);
        for (state, returned) in self.inline(proto) {
            self.state = state;
            self.state.frames.pop();
            let truth = self.word(1);
            let mut values = vec![self.boolean(truth)];
            values.extend(if let Returned::Values(more) = returned { more } else { Vec::new() });
            self.deliver(call, Returned::Values(values));
        }
        None
    }
}
