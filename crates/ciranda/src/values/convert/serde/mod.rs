//! Conversions through serde, in both directions.

mod read;
mod write;

use std::fmt;

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::values::convert::{from_lua, into_lua};
use crate::{Cx, Error, ErrorKind, Result};

/// Converts any serde type to or from Lua. It needs the `serde` feature.
///
/// Structs and maps are tables with keys, and sequences and tuples are lists. `None` and `()` are
/// `nil`. An enum's variant is its name, or a table with that one key. An error names the path of
/// the bad field. Metamethods are not used, and a table that contains itself is an error.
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
    cx.copying(|cx| value.0.serialize(write::Writer(cx)).map_err(Fault::into_error))
});
from_lua!(<[T: DeserializeOwned]> Serde<T>, |_| "any".into(), |raw, cx| cx.copying(|cx| {
    cx.push(raw)?;
    let reader = read::Reader { cx, value: raw, enclosing: None };
    T::deserialize(reader).map(Serde).map_err(Fault::into_error)
}));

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
