//! Giving values registers as the code is written. The one that is needed last gives way.
//!
//! 1. A live value is in a register, or in its slot of the native frame, or both.
//! 2. A node gets its inputs, then its exit, and only then a register for its result. The registers
//!    of its inputs are pinned, so that getting one never moves another.

use smallvec::SmallVec;

use super::liveness::DEAD;
use super::values::{Form, fixed};
use super::{FIRST_SLOT, Lowering};
use crate::ir::{Block, Ending, Graph, Kind, Node, Width};
use crate::machine::{Machine, Operand, Reg, RegSet};

/// Where one value is.
#[derive(Clone, Default)]
struct Home {
    register: Option<Reg>,
    slot: Option<u16>,
    /// The blocks from which on its slot is known to have it.
    stored_in: SmallVec<[Block; 2]>,
    /// The last block in which it is live.
    last_block: Option<Block>,
    /// A parameter that it is passed for, whose register it had better take.
    parameter: Option<Node>,
    /// For a parameter, the register that it has at the start of its block.
    first_register: Option<Reg>,
}

pub struct Registers {
    holders: [Option<Node>; Reg::COUNT],
    held: RegSet,
    pinned: RegSet,
    homes: Vec<Home>,
    /// For each slot, the last block in which a value needs it.
    slots: Vec<Block>,
}

impl Registers {
    pub fn new(graph: &Graph, liveness: &super::Liveness) -> Registers {
        let mut homes = vec![Home::default(); graph.nodes.len()];
        for block in graph.block_ids() {
            for &(value, _) in liveness.live_in(block) {
                homes[value.index()].last_block = Some(block);
            }
            if let Ending::Jump(target, values) = &graph[block].ending {
                for (value, &parameter) in values.iter().zip(&graph[*target].phis) {
                    homes[value.index()].parameter = Some(parameter);
                }
            }
        }
        let (held, pinned) = (RegSet::NONE, RegSet::NONE);
        Registers { holders: [None; Reg::COUNT], held, pinned, homes, slots: Vec::new() }
    }

    pub fn of(&self, value: Node) -> Option<Reg> {
        self.homes[value.index()].register
    }

    /// The values that are in registers.
    pub fn contents(&self) -> impl Iterator<Item = (Reg, Node)> {
        self.held.filter_map(|register| Some((register, self.holders[usize::from(register.0)]?)))
    }

    /// How many words the native frame needs.
    pub fn frame_words(&self) -> usize {
        usize::from(FIRST_SLOT) + self.slots.len()
    }

    pub fn assign(&mut self, value: Node, register: Reg) {
        debug_assert!(!self.held.has(register) && self.of(value).is_none());
        self.holders[usize::from(register.0)] = Some(value);
        self.homes[value.index()].register = Some(register);
        self.held = self.held | register;
    }

    pub fn release(&mut self, value: Node) {
        if let Some(register) = self.homes[value.index()].register.take() {
            self.held = self.held - register;
        }
    }

    pub fn release_all(&mut self) {
        while let Some((_, value)) = { self.contents().next() } {
            self.release(value);
        }
        self.unpin();
    }

    pub fn pin(&mut self, register: Reg) -> Reg {
        self.pinned = self.pinned | register;
        register
    }

    pub fn unpin(&mut self) {
        self.pinned = RegSet::NONE;
    }

    pub fn note_first_register(&mut self, parameter: Node, register: Reg) {
        self.homes[parameter.index()].first_register = Some(register);
    }

    /// The register that a value had better be in, to be passed on with no copy.
    pub fn wanted_by(&self, mut value: Node) -> Option<Reg> {
        // A value often passes through a few merges on its way to the start of a loop.
        (0..4).find_map(|_| {
            value = self.homes[value.index()].parameter?;
            self.homes[value.index()].first_register
        })
    }
}

