//! The state at the end of a block: slots, frames and fuel, and how far memory is behind them.

use ciranda_bytecode::{Operand, Pc, Reg};
use ciranda_vm::tier::{ExitKind, ProtoRef, Tag, Types, layout};

use super::memory::Versions;
use super::{Area, Builder, Object, Variable};
use crate::ir::{Block, Graph, Node, Op, Width};

/// A Lua value, or an upvalue. The payload of nil or a boolean may be anything.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Value {
    pub tag: Node,
    pub bits: Node,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) enum Content {
    /// Nothing will read it. Its memory holds some old value.
    #[default]
    Dead,
    /// Only its memory has it.
    Stored(Types),
    /// Its memory has this value.
    Clean(Value),
    /// Its memory is yet to get this value.
    Dirty(Value),
}

/// A slot of the thread's stack.
#[derive(Clone, Copy, Default)]
pub(super) struct Slot {
    pub(super) content: Content,
    /// Whether an upvalue may point at its memory, which must then be kept up to date.
    pub(super) is_shared: bool,
    /// Whether every store to it since it got that upvalue has been to its [`Area`].
    pub(super) is_variable: bool,
    /// The unmade upvalue that stands for it.
    pub(super) upvalue: Option<u32>,
}

/// A frame of the unit's own function, of one that is inlined, or of an inlined `pcall`.
#[derive(Clone, Copy)]
pub struct Frame {
    /// `None` for a `pcall`.
    pub proto: Option<ProtoRef>,
    /// `None` once only its record has it.
    pub closure: Option<Value>,
    /// The slot of its first register.
    pub base: u32,
    pub info: u64,
    /// The slot after its function.
    pub arguments: u32,
    /// The number of its extra arguments, if it is inlined.
    pub varargs: u32,
    /// The call that was inlined, if it is of a metamethod or under `pcall`.
    pub special_call: Option<super::Site>,
    /// Where it goes on, while it is not the innermost.
    pub pc: Pc,
    pub is_written: bool,
}

/// Where a state holds a value.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Place {
    Slot(u32),
    Closure,
    /// In the unmade object with this number, at this position among its values.
    Object(u32, u32),
}

/// The open results of the last instruction.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Open {
    None,
    /// So many from this slot on.
    Counted(u32, Node),
    /// The thread's top is at their end.
    AtTop,
}

/// The fuel that is used on the way to here.
#[derive(Clone, Default)]
pub(super) struct Fuel {
    /// What is yet to be taken off the counter.
    pub(super) unpaid: u32,
    /// The last check on each path, with the most that has been used since. Empty if a path has none.
    pub(super) checks: Vec<(Node, u32)>,
}

#[derive(Clone)]
pub struct State {
    pub block: Block,
    pub frames: Vec<Frame>,
    pub open: Open,
    /// It is not merged with other states before this place, so that a method's call is specialised.
    pub apart_until: Option<usize>,
    pub(super) slots: Vec<Slot>,
    /// The objects that have not been allocated, in order of number.
    pub(super) objects: Vec<(u32, Object)>,
    pub(super) memory: Versions,
    pub(super) fuel: Fuel,
    /// The snapshot that a guard may exit to, unless there has been an effect since.
    pub(super) snapshot: Option<usize>,
}

impl State {
    pub(super) fn at_entry() -> State {
        State {
            block: Graph::ENTRY,
            frames: Vec::new(),
            open: Open::None,
            apart_until: None,
            slots: Vec::new(),
            objects: Vec::new(),
            memory: Versions::default(),
            fuel: Fuel::default(),
            snapshot: None,
        }
    }

    pub fn frame(&self) -> &Frame {
        self.frames.last().expect("the unit has a frame")
    }

    /// Every value that it holds, in an order that depends only on which places hold one.
    pub(super) fn values_mut(&mut self) -> impl Iterator<Item = (Place, &mut Value)> {
        let slots =
            (0..).zip(&mut self.slots).filter_map(|(index, slot)| match &mut slot.content {
                Content::Clean(value) | Content::Dirty(value) => Some((Place::Slot(index), value)),
                _ => None,
            });
        let closures = self
            .frames
            .iter_mut()
            .filter_map(|frame| Some((Place::Closure, frame.closure.as_mut()?)));
        let fields = self.objects.iter_mut().flat_map(|(number, object)| {
            (0..)
                .zip(object.values_mut())
                .map(|(index, value)| (Place::Object(*number, index), value))
        });
        slots.chain(closures).chain(fields)
    }

