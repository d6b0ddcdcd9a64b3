//! Assignments.
//!
//! Tables and keys are evaluated from left to right, then the values. The stores go from right to
//! left, as in the reference. A copy is made only where a store could spoil a later one.

use ciranda_bytecode::{Const, Instruction, Operand, Reg, UpvalueIndex};

use super::Generator;
use crate::tree::{Expr, ExprId, ExprKind, Position};

/// How many nodes are searched to prove that a local can be assigned ahead of its turn.
const MAX_SEARCHED_NODES: usize = 64;

/// A target whose table and key have been evaluated.
#[derive(Clone, Copy)]
enum Place {
    Local(Reg),
    Upvalue(UpvalueIndex),
    UpvalueField(UpvalueIndex, Const),
    Index(Reg, Operand),
}

/// One part of a multiple assignment.
#[derive(Clone, Copy)]
pub struct Store {
    target: ExprId,
    place: Place,
    /// What is left to store.
    value: Option<Operand>,
}

impl Generator<'_, '_> {
    pub(super) fn assignment(&mut self, targets: ExprId, values: ExprId, end: Position) {
        if self.expr(targets).next.is_none() && self.expr(values).next.is_none() {
            let place = self.place(targets);
            return self.assign(place, values, end.line);
        }
        self.work.stores.clear();
        for target in self.tree.list(Some(targets)) {
            let place = self.place(target);
            self.protect_earlier_places(place, self.expr(target).used);
            self.work.stores.push(Store { target, place, value: None });
        }
        let count = self.work.stores.len();
        if self.tree.list(Some(values)).count() == count {
            self.evaluate_in_pairs(values, end);
        } else {
            let first = self.free;
            self.push_exactly(Some(values), count as u8, end);
            for (store, register) in self.work.stores.iter_mut().zip(first..self.free) {
                store.value = Some(Operand::Reg(Reg(register)));
            }
        }
        while let Some(Store { place, value, .. }) = self.work.stores.pop() {
            if let Some(value) = value {
                self.store(place, value, end);
            }
        }
    }

    fn place(&mut self, target: ExprId) -> Place {
        match self.expr(target).kind {
            ExprKind::Local(register) => Place::Local(register),
            ExprKind::Upvalue(upvalue) => Place::Upvalue(upvalue),
            ExprKind::Index { table, key } => Place::Index(self.register(table), self.operand(key)),
            ExprKind::IndexUpvalue { upvalue, key } => match self.string_constant(key) {
                Some(key) => Place::UpvalueField(upvalue, key),
                None => {
                    let operand = self.operand(key);
                    Place::Index(self.push_upvalue(upvalue, self.expr(key).used), operand)
                }
            },
            _ => unreachable!("the parser checks targets"),
        }
    }

    /// Evaluates `value` and stores it at once.
    fn assign(&mut self, place: Place, value: ExprId, line: u32) {
        let operand = match place {
            Place::Local(dst) => return self.compute(value, dst),
            Place::Upvalue(_) => Operand::Reg(self.register(value)),
            _ => self.operand(value),
        };
        self.store(place, operand, Position { line, ..self.expr(value).used });
    }

    fn store(&mut self, place: Place, value: Operand, end: Position) {
        let instruction = match (place, value) {
            (Place::Local(dst), Operand::Reg(src)) => Instruction::Move { dst, src },
            (Place::Local(dst), Operand::Const(value)) => Instruction::LoadConst { dst, value },
            (Place::Upvalue(upvalue), Operand::Reg(src)) => {
                Instruction::SetUpvalue { upvalue, src }
            }
            (Place::Upvalue(upvalue), Operand::Const(value)) => {
                let src = self.reserve(1, end);
                self.free = src.0;
                self.emit(Instruction::LoadConst { dst: src, value }, end.line);
                Instruction::SetUpvalue { upvalue, src }
            }
            (Place::UpvalueField(upvalue, key), _) => {
                Instruction::SetUpvalueField { upvalue, key, value }
            }
            (Place::Index(table, key), _) => Instruction::SetIndex { table, key, value },
        };
        self.emit(instruction, end.line);
    }

    /// In `t[i], i = ...` the store to `i` comes first, so `t[i]` must use a copy of the old `i`.
    fn protect_earlier_places(&mut self, assigned: Place, position: Position) {
        let copy = Reg(self.free);
        let mut is_needed = false;
        for store in &mut self.work.stores {
            match (assigned, &mut store.place) {
                (Place::Local(local), Place::Index(table, key)) => {
                    if *table == local {
                        (*table, is_needed) = (copy, true);
                    }
                    if *key == Operand::Reg(local) {
                        (*key, is_needed) = (Operand::Reg(copy), true);
                    }
                }
                (Place::Upvalue(upvalue), &mut Place::UpvalueField(table, key))
                    if table == upvalue =>
                {
                    (store.place, is_needed) = (Place::Index(copy, Operand::Const(key)), true);
                }
                _ => {}
            }
        }
        match assigned {
            Place::Local(src) if is_needed => {
                self.reserve(1, position);
                self.emit(Instruction::Move { dst: copy, src }, position.line);
            }
            Place::Upvalue(upvalue) if is_needed => {
                self.push_upvalue(upvalue, position);
            }
            _ => {}
        }
    }

    /// Evaluates one value for each target, and does those stores that need not wait.
    fn evaluate_in_pairs(&mut self, values: ExprId, end: Position) {
        let last_value = self.tree.list(Some(values)).last().unwrap_or(values);
        for (index, value) in self.tree.list(Some(values)).enumerate() {
            let place = self.work.stores[index].place;
            // Over several lines, a line hook would notice a load that is left out.
            let may_skip_copy = self.expr(value).used.line == end.line;
            if value == last_value
                || (may_skip_copy && self.can_store_early(index, value, last_value))
            {
                let free = self.free;
                self.assign(place, value, end.line);
                self.free = free;
            } else if may_skip_copy && self.is_stable(index, value) {
                self.work.stores[index].value = Some(self.operand(value));
            } else {
                self.work.stores[index].value = Some(Operand::Reg(self.push(value)));
            }
        }
    }

    /// Whether target `index` is a local that nothing in the rest of the statement can see.
    fn can_store_early(&self, index: usize, value: ExprId, last_value: ExprId) -> bool {
        let stores = &self.work.stores;
        let Store { target, place: Place::Local(local), .. } = stores[index] else { return false };
        let avoids_local = |nodes: &[Expr]| {
            nodes.len() <= MAX_SEARCHED_NODES
                && !nodes
                    .iter()
                    .any(|node| matches!(node.kind, ExprKind::Local(other) if other == local))
        };
        !self.local_in(local).is_captured
            && avoids_local(self.tree.nodes_between(target, stores[stores.len() - 1].target))
            && avoids_local(self.tree.nodes_between(value, last_value))
    }

    /// Whether `value` is a constant, or a local that cannot change before store `index` is done.
    fn is_stable(&self, index: usize, value: ExprId) -> bool {
        match self.expr(value).kind {
            ExprKind::Literal(_) => true,
            ExprKind::Local(local) => {
                let assigns_local =
                    |store: &Store| matches!(store.place, Place::Local(other) if other == local);
                !self.local_in(local).is_captured
                    && !self.work.stores[index + 1..].iter().any(assigns_local)
            }
            _ => false,
        }
    }
}
