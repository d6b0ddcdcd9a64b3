//! What each instruction means, in terms of the builder. Each ends its block, on every path.
//!
//! An instruction does the cases that its profile has seen, and guards against the rest. What it has
//! seen but has no quick way for, it hands to the interpreter in a call.

mod arith;
mod builtins;
mod calls;
mod compare;
mod construct;
mod coroutines;
mod get;
mod inline;
mod iteration;
mod returns;
mod set;
mod tables;
mod upvalues;

use std::ops::Range;
use std::rc::Rc;

use ciranda_bytecode::{Instruction, Pc, Reg};
use ciranda_vm::tier::{ExitKind, Inspector, Met, Need, Refusal, Request, Summary, Types};

use crate::build::{Activation, Builder, Chance, Ended, Frame, Function, Hints, Site, Value};
use crate::ir::{Graph, Node, Op};

/// The most instructions in a unit, inlined ones included. With [`MOST_NODES`], it bounds the time
/// that one compilation takes.
const MOST_INSTRUCTIONS: usize = 700;
const MOST_NODES: usize = 7_000;
/// Nothing is inlined into a unit that has this many instructions, unless it is tiny.
const INLINING_LIMIT: usize = 450;
const MOST_PASSES: usize = 24;
/// One side of a branch is cold if it is taken less often than this.
const RARE: f32 = 0.02;
/// What entering compiled code from the interpreter costs, in interpreted instructions.
const ENTRY_COST: f32 = 16.0;
/// What it costs to have the interpreter do one instruction or call, and to come back.
const CROSSING_COST: f32 = 10.0;

/// A unit in the IR.
pub struct Translation {
    pub graph: Graph,
    pub summary: Summary,
}

/// Translates one entry point, or says why not.
pub fn translate(
    vm: &mut Inspector,
    request: Request,
) -> Result<Translation, (Refusal, &'static str)> {
    let (mut hints, mut inlining_limit) = (Hints::default(), INLINING_LIMIT);
    for _ in 0..MOST_PASSES {
        let mut builder = Builder::new(vm, request, &mut hints, inlining_limit);
        let mut translation = builder.translate_unit()?;
        if hints.has_changed {
            continue;
        }
        if translation.graph.uses_unmade() {
            return Err((Refusal::Unsuitable, "its code is irregular"));
        }
        translation.graph.optimise();
        if translation.summary.size <= MOST_INSTRUCTIONS && translation.graph.size() <= MOST_NODES {
            return Ok(translation);
        }
        if inlining_limit == 0 {
            break;
        }
        inlining_limit = if inlining_limit == INLINING_LIMIT { INLINING_LIMIT / 2 } else { 0 };
    }
    Err((Refusal::Unsuitable, "it is too large"))
}

