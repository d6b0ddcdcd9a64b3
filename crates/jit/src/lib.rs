//! The compiler from hot Lua functions and loops to machine code.
//!
//! Internal to Ciranda: its interface may change in any release.
//!
//! [`translate`] turns bytecode and its profile into the [`ir`], with the machinery of [`build`].
//! [`lower`] turns that into instructions of a [`machine`]. The VM's side, and the rules that compiled code keeps, are in
//! [`ciranda_vm::tier`]. [`baseline`] is a second and much simpler compiler, for large programs.

#![deny(unsafe_code)]
#![allow(rustdoc::private_intra_doc_links)]

mod baseline;
mod build;
mod executable;
mod ir;
mod lower;
mod machine;
mod report;
mod translate;

use std::cell::Cell;
use std::panic::{self, AssertUnwindSafe};
use std::rc::Rc;

use ciranda_bytecode::Pc;
use ciranda_vm::tier::{
    BaselineCode, Compiled, Compiler, Exit, Inspector, Known, Location, MachineCode, Need,
    ProtoRef, Refusal, Request, Stubs,
};
use executable::Executable;
use lower::{ExitPoints, Lowered, StubAddresses, StubKind, Surroundings};
use machine::{A64, X64};
use report::Reporter;

const IS_A64: bool = cfg!(target_arch = "aarch64");

/// Whether code is made for this system and its processor.
fn is_supported() -> bool {
    #[cfg(target_arch = "x86_64")]
    let is_known = std::arch::is_x86_feature_detected!("sse4.1");
    #[cfg(not(target_arch = "x86_64"))]
    let is_known = IS_A64;
    is_known && cfg!(all(unix, target_endian = "little", target_pointer_width = "64"))
}

/// Hears each line of a report.
pub type Log = Box<dyn FnMut(&str)>;

/// How a [`Jit`] differs from the usual.
#[derive(Default)]
pub struct Options {
    /// Hears what is compiled, what is not and why, and what is discarded.
    pub log: Option<Log>,
    /// Whether the log gets the IR too.
    pub lists_ir: bool,
    /// Whether compiled code is named in the file that `perf` reads.
    pub perf_map: bool,
    /// Whether guards fail at random, which tests the exits.
    pub fails_guards: bool,
}

/// The compiler of one VM.
pub struct Jit {
    reporter: Rc<Reporter>,
    stubs: Option<(Executable, StubAddresses)>,
    /// How often it has made baseline code.
    baselines: u32,
    random: Option<Box<Cell<u64>>>,
}

impl Jit {
    /// A compiler that has taken no memory yet.
    pub fn new(mut options: Options) -> Jit {
        Jit {
            reporter: Rc::new(Reporter::new(&mut options)),
            stubs: None,
            baselines: 0,
            random: options.fails_guards.then(Box::default),
        }
    }

    fn make_stubs(&self, vm: u64) -> Result<(Executable, StubAddresses), Refusal> {
        is_supported().then_some(()).ok_or(Refusal::Unavailable)?;
        let (lower, mut code) =
            (if IS_A64 { StubKind::lower::<A64> } else { StubKind::lower::<X64> }, Vec::new());
        let starts = StubKind::ALL.map(|stub| {
            let start = code.len();
            code.extend(lower(stub, vm));
            code.resize(code.len().next_multiple_of(executable::ALIGNMENT), 0);
            start as u64
        });
        let executable = Executable::new(&code, 0)?;
        self.reporter.name_code(executable.address(), code.len(), "stubs");
        let addresses = StubAddresses(starts.map(|start| executable.address() + start));
        Ok((executable, addresses))
    }

    fn try_compile(
        &self,
        vm: &mut Inspector,
        request: Request,
        name: String,
    ) -> Result<Compiled, (Refusal, &'static str)> {
        let translate::Translation { graph, summary } = translate::translate(vm, request)?;
        let surroundings = Surroundings {
            vm: vm.address(),
            stubs: self.stubs.as_ref().expect("the VM asks for them first").1,
            unit: request.unit,
            random: self.random.as_ref().map(|state| state.as_ptr().expose_provenance() as u64),
        };
        let lower = if IS_A64 { lower::lower::<A64> } else { lower::lower::<X64> };
        let Lowered { code, exits: used, points } =
            lower(&graph, surroundings).ok_or((Refusal::Unsuitable, "it is too large"))?;
        let executable = Executable::new(&code, request.unit)
            .map_err(|refusal| (refusal, "there is no memory for its code"))?;

        let (size, bytes) = (summary.size, code.len());
        self.reporter.say(|| format!("compiled {name}: {size} instructions, {bytes} bytes"));
        if self.reporter.lists_ir {
            self.reporter.say(|| graph.to_string());
        }
        self.reporter.name_code(executable.address(), bytes, &name);
        let exit = |exit: ir::ExitId| Exit {
            kind: graph[exit].kind,
            sites: graph[exit].sites.clone(),
            ..graph[exit].snapshot.state.clone()
        };
        let code = Box::new(Unit { executable, points, name, reporter: Rc::clone(&self.reporter) });
        Ok(Compiled { code, exits: used.into_iter().map(exit).collect(), summary })
    }

