//! `ciranda.task`: the module's table, time, and what `groups.lua` builds on.

pub(crate) mod listing;
pub(crate) mod lost;
pub(crate) mod object;

use ciranda::internal;
use ciranda_stdlib::{Mode, library};
use ciranda_vm::{Call, Error, Native, Result, Step, Table, Value, Vm};

use crate::modules::{holding, text};
use crate::state::state;
use crate::wait::{self, Wait};
use crate::{channel, clock};

/// The chunk name of `groups.lua`.
pub(crate) const GROUPS_CHUNK: &[u8] = b"=[ciranda.task]";

static YIELD: Native = Native::new("yield", give_way);
static SLEEP: Native = Native::new("sleep", sleep);
static NOW: Native = Native::new("now", now);
static DUMP: Native = Native::new("dump", dump);

static CAN_WAIT: Native = Native::new("can_wait", can_wait);
static NEED_TO_WAIT: Native = Native::new("need_to_wait", need_to_wait);
static KIND_OF: Native = Native::new("kind_of", kind_of);
static REFUSE: Native = Native::new("refuse", refuse);

pub(crate) fn open(vm: &mut Vm) -> Result<Table> {
    let source = include_bytes!("groups.lua");
    let groups = ciranda_stdlib::load(vm, source, GROUPS_CHUNK, Mode::TEXT, vm.globals().into())?;
    let module = library(
        vm,
        &[
            &object::SPAWN,
            &object::LAZY,
            &YIELD,
            &SLEEP,
            &NOW,
            &DUMP,
            &channel::NEW,
            &channel::SELECT,
        ],
    )?;
    vm.raw_set_field(module, "mutex", &internal::NEW_MUTEX)?;
    let private = library(
        vm,
        &[&object::WATCH, &object::RETIRE, &CAN_WAIT, &NEED_TO_WAIT, &KIND_OF, &REFUSE],
    )?;
    for value in [Value::from(groups), module.into(), private.into()] {
        vm.push(value)?;
    }
    vm.call(2)?;
    vm.pop().as_table().ok_or_else(|| Error::plain("a debug hook broke ciranda.task"))
}

/// `task.yield()`
fn give_way(call: &mut Call) -> Result<Step> {
    if call.step() == 0 { wait::give_way(call) } else { call.ret([]) }
}

/// `task.sleep(seconds)`
fn sleep(call: &mut Call) -> Result<Step> {
    let waiter = wait::current(call)?;
    let timer = match wait::take(call) {
        Wait::Timer(timer) if state(call).clock.is_pending(timer) => timer,
        Wait::Timer(_) => return call.ret([]),
        _ => match call.arg_float(1)? {
            seconds if seconds.is_nan() => return Err(call.arg_error(1, "not a number")),
            seconds => clock::set_timer(call, waiter.key, seconds),
        },
    };
    wait::park(call, waiter, Wait::Timer(timer))
}

/// `task.now()`
fn now(call: &mut Call) -> Result<Step> {
    let nanoseconds = clock::now(call);
    call.ret1(nanoseconds as f64 / 1e9)
}

/// `task.dump()`
fn dump(call: &mut Call) -> Result<Step> {
    let listing = listing::all(call);
    call.charge(listing.len());
    let listing = text(call, &listing)?;
    call.ret1(listing)
}

fn can_wait(call: &mut Call) -> Result<Step> {
    let can_wait = wait::current_key(call).is_ok();
    call.ret1(can_wait)
}

/// `need_to_wait()`: fails before a group has spawned anything, if it could not wait for it.
fn need_to_wait(call: &mut Call) -> Result<Step> {
    match wait::current_key(call) {
        Ok(_) => call.ret([]),
        Err(_) => Err(at_caller(call, wait::CANNOT_WAIT)),
    }
}

/// `kind_of(value)`: as `type`, but it knows tasks.
fn kind_of(call: &mut Call) -> Result<Step> {
    let value = call.arg(1);
    let kind = holding::<object::Task>(value).map_or(value.type_name(), |_| "task");
    let kind = text(call, kind)?;
    call.ret1(kind)
}

/// `refuse(name, position, problem)`: raises "bad argument".
fn refuse(call: &mut Call) -> Result<Step> {
    let (name, position, problem) = (call.arg_str(1)?, call.arg_int(2)?, call.arg_str(3)?);
    let [name, problem] = [&name, &problem].map(|part| String::from_utf8_lossy(part.as_bytes()));
    Err(at_caller(call, &format!("bad argument #{position} to '{name}' ({problem})")))
}

/// An error at the line that called `groups.lua`.
fn at_caller(vm: &Vm, message: &str) -> Error {
    let line = listing::caller(vm).map_or(String::new(), |line| format!("{line}: "));
    Error::plain(line + message)
}
