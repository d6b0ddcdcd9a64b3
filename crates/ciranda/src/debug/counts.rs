//! How often each line and each function has run.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fmt;
use std::sync::Arc;

use ciranda_bytecode::{Instruction, Pc, Prototype, chunk};
use ciranda_vm::Counters;
use ciranda_vm::tier::successors;
use parking_lot::Mutex;

use super::instruments::Instruments;
use super::{Code, Point, PointKind, names};
use crate::{Bytes, Cx};

/// The counts for the chunks whose names start with `@`. Clones share them, so any number of states
/// can count together. See [`Cx::count_lines`].
#[derive(Clone, Default)]
pub struct LineCounts(Arc<Mutex<BTreeMap<Key, Counted>>>);

/// A function's chunk, its first line, and its binary form. Loading the function again, or copying
/// it to a worker, gives the same key.
type Key = (Arc<[u8]>, u32, Vec<u8>);

struct Counted {
    name: Option<String>,
    /// Each with whether control only ever comes to it from another line, or by a jump back.
    points: Vec<(Point, bool)>,
    /// The jumps to its first instruction, which are not calls.
    jumps_to_start: Vec<Pc>,
    /// One for each time that it has been loaded, so that no two threads add to the same.
    counters: Vec<Counters>,
    /// The sums of the counters that have been dropped.
    earlier: BTreeMap<Pc, u64>,
}

/// The counts of one function.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct FunctionCounts {
    /// The name of its chunk, such as `@main.lua`.
    pub chunk_name: Bytes,
    /// What it is stored as where it is written, such as `Account:deposit`.
    pub name: Option<String>,
    /// The line of `function`, or 0 for a main chunk.
    pub first_line: u32,
    /// How often it has been called.
    pub calls: u64,
    /// For each line that has code of its own, how often control has come to it, from another line
    /// or by a jump back. That is what a line hook counts.
    pub lines: BTreeMap<u32, u64>,
}

impl LineCounts {
    /// No counts yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Each function that has run, and each that is written inside one, by chunk and then by line.
    pub fn functions(&self) -> Vec<FunctionCounts> {
        let functions = self.0.lock();
        let counts = functions.iter().map(|((chunk, first_line, _), counted)| {
            let all = counted.runs();
            let runs = |pc| all.get(&pc).copied().unwrap_or_default();
            let repeats = counted.jumps_to_start.iter().map(|&pc| runs(pc)).sum();
            FunctionCounts {
                chunk_name: Bytes(chunk.to_vec()),
                name: counted.name.clone(),
                first_line: *first_line,
                calls: runs(Pc(0)).saturating_sub(repeats).max(runs(Pc(0)).min(1)),
                lines: counted.lines(runs),
            }
        });
        counts.collect()
    }

    /// New counters for a function that is about to run.
    pub(super) fn counters(&self, code: Code) -> Option<Counters> {
        if !code.chunk.starts_with(b"@") || code.prototype.debug.lines.is_empty() {
            return None;
        }
        let (mut functions, chunk) = (self.0.lock(), Arc::from(code.chunk));
        let key = |code: Code| -> Key {
            (Arc::clone(&chunk), code.first_line(), chunk::write(None, code.prototype, false))
        };
        let own = key(code);
        if !functions.contains_key(&own) {
            let mut pending = vec![(code, None)];
            while let Some((code, name)) = pending.pop() {
                let named = names::of_children(code.prototype);
                let mut names: HashMap<_, _> =
                    named.map(|(child, name)| (std::ptr::from_ref(child), name)).collect();
                let mut name_of = |child: Code| names.remove(&std::ptr::from_ref(child.prototype));
                pending.extend(code.children().map(|child| (child, name_of(child))));
                functions.entry(key(code)).or_insert_with(|| Counted::new(code, name));
            }
        }
        Some(functions.get_mut(&own)?.new_counters(code))
    }
}

