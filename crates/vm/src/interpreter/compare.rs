//! Comparisons, and the jumps that depend on them or on the truth of a value.

use std::cmp::Ordering;
use std::marker::PhantomData;

use ciranda_bytecode::{CompareOp, Operand, Reg};

use super::code::Operands;
use super::dispatch::{Cpu, Exit, Form, Handler, Next, SlowPath, form};
use super::learn::{Choice, Expected, Site, offset};
use super::operand::{A, B, ConstantA, ConstantB, Float, FloatK, Input, Int, IntK, NameK, Source};
use super::out_of_line::{Done, OutOfLineHandler};
use crate::limits::BYTES_PER_FUEL;
use crate::limits::EXACT_FLOATS;
use crate::object::Results;
use crate::value::Tag;
use crate::{Event, Str, Value, Vm};

/// Comparing this many bytes takes about as long as a call, so it costs no fuel.
pub(crate) const LONGEST_FREE_COMPARISON: usize = 4 * BYTES_PER_FUEL;

/// What is done with the answer.
#[derive(Clone, Copy)]
pub(super) enum Outcome {
    Jump(i32),
    Register(Reg),
}

impl Outcome {
    /// The handler that acts on whether `T` gives `expect`.
    fn of<T: Test>(self, expect: bool, inputs: Operands) -> (Form, Operands) {
        match self {
            Outcome::Jump(bytes) if expect => (form::<Branch<T, true>>(), inputs.jumping(bytes)),
            Outcome::Jump(bytes) => (form::<Branch<T, false>>(), inputs.jumping(bytes)),
            Outcome::Register(dst) => (
                form::<StoreComparison<T>>(),
                Operands { c: offset(dst), d: expect.into(), ..inputs },
            ),
        }
    }
}

pub(super) fn choose_truth(value: Reg, expect: bool, jump: i32) -> Choice {
    let inputs = Operands { a: offset(value), ..Operands::default() };
    Some(Outcome::Jump(jump).of::<IsTrue>(expect, inputs))
}

pub(super) fn choose(
    site: &Site,
    op: CompareOp,
    inputs: [Operand; 2],
    expect: bool,
    outcome: Outcome,
) -> Choice {
    match op {
        CompareOp::Equal => choose_equality(site, inputs, expect, outcome),
        CompareOp::Less => choose_order::<true>(site, inputs, expect, outcome),
        CompareOp::LessEqual => choose_order::<false>(site, inputs, expect, outcome),
    }
}

fn choose_equality(site: &Site, inputs: [Operand; 2], expect: bool, outcome: Outcome) -> Choice {
    // No constant has a metamethod, so the order does not show.
    let (inputs, expected) = match (inputs, site.expect(inputs)) {
        ([constant @ Operand::Const(_), other], [left, right]) => {
            ([other, constant], [right, left])
        }
        unswapped => unswapped,
    };
    let inputs = site.inputs(inputs)?;
    Some(match expected {
        [Expected::IntRegister, Expected::IntRegister] => outcome.of::<SameInt>(expect, inputs),
        [_, Expected::Int(int)] if int.unsigned_abs() < EXACT_FLOATS => {
            outcome.of::<IsSmallInt>(expect, inputs)
        }
        [_, Expected::OtherConstant(Tag::ShortStr)] => outcome.of::<IsName>(expect, inputs),
        [_, Expected::OtherConstant(Tag::Nil | Tag::False | Tag::True)] => {
            outcome.of::<HasTag>(expect, inputs)
        }
        [_, right] if right.is_constant() => outcome.of::<Equal<ConstantB>>(expect, inputs),
        _ => outcome.of::<Equal<B>>(expect, inputs),
    })
}

fn choose_order<const STRICT: bool>(
    site: &Site,
    [lhs, rhs]: [Operand; 2],
    expect: bool,
    outcome: Outcome,
) -> Choice {
    use Expected::{FloatRegister, IntRegister};
    // Integers are totally ordered, so `not (a < b)` is `b <= a`.
    let [left, right] = site.expect([lhs, rhs]);
    let for_ints = match expect {
        true => choose_int_order(site.inputs([lhs, rhs])?, STRICT, (left, right), outcome),
        false => choose_int_order(site.inputs([rhs, lhs])?, !STRICT, (right, left), outcome),
    };
    if for_ints.is_some() {
        return for_ints;
    }
    let inputs = site.inputs([lhs, rhs])?;
    let float = |expected| match expected {
        Expected::Int(int) if int.unsigned_abs() < EXACT_FLOATS => Some(int as f64),
        Expected::Float(float) => Some(float),
        _ => None,
    };
    let with_float = float(left).or(float(right)).map(|k| Operands { k: k.to_bits(), ..inputs });
    Some(match (left, right, with_float) {
        (FloatRegister, FloatRegister, _) => {
            outcome.of::<Order<STRICT, Float<A>, Float<B>>>(expect, inputs)
        }
        (IntRegister, FloatRegister, _) => {
            outcome.of::<Order<STRICT, Int<A>, Float<B>>>(expect, inputs)
        }
        (FloatRegister, _, Some(inputs)) => {
            outcome.of::<Order<STRICT, Float<A>, FloatK>>(expect, inputs)
        }
        (_, FloatRegister, Some(inputs)) => {
            outcome.of::<Order<STRICT, FloatK, Float<B>>>(expect, inputs)
        }
        _ if left.is_constant() => outcome.of::<Order<STRICT, ConstantA, B>>(expect, inputs),
        _ if right.is_constant() => outcome.of::<Order<STRICT, A, ConstantB>>(expect, inputs),
        _ => outcome.of::<Order<STRICT, A, B>>(expect, inputs),
    })
}

