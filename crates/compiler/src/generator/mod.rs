//! The tree of one function to its bytecode. This file owns registers and the lifetime of locals.
//!
//! 1. Registers are a stack: the locals in scope, then temporaries up to `free`.
//! 2. As in the parser, the first failure is kept and nothing returns a `Result`. After one, no
//!    further expression or statement is entered and the code is thrown away.
//! 3. Deep nesting must fit a small stack in a debug build, so the functions that recurse most
//!    leave the building of instructions to ones that do not.

mod assignment;
mod chain;
mod code;
mod condition;
mod constants;
mod constructor;
mod expression;
mod statement;

use ciranda_bytecode::{Count, Instruction, LocalInfo, Pc, Prototype, Reg};

use self::assignment::Store;
use self::code::{Code, Jumps};
use self::condition::Branch;
use self::constants::Constants;
use self::statement::LabelState;
use crate::Monitor;
use crate::error::Failure;
use crate::limits::MAX_REGISTERS;
use crate::strings::{ARC_OVERHEAD, Strings};
use crate::tree::{Block, ExprId, Local, Position, Tree, held_by};

/// The hidden locals of a numeric `for`.
pub const NUMERIC_FOR_STATE: u8 = 3;
/// The hidden locals of a generic `for`. The last is its closing value.
pub const GENERIC_FOR_STATE: u8 = 4;

pub const RETURN_NOTHING: Instruction =
    Instruction::Return { first: Reg(0), count: Count::Fixed(0) };

/// How many expressions and statements are generated between two calls of the monitor.
const MONITOR_INTERVAL_NODES: u32 = 4096;

/// A function to generate.
pub struct ParsedFunction<'a, 'm> {
    pub tree: &'a Tree,
    pub strings: &'a Strings,
    /// Its locals in order of declaration, parameters first.
    pub locals: &'a [Local],
    pub label_count: u32,
    pub body: Block,
    /// Its last token.
    pub end: Position,
    pub monitor: &'a mut Option<Monitor<'m>>,
    /// What the compilation holds outside the workspace.
    pub bytes_elsewhere: usize,
}

/// Buffers that serve one function after another.
#[derive(Default)]
pub struct Workspace {
    code: Code,
    constants: Constants,
    labels: Vec<LabelState>,
    /// For each register that holds a local, the index of that local.
    active: Vec<u32>,
    /// The outer links of the chains being generated.
    links: Vec<ExprId>,
    branches: Vec<Branch>,
    stores: Vec<Store>,
    /// The size of the prototypes finished so far.
    output_bytes: usize,
}

impl Workspace {
    /// Gets ready for another chunk, after one that has compiled. Returns false if it cannot.
    pub fn reset(&mut self) -> bool {
        self.output_bytes = 0;
        self.constants.has_numbers_left()
    }

    pub fn bytes(&self) -> usize {
        let stacks = held_by(&self.labels) + held_by(&self.links) + held_by(&self.branches);
        self.code.bytes() + self.constants.bytes() + stacks + self.output_bytes
    }
}

struct Generator<'a, 'm> {
    function: ParsedFunction<'a, 'm>,
    tree: &'a Tree,
    work: &'a mut Workspace,
    /// The debug records of the locals declared so far.
    declared: Vec<LocalInfo>,
    /// The first register that holds nothing.
    free: u8,
    frame_size: u8,
    /// The early exits of the innermost `and` or `or` whose value is a boolean still to be loaded.
    boolean_exits: Jumps,
    nodes_until_monitor: u32,
    failure: Option<Failure>,
}

/// Fills in the code of `prototype`, and all that depends on it.
pub fn generate(
    function: ParsedFunction<'_, '_>,
    work: &mut Workspace,
    prototype: &mut Prototype,
) -> Result<(), Failure> {
    work.labels.clear();
    work.labels.resize(function.label_count as usize, LabelState::default());
    let (body, end) = (function.body, function.end);
    let mut generator = Generator {
        tree: function.tree,
        declared: Vec::with_capacity(function.locals.len()),
        function,
        work,
        free: 0,
        frame_size: 0,
        boolean_exits: Jumps::NONE,
        nodes_until_monitor: MONITOR_INTERVAL_NODES,
        failure: None,
    };
    generator.reserve(prototype.parameters.into(), end);
    generator.activate(prototype.parameters);
    generator.statements(body.first);
    generator.emit(RETURN_NOTHING, end.line);
    generator.deactivate(0);
    if let Some(failure) = generator.failure {
        return Err(failure);
    }
    prototype.frame_size = generator.frame_size;
    prototype.debug.locals = generator.declared;
    work.code.finish(prototype);
    work.constants.finish(prototype);
    work.output_bytes += size_of_prototype(prototype);
    Ok(())
}

