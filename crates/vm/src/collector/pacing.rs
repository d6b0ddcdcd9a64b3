//! When the collector works, and how much it does at a time.

use super::Phase;
use crate::{Result, Vm};

/// A cycle starts only after the heap has grown by this much, however small it is.
const LEAST_GROWTH: usize = 128 << 10;
/// Work, in slots, for each byte allocated at the default multiplier of 100.
const WORK_PER_BYTE: usize = 4;
/// What calling a finaliser counts as.
const FINALIZER_WORK: usize = 32;
/// A full collection looks for a kill after each so much work.
const WORK_BETWEEN_POLLS: usize = 1 << 16;

/// What `collectgarbage` controls. Values out of range are clamped where they are used.
#[derive(Clone, Copy, Debug)]
pub struct CollectorSettings {
    /// Whether allocation makes it work. It always does at the memory limit.
    pub running: bool,
    /// Only nominal: it makes [`Vm::collect_step`] do a whole cycle.
    pub generational: bool,
    /// A cycle starts when the heap is this percentage of what the last one left.
    pub pause: u32,
    /// The work for each byte allocated, as a percentage of the default.
    pub step_multiplier: u32,
    /// The logarithm of the bytes allocated between two steps.
    pub step_size: u32,
}

impl Default for CollectorSettings {
    fn default() -> Self {
        Self { running: true, generational: false, pause: 200, step_multiplier: 100, step_size: 13 }
    }
}

impl CollectorSettings {
    fn step_bytes(self) -> usize {
        1 << self.step_size.clamp(6, 30)
    }

    fn work_for(self, bytes: usize) -> usize {
        (bytes / 50)
            .saturating_mul(self.step_multiplier.clamp(20, 1000) as usize * WORK_PER_BYTE / 2)
    }
}

impl Vm {
    /// The collector's settings.
    pub fn collector(&mut self) -> &mut CollectorSettings {
        &mut self.heap.collector.settings
    }

    /// Lets the collector take a step, if one is due. [SAFE POINT]
    #[inline(always)]
    pub fn safe_point(&mut self) -> Result<()> {
        #[cfg(feature = "stress")]
        if let Some(outcome) = self.stress_safe_point() {
            return outcome;
        }
        if self.heap.is_collection_due() { self.pay_debt() } else { Ok(()) }
    }

    #[cold]
    fn pay_debt(&mut self) -> Result<()> {
        let settings = self.heap.collector.settings;
        // A step can be long, so the next look at the deadline must not wait for a whole slice.
        self.poll_soon();
        if self.heap.limit().is_some_and(|limit| self.heap.used() >= limit) {
            self.collect_without_finalizers()?;
            return self.run_finalizers(usize::MAX);
        }
        if !settings.running {
            self.heap.allow(LEAST_GROWTH);
            return Ok(());
        }
        self.work(settings.work_for(self.heap.debt() + settings.step_bytes())).map(drop)
    }

    /// Does the work that allocating `kilobytes` would cause, or one small step for 0.
    /// Returns whether that ended a cycle. [SAFE POINT]
    pub fn collect_step(&mut self, kilobytes: usize) -> Result<bool> {
        let settings = self.heap.collector.settings;
        if settings.generational {
            return self.collect().map(|()| true);
        }
        let work =
            settings.work_for(kilobytes.saturating_mul(1024).max(settings.step_bytes() / 16));
        self.charge(work.min(self.heap.used()) / 4);
        self.work(work)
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
        let is_under_way = matches!(self.heap.collector.phase, Phase::Marking | Phase::Sweeping);
        for _ in 0..1 + usize::from(is_under_way) {
            if self.heap.collector.phase == Phase::Finalizing {
                self.heap.collector.phase = Phase::Idle;
            }
            while self.heap.collector.phase != Phase::Finalizing {
                let left = self.mark_and_sweep(WORK_BETWEEN_POLLS, true).unwrap_or(0);
                self.charge((WORK_BETWEEN_POLLS - left) / 4);
                self.check_limits()?;
            }
        }
        self.heap.pages.trim_buffers(true);
        if self.heap.collector.doomed.is_empty() {
            self.end_cycle();
        } else {
            self.heap.allow(self.heap.collector.settings.step_bytes());
        }
        Ok(())
    }

    /// Returns what is left of `budget` once the sweep has ended.
    pub(super) fn mark_and_sweep(&mut self, mut budget: usize, is_thorough: bool) -> Option<usize> {
        if self.heap.collector.phase == Phase::Idle {
            self.begin_marking();
        }
        if self.heap.collector.phase == Phase::Marking {
            budget = self.propagate(budget)?;
            self.finish_marking(is_thorough);
        }
        if self.heap.collector.phase == Phase::Sweeping {
            let left = self.heap.sweep(budget);
            let freed_threads = std::mem::take(&mut self.heap.collector.freed_threads);
            self.lock.as_ref().inspect(|lock| (0..freed_threads).for_each(|_| lock.thread_freed()));
            budget = left?;
            self.heap.collector.phase = Phase::Finalizing;
        }
        Some(budget)
    }

    /// Does about `budget` of work, and returns whether that ended a cycle.
    fn work(&mut self, budget: usize) -> Result<bool> {
        let left = self.mark_and_sweep(budget, false);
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
        let live = heap.used().saturating_sub(heap.collector.doomed_bytes);
        let percent = heap.collector.settings.pause.clamp(100, 1000) as usize - 100;
        let growth =
            (live / 100).saturating_mul(percent).max(LEAST_GROWTH * percent.min(100) / 100);
        // Near the limit, leave the cycle half of the remaining room to run in.
        let room = heap.limit().map_or(usize::MAX, |limit| limit.saturating_sub(heap.used()) / 2);
        heap.allow(growth.min(room.max(LEAST_GROWTH / 4)));
        heap.pages.trim_spare(growth);
        heap.strings.shrink_if_sparse();
        heap.collector.phase = Phase::Idle;
    }
}
