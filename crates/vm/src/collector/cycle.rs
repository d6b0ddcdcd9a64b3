//! The phases of a cycle, and the ways to drive them: allocation, steps and full collections.

use super::Phase;
use crate::{Result, Vm};

/// What calling a finaliser counts as.
const FINALIZER_WORK: usize = 32;
/// What giving a page back to the system counts as.
const TRIM_WORK: usize = 256;
/// A full collection looks for a kill after each so much work.
const WORK_BETWEEN_POLLS: usize = 1 << 16;
/// The work of [`Vm::collect_briefly`].
const BRIEF_WORK: usize = 2 << 10;
/// While the collector is stopped, it looks at the limit after so many bytes.
const BYTES_WHILE_STOPPED: usize = 128 << 10;

impl Vm {
    /// Lets the collector take a step, if one is due. [SAFE POINT]
    #[inline(always)]
    pub fn safe_point(&mut self) -> Result<()> {
        self.check_rooting();
        #[cfg(feature = "stress")]
        if let Some(outcome) = self.stress_safe_point() {
            return outcome;
        }
        if self.heap.is_collection_due() { self.pay_debt() } else { Ok(()) }
    }

    /// In a debug build, makes sure that using a value which is not rooted now will fail.
    #[inline(always)]
    pub(crate) fn check_rooting(&mut self) {
        #[cfg(debug_assertions)]
        if self.heap.collector.rooting.has_held() {
            self.condemn_unrooted();
        }
    }

    #[cold]
    fn pay_debt(&mut self) -> Result<()> {
        self.heap.return_reserve();
        self.sample_allocations();
        if !self.heap.is_collection_due() {
            return Ok(());
        }
        // A step can be long, so the next look at the deadline must not wait for a whole slice.
        self.poll_soon();
        if self.heap.limit().is_some_and(|limit| self.heap.used() >= limit) {
            self.collect_without_finalizers()?;
            return self.run_finalizers(usize::MAX);
        }
        if !self.heap.collector.settings.running {
            self.heap.allow(BYTES_WHILE_STOPPED);
            return Ok(());
        }
        let budget = self.heap.work_due();
        self.work(budget).map(drop)
    }

    /// Does the work that allocating `kilobytes` would cause, or one basic step for 0. In
    /// generational mode that is a whole minor cycle, or a part of a major one.
    /// Returns whether it ended a cycle. [SAFE POINT]
    pub fn collect_step(&mut self, kilobytes: usize) -> Result<bool> {
        let (settings, bytes) = (self.heap.collector.settings, kilobytes.saturating_mul(1024));
        let mut work = settings.work_for(bytes.max(settings.step_bytes() / 4));
        if settings.generational {
            self.begin_if_idle(bytes.max(1));
            let is_major = self.heap.collector.is_major;
            work = if is_major { work.max(4 * settings.step_work()) } else { usize::MAX };
        }
        self.work_for_fuel(work)
    }

    /// Does some tens of microseconds of work, in either mode, and returns whether that ended a
    /// cycle. [SAFE POINT]
    pub fn collect_briefly(&mut self) -> Result<bool> {
        self.begin_if_idle(1);
        self.work_for_fuel(BRIEF_WORK)
    }

    fn work_for_fuel(&mut self, budget: usize) -> Result<bool> {
        let left = self.mark_and_sweep(budget, false);
        self.charge((budget - left.unwrap_or(0)) / 4);
        self.finalize(left)
    }

    /// Frees everything that is unreachable, and runs the finalisers. [SAFE POINT]
    pub fn collect(&mut self) -> Result<()> {
        self.collect_without_finalizers()?;
        self.run_finalizers(usize::MAX)?;
        // Otherwise the next step would only end this cycle, and report that it had done one.
        if self.heap.collector.phase == Phase::Finalizing && self.heap.collector.doomed.is_empty() {
            self.end_cycle();
        }
        Ok(())
    }

