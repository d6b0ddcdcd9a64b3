//! Walking a stack outward, through the coroutines that have resumed it.

use ciranda_bytecode::Variable;

use crate::object::{Frame, FrameFlags};
use crate::{Function, Thread};

/// One call of a function. It is valid until its thread runs again.
#[derive(Clone, Copy)]
pub struct Level {
    thread: Thread,
    number: usize,
}

impl Thread {
    /// The innermost call whose [number](Level::number) is below `limit`.
    pub fn level_below(self, limit: usize) -> Option<Level> {
        let is_call = |frame: Frame| !frame.is_hidden() && !frame.has(FrameFlags::BOUNDARY);
        let number = (0..limit.min(self.frame_count())).rfind(|&it| is_call(self.frame_at(it)))?;
        Some(Level { thread: self, number })
    }

    /// The innermost call in this thread, or else in those that have resumed it.
    pub fn innermost_level(self) -> Option<Level> {
        self.chain().find_map(|thread| thread.level_below(usize::MAX))
    }
}

impl Level {
    fn frame(self) -> Frame {
        assert!(self.number < self.thread.frame_count(), "the call has ended");
        self.thread.frame_at(self.number)
    }

    /// The thread that it is in.
    pub fn thread(self) -> Thread {
        self.thread
    }

    /// Its place in that thread, which is the same for as long as the call lasts.
    pub fn number(self) -> usize {
        self.number
    }

    /// The call that waits for this one, which may be in the thread that has resumed its own.
    pub fn caller(self) -> Option<Level> {
        let in_resumer = || self.thread.chain().nth(1)?.innermost_level();
        self.thread.level_below(self.number).or_else(in_resumer)
    }

    /// The function that runs there.
    pub fn function(self) -> Function {
        self.frame().function()
    }

    /// The line that it is on, unless it is native or stripped.
    pub fn line(self) -> Option<u32> {
        self.frame().line()
    }

    /// What its caller calls it.
    pub fn name(self) -> Option<Variable> {
        self.thread.name_of(self.frame())
    }

    /// Whether it has replaced the function that its caller called.
    pub fn is_tail_call(self) -> bool {
        self.frame().has(FrameFlags::TAIL)
    }
}
