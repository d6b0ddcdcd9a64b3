//! The syntax tree, with names resolved and constants folded.
//!
//! 1. Nodes live in arenas and link by index, so nothing recurses when a tree is dropped.
//! 2. An expression's parts come before it in the arena, in source order.
//! 3. Only chains that lean left (`a + b + c`, `a.b.c()`, `a and b and c`, `elseif`) can be deeper
//!    than [`MAX_NESTING`](crate::limits::MAX_NESTING). Walk those with a loop.
//! 4. Lines are those that line hooks and error messages must show. The reference compiles in one
//!    pass, so that is mostly the line of the last token read when it learns how a value is used.

use std::num::NonZeroU32;
use std::ops::{Index, IndexMut};
use std::sync::Arc;

use ciranda_bytecode::entries::PackedEntries;
use ciranda_bytecode::{ArithOp, CompareOp, Reg, UnaryOp, UpvalueIndex};

use crate::strings::{ARC_OVERHEAD, StrId};

/// The point just after a token.
#[derive(Clone, Copy, Debug, Default)]
pub struct Position {
    pub line: u32,
    pub offset: u32,
}

#[derive(Clone, Copy, Debug)]
pub enum Literal {
    Nil,
    Bool(bool),
    Int(i64),
    Float(f64),
    Str(StrId),
}

impl Literal {
    pub fn is_truthy(self) -> bool {
        !matches!(self, Self::Nil | Self::Bool(false))
    }
}

pub struct Expr {
    pub kind: ExprKind,
    pub form: Form,
    /// The line of the expression's own instruction, or 0 while the parser does not know it yet.
    pub line: u32,
    /// Where the value is put to use. A move, load or test of it belongs to this line.
    pub used: Position,
    /// The next in a list.
    pub next: Option<ExprId>,
}

impl Expr {
    /// Whether it gives any number of values at the end of a list.
    pub fn is_multiple(&self) -> bool {
        matches!(self.kind, ExprKind::Call { .. } | ExprKind::Vararg)
            && self.form != Form::Parenthesized
    }
}

/// How an expression was written, where that changes what can be done with it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Form {
    Plain,
    Parenthesized,
    /// The bare name of a `<const>` or `<close>` variable.
    ReadOnly,
}

#[derive(Clone, Copy)]
pub enum ExprKind {
    Literal(Literal),
    Vararg,
    Local(Reg),
    Upvalue(UpvalueIndex),
    Index {
        table: ExprId,
        key: ExprId,
    },
    /// Indexes an upvalue, which is read after the key. Most globals are these.
    IndexUpvalue {
        upvalue: UpvalueIndex,
        key: ExprId,
    },
    /// `object:name`, found only as the function of a call.
    Method {
        object: ExprId,
        key: ExprId,
    },
    Call {
        function: ExprId,
        args: Option<ExprId>,
    },
    /// A closure of this child prototype.
    Function(u32),
    /// `entries` lists `items` list items and `fields` pairs.
    Table {
        entries: Option<ExprId>,
        items: u32,
        fields: u32,
    },
    /// A run of entries of a constructor: [`Tree::packed`] at `index`, with so many list items.
    Packed {
        index: u32,
        items: u32,
    },
    /// A keyed entry of a constructor.
    Pair {
        key: ExprId,
        value: ExprId,
    },
    Unary {
        op: UnaryOp,
        operand: ExprId,
    },
    Arith {
        op: ArithOp,
        lhs: ExprId,
        rhs: ExprId,
    },
    Concat {
        lhs: ExprId,
        rhs: ExprId,
    },
    Compare {
        how: Comparison,
        lhs: ExprId,
        rhs: ExprId,
    },
    /// `or` if `stops_on` is true, else `and`.
    Logical {
        stops_on: bool,
        lhs: ExprId,
        rhs: ExprId,
    },
}

/// One of the six comparisons, in terms of the three that the machine has.
#[derive(Clone, Copy)]
pub struct Comparison {
    pub op: CompareOp,
    pub swapped: bool,
    pub expect: bool,
}

pub struct Stmt {
    pub kind: StmtKind,
    /// The statement's last token, or wherever else its final instruction belongs.
    pub end: Position,
    pub next: Option<StmtId>,
}

/// Statements that declare locals take them in order from the function's [`Local`]s.
#[derive(Clone, Copy)]
pub enum StmtKind {
    Local {
        count: u8,
        values: Option<ExprId>,
    },
    Assign {
        targets: ExprId,
        values: ExprId,
    },
    Call(ExprId),
    Do(Block),
    /// `otherwise` is an `If` for `elseif`, and a `Do` for `else`.
    If {
        condition: ExprId,
        body: Block,
        otherwise: Option<StmtId>,
    },
    While {
        condition: ExprId,
        body: Block,
        exit: Option<Label>,
    },
    Repeat {
        body: Block,
        condition: ExprId,
        exit: Option<Label>,
    },
    NumericFor(ForLoop),
    GenericFor(ForLoop),
    Goto {
        label: LabelId,
        is_break: bool,
    },
    Label(Label),
    Return(Option<ExprId>),
}

