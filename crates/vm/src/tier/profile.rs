//! The profile of a warm function: what each of its instructions has met, over a sample of its runs.

use std::cell::{Cell, RefCell};

use ciranda_bytecode::{Instruction, Pc, Prototype};

use super::{Caution, Known, Registers, Types};
use crate::interpreter::Intercept;
use crate::value::Tag;

/// An instruction that has met more cases than this has none worth naming.
const MOST_CASES: usize = 6;

/// Things that an instruction has met, as bits.
pub enum Met {}

impl Met {
    /// An item of the array part.
    pub const ITEM: u32 = 1;
    /// A nil within the array part.
    pub const HOLE: u32 = 1 << 1;
    /// The index just after the array part.
    pub const APPEND: u32 = 1 << 2;
    /// Any other integer key of a table with no dictionary.
    pub const BEYOND: u32 = 1 << 3;
    /// A key that a dictionary has to be asked for.
    pub const HASHED: u32 = 1 << 4;
    /// A metatable that had to be asked for a handler.
    pub const METATABLE: u32 = 1 << 5;
    /// A handler that is not a function.
    pub const CHAIN: u32 = 1 << 6;
    /// A handler that was called, or an error.
    pub const HANDLER: u32 = 1 << 7;
    /// A divisor, shift or step that is positive and within the common range, or a coroutine that
    /// has yielded.
    pub const POSITIVE: u32 = 1 << 8;
    /// Any other divisor, shift or step, or a fresh coroutine.
    pub const NEGATIVE: u32 = 1 << 9;
    /// Values for which the instruction's or the builtin's usual way does not work.
    pub const UNUSUAL: u32 = 1 << 10;
    /// More numbers of open values than are worth telling apart.
    pub const VARIED_COUNT: u32 = 1 << 11;
    /// Too many cases, or one whose object has since died.
    pub const MANY_CASES: u32 = 1 << 12;
    /// Two different objects of the same type, in a test for equality.
    pub const TWO_OBJECTS: u32 = 1 << 13;
    /// A table that caches or compiled code depend on, in a store.
    pub const GUARDED: u32 = 1 << 14;
    /// Compiled code has often failed here, for a reason that the profile does not show.
    pub const FAILURES: u32 = 1 << 15;
    /// A native function that often calls Lua, waits or switches threads.
    pub const DETOURS: u32 = 1 << 16;
    /// A float that has a fraction or is huge, as a key or in a bitwise operation.
    pub const ODD_FLOAT: u32 = 1 << 17;
    /// An integer key that is in the run of a dictionary, and has a value.
    pub const IN_RUN: u32 = 1 << 18;
    /// Any integer key that is not within the array part.
    pub const OUTSIDE_ARRAY: u32 = Met::APPEND | Met::BEYOND | Met::HASHED | Met::IN_RUN;
}

/// One kind of object that an instruction has met.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Case {
    /// The type of the object, operand or callee.
    pub tag: Tag,
    /// The table's shape, if the key is a constant name.
    pub shape: Option<u16>,
    /// How many bytes into the table's fields that name is.
    pub offset: Option<u16>,
    /// Whether the table had no value for the key.
    pub is_absent: bool,
    /// The metatable that was asked, the native callee, or the only closure of a Lua callee.
    pub object: Option<Known>,
    /// The prototype of a Lua callee.
    pub proto: Option<Known>,
}

impl Case {
    pub(super) fn of(tag: Tag) -> Case {
        Case { tag, shape: None, offset: None, is_absent: false, object: None, proto: None }
    }
}

/// The most numbers of open values for which one instruction gets code.
const MOST_COUNTS: u32 = 3;

/// What one instruction has met.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Observed {
    /// How many of its runs were sampled.
    pub samples: u32,
    /// The types of its operands, of its object and key, or of a call's first arguments.
    pub inputs: [Types; 3],
    /// The types that it has loaded or has overwritten, or a call's callees.
    pub found: Types,
    /// Bits of [`Met`].
    pub met: u32,
    /// A bit for each number of open values that it has taken, or of extra arguments.
    counts: u64,
    /// The cases, each with its number of samples.
    pub cases: Vec<(Case, u32)>,
    /// The upvalue that it has used, or the metatable that it has set, if that was always the same.
    pub constant: Option<Known>,
    /// At the start of a loop, the types in the function's registers.
    pub registers: Box<[Types]>,
}

