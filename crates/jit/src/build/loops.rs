//! The starts of loops: a state that fits every turn, from the hints of earlier passes.

use ciranda_bytecode::{Instruction, Pc};
use ciranda_vm::Builtin;
use ciranda_vm::tier::{Case, ProtoRef, Tag, Types};
use hashbrown::HashMap;

use super::memory::{Part, Versions};
use super::merge::are_alike;
use super::state::{Content, Place};
use super::{Builder, Object, Site, State, Value};
use crate::ir::{Block, Ending};

/// A loop in which a call is at least this likely keeps its variables in memory.
const FREQUENT_CALLS: f32 = 0.1;
/// A call of a function that runs more instructions than this is guessed not to be inlined.
const LONGEST_LIKELY_INLINED: usize = 36;
/// A longer loop does not have its first turn compiled apart.
const LONGEST_PEELED: usize = 50;
/// A loop that runs this often is not cold, however rarely it is entered.
const WARM_FREQUENCY: f32 = 0.05;

/// A place that holds a value, named in the same way in each pass.
type Key = (Option<Site>, u32);

/// What earlier passes have found that a loop does.
#[derive(Clone, Default, PartialEq)]
pub(super) struct LoopHints {
    /// The types that its turns leave in the places that they change.
    types: HashMap<Key, Types>,
    changed_slots: Vec<u32>,
    /// The changed slots that its turns leave in memory.
    stored_slots: Vec<u32>,
    /// The slots that get upvalues.
    shared_slots: Vec<u32>,
    changed_objects: Vec<Site>,
    /// The objects that cannot stay unmade.
    made_objects: Vec<Site>,
    changed_memory: Vec<Part>,
    calls: bool,
    calls_often: bool,
    /// Whether those two are only what the profile suggests.
    is_guess: bool,
    /// Whether a number changes its type in the first turn, and then no more.
    is_peeled: bool,
}

/// A loop whose body is being translated.
pub(super) struct OpenLoop {
    pub(super) header: Block,
    pub(super) preheader: Block,
    /// The snapshot at the end of the preheader.
    pub(super) snapshot: usize,
    /// Whether code may be moved out of it.
    pub(super) is_movable: bool,
    pub(super) call_frequency: f32,
    /// The state at its start.
    start: State,
    /// The places that change, each with the types that it starts with and those that it may hold.
    carried: Vec<(Place, Types, Types)>,
    changed_slots: Vec<u32>,
    changed_objects: Vec<u32>,
}

fn add<T: PartialEq>(list: &mut Vec<T>, item: T) {
    if !list.contains(&item) {
        list.push(item);
    }
}

impl OpenLoop {
    pub(super) fn note_slot(&mut self, slot: u32) {
        add(&mut self.changed_slots, slot);
    }

    pub(super) fn note_object(&mut self, number: u32) {
        add(&mut self.changed_objects, number);
    }
}

impl Builder<'_, '_> {
    fn loop_site(&self) -> Site {
        self.site(u64::MAX)
    }

    fn key(&self, place: Place) -> Key {
        match place {
            Place::Object(number, position) => (Some(self.object_sites[number as usize]), position),
            Place::Slot(slot) => (None, slot),
            Place::Closure => unreachable!("a loop does not change its frames"),
        }
    }

    /// Whether the loop at this instruction is to have its first turn compiled apart.
    pub fn is_peeled(&self) -> bool {
        self.hints.loops.get(&self.loop_site()).is_some_and(|hints| hints.is_peeled)
    }

    /// Starts the loop at this instruction.
    pub fn open_loop(&mut self) -> Option<()> {
        let (pc, site) = (self.pc(), self.loop_site());
        let hints = self.hints.loops.get(&site).cloned().unwrap_or_else(|| self.first_hints());
        self.hints.loops.insert(site, hints.clone());
        let changed = self.prepare_for_loop(pc, &hints)?;
        self.pay_fuel();
        let (preheader, snapshot) = (self.state.block, self.take_snapshot(pc));
        let header = self.add_block(preheader, false);
        self.graph[header].is_cold &= self.frequency(pc) < WARM_FREQUENCY;

        let mut places: Vec<_> = changed.into_iter().map(Place::Slot).collect();
        for (number, object) in &self.state.objects {
            if hints.changed_objects.contains(&self.object_sites[*number as usize]) {
                // A table's first value is its metatable, which may not change.
                let first = u32::from(matches!(object, Object::Table { .. }));
                places.extend(
                    (first..object.values().count() as u32).map(|at| Place::Object(*number, at)),
                );
            }
        }
        let (mut passed, mut carried) = (Vec::new(), Vec::new());
        for place in places {
            let first = self.types_at(place);
            let types = first | hints.types.get(&self.key(place)).copied().unwrap_or_default();
            carried.push((place, first, types));
            if let Place::Slot(slot) = place
                && !matches!(self.state.slot(slot).content, Content::Dirty(_))
            {
                self.state.slot(slot).content = Content::Stored(types);
                continue;
            }
            let phi = self.add_phis(header, types);
            let value = std::mem::replace(self.value_at(place), phi);
            self.pass(&mut passed, phi, (value, first));
        }
        self.graph[preheader].ending = Ending::Jump(header, passed);

        let version = self.new_version(header);
        if hints.calls {
            self.state.memory = Versions { all: version, changed: Vec::new() };
        }
        hints.changed_memory.iter().for_each(|&part| self.state.memory.set(part, version));
        (self.state.block, self.state.apart_until) = (header, None);
        self.take_snapshot(pc);
        self.check_fuel();
        self.loops.push(OpenLoop {
            header,
            preheader,
            snapshot,
            is_movable: !hints.calls,
            call_frequency: 0.0,
            start: self.state.clone(),
            carried,
            changed_slots: Vec::new(),
            changed_objects: Vec::new(),
        });
        Some(())
    }

