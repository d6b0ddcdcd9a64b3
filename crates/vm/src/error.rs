//! Errors are values that unwind VM frames, never panics.

use std::fmt;

use crate::{Thread, Value};

/// The result of anything that can raise a Lua error.
pub type Result<T> = std::result::Result<T, Error>;

/// An error on its way to a `pcall` or the host. One word, so results stay in registers.
#[derive(Debug)]
pub struct Error(Box<Details>);

#[derive(Debug)]
struct Details {
    kind: ErrorKind,
    thread: Option<Thread>,
}

/// What went wrong.
#[derive(Debug)]
pub enum ErrorKind {
    /// Text that becomes a Lua string when it is raised.
    Message {
        /// The text, without a position.
        text: Vec<u8>,
        /// The call level whose position goes in front.
        level: Option<usize>,
    },
    /// A Lua value, raised as it is. It is not rooted.
    Value(Value),
    /// The memory limit, or the system, refused an allocation.
    Memory,
    /// The script was stopped. `pcall` does not catch this.
    Killed(Kill),
    /// A message handler kept failing, so it is not called again.
    Unhandleable,
}

/// Why a script was stopped.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kill {
    /// It used up its fuel limit.
    Fuel,
    /// It ran past its deadline.
    Deadline,
    /// The host or the user interrupted it.
    Interrupt,
    /// A host function has to unwind: it panicked, or the script asked to exit.
    Host,
}

impl Error {
    #[cold]
    fn new(kind: ErrorKind) -> Error {
        Error(Box::new(Details { kind, thread: None }))
    }

    /// A library function's complaint, which gets the position of its caller.
    pub fn message(text: impl Into<Vec<u8>>) -> Error {
        Error::new(ErrorKind::Message { text: text.into(), level: Some(1) })
    }

    /// A failed operation, which gets the position of the running function if that is Lua code.
    pub fn runtime(text: impl Into<Vec<u8>>) -> Error {
        Error::new(ErrorKind::Message { text: text.into(), level: Some(0) })
    }

    /// A message with no position.
    pub fn plain(text: impl Into<Vec<u8>>) -> Error {
        Error::new(ErrorKind::Message { text: text.into(), level: None })
    }

    /// Raises `value` itself.
    pub fn value(value: Value) -> Error {
        Error::new(ErrorKind::Value(value))
    }

    /// "not enough memory".
    pub fn memory() -> Error {
        Error::new(ErrorKind::Memory)
    }

    /// Stops the script.
    pub fn kill(reason: Kill) -> Error {
        Error::new(ErrorKind::Killed(reason))
    }

    pub(crate) fn unhandleable() -> Error {
        Error::new(ErrorKind::Unhandleable)
    }

    /// What went wrong.
    pub fn kind(&self) -> &ErrorKind {
        &self.0.kind
    }

    pub(crate) fn arrived_in(mut self, thread: Thread) -> Error {
        self.0.thread = Some(thread);
        self
    }

    /// The thread in which a thrown value came out of Lua code. It is not rooted.
    pub fn thread(&self) -> Option<Thread> {
        self.0.thread
    }

    /// Whether a full collection might help.
    pub fn is_memory(&self) -> bool {
        matches!(self.0.kind, ErrorKind::Memory)
    }
}

impl fmt::Display for Kill {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Kill::Fuel => "fuel limit exceeded",
            Kill::Deadline => "deadline exceeded",
            Kill::Interrupt => "interrupted!",
            Kill::Host => "stopped by the host",
        })
    }
}
