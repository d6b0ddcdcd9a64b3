//! Making and closing a state.

use std::ffi::{CStr, c_char};

use ciranda_stdlib::{Host, Selection};
use ciranda_vm::Vm;

use crate::allocator::{self, Allocator};
use crate::state::State;
use crate::types::{CFunction, Opaque, Out, VERSION};
use crate::{modules, streams};

const IDENTITY: &CStr = c"$LuaVersion: Lua 5.4 (Ciranda) $";

#[unsafe(export_name = "lua_ident")]
pub(crate) static LUA_IDENT: [c_char; IDENTITY.count_bytes() + 1] =
    // SAFETY: the string has that many bytes.
    unsafe { IDENTITY.as_ptr().cast::<[c_char; IDENTITY.count_bytes() + 1]>().read() };

#[unsafe(no_mangle)]
pub(crate) extern "C" fn lua_newstate(allocator: Allocator, data: Opaque) -> Option<State> {
    let mut vm = Vm::new().ok()?;
    let vm = allocator::set(&mut vm, allocator, data).then(|| Box::leak(vm))?;
    ciranda_stdlib::install(vm, Selection::ALL, Host::default());
    #[cfg(feature = "jit")]
    install_compiler(vm);
    modules::enable(vm);
    streams::share_input(vm);
    streams::share_output(vm, true);
    Some(State::of(vm, vm.main_thread()))
}

/// The headers have no way to choose, so the command's variable does.
#[cfg(feature = "jit")]
fn install_compiler(vm: &mut Vm) {
    use ciranda_vm::tier::Pace;
    let name = std::env::var("CIRANDA_JIT").unwrap_or_default();
    let Some(pace) = Pace::named(&name).unwrap_or(Some(Pace::WhenHot)) else { return };
    vm.set_compiler(Box::new(ciranda_jit::Jit::new(ciranda_jit::Options::default())), pace);
}

#[unsafe(no_mangle)]
pub(crate) extern "C" fn lua_close(state: State) {
    let universe = state.universe();
    let (vm, lock) = (universe.vm(), universe.lock.get().copied());
    universe.lock();
    // SAFETY: the VM is in a box that nothing else frees: `lua_newstate` leaked it, or a module is
    // about to end its host's process. The caller uses it no more.
    unsafe {
        (*vm).close_for_exit();
        drop(Box::from_raw(vm));
    }
    lock.inspect(|lock| lock.unlock());
}

#[unsafe(no_mangle)]
pub(crate) extern "C" fn lua_atpanic(state: State, panic: Option<CFunction>) -> Option<CFunction> {
    state.with_vm(|_| Ok(state.universe().panic.replace(panic)))
}

#[unsafe(no_mangle)]
pub(crate) extern "C" fn lua_version(_: Option<State>) -> f64 {
    VERSION
}

#[unsafe(no_mangle)]
pub(crate) extern "C" fn lua_getallocf(state: State, data: Out<Opaque>) -> Allocator {
    let (allocator, own_data) = state.with_vm(|_| Ok(state.universe().account.allocator.get()));
    data.set(own_data);
    allocator
}

#[unsafe(no_mangle)]
pub(crate) extern "C" fn lua_setallocf(state: State, allocator: Allocator, data: Opaque) {
    state.with_vm(|vm| Ok(allocator::set(vm, allocator, data)));
}

/// It has had no effect since Lua 5.4.3.
#[unsafe(no_mangle)]
pub(crate) extern "C" fn lua_setcstacklimit(_: State, _: std::ffi::c_uint) -> std::ffi::c_int {
    ciranda_vm::limits::MAX_NATIVE_DEPTH.into()
}
