//! Baseline code: machine code that stands in for the handlers of one function.
//!
//! 1. It does what the handlers would, and jumps to an instruction's own for any case that it lacks.
//!    It is entered as a handler is, never calls, and has no state but the interpreter's.
//! 2. It bypasses the handlers and the intercepts of the instructions that it has. So it must be
//!    withdrawn before one of those gets other intercepts or counters, or a call another handler.
//! 3. It must also be withdrawn before something that it assumes changes (`tier/units.rs`), and
//!    before the function gets a second closure. It is made again if the function stays hot.

use std::cell::{Cell, RefCell};
use std::ptr;

use ciranda_bytecode::Pc;

use super::code::Code;
use super::dispatch::HandlerFn;
use super::feedback::Feedback;
use super::intercept::Reasons;
use crate::tier::BaselineCode;

/// A function's baseline code, and its way there.
#[derive(Default)]
pub(crate) struct Baseline {
    /// It stays for a while once it is withdrawn.
    pub(crate) code: RefCell<Option<Box<BaselineCode>>>,
    pub(crate) is_installed: Cell<bool>,
    /// Whether it would now be made differently.
    pub(crate) is_outdated: Cell<bool>,
    /// How often it has been made.
    pub(crate) attempts: Cell<u8>,
    /// About how much fuel the function has used with none, or with outdated code.
    pub(crate) heat: Cell<u32>,
}

/// An instruction that has learnt its handler. Each address is of something that outlives the code.
#[derive(Clone, Copy)]
pub struct LearntInstruction {
    /// What its handler was chosen for.
    pub feedback: Feedback,
    /// The payload of its callee, if that is a [`Target::Native`](super::feedback::Target::Native).
    pub callee: u64,
    /// The address of the word that has its own handler, if it is intercepted or is an entry.
    pub own_handler: u64,
    /// The address of the word that counts its runs.
    pub counter: Option<u64>,
    /// The fuel that is then charged, and the address of the word with the handler that follows that.
    pub checkpoint: Option<(u32, u64)>,
}

fn address_of<T>(place: &T) -> u64 {
    ptr::from_ref(place).expose_provenance() as u64
}

impl Code {
    /// What baseline code needs to do an instruction, unless that must be left to its handler.
    pub(crate) fn learnt(&self, pc: Pc) -> Option<LearntInstruction> {
        let intercept = self.intercept_at(pc)?;
        let is_counted = intercept.is_only(Reasons::COUNT_RUN) && !intercept.may_repeat.get();
        let is_free = is_counted || !intercept.has(Reasons::ANY);
        (is_free && self.has_learnt(pc)).then(|| LearntInstruction {
            feedback: self.feedback(pc),
            callee: self.entry().add(pc.0 as usize).operands.get().k,
            own_handler: address_of(&intercept.handler),
            counter: self
                .with_counters(|it| address_of(&it.0[pc.0 as usize]))
                .filter(|_| is_counted),
            checkpoint: self.checkpoints.at(pc).map(|it| (it.fuel, address_of(&it.handler))),
        })
    }

    /// Makes `code` the handler of its entries.
    ///
    /// # Safety
    /// It must have been compiled for the function as it is now, with no other code installed.
    pub(crate) unsafe fn install_baseline(&self, code: BaselineCode) {
        for &(pc, address) in &code.entries {
            self.add_intercept(pc, Reasons::BASELINE);
            let handler = ptr::with_exposed_provenance::<()>(address);
            // SAFETY: an entry is a handler, and its code is kept below.
            let handler = unsafe { std::mem::transmute::<*const (), HandlerFn>(handler) };
            self.entry().add(pc.0 as usize).handler.set(handler);
        }
        self.mark_bypassed(&code, true);
        self.baseline.code.replace(Some(Box::new(code)));
        self.baseline.is_installed.set(true);
        self.baseline.is_outdated.set(false);
    }

    /// Stops any baseline code from being entered.
    pub(crate) fn withdraw_baseline(&self) {
        let code = self.baseline.code.borrow();
        if let Some(code) = code.as_ref().filter(|_| self.baseline.is_installed.take()) {
            self.mark_bypassed(code, false);
            code.entries.iter().for_each(|&(pc, _)| self.remove_intercept(pc, Reasons::BASELINE));
        }
    }

    fn mark_bypassed(&self, code: &BaselineCode, is_bypassed: bool) {
        let intercepts = code.instructions.iter().filter_map(|&pc| self.intercept_at(pc));
        intercepts.for_each(|intercept| intercept.is_bypassed.set(is_bypassed));
    }
}
