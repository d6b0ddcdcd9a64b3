//! What is in the heap, and what holds it there.

use std::fmt;

use ciranda_vm::{self as vm, Kind, Vm};

use super::text;
use crate::Cx;

/// The objects of a state. Made by [`Cx::heap`].
#[derive(Clone, Copy)]
pub struct Heap<'a>(pub(super) &'a Vm);

/// One object in a [`Heap`].
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct HeapObject<'a> {
    /// How many objects were visited before the one that holds it. A root has none.
    pub holder: Option<usize>,
    /// How that holds it.
    pub reference: Reference<'a>,
    /// What `type` says of it, or `code` for what the closures of a function share.
    pub type_name: &'static str,
    /// About how many bytes it takes, without the objects that it holds.
    pub bytes: usize,
}

/// How one object holds another.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Reference<'a> {
    /// Nothing does: it is a root, such as `_G` or `(registry)`.
    Root(&'static str),
    /// As the value of this string key.
    Field(&'a [u8]),
    /// As the value of any other key.
    Item,
    /// As a key.
    Key,
    /// As its metatable.
    Metatable,
    /// In the upvalue of this name.
    Upvalue(&'a [u8]),
    /// In a local variable.
    Local {
        /// The variable's name.
        name: &'a [u8],
        /// The name of its chunk as messages show it.
        chunk: String,
    },
    /// In a way that has no name in Lua.
    Other,
}

impl Heap<'_> {
    /// Gives `visit` each object that is reachable, after its holder on a shortest path from a root.
    /// Weak references hold nothing. No metamethod runs.
    pub fn visit(self, mut visit: impl FnMut(HeapObject<'_>)) {
        self.0.walk_heap(&mut |vm::HeapObject { holder, reference, type_name, bytes, .. }| {
            let key = match reference {
                vm::Reference::Value(key) => key.kind(),
                _ => Kind::Nil,
            };
            let reference = match (reference, &key) {
                (_, Kind::Str(name)) => Reference::Field(name.as_bytes()),
                (vm::Reference::Value(_), _) => Reference::Item,
                (vm::Reference::Root(name), _) => Reference::Root(name),
                (vm::Reference::Key, _) => Reference::Key,
                (vm::Reference::Metatable, _) => Reference::Metatable,
                (vm::Reference::Upvalue(name), _) => Reference::Upvalue(name),
                (vm::Reference::Local(name, function), _) => {
                    Reference::Local { name, chunk: text(&function.short_source()) }
                }
                (vm::Reference::Other, _) => Reference::Other,
            };
            visit(HeapObject { holder, reference, type_name, bytes });
        });
    }
}

impl fmt::Debug for Heap<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Heap").finish_non_exhaustive()
    }
}

impl Cx {
    /// The state's objects, to [visit](Heap::visit).
    pub fn heap(&self) -> Heap<'_> {
        Heap(self.vm_ref())
    }
}
