//! The compiler from hot Lua functions and loops to machine code.
//!
//! Internal to Ciranda: its interface may change in any release.
//!
//! [`translate`] turns bytecode and its profile into the [`ir`], with the machinery of [`build`].
//! [`lower`] hands that to Cranelift. The VM's side, and the rules that compiled code keeps, are in
//! [`ciranda_vm::tier`].

#![deny(unsafe_code)]
#![allow(rustdoc::private_intra_doc_links)]

mod backend;
mod build;
mod ir;
mod lower;
mod report;
mod translate;

use std::cell::Cell;
use std::rc::Rc;

use backend::Executable;
use ciranda_bytecode::Pc;
use ciranda_vm::tier::{Compiled, Compiler, Exit, Inspector, MachineCode, Refusal, Request, Stubs};
use cranelift_codegen::ir::Function;
use lower::{StubAddresses, StubKind, Surroundings};
use report::Reporter;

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
    random: Option<Box<Cell<u64>>>,
}

impl Jit {
    /// A compiler that has taken no memory yet.
    pub fn new(mut options: Options) -> Jit {
        Jit {
            reporter: Rc::new(Reporter::new(&mut options)),
            stubs: None,
            random: options.fails_guards.then(Box::default),
        }
    }

    fn try_compile(
        &self,
        vm: &mut Inspector,
        request: Request,
        name: String,
    ) -> Result<Compiled, (Refusal, &'static str)> {
        let translate::Translation { graph, size, repays_entry, open, allows_closables } =
            translate::translate(vm, request)?;
        let failed = |refusal| (refusal, "there is no machine code or no memory for it");
        let saved: Box<[Cell<u64>]> = vec![Cell::new(0); graph.saved_words.into()].into();
        let surroundings = Surroundings {
            vm: vm.address(),
            stubs: self.stubs.as_ref().expect("the VM asks for them first").1,
            saved: saved.as_ptr().expose_provenance() as u64,
            first_exit: request.first_exit,
            random: self.random.as_ref().map(|state| state.as_ptr().expose_provenance() as u64),
        };
        let mut function = Function::new();
        let used = lower::lower(
            &graph,
            surroundings,
            backend::system_convention().map_err(failed)?,
            &mut function,
        );
        let executable = Executable::new(vec![function]).map_err(failed)?;

        let bytes = executable.code_bytes();
        self.reporter.say(|| format!("compiled {name}: {size} instructions, {bytes} bytes"));
        if self.reporter.lists_ir {
            self.reporter.say(|| graph.to_string());
        }
        self.reporter.name_code(executable.address(0), bytes, &name);
        let exit = |exit: ir::ExitId| Exit {
            kind: graph[exit].kind,
            sites: graph[exit].sites.clone(),
            ..graph[exit].snapshot.state.clone()
        };
        let code = Box::new(Unit { executable, saved, name, reporter: Rc::clone(&self.reporter) });
        Ok(Compiled {
            code,
            exits: used.into_iter().map(exit).collect(),
            size,
            repays_entry,
            open,
            allows_closables,
        })
    }
}

// SAFETY: this whole crate exists to keep the tier's rules, and is tested against the interpreter.
#[allow(unsafe_code)]
unsafe impl Compiler for Jit {
    fn stubs(&mut self, vm: u64) -> Result<Stubs, Refusal> {
        let addresses = match self.stubs {
            Some((_, addresses)) => addresses,
            None => {
                let system = backend::system_convention()?;
                let lower = |stub: StubKind| {
                    let mut function = Function::new();
                    stub.lower(vm, system, &mut function);
                    function
                };
                let executable = Executable::new(StubKind::ALL.map(lower).into());
                let executable = executable.inspect_err(|_| {
                    self.reporter.say(|| "the system allows no machine code".into())
                })?;
                self.reporter.name_code(executable.address(0), executable.code_bytes(), "stubs");
                let addresses =
                    StubAddresses(std::array::from_fn(|index| executable.address(index)));
                self.stubs.insert((executable, addresses)).1
            }
        };
        Ok(Stubs {
            enter: addresses.of(StubKind::Enter) as usize,
            interpret: addresses.of(StubKind::Interpret) as usize,
        })
    }

    fn compile(&mut self, vm: &mut Inspector, request: Request) -> Result<Compiled, Refusal> {
        let name = match request.pc {
            _ if !self.reporter.is_wanted() => String::new(),
            Pc(0) => format!("the function at {}", request.proto.place_defined()),
            pc => format!("the loop at {}", request.proto.place(pc)),
        };
        self.try_compile(vm, request, name.clone()).map_err(|(refusal, reason)| {
            self.reporter.say(|| format!("left {name} to the interpreter: {reason}"));
            refusal
        })
    }
}

/// The code of one entry point.
struct Unit {
    executable: Executable,
    /// Where its exits save words.
    saved: Box<[Cell<u64>]>,
    name: String,
    reporter: Rc<Reporter>,
}

impl MachineCode for Unit {
    fn address(&self) -> usize {
        self.executable.address(0) as usize
    }

    fn bytes(&self) -> usize {
        self.executable.bytes() + size_of_val(&*self.saved)
    }

    fn saved(&self, index: u16) -> u64 {
        self.saved[usize::from(index)].get()
    }

    fn discarded(&self, reason: &str) {
        self.reporter.say(|| format!("discarded {}: {reason}", self.name));
    }
}
