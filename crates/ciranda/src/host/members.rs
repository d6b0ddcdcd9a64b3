//! How `__index` and `__newindex` find the members of a class.
//!
//! Without fields, `__index` is the table of methods, which the interpreter caches. With fields it
//! is a native function that looks among methods, then getters, then the host's own `__index`. The
//! VM gets methods, and fields that are numbers or booleans, from a table of shortcuts with no call.

use ciranda_vm::{self as vm, Call, Decision, Native, Then, Value as Raw, Vm};

use crate::host::function::{Label, Upvalues};
use crate::values::convert::Rooted;
use crate::values::convert::Token;
use crate::values::convert::copying::key_text;
use crate::values::stored::Stored;
use crate::{Cx, IntoLua, Result, Table, UserData, panics};

// The upvalues of `__index` and `__newindex`. The first is the VM's table of shortcuts: the methods
// again, and a `ScalarField` for each field that has one.
const METHODS: usize = 1;
const ACCESSORS: usize = 2;
const FALLBACK: usize = 3;

pub(super) static INDEX: Native =
    Native::new("__index", index).opaque().with_read_field(read_field);
pub(super) static NEW_INDEX: Native = Native::new("__newindex", new_index).opaque();

/// Sets the metamethod that `native` implements.
pub(super) fn dispatch(
    cx: &mut Cx,
    metatable: &Table,
    native: &'static Native,
    methods: &Table,
    accessors: &Table,
    shortcuts: &Table,
) -> Result<()> {
    let fallback = metatable.raw(cx).map(|table| cx.vm().raw_get_field(table, native.name()))?;
    if std::ptr::eq(native, &INDEX) && fallback.is_nil() && accessors.is_empty(cx)? {
        return metatable.raw_set(cx, native.name(), methods);
    }
    let upvalues =
        [shortcuts.raw(cx)?.into(), methods.raw(cx)?.into(), accessors.raw(cx)?.into(), fallback];
    cx.scoped(|cx| {
        let handler = cx.allocate(|vm| vm.native_closure(native, &upvalues))?;
        cx.push(handler)?;
        metatable.raw_set(cx, native.name(), Rooted(handler.into()))
    })
}

/// The member that the key of this call names, in the table that is upvalue `part`.
#[inline]
fn member(call: &Call, part: usize) -> Raw {
    call.upvalue(part).as_table().map_or(Raw::NIL, |table| call.raw_get(table, call.arg(2)))
}

/// Runs the getter or setter for the key of this call, in this frame, or else the host's handler.
#[inline]
fn access(call: &mut Call) -> Option<vm::Result<Decision>> {
    let handler = Some(member(call, ACCESSORS)).filter(|accessor| !accessor.is_nil());
    let handler = handler.unwrap_or_else(|| call.upvalue(FALLBACK)).as_function()?;
    Some(match Label::read(handler, |label| label.invoke)? {
        Some(invoke) => invoke(call, Upvalues::Of(handler)),
        None => call.request(handler.into(), [1, 2, 3].map(|n| call.arg(n)), Then::RETURN),
    })
}

/// Reads a field of an object, unless that is borrowed or the value is no scalar.
struct ScalarField(Box<ReadScalar>);

type ReadScalar = dyn Fn(&mut Vm, vm::Userdata) -> Option<Raw>;

/// The shortcut for the field that `get` reads.
pub(super) fn scalar_field<T: 'static, V: IntoLua>(
    cx: &mut Cx,
    get: impl Fn(&T) -> V + 'static,
) -> Result<UserData> {
    let read = move |vm: &mut Vm, object| {
        let this = Stored::unborrowed(vm, object)?;
        let value = panics::contain(|| get(this).as_scalar(Token)).flatten();
        vm.after_host_call();
        if value.is_none() {
            // Compiled code now asks the interpreter, which must not try the shortcut again.
            vm.poll_soon();
        }
        value
    };
    let field = cx.new_userdata(ScalarField(Box::new(read)), 0)?;
    Ok(UserData::rooted(cx, field))
}

fn read_field(vm: &mut Vm, field: vm::Userdata, object: vm::Userdata) -> Option<Raw> {
    field.get::<ScalarField>()?.0(vm, object)
}

fn index(call: &mut Call) -> vm::Result<Decision> {
    // If the shortcut has panicked, the getter must not run again.
    if panics::is_pending() {
        return Err(vm::Error::kill(vm::Kill::Host));
    }
    match member(call, METHODS) {
        method if method.is_nil() => access(call).unwrap_or_else(|| call.ret1(Raw::NIL)),
        method => call.ret1(method),
    }
}

fn new_index(call: &mut Call) -> vm::Result<Decision> {
    access(call).unwrap_or_else(|| {
        let (class, key) = (call.type_name(call.arg(1)), key_text(call.arg(2)));
        Err(vm::Error::message(format!("cannot assign to {class}{key}")))
    })
}
