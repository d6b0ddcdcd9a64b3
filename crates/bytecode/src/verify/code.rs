//! The verifier's checks on the instructions of one function.

use super::{Violation, require};
use crate::Instruction::{self, *};
use crate::entries::MAX_PACKED_BYTES;
use crate::operand::Field;
use crate::{Const, Count, Pc, Prototype, Reg};

/// The most list items that one instruction can store, an open one aside.
const ITEMS_PER_INSTRUCTION: u64 = u8::MAX as u64;

/// The hidden registers of a numeric loop, and its variable.
const NUMERIC_LOOP_REGISTERS: usize = 4;

/// The hidden registers of a generic loop.
const GENERIC_LOOP_REGISTERS: usize = 4;

/// A generic loop's call takes the iterator and its two arguments.
const ITERATOR_CALL_REGISTERS: u8 = 3;

pub(super) fn check(function: &Prototype) -> Result<(), (Pc, Violation)> {
    let code = &function.code;
    let packed_bytes = function.packed_entries().map(|entries| entries.bytes.len() as u64).sum();
    for entries in function.packed_entries() {
        require(entries.bytes.len() <= MAX_PACKED_BYTES, Violation::TableSize)
            .and(check_size(function, packed_bytes, entries.offset, ITEMS_PER_INSTRUCTION))
            .map_err(|violation| (Pc(0), violation))?;
    }
    let mut previous = None;
    for (&instruction, pc) in code.iter().zip((0..).map(Pc)) {
        check_fields(function, instruction)
            .and_then(|()| check_meaning(function, packed_bytes, instruction))
            .and_then(|()| check_jump(code, pc, instruction))
            .and_then(|()| check_sequence(previous, instruction))
            .map_err(|violation| (pc, violation))?;
        previous = Some(instruction);
    }
    // Neither of these starts a pair, so every pair is complete.
    require(matches!(previous, Some(Return { .. } | Jump { .. })), Violation::RunsOffEnd)
        .map_err(|violation| (Pc(code.len().saturating_sub(1) as u32), violation))
}

/// Checks what the type of each field says about it.
fn check_fields(function: &Prototype, instruction: Instruction) -> Result<(), Violation> {
    // The one register that these name starts a range, which may be empty.
    let is_range =
        matches!(instruction, LoadNil { .. } | Return { .. } | Vararg { .. } | Close { .. });
    instruction.try_for_each_field(
        #[inline(always)]
        |_, field| match field {
            Field::Reg(reg) => check_range(function, reg, usize::from(!is_range)),
            Field::Const(index) => {
                require((index.0 as usize) < function.constants.len(), Violation::Constant)
            }
            Field::Upvalue(index) => {
                require(usize::from(index.0) < function.captures.len(), Violation::Upvalue)
            }
            Field::Pc(target) => {
                require((target.0 as usize) < function.code.len(), Violation::JumpTarget)
            }
            _ => Ok(()),
        },
    )
}

fn check_range(function: &Prototype, first: Reg, len: usize) -> Result<(), Violation> {
    require(usize::from(first.0) + len <= usize::from(function.frame_size), Violation::Register)
}

/// How many of the counted values must fit the frame. The VM makes room for open ones itself.
fn fixed(count: Count) -> usize {
    match count {
        Count::Fixed(count) => count.into(),
        Count::Open => 0,
    }
}

/// Checks that the function could store `size` entries in a table: so many for each instruction,
/// and one for each byte of packed entries.
fn check_size(
    function: &Prototype,
    packed_bytes: u64,
    size: u32,
    per_instruction: u64,
) -> Result<(), Violation> {
    require(
        u64::from(size) <= per_instruction * function.code.len() as u64 + packed_bytes,
        Violation::TableSize,
    )
}

