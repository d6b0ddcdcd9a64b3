//! The iterators of `pairs` and `ipairs`, which a generic `for` runs without calling them.

use crate::{Builtin, Call, FrameForm, Lookup, Native, Result, Resumption, Step, Then, Value};

/// `next(table, key)`.
pub static NEXT: Native = Native::new("next", next).builtin(Builtin::Next);

/// The iterator that `ipairs` returns.
pub static IPAIRS_STEP: Native = Native::new("ipairs_step", ipairs_step)
    .builtin(Builtin::IpairsStep)
    .with_form(&FrameForm::of(&[Resumption::new(INDEXED, 2)]));

/// The step after an `__index` function.
const INDEXED: Then = Then::step(1).no_yield();

fn next(call: &mut Call) -> Result<Step> {
    let (table, key) = (call.arg_table(1)?, call.arg(2));
    match call.next(table, key)? {
        Some((key, value)) => call.ret([key, value]),
        None => call.ret1(Value::NIL),
    }
}

fn ipairs_step(call: &mut Call) -> Result<Step> {
    let index = call.arg_int(2)?.wrapping_add(1);
    let subject = call.arg(1);
    let value = match call.step() {
        0 => match call.index_int(subject, index)? {
            Lookup::Ready(value) => value,
            Lookup::Deferred(handler) => return call.request_meta(handler, INDEXED),
        },
        _ => call.take_result(),
    };
    if value.is_nil() { call.ret1(value) } else { call.ret([index.into(), value]) }
}
