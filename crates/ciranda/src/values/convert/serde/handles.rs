//! [`Value`] and the handles as fields of serde types.
//!
//! Serde's data model has no place for a handle. So it waits in a list on this thread for the rest
//! of the conversion, and serde is given a newtype round a map from [`NAME`] to its position.

use std::cell::RefCell;
use std::{fmt, iter};

use ciranda_vm::Value as Raw;
use serde::de::value::MapDeserializer;
use serde::de::{self, Deserialize, Deserializer, MapAccess, Unexpected, Visitor};
use serde::ser::{self, Serialize, Serializer};

use super::Fault;
use super::write::Writer;
use crate::values::convert::Token;
use crate::{Coroutine, Cx, FromLua, Function, Table, UserData, Value};

pub(super) const NAME: &str = "$ciranda::Value";

thread_local! {
    /// `None` outside a conversion.
    static WAITING: RefCell<Option<Vec<Value>>> = const { RefCell::new(None) };
}

/// Runs one whole conversion.
pub(super) fn converting<T>(convert: impl FnOnce() -> T) -> T {
    struct Restore(Option<Vec<Value>>);
    impl Drop for Restore {
        fn drop(&mut self) {
            WAITING.replace(self.0.take());
        }
    }
    let _outer = Restore(WAITING.replace(Some(Vec::new())));
    convert()
}

/// Returns the value's position, unless some other format is converting it.
fn set_aside(value: Value) -> Option<usize> {
    WAITING.with_borrow_mut(|waiting| {
        let waiting = waiting.as_mut()?;
        waiting.push(value);
        Some(waiting.len() - 1)
    })
}

fn waiting_at(position: usize) -> Option<Value> {
    WAITING.with_borrow(|waiting| waiting.as_ref()?.get(position).cloned())
}

/// Gives a Lua value to a visitor as it is.
pub(super) fn offer<'de, V: Visitor<'de>>(
    cx: &mut Cx,
    value: Raw,
    visitor: V,
) -> Result<V::Value, Fault> {
    let position = set_aside(Value::from_raw(value, cx, Token)?).expect("in a conversion");
    visitor.visit_newtype_struct(MapDeserializer::new(iter::once((NAME, position))))
}

/// The Lua value that a handle has set aside, given what it put in its newtype.
pub(super) fn receive(cx: &mut Cx, position: &(impl Serialize + ?Sized)) -> Result<Raw, Fault> {
    let position = position.serialize(Writer(cx))?.as_int();
    let value = position.and_then(|position| waiting_at(position.try_into().ok()?));
    Ok(value.ok_or_else(|| <Fault as ser::Error>::custom("not a Lua value"))?.raw(cx)?)
}

impl Serialize for Value {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Nil => serializer.serialize_unit(),
            Self::Boolean(value) => serializer.serialize_bool(*value),
            Self::Integer(value) => serializer.serialize_i64(*value),
            Self::Float(value) => serializer.serialize_f64(*value),
            Self::String(bytes) => match str::from_utf8(bytes) {
                Ok(text) => serializer.serialize_str(text),
                Err(_) => serializer.serialize_bytes(bytes),
            },
            handle => match set_aside(handle.clone()) {
                Some(position) => serializer.serialize_newtype_struct(NAME, &position),
                None => Err(ser::Error::custom(format_args!(
                    "a handle to a Lua {} can be converted only by `ciranda::Serde`",
                    handle.type_name()
                ))),
            },
        }
    }
}

struct ValueVisitor;

impl<'de> Visitor<'de> for ValueVisitor {
    type Value = Value;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a Lua value that is not a table inside a tagged or flattened type")
    }

    fn visit_newtype_struct<D: Deserializer<'de>>(self, inner: D) -> Result<Value, D::Error> {
        inner.deserialize_any(self)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Value, A::Error> {
        let is_handle = map.next_key::<String>()?.is_some_and(|key| key == NAME);
        let value = if is_handle { waiting_at(map.next_value()?) } else { None };
        value.ok_or_else(|| de::Error::invalid_type(Unexpected::Map, &self))
    }

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Nil)
    }

    fn visit_bool<E>(self, value: bool) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_i64<E>(self, value: i64) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_u64<E: de::Error>(self, value: u64) -> Result<Value, E> {
        i64::try_from(value).map(Value::from).map_err(E::custom)
    }

    fn visit_f64<E>(self, value: f64) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_str<E>(self, text: &str) -> Result<Value, E> {
        Ok(text.into())
    }

    fn visit_bytes<E>(self, bytes: &[u8]) -> Result<Value, E> {
        Ok(Value::String(bytes.into()))
    }
}

impl<'de> Deserialize<'de> for Value {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_newtype_struct(NAME, ValueVisitor)
    }
}

macro_rules! handles {
    ($($handle:ident $expected:literal)*) => {$(
        impl Serialize for $handle {
            fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                Value::from(self.clone()).serialize(serializer)
            }
        }

        impl<'de> Deserialize<'de> for $handle {
            fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                match Value::deserialize(deserializer)? {
                    Value::$handle(handle) => Ok(handle),
                    other => Err(de::Error::invalid_type(Unexpected::Other(other.type_name()), &$expected)),
                }
            }
        }
    )*};
}
handles!(Table "a table" Function "a function" Coroutine "a coroutine" UserData "a userdata");
