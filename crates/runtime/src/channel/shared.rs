//! A channel that has reached another VM. It holds copies, behind a lock.

use std::collections::VecDeque;
use std::sync::Arc;
use std::task::Waker;

use ciranda_scheduler::wait::{self, Side, Source};
use ciranda_scheduler::{Task, Ticket, scheduler};
use ciranda_vm::{Result, Value, Vm};
use parking_lot::Mutex;

use super::cycles;
use super::message::{self, Message};
use super::queue::Queues;
use crate::state::state;

#[derive(Clone)]
pub(super) struct Shared(pub Arc<Mutex<Contents>>);

pub(super) struct Contents {
    pub queues: Queues<Waker>,
    pub messages: VecDeque<Message>,
    /// Whether the operating system sends to it.
    pub is_fed: bool,
}

impl Contents {
    pub fn call_waiters(&mut self, vm: &mut Vm) {
        self.queues.call_waiters(self.messages.len(), |waker| {
            state(vm).has_woken_other_vm = true;
            waker.wake();
        });
    }

    /// Counts the tickets that this VM's tasks have taken or, if negative, given up.
    fn count_tickets(&self, vm: &mut Vm, change: isize) {
        let pending = &mut scheduler(vm).pending;
        let count =
            if self.is_fed { pending.of_mut(Source::Io) } else { &mut pending.shared_channels };
        *count = count.wrapping_add_signed(change);
    }

    fn admits(&mut self, vm: &mut Vm, side: Side, ticket: &mut Option<Ticket>) -> bool {
        let had_ticket = ticket.is_some();
        let is_admitted = self.queues.admits(side, self.messages.len(), ticket);
        self.count_tickets(vm, -isize::from(had_ticket && ticket.is_none()));
        is_admitted
    }
}

impl Shared {
    /// A channel that has not been [opened](Shared::open) yet.
    pub fn new() -> Self {
        let contents =
            Contents { queues: Queues::new(0), messages: VecDeque::new(), is_fed: false };
        Self(Arc::new(Mutex::new(contents)))
    }

    /// Takes over from a local channel. `messages` are copies of its values.
    pub fn open(&self, vm: &mut Vm, queues: Queues<Task>, messages: VecDeque<Message>) {
        scheduler(vm).pending.shared_channels += queues.tickets();
        let queues = queues.map(|task| wait::waker(vm, task));
        *self.0.lock() = Contents { queues, messages, is_fed: false };
        cycles::register(&self.0);
    }

    /// The messages that nobody else can receive any more, if this was the last hold on them.
    pub fn into_orphans(self) -> VecDeque<Message> {
        Arc::into_inner(self.0).map(|contents| contents.into_inner().messages).unwrap_or_default()
    }

    pub fn join(&self, vm: &mut Vm, side: Side, task: Task) -> Ticket {
        let mut contents = self.0.lock();
        contents.count_tickets(vm, 1);
        let ticket = contents.queues.side(side).join(wait::waker(vm, task));
        contents.call_waiters(vm);
        ticket
    }

    pub fn leave(&self, vm: &mut Vm, side: Side, ticket: Ticket) {
        let mut contents = self.0.lock();
        contents.count_tickets(vm, -1);
        contents.queues.side(side).leave(ticket);
        contents.call_waiters(vm);
    }

    /// As [`Object::try_send`](super::Object::try_send).
    pub fn try_send(&self, vm: &mut Vm, value: Value, ticket: &mut Option<Ticket>) -> Result<bool> {
        let mut contents = self.0.lock();
        if !contents.admits(vm, Side::Send, ticket) {
            return Ok(false);
        }
        // Copying looks at other channels, and perhaps at this one.
        let room = contents.queues.side(Side::Send).join_called();
        drop(contents);
        let message = message::pack_rooted(vm, &[value], |_| "the value sent".to_owned());
        let mut contents = self.0.lock();
        contents.queues.side(Side::Send).leave(room);
        let sent = match contents.queues.is_closed {
            true => Err(super::closed_error()),
            false => message.map(|message| contents.messages.push_back(message)),
        };
        contents.call_waiters(vm);
        sent.map(|()| true)
    }

    /// As [`Object::try_receive`](super::Object::try_receive).
    pub fn try_receive(&self, vm: &mut Vm, ticket: &mut Option<Ticket>) -> Result<Option<Value>> {
        let mut contents = self.0.lock();
        if !contents.admits(vm, Side::Receive, ticket) {
            return Ok(None);
        }
        let message = contents.messages.pop_front();
        contents.call_waiters(vm);
        drop(contents);
        let Some(message) = message else { return Ok(Some(Value::NIL)) };
        if let Err(error) = message.unpack(vm) {
            let mut contents = self.0.lock();
            contents.messages.push_front(message);
            contents.call_waiters(vm);
            return Err(error);
        }
        Ok(Some(vm.pop()))
    }
}
