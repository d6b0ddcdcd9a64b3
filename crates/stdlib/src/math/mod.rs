//! The `math` library, with the functions from 5.2 that a standard build of Lua 5.4 keeps.

mod random;

pub use random::{RandomState, random_state, set_random_state};
use std::f64::consts::PI;

use ciranda_number::{float_remainder, float_to_int};
use ciranda_vm::{
    Builtin, Call, Decision, InPlaceCall, Kind, Native, Result, Returned, SavedState, Table, Value,
    Vm,
};

use crate::job::{self, Answer, Job, JobResult, charge_or_pause, up_to};

/// A function of one float.
macro_rules! unary {
    ($name:literal, $function:expr) => {
        Native::new($name, |call| unary(call, $function))
            .frameless(|_, x, _| of_number(x, $function))
    };
}

static FUNCTIONS: &[&Native] = &[
    &Native::new("abs", abs).builtin(Builtin::MathAbs),
    &unary!("acos", f64::acos),
    &unary!("asin", f64::asin),
    &Native::new("atan", atan).frameless(|_, y, x| of_numbers(y, x, angle)),
    &Native::new("ceil", |call| round(call, f64::ceil)).builtin(Builtin::MathCeil),
    &unary!("cos", f64::cos),
    &unary!("deg", |x| x * (180.0 / PI)),
    &unary!("exp", f64::exp),
    &Native::new("floor", |call| round(call, f64::floor)).builtin(Builtin::MathFloor),
    &Native::new("fmod", fmod).frameless(|_, x, y| remainder(x, y)),
    &Native::new("log", log).frameless(|_, x, base| of_numbers(x, base, logarithm)),
    &job::native::<Extreme<true>>("max").builtin(Builtin::MathMax),
    &job::native::<Extreme<false>>("min").builtin(Builtin::MathMin),
    &Native::new("modf", modf).in_place(modf_in_place),
    &unary!("rad", |x| x * (PI / 180.0)),
    &unary!("sin", f64::sin),
    &Native::new("sqrt", |call| unary(call, f64::sqrt)).builtin(Builtin::MathSqrt),
    &unary!("tan", f64::tan),
    &Native::new("tointeger", tointeger).frameless(|_, x, _| Some(x.as_number()?.to_int().into())),
    &Native::new("type", r#type).in_place(type_in_place),
    &Native::new("ult", ult)
        .frameless(|_, m, n| Some(((m.as_int()? as u64) < n.as_int()? as u64).into())),
    // No longer in the manual.
    &Native::new("atan2", atan).frameless(|_, y, x| of_numbers(y, x, angle)),
    &unary!("cosh", f64::cosh),
    &Native::new("frexp", frexp),
    &Native::new("ldexp", ldexp),
    &unary!("log10", f64::log10),
    &Native::new("pow", pow).frameless(|_, x, y| Some(float(x)?.powf(float(y)?).into())),
    &unary!("sinh", f64::sinh),
    &unary!("tanh", f64::tanh),
];

pub(crate) fn open(vm: &mut Vm) -> Result<Table> {
    let library = crate::named_library(vm, "math", FUNCTIONS)?;
    random::register(vm, library)?;
    vm.raw_set_field(library, "huge", f64::INFINITY)?;
    vm.raw_set_field(library, "maxinteger", i64::MAX)?;
    vm.raw_set_field(library, "mininteger", i64::MIN)?;
    vm.raw_set_field(library, "pi", PI)?;
    Ok(library)
}

#[inline]
fn unary(call: &mut Call, function: impl FnOnce(f64) -> f64) -> Result<Decision> {
    let x = call.arg_float(1)?;
    call.ret1(function(x))
}

#[inline]
fn of_number(x: Value, function: impl FnOnce(f64) -> f64) -> Option<Value> {
    Some(function(float(x)?).into())
}

/// As [`of_number`], with a second argument that is optional.
#[inline]
fn of_numbers(x: Value, y: Value, function: fn(f64, Option<f64>) -> f64) -> Option<Value> {
    let y = if y.is_nil() { None } else { Some(float(y)?) };
    Some(function(float(x)?, y).into())
}

#[inline]
fn float(x: Value) -> Option<f64> {
    Some(x.as_number()?.to_float())
}

#[inline]
fn opt_float(call: &mut Call, n: usize) -> Result<Option<f64>> {
    if call.arg(n).is_nil() { Ok(None) } else { call.arg_float(n).map(Some) }
}

/// A whole float as an integer, if it is in their range.
#[inline]
fn whole(float: f64) -> Value {
    float_to_int(float).map_or(float.into(), Value::from)
}

/// `math.abs(x)`
fn abs(call: &mut Call) -> Result<Decision> {
    match call.arg(1).as_int() {
        Some(int) => call.ret1(int.wrapping_abs()),
        None => unary(call, f64::abs),
    }
}

/// `math.atan(y [, x])`: the angle of the point (`x`, `y`).
fn atan(call: &mut Call) -> Result<Decision> {
    let (y, x) = (call.arg_float(1)?, opt_float(call, 2)?);
    call.ret1(angle(y, x))
}

fn angle(y: f64, x: Option<f64>) -> f64 {
    y.atan2(x.unwrap_or(1.0))
}

/// `math.ceil(x)` and `math.floor(x)`
#[inline]
fn round(call: &mut Call, to_whole: impl FnOnce(f64) -> f64) -> Result<Decision> {
    let result = match call.arg(1).as_int() {
        Some(int) => int.into(),
        None => whole(to_whole(call.arg_float(1)?)),
    };
    call.ret1(result)
}

/// `math.fmod(x, y)`: the remainder of a division that rounds towards zero.
fn fmod(call: &mut Call) -> Result<Decision> {
    let (mut x, mut y) = (call.arg(1), call.arg(2));
    if x.as_int().and(y.as_int()).is_none() {
        (x, y) = (call.arg_float(1)?.into(), call.arg_float(2)?.into());
    }
    let rest = remainder(x, y).ok_or_else(|| call.arg_error(2, "zero"))?;
    call.ret1(rest)
}

#[inline]
fn remainder(x: Value, y: Value) -> Option<Value> {
    match x.as_int().zip(y.as_int()) {
        Some((x, y)) => (y != 0).then(|| x.wrapping_rem(y).into()),
        None => Some(float_remainder(float(x)?, float(y)?).into()),
    }
}

/// `math.frexp(x)`: `m` and `e` such that `x` is `m * 2^e`.
fn frexp(call: &mut Call) -> Result<Decision> {
    let (mantissa, exponent) = libm::frexp(call.arg_float(1)?);
    call.ret([mantissa.into(), i64::from(exponent).into()])
}

/// `math.ldexp(m, e)`: `m * 2^e`.
fn ldexp(call: &mut Call) -> Result<Decision> {
    let (mantissa, exponent) = (call.arg_float(1)?, call.arg_int(2)?);
    call.ret1(libm::ldexp(mantissa, exponent as i32))
}

/// `math.log(x [, base])`
fn log(call: &mut Call) -> Result<Decision> {
    let (x, base) = (call.arg_float(1)?, opt_float(call, 2)?);
    call.ret1(logarithm(x, base))
}

#[inline]
fn logarithm(x: f64, base: Option<f64>) -> f64 {
    match base {
        None => x.ln(),
        Some(2.0) => x.log2(),
        Some(10.0) => x.log10(),
        Some(base) => x.ln() / base.ln(),
    }
}

/// `math.modf(x)`: the whole part of `x`, and the rest.
fn modf(call: &mut Call) -> Result<Decision> {
    if let Some(int) = call.arg(1).as_int() {
        return call.ret([int.into(), 0.0.into()]);
    }
    let x = call.arg_float(1)?;
    call.ret(whole_and_rest(x))
}

fn modf_in_place(call: InPlaceCall) -> Option<Returned> {
    let [whole, rest] = whole_and_rest(call.arg(1).as_float()?);
    call.ret(whole, &[rest])
}

#[inline]
fn whole_and_rest(x: f64) -> [Value; 2] {
    let part = x.trunc();
    [whole(part), (if x == part { 0.0 } else { x - part }).into()]
}

/// `math.pow(x, y)`
fn pow(call: &mut Call) -> Result<Decision> {
    let (x, y) = (call.arg_float(1)?, call.arg_float(2)?);
    call.ret1(x.powf(y))
}

/// `math.tointeger(x)`: the integer equal to `x`, or fail.
fn tointeger(call: &mut Call) -> Result<Decision> {
    let value = call.arg_any(1)?;
    let result = call.to_int(value);
    call.ret1(result.map_or(Value::NIL, Value::from))
}

/// `math.type(x)`: "integer", "float", or fail.
fn r#type(call: &mut Call) -> Result<Decision> {
    let name = type_name(call.arg_any(1)?).map(|name| call.string(name)).transpose()?;
    call.ret1(name)
}

