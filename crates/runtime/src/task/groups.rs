//! The native functions that `groups.lua` builds on.

use ciranda_persist::{Class, Parts};
use ciranda_scheduler::listing::Line;
use ciranda_scheduler::{self as scheduler, Task, wait};
use ciranda_vm::{Call, Decision, Error, Native, Result, Userdata, Value, Vm};

use super::{failure, methods};
use crate::channel::{self, Channel};
use crate::class::{holding, text};

/// What ties a member to its group.
struct Membership;

// The slots of a membership.
const CHANNEL: usize = 0;
const RIVALS: usize = 1;

pub(super) static FUNCTIONS: &[&Native] = &[
    &Native::new("watch", watch),
    &Native::new("retire", retire),
    &Native::new("can_wait", can_wait),
    &Native::new("need_to_wait", need_to_wait),
    &Native::new("kind_of", kind_of),
    &Native::new("refuse", refuse),
];

/// `watch(t, channel, room, rivals)`: starts `t`, and has it sent to the channel when it ends. The
/// channel gets room for that many values now, so that no want of memory can lose the news. The
/// first of the list `rivals` to end cancels the others.
fn watch(call: &mut Call) -> Result<Decision> {
    let task = methods::this(call)?;
    let channel = holding::<Channel>(call.arg(2)).ok_or_else(|| call.type_error(2, "channel"))?;
    let (room, rivals) = (call.arg_int(3)?.try_into().unwrap_or(0), call.arg(4));
    channel::reserve(call, channel, room)?;
    let group = call.userdata(Membership, 2)?;
    call.set_userdata_slot(group, CHANNEL, channel.into());
    call.set_userdata_slot(group, RIVALS, rivals);
    scheduler::start(call, task);
    if task.is_live() {
        scheduler::watch(call, task, group.into());
    } else {
        channel::post(call, channel, task.into());
    }
    call.ret([])
}

/// As [`Hooks::member_ended`](ciranda_scheduler::Hooks::member_ended).
pub(crate) fn member_ended(vm: &mut Vm, group: Value, member: Task) {
    let slot = |index| {
        holding::<Membership>(group).and_then(|group| group.slot(index)).unwrap_or_default()
    };
    if let Some(channel) = holding::<Channel>(slot(CHANNEL)) {
        channel::post(vm, channel, member.into());
    }
    // A loser that ran once more could take a value, which nobody would ever get.
    let Some(rivals) = slot(RIVALS).as_table() else { return };
    for index in 1.. {
        let Some(rival) = Task::from_value(vm.raw_get_int(rivals, index)) else { break };
        scheduler::cancel(vm, rival);
        // That overwrites an item, and so cannot fail.
        let _ = vm.raw_set_int(rivals, index, Value::FALSE);
    }
}

pub(crate) struct MembershipClass;

impl Class for MembershipClass {
    fn name(&self) -> &str {
        "ciranda.task membership"
    }

    fn has(&self, object: Userdata) -> bool {
        object.get::<Membership>().is_some()
    }

    fn save(&self, _: &Vm, object: Userdata, parts: &mut Parts) -> std::result::Result<(), String> {
        parts.values.extend([CHANNEL, RIVALS].map(|slot| Value::from(object.slot(slot))));
        Ok(())
    }

    fn create(&self, vm: &mut Vm, _: &[u8]) -> Result<Userdata> {
        vm.userdata(Membership, 2)
    }

    fn fill(&self, vm: &mut Vm, object: Userdata, values: &[Value]) -> Result<()> {
        values
            .iter()
            .enumerate()
            .for_each(|(slot, &it)| _ = vm.set_userdata_slot(object, slot, it));
        Ok(())
    }
}

/// `retire(t)`: cancels `t`. If it has failed already, its group answers for that.
fn retire(call: &mut Call) -> Result<Decision> {
    let task = methods::this(call)?;
    failure::mark_seen(task);
    scheduler::cancel(call, task);
    call.ret([])
}

fn can_wait(call: &mut Call) -> Result<Decision> {
    let can_wait = call.can_suspend();
    call.ret1(can_wait)
}

/// `need_to_wait()`: fails before a group has spawned anything, if it could not wait for it.
fn need_to_wait(call: &mut Call) -> Result<Decision> {
    if call.can_suspend() { call.ret([]) } else { Err(at_caller(call, wait::CANNOT_WAIT)) }
}

/// `kind_of(value)`: as `type`, but it knows tasks.
fn kind_of(call: &mut Call) -> Result<Decision> {
    let value = call.arg(1);
    let kind = text(call, Task::from_value(value).map_or(value.type_name(), |_| "task"))?;
    call.ret1(kind)
}

/// `refuse(name, position, problem)`: raises "bad argument".
fn refuse(call: &mut Call) -> Result<Decision> {
    let (name, position, problem) = (call.arg_str(1)?, call.arg_int(2)?, call.arg_str(3)?);
    let [name, problem] = [&name, &problem].map(|part| String::from_utf8_lossy(part.as_bytes()));
    Err(at_caller(call, &format!("bad argument #{position} to '{name}' ({problem})")))
}

/// An error at the line that called `groups.lua`.
fn at_caller(vm: &Vm, message: &str) -> Error {
    let line = Line::of_caller(vm).map_or(String::new(), |line| format!("{line}: "));
    Error::plain(line + message)
}
