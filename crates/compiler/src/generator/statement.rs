//! Statements and control flow.

use std::mem;

use ciranda_bytecode::{Count, Instruction, Pc, Reg};

use super::code::{Jumps, UNKNOWN};
use super::{GENERIC_FOR_STATE, Generator, NUMERIC_FOR_STATE, RETURN_NOTHING};
use crate::tree::{
    Block, ExprId, ExprKind, ForLoop, Label, LabelId, Position, Stmt, StmtId, StmtKind,
};

/// The registers that `ForInCall` needs above the state: the iterator and its two arguments.
const ITERATOR_CALL_SIZE: u8 = 3;

#[derive(Clone, Copy)]
pub enum LabelState {
    /// Not reached yet. These jumps wait for it.
    Ahead(Jumps),
    /// At `pc`, where `level` locals were in scope.
    Behind { pc: Pc, level: u8 },
}

impl Default for LabelState {
    fn default() -> Self {
        Self::Ahead(Jumps::NONE)
    }
}

impl Generator<'_, '_> {
    pub(super) fn statements(&mut self, mut next: Option<StmtId>) {
        while let Some(id) = next
            && self.proceed()
        {
            let statement = &self.tree[id];
            match &statement.kind {
                StmtKind::Do(body) => self.block(body),
                StmtKind::If { .. } => self.if_statement(statement),
                StmtKind::While { condition, body, exit } => {
                    self.while_loop(*condition, body, exit, statement)
                }
                StmtKind::Repeat { body, condition, exit } => {
                    self.repeat_loop(body, *condition, exit)
                }
                StmtKind::NumericFor(header) | StmtKind::GenericFor(header) => {
                    self.for_loop(header, statement)
                }
                _ => self.simple_statement(statement),
            }
            self.free = self.level();
            next = statement.next;
        }
    }

    /// A statement that holds no block.
    fn simple_statement(&mut self, statement: &Stmt) {
        let end = statement.end;
        match statement.kind {
            StmtKind::Local { count, values } => self.local_statement(count, values, end),
            StmtKind::Assign { targets, values } => self.assignment(targets, values, end),
            StmtKind::Call(call) => self.push_multiple(call, Count::Fixed(0)),
            StmtKind::Goto { label, .. } => self.goto(label, end.line),
            StmtKind::Label(label) => self.label(label, end.line),
            StmtKind::Return(values) => self.return_statement(values, end.line),
            _ => unreachable!("the statement holds a block"),
        }
    }

    fn block(&mut self, block: &Block) {
        let level = self.level();
        self.statements(block.first);
        self.leave_scope(level, block.last_line);
    }

    fn leave_scope(&mut self, level: u8, line: u32) {
        let needs_close = self.needs_close(level);
        self.deactivate(level);
        if needs_close {
            self.emit(Instruction::Close { from: Reg(level) }, line);
        }
    }

    fn local_statement(&mut self, count: u8, values: Option<ExprId>, end: Position) {
        let first = self.level();
        self.push_exactly(values, count, end);
        self.activate(count);
        for variable in (first..self.level()).map(Reg) {
            if self.local_in(variable).is_to_be_closed {
                self.emit(Instruction::ToBeClosed { variable }, end.line);
            }
        }
    }

    fn return_statement(&mut self, values: Option<ExprId>, line: u32) {
        let Some(value) = values else { return self.emit(RETURN_NOTHING, line) };
        let expr = self.expr(value);
        if expr.next.is_none() && !expr.is_multiple() {
            let first = self.register(value);
            return self.emit(Instruction::Return { first, count: Count::Fixed(1) }, line);
        }
        let first = Reg(self.free);
        let is_open = self.push_all(values);
        let must_close =
            (0..self.level()).any(|register| self.local_in(Reg(register)).is_to_be_closed);
        if expr.next.is_none()
            && !must_close
            && let Some(last) = self.work.code.last_mut()
            && let Instruction::Call { function, args, .. } = *last
        {
            *last = Instruction::TailCall { function, args };
        }
        self.emit(Instruction::Return { first, count: self.count_from(first.0, is_open) }, line);
    }

    fn if_statement(&mut self, first: &Stmt) {
        let mut exits = Jumps::NONE;
        let mut clause = first;
        while let StmtKind::If { condition, body, otherwise } = &clause.kind {
            if !self.conditional_goto(*condition, body) {
                let skip = self.jump_when(*condition, false);
                self.block(body);
                self.end_clause(&mut exits, skip, otherwise.is_some(), body.last_line);
            }
            match *otherwise {
                Some(next) if self.proceed() => clause = &self.tree[next],
                _ => break,
            }
        }
        if let StmtKind::Do(body) = &clause.kind {
            self.block(body);
        }
        self.work.code.land(exits);
    }

    fn end_clause(&mut self, exits: &mut Jumps, skip: Jumps, has_more: bool, line: u32) {
        let code = &mut self.work.code;
        if has_more {
            let exit = code.jump(line);
            *exits = code.join(*exits, exit);
        }
        code.land(skip);
    }