impl Builder<'_, '_> {
    fn translate_unit(&mut self) -> Result<Translation, (Refusal, &'static str)> {
        let Request { proto, pc, closure, .. } = self.request;
        let function = self.function(proto);
        let start = function.place(pc);
        let region = match &function.loops[start] {
            Some(found) if pc != Pc(0) => start..found.end,
            _ => 0..function.order.len(),
        };
        let region = Some(region).filter(|_| function.captures.is_regular);
        let region = region.ok_or((Refusal::Unsuitable, "its code is irregular"))?;
        let own_size = function.size_of(region.clone());
        if own_size > MOST_INSTRUCTIONS {
            return Err((Refusal::Unsuitable, "it is too large"));
        }
        self.inlining_limit = self.inlining_limit.saturating_sub(own_size / 2);
        let highest = function.order[region.clone()]
            .iter()
            .map(|&pc| function.rate(pc))
            .fold(f32::MIN_POSITIVE, f32::max);
        self.activate(&function, 0, 1.0 / highest, region.clone());
        self.activation_mut().pc = pc;
        let info = 0;
        self.state.frames.push(Frame {
            proto: Some(proto),
            closure: None,
            base: 0,
            info,
            arguments: 0,
            varargs: 0,
            special_call: None,
            pc,
            is_written: true,
        });
        (0..function.portable.frame_size.into()).for_each(|slot| self.set_stored(slot, Types::ANY));
        self.assume_shared_at(pc);
        self.drop_dead_slots(pc);

        self.take_snapshot(pc);
        let room = self.exit(ExitKind::Room { frames: 0, slots: 0 });
        let check = self.act(Op::CheckRoom(room), &[]);
        if let Some(closure) = closure.filter(|_| !function.portable.captures.is_empty()) {
            let (actual, expected) = (self.closure_of(0), self.constant(closure));
            self.guard_equal(actual.bits, closure.bits() as i64);
            self.graph.exits.iter_mut().for_each(|exit| exit.sites.clear());
            self.state.frames[0].closure = Some(expected);
        }
        let state = self.state.clone();
        self.activation_mut().pending[start].push(state);
        // A continuation finishes the turn of each loop that it is in, before that loop starts.
        let mut place = start;
        for (first, found) in function.loops[..start].iter().enumerate().skip(region.start).rev() {
            if let Some(found) = found.as_ref().filter(|it| it.end > start) {
                self.translate_places(place..found.end);
                self.translate_loop(first..found.end);
                place = found.end;
            }
        }
        self.translate_places(place..region.end);

        let (frames, slots) = (self.frames_needed, self.slots_needed);
        self.graph[room].kind = ExitKind::Room { frames, slots };
        if frames == 0 && slots <= function.portable.frame_size.into() && !self.graph.nests {
            self.graph[Graph::ENTRY].nodes.retain(|node| *node != check);
        }
        let is_loop = function.loops[start].is_some();
        let gain = self.gain / self.frequency(pc);
        // Many turns of an inner loop must not add a doubtful gain up to a large one.
        let repays_entry = self.gain > 1.0 && (is_loop || self.recurses || gain > ENTRY_COST);
        let is_worth_it = match self.request.need {
            Need::Interpreter => repays_entry,
            Need::CompiledCode => gain > -2.0 * CROSSING_COST,
            Need::Tests => true,
        };
        if !is_worth_it && !self.hints.has_changed {
            return Err((Refusal::TooLittleGain, "it would gain too little"));
        }
        let summary = Summary {
            size: self.size,
            repays_entry,
            open: function.captures.open_at(pc),
            allows_closables: function.has_closables,
            omits_objects: self.omits_objects,
        };
        Ok(Translation { graph: std::mem::take(&mut self.graph), summary })
    }

    fn activate(&mut self, function: &Rc<Function>, site: Site, scale: f32, region: Range<usize>) {
        self.vm.uses(function.proto.known());
        self.activations.push(Activation {
            function: Rc::clone(function),
            site,
            pc: Pc(0),
            scale,
            pending: vec![Vec::new(); region.end],
            region,
            inlined_at: (!self.activations.is_empty()).then_some(site),
            returns: Vec::new(),
        });
    }

    fn translate_places(&mut self, places: Range<usize>) {
        let (function, mut place) = (Rc::clone(&self.activation().function), places.start);
        while place < places.end {
            let end = function.loops[place].as_ref().map(|found| found.end);
            match end {
                Some(end) => drop(self.translate_loop(place..end)),
                None => self.translate_place(place),
            }
            place = end.unwrap_or(place + 1);
        }
    }

    fn translate_loop(&mut self, places: Range<usize>) -> Option<()> {
        let translate_turn = |builder: &mut Self| {
            builder.translate_place(places.start);
            builder.translate_places(places.start + 1..places.end);
        };
        let arrivals = |builder: &mut Self| {
            builder.move_to(places.start);
            std::mem::take(&mut builder.activation_mut().pending[places.start])
        };
        self.move_to(places.start);
        if self.is_peeled() {
            translate_turn(self);
        }
        let entries = Some(arrivals(self)).filter(|states| !states.is_empty())?;
        self.merge(entries, self.pc());
        self.open_loop()?;
        let state = self.state.clone();
        self.activation_mut().pending[places.start].push(state);
        translate_turn(self);
        let turns = arrivals(self);
        self.close_loop(turns);
        Some(())
    }