impl<M: Machine> Lowering<'_, M> {
    pub(super) fn is_float(&self, value: Node) -> bool {
        self.graph[value].kind == Kind::Float
    }

    pub(super) fn free(&self) -> RegSet {
        M::ALLOCATABLE - self.registers.held
    }

    /// The word of the native frame that belongs to a value.
    pub(super) fn slot(&mut self, value: Node) -> u16 {
        let Registers { homes, slots, .. } = &mut self.registers;
        let (home, first) = (&mut homes[value.index()], self.graph[value].block);
        *home.slot.get_or_insert_with(|| {
            let index = slots.iter().position(|&last| last < first).unwrap_or(slots.len());
            slots.resize(slots.len().max(index + 1), first);
            slots[index] = home.last_block.unwrap_or(first);
            FIRST_SLOT + index as u16
        })
    }

    /// Whether the slot of a live value has it.
    pub(super) fn is_stored(&self, value: Node) -> bool {
        let home = &self.registers.homes[value.index()];
        home.register.is_none()
            || home.stored_in.iter().any(|&block| self.flow.dominates(block, self.block))
    }

    /// Makes sure that the slot of a live value has it.
    pub(super) fn store(&mut self, value: Node) {
        if let Some(register) = self.registers.of(value).filter(|_| !self.is_stored(value)) {
            let slot = M::frame_word(self.slot(value));
            self.machine.store(Width::Word, Operand::Reg(register), slot);
            self.registers.homes[value.index()].stored_in.push(self.block);
        }
    }

    /// Where a live value is.
    pub(super) fn place(&mut self, value: Node) -> Operand {
        match self.registers.of(value) {
            Some(register) => Operand::Reg(self.registers.pin(register)),
            None => Operand::Memory(M::frame_word(self.slot(value))),
        }
    }

    /// One of `allowed` that is free, or that the value that is needed last gives up.
    fn take(&mut self, allowed: RegSet) -> Reg {
        let free = self.free() & allowed;
        if let Some(register) = (free - M::KEPT).first().or(free.first()) {
            return register;
        }
        let held = self.registers.contents().filter(|it| allowed.has(it.0));
        let (register, value) = held
            .max_by_key(|it| self.liveness.time(it.1))
            .expect("no node has as many inputs as there are registers");
        self.store(value);
        self.registers.release(value);
        register
    }

    /// A register for the node that is being lowered alone.
    pub(super) fn temporary(&mut self, is_float: bool) -> Reg {
        let register = self.take(M::ALLOCATABLE.of_kind(is_float) - self.registers.pinned);
        self.registers.pin(register)
    }

    /// A register of this kind that has an input's bits.
    pub(super) fn input(&mut self, node: Node, is_float: bool) -> Reg {
        let source = match Form::of(self.graph, node) {
            Form::Constant(bits) => Operand::Constant(bits),
            Form::Fixed { is_frame, offset: 0 } => Operand::Reg(fixed::<M>(is_frame, 0).base),
            Form::Fixed { is_frame, offset } => {
                let register = self.temporary(false);
                self.machine.set_address(register, fixed::<M>(is_frame, offset));
                Operand::Reg(register)
            }
            Form::Flag => Operand::Reg(self.flag_as_word(node)),
            Form::Value => self.place(node),
        };
        match source {
            Operand::Reg(register) if register.is_float() == is_float => register,
            _ => {
                let register = self.temporary(is_float);
                self.machine.set(register, source);
                if matches!(source, Operand::Memory(_)) && self.is_float(node) == is_float {
                    self.registers.assign(node, register);
                    self.registers.homes[node.index()].stored_in.push(self.block);
                }
                register
            }
        }
    }

    pub(super) fn word(&mut self, node: Node) -> Reg {
        self.input(node, false)
    }

    /// As [`Lowering::input`], for an instruction that can take a constant or memory.
    pub(super) fn operand(&mut self, node: Node, is_float: bool) -> Operand {
        let has_room = (self.free().of_kind(is_float) - self.registers.pinned).size() > 1;
        match Form::of(self.graph, node) {
            Form::Constant(bits) => Operand::Constant(bits),
            Form::Value if self.registers.of(node).is_none() && !has_room => self.place(node),
            _ => Operand::Reg(self.input(node, is_float)),
        }
    }

    /// Frees the registers of the values that the node is the last to need.
    pub(super) fn finish_inputs(&mut self) {
        while let Some(value) = self.liveness.advance(self.position) {
            if self.liveness.time(value) == DEAD {
                self.registers.release(value);
            }
        }
    }

    /// A register for a node's result. It may be that of an input, and of `first` if it can be.
    pub(super) fn result(&mut self, node: Node, first: Option<Reg>) -> Reg {
        self.finish_inputs();
        let kind = M::ALLOCATABLE.of_kind(self.is_float(node));
        let (free, pinned) = (self.free() & kind, self.registers.pinned);
        let first = first.filter(|&it| free.has(it));
        let wanted = self.registers.wanted_by(node).filter(|&it| (free - pinned).has(it));
        let unused = (free - pinned).first().map(|_| kind - pinned);
        let register = wanted.or(first).unwrap_or_else(|| self.take(unused.unwrap_or(kind)));
        self.define(node, register);
        register
    }

    /// Says that a free register has a node's result.
    pub(super) fn define(&mut self, node: Node, register: Reg) {
        self.finish_inputs();
        if self.liveness.time(node) != DEAD {
            self.registers.assign(node, register);
        }
    }

    /// Gets the values that outlive the node out of registers that it overwrites. Its inputs can
    /// still be read where they were.
    pub(super) fn vacate(&mut self, overwritten: RegSet) {
        self.finish_inputs();
        let mut values: SmallVec<[Node; 16]> =
            self.registers.contents().filter(|it| overwritten.has(it.0)).map(|it| it.1).collect();
        values.sort_unstable_by_key(|&value| self.liveness.time(value));
        for value in values {
            let safe = self.free().of_kind(self.is_float(value)) - overwritten;
            let target = (safe - self.registers.pinned).first();
            match target.zip(self.registers.of(value)) {
                Some((target, source)) => self.machine.copy(target, source),
                None => self.store(value),
            }
            self.registers.release(value);
            target.into_iter().for_each(|target| self.registers.assign(value, target));
        }
    }
}
