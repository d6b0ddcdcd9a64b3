//! Exits: how the values of compiled code become a thread's frames again.

use std::ops::Range;
use std::rc::Rc;

use ciranda_bytecode::Pc;

use super::units::{ExitRecord, Unit};
use super::{Known, Met, ProtoRef, TableLayout, Tag};
use crate::builtins::PCALL;
use crate::heap::{Gc, Heap};
use crate::object::{Closure, Frame, FrameFlags, FrameInfoWord, Upvalue};
use crate::table::{Layout, ShapeId};
use crate::value::Slot;
use crate::{Result, Table, Thread, Value, Vm};

/// So many failures of an exit have its instructions sampled again, and then one in so many.
const SAMPLED_FAILURES: u32 = 16;
/// An exit that is taken less often than once in so much fuel costs too little to be worth mending.
const FUEL_PER_FAILURE: u64 = 2_000;

/// Where an exit finds a value. A number is the index of a word that it has saved.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Source {
    /// It is always this one.
    Constant(Known),
    /// It has this tag, and a saved payload.
    Typed(Tag, u16),
    /// Its tag and its payload are saved.
    Saved(u16, u16),
    /// It is the exit's [`Unmade`] object with this index.
    Unmade(u16),
}

/// Where a word is, as an exit is taken.
#[derive(Clone, Copy, Debug)]
pub enum Location {
    /// So many words from where the exit has saved the registers.
    Saved(u16),
    /// It is always this one.
    Constant(u64),
}

/// What compiled code says as it takes an exit.
#[derive(Clone, Copy)]
pub(super) struct ExitCall {
    pub(super) unit: u32,
    pub(super) point: u16,
    /// Its registers and its native frame.
    pub(super) words: *const u64,
}

/// An object that compiled code has not needed to allocate.
#[derive(Clone, Debug)]
#[allow(missing_docs)]
pub enum Unmade<V = Source> {
    Table {
        layout: TableLayout,
        metatable: V,
        fields: Vec<V>,
        items: Vec<V>,
    },
    Closure {
        proto: ProtoRef,
        upvalues: Vec<V>,
    },
    /// The upvalue of a slot, counted from the unit's first register. It may exist already.
    OpenUpvalue {
        slot: u32,
    },
    ClosedUpvalue {
        value: V,
    },
}

impl<V> Unmade<V> {
    /// The values that it holds. A table's metatable comes first.
    pub fn values(&self) -> impl Iterator<Item = &V> {
        let (first, second, third): (Option<&V>, &[V], &[V]) = match self {
            Unmade::Table { metatable, fields, items, .. } => (Some(metatable), fields, items),
            Unmade::Closure { upvalues, .. } => (None, upvalues, &[]),
            Unmade::OpenUpvalue { .. } => (None, &[], &[]),
            Unmade::ClosedUpvalue { value } => (Some(value), &[], &[]),
        };
        first.into_iter().chain(second).chain(third)
    }

    /// As [`Unmade::values`], for changing them.
    pub fn values_mut(&mut self) -> impl Iterator<Item = &mut V> {
        let (first, second, third): (Option<&mut V>, &mut [V], &mut [V]) = match self {
            Unmade::Table { metatable, fields, items, .. } => (Some(metatable), fields, items),
            Unmade::Closure { upvalues, .. } => (None, upvalues, &mut []),
            Unmade::OpenUpvalue { .. } => (None, &mut [], &mut []),
            Unmade::ClosedUpvalue { value } => (Some(value), &mut [], &mut []),
        };
        first.into_iter().chain(second).chain(third)
    }

    /// The same object, with each value converted.
    pub fn map<W>(self, mut convert: impl FnMut(V) -> W) -> Unmade<W> {
        match self {
            Unmade::Table { layout, metatable, fields, items } => Unmade::Table {
                layout,
                metatable: convert(metatable),
                fields: fields.into_iter().map(&mut convert).collect(),
                items: items.into_iter().map(convert).collect(),
            },
            Unmade::Closure { proto, upvalues } => {
                Unmade::Closure { proto, upvalues: upvalues.into_iter().map(convert).collect() }
            }
            Unmade::OpenUpvalue { slot } => Unmade::OpenUpvalue { slot },
            Unmade::ClosedUpvalue { value } => Unmade::ClosedUpvalue { value: convert(value) },
        }
    }
}

