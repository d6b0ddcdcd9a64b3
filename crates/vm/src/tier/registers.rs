//! The registers that each instruction reads and writes, and where control goes from it.

use std::ops::{BitAnd, BitOr, BitOrAssign, Sub};

use ciranda_bytecode::{Capture, Count, Instruction, Operand, Pc, Prototype, Reg};

/// A set of a function's registers, or of its upvalues.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Registers([u128; 2]);

impl Registers {
    /// The empty set.
    pub const NONE: Registers = Registers([0; 2]);

    /// The registers from 0 up to, but not including, `end`.
    pub fn below(end: usize) -> Registers {
        let mask = |count: usize| u128::MAX.checked_shr(128 - count.min(128) as u32).unwrap_or(0);
        Registers([mask(end), mask(end.saturating_sub(128))])
    }

    pub(crate) fn from(first: usize) -> Registers {
        Registers::below(256) - Registers::below(first)
    }

    /// So many registers from `first` up.
    pub fn range(first: usize, count: usize) -> Registers {
        Registers::below(first + count) - Registers::below(first)
    }

    /// Whether the register with this number is a member.
    pub fn has(self, register: usize) -> bool {
        self.0.get(register / 128).is_some_and(|word| word >> (register % 128) & 1 != 0)
    }

    /// Whether it has no member.
    pub fn is_empty(self) -> bool {
        self == Registers::NONE
    }

    /// The registers whose values `instruction` uses. At a call or an allocation, the collector
    /// and the debug library can see all the lower ones.
    pub fn read_by(instruction: Instruction) -> Registers {
        use Instruction::*;
        let operand = |operand| if let Operand::Reg(it) = operand { one(it) } else { Self::NONE };
        let through = |last: Reg, more: usize| Registers::below(usize::from(last.0) + 1 + more);
        match instruction {
            LoadConst { .. } | LoadNil { .. } | GetUpvalue { .. } | GetUpvalueField { .. } => {
                Self::NONE
            }
            Jump { .. } | Vararg { .. } | Close { .. } => Self::NONE,
            Move { src, .. } | SetUpvalue { src, .. } | Unary { src, .. } => one(src),
            GetMethod { object: it, .. }
            | JumpIf { value: it, .. }
            | ToBeClosed { variable: it } => one(it),
            SetUpvalueField { value, .. } => operand(value),
            GetIndex { table, key, .. } => one(table) | operand(key),
            SetIndex { table, key, value } => one(table) | operand(key) | operand(value),
            Arith { lhs, rhs, .. } | Compare { lhs, rhs, .. } | JumpCompare { lhs, rhs, .. } => {
                operand(lhs) | operand(rhs)
            }
            NewTable { dst, .. } | Closure { dst, .. } => Registers::below(dst.0.into()),
            Concat { first, count } => Registers::below(usize::from(first.0) + usize::from(count)),
            SetList { table: last, count, .. }
            | Call { function: last, args: count, .. }
            | TailCall { function: last, args: count } => through(last, most(count)),
            Return { first, count } => Registers::range(first.0.into(), most(count)),
            ForPrepare { state, .. } | ForLoop { state, .. } => Registers::range(state.0.into(), 3),
            ForInPrepare { state, .. } | ForInCall { state, .. } => through(state, 3),
            ForInLoop { state, .. } => Registers::range(state.0.into(), 5),
        }
    }

    /// The registers whose old values `instruction` may replace, and nothing reads afterwards
    /// unless the instruction reads them itself.
    pub fn written_by(instruction: Instruction) -> Registers {
        use Instruction::*;
        let after = |first: Reg, offset: usize| usize::from(first.0) + offset;
        match instruction {
            Move { dst, .. } | LoadConst { dst, .. } | GetUpvalue { dst, .. } => one(dst),
            GetUpvalueField { dst, .. } | GetIndex { dst, .. } | NewTable { dst, .. } => one(dst),
            Arith { dst, .. } | Unary { dst, .. } | Compare { dst, .. } | Closure { dst, .. } => {
                one(dst)
            }
            LoadNil { first, count } => Registers::range(first.0.into(), count.into()),
            GetMethod { dst, .. } => Registers::range(dst.0.into(), 2),
            Vararg { first, count } => Registers::range(first.0.into(), most(count)),
            Concat { first, .. }
            | Call { function: first, .. }
            | TailCall { function: first, .. } => Registers::from(first.0.into()),
            ForPrepare { state, .. } => Registers::range(state.0.into(), 4),
            ForLoop { state, .. } => one(state) | Registers::range(after(state, 3), 1),
            ForInCall { state, .. } => Registers::from(after(state, 4)),
            ForInLoop { state, .. } => Registers::range(after(state, 2), 1),
            _ => Registers::NONE,
        }
    }

    /// The registers of its parent that a closure of `child` captures.
    pub(crate) fn captured_by(child: &Prototype) -> Registers {
        child.captures.iter().fold(Registers::NONE, |all, capture| match *capture {
            Capture::Local(register) => all | one(register),
            Capture::Upvalue(_) => all,
        })
    }
}

fn one(register: Reg) -> Registers {
    Registers::range(register.0.into(), 1)
}

fn most(count: Count) -> usize {
    if let Count::Fixed(count) = count { count.into() } else { 256 }
}

/// The instructions that may run after the one at `pc`, in the same call.
pub fn successors(instruction: Instruction, pc: Pc) -> impl Iterator<Item = Pc> {
    use Instruction::{ForInPrepare, Jump, Return};
    let falls_through = !matches!(instruction, Jump { .. } | Return { .. } | ForInPrepare { .. });
    falls_through.then_some(Pc(pc.0 + 1)).into_iter().chain(instruction.jump_target())
}

/// Whether `instruction` takes the open results of the one before it.
pub fn takes_open_results(instruction: Instruction) -> bool {
    use Instruction::{Call, Return, SetList, TailCall};
    matches!(
        instruction,
        Call { args: Count::Open, .. }
            | TailCall { args: Count::Open, .. }
            | Return { count: Count::Open, .. }
            | SetList { count: Count::Open, .. }
    )
}

impl BitOr for Registers {
    type Output = Registers;

    fn bitor(self, other: Registers) -> Registers {
        Registers([self.0[0] | other.0[0], self.0[1] | other.0[1]])
    }
}

impl BitOrAssign for Registers {
    fn bitor_assign(&mut self, other: Registers) {
        *self = *self | other;
    }
}

impl BitAnd for Registers {
    type Output = Registers;

    fn bitand(self, other: Registers) -> Registers {
        Registers([self.0[0] & other.0[0], self.0[1] & other.0[1]])
    }
}

impl Sub for Registers {
    type Output = Registers;

    fn sub(self, other: Registers) -> Registers {
        Registers([self.0[0] & !other.0[0], self.0[1] & !other.0[1]])
    }
}

/// The instructions that the interpreter's handler for the one at `pc` may do, with their positions.
pub fn handled_together(code: &[Instruction], pc: Pc) -> impl Iterator<Item = (Instruction, Pc)> {
    use Instruction::{Call, ForInCall, ForInLoop, Vararg};
    let count = match code[pc.0 as usize..] {
        [ForInCall { .. }, ForInLoop { .. }, ..]
        | [Vararg { count: Count::Open, .. }, Call { .. }, ..] => 2,
        _ => 1,
    };
    code[pc.0 as usize..].iter().copied().zip((pc.0..pc.0 + count).map(Pc))
}
