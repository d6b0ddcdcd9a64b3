//! Guessing from the interpreter's feedback whether optimised code would beat baseline code.
//!
//! It does where values keep their types and shapes, and loses where it mostly calls out.

use ciranda_bytecode::{Instruction, Operand, Pc};

use super::{Tag, Target};
use crate::Builtin;
use crate::object::Proto;

/// Code suits if no more than one in so many of its instructions is slow when optimised.
/// A loop may have one more, since it is entered less often.
const INSTRUCTIONS_PER_SLOW_ONE: usize = 16;
/// Only so many instructions on each side are looked at.
const REACH: u32 = 150;

impl Proto {
    /// Whether the innermost loop round `pc` is likely to gain, or else the function.
    pub(super) fn suits_optimising(self, pc: Pc) -> bool {
        let last = (pc.0 + REACH).min(self.portable.code.len() as u32 - 1);
        let loop_ending_at = |end: u32| {
            let start = self.instruction(Pc(end)).jump_target()?.0;
            (start <= end.min(pc.0 + 1)).then_some((start, end))
        };
        let found = (pc.0..=last).find_map(loop_ending_at);
        let (start, end) = found.unwrap_or((0, last));
        let region = (start.max(pc.0.saturating_sub(REACH))..=end).map(Pc);
        let run = region.filter(|&pc| self.linked().has_learnt(pc));
        let (all, slow) =
            run.fold((0, 0), |(all, slow), pc| (all + 1, slow + usize::from(self.is_slow(pc))));
        slow <= all / INSTRUCTIONS_PER_SLOW_ONE + usize::from(found.is_some())
    }

    fn is_slow(self, pc: Pc) -> bool {
        use Instruction::*;
        let feedback = self.linked().feedback(pc);
        match (*self.instruction(pc), feedback.target) {
            (GetIndex { key: Operand::Reg(_), .. } | SetIndex { key: Operand::Reg(_), .. }, _) => {
                !matches!(feedback.types[1], Tag::Int | Tag::Float)
            }
            (GetIndex { .. } | SetIndex { .. }, _) => feedback.is_varied(),
            (Concat { .. } | Vararg { .. }, _) => true,
            (_, Target::Native(builtin) | Target::NativeClosure(builtin)) => {
                matches!(builtin, Builtin::None | Builtin::InPlace | Builtin::Next)
            }
            _ => false,
        }
    }
}
