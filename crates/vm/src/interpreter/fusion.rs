//! Fusion: one handler for two instructions in a row, which saves the jump between them.
//!
//! Any two of the commonest handlers make a pair. The second instruction keeps its own handler too,
//! for whoever jumps to it. The loop dispatcher has no pairs.

use super::code::Operands;
use super::dispatch::{Form, HandlerFn};
#[cfg(tail_dispatch)]
use super::pairs::{FEEDING_A, FEEDING_B, PAIRS, PARTS};

/// Handlers by their first part and then their second. Only the parts that can be first have a row.
pub(super) type Pairs = &'static [&'static [Option<HandlerFn>]];

#[cfg(not(tail_dispatch))]
const PARTS: &[Form] = &[];
#[cfg(not(tail_dispatch))]
const PAIRS: Pairs = &[];
#[cfg(not(tail_dispatch))]
use {PAIRS as FEEDING_A, PAIRS as FEEDING_B};

/// A handler that can be half of a pair, by its place in the list.
#[derive(Clone, Copy)]
pub(super) struct Part(u8);

impl Part {
    pub(super) fn of(form: Form) -> Option<Part> {
        PARTS.iter().position(|part| part.id == form.id).map(|position| Part(position as u8))
    }

    /// The handler for an instruction of this kind whose `c` is `written`, given the one after it.
    pub(super) fn followed_by(self, next: Option<(Part, Operands)>, written: u16) -> HandlerFn {
        let pair = |(second, operands): (Part, Operands)| {
            let choices = [
                (FEEDING_A, operands.a == written),
                (FEEDING_B, operands.b == written),
                (PAIRS, true),
            ];
            let mut fitting = choices.into_iter().filter(|&(_, fits)| fits);
            fitting.find_map(|(pairs, _)| pairs.get(usize::from(self.0))?[usize::from(second.0)])
        };
        next.and_then(pair).unwrap_or(PARTS[usize::from(self.0)].handler)
    }
}
