//! AArch64, and its standard convention. Register 18 belongs to the platform, and is left alone.

use super::{Address, Code, Condition, LINK_WORD, Label, Machine, Operand, Reg, RegSet};
use crate::ir::{Op, Width};

/// Holds a constant or a word of memory for one instruction.
const OPERAND: Reg = Reg(17);
/// Holds an offset, or a second such operand.
const SPARE: Reg = Reg(15);
const LINK: Reg = Reg(30);
/// The stack pointer as a base, and otherwise zero.
const ZERO: Reg = Reg(31);

const ADD_IMMEDIATE: u32 = 0x9100_0000;
const SUB_IMMEDIATE: u32 = 0xD100_0000;
/// Makes either of those set the flags.
const SETS_FLAGS: u32 = 1 << 29;
const ORR: u32 = 0xAA00_0000;
const ANDS: u32 = 0xEA00_0000;
const LSRV: u32 = 0x9AC0_2400;
const B: u32 = 0x1400_0000;

fn code_of(condition: Condition) -> u32 {
    match condition {
        Condition::Equal => 0,
        Condition::NotEqual => 1,
        Condition::NotBelow => 2,
        Condition::Below => 3,
        Condition::Above => 8,
        Condition::NotAbove => 9,
        Condition::NotLess => 10,
        Condition::Less => 11,
        Condition::Greater => 12,
        Condition::NotGreater => 13,
    }
}

/// The instruction that adds `word`, if that fits in one.
fn add_immediate(word: i64) -> Option<u32> {
    let opcode = if word < 0 { SUB_IMMEDIATE } else { ADD_IMMEDIATE };
    (word.unsigned_abs() < 1 << 12).then(|| opcode | (word.unsigned_abs() as u32) << 10)
}

/// Adds bits to the instruction in `bytes`.
fn patch(bytes: &mut [u8], field: impl FnOnce(u32) -> u32) {
    let instruction = u32::from_le_bytes([bytes[0], bytes[1], bytes[2], bytes[3]]);
    bytes.copy_from_slice(&(instruction | field(instruction)).to_le_bytes());
}

#[derive(Default)]
pub struct A64(Code);

impl A64 {
    fn put(&mut self, instruction: u32) {
        self.0.put(&instruction.to_le_bytes());
    }

    fn two(&mut self, opcode: u32, d: Reg, n: Reg) {
        self.put(opcode | u32::from(n.number()) << 5 | u32::from(d.number()));
    }

    fn three(&mut self, opcode: u32, d: Reg, n: Reg, m: Reg) {
        self.two(opcode | u32::from(m.number()) << 16, d, n);
    }

    /// The register that has `operand`, which is `spare` unless it is in one.
    fn in_register(&mut self, operand: Operand, spare: Reg) -> Reg {
        match operand {
            Operand::Reg(register) => register,
            _ => {
                self.set(spare, operand);
                spare
            }
        }
    }

    fn transfer(&mut self, is_load: bool, width: Width, data: Reg, address: Address) {
        let size = match width {
            Width::Byte => 0,
            Width::Half => 1,
            Width::Single => 2,
            Width::Word => 3,
        };
        let opcode = size << 30 | u32::from(data.is_float()) << 26 | u32::from(is_load) << 22;
        let Address { base, offset } = address;
        if (0..1 << (12 + size)).contains(&offset) && offset.trailing_zeros() >= size {
            self.two(opcode | 0x3900_0000 | (offset as u32 >> size) << 10, data, base);
        } else if (-256..256).contains(&offset) {
            self.two(opcode | 0x3800_0000 | (offset as u32 & 0x1FF) << 12, data, base);
        } else {
            self.constant(SPARE, offset.into());
            self.three(opcode | 0x3820_6800, data, base, SPARE);
        }
    }
}

impl Machine for A64 {
    const ALLOCATABLE: RegSet = RegSet::new(0x1F80_7FFF, 0x7FFF_00FF);
    const KEPT: RegSet = RegSet::new(0x1F80_0000, 0);
    const WIDE_RESULT: RegSet = RegSet::NONE;
    const VM: Reg = Reg(19);
    const FRAME: Reg = Reg(20);
    const BASE: Reg = Reg(21);
    const FUEL: Reg = Reg(22);
    const STACK: Reg = Reg(31);
    const SCRATCH: Reg = Reg(16);
    const FLOAT_SCRATCH: Reg = Reg::float(31);
    const ARGUMENTS: [Reg; 6] = [Reg(0), Reg(1), Reg(2), Reg(3), Reg(4), Reg(5)];
    const RESULTS: [Reg; 2] = [Reg(0), Reg(1)];
    const CALL_TARGET: Reg = Reg(16);
    const TEMPORARIES: [Reg; 5] = [Reg(4), Reg(5), Reg(6), Reg(7), Reg(8)];
    const RETURN_BYTES: u32 = 0;

