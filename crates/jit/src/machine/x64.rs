//! x86-64 with SSE4.1, and the System V convention.

use super::{Address, Code, Condition, Label, Machine, Operand, Reg, RegSet};
use crate::ir::{Op, Width};

const RAX: Reg = Reg(0);
const RCX: Reg = Reg(1);
const RDX: Reg = Reg(2);
const RSP: Reg = Reg(4);

/// The bytes that name an instruction.
#[derive(Clone, Copy)]
struct Opcode {
    prefix: Option<u8>,
    /// The REX byte that it needs whatever its registers are, or 0.
    rex: u8,
    bytes: &'static [u8],
}

const REX: u8 = 0x40;

/// An instruction on 64 bits.
const fn wide(bytes: &'static [u8]) -> Opcode {
    Opcode { prefix: None, rex: REX | 8, bytes }
}

/// An instruction on 32 bits, or of a size that its bytes give.
const fn plain(bytes: &'static [u8]) -> Opcode {
    Opcode { prefix: None, rex: 0, bytes }
}

/// An instruction on the low byte of a register.
const fn narrow(bytes: &'static [u8]) -> Opcode {
    Opcode { prefix: None, rex: REX, bytes }
}

const fn prefixed(prefix: u8, opcode: Opcode) -> Opcode {
    Opcode { prefix: Some(prefix), ..opcode }
}

/// An instruction on one double.
const fn double(bytes: &'static [u8]) -> Opcode {
    prefixed(0xF2, plain(bytes))
}

const MOV: Opcode = wide(&[0x8B]);
const MOV_32: Opcode = plain(&[0x8B]);
const LEA: Opcode = wide(&[0x8D]);
const MOVZX_8: Opcode = plain(&[0x0F, 0xB6]);
const MOVSD: Opcode = double(&[0x0F, 0x10]);
const MOVAPS: Opcode = plain(&[0x0F, 0x28]);
const XORPS: Opcode = plain(&[0x0F, 0x57]);
const ANDPS: Opcode = plain(&[0x0F, 0x54]);
const UCOMISD: Opcode = prefixed(0x66, plain(&[0x0F, 0x2E]));
const ROUNDSD: Opcode = prefixed(0x66, plain(&[0x0F, 0x3A, 0x0B]));

/// An instruction of the group that has `add` and `cmp`: its number there, and its form for a
/// register or memory.
#[derive(Clone, Copy)]
struct Arithmetic(u8, Opcode);

const ADD: Arithmetic = Arithmetic(0, wide(&[0x03]));
const OR: Arithmetic = Arithmetic(1, wide(&[0x0B]));
const AND: Arithmetic = Arithmetic(4, wide(&[0x23]));
const SUB: Arithmetic = Arithmetic(5, wide(&[0x2B]));
const XOR: Arithmetic = Arithmetic(6, wide(&[0x33]));
const CMP: Arithmetic = Arithmetic(7, wide(&[0x3B]));

/// The instructions that do nothing, by length.
const NOPS: [&[u8]; 8] = [
    &[0x90],
    &[0x66, 0x90],
    &[0x0F, 0x1F, 0],
    &[0x0F, 0x1F, 0x40, 0],
    &[0x0F, 0x1F, 0x44, 0, 0],
    &[0x66, 0x0F, 0x1F, 0x44, 0, 0],
    &[0x0F, 0x1F, 0x80, 0, 0, 0, 0],
    &[0x0F, 0x1F, 0x84, 0, 0, 0, 0, 0],
];

fn code_of(condition: Condition) -> u8 {
    match condition {
        Condition::Below => 0x2,
        Condition::NotBelow => 0x3,
        Condition::Equal => 0x4,
        Condition::NotEqual => 0x5,
        Condition::NotAbove => 0x6,
        Condition::Above => 0x7,
        Condition::Less => 0xC,
        Condition::NotLess => 0xD,
        Condition::NotGreater => 0xE,
        Condition::Greater => 0xF,
    }
}

/// An instruction that is being put together. That is quicker than adding each byte to the code.
#[derive(Default)]
struct Bytes {
    bits: u128,
    length: usize,
}

impl Bytes {
    /// Adds so many of the low bytes of `bits`.
    #[inline(always)]
    fn push(&mut self, bits: u32, count: usize) {
        let mask = (1u64 << (8 * count)) - 1;
        self.bits |= u128::from(u64::from(bits) & mask) << (8 * self.length);
        self.length += count;
    }
}

