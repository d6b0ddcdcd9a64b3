//! The error type, and the tracebacks that errors carry.

use std::error::Error as StdError;
use std::fmt;
use std::sync::Arc;

use ciranda_number::Number;

use crate::values::convert::number_text;
use crate::{Cx, Value};

/// The result of anything that can fail in Lua or on the way there.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// An error from Lua, or one that a host function raises.
///
/// It keeps the Lua value that was thrown, the traceback of the place, and the Rust error behind
/// it. `{}` formats the message, and `{:#}` adds the traceback.
///
/// ```
/// # use ciranda::{Lua, Value};
/// let mut lua = Lua::new()?;
/// let error = lua.eval::<()>("error({ code = 42 })").unwrap_err();
/// let Some(Value::Table(thrown)) = error.value() else { panic!() };
/// assert_eq!(thrown.get::<i64>(&mut lua, "code")?, 42);
/// # Ok::<(), ciranda::Error>(())
/// ```
#[derive(Clone)]
pub struct Error(pub(crate) Box<Details>);

#[derive(Clone)]
pub(crate) struct Details {
    pub kind: ErrorKind,
    pub message: String,
    pub value: Option<Value>,
    pub traceback: Option<Traceback>,
    pub source: Option<Arc<dyn StdError + Send + Sync>>,
    /// The argument of the running host function that is at fault, from 1.
    pub argument: Option<usize>,
    /// The address of the state in whose VM this arose. A kill only goes on in that VM.
    pub origin: Option<usize>,
    /// The host's own fields, if scripts see the error as an object.
    pub fields: Option<Vec<(String, Value)>>,
}

/// What kind of thing went wrong.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// A chunk did not load.
    Syntax,
    /// Lua code, or a host function, raised an error.
    Runtime,
    /// A value did not fit the type that was asked for.
    Conversion,
    /// A host function failed with a Rust error. See [`Error::downcast_ref`].
    Host,
    /// The host broke a rule of this API, such as using a handle with another Lua state.
    Misuse,
    /// The memory limit was reached. Scripts can catch this.
    Memory,
    /// The fuel limit was reached. Scripts cannot catch this.
    Fuel,
    /// The deadline passed. Scripts cannot catch this.
    Deadline,
    /// An [`Interrupt`](crate::Interrupt) was triggered. Scripts cannot catch this.
    Interrupted,
    /// The task was cancelled.
    Cancelled,
}

impl Error {
    #[cold]
    pub(crate) fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self(Box::new(Details {
            kind,
            message: message.into(),
            value: None,
            traceback: None,
            source: None,
            argument: None,
            origin: None,
            fields: None,
        }))
    }

    /// An error that scripts see as this message, after the position of the call.
    pub fn runtime(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Runtime, message)
    }

    /// An error for a [`FromLua`](crate::FromLua) or [`IntoLua`](crate::IntoLua) to return.
    pub fn conversion(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Conversion, message)
    }

    /// An error that scripts see as `bad argument #position to 'name' (message)`.
    pub fn bad_argument(position: usize, message: impl Into<String>) -> Self {
        let mut error = Self::conversion(message);
        error.0.argument = Some(position);
        error
    }

    /// Wraps any Rust error, `anyhow::Error` included.
    ///
    /// Scripts see its message. If it comes back out of Lua, [`Error::downcast_ref`] finds it.
    /// anyhow hides the type of its outermost error, so of one of those it finds only the causes.
    ///
    /// ```
    /// # use ciranda::{Cx, Error, Lua};
    /// let mut lua = Lua::new()?;
    /// lua.define("parse", |_: &mut Cx, text: &str| text.parse::<u8>().map_err(Error::external))?;
    /// let error = lua.eval::<u8>("parse('many')").unwrap_err();
    /// assert!(error.downcast_ref::<std::num::ParseIntError>().is_some());
    /// # Ok::<(), ciranda::Error>(())
    /// ```
    pub fn external(source: impl Into<Box<dyn StdError + Send + Sync>>) -> Self {
        match source.into().downcast::<Self>() {
            Ok(error) => *error,
            Err(source) => {
                let mut error = Self::new(ErrorKind::Host, source.to_string());
                error.0.source = Some(source.into());
                error
            }
        }
    }

    /// An error that scripts see as exactly this value, as if from `error(value, 0)`.
    pub fn from_value(value: impl Into<Value>) -> Self {
        let value = value.into();
        let mut error = Self::runtime(match &value {
            Value::String(text) => text.to_string(),
            Value::Integer(number) => number.to_string(),
            Value::Float(number) => number_text(Number::Float(*number)),
            other => format!("(error object is a {} value)", other.type_name()),
        });
        error.0.value = Some(value);
        error
    }

    /// Puts `context` in front of the message. The kind, the source and the traceback stay.
    ///
    /// Scripts see the longer message, unless what was thrown is not a string.
    pub fn context(mut self, context: impl fmt::Display) -> Self {
        self.0.message = format!("{context}: {}", self.0.message);
        self.0.value.take_if(|value| matches!(value, Value::String(_)));
        self
    }

    /// Has scripts see the error as an object, where they would see a string. It has the fields
    /// `message`, `kind`, `causes` and `traceback`, and works with `tostring` and `..`.
    pub fn into_object(mut self) -> Self {
        self.0.fields.get_or_insert_default();
        self
    }

    /// As [`Error::into_object`], with one more field.
    ///
    /// ```
    /// # use ciranda::{Cx, Error, Lua};
    /// let mut lua = Lua::new()?;
    /// lua.define("fetch", |_: &mut Cx| Err::<(), _>(Error::runtime("not found").with_field("status", 404)))?;
    /// let seen: (i64, String) = lua.eval("local _, e = pcall(fetch); return e.status, e.message")?;
    /// assert_eq!(seen, (404, "not found".into()));
    /// # Ok::<(), ciranda::Error>(())
    /// ```
    pub fn with_field(mut self, name: &str, value: impl Into<Value>) -> Self {
        self.0.fields.get_or_insert_default().push((name.into(), value.into()));
        self
    }

    /// What kind of thing went wrong.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// The message, without a traceback. [`Error::value`] has the exact bytes of a thrown string.
    pub fn message(&self) -> &str {
        &self.0.message
    }

    /// The Lua value that was thrown, if one was.
    pub fn value(&self) -> Option<&Value> {
        self.0.value.as_ref()
    }

    /// The Lua calls that were active where the error arose.
    pub fn traceback(&self) -> Option<&Traceback> {
        self.0.traceback.as_ref()
    }

    /// The first error of type `E` in the chain of sources.
    pub fn downcast_ref<E: StdError + 'static>(&self) -> Option<&E> {
        std::iter::successors(self.source(), |&error| error.source())
            .find_map(|error| error.downcast_ref())
    }

    /// Says where in a larger value a conversion failed.
    #[cold]
    pub(crate) fn within(mut self, place: fmt::Arguments<'_>) -> Self {
        if self.0.kind == ErrorKind::Conversion {
            self.0.message = format!("{place}: {}", self.0.message);
        }
        self
    }
}