    fn code(&mut self) -> &mut Code {
        &mut self.0
    }

    fn copy(&mut self, dst: Reg, src: Reg) {
        match (dst.is_float(), src.is_float()) {
            _ if dst == src => {}
            (false, false) => self.three(ORR, dst, ZERO, src),
            (true, true) => self.two(0x1E60_4000, dst, src),
            (true, false) => self.two(0x9E67_0000, dst, src),
            (false, true) => self.two(0x9E66_0000, dst, src),
        }
    }

    fn constant(&mut self, dst: Reg, bits: i64) {
        const MOVN: u32 = 0x9280_0000;
        const MOVZ: u32 = 0xD280_0000;
        const MOVK: u32 = 0xF280_0000;
        let d = u32::from(dst.number());
        if dst.is_float() {
            let literal = self.0.literal(bits);
            self.0.refer_to(literal);
            return self.put(0x5C00_0000 | d);
        }
        let part = |index: u32| u32::from((bits >> (16 * index)) as u16);
        let (opcode, filling) = if bits < 0 { (MOVN, 0xFFFF) } else { (MOVZ, 0) };
        let mut needed = (0..4).filter(|&index| part(index) != filling);
        let first = needed.next().unwrap_or(0);
        self.put(opcode | first << 21 | (part(first) ^ filling) << 5 | d);
        needed.for_each(|index| self.put(MOVK | index << 21 | part(index) << 5 | d));
    }

    fn load(&mut self, width: Width, dst: Reg, from: Address) {
        self.transfer(true, width, dst, from);
    }

    fn store(&mut self, width: Width, src: Operand, to: Address) {
        let src = if src == Operand::Constant(0) { ZERO } else { self.in_register(src, OPERAND) };
        self.transfer(false, width, src, to);
    }

    fn word_op(&mut self, op: Op, dst: Reg, a: Reg, b: Operand) {
        if let Operand::Constant(word) = b {
            let count = word as u32 % 64;
            let immediate = match op {
                Op::Add => add_immediate(word),
                Op::ShiftLeft => Some(0xD340_0000 | ((64 - count) % 64) << 16 | (63 - count) << 10),
                Op::ShiftRight => Some(0xD340_FC00 | count << 16),
                Op::ShiftRightSigned => Some(0x9340_FC00 | count << 16),
                _ => None,
            };
            if let Some(opcode) = immediate {
                return self.two(opcode, dst, a);
            }
        }
        let opcode = match op {
            Op::Add => 0x8B00_0000,
            Op::Subtract => 0xCB00_0000,
            Op::Multiply => 0x9B00_7C00,
            Op::MultiplyHigh => 0x9BC0_7C00,
            Op::Divide => 0x9AC0_0800,
            Op::And => 0x8A00_0000,
            Op::Or => ORR,
            Op::Xor => 0xCA00_0000,
            Op::ShiftLeft => 0x9AC0_2000,
            Op::ShiftRight => LSRV,
            Op::ShiftRightSigned => 0x9AC0_2800,
            _ => unreachable!("{op:?} does not take two words"),
        };
        let b = self.in_register(b, OPERAND);
        self.three(opcode, dst, a, b);
    }

    fn float_op(&mut self, op: Op, dst: Reg, a: Reg, b: Operand) {
        let opcode = match op {
            Op::FloatAdd => 0x1E60_2800,
            Op::FloatSubtract => 0x1E60_3800,
            Op::FloatMultiply => 0x1E60_0800,
            Op::FloatDivide => 0x1E60_1800,
            _ => unreachable!("{op:?} does not take two floats"),
        };
        let b = self.in_register(b, Self::FLOAT_SCRATCH);
        self.three(opcode, dst, a, b);
    }

    fn unary_op(&mut self, op: Op, dst: Reg, a: Reg) {
        let opcode = match op {
            Op::FloatNegate => 0x1E61_4000,
            Op::FloatAbs => 0x1E60_C000,
            Op::SquareRoot => 0x1E61_C000,
            Op::Floor => 0x1E65_4000,
            Op::Ceil => 0x1E64_C000,
            Op::ToFloat => 0x9E62_0000,
            Op::ToInt => 0x9E78_0000,
            _ => unreachable!("{op:?} does not take one float"),
        };
        self.two(opcode, dst, a);
    }