    /// Most loops of a large program make calls, and guessing that saves a pass.
    fn first_hints(&self) -> LoopHints {
        let (function, start) = (&self.activation().function, self.pc());
        let first = function.place(start);
        let end = function.loops[first].as_ref().expect("a loop starts here").end;
        let needs_call = |(case, _): &(Case, u32)| match case.proto.and_then(ProtoRef::of) {
            Some(callee) => !callee.has_profile() || callee.size() > LONGEST_LIKELY_INLINED,
            None => case.object.is_none_or(|it| self.vm.builtin(it) == Builtin::None),
        };
        let is_frequent_call = |&pc: &Pc| {
            matches!(function.instruction(pc), Instruction::Call { .. })
                && function.rate(pc) > FREQUENT_CALLS * function.rate(start)
                && function.observed(pc).cases.iter().all(needs_call)
        };
        let calls = !self.hints.wrong_guesses.contains(&self.loop_site())
            && function.order[first..end].iter().any(is_frequent_call);
        LoopHints { calls, calls_often: calls, is_guess: calls, ..LoopHints::default() }
    }

    /// Puts each slot where the loop is to keep it, and returns those that it changes.
    fn prepare_for_loop(&mut self, pc: Pc, hints: &LoopHints) -> Option<Vec<u32>> {
        let (function, base) =
            (std::rc::Rc::clone(&self.activation().function), self.state.frame().base);
        let found = function.loops[function.place(pc)].as_ref().expect("a loop starts here");
        let live = (0..self.state.slots.len() as u32)
            .filter(|&it| self.state.slots[it as usize].content != Content::Dead);
        let is_changed = |slot: &u32| {
            hints.changed_slots.contains(slot)
                || *slot >= base && found.written.has((slot - base) as usize)
        };
        let (changed, kept): (Vec<_>, Vec<_>) = live.partition(is_changed);
        self.snapshot_at(pc);
        let may_guard = !self.request.caution.keeps_guards_in_loops;
        let is_guarded =
            |&&slot: &&u32| may_guard && slot >= base && !self.state.slots[slot as usize].is_shared;
        for &slot in changed.iter().filter(is_guarded).collect::<Vec<_>>() {
            let seen = self.seen.registers.get((slot - base) as usize).copied().unwrap_or_default();
            if matches!(seen.only(), Some(Tag::Int | Tag::Float | Tag::Table))
                && self.types_in(slot).meets(seen)
            {
                let value = self.get(slot);
                self.expect(value, seen)?;
            }
        }

        let mut made = Vec::new();
        for (number, object) in &self.state.objects {
            let site = self.object_sites[*number as usize];
            made.extend(hints.made_objects.contains(&site).then_some(*number));
            made.extend(
                object
                    .values()
                    .filter(|_| hints.changed_objects.contains(&site))
                    .filter_map(|&it| self.unmade(it)),
            );
        }
        for &slot in &changed {
            if let Content::Dirty(value) = self.state.slots[slot as usize].content {
                made.extend(self.unmade(value));
            }
        }
        self.make_numbered(made);
        hints.shared_slots.iter().for_each(|&slot| self.state.slot(slot).is_shared = true);
        self.write_shared_slots(pc);
        if hints.calls_often {
            self.snapshot_at(pc);
            self.write_frames();
            self.forget_copies();
            return Some(changed);
        }
        for &slot in &kept {
            match self.state.slots[slot as usize].content {
                // Then no exit in the loop has to save it.
                Content::Dirty(value)
                    if self.unmade(value).is_none() && self.known(value).is_none() =>
                {
                    self.write_slot(slot)
                }
                Content::Stored(_) if slot < base || found.read.has((slot - base) as usize) => {
                    _ = self.get(slot)
                }
                _ => {}
            }
        }
        for &slot in &changed {
            if hints.stored_slots.contains(&slot) || self.state.slots[slot as usize].is_shared {
                self.write_slot(slot);
            } else {
                self.state.slots[slot as usize].content = Content::Dirty(self.get(slot));
            }
        }
        Some(changed)
    }

