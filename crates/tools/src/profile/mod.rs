//! Profiles of time and of allocation.

mod formats;

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};
use std::{io, thread};

use ciranda::Cx;
use ciranda::debug::{Sample, SampledFunction};
use foldhash::{HashMap, HashMapExt};
use parking_lot::Mutex;

use crate::HeapSummary;

/// Waking the clock's thread costs a percent or two at the shortest period, which only a short run
/// needs. Between the two, the period is a part of the time so far.
const SHORTEST_PERIOD: Duration = Duration::from_millis(1);
const LONGEST_PERIOD: Duration = Duration::from_millis(4);
const PERIODS_SO_FAR: u32 = 16;
/// A heap that has not grown is walked again once it has allocated so many times its size.
const TURNOVER_BETWEEN_WALKS: usize = 8;

/// Takes samples of a state's stack, until it is stopped.
///
/// A state can have one of time and one of memory. Its workers are not sampled.
#[derive(Clone, Debug)]
pub struct Profiler(Arc<Mutex<Profile>>);

/// The stacks that have used time or memory.
#[derive(Clone, Debug)]
pub struct Profile {
    unit: Unit,
    stacks: HashMap<Stack, u64>,
    largest_heap: Option<HeapSummary>,
    most_heap_bytes: usize,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Unit {
    Microseconds,
    Bytes,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
struct Stack {
    /// Innermost first.
    calls: Vec<Arc<SampledFunction>>,
    /// For an allocation, the line of the innermost Lua function.
    line: Option<u32>,
    is_in_collector: bool,
}

impl Profiler {
    fn new(unit: Unit) -> Self {
        let (stacks, largest_heap, most_heap_bytes) = (HashMap::new(), None, 0);
        Self(Arc::new(Mutex::new(Profile { unit, stacks, largest_heap, most_heap_bytes })))
    }

    /// Samples while scripts run: each millisecond at first, and soon every four. The time that tasks
    /// wait is left out.
    ///
    /// # Errors
    /// If the thread that keeps the time cannot be started.
    pub fn time(cx: &mut Cx) -> io::Result<Self> {
        let (clock, start) = (Arc::new(AtomicU64::new(0)), Instant::now());
        let in_use = Arc::downgrade(&clock);
        thread::Builder::new().name("ciranda-profiler".into()).spawn(move || {
            while let Some(clock) = in_use.upgrade() {
                let elapsed = start.elapsed();
                clock.store(elapsed.as_micros() as u64, Relaxed);
                thread::sleep((elapsed / PERIODS_SO_FAR).clamp(SHORTEST_PERIOD, LONGEST_PERIOD));
            }
        })?;
        let profiler = Self::new(Unit::Microseconds);
        let profile = profiler.0.clone();
        cx.sample_time(clock, move |sample| profile.lock().add(sample, None));
        Ok(profiler)
    }

    /// Samples what is allocated, whether or not it is kept.
    pub fn allocations(cx: &mut Cx) -> Self {
        let profiler = Self::new(Unit::Bytes);
        let profile = profiler.0.clone();
        cx.sample_allocations(move |sample| profile.lock().add(sample, sample.line()));
        profiler
    }

    /// As [`Profiler::allocations`], and it also walks the heap as that grows, to find the
    /// [largest](Profile::largest_heap). That can make scripts several times slower.
    pub fn allocations_and_heap(cx: &mut Cx) -> Self {
        let profiler = Self::new(Unit::Bytes);
        let profile = profiler.0.clone();
        profile.lock().largest_heap = Some(HeapSummary::of(cx.heap()));
        let (mut next_size, mut bytes_to_next) = (0, 0_usize);
        cx.sample_allocations(move |sample| {
            let (mut profile, used) = (profile.lock(), sample.memory_used());
            profile.add(sample, sample.line());
            bytes_to_next = bytes_to_next.saturating_sub(sample.amount() as usize);
            if used >= next_size || bytes_to_next == 0 {
                // A large new object has no holder yet, so the next sample looks again.
                let is_unplaced = used >= next_size && sample.amount() as usize > used / 8;
                next_size = next_size.max(used + used / 4);
                bytes_to_next = if is_unplaced { 0 } else { TURNOVER_BETWEEN_WALKS * used };
                profile.keep_if_largest(HeapSummary::of(sample.heap()));
            }
        });
        profiler
    }

    /// What has been sampled so far.
    pub fn profile(&self) -> Profile {
        self.0.lock().clone()
    }

    /// Ends the sampling of the state that it was started in.
    pub fn stop(self, cx: &mut Cx) -> Profile {
        let mut profile = self.0.lock();
        match profile.unit {
            Unit::Microseconds => cx.stop_sampling_time(),
            Unit::Bytes => cx.stop_sampling_allocations(),
        }
        if profile.largest_heap.is_some() {
            profile.keep_if_largest(HeapSummary::of(cx.heap()));
        }
        profile.clone()
    }
}

impl Profile {
    fn add(&mut self, sample: &Sample, line: Option<u32>) {
        let (calls, is_in_collector) = (sample.stack().to_vec(), sample.is_in_collector());
        *self.stacks.entry(Stack { calls, line, is_in_collector }).or_default() += sample.amount();
    }

    /// Of two that are about as large, the later has more of its objects in their places.
    fn keep_if_largest(&mut self, heap: HeapSummary) {
        self.most_heap_bytes = self.most_heap_bytes.max(heap.total.bytes);
        if heap.total.bytes >= self.most_heap_bytes - self.most_heap_bytes / 100 {
            self.largest_heap = Some(heap);
        }
    }

    /// Each stack, outermost call first, with its microseconds or its bytes. The largest is first.
    pub fn stacks(&self) -> Vec<(Vec<String>, u64)> {
        let mut amounts = HashMap::new();
        for (stack, amount) in &self.stacks {
            *amounts.entry(stack.names()).or_default() += amount;
        }
        let mut stacks = Vec::from_iter(amounts);
        stacks.sort_by(|a, b| u64::cmp(&b.1, &a.1).then_with(|| a.0.cmp(&b.0)));
        stacks
    }

    /// With [`Profiler::allocations_and_heap`], the heap when it was last seen at its largest.
    pub fn largest_heap(&self) -> Option<&HeapSummary> {
        self.largest_heap.as_ref()
    }
}

impl Stack {
    /// Outermost first.
    fn names(&self) -> Vec<String> {
        let mut names = Vec::from_iter(self.is_in_collector.then(|| "(collector)".to_owned()));
        let mut line = self.line;
        for call in &self.calls {
            let name = call.name.as_deref().unwrap_or("function");
            let Some((chunk, first_line)) = &call.place else {
                names.push(name.to_owned());
                continue;
            };
            names.extend(line.take().map(|line| format!("{chunk}:{line}")));
            names.push(match first_line {
                0 => format!("{name} ({chunk})"),
                _ => format!("{name} ({chunk}:{first_line})"),
            });
        }
        if self.calls.len() == Sample::MAX_DEPTH {
            names.push("(outer calls)".into());
        } else if self.calls.is_empty() {
            names.push("(no script)".into());
        }
        names.reverse();
        names
    }
}
