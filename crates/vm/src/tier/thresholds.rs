//! How much code must run before it is warm, and before it is hot.

use ciranda_bytecode::Pc;

use super::profile::EntryPoint;
use crate::Vm;

/// The passes after which an entry point is compiled again, with new samples.
pub(super) const PASSES_AGAIN: u16 = 150;
/// The passes after which a loop is compiled, in a VM that has compiled nothing yet.
const LEAST_PASSES: usize = 700;
/// Further passes for each instruction that has been compiled. A small program gains from compiling
/// early, but a large one has many functions that would never repay it.
const PASSES_PER_COMPILED_INSTRUCTION: usize = 3;
const MOST_PASSES: usize = 6_000;
/// Likewise, a function is warmed one slice later for each so many, since counting passes takes time.
const COMPILED_PER_SLICE: usize = 1_000;
const MOST_SLICES: usize = 3;
/// A function waits so many times as long as a loop, in which it may yet be inlined.
const FUNCTION_DELAY: u32 = 2;
/// A program that has run more functions than this spreads its time thin, and compiled code that
/// calls the interpreter gains little. Each further function makes all of them wait longer.
const MOST_FUNCTIONS_OF_SMALL_PROGRAM: usize = 50;
const PASSES_PER_FURTHER_FUNCTION: usize = 100;
const MOST_FURTHER_PASSES: usize = 20_000;
const FURTHER_FUNCTIONS_PER_SLICE: usize = 4;
const MOST_FURTHER_SLICES: usize = 40;
/// There, a long function costs more to compile, and a pass runs less of it. So it waits longer still.
const MOST_PASSES_PER_INSTRUCTION: usize = 100;
const LONGEST_COUNTED: usize = 700;

impl Vm {
    /// By how many functions the program is more than small.
    #[inline]
    pub(super) fn further_functions(&self) -> usize {
        if self.tier.is_eager {
            0
        } else {
            self.linked.len().saturating_sub(MOST_FUNCTIONS_OF_SMALL_PROGRAM)
        }
    }

    pub(super) fn slices_to_warm(&self) -> usize {
        let for_code = (self.tier.compiled_size / COMPILED_PER_SLICE).min(MOST_SLICES);
        for_code
            .max((self.further_functions() / FURTHER_FUNCTIONS_PER_SLICE).min(MOST_FURTHER_SLICES))
    }

    #[inline]
    pub(super) fn passes_for(&self, entry: &EntryPoint) -> u32 {
        if self.tier.is_eager {
            return 2;
        }
        let passes = LEAST_PASSES + self.tier.compiled_size * PASSES_PER_COMPILED_INSTRUCTION;
        let further = self.further_passes(entry);
        let passes = passes.min(MOST_PASSES) as u32 + further;
        match entry.pc {
            // It has been hot before, and needs only new samples.
            _ if entry.attempts.get() > 0 => u32::from(PASSES_AGAIN) + further / 2,
            Pc(0) if !entry.is_called_natively.get() => FUNCTION_DELAY * passes,
            _ => passes,
        }
    }

    /// How much longer an entry point waits in a program that is not small.
    #[inline]
    fn further_passes(&self, entry: &EntryPoint) -> u32 {
        let (functions, length) =
            (self.further_functions(), entry.extent.end() - entry.extent.start());
        let per_instruction = (5 * functions).min(MOST_PASSES_PER_INSTRUCTION);
        let passes = (functions * PASSES_PER_FURTHER_FUNCTION).min(MOST_FURTHER_PASSES)
            + (length as usize).min(LONGEST_COUNTED) * per_instruction;
        // Each call from compiled code is slow until then.
        passes as u32 / if entry.is_called_natively.get() { 4 } else { 1 }
    }
}