/// The bytes of a prototype, without its strings and children.
fn size_of_prototype(prototype: &Prototype) -> usize {
    let Prototype { code, constants, templates, captures, children, debug, .. } = prototype;
    let template_keys: usize = templates.iter().map(|keys| size_of_val(&**keys)).sum();
    let body = held_by(code) + held_by(constants) + held_by(templates) + template_keys;
    let debug = held_by(&debug.lines) + held_by(&debug.locals) + held_by(&debug.upvalue_names);
    size_of::<Prototype>() + ARC_OVERHEAD + body + held_by(captures) + held_by(children) + debug
}

/// Moves the contents of a reusable buffer into a vector of just the right size.
fn take_exact<T>(buffer: &mut Vec<T>) -> Vec<T> {
    /// Past this, giving the buffer away is better than holding two copies.
    const MAX_COPIED_BYTES: usize = 64 << 10;
    let mut exact = Vec::new();
    if size_of_val(buffer.as_slice()) > MAX_COPIED_BYTES {
        std::mem::swap(&mut exact, buffer);
        exact.shrink_to_fit();
    } else {
        exact.reserve_exact(buffer.len());
        exact.append(buffer);
    }
    exact
}

impl Generator<'_, '_> {
    #[inline]
    fn emit(&mut self, instruction: Instruction, line: u32) {
        self.work.code.emit(instruction, line);
    }

    /// Counts one node toward the monitor, and says whether to generate it.
    #[inline]
    fn proceed(&mut self) -> bool {
        self.nodes_until_monitor -= 1;
        if self.nodes_until_monitor == 0 {
            self.consult_monitor();
        }
        self.failure.is_none()
    }

    #[cold]
    fn consult_monitor(&mut self) {
        self.nodes_until_monitor = MONITOR_INTERVAL_NODES;
        let bytes = self.function.bytes_elsewhere + self.work.bytes() + held_by(&self.declared);
        if self.failure.is_none()
            && self.function.monitor.as_mut().is_some_and(|monitor| !monitor(bytes))
        {
            self.failure = Some(Failure::Stopped);
        }
    }

    /// Takes `count` registers and gives the first. An error points just after `position`.
    #[inline]
    fn reserve(&mut self, count: usize, position: Position) -> Reg {
        let first = Reg(self.free);
        if count > usize::from(MAX_REGISTERS - self.free) {
            self.fail_registers(position);
        } else {
            self.free += count as u8;
            self.frame_size = self.frame_size.max(self.free);
        }
        first
    }

    #[cold]
    fn fail_registers(&mut self, position: Position) {
        let problem = "function or expression needs too many registers";
        self.failure.get_or_insert_with(|| Failure::Near(problem.to_owned(), position));
    }

    /// The number of registers that hold locals.
    fn level(&self) -> u8 {
        self.work.active.len() as u8
    }

    fn local_in(&self, register: Reg) -> Local {
        self.function.locals[self.work.active[usize::from(register.0)] as usize]
    }

    /// Whether a local at `level` or above is captured or `<close>`.
    fn needs_close(&self, level: u8) -> bool {
        (level..self.level()).any(|register| self.local_in(Reg(register)).needs_close())
    }

    /// Brings the next `count` locals into scope, in registers that are already reserved.
    fn activate(&mut self, count: u8) {
        let start = self.work.code.here();
        for _ in 0..count {
            let index = self.declared.len();
            self.work.active.push(index as u32);
            self.declared.push(LocalInfo {
                name: self.function.strings.get(self.function.locals[index].name),
                start,
                end: Pc(0),
            });
        }
    }

    /// Ends the scope of the locals at `level` and above.
    fn deactivate(&mut self, level: u8) {
        let end = self.work.code.here();
        for index in self.work.active.drain(usize::from(level)..) {
            self.declared[index as usize].end = end;
        }
        self.free = level;
    }
}