#[derive(Default)]
pub struct X64(Code);

impl X64 {
    /// Writes an instruction with a ModRM byte. `reg` is a register's number or more of the opcode.
    /// A constant is read from after the code, so no immediate may follow it.
    fn encode(&mut self, opcode: Opcode, reg: u8, other: Operand) {
        let number = match other {
            Operand::Reg(base) | Operand::Memory(Address { base, .. }) => base.number(),
            Operand::Constant(_) => 0,
        };
        let mut bytes = Bytes::default();
        bytes.push(opcode.prefix.unwrap_or(0).into(), opcode.prefix.is_some().into());
        let rex = opcode.rex | (reg >> 3) << 2 | number >> 3;
        bytes.push((REX | rex).into(), (rex != 0).into());
        opcode.bytes.iter().for_each(|&byte| bytes.push(byte.into(), 1));
        let fields = (reg & 7) << 3 | number & 7;
        match other {
            Operand::Reg(_) => bytes.push((0xC0 | fields).into(), 1),
            Operand::Constant(_) => bytes.push((fields | 5).into(), 1),
            Operand::Memory(Address { offset, .. }) => {
                // The encodings of two bases mean something else, unless more bytes follow.
                let (mode, length) = match offset {
                    0 if number & 7 != 5 => (0, 0),
                    -128..=127 => (0x40, 1),
                    _ => (0x80, 4),
                };
                bytes.push((mode | fields).into(), 1);
                bytes.push(0x24, (number & 7 == RSP.0).into());
                bytes.push(offset as u32, length);
            }
        }
        self.0.put_first(bytes.bits.to_le_bytes(), bytes.length);
        if let Operand::Constant(word) = other {
            let literal = self.0.literal(word);
            self.reference(literal);
        }
    }

    fn between(&mut self, opcode: Opcode, first: Reg, second: Reg) {
        self.encode(opcode, first.number(), Operand::Reg(second));
    }

    /// `lea dst, [a + b]`, which keeps both inputs. The second must not be the stack pointer.
    fn sum(&mut self, dst: Reg, a: Reg, b: Reg) {
        let [dst, a, b] = [dst, a, b].map(Reg::number);
        let rex = LEA.rex | (dst >> 3) << 2 | (b >> 3) << 1 | a >> 3;
        // As in `encode`, two bases need an offset.
        let has_offset = a & 7 == 5;
        let fields = u8::from(has_offset) << 6 | (dst & 7) << 3 | 4;
        let bytes = [rex, LEA.bytes[0], fields, (b & 7) << 3 | a & 7, 0];
        self.0.put_first(bytes, 4 + usize::from(has_offset));
    }

    fn reference(&mut self, label: Label) {
        self.0.refer_to(label);
        self.0.put(&[0; 4]);
    }

    fn arithmetic(&mut self, Arithmetic(number, opcode): Arithmetic, dst: Reg, src: Operand) {
        if let Operand::Constant(word) = src
            && let Ok(single) = i32::try_from(word)
        {
            return self.with_immediate(number, Width::Word, Operand::Reg(dst), single);
        }
        self.encode(opcode, dst.number(), src);
    }

    /// The instruction with this number in the group of [`Arithmetic`], on a constant.
    fn with_immediate(&mut self, number: u8, width: Width, dst: Operand, constant: i32) {
        let (bytes, length): (&[u8], _) = match width {
            Width::Byte => (&[0x80], 1),
            _ if i8::try_from(constant).is_ok() => (&[0x83], 1),
            Width::Half => (&[0x81], 2),
            _ => (&[0x81], 4),
        };
        let opcode = match width {
            Width::Word => wide(bytes),
            Width::Half => prefixed(0x66, plain(bytes)),
            _ => plain(bytes),
        };
        self.encode(opcode, number, dst);
        self.0.put_first(constant.to_le_bytes(), length);
    }

    /// Puts `a` in `dst`, for an instruction that overwrites its first input, and returns the second.
    fn prepare(&mut self, dst: Reg, a: Reg, mut b: Operand, commutes: bool) -> Operand {
        if b == Operand::Reg(dst) && a != dst {
            if commutes {
                return Operand::Reg(a);
            }
            let scratch = if dst.is_float() { Self::FLOAT_SCRATCH } else { RCX };
            self.copy(scratch, dst);
            b = Operand::Reg(scratch);
        }
        self.copy(dst, a);
        b
    }

