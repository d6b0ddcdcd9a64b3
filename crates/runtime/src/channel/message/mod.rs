//! Copies of Lua values that belong to no VM.
//!
//! A [`Message`] is a graph from the walker that also makes saves, and a list of what that refers to.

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

/// What a graph refers to, since the other VM has it or can have it too.
enum Reference {
    Native(&'static Native),
    Globals,
    /// A library, or something in it, that the other VM has for itself.
    Library {
        name: &'static str,
        field: Option<Box<[u8]>>,
    },
    /// A value of a required module, by its [path](modules).
    Module(Box<[u8]>),
    Channel(Shared),
}

pub(crate) struct Message {
    graph: Vec<u8>,
    /// How many roots the graph has.
    len: usize,
    references: Vec<Reference>,
    /// Its size, which counts toward the memory of the VM that made it.
    _charge: Charge,
}

impl Message {
    /// A short string, which no VM is charged for.
    #[cfg(all(feature = "io", unix))]
    pub(super) fn text(text: &str) -> Self {
        let graph = ciranda_persist::copy_of_text(text.as_bytes());
        Self { graph, len: 1, references: Vec::new(), _charge: Charge::default() }
    }

    /// How many values it has.
    pub fn len(&self) -> usize {
        self.len
    }

    /// The channels that it holds.
    pub(super) fn channels(&self) -> impl Iterator<Item = &Shared> {
        self.references.iter().filter_map(|reference| match reference {
            Reference::Channel(channel) => Some(channel),
            _ => None,
        })
    }
}

impl Drop for Message {
    /// Channels can hold messages that hold channels, to any depth.
    fn drop(&mut self) {
        let mut references = std::mem::take(&mut self.references);
        while let Some(reference) = references.pop() {
            if let Reference::Channel(channel) = reference {
                channel
                    .into_orphans()
                    .iter_mut()
                    .for_each(|orphan| references.append(&mut orphan.references));
            }
        }
    }
}
