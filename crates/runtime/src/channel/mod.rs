//! Channels, as scripts see them.
//!
//! A channel is [`local`] until it is sent to another VM. From then on it is [`shared`], and each VM
//! has an object of its own for it.

mod cycles;
#[cfg(all(feature = "io", unix))]
mod feed;
mod local;
pub(crate) mod message;
mod queue;
mod ring;
pub(crate) mod saved;
mod select;
mod shared;

use std::cell::{OnceCell, RefCell};
use std::collections::VecDeque;
use std::sync::Arc;

use ciranda_scheduler::wait::{self, Side, Wait};
use ciranda_scheduler::{Task, Ticket, is_turn_over};
use ciranda_vm::{Call, Decision, Error, Native, Result, Then, Userdata, Value, Vm};
#[cfg(all(feature = "io", unix))]
pub(crate) use feed::{Feed, new_fed};
use local::Local;
use message::Message;
use queue::Queues;
use ring::Ring;
pub(crate) use select::SELECT;
use shared::Shared;

use crate::class::{Class, data, fail, holding};

/// What a channel may hold outside the heap: its queues, and its shared part.
const QUEUE_BYTES: usize = 512;

pub(crate) static NEW: Native = Native::new("channel", new);

static SEND: Native = Native::new("send", send).opaque().with_form(&saved::SEND_FORM);
static RECV: Native = Native::new("recv", recv).opaque().with_form(&saved::RECV_FORM);
static CLOSE: Native = Native::new("close", close);
static LEN: Native = Native::new("len", len);
static CHANNEL: Class = Class {
    name: "channel",
    methods: &[&SEND, &RECV, &CLOSE],
    metamethods: &[("__close", &CLOSE), ("__len", &LEN)],
};

/// What a channel's object holds.
pub(crate) struct Channel {
    /// Empty once there is a shared part.
    local: RefCell<Local>,
    shared: OnceCell<Shared>,
}

/// The object of a channel.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Object(Userdata);

#[cold]
fn closed_error() -> Error {
    Error::message("attempt to send on a closed channel")
}

impl Object {
    fn new(vm: &mut Vm, capacity: usize, shared: OnceCell<Shared>) -> Result<Self> {
        let local = RefCell::new(Local { queues: Queues::new(capacity), ring: Ring::default() });
        let object = CHANNEL.instance(vm, Channel { local, shared }, 1)?;
        vm.set_external_bytes(object, QUEUE_BYTES)?;
        Ok(Self(object))
    }

    #[inline]
    fn from_value(value: Value) -> Option<Self> {
        holding::<Channel>(value).map(Self)
    }

    #[inline]
    fn this(call: &Call) -> Result<Self> {
        CHANNEL.this::<Channel>(call).map(Self)
    }

    #[inline]
    fn channel(&self) -> &Channel {
        data(&self.0)
    }

    #[inline]
    fn shared(&self) -> Option<&Shared> {
        self.channel().shared.get()
    }

    /// What tells this channel from others, and its capacity.
    fn identity(self) -> (usize, usize) {
        match self.shared() {
            Some(shared) => (Arc::as_ptr(&shared.0).addr(), shared.0.lock().queues.capacity),
            None => (
                std::ptr::from_ref(self.channel()).addr(),
                self.channel().local.borrow().queues.capacity,
            ),
        }
    }

    /// Sends `value`, which must be rooted, unless that needs a wait. A safe point.
    #[inline(always)]
    fn try_send(self, vm: &mut Vm, value: Value, ticket: &mut Option<Ticket>) -> Result<bool> {
        let channel = self.channel();
        match channel.shared.get() {
            Some(shared) => shared.try_send(vm, value, ticket),
            None => channel.local.borrow_mut().try_send(vm, self.0, value, ticket),
        }
    }

    /// Receives a value, or nil from a closed channel, unless that needs a wait. A safe point.
    #[inline(always)]
    fn try_receive(self, vm: &mut Vm, ticket: &mut Option<Ticket>) -> Result<Option<Value>> {
        let channel = self.channel();
        match channel.shared.get() {
            Some(shared) => shared.try_receive(vm, ticket),
            None => channel.local.borrow_mut().try_receive(vm, self.0, ticket),
        }
    }

    /// Puts `task` at the end of one of the queues.
    #[inline(always)]
    fn join(self, vm: &mut Vm, side: Side, task: Task) -> Ticket {
        let channel = self.channel();
        if let Some(shared) = channel.shared.get() {
            return shared.join(vm, side, task);
        }
        let mut local = channel.local.borrow_mut();
        let ticket = local.queues.side(side).join(task);
        local.call_waiters(vm);
        ticket
    }

    fn leave(self, vm: &mut Vm, side: Side, ticket: Ticket) {
        if let Some(shared) = self.shared() {
            return shared.leave(vm, side, ticket);
        }
        let mut local = self.channel().local.borrow_mut();
        local.queues.side(side).leave(ticket);
        local.call_waiters(vm);
    }