    pub(super) fn slot(&mut self, index: u32) -> &mut Slot {
        if self.slots.len() <= index as usize {
            self.slots.resize(index as usize + 1, Slot::default());
        }
        &mut self.slots[index as usize]
    }
}

/// How many bytes from the unit's base a slot is.
pub fn slot_offset(slot: u32) -> i32 {
    slot as i32 * layout::VALUE_BYTES
}

impl Builder<'_, '_> {
    /// The slot of a register of the innermost frame.
    pub fn slot_of(&self, register: Reg) -> u32 {
        self.state.frame().base + u32::from(register.0)
    }

    pub fn slot_address(&mut self, slot: u32) -> Node {
        self.offset(self.base, slot_offset(slot).into())
    }

    pub fn frame_address(&mut self, index: usize) -> Node {
        self.offset(self.frame, index as i64 * i64::from(layout::FRAME_BYTES))
    }

    pub fn register(&mut self, register: Reg) -> Value {
        self.get(self.slot_of(register))
    }

    pub fn operand(&mut self, operand: Operand) -> Value {
        match operand {
            Operand::Reg(register) => self.register(register),
            Operand::Const(index) => self.constant(self.proto().constant(index)),
        }
    }

    pub fn get(&mut self, slot: u32) -> Value {
        let Slot { content, is_shared, .. } = *self.state.slot(slot);
        let types = match content {
            Content::Clean(value) | Content::Dirty(value) => return value,
            _ if is_shared && self.may_change(slot) => {
                return self.load_value(
                    Area::Variables(Variable::Slot(slot)),
                    self.base,
                    slot_offset(slot),
                );
            }
            Content::Stored(types) => types,
            Content::Dead => Types::ANY,
        };
        let value = self.load_value_afresh(self.base, slot_offset(slot), types);
        self.state.slot(slot).content = Content::Clean(value);
        value
    }

    pub fn set(&mut self, slot: u32, value: Value) {
        self.set_content(slot, Content::Dirty(value));
    }

    /// Says that something else has written a value to the slot's memory.
    pub fn set_stored(&mut self, slot: u32, types: Types) {
        self.set_content(slot, Content::Stored(types));
    }

    fn set_content(&mut self, slot: u32, content: Content) {
        self.slots_needed = self.slots_needed.max(slot + 1);
        self.state.slot(slot).content = content;
        self.loops.iter_mut().for_each(|open| open.note_slot(slot));
    }

    /// Forgets the slots from `first` up, which have no upvalues.
    pub fn drop_slots(&mut self, first: u32) {
        self.state.slots.truncate(first as usize);
    }

    /// Whether the variable in a slot can be changed through an upvalue.
    pub(super) fn may_change(&self, slot: u32) -> bool {
        let owner = self.state.frames.iter().rev().find(|frame| frame.base <= slot);
        let function =
            owner.and_then(|it| Some((it.base, self.hints.functions.get(&it.proto?.known())?)));
        !self.vm.trusts_upvalues()
            || function.is_none_or(|(base, function)| {
                function.captures.changing.has((slot - base) as usize)
            })
    }

    /// Says which registers of the innermost frame may have upvalues, where all are in memory.
    pub fn assume_shared_at(&mut self, pc: Pc) {
        let (function, base) =
            (std::rc::Rc::clone(&self.activation().function), self.state.frame().base);
        for register in 0..u32::from(function.portable.frame_size) {
            let is_shared = function.captures.open_at(pc).has(register as usize);
            let is_variable = is_shared && self.may_change(base + register);
            let slot = self.state.slot(base + register);
            (slot.is_shared, slot.is_variable) = (is_shared, is_variable);
            if is_variable {
                slot.content = Content::Stored(Types::ANY);
            }
        }
    }

