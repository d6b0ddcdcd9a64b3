//! What is known of a function's registers at each instruction.
//!
//! The verifier keeps code from harming the VM. It lets code read a register that an earlier call
//! has left its own values in, or keep an upvalue on one that a later call will use. Either would
//! show a script the locals of a function that it has called, so code in an image must do neither.
//! The compiler's never does.

use std::cell::OnceCell;
use std::cmp::Reverse;
use std::collections::BinaryHeap;

use ciranda_bytecode::{Count, Instruction, Pc, Prototype, Reg};

use crate::tier::{Captures, Registers, successors};

/// What holds when an instruction starts.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) struct Facts {
    /// The registers that the function itself has written, by every path.
    pub assigned: Registers,
    /// Those that hold the state of a numeric loop, by every path.
    pub counting: Registers,
    /// Those that may have an upvalue.
    pub captured: Registers,
    /// Those that may be `<close>` variables.
    pub closable: Registers,
}

pub(super) struct Flow {
    /// By instruction. `None` for one that cannot be reached.
    facts: Vec<Option<Facts>>,
    live: OnceCell<Vec<Registers>>,
    changing: OnceCell<Registers>,
    /// How many instructions were looked at.
    pub work: usize,
}

/// The bytes that a flow holds for each instruction, at most.
pub(super) const BYTES_PER_INSTRUCTION: usize =
    size_of::<Option<Facts>>() + 2 * size_of::<Registers>();

fn after(register: Reg, offset: usize) -> Registers {
    Registers::from(usize::from(register.0) + offset)
}

pub(super) fn span(first: Reg, count: usize) -> Registers {
    Registers::range(first.0.into(), count)
}

fn counted(first: Reg, count: Count) -> Registers {
    if let Count::Fixed(count) = count { span(first, count.into()) } else { after(first, 0) }
}

/// The registers whose values `instruction` itself uses.
fn operands(instruction: Instruction) -> Registers {
    use Instruction::*;
    Registers::read_by(instruction)
        & match instruction {
            NewTable { .. } | Closure { .. } => Registers::NONE,
            Concat { first, .. } | SetList { table: first, .. } => after(first, 0),
            Call { function, .. } | TailCall { function, .. } => after(function, 0),
            ForInPrepare { state, .. } | ForInCall { state, .. } => after(state, 0),
            _ => Registers::from(0),
        }
}

/// The registers that other code may use during `instruction`, and those that it writes after that.
fn effects(instruction: Instruction, jumps: bool) -> (Registers, Registers) {
    use Instruction::*;
    match instruction {
        Call { function, results, .. } => (after(function, 0), counted(function, results)),
        TailCall { function: first, .. } | Vararg { first, count: Count::Open } => {
            (after(first, 0), after(first, 0))
        }
        // A finaliser may run above what these leave.
        NewTable { dst, .. } | Closure { dst, .. } | Concat { first: dst, .. } => {
            (after(dst, 1), span(dst, 1))
        }
        SetList { table, .. } => (after(table, 1), Registers::NONE),
        ForInCall { state, variables } => {
            (after(state, 4), span(Reg(state.0 + 4), variables.into()))
        }
        // The interpreter does not write the variables of the turn that ends a loop.
        ForInLoop { state, .. } if !jumps => (after(state, 4), Registers::NONE),
        ForPrepare { .. } if jumps => (Registers::NONE, Registers::NONE),
        ForLoop { state, .. } if jumps => (Registers::NONE, span(Reg(state.0 + 3), 1)),
        ForLoop { .. } => (Registers::NONE, Registers::NONE),
        _ => (Registers::NONE, Registers::written_by(instruction)),
    }
}

impl Facts {
    /// What holds after `instruction`, or `None` if it could see another function's values.
    fn past(self, function: &Prototype, instruction: Instruction, jumps: bool) -> Option<Facts> {
        let (lent, written) = effects(instruction, jumps);
        let mut next = Facts {
            assigned: (self.assigned - lent) | written,
            counting: self.counting - lent - written,
            ..self
        };
        let mut is_sound = (operands(instruction) - self.assigned).is_empty()
            && (lent & (self.captured | self.closable)).is_empty();
        match instruction {
            Instruction::Closure { child, .. } => {
                let new = Registers::captured_by(&function.children[child as usize]);
                next.captured |= new;
                next.counting = next.counting - next.captured;
                is_sound &= (new - next.assigned).is_empty();
            }
            Instruction::Close { from } => {
                next.captured = next.captured - after(from, 0);
                next.closable = next.closable - after(from, 0);
            }
            Instruction::ToBeClosed { variable } => next.closable |= span(variable, 1),
            Instruction::ForInPrepare { state, .. } => next.closable |= span(Reg(state.0 + 3), 1),
            Instruction::ForPrepare { state, .. } if !jumps => {
                next.counting |= span(state, 3) - self.captured;
            }
            // It adds the bits of its step, whatever they are, and an address must stay secret.
            Instruction::ForLoop { state, .. } => {
                is_sound &= (span(state, 3) - self.counting).is_empty();
            }
            _ => {}
        }
        is_sound.then_some(next)
    }