impl Observed {
    /// Whether it has met any of these bits of [`Met`].
    pub fn has(&self, met: u32) -> bool {
        self.met & met != 0
    }

    pub(super) fn note(&mut self, met: u32, applies: bool) {
        self.met |= if applies { met } else { 0 };
    }

    pub(super) fn note_case(&mut self, case: Case) {
        if let Some((_, samples)) = self.cases.iter_mut().find(|(known, _)| *known == case) {
            *samples += 1;
        } else if self.cases.len() < MOST_CASES && !self.has(Met::MANY_CASES) {
            self.cases.push((case, 1));
        } else {
            self.forget_cases();
        }
    }

    pub(super) fn note_count(&mut self, count: usize) {
        self.counts |= 1u64.unbounded_shl(count.try_into().unwrap_or(u32::MAX));
        let is_varied = count >= u64::BITS as usize || self.counts.count_ones() > MOST_COUNTS;
        self.note(Met::VARIED_COUNT, is_varied);
    }

    /// Its few numbers of open values, or none if they vary too much.
    pub fn counts(&self) -> Vec<u32> {
        let counts = if self.has(Met::VARIED_COUNT) { 0 } else { self.counts };
        (0..u64::BITS - counts.leading_zeros()).filter(|count| counts >> count & 1 == 1).collect()
    }

    /// Its number of open values, if that has always been the same.
    pub fn count(&self) -> Option<u32> {
        (self.counts.is_power_of_two() && !self.has(Met::VARIED_COUNT)).then(|| self.counts.ilog2())
    }

    fn forget_cases(&mut self) {
        self.cases = Vec::new();
        self.met |= Met::MANY_CASES;
    }

    /// A number that grows whenever it meets something new.
    pub(super) fn breadth(&self) -> u32 {
        let types = self.inputs.iter().chain(&self.registers).chain([&self.found]);
        let cases = if self.has(Met::MANY_CASES) { MOST_CASES } else { self.cases.len() };
        types.map(|types| types.bits().count_ones()).sum::<u32>()
            + self.met.count_ones()
            + cases as u32
            + u32::from(self.samples > 0)
            + u32::from(self.samples > 0 && self.constant.is_none())
    }

    /// Forgets the objects that have died.
    fn forget(&mut self, is_dead: impl Fn(Known) -> bool) {
        self.constant.take_if(|constant| is_dead(*constant));
        for (case, _) in self.cases.iter_mut().filter(|(case, _)| case.proto.is_some()) {
            case.object.take_if(|closure| is_dead(*closure));
        }
        if self.cases.iter().flat_map(|(case, _)| case.object.or(case.proto)).any(is_dead) {
            self.forget_cases();
        }
    }
}

/// The sampling of one instruction.
#[derive(Default)]
pub(super) struct Sampler {
    pub(super) observed: RefCell<Observed>,
    /// How many more of its runs are to be watched, and how many have been.
    pub(super) wanted: Cell<u16>,
    pub(super) runs: Cell<u32>,
    /// Its runs for each tick of the function's clock, once its first sample is complete.
    pub(super) rate: Cell<Option<f32>>,
    /// Whether compiled code has had the interpreter do it, so that its successors are intercepted.
    pub(super) is_delegated: Cell<bool>,
    /// How many of its calls have lately left compiled code, and the count of fuel before those.
    pub(super) detours: Cell<(u16, u32)>,
    /// Its index among the entry points, if it is one.
    entry: Option<u16>,
}

/// An instruction at which compiled code can start: the first, the start of a loop, or one after a call.
pub(super) struct EntryPoint {
    pub(super) pc: Pc,
    /// Whether it is only the last of those, which only a coroutine's resumer asks for.
    pub(super) is_continuation: bool,
    /// The instructions of its loop, or of the whole function.
    pub(super) extent: std::ops::RangeInclusive<u32>,
    /// How often the interpreter has come here since it was last compiled.
    pub(super) heat: Cell<u32>,
    /// How often it has been compiled.
    pub(super) attempts: Cell<u8>,
    pub(super) caution: Cell<Caution>,
    /// Whether it has already let a loop or function round it be compiled first.
    pub(super) has_waited: Cell<bool>,
    /// Whether it is hot, and waits until compiling it can be afforded.
    pub(super) is_postponed: Cell<bool>,
    /// Whether it has been found affordable, so that the cost of sampling does not hold it up.
    pub(super) is_approved: Cell<bool>,
    /// Whether compiled code has called it.
    pub(super) is_called_natively: Cell<bool>,
    /// The address of its machine code, or 0.
    pub(super) address: Cell<usize>,
    /// The registers that its code allows to have upvalues.
    pub(super) open: Cell<Registers>,
    /// Whether its code allows pending `<close>` variables.
    pub(super) allows_closables: Cell<bool>,
}

