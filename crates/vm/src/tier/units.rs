//! The compiled code of a VM, and everything that it assumes.
//!
//! 1. It may assume the value of a field, if no handler overwrites fields of that name unseen. The
//!    table is then guarded, so that every other store comes here first.
//! 2. It may assume a table's metatable, a closure's upvalues, and the value of an upvalue that only
//!    the debug library can change.
//! 3. It assumes that each object that it names is alive.

use std::cell::Cell;
use std::rc::Rc;

use ciranda_bytecode::Pc;
use hashbrown::{HashMap, HashSet};

use super::assumptions::{
    Assumed, Assumption, Dependencies, OFTEN_CHANGED, TYPE_METATABLES, WHOLE,
};
use super::switching::Continuations;
use super::{Exit, Known, MachineCode, Profile};
use crate::heap::{Heap, Object};
use crate::interpreter::Reasons;
use crate::object::{Proto, StrFlags};
use crate::table::Shapes;
use crate::{Str, Table, Vm};

/// The record of broken assumptions is emptied when it has this many.
const MOST_BROKEN_ASSUMPTIONS: usize = 4096;
/// One store in so many to guarded tables has its table taken for one that changes often.
const STORES_PER_RELEASE: u16 = 1_009;

/// The compiled code of one entry point.
pub(super) struct Unit {
    pub(super) proto: Proto,
    pub(super) pc: Pc,
    pub(super) code: Box<dyn MachineCode>,
    pub(super) exits: Box<[ExitRecord]>,
    pub(super) dependencies: Dependencies,
    /// How often one exit may be taken before the unit is compiled again.
    pub(super) most_failures: u32,
    pub(super) omits_objects: bool,
    pub(super) bytes: usize,
}

pub(super) struct ExitRecord {
    pub(super) exit: Exit,
    pub(super) failures: Cell<u32>,
    /// The count of used fuel when the first of them happened.
    pub(super) counted_from: Cell<u64>,
    /// The breadth of its instructions' profiles when it was compiled.
    pub(super) breadth: u32,
}

#[derive(Default)]
pub(crate) struct Units {
    /// Counts the events after which no native frame of compiled code may go on.
    pub(crate) epoch: u64,
    pub(super) live: HashMap<u32, Rc<Unit>>,
    /// By the address of a function, what its baseline code relies on. That may have been withdrawn.
    baselines: HashMap<usize, (Proto, Dependencies)>,
    /// Discarded units, which native frames may still return to.
    retired: Vec<Rc<Unit>>,
    /// How many calls into compiled code are on the native stacks of all OS threads.
    pub(super) entered: usize,
    pub(super) next_id: u32,
    /// How many live units omit objects.
    pub(super) omitting: usize,
    pub(super) bytes: usize,
    assumed: Assumed,
    guarded_stores: u16,
    /// Assumptions that have failed once, and are not made again.
    pub(super) broken: HashSet<Assumption>,
    /// Whether `debug.upvaluejoin` may have made any upvalue change.
    pub(super) are_upvalues_joined: bool,
    /// It is there once anything has been compiled.
    pub(super) continuations: Option<Box<Continuations>>,
    /// What a function with no code of its own is called through.
    pub(super) interpret: usize,
}

pub(super) fn address_of(object: Object) -> usize {
    object.as_ptr().addr()
}

impl Units {
    /// Has every native frame of compiled code dropped as its call returns.
    #[inline(always)]
    pub(crate) fn drop_native_frames(&mut self) {
        self.epoch += 1;
    }

    pub(super) fn add(&mut self, unit: Unit) {
        self.continuations.get_or_insert_default();
        self.bytes += unit.bytes;
        self.omitting += usize::from(unit.omits_objects);
        self.assumed.add(&unit.dependencies);
        self.live.insert(self.next_id, Rc::new(unit));
        self.next_id += 1;
    }

    /// Records what the new baseline code of `proto` relies on.
    pub(super) fn add_baseline(&mut self, proto: Proto, dependencies: Dependencies) {
        self.assumed.add(&dependencies);
        self.baselines.insert(address_of(proto.0.erase()), (proto, dependencies));
    }

    pub(super) fn remove_baseline(&mut self, proto: Proto) {
        let removed = self.baselines.remove(&address_of(proto.0.erase()));
        removed.inspect(|(_, dependencies)| self.assumed.remove(dependencies));
    }

