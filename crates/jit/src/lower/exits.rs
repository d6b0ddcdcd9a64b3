//! The places where code may exit. None has code for its values: a table says where they are.

use ciranda_vm::tier::Location;

use super::jumps::Source;
use super::{Lowering, StubKind, stubs};
use crate::ir::ExitId;
use crate::machine::{Label, Machine, Operand, Reg};

/// A location from this number on is an index into the constants.
const FIRST_CONSTANT: u16 = 1 << 15;

/// For each point from which a unit may exit, its exit and where that finds its words.
#[derive(Default)]
pub struct ExitPoints {
    /// The number of each one's exit, and the index of its first location.
    points: Vec<(u16, u32)>,
    locations: Vec<u16>,
    constants: Vec<i64>,
}

impl ExitPoints {
    pub fn exit(&self, point: u16) -> usize {
        self.points[usize::from(point)].0.into()
    }

    pub fn location(&self, point: u16, index: u16) -> Location {
        match self.locations[self.points[usize::from(point)].1 as usize + usize::from(index)] {
            word @ ..FIRST_CONSTANT => Location::Saved(word),
            other => Location::Constant(self.constants[usize::from(other - FIRST_CONSTANT)] as u64),
        }
    }

    pub fn bytes(&self) -> usize {
        size_of_val(&*self.points) + size_of_val(&*self.locations) + size_of_val(&*self.constants)
    }
}

/// The exits of a unit that is being lowered.
#[derive(Default)]
pub(super) struct Exits {
    pub(super) table: ExitPoints,
    /// The exits that have been used, in the order of their numbers.
    pub(super) used: Vec<ExitId>,
    /// By exit of the graph, its last point.
    last_points: Vec<Option<u16>>,
    /// By point.
    labels: Vec<Label>,
    unwinding: Vec<(Reg, Label)>,
}

impl<M: Machine> Lowering<'_, M> {
    /// Where to jump to take an exit, as long as no value moves.
    pub(super) fn exit(&mut self, exit: ExitId) -> Label {
        let first = self.exits.table.locations.len();
        for &saved in &self.graph[exit].snapshot.saved {
            let value = self.graph.resolve(saved);
            let location = match (self.graph.constant(value), self.registers.of(value)) {
                (Some(word), _) => {
                    let constants = &mut self.exits.table.constants;
                    let known = constants.iter().position(|&it| it == word);
                    constants.extend(known.is_none().then_some(word));
                    FIRST_CONSTANT + known.unwrap_or(constants.len() - 1) as u16
                }
                (_, Some(register)) => stubs::saved_register::<M>(register),
                (_, None) => stubs::saved_slot::<M>(self.slot(value)),
            };
            self.exits.table.locations.push(location);
        }

        let Exits { table, used, last_points, labels, .. } = &mut self.exits;
        last_points.resize(self.graph.exits.len(), None);
        let last = last_points[exit.0 as usize].map(usize::from);
        if let Some(last) = last
            && table.locations[table.points[last].1 as usize..]
                .starts_with(&table.locations[first..])
        {
            table.locations.truncate(first);
            return labels[last];
        }
        used.extend(last.is_none().then_some(exit));
        let number = last.map_or(used.len() as u16 - 1, |last| table.points[last].0);
        last_points[exit.0 as usize] = Some(labels.len() as u16);
        table.points.push((number, first as u32));
        *labels.push_mut(self.machine.code().label())
    }

    /// Where to jump to return the status in a register.
    pub(super) fn unwinding(&mut self, status: Reg) -> Label {
        let known = self.exits.unwinding.iter().find(|it| it.0 == status).copied();
        known
            .unwrap_or_else(|| {
                *self.exits.unwinding.push_mut((status, self.machine.code().label()))
            })
            .1
    }

    pub(super) fn lower_exits(&mut self) {
        let leave = self.label();
        for (point, label) in (0..).zip(std::mem::take(&mut self.exits.labels)) {
            self.bind(label);
            self.machine.constant(M::SCRATCH, point);
            self.machine.jump(leave);
        }
        self.bind(leave);
        let arguments =
            [Operand::Reg(M::SCRATCH), Operand::Constant(self.surroundings.unit.into())];
        self.call_stub(StubKind::Exit, &arguments.map(Source::Operand));
        self.return_result();
        for (status, label) in std::mem::take(&mut self.exits.unwinding) {
            self.bind(label);
            self.machine.copy(M::RESULTS[0], status);
            self.return_result();
        }
    }
}