    fn compare(&mut self, a: Reg, b: Operand) {
        if let Operand::Constant(word) = b
            && let Some(opcode) = add_immediate(word)
        {
            // Subtracts where that would add, and the other way round.
            return self.two(opcode ^ ADD_IMMEDIATE ^ SUB_IMMEDIATE | SETS_FLAGS, ZERO, a);
        }
        // The form with an extended register is the one that can take the stack pointer.
        let b = self.in_register(b, OPERAND);
        self.three(0xEB20_6000, ZERO, a, b);
    }

    fn compare_memory(&mut self, width: Width, a: Address, b: i32) {
        self.load(width, SPARE, a);
        self.compare(SPARE, Operand::Constant(b.into()));
    }

    fn test_memory(&mut self, a: Address, mask: u8) {
        self.load(Width::Byte, SPARE, a);
        self.test(SPARE, Operand::Constant(mask.into()));
    }

    fn add_to_memory(&mut self, word: Address, amount: i32) {
        self.load(Width::Word, Self::SCRATCH, word);
        self.word_op(Op::Add, Self::SCRATCH, Self::SCRATCH, Operand::Constant(amount.into()));
        self.store(Width::Word, Operand::Reg(Self::SCRATCH), word);
    }

    fn compare_floats(&mut self, op: Op, a: Reg, b: Reg) -> Condition {
        self.three(0x1E60_2000, Reg(0), a, b);
        // A NaN counts as above.
        match op {
            Op::FloatEqual => Condition::Equal,
            Op::FloatLess => Condition::Below,
            _ => Condition::NotAbove,
        }
    }

    fn test(&mut self, a: Reg, mask: Operand) {
        match mask {
            Operand::Memory(byte) => self.load(Width::Byte, OPERAND, byte),
            _ => self.set(OPERAND, mask),
        }
        self.three(ANDS, ZERO, a, OPERAND);
    }

    fn test_bit(&mut self, mask: u32, index: Reg) -> Condition {
        self.constant(Self::SCRATCH, mask.into());
        self.three(LSRV, Self::SCRATCH, Self::SCRATCH, index);
        self.test(Self::SCRATCH, Operand::Constant(1));
        Condition::NotEqual
    }

    fn set_if(&mut self, condition: Condition, dst: Reg) {
        self.three(0x9A80_0400 | code_of(condition.being(false)) << 12, dst, ZERO, ZERO);
    }

    fn select(&mut self, condition: Condition, dst: Reg, yes: Reg, no: Reg) {
        let opcode = if dst.is_float() { 0x1E60_0C00 } else { 0x9A80_0000 };
        self.three(opcode | code_of(condition) << 12, dst, yes, no);
    }

    fn jump(&mut self, target: Label) {
        self.0.refer_to(target);
        self.put(B);
    }

    fn jump_if(&mut self, condition: Condition, target: Label) {
        self.0.refer_to(target);
        self.put(0x5400_0000 | code_of(condition));
    }

    fn jump_to(&mut self, address: Reg) {
        self.two(0xD61F_0000, Reg(0), address);
    }

    fn jump_through(&mut self, word: Address) {
        self.load(Width::Word, OPERAND, word);
        self.jump_to(OPERAND);
    }

    fn call(&mut self, address: Reg) {
        self.two(0xD63F_0000, Reg(0), address);
    }

    fn open_frame(&mut self) {
        self.0.note_frame_size();
        self.two(SUB_IMMEDIATE, Self::STACK, Self::STACK);
        self.transfer(false, Width::Word, LINK, Self::frame_word(LINK_WORD));
    }

    fn close_frame(&mut self) {
        self.transfer(true, Width::Word, LINK, Self::frame_word(LINK_WORD));
        self.0.note_frame_size();
        self.two(ADD_IMMEDIATE, Self::STACK, Self::STACK);
    }

    fn return_to_caller(&mut self) {
        self.two(0xD65F_0000, Reg(0), LINK);
    }

    fn align(&mut self, bytes: usize) {
        while !self.0.position().is_multiple_of(bytes) {
            self.put(0xD503_201F);
        }
    }

    fn patch_reference(bytes: &mut [u8], distance: i32) {
        let words = (distance / 4) as u32;
        patch(bytes, |it| if it == B { words & 0x3FF_FFFF } else { (words & 0x7_FFFF) << 5 });
    }

    fn patch_frame(bytes: &mut [u8], size: u32) {
        patch(bytes, |_| size << 10);
    }
}
