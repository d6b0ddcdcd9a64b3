//! The values of modules that `require` has found in files, which go to another VM by name.
//!
//! A value's path is its module's name and, for a field, a zero byte and the field's name.

use ciranda_vm::{Kind, Result, Table, Value, Vm};

use crate::channel;
use crate::state::state;

/// Whether `value` stands for itself, as a function, a sentinel or a class does, and is not data.
fn has_identity(vm: &Vm, value: Value) -> bool {
    match value.kind() {
        Kind::Table(table) => {
            vm.pairs(table).next().is_none() || !vm.raw_get_field(table, "__index").is_nil()
        }
        Kind::Function(_) => true,
        _ => value.as_userdata().is_some() && channel::Object::from_value(value).is_none(),
    }
}

/// The paths, by value. It keeps no value alive.
fn paths(vm: &mut Vm) -> Option<Table> {
    let anchor = state(vm).module_paths?;
    vm.anchored(anchor).as_table()
}

fn new_paths(vm: &mut Vm) -> Result<Table> {
    let (paths, metatable, mode) = (vm.table(0, 0)?, vm.table(0, 1)?, vm.string(b"k")?);
    vm.raw_set_field(metatable, "__mode", mode)?;
    vm.set_metatable(paths.into(), Some(metatable));
    state(vm).module_paths = Some(vm.anchor(paths.into()));
    Ok(paths)
}

/// Notes a module that has just been loaded, and its fields. The first path of a value stays.
pub(crate) fn record(vm: &mut Vm, name: &[u8], module: Value) -> Result<()> {
    let table = module.as_table();
    if name.contains(&0) || table.is_none() && !has_identity(vm, module) {
        return Ok(());
    }
    let (mut found, mut fields) = (vec![(module, name.to_vec())], 0);
    for (key, value) in table.into_iter().flat_map(|table| vm.pairs(table)) {
        fields += 1;
        if let Some(field) = key.as_str().filter(|_| has_identity(vm, value)) {
            found.push((value, [name, b"\0", field.as_bytes()].concat()));
        }
    }
    vm.charge(fields);
    let paths = paths(vm).map_or_else(|| new_paths(vm), Ok)?;
    for (value, path) in found {
        if vm.raw_get(paths, value).is_nil() {
            let path = vm.string(&path)?;
            vm.raw_set(paths, value, path.into())?;
        }
    }
    Ok(())
}

pub(super) fn path_of(vm: &mut Vm, value: Value) -> Option<Box<[u8]>> {
    let paths = paths(vm)?;
    let path = vm.raw_get(paths, value).as_str()?;
    // A table that was empty may have been filled with data since.
    (!path.as_bytes().contains(&0) || has_identity(vm, value)).then(|| path.as_bytes().into())
}

fn split(path: &[u8]) -> (&[u8], Option<&[u8]>) {
    memchr::memchr(0, path).map_or((path, None), |at| (&path[..at], Some(&path[at + 1..])))
}

/// Requires the module of `path`, unless it is loaded. A safe point.
pub(super) fn load(vm: &mut Vm, path: &[u8]) -> Result<()> {
    let name = vm.string(split(path).0)?.into();
    let require = vm.raw_get_field(vm.globals(), "require");
    if !vm.raw_get(vm.loaded(), name).is_truthy() && !require.is_nil() {
        let below = vm.top();
        vm.reserve(2)?;
        vm.push(require)?;
        vm.push(name)?;
        vm.call(1)?;
        vm.truncate(below);
    }
    Ok(())
}

pub(super) fn value_at(vm: &mut Vm, path: &[u8]) -> Result<Value> {
    let (name, field) = split(path);
    super::unpack::library_value(vm, name, field)
}
