//! The state of a channel: its values, and the tasks that stand in line to send or receive.
//!
//! 1. A task in line holds a ticket. Waking it reserves a value, or room for one, so a newcomer
//!    cannot overtake it. It takes the value itself when it runs.
//! 2. Every change is followed by [`Queue::settle`], so what a cancelled task had reserved goes to
//!    the next in line.

use std::collections::{BTreeMap, VecDeque};
use std::task::Waker;

use ciranda::internal::tasks::{self, TaskKey};
use ciranda_vm::Vm;

use super::ring::Ring;
use crate::copy::Message;
use crate::state::state;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Side {
    Send,
    Receive,
}

pub(super) type Ticket = u64;

pub(super) enum Store {
    /// Values in the heap of the only VM that knows the channel.
    Local(Ring),
    /// Copies, for a channel that has reached another VM.
    Shared(VecDeque<Message>),
}

enum Sleeper {
    Local(TaskKey),
    Shared(Waker),
}

#[derive(Default)]
struct Line {
    asleep: BTreeMap<Ticket, Sleeper>,
    /// The tasks that were woken and have not yet acted.
    reserved: usize,
}

pub(crate) struct Queue {
    pub(super) store: Store,
    pub(super) is_closed: bool,
    pub(super) capacity: usize,
    lines: [Line; 2],
    tickets_given: Ticket,
}

impl Queue {
    pub(super) fn new(capacity: usize) -> Self {
        let store = Store::Local(Ring::default());
        Self { store, is_closed: false, capacity, lines: Default::default(), tickets_given: 0 }
    }

    pub(super) fn len(&self) -> usize {
        match &self.store {
            Store::Local(ring) => ring.len(),
            Store::Shared(messages) => messages.len(),
        }
    }

    pub fn is_shared(&self) -> bool {
        matches!(self.store, Store::Shared(_))
    }

    /// How many operations on this side could be done now.
    fn possible(&self, side: Side) -> usize {
        let receivers = &self.lines[Side::Receive as usize];
        let waiting = receivers.asleep.len() + receivers.reserved;
        match side {
            _ if self.is_closed => usize::MAX,
            Side::Receive => self.len(),
            Side::Send => self.capacity.saturating_add(waiting).saturating_sub(self.len()),
        }
    }

    /// Whether the running task may act now. It gives up its ticket if that has been called.
    pub(super) fn admits(&mut self, side: Side, ticket: &mut Option<Ticket>) -> bool {
        let possible = self.possible(side);
        let line = &mut self.lines[side as usize];
        match *ticket {
            None => possible > line.reserved,
            Some(held) if line.asleep.contains_key(&held) => false,
            Some(_) => {
                *ticket = None;
                line.reserved -= 1;
                possible > 0
            }
        }
    }

    pub(super) fn join(&mut self, vm: &mut Vm, side: Side, task: TaskKey) -> Ticket {
        let sleeper = match self.store {
            Store::Local(_) => Sleeper::Local(task),
            Store::Shared(_) => Sleeper::Shared(tasks::waker(vm, task)),
        };
        self.tickets_given += 1;
        self.lines[side as usize].asleep.insert(self.tickets_given, sleeper);
        self.settle(vm);
        self.tickets_given
    }

    /// Holds on to what [`Queue::admits`] allowed while the queue is unlocked, until [`Queue::leave`].
    pub(super) fn reserve(&mut self, side: Side) -> Ticket {
        self.lines[side as usize].reserved += 1;
        self.tickets_given += 1;
        self.tickets_given
    }

    pub(super) fn leave(&mut self, side: Side, ticket: Ticket) {
        let line = &mut self.lines[side as usize];
        if line.asleep.remove(&ticket).is_none() {
            line.reserved -= 1;
        }
    }

    /// Wakes as many tasks as can act.
    pub(super) fn settle(&mut self, vm: &mut Vm) {
        for side in [Side::Receive, Side::Send] {
            let possible = self.possible(side);
            let line = &mut self.lines[side as usize];
            while line.reserved < possible
                && let Some((_, sleeper)) = line.asleep.pop_first()
            {
                line.reserved += 1;
                match sleeper {
                    Sleeper::Local(task) => tasks::wake(vm, task),
                    Sleeper::Shared(waker) => {
                        state(vm).has_woken_afar = true;
                        waker.wake();
                    }
                }
            }
        }
    }

    /// Makes the queue fit for other threads. `messages` are copies of its values.
    pub(super) fn share(&mut self, vm: &mut Vm, messages: VecDeque<Message>) {
        self.store = Store::Shared(messages);
        for sleeper in self.lines.iter_mut().flat_map(|line| line.asleep.values_mut()) {
            if let Sleeper::Local(task) = *sleeper {
                *sleeper = Sleeper::Shared(tasks::waker(vm, task));
            }
        }
    }

    pub fn into_messages(self) -> VecDeque<Message> {
        match self.store {
            Store::Local(_) => VecDeque::new(),
            Store::Shared(messages) => messages,
        }
    }
}
