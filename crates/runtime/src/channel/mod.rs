//! Channels, as scripts see them.
//!
//! A channel holds plain Lua values until it is sent to another VM. From then on it holds copies,
//! and each VM has an object of its own for the one queue.

mod queue;
mod ring;
mod select;

use std::collections::VecDeque;
use std::sync::Arc;

use ciranda::internal::tasks::TaskKey;
use ciranda_vm::{Call, Error, Native, Result, Step, Userdata, Value, Vm};
use parking_lot::{Mutex, MutexGuard};
use queue::{Queue, Side, Store, Ticket};
pub(crate) use select::{SELECT, Selection};

use crate::copy::{self, Message};
use crate::modules::{Class, data, fail};
use crate::wait::{self, Wait};

/// What a channel may hold outside the heap: its queue, and the first node of each line.
const QUEUE_BYTES: usize = 768;

pub(crate) static NEW: Native = Native::new("channel", new);

static SEND: Native = Native::new("send", send).opaque();
static RECV: Native = Native::new("recv", recv).opaque();
static CLOSE: Native = Native::new("close", close);
static LEN: Native = Native::new("len", len);
static CHANNEL: Class = Class {
    name: "channel",
    methods: &[&SEND, &RECV, &CLOSE],
    metamethods: &[("__close", &CLOSE), ("__len", &LEN)],
};

#[derive(Clone)]
pub(crate) struct Channel(Arc<Mutex<Queue>>);

impl Channel {
    fn lock(&self) -> MutexGuard<'_, Queue> {
        self.0.lock()
    }

    pub fn is_shared(&self) -> bool {
        self.lock().is_shared()
    }

    /// Tells one queue from another.
    pub fn address(&self) -> usize {
        Arc::as_ptr(&self.0).addr()
    }

    /// A new object for this channel.
    pub fn into_object(self, vm: &mut Vm) -> Result<Userdata> {
        let object = CHANNEL.instance(vm, self, 1)?;
        vm.set_external_bytes(object, QUEUE_BYTES)?;
        Ok(object)
    }

    /// The messages that nobody else can receive any more, if this was the last hold on the queue.
    pub fn into_orphans(self) -> VecDeque<Message> {
        let queue = Arc::into_inner(self.0).map(Mutex::into_inner);
        queue.map(Queue::into_messages).unwrap_or_default()
    }
}

/// A task's place in one of a channel's lines.
pub(crate) struct Claim {
    channel: Channel,
    side: Side,
    ticket: Ticket,
}

impl Claim {
    /// Keeps the place that `ticket` has, or joins the end of the line.
    fn new(
        vm: &mut Vm,
        object: Userdata,
        side: Side,
        ticket: Option<Ticket>,
        task: TaskKey,
    ) -> Self {
        let channel = data::<Channel>(&object).clone();
        let ticket = ticket.unwrap_or_else(|| channel.lock().join(vm, side, task));
        Self { channel, side, ticket }
    }

    pub fn describe(&self) -> &'static str {
        match self.side {
            Side::Send => "to send",
            Side::Receive => "to receive",
        }
    }

    pub fn is_shared(&self) -> bool {
        self.channel.is_shared()
    }

    pub fn withdraw(self, vm: &mut Vm) {
        let mut queue = self.channel.lock();
        queue.leave(self.side, self.ticket);
        queue.settle(vm);
    }
}

/// `task.channel(capacity)`
fn new(call: &mut Call) -> Result<Step> {
    let capacity =
        if call.arg(1).as_float() == Some(f64::INFINITY) { i64::MAX } else { call.opt_int(1, 0)? };
    if capacity < 0 {
        return Err(call.arg_error(1, "negative capacity"));
    }
    let queue = Queue::new(capacity.try_into().unwrap_or(usize::MAX));
    let object = Channel(Arc::new(Mutex::new(queue))).into_object(call)?;
    call.ret1(object)
}

/// `ch:send(value)`
fn send(call: &mut Call) -> Result<Step> {
    let (object, value) = (CHANNEL.this::<Channel>(call)?, call.arg(2));
    let mut ticket = take_ticket(call);
    if value.is_nil() {
        return Err(call.arg_error(2, "cannot send nil"));
    }
    if try_send(call, object, value, &mut ticket)? {
        call.ret([])
    } else {
        park(call, object, Side::Send, ticket)
    }
}

/// `ch:recv()`
fn recv(call: &mut Call) -> Result<Step> {
    let object = CHANNEL.this::<Channel>(call)?;
    let mut ticket = take_ticket(call);
    match try_receive(call, object, &mut ticket)? {
        Some(value) if value.is_nil() => fail(call, "closed"),
        Some(value) => call.ret1(value),
        None => park(call, object, Side::Receive, ticket),
    }
}

