//! Expressions as jumps: conditions, and `and` and `or` as values.

use std::mem;

use ciranda_bytecode::{Instruction, Operand, Reg, UnaryOp};

use super::Generator;
use super::code::{Jumps, UNKNOWN};
use crate::tree::{Comparison, ExprId, ExprKind, Literal};

/// When to jump on a value. Otherwise control falls through.
#[derive(Clone, Copy)]
pub struct Test {
    /// The truth on which to jump.
    when: bool,
    keep: Keep,
}

/// What is needed of a value when the jump on it is taken.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Keep {
    Nothing,
    /// It must be in this register.
    Value(Reg),
    /// It is a boolean that was never in a register, so the jump joins `boolean_exits`.
    Boolean,
}

/// An `and` or `or` whose left operand is being generated.
#[derive(Clone, Copy)]
pub struct Branch {
    stops_on: bool,
    rhs: ExprId,
    test: Test,
}

/// The leftmost operand of a condition, with the state to go back to after it.
struct FirstTest {
    subject: ExprId,
    test: Test,
    line: u32,
    height: u32,
    free: u8,
}

impl Generator<'_, '_> {
    /// Jumps if the truth of the expression is `when`.
    pub(super) fn jump_when(&mut self, id: ExprId, when: bool) -> Jumps {
        self.branch(id, Test { when, keep: Keep::Nothing })
    }

    pub(super) fn logical_value(&mut self, id: ExprId, dst: Reg) {
        let ExprKind::Logical { stops_on, lhs, rhs } = self.expr(id).kind else { return };
        let outer_exits = mem::take(&mut self.boolean_exits);
        let exits = self.branch(lhs, Test { when: stops_on, keep: Keep::Value(dst) });
        self.compute(rhs, dst);
        self.land_values(id, exits, stops_on, dst);
        self.boolean_exits = outer_exits;
    }

    /// Lands the early exits of `id`, and loads `truth` for those that still need it.
    fn land_values(&mut self, id: ExprId, mut done: Jumps, truth: bool, dst: Reg) {
        let line = self.expr(id).used.line;
        if !self.boolean_exits.is_empty() {
            let skip = self.work.code.jump(line);
            done = self.work.code.join(done, skip);
            self.work.code.land(self.boolean_exits);
            let value = self.constant(Literal::Bool(truth));
            self.emit(Instruction::LoadConst { dst, value }, line);
        }
        self.work.code.land(done);
    }

    fn branch(&mut self, id: ExprId, test: Test) -> Jumps {
        let first = self.first_test(id, test);
        let value = match self.expr(first.subject).kind {
            ExprKind::Literal(_) => None,
            ExprKind::Compare { lhs, .. } => Some(self.operand(lhs)),
            _ => Some(Operand::Reg(self.register(first.subject))),
        };
        self.finish_branch(&first, &value)
    }

    /// Stacks the `and`s and `or`s down the left of `id`, and looks through `not`.
    fn first_test(&mut self, mut id: ExprId, mut test: Test) -> FirstTest {
        let height = self.work.branches.len() as u32;
        let mut line = self.expr(id).used.line;
        loop {
            let kind = &self.expr(id).kind;
            let is_boolean =
                matches!(kind, ExprKind::Compare { .. } | ExprKind::Unary { op: UnaryOp::Not, .. });
            if is_boolean && test.keep != Keep::Nothing {
                test.keep = Keep::Boolean;
            }
            match *kind {
                ExprKind::Logical { stops_on, lhs, rhs } => {
                    self.work.branches.push(Branch { stops_on, rhs, test });
                    test = Test {
                        when: stops_on,
                        keep: if stops_on == test.when { test.keep } else { Keep::Nothing },
                    };
                    (id, line) = (lhs, self.expr(lhs).used.line);
                }
                ExprKind::Unary { op: UnaryOp::Not, operand } => {
                    (id, test.when) = (operand, !test.when)
                }
                _ => return FirstTest { subject: id, test, line, height, free: self.free },
            }
        }
    }

    /// Emits the first test, of which `value` has been evaluated, and then the stacked right operands.
    fn finish_branch(&mut self, first: &FirstTest, value: &Option<Operand>) -> Jumps {
        let mut jumps = match (&self.expr(first.subject).kind, *value) {
            (&ExprKind::Compare { how, rhs, .. }, Some(lhs)) => {
                let rhs = self.operand(rhs);
                self.test_comparison(first.subject, how, lhs, rhs, first.test)
            }
            (_, Some(Operand::Reg(value))) => self.test_register(value, first.test, first.line),
            _ => self.test_literal(first.subject, first.test, first.line),
        };
        if first.test.keep == Keep::Boolean {
            self.boolean_exits = self.work.code.join(self.boolean_exits, mem::take(&mut jumps));
        }
        self.free = first.free;
        while let Some(outer) = self.next_branch(first.height as usize) {
            let right = self.branch(outer.rhs, outer.test);
            jumps = self.combine(outer, jumps, right);
        }
        jumps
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
        if let Keep::Value(dst) = test.keep {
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
        let level = self.level();
        let code = &mut self.work.code;
        match test.keep {
            // A local must keep its old value unless the jump is taken.
            Keep::Value(dst) if dst != value && dst.0 < level => {
                let stay = code.emit_branch(jump_if(value, !test.when), line);
                code.emit(Instruction::Move { dst, src: value }, line);
                let exit = code.jump(line);
                code.land(stay);
                exit
            }
            Keep::Value(dst) if dst != value => {
                code.emit(Instruction::Move { dst, src: value }, line);
                code.emit_branch(jump_if(value, test.when), line)
            }
            _ => code.emit_branch(jump_if(value, test.when), line),
        }
    }
}