/// A frame that is part of a unit: its own, or that of a function that has been inlined.
#[derive(Clone, Copy, Debug)]
pub struct FrameState {
    /// Its prototype and next instruction, or `None` for a `pcall`.
    pub position: Option<(ProtoRef, Pc)>,
    /// Its closure, unless the record of a Lua frame is written already.
    pub closure: Option<Source>,
    /// Its first register, counted from the unit's.
    pub base: u32,
    /// What [`super::layout::frame_info`] gave. The unit's own frame keeps the one that it has.
    pub info: u64,
}

/// Why an exit is taken.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ExitKind {
    /// The values are not those that the code was compiled for.
    Guard,
    /// The same, found before the loop whose instructions rely on it.
    GuardBeforeLoop,
    /// Nothing is wrong, but the interpreter or the driver must go on.
    Planned,
    /// The thread may lack room for so many further frames and slots, or the native stack is deep.
    Room {
        /// Frames above the unit's own.
        frames: u32,
        /// Slots from its first register.
        slots: u32,
    },
}

/// The state that compiled code leaves through one of its exits.
#[derive(Clone, Debug)]
pub struct Exit {
    /// Why it is taken.
    pub kind: ExitKind,
    /// The frames, outermost first.
    pub frames: Vec<FrameState>,
    /// The slots that are out of date, counted from the unit's first register.
    pub slots: Vec<(u32, Source)>,
    /// The slots that nothing reads. They are cleared, since a value that the
    /// interpreter would have overwritten must not be kept alive.
    pub dead: Vec<Range<u32>>,
    /// The objects that are to be made.
    pub objects: Vec<Unmade>,
    /// Where the open results of the last instruction end: a slot, and a number to add to it.
    pub top: Option<(u32, Source)>,
    /// Fuel that has been used, but not yet taken off the counter.
    pub fuel: u32,
    /// The instructions whose guards lead here.
    pub sites: Vec<(ProtoRef, Pc)>,
}

impl Exit {
    pub(super) fn bytes(&self) -> usize {
        size_of::<ExitRecord>()
            + size_of_val(&*self.frames)
            + size_of_val(&*self.slots)
            + size_of_val(&*self.dead)
            + size_of_val(&*self.sites)
            + 3 * size_of_val(&*self.objects)
    }

    pub(super) fn breadth(&self) -> u32 {
        self.sites.iter().map(|(proto, pc)| proto.observed(*pc).breadth()).sum()
    }
}

/// An exit that is being taken.
struct TakenExit<'a> {
    unit: &'a Unit,
    call: ExitCall,
    base: Slot,
    objects: Vec<Value>,
}

