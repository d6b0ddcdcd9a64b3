//! When a cycle starts, which kind it is, and how much work a step does.

use crate::Vm;
use crate::heap::Heap;

/// A major cycle starts only after the heap has grown by this much, however small it is.
const LEAST_GROWTH: usize = 128 << 10;
/// The bytes between two minor cycles while few objects survive them, at the default multiplier.
/// They fit a processor's cache.
const LEAST_NURSERY: usize = 256 << 10;
const DEFAULT_MINOR_MULTIPLIER: u32 = 20;
/// The nursery has this many bytes for each slot of the stacks that a minor cycle scans again.
const NURSERY_PER_STACK_SLOT: usize = 16;
/// A major cycle comes at the latest when this many times the heap's size has been allocated, so
/// that an old object which dies is finalised even if the heap never grows.
const MOST_TURNOVER: usize = 64;
/// For that count, a step that a script asks for is as much as allocating this.
const BYTES_PER_ASKED_STEP: usize = 32 << 10;
/// A smaller heap stays in the processor's caches, where major cycles are quick and can come sooner.
const CACHED_HEAP: usize = 4 << 20;

/// What `collectgarbage` controls. Values out of range are clamped where they are used.
#[derive(Clone, Copy, Debug)]
pub struct CollectorSettings {
    /// Whether allocation makes it work. It always does at the memory limit.
    pub running: bool,
    /// Whether there are minor cycles between the major ones.
    pub generational: bool,
    /// In generational mode, a minor cycle starts at the latest when the heap has grown by this
    /// percentage of what the last major one left.
    pub minor_multiplier: u32,
    /// In generational mode, a major cycle starts at the latest when the old objects have grown by
    /// this percentage.
    pub major_multiplier: u32,
    /// In incremental mode, a cycle starts when the heap is this percentage of what the last left.
    pub pause: u32,
    /// The work for each byte allocated during a cycle, as a percentage of the default.
    pub step_multiplier: u32,
    /// The logarithm of the bytes allocated between two steps.
    pub step_size: u32,
}

impl Default for CollectorSettings {
    fn default() -> Self {
        Self {
            running: true,
            generational: true,
            minor_multiplier: DEFAULT_MINOR_MULTIPLIER,
            major_multiplier: 100,
            pause: 200,
            step_multiplier: 100,
            step_size: 13,
        }
    }
}

impl CollectorSettings {
    pub(super) fn step_bytes(self) -> usize {
        1 << self.step_size.clamp(6, 30)
    }

    /// By default, a slot is marked for each byte.
    pub(super) fn work_for(self, bytes: usize) -> usize {
        (bytes / 4).saturating_mul(self.step_multiplier.clamp(40, 1000) as usize) / 25
    }

    pub(super) fn step_work(self) -> usize {
        self.work_for(self.step_bytes())
    }

    fn minor_percent(self) -> usize {
        self.minor_multiplier.clamp(1, 100) as usize
    }

    fn least_nursery(self) -> usize {
        LEAST_NURSERY / DEFAULT_MINOR_MULTIPLIER as usize * self.minor_percent()
    }

    /// The percentage by which the heap grows between two major cycles.
    fn major_percent(self) -> usize {
        match self.generational {
            true => self.major_multiplier.clamp(1, 1000) as usize,
            false => self.pause.clamp(100, 1000) as usize - 100,
        }
    }
}

/// What past cycles have shown. All sizes are in bytes.
#[derive(Default)]
pub(super) struct Pacer {
    /// What the last major cycle left.
    base: usize,
    /// The part of that which was outside the pages.
    unpaged_base: usize,
    /// What the last cycle of either kind left.
    survived: usize,
    /// What has been allocated since the last major cycle, up to the start of the last minor one.
    allocated: usize,
    /// What was young when this cycle began.
    young: usize,
    /// How much of that the last minor cycle kept.
    survival_percent: usize,
    /// What this cycle has freed.
    pub(super) freed: usize,
    /// The slots of stacks that this cycle has scanned again.
    pub(super) stack_slots: usize,
    /// What may be allocated between two minor cycles.
    nursery: usize,
    /// What large allocations have made due, and later steps are to make up for.
    arrears: usize,
    /// The most that the heap has occupied lately.
    recent_peak: usize,
}

impl Vm {
    /// The collector's settings.
    pub fn collector(&mut self) -> &mut CollectorSettings {
        &mut self.heap.collector.settings
    }

    /// The bytes that the heap has from the system: those in use, the gaps between them, and the
    /// free pages that it keeps at hand.
    pub fn memory_held(&self) -> usize {
        self.heap.held()
    }
}

impl Heap {
    /// The work of a step that allocation has made due.
    pub(super) fn work_due(&mut self) -> usize {
        let (settings, used, debt) = (self.collector.settings, self.used(), self.debt());
        // One large allocation is paid for over many steps, unless it is much of the heap.
        let arrears = self.collector.pacer.arrears.saturating_add(debt);
        let paid = arrears.min(2 * settings.step_bytes()).max(arrears.saturating_sub(used / 8));
        self.collector.pacer.arrears = arrears - paid;
        settings.work_for(settings.step_bytes().saturating_add(paid))
    }

    /// Brings the next cycles nearer, as if so many bytes of garbage had been allocated.
    pub(crate) fn imagine_garbage(&mut self, bytes: usize) {
        self.collector.hasten(bytes);
        self.collector.pacer.allocated = self.collector.pacer.allocated.saturating_add(bytes);
    }

