//! A state that is set up as a mix says.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread;
use std::time::Duration;

use anyhow::Result;
use ciranda::{Cx, FairLock, Function, Lua, Shared};
use ciranda_runtime::Runtime;

use super::debugger::Debugger;
use super::{Mix, c_pcall};
use crate::host::NATIVE_STACK_BYTES;

pub type Output = Arc<dyn Fn(&[u8]) + Send + Sync>;

/// What the other thread of a shared universe runs: enough to be compiled, and to make garbage.
const NEIGHBOUR: &str = "local list
    for i = 1, 200 do list = { next = i % 10 > 0 and list, name = 'n' .. i } end";

enum Owner {
    Alone(Lua),
    Shared { universe: Shared, neighbour: Function },
}

pub struct State {
    owner: Owner,
    debugger: Option<Debugger>,
    may_print: Arc<AtomicBool>,
}

impl State {
    /// A debugger gets breakpoints in the script `name`.
    pub fn new(name: &str, mix: &mut Mix, output: Output) -> Result<State> {
        let may_print = Arc::new(AtomicBool::new(true));
        let is_heard = may_print.clone();
        let output = move |text: &[u8]| {
            if is_heard.load(Relaxed) {
                output(text)
            }
        };
        let mut lua = Lua::builder().jit(mix.jit).output(output).build()?;
        #[cfg(feature = "stress")]
        ciranda_vm::HasVm::vm(&mut *lua).set_stress(mix.stress);
        Runtime::new().virtual_time(mix.virtual_time).on_lost_error(|_| {}).install(&mut lua)?;
        if let Some(mode) = mix.collector {
            lua.set_collector_mode(mode);
        }
        if mix.calls_through_c {
            c_pcall::install(&mut lua)?;
        }
        let debugger = mix.debugs.then(|| Debugger::attach(&mut lua, name, &mut mix.random));
        let owner = if mix.shares {
            let neighbour = lua.load("neighbour", NEIGHBOUR)?;
            let universe = lua.share(FairLock::default());
            universe.set_hand_off(Some(Duration::from_micros(20)));
            Owner::Shared { universe, neighbour }
        } else {
            Owner::Alone(lua)
        };
        Ok(State { owner, debugger: debugger.transpose()?, may_print })
    }

    pub fn with<R: Send>(&mut self, work: impl FnOnce(&mut Cx) -> R + Send) -> R {
        match &mut self.owner {
            Owner::Alone(lua) => work(lua),
            Owner::Shared { universe, neighbour } => thread::scope(|threads| {
                let small = thread::Builder::new().stack_size(NATIVE_STACK_BYTES);
                let worker = small.spawn_scoped(threads, || work(&mut universe.lock())).unwrap();
                // It may meet the refusals that are meant for the other thread.
                if let Err(error) = neighbour.call::<()>(&mut universe.lock(), ()) {
                    assert!(error.message().contains(super::NO_MEMORY), "{error}");
                }
                worker.join().unwrap()
            }),
        }
    }

    /// How many breakpoints were met since the last call.
    pub fn take_breakpoints_met(&mut self) -> Result<u32> {
        self.debugger.as_mut().map_or(Ok(0), Debugger::take_breakpoints_met)
    }

    /// From now on, what its scripts print is dropped.
    pub fn silence(&self) {
        self.may_print.store(false, Relaxed);
    }
}