    fn value_at(&mut self, place: Place) -> &mut Value {
        self.state.values_mut().find(|it| it.0 == place).expect("the place holds a value").1
    }

    fn types_at(&mut self, place: Place) -> Types {
        if let Place::Slot(slot) = place {
            return self.types_in(slot);
        }
        let value = *self.value_at(place);
        self.peek_types(value)
    }

    /// Ends the loop at this instruction, given the states that have jumped back to it.
    pub fn close_loop(&mut self, turns: Vec<State>) {
        let (open, site, pc) =
            (self.loops.pop().expect("a loop is open"), self.loop_site(), self.pc());
        let old = self.hints.loops.get(&site).cloned().unwrap_or_default();
        let (mut hints, mut left) = (old.clone(), vec![Types::NONE; open.carried.len()]);
        for state in turns {
            self.state = state;
            self.jump_back(&open, &mut hints, &mut left);
        }
        let calls_often = open.call_frequency >= FREQUENT_CALLS * self.frequency(pc);
        hints.calls_often |= hints.calls && calls_often;
        if hints.is_guess && !calls_often {
            self.hints.wrong_guesses.insert(site);
            (self.hints.has_changed, self.hints.has_guessed_wrong) = (true, true);
        }

        let function = &self.activation().function;
        let (start, found) = (function.place(pc), function.loops[function.place(pc)].as_ref());
        let may_peel = found
            .is_some_and(|it| it.is_innermost && function.size_of(start..it.end) <= LONGEST_PEELED);
        let settles = |(&(_, first, _), &left): (&(Place, Types, Types), &Types)| {
            left == Types::FLOAT && first != left
        };
        if may_peel
            && !hints.is_peeled
            && !hints.calls
            && open.carried.iter().zip(&left).any(settles)
        {
            (hints.is_peeled, hints.types) = (true, HashMap::new());
        } else {
            for (&(place, _, types), &left) in open.carried.iter().zip(&left) {
                if !left.is_within(types) {
                    *hints.types.entry(self.key(place)).or_default() |= left;
                }
            }
        }
        self.hints.has_changed |= hints != old;
        self.hints.loops.insert(site, hints);
    }

    fn jump_back(&mut self, open: &OpenLoop, hints: &mut LoopHints, left: &mut [Types]) {
        let (start, pc) = (&open.start, self.pc());
        self.forget_floor();
        let is_new = |number: &u32| !start.objects.iter().any(|it| it.0 == *number);
        let is_carried = |place: Place| open.carried.iter().any(|it| it.0 == place);
        let values: Vec<_> =
            self.state.values_mut().filter(|it| is_carried(it.0)).map(|it| *it.1).collect();
        let mut made: Vec<_> = values.into_iter().filter_map(|value| self.unmade(value)).collect();
        made.extend(self.state.objects.iter().map(|it| it.0).filter(is_new));
        if !made.is_empty() {
            self.snapshot_at(pc);
            self.make_numbered(made);
            self.write_shared_slots(pc);
        }

        let mut fits = true;
        for (number, before) in &start.objects {
            let site = self.object_sites[*number as usize];
            if !self.state.objects.iter().any(|it| it.0 == *number && are_alike(before, &it.1)) {
                add(&mut hints.made_objects, site);
                fits = false;
            } else if open.changed_objects.contains(number) {
                add(&mut hints.changed_objects, site);
            }
        }
        for (index, before) in (0..).zip(&start.slots).filter(|it| it.1.content != Content::Dead) {
            if open.changed_slots.contains(&index) && !is_carried(Place::Slot(index)) {
                add(&mut hints.changed_slots, index);
            }
            if self.state.slot(index).is_shared && !before.is_shared {
                add(&mut hints.shared_slots, index);
            }
        }
        hints.calls |= self.state.memory.all != start.memory.all;
        // A loop that calls assumes nothing of memory anyway.
        let changes = self.state.memory.changed.iter().filter(|_| !hints.calls);
        for change in changes.filter(|it| !start.memory.changed.contains(it)) {
            add(&mut hints.changed_memory, change.0);
        }

        let (mut passed, mut phis) = (Vec::new(), start.clone());
        for (&(place, ..), left) in open.carried.iter().zip(left).filter(|_| fits) {
            let types = self.types_at(place);
            *left |= types;
            let phi = phis.values_mut().find(|it| it.0 == place).map(|it| *it.1);
            let value = match (place, phi) {
                (Place::Slot(slot), None) => {
                    self.write_slot(slot);
                    continue;
                }
                (Place::Slot(slot), Some(_)) => {
                    if matches!(self.state.slot(slot).content, Content::Stored(_)) && !hints.calls {
                        add(&mut hints.stored_slots, slot);
                    }
                    self.get(slot)
                }
                _ => *self.value_at(place),
            };
            phi.inspect(|&phi| self.pass(&mut passed, phi, (value, types)));
        }
        self.pay_fuel();
        self.end::<()>(Ending::Jump(open.header, passed));
    }
}
