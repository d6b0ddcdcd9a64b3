//! How much work the tier may put into code that is not compiled yet.
//!
//! Counting, sampling and compiling repay themselves only if the code then runs on, and runs faster.
//! So beyond a first allowance, they get about one percent of the work that is interpreted, and a part of
//! what compiled code has saved. The unit is about a microsecond, estimated from the size of the code.

use super::profile::EntryPoint;
use crate::Vm;
use crate::object::Proto;

/// A small program gains much from compiling early.
const MOST_ALLOWANCE: usize = 20_000;
const LEAST_ALLOWANCE: usize = 1_000;
/// An interpreted slice of fuel is over sooner in a short function, and earns less.
const INSTRUCTIONS_PER_EARNING: usize = 5;
const MOST_EARNED_BY_INTERPRETING: usize = 10;
const EARNED_BY_COMPILED_SLICE: usize = 50;
/// About what the crossings for one unit of warmth have cost, which compiling would save.
const EARNED_BY_CROSSINGS: usize = 100;

const COST_OF_COUNTING: usize = 100;
const COST_OF_SAMPLING_INSTRUCTION: usize = 3;
const COST_OF_UNIT: usize = 100;
/// For each instruction of a unit: once for lowering it, and once for each pass that translates it.
const COST_OF_PASS: usize = 2;
const USUAL_PASSES: usize = 3;

/// The work that has been earned, and what has been spent.
#[derive(Default)]
pub(super) struct Budget {
    earned: usize,
    spent: usize,
}

fn cost_of_unit(size: usize, passes: usize) -> usize {
    COST_OF_UNIT + size * (1 + passes) * COST_OF_PASS
}

impl Budget {
    pub(super) fn earn_by_interpreting(&mut self, function: Proto) {
        let earning = function.portable.code.len().div_ceil(INSTRUCTIONS_PER_EARNING);
        self.earned = self.earned.saturating_add(earning.min(MOST_EARNED_BY_INTERPRETING));
    }

    pub(super) fn earn_by_compiled_code(&mut self) {
        self.earned = self.earned.saturating_add(EARNED_BY_COMPILED_SLICE);
    }

    pub(super) fn earn_by_crossings(&mut self) {
        self.earned = self.earned.saturating_add(EARNED_BY_CROSSINGS);
    }

    pub(super) fn spend_on_counting(&mut self) {
        self.spend(COST_OF_COUNTING);
    }

    pub(super) fn spend_on_sampling(&mut self, instructions: usize) {
        self.spend(instructions * COST_OF_SAMPLING_INSTRUCTION);
    }

    pub(super) fn spend_on_compiling(&mut self, instructions: usize, passes: usize) {
        self.spend(cost_of_unit(instructions, passes));
    }

    fn spend(&mut self, cost: usize) {
        self.spent = self.spent.saturating_add(cost);
    }
}

impl Vm {
    fn can_afford(&self, cost: usize) -> bool {
        let allowance =
            MOST_ALLOWANCE - (MOST_ALLOWANCE - LEAST_ALLOWANCE) * self.largeness() / 100;
        let Budget { earned, spent } = self.tier.budget;
        self.tier.is_eager() || spent.saturating_add(cost) <= earned.saturating_add(allowance)
    }

    pub(super) fn can_afford_counting(&self) -> bool {
        self.can_afford(COST_OF_COUNTING)
    }

    pub(super) fn can_afford_compiling(&self, function: Proto, entry: &EntryPoint) -> bool {
        let is_sampled = function.linked().profile.get().is_some_and(|it| it.has_begun.get());
        let unsampled = if is_sampled { 0 } else { function.portable.code.len() };
        let cost = cost_of_unit(entry.length(), USUAL_PASSES);
        // Code that is half compiled is slower than either, so a small program is finished.
        entry.is_called_natively.get() && !self.is_large_program()
            || self.can_afford(cost + unsampled * COST_OF_SAMPLING_INSTRUCTION)
    }
}
