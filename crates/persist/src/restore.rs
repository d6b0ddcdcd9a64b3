//! Restores a save.

use ciranda_vm::limits::BYTES_PER_FUEL;
use ciranda_vm::{Error, Result, Table, Value, Vm};

use crate::build::{Builder, Setting};
use crate::{Realm, SaveKind, envelope, invalid, names};

/// What to restore, and where. Its tables must be rooted.
#[derive(Clone, Copy)]
pub struct Restore<'a> {
    /// The untrusted save.
    pub bytes: &'a [u8],
    /// What it must be a save of.
    pub kind: SaveKind,
    /// Whose globals and modules its names stand for.
    pub realm: Realm,
    /// The values for the names that were given when it was saved.
    pub names: Option<Table>,
    /// Whether the host asks, and not a script.
    pub is_hosts: bool,
}

/// Pushes the roots of a save, and returns how many they are. A safe point.
///
/// A save of a value has one. The others have two for each of the host's tasks: its record and the
/// coroutine that it resumes, either of which may be nil.
pub fn restore(vm: &mut Vm, request: Restore) -> Result<usize> {
    let Restore { bytes, kind, realm, is_hosts, .. } = request;
    // The tasks of a save would outlive the kill.
    if ciranda_scheduler::is_kill_under_way(vm) {
        return Err(Error::message("cannot restore: the script is being stopped"));
    }
    vm.charge(bytes.len() / BYTES_PER_FUEL);
    let ((graph, names), top) = (envelope::open(bytes, kind)?, vm.top());
    let values = names::resolve(vm, realm, request.names, names, kind == SaveKind::State)?;
    let outside: Vec<Value> =
        (1..=vm.raw_len(values)).map(|it| vm.raw_get_int(values, it)).collect();
    let (home, has_debug) = (realm.globals, realm.has_debug);
    let setting =
        Setting { outside: &outside, home, kind: Some(kind), is_scripts: !is_hosts, has_debug };
    let roots = match build(vm, graph, setting) {
        Err(error) if error.is_memory() => {
            vm.collect_without_finalizers()?;
            build(vm, graph, setting)
        }
        outcome => outcome,
    }?;
    vm.truncate(top);
    vm.push_each(roots.iter().copied()).map(|()| roots.len())
}

fn build(vm: &mut Vm, graph: &[u8], setting: Setting) -> Result<Vec<Value>> {
    let mut builder = Builder::read(vm, graph, setting)?;
    let is_task = |pair: &[Value]| {
        (pair[0].is_nil() || builder.is_hosts_task(pair[0]))
            && (pair[1].is_nil() || pair[1].as_thread().is_some())
    };
    let count = builder.roots.len();
    let fits = match setting.kind {
        Some(SaveKind::Task) => count == 2 && is_task(&builder.roots),
        Some(SaveKind::State) => count.is_multiple_of(2) && builder.roots.chunks(2).all(is_task),
        _ => count == 1,
    };
    if !fits {
        return Err(invalid("the wrong values for its kind"));
    }
    builder.reserve_for_roots()?;
    builder.commit()
}
