//! Which registers have an open upvalue at each instruction, and which upvalues never change.

use ciranda_bytecode::{Capture, Instruction, Pc, Prototype};

use super::registers::{Registers, successors};
use crate::object::Proto;

/// A longer function is not examined, so all that it captures counts as changing.
const LONGEST_EXAMINED: usize = 50_000;

/// What the closures that one function makes do to its registers.
pub struct Captures {
    /// By instruction, or empty if the function captures nothing.
    open: Vec<Registers>,
    /// The registers that are assigned while they have an upvalue, here or through it.
    pub changing: Registers,
    /// Whether no call is made in, or below, a register with an upvalue. Only made-up bytecode
    /// does that, and can then change its callee's registers.
    pub is_regular: bool,
}

impl Captures {
    /// Examines `function`.
    pub fn of(function: &Prototype) -> Captures {
        let mut captures =
            Captures { open: Vec::new(), changing: Registers::NONE, is_regular: true };
        if function.children.iter().all(|child| Registers::captured_by(child).is_empty()) {
            return captures;
        }
        captures.open = open_registers(function);
        for (&instruction, &open) in function.code.iter().zip(&captures.open) {
            let overwritten = open & Registers::written_by(instruction);
            match instruction {
                // A tail call of a native function returns at once, so it changes nothing that matters.
                Instruction::Call { .. }
                | Instruction::TailCall { .. }
                | Instruction::ForInCall { .. } => {
                    captures.is_regular &= overwritten.is_empty();
                }
                _ => {}
            }
            captures.changing |= overwritten;
        }
        for child in &function.children {
            let assigned = assigned_upvalues(child);
            for (index, capture) in child.captures.iter().enumerate() {
                if let (Capture::Local(register), true) = (capture, assigned.has(index)) {
                    captures.changing |= Registers::range(register.0.into(), 1);
                }
            }
        }
        captures
    }

    /// The upvalues that `function`, or any function inside it, assigns.
    pub fn assigned_upvalues(function: &Prototype) -> Registers {
        assigned_upvalues(function)
    }

    /// The registers that may have an upvalue when the instruction at `pc` starts.
    pub fn open_at(&self, pc: Pc) -> Registers {
        self.open.get(pc.0 as usize).copied().unwrap_or_default()
    }
}

fn open_registers(function: &Prototype) -> Vec<Registers> {
    let mut open = vec![Registers::NONE; function.code.len()];
    let is_closure =
        |&position: &usize| matches!(function.code[position], Instruction::Closure { .. });
    let mut pending: Vec<_> = (0..open.len()).rev().filter(is_closure).collect();
    // A set only grows, so each instruction is visited at most once for each register.
    while let Some(position) = pending.pop() {
        let instruction = function.code[position];
        let after = match instruction {
            Instruction::Closure { child, .. } => {
                open[position] | Registers::captured_by(&function.children[child as usize])
            }
            Instruction::Close { from } => open[position] & Registers::below(from.0.into()),
            _ => open[position],
        };
        for next in successors(instruction, Pc(position as u32)).map(|next| next.0 as usize) {
            if open.get(next).is_some_and(|&known| !(after - known).is_empty()) {
                open[next] |= after;
                pending.push(next);
            }
        }
    }
    open
}

/// The upvalues that `function`, or any function inside it, assigns.
fn assigned_upvalues(function: &Prototype) -> Registers {
    let mut assigned = Registers::NONE;
    for instruction in &function.code {
        if let Instruction::SetUpvalue { upvalue, .. } = instruction {
            assigned |= Registers::range(upvalue.0.into(), 1);
        }
    }
    for child in &function.children {
        let by_child = assigned_upvalues(child);
        for (index, capture) in child.captures.iter().enumerate() {
            if let (Capture::Upvalue(own), true) = (capture, by_child.has(index)) {
                assigned |= Registers::range(own.0.into(), 1);
            }
        }
    }
    assigned
}

impl Proto {
    /// Whether only the debug library can change this upvalue of its closures.
    pub(crate) fn has_constant_upvalue(self, index: usize) -> bool {
        index < 64 && self.constant_upvalues.get() >> index & 1 != 0
    }

    /// Tells its children which of their upvalues never change. Must come before it first runs.
    pub(super) fn find_constant_upvalues(self) {
        let mask = |count: usize, is_constant: &dyn Fn(usize) -> bool| {
            (0..count.min(64)).fold(0, |mask, index| mask | u64::from(is_constant(index)) << index)
        };
        if self.owns_upvalues.get() {
            let assigned = assigned_upvalues(&self.portable);
            self.constant_upvalues.set(mask(self.captures.len(), &|index| !assigned.has(index)));
        }
        if self.children.is_empty() || self.portable.code.len() > LONGEST_EXAMINED {
            return;
        }
        let captures = Captures::of(&self.portable);
        for child in self.children.iter().filter(|_| captures.is_regular) {
            child.constant_upvalues.set(mask(child.captures.len(), &|index| match child.captures
                [index]
            {
                Capture::Local(register) => !captures.changing.has(register.0.into()),
                Capture::Upvalue(own) => self.has_constant_upvalue(own.0.into()),
            }));
        }
    }
}
