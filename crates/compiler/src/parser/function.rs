//! Function bodies. Each is handed to the generator as soon as it has been read.

use std::mem;
use std::sync::Arc;

use ciranda_bytecode::{Capture, Prototype, UpvalueIndex};
use ciranda_lexer::{Name, Token};

use super::Parser;
use super::scope::{Attribute, Storage};
use crate::ReplLocal;
use crate::generator::{ParsedFunction, generate};
use crate::strings::StrId;
use crate::tree::{Block, ExprId, ExprKind, Mark};

pub struct Upvalue {
    /// An index into the parser's variables.
    pub variable: u32,
    pub capture: Capture,
    pub name: StrId,
}

/// A function that is being parsed.
pub struct Function {
    /// The line of its definition, or 0 for the main function.
    pub line: u32,
    pub is_vararg: bool,
    /// The registers taken by the locals in scope.
    pub registers: u8,
    pub label_count: u32,
    pub first_variable: usize,
    pub first_label: usize,
    pub upvalues: Vec<Upvalue>,
    parameters: u8,
    children: Vec<Arc<Prototype>>,
    pub mark: Mark,
}

impl Function {
    pub fn new(line: u32, mark: Mark, first_variable: usize, first_label: usize) -> Self {
        Self {
            line,
            is_vararg: false,
            registers: 0,
            label_count: 0,
            first_variable,
            first_label,
            upvalues: Vec::new(),
            parameters: 0,
            children: Vec::new(),
            mark,
        }
    }

    pub fn find_upvalue(&self, variable: u32) -> Option<UpvalueIndex> {
        self.upvalues
            .iter()
            .position(|upvalue| upvalue.variable == variable)
            .map(|index| UpvalueIndex(index as u8))
    }
}

impl Parser<'_, '_> {
    pub(super) fn main_function(&mut self, repl_locals: Option<&[ReplLocal]>) -> Prototype {
        let env = self.declare_external(self.known.env, Attribute::None);
        self.capture(env);
        if let Some(locals) = repl_locals {
            self.start_repl_entry(locals);
        }
        self.function.is_vararg = true;
        self.function.first_variable = self.variables.len();
        self.open_scope();
        self.advance();
        let body = self.statements();
        if !self.at(Token::Eof) {
            self.fail_near("<eof> expected");
        }
        self.finish_function(body, 0)
    }

    pub(super) fn declare_external(&mut self, name: Name, attribute: Attribute) -> u32 {
        let index = self.declare_unchecked(name, attribute);
        self.bind(index, Storage::External);
        index as u32
    }

    /// Reads from the parameter list through `end`.
    pub(super) fn function_body(&mut self, is_method: bool, line: u32) -> ExprId {
        self.open_function(line);
        self.parameters(is_method);
        let body = self.statements();
        self.close_function(body)
    }

    #[inline(never)]
    fn open_function(&mut self, line: u32) {
        let function =
            Function::new(line, self.tree.mark(), self.variables.len(), self.labels.len());
        self.enclosing.push(mem::replace(&mut self.function, function));
        self.open_scope();
    }

    fn parameters(&mut self, is_method: bool) {
        self.expect(Token::OpenParen);
        if is_method {
            self.declare(self.known.this);
        }
        let mut has_more = !self.at(Token::CloseParen);
        while has_more {
            if self.at(Token::Name) {
                let name = self.expect_name();
                self.declare(name);
            } else if self.accept(Token::Ellipsis) {
                self.function.is_vararg = true;
                break;
            } else {
                self.fail_near("<name> or '...' expected");
            }
            has_more = self.accept(Token::Comma);
        }
        self.activate(self.function.first_variable..self.variables.len());
        self.function.parameters = self.function.registers;
        self.expect(Token::CloseParen);
    }

    #[inline(never)]
    fn close_function(&mut self, body: Block) -> ExprId {
        let last_line_defined = self.line();
        self.expect_closing(Token::End, Token::Function, self.function.line);
        let prototype = self.finish_function(body, last_line_defined);
        self.function = self.enclosing.pop().expect("the function was opened");
        self.closure_node(prototype)
    }

    pub(super) fn closure_node(&mut self, prototype: Prototype) -> ExprId {
        let child = self.function.children.len() as u32;
        self.function.children.push(Arc::new(prototype));
        self.node_on(ExprKind::Function(child), self.last_line)
    }

    /// Generates the current function's code and frees its tree, unless the compilation has failed.
    fn finish_function(&mut self, body: Block, last_line_defined: u32) -> Prototype {
        self.check_gotos();
        self.close_scope();
        let function = &mut self.function;
        let mut prototype = Prototype {
            parameters: function.parameters,
            is_vararg: function.is_vararg,
            captures: function.upvalues.iter().map(|upvalue| upvalue.capture).collect(),
            children: mem::take(&mut function.children),
            line_defined: function.line,
            last_line_defined,
            ..Prototype::default()
        };
        prototype.debug.upvalue_names =
            function.upvalues.iter().map(|upvalue| self.strings.get(upvalue.name)).collect();
        if self.failure.is_none() {
            let parsed = ParsedFunction {
                bytes_elsewhere: self.bytes(),
                tree: self.tree,
                strings: self.strings,
                locals: &self.tree.locals[self.function.mark.locals..],
                label_count: self.function.label_count,
                body,
                end: self.position(),
                monitor: &mut self.monitor,
            };
            if let Err(failure) = generate(parsed, self.workspace, &mut prototype) {
                self.fail(failure);
            }
            // After a failure the tree stays, since an unresolved `goto` may still point into it.
            self.tree.truncate(self.function.mark);
        }
        prototype
    }
}