fn choose_int_order(
    inputs: Operands,
    is_strict: bool,
    expected: (Expected, Expected),
    outcome: Outcome,
) -> Choice {
    use Expected::IntRegister;
    let slack = i64::from(!is_strict);
    Some(match expected {
        (IntRegister, IntRegister) if is_strict => {
            outcome.of::<Order<true, Int<A>, Int<B>>>(true, inputs)
        }
        (IntRegister, IntRegister) => outcome.of::<Order<false, Int<A>, Int<B>>>(true, inputs),
        (IntRegister, Expected::Int(limit)) => {
            let inputs = Operands { k: limit.checked_add(slack)? as u64, ..inputs };
            outcome.of::<Order<true, Int<A>, IntK>>(true, inputs)
        }
        (Expected::Int(limit), IntRegister) => {
            let inputs = Operands { k: limit.checked_sub(slack)? as u64, ..inputs };
            outcome.of::<Order<true, IntK, Int<B>>>(true, inputs)
        }
        _ => return None,
    })
}

/// A question about an instruction's inputs.
pub(super) trait Test: 'static {
    /// Gives away an instruction that has no answer.
    #[inline(always)]
    fn unanswered(cpu: Cpu) -> Exit {
        cpu.miss()
    }

    fn answer(cpu: &Cpu) -> Option<bool>;
}

/// Jumps if `T` gives `EXPECT`.
pub(super) struct Branch<T, const EXPECT: bool>(PhantomData<T>);

impl<T: Test, const EXPECT: bool> Handler for Branch<T, EXPECT> {
    #[inline(always)]
    fn run<N: Next>(cpu: Cpu) -> Exit {
        let Some(answer) = T::answer(&cpu) else { return T::unanswered(cpu) };
        if answer == EXPECT { cpu.jump() } else { cpu.next::<N>() }
    }
}

/// Puts in the register `c` whether `T` gives `d`.
struct StoreComparison<T>(PhantomData<T>);

impl<T: Test> Handler for StoreComparison<T> {
    #[inline(always)]
    fn run<N: Next>(cpu: Cpu) -> Exit {
        let Some(answer) = T::answer(&cpu) else { return T::unanswered(cpu) };
        let expect = cpu.operands().d != 0;
        cpu.produce::<N>(answer == expect)
    }
}

/// Whether the register `a` is neither nil nor false.
pub(super) struct IsTrue;

impl Test for IsTrue {
    #[inline(always)]
    fn answer(cpu: &Cpu) -> Option<bool> {
        Some(A::get(cpu).is_truthy())
    }
}

/// `a == k` for nil or a boolean.
pub(super) struct HasTag;

impl Test for HasTag {
    #[inline(always)]
    fn answer(cpu: &Cpu) -> Option<bool> {
        Some(A::get(cpu).tag() == ConstantB::get(cpu).tag())
    }
}

/// `a == k` for a short string.
pub(super) struct IsName;

impl Test for IsName {
    #[inline(always)]
    fn answer(cpu: &Cpu) -> Option<bool> {
        let value = A::get(cpu);
        Some(value.bits() == NameK::get(cpu).bits() && value.tag() == Tag::ShortStr)
    }
}

/// `a == k` for an integer that is also a float.
pub(super) struct IsSmallInt;

impl Test for IsSmallInt {
    #[inline(always)]
    fn answer(cpu: &Cpu) -> Option<bool> {
        let (value, constant) = (A::get(cpu), cpu.operands().k as i64);
        Some(match value.as_int() {
            Some(int) => int == constant,
            None => {
                std::hint::cold_path();
                value.as_float() == Some(constant as f64)
            }
        })
    }
}

/// `a == b` for two integers.
pub(super) struct SameInt;