/// Adds [context](Error::context) to the error of any result, and makes that an [`Error`].
///
/// ```
/// use ciranda::ErrorContext;
///
/// let error = "many".parse::<u8>().context("reading the count").unwrap_err();
/// assert_eq!(error.message(), "reading the count: invalid digit found in string");
/// ```
pub trait ErrorContext<T>: Sized {
    /// Adds the context that `make` gives, which is called only for an error.
    fn with_context<C: fmt::Display>(self, make: impl FnOnce() -> C) -> Result<T>;

    /// Adds `context`.
    fn context(self, context: impl fmt::Display) -> Result<T> {
        self.with_context(|| context)
    }
}

impl<T, E: Into<Box<dyn StdError + Send + Sync>>> ErrorContext<T> for Result<T, E> {
    fn with_context<C: fmt::Display>(self, make: impl FnOnce() -> C) -> Result<T> {
        self.map_err(|error| Error::external(error).context(make()))
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0.argument {
            Some(position) => write!(f, "bad argument #{position} ({})", self.0.message)?,
            None => f.write_str(&self.0.message)?,
        }
        match &self.0.traceback {
            Some(traceback) if f.alternate() => write!(f, "\n{traceback}"),
            _ => Ok(()),
        }
    }
}

impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}: {self:#}", self.0.kind)
    }
}

impl StdError for Error {
    fn source(&self) -> Option<&(dyn StdError + 'static)> {
        self.0.source.as_deref().map(|source| source as _)
    }
}

impl From<std::io::Error> for Error {
    fn from(error: std::io::Error) -> Self {
        Self::external(error)
    }
}

impl From<Box<dyn StdError + Send + Sync>> for Error {
    fn from(error: Box<dyn StdError + Send + Sync>) -> Self {
        Self::external(error)
    }
}

/// The active calls at some moment, innermost first. It formats as Lua's `stack traceback:`.
#[derive(Clone, Debug)]
pub struct Traceback {
    frames: Vec<Frame>,
    pub(crate) threads: Vec<ciranda_vm::Traceback>,
}

/// One call in a [`Traceback`].
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Frame {
    /// The chunk's name as messages show it, or `[C]` for a function that is not Lua code.
    pub source: String,
    /// The line that was running.
    pub line: Option<u32>,
    /// What was running, such as `function 'update'` or `main chunk`.
    pub function: String,
}

impl Traceback {
    /// Joins the traceback of a coroutine with those of the threads that resumed it.
    pub(crate) fn joined(threads: &[ciranda_vm::Traceback]) -> Self {
        let frames = threads.iter().flat_map(|thread| &thread.frames).map(|frame| Frame {
            source: String::from_utf8_lossy(&frame.source).into_owned(),
            line: frame.line,
            function: String::from_utf8_lossy(&frame.function).into_owned(),
        });
        Self { frames: frames.collect(), threads: threads.to_vec() }
    }

    /// The calls, innermost first. The middle of a very deep stack is left out.
    pub fn frames(&self) -> &[Frame] {
        &self.frames
    }

    /// The part of each coroutine that the error passed through, from the one where it arose.
    pub fn threads(&self) -> impl Iterator<Item = Traceback> {
        self.threads.chunks(1).map(Self::joined)
    }
}

impl Cx {
    /// The Lua calls that have led to the running host function, innermost first.
    pub fn traceback(&self) -> Traceback {
        let vm = self.vm_ref();
        Traceback::joined(&[vm.traceback(vm.current_thread(), 1)])
    }
}

impl fmt::Display for Traceback {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let texts: Vec<String> = self.threads.iter().map(ToString::to_string).collect();
        f.write_str(&texts.join("\nresumed from "))
    }
}
