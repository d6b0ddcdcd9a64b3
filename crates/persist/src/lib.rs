//! Graphs of Lua values as bytes: for saves, and for copies between VMs.
//!
//! Internal to Ciranda: its interface may change in any release, and callers keep the rules of
//! [`ciranda_vm`]. The format may not: `docs/save-format.md` describes it.
//!
//! 1. `walk` writes a graph, and `build` makes it again. Neither recurses or has a safe point.
//! 2. What a graph does not hold, it refers to by number. In a save those numbers stand for names.
//! 3. Walking changes nothing. Building changes only what it has made, until all is checked.

#![forbid(unsafe_code)]

mod build;
mod class;
mod envelope;
mod library;
mod limits;
mod migrations;
mod mutexes;
mod names;
mod restore;
mod save;
mod tasks;
mod walk;
mod wire;

pub use build::build_copy;
pub use class::{Class, Extensions, NewTasks, Parts, extensions};
pub use envelope::{HEADER_BYTES, SaveKind, declared_length, seal};
pub use library::open;
pub use migrations::unmigrated;
pub use names::Realm;
pub use restore::{Restore, restore};
pub use save::{Save, save};
pub use walk::{Outside, Rights, copy_of_text, walk_copy};
pub use wire::{Reader, Writer, invalid};
