//! What this crate keeps for each VM.
//!
//! 1. Only whoever has access to the VM touches its state, so cells need no lock.
//! 2. No `RefCell` stays borrowed while Lua code or a host's code runs.

use std::any::TypeId;
use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use ciranda_scheduler::Inbox;
use ciranda_vm::Vm;
use hashbrown::HashMap;

use crate::causes::Causes;
use crate::host::class::ClassInfo;
use crate::host::definitions::Note;
use crate::mailbox::Mailbox;
use crate::sandbox::limits::Limits;
use crate::time::Time;
use crate::values::convert::copying::Copying;

/// Tells apart the OS threads that are inside a shared universe. An unshared VM has only entry 0.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct EntryId(pub u32);

/// The part of the state that changes hands with the universe's lock.
#[derive(Default)]
pub(crate) struct EntryState {
    pub limits: Limits,
    pub copying: Copying,
}

#[derive(Default)]
pub(crate) struct State {
    pub mailbox: Arc<Mailbox>,
    pub entry_id: Cell<EntryId>,
    pub entry: RefCell<EntryState>,
    pub inbox: Arc<Inbox>,
    pub classes: RefCell<HashMap<TypeId, ClassInfo>>,
    pub notes: RefCell<HashMap<String, Note>>,
    pub causes: Causes,
    /// Maps a table to what it cannot say of the collection that it was made from.
    pub outlines: Cell<Option<ciranda_vm::Anchor>>,
    /// Whether the start of a call has more to do than usual: see `Cx::enter`.
    pub has_entry_checks: Cell<bool>,
    /// Whether there has ever been a deadline or an interrupt handle.
    pub watches_time: Cell<bool>,
    pub time: Time,
    pub idle_observer: Cell<Option<Box<dyn FnMut() + Send>>>,
    pub is_standalone: bool,
    /// Whether the host has ever restricted scripts, so that dropping the VM must be bounded.
    pub sandboxed: Cell<bool>,
    pub next_timer: Cell<Option<Duration>>,
    pub async_calls: Cell<u64>,
    pub closed: Cell<bool>,
}

impl State {
    /// The state of a VM that this crate built.
    pub(crate) fn of(vm: &Vm) -> &Rc<Self> {
        vm.data().expect("the builder installs the state before any Lua code runs")
    }

    /// Tells this VM from every other one that is alive.
    pub(crate) fn address(&self) -> usize {
        Arc::as_ptr(&self.mailbox).addr()
    }
}