/// The ticket with which the running function parked.
fn take_ticket(call: &mut Call) -> Option<Ticket> {
    match wait::take(call) {
        Wait::Channel(claim) => Some(claim.ticket),
        _ => None,
    }
}

fn park(call: &mut Call, object: Userdata, side: Side, ticket: Option<Ticket>) -> Result<Step> {
    let waiter = wait::current(call)?;
    let claim = Claim::new(call, object, side, ticket, waiter.key);
    wait::park(call, waiter, Wait::Channel(claim))
}

/// Sends `value`, which must be rooted, unless that needs a wait. A safe point.
fn try_send(
    vm: &mut Vm,
    object: Userdata,
    value: Value,
    ticket: &mut Option<Ticket>,
) -> Result<bool> {
    let channel = data::<Channel>(&object);
    let mut queue = channel.lock();
    if !queue.admits(Side::Send, ticket) {
        return Ok(false);
    }
    let mut copied = None;
    if queue.is_shared() {
        // Copying looks at other channels, and perhaps at this one.
        let held = queue.reserve(Side::Send);
        drop(queue);
        copied = Some(copy::pack_rooted(vm, &[value], |_| "the value sent".to_owned()));
        queue = channel.lock();
        queue.leave(Side::Send, held);
    }
    let sent = match (queue.is_closed, &mut queue.store) {
        (true, _) => Err(Error::message("attempt to send on a closed channel")),
        (_, Store::Local(ring)) => ring.push(vm, object, value),
        (_, Store::Shared(messages)) => copied.transpose().map(|message| messages.extend(message)),
    };
    queue.settle(vm);
    sent.map(|()| true)
}

/// Receives a value, or nil from a closed channel, unless that needs a wait. A safe point.
fn try_receive(
    vm: &mut Vm,
    object: Userdata,
    ticket: &mut Option<Ticket>,
) -> Result<Option<Value>> {
    let channel = data::<Channel>(&object);
    let mut queue = channel.lock();
    if !queue.admits(Side::Receive, ticket) {
        return Ok(None);
    }
    let message = match &mut queue.store {
        Store::Shared(messages) => messages.pop_front(),
        Store::Local(ring) => {
            let value = ring.pop(vm, object);
            queue.settle(vm);
            return Ok(Some(value?.unwrap_or_default()));
        }
    };
    queue.settle(vm);
    drop(queue);
    let Some(message) = message else { return Ok(Some(Value::NIL)) };
    if let Err(error) = message.unpack(vm) {
        let mut queue = channel.lock();
        if let Store::Shared(messages) = &mut queue.store {
            messages.push_front(message);
        }
        queue.settle(vm);
        return Err(error);
    }
    Ok(Some(vm.pop()))
}

/// `ch:close()`
fn close(call: &mut Call) -> Result<Step> {
    let object = CHANNEL.this::<Channel>(call)?;
    let mut queue = data::<Channel>(&object).lock();
    queue.is_closed = true;
    queue.settle(call);
    call.ret([])
}

/// `#ch`
fn len(call: &mut Call) -> Result<Step> {
    let len = data::<Channel>(&CHANNEL.this::<Channel>(call)?).lock().len();
    call.ret1(len as i64)
}

/// Makes room for `len` values that will come by [`post`]. A safe point.
pub(crate) fn reserve(vm: &mut Vm, object: Userdata, len: usize) -> Result<()> {
    match &mut data::<Channel>(&object).lock().store {
        Store::Local(ring) => ring.reserve(vm, object, len),
        Store::Shared(_) => Ok(()),
    }
}

/// Queues a value in the room that [`reserve`] made.
pub(crate) fn post(vm: &mut Vm, object: Userdata, value: Value) {
    let mut queue = data::<Channel>(&object).lock();
    if let Store::Local(ring) = &mut queue.store
        && ring.push_if_room(vm, object, value)
    {
        queue.settle(vm);
    }
}

/// The values in a channel that no other VM knows.
pub(crate) fn local_values(vm: &Vm, object: Userdata) -> Vec<Value> {
    match &data::<Channel>(&object).lock().store {
        Store::Local(ring) => {
            (0..ring.len()).map(|position| ring.get(vm, object, position)).collect()
        }
        Store::Shared(_) => Vec::new(),
    }
}

/// Opens a channel to other VMs. `messages` are copies of its [`local_values`].
pub(crate) fn share(vm: &mut Vm, object: Userdata, messages: VecDeque<Message>) {
    data::<Channel>(&object).lock().share(vm, messages);
    vm.set_userdata_slot(object, ring::TABLE_SLOT, Value::NIL);
}
