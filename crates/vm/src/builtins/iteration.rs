//! The iterators of `pairs` and `ipairs`, which a generic `for` runs without calling them.

use crate::{
    Builtin, Call, Decision, FrameForm, Lookup, Native, OpenRequest, Result, Resumption, Then,
    Value,
};

/// `next(table, key)`.
pub static NEXT: Native = Native::new("next", next).builtin(Builtin::Next);

/// The iterator that `ipairs` returns.
pub static IPAIRS_STEP: Native = Native::new("ipairs_step", ipairs_step)
    .builtin(Builtin::IpairsStep)
    .on_result(on_item)
    .with_form(&FrameForm::of(&[Resumption::new(INDEXED, 2)]));

/// The step after an `__index` function.
const INDEXED: Then = Then::step(1).no_yield();

fn next(call: &mut Call) -> Result<Decision> {
    let (table, key) = (call.arg_table(1)?, call.arg(2));
    match call.next(table, key)? {
        Some((key, value)) => call.ret([key, value]),
        None => call.ret1(Value::NIL),
    }
}

fn ipairs_step(call: &mut Call) -> Result<Decision> {
    if let [subject, last, ..] = *call.slots()
        && call.step() == 0
        && let Some(index) = last.as_int().map(|last| last.wrapping_add(1))
        && let Some(handler) = call.index_function(subject, index)
    {
        return call.request(handler, [subject, index.into()], INDEXED);
    }
    any_ipairs_step(call)
}

fn on_item(request: OpenRequest, item: Value) -> Result<Decision> {
    match request.slot(2).as_int() {
        Some(last) => return_item(request.end(), last.wrapping_add(1), item),
        None => any_ipairs_step(request.put_back(item)?),
    }
}

#[inline(never)]
fn any_ipairs_step(call: &mut Call) -> Result<Decision> {
    let (subject, index) = (call.arg(1), call.arg_int(2)?.wrapping_add(1));
    let value = match call.step() {
        0 => match call.index_int(subject, index)? {
            Lookup::Ready(value) => value,
            Lookup::Deferred(handler) => return call.request_meta(handler, INDEXED),
        },
        _ => call.take_result(),
    };
    return_item(call, index, value)
}

#[inline(always)]
fn return_item(call: &mut Call, index: i64, value: Value) -> Result<Decision> {
    if value.is_nil() { call.ret1(value) } else { call.ret([index.into(), value]) }
}