    /// Makes sure that garbage does not stand in the way of allocating `bytes`, or fails if they
    /// will not fit. It runs no Lua code. [SAFE POINT]
    #[inline]
    pub fn make_room(&mut self, bytes: usize) -> Result<()> {
        self.check_rooting();
        #[cfg(feature = "stress")]
        self.stress_without_finalizers();
        if self.heap.check_room(bytes).is_ok() {
            return Ok(());
        }
        self.collect_without_finalizers()?;
        self.heap.check_room(bytes)
    }

    /// A full collection that runs no Lua code. [SAFE POINT]
    #[cold]
    pub fn collect_without_finalizers(&mut self) -> Result<()> {
        // What a cycle under way has marked may have died since.
        self.finish_sweeping()?;
        self.begin_marking(true, 0);
        self.finish_sweeping()?;
        if self.heap.collector.doomed.is_empty() {
            self.end_cycle();
        } else {
            self.heap.allow(self.heap.collector.settings.step_bytes());
        }
        Ok(())
    }

    fn finish_sweeping(&mut self) -> Result<()> {
        while matches!(self.heap.collector.phase, Phase::Marking | Phase::Sweeping) {
            let left = self.mark_and_sweep(WORK_BETWEEN_POLLS, true).unwrap_or(0);
            self.charge((WORK_BETWEEN_POLLS - left) / 4);
            self.check_limits()?;
        }
        Ok(())
    }

    /// Starts the kind of cycle that would be due if `imagined` more bytes had been allocated.
    fn begin_if_idle(&mut self, imagined: usize) {
        if self.heap.collector.phase == Phase::Idle {
            self.begin_marking(self.heap.is_major_due(imagined), imagined);
        }
    }

    /// Returns what is left of `budget` once the sweep has ended. A thorough cycle also frees
    /// shapes and pages that might be of use again soon.
    pub(super) fn mark_and_sweep(&mut self, budget: usize, is_thorough: bool) -> Option<usize> {
        self.as_collector(|vm| vm.advance_cycle(budget, is_thorough))
    }

    fn advance_cycle(&mut self, mut budget: usize, is_thorough: bool) -> Option<usize> {
        self.begin_if_idle(0);
        if self.heap.collector.phase == Phase::Marking {
            budget = self.propagate(budget)?;
            budget = self.try_to_finish_marking(budget, is_thorough)?;
        }
        if self.heap.collector.phase == Phase::Sweeping {
            let before = self.heap.used();
            let left = self.heap.sweep(budget);
            self.heap.collector.pacer.freed += before - self.heap.used();
            let freed_threads = std::mem::take(&mut self.heap.collector.freed_threads);
            self.lock.as_ref().inspect(|lock| (0..freed_threads).for_each(|_| lock.thread_freed()));
            budget = left?;
            let kept = self.heap.idle_bytes_to_keep(is_thorough);
            let trimmed = self.heap.pool.trim(kept, budget / TRIM_WORK + 1);
            budget = budget.checked_sub(trimmed * TRIM_WORK)?;
            self.heap.note_sweep_ended();
            self.heap.collector.phase = Phase::Finalizing;
        }
        Some(budget)
    }

    /// Does about `budget` of work, and returns whether that ended a cycle.
    fn work(&mut self, budget: usize) -> Result<bool> {
        let left = self.mark_and_sweep(budget, false);
        self.finalize(left)
    }

    /// Spends on finalisers what a step has `left` after sweeping, and ends the step.
    fn finalize(&mut self, left: Option<usize>) -> Result<bool> {
        self.heap.allow(self.heap.collector.settings.step_bytes());
        let Some(left) = left else { return Ok(false) };
        let due = self.heap.collector.doomed.len();
        self.run_finalizers(1 + left / FINALIZER_WORK)?;
        // Finalisers that cannot run here must not hold the next cycle up.
        let collector = &self.heap.collector;
        let has_ended = collector.doomed.is_empty() || collector.doomed.len() == due;
        if has_ended && collector.phase == Phase::Finalizing {
            self.end_cycle();
        }
        Ok(has_ended)
    }

    fn end_cycle(&mut self) {
        let heap = &mut self.heap;
        heap.allow(heap.bytes_until_next_cycle());
        if heap.collector.is_major {
            heap.strings.shrink_if_sparse();
        }
        heap.collector.phase = Phase::Idle;
    }
}
