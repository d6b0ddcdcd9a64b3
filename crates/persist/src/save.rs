//! Makes a save.

use ciranda_scheduler::{Task, saved};
use ciranda_stdlib::random_state;
use ciranda_vm::{Error, Function, Result, Table, Value, Vm};

use crate::names::{Namer, STANDARD_LIBRARIES};
use crate::walk::Walker;
use crate::wire::part;
use crate::{HEADER_BYTES, Realm, Rights, SaveKind, Writer, envelope};

/// What to save. All of it must be rooted.
#[derive(Clone, Copy)]
pub struct Save<'a> {
    /// What it is a save of.
    pub kind: SaveKind,
    /// The values. Those that are tasks of the host's bring their families.
    pub roots: &'a [Value],
    /// Whose globals and modules go by name.
    pub realm: Realm,
    /// More values that go by name, under their keys.
    pub names: Option<Table>,
    /// Whether the host asks, which may read whatever the global realm holds.
    pub is_hosts: bool,
}

/// The bytes of a save. A safe point, if memory is short.
pub fn save(vm: &mut Vm, request: Save) -> Result<Vec<u8>> {
    match try_save(vm, request) {
        Err(error) if error.is_memory() => {
            vm.collect_without_finalizers()?;
            try_save(vm, request)
        }
        outcome => outcome,
    }
}

fn try_save(vm: &mut Vm, Save { kind, roots, realm, names, is_hosts }: Save) -> Result<Vec<u8>> {
    let is_state = kind == SaveKind::State;
    let sees_all = realm.has_debug || is_hosts && !realm.is_isolated(vm);
    let rights = if sees_all { Rights::All } else { Rights::Script };
    let tables = if is_state { state_tables(vm, realm)? } else { Vec::new() };
    let root_label = if kind == SaveKind::Value { "value" } else { "the task" };
    let labels = roots.iter().map(|_| root_label).chain(["a task", "the metatable of a type"]);
    let labels: Vec<String> =
        labels.chain(tables.iter().map(|it| it.0)).map(String::from).collect();
    let (other_tasks, other_types, first_table) = (roots.len(), roots.len() + 1, roots.len() + 2);

    let founder = |(index, &root): (usize, &Value)| Some((index, Task::from_value(root)?));
    let founders = roots.iter().enumerate().filter(|_| kind != SaveKind::Value).filter_map(founder);
    let founders: Vec<(usize, Task)> = founders.collect();
    let is_wanted: &dyn Fn(Task) -> bool = &|task| belongs_to(vm, task, realm);
    let tasks = match kind {
        SaveKind::Value => Vec::new(),
        _ => saved::tasks_with(vm, founders.iter().map(|it| it.1), is_state.then_some(is_wanted)),
    };

    let mut namer = Namer::new(vm, realm, rights, names, is_state, &labels)?;
    let named_root = roots.first().filter(|_| kind == SaveKind::Value);
    if let Some(what) = named_root.and_then(|&root| namer.only_a_name(vm, root)) {
        let advice = "save a table that holds its data";
        return Err(Error::message(format!("cannot save {what}, which goes by name: {advice}")));
    }
    let mut walker = Walker::new(vm, &mut namer, rights, Writer(vec![0; HEADER_BYTES]));
    founders.into_iter().for_each(|(index, task)| walker.found_family(index, task));
    for (index, &(_, table)) in tables.iter().enumerate() {
        walker.contents(first_table + index, table)?;
    }
    roots.iter().enumerate().try_for_each(|(index, &root)| walker.root(index, root))?;
    tasks.into_iter().try_for_each(|task| walker.part(part::KEEP, other_tasks, &[task.into()]))?;
    if is_state {
        write_rest_of_state(&mut walker, realm, other_types)?;
    }
    let mut bytes = walker.finish()?;
    envelope::close(&mut bytes, kind, &namer.out.0);
    Ok(bytes)
}

/// Whether a task is part of the state of `realm`. An isolated environment has those that its code
/// has spawned, or is running in.
fn belongs_to(vm: &Vm, task: Task, realm: Realm) -> bool {
    let inside = task.leaf(vm).functions_in_chain().map(Function::origin);
    !realm.is_isolated(vm)
        || [task.maker()].into_iter().chain(inside).any(|it| vm.is_at_home(it, realm.globals))
}

/// The tables that every state has, whose contents a save of a whole state holds.
fn state_tables(vm: &mut Vm, realm: Realm) -> Result<Vec<(&'static str, Table)>> {
    let mut tables = vec![("_G", Some(realm.globals)), ("package.loaded", realm.modules)];
    for name in STANDARD_LIBRARIES {
        tables.push((name, realm.module(vm, name.as_bytes())?.as_table()));
    }
    let package = realm.module(vm, b"package")?.as_table();
    tables.push((
        "package.preload",
        package.and_then(|it| vm.raw_get_field(it, "preload").as_table()),
    ));
    tables.push(("the metatable of files", realm.file_metatable(vm)?));
    if !realm.is_isolated(vm) {
        let text = vm.string(b"")?;
        tables.push(("the metatable of strings", vm.metatable(text.into())));
    }
    let is_writable = |table: &Table| vm.behind_view(*table).is_none();
    Ok(tables
        .into_iter()
        .filter_map(|(name, table)| Some((name, table.filter(is_writable)?)))
        .collect())
}

fn write_rest_of_state(walker: &mut Walker, realm: Realm, label: usize) -> Result<()> {
    // An isolated environment shares these with all the others.
    if realm.is_isolated(walker.vm) {
        return Ok(());
    }
    let samples = [Value::NIL, Value::TRUE, 0.into(), (&ciranda_vm::builtins::NEXT).into()];
    for sample in samples {
        if let Some(metatable) = walker.vm.metatable(sample) {
            walker.part(part::TYPE_METATABLE, label, &[sample, metatable.into()])?;
        }
    }
    if let Some(function) = realm.native_function(walker.vm, "math.random")?
        && let Some(state) = random_state(function)
    {
        walker.part(part::RANDOM, label, &[function.into()])?;
        walker.out.0.extend(state);
    }
    walker.out.byte(part::CLOCK);
    walker.out.unsigned(ciranda_scheduler::now(walker.vm));
    Ok(())
}
