//! The coroutine library.

use super::protected::return_with_status;
use crate::object::ThreadState;
use crate::{
    Builtin, Call, Decision, Error, ErrorKind, FrameForm, Native, Result, Resumption, Status, Then,
    Thread, Value,
};

/// The functions of the `coroutine` table.
pub static COROUTINE: &[&Native] =
    &[&CREATE, &RESUME, &RUNNING, &STATUS, &WRAP, &YIELD, &IS_YIELDABLE, &CLOSE];

/// The functions that the `coroutine` library makes, and has not in its table.
pub static COROUTINE_CLOSURES: &[&Native] = &[&WRAPPED];

static CREATE: Native = Native::new("create", create);
/// `coroutine.resume`
pub static RESUME: Native = Native::new("resume", resume)
    .builtin(Builtin::Resume)
    .with_form(&FrameForm::of(&[Resumption::new(Then::RESUME_RETURN, 0).at_most(0)]));
static RUNNING: Native = Native::new("running", running);
static STATUS: Native = Native::new("status", status).builtin(Builtin::CoroutineStatus);
static WRAP: Native = Native::new("wrap", wrap);
pub(crate) static WRAPPED: Native = Native::new("wrapped", wrapped)
    .builtin(Builtin::Wrapped)
    .with_form(&FrameForm::of(&[Resumption::new(Then::WRAP_RETURN, 0).at_most(0)]));
pub(crate) static YIELD: Native = Native::new("yield", yield_values)
    .builtin(Builtin::Yield)
    .with_form(&FrameForm::of(&[Resumption::new(Then::RETURN, 0).at_most(0)]));
static IS_YIELDABLE: Native = Native::new("isyieldable", is_yieldable);
/// `coroutine.close`
pub static CLOSE: Native =
    Native::new("close", close).with_form(&FrameForm::of(&[Resumption::new(CLOSED, 0).at_most(0)]));
/// For hosts: as `resume(co)`, but raises its second argument where `co` is suspended.
pub static THROW: Native = Native::new("resume", throw);
/// For hosts: as `close(co)`, but the `__close` methods get its second argument as their error.
pub static ABORT: Native = Native::new("close", abort);

/// The step after a coroutine has been closed.
const CLOSED: Then = Then::step(1).protected();

fn new_coroutine(call: &mut Call) -> Result<Thread> {
    let body = call.arg_function(1)?;
    call.thread(body)
}

fn create(call: &mut Call) -> Result<Decision> {
    let coroutine = new_coroutine(call)?;
    call.ret1(coroutine)
}

fn wrap(call: &mut Call) -> Result<Decision> {
    let coroutine = new_coroutine(call)?;
    let function = call.native_closure(&WRAPPED, &[coroutine.into()])?;
    call.ret1(function)
}

fn yield_values(call: &mut Call) -> Result<Decision> {
    call.make_step_free();
    call.yield_from(1, Then::RETURN)
}

fn resume(call: &mut Call) -> Result<Decision> {
    call.make_step_free();
    if call.step() != 0 {
        return return_with_status(call);
    }
    let (coroutine, arguments) = (call.arg_thread(1)?, call.place_or_top(2));
    match call.resume(coroutine, arguments, Then::RESUME_RETURN) {
        Ok(()) => Ok(Decision::CONTINUE),
        Err(refusal) if refusal.is_memory() => Err(refusal),
        Err(refusal) => {
            let message = call.error_value(refusal);
            call.ret([Value::FALSE, message])
        }
    }
}

fn throw(call: &mut Call) -> Result<Decision> {
    if call.step() != 0 {
        return resume(call);
    }
    let (resumer, error) = (call.current_thread(), call.arg(2));
    let anchor = call.anchor(error);
    call.commit();
    let step = resume(call);
    call.release(anchor);
    if call.current_thread() == resumer { step } else { Err(Error::value(error)) }
}

fn abort(call: &mut Call) -> Result<Decision> {
    if call.step() == 0 {
        let (coroutine, error) = (call.arg_thread(1)?, call.arg(2));
        if call.status(coroutine) == Status::Suspended {
            call.heap.collector.touch(coroutine);
            coroutine.make_extras(&mut call.heap).error.set(error);
            coroutine.set_state(ThreadState::Failed);
        }
    }
    close(call)
}

/// The function that `wrap` returns. An error closes its coroutine and goes on in the caller.
fn wrapped(call: &mut Call) -> Result<Decision> {
    call.make_step_free();
    let coroutine =
        call.upvalue(0).as_thread().ok_or_else(|| Error::message("coroutine expected"))?;
    if call.step() == 0 {
        let arguments = call.base();
        return match call.resume(coroutine, arguments, Then::WRAP_RETURN) {
            Ok(()) => Ok(Decision::CONTINUE),
            Err(refusal) => Err(match refusal.kind() {
                ErrorKind::Message { text, .. } => Error::message(&text[..]),
                _ => refusal,
            }),
        };
    }
    if !call.failed() {
        return call.ret_from(1);
    }
    if coroutine.state() == ThreadState::Failed {
        call.note_escape(coroutine);
        return call.close_coroutine(coroutine, Then::WRAP_RETURN).map(|()| Decision::CONTINUE);
    }
    let error = call.take_result();
    Err(match error.as_str().filter(|_| !call.is_memory_error(error)) {
        Some(message) => Error::message(message.as_bytes()),
        None => Error::value(error),
    })
}

fn running(call: &mut Call) -> Result<Decision> {
    let thread = call.current_thread();
    call.ret([thread.into(), thread.is_root().into()])
}

fn status(call: &mut Call) -> Result<Decision> {
    let name = call.names.statuses[call.status(call.arg_thread(1)?) as usize];
    call.ret1(name)
}

fn is_yieldable(call: &mut Call) -> Result<Decision> {
    let thread = if call.top() == 0 { call.current_thread() } else { call.arg_thread(1)? };
    call.ret1(thread.is_yieldable())
}

fn close(call: &mut Call) -> Result<Decision> {
    if call.step() != 0 {
        return return_with_status(call);
    }
    let coroutine = call.arg_thread(1)?;
    match call.status(coroutine) {
        Status::Suspended | Status::Dead => {
            call.close_coroutine(coroutine, CLOSED).map(|()| Decision::CONTINUE)
        }
        status => Err(Error::message(format!("cannot close a {} coroutine", status.name()))),
    }
}
