//! The arithmetic, bitwise and unary operators. Each puts its result in the register `c`.

use std::marker::PhantomData;

use ciranda_bytecode::{Operand, Reg, UnaryOp};
use ciranda_number::{ArithError, ArithOp, Number};

use super::code::Operands;
use super::dispatch::{Cpu, Exit, Form, Handler, Next, SlowPath, form};
use super::learn::{Choice, Expected, Site, offset};
use super::operand::{A, B, ConstantA, ConstantB, Float, FloatK, Input, Int, IntK, Source};
use super::optimiser_fence;
use super::out_of_line::{Done, OutOfLineHandler};
use crate::{Event, Value};

/// An operator as a type.
pub(super) trait Operator: 'static {
    const OP: ArithOp;
}

macro_rules! operators {
    ($($name:ident),*) => {
        $(
            pub(super) struct $name;

            impl Operator for $name {
                const OP: ArithOp = ArithOp::$name;
            }
        )*

        fn specialise(op: ArithOp, left: Expected, right: Expected) -> (Form, Option<Value>) {
            match op {
                $(ArithOp::$name => specialise_for::<$name>(left, right),)*
            }
        }
    };
}

operators!(Add, Sub, Mul, Mod, Pow, Div, FloorDiv, BitAnd, BitOr, BitXor, ShiftLeft, ShiftRight);

pub(super) fn choose(site: &Site, op: ArithOp, dst: Reg, lhs: Operand, rhs: Operand) -> Choice {
    use Expected::{FloatRegister, IntRegister};
    let [left, right] = site.expect([lhs, rhs]);
    // Fewer forms make for more fused pairs. A metamethod must get its operands as they were.
    let (op, inputs, left, right) = match (op, left, right) {
        (ArithOp::Add | ArithOp::Mul, Expected::Int(_), IntRegister | FloatRegister)
        | (ArithOp::Add | ArithOp::Mul, Expected::Float(_), IntRegister | FloatRegister) => {
            (op, [rhs, lhs], right, left)
        }
        (ArithOp::Add | ArithOp::Mul, IntRegister, FloatRegister) => (op, [rhs, lhs], right, left),
        // The reciprocal of a power of two is exact, and multiplying is far quicker.
        (ArithOp::Div, IntRegister | FloatRegister, Expected::Int(int))
            if int > 0 && int.count_ones() == 1 =>
        {
            (ArithOp::Mul, [lhs, rhs], left, Expected::Float(1.0 / int as f64))
        }
        (ArithOp::Sub, IntRegister, Expected::Int(int)) => {
            (ArithOp::Add, [lhs, rhs], left, Expected::Int(int.wrapping_neg()))
        }
        (ArithOp::Mod, IntRegister, Expected::Int(int)) if int > 0 && int.count_ones() == 1 => {
            (ArithOp::BitAnd, [lhs, rhs], left, Expected::Int(int - 1))
        }
        _ => (op, [lhs, rhs], left, right),
    };
    let operands = Operands { c: offset(dst), ..site.inputs(inputs)? };
    let (form, constant) = specialise(op, left, right);
    Some((form, Operands { k: constant.map_or(operands.k, Value::bits), ..operands }))
}

/// The handler for these operands, and the number that it wants in `k`.
fn specialise_for<O: Operator>(left: Expected, right: Expected) -> (Form, Option<Value>) {
    use Expected::{FloatRegister, IntRegister};
    let float = |expected| match expected {
        // An integer takes part in a bitwise operation as it is, not as the nearest float.
        Expected::Int(int) if !O::OP.is_bitwise() => Some(Value::from(int as f64)),
        Expected::Float(float) => Some(float.into()),
        _ => None,
    };
    match (left, right) {
        (IntRegister, IntRegister) => (form::<Arith<O, Int<A>, Int<B>>>(), None),
        (IntRegister, FloatRegister) => (form::<Arith<O, Int<A>, Float<B>>>(), None),
        (FloatRegister, IntRegister) => (form::<Arith<O, Float<A>, Int<B>>>(), None),
        (FloatRegister, FloatRegister) => (form::<Arith<O, Float<A>, Float<B>>>(), None),
        (IntRegister, Expected::Int(int)) => (form::<Arith<O, Int<A>, IntK>>(), Some(int.into())),
        (Expected::Int(_), IntRegister) => (form::<Arith<O, IntK, Int<B>>>(), None),
        (IntRegister, Expected::Float(_)) => (form::<Arith<O, Int<A>, FloatK>>(), float(right)),
        (FloatRegister, _) if float(right).is_some() => {
            (form::<Arith<O, Float<A>, FloatK>>(), float(right))
        }
        (_, FloatRegister) if float(left).is_some() => {
            (form::<Arith<O, FloatK, Float<B>>>(), float(left))
        }
        _ if left.is_constant() => (form::<AnyArith<O, ConstantA, B>>(), None),
        _ if right.is_constant() => (form::<AnyArith<O, A, ConstantB>>(), None),
        _ => (form::<AnyArith<O, A, B>>(), None),
    }
}

/// As [`ciranda_number::arith`]. An instruction that is spelt out needs no test for two NaNs.
#[inline(always)]
fn arith(op: ArithOp, left: Number, right: Number) -> Result<Number, ArithError> {
    #[cfg(all(tail_dispatch, target_arch = "x86_64"))]
    if let (ArithOp::Add | ArithOp::Mul, Number::Float(_), _)
    | (ArithOp::Add | ArithOp::Mul, _, Number::Float(_)) = (op, left, right)
    {
        let (mut x, y) = (left.to_float(), right.to_float());
        // SAFETY: every such processor has these instructions, which touch only their operands.
        unsafe {
            if op == ArithOp::Add {
                std::arch::asm!("addsd {}, {}", inout(xmm_reg) x, in(xmm_reg) y,
                    options(pure, nomem, nostack));
            } else {
                std::arch::asm!("mulsd {}, {}", inout(xmm_reg) x, in(xmm_reg) y,
                    options(pure, nomem, nostack));
            }
        }
        return Ok(Number::Float(x));
    }
    ciranda_number::arith(op, left, right)
}