    fn shift(&mut self, number: u8, dst: Reg, a: Reg, count: Operand) {
        if let Operand::Constant(count) = count {
            self.copy(dst, a);
            self.encode(wide(&[0xC1]), number, Operand::Reg(dst));
            return self.0.put(&[count as u8 % 64]);
        }
        self.set(RCX, count);
        self.copy(dst, a);
        self.encode(wide(&[0xD3]), number, Operand::Reg(dst));
    }

    fn move_stack(&mut self, Arithmetic(number, _): Arithmetic) {
        self.encode(wide(&[0x81]), number, Operand::Reg(RSP));
        self.0.note_frame_size();
        self.0.put(&[0; 4]);
    }
}

impl Machine for X64 {
    const ALLOCATABLE: RegSet = RegSet::new(0b1111_1110_1101, 0x7FFF);
    const KEPT: RegSet = RegSet::new(0b10_1000, 0);
    const WIDE_RESULT: RegSet = RegSet::new(0b101, 0);
    const VM: Reg = Reg(12);
    const FRAME: Reg = Reg(13);
    const BASE: Reg = Reg(14);
    const FUEL: Reg = Reg(15);
    const STACK: Reg = RSP;
    const SCRATCH: Reg = RCX;
    const FLOAT_SCRATCH: Reg = Reg::float(15);
    const ARGUMENTS: [Reg; 6] = [Reg(7), Reg(6), RDX, RCX, Reg(8), Reg(9)];
    const RESULTS: [Reg; 2] = [RAX, RDX];
    const CALL_TARGET: Reg = RAX;
    const TEMPORARIES: [Reg; 5] = [RAX, Reg(8), Reg(9), Reg(10), Reg(11)];
    const RETURN_BYTES: u32 = 8;

    fn code(&mut self) -> &mut Code {
        &mut self.0
    }

    fn copy(&mut self, dst: Reg, src: Reg) {
        match (dst.is_float(), src.is_float()) {
            _ if dst == src => {}
            (false, false) => self.between(MOV, dst, src),
            (true, true) => self.between(MOVAPS, dst, src),
            (true, false) => self.between(prefixed(0x66, wide(&[0x0F, 0x6E])), dst, src),
            (false, true) => self.between(prefixed(0x66, wide(&[0x0F, 0x7E])), src, dst),
        }
    }

    fn constant(&mut self, dst: Reg, bits: i64) {
        let (high, opcode) = (dst.number() >> 3, 0xB8 | dst.number() & 7);
        if dst.is_float() && bits == 0 {
            self.between(XORPS, dst, dst);
        } else if dst.is_float() {
            self.encode(MOVSD, dst.number(), Operand::Constant(bits));
        } else if let Ok(single) = u32::try_from(bits) {
            self.0.put(&[REX | high, opcode][usize::from(high == 0)..]);
            self.0.put(&single.to_le_bytes());
        } else if let Ok(single) = i32::try_from(bits) {
            self.encode(wide(&[0xC7]), 0, Operand::Reg(dst));
            self.0.put(&single.to_le_bytes());
        } else {
            self.0.put(&[MOV.rex | high, opcode]);
            self.0.put(&bits.to_le_bytes());
        }
    }

    fn load(&mut self, width: Width, dst: Reg, from: Address) {
        let opcode = match width {
            Width::Byte => MOVZX_8,
            Width::Half => plain(&[0x0F, 0xB7]),
            Width::Single => MOV_32,
            Width::Word if dst.is_float() => MOVSD,
            Width::Word => MOV,
        };
        self.encode(opcode, dst.number(), Operand::Memory(from));
    }

    fn store(&mut self, width: Width, src: Operand, to: Address) {
        let (of_register, of_constant, length) = match width {
            Width::Byte => (narrow(&[0x88]), plain(&[0xC6]), 1),
            Width::Half => (prefixed(0x66, plain(&[0x89])), prefixed(0x66, plain(&[0xC7])), 2),
            Width::Single => (plain(&[0x89]), plain(&[0xC7]), 4),
            Width::Word => (wide(&[0x89]), wide(&[0xC7]), 4),
        };
        let to = Operand::Memory(to);
        match src {
            Operand::Reg(src) if src.is_float() => {
                self.encode(double(&[0x0F, 0x11]), src.number(), to)
            }
            Operand::Reg(src) => self.encode(of_register, src.number(), to),
            Operand::Constant(word) if i32::try_from(word).is_ok() => {
                self.encode(of_constant, 0, to);
                self.0.put_first(word.to_le_bytes(), length);
            }
            _ => {
                self.set(RCX, src);
                self.encode(of_register, RCX.0, to);
            }
        }
    }

