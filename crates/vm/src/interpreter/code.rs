//! The linked form of a function: for each instruction, a handler and its operands.

use std::cell::{Cell, OnceCell};
use std::ops::Deref;
use std::ptr;

use ciranda_bytecode::{Instruction, Pc, Prototype};

use super::baseline::Baseline;
use super::checkpoints::{FuelCheckpoints, charge_and_run};
use super::dispatch::{Form, HandlerFn};
use super::feedback::{Feedback, Target};
use super::fusion::Part;
use super::intercept::{Intercept, Reasons};
use super::learn;
use crate::Counters;
use crate::object::Proto;
use crate::table::{Layout, ShapeId, Shapes};
use crate::tier::Profile;

/// What a handler works on. Each handler says what they mean, within these habits: `a` and `b` are
/// inputs, `c` is a destination or a value to store, and a register is its offset in bytes.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub(super) struct Operands {
    pub(super) a: u16,
    pub(super) b: u16,
    pub(super) c: u16,
    pub(super) d: u16,
    pub(super) k: u64,
}

impl Operands {
    /// Puts in `c` and `d` a jump of so many bytes.
    pub(super) fn jumping(self, bytes: i32) -> Operands {
        Operands { c: bytes as u16, d: (bytes >> 16) as u16, ..self }
    }

    #[inline(always)]
    pub(super) fn jump(self) -> isize {
        (u32::from(self.c) | u32::from(self.d) << 16) as i32 as isize
    }
}

/// One linked instruction.
#[repr(C)]
pub(crate) struct Linked {
    pub(crate) handler: Cell<HandlerFn>,
    pub(super) operands: Cell<Operands>,
}

const _: () = assert!(size_of::<Linked>() <= 24);

/// The place of a linked instruction.
#[derive(Clone, Copy, PartialEq)]
#[repr(transparent)]
pub(crate) struct Ip(*const Linked);

impl Ip {
    /// The entry of a function that is not linked.
    pub(crate) const NOWHERE: Ip = Ip(ptr::null());

    #[inline(always)]
    pub(crate) fn at(address: *mut ()) -> Ip {
        Ip(address.cast())
    }

    #[inline(always)]
    pub(crate) fn address(self) -> *mut () {
        self.0.cast_mut().cast()
    }

    #[inline(always)]
    pub(crate) fn add(self, count: usize) -> Ip {
        Ip(self.0.wrapping_add(count))
    }

    #[inline(always)]
    pub(crate) fn previous(self) -> Ip {
        Ip(self.0.wrapping_sub(1))
    }

    #[inline(always)]
    pub(super) fn offset_bytes(self, bytes: isize) -> Ip {
        Ip(self.0.wrapping_byte_offset(bytes))
    }

    #[inline(always)]
    pub(crate) fn since(self, start: Ip) -> usize {
        (self.0.addr() - start.0.addr()) / size_of::<Linked>()
    }

    /// As [`Ip::since`], with a cheaper division.
    ///
    /// # Safety
    /// Both must be in one function, and `start` must not be the later.
    #[inline(always)]
    pub(super) unsafe fn since_unchecked(self, start: Ip) -> usize {
        // SAFETY: passed on from the caller.
        unsafe { self.0.offset_from_unsigned(start.0) }
    }
}

impl Deref for Ip {
    type Target = Linked;

    #[inline(always)]
    fn deref(&self) -> &Linked {
        // SAFETY: the verifier keeps jumps inside a function and control from running off its end,
        // and a frame keeps its function's code alive.
        unsafe { &*self.0 }
    }
}

/// What an instruction has learnt, beyond what its handler needs.
#[derive(Clone, Copy)]
struct History {
    feedback: Feedback,
    part: Option<Part>,
}

/// The linked instructions of one function.
pub(crate) struct Code {
    instructions: Vec<Linked>,
    histories: Box<[Cell<History>]>,
    pub(super) checkpoints: FuelCheckpoints,
    pub(super) intercepts: OnceCell<Box<[Intercept]>>,
    pub(crate) baseline: Baseline,
    pub(crate) profile: OnceCell<Box<Profile>>,
    /// Grows with each slice of fuel that ends in it or in its callees, until it is compiled.
    pub(crate) warmth: Cell<u16>,
    /// It has one for each instruction.
    pub(super) counters: Cell<Option<Counters>>,
}

impl Code {
    pub(crate) fn new(portable: &Prototype) -> Code {
        let is_main = portable.line_defined == 0;
        let first = if is_main { learn::FIRST_PASS.handler } else { learn::first_run };
        let unlearnt =
            |_| Linked { handler: Cell::new(first), operands: Operands::default().into() };
        let history = Cell::new(History { feedback: Feedback::NONE, part: None });
        let code = Code {
            instructions: portable.code.iter().map(unlearnt).collect(),
            histories: vec![history; portable.code.len()].into(),
            checkpoints: FuelCheckpoints::of(portable),
            intercepts: OnceCell::new(),
            baseline: Baseline::default(),
            profile: OnceCell::new(),
            warmth: 0.into(),
            counters: Cell::new(None),
        };
        for checkpoint in &code.checkpoints.0 {
            code.instructions[checkpoint.pc.0 as usize].handler.set(charge_and_run);
        }
        code
    }

