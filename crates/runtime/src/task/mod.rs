//! `ciranda.task`: the module's table, and its functions of time.

mod failure;
mod groups;
mod methods;

use ciranda_scheduler::wait::{self, Wait};
use ciranda_scheduler::{self as scheduler, listing, mutex};
use ciranda_stdlib::{Mode, library};
use ciranda_vm::{Call, Decision, Error, Native, Result, Table, Then, Value, Vm};
pub(crate) use failure::{FailureClass, keep_error};
pub(crate) use groups::{MembershipClass, member_ended};
#[cfg(feature = "io")]
pub(crate) use methods::create;

use crate::channel;
use crate::class::text;

static FUNCTIONS: &[&Native] = &[
    &methods::SPAWN,
    &methods::LAZY,
    &Native::new("yield", yield_now),
    &Native::new("sleep", sleep),
    &Native::new("now", now),
    &Native::new("dump", dump),
    &channel::NEW,
    &channel::SELECT,
    &mutex::NEW,
];

pub(crate) fn open(vm: &mut Vm) -> Result<Table> {
    let (source, name) = (include_bytes!("groups.lua"), listing::LIBRARY_CHUNK);
    let groups = ciranda_stdlib::load(vm, source, name, Mode::TEXT, vm.globals().into())?;
    let (module, private) = (library(vm, FUNCTIONS)?, library(vm, groups::FUNCTIONS)?);
    for value in [Value::from(groups), module.into(), private.into()] {
        vm.push(value)?;
    }
    vm.call(2)?;
    vm.pop().as_table().ok_or_else(|| Error::plain("a debug hook broke ciranda.task"))
}

/// Gives the functions that are not in the module's table their stable names, and returns their groups.
pub(crate) fn register_natives(vm: &mut Vm) -> [&'static str; 2] {
    [("ciranda.task.task", methods::TASK.methods), ("ciranda.task.group", groups::FUNCTIONS)].map(
        |(group, natives)| {
            vm.register_natives(group, natives);
            group
        },
    )
}

/// The metatable of tasks.
pub(crate) fn metatable(vm: &mut Vm) -> Result<Table> {
    methods::TASK.metatable(vm)
}

/// `task.yield()`
fn yield_now(call: &mut Call) -> Result<Decision> {
    let task = wait::current(call)?;
    wait::suspend(call, task, Wait::None, Then::RETURN)
}

/// `task.sleep(seconds)`
fn sleep(call: &mut Call) -> Result<Decision> {
    let (task, seconds) = (wait::current(call)?, call.arg_float(1)?);
    if seconds.is_nan() {
        return Err(call.arg_error(1, "not a number"));
    }
    let wait = scheduler::set_timer(call, task, seconds).map_or(Wait::None, Wait::Timer);
    wait::suspend(call, task, wait, Then::RETURN)
}

/// `task.now()`
fn now(call: &mut Call) -> Result<Decision> {
    let nanoseconds = scheduler::now(call);
    call.ret1(nanoseconds as f64 / 1e9)
}

/// `task.dump()`
fn dump(call: &mut Call) -> Result<Decision> {
    let listing = listing::all(call);
    call.charge(listing.len());
    let listing = text(call, &listing)?;
    call.ret1(listing)
}