    /// About how many functions have baseline code.
    pub(super) fn baseline_count(&self) -> usize {
        self.baselines.len()
    }

    /// Must come before shapes are swept.
    pub(crate) fn keep_shapes_of_baselines(&self, shapes: &mut Shapes) {
        self.baselines
            .values()
            .flat_map(|it| &it.1.shapes)
            .for_each(|&shape| shapes.note_use(shape));
    }

    /// Whether anything is assumed of `table`, so that it must stay guarded.
    #[inline]
    pub(crate) fn depends_on(&self, table: Table) -> bool {
        self.assumed.has_object(address_of(table.0.erase()))
    }

    #[inline]
    pub(super) fn assumes(&self, assumption: Assumption) -> bool {
        self.assumed.has(assumption)
    }

    #[inline]
    pub(super) fn assumes_field(&self, table: Table, name: Str) -> bool {
        self.assumes((address_of(table.0.erase()), address_of(name.0.erase())))
    }

    /// Must come before the field `name` of a guarded table changes. Returns whether the table may
    /// need guarding no longer.
    #[inline]
    pub(crate) fn before_store(&mut self, table: Table, name: Str) -> bool {
        let address = address_of(table.0.erase());
        self.withdraw((address, address_of(name.0.erase())), "a field has changed");
        self.guarded_stores = (self.guarded_stores + 1) % STORES_PER_RELEASE;
        self.guarded_stores == 0 && self.release_from_baselines(address)
    }

    /// Has baseline code assume no more of a table, since slow stores cost more than that gains.
    #[cold]
    fn release_from_baselines(&mut self, table: usize) -> bool {
        let is_released =
            self.assumed.has_object(table) && self.note_broken((table, OFTEN_CHANGED));
        if is_released {
            self.withdraw_baselines_where(|needs| needs.assumptions.iter().any(|it| it.0 == table));
        }
        is_released
    }

    /// Returns whether it was not known to be broken.
    fn note_broken(&mut self, assumption: Assumption) -> bool {
        if self.broken.len() >= MOST_BROKEN_ASSUMPTIONS {
            self.broken.clear();
        }
        self.broken.insert(assumption)
    }

    /// Must come before a guarded table gets another metatable, a closure another upvalue, or an
    /// upvalue a value from the debug library.
    #[inline]
    pub(crate) fn before_change(&mut self, object: Object) {
        self.withdraw((address_of(object), WHOLE), "a metatable or an upvalue has changed");
    }

    /// Must come before the metatable of a whole type changes.
    pub(crate) fn before_type_metatable_change(&mut self) {
        self.withdraw(TYPE_METATABLES, "the metatable of a type has changed");
    }

    /// Must come before a handler is chosen that overwrites fields called `name` in any table.
    pub(crate) fn allow_unseen_stores(&mut self, name: Str) {
        if !name.header.has(StrFlags::OVERWRITTEN) {
            name.header.set(StrFlags::OVERWRITTEN);
            let key = address_of(name.0.erase());
            let assumes = |needs: &Dependencies| needs.assumptions.iter().any(|it| it.1 == key);
            self.discard_where(assumes, "a field has changed");
        }
    }

    /// Must come before an upvalue that some function assigns is shared with another function.
    pub(crate) fn distrust_upvalues(&mut self) {
        if !std::mem::replace(&mut self.are_upvalues_joined, true) {
            self.discard_where(|_| true, "upvalues have been joined");
        }
    }

    /// Must follow a change in which instructions of `proto` have probes.
    pub(crate) fn after_probe_change(&mut self, proto: Proto) {
        let known = Known::of_object(proto.0);
        let includes = |unit: &Unit| unit.dependencies.objects.contains(&known);
        // That is no fault of the code, so it may be compiled as often as before.
        for unit in self.live.values().filter(|unit| includes(unit)) {
            let entry = unit.proto.linked().profile.get().and_then(|it| it.entry_at(unit.pc));
            entry.inspect(|entry| entry.attempts.update(|attempts| attempts.saturating_sub(1)));
        }
        self.discard_code_with(proto, "a breakpoint or a probe has changed");
    }

    /// Discards the units that have the code of `proto`, inlined or not.
    #[cold]
    pub(super) fn discard_code_with(&mut self, proto: Proto, reason: &str) {
        let known = Known::of_object(proto.0);
        self.discard_units_where(|needs| needs.objects.contains(&known), reason);
    }