    pub(crate) fn bytes_for(portable: &Prototype) -> usize {
        portable.code.len() * (size_of::<Linked>() + size_of::<History>())
    }

    pub(crate) fn entry(&self) -> Ip {
        Ip(self.instructions.as_ptr())
    }

    pub(super) fn len(&self) -> usize {
        self.instructions.len()
    }

    pub(crate) fn feedback(&self, pc: Pc) -> Feedback {
        self.histories[pc.0 as usize].get().feedback
    }

    /// Whether an instruction has run, and has settled on a handler.
    pub(crate) fn has_learnt(&self, pc: Pc) -> bool {
        learn::is_settled(self.learnt_handler(pc).get())
    }

    /// The fuel that is charged before an instruction.
    pub(crate) fn checkpoint_fuel(&self, pc: Pc) -> u32 {
        self.checkpoints.at(pc).map_or(0, |checkpoint| checkpoint.fuel)
    }

    /// The layout that a constructor has settled on for its tables, if they fit one block.
    pub(crate) fn table_layout(&self, pc: Pc) -> Option<Layout> {
        let Target::Layout(shape, fields, items) = self.feedback(pc).target else { return None };
        Some(Layout { shape, fields, items })
    }

    /// Where the handler that an instruction has learnt is kept.
    pub(super) fn learnt_handler(&self, pc: Pc) -> &Cell<HandlerFn> {
        match (self.checkpoints.at(pc), self.intercept_at(pc)) {
            (Some(checkpoint), _) => &checkpoint.handler,
            (_, Some(intercept)) if intercept.has(Reasons::ANY) => &intercept.handler,
            _ => &self.instructions[pc.0 as usize].handler,
        }
    }

    /// Gives an instruction the handler that was chosen for `feedback`.
    pub(super) fn install(&self, pc: Pc, feedback: Feedback, form: Form, operands: Operands) {
        // A pair would get round a checkpoint.
        let part = Part::of(form).filter(|_| self.checkpoints.at(pc).is_none());
        self.histories[pc.0 as usize].set(History { feedback, part });
        self.instructions[pc.0 as usize].operands.set(operands);
        self.learnt_handler(pc).set(form.handler);
        self.fuse(pc);
    }

    fn forget(&self, pc: Pc) {
        let feedback = Feedback { misses: self.feedback(pc).misses, ..Feedback::NONE };
        self.histories[pc.0 as usize].set(History { feedback, part: None });
        self.learnt_handler(pc).set(learn::first_run);
        self.fuse(pc);
    }

    /// Chooses again the pairs that an instruction is the first or the second half of.
    pub(super) fn fuse(&self, pc: Pc) {
        let part_at = |position: u32| self.histories.get(position as usize)?.get().part;
        let operands_at = |position: u32| self.instructions[position as usize].operands.get();
        for first in pc.0.saturating_sub(1)..=pc.0 {
            let Some(part) = part_at(first) else { continue };
            let is_intercepted =
                self.intercept_at(Pc(first + 1)).is_some_and(|it| it.has(Reasons::ANY));
            let next = part_at(first + 1).filter(|_| !is_intercepted);
            let next = next.map(|second| (second, operands_at(first + 1)));
            self.learnt_handler(Pc(first)).set(part.followed_by(next, operands_at(first).c));
        }
    }
}

impl Proto {
    /// The linked form of a function that has been called.
    #[inline(always)]
    pub(crate) fn linked(&self) -> &Code {
        self.code.get().expect("running code is linked")
    }

    /// Makes every instruction learn again.
    pub(crate) fn forget_handlers(self) {
        self.linked().withdraw_baseline();
        (0..self.linked().len() as u32).for_each(|position| self.linked().forget(Pc(position)));
    }

    /// Makes the instructions that know a freed shape learn again, before its id is reused.
    pub(crate) fn forget_freed_shapes(self, shapes: &Shapes) {
        let code = self.linked();
        for (pc, instruction) in (0..).map(Pc).zip(&self.portable.code) {
            let known = match (instruction, code.feedback(pc).target) {
                (Instruction::NewTable { .. }, _) => {
                    ShapeId(code.instructions[pc.0 as usize].operands.get().d)
                }
                // A shape outlives those that extend it.
                (_, Target::Shaped(shape, _) | Target::NewField(_, shape)) => shape,
                _ => continue,
            };
            if shapes.is_freed(known) {
                code.forget(pc);
            }
        }
        self.forget_freed_cases(shapes);
    }
}
