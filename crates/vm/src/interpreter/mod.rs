//! The interpreter: the linked form of code, and the handlers that run it.

use ciranda_bytecode::Prototype;

use crate::Vm;
use crate::object::Proto;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Exit {
    Reload,
    Step,
    Suspend,
}

#[derive(Clone, Copy)]
pub(crate) struct Ip(usize);

impl Ip {
    pub(crate) const NOWHERE: Ip = Ip(0);
    pub(crate) fn at(address: *mut ()) -> Ip {
        Ip(address.addr())
    }
    pub(crate) fn address(self) -> *mut () {
        std::ptr::without_provenance_mut(self.0)
    }
    pub(crate) fn add(self, count: usize) -> Ip {
        Ip(self.0 + count)
    }
    pub(crate) fn since(self, start: Ip) -> usize {
        self.0 - start.0
    }
}

pub(crate) struct Code;

impl Code {
    pub(crate) fn new(_: &Prototype) -> Code {
        Code
    }
    pub(crate) fn bytes_for(_: &Prototype) -> usize {
        0
    }
    pub(crate) fn entry(&self) -> Ip {
        Ip(1)
    }
}

impl Proto {
    pub(crate) fn forget_shapes(self) {}
}

pub(crate) fn run(_: &mut Vm) -> Exit {
    Exit::Step
}

pub(crate) fn optimiser_fence() {}