    fn move_to(&mut self, place: usize) {
        let pc = self.activation().function.order[place];
        self.seen = Rc::clone(self.activation().function.observed(pc));
        self.activation_mut().pc = pc;
        self.forget_floor();
    }

    fn translate_place(&mut self, place: usize) {
        let mut states = std::mem::take(&mut self.activation_mut().pending[place]);
        while let Some(first) = states.pop() {
            let is_apart =
                |state: &crate::build::State| state.apart_until.is_some_and(|last| place <= last);
            let joins = |state: &mut crate::build::State| {
                !is_apart(&first) && !is_apart(state) && state.open == first.open
            };
            let mut group: Vec<_> = states.extract_if(.., joins).collect();
            self.move_to(place);
            if group.is_empty() {
                self.state = first;
            } else {
                group.push(first);
                self.merge(group, self.pc());
            }
            self.forget_floor();
            self.translate_instruction();
        }
    }

    fn translate_instruction(&mut self) -> Option<Ended> {
        use Instruction::*;
        let (function, pc) = (Rc::clone(&self.activation().function), self.pc());
        if self.request.caution.separates_exits {
            self.take_snapshot(pc);
        }
        self.snapshot_at(pc);
        if !function.has_run(pc) || self.size > MOST_INSTRUCTIONS {
            return self.leave(ExitKind::Guard);
        }
        self.size += 1;
        self.gains(1.0);
        self.use_fuel(function.proto.checkpoint_fuel(pc));
        if self.seen.has(Met::FAILURES) {
            return self.interpret();
        }
        match function.instruction(pc) {
            Move { dst, src } => {
                let value = self.register(src);
                self.give(dst, value)
            }
            LoadConst { dst, value } => {
                let value = self.constant(function.proto.constant(value));
                self.give(dst, value)
            }
            LoadNil { first, count } => {
                let (first, nil) = (self.slot_of(first), self.nil());
                (first..first + u32::from(count)).for_each(|slot| self.set(slot, nil));
                self.go_on()
            }
            GetUpvalue { dst, upvalue } => self.get_upvalue(dst, upvalue),
            SetUpvalue { upvalue, src } => self.set_upvalue(upvalue, src),
            GetUpvalueField { dst, upvalue, key } => {
                let (object, key) =
                    (self.upvalue_value(upvalue)?, self.constant(function.proto.constant(key)));
                self.get_index(dst, object, key)
            }
            SetUpvalueField { upvalue, key, value } => {
                let (object, key) =
                    (self.upvalue_value(upvalue)?, self.constant(function.proto.constant(key)));
                let value = self.operand(value);
                self.set_index(object, key, value)
            }
            GetIndex { dst, table, key } => {
                let (object, key) = (self.register(table), self.operand(key));
                self.get_index(dst, object, key)
            }
            SetIndex { table, key, value } => {
                let (object, key, value) =
                    (self.register(table), self.operand(key), self.operand(value));
                self.set_index(object, key, value)
            }
            GetMethod { dst, object, key } => self.get_method(dst, object, key),
            NewTable { dst, items, fields, template } => {
                self.new_table(dst, items, fields, template)
            }
            SetList { table, count, offset } => {
                self.for_each_count(self.slot_of(table) + 1, count, |it| {
                    it.set_list(table, count, offset)
                })
            }
            Arith { op, dst, lhs, rhs } => self.arith(op, dst, lhs, rhs),
            Unary { op, dst, src } => self.unary(op, dst, src),
            Concat { first, count } => self.concat(first, count),
            Compare { op, lhs, rhs, .. } | JumpCompare { op, lhs, rhs, .. } => {
                self.compare(op, lhs, rhs)
            }
            Jump { target } => {
                self.use_fuel((target <= pc).into());
                self.go_to(target)
            }
            JumpIf { value, expect, target } => {
                let value = self.register(value);
                let truth = self.is_truthy(value);
                self.branch(truth, expect, target)
            }
            Call { function, args, results } => {
                self.for_each_count(self.slot_of(function) + 1, args, |it| {
                    it.call_instruction(function, args, Some(results))
                })
            }
            TailCall { function, args } => {
                self.for_each_count(self.slot_of(function) + 1, args, |it| {
                    it.call_instruction(function, args, None)
                })
            }
            Return { first, count } => self.for_each_count(self.slot_of(first), count, |it| {
                it.return_instruction(first, count)
            }),
            Vararg { first, count } => self.vararg(first, count),
            Closure { dst, child } => self.new_closure(dst, child),
            Close { .. } if function.has_closables => self.interpret(),
            Close { from } => {
                self.close_upvalues(self.slot_of(from));
                self.go_on()
            }
            ToBeClosed { .. } => self.interpret(),
            ForPrepare { state, exit } => self.start_counting(state, exit),
            ForLoop { state, body } => self.count(state, body),
            ForInPrepare { state, call } => self.start_iterating(state, call),
            ForInCall { state, variables } => self.iterate(state, variables),
            ForInLoop { state, body } => self.repeat(state, body),
        }
    }