    #[inline]
    fn withdraw(&mut self, assumption: Assumption, reason: &str) {
        if self.assumes(assumption) {
            self.note_broken(assumption);
            self.discard_where(|needs| needs.assumptions.contains(&assumption), reason);
        }
    }

    /// Withdraws the baseline code and discards the units that rely on something.
    #[cold]
    pub(super) fn discard_where(
        &mut self,
        is_chosen: impl Fn(&Dependencies) -> bool,
        reason: &str,
    ) {
        self.withdraw_baselines_where(&is_chosen);
        self.discard_units_where(is_chosen, reason);
    }

    fn withdraw_baselines_where(&mut self, is_chosen: impl Fn(&Dependencies) -> bool) {
        for (_, (proto, needs)) in self.baselines.extract_if(|_, (_, needs)| is_chosen(needs)) {
            self.assumed.remove(&needs);
            proto.linked().withdraw_baseline();
        }
    }

    /// Leaves the entry points of the chosen units to the interpreter, until they are hot again.
    pub(super) fn discard_units_where(
        &mut self,
        is_chosen: impl Fn(&Dependencies) -> bool,
        reason: &str,
    ) {
        let first = self.retired.len();
        let chosen = self.live.extract_if(|_, unit| is_chosen(&unit.dependencies));
        self.retired.extend(chosen.map(|(_, unit)| unit));
        for unit in &self.retired[first..] {
            let code = unit.proto.linked();
            code.profile
                .get()
                .and_then(|it| it.entry_at(unit.pc))
                .inspect(|entry| entry.address.set(0));
            if unit.pc == Pc(0) {
                unit.proto.native_entry.set(self.interpret);
            }
            self.continuations.iter().for_each(|it| it.set(unit.proto.ip_of(unit.pc), 0));
            code.add_intercept(unit.pc, Reasons::HEAT);
            code.remove_intercept(unit.pc, Reasons::ENTER);
            super::running::stop_awaiting(unit.proto);
            self.omitting -= usize::from(unit.omits_objects);
            self.assumed.remove(&unit.dependencies);
            unit.code.discarded(reason);
        }
        if self.retired.len() > first {
            self.drop_native_frames();
        }
    }
}

impl Heap {
    /// Frees the discarded code, if no native frame can return to it.
    pub(super) fn free_retired_code(&mut self) {
        while self.units.entered == 0
            && let Some(unit) = self.units.retired.pop()
        {
            self.units.bytes -= unit.bytes;
            self.refund(unit.bytes);
            unit.dependencies.shapes.iter().for_each(|&shape| self.shapes.release(shape));
        }
    }

    /// Frees all compiled code, when the VM is dropped.
    pub(crate) fn free_all_code(&mut self) {
        let Units { live, retired, entered, .. } = &mut self.units;
        retired.extend(live.drain().map(|(_, unit)| unit));
        *entered = 0;
        self.pool.release_spare();
        self.free_retired_code();
    }
}

impl Vm {
    /// Discards the code that names an object that marking has not reached. A finaliser may bring
    /// that back, but not into a weak table. After a minor cycle, only new objects can be unreached.
    pub(crate) fn discard_code_of_unreached(&mut self, is_minor: bool) {
        let Heap { collector, units, .. } = &mut self.heap;
        let is_dead = |known: &Known| known.object().is_some_and(|it| !collector.is_marked(it));
        let names_dead = |needs: &Dependencies| {
            !(needs.are_old.replace(true) && is_minor) && needs.objects.iter().any(is_dead)
        };
        if !units.live.is_empty() || !units.baselines.is_empty() {
            units.discard_where(names_dead, "an object that it uses has been collected");
            self.heap.free_retired_code();
        }
    }

    /// Has profiles forget the objects that are about to be freed.
    pub(crate) fn forget_dead_in_profiles(&mut self, is_minor: bool) {
        let collector = &self.heap.collector;
        let is_dead = |known: Known| known.object().is_some_and(|it| !collector.is_marked(it));
        for proto in self.tier.warm.extract_if(.., |proto| !collector.is_marked(proto.0.erase())) {
            self.tier.profile_bytes -= Profile::bytes_for(&proto.portable);
        }
        for profile in self.tier.warm.iter().filter_map(|proto| proto.linked().profile.get()) {
            if profile.has_new_objects.take() || !is_minor {
                profile.forget_dead(is_dead);
            }
        }
    }
}
