//! The VM's side of a compiled tier: what to compile, what it may assume, and how it runs.
//!
//! 1. Compiled code changes nothing but speed. It does the common cases of instructions, and
//!    charges the fuel that the interpreter would. With any other case it takes an [`Exit`], which
//!    writes out its frames, and the interpreter goes on from there.
//! 2. It also writes them out before each call, so whatever it calls finds a thread that is plain
//!    data. Its native frames are only a cache, and can be dropped whenever a call returns.
//! 3. Neither profiles nor compiled code keep an object alive. The collector has them forget it.
//! 4. It switches between coroutines by itself, as `switching.rs` describes.
//! 5. Whatever compiled code assumes is listed in `units.rs`, which discards it when that changes.
//! 6. A large program mostly gets baseline code instead, whose rules are in `interpreter/baseline.rs`.

mod assumptions;
mod baseline;
mod budget;
mod captures;
mod compiling;
mod exits;
mod heat;
mod helpers;
mod inspector;
mod known;
pub mod layout;
mod natives;
mod observe;
mod profile;
mod prospects;
mod registers;
mod running;
mod sampling;
mod switching;
mod thresholds;
mod units;

use std::any::Any;

pub use captures::Captures;
use ciranda_bytecode::Pc;
pub use exits::{Exit, ExitKind, FrameState, Location, Source, Unmade};
pub use helpers::{DECLINED, Helper, OPERATORS};
pub use inspector::{Inspector, ProtoRef, TableLayout};
pub use known::{Known, Types};
pub use observe::LONGEST_CHAIN;
pub(crate) use profile::Profile;
pub use profile::{Case, Met, Observed};
pub use registers::{Registers, handled_together, successors, takes_open_results};
pub(crate) use running::{Running, run_from_interpreter};
pub use switching::{STUCK, YIELDED};
pub(crate) use units::Units;

use crate::interpreter::LONGEST_FREE_COMPARISON;
pub use crate::interpreter::{Feedback, LearntInstruction, Target};
use crate::object::Proto;
pub use crate::table::ShapeId;
pub use crate::value::Tag;
use crate::{Error, Vm};

/// What compiled code and some helpers return in place of a number of results. The thread's frames
/// say what runs next, and every native frame of compiled code must return this in turn.
pub const UNWIND: i64 = -1;

/// When code is compiled.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Pace {
    /// Once it has run for long enough to repay that.
    #[default]
    WhenHot,
    /// As soon as it has run at all. For tests.
    Eager,
    /// As `WhenHot`, but slices of fuel are very short, and each function in which one ends gets
    /// baseline code. For tests.
    Baseline,
}

impl Pace {
    /// The pace that a user has chosen by name, which is `None` for no compiling.
    pub fn named(name: &str) -> Result<Option<Pace>, String> {
        match name {
            "on" => Ok(Some(Pace::WhenHot)),
            "off" => Ok(None),
            "eager" => Ok(Some(Pace::Eager)),
            _ => Err(format!("'{name}' is not 'on', 'off' or 'eager'")),
        }
    }
}

/// What earlier attempts at an entry point have shown not to work.
#[derive(Clone, Copy, Debug, Default)]
pub struct Caution {
    /// A guard must not be made before the loop that it is in.
    pub keeps_guards_in_loops: bool,
    /// Each instruction needs an exit of its own, so that one that fails can be named.
    pub separates_exits: bool,
}

/// What is to be compiled.
#[derive(Clone, Copy, Debug)]
pub struct Request {
    /// The function.
    pub proto: ProtoRef,
    /// Its first instruction, for the whole function, the start of a loop, or what follows a call.
    pub pc: Pc,
    /// Whether a loop starts there.
    pub is_loop: bool,
    /// The function's closure, if it has only ever had one.
    pub closure: Option<Known>,
    /// The number by which [`Helper::Exit`] is to know the unit.
    pub unit: u32,
    /// Whether the program has run many functions, so that samples show less of what is to come.
    pub is_in_large_program: bool,
    /// What to avoid.
    pub caution: Caution,
    /// Who would run it.
    pub need: Need,
}

/// What code is wanted for, which decides how much it must gain.
#[derive(Clone, Copy, Debug)]
pub enum Need {
    /// It must repay the cost of entering it.
    Interpreter,
    /// That saves the cost of leaving other code for the interpreter.
    CompiledCode,
    /// It is compiled whatever it gains.
    Tests,
}

/// The machine code of one entry point. Dropping it frees the code.
pub trait MachineCode {
    /// Its address. It takes a frame and its first register, and returns the number of results
    /// that it has left where the function was, or [`UNWIND`].
    fn address(&self) -> usize;
    /// The memory that it takes.
    fn bytes(&self) -> usize;
    /// The number of the exit that it takes from one of its points.
    fn exit(&self, point: u16) -> usize;
    /// Where it then has the word that a [`Source`] names.
    fn location(&self, point: u16, index: u16) -> Location;
    /// Hears why it will not be entered again.
    fn discarded(&self, reason: &str);
}