fn type_in_place(mut call: InPlaceCall) -> Option<Returned> {
    let name = call.string(type_name(call.arg(1))?)?;
    call.ret1(name)
}

#[inline]
fn type_name(number: Value) -> Option<&'static [u8]> {
    match number.kind() {
        Kind::Int(_) => Some(b"integer"),
        Kind::Float(_) => Some(b"float"),
        _ => None,
    }
}

/// `math.ult(m, n)`: whether `m` is below `n` when both are taken as unsigned.
fn ult(call: &mut Call) -> Result<Decision> {
    let (m, n) = (call.arg_int(1)?, call.arg_int(2)?);
    call.ret1((m as u64) < n as u64)
}

/// `math.max(x, ...)` and `math.min(x, ...)`, by the operator `<`.
struct Extreme<const GREATEST: bool> {
    best: usize,
    /// The slots that have not been compared.
    left: std::ops::Range<usize>,
}

impl<const GREATEST: bool> Job for Extreme<GREATEST> {
    const FIELDS: &[&str] = &["best_slot", "next_slot", "last_slot"];

    fn start(call: &mut Call, _: &mut Answer) -> JobResult<Self> {
        call.arg_any(1)?;
        Ok(Self { best: 1, left: 2..call.top() + 1 })
    }

    fn run(&mut self, call: &mut Call, answer: &mut Answer) -> JobResult<Decision> {
        while !self.left.is_empty() {
            let (best, other) = (call.arg(self.best), call.arg(self.left.start));
            let (a, b) = if GREATEST { (best, other) } else { (other, best) };
            if answer.less_than(call, a, b)? {
                self.best = self.left.start;
            }
            self.left.start += 1;
            charge_or_pause(call, 1)?;
        }
        let best = call.arg(self.best);
        Ok(call.ret1(best)?)
    }

    fn save(&self) -> SavedState {
        let numbers = [self.best, self.left.start, self.left.end - 1];
        SavedState { numbers: numbers.map(|slot| slot as i64).into(), bytes: Vec::new() }
    }

    fn restore(saved: &SavedState, slots: &[Value]) -> Option<Self> {
        let &[best, next, last] = &saved.numbers[..] else { return None };
        let last = up_to(slots.len(), last)?;
        Some(Self { best: up_to(last, best)?, left: up_to(last + 1, next)?..last + 1 })
    }
}
