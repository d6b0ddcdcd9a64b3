//! Counting the runs of instructions, for coverage.
//!
//! 1. In a block of straight-line code only the first counted instruction has a probe. The counts of
//!    the others are derived from that one's.
//! 2. That holds only while each frame that starts a block ends it. So whatever may leave a frame
//!    half-way must first [split](Vm::split_counted_block) the block there, for good: an error, a
//!    metamethod, a finaliser, a hook, a trap and the end of a slice of fuel. A call ends a block anyway.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use ciranda_bytecode::{Instruction, Pc, Prototype};

use crate::Vm;
use crate::interpreter::{Ip, Reasons};
use crate::object::Frame;

/// In place of a count: the instruction is not counted, or has run as often as the one before.
const UNCOUNTED: u64 = u64::MAX;
const DERIVED: u64 = u64::MAX - 1;

/// How often some instructions of a function have run. Clones share the counts. Any thread may read
/// them, but only one VM may add to them.
#[derive(Clone)]
pub struct Counters(pub(crate) Arc<[AtomicU64]>);

impl Counters {
    /// Counters for these instructions of `function`.
    pub fn new(function: &Prototype, counted: impl IntoIterator<Item = Pc>) -> Counters {
        let code = &function.code;
        let mut starts_block = vec![false; code.len() + 1];
        for (position, &instruction) in code.iter().enumerate() {
            instruction.jump_target().inspect(|target| starts_block[target.0 as usize] = true);
            starts_block[position + 1] |= ends_block(instruction);
        }
        let mut counts = vec![UNCOUNTED; code.len()];
        counted.into_iter().for_each(|pc| counts[pc.0 as usize] = DERIVED);
        let mut has_counter = false;
        for (count, starts_block) in counts.iter_mut().zip(starts_block) {
            has_counter &= !starts_block;
            if *count == DERIVED && !has_counter {
                (*count, has_counter) = (0, true);
            }
        }
        Counters(counts.into_iter().map(AtomicU64::new).collect())
    }

    /// Each counted instruction, with how often it has run.
    pub fn runs(&self) -> impl Iterator<Item = (Pc, u64)> {
        let counts = self.counts().filter(|&(_, count)| count != UNCOUNTED);
        counts.scan(0, |last, (pc, count)| {
            *last = if count == DERIVED { *last } else { count };
            Some((pc, *last))
        })
    }

    /// Whether it has no clone, so that its counts will not change.
    pub fn is_final(&mut self) -> bool {
        Arc::get_mut(&mut self.0).is_some()
    }

    /// The instructions that need a probe.
    pub(super) fn probed(&self) -> impl Iterator<Item = Pc> {
        self.counts().filter(|&(_, count)| count < DERIVED).map(|(pc, _)| pc)
    }

    fn counts(&self) -> impl Iterator<Item = (Pc, u64)> {
        (0..).map(Pc).zip(self.0.iter().map(|count| count.load(Relaxed)))
    }

    /// Gives the first counted instruction from `next` on a count of its own, and returns it, if it
    /// has had none. One run of its block has not come so far.
    fn split(&self, next: Pc) -> Option<Pc> {
        let (before, after) = self.0.split_at_checked(next.0 as usize)?;
        let distance = after.iter().position(|count| count.load(Relaxed) != UNCOUNTED)?;
        (after[distance].load(Relaxed) == DERIVED).then_some(())?;
        let starts = before.iter().map(|count| count.load(Relaxed)).rfind(|&it| it < DERIVED)?;
        after[distance].store(starts.saturating_sub(1), Relaxed);
        Some(Pc(next.0 + distance as u32))
    }
}

fn ends_block(instruction: Instruction) -> bool {
    use Instruction::{Call, Close, ForInCall, Return, TailCall, Vararg};
    // The handler of a `Vararg` may do the call after it too, unless that has a probe from the start.
    matches!(
        instruction,
        Call { .. }
            | TailCall { .. }
            | ForInCall { .. }
            | Return { .. }
            | Close { .. }
            | Vararg { .. }
    ) || instruction.jump_target().is_some()
}

impl Vm {
    /// Says that the top frame may never go on with its next instruction.
    #[inline(always)]
    pub(crate) fn split_counted_block(&self) {
        if self.probing.has_counters
            && let Some(frame) = self.thread.frames().next().filter(|frame| frame.is_lua())
        {
            split_block(frame, frame.ip());
        }
    }

    /// The same, for a handler, whose `frame` does not say what is `next`.
    #[inline(always)]
    pub(crate) fn split_counted_block_at(&self, frame: Frame, next: Ip) {
        if self.probing.has_counters {
            split_block(frame, next);
        }
    }
}

#[cold]
#[inline(never)]
fn split_block(frame: Frame, next: Ip) {
    let proto = frame.closure().proto;
    let Some(code) = proto.code.get() else { return };
    if let Some(pc) = code.with_counters(|counters| counters.split(proto.pc_of(next))).flatten() {
        code.add_intercept(pc, Reasons::COUNT_RUN);
    }
}
