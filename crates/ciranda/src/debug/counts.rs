//! How often each line and each function has run.

use std::collections::{BTreeMap, HashMap};
use std::fmt;
use std::sync::Arc;

use ciranda_bytecode::{Instruction, Pc, chunk};
use ciranda_vm::Counters;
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
    points: Vec<Point>,
    /// The jumps to its first instruction, which are not calls.
    jumps_to_start: Vec<Pc>,
    counters: Arc<Counters>,
}

/// The counts of one function. None is above [`LineCounts::LIMIT`].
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
    pub calls: u32,
    /// For each line that has code of its own, how often that has run.
    pub lines: BTreeMap<u32, u32>,
}

impl LineCounts {
    /// Counting stops here, so that a line which runs often costs nothing.
    pub const LIMIT: u32 = Counters::LIMIT as u32;

    /// No counts yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Each function that has run, and each that is written inside one, by chunk and then by line.
    pub fn functions(&self) -> Vec<FunctionCounts> {
        let functions = self.0.lock();
        let counts = functions.iter().map(|((chunk, first_line, _), counted)| {
            let runs = |pc| u32::from(counted.counters.get(pc));
            let mut lines = BTreeMap::new();
            for point in &counted.points {
                let most = lines.entry(point.line).or_default();
                *most = runs(point.pc).max(*most);
            }
            let repeats = counted.jumps_to_start.iter().map(|&pc| runs(pc)).sum();
            FunctionCounts {
                chunk_name: Bytes(chunk.to_vec()),
                name: counted.name.clone(),
                first_line: *first_line,
                calls: runs(Pc(0)).saturating_sub(repeats).max(runs(Pc(0)).min(1)),
                lines,
            }
        });
        counts.collect()
    }

    /// The counters of a function that is about to run.
    pub(super) fn counters(&self, code: Code) -> Option<Arc<Counters>> {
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
        Some(functions[&own].counters.clone())
    }
}

impl Counted {
    fn new(code: Code, name: Option<String>) -> Self {
        let mut points = code.points();
        points.retain(|point| point.kind != PointKind::AfterCall);
        let positions = (0..).map(Pc).zip(&code.prototype.code);
        let jumps = positions.filter(|(_, it)| matches!(it, Instruction::Jump { target: Pc(0) }));
        let jumps_to_start: Vec<_> = jumps.map(|(pc, _)| pc).collect();
        let counted = points.iter().map(|point| point.pc).chain(jumps_to_start.iter().copied());
        let counters = Arc::new(Counters::new(code.prototype, counted));
        Self { name, points, jumps_to_start, counters }
    }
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
