//! Conversions through serde, in both directions.

mod handles;
mod read;
mod write;

use std::fmt;

use ciranda_vm::Value as Raw;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::values::convert::outline::Outline;
use crate::values::convert::{from_lua, into_lua};
use crate::{Cx, Error, ErrorKind, Result, Table};

/// Converts any serde type to or from Lua. It needs the `serde` feature.
///
/// Structs and maps are tables with keys, and sequences and tuples are lists. `None` and `()` are
/// `nil`. An enum's variant is its name, or a table with that one key. An error names the path of
/// the bad field. Metamethods are not used, and a table that contains itself is an error.
///
/// A value comes back equal, or is refused. The state remembers what a table cannot hold, such as a
/// trailing `None` or that an empty table is a list. A field may be a [`Value`](crate::Value) or a
/// handle, such as a [`Function`](crate::Function). See also [`SerdeOptions`].
///
/// ```
/// # use ciranda::{Lua, Serde};
/// #[derive(Debug, serde::Deserialize)]
/// struct Config { ports: Vec<u16> }
///
/// let mut lua = Lua::new()?;
/// let Serde(config): Serde<Config> = lua.eval("{ ports = { 80, 443 } }")?;
/// assert_eq!(config.ports, [80, 443]);
///
/// let error = lua.eval::<Serde<Config>>("{ ports = { 80, 'https' } }").unwrap_err();
/// assert!(error.message().contains("ports[2]: invalid type: string \"https\", expected u16"));
/// # Ok::<(), ciranda::Error>(())
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Serde<T>(pub T);

into_lua!(<[T: Serialize]> Serde<T>, |_| "any".into(), |value, cx| {
    cx.copying(|cx| {
        handles::converting(|| value.0.serialize(write::Writer(cx))).map_err(Fault::into_error)
    })
});
from_lua!(<[T: DeserializeOwned]> Serde<T>, |_| "any".into(), |raw, cx| cx.copying(|cx| {
    cx.push(raw)?;
    let reader = read::Reader { cx, value: raw, enclosing: None };
    handles::converting(|| T::deserialize(reader)).map(Serde).map_err(Fault::into_error)
}));

/// How [`Serde`] converts in one state. All are off by default. See [`Cx::set_serde_options`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct SerdeOptions {
    writes_null: bool,
    empty_tables_are_lists: bool,
    skips_unsupported: bool,
}

impl SerdeOptions {
    /// Writes `None` and `()` as [`Value::NULL`](crate::Value::NULL), so that `#` and `pairs` see
    /// them. That marker is read as either whatever this says.
    pub fn write_null(self, writes_null: bool) -> Self {
        Self { writes_null, ..self }
    }

    /// Reads an empty table that a script has made as a list, where the type would also take a map.
    pub fn empty_tables_are_lists(self, empty_tables_are_lists: bool) -> Self {
        Self { empty_tables_are_lists, ..self }
    }

    /// Reads a function, coroutine or userdata as `nil`, where the type takes any data.
    pub fn skip_unsupported(self, skips_unsupported: bool) -> Self {
        Self { skips_unsupported, ..self }
    }
}

impl Cx {
    /// Chooses how [`Serde`] converts from now on.
    pub fn set_serde_options(&mut self, options: SerdeOptions) {
        self.vm().set_data(options);
    }

    fn serde_options(&self) -> SerdeOptions {
        self.vm_ref().data().copied().unwrap_or_default()
    }
}

impl Table {
    /// Has [`Serde`] read this table as a list even when it is empty or has holes.
    pub fn mark_as_list(&self, cx: &mut Cx) -> Result<()> {
        cx.set_outline(self.raw(cx)?, Outline::List(0))
    }
}

fn null() -> Raw {
    Raw::light(0)
}

fn is_null(value: Raw) -> bool {
    value.is_nil() || value.raw_equals(null())
}

/// An error, with the path to where it arose.
#[derive(Debug)]
struct Fault(Box<(String, Error)>);

impl Fault {
    /// Adds a step such as `.name` or `[2]` to the front of the path.
    fn under(mut self, step: &str) -> Self {
        self.0.0.insert_str(0, step);
        self
    }

    fn into_error(self) -> Error {
        match *self.0 {
            (path, error) if path.is_empty() => error,
            (path, error) => error.within(format_args!("{}", path.trim_start_matches('.'))),
        }
    }
}

impl From<Error> for Fault {
    fn from(error: Error) -> Self {
        Self(Box::new((String::new(), error)))
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.1.fmt(f)
    }
}

impl std::error::Error for Fault {}

macro_rules! serde_error {
    ($side:ident) => {
        impl serde::$side::Error for Fault {
            fn custom<T: fmt::Display>(message: T) -> Self {
                Error::new(ErrorKind::Conversion, message.to_string()).into()
            }
        }
    };
}
serde_error!(ser);
serde_error!(de);
