//! An [`Error`] as a userdata that scripts can inspect, and that comes back to Rust whole.

use std::error::Error as _;
use std::iter;

use ciranda_vm::Value as Raw;

use crate::values::convert::{Token, from_lua, into_lua};
use crate::values::stored::Stored;
use crate::{Bytes, Cx, Error, Instance, Result, Value};

/// What an object counts as toward the memory limit, besides its message.
const OBJECT_BYTES: usize = 256;

struct ErrorObject(Error);

fn register(cx: &mut Cx) -> Result<()> {
    cx.class::<ErrorObject>("Error")
        .field("message", |object| object.0.to_string())
        .field("kind", |object| format!("{:?}", object.0.kind()).to_lowercase())
        .field("traceback", |object| object.0.traceback().map(ToString::to_string))
        .field("causes", |object| {
            let causes = iter::successors(object.0.source(), |&cause| cause.source());
            causes.map(ToString::to_string).collect::<Vec<_>>()
        })
        .meta("__index", |_: &mut Cx, object: &ErrorObject, key: Value| {
            let mut fields = object.0.0.fields.iter().flatten();
            let field = fields.rfind(|(name, _)| key == Value::from(&**name));
            Ok(field.map(|(_, value)| value.clone()))
        })
        .meta("__tostring", |_: &mut Cx, object: &ErrorObject| Ok(object.0.to_string()))
        .meta("__concat", |cx: &mut Cx, left: Value, right: Value| {
            Ok(Bytes([cx.tostring(left)?.0, cx.tostring(right)?.0].concat()))
        })
        .external_bytes(|object| OBJECT_BYTES + object.0.message().len())
        .finish()
}

into_lua!(<> Error, |_| "Error".into(), |error, cx| {
    if cx.class_info::<ErrorObject>().is_err() {
        register(cx)?;
    }
    let mut error = error.into_object();
    // A handle to what was thrown before would be a root, and the object takes its place.
    error.0.value = None;
    Instance(ErrorObject(error)).into_raw(cx, Token)
});
from_lua!(<> Error, |_| "any".into(), |raw, cx| Ok(cx.thrown(raw)));

impl Cx {
    /// Whether `error` came out of Lua as an object, and the host has added nothing to it since.
    pub(crate) fn is_object_for(&self, error: &Error) -> bool {
        let Some(Value::UserData(object)) = error.value() else { return false };
        object.borrow::<ErrorObject>(self).is_ok_and(|ErrorObject(first)| {
            (first.message(), &first.0.fields) == (error.message(), &error.0.fields)
        })
    }

    /// The error that `value` stands for, if it is an error object.
    pub(crate) fn error_in_object(&self, value: Raw) -> Option<Error> {
        value.as_userdata()?;
        Stored::<ErrorObject>::borrow(self, value).ok().map(|object| object.0.clone())
    }
}
