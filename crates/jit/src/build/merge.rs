//! Jumps, and making one state of those that have jumped to the same instruction.

use ciranda_bytecode::{Instruction, Pc};
use ciranda_vm::tier::{ExitKind, Types, takes_open_results};

use super::memory::Versions;
use super::state::{Content, Fuel};
use super::{Builder, Ended, Object, Open, State, Value};
use crate::ir::{Block, Ending, Kind, Node, Op};

/// Whether two states of an unmade object differ only in the values of its fields.
pub(super) fn are_alike(a: &Object, b: &Object) -> bool {
    match (a, b) {
        (
            Object::Table { layout, metatable, items, .. },
            Object::Table { layout: l, metatable: m, items: i, .. },
        ) => layout == l && metatable == m && items.len() == i.len(),
        _ => std::mem::discriminant(a) == std::mem::discriminant(b),
    }
}

impl Builder<'_, '_> {
    /// Ends the instruction, with the next one to follow.
    pub fn go_on(&mut self) -> Option<Ended> {
        self.go_to(Pc(self.pc().0 + 1))
    }

    /// Ends the instruction, with that at `target` to follow.
    pub fn go_to(&mut self, target: Pc) -> Option<Ended> {
        let function = std::rc::Rc::clone(&self.activation().function);
        let (mut from, mut target) = (function.place(self.pc()), target);
        while let Some(next) = self.decided_jump(from, target) {
            (from, target) = (function.place(target), next);
        }
        self.drop_dead_slots(target);
        self.write_shared_slots(target);
        let place = function.place(target);
        if !self.activation().region.contains(&place) || function.enters_loop(from, place) {
            self.take_snapshot(target);
            return self.leave(ExitKind::Planned);
        }
        let state = std::mem::replace(&mut self.state, State::at_entry());
        let pending = &mut self.activation_mut().pending[place];
        // Most places are reached only once, and a state is large.
        pending.reserve_exact(usize::from(pending.is_empty()));
        pending.push(state);
        None
    }

    /// Where the instruction at `pc` goes, if it is a test whose answer is known on this path.
    fn decided_jump(&mut self, from: usize, pc: Pc) -> Option<Pc> {
        let function = &self.activation().function;
        let (place, next) = (function.place(pc), Pc(pc.0 + 1));
        let (register, mask, if_within, otherwise) = match function.instruction(pc) {
            Instruction::JumpIf { value, expect: true, target } => {
                (value.0, Types::FALSY, next, Some(target))
            }
            Instruction::JumpIf { value, expect: false, target } => {
                (value.0, Types::FALSY, target, Some(next))
            }
            Instruction::ForInLoop { state, .. } => (state.0 + 4, Types::NIL, next, None),
            _ => return None,
        };
        if function.loops[place].is_some()
            || !self.activation().region.contains(&place)
            || function.enters_loop(from, place)
            || function.proto.checkpoint_fuel(pc) > 0
        {
            return None;
        }
        let slot = self.state.frame().base + u32::from(register);
        let types = self.types_in(slot);
        if types.is_within(mask) {
            Some(if_within)
        } else {
            otherwise.filter(|_| !types.meets(mask))
        }
    }

    /// The types that a slot can hold, found with no load.
    pub(super) fn types_in(&mut self, slot: u32) -> Types {
        match self.state.slot(slot).content {
            Content::Clean(value) | Content::Dirty(value) => self.peek_types(value),
            Content::Stored(types) => types,
            Content::Dead => Types::ANY,
        }
    }

    /// Forgets the registers that nothing reads from `pc` on.
    pub fn drop_dead_slots(&mut self, pc: Pc) {
        let (function, base) = (&self.activation().function, self.state.frame().base as usize);
        let (live, is_open) = (function.live_at(pc), takes_open_results(function.instruction(pc)));
        if !is_open {
            let end = base + usize::from(function.portable.frame_size);
            self.state.open = Open::None;
            self.state.slots.truncate(end);
            for (register, slot) in self.state.slots.iter_mut().skip(base).enumerate() {
                if !live.has(register) && slot.upvalue.is_none() {
                    slot.content = Content::Dead;
                }
            }
        }
        self.drop_unreachable();
    }

    /// Does `work` on each of `states` in turn.
    fn for_each_state<T>(
        &mut self,
        states: &mut [State],
        mut work: impl FnMut(&mut Self, usize) -> T,
    ) -> Vec<T> {
        let each = |(index, state): (usize, &mut State)| {
            std::mem::swap(&mut self.state, state);
            self.forget_floor();
            let result = work(self, index);
            std::mem::swap(&mut self.state, state);
            result
        };
        states.iter_mut().enumerate().map(each).collect()
    }