    /// How much the heap may grow from `live` bytes before a major cycle.
    fn major_growth(&self, live: usize) -> usize {
        let percent = self.collector.settings.major_percent();
        let growth =
            (live / 100).saturating_mul(percent).max(LEAST_GROWTH * percent.min(100) / 100);
        self.within_limit(growth, live)
    }

    /// Near the limit, leaves a cycle half of the remaining room to run in.
    fn within_limit(&self, growth: usize, from: usize) -> usize {
        let room = self.limit().map_or(usize::MAX, |limit| limit.saturating_sub(from) / 2);
        growth.min(room.max(LEAST_GROWTH / 4))
    }

    /// Whether the next cycle must be a major one, if `imagined` more bytes had survived.
    pub(super) fn is_major_due(&self, imagined: usize) -> bool {
        let (collector, pacer) = (&self.collector, &self.collector.pacer);
        if !collector.settings.generational || !collector.tracks_young {
            return true;
        }
        // A minor cycle would be wasted on young objects that are likely to survive it, as what
        // large allocations have added beyond the nursery is.
        let young = self.used().saturating_sub(pacer.survived);
        let surviving = (young / 100 * pacer.survival_percent)
            .max(young.saturating_sub(2 * self.nursery()))
            .saturating_add(imagined);
        surviving >= self.room_for_old()
            || self.turnover() >= MOST_TURNOVER * collector.settings.major_percent().div_ceil(100)
    }

    /// How many times its own size the heap has allocated since the last major cycle.
    fn turnover(&self) -> usize {
        self.collector.pacer.allocated / self.collector.pacer.base.max(LEAST_NURSERY)
    }

    /// How many more bytes may grow old before a major cycle. The more has been allocated, the less
    /// one adds to the cost of that, and the less old garbage it takes to be worth it.
    fn room_for_old(&self) -> usize {
        let pacer = &self.collector.pacer;
        let (most, turnover) = (self.major_growth(pacer.base), self.turnover());
        let growth = match pacer.base {
            ..CACHED_HEAP => most / (2 * turnover + 3) * 2,
            _ => most / (turnover / 2).max(1),
        };
        // Large blocks count twice. A few dead ones are much memory, and no work to sweep.
        let large = self.unpaged_bytes().saturating_sub(pacer.unpaged_base);
        growth.saturating_sub(pacer.survived.saturating_sub(pacer.base) + large)
    }

    pub(super) fn note_cycle_began(&mut self, imagined: usize) {
        let (used, occupied) = (self.used(), self.occupied());
        let pacer = &mut self.collector.pacer;
        pacer.young = used.saturating_sub(pacer.survived);
        let asked = if imagined > 0 { imagined.max(BYTES_PER_ASKED_STEP) } else { 0 };
        pacer.allocated = pacer.allocated.saturating_add(pacer.young.max(asked));
        (pacer.freed, pacer.stack_slots) = (0, 0);
        if self.collector.is_major {
            pacer.recent_peak -= pacer.recent_peak / 8;
        }
        pacer.recent_peak = pacer.recent_peak.max(occupied);
    }

    pub(super) fn note_sweep_ended(&mut self) {
        let (used, unpaged, collector) = (self.used(), self.unpaged_bytes(), &mut self.collector);
        let pacer = &mut collector.pacer;
        (pacer.survived, pacer.arrears) = (used, 0);
        if collector.is_major {
            (pacer.base, pacer.allocated) = (used.saturating_sub(collector.doomed_bytes), 0);
            pacer.unpaged_base = unpaged;
            // So that a minor cycle is tried again, and shows whether that has changed.
            pacer.survival_percent /= 2;
            return;
        }
        // A larger nursery gives objects more time to die, and a smaller one stays in the cache.
        let promoted = pacer.young.saturating_sub(pacer.freed);
        pacer.survival_percent = (promoted / (pacer.young / 100).max(1)).min(100);
        let wanted = match pacer.nursery {
            nursery if promoted > nursery / 8 => 2 * nursery,
            nursery if promoted < nursery / 32 => nursery - nursery / 4,
            nursery => nursery,
        };
        let most = pacer.base / 100 * collector.settings.minor_percent();
        let for_stacks = (pacer.stack_slots * NURSERY_PER_STACK_SLOT).min(used / 2);
        pacer.nursery = wanted.min(most).max(for_stacks).max(collector.settings.least_nursery());
    }

    fn nursery(&self) -> usize {
        self.collector.pacer.nursery.max(self.collector.settings.least_nursery())
    }

    pub(super) fn bytes_until_next_cycle(&self) -> usize {
        let growth = match self.collector.settings.generational {
            true => {
                let percent = self.collector.pacer.survival_percent.max(1);
                let until_major = self.room_for_old().saturating_mul(100) / percent;
                self.nursery().min(until_major.max(self.collector.settings.least_nursery()))
            }
            false => self.major_growth(self.used().saturating_sub(self.collector.doomed_bytes)),
        };
        self.within_limit(growth, self.used())
    }

    /// How many bytes of free pages stay resident after a sweep. A heap that swings between two
    /// sizes keeps them, since the system is slow to take pages and give them again.
    pub(super) fn idle_bytes_to_keep(&mut self, is_thorough: bool) -> usize {
        if is_thorough {
            let growth = if self.limit().is_some() { 0 } else { self.major_growth(self.used()) };
            let peak = self.occupied().saturating_add(growth);
            self.collector.pacer.recent_peak = self.collector.pacer.recent_peak.min(peak);
        }
        let swing = self.collector.pacer.recent_peak.saturating_sub(self.occupied());
        self.within_limit(swing.max(LEAST_NURSERY), self.used())
    }
}
