//! `pcall` and `xpcall`.

use crate::object::FrameFlags;
use crate::{Builtin, Call, Decision, FrameForm, Native, Result, Resumption, Then};

/// `pcall(f, ...)`.
pub static PCALL: Native = Native::new("pcall", pcall)
    .builtin(Builtin::Pcall)
    .with_form(&FrameForm::of(&[Resumption::new(Then::PCALL_RETURN, 0).at_most(0)]));

/// `xpcall(f, handler, ...)`.
pub static XPCALL: Native = Native::new("xpcall", xpcall)
    .with_form(&FrameForm::of(&[Resumption::new(XPCALL_RETURN, 1).at_most(1)]));

const XPCALL_RETURN: Then = Then { step: 1, flags: FrameFlags::PROTECTED | FrameFlags::HANDLER };

fn pcall(call: &mut Call) -> Result<Decision> {
    if call.step() != 0 {
        return return_with_status(call);
    }
    call.arg_any(1)?;
    call.request_from(1, Then::PCALL_RETURN)
}

fn xpcall(call: &mut Call) -> Result<Decision> {
    if call.step() != 0 {
        let status = !call.failed();
        call.set_slot(1, status.into());
        return call.ret_from(1);
    }
    let (function, handler) = (call.arg(1), call.arg_function(2)?);
    call.set_slot(1, handler.into());
    call.set_slot(2, function);
    call.request_from(2, XPCALL_RETURN)
}

/// Returns whether the request succeeded, and then its results, which are all the slots.
#[inline]
pub(super) fn return_with_status(call: &mut Call) -> Result<Decision> {
    let status = !call.failed();
    call.push(status)?;
    let (base, count) = (call.base(), call.top());
    (1..count).rev().for_each(|offset| base.add(offset).set(base.add(offset - 1).get()));
    base.set(status);
    call.ret_from(1)
}
