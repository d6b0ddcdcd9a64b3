//! Portable register bytecode: what the compiler emits and `string.dump` stores.
//!
//! Internal to Ciranda: its interface may change in any release. The binary chunk format may not.

#![forbid(unsafe_code)]

pub mod chunk;
mod debug;
mod disassemble;
pub mod entries;
mod instruction;
mod operand;
mod prototype;
mod source;
mod strings;
mod verify;

pub use chunk::ChunkError;
pub use ciranda_number::ArithOp;
pub use debug::Variable;
pub use disassemble::disassemble;
pub use instruction::Instruction;
pub use operand::{CompareOp, Const, Count, Operand, Pc, Reg, UnaryOp, UpvalueIndex};
pub use prototype::{Capture, Chunk, Constant, DebugInfo, LocalInfo, Prototype};
pub use source::short_source;
pub use verify::{MAX_NESTING, MAX_UPVALUES, Verified, VerifyError, Violation};