    fn merged(self, other: Facts) -> Facts {
        Facts {
            assigned: self.assigned & other.assigned,
            counting: self.counting & other.counting,
            captured: self.captured | other.captured,
            closable: self.closable | other.closable,
        }
    }
}

/// Where control goes from the instruction at `pc`, and whether by a jump.
fn edges(instruction: Instruction, pc: usize) -> impl Iterator<Item = (usize, bool)> {
    let count = successors(instruction, Pc(pc as u32)).count();
    let jump = instruction.jump_target().map(|_| count - 1);
    let targets = successors(instruction, Pc(pc as u32)).enumerate();
    targets.map(move |(index, target)| (target.0 as usize, Some(index) == jump))
}

impl Flow {
    /// Examines verified code. `None` if it could see the values of another function.
    pub fn of(function: &Prototype) -> Option<Flow> {
        let mut facts = vec![None; function.code.len()];
        let assigned = Registers::below(function.parameters.into());
        facts[0] = Some(Facts { assigned, ..Facts::default() });
        // Each set changes in one direction only, which bounds the visits to an instruction.
        let (mut pending, mut work) = (BinaryHeap::from([Reverse(0)]), 0);
        while let Some(Reverse(pc)) = pending.pop() {
            if pending.peek() == Some(&Reverse(pc)) {
                continue;
            }
            let (instruction, before) = (function.code[pc], facts[pc]?);
            work += 1;
            if matches!(instruction, Instruction::Return { .. }) {
                before.past(function, instruction, false)?;
            }
            for (target, jumps) in edges(instruction, pc) {
                let next = before.past(function, instruction, jumps)?;
                let merged = Some(facts[target].map_or(next, |known| next.merged(known)));
                if std::mem::replace(&mut facts[target], merged) != merged {
                    pending.push(Reverse(target));
                }
            }
        }
        Some(Flow { facts, live: OnceCell::new(), changing: OnceCell::new(), work })
    }

    /// What holds when the instruction at `pc` starts, if it can be reached.
    #[inline]
    pub fn at(&self, pc: usize) -> Option<&Facts> {
        self.facts.get(pc)?.as_ref()
    }

    /// The registers whose values matter when the instruction at `pc` starts. Compiled code leaves
    /// anything in the others.
    pub fn live_at(&self, function: &Prototype, pc: usize) -> Registers {
        let Some(facts) = self.at(pc) else { return Registers::NONE };
        (self.live.get_or_init(|| liveness(function))[pc] | facts.captured) & facts.assigned
    }

    /// Whether compiled code takes it that no closure assigns this register.
    pub fn is_steady(&self, function: &Prototype, register: usize) -> bool {
        !self.changing.get_or_init(|| Captures::of(function).changing).has(register)
    }
}

fn liveness(function: &Prototype) -> Vec<Registers> {
    let code = &function.code;
    let mut jumps = Vec::new();
    for (pc, instruction) in code.iter().enumerate() {
        jumps.extend(instruction.jump_target().map(|target| (target.0 as usize, pc)));
    }
    jumps.sort_unstable();
    let mut live = vec![Registers::NONE; code.len()];
    let mut pending: BinaryHeap<usize> = (0..code.len()).collect();
    while let Some(pc) = pending.pop() {
        let mut needed = Registers::read_by(code[pc]);
        for (target, jumps) in edges(code[pc], pc) {
            let (lent, written) = effects(code[pc], jumps);
            needed |= live[target] - lent - written;
        }
        if std::mem::replace(&mut live[pc], needed) != needed {
            let sources = &jumps[jumps.partition_point(|jump| jump.0 < pc)..];
            pending.extend(sources.iter().take_while(|jump| jump.0 == pc).map(|jump| jump.1));
            pending.extend(pc.checked_sub(1));
        }
    }
    live
}