/// `O` on two numbers of known types.
pub(super) struct Arith<O, L, R>(PhantomData<(O, L, R)>);

impl<O: Operator, L: Input, R: Input> Handler for Arith<O, L, R> {
    #[inline(always)]
    fn run<N: Next>(cpu: Cpu) -> Exit {
        let Some(left) = L::read(&cpu).and_then(Value::as_number) else { return cpu.miss() };
        let Some(right) = R::read(&cpu).and_then(Value::as_number) else { return cpu.miss() };
        match arith(O::OP, left, right) {
            Ok(number) => cpu.produce::<N>(number),
            Err(_) => cpu.slow_path(),
        }
    }
}

/// `O` on any values.
pub(super) struct AnyArith<O, L, R>(PhantomData<(O, L, R)>);

impl<O: Operator, L: Source, R: Source> Handler for AnyArith<O, L, R> {
    #[inline(always)]
    fn run<N: Next>(cpu: Cpu) -> Exit {
        let (left, right) = (L::get(&cpu), R::get(&cpu));
        let outcome = if let (Some(left), Some(right)) = (left.as_float(), right.as_float()) {
            optimiser_fence();
            arith(O::OP, Number::Float(left), Number::Float(right))
        } else if let (Some(left), Some(right)) = (left.as_int(), right.as_int()) {
            arith(O::OP, Number::Int(left), Number::Int(right))
        } else if let (Some(left), Some(right)) = (left.as_float(), right.as_int()) {
            arith(O::OP, Number::Float(left), Number::Int(right))
        } else if let (Some(left), Some(right)) = (left.as_int(), right.as_float()) {
            arith(O::OP, Number::Int(left), Number::Float(right))
        } else {
            return cpu.defer_to::<Overloaded<O, L, R>>();
        };
        match outcome {
            Ok(number) => cpu.produce::<N>(number),
            Err(_) => cpu.slow_path(),
        }
    }
}

/// `O` through a metamethod.
struct Overloaded<O, L, R>(PhantomData<(O, L, R)>);

impl<O: Operator, L: Source, R: Source> OutOfLineHandler for Overloaded<O, L, R> {
    type Fallback = SlowPath;

    #[inline(always)]
    fn run(cpu: Cpu) -> Option<Done> {
        let (left, right) = (L::get(&cpu), R::get(&cpu));
        if left.as_number().is_some() && right.as_number().is_some() {
            return None;
        }
        let handler = cpu.vm.either_handler(O::OP.into(), left, right)?;
        cpu.give_by_calling(handler, [left, right])
    }
}

pub(super) fn choose_unary(op: UnaryOp, dst: Reg, src: Reg) -> Choice {
    let form = match op {
        UnaryOp::Negate => form::<Negate>(),
        UnaryOp::BitNot => form::<BitNot>(),
        UnaryOp::Not => form::<Not>(),
        UnaryOp::Length => form::<Length>(),
    };
    Some((form, Operands { a: offset(src), c: offset(dst), ..Operands::default() }))
}

struct Negate;

impl Handler for Negate {
    #[inline(always)]
    fn run<N: Next>(cpu: Cpu) -> Exit {
        match A::get(&cpu).as_number() {
            Some(number) => cpu.produce::<N>(ciranda_number::negate(number)),
            None => cpu.defer_to::<OverloadedNegate>(),
        }
    }
}

struct OverloadedNegate;

impl OutOfLineHandler for OverloadedNegate {
    type Fallback = SlowPath;

    #[inline(always)]
    fn run(cpu: Cpu) -> Option<Done> {
        let value = A::get(&cpu);
        let handler = cpu.vm.metamethod(value, Event::Negate)?;
        cpu.give_by_calling(handler, [value, value])
    }
}

struct BitNot;

impl Handler for BitNot {
    #[inline(always)]
    fn run<N: Next>(cpu: Cpu) -> Exit {
        match A::get(&cpu).as_int() {
            Some(int) => cpu.produce::<N>(!int),
            None => cpu.slow_path(),
        }
    }
}

struct Not;

impl Handler for Not {
    #[inline(always)]
    fn run<N: Next>(cpu: Cpu) -> Exit {
        let is_false = !A::get(&cpu).is_truthy();
        cpu.produce::<N>(is_false)
    }
}

pub(super) struct Length;

impl Handler for Length {
    #[inline(always)]
    fn run<N: Next>(cpu: Cpu) -> Exit {
        let value = A::get(&cpu);
        let length = match value.as_table() {
            Some(table) if table.is_plain_for(Event::Len) => table.quick_border(),
            Some(_) => None,
            None => value.as_str().map(|string| string.len()),
        };
        match length {
            Some(length) => cpu.produce::<N>(length as i64),
            None => cpu.defer_to::<AnyLength>(),
        }
    }
}

/// A border that has to be searched for, or the result of `__len`.
struct AnyLength;

impl OutOfLineHandler for AnyLength {
    type Fallback = SlowPath;

    #[inline(always)]
    fn run(cpu: Cpu) -> Option<Done> {
        let lookup = cpu.vm.length(A::get(&cpu)).ok()?;
        cpu.give_found(lookup)
    }
}
