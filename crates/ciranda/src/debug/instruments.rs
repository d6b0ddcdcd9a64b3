//! The tools that a state has, which share the VM's one prober and one handler of traps.

use std::cell::RefCell;
use std::rc::Rc;

use ciranda_vm::{self as vm, Call, Decision, Probes, Trap, Vm};

use super::debugger::{self, Attached};
use super::hooks::{self, HostHook};
use super::names::Names;
use super::{Code, LineCounts};
use crate::panics;

#[derive(Default)]
pub(super) struct Instruments {
    pub debugger: RefCell<Option<Attached>>,
    pub counts: RefCell<Option<LineCounts>>,
    pub hook: RefCell<Option<HostHook>>,
    pub names: RefCell<Names>,
}

impl Instruments {
    pub fn find(vm: &Vm) -> Option<&Rc<Self>> {
        vm.data()
    }

    /// Those of `vm`, which are made if it has none.
    pub fn of(vm: &mut Vm) -> Rc<Self> {
        if let Some(instruments) = Self::find(vm) {
            return instruments.clone();
        }
        let instruments = Rc::new(Self::default());
        let own = instruments.clone();
        let prober = Box::new(move |chunk: &[u8], prototype: &std::sync::Arc<_>| {
            own.probes(Code { chunk, prototype })
        });
        vm.set_prober(prober, handle_trap);
        vm.set_data(instruments.clone());
        vm.probe_again();
        instruments
    }

    fn probes(&self, code: Code) -> Probes {
        self.names.borrow_mut().note(code);
        let attached = self.debugger.borrow().clone();
        let points = attached.and_then(|it| panics::contain(|| it.debugger.points(code)));
        Probes {
            traps: points.iter().flatten().map(|point| (point.pc, point.kind as u8)).collect(),
            counters: self.counts.borrow().as_ref().and_then(|counts| counts.counters(code)),
        }
    }
}

fn handle_trap(call: &mut Call, trap: Trap) -> vm::Result<Option<Decision>> {
    match trap {
        Trap::Hook => hooks::call_hook(call).map(|()| None),
        _ => debugger::handle_trap(call, trap),
    }
}
