//! Count hooks at the interpreter's speed.
//!
//! While one is in use, each block of straight-line code counts all its instructions as it starts.
//! The block in which the hook falls due is left to the machine, which counts them one by one.

use ciranda_bytecode::{Count, Instruction, Pc};

use crate::interpreter::{Intercept, Reasons};
use crate::object::{Frame, Proto};
use crate::{Hook, Vm};

/// With a shorter period, the machine would do most blocks anyway.
const SHORTEST_PERIOD: u32 = 100;
/// Counting ends after so many blocks in a row have run with no hook.
const MOST_IDLE_BLOCKS: u32 = 100_000;

/// Whether a VM's functions count their blocks.
#[derive(Default)]
pub(crate) struct BlockCounting {
    is_on: bool,
    idle_blocks: u32,
}

impl Hook {
    fn only_counts_blocks(self) -> bool {
        !(self.calls || self.returns || self.lines) && self.count >= SHORTEST_PERIOD
    }
}

impl Vm {
    /// Whether the interpreter can go on with `frame`, though the running thread has a hook.
    pub(super) fn can_interpret_hooked(&mut self, frame: Frame) -> bool {
        let thread = self.thread;
        let Some(extras) = thread.extras() else { return false };
        if !extras.hook.get().is_some_and(Hook::only_counts_blocks) || !self.start_counting() {
            return false;
        }
        let proto = frame.closure().proto;
        let start = proto.linked().intercept_at(proto.pc_of(frame.ip()));
        if let Some(start) = start.filter(|it| it.has(Reasons::COUNT_BLOCK)) {
            let fits = extras.instructions_to_hook.get() > start.block_length.get().into();
            extras.is_block_counted.set(fits);
        }
        extras.is_repeating.update(|is_repeating| is_repeating && !extras.is_block_counted.get());
        extras.is_block_counted.get()
    }

    /// Counts a block that is about to run. Returns false if the hook falls due within it.
    #[inline(always)]
    pub(crate) fn count_block(&mut self, length: u8) -> bool {
        if self.thread.is_hooked() && self.thread.extras().is_some() {
            return self.count_hooked_block(length);
        }
        self.counting.idle_blocks += 1;
        if self.counting.idle_blocks > MOST_IDLE_BLOCKS {
            self.stop_counting();
        }
        true
    }

    /// Counts a block if the thread has a hook that does not fall due within it, and says if it has.
    #[inline(always)]
    pub(crate) fn count_hooked_block(&mut self, length: u8) -> bool {
        let thread = self.thread;
        let Some(extras) = thread.extras().filter(|_| thread.is_hooked()) else { return false };
        self.counting.idle_blocks = 0;
        let left = extras.instructions_to_hook.get().saturating_sub(length.into());
        if left > 0 {
            extras.instructions_to_hook.set(left);
        }
        left > 0
    }

    /// Returns whether every linked function counts its blocks.
    fn start_counting(&mut self) -> bool {
        if !self.counting.is_on {
            self.counting = BlockCounting { is_on: true, idle_blocks: 0 };
            for index in 0..self.linked.len() {
                self.count_blocks_if_counting(self.linked[index]);
            }
        }
        self.counting.is_on
    }

    #[cold]
    fn stop_counting(&mut self) {
        self.counting = BlockCounting::default();
        for proto in &self.linked {
            for position in 0..proto.portable.code.len() as u32 {
                proto.linked().remove_intercept(Pc(position), Reasons::COUNT_BLOCK);
            }
        }
    }

    /// Must follow the linking of each function.
    pub(super) fn count_blocks_if_counting(&mut self, proto: Proto) {
        if !self.counting.is_on {
            return;
        }
        let (code, mut end) = (proto.linked(), proto.portable.code.len());
        if code.intercept_at(Pc(0)).is_none()
            && proto.charge(&mut self.heap, end * size_of::<Intercept>()).is_err()
        {
            return self.stop_counting();
        }
        code.allow_intercepts();
        let starts = block_starts(&proto.portable.code);
        for position in (0..end).rev().filter(|&position| starts[position]) {
            let (pc, length) = (Pc(position as u32), end - position);
            let length = u8::try_from(length).unwrap_or(u8::MAX);
            code.intercept_at(pc).inspect(|start| start.block_length.set(length));
            code.add_intercept(pc, Reasons::COUNT_BLOCK);
            end = position;
        }
    }
}

/// For each instruction, whether a block starts there. The driver may take over at a start, so none
/// lies between open results and their use.
fn block_starts(code: &[Instruction]) -> Vec<bool> {
    use Instruction::{Call, Return, TailCall, Vararg};
    let mut starts = vec![false; code.len() + 1];
    let mut since_start = 0;
    starts[0] = true;
    for (position, &instruction) in code.iter().enumerate() {
        let target = instruction.jump_target();
        target.inspect(|target| starts[target.0 as usize] = true);
        since_start = if starts[position] { 1 } else { since_start + 1 };
        starts[position + 1] |= match instruction {
            Call { results: Count::Open, .. } | Vararg { count: Count::Open, .. } => false,
            TailCall { .. } | Instruction::ForInCall { .. } => false,
            Call { .. } | Return { .. } => true,
            _ => target.is_some() || since_start >= SHORTEST_PERIOD / 2,
        };
    }
    starts
}