impl Test for SameInt {
    #[inline(always)]
    fn answer(cpu: &Cpu) -> Option<bool> {
        Some(A::get(cpu).as_int()? == B::get(cpu).as_int()?)
    }
}

/// `a == R` for any values.
struct Equal<R>(PhantomData<R>);

impl<R: Source> Test for Equal<R> {
    #[inline(always)]
    fn unanswered(cpu: Cpu) -> Exit {
        cpu.defer_to::<OverloadedEqual<R>>()
    }

    #[inline(always)]
    fn answer(cpu: &Cpu) -> Option<bool> {
        let (left, right) = (A::get(cpu), R::get(cpu));
        if left.tag() != right.tag() {
            let (float, int) = if left.tag() == Tag::Float { (left, right) } else { (right, left) };
            return Some(match (float.as_float(), int.as_int()) {
                (Some(float), Some(int)) => ciranda_number::float_to_int(float) == Some(int),
                _ => false,
            });
        }
        match left.tag() {
            Tag::ShortStr => Some(left.bits() == right.bits()),
            Tag::Nil | Tag::False | Tag::True => Some(true),
            Tag::Float => Some(left.as_float() == right.as_float()),
            _ if left.bits() == right.bits() => Some(true),
            Tag::LongStr if left.as_str()?.len() != right.as_str()?.len() => Some(false),
            Tag::LongStr => Some(text_order(left.as_str()?, right.as_str()?)?.is_eq()),
            Tag::Table | Tag::Userdata => {
                (lacks_eq(cpu.vm, left) && lacks_eq(cpu.vm, right)).then_some(false)
            }
            _ => Some(false),
        }
    }
}

#[inline(always)]
fn lacks_eq(vm: &Vm, value: Value) -> bool {
    vm.metatable(value).is_none_or(|metatable| metatable.is_known_to_lack(Event::Eq))
}

/// `L < R`, or `L <= R` unless it is `STRICT`.
pub(super) struct Order<const STRICT: bool, L, R>(PhantomData<(L, R)>);

impl<const STRICT: bool, L: Input, R: Input> Test for Order<STRICT, L, R> {
    #[inline(always)]
    fn unanswered(cpu: Cpu) -> Exit {
        if L::IS_GUARDED || R::IS_GUARDED {
            return cpu.miss();
        }
        cpu.defer_to::<OverloadedOrder<STRICT, L, R>>()
    }

    #[inline(always)]
    fn answer(cpu: &Cpu) -> Option<bool> {
        let (left, right) = (L::read(cpu)?, R::read(cpu)?);
        if let (Some(left), Some(right)) = (left.as_number(), right.as_number()) {
            return Some(if STRICT {
                ciranda_number::less_than(left, right)
            } else {
                ciranda_number::less_equal(left, right)
            });
        }
        let order = text_order(left.as_str()?, right.as_str()?)?;
        Some(if STRICT { order.is_lt() } else { order.is_le() })
    }
}

/// How two strings compare, unless finding out has to be paid for.
#[inline(always)]
fn text_order(left: Str, right: Str) -> Option<Ordering> {
    (left.len().min(right.len()) <= LONGEST_FREE_COMPARISON)
        .then(|| left.as_bytes().cmp(right.as_bytes()))
}

/// As [`Equal`], through `__eq`.
struct OverloadedEqual<R>(PhantomData<R>);

impl<R: Source> OutOfLineHandler for OverloadedEqual<R> {
    type Fallback = SlowPath;

    #[inline(always)]
    fn run(cpu: Cpu) -> Option<Done> {
        let (left, right) = (A::get(&cpu), R::get(&cpu));
        cpu.decide_by_calling(Event::Eq, left, right)
    }
}

/// As [`Order`], through `__lt` or `__le`.
struct OverloadedOrder<const STRICT: bool, L, R>(PhantomData<(L, R)>);

impl<const STRICT: bool, L: Input, R: Input> OutOfLineHandler for OverloadedOrder<STRICT, L, R> {
    type Fallback = SlowPath;

    #[inline(always)]
    fn run(cpu: Cpu) -> Option<Done> {
        let (left, right) = (L::read(&cpu)?, R::read(&cpu)?);
        cpu.decide_by_calling(if STRICT { Event::Lt } else { Event::Le }, left, right)
    }
}

impl Cpu<'_> {
    #[inline(always)]
    fn decide_by_calling(self, event: Event, left: Value, right: Value) -> Option<Done> {
        // Two long strings get here too, and no metamethod has a say in how they compare.
        let handler =
            self.vm.either_handler(event, left, right).filter(|_| left.as_str().is_none())?;
        self.call_metamethod(handler, [left, right], Results::CONDITION)
    }
}