impl EntryPoint {
    /// The number of instructions in its extent.
    pub(super) fn length(&self) -> usize {
        (self.extent.end() - self.extent.start()) as usize + 1
    }
}

/// The profile of one function.
pub(crate) struct Profile {
    pub(super) samplers: Box<[Sampler]>,
    /// In order of position. The first is the function's start.
    pub(super) entries: Box<[EntryPoint]>,
    /// Counts the interpreter's passes through the entry points, since sampling began.
    pub(super) clock: Cell<u32>,
    /// Counts the calls and resumes from compiled code that have found it with none.
    pub(super) crossings: Cell<u16>,
    pub(super) has_begun: Cell<bool>,
    /// Whether it may know objects that have not yet survived a collection.
    pub(super) has_new_objects: Cell<bool>,
}

impl Profile {
    pub(super) fn new(function: &Prototype) -> Profile {
        let last = function.code.len() as u32 - 1;
        let mut extents = std::collections::BTreeMap::from([(0, Some(0..=last))]);
        for (position, instruction) in (0..).zip(&function.code) {
            let Some(target) = instruction.jump_target().filter(|it| it.0 <= position) else {
                continue;
            };
            // A generic loop is entered at its call, which comes after its body.
            let is_generic = matches!(instruction, Instruction::ForInLoop { .. });
            let start = if is_generic { position.saturating_sub(1) } else { target.0 };
            if start > 0 {
                extents.insert(start, Some(target.0..=position));
            }
        }
        for (next, instruction) in (1..=last).zip(&function.code) {
            if let Instruction::Call { .. }
            | Instruction::TailCall { .. }
            | Instruction::ForInCall { .. } = instruction
            {
                extents.entry(next).or_default();
            }
        }
        let entry = |(start, extent): (u32, Option<_>)| EntryPoint {
            pc: Pc(start),
            is_continuation: extent.is_none(),
            extent: extent.unwrap_or(start..=start),
            heat: 0.into(),
            attempts: 0.into(),
            caution: Cell::default(),
            has_waited: false.into(),
            is_approved: false.into(),
            is_postponed: false.into(),
            is_called_natively: false.into(),
            address: 0.into(),
            open: Cell::default(),
            allows_closables: false.into(),
        };
        let mut samplers: Box<[_]> = function.code.iter().map(|_| Sampler::default()).collect();
        for (index, &start) in (0..).zip(extents.keys()) {
            samplers[start as usize].entry = Some(index);
        }
        Profile {
            samplers,
            entries: extents.into_iter().map(entry).collect(),
            clock: 0.into(),
            crossings: 0.into(),
            has_begun: false.into(),
            has_new_objects: false.into(),
        }
    }

    /// About what a profile of `function` takes, with its cases and intercepts.
    pub(super) fn bytes_for(function: &Prototype) -> usize {
        function.code.len()
            * (size_of::<Intercept>()
                + size_of::<Sampler>()
                + 2 * size_of::<(Case, u32)>()
                + size_of::<EntryPoint>() / 4)
    }

    #[inline]
    pub(super) fn entry_at(&self, pc: Pc) -> Option<&EntryPoint> {
        self.entries.get(usize::from(self.samplers.get(pc.0 as usize)?.entry?))
    }

    /// How often an instruction runs, for each pass through any of the function's entry points.
    pub(super) fn rate(&self, pc: Pc) -> f32 {
        let sampler = &self.samplers[pc.0 as usize];
        let so_far = || sampler.runs.get() as f32 / self.clock.get().max(1) as f32;
        sampler.rate.get().unwrap_or_else(so_far)
    }

    /// Keeps the rates as they are now, if it has any, since the clock is about to stop.
    pub(super) fn settle_rates(&self) {
        for (position, sampler) in (0..).zip(&self.samplers).filter(|it| it.1.runs.get() > 0) {
            sampler.rate.set(Some(self.rate(Pc(position))));
        }
    }

    pub(super) fn forget_dead(&self, is_dead: impl Fn(Known) -> bool + Copy) {
        self.samplers.iter().for_each(|sampler| sampler.observed.borrow_mut().forget(is_dead));
    }
}
