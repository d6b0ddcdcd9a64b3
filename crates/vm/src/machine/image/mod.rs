//! Objects taken apart into plain data, and put together again from data that nobody trusts.
//!
//! 1. An image says nothing of the linked form, of compiled code or of where a stack is.
//! 2. Whatever can be derived is derived, and so cannot be forged: where a callee's frame starts,
//!    what becomes of its results, and a frame's flags.
//! 3. Nothing here is a safe point. What is built is garbage until the caller stores it, and is
//!    fit to be collected at every stage.

mod chains;
mod code;
mod flow;
mod origin;
mod read;
mod write;

use ciranda_bytecode::{Instruction, Pc};

pub use self::code::{Code, Inspection, Variable};
pub use self::origin::Origin;
use crate::object::Results;
pub use crate::object::StringPrefetcher;
pub use crate::table::image::{Field, KeyId, Record, Template};
use crate::{Error, SavedState, Thread, Value};

/// Why an image cannot be taken, or be built from.
#[derive(Debug)]
pub enum ImageError {
    /// What is wrong, as a noun phrase.
    Unfit(&'static str),
    /// The VM ran out of memory.
    Stopped(Error),
}

impl From<Error> for ImageError {
    fn from(error: Error) -> Self {
        Self::Stopped(error)
    }
}

type ImageResult<T> = Result<T, ImageError>;

#[inline]
fn require(holds: bool, otherwise: &'static str) -> ImageResult<()> {
    if holds { Ok(()) } else { Err(ImageError::Unfit(otherwise)) }
}

/// Where a thread is in its life.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum ThreadStage {
    /// It has not started, and its one value is its body.
    Fresh,
    /// It has yielded.
    Yielded,
    /// It is part of a chain: a task's, or one that has transferred away.
    Chained,
    /// It has returned, or has been closed.
    #[default]
    Finished,
    /// An error has ended it.
    Failed,
}

/// A thread as plain data. One image can be used for many threads in turn.
#[derive(Default)]
pub struct ThreadImage {
    /// Where it is in its life.
    pub stage: ThreadStage,
    /// Whether it starts a chain.
    pub is_root: bool,
    /// In a chain, the thread that has resumed it. For a root that has transferred away, the end of
    /// its chain. For a failed thread, its error.
    pub link: Value,
    /// Its frames, outermost first.
    pub frames: Vec<FrameImage>,
    /// The values of all the frames, in that order.
    pub values: Vec<Value>,
    /// The values that closures share, by rising index. They are nil in `values`.
    pub variables: Vec<(usize, Variable)>,
    /// The indices of the values that are to be closed, rising.
    pub closables: Vec<usize>,
}

impl ThreadImage {
    /// Makes it the image of a finished thread.
    pub fn clear(&mut self) {
        (self.stage, self.is_root, self.link) = (ThreadStage::Finished, false, Value::NIL);
        self.frames.clear();
        self.values.clear();
        self.variables.clear();
        self.closables.clear();
    }
}

/// One frame of a [`ThreadImage`].
pub struct FrameImage {
    /// The function that runs there. The machine's own frames have none.
    pub function: Value,
    /// Where it goes on.
    pub kind: FrameKind,
    /// How many of the thread's values are its own.
    pub values: usize,
}

/// Where a frame goes on.
pub enum FrameKind {
    /// A Lua function. Its values are its extra arguments, and then its registers.
    Lua {
        /// The instruction that it goes on with, after any call that it is in.
        next: u32,
        /// The number of its extra arguments.
        varargs: usize,
        /// Whether it has replaced the function that was called.
        is_tail_call: bool,
        /// Whether it takes the opposite of the answer of the metamethod that it is in.
        negates: bool,
    },
    /// A native function that has not started. Its values are its arguments.
    Unstarted,
    /// A native function that only has to return what its request gives it.
    Returning {
        /// Whether the code that it has called may yield.
        may_yield: bool,
    },
    /// A native function between two steps. Its values are its slots.
    Native(Box<NativeStep>),
    /// A native function in which an error has arisen, so that it never goes on.
    Abandoned,
    /// The call of a message handler.
    Handler {
        /// Whether the handler has been called.
        has_started: bool,
    },
    /// The only frame of a thread that is being closed.
    Closing {
        /// Whether the threads before it are closed next.
        is_abort: bool,
        /// Whether there is an error.
        has_failed: bool,
    },
    /// The frame below a task's function. In the place of a function it has the task's label.
    Task {
        /// Whether an error is unwinding to it.
        has_failed: bool,
    },
}

/// A point in the [form](crate::FrameForm) of a native function.
pub struct NativeStep {
    /// The version of the form.
    pub version: u8,
    /// The step at which it goes on.
    pub step: u8,
    /// How many of its slots lie below the results of its request.
    pub kept_slots: usize,
    /// Whether its protected request has failed.
    pub has_failed: bool,
    /// Whether the code that it has called may yield, whatever its form says.
    pub may_yield: bool,
    /// What it keeps outside its slots.
    pub state: Option<SavedState>,
}

/// Where an instruction has put the function that it calls.
#[derive(Clone, Copy)]
enum Callee {
    /// In this register.
    At(usize),
    /// Above all the registers.
    AboveRegisters,
    /// Above the operands that are left, in a register from the first number to the second.
    Within(usize, usize),
}

/// How the instruction before `next` makes a call, if it can make one.
fn call_before(code: &[Instruction], next: Pc, negates: bool) -> Option<(Callee, Results)> {
    use ciranda_bytecode::Count::Open;
    use {Callee::*, Instruction::*};
    Some(match *code.get((next.0 as usize).checked_sub(1)?)? {
        Call { function, results, .. } => (At(function.0.into()), results.into()),
        TailCall { function, .. } => (At(function.0.into()), Results::OPEN),
        ForInCall { state, variables } => (At(usize::from(state.0) + 4), Results::fixed(variables)),
        GetUpvalueField { dst, .. } | GetIndex { dst, .. } | GetMethod { dst, .. } => {
            (AboveRegisters, Results::store_in(dst))
        }
        Arith { dst, .. } | Unary { dst, .. } => (AboveRegisters, Results::store_in(dst)),
        SetUpvalueField { .. } | SetIndex { .. } => (AboveRegisters, Results::fixed(0)),
        Compare { .. } | JumpCompare { .. } => {
            (AboveRegisters, if negates { Results::NEGATED_CONDITION } else { Results::CONDITION })
        }
        Concat { first, count } => {
            let first = usize::from(first.0);
            (Within(first + 2, first + usize::from(count)), Results::CONCAT)
        }
        Return { first, count: Open } => (Within(first.0.into(), usize::MAX), Results::REPEAT),
        Close { .. } | Return { .. } => (AboveRegisters, Results::REPEAT),
        _ => return None,
    })
}

impl Thread {
    /// The function and the slots of its top frame, if that is at a step which
    /// [follows a wait](crate::Resumption::after_wait).
    pub fn waiting_call(&self) -> Option<(&'static crate::Native, &[Value])> {
        let frame = self.frames().next().filter(|frame| !frame.is_lua())?;
        frame.native().form().resumption(frame.info.get().step()).filter(|it| it.is_wait)?;
        let (base, count) = (frame.base.get(), self.top.get().since(frame.base.get()));
        // SAFETY: the slots below the top hold values, and move only when the thread runs or at a
        // safe point, after which the caller's handle is spent.
        Some((frame.native(), unsafe { std::slice::from_raw_parts(base.as_ptr(), count) }))
    }

    /// The state of that frame.
    pub fn waiting_state(self) -> Option<crate::Userdata> {
        self.frames().next()?.state()
    }
}
