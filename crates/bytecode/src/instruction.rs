//! The instruction set, listed once.
//!
//! `R[x]` is a register, `K[x]` a constant and `U[x]` an upvalue. Code keeps these rules:
//!
//! 1. Registers are used as a stack. A call's function, a `NewTable`'s or `Closure`'s `dst` and a
//!    `Concat`'s operands are the highest live registers; the collector ignores those above.
//! 2. Only `Jump`, `ForLoop` and `ForInLoop` go backward, so only they need to charge fuel.
//! 3. An instruction with an open result count is directly followed by one with an open input
//!    count. That one is no jump target, and its values start at or below the first open result.
//! 4. `Return` and `TailCall` close the function's upvalues, and `Return` its `<close>` variables.

use crate::chunk::{ChunkError, Reader, Wire, Writer};
use crate::operand::Field;
use crate::{ArithOp, CompareOp, Const, Count, Operand, Pc, Reg, UnaryOp, UpvalueIndex};

/// Expands the list into the enum, its encoder and decoder, and the walk over its fields that the
/// verifier and the disassembler use. The numbers and the order of fields are the chunk format's.
macro_rules! instructions {
    ($($(#[$doc:meta])* $code:literal $name:ident { $($field:ident: $kind:ty),* },)*) => {
        /// One portable instruction.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        #[allow(missing_docs)]
        pub enum Instruction {
            $($(#[$doc])* $name { $($field: $kind),* },)*
        }

        impl Instruction {
            /// The name of its variant.
            pub fn name(&self) -> &'static str {
                match self {
                    $(Self::$name { .. } => stringify!($name),)*
                }
            }

            /// Shows `visit` the name and value of each field, until it fails.
            #[inline(always)]
            pub(crate) fn try_for_each_field<E>(
                self,
                mut visit: impl FnMut(&'static str, Field) -> Result<(), E>,
            ) -> Result<(), E> {
                match self {
                    $(Self::$name { $($field),* } => {
                        $(visit(stringify!($field), $field.into())?;)*
                    })*
                }
                Ok(())
            }
        }

        impl Wire for Instruction {
            fn write(&self, writer: &mut Writer) {
                match self {
                    $(Self::$name { $($field),* } => {
                        u8::write(&$code, writer);
                        $($field.write(writer);)*
                    })*
                }
            }

            #[inline]
            fn read(reader: &mut Reader) -> Result<Self, ChunkError> {
                match u8::read(reader)? {
                    $($code => Ok(Self::$name { $($field: Wire::read(reader)?),* }),)*
                    _ => Err(ChunkError::Malformed("unknown opcode")),
                }
            }
        }
    };
}

instructions! {
    /// `R[dst] = R[src]`
    0 Move { dst: Reg, src: Reg },
    /// `R[dst] = K[value]`
    1 LoadConst { dst: Reg, value: Const },
    /// Sets `count` registers from `first` to nil.
    2 LoadNil { first: Reg, count: u8 },
    /// `R[dst] = U[upvalue]`
    3 GetUpvalue { dst: Reg, upvalue: UpvalueIndex },
    /// `U[upvalue] = R[src]`
    4 SetUpvalue { upvalue: UpvalueIndex, src: Reg },
    /// `R[dst] = U[upvalue][K[key]]` for a string key: a global, or a field of any upvalue.
    5 GetUpvalueField { dst: Reg, upvalue: UpvalueIndex, key: Const },
    /// `U[upvalue][K[key]] = value` for a string key.
    6 SetUpvalueField { upvalue: UpvalueIndex, key: Const, value: Operand },
    /// `R[dst] = R[table][key]`
    7 GetIndex { dst: Reg, table: Reg, key: Operand },
    /// `R[table][key] = value`
    8 SetIndex { table: Reg, key: Operand, value: Operand },
    /// `R[dst + 1] = R[object]; R[dst] = R[object][K[key]]` for a string key.
    9 GetMethod { dst: Reg, object: Reg, key: Const },
    /// `R[dst] = {}` for a constructor with `items` list items (an open last one not counted) and
    /// `fields` keyed ones. `template` indexes the prototype's templates.
    10 NewTable { dst: Reg, items: u32, fields: u32, template: Option<u32> },
    /// `R[table][offset + i] = R[table + i]` for `i` from 1 to `count`.
    11 SetList { table: Reg, count: Count, offset: u32 },
    /// `R[dst] = lhs op rhs`
    12 Arith { op: ArithOp, dst: Reg, lhs: Operand, rhs: Operand },
    /// `R[dst] = op R[src]`
    13 Unary { op: UnaryOp, dst: Reg, src: Reg },
    /// `R[first] = R[first] .. R[first + 1] .. ` over `count` registers, two or more.
    14 Concat { first: Reg, count: u8 },
    /// `R[dst] = (lhs op rhs) == expect`
    15 Compare { op: CompareOp, dst: Reg, lhs: Operand, rhs: Operand, expect: bool },
    /// Goes to `target`.
    16 Jump { target: Pc },
    /// Goes forward to `target` if the truth of `R[value]` is `expect`.
    17 JumpIf { value: Reg, expect: bool, target: Pc },
    /// Goes forward to `target` if `(lhs op rhs) == expect`.
    18 JumpCompare { op: CompareOp, lhs: Operand, rhs: Operand, expect: bool, target: Pc },
    /// Calls `R[function]` with the `args` registers after it. Results start at `R[function]`.
    19 Call { function: Reg, args: Count, results: Count },
    /// Calls a Lua function in the caller's place. A native one is called with open results, which
    /// the next instruction returns.
    20 TailCall { function: Reg, args: Count },
    /// Returns `count` values from `R[first]`.
    21 Return { first: Reg, count: Count },
    /// Copies `count` extra arguments to the registers from `first`.
    22 Vararg { first: Reg, count: Count },
    /// `R[dst]` = a closure of the child prototype `child`.
    23 Closure { dst: Reg, child: u32 },
    /// Closes the upvalues and `<close>` variables at `R[from]` and above.
    24 Close { from: Reg },
    /// Makes `R[variable]` a `<close>` variable.
    25 ToBeClosed { variable: Reg },
    /// Starts a numeric loop over start, limit and step at `R[state]`. Sets the variable
    /// `R[state + 3]` and falls into the body, or goes forward to `exit`.
    26 ForPrepare { state: Reg, exit: Pc },
    /// Steps a numeric loop, and goes back to `body` unless it has ended.
    27 ForLoop { state: Reg, body: Pc },
    /// Starts a generic loop over iterator, state, control and closing value at `R[state]`.
    /// Makes the last a `<close>` variable and goes forward to `call`, the loop's `ForInCall`.
    28 ForInPrepare { state: Reg, call: Pc },
    /// Calls the iterator for `variables` values (one or more) at `R[state + 4]`. The call needs
    /// three registers there. A `ForInLoop` with the same `state` directly follows.
    29 ForInCall { state: Reg, variables: u8 },
    /// Unless `R[state + 4]` is nil, copies it to `R[state + 2]` and goes back to `body`.
    30 ForInLoop { state: Reg, body: Pc },
}

impl Instruction {
    /// Where it may go other than to the next instruction.
    #[inline]
    pub fn jump_target(self) -> Option<Pc> {
        let found = self.try_for_each_field(
            #[inline(always)]
            |_, field| match field {
                Field::Pc(target) => Err(target),
                _ => Ok(()),
            },
        );
        found.err()
    }
}