/// The result of compiling.
pub struct Compiled {
    /// The code.
    pub code: Box<dyn MachineCode>,
    /// Its exits, by number.
    pub exits: Vec<Exit>,
    /// What else the VM needs to know of it.
    pub summary: Summary,
}

/// What is known of a unit, apart from its code and its exits.
#[derive(Clone, Copy, Debug)]
pub struct Summary {
    /// How many instructions it stands for.
    pub size: usize,
    /// Whether one run of it gains more than it costs to enter it from the interpreter.
    pub repays_entry: bool,
    /// The registers that may have upvalues when it starts.
    pub open: Registers,
    /// Whether it may start with `<close>` variables pending.
    pub allows_closables: bool,
    /// Whether it leaves out objects that the interpreter would allocate.
    pub omits_objects: bool,
}

/// The baseline code of one function. `interpreter/baseline.rs` has its rules.
pub struct BaselineCode {
    /// Dropping it frees the code.
    pub pages: Box<dyn Any>,
    /// The memory that those take.
    pub page_bytes: usize,
    /// The instructions that it does, each as [`ProtoRef::learnt`] has described it.
    pub instructions: Vec<Pc>,
    /// Those at which it can be entered, with the addresses.
    pub entries: Vec<(Pc, usize)>,
}

impl BaselineCode {
    fn bytes(&self) -> usize {
        self.page_bytes + size_of_val(&*self.instructions) + size_of_val(&*self.entries)
    }
}

/// Why there is no code.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Refusal {
    /// It would be no faster, unless compiled code calls it.
    TooLittleGain,
    /// This entry point cannot be compiled.
    Unsuitable,
    /// Nothing can be: the system gives no executable memory.
    Unavailable,
}

/// The code through which a VM and its compiled code call each other.
#[derive(Clone, Copy, Debug, Default)]
pub struct Stubs {
    /// A C function that takes a frame, its first register and [`MachineCode::address`].
    pub enter: usize,
    /// Stands in for the code of a function that has none, by calling [`Helper::Interpret`].
    pub interpret: usize,
}

/// Turns hot functions and loops into machine code.
///
/// # Safety
/// The VM runs what it returns, which must do what the instructions do and keep this module's rules.
pub unsafe trait Compiler {
    /// The stubs for the VM at this address. They last as long as the compiler.
    fn stubs(&mut self, vm: u64) -> Result<Stubs, Refusal>;
    /// Compiles one entry point.
    fn compile(&mut self, vm: &mut Inspector, request: Request) -> Result<Compiled, Refusal>;
    /// Makes baseline code for a function, which may only ever have had this one closure.
    fn compile_baseline(
        &mut self,
        vm: &mut Inspector,
        function: ProtoRef,
        closure: Option<Known>,
    ) -> Result<BaselineCode, Refusal>;
}

/// A VM's compiler, and the state of its tier outside the heap.
#[derive(Default)]
pub(crate) struct Tier {
    compiler: Option<Box<dyn Compiler>>,
    pace: Pace,
    /// The fuel between two samples for baseline code.
    sampling_interval: u32,
    baseline_bytes: usize,
    stubs: Stubs,
    /// The functions that have profiles.
    warm: Vec<Proto>,
    profile_bytes: usize,
    /// The count of used fuel when the running code was last sampled.
    sampled_at: u64,
    /// The instructions of the live functions that have run.
    program_size: usize,
    /// How many instructions have been compiled so far.
    compiled_size: usize,
    budget: budget::Budget,
    /// The block that [`Helper::Allocate`] has found, or 0.
    allocated: usize,
    /// By tag, the address of the string that `type` gives.
    type_names: [u64; Tag::Proto as usize + 1],
    /// A kill that [`Helper::Refuel`] has met, for the exit that follows it to raise.
    kill: Option<Error>,
    /// A panic that is on its way past native frames, which it cannot unwind.
    panic: Option<Box<dyn Any + Send>>,
}

impl Tier {
    #[inline(always)]
    fn is_eager(&self) -> bool {
        self.pace == Pace::Eager
    }
}

impl Vm {
    /// Has hot code compiled from now on. It must come before any Lua code has run.
    pub fn set_compiler(&mut self, compiler: Box<dyn Compiler>, pace: Pace) {
        assert!(self.tier.stubs.enter == 0, "no code has been compiled yet");
        for tag in Types::ANY.tags() {
            self.tier.type_names[tag as usize] =
                Known::of(self.names.types[tag.type_index()]).bits();
        }
        self.tier.compiler = Some(compiler);
        self.tier.pace = pace;
    }

    /// The part of [`Vm::memory_used`] that is for profiles and compiled code.
    pub fn memory_for_compiling(&self) -> usize {
        self.tier.profile_bytes + self.tier.baseline_bytes + self.heap.units.bytes
    }
}
