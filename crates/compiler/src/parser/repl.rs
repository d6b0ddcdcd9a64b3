//! Top-level locals that outlive a REPL entry. [`Options::repl_locals`](crate::Options) has the protocol.

use ciranda_bytecode::{Capture, DebugInfo, Prototype, UpvalueIndex};

use super::Parser;
use super::scope::{Attribute, Storage, Variable};
use super::statement::StmtList;
use crate::generator::RETURN_NOTHING;
use crate::tree::{ExprKind, StmtKind};
use crate::{EXPORT_UPVALUE, ReplLocal};

/// The export function comes right after `_ENV`.
const EXPORT: UpvalueIndex = UpvalueIndex(1);

impl Parser<'_, '_> {
    pub(super) fn start_repl_entry(&mut self, earlier: &[ReplLocal]) {
        self.exported = Some(Vec::new());
        let name = self.names.intern(EXPORT_UPVALUE);
        let export = self.declare_external(name, Attribute::Const);
        self.capture(export);
        for local in earlier {
            let name = self.names.intern(&local.name);
            self.declare_external(
                name,
                if local.is_const { Attribute::Const } else { Attribute::None },
            );
        }
    }

    pub(super) fn exports_locals(&self) -> bool {
        self.exported.is_some() && self.scopes.len() == 1
    }

    /// Adds `export(name, holder)` to `block` for each variable from `first` on.
    #[cold]
    pub(super) fn export_locals(&mut self, first: usize, block: &mut StmtList) {
        for index in first..self.variables.len() {
            let Variable {
                name, attribute, storage: Storage::Register { register, local }, ..
            } = self.variables[index]
            else {
                continue;
            };
            let exported = ReplLocal {
                name: self.names.text(name).to_owned(),
                is_const: attribute != Attribute::None,
            };
            self.exported.get_or_insert_default().push(exported);
            self.tree.locals[local as usize].is_captured = true;

            let line = self.last_line;
            let upvalue_names = vec![self.strings.get(self.tree.locals[local as usize].name)];
            let function = self.node(ExprKind::Upvalue(EXPORT));
            let name = self.name_key(name);
            let holder = self.closure_node(Prototype {
                code: vec![RETURN_NOTHING],
                captures: vec![Capture::Local(register)],
                line_defined: line,
                last_line_defined: line,
                debug: DebugInfo { lines: vec![line], locals: Vec::new(), upvalue_names },
                ..Prototype::default()
            });
            self.consume(function);
            self.consume(holder);
            self.tree[name].next = Some(holder);
            let call = self.node_on(ExprKind::Call { function, args: Some(name) }, line);
            let statement = self.statement_node(StmtKind::Call(call));
            block.push(statement, self.tree);
        }
    }
}