    /// Goes on from all of `states`, which are before the instruction at `pc`.
    pub fn merge(&mut self, mut states: Vec<State>, pc: Pc) {
        if states.len() == 1 {
            return self.state = states.remove(0);
        }
        let length = states.iter().map(|state| state.slots.len()).max().unwrap_or(0);
        states.iter_mut().for_each(|state| state.slots.resize(length, Default::default()));
        while self.make_differing_objects(&mut states, pc) {}
        self.match_slots(&mut states);
        self.match_frames_and_fuel(&mut states);

        let typed_values = |builder: &mut Self, _| -> Vec<_> {
            let mut values = Vec::with_capacity(length);
            values.extend(builder.state.values_mut().map(|it| (*it.1, Types::NONE)));
            values.iter_mut().for_each(|(value, types)| *types = builder.peek_types(*value));
            values
        };
        let values = self.for_each_state(&mut states, typed_values);
        let blocks: Vec<_> = states.iter().map(|state| state.block).collect();
        let dominator =
            blocks.iter().fold(blocks[0], |upper, &it| self.graph.common_dominator(upper, it));
        let block = self.add_block(dominator, blocks.iter().all(|&it| self.graph[it].is_cold));
        let mut passed = vec![Vec::new(); states.len()];
        let mut merged = State { block, apart_until: None, ..states[0].clone() };
        for (position, (_, value)) in merged.values_mut().enumerate() {
            let incoming = || values.iter().map(|of_state| of_state[position]);
            let types = incoming().fold(Types::NONE, |all, it| all | it.1);
            if incoming().any(|it| it.0 != *value) {
                let phi = self.add_phis(block, types);
                incoming().zip(&mut passed).for_each(|(it, list)| self.pass(list, phi, it));
                *value = phi;
            } else if self.graph.constant(value.tag).is_none() {
                self.limit_tag_from(value.tag, types, block);
            }
        }
        for (source, values) in blocks.into_iter().zip(passed) {
            self.graph[source].ending = Ending::Jump(block, values);
        }
        merged.snapshot =
            merged.snapshot.filter(|_| states.iter().all(|it| it.snapshot == merged.snapshot));
        merged.memory = self.merge_memory(&states, block);
        merged.fuel.checks = merge_checks(states.iter().map(|state| &state.fuel));
        self.state = merged;
    }

    /// The parameters of `block` for a value of one of `types`.
    pub(super) fn add_phis(&mut self, block: Block, types: Types) -> Value {
        let tag = match types.only() {
            Some(tag) => self.word(tag as i64),
            None => self.graph.add_node(block, Op::Phi, &[]),
        };
        self.limit_tag(tag, types);
        if types.is_within(Types::EMPTY) {
            return Value { tag, bits: self.word(0) };
        }
        let bits = self.graph.add_node(block, Op::Phi, &[]);
        self.graph[bits].kind = if types == Types::FLOAT { Kind::Float } else { Kind::Word };
        Value { tag, bits }
    }

    /// Adds to `list` what a jump passes for the parameters `phi`.
    pub(super) fn pass(
        &mut self,
        list: &mut Vec<Node>,
        phi: Value,
        (value, types): (Value, Types),
    ) {
        if self.graph[phi.tag].op == Op::Phi {
            list.push(types.only().map_or(value.tag, |tag| self.word(tag as i64)));
        }
        if self.graph[phi.bits].op == Op::Phi {
            list.push(value.bits);
        }
    }

