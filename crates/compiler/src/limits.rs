//! What a source may not exceed. All but the first are the reference's limits.

/// The length of a source, so that offsets and lines fit in 32 bits.
pub const MAX_SOURCE_BYTES: usize = i32::MAX as usize;

/// Nested statements and expressions. This bounds all native recursion in the compiler.
pub const MAX_NESTING: u32 = 200;

/// The targets of one assignment.
pub const MAX_TARGETS: u32 = 200;

/// The local variables of a function that are in scope at once.
pub const MAX_LOCALS: usize = 200;

/// The upvalues of a function.
pub const MAX_UPVALUES: usize = ciranda_bytecode::MAX_UPVALUES;

/// The registers of a function: its locals and the values that its expressions hold.
pub const MAX_REGISTERS: u8 = 254;
