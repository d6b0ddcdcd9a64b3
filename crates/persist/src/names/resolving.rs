//! Finds the values that the names of an untrusted save stand for.

use ciranda_vm::{Function, Native, Result, Table, Value, Vm};
use foldhash::HashMap;

use super::realm::field;
use super::{GLOBALS, Name, Path, Realm, STANDARD_LIBRARIES, methods, missing, shown};
use crate::{Reader, extensions};

/// The functions that a library hands out and does not have in its table.
const ITERATORS: [&str; 4] =
    ["base.next", "base.ipairs_step", "utf8.codes_next", "utf8.codes_next_lax"];

/// Pushes a list of the values for `names`, and returns it. A safe point: it may call `require`.
///
/// `given` must be rooted, as must the tables of `realm`.
pub(crate) fn resolve(
    vm: &mut Vm,
    realm: Realm,
    given: Option<Table>,
    names: &[u8],
    is_whole_state: bool,
) -> Result<Table> {
    let values = vm.table(0, 0)?;
    vm.push(values)?;
    let (mut input, mut natives) = (Reader(names), None);
    for index in 1.. {
        if input.0.is_empty() {
            break;
        }
        let value = match Name::read(&mut input)? {
            Name::Given(name) => {
                let value = Some(field(vm, given.into(), &name)?).filter(|it| !it.is_nil());
                value.ok_or_else(|| missing(&format!("the name '{}'", shown(&name))))?
            }
            Name::Native(name) => {
                let function = native(vm, realm, &String::from_utf8_lossy(&name), &mut natives)?;
                let name = name.strip_prefix(b"base.").unwrap_or(&name);
                function.ok_or_else(|| missing(&format!("the function '{}'", shown(name))))?.into()
            }
            Name::Paths { type_name, paths } => {
                let (value, has_run_code) = follow_any(vm, realm, &type_name, &paths)?;
                // What was found before that may have been collected.
                natives.take_if(|_| has_run_code);
                value
            }
            Name::Method { is_of_class, owner, key } => {
                let method = methods::find(vm, given, is_of_class, &owner, &key)?;
                method.ok_or_else(|| {
                    missing(&format!("the method '{}:{}'", shown(&owner), shown(&key)))
                })?
            }
            Name::Modules => realm.modules.ok_or_else(|| missing("package.loaded"))?.into(),
            Name::FileMetatable => {
                realm.file_metatable(vm)?.ok_or_else(|| missing("the metatable of files"))?.into()
            }
            Name::StringMetatable => {
                let text = vm.string(b"")?.into();
                let metatable = if is_whole_state && !realm.is_isolated(vm) {
                    vm.metatable(text)
                } else {
                    realm.visible_metatable(vm, text)
                };
                metatable.ok_or_else(|| missing("the metatable of strings"))?.into()
            }
        };
        vm.raw_set_int(values, index, value)?;
        vm.charge(16);
        if vm.out_of_fuel() {
            vm.check_kill()?;
        }
    }
    Ok(values)
}

fn native(
    vm: &mut Vm,
    realm: Realm,
    name: &str,
    reachable: &mut Option<HashMap<*const Native, Function>>,
) -> Result<Option<Function>> {
    let group = name.rsplit_once('.').unwrap_or_default().0;
    let is_method = extensions(vm).method_groups.contains(&group);
    let Some(native) = vm.natives().get(name) else { return Ok(None) };
    if is_method || ITERATORS.contains(&name) || name.starts_with("string.__") {
        return Ok(Some(native.into()));
    }
    if let Some(function) = realm.library_function(vm, name)? {
        return Ok(Some(function));
    }
    let reachable = match reachable {
        Some(reachable) => reachable,
        None => reachable.insert(realm.reachable_natives(vm)?),
    };
    Ok(reachable.get(&std::ptr::from_ref(native)).copied())
}

/// The value at the first of `paths` that has one of this type, and whether a module was required.
fn follow_any(
    vm: &mut Vm,
    realm: Realm,
    type_name: &[u8],
    paths: &[Path],
) -> Result<(Value, bool)> {
    for may_require in [false, true] {
        for path in paths {
            let mut value = realm.module(vm, &path[0])?;
            if may_require && value.is_nil() {
                value = require(vm, realm, &path[0])?;
            }
            for key in &path[1..] {
                value = field(vm, value, key)?;
            }
            if !value.is_nil() && value.type_name().as_bytes() == type_name {
                return Ok((value, may_require));
            }
        }
    }
    let keys = paths[0].iter().skip(usize::from(paths[0][0] == GLOBALS && paths[0].len() > 1));
    let place = keys.map(|key| shown(key)).collect::<Vec<_>>().join(".");
    Err(missing(&format!("the {} '{place}'", shown(type_name))))
}

/// Calls the realm's `require`, if it has one.
fn require(vm: &mut Vm, realm: Realm, name: &[u8]) -> Result<Value> {
    let (require, top) = (vm.raw_get_field(realm.globals, "require"), vm.top());
    if require.as_function().is_none() || STANDARD_LIBRARIES.iter().any(|it| it.as_bytes() == name)
    {
        return Ok(Value::NIL);
    }
    let name = vm.string(name)?;
    vm.push_each([require, name.into()].into_iter())?;
    vm.call(1)?;
    let module = vm.slot(top + 1);
    vm.truncate(top);
    Ok(module)
}
