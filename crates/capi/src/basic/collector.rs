//! `lua_gc`

use std::ffi::c_int;
use std::mem::replace;

use ciranda_vm::Vm;

use crate::state::State;
use crate::types::count;

const STOP: c_int = 0;
const RESTART: c_int = 1;
const COLLECT: c_int = 2;
const KILOBYTES: c_int = 3;
const REMAINING_BYTES: c_int = 4;
const STEP: c_int = 5;
const SET_PAUSE: c_int = 6;
const SET_STEP_MULTIPLIER: c_int = 7;
const IS_RUNNING: c_int = 9;
const GENERATIONAL: c_int = 10;
const INCREMENTAL: c_int = 11;

/// Its variable arguments are `int`s, which arrive where fixed ones would. Those that an option
/// does not take hold anything.
#[unsafe(no_mangle)]
pub(crate) extern "C" fn lua_gc(
    state: State,
    option: c_int,
    a: c_int,
    b: c_int,
    c: c_int,
) -> c_int {
    let [a, b, c] = [a, b, c].map(|number| count(number) as u32);
    state.enter(|vm| {
        Ok(match option {
            _ if vm.is_finalizing() => -1,
            STOP | RESTART => {
                vm.collector().running = option == RESTART;
                0
            }
            COLLECT => {
                vm.collect()?;
                // That gives the host's allocator back what has been freed.
                vm.is_within_quota();
                0
            }
            KILOBYTES => (vm.memory_used() / 1024) as c_int,
            REMAINING_BYTES => (vm.memory_used() % 1024) as c_int,
            STEP => vm.collect_step(a as usize)?.into(),
            SET_PAUSE => replace(&mut vm.collector().pause, a) as c_int,
            SET_STEP_MULTIPLIER => replace(&mut vm.collector().step_multiplier, a) as c_int,
            IS_RUNNING => vm.collector().running.into(),
            GENERATIONAL => {
                let settings = vm.collector();
                set_unless_zero([
                    (&mut settings.minor_multiplier, a),
                    (&mut settings.major_multiplier, b),
                ]);
                switch_mode(vm, true)
            }
            INCREMENTAL => {
                let settings = vm.collector();
                set_unless_zero([
                    (&mut settings.pause, a),
                    (&mut settings.step_multiplier, b),
                    (&mut settings.step_size, c),
                ]);
                switch_mode(vm, false)
            }
            _ => -1,
        })
    })
}

fn set_unless_zero<const N: usize>(changes: [(&mut u32, u32); N]) {
    changes.into_iter().filter(|&(_, value)| value != 0).for_each(|(field, value)| *field = value);
}

/// Sets the mode, and gives the code of the former one.
fn switch_mode(vm: &mut Vm, is_generational: bool) -> c_int {
    if replace(&mut vm.collector().generational, is_generational) {
        GENERATIONAL
    } else {
        INCREMENTAL
    }
}
