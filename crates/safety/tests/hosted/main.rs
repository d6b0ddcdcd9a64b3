//! Runs scripts in a host that is hard on the VM, each in a process of its own.
//!
//! That process is this program again, as a [`host`].

mod hogs;
mod host;
mod mixed;

use std::env;
use std::process::ExitCode;

use anyhow::{Result, ensure};
use ciranda_testkit::corpus::{self, Script};
use ciranda_testkit::process::{Interpreter, Run};
use ciranda_vm::IS_STRESSED;
use host::Mode;
use libtest_mimic::{Arguments, Trial};
use mixed::Mix;

/// The most resident memory that a script of `stress/` may take.
const STRESS_MEMORY: u64 = 1 << 30;

fn trial(name: String, test: impl FnOnce() -> Result<()> + Send + 'static) -> Trial {
    Trial::test(name, || test().map_err(|error| format!("{error:#}").into()))
}

fn host(mode: Mode) -> Result<Interpreter> {
    Ok(Interpreter::new(env::current_exe()?).flag(mode.flag()))
}

fn script_trial(mode: Mode, script: &Script) -> Trial {
    let script = script.clone();
    trial(format!("{}/{}", mode.name(), script.name), move || {
        let run = script.test(&host(mode)?)?;
        ensure!(run.peak_memory < STRESS_MEMORY, "it took {} bytes", run.peak_memory);
        Ok(())
    })
}

/// Whether it is about the command, or waits for the world outside the VM.
fn needs_command(script: &Script) -> bool {
    let source = String::from_utf8_lossy(&script.source);
    let marks = [
        "arg[",
        "require \"command\"",
        "os.exit",
        "ciranda.net",
        "ciranda.fs",
        "ciranda.process",
        "ciranda.worker",
    ];
    marks.iter().any(|mark| source.contains(mark))
        || script.flags().iter().any(|flag| flag != host::VIRTUAL_TIME_FLAG)
}

fn main() -> Result<ExitCode> {
    let words: Vec<String> = env::args().skip(1).collect();
    if let Some(mode) = Mode::ALL.into_iter().find(|mode| words.first() == Some(&mode.flag())) {
        return host::run(mode, &words[1..]).map(|()| ExitCode::SUCCESS);
    }

    let mut trials = Vec::new();
    for script in corpus::scripts()?.iter().filter(|script| !needs_command(script)) {
        if script.is_heavy() {
            let too_slow = script.is_stress() && cfg!(debug_assertions);
            trials.push(script_trial(Mode::SmallStack, script).with_ignored_flag(too_slow));
        } else {
            trials.push(script_trial(Mode::Mixed, script).with_ignored_flag(!IS_STRESSED));
            trials.extend([Mode::Dropped, Mode::Preempted].map(|mode| script_trial(mode, script)));
            trials.extend(
                mixed::can_be_saved(&script.source).then(|| script_trial(Mode::Saved, script)),
            );
        }
    }
    trials.push(trial("saved/generated".into(), || mixed::run_generated(Mix::saved, 10)));
    trials.push(trial("mixed/generated".into(), || mixed::run_generated(Mix::random, 40)));
    for (name, source) in hogs::HOGS {
        trials.push(trial(format!("{}/{name}", Mode::Limited.name()), move || {
            Run::of(host(Mode::Limited)?.command().arg(source))?.successful().map(drop)
        }));
    }
    Ok(libtest_mimic::run(&Arguments::from_args(), trials).exit_code())
}
