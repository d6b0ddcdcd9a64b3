//! Portable register bytecode: what the compiler emits and `string.dump` stores.
//!
//! Internal to Ciranda: its interface may change in any release. The binary chunk format may not.

#![forbid(unsafe_code)]

mod instruction;
mod operand;
mod prototype;

pub use ciranda_number::ArithOp;
pub use instruction::Instruction;
pub use operand::{CompareOp, Const, Count, Operand, Pc, Reg, UnaryOp, UpvalueIndex};
pub use prototype::{Capture, Chunk, Constant, DebugInfo, LocalInfo, Prototype};