impl Counted {
    fn new(code: Code, name: Option<String>) -> Self {
        let mut points = code.points();
        points.retain(|point| point.kind != PointKind::AfterCall);
        let positions = (0..).map(Pc).zip(&code.prototype.code);
        let jumps = positions.filter(|(_, it)| matches!(it, Instruction::Jump { target: Pc(0) }));
        let jumps_to_start = jumps.map(|(pc, _)| pc).collect();
        let within_line = reached_within_line(code.prototype);
        let points =
            points.iter().map(|&point| (point, !within_line.contains(&point.pc))).collect();
        Self { name, points, jumps_to_start, counters: Vec::new(), earlier: BTreeMap::new() }
    }

    fn new_counters(&mut self, code: Code) -> Counters {
        if self.counters.len() == self.counters.capacity() {
            for counters in self.counters.extract_if(.., Counters::is_final) {
                add_runs(&mut self.earlier, &counters);
            }
            self.counters.reserve(self.counters.len());
        }
        let points = self.points.iter().map(|(point, _)| point.pc);
        let counters = Counters::new(code.prototype, points.chain(self.jumps_to_start.clone()));
        self.counters.push(counters.clone());
        counters
    }

    fn runs(&self) -> BTreeMap<Pc, u64> {
        let mut sums = self.earlier.clone();
        self.counters.iter().for_each(|counters| add_runs(&mut sums, counters));
        sums
    }

    fn lines(&self, runs: impl Fn(Pc) -> u64) -> BTreeMap<u32, u64> {
        let mut lines = BTreeMap::<u32, (u64, u64)>::new();
        for &(point, is_arrival) in &self.points {
            let (arrivals, most) = lines.entry(point.line).or_default();
            match is_arrival {
                true => *arrivals += runs(point.pc),
                // Some of these runs follow an arrival that has been counted, as in a loop on one line.
                false => *most = runs(point.pc).max(*most),
            }
        }
        lines.into_iter().map(|(line, (arrivals, most))| (line, arrivals.max(most))).collect()
    }
}

fn add_runs(sums: &mut BTreeMap<Pc, u64>, counters: &Counters) {
    counters.runs().for_each(|(pc, runs)| *sums.entry(pc).or_default() += runs);
}

/// The instructions that control can go forward to from their own line.
fn reached_within_line(function: &Prototype) -> BTreeSet<Pc> {
    let line_of = |pc: Pc| function.debug.lines.get(pc.0 as usize);
    let steps = (0..).map(Pc).zip(&function.code).flat_map(|(from, &instruction)| {
        successors(instruction, from).filter(move |&to| to > from && line_of(to) == line_of(from))
    });
    steps.collect()
}

impl PartialEq for LineCounts {
    /// Whether one is a clone of the other.
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl fmt::Debug for LineCounts {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("LineCounts").finish_non_exhaustive()
    }
}

impl Cx {
    /// From now on, adds the lines that run to `counts`, or to none. So do the state's workers.
    /// The functions that are counted are not optimised.
    ///
    /// ```
    /// # let mut lua = ciranda::Lua::new()?;
    /// let counts = ciranda::debug::LineCounts::new();
    /// lua.count_lines(Some(&counts));
    /// lua.load("a.lua", "for i = 1, 3 do\n x = i\nend")?.call::<()>(&mut lua, ())?;
    /// assert_eq!(counts.functions()[0].lines[&2], 3);
    /// # Ok::<(), ciranda::Error>(())
    /// ```
    pub fn count_lines(&mut self, counts: Option<&LineCounts>) {
        let vm = self.vm();
        if vm.data::<Option<LineCounts>>().and_then(Option::as_ref) != counts {
            // That is where the runtime looks, for the jobs that it gives to workers.
            vm.set_data(counts.cloned());
            Instruments::of(vm).counts.replace(counts.cloned());
            vm.probe_again();
        }
    }
}
