//! Channels in saves, and the tasks that wait at them.
//!
//! A restored task joins only the queues that its own frame names, so no save can give it a ticket
//! that it would not give up.

use std::cell::OnceCell;

use ciranda_persist::{Class, NewTasks, Parts, Reader, invalid};
use ciranda_scheduler::Task;
use ciranda_scheduler::saved::set_wait;
use ciranda_scheduler::wait::{self, Side, Wait};
use ciranda_vm::{FrameForm, Result, Resumption, Then, Userdata, Value, Vm};

use super::{CHANNEL, LEN, Object, RECV, SELECT, SEND, select};

/// Stands between the receivers and the senders that a channel links to.
const SENDERS_FOLLOW: Value = Value::FALSE;

pub(super) const RECV_FORM: FrameForm =
    FrameForm::of(&[Resumption::after_wait(Then::step(wait::WOKEN), starts_with_channel)]);
pub(super) const SEND_FORM: FrameForm =
    FrameForm::of(&[Resumption::after_wait(Then::step(wait::WOKEN), |slots| {
        starts_with_channel(slots) && slots.get(1).is_some_and(|value| !value.is_nil())
    })]);

fn starts_with_channel(slots: &[Value]) -> bool {
    slots.first().is_some_and(|&first| Object::from_value(first).is_some())
}

/// Gives the functions that work on channels their stable names, and returns the group that they are in.
pub(crate) fn register_natives(vm: &mut Vm) -> &'static str {
    const GROUP: &str = "ciranda.task.channel";
    static OTHERS: &[&ciranda_vm::Native] = &[&LEN, &SELECT];
    vm.register_natives(GROUP, CHANNEL.methods);
    vm.register_natives(GROUP, OTHERS);
    GROUP
}

pub(crate) struct ChannelClass;

impl Class for ChannelClass {
    fn name(&self) -> &str {
        "ciranda.channel"
    }

    fn has(&self, object: Userdata) -> bool {
        Object::from_value(object.into()).is_some()
    }

    fn save(
        &self,
        vm: &Vm,
        object: Userdata,
        parts: &mut Parts,
    ) -> std::result::Result<(), String> {
        let object = Object(object);
        if object.shared().is_some() {
            return Err("a channel that is shared with a worker or the system".into());
        }
        parts.values = object.values(vm);
        let queues = &mut object.channel().local.borrow_mut().queues;
        parts.data.unsigned(if queues.capacity == usize::MAX {
            i64::MAX as u64
        } else {
            queues.capacity as u64
        });
        parts.data.byte(queues.is_closed.into());
        for side in [Side::Receive, Side::Send] {
            parts.links.extend((side == Side::Send).then_some(SENDERS_FOLLOW));
            for &task in queues.side(side).waiters() {
                parts.bring(task);
                parts.links.push(task.into());
            }
        }
        Ok(())
    }

    fn create(&self, vm: &mut Vm, data: &[u8]) -> Result<Userdata> {
        let mut data = Reader(data);
        let object =
            Object::new(vm, data.unsigned()?.try_into().unwrap_or(usize::MAX), OnceCell::new())?;
        object.channel().local.borrow_mut().queues.is_closed = data.byte()? != 0;
        Ok(object.0)
    }

    fn fill(&self, vm: &mut Vm, object: Userdata, values: &[Value]) -> Result<()> {
        let object = Object(object);
        let ring = &mut object.channel().local.borrow_mut().ring;
        values.iter().try_for_each(|&value| match value.is_nil() {
            true => Err(invalid("a channel that holds nil")),
            false => ring.push_without_collecting(vm, object.0, value),
        })
    }

    fn start(&self, vm: &mut Vm, object: Userdata, links: &[Value], tasks: &NewTasks) {
        let mut side = Side::Receive;
        for &link in links {
            match tasks.get(link) {
                Some(task) => join_queues(vm, task, Some((Object(object), side))),
                None if link.raw_equals(SENDERS_FOLLOW) => side = Side::Send,
                None => {}
            }
        }
    }
}

/// As [`Extensions::rejoin`](ciranda_persist::Extensions::rejoin).
pub(crate) fn rejoin(vm: &mut Vm, task: Task) {
    join_queues(vm, task, None);
}

/// Puts a restored task in the queues that its frame waits in, or in just one of them.
fn join_queues(vm: &mut Vm, task: Task, only: Option<(Object, Side)>) {
    let leaf = task.leaf(vm);
    let Some((native, slots)) = leaf.waiting_call().filter(|_| !task.is_about_to_stop()) else {
        return;
    };
    let is_wanted = |channel, side| only.is_none_or(|only| only == (channel, side));
    let side = match task.wait() {
        Wait::None if std::ptr::eq(native, &RECV) => Side::Receive,
        Wait::None if std::ptr::eq(native, &SEND) => Side::Send,
        Wait::None | Wait::Timer(_) | Wait::Select { .. } if std::ptr::eq(native, &SELECT) => {
            let cases = leaf.waiting_state().expect("the form of `select` requires a state");
            set_wait(task, Wait::Select { cases, timer: task.wait().timer() });
            return select::join_queues(vm, task, cases, slots, is_wanted);
        }
        _ => return,
    };
    if let Some(channel) = Object::from_value(slots[0]).filter(|&it| is_wanted(it, side)) {
        set_wait(task, Wait::Channel(channel.0, side, channel.join(vm, side, task)));
    }
}