    /// Brings the memory of one slot up to date. Its value must have been made.
    pub(super) fn write_slot(&mut self, slot: u32) {
        let Slot { content, is_shared, is_variable: was_variable, .. } = *self.state.slot(slot);
        let is_variable = is_shared && self.may_change(slot);
        if is_variable && !was_variable && matches!(content, Content::Stored(_)) {
            self.changes(&[Area::Variables(Variable::Slot(slot))]);
            let slot = self.state.slot(slot);
            (slot.content, slot.is_variable) = (Content::Stored(Types::ANY), true);
        }
        let (Content::Dirty(value) | Content::Clean(value)) = content else { return };
        if is_variable && content == Content::Dirty(value) {
            let area = Area::Variables(Variable::Slot(slot));
            let old =
                self.remembered_type(area, self.base, slot_offset(slot)).filter(|_| was_variable);
            self.store_value(area, (self.base, slot_offset(slot)), value, old, None);
        } else if is_variable {
            self.changes(&[Area::Variables(Variable::Slot(slot))]);
        } else if content == Content::Dirty(value) {
            self.write_value(self.base, slot_offset(slot), value);
            self.state.snapshot = None;
        }
        self.state.slot(slot).is_variable = is_variable;
        self.state.slot(slot).content =
            if is_variable { Content::Stored(Types::ANY) } else { Content::Clean(value) };
    }

    /// The type in a slot of memory, if that is known with no load.
    pub fn remembered_type(&mut self, area: Area, address: Node, offset: i32) -> Option<Tag> {
        let old = self.load_value(area, address, offset);
        self.peek_types(old).only()
    }

    /// Brings the memory of these slots up to date.
    pub fn write_slots(&mut self, slots: std::ops::Range<u32>) {
        let slots = slots.start..slots.end.min(self.state.slots.len() as u32);
        let dirty = |slot: u32| {
            if let Content::Dirty(value) = self.state.slots[slot as usize].content {
                Some(value)
            } else {
                None
            }
        };
        self.make_all(&mut slots.clone().filter_map(dirty).collect::<Vec<_>>());
        slots.for_each(|slot| self.write_slot(slot));
    }

    /// Brings the slots that have upvalues up to date. The state must be that before `pc`.
    pub fn write_shared_slots(&mut self, pc: Pc) {
        let is_behind = |builder: &Self, slot: u32| match builder.state.slots[slot as usize] {
            Slot { is_shared: true, content: Content::Dirty(_), .. } => true,
            Slot { is_shared: true, content: Content::Clean(_), .. }
            | Slot { is_shared: true, is_variable: false, content: Content::Stored(_), .. } => {
                builder.may_change(slot)
            }
            _ => false,
        };
        // Making one slot's value can give another an upvalue.
        while let Some(slot) =
            (0..self.state.slots.len() as u32).find(|&slot| is_behind(self, slot))
        {
            if matches!(self.state.slots[slot as usize].content, Content::Dirty(it) if self.unmade(it).is_some())
            {
                self.snapshot_at(pc);
            }
            self.write_slots(slot..slot + 1);
        }
    }

    /// Makes the thread's slots and the records of its frames what the interpreter would have.
    /// The records of `pcall`s, and the frames' positions, are left to each call.
    pub fn write_frames(&mut self) {
        self.make_everything();
        self.write_slots(0..u32::MAX);
        self.pay_fuel();
        for index in 0..self.state.frames.len() {
            let frame = self.state.frames[index];
            if !frame.is_written {
                self.write_record(index, frame);
                self.state.frames[index].is_written = true;
                if frame.special_call.is_some() {
                    self.clear_dead_registers(index - 1);
                }
            }
        }
    }

    /// Clears the registers that nothing reads, in a frame that is to wait for a metamethod. The
    /// collector sees them all then, and they may hold what the interpreter would have overwritten.
    pub fn clear_dead_registers(&mut self, index: usize) {
        let nil = self.nil();
        for slot in self.dead_registers(index) {
            self.state.snapshot = None;
            self.write_value(self.base, slot_offset(slot), nil);
        }
    }

    /// The slots of a frame whose values have been forgotten.
    pub(super) fn dead_registers(&mut self, index: usize) -> Vec<u32> {
        let Frame { proto: Some(proto), base, .. } = self.state.frames[index] else {
            return Vec::new();
        };
        let function = self.function(proto);
        let is_dead = |&slot: &u32| {
            let known = self.state.slots.get(slot as usize);
            known.is_none_or(|it| it.content == Content::Dead && !it.is_shared)
                && !function.closables.has((slot - base) as usize)
        };
        (base..base + u32::from(function.portable.frame_size)).filter(is_dead).collect()
    }

