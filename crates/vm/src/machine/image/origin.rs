//! Whose code a function is, which decides whether a script without `debug` may look inside it.

use ciranda_bytecode::Constant;

use crate::object::Proto;
use crate::{Function, Table, Value, Vm};

/// A chunk that has one string of each pair saves or restores by itself, and so consents to its
/// functions being read. One that only hands the module on does not.
const CONSENT: [[&[u8]; 2]; 2] = [[b"ciranda.persist", b"persist"], [b"save", b"restore"]];
/// The number of the global environment. Others have their identities, which are far larger.
const GLOBALS: u64 = 1;

/// The environment that a chunk was loaded in, and in the lowest bit whether it gives its consent.
#[derive(Clone, Copy, Default)]
pub(crate) struct Origin(u64);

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

    pub(super) fn set_origin(&self, proto: Proto, environment: Option<Table>, consents: bool) {
        let number = environment.and_then(|table| self.environment_number(table)).unwrap_or(0);
        proto.tree().for_each(|proto| proto.origin.set(Origin(number << 1 | u64::from(consents))));
    }

    /// Notes that `chunk` runs in `environment`. That counts only if it is the global one, or has
    /// been given its [identity](Vm::identity).
    pub fn set_home(&self, chunk: Function, environment: Value) {
        if let Some(closure) = chunk.0.as_closure() {
            self.set_origin(closure.proto, environment.as_table(), closure.proto.asks_for_saves());
        }
    }

    /// Whether `function` is from a chunk whose [home](Vm::set_home) is `environment`.
    pub fn is_at_home(&self, function: Function, environment: Table) -> bool {
        let number = function.0.as_closure().map(|closure| closure.proto.origin.get().0 >> 1);
        number.is_some() && number == self.environment_number(environment)
    }
}

impl Function {
    /// Whether it is from a chunk that uses `persist.save` or `persist.restore`.
    pub fn consents_to_saves(self) -> bool {
        self.0.as_closure().is_some_and(|closure| closure.proto.origin.get().0 & 1 != 0)
    }
}
