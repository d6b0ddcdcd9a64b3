//! The module `ciranda.persist`.
//!
//! Its functions have the globals and the loaded modules as their upvalues. An isolated environment
//! gets twins that have its own.

use ciranda_vm::{Call, Decision, Native, Result, Table, Vm};

use crate::{Realm, Restore, Save, SaveKind};

static FUNCTIONS: [&Native; 2] =
    [&Native::new("save", save).opaque(), &Native::new("restore", restore).opaque()];

/// Makes the module's table.
pub fn open(vm: &mut Vm) -> Result<Table> {
    let module = vm.table(0, FUNCTIONS.len())?;
    for native in FUNCTIONS {
        let function = vm.native_closure(native, &[vm.globals().into(), vm.loaded().into()])?;
        vm.raw_set_field(module, native.name(), function)?;
    }
    Ok(module)
}

/// The caller's realm, and its names.
fn context(call: &mut Call) -> Result<(Realm, Option<Table>)> {
    let names = if call.arg(2).is_nil() { None } else { Some(call.arg_table(2)?) };
    let globals = call.upvalue(0).as_table().expect("`open` sets it, and `debug` cannot");
    // Both functions try again by themselves when memory is short.
    call.commit();
    Ok((Realm::new(call, globals, call.upvalue(1).as_table()), names))
}

/// `persist.save(value [, names])`
fn save(call: &mut Call) -> Result<Decision> {
    call.arg_any(1)?;
    let ((realm, names), roots) = (context(call)?, &[call.arg(1)]);
    let bytes =
        crate::save(call, Save { kind: SaveKind::Value, roots, realm, names, is_hosts: false })?;
    call.make_room(bytes.len())?;
    let bytes = call.string(&bytes)?;
    call.ret1(bytes)
}

/// `persist.restore(bytes [, names])`
fn restore(call: &mut Call) -> Result<Decision> {
    let (text, (realm, names)) = (call.arg_str(1)?, context(call)?);
    call.set_slot(1, text.into());
    let (bytes, kind) = (text.as_bytes(), SaveKind::Value);
    let count = crate::restore(call, Restore { bytes, kind, realm, names, is_hosts: false })?;
    call.ret_last(count)
}
