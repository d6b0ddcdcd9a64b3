//! The code of a Lua function as tools see it: its lines, and the points where it can be stopped.

use std::collections::BTreeSet;
use std::fmt;

use ciranda_bytecode::{Instruction, Pc, Prototype};
use ciranda_vm::tier::successors;
use ciranda_vm::{self as vm, Str};

use crate::{Cx, Function, Result};

/// What all the closures of one Lua function share.
#[derive(Clone, Copy)]
pub struct Code<'a> {
    pub(super) chunk: &'a [u8],
    pub(super) prototype: &'a Prototype,
}

/// A place in a function at which a [`Debugger`](super::Debugger) can hear of it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Point {
    /// The line that it is on.
    pub line: u32,
    /// How control comes to it.
    pub kind: PointKind,
    pub(super) pc: Pc,
}

/// How control comes to a [`Point`]. One that fits several kinds has the first of them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum PointKind {
    /// A turn of a loop starts here.
    LoopStart,
    /// The line's code starts here.
    LineStart,
    /// Control comes back to the line from another, as in a call that spans several.
    LineAgain,
    /// A call on the line has returned.
    AfterCall,
}

impl PointKind {
    /// By discriminant.
    pub(super) const ALL: [Self; 4] =
        [Self::LoopStart, Self::LineStart, Self::LineAgain, Self::AfterCall];
}

impl<'a> Code<'a> {
    /// The name of its chunk, such as `@main.lua`.
    pub fn chunk_name(self) -> &'a [u8] {
        self.chunk
    }

    /// The line of `function`, or 0 for a main chunk.
    pub fn first_line(self) -> u32 {
        self.prototype.line_defined
    }

    /// The functions that are written directly inside it.
    pub fn children(self) -> impl Iterator<Item = Code<'a>> {
        self.prototype.children.iter().map(move |prototype| Code { prototype, ..self })
    }

    /// Its points, in the order of its code. One with no lines, from a stripped chunk, has none.
    pub fn points(self) -> Vec<Point> {
        let (code, lines) = (&self.prototype.code, &self.prototype.debug.lines);
        if lines.len() != code.len() || code.is_empty() {
            return Vec::new();
        }
        // An instruction that control can reach has `Some`, and within that its kind.
        let mut kinds = vec![None; code.len()];
        kinds[0] = Some(Some(PointKind::LineAgain));
        let mut pending = vec![0];
        while let Some(from) = pending.pop() {
            for to in successors(code[from], Pc(from as u32)).map(|pc| pc.0 as usize) {
                let kind = match code[from] {
                    _ if to <= from => Some(PointKind::LoopStart),
                    Instruction::ForInCall { .. } | Instruction::TailCall { .. } => None,
                    _ if lines[to] != lines[from] => Some(PointKind::LineAgain),
                    Instruction::Call { .. } => Some(PointKind::AfterCall),
                    _ => None,
                };
                pending.extend(kinds[to].is_none().then_some(to));
                kinds[to] = Some(kinds[to].flatten().into_iter().chain(kind).min());
            }
        }
        let mut started = BTreeSet::new();
        let points = (0..).zip(kinds).zip(lines).filter_map(|((position, kind), &line)| {
            let kind = kind??;
            let kind = if started.insert(line) { kind.min(PointKind::LineStart) } else { kind };
            Some(Point { line, kind, pc: Pc(position) })
        });
        points.collect()
    }
}

impl fmt::Debug for Code<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Code({}:{})", self.chunk.escape_ascii(), self.first_line())
    }
}

/// Gives `read` the code of a Lua function.
pub(super) fn with_code<R>(function: vm::Function, read: impl FnOnce(Code) -> R) -> Option<R> {
    let source = function.source();
    let chunk = source.as_ref().map_or(&b"=?"[..], Str::as_bytes);
    Some(read(Code { chunk, prototype: function.prototype()? }))
}

impl Function {
    /// Gives `read` the function's [`Code`]. `None` if it is not written in Lua.
    pub fn with_code<R>(&self, cx: &Cx, read: impl FnOnce(Code<'_>) -> R) -> Result<Option<R>> {
        Ok(with_code(self.raw(cx)?, read))
    }
}
