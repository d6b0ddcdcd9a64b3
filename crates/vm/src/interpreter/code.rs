//! The linked form of a function: for each instruction, a handler and its operands.

use std::cell::Cell;
use std::ops::Deref;
use std::ptr;

use ciranda_bytecode::{Pc, Prototype};

use super::dispatch::{Form, HandlerFn};
use super::fusion::Part;
use super::learn;
use super::toll::{self, Tolls};
use crate::object::Proto;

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
    pub(super) handler: Cell<HandlerFn>,
    pub(super) operands: Cell<Operands>,
}

const _: () = assert!(size_of::<Linked>() <= 24);

/// The place of a linked instruction.
#[derive(Clone, Copy)]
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
    pub(super) fn previous(self) -> Ip {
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
#[derive(Clone, Copy, Default)]
struct History {
    part: Option<Part>,
    misses: u8,
}

/// The linked instructions of one function.
pub(crate) struct Code {
    instructions: Vec<Linked>,
    histories: Vec<Cell<History>>,
    pub(super) tolls: Tolls,
}

impl Code {
    pub(crate) fn new(portable: &Prototype) -> Code {
        let unlearnt = |_| Linked {
            handler: Cell::new(learn::first_run),
            operands: Operands::default().into(),
        };
        Code {
            instructions: portable.code.iter().map(unlearnt).collect(),
            histories: vec![Cell::default(); portable.code.len()],
            tolls: Tolls::of(portable),
        }
    }

    pub(crate) fn bytes_for(portable: &Prototype) -> usize {
        portable.code.len() * (size_of::<Linked>() + size_of::<History>())
    }

    pub(crate) fn entry(&self) -> Ip {
        Ip(self.instructions.as_ptr())
    }

    /// How often the instruction has had to learn again, after `more` further times.
    pub(super) fn count_misses(&self, pc: Pc, more: u8) -> u8 {
        let history = &self.histories[pc.0 as usize];
        history.update(|old| History { misses: old.misses.saturating_add(more), ..old });
        history.get().misses
    }

    /// Gives an instruction its handler. The one before may have the old one built in, so that is
    /// replaced too.
    pub(super) fn install(&self, pc: Pc, form: Form, operands: Operands) {
        let position = pc.0 as usize;
        self.instructions[position].handler.set(form.handler);
        self.instructions[position].operands.set(operands);
        if let Some(toll) = self.tolls.at(pc) {
            // It is never half of a pair, which would get round the toll.
            toll.handler.set(form.handler);
            return self.instructions[position].handler.set(toll::pay);
        }
        self.histories[position].update(|old| History { part: Part::of(form), ..old });

        let part_at = |position: usize| self.histories.get(position)?.get().part;
        for first in position.saturating_sub(1)..=position {
            if let Some(part) = part_at(first) {
                let written = self.instructions[first].operands.get().c;
                let next =
                    part_at(first + 1).map(|it| (it, self.instructions[first + 1].operands.get()));
                self.instructions[first].handler.set(part.followed_by(next, written));
            }
        }
    }
}

impl Proto {
    /// Makes every instruction learn again, because the ids of shapes are about to be reused.
    pub(crate) fn forget_shapes(self) {
        let Some(code) = self.code.get() else { return };
        for (instruction, history) in code.instructions.iter().zip(&code.histories) {
            instruction.handler.set(learn::first_run);
            history.update(|old| History { part: None, ..old });
        }
    }
}
