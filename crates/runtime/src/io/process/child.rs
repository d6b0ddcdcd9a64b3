//! The object of a child process.

use std::cell::{Cell, RefCell};
use std::io;
use std::pin::{Pin, pin};
use std::process::ExitStatus;
use std::task::{Context, Poll, ready};

use ciranda_stdlib::support::{return_exit_status, return_outcome};
use ciranda_vm::{Call, Decision, Native, Result, Userdata, Value, Vm};
use tokio::task::JoinHandle;

use crate::class::{Class, data};
use crate::io::readiness::{self, Attempt, Readiness};
use crate::io::stream::{self, Device};
use crate::io::{closed, reactor};

/// The fields of a child, in the order of its slots.
const FIELDS: [&str; 4] = ["stdin", "stdout", "stderr", "pid"];

static WAIT: Native = Native::new("wait", wait);
static KILL: Native = Native::new("kill", kill);
static INDEX: Native = Native::new("index", index);
static CLOSE: Native = Native::new("close", close);
static CHILD: Class = Class {
    name: "process",
    methods: &[],
    metamethods: &[("__index", &INDEX), ("__close", &CLOSE)],
};

struct Child {
    process: RefCell<Process>,
    /// The process group that it leads, until that is killed.
    group: Cell<Option<u32>>,
    readiness: Readiness,
}

impl Child {
    /// Must be called before or right after the wait for the leader, which frees the group's number.
    fn kill_group(&self) {
        self.group.take().into_iter().for_each(signal::kill_group);
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        let was_running = matches!(self.process.replace(Process::Ended(None)), Process::Running(_));
        // tokio reaps a dropped child, but starts to watch for it only when its thread next wakes.
        if was_running && let Ok(reactor) = reactor() {
            reactor.spawn(async {});
        }
    }
}

enum Process {
    Running(tokio::process::Child),
    /// It has been closed, and tokio's thread waits for its end whether or not a task does.
    Dying(JoinHandle<io::Result<ExitStatus>>),
    /// It holds no descriptor. The status is absent if the system has lost it.
    Ended(Option<ExitStatus>),
}

impl Process {
    fn poll_end(&mut self, context: &mut Context) -> Poll<io::Result<ExitStatus>> {
        let status = match self {
            // tokio keeps the state of the wait in the child, so a new future each time loses nothing.
            Self::Running(child) => ready!(pin!(child.wait()).poll(context)),
            Self::Dying(reaper) => {
                ready!(Pin::new(reaper).poll(context)).unwrap_or_else(|_| Err(closed()))
            }
            Self::Ended(status) => status.ok_or_else(closed),
        };
        *self = Self::Ended(status.as_ref().ok().copied());
        Poll::Ready(status)
    }
}

pub(super) fn new(
    vm: &mut Vm,
    mut process: tokio::process::Child,
    has_group: bool,
) -> Result<Userdata> {
    let pid = process.id().map(i64::from);
    let group = Cell::new(process.id().filter(|_| has_group));
    let pipes = [
        process.stdin.take().map(Device::ChildInput),
        process.stdout.take().map(Device::ChildOutput),
        process.stderr.take().map(Device::ChildErrors),
    ];
    let child =
        Child { process: Process::Running(process).into(), group, readiness: Readiness::default() };
    let child = CHILD.instance(vm, child, FIELDS.len())?;
    vm.set_userdata_slot(child, pipes.len(), pid.into());
    for (slot, pipe) in pipes.into_iter().enumerate() {
        let stream = pipe.map(|pipe| stream::new(vm, pipe)).transpose()?;
        vm.set_userdata_slot(child, slot, stream.into());
    }
    Ok(child)
}

fn index(call: &mut Call) -> Result<Decision> {
    let (child, key) = (CHILD.this::<Child>(call)?, call.arg(2).as_str());
    let is_key = |name: &str| key.is_some_and(|key| key.as_bytes() == name.as_bytes());
    let method = [&WAIT, &KILL].into_iter().find(|method| is_key(method.name()));
    let field = FIELDS.into_iter().position(is_key).and_then(|slot| child.slot(slot));
    call.ret1(field.or(method.map(Value::from)))
}