    /// Ends the instruction with `value` in the register `dst`.
    fn give(&mut self, dst: Reg, value: Value) -> Option<Ended> {
        self.set(self.slot_of(dst), value);
        self.go_on()
    }

    /// Ends the instruction with a jump to `target` if `condition` is `expect`.
    fn branch(&mut self, condition: Node, expect: bool, target: Pc) -> Option<Ended> {
        let (next, jumps) =
            (Pc(self.pc().0 + 1), if expect { condition } else { self.not(condition) });
        self.jump_if(jumps, target, next)?;
        self.go_to(next)
    }

    /// Jumps to `target` if `condition` is true. The caller goes on to `other`, perhaps by way of more
    /// tests. A side that has never run becomes a guard.
    fn jump_if(&mut self, condition: Node, target: Pc, other: Pc) -> Option<()> {
        let (function, pc) = (Rc::clone(&self.activation().function), self.pc());
        if !function.has_run(target) && self.activation().region.contains(&function.place(target)) {
            // It is that instruction's profile that will show whether the guard has failed.
            self.activation_mut().pc = target;
            let outcome = self.guard_not(condition);
            self.activation_mut().pc = pc;
            return outcome;
        }
        if !function.has_run(other)
            && self.activation().region.contains(&function.place(other))
            && self.word_of(condition) != Some(0)
        {
            self.activation_mut().pc = other;
            let outcome = self.guard(condition);
            self.activation_mut().pc = pc;
            return outcome.and_then(|()| self.go_to(target)).map(|ended| match ended {});
        }
        let is_rare = |side: Pc| function.rate(side) < RARE * function.rate(pc);
        let chance = if is_rare(target) {
            Chance::Rare
        } else if is_rare(other) {
            Chance::Usual
        } else if function.rate(target) < function.rate(other) {
            Chance::Unlikely
        } else {
            Chance::Even
        };
        self.when(condition, chance, |builder| builder.go_to(target))
    }

    /// Has `side` done for the first of `choices` whose test is true, and guards that the last one's is.
    fn choose<T: Copy>(
        &mut self,
        choices: &[T],
        mut test: impl FnMut(&mut Self, T) -> Node,
        mut side: impl FnMut(&mut Self, T) -> Option<Ended>,
    ) -> Option<Ended> {
        let Some((&last, others)) = choices.split_last() else {
            return self.leave(ExitKind::Guard);
        };
        for &choice in others {
            let condition = test(self, choice);
            self.when(condition, Chance::Even, |builder| side(builder, choice))?;
        }
        let condition = test(self, last);
        self.guard(condition)?;
        side(self, last)
    }
}

/// The items of a list, each once, in their order.
fn distinct<T: PartialEq>(items: impl IntoIterator<Item = T>) -> Vec<T> {
    let mut list = Vec::new();
    for item in items {
        if !list.contains(&item) {
            list.push(item);
        }
    }
    list
}
