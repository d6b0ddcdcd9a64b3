//! The instructions that lowering needs, and how each processor encodes them.
//!
//! 1. A result may be in the same register as any input.
//! 2. An instruction may overwrite the scratch registers, but only to hold a constant or an input
//!    that it cannot take as it is.
//! 3. Copies, constants, loads and stores keep the flags.

mod a64;
mod code;
mod registers;
mod x64;

pub use a64::A64;
pub use code::{Code, Label};
pub use registers::{Reg, RegSet};
pub use x64::X64;

use crate::ir::{Op, Width};

/// The word of a native frame that keeps the return address, where a call does not push that.
pub const LINK_WORD: u16 = 2;

/// A place in memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Address {
    pub base: Reg,
    pub offset: i32,
}

pub fn at(base: Reg, offset: i32) -> Address {
    Address { base, offset }
}

/// An input that need not be in a register.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operand {
    Reg(Reg),
    /// An integer, or the bits of a float.
    Constant(i64),
    Memory(Address),
}

/// What the flags may say after a comparison. `Below` and `Above` are unsigned.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Condition {
    Equal,
    NotEqual,
    Less,
    NotLess,
    Greater,
    NotGreater,
    Below,
    NotBelow,
    Above,
    NotAbove,
}

impl Condition {
    /// This condition if `truth`, and otherwise its opposite.
    pub fn being(self, truth: bool) -> Condition {
        use Condition::*;
        match self {
            _ if truth => self,
            Equal => NotEqual,
            NotEqual => Equal,
            Less => NotLess,
            NotLess => Less,
            Greater => NotGreater,
            NotGreater => Greater,
            Below => NotBelow,
            NotBelow => Below,
            Above => NotAbove,
            NotAbove => Above,
        }
    }
}

/// An assembler for one kind of processor.
pub trait Machine: Default {
    /// The registers that hold the IR's values.
    const ALLOCATABLE: RegSet;
    /// Those of them that a C function keeps.
    const KEPT: RegSet;
    /// Those of them that a division or the high half of a product overwrites.
    const WIDE_RESULT: RegSet;
    /// The address of the VM, of the unit's frame and of its first register, and the fuel. A C
    /// function keeps all four.
    const VM: Reg;
    const FRAME: Reg;
    const BASE: Reg;
    const FUEL: Reg;
    const STACK: Reg;
    const SCRATCH: Reg;
    const FLOAT_SCRATCH: Reg;
    /// Where a C function takes words and returns them. Floats use the first float registers.
    const ARGUMENTS: [Reg; 6];
    const RESULTS: [Reg; 2];
    /// A register that a C function neither keeps nor takes an argument in.
    const CALL_TARGET: Reg;
    /// Those that a C function does not keep, but for its first four arguments. None is a scratch
    /// register, though one of those arguments may be.
    const TEMPORARIES: [Reg; 5];
    /// What a call pushes on the native stack.
    const RETURN_BYTES: u32;

    fn code(&mut self) -> &mut Code;

    /// Copies the bits of a register to another of either kind.
    fn copy(&mut self, dst: Reg, src: Reg);
    fn constant(&mut self, dst: Reg, bits: i64);
    fn load(&mut self, width: Width, dst: Reg, from: Address);
    fn store(&mut self, width: Width, src: Operand, to: Address);

    /// One of the IR's operations on two words.
    fn word_op(&mut self, op: Op, dst: Reg, a: Reg, b: Operand);
    /// One of the IR's operations on two floats.
    fn float_op(&mut self, op: Op, dst: Reg, a: Reg, b: Operand);
    /// One of the IR's operations that takes or gives one float.
    fn unary_op(&mut self, op: Op, dst: Reg, a: Reg);

    fn compare(&mut self, a: Reg, b: Operand);
    /// Compares memory with a constant that fits it. Only a word may be taken as signed.
    fn compare_memory(&mut self, width: Width, a: Address, b: i32);
    /// Compares the bits that a byte of memory has in common with `mask` to zero.
    fn test_memory(&mut self, a: Address, mask: u8);
    fn add_to_memory(&mut self, word: Address, amount: i32);
    /// Does one of the IR's comparisons of floats, and returns the condition for true.
    fn compare_floats(&mut self, op: Op, a: Reg, b: Reg) -> Condition;
    /// Compares the bits that `a` has in common with a constant, or with a byte of memory, to zero.
    fn test(&mut self, a: Reg, mask: Operand);
    /// Returns the condition that `mask` has the bit with the number in `index`.
    fn test_bit(&mut self, mask: u32, index: Reg) -> Condition;
    /// Sets `dst` to 1 or 0.
    fn set_if(&mut self, condition: Condition, dst: Reg);
    fn select(&mut self, condition: Condition, dst: Reg, yes: Reg, no: Reg);

    fn jump(&mut self, target: Label);
    fn jump_if(&mut self, condition: Condition, target: Label);
    fn jump_to(&mut self, address: Reg);
    /// Jumps to the address that a word of memory has.
    fn jump_through(&mut self, word: Address);
    fn call(&mut self, address: Reg);
    /// Takes the native frame, whose size is filled in by [`Machine::finish`].
    fn open_frame(&mut self);
    fn close_frame(&mut self);
    fn return_to_caller(&mut self);
    /// Pads with instructions that do nothing.
    fn align(&mut self, bytes: usize);

    /// Fills in the reference to a label that starts `bytes`, given its distance from there.
    fn patch_reference(bytes: &mut [u8], distance: i32);
    /// Fills in the size of the native frame, at a position that `open_frame` or `close_frame` noted.
    fn patch_frame(bytes: &mut [u8], size: u32);

    /// The size of a native frame with room for so many words, which keeps the stack aligned.
    fn frame_bytes(words: u16) -> u32 {
        (8 * u32::from(words) + Self::RETURN_BYTES).next_multiple_of(16) - Self::RETURN_BYTES
    }

    /// The word of the native frame with this index.
    fn frame_word(index: u16) -> Address {
        Address { base: Self::STACK, offset: 8 * i32::from(index) }
    }

    /// Puts an operand in a register.
    fn set(&mut self, dst: Reg, src: Operand) {
        match src {
            Operand::Reg(src) => self.copy(dst, src),
            Operand::Constant(bits) => self.constant(dst, bits),
            Operand::Memory(from) => self.load(Width::Word, dst, from),
        }
    }

    /// Puts an address itself in a register.
    fn set_address(&mut self, dst: Reg, Address { base, offset }: Address) {
        self.word_op(Op::Add, dst, base, Operand::Constant(offset.into()));
    }

    /// The finished code, with a native frame of so many words.
    fn finish(mut self, frame_words: u16) -> Vec<u8> {
        std::mem::take(self.code()).finish::<Self>(Self::frame_bytes(frame_words))
    }
}