    /// The values in a local channel.
    fn values(self, vm: &Vm) -> Vec<Value> {
        let ring = &self.channel().local.borrow().ring;
        (0..ring.len()).map(|position| ring.get(vm, self.0, position)).collect()
    }

    /// Opens a local channel to other VMs, as `shared`. `messages` are copies of its values.
    fn share(self, vm: &mut Vm, shared: Shared, messages: VecDeque<Message>) {
        let empty = Local { queues: Queues::new(0), ring: Ring::default() };
        shared.open(vm, self.channel().local.replace(empty).queues, messages);
        self.channel().shared.get_or_init(|| shared);
        vm.set_userdata_slot(self.0, ring::TABLE_SLOT, Value::NIL);
    }
}

/// `task.channel(capacity)`
fn new(call: &mut Call) -> Result<Decision> {
    let capacity =
        if call.arg(1).as_float() == Some(f64::INFINITY) { i64::MAX } else { call.opt_int(1, 0)? };
    if capacity < 0 {
        return Err(call.arg_error(1, "negative capacity"));
    }
    let object = Object::new(call, capacity.try_into().unwrap_or(usize::MAX), OnceCell::new())?;
    call.ret1(object.0)
}

/// `ch:send(value)`
fn send(call: &mut Call) -> Result<Decision> {
    let (object, value) = (Object::this(call)?, call.arg(2));
    if value.is_nil() {
        return Err(call.arg_error(2, "cannot send nil"));
    }
    let mut ticket = take_ticket(call);
    if object.try_send(call, value, &mut ticket)? {
        call.ret([])
    } else {
        wait_at(call, object, Side::Send, ticket)
    }
}

/// `ch:recv()`
fn recv(call: &mut Call) -> Result<Decision> {
    let object = Object::this(call)?;
    // Another VM may keep the channel full for ever.
    if object.shared().is_some()
        && call.step() == 0
        && let Ok(task) = wait::current(call)
        && is_turn_over(call, task)
    {
        return wait::suspend(call, task, Wait::None, Then::step(wait::WOKEN));
    }
    let mut ticket = take_ticket(call);
    match object.try_receive(call, &mut ticket)? {
        Some(value) if value.is_nil() => fail(call, "closed"),
        Some(value) => call.ret1(value),
        None => wait_at(call, object, Side::Receive, ticket),
    }
}

/// The ticket with which the running function has waited.
#[inline(always)]
fn take_ticket(call: &mut Call) -> Option<Ticket> {
    let task = Task::current(call).filter(|_| call.step() != 0)?;
    match wait::take(call, task) {
        Wait::Channel(_, _, ticket) => Some(ticket),
        _ => None,
    }
}

/// Waits in the place that `ticket` has, or at the end of the queue.
#[inline(always)]
fn wait_at(
    call: &mut Call,
    object: Object,
    side: Side,
    ticket: Option<Ticket>,
) -> Result<Decision> {
    let task = wait::current(call)?;
    let ticket = ticket.unwrap_or_else(|| object.join(call, side, task));
    wait::suspend(call, task, Wait::Channel(object.0, side, ticket), Then::step(wait::WOKEN))
}

/// As [`Hooks::leave_channels`](ciranda_scheduler::Hooks::leave_channels).
pub(crate) fn leave(vm: &mut Vm, wait: Wait) {
    match wait {
        Wait::Channel(object, side, ticket) => Object(object).leave(vm, side, ticket),
        Wait::Select { cases, .. } => select::leave(vm, cases),
        _ => {}
    }
}

/// `ch:close()`
fn close(call: &mut Call) -> Result<Decision> {
    let object = Object::this(call)?;
    if let Some(shared) = object.shared() {
        let mut contents = shared.0.lock();
        contents.queues.is_closed = true;
        contents.call_waiters(call);
    } else {
        let mut local = object.channel().local.borrow_mut();
        local.queues.is_closed = true;
        local.call_waiters(call);
    }
    call.ret([])
}

/// `#ch`
fn len(call: &mut Call) -> Result<Decision> {
    let object = Object::this(call)?;
    let len = match object.shared() {
        Some(shared) => shared.0.lock().messages.len(),
        None => object.channel().local.borrow().ring.len(),
    };
    call.ret1(len as i64)
}

/// Makes room in a local channel for `len` values that will come by [`post`]. A safe point.
pub(crate) fn reserve(vm: &mut Vm, object: Userdata, len: usize) -> Result<()> {
    data::<Channel>(&object).local.borrow_mut().ring.reserve(vm, object, len)
}

/// Queues a value in the room that [`reserve`] made. A restored channel has to make that again.
///
/// Its receiver runs next, so that nothing can cancel it while a result is on its way to it.
pub(crate) fn post(vm: &mut Vm, object: Userdata, value: Value) {
    let mut local = data::<Channel>(&object).local.borrow_mut();
    let limit = vm.memory_limit();
    let is_queued = local.ring.push_if_room(vm, object, value) || {
        vm.set_memory_limit(None);
        let outcome = local.ring.push_without_collecting(vm, object, value);
        vm.set_memory_limit(limit);
        outcome.is_ok()
    };
    if is_queued {
        local.hurry_waiters(vm);
    }
}
