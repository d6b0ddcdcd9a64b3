//! [`Value`], any Lua value: [`Bytes`] for a string, and a handle for whatever has an identity.

pub(crate) mod convert;
pub(crate) mod coroutine;
pub(crate) mod function;
pub(crate) mod list;
pub(crate) mod root;
pub(crate) mod stored;
pub(crate) mod string;
pub(crate) mod table;
pub(crate) mod trace;
pub(crate) mod userdata;

use std::fmt;
use std::ops::Deref;

use ciranda_vm::{Kind, Value as Raw};

use crate::{Coroutine, Cx, Function, IntoLua, Result, Table, UserData};

/// Any Lua value.
///
/// A string is a copy. A table, function, coroutine or userdata is a handle, which keeps it alive
/// and works only with the Lua state that it came from. Two handles are equal if they refer to the
/// same thing, and an integer never equals a float.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub enum Value {
    /// `nil`
    #[default]
    Nil,
    /// `true` or `false`
    Boolean(bool),
    /// A number with the integer subtype.
    Integer(i64),
    /// A number with the float subtype.
    Float(f64),
    /// A string, which may hold any bytes.
    String(Bytes),
    /// A table.
    Table(Table),
    /// A function.
    Function(Function),
    /// A coroutine, which Lua's `type` calls a thread.
    Coroutine(Coroutine),
    /// A Rust value that Lua owns.
    UserData(UserData),
    /// A bare identity, such as `debug.upvalueid` returns.
    LightUserData(usize),
}

impl Value {
    /// A null that a table can hold: the light userdata 0, as in lua-cjson. `Serde` reads it as
    /// `None` or `()`.
    pub const NULL: Self = Self::LightUserData(0);

    /// What Lua's `type` returns for this value.
    pub fn type_name(&self) -> &'static str {
        match self {
            Self::Nil => "nil",
            Self::Boolean(_) => "boolean",
            Self::Integer(_) | Self::Float(_) => "number",
            Self::String(_) => "string",
            Self::Table(_) => "table",
            Self::Function(_) => "function",
            Self::Coroutine(_) => "thread",
            Self::UserData(_) | Self::LightUserData(_) => "userdata",
        }
    }

    /// Whether this is `nil`.
    pub fn is_nil(&self) -> bool {
        matches!(self, Self::Nil)
    }

    /// Whether a condition takes this as true: anything but `nil` and `false`.
    pub fn is_truthy(&self) -> bool {
        !matches!(self, Self::Nil | Self::Boolean(false))
    }

    pub(crate) fn of(cx: &mut Cx, raw: Raw) -> Self {
        match raw.kind() {
            Kind::Nil => Self::Nil,
            Kind::Bool(value) => Self::Boolean(value),
            Kind::Int(value) => Self::Integer(value),
            Kind::Float(value) => Self::Float(value),
            Kind::Str(text) => Self::String(text.as_bytes().into()),
            Kind::Table(table) => Table::rooted(cx, table).into(),
            Kind::Function(function) => Function::rooted(cx, function).into(),
            Kind::Thread(thread) => Coroutine::rooted(cx, thread).into(),
            Kind::Userdata(userdata) => UserData::rooted(cx, userdata).into(),
            Kind::Light(identity) => Self::LightUserData(identity),
        }
    }

    pub(crate) fn raw(&self, cx: &mut Cx) -> Result<Raw> {
        Ok(match self {
            Self::Nil => Raw::NIL,
            Self::Boolean(value) => (*value).into(),
            Self::Integer(value) => (*value).into(),
            Self::Float(value) => (*value).into(),
            Self::String(text) => cx.string(text)?,
            Self::Table(table) => table.raw(cx)?.into(),
            Self::Function(function) => function.raw(cx)?.into(),
            Self::Coroutine(coroutine) => coroutine.raw(cx)?.into(),
            Self::UserData(userdata) => userdata.raw(cx)?.into(),
            Self::LightUserData(identity) => Raw::light(*identity),
        })
    }
}

impl Cx {
    /// `tostring(value)`, whatever scripts have done to that global.
    ///
    /// ```
    /// # use ciranda::{Lua, Value};
    /// let mut lua = Lua::new()?;
    /// let price: Value = lua.eval("setmetatable({}, { __tostring = function() return '£5' end })")?;
    /// assert_eq!(format!("{} for {}", lua.tostring(price)?, lua.tostring(2.0)?), "£5 for 2.0");
    /// # Ok::<(), ciranda::Error>(())
    /// ```
    pub fn tostring(&mut self, value: impl IntoLua) -> Result<Bytes> {
        self.call_value((&ciranda_stdlib::TOSTRING).into(), value)
    }

    /// The field `name` of the metatable of `value`, or nil. It runs no metamethod.
    pub fn metafield(&mut self, value: impl IntoLua, name: &str) -> Result<Value> {
        let value = value.into_raw(self, convert::Token)?;
        let vm = self.vm();
        let field = vm.metatable(value).map(|metatable| vm.raw_get_field(metatable, name));
        Ok(Value::of(self, field.unwrap_or_default()))
    }
}

macro_rules! value_from {
    ($($source:ty => $variant:ident),*) => {$(
        impl From<$source> for Value {
            fn from(value: $source) -> Self {
                Self::$variant(value.into())
            }
        }
    )*};
}
value_from!(bool => Boolean, i32 => Integer, u32 => Integer, u16 => Integer, i64 => Integer, f64 => Float);
value_from!(&str => String, String => String, Bytes => String);

/// A Lua string that need not be UTF-8. (A `Vec<u8>` converts as a list of numbers.)
///
/// It displays with replacement characters for any bytes that are not UTF-8.
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Bytes(pub Vec<u8>);

impl Deref for Bytes {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.0
    }
}

impl AsRef<[u8]> for Bytes {
    fn as_ref(&self) -> &[u8] {
        &self.0
    }
}

macro_rules! bytes_from {
    ($($source:ty),*) => {$(
        impl From<$source> for Bytes {
            fn from(bytes: $source) -> Self {
                Self(bytes.into())
            }
        }
    )*};
}
bytes_from!(&[u8], Vec<u8>, &str, String);

impl fmt::Display for Bytes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&String::from_utf8_lossy(&self.0))
    }
}

impl fmt::Debug for Bytes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "\"{}\"", self.0.escape_ascii())
    }
}