/// Checks what is particular to each instruction. There is no catch-all, so a new one must be judged.
fn check_meaning(
    prototype: &Prototype,
    packed_bytes: u64,
    instruction: Instruction,
) -> Result<(), Violation> {
    let range = |first, len| check_range(prototype, first, len);
    let string_key =
        |key: Const| require(prototype.string_constant(key).is_some(), Violation::KeyNotString);
    let fillable =
        |size, per_instruction| check_size(prototype, packed_bytes, size, per_instruction);
    match instruction {
        LoadNil { first, count } => range(first, count.into()),
        GetUpvalueField { key, .. } | SetUpvalueField { key, .. } => string_key(key),
        GetMethod { dst, key, .. } => range(dst, 2).and(string_key(key)),
        NewTable { items, fields, template, .. } => {
            let exists = template.is_none_or(|index| (index as usize) < prototype.templates.len());
            require(exists, Violation::Template)?;
            fillable(items, ITEMS_PER_INSTRUCTION).and(fillable(fields, 1))
        }
        SetList { table, count, offset } => {
            range(table, 1 + fixed(count)).and(fillable(offset, ITEMS_PER_INSTRUCTION))
        }
        Concat { first, count } => {
            require(count >= 2, Violation::Count).and(range(first, count.into()))
        }
        Call { function, args, results } => range(function, fixed(results).max(1 + fixed(args))),
        TailCall { function, args } => range(function, 1 + fixed(args)),
        Return { first, count } => range(first, fixed(count)),
        Vararg { first, count } => {
            require(prototype.is_vararg, Violation::NotVararg).and(range(first, fixed(count)))
        }
        Closure { child, .. } => {
            require((child as usize) < prototype.children.len(), Violation::Child)
        }
        ForPrepare { state, .. } | ForLoop { state, .. } => range(state, NUMERIC_LOOP_REGISTERS),
        ForInCall { state, variables } => {
            require(variables >= 1, Violation::Count)?;
            range(
                state,
                GENERIC_LOOP_REGISTERS + usize::from(variables.max(ITERATOR_CALL_REGISTERS)),
            )
        }
        // Each is tied to a `ForInCall` with the same `state`, whose range covers its own.
        ForInPrepare { .. } | ForInLoop { .. } => Ok(()),
        Move { .. }
        | LoadConst { .. }
        | GetUpvalue { .. }
        | SetUpvalue { .. }
        | GetIndex { .. }
        | SetIndex { .. }
        | Arith { .. }
        | Unary { .. }
        | Compare { .. }
        | Jump { .. }
        | JumpIf { .. }
        | JumpCompare { .. }
        | Close { .. }
        | ToBeClosed { .. } => Ok(()),
    }
}

/// Checks where a jump lands. Its target is known to exist.
fn check_jump(code: &[Instruction], pc: Pc, instruction: Instruction) -> Result<(), Violation> {
    let Some(target) = instruction.jump_target() else { return Ok(()) };
    let right_way = match instruction {
        Jump { .. } => true,
        ForLoop { .. } | ForInLoop { .. } => target <= pc,
        _ => target > pc,
    };
    require(right_way, Violation::JumpDirection)?;
    let landing = code[target.0 as usize];
    let splits_pair = open_input(landing).is_some() || matches!(landing, ForInLoop { .. });
    require(!splits_pair, Violation::JumpIntoPair)?;
    match instruction {
        ForInPrepare { state, .. } => {
            require(iterator_call(landing) == Some(state), Violation::GenericLoop)
        }
        _ => Ok(()),
    }
}

/// Checks that instructions that work in pairs stand together.
fn check_sequence(
    previous: Option<Instruction>,
    instruction: Instruction,
) -> Result<(), Violation> {
    let values_meet = match (previous.and_then(open_results), open_input(instruction)) {
        (Some(first_result), Some(first_input)) => first_input <= usize::from(first_result.0),
        (None, None) => true,
        _ => false,
    };
    require(values_meet, Violation::OpenCount)?;
    let stepped = match instruction {
        ForInLoop { state, .. } => Some(state),
        _ => None,
    };
    require(previous.and_then(iterator_call) == stepped, Violation::GenericLoop)
}

/// Where its results start, if their count is open.
fn open_results(instruction: Instruction) -> Option<Reg> {
    match instruction {
        Call { function: first, results: Count::Open, .. }
        | TailCall { function: first, .. }
        | Vararg { first, count: Count::Open } => Some(first),
        _ => None,
    }
}

/// The number of the register where its inputs start, if their count is open.
fn open_input(instruction: Instruction) -> Option<usize> {
    match instruction {
        Call { function: below, args: Count::Open, .. }
        | TailCall { function: below, args: Count::Open }
        | SetList { table: below, count: Count::Open, .. } => Some(usize::from(below.0) + 1),
        Return { first, count: Count::Open } => Some(first.0.into()),
        _ => None,
    }
}

/// Its loop's state, if it is a `ForInCall`.
fn iterator_call(instruction: Instruction) -> Option<Reg> {
    match instruction {
        ForInCall { state, .. } => Some(state),
        _ => None,
    }
}