impl TakenExit<'_> {
    fn value(&self, source: Source) -> Value {
        let saved = |index| match self.unit.code.location(self.call.point, index) {
            // SAFETY: the compiler names a word that the code has saved, on the native stack.
            Location::Saved(word) => unsafe { self.call.words.add(word.into()).read() },
            Location::Constant(word) => word,
        };
        match source {
            Source::Constant(known) => known.value(),
            Source::Unmade(index) => self.objects[usize::from(index)],
            // SAFETY: the compiler has saved the parts of a live value, and nothing has collected since.
            Source::Typed(tag, bits) => unsafe { Value::from_parts(tag, saved(bits)) },
            // SAFETY: as above.
            Source::Saved(tag, bits) => unsafe { super::helpers::value(saved(tag), saved(bits)) },
        }
    }

    fn upvalue(&self, source: Source) -> Upvalue {
        // SAFETY: what a closure captures is an upvalue.
        Upvalue(unsafe {
            Gc::new(std::ptr::with_exposed_provenance_mut(self.value(source).bits() as usize))
        })
    }

    /// Allocates the objects, which may point at each other, and only then fills them in.
    fn make_objects(&mut self, heap: &mut Heap, thread: Thread, objects: &[Unmade]) -> Result<()> {
        self.objects.clear();
        for object in objects {
            self.objects.push(match *object {
                Unmade::Table { layout: TableLayout { shape, fields, items }, .. } => {
                    let layout = Layout { shape: ShapeId(shape), fields, items };
                    let block = heap.object_block(layout.block_bytes())?;
                    // SAFETY: the block has the layout's size.
                    unsafe { Table::write(heap, block, layout) }.into()
                }
                Unmade::Closure { proto, .. } => {
                    let block = heap.object_block(Closure::size(proto.0.upvalue_count.into()))?;
                    proto.0.before_new_closure();
                    // SAFETY: the block has that size, and the upvalues are set below. If that is
                    // never reached, the closure is garbage that the marker never sees.
                    unsafe { Closure::write(heap, block, proto.0) }.into()
                }
                Unmade::OpenUpvalue { slot } => Value::object(
                    Tag::Upvalue,
                    thread.open_upvalue(heap, self.base.add(slot as usize))?.0,
                ),
                Unmade::ClosedUpvalue { .. } => {
                    Value::object(Tag::Upvalue, Upvalue::closed(heap, Value::NIL)?.0)
                }
            });
        }
        for (index, object) in objects.iter().enumerate() {
            let made = self.objects[index];
            match (object, made.as_table(), made.as_closure()) {
                (Unmade::Table { metatable, fields, items, .. }, Some(table), _) => {
                    table.metatable.set(self.value(*metatable).as_table());
                    for (position, &field) in fields.iter().enumerate() {
                        table.fields.get().add(position).set(self.value(field));
                    }
                    for (index, &item) in (1..).zip(items) {
                        table.extend_to(index).expect("the layout has room").set(self.value(item));
                    }
                }
                (Unmade::Closure { upvalues, .. }, _, Some(closure)) => {
                    for (index, &upvalue) in upvalues.iter().enumerate() {
                        closure.set_upvalue(index, self.upvalue(upvalue));
                    }
                }
                (&Unmade::ClosedUpvalue { value }, ..) => {
                    self.upvalue(Source::Unmade(index as u16)).set(heap, self.value(value));
                }
                _ => {}
            }
        }
        Ok(())
    }

    /// Writes the frames from the unit's own, `root`, and returns the innermost.
    fn write_frames(&self, thread: Thread, root: Frame, frames: &[FrameState]) -> Frame {
        let mut frame = root.caller();
        for state in frames {
            frame = frame.callee();
            let (base, info) = (self.base.add(state.base as usize), FrameInfoWord(state.info));
            let Some((proto, pc)) = state.position else {
                frame.start_native(&PCALL, base, info);
                thread.depth.update(|depth| depth + 1);
                continue;
            };
            if let Some(closure) = state.closure.and_then(|it| self.value(it).as_closure()) {
                let info =
                    if frame == root { root.info.get().with(FrameFlags::TAIL) } else { info };
                frame.start_lua(closure, base, info);
            }
            frame.set_ip(proto.0.ip_of(pc));
        }
        frame
    }
}

