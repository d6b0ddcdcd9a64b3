//! Copies of Lua values that belong to no VM.
//!
//! A [`Message`] is a flat list of objects that refer to each other by number. So shared and cyclic
//! parts stay so, and neither packing, unpacking nor dropping it recurses.

pub(crate) mod modules;
mod pack;
mod unpack;

use ciranda_vm::Native;
#[cfg(feature = "io")]
pub(crate) use pack::pack;
pub(crate) use pack::pack_rooted;

use super::shared::Shared;
use crate::external_bytes::Charge;

/// The standard libraries, which every worker has too.
const STANDARD_LIBRARIES: [&str; 9] =
    ["coroutine", "debug", "io", "math", "os", "package", "string", "table", "utf8"];

/// A value, or the number of an object.
#[derive(Clone, Copy)]
enum Item {
    Nil,
    Bool(bool),
    Int(i64),
    Float(f64),
    Native(&'static Native),
    Globals,
    Object(usize),
}

enum Object {
    Str(Box<[u8]>),
    Table {
        items: Box<[Item]>,
        pairs: Box<[(Item, Item)]>,
        metatable: Item,
    },
    /// `code` is the number of a binary chunk.
    Function {
        code: usize,
        upvalues: Box<[Upvalue]>,
    },
    /// A library, or something in it, that the other VM has for itself.
    Library {
        name: &'static str,
        field: Option<Box<[u8]>>,
    },
    /// A value of a required module, by its [path](modules).
    Module(Box<[u8]>),
    Channel(Shared),
}

#[derive(Clone, Copy)]
enum Upvalue {
    Own(Item),
    /// The same variable as this upvalue of an earlier function.
    SharedWith {
        function: usize,
        index: usize,
    },
}

pub(crate) struct Message {
    values: Box<[Item]>,
    objects: Vec<Object>,
    chunks: Vec<Vec<u8>>,
    /// Its size, which counts toward the memory of the VM that made it.
    charge: Charge,
}

impl Message {
    /// A short string, which no VM is charged for.
    #[cfg(all(feature = "io", unix))]
    pub(super) fn text(text: &str) -> Self {
        let objects = vec![Object::Str(text.as_bytes().into())];
        Self {
            values: [Item::Object(0)].into(),
            objects,
            chunks: Vec::new(),
            charge: Charge::default(),
        }
    }

    /// How many values it has.
    pub fn len(&self) -> usize {
        self.values.len()
    }

    /// The channels that it holds.
    pub(super) fn channels(&self) -> impl Iterator<Item = &Shared> {
        self.objects.iter().filter_map(|object| match object {
            Object::Channel(channel) => Some(channel),
            _ => None,
        })
    }
}

impl Drop for Message {
    /// Channels can hold messages that hold channels, to any depth.
    fn drop(&mut self) {
        let mut objects = std::mem::take(&mut self.objects);
        while let Some(object) = objects.pop() {
            if let Object::Channel(channel) = object {
                channel
                    .into_orphans()
                    .iter_mut()
                    .for_each(|orphan| objects.append(&mut orphan.objects));
            }
        }
    }
}