    /// Writes the record of a frame, but for its position.
    pub fn write_record(&mut self, index: usize, frame: Frame) {
        let record = index as i32 * layout::FRAME_BYTES;
        self.frames_needed = self.frames_needed.max(index as u32);
        let function =
            frame.closure.map_or_else(|| self.word(layout::pcall_address() as i64), |it| it.bits);
        self.effect(
            Op::Store(Width::Word, record + layout::FRAME_FUNCTION),
            &[self.frame, function],
        );
        let info = if index == 0 {
            let info = self.load_afresh(Width::Word, self.frame, layout::FRAME_INFO);
            self.with(Op::Or, info, layout::TAIL_CALL_INFO as i64)
        } else {
            let base = self.slot_address(frame.base);
            self.act(Op::Store(Width::Word, record + layout::FRAME_BASE), &[self.frame, base]);
            self.word(frame.info as i64)
        };
        self.act(Op::Store(Width::Word, record + layout::FRAME_INFO), &[self.frame, info]);
    }

    /// Forgets whatever a call may have changed, and the nodes that memory has a copy of. So no
    /// node lives across a call, where the collector could not see it.
    pub fn forget_after_call(&mut self) {
        self.forget_copies();
        self.changes_everything();
        self.state.fuel.checks.clear();
        self.state.snapshot = None;
        self.graph.nests = true;
        let frequency = self.frequency(self.pc())
            * if self.graph[self.state.block].is_cold { 0.01 } else { 1.0 };
        self.loops.iter_mut().for_each(|open| open.call_frequency += frequency);
    }

    /// Keeps only the constants and the types of what is in slots and frames, which are all written.
    pub(super) fn forget_copies(&mut self) {
        for index in 0..self.state.slots.len() {
            if let Content::Clean(value) = self.state.slots[index].content {
                self.state.slots[index].content = match self.known(value) {
                    Some(known) => Content::Clean(self.constant(known)),
                    None => Content::Stored(self.peek_types(value)),
                };
            }
        }
        for index in 0..self.state.frames.len() {
            let known = self.state.frames[index].closure.and_then(|closure| self.known(closure));
            self.state.frames[index].closure = known.map(|known| self.constant(known));
        }
    }

    /// The closure of a Lua frame.
    pub fn closure_of(&mut self, index: usize) -> Value {
        self.state.frames[index].closure.unwrap_or_else(|| {
            let offset = index as i32 * layout::FRAME_BYTES + layout::FRAME_FUNCTION;
            let closure = self.load(Area::Fixed, Width::Word, self.frame, offset);
            self.typed(Tag::Closure, closure)
        })
    }

    /// Uses fuel where the interpreter would look whether there is any left. The check for it is made
    /// earlier, together with others, and leaves the last few units to the interpreter.
    pub fn use_fuel(&mut self, units: u32) {
        if units == 0 {
            return;
        }
        if self.state.fuel.checks.is_empty() {
            self.check_fuel();
        }
        self.state.fuel.unpaid += units;
        for (check, used) in &mut self.state.fuel.checks {
            *used += units;
            if let Op::CheckFuel(needed, _) = &mut self.graph[*check].op {
                *needed = (*needed).max(*used);
            }
        }
    }

    /// Exits if the slice has ended, or will before the next check.
    pub fn check_fuel(&mut self) -> Node {
        let (exit, unpaid) = (self.exit(ExitKind::Planned), self.state.fuel.unpaid);
        let check = self.act(Op::CheckFuel(unpaid, exit), &[]);
        self.state.fuel.checks = vec![(check, unpaid)];
        check
    }

    /// Brings the counter up to date.
    pub fn pay_fuel(&mut self) {
        if let units @ 1.. = std::mem::take(&mut self.state.fuel.unpaid) {
            self.effect(Op::UseFuel(units), &[]);
        }
    }

    /// Calls a helper that may use fuel.
    pub fn run_helper(&mut self, helper: ciranda_vm::tier::Helper, inputs: &[Node]) -> Node {
        self.pay_fuel();
        self.state.fuel.checks.clear();
        self.effect(Op::Run(helper), inputs)
    }
}
