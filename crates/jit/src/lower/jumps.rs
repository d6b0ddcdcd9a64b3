//! Jumps, and the copies that put values where the next block expects them.
//!
//! The first jump to a block chooses which values it starts with in registers.

use smallvec::SmallVec;

use super::Lowering;
use super::liveness::{CALL, DEPARTURE};
use super::values::{Form, fixed};
use crate::ir::{Block, Node, Width};
use crate::machine::{Address, Machine, Operand, Reg, RegSet};

/// A loop starts with so many registers of each kind left for the values that it computes.
const SPARE_REGISTERS: u16 = 2;

/// The values that are in registers at the start of a block.
pub type Entry = Vec<(Reg, Node)>;

/// What a move reads.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Source {
    Operand(Operand),
    /// The address itself.
    Fixed(Address),
}

/// Moves to registers or memory, which all read before any writes.
pub(super) type Moves = SmallVec<[(Operand, Source); 8]>;

impl<M: Machine> Lowering<'_, M> {
    pub(super) fn source(&mut self, node: Node) -> Source {
        match Form::of(self.graph, node) {
            Form::Constant(bits) => Source::Operand(Operand::Constant(bits)),
            Form::Fixed { is_frame, offset } => Source::Fixed(fixed::<M>(is_frame, offset)),
            Form::Value => Source::Operand(self.place(node)),
            Form::Flag => unreachable!("a flag is only tested, or added to"),
        }
    }

    /// The moves for the jump that ends this block.
    pub(super) fn moves_to(&mut self, target: Block) -> Moves {
        if self.entries[target.index()].is_none() {
            let entry = match self.flow.is_header(target) {
                true => self.choose_for_loop(target),
                false => self.choose_for_merge(target),
            };
            for &(register, value) in entry.iter().filter(|it| self.graph[it.1].block == target) {
                self.registers.note_first_register(value, register);
            }
            self.arrive(target, entry);
        }
        let mut moves = Moves::new();
        for index in 0..self.liveness.live_in(target).len() {
            let value = self.liveness.live_in(target)[index].0;
            let passed = self.graph.passed_for(self.block, value);
            let entry = self.entries[target.index()].iter().flatten();
            let place = match entry.into_iter().find(|it| it.1 == value) {
                Some(&(register, _)) => Operand::Reg(register),
                None if passed == value && self.is_stored(value) => continue,
                None => Operand::Memory(M::frame_word(self.slot(value))),
            };
            moves.push((place, self.source(passed)));
        }
        moves.retain(|(place, source)| *source != Source::Operand(*place));
        moves
    }

    /// Leaves values where they are, and gives parameters the registers that are left.
    fn choose_for_merge(&mut self, target: Block) -> Entry {
        let mut live = self.liveness.live_in(target).to_vec();
        live.sort_by_key(|&(value, distance)| (self.graph[value].block == target, distance));
        live.retain(|it| self.graph[it.0].block == target || self.registers.of(it.0).is_some());
        self.share_out(live.into_iter().map(|it| (it.0, M::ALLOCATABLE)).collect())
    }

    /// Gives registers to the values that the loop needs first.
    fn choose_for_loop(&mut self, header: Block) -> Entry {
        let mut live = self.liveness.live_in(header).to_vec();
        // Then a value that does not change can give way in the loop for nothing.
        for &(value, _) in live.iter().filter(|it| self.graph[it.0].block != header) {
            self.store(value);
        }
        live.sort_by_key(|&(_, distance)| distance);
        let mut left = [false, true].map(|it| M::ALLOCATABLE.of_kind(it).size() - SPARE_REGISTERS);
        let wanted = live.into_iter().filter_map(|(value, distance)| {
            let left = &mut left[usize::from(self.is_float(value))];
            *left = left.checked_sub(1).filter(|_| distance < DEPARTURE)?;
            Some((value, if distance < CALL { M::ALLOCATABLE } else { M::KEPT }))
        });
        self.share_out(wanted.collect())
    }

    /// Gives each value one of its registers while they last, and that of what is passed if it can.
    fn share_out(&self, mut wanted: Vec<(Node, RegSet)>) -> Entry {
        let (mut entry, mut left) = (Entry::with_capacity(wanted.len()), M::ALLOCATABLE);
        for may_move in [false, true] {
            wanted.retain(|&(value, allowed)| {
                let allowed = (allowed & left).of_kind(self.is_float(value));
                let has = self.registers.of(self.graph.passed_for(self.block, value));
                let register = match may_move {
                    false => has.filter(|&it| allowed.has(it)),
                    true => (self.registers.wanted_by(value).filter(|&it| allowed.has(it)))
                        .or((allowed - M::KEPT).first())
                        .or(allowed.first()),
                };
                entry.extend(register.map(|register| (register, value)));
                left = register.map_or(left, |register| left - register);
                register.is_none()
            });
        }
        entry
    }

    pub(super) fn make_moves(&mut self, mut moves: Moves) {
        moves.retain(|(place, source)| *source != Source::Operand(*place));
        // The scratch register may be that of an argument, and then nothing goes to memory.
        let takes_scratch = moves.iter().any(|it| it.0 == Operand::Reg(M::SCRATCH));
        let spare = Operand::Reg(if takes_scratch { M::FLOAT_SCRATCH } else { M::SCRATCH });
        let reads =
            |source| matches!(source, Source::Operand(Operand::Reg(_) | Operand::Memory(_)));
        let (mut copies, others): (Moves, Moves) = moves.into_iter().partition(|it| reads(it.1));
        while let Some(&(first, _)) = copies.first() {
            let is_read = |place| copies.iter().any(|it| it.1 == Source::Operand(place));
            if let Some(index) = copies.iter().position(|it| !is_read(it.0)) {
                let (place, source) = copies.swap_remove(index);
                self.make_move(place, source);
                continue;
            }
            // The rest go round in circles.
            self.make_move(spare, Source::Operand(first));
            for (_, source) in copies.iter_mut().filter(|it| it.1 == Source::Operand(first)) {
                *source = Source::Operand(spare);
            }
        }
        others.into_iter().for_each(|(place, source)| self.make_move(place, source));
    }

    pub(super) fn make_move(&mut self, place: Operand, source: Source) {
        match (place, source) {
            (Operand::Reg(dst), Source::Operand(src)) => self.machine.set(dst, src),
            (Operand::Reg(dst), Source::Fixed(address)) if !dst.is_float() => {
                self.machine.set_address(dst, address)
            }
            (
                Operand::Memory(to),
                Source::Operand(src @ (Operand::Reg(_) | Operand::Constant(_))),
            ) => self.machine.store(Width::Word, src, to),
            _ => {
                let through =
                    if let Source::Fixed(_) = source { M::SCRATCH } else { M::FLOAT_SCRATCH };
                self.make_move(Operand::Reg(through), source);
                self.make_move(place, Source::Operand(Operand::Reg(through)));
            }
        }
    }
}