/// `child:wait()`
fn wait(call: &mut Call) -> Result<Decision> {
    let object = CHILD.this::<Child>(call)?;
    let child = data::<Child>(&object);
    readiness::begin(call)?;
    let poll = |context: &mut Context| child.process.borrow_mut().poll_end(context);
    match child.readiness.attempt(call, "for a process", poll)? {
        Attempt::Done(status) => {
            child.kill_group();
            // tokio's waker has gone with its child, perhaps before it could wake the other waiters.
            child.readiness.wake_all();
            return_exit_status(call, status)
        }
        Attempt::Suspended(step) => Ok(step),
    }
}

/// `child:kill(signal)`
fn kill(call: &mut Call) -> Result<Decision> {
    let (object, signal) = (CHILD.this::<Child>(call)?, signal::from_arg(call, 2)?);
    let child = data::<Child>(&object);
    let outcome = match &mut *child.process.borrow_mut() {
        Process::Running(process) => signal::send(process, child.group.get().is_some(), signal),
        // Its number may be another process's by now.
        _ => Ok(()),
    };
    return_outcome(call, outcome, None)
}

/// `<close>`: closes the pipes and kills the child, and waits for its end where a task can.
fn close(call: &mut Call) -> Result<Decision> {
    let object = CHILD.this::<Child>(call)?;
    let pipes = (0..FIELDS.len()).filter_map(|slot| object.slot(slot)?.as_userdata());
    pipes.for_each(|pipe| stream::close_object(call, pipe));
    let child = data::<Child>(&object);
    child.kill_group();
    let mut is_killed = true;
    let closed = match (child.process.replace(Process::Ended(None)), reactor()) {
        (Process::Running(mut process), Ok(reactor)) => {
            // A child that has changed its user cannot be killed, and may never end.
            is_killed = process.start_kill().is_ok();
            // Those who wait for the child must now wait for this.
            child.readiness.wake_all();
            Process::Dying(reactor.spawn(async move { process.wait().await }))
        }
        (other, _) => other,
    };
    let must_wait = is_killed && matches!(closed, Process::Dying(_)) && call.can_suspend();
    child.process.replace(closed);
    if must_wait || call.step() != 0 { wait(call) } else { call.ret([]) }
}

#[cfg(unix)]
mod signal {
    use std::io;

    use ciranda_vm::{Call, Result};
    use nix::sys::signal::{Signal, kill, killpg};
    use nix::unistd::Pid;

    /// A signal's number, or its name with or without `SIG`. By default it is `KILL`.
    pub fn from_arg(call: &mut Call, n: usize) -> Result<Signal> {
        if call.arg(n).is_nil() {
            return Ok(Signal::SIGKILL);
        }
        let name = String::from_utf8_lossy(call.arg_str(n)?.as_bytes()).into_owned();
        let signal = match name.parse::<i32>() {
            Ok(number) => Signal::try_from(number),
            Err(_) => format!("SIG{}", name.strip_prefix("SIG").unwrap_or(&name)).parse(),
        };
        signal.map_err(|_| call.arg_error(n, &format!("unknown signal '{name}'")))
    }

    pub fn send(
        child: &mut tokio::process::Child,
        to_group: bool,
        signal: Signal,
    ) -> io::Result<()> {
        let Some(pid) = child.id().map(|pid| Pid::from_raw(pid.cast_signed())) else {
            return Ok(());
        };
        Ok(if to_group { killpg(pid, signal) } else { kill(pid, signal) }?)
    }

    pub fn kill_group(leader: u32) {
        // It may have no members left.
        let _ = killpg(Pid::from_raw(leader.cast_signed()), Signal::SIGKILL);
    }
}

#[cfg(not(unix))]
mod signal {
    use ciranda_vm::{Call, Result};

    pub struct Kill;

    pub fn from_arg(call: &mut Call, n: usize) -> Result<Kill> {
        ciranda_stdlib::support::arg_choice(call, n, Some(()), &[("KILL", ())]).map(|()| Kill)
    }

    pub fn send(child: &mut tokio::process::Child, _: bool, _: Kill) -> std::io::Result<()> {
        child.start_kill()
    }

    pub fn kill_group(_: u32) {}
}