    fn try_compile_baseline(
        &mut self,
        vm: &mut Inspector,
        function: ProtoRef,
        closure: Option<Known>,
    ) -> Result<BaselineCode, Refusal> {
        is_supported().then_some(()).ok_or(Refusal::Unavailable)?;
        let write = if IS_A64 { baseline::write::<A64> } else { baseline::write::<X64> };
        let baseline::FunctionCode { code, instructions, mut entries } =
            write(vm, function, closure);
        if entries.is_empty() || code.len() > lower::MOST_BYTES {
            return Err(Refusal::Unsuitable);
        }
        self.baselines = self.baselines.wrapping_add(1);
        let executable = Executable::new(&code, self.baselines)?;
        entries.iter_mut().for_each(|(_, position)| *position += executable.address() as usize);
        if self.reporter.is_wanted() {
            let name = format!("baseline code for {}", function.place_defined());
            let (size, bytes) = (instructions.len(), code.len());
            self.reporter.say(|| format!("made {name}: {size} instructions, {bytes} bytes"));
            self.reporter.name_code(executable.address(), bytes, &name);
        }
        let page_bytes = executable.bytes();
        Ok(BaselineCode { pages: Box::new(executable), page_bytes, instructions, entries })
    }
}

// SAFETY: this whole crate exists to keep the tier's rules, and is tested against the interpreter.
#[allow(unsafe_code)]
unsafe impl Compiler for Jit {
    fn stubs(&mut self, vm: u64) -> Result<Stubs, Refusal> {
        let addresses = match self.stubs {
            Some((_, addresses)) => addresses,
            None => {
                let (executable, addresses) = self.make_stubs(vm).inspect_err(|_| {
                    self.reporter.say(|| "the system allows no machine code".into())
                })?;
                self.stubs.insert((executable, addresses)).1
            }
        };
        Ok(Stubs {
            enter: addresses.of(StubKind::Enter) as usize,
            interpret: addresses.of(StubKind::Interpret) as usize,
        })
    }

    fn compile(&mut self, vm: &mut Inspector, mut request: Request) -> Result<Compiled, Refusal> {
        // Tests are small programs, and must reach the code that is made for large ones too.
        request.is_in_large_program |= self.random.is_some() && request.unit.is_multiple_of(2);
        let name = match request.pc {
            _ if !self.reporter.is_wanted() => String::new(),
            Pc(0) => format!("the function at {}", request.proto.place_defined()),
            pc if request.is_loop => format!("the loop at {}", request.proto.place(pc)),
            Pc(next) => format!("what follows the call at {}", request.proto.place(Pc(next - 1))),
        };
        let attempt = || self.try_compile(vm, request, name.clone());
        let outcome = contain_faults(matches!(request.need, Need::Tests), attempt)
            .unwrap_or(Err((Refusal::Unsuitable, "the compiler has failed")));
        outcome.map_err(|(refusal, reason)| {
            self.reporter.say(|| format!("did not optimise {name}: {reason}"));
            refusal
        })
    }

    fn compile_baseline(
        &mut self,
        vm: &mut Inspector,
        function: ProtoRef,
        closure: Option<Known>,
    ) -> Result<BaselineCode, Refusal> {
        let attempt = || self.try_compile_baseline(vm, function, closure);
        contain_faults(false, attempt).unwrap_or(Err(Refusal::Unsuitable))
    }
}

/// A fault in the compiler must not bring a host down, but tests must see it.
fn contain_faults<T>(is_test: bool, work: impl FnOnce() -> T) -> Option<T> {
    match panic::catch_unwind(AssertUnwindSafe(work)) {
        Err(payload) if is_test || cfg!(debug_assertions) => panic::resume_unwind(payload),
        outcome => outcome.ok(),
    }
}

/// The code of one entry point.
struct Unit {
    executable: Executable,
    points: ExitPoints,
    name: String,
    reporter: Rc<Reporter>,
}

impl MachineCode for Unit {
    fn address(&self) -> usize {
        self.executable.address() as usize
    }

    fn bytes(&self) -> usize {
        self.executable.bytes() + self.points.bytes()
    }

    fn exit(&self, point: u16) -> usize {
        self.points.exit(point)
    }

    fn location(&self, point: u16, index: u16) -> Location {
        self.points.location(point, index)
    }

    fn discarded(&self, reason: &str) {
        self.reporter.say(|| format!("discarded {}: {reason}", self.name));
    }
}
