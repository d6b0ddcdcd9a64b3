//! Whether a state compiles its hot code, and who hears of that.

use std::str::FromStr;

use ciranda_vm::Vm;
use ciranda_vm::tier::Pace;

use crate::{Builder, Error, Libs, panics};

/// Whether hot functions and loops are compiled to machine code. It changes nothing but speed.
///
/// Only x86-64 and AArch64 Unix systems that allow executable memory compile. Others interpret.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Jit {
    /// Code is compiled once it has run for long enough to repay that.
    On,
    /// Everything is interpreted.
    Off,
    /// Code is compiled at the first chance, which is slow. For tests.
    Eager,
    /// As `Eager`, and compiled code goes back to the interpreter at random. For Ciranda's own tests.
    #[doc(hidden)]
    Faulty,
    /// As `On`, and each function soon gets baseline code. For Ciranda's own tests.
    #[doc(hidden)]
    Baseline,
}

impl FromStr for Jit {
    type Err = Error;

    fn from_str(name: &str) -> Result<Jit, Error> {
        match Pace::named(name) {
            Ok(Some(Pace::Eager)) => Ok(Jit::Eager),
            Ok(Some(_)) => Ok(Jit::On),
            Ok(None) => Ok(Jit::Off),
            Err(_) if name == "faulty" => Ok(Jit::Faulty),
            Err(_) if name == "baseline" => Ok(Jit::Baseline),
            Err(complaint) => Err(Error::runtime(complaint)),
        }
    }
}

type Log = Box<dyn FnMut(&str) + Send>;

/// What a [`Builder`] has been told of the compiler.
#[derive(Default)]
pub(crate) struct JitSettings {
    choice: Option<Jit>,
    log: Option<Log>,
    lists_ir: bool,
    perf_map: bool,
}

impl Builder {
    /// Chooses whether hot code is compiled. The default is [`Jit::On`] with [`Libs::All`]. With
    /// fewer libraries it is [`Jit::Off`], since a compiler is more surface for an attacker.
    ///
    /// ```
    /// # use ciranda::{Jit, Libs, Lua};
    /// let mut lua = Lua::builder().libs(Libs::Safe).jit(Jit::On).build()?;
    /// let sum: i64 = lua.eval("local n = 0 for i = 1, 30000 do n = n + i % 3 end return n")?;
    /// assert_eq!(sum, 30_000);
    /// # Ok::<(), ciranda::Error>(())
    /// ```
    pub fn jit(mut self, choice: Jit) -> Self {
        self.jit.choice = Some(choice);
        self
    }

    /// Receives a line for each function or loop that is compiled, refused or discarded, and with
    /// `lists_ir` the IR of each that is compiled. The wording may change in any release.
    pub fn jit_log(mut self, lists_ir: bool, log: impl FnMut(&str) + Send + 'static) -> Self {
        self.jit.log = Some(Box::new(log));
        self.jit.lists_ir = lists_ir;
        self
    }

    /// Names compiled code in `/tmp/perf-PID.map`, which Linux's `perf` reads.
    pub fn jit_perf_map(mut self, is_written: bool) -> Self {
        self.jit.perf_map = is_written;
        self
    }
}

impl JitSettings {
    /// Gives a new VM its compiler.
    pub(crate) fn install(self, vm: &mut Vm, libs: Libs) {
        let usual = if libs == Libs::All { Jit::On } else { Jit::Off };
        let stressed =
            ciranda_vm::IS_STRESSED.then(|| std::env::var("CIRANDA_JIT").ok()?.parse().ok());
        let choice = self.choice.or(stressed.flatten()).unwrap_or(usual);
        vm.set_data(choice);
        let pace = match choice {
            Jit::Off => return,
            Jit::On => Pace::WhenHot,
            Jit::Eager | Jit::Faulty => Pace::Eager,
            Jit::Baseline => Pace::Baseline,
        };
        let contained = |mut log: Log| -> ciranda_jit::Log {
            Box::new(move |line| panics::contain(|| log(line)).unwrap_or(()))
        };
        let options = ciranda_jit::Options {
            log: self.log.map(contained),
            lists_ir: self.lists_ir,
            perf_map: self.perf_map,
            fails_guards: choice == Jit::Faulty,
        };
        vm.set_compiler(Box::new(ciranda_jit::Jit::new(options)), pace);
    }
}
