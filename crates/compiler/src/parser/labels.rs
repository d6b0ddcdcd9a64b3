//! Matches each `goto` and `break` with its label, in constant time.

use ciranda_bytecode::Reg;
use ciranda_lexer::{Name, Token};

use super::Parser;
use super::scope::Scope;
use super::statement::StmtList;
use crate::tree::{Label, LabelId, StmtId, StmtKind};

pub struct VisibleLabel {
    name: Name,
    id: LabelId,
    line: u32,
    /// A label of the same name in an enclosing function.
    shadowed: Option<u32>,
}

/// A jump that was read before its label.
pub struct PendingGoto {
    name: Name,
    statement: StmtId,
    line: u32,
    /// How many variables and registers are in scope both at the jump and here.
    variables: usize,
    registers: u8,
    needs_close: bool,
    is_resolved: bool,
    /// The unresolved jump to the same name before this one.
    earlier: Option<u32>,
}

impl Parser<'_, '_> {
    pub(super) fn goto_statement(&mut self) -> StmtId {
        let is_break = self.at(Token::Break);
        let break_line = self.line();
        self.advance();
        let (line, name) = if is_break {
            (break_line, self.known.loop_exit)
        } else {
            (self.line(), self.expect_name())
        };
        let label = self.find_label(name).map(|label| label.id);
        let statement =
            self.statement_node(StmtKind::Goto { label: label.unwrap_or_default(), is_break });
        if label.is_none() {
            let index = self.gotos.len() as u32;
            let earlier = self.binding(name).goto.replace(index);
            self.gotos.push(PendingGoto {
                name,
                statement,
                line,
                variables: self.variables.len(),
                registers: self.function.registers,
                needs_close: false,
                is_resolved: false,
                earlier,
            });
        }
        statement
    }

    /// Reads a run of labels and empty statements, all of which mark the same place.
    pub(super) fn label_statements(&mut self, block: &mut StmtList) {
        loop {
            let line = self.line();
            if self.accept(Token::DoubleColon) {
                let name = self.expect_name();
                self.label_run.push((name, line));
                self.expect(Token::DoubleColon);
            } else if !self.accept(Token::Semicolon) {
                break;
            }
        }
        // At the end of a block its locals are out of scope, but `until` can still see them.
        let ends_block = self.at_block_end() && !self.at(Token::Until);
        // The reference defines a run backward, which shows in its message for a duplicate.
        while let Some((name, line)) = self.label_run.pop() {
            if let Some(other_line) = self.find_label(name).map(|label| label.line) {
                let name = self.names.text(name);
                return self
                    .fail_plain(format!("label '{name}' already defined on line {other_line}"));
            }
            let label = self.resolve_gotos(name, ends_block);
            let index = self.labels.len() as u32;
            let shadowed = self.binding(name).label.replace(index);
            self.labels.push(VisibleLabel { name, id: label.id, line, shadowed });
            let statement = self.statement_node(StmtKind::Label(label));
            block.push(statement, self.tree);
        }
    }

    /// Closes the scope round a loop, and gives the label of its `break`s if it has any.
    pub(super) fn close_loop_scope(&mut self) -> Option<Label> {
        let name = self.known.loop_exit;
        let exit = self.latest_goto(name).map(|_| self.resolve_gotos(name, true));
        self.close_scope();
        exit
    }

    fn find_label(&mut self, name: Name) -> Option<&VisibleLabel> {
        let index = self.binding(name).label? as usize;
        (index >= self.function.first_label).then(|| &self.labels[index])
    }

    /// The last unresolved jump to `name` from inside the current scope.
    fn latest_goto(&mut self, name: Name) -> Option<usize> {
        let index = self.binding(name).goto? as usize;
        (index >= self.scope().gotos).then_some(index)
    }

    /// Makes a label here, and points at it the jumps to `name` from inside the current scope.
    fn resolve_gotos(&mut self, name: Name, ends_block: bool) -> Label {
        let scope = self.scope();
        let (variables, registers) = if ends_block {
            (scope.variables, scope.registers)
        } else {
            (self.variables.len(), self.function.registers)
        };
        let mut label = Label { id: LabelId(self.function.label_count), close_from: None };
        self.function.label_count += 1;
        let mut first_into_scope = None;
        while let Some(index) = self.latest_goto(name) {
            let goto = &mut self.gotos[index];
            goto.is_resolved = true;
            self.bindings[name.index()].goto = goto.earlier;
            if goto.variables < variables {
                first_into_scope = Some((goto.line, self.variables[goto.variables].name));
            }
            if goto.needs_close {
                label.close_from = Some(Reg(registers));
            }
            if let StmtKind::Goto { label: target, .. } = &mut self.tree[goto.statement].kind {
                *target = label.id;
            }
        }
        while self.gotos[scope.gotos..].last().is_some_and(|goto| goto.is_resolved) {
            self.gotos.pop();
        }
        if let Some((line, local)) = first_into_scope {
            let (name, local) = (self.names.text(name), self.names.text(local));
            self.fail_plain(format!(
                "<goto {name}> at line {line} jumps into the scope of local '{local}'"
            ));
        }
        label
    }

    /// Hides the labels of a scope that ends, and hands its unresolved jumps to the one outside.
    pub(super) fn leave_labels(&mut self, scope: Scope, needs_close: bool) {
        for label in self.labels.drain(scope.labels..) {
            self.bindings[label.name.index()].label = label.shadowed;
        }
        for goto in &mut self.gotos[scope.gotos..] {
            goto.needs_close |= needs_close && goto.registers > scope.registers;
            (goto.variables, goto.registers) = (scope.variables, scope.registers);
        }
    }

    /// At the end of a function, reports the first jump that found no label.
    pub(super) fn check_gotos(&mut self) {
        let Some(goto) = self.gotos[self.scope().gotos..].iter().find(|goto| !goto.is_resolved)
        else {
            return;
        };
        let (name, line) = (self.names.text(goto.name), goto.line);
        self.fail_plain(if goto.name == self.known.loop_exit {
            format!("break outside loop at line {line}")
        } else {
            format!("no visible label '{name}' for <goto> at line {line}")
        });
    }
}
