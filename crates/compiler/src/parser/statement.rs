//! Statements and blocks.

use ciranda_lexer::{Name, Token};

use super::Parser;
use super::expression::ExprList;
use super::scope::{Attribute, Storage};
use crate::generator::{GENERIC_FOR_STATE, NUMERIC_FOR_STATE};
use crate::limits::MAX_TARGETS;
use crate::tree::{Block, ExprId, ExprKind, ForLoop, Form, Literal, Stmt, StmtId, StmtKind, Tree};

/// The statements of a block that is being read.
#[derive(Default)]
pub struct StmtList {
    first: Option<StmtId>,
    last: Option<StmtId>,
}

impl StmtList {
    pub fn push(&mut self, statement: StmtId, tree: &mut Tree) {
        match self.last.replace(statement) {
            Some(last) => tree[last].next = Some(statement),
            None => self.first = Some(statement),
        }
    }
}

impl Parser<'_, '_> {
    pub(super) fn statement_node(&mut self, kind: StmtKind) -> StmtId {
        self.tree.add_stmt(Stmt { kind, end: self.position(), next: None })
    }

    pub(super) fn at_block_end(&self) -> bool {
        matches!(
            self.current.token,
            Token::End | Token::Else | Token::Elseif | Token::Until | Token::Eof
        )
    }

    /// The statements up to the end of a block, in the current scope.
    pub(super) fn statements(&mut self) -> Block {
        let mut block = StmtList::default();
        while !self.at_block_end() {
            let is_last = self.at(Token::Return);
            self.enter();
            self.statement(&mut block);
            self.nesting -= 1;
            if is_last {
                break;
            }
        }
        Block { first: block.first, last_line: self.last_line }
    }

    fn block(&mut self) -> Block {
        self.open_scope();
        let block = self.statements();
        self.close_scope();
        block
    }

    fn statement(&mut self, block: &mut StmtList) {
        let line = self.line();
        let statement = match self.current.token {
            Token::Semicolon => return self.advance(),
            Token::DoubleColon => return self.label_statements(block),
            Token::Local => return self.local_statement(block),
            Token::If => self.if_statement(line),
            Token::While => self.while_statement(line),
            Token::Do => self.do_statement(line),
            Token::For => self.for_statement(line),
            Token::Repeat => self.repeat_statement(line),
            Token::Function => self.function_statement(line),
            Token::Return => self.return_statement(),
            Token::Break | Token::Goto => self.goto_statement(),
            _ => self.call_or_assignment(),
        };
        block.push(statement, self.tree);
    }

    fn do_statement(&mut self, line: u32) -> StmtId {
        self.advance();
        let body = self.block();
        self.expect_closing(Token::End, Token::Do, line);
        self.statement_node(StmtKind::Do(body))
    }

    fn if_statement(&mut self, line: u32) -> StmtId {
        let first = self.if_clause();
        let mut last = first;
        while self.at(Token::Elseif) {
            let clause = self.if_clause();
            self.link_clause(last, clause);
            last = clause;
        }
        if self.accept(Token::Else) {
            let body = self.block();
            let clause = self.statement_node(StmtKind::Do(body));
            self.link_clause(last, clause);
        }
        self.expect_closing(Token::End, Token::If, line);
        first
    }

    fn if_clause(&mut self) -> StmtId {
        self.advance();
        let condition = self.expression(0);
        self.expect(Token::Then);
        self.consume(condition);
        let body = self.block();
        self.statement_node(StmtKind::If { condition, body, otherwise: None })
    }

    fn link_clause(&mut self, previous: StmtId, clause: StmtId) {
        if let StmtKind::If { otherwise, .. } = &mut self.tree[previous].kind {
            *otherwise = Some(clause);
        }
    }

    fn while_statement(&mut self, line: u32) -> StmtId {
        self.advance();
        let condition = self.value();
        self.open_scope();
        self.expect(Token::Do);
        let body = self.block();
        self.expect_closing(Token::End, Token::While, line);
        let exit = self.close_loop_scope();
        self.statement_node(StmtKind::While { condition, body, exit })
    }

    fn repeat_statement(&mut self, line: u32) -> StmtId {
        self.open_scope();
        self.open_scope();
        self.advance();
        let body = self.statements();
        self.expect_closing(Token::Until, Token::Repeat, line);
        let condition = self.value();
        self.close_scope();
        let exit = self.close_loop_scope();
        self.statement_node(StmtKind::Repeat { body, condition, exit })
    }