    fn word_op(&mut self, op: Op, dst: Reg, a: Reg, b: Operand) {
        let single = if let Operand::Constant(word) = b { i32::try_from(word).ok() } else { None };
        let arithmetic = match (op, single) {
            (Op::Add, Some(0)) => return self.copy(dst, a),
            (Op::Add, Some(offset)) if dst != a => {
                return self.encode(
                    LEA,
                    dst.number(),
                    Operand::Memory(Address { base: a, offset }),
                );
            }
            (Op::Add, None)
                if let Operand::Reg(b) = b
                    && ![a, b].contains(&dst) =>
            {
                return self.sum(dst, a, b);
            }
            (Op::And, _) if b == Operand::Constant(u32::MAX.into()) => {
                return self.between(MOV_32, dst, a);
            }
            (Op::Multiply, Some(factor)) => {
                self.between(wide(&[0x69]), dst, a);
                return self.0.put(&factor.to_le_bytes());
            }
            (Op::Multiply, None) => {
                let b = self.prepare(dst, a, b, true);
                return self.encode(wide(&[0x0F, 0xAF]), dst.number(), b);
            }
            (Op::MultiplyHigh | Op::Divide, _) => {
                self.set(RCX, b);
                self.copy(RAX, a);
                let (number, result) = if op == Op::Divide { (6, RAX) } else { (4, RDX) };
                if op == Op::Divide {
                    self.constant(RDX, 0);
                }
                self.encode(wide(&[0xF7]), number, Operand::Reg(RCX));
                return self.copy(dst, result);
            }
            (Op::ShiftLeft, _) => return self.shift(4, dst, a, b),
            (Op::ShiftRight, _) => return self.shift(5, dst, a, b),
            (Op::ShiftRightSigned, _) => return self.shift(7, dst, a, b),
            (Op::Add, _) => ADD,
            (Op::Subtract, _) => SUB,
            (Op::And, _) => AND,
            (Op::Or, _) => OR,
            (Op::Xor, _) => XOR,
            _ => unreachable!("{op:?} does not take two words"),
        };
        let b = self.prepare(dst, a, b, op != Op::Subtract);
        self.arithmetic(arithmetic, dst, b);
    }

    fn float_op(&mut self, op: Op, dst: Reg, a: Reg, b: Operand) {
        let opcode = match op {
            Op::FloatAdd => double(&[0x0F, 0x58]),
            Op::FloatMultiply => double(&[0x0F, 0x59]),
            Op::FloatSubtract => double(&[0x0F, 0x5C]),
            Op::FloatDivide => double(&[0x0F, 0x5E]),
            _ => unreachable!("{op:?} does not take two floats"),
        };
        // Of two NaNs the first is kept, so the order always matters.
        let b = self.prepare(dst, a, b, false);
        self.encode(opcode, dst.number(), b);
    }

    fn unary_op(&mut self, op: Op, dst: Reg, a: Reg) {
        // Most of these keep half of `dst`, and would wait for it if it were not written first.
        match op {
            Op::ToInt => return self.between(prefixed(0xF2, wide(&[0x0F, 0x2C])), dst, a),
            Op::ToFloat => {
                self.constant(dst, 0);
                return self.between(prefixed(0xF2, wide(&[0x0F, 0x2A])), dst, a);
            }
            _ => self.copy(dst, a),
        }
        match op {
            Op::FloatNegate | Op::FloatAbs => {
                let (opcode, mask) =
                    if op == Op::FloatAbs { (ANDPS, i64::MAX) } else { (XORPS, i64::MIN) };
                self.constant(Self::FLOAT_SCRATCH, mask);
                self.between(opcode, dst, Self::FLOAT_SCRATCH);
            }
            Op::SquareRoot => self.between(double(&[0x0F, 0x51]), dst, dst),
            Op::Floor | Op::Ceil => {
                self.between(ROUNDSD, dst, dst);
                self.0.put(&[if op == Op::Floor { 0b1001 } else { 0b1010 }]);
            }
            _ => unreachable!("{op:?} does not take one float"),
        }
    }

