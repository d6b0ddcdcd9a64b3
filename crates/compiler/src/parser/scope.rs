//! Variables and their scopes. A name is resolved in constant time through its [`Binding`].

use ciranda_bytecode::{Capture, Reg, UpvalueIndex};
use ciranda_lexer::Name;

use super::Parser;
use super::function::Upvalue;
use crate::limits::{MAX_LOCALS, MAX_UPVALUES};
use crate::strings::StrId;
use crate::tree::{ExprId, ExprKind, Form, Literal, Local};

/// The innermost things that go by one name.
#[derive(Clone, Copy, Default)]
pub struct Binding {
    pub variable: Option<u32>,
    pub label: Option<u32>,
    pub goto: Option<u32>,
    text: Option<StrId>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Attribute {
    None,
    Const,
    Close,
}

#[derive(Clone, Copy)]
pub enum Storage {
    /// Declared, but not yet in scope.
    Pending,
    /// `local` indexes the tree's locals.
    Register {
        register: Reg,
        local: u32,
    },
    Folded(Literal),
    /// Outside the chunk: whoever loads it supplies the variable.
    External,
}

#[derive(Clone, Copy)]
pub struct Variable {
    pub name: Name,
    pub attribute: Attribute,
    pub storage: Storage,
    /// How many functions enclose the one that owns it.
    depth: u32,
    shadowed: Option<u32>,
}

/// A block, as the heights of the parser's stacks at its start.
#[derive(Clone, Copy)]
pub struct Scope {
    pub variables: usize,
    pub labels: usize,
    pub gotos: usize,
    pub registers: u8,
}

impl Parser<'_, '_> {
    #[inline]
    pub(super) fn binding(&mut self, name: Name) -> &mut Binding {
        if name.index() >= self.bindings.len() {
            self.bindings.resize(name.index() + 1, Binding::default());
        }
        &mut self.bindings[name.index()]
    }

    /// `name` as a string of the chunk.
    pub(super) fn name_string(&mut self, name: Name) -> StrId {
        if let Some(text) = self.binding(name).text {
            return text;
        }
        let text = self.strings.intern(self.names.text(name).as_bytes());
        *self.binding(name).text.insert(text)
    }

    pub(super) fn scope(&self) -> Scope {
        self.scopes[self.scopes.len() - 1]
    }

    pub(super) fn open_scope(&mut self) {
        self.scopes.push(Scope {
            variables: self.variables.len(),
            labels: self.labels.len(),
            gotos: self.gotos.len(),
            registers: self.function.registers,
        });
    }

    pub(super) fn close_scope(&mut self) {
        let scope = self.scope();
        let mut needs_close = false;
        for variable in self.variables.drain(scope.variables..).rev() {
            if let Storage::Register { local, .. } = variable.storage {
                needs_close |= self.tree.locals[local as usize].needs_close();
            }
            if !matches!(variable.storage, Storage::Pending) {
                self.bindings[variable.name.index()].variable = variable.shadowed;
            }
        }
        self.function.registers = scope.registers;
        self.leave_labels(scope, needs_close);
        self.scopes.pop();
    }

    /// Declares a local that is not yet in scope, and gives its index among the variables.
    pub(super) fn declare(&mut self, name: Name) -> usize {
        if self.variables.len() - self.function.first_variable >= MAX_LOCALS {
            self.fail_limit("local variables", MAX_LOCALS, self.function.line);
        }
        self.declare_unchecked(name, Attribute::None)
    }

    pub(super) fn declare_unchecked(&mut self, name: Name, attribute: Attribute) -> usize {
        let depth = self.enclosing.len() as u32;
        self.variables.push(Variable {
            name,
            attribute,
            storage: Storage::Pending,
            depth,
            shadowed: None,
        });
        self.variables.len() - 1
    }

    /// Brings a declared variable into scope.
    pub(super) fn bind(&mut self, index: usize, storage: Storage) {
        let shadowed = self.binding(self.variables[index].name).variable.replace(index as u32);
        self.variables[index] = Variable { storage, shadowed, ..self.variables[index] };
    }

    /// Brings declared variables into scope in the next registers.
    pub(super) fn activate(&mut self, indices: std::ops::Range<usize>) {
        for index in indices {
            let Variable { name, attribute, .. } = self.variables[index];
            let name = self.name_string(name);
            let local = self.tree.locals.len() as u32;
            self.tree.locals.push(Local {
                name,
                is_captured: false,
                is_to_be_closed: attribute == Attribute::Close,
            });
            self.bind(index, Storage::Register { register: Reg(self.function.registers), local });
            self.function.registers += 1;
        }
    }

    /// The expression that `name` stands for here.
    pub(super) fn resolve(&mut self, name: Name) -> ExprId {
        let Some(index) = self.binding(name).variable else {
            let env = self.binding(self.known.env).variable.expect("the main function binds _ENV");
            let key = self.name_key(name);
            let kind = match self.access(env) {
                ExprKind::Upvalue(upvalue) => ExprKind::IndexUpvalue { upvalue, key },
                env => {
                    let table = self.node(env);
                    self.consume(table);
                    ExprKind::Index { table, key }
                }
            };
            return self.node(kind);
        };
        let kind = self.access(index);
        let variable = self.node(kind);
        if self.variables[index as usize].attribute != Attribute::None {
            self.tree[variable].form = Form::ReadOnly;
        }
        variable
    }

    fn access(&mut self, index: u32) -> ExprKind {
        let variable = &self.variables[index as usize];
        match variable.storage {
            Storage::Folded(literal) => ExprKind::Literal(literal),
            Storage::Register { register, .. }
                if variable.depth as usize == self.enclosing.len() =>
            {
                ExprKind::Local(register)
            }
            _ => ExprKind::Upvalue(
                self.function.find_upvalue(index).unwrap_or_else(|| self.capture(index)),
            ),
        }
    }

    /// Makes a variable an upvalue of each function between its owner and the current one.
    pub(super) fn capture(&mut self, index: u32) -> UpvalueIndex {
        let variable = self.variables[index as usize];
        let name = self.name_string(variable.name);
        let (mut capture, first_depth) = match variable.storage {
            Storage::Register { register, local } => {
                self.tree.locals[local as usize].is_captured = true;
                (Capture::Local(register), variable.depth as usize + 1)
            }
            // Nothing reads the captures of a main function.
            _ => (Capture::Local(Reg(0)), 0),
        };
        let mut upvalue = UpvalueIndex(0);
        for depth in first_depth..=self.enclosing.len() {
            let function = self.enclosing.get_mut(depth).unwrap_or(&mut self.function);
            upvalue = match function.find_upvalue(index) {
                Some(upvalue) => upvalue,
                None if function.upvalues.len() == MAX_UPVALUES => {
                    let line = function.line;
                    self.fail_limit("upvalues", MAX_UPVALUES, line);
                    break;
                }
                None => {
                    function.upvalues.push(Upvalue { variable: index, capture, name });
                    UpvalueIndex((function.upvalues.len() - 1) as u8)
                }
            };
            capture = Capture::Upvalue(upvalue);
        }
        upvalue
    }
}
