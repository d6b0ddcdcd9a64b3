//! The instructions of a function, and jumps whose targets are not yet known.
//!
//! A jump that lands on a `Jump` goes straight to that one's target. This is done as the code is
//! written: jumps to "here" wait until the next instruction shows where they should really go.

use std::mem;

use ciranda_bytecode::{Instruction, Pc, Prototype, Reg};

use super::take_exact;
use crate::tree::held_by;

/// The target of a jump that has none yet, and the end of a [`Jumps`] list.
pub const UNKNOWN: Pc = Pc(u32::MAX);

/// Jumps that will share a target. Until then they are linked through their `target` fields.
#[derive(Clone, Copy)]
#[must_use]
pub struct Jumps {
    first: Pc,
    last: Pc,
}

impl Jumps {
    pub const NONE: Self = Self { first: UNKNOWN, last: UNKNOWN };

    pub fn is_empty(self) -> bool {
        self.first == UNKNOWN
    }
}

impl Default for Jumps {
    fn default() -> Self {
        Self::NONE
    }
}

#[derive(Default)]
pub struct Code {
    instructions: Vec<Instruction>,
    lines: Vec<u32>,
    /// Jumps to the next instruction.
    arriving: Jumps,
    /// The latest position that something may jump to.
    last_target: u32,
}

impl Code {
    pub fn here(&self) -> Pc {
        Pc(self.instructions.len() as u32)
    }

    #[inline]
    pub fn emit(&mut self, instruction: Instruction, line: u32) {
        if !self.arriving.is_empty() {
            self.stop_arrivals_here();
        }
        self.instructions.push(instruction);
        self.lines.push(line);
    }

    pub fn last_mut(&mut self) -> Option<&mut Instruction> {
        self.instructions.last_mut()
    }

    /// Sets registers to nil, by widening the previous instruction if that did so next to them.
    pub fn load_nil(&mut self, Reg(start): Reg, count: u8, line: u32) {
        let end = start.saturating_add(count);
        if self.here().0 > self.last_target
            && let Some(Instruction::LoadNil { first, count }) = self.instructions.last_mut()
            && start <= first.0.saturating_add(*count)
            && first.0 <= end
        {
            let end = end.max(first.0.saturating_add(*count));
            first.0 = first.0.min(start);
            *count = end - first.0;
        } else {
            self.emit(Instruction::LoadNil { first: Reg(start), count }, line);
        }
    }

    /// Emits an instruction whose target is [`UNKNOWN`].
    pub fn emit_branch(&mut self, instruction: Instruction, line: u32) -> Jumps {
        let pc = self.here();
        self.emit(instruction, line);
        Jumps { first: pc, last: pc }
    }

    /// Emits a forward `Jump`, which takes along the jumps that would land on it.
    pub fn jump(&mut self, line: u32) -> Jumps {
        let arriving = mem::take(&mut self.arriving);
        let jump = self.emit_branch(Instruction::Jump { target: UNKNOWN }, line);
        self.join(arriving, jump)
    }

    /// Emits a `Jump` back to `target`.
    ///
    /// A conditional jump that would land on it cannot go backward itself. If it is on another
    /// line it gets a `Jump` of its own, or a line hook would see a line that is not being run.
    pub fn jump_back(&mut self, target: Pc, line: u32) {
        let mut arriving = mem::take(&mut self.arriving);
        let mut relay = self.here();
        self.emit(Instruction::Jump { target }, line);
        while let Some(jump) = self.pop(&mut arriving) {
            if matches!(self.instructions[jump.0 as usize], Instruction::Jump { .. }) {
                *self.target_of(jump) = target;
                continue;
            }
            let line = self.lines[jump.0 as usize];
            if self.lines[relay.0 as usize] != line {
                relay = self.here();
                self.emit(Instruction::Jump { target }, line);
            }
            *self.target_of(jump) = relay;
        }
    }

    /// Makes `jumps` go to whatever comes next.
    pub fn land(&mut self, jumps: Jumps) {
        self.arriving = self.join(self.arriving, jumps);
        self.mark_target();
    }

    /// The next position, as a target for jumps from later on.
    pub fn mark_target(&mut self) -> Pc {
        self.last_target = self.here().0;
        self.here()
    }

    /// Makes the arriving jumps land on the next instruction even if it is a `Jump`.
    pub fn stop_arrivals_here(&mut self) {
        let arriving = mem::take(&mut self.arriving);
        self.point(arriving, self.here());
    }

    pub fn point(&mut self, mut jumps: Jumps, target: Pc) {
        while let Some(jump) = self.pop(&mut jumps) {
            *self.target_of(jump) = target;
        }
    }

    pub fn join(&mut self, front: Jumps, back: Jumps) -> Jumps {
        if front.is_empty() {
            return back;
        }
        if back.is_empty() {
            return front;
        }
        *self.target_of(front.last) = back.first;
        Jumps { first: front.first, last: back.last }
    }

    fn pop(&mut self, jumps: &mut Jumps) -> Option<Pc> {
        let jump = (!jumps.is_empty()).then_some(jumps.first)?;
        jumps.first = mem::replace(self.target_of(jump), UNKNOWN);
        Some(jump)
    }

    fn target_of(&mut self, jump: Pc) -> &mut Pc {
        match &mut self.instructions[jump.0 as usize] {
            Instruction::Jump { target }
            | Instruction::JumpIf { target, .. }
            | Instruction::JumpCompare { target, .. }
            | Instruction::ForPrepare { exit: target, .. }
            | Instruction::ForInPrepare { call: target, .. } => target,
            other => unreachable!("{other:?} is in a list of jumps"),
        }
    }

    /// Hands the code over and gets ready for another function.
    pub fn finish(&mut self, prototype: &mut Prototype) {
        prototype.code = take_exact(&mut self.instructions);
        prototype.debug.lines = take_exact(&mut self.lines);
        self.last_target = 0;
    }

    pub fn bytes(&self) -> usize {
        held_by(&self.instructions) + held_by(&self.lines)
    }
}
