//! The metamethods that let a string stand for a number in arithmetic.

use ciranda_number::{ArithOp, Number, arith, negate};
use ciranda_vm::{Call, Error, Event, Native, Result, Step, Then};

pub(super) static METAMETHODS: &[&Native] = &[
    &Native::new("__add", |call| binary(call, ArithOp::Add, Event::Add, "add")),
    &Native::new("__sub", |call| binary(call, ArithOp::Sub, Event::Sub, "sub")),
    &Native::new("__mul", |call| binary(call, ArithOp::Mul, Event::Mul, "mul")),
    &Native::new("__mod", |call| binary(call, ArithOp::Mod, Event::Mod, "mod")),
    &Native::new("__pow", |call| binary(call, ArithOp::Pow, Event::Pow, "pow")),
    &Native::new("__div", |call| binary(call, ArithOp::Div, Event::Div, "div")),
    &Native::new("__idiv", |call| binary(call, ArithOp::FloorDiv, Event::FloorDiv, "idiv")),
    &Native::new("__unm", |call| operate(call, Event::Negate, "unm", |_, b| Ok(negate(b)))),
];

fn binary(call: &mut Call, op: ArithOp, event: Event, verb: &str) -> Result<Step> {
    operate(call, event, verb, |a, b| {
        arith(op, a, b).map_err(|error| Error::plain(error.to_string()))
    })
}

/// Applies `operator` if both operands are numbers or numerals, else the second one's metamethod.
fn operate(
    call: &mut Call,
    event: Event,
    verb: &str,
    operator: impl FnOnce(Number, Number) -> Result<Number>,
) -> Result<Step> {
    if call.step() != 0 {
        let result = call.take_result();
        return call.ret1(result);
    }
    // `__unm` may be called with its one operand alone.
    let (a, b) = (call.arg(1), call.arg(if call.top() == 1 { 1 } else { 2 }));
    if let (Some(a), Some(b)) = (call.to_number(a), call.to_number(b)) {
        return call.ret1(operator(a, b)?);
    }
    match call.metamethod(b, event) {
        Some(handler) if b.as_str().is_none() => {
            call.request(handler, [a, b], Then::step(1).no_yield())
        }
        _ => {
            let (a, b) = (a.type_name(), b.type_name());
            Err(Error::message(format!("attempt to {verb} a '{a}' with a '{b}'")))
        }
    }
}
