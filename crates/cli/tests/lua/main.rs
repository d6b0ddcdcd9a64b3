//! Runs every script of `lua-tests/` through the `ciranda` command, each as a test of its own,
//! and a few hundred generated programs.
//!
//! The tests under `eager/`, `faulty/` and `baseline/` do so with everything compiled. Only an optimised build runs the scripts so.
//!
//! When `CIRANDA_REFERENCE` names Lua 5.4.8, the tests under `reference/` hold it to the same expected output.

mod generated;

use anyhow::Result;
use ciranda_testkit::corpus::{self, Script};
use ciranda_testkit::process::Interpreter;
use libtest_mimic::{Arguments, Trial};

fn trial(name: String, test: impl FnOnce() -> Result<()> + Send + 'static) -> Trial {
    Trial::test(name, || test().map_err(|error| format!("{error:#}").into()))
}

fn script_trial(name: String, script: &Script, interpreter: &Interpreter) -> Trial {
    let (script, interpreter) = (script.clone(), interpreter.clone());
    trial(name, move || script.test(&interpreter).map(drop))
}

fn main() -> Result<std::process::ExitCode> {
    let ciranda = Interpreter::new(env!("CARGO_BIN_EXE_ciranda"));
    let reference = ciranda_testkit::reference();
    let eager_modes = ["eager", "faulty", "baseline"]
        .map(|mode| (mode, ciranda.clone().variable("CIRANDA_JIT", mode)));
    let mut trials = Vec::new();
    for script in corpus::scripts()? {
        // Unoptimised, the stress scripts take minutes. `--include-ignored` runs them all the same.
        let too_slow = script.is_stress() && cfg!(debug_assertions);
        trials
            .push(script_trial(script.name.clone(), &script, &ciranda).with_ignored_flag(too_slow));
        for (mode, interpreter) in &eager_modes {
            let trial = script_trial(format!("{mode}/{}", script.name), &script, interpreter);
            trials.push(trial.with_ignored_flag(cfg!(debug_assertions)));
        }
        if let Some(reference) = reference.as_ref().filter(|_| script.runs_on_reference()) {
            trials.push(script_trial(format!("reference/{}", script.name), &script, reference));
        }
    }
    trials.extend(generated::trials(ciranda, reference));
    trials.extend(eager_modes.map(generated::in_mode));
    Ok(libtest_mimic::run(&Arguments::from_args(), trials).exit_code())
}