    /// Generates `if c then break` or a forward `goto` as the test alone, if that is all `body` is.
    /// A `goto` on a later line keeps its `Jump`, since a line hook sees it.
    fn conditional_goto(&mut self, condition: ExprId, body: &Block) -> bool {
        let Some(first) = body.first else { return false };
        let Stmt { kind: StmtKind::Goto { label, is_break }, end, next: None } = self.tree[first]
        else {
            return false;
        };
        let LabelState::Ahead(waiting) = self.work.labels[label.0 as usize] else { return false };
        if !is_break && end.line != self.expr(condition).line {
            return false;
        }
        let jumps = self.jump_when(condition, true);
        self.work.labels[label.0 as usize] = LabelState::Ahead(self.work.code.join(waiting, jumps));
        true
    }

    fn goto(&mut self, label: LabelId, line: u32) {
        match self.work.labels[label.0 as usize] {
            LabelState::Ahead(waiting) => {
                let jump = self.work.code.jump(line);
                self.work.labels[label.0 as usize] =
                    LabelState::Ahead(self.work.code.join(waiting, jump));
            }
            LabelState::Behind { pc, level } => {
                if self.needs_close(level) {
                    self.emit(Instruction::Close { from: Reg(level) }, line);
                } else if level < self.level() {
                    // The reference closes here in any case, so a line hook sees this line.
                    self.work.code.stop_arrivals_here();
                }
                self.work.code.jump_back(pc, line);
            }
        }
    }

    fn label(&mut self, label: Label, line: u32) {
        let here = LabelState::Behind { pc: self.work.code.mark_target(), level: self.level() };
        if let LabelState::Ahead(waiting) =
            mem::replace(&mut self.work.labels[label.id.0 as usize], here)
        {
            self.work.code.land(waiting);
        }
        if let Some(from) = label.close_from {
            self.emit(Instruction::Close { from }, line);
        }
    }

    fn while_loop(
        &mut self,
        condition: ExprId,
        body: &Block,
        exit: &Option<Label>,
        statement: &Stmt,
    ) {
        let start = self.work.code.mark_target();
        let finished = self.jump_when(condition, false);
        self.block(body);
        self.work.code.jump_back(start, body.last_line);
        if let Some(exit) = *exit {
            self.label(exit, statement.end.line);
        }
        self.work.code.land(finished);
    }

    fn repeat_loop(&mut self, body: &Block, condition: ExprId, exit: &Option<Label>) {
        let (start, level) = (self.work.code.mark_target(), self.level());
        self.statements(body.first);
        let line = self.expr(condition).used.line;
        if !matches!(self.expr(condition).kind, ExprKind::Literal(literal) if literal.is_truthy()) {
            self.repeat_unless(condition, start, level);
        }
        self.leave_scope(level, line);
        if let Some(exit) = *exit {
            self.label(exit, line);
        }
    }

    fn repeat_unless(&mut self, condition: ExprId, start: Pc, level: u8) {
        let line = self.expr(condition).used.line;
        let finished = self.jump_when(condition, true);
        if self.needs_close(level) {
            self.emit(Instruction::Close { from: Reg(level) }, line);
        }
        self.work.code.jump_back(start, line);
        self.work.code.land(finished);
    }

    fn for_loop(&mut self, header: &ForLoop, statement: &Stmt) {
        let is_numeric = matches!(statement.kind, StmtKind::NumericFor(_));
        let state = Reg(self.level());
        let prepare = self.start_for(header, is_numeric);
        let (body, level) = (self.work.code.mark_target(), self.level());
        self.reserve(header.variables.into(), header.start);
        self.activate(header.variables);
        self.statements(header.body.first);
        self.leave_scope(level, header.body.last_line);
        self.step_for(header, is_numeric, state, prepare, body);
        self.finish_for(header, state, statement.end.line);
    }

    /// Sets up the hidden state, and gives the jump of the instruction that starts the loop.
    fn start_for(&mut self, header: &ForLoop, is_numeric: bool) -> Jumps {
        let state = Reg(self.free);
        let (size, prepare) = if is_numeric {
            (NUMERIC_FOR_STATE, Instruction::ForPrepare { state, exit: UNKNOWN })
        } else {
            (GENERIC_FOR_STATE, Instruction::ForInPrepare { state, call: UNKNOWN })
        };
        let last_value = self.tree.list(Some(header.values)).last().unwrap_or(header.values);
        self.push_exactly(Some(header.values), size, self.expr(last_value).used);
        self.activate(size);
        self.work.code.emit_branch(prepare, header.start.line)
    }

    fn step_for(
        &mut self,
        header: &ForLoop,
        is_numeric: bool,
        state: Reg,
        prepare: Jumps,
        body: Pc,
    ) {
        if is_numeric {
            self.emit(Instruction::ForLoop { state, body }, header.step_line);
        }
        let target = self.work.code.mark_target();
        self.work.code.point(prepare, target);
        if !is_numeric {
            self.reserve(ITERATOR_CALL_SIZE.into(), header.start);
            self.emit(
                Instruction::ForInCall { state, variables: header.variables },
                header.step_line,
            );
            self.emit(Instruction::ForInLoop { state, body }, header.step_line);
        }
    }

    /// One `Close` serves both the `break`s and a generic loop's closing value.
    fn finish_for(&mut self, header: &ForLoop, state: Reg, line: u32) {
        let needs_close =
            self.needs_close(state.0) || header.exit.is_some_and(|exit| exit.close_from.is_some());
        self.deactivate(state.0);
        if let Some(exit) = header.exit {
            self.label(Label { close_from: None, ..exit }, line);
        }
        if needs_close {
            self.emit(Instruction::Close { from: state }, line);
        }
    }
}
