//! A compiled function, and the chunk that holds a tree of them.

use std::sync::Arc;

use crate::entries::PackedEntries;
use crate::{Const, Instruction, Pc, Reg, UpvalueIndex};

/// A compiled source: what `load` turns into a function.
#[derive(Clone, Debug, PartialEq)]
pub struct Chunk {
    /// The chunk's name, such as `@main.lua`. A stripped chunk has none.
    pub source: Option<Arc<[u8]>>,
    /// The outermost function.
    pub main: Arc<Prototype>,
}

/// A compiled function.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Prototype {
    /// The number of named parameters, which arrive in the first registers.
    pub parameters: u8,
    /// Whether the function takes `...`.
    pub is_vararg: bool,
    /// The number of registers.
    pub frame_size: u8,
    /// The instructions.
    pub code: Vec<Instruction>,
    /// What [`Const`] indexes.
    pub constants: Vec<Constant>,
    /// For table constructors: their distinct constant string keys, in order. Only a layout hint.
    pub templates: Vec<Box<[Const]>>,
    /// Where a new closure finds each of its upvalues.
    pub captures: Vec<Capture>,
    /// The functions defined directly inside this one.
    pub children: Vec<Arc<Prototype>>,
    /// The line of `function`, or 0 for a main chunk.
    pub line_defined: u32,
    /// The line of the closing `end`, or 0 for a main chunk.
    pub last_line_defined: u32,
    /// Lines and names, all empty when stripped.
    pub debug: DebugInfo,
}

impl Prototype {
    /// The constant at `index`, if there is one and it is a string.
    pub(crate) fn string_constant(&self, index: Const) -> Option<&Arc<[u8]>> {
        match self.constants.get(index.0 as usize)? {
            Constant::Str(string) => Some(string),
            _ => None,
        }
    }

    /// The runs of packed entries among its constants.
    pub(crate) fn packed_entries(&self) -> impl Iterator<Item = &PackedEntries> {
        self.constants.iter().filter_map(|constant| match constant {
            Constant::Entries(entries) => Some(&**entries),
            _ => None,
        })
    }

    /// This function and all those inside it in source order, each with its depth, which is 1 here.
    pub(crate) fn walk(&self) -> impl Iterator<Item = (&Self, usize)> {
        let (mut first, mut pending) = (Some((self, 1)), Vec::new());
        std::iter::from_fn(move || {
            let (function, depth) = first.take().or_else(|| pending.pop())?;
            pending.extend(function.children.iter().rev().map(|child| (&**child, depth + 1)));
            Some((function, depth))
        })
    }
}

/// A literal value.
#[derive(Clone, Debug, PartialEq)]
#[allow(missing_docs)]
pub enum Constant {
    Nil,
    Bool(bool),
    Int(i64),
    Float(f64),
    Str(Arc<[u8]>),
    /// A function that stores these entries in its argument.
    Entries(Arc<PackedEntries>),
}

/// Where an upvalue comes from, seen from the enclosing function.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Capture {
    /// One of its local variables.
    Local(Reg),
    /// One of its own upvalues.
    Upvalue(UpvalueIndex),
}

/// What `string.dump` can strip.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct DebugInfo {
    /// The source line of each instruction.
    pub lines: Vec<u32>,
    /// The local variables in order of declaration. The nth active one is in register n.
    pub locals: Vec<LocalInfo>,
    /// The name of each upvalue.
    pub upvalue_names: Vec<Arc<[u8]>>,
}

/// The name and scope of a local variable.
#[derive(Clone, Debug, PartialEq)]
pub struct LocalInfo {
    /// Its name.
    pub name: Arc<[u8]>,
    /// The first instruction at which it is active.
    pub start: Pc,
    /// The first instruction at which it no longer is.
    pub end: Pc,
}