impl Vm {
    /// Makes the running thread what the interpreter would have made it, for an exit of the unit
    /// that was entered with `root`. The driver can go on afterwards.
    pub(super) fn take_exit(&mut self, root: Frame, call: ExitCall) {
        let unit = Rc::clone(&self.heap.units.live[&call.unit]);
        let (record, thread) = (&unit.exits[unit.code.exit(call.point)], self.thread);
        let exit = &record.exit;
        let mut taken = TakenExit { unit: &unit, call, base: root.base.get(), objects: Vec::new() };
        // The interpreter would have made the objects earlier, when there may have been room.
        let mut make = |heap: &mut Heap| taken.make_objects(heap, thread, &exit.objects);
        if !exit.objects.is_empty() && self.heap.without_limit(&mut make).is_err() {
            self.heap.units.discard_where(|_| true, "the system has no more memory");
            self.heap.with_spare_page(make).expect("one page holds the objects of an exit");
        }
        exit.dead.iter().for_each(|dead| taken.base.add(dead.start as usize).clear(dead.len()));
        for &(slot, source) in &exit.slots {
            taken.base.add(slot as usize).set(taken.value(source));
        }
        let frame = taken.write_frames(thread, root, &exit.frames);
        self.stop_at(frame);
        if let Some((slot, more)) = exit.top {
            thread.top.set(taken.base.add(slot as usize + taken.value(more).bits() as usize));
        }
        self.fuel -= i64::from(exit.fuel);
        // Whatever has stopped the compiled code here would only stop it again.
        self.entry.running.passed = Some(frame.ip());

        match exit.kind {
            ExitKind::Guard | ExitKind::GuardBeforeLoop => self.count_failure(&unit, record),
            ExitKind::Planned => {
                self.note_crossing(unit.proto);
                self.tier.kill.take().into_iter().for_each(|kill| self.throw(kill))
            }
            ExitKind::Room { frames, slots } => {
                self.make_room_for_unit(root, frames as usize, slots as usize)
            }
        }
    }

    fn make_room_for_unit(&mut self, root: Frame, frames: usize, slots: usize) {
        let thread = self.thread;
        let (frames, slots) =
            (thread.frame_index(root) + 1 + frames, thread.position(root.base.get()) + slots);
        let mut has_grown = false;
        // If that fails, the interpreter finds out for itself what it needs.
        if slots > thread.capacity()
            && let Some(capacity) = thread.capacity_for(slots)
        {
            has_grown = thread.move_stack(&mut self.heap, capacity).is_ok();
        }
        if frames > thread.frame_capacity() {
            has_grown = thread
                .move_frames(&mut self.heap, frames.max(thread.frame_capacity() * 3 / 2))
                .is_ok();
        }
        if has_grown {
            self.entry.running.passed = None;
        } else {
            self.heap.units.drop_native_frames();
        }
    }

    /// Has the interpreter see what a guard did not expect. If that is common, the unit is discarded.
    fn count_failure(&mut self, unit: &Unit, record: &ExitRecord) {
        let (failures, exit) = (record.failures.get().saturating_add(1), &record.exit);
        record.failures.set(failures);
        if failures <= SAMPLED_FAILURES || failures.is_multiple_of(SAMPLED_FAILURES) {
            exit.sites.iter().for_each(|(proto, pc)| proto.0.sample(*pc, 1));
        }
        if failures == 1 {
            record.counted_from.set(self.fuel_used());
        }
        if failures != unit.most_failures / 2 + 1 && failures <= unit.most_failures {
            return;
        }
        if self.fuel_used().abs_diff(record.counted_from.get())
            > u64::from(failures) * FUEL_PER_FAILURE
            && !self.tier.is_eager()
        {
            return record.failures.set(0);
        }
        // New values at one instruction mostly mean new ones at others.
        let protos = unit.dependencies.objects.iter().filter(|it| it.tag() == Tag::Proto);
        protos.filter_map(|&it| ProtoRef::of(it)).for_each(|proto| proto.0.sample_all_again());
        if failures <= unit.most_failures {
            return;
        }
        let profile = unit.proto.linked().profile.get();
        if let Some(entry) =
            profile.and_then(|it| it.entry_at(unit.pc)).filter(|_| exit.breadth() == record.breadth)
        {
            let mut caution = entry.caution.get();
            match *exit.sites {
                _ if exit.kind == ExitKind::GuardBeforeLoop => caution.keeps_guards_in_loops = true,
                [(proto, pc)] => proto.mark(pc, Met::FAILURES),
                [] => {}
                _ => caution.separates_exits = true,
            }
            entry.caution.set(caution);
        }
        let place =
            exit.sites.first().map(|(proto, pc)| format!(", at or after {}", proto.place(*pc)));
        let reason = format!("it has often met new values{}", place.unwrap_or_default());
        self.heap
            .units
            .discard_units_where(|other| std::ptr::eq(other, &unit.dependencies), &reason);
    }
}
