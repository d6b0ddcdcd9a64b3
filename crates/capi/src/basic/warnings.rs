//! Warnings.

use std::ffi::c_int;
use std::mem::transmute;
use std::rc::Rc;

use ciranda_vm::foreign::CCode;

use crate::landing::Callee;
use crate::state::State;
use crate::types::{Opaque, Text};
use crate::universe::Universe;

pub(crate) type WarningFunction = unsafe extern "C" fn(Opaque, Text, c_int);

#[unsafe(no_mangle)]
pub(crate) extern "C" fn lua_setwarnf(
    state: State,
    function: Option<WarningFunction>,
    data: Opaque,
) {
    state.with_vm(|vm| {
        let universe = Universe::of(vm);
        universe.warning_function.set(function.map(|function| (function, data)));
        // A warning function may set the next, so the handler that calls it is made only once.
        if !universe.handles_warnings.replace(true) {
            vm.set_warning_handler(Box::new(move |text, is_continued| {
                warn(&universe, text, is_continued)
            }));
        }
        Ok(())
    });
}

fn warn(universe: &Rc<Universe>, text: &[u8], is_continued: bool) {
    let Some((function, data)) = universe.warning_function.get() else { return };
    let text = [text, b"\0"].concat();
    let arguments = [data.addr(), text.as_ptr().expose_provenance(), is_continued.into(), 0];
    // SAFETY: the VM has called its handler and waits, and a warning function takes those three.
    unsafe {
        let vm = &mut *universe.vm();
        let state = State::of(vm, vm.current_thread());
        let code = transmute::<WarningFunction, CCode>(function);
        // There is nowhere to report an error in it.
        let _ = state.call(vm, Callee::Callback, code, arguments);
    }
}

#[unsafe(no_mangle)]
pub(crate) extern "C" fn lua_warning(state: State, text: Text, is_continued: c_int) {
    state.read(|vm| vm.warn(text.bytes(), is_continued != 0));
}
