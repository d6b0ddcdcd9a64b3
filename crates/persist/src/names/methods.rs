//! The methods of a host's objects. A frame holds one while the arguments of its call are worked out.
//!
//! Only those have names whose objects the restoring side can have: it can make one, or is given one.

use ciranda_vm::{Result, Table, Value, Vm};

use super::Name;
use super::realm::field;
use crate::extensions;

/// The methods and metamethods that a script can have called on an object with this metatable.
fn members(vm: &Vm, metatable: Table) -> impl Iterator<Item = (ciranda_vm::Str, Value)> {
    let index = vm.raw_get_field(metatable, "__index");
    // That of a class with fields is a function, which has the methods as its first upvalue.
    let methods =
        index.as_function().and_then(|it| it.native_upvalue(0)).unwrap_or(index).as_table();
    let pairs = methods.into_iter().chain([metatable]).flat_map(|table| vm.pairs(table));
    let members =
        pairs.filter_map(|(key, value)| Some((key.as_str()?, value.as_function()?.into())));
    members.filter(|member| member.0.as_bytes() != b"__gc")
}

pub(super) fn name_of(vm: &mut Vm, given: Option<Table>, method: Value) -> Option<Name> {
    let classes = extensions(vm).classes.clone();
    let name = |is_of_class, owner: &[u8], metatable: Option<Table>| {
        let (key, _) = members(vm, metatable?).find(|member| member.1.raw_equals(method))?;
        Some(Name::Method { is_of_class, owner: owner.into(), key: key.as_bytes().into() })
    };
    let mut objects = given.into_iter().flat_map(|given| vm.pairs(given));
    let of_class =
        classes.iter().find_map(|class| name(true, class.name().as_bytes(), class.metatable(vm)));
    of_class.or_else(|| {
        objects
            .find_map(|it| name(false, it.0.as_str()?.as_bytes(), it.1.as_userdata()?.metatable()))
    })
}

pub(super) fn find(
    vm: &mut Vm,
    given: Option<Table>,
    is_of_class: bool,
    owner: &[u8],
    key: &[u8],
) -> Result<Option<Value>> {
    let metatable = if is_of_class {
        let class = extensions(vm).classes.iter().find(|it| it.name().as_bytes() == owner).cloned();
        class.and_then(|class| class.metatable(vm))
    } else {
        field(vm, given.into(), owner)?.as_userdata().and_then(|object| object.metatable())
    };
    let mut members = metatable.into_iter().flat_map(|metatable| members(vm, metatable));
    Ok(members.find(|member| member.0.as_bytes() == key).map(|member| member.1))
}
