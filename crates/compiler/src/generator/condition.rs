//! Expressions as jumps: conditions, and `and` and `or` as values.

use ciranda_bytecode::{Instruction, Operand, Reg, UnaryOp};

use super::Generator;
use super::code::{Jumps, UNKNOWN};
use crate::tree::{Comparison, ExprId, ExprKind, Literal};

/// When to jump on a value. Otherwise control falls through.
#[derive(Clone, Copy)]
pub struct Test {
    /// The truth on which to jump.
    when: bool,
    /// Where the value must be if the jump is taken. A `JumpCompare` leaves that to its target.
    keep: Option<Reg>,
}

/// An `and` or `or` whose left operand is being generated.
#[derive(Clone, Copy)]
pub struct Branch {
    stops_on: bool,
    rhs: ExprId,
    test: Test,
}

impl Generator<'_, '_> {
    /// Jumps if the truth of the expression is `when`.
    pub(super) fn jump_when(&mut self, id: ExprId, when: bool) -> Jumps {
        self.branch(id, Test { when, keep: None })
    }

    pub(super) fn logical_value(&mut self, id: ExprId, dst: Reg) {
        let ExprKind::Logical { stops_on, lhs, rhs } = self.expr(id).kind else { return };
        let exits = self.branch(lhs, Test { when: stops_on, keep: Some(dst) });
        self.compute(rhs, dst);
        self.land_values(id, exits, stops_on, dst);
    }

    /// Lands the early exits of `id`. Those that come from a comparison still need their `truth`.
    fn land_values(&mut self, id: ExprId, exits: Jumps, truth: bool, dst: Reg) {
        let line = self.expr(id).used.line;
        let (comparisons, mut done) = self.work.code.split_comparisons(exits);
        if !comparisons.is_empty() {
            let skip = self.work.code.jump(line);
            done = self.work.code.join(done, skip);
            self.work.code.land(comparisons);
            let value = self.constant(Literal::Bool(truth));
            self.emit(Instruction::LoadConst { dst, value }, line);
        }
        self.work.code.land(done);
    }

    fn branch(&mut self, id: ExprId, mut test: Test) -> Jumps {
        let (height, free) = (self.work.branches.len(), self.free);
        let (leaf, line) = self.leftmost_test(id, &mut test);
        let mut jumps = match self.expr(leaf).kind {
            ExprKind::Literal(_) => self.test_literal(leaf, test, line),
            ExprKind::Compare { how, lhs, rhs } => {
                let lhs = self.operand(lhs);
                let rhs = self.operand(rhs);
                self.test_comparison(leaf, how, lhs, rhs, test)
            }
            _ => {
                let value = self.register(leaf);
                self.test_register(value, test, line)
            }
        };
        self.free = free;
        while let Some(outer) = self.next_branch(height) {
            let right = self.branch(outer.rhs, outer.test);
            jumps = self.combine(outer, jumps, right);
        }
        jumps
    }

    /// Stacks the `and`s and `or`s down the left of `id`, and looks through `not`.
    /// Gives the operand that is tested first and the line of that test, and updates `test` for it.
    fn leftmost_test(&mut self, mut id: ExprId, test: &mut Test) -> (ExprId, u32) {
        let mut line = self.expr(id).used.line;
        loop {
            match self.expr(id).kind {
                ExprKind::Logical { stops_on, lhs, rhs } => {
                    self.work.branches.push(Branch { stops_on, rhs, test: *test });
                    *test =
                        Test { when: stops_on, keep: test.keep.filter(|_| stops_on == test.when) };
                    (id, line) = (lhs, self.expr(lhs).used.line);
                }
                ExprKind::Unary { op: UnaryOp::Not, operand } if test.keep.is_none() => {
                    test.when = !test.when;
                    id = operand;
                }
                _ => return (id, line),
            }
        }
    }

    fn next_branch(&mut self, height: usize) -> Option<Branch> {
        if self.work.branches.len() > height && self.proceed() {
            return self.work.branches.pop();
        }
        self.work.branches.truncate(height);
        None
    }

    /// The jumps of `outer`, from those of its operands.
    fn combine(&mut self, outer: Branch, left: Jumps, right: Jumps) -> Jumps {
        if outer.stops_on == outer.test.when {
            return self.work.code.join(left, right);
        }
        self.work.code.land(left);
        right
    }

    fn test_literal(&mut self, id: ExprId, test: Test, line: u32) -> Jumps {
        if !matches!(self.expr(id).kind, ExprKind::Literal(literal) if literal.is_truthy() == test.when)
        {
            return Jumps::NONE;
        }
        if let Some(dst) = test.keep {
            self.compute(id, dst);
        }
        // Other jumps do not pass through this one: a line hook must see the test.
        self.work.code.emit_branch(Instruction::Jump { target: UNKNOWN }, line)
    }

    fn test_comparison(
        &mut self,
        id: ExprId,
        how: Comparison,
        lhs: Operand,
        rhs: Operand,
        test: Test,
    ) -> Jumps {
        let (lhs, rhs) = if how.swapped { (rhs, lhs) } else { (lhs, rhs) };
        let jump = Instruction::JumpCompare {
            op: how.op,
            lhs,
            rhs,
            expect: how.expect == test.when,
            target: UNKNOWN,
        };
        self.work.code.emit_branch(jump, self.tree[id].line)
    }

    fn test_register(&mut self, value: Reg, test: Test, line: u32) -> Jumps {
        let jump_if = |value, expect| Instruction::JumpIf { value, expect, target: UNKNOWN };
        let is_local = test.keep.is_some_and(|dst| dst.0 < self.level());
        let code = &mut self.work.code;
        match test.keep {
            // A local must keep its old value unless the jump is taken.
            Some(dst) if dst != value && is_local => {
                let stay = code.emit_branch(jump_if(value, !test.when), line);
                code.emit(Instruction::Move { dst, src: value }, line);
                let exit = code.jump(line);
                code.land(stay);
                exit
            }
            Some(dst) if dst != value => {
                code.emit(Instruction::Move { dst, src: value }, line);
                code.emit_branch(jump_if(value, test.when), line)
            }
            _ => code.emit_branch(jump_if(value, test.when), line),
        }
    }
}
