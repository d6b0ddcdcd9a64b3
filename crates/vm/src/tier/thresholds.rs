//! How much code must run before it is warm, and before it is hot.

use ciranda_bytecode::Pc;

use super::profile::EntryPoint;
use crate::Vm;
use crate::object::Proto;

/// The passes after which an entry point is compiled again, with new samples.
const PASSES_AGAIN: u32 = 150;
/// The passes after which a loop is compiled, in a VM that has compiled nothing yet.
const LEAST_PASSES: usize = 700;
/// Further passes for each instruction that has been compiled. A small program gains from compiling
/// early, but a large one has many functions that would never repay it.
const PASSES_PER_COMPILED_INSTRUCTION: usize = 3;
const MOST_PASSES: usize = 6_000;
/// A function waits so many times as long as a loop, in which it may yet be inlined.
const FUNCTION_DELAY: u32 = 2;

/// What a slice of fuel adds to the warmth of the running function, of its caller, and of the next.
pub(super) const WARMTH_BY_DEPTH: [u16; 3] = [4, 3, 2];
/// So many calls or resumes from compiled code add one to it.
pub(super) const CROSSINGS_PER_WARMTH: u16 = 1_000;
/// Counting passes takes time, so it starts later for each so many instructions that are compiled.
const COMPILED_PER_WARMTH: usize = 300;
const MOST_WARMTH_FOR_CODE: usize = 10;
/// A program that has run twice as much code as this spreads its time thin. There, a function must be
/// warm enough to show that it will repay its compiling, which costs more for a long one.
const MOST_FUNCTIONS_OF_SMALL_PROGRAM: usize = 50;
const MOST_INSTRUCTIONS_OF_SMALL_PROGRAM: usize = 2_000;
const WARMTH_IN_LARGE_PROGRAM: usize = 12;
const INSTRUCTIONS_PER_WARMTH: usize = 2;
/// Where many functions are hot, a unit would mostly call baseline code or be called by it, which
/// loses more than it gains. So the warmth grows with the cube of their number, between these two.
const FEW_HOT_FUNCTIONS: usize = 20;
const MOST_HOT_FUNCTIONS: usize = 100;
/// A function that compiled code calls needs less, since each of those calls is slow until then.
const HASTE_OF_CALLED: usize = 4;
const LONGEST_COUNTED: usize = 700;
const MOST_PASSES_IN_LARGE_PROGRAM: usize = 1_500;

impl Vm {
    /// How far the program is from small toward large, as a percentage.
    #[inline]
    pub(super) fn largeness(&self) -> usize {
        let beyond =
            |count: usize, small: usize| 100 * count.saturating_sub(small).min(small) / small;
        let by_functions = beyond(self.linked.len(), MOST_FUNCTIONS_OF_SMALL_PROGRAM);
        let by_size = beyond(self.tier.program_size, MOST_INSTRUCTIONS_OF_SMALL_PROGRAM);
        if self.tier.is_eager() { 0 } else { by_functions.max(by_size) }
    }

    #[inline]
    pub(super) fn is_large_program(&self) -> bool {
        self.largeness() == 100
    }

    /// The warmth at which a function gets a profile, if it has not needed one sooner.
    pub(super) fn warmth_for_profile(&self, function: Proto) -> usize {
        let for_code = (self.tier.compiled_size / COMPILED_PER_WARMTH).min(MOST_WARMTH_FOR_CODE);
        for_code.max(self.warmth_for_counting(function))
    }

    /// The warmth at which the passes through its entry points are counted.
    pub(super) fn warmth_for_counting(&self, function: Proto) -> usize {
        let length = function.portable.code.len().min(LONGEST_COUNTED);
        let warmth = WARMTH_IN_LARGE_PROGRAM + length / INSTRUCTIONS_PER_WARMTH;
        let is_called = function
            .linked()
            .profile
            .get()
            .is_some_and(|it| it.entries[0].is_called_natively.get());
        let hot = self.heap.units.baseline_count().clamp(FEW_HOT_FUNCTIONS, MOST_HOT_FUNCTIONS);
        let warmth = warmth * hot.pow(3) / FEW_HOT_FUNCTIONS.pow(3);
        let haste = if is_called { HASTE_OF_CALLED } else { 1 };
        (warmth * self.largeness() / 100 / haste).min(u16::MAX.into())
    }

    #[inline]
    pub(super) fn passes_for(&self, entry: &EntryPoint) -> u32 {
        if self.tier.is_eager() {
            return 2;
        }
        let passes = LEAST_PASSES + self.tier.compiled_size * PASSES_PER_COMPILED_INSTRUCTION;
        let most = if self.is_large_program() { MOST_PASSES_IN_LARGE_PROGRAM } else { MOST_PASSES };
        let passes = passes.min(most) as u32;
        match entry.pc {
            // It has been hot before, and needs only new samples.
            _ if entry.attempts.get() > 0 => PASSES_AGAIN,
            Pc(0) if !entry.is_called_natively.get() => FUNCTION_DELAY * passes,
            _ => passes,
        }
    }
}