    fn compare(&mut self, a: Reg, b: Operand) {
        match b {
            Operand::Constant(0) => self.between(wide(&[0x85]), a, a),
            _ => self.arithmetic(CMP, a, b),
        }
    }

    fn compare_memory(&mut self, width: Width, a: Address, b: i32) {
        self.with_immediate(CMP.0, width, Operand::Memory(a), b);
    }

    fn test_memory(&mut self, a: Address, mask: u8) {
        self.encode(plain(&[0xF6]), 0, Operand::Memory(a));
        self.0.put(&[mask]);
    }

    fn add_to_memory(&mut self, word: Address, amount: i32) {
        self.with_immediate(ADD.0, Width::Word, Operand::Memory(word), amount);
    }

    fn compare_floats(&mut self, op: Op, a: Reg, b: Reg) -> Condition {
        if op == Op::FloatEqual {
            // `cmpeqsd` gives a mask, where `ucomisd` would leave two flags to test.
            self.copy(Self::FLOAT_SCRATCH, a);
            self.between(double(&[0x0F, 0xC2]), Self::FLOAT_SCRATCH, b);
            self.0.put(&[0]);
            self.copy(RCX, Self::FLOAT_SCRATCH);
            self.compare(RCX, Operand::Constant(0));
            return Condition::NotEqual;
        }
        // A NaN counts as below, so the operands are swapped.
        self.between(UCOMISD, b, a);
        if op == Op::FloatLess { Condition::Above } else { Condition::NotBelow }
    }

    fn test(&mut self, a: Reg, mask: Operand) {
        let Operand::Constant(mask) = mask else {
            return self.encode(narrow(&[0x84]), a.number(), mask);
        };
        self.encode(narrow(&[0xF6]), 0, Operand::Reg(a));
        self.0.put(&[mask as u8]);
    }

    fn test_bit(&mut self, mask: u32, index: Reg) -> Condition {
        self.constant(RCX, mask.into());
        self.between(plain(&[0x0F, 0xA3]), index, RCX);
        Condition::Below
    }

    fn set_if(&mut self, condition: Condition, dst: Reg) {
        self.0.put(&[0x0F, 0x90 | code_of(condition), 0xC0 | RCX.0]);
        self.between(MOVZX_8, dst, RCX);
    }

    fn select(&mut self, condition: Condition, dst: Reg, yes: Reg, no: Reg) {
        let (condition, moved, kept) =
            if dst == yes { (condition.being(false), no, yes) } else { (condition, yes, no) };
        self.copy(dst, kept);
        if dst.is_float() {
            let done = self.0.label();
            self.jump_if(condition.being(false), done);
            self.copy(dst, moved);
            return self.0.bind(done);
        }
        let (rex, fields) = (MOV.rex | (dst.0 >> 3) << 2 | moved.0 >> 3, (dst.0 & 7) << 3);
        self.0.put(&[rex, 0x0F, 0x40 | code_of(condition), 0xC0 | fields | moved.0 & 7]);
    }

    fn jump(&mut self, target: Label) {
        self.0.put(&[0xE9]);
        self.reference(target);
    }

    fn jump_if(&mut self, condition: Condition, target: Label) {
        self.0.put(&[0x0F, 0x80 | code_of(condition)]);
        self.reference(target);
    }

    fn jump_to(&mut self, address: Reg) {
        self.encode(plain(&[0xFF]), 4, Operand::Reg(address));
    }

    fn jump_through(&mut self, word: Address) {
        self.encode(plain(&[0xFF]), 4, Operand::Memory(word));
    }

    fn call(&mut self, address: Reg) {
        self.encode(plain(&[0xFF]), 2, Operand::Reg(address));
    }

    fn open_frame(&mut self) {
        self.move_stack(SUB);
    }

    fn close_frame(&mut self) {
        self.move_stack(ADD);
    }

    fn return_to_caller(&mut self) {
        self.0.put(&[0xC3]);
    }

    fn align(&mut self, bytes: usize) {
        while let missing @ 1.. = self.0.position().next_multiple_of(bytes) - self.0.position() {
            self.0.put(NOPS[missing.min(NOPS.len()) - 1]);
        }
    }

    fn patch_reference(bytes: &mut [u8], distance: i32) {
        bytes.copy_from_slice(&(distance - 4).to_le_bytes());
    }

    fn patch_frame(bytes: &mut [u8], size: u32) {
        bytes.copy_from_slice(&size.to_le_bytes());
    }
}