    fn for_statement(&mut self, line: u32) -> StmtId {
        self.open_scope();
        let statement = self.for_header(line);
        let body = self.block();
        self.finish_for(statement, body, line);
        statement
    }

    /// Reads through `do`, and opens a scope that holds the loop's variables.
    fn for_header(&mut self, line: u32) -> StmtId {
        self.advance();
        let name = self.expect_name();
        let is_numeric = self.at(Token::Assign);
        if !matches!(self.current.token, Token::Assign | Token::Comma | Token::In) {
            self.fail_near("'=' or 'in' expected");
        }
        let first = self.variables.len();
        let state_size =
            usize::from(if is_numeric { NUMERIC_FOR_STATE } else { GENERIC_FOR_STATE });
        let variables = self.declare_loop_variables(state_size, name);
        self.expect(if is_numeric { Token::Assign } else { Token::In });
        let step_line = if is_numeric { line } else { self.line() };
        let values = if is_numeric { self.numeric_range() } else { self.expression_list() };
        let values = self.finish_list(values);
        self.expect(Token::Do);

        // The state's scope is that of the `break` label, so the variables need one inside it.
        let visible = first + state_size;
        self.activate(first..visible);
        self.open_scope();
        if let Some(scope) = self.scopes.last_mut() {
            scope.variables = visible;
        }
        self.activate(visible..self.variables.len());

        let body = Block { first: None, last_line: line };
        let header =
            ForLoop { variables, values, start: self.position(), step_line, body, exit: None };
        self.statement_node(if is_numeric {
            StmtKind::NumericFor(header)
        } else {
            StmtKind::GenericFor(header)
        })
    }

    /// Declares the hidden state, then `name` and any names after it. Gives the number of names.
    fn declare_loop_variables(&mut self, state_size: usize, name: Name) -> u8 {
        for _ in 0..state_size {
            self.declare(self.known.for_state);
        }
        if state_size == usize::from(GENERIC_FOR_STATE) {
            let closing_value = self.variables.len() - 1;
            self.variables[closing_value].attribute = Attribute::Close;
        }
        let first = self.declare(name);
        while self.accept(Token::Comma) {
            let name = self.expect_name();
            self.declare(name);
        }
        (self.variables.len() - first) as u8
    }

    fn numeric_range(&mut self) -> ExprList {
        let mut range = ExprList::of(self.value());
        self.expect(Token::Comma);
        let limit = self.value();
        range.push(limit, self.tree);
        let step = if self.accept(Token::Comma) {
            self.value()
        } else {
            self.node(ExprKind::Literal(Literal::Int(1)))
        };
        range.push(step, self.tree);
        range
    }

    fn finish_for(&mut self, statement: StmtId, body: Block, line: u32) {
        self.close_scope();
        self.expect_closing(Token::End, Token::For, line);
        let exit = self.close_loop_scope();
        self.tree[statement].end = self.position();
        if let StmtKind::NumericFor(header) | StmtKind::GenericFor(header) =
            &mut self.tree[statement].kind
        {
            (header.body, header.exit) = (body, exit);
        }
    }

    fn function_statement(&mut self, line: u32) -> StmtId {
        self.advance();
        let name = self.current.name;
        let mut target = self.variable();
        while self.at(Token::Dot) {
            target = self.field(target);
        }
        let is_method = self.at(Token::Colon);
        if is_method {
            target = self.field(target);
        }
        let function = self.function_body(is_method, line);
        self.check_target(target, name);
        // The store belongs to the line of `function`.
        self.tree[function].used.line = line;
        let statement = self.statement_node(StmtKind::Assign { targets: target, values: function });
        self.tree[statement].end.line = line;
        statement
    }

    fn local_statement(&mut self, block: &mut StmtList) {
        self.advance();
        let first = self.variables.len();
        let values = if self.accept(Token::Function) {
            let name = self.expect_name();
            self.declare(name);
            self.activate(first..first + 1);
            Some(self.function_body(false, self.line()))
        } else {
            self.declare_locals();
            let values =
                if self.accept(Token::Assign) { Some(self.expression_list()) } else { None };
            self.activate_locals(first, values)
        };
        self.finish_local(first, values, block);
    }

