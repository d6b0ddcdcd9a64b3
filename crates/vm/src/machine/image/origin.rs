//! Whose code a function is, which decides whether a script without `debug` may look inside it.

use ciranda_bytecode::Constant;

use crate::object::{Frame, Proto};
use crate::{Function, Table, Thread, Value, Vm};

/// A chunk that has one string of each pair saves or restores by itself, and so consents to its
/// functions being read. One that only hands the module on does not.
const CONSENT: [[&[u8]; 2]; 2] = [[b"ciranda.persist", b"persist"], [b"save", b"restore"]];
/// The number of the global environment. Others have their identities, which are far larger.
const GLOBALS: u64 = 1;

/// The environment that a chunk was loaded in, and in the lowest bit whether it gives its consent.
///
/// An iterator or a task has values and no code to tell whose they are, so it keeps the origin of
/// the function that made it: its *maker*.
#[derive(Clone, Copy, Default)]
pub struct Origin(u64);

impl Origin {
    /// Whether the chunk uses `persist.save` or `persist.restore`.
    #[inline]
    pub fn consents_to_saves(self) -> bool {
        self.0 & 1 != 0
    }

    /// The value in which an object keeps it. None is needed if no script's save could hold that.
    #[inline]
    pub fn to_value(self) -> Option<Value> {
        (self.0 > GLOBALS << 1).then(|| self.0.cast_signed().into())
    }

    /// The inverse of [`Origin::to_value`].
    #[inline]
    pub fn from_value(value: Option<Value>) -> Self {
        Self(value.and_then(Value::as_int).unwrap_or(0).cast_unsigned())
    }
}

impl Proto {
    fn tree(self) -> impl Iterator<Item = Proto> {
        let (mut first, mut pending) = (Some(self), Vec::new());
        std::iter::from_fn(move || {
            let proto = first.take().or_else(|| pending.pop())?;
            pending.extend_from_slice(&proto.children);
            Some(proto)
        })
    }

    fn asks_for_saves(self) -> bool {
        CONSENT.iter().all(|words| {
            let is_word =
                |it: &Constant| matches!(it, Constant::Str(text) if words.contains(&&**text));
            self.tree().any(|proto| proto.portable.constants.iter().any(is_word))
        })
    }
}

impl Vm {
    fn environment_number(&self, environment: Table) -> Option<u64> {
        if environment == self.globals {
            return Some(GLOBALS);
        }
        self.heap.collector.identities.get(&Value::from(environment).bits()).copied()
    }

    /// The origin of a chunk in `environment`.
    pub fn origin_in(&self, environment: Option<Table>, consents: bool) -> Origin {
        let number = environment.and_then(|table| self.environment_number(table)).unwrap_or(0);
        Origin(number << 1 | u64::from(consents))
    }

    pub(super) fn set_origin(&self, proto: Proto, environment: Option<Table>, consents: bool) {
        let origin = self.origin_in(environment, consents);
        proto.tree().for_each(|proto| proto.origin.set(origin));
    }

    /// Notes that `chunk` runs in `environment`. That counts only if it is the global one, or has
    /// been given its [identity](Vm::identity).
    pub fn set_home(&self, chunk: Function, environment: Value) {
        if let Some(closure) = chunk.0.as_closure() {
            self.set_origin(closure.proto, environment.as_table(), closure.proto.asks_for_saves());
        }
    }

    /// Whether `origin` is that of a chunk whose [home](Vm::set_home) is `environment`.
    #[inline]
    pub fn is_at_home(&self, origin: Origin, environment: Table) -> bool {
        Some(origin.0 >> 1) == self.environment_number(environment)
    }

    /// The functions that the running native one has been called through, innermost first.
    #[inline]
    pub fn callers(&self) -> impl Iterator<Item = Function> {
        self.thread.frames().skip(1).map(Frame::function)
    }
}

impl Function {
    /// The origin of its chunk. A native function is at home nowhere.
    #[inline]
    pub fn origin(self) -> Origin {
        self.0.as_closure().map_or(Origin::default(), |closure| closure.proto.origin.get())
    }
}

impl Thread {
    /// The functions that it and the threads that have resumed it are inside.
    pub fn functions_in_chain(self) -> impl Iterator<Item = Function> {
        self.chain().flat_map(|thread| thread.frames().map(Frame::function))
    }
}