#[derive(Clone, Copy)]
pub struct ForLoop {
    pub variables: u8,
    /// For a numeric loop: start, limit and step.
    pub values: ExprId,
    /// The `do`.
    pub start: Position,
    /// The line of the instructions that step the loop.
    pub step_line: u32,
    pub body: Block,
    pub exit: Option<Label>,
}

#[derive(Clone, Copy)]
pub struct Block {
    pub first: Option<StmtId>,
    /// The line of the last token before the word that ends the block.
    pub last_line: u32,
}

/// The labels of a function count up from zero. A loop with a `break` has one too.
#[derive(Clone, Copy, Default)]
pub struct LabelId(pub u32);

#[derive(Clone, Copy)]
pub struct Label {
    pub id: LabelId,
    /// Set if a jump to here leaves variables that must be closed.
    pub close_from: Option<Reg>,
}

/// A local variable that has a register, unlike a folded `<const>`.
#[derive(Clone, Copy)]
pub struct Local {
    pub name: StrId,
    pub is_captured: bool,
    pub is_to_be_closed: bool,
}

impl Local {
    pub fn needs_close(self) -> bool {
        self.is_captured || self.is_to_be_closed
    }
}

/// The nodes of the functions being parsed, the innermost last.
#[derive(Default)]
pub struct Tree {
    exprs: Vec<Expr>,
    stmts: Vec<Stmt>,
    pub locals: Vec<Local>,
    /// The packed runs of the whole chunk, which its prototypes share.
    packed: Vec<Arc<PackedEntries>>,
    packed_bytes: usize,
}

/// The size of a [`Tree`] at the start of a function.
#[derive(Clone, Copy)]
pub struct Mark {
    exprs: usize,
    stmts: usize,
    pub locals: usize,
}

impl Tree {
    pub fn mark(&self) -> Mark {
        Mark { exprs: self.exprs.len(), stmts: self.stmts.len(), locals: self.locals.len() }
    }

    pub fn truncate(&mut self, mark: Mark) {
        self.exprs.truncate(mark.exprs);
        self.stmts.truncate(mark.stmts);
        self.locals.truncate(mark.locals);
    }

    /// Empties the tree, and keeps its buffers.
    pub fn clear(&mut self) {
        self.truncate(Mark { exprs: 0, stmts: 0, locals: 0 });
        self.packed.clear();
        self.packed_bytes = 0;
    }

    /// How many expressions have been added since `mark`.
    #[inline]
    pub fn nodes_since(&self, mark: Mark) -> usize {
        self.exprs.len() - mark.exprs
    }

    /// Keeps a run of entries, and returns its index.
    pub fn add_packed(&mut self, entries: Arc<PackedEntries>) -> u32 {
        self.packed_bytes += entries.bytes.len() + size_of::<PackedEntries>() + 2 * ARC_OVERHEAD;
        self.packed.push(entries);
        self.packed.len() as u32 - 1
    }

    pub fn packed(&self, index: u32) -> Arc<PackedEntries> {
        Arc::clone(&self.packed[index as usize])
    }

    /// The members of the list that starts at `first`.
    pub fn list(&self, first: Option<ExprId>) -> impl Iterator<Item = ExprId> {
        std::iter::successors(first, |&id| self[id].next)
    }

    /// Every node of the members of a list that follow `after`, up to `last`.
    pub fn nodes_between(&self, after: ExprId, last: ExprId) -> &[Expr] {
        &self.exprs[after.index() + 1..=last.index()]
    }

    pub fn bytes(&self) -> usize {
        held_by(&self.exprs)
            + held_by(&self.stmts)
            + held_by(&self.locals)
            + held_by(&self.packed)
            + self.packed_bytes
    }
}

macro_rules! arena {
    ($id:ident, $node:ident, $field:ident, $add:ident) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub struct $id(NonZeroU32);

        impl $id {
            fn index(self) -> usize {
                self.0.get() as usize - 1
            }
        }

        impl Tree {
            #[inline]
            pub fn $add(&mut self, node: $node) -> $id {
                let id = $id(NonZeroU32::MIN.saturating_add(self.$field.len() as u32));
                self.$field.push(node);
                id
            }
        }

        impl Index<$id> for Tree {
            type Output = $node;

            #[inline]
            fn index(&self, id: $id) -> &$node {
                &self.$field[id.index()]
            }
        }

        impl IndexMut<$id> for Tree {
            #[inline]
            fn index_mut(&mut self, id: $id) -> &mut $node {
                &mut self.$field[id.index()]
            }
        }
    };
}

arena!(ExprId, Expr, exprs, add_expr);
arena!(StmtId, Stmt, stmts, add_stmt);

/// The bytes of a vector's buffer.
pub fn held_by<T>(vector: &Vec<T>) -> usize {
    vector.capacity() * size_of::<T>()
}