    /// Allocates the objects that are not unmade alike in all the states, and has all agree on which
    /// slots are dead or have upvalues. Returns whether that has changed anything.
    fn make_differing_objects(&mut self, states: &mut [State], pc: Pc) -> bool {
        let mut doomed = vec![Vec::new(); states.len()];
        let mut compare = |values: Vec<Option<Value>>| {
            let numbers: Vec<_> = values.into_iter().map(|value| self.unmade(value?)).collect();
            if numbers.iter().any(|it| *it != numbers[0]) {
                doomed.iter_mut().zip(numbers).for_each(|(list, number)| list.extend(number));
            }
        };
        let (mut has_changed, has_objects) =
            (false, states.iter().any(|it| !it.objects.is_empty()));
        for index in 0..states[0].slots.len() {
            let is_shared = states.iter().any(|state| state.slots[index].is_shared);
            let is_variable = states.iter().all(|state| state.slots[index].is_variable);
            let is_dead = states.iter().any(|state| state.slots[index].content == Content::Dead)
                && states.iter().all(|state| !is_shared && state.slots[index].upvalue.is_none());
            for slot in states.iter_mut().map(|state| &mut state.slots[index]) {
                has_changed |= slot.is_shared != is_shared;
                (slot.is_shared, slot.is_variable) = (is_shared, is_variable);
                slot.content = if is_dead { Content::Dead } else { slot.content };
            }
            let dirty = |state: &State| {
                if let Content::Dirty(it) = state.slots[index].content { Some(it) } else { None }
            };
            if has_objects {
                compare(states.iter().map(dirty).collect());
            }
        }
        for index in 0..states[0].frames.len() {
            compare(states.iter().map(|state| state.frames[index].closure).collect());
        }
        let mut unlike = Vec::new();
        for (number, first) in &states[0].objects {
            let each = states
                .iter()
                .map(|state| Some(&state.objects.iter().find(|it| it.0 == *number)?.1));
            match each.collect::<Option<Vec<_>>>() {
                Some(all) if all.iter().all(|it| are_alike(first, it)) => {
                    (0..first.values().count()).for_each(|at| {
                        compare(all.iter().map(|it| it.values().nth(at).copied()).collect())
                    });
                }
                Some(_) => unlike.push(*number),
                // Whatever leads to it differs too.
                None => {}
            }
        }
        has_changed |= !unlike.is_empty() || doomed.iter().any(|list| !list.is_empty());
        self.for_each_state(states, |builder, index| {
            let numbers: Vec<_> = doomed[index].iter().chain(&unlike).copied().collect();
            if !numbers.is_empty() {
                builder.snapshot_at(pc);
                builder.make_numbered(numbers);
            }
            builder.write_shared_slots(pc);
            builder.drop_unreachable();
        });
        has_changed
    }

    /// Gives each slot the same kind of content in all the states.
    fn match_slots(&mut self, states: &mut [State]) {
        let count = states[0].slots.len() as u32;
        let (mut loaded, mut stored) = (Vec::new(), Vec::new());
        for slot in 0..count {
            let contents = || states.iter().map(|state| state.slots[slot as usize].content);
            if contents().any(|it| matches!(it, Content::Dirty(_))) {
                loaded.push(slot);
            } else if contents().any(|it| it != states[0].slots[slot as usize].content) {
                stored.push((slot, Types::NONE));
            }
        }
        self.for_each_state(states, |builder, _| {
            stored.iter_mut().for_each(|(slot, types)| *types |= builder.types_in(*slot));
        });
        self.for_each_state(states, |builder, _| {
            for &(slot, types) in &stored {
                builder.state.slots[slot as usize].content = Content::Stored(types);
            }
            for &slot in &loaded {
                builder.state.slots[slot as usize].content = Content::Dirty(builder.get(slot));
            }
        });
    }

    fn match_frames_and_fuel(&mut self, states: &mut [State]) {
        let agreement = |index: usize| {
            let frames = || states.iter().map(move |state| state.frames[index]);
            (
                frames().all(|it| it.is_written),
                frames().all(|it| it.closure == states[0].frames[index].closure),
            )
        };
        let frames: Vec<_> = (0..states[0].frames.len()).map(agreement).collect();
        let is_fuel_same = states.iter().all(|state| state.fuel.unpaid == states[0].fuel.unpaid);
        self.for_each_state(states, |builder, _| {
            for (index, &(is_written, is_same)) in frames.iter().enumerate() {
                if !is_same {
                    builder.state.frames[index].closure =
                        (!is_written).then(|| builder.closure_of(index));
                }
                builder.state.frames[index].is_written = is_written;
            }
            if !is_fuel_same {
                builder.pay_fuel();
            }
        });
    }

    fn merge_memory(&mut self, states: &[State], block: Block) -> Versions {
        let (first, new) = (&states[0].memory, self.new_version(block));
        if states.iter().any(|state| state.memory.all != first.all) {
            return Versions { all: new, changed: Vec::new() };
        }
        let mut merged = first.clone();
        for change in states.iter().flat_map(|state| &state.memory.changed) {
            if !states.iter().all(|state| state.memory.changed.contains(change)) {
                merged.set(change.0, new);
            }
        }
        merged
    }
}

fn merge_checks<'a>(fuels: impl Iterator<Item = &'a Fuel>) -> Vec<(Node, u32)> {
    let mut merged: Vec<(Node, u32)> = Vec::new();
    for fuel in fuels {
        if fuel.checks.is_empty() {
            return Vec::new();
        }
        for &(check, used) in &fuel.checks {
            match merged.iter_mut().find(|it| it.0 == check) {
                Some((_, most)) => *most = used.max(*most),
                None => merged.push((check, used)),
            }
        }
    }
    merged
}
