//! Samples of the stack, by time or by allocation.

use std::collections::HashMap;
use std::fmt;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use ciranda_vm::{Activity, Level, SampleObserver, Vm};

use super::code::with_code;
use super::instruments::Instruments;
use super::{Heap, names, text};
use crate::host::function::Label;
use crate::{Cx, panics};

/// An amount of time or memory, and the stack that has used it.
pub struct Sample<'a> {
    vm: &'a Vm,
    amount: u64,
    stack: &'a [Arc<SampledFunction>],
    line: Option<u32>,
    is_in_collector: bool,
}

/// A function in a [`Sample`].
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct SampledFunction {
    /// Such as `Account:deposit` or `string.rep`, if a name can be found.
    pub name: Option<String>,
    /// For a Lua function, the name of its chunk as messages show it, and its first line.
    pub place: Option<(String, u32)>,
}

impl Sample<'_> {
    /// A sample has at most so many calls, which are the innermost ones.
    pub const MAX_DEPTH: usize = 400;

    /// How far the clock has advanced, or how many bytes have been allocated.
    pub fn amount(&self) -> u64 {
        self.amount
    }

    /// The calls in progress, innermost first, through all the coroutines of the chain.
    pub fn stack(&self) -> &[Arc<SampledFunction>] {
        self.stack
    }

    /// The line that the innermost Lua function has reached.
    pub fn line(&self) -> Option<u32> {
        self.line
    }

    /// Whether the time has gone to the collector.
    pub fn is_in_collector(&self) -> bool {
        self.is_in_collector
    }

    /// [`Cx::memory_used`] at this moment.
    pub fn memory_used(&self) -> usize {
        self.vm.memory_used()
    }

    /// [`Cx::heap`] at this moment.
    pub fn heap(&self) -> Heap<'_> {
        Heap(self.vm)
    }
}

impl fmt::Debug for Sample<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = f.debug_struct("Sample");
        fields.field("amount", &self.amount).field("stack", &self.stack).finish_non_exhaustive()
    }
}

/// The functions that samples have met, by the address of what their closures share. Naming one
/// takes a search.
#[derive(Default)]
struct Functions(HashMap<usize, Arc<SampledFunction>>);

impl Functions {
    fn at(&mut self, vm: &Vm, level: Level) -> Arc<SampledFunction> {
        let function = level.function();
        let address = Label::read(function, |label| std::ptr::from_ref(label).addr())
            .or_else(|| Some(std::ptr::from_ref(function.native()?).addr()))
            .or_else(|| Some(std::ptr::from_ref(function.prototype()?).addr()))
            .unwrap_or_default();
        let place = with_code(function, |code| (text(&function.short_source()), code.first_line()));
        // A function that has been collected may have left its address to another.
        let is_same = |known: &&Arc<SampledFunction>| {
            let has_name = |label: &Label| known.name.as_deref() == Some(&label.name);
            known.place == place && Label::read(function, has_name) != Some(false)
        };
        if let Some(known) = self.0.get(&address).filter(is_same) {
            return known.clone();
        }
        let new = Arc::new(SampledFunction { name: names::of_call(vm, level), place });
        self.0.insert(address, new.clone());
        new
    }
}

fn observer(vm: &mut Vm, mut observe: impl FnMut(&Sample<'_>) + 'static) -> SampleObserver {
    // They collect the names of functions.
    Instruments::of(vm);
    let (mut functions, mut stack) = (Functions::default(), Vec::new());
    Box::new(move |vm, activity, amount| {
        let is_native = |level: &Level| level.function().native().is_some();
        let levels = std::iter::successors(vm.current_thread().innermost_level(), |it| it.caller());
        let levels = levels.skip_while(|level| activity == Activity::Lua && is_native(level));
        let line = levels.clone().find(|level| !is_native(level)).and_then(Level::line);
        stack.clear();
        let mut callee = None;
        for level in levels.take(Sample::MAX_DEPTH) {
            // Deep stacks are mostly recursion, which needs no look-up.
            let is_recursive = callee.replace(level.function()) == Some(level.function());
            let known = stack.last().filter(|_| is_recursive).cloned();
            stack.push(known.unwrap_or_else(|| functions.at(vm, level)));
        }
        let is_in_collector = activity == Activity::Collector;
        panics::contain(|| observe(&Sample { vm, amount, stack: &stack, line, is_in_collector }));
    })
}

impl Cx {
    /// Gives `observe` a [`Sample`] for each advance of `clock` while scripts run. Another thread is
    /// to advance that, in any unit, about once a millisecond.
    ///
    /// Time in a library function, a host function or the collector goes to that. Among Lua functions
    /// that take turns within a few microseconds, it is shared by [fuel](Cx::set_fuel_limit).
    pub fn sample_time(
        &mut self,
        clock: Arc<AtomicU64>,
        observe: impl FnMut(&Sample<'_>) + Send + 'static,
    ) {
        let observer = observer(self.vm(), observe);
        self.vm().set_time_sampler(Some((clock, observer)));
    }

    /// Ends [`Cx::sample_time`].
    pub fn stop_sampling_time(&mut self) {
        self.vm().set_time_sampler(None);
    }

    /// Gives `observe` a [`Sample`] for about each 16 KiB that is allocated, and for each allocation
    /// that is larger. Meanwhile all code is interpreted.
    pub fn sample_allocations(&mut self, observe: impl FnMut(&Sample<'_>) + Send + 'static) {
        let observer = observer(self.vm(), observe);
        self.vm().set_allocation_sampler(Some(observer));
    }

    /// Ends [`Cx::sample_allocations`].
    pub fn stop_sampling_allocations(&mut self) {
        self.vm().set_allocation_sampler(None);
    }
}
