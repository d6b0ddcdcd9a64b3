//! The metamethods that let a string stand for a number in arithmetic.

use ciranda_number::{ArithOp, Number, arith, negate};
use ciranda_vm::{Call, Decision, Error, Event, Native, Result};

use crate::support::{AFTER_CALL, ONE_CALL_FORM};

pub(super) static METAMETHODS: &[&Native] = &[
    &metamethod("__add", |call| binary(call, ArithOp::Add, Event::Add, "add")),
    &metamethod("__sub", |call| binary(call, ArithOp::Sub, Event::Sub, "sub")),
    &metamethod("__mul", |call| binary(call, ArithOp::Mul, Event::Mul, "mul")),
    &metamethod("__mod", |call| binary(call, ArithOp::Mod, Event::Mod, "mod")),
    &metamethod("__pow", |call| binary(call, ArithOp::Pow, Event::Pow, "pow")),
    &metamethod("__div", |call| binary(call, ArithOp::Div, Event::Div, "div")),
    &metamethod("__idiv", |call| binary(call, ArithOp::FloorDiv, Event::FloorDiv, "idiv")),
    &metamethod("__unm", |call| operate(call, Event::Negate, "unm", |_, b| Ok(negate(b)))),
];

const fn metamethod(name: &'static str, run: fn(&mut Call) -> Result<Decision>) -> Native {
    Native::new(name, run).with_form(&ONE_CALL_FORM)
}

fn binary(call: &mut Call, op: ArithOp, event: Event, verb: &str) -> Result<Decision> {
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
) -> Result<Decision> {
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
        Some(handler) if b.as_str().is_none() => call.request(handler, [a, b], AFTER_CALL),
        _ => {
            let (a, b) = (a.type_name(), b.type_name());
            Err(Error::message(format!("attempt to {verb} a '{a}' with a '{b}'")))
        }
    }
}