    fn declare_locals(&mut self) {
        let mut has_close = false;
        loop {
            let name = self.expect_name();
            let index = self.declare(name);
            let attribute = self.attribute();
            self.variables[index].attribute = attribute;
            if attribute == Attribute::Close && std::mem::replace(&mut has_close, true) {
                self.fail_plain("multiple to-be-closed variables in local list".to_owned());
            }
            if !self.accept(Token::Comma) {
                return;
            }
        }
    }

    fn attribute(&mut self) -> Attribute {
        if !self.accept(Token::Less) {
            return Attribute::None;
        }
        let name = self.expect_name();
        self.expect(Token::Greater);
        match self.names.text(name) {
            "const" => Attribute::Const,
            "close" => Attribute::Close,
            unknown => {
                self.fail_plain(format!("unknown attribute '{unknown}'"));
                Attribute::None
            }
        }
    }

    /// Brings the variables from `first` into scope, and gives the values that are left to compute.
    ///
    /// Only the last variable can be folded, as in the reference, where `debug.getlocal` shows it.
    fn activate_locals(&mut self, first: usize, values: Option<ExprList>) -> Option<ExprId> {
        let last = self.variables.len() - 1;
        let first_value = values.map(|values| self.finish_list(values));
        if let Some(values) = values
            && self.variables[last].attribute == Attribute::Const
            && let ExprKind::Literal(literal) = self.tree[values.last].kind
            && self.tree.list(first_value).nth(last - first) == Some(values.last)
            && !self.exports_locals()
        {
            self.activate(first..last);
            self.bind(last, Storage::Folded(literal));
            let last_kept = self.tree.list(first_value).take(last - first).last()?;
            self.tree[last_kept].next = None;
        } else {
            self.activate(first..last + 1);
        }
        first_value
    }

    fn finish_local(&mut self, first: usize, values: Option<ExprId>, block: &mut StmtList) {
        let declared = &self.variables[first..];
        let count = declared
            .iter()
            .filter(|variable| !matches!(variable.storage, Storage::Folded(_)))
            .count() as u8;
        let statement = self.statement_node(StmtKind::Local { count, values });
        block.push(statement, self.tree);
        if self.exports_locals() {
            self.export_locals(first, block);
        }
    }

    fn return_statement(&mut self) -> StmtId {
        self.advance();
        let values = if self.at_block_end() || self.at(Token::Semicolon) {
            None
        } else {
            let values = self.expression_list();
            Some(self.finish_list(values))
        };
        let statement = self.statement_node(StmtKind::Return(values));
        self.accept(Token::Semicolon);
        statement
    }

    fn call_or_assignment(&mut self) -> StmtId {
        let name = self.current.name;
        let first = self.suffixed();
        if !self.at(Token::Assign) && !self.at(Token::Comma) {
            return self.call_statement(first);
        }
        self.check_target(first, name);
        let mut count = 1;
        let mut targets = ExprList::of(first);
        while self.accept(Token::Comma) {
            let name = self.current.name;
            let target = self.suffixed();
            count += 1;
            if count > MAX_TARGETS {
                self.fail_plain(format!(
                    "C stack overflow (more than {MAX_TARGETS} assignment targets)"
                ));
            }
            self.check_target(target, name);
            targets.push(target, self.tree);
        }
        self.expect(Token::Assign);
        let values = self.expression_list();
        let values = self.finish_list(values);
        self.statement_node(StmtKind::Assign { targets: first, values })
    }

    fn call_statement(&mut self, call: ExprId) -> StmtId {
        if !self.tree[call].is_multiple() {
            self.fail_near("syntax error");
        }
        self.statement_node(StmtKind::Call(call))
    }

    /// Checks that `target`, which starts with `name` if with any, can be assigned to.
    fn check_target(&mut self, target: ExprId, name: Name) {
        let target = &self.tree[target];
        match (target.form, target.kind) {
            (Form::ReadOnly, _) => {
                self.fail_plain(format!(
                    "attempt to assign to const variable '{}'",
                    self.names.text(name)
                ));
            }
            (Form::Parenthesized, _) | (_, ExprKind::Call { .. }) => self.fail_near("syntax error"),
            _ => {}
        }
    }
}
