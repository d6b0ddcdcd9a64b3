//! The `stress` feature: makes rare events happen all the time, so that tests meet them.
//!
//! A stress build also fills freed blocks with junk, and checks the [`super::invariants`].

use std::cell::Cell;

use super::Phase;
use crate::limits::MAX_STACK_SLOTS;
use crate::object::ThreadState;
use crate::{Result, Thread, Value, Vm};

/// Names the mode that each VM starts in: `collect`, which is the default, `minor`, `step` or `off`.
const MODE_VARIABLE: &str = "CIRANDA_STRESS";

/// Every safe point is stressed until a VM has gone over this many bytes for it. From then on ever
/// fewer are, so that long loops and large heaps still finish.
const FULL_EFFORT_BYTES: usize = 256 << 20;
/// The gap between stressed safe points then doubles after each so many bytes.
const BYTES_PER_DOUBLING: usize = 8 << 20;

/// The work of one step in [`Stress::Step`], in slots.
const STEP_WORK: usize = 24;
/// Bytes between two such steps at most, enough for the interpreter to make a few objects itself.
const STEP_BYTES: usize = 192;
/// In the modes that have minor cycles, one cycle in so many is major.
const CYCLES_PER_MAJOR: u64 = 5;

/// What a stress build does at a safe point.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stress {
    /// Collects fully, and moves every stack to a buffer with no room to spare. This finds values
    /// that are not rooted, and slots that are kept too long.
    Collect,
    /// Does a whole minor cycle, so that every object which survives a safe point is old. This finds
    /// stores that the remembered set misses.
    Minor,
    /// Takes one tiny step, so that a cycle is always under way, and moves the running stack.
    /// This finds missing barriers, and leaves the interpreter its fast paths.
    Step,
    /// What any other build does.
    Off,
}

pub(crate) struct Stressor {
    mode: Stress,
    visited_bytes: usize,
    safe_points_to_skip: usize,
    allocations_to_grant: Cell<usize>,
    pub(crate) allocations_to_refuse: Cell<usize>,
    pub(crate) has_raised_memory_error: bool,
}

impl Stressor {
    pub(crate) fn new() -> Stressor {
        let mode = match std::env::var(MODE_VARIABLE).as_deref() {
            Ok("collect") | Err(_) => Stress::Collect,
            Ok("minor") => Stress::Minor,
            Ok("step") => Stress::Step,
            Ok("off") => Stress::Off,
            Ok(other) => {
                panic!("{MODE_VARIABLE} is '{other}', not 'collect', 'minor', 'step' or 'off'")
            }
        };
        Stressor {
            mode,
            visited_bytes: 0,
            safe_points_to_skip: 0,
            allocations_to_grant: 0.into(),
            allocations_to_refuse: 0.into(),
            has_raised_memory_error: false,
        }
    }

    /// Whether each allocation must ask [`Stressor::refuses_allocation`].
    pub(crate) fn is_counting_allocations(&self) -> bool {
        self.allocations_to_refuse.get() > 0
    }

    pub(crate) fn refuses_allocation(&self) -> bool {
        let count_down = |count: &Cell<usize>| count.replace(count.get().saturating_sub(1)) > 0;
        !count_down(&self.allocations_to_grant) && count_down(&self.allocations_to_refuse)
    }

    fn takes_this_safe_point(&mut self) -> bool {
        if self.mode == Stress::Off || self.safe_points_to_skip > 0 {
            self.safe_points_to_skip = self.safe_points_to_skip.saturating_sub(1);
            return false;
        }
        let doublings = self.visited_bytes.saturating_sub(FULL_EFFORT_BYTES) / BYTES_PER_DOUBLING;
        // An odd gap keeps out of step with most loops.
        self.safe_points_to_skip = (2 << doublings.min(24)) - 2;
        true
    }

    fn count_visit(&mut self, bytes: usize) {
        self.visited_bytes = self.visited_bytes.saturating_add(bytes);
    }
}

impl Vm {
    /// Chooses what safe points do from now on.
    pub fn set_stress(&mut self, mode: Stress) {
        self.heap.stressor.mode = mode;
    }

    /// Lets `granted` more allocations succeed, and has the next `refused` fail as they do at the
    /// memory limit. Returns how many of the refusals that were asked for before are left over.
    pub fn refuse_allocations(&mut self, granted: usize, refused: usize) -> usize {
        self.heap.stressor.allocations_to_grant.set(granted);
        self.heap.stressor.allocations_to_refuse.replace(refused)
    }

    /// Whether it has raised an error for lack of memory, which a script may have caught in silence.
    pub fn has_raised_memory_error(&self) -> bool {
        self.heap.stressor.has_raised_memory_error
    }

    /// Stresses a safe point that may run finalisers. `None` leaves it to the ordinary pacing.
    pub(super) fn stress_safe_point(&mut self) -> Option<Result<()>> {
        let is_at_limit = self.heap.limit().is_some_and(|limit| self.heap.used() >= limit);
        (!is_at_limit && self.stress_without_finalizers()).then(|| self.run_finalizers(usize::MAX))
    }

    /// Stresses a safe point that runs no Lua code, and returns whether the collector worked.
    pub(super) fn stress_without_finalizers(&mut self) -> bool {
        if !self.heap.stressor.takes_this_safe_point() {
            return false;
        }
        self.move_buffers(self.thread);
        // Scripts stop the collector to keep garbage alive, and may count on that.
        if !self.heap.collector.settings.running {
            return false;
        }
        let (work, bytes) = match self.heap.stressor.mode {
            Stress::Step => (STEP_WORK + self.heap.debt(), STEP_BYTES),
            Stress::Minor => (usize::MAX, STEP_BYTES),
            _ => (usize::MAX, 0),
        };
        let collector = &self.heap.collector;
        if matches!(collector.phase, Phase::Idle | Phase::Finalizing) {
            let is_major = self.heap.stressor.mode == Stress::Collect
                || !(collector.settings.generational && collector.tracks_young)
                || collector.cycles.is_multiple_of(CYCLES_PER_MAJOR);
            self.begin_marking(is_major, 0);
        }
        if self.mark_and_sweep(work, true).is_some() {
            self.heap.stressor.count_visit(self.heap.used());
            self.heap.collector.phase = Phase::Idle;
        }
        self.heap.allow(bytes);
        true
    }

    /// Takes the collector's chance to move the buffers of a thread that it scans.
    pub(super) fn stress_scanned_thread(&mut self, thread: Thread) {
        // Otherwise a deep stack would shrink, grow and bring on a cycle at every call.
        let stressor = &self.heap.stressor;
        if stressor.mode != Stress::Off && stressor.visited_bytes < FULL_EFFORT_BYTES {
            self.move_buffers(thread);
        }
    }

    fn move_buffers(&mut self, thread: Thread) {
        let slots = thread.capacity();
        // The reserve of an overflow is known by the stack's size.
        if slots == 0 || slots > MAX_STACK_SLOTS || thread.frame_capacity() == 0 {
            return;
        }
        let (slots, frames) = match (self.heap.stressor.mode, thread.state()) {
            (Stress::Step | Stress::Minor, _) | (_, ThreadState::Fresh) => {
                (slots, thread.frame_capacity())
            }
            _ => (thread.slots_in_use().min(slots), thread.frame_count().max(1)),
        };
        self.heap.stressor.count_visit(4 * slots * size_of::<Value>());
        // As when the collector shrinks them, failing to move them is harmless.
        let _ = thread.move_stack(&mut self.heap, slots);
        let _ = thread.move_frames(&mut self.heap, frames);
    }
}
