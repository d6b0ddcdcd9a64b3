//! The machine's limits on depth, size and count.

/// Slots in one thread's stack. More is a "stack overflow".
pub const MAX_STACK_SLOTS: usize = 1_000_000;

/// Further slots for the message handler and `__close` methods that run after a stack overflow.
pub const STACK_RESERVE_SLOTS: usize = 1_000;

/// Nested resumes and library functions that wait for Lua code. More is a "C stack overflow".
pub const MAX_NATIVE_DEPTH: u16 = 200;

/// Further levels for message handlers that run at [`MAX_NATIVE_DEPTH`].
pub const NATIVE_DEPTH_RESERVE: u16 = 20;

/// Calls into the VM, from host functions, hooks and finalisers, that even a small native stack takes.
/// One that is known to have more than 256 KiB left takes up to [`MAX_NATIVE_DEPTH`].
pub const SHALLOW_HOST_NESTING: u16 = 24;

/// Links in a chain of `__index`, `__newindex` or `__call` values.
pub const MAX_METAMETHOD_CHAIN: usize = 2_000;

/// Bytes in a string.
pub const MAX_STRING_LENGTH: usize = i32::MAX as usize;

/// The magnitude up to which every integer is also a float.
pub const EXACT_FLOATS: u64 = 1 << f64::MANTISSA_DIGITS;

/// Entries in each of a table's two parts.
pub const MAX_TABLE_ENTRIES: usize = 1 << 30;

/// Traced slots in a userdata.
pub const MAX_USERDATA_SLOTS: usize = 1 << 24;

/// Threads that an error has ended on its way to the host, and whose tracebacks it keeps.
pub const MAX_ESCAPED_THREADS: usize = MAX_NATIVE_DEPTH as usize;

/// Entries of the globals and the loaded modules that are searched for a function's name, in a
/// traceback or a complaint about an argument. A table that would pass this is left out.
pub const MAX_SEARCHED_NAMES: usize = 4_096;

/// Bytes by which a VM may pass its memory limit between two safe points.
pub const MEMORY_OVERDRAFT: usize = 64 << 10;

/// The bytes that a heap with this memory limit may hold, the gaps between its objects included.
/// Pages are of a fixed size, so even a small heap needs some.
pub const fn most_held_bytes(limit: usize) -> usize {
    limit + limit / 4 * 3 + (1 << 20)
}

/// Bytes of compiled code and of profiles in one VM. With so many, nothing more is compiled.
pub const MAX_COMPILED_BYTES: usize = 64 << 20;

/// Fuel between two looks at the deadline, the interrupt and the threads waiting for the lock.
pub const FUEL_SLICE: i64 = 10_000;

/// Fuel for all the `__close` methods that run after a kill.
pub const KILL_GRACE_FUEL: i64 = 20_000;

/// Instructions that a function or a loop may have and still cost one unit of fuel.
pub const LONGEST_FREE_STRETCH: usize = 512;

/// Instructions of a longer one that a unit of fuel pays for.
pub const INSTRUCTIONS_PER_FUEL: usize = 32;

/// Bytes that one unit of fuel pays for copying or comparing.
pub const BYTES_PER_FUEL: usize = 64;

/// The bytes of a numeral that one unit of fuel pays for reading.
pub const NUMERAL_BYTES_PER_FUEL: usize = 8;
