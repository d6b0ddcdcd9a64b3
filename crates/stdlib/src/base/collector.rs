//! `collectgarbage`

use std::mem;

use ciranda_vm::{Call, Decision, Result, Value};

use crate::support::{arg_choice, return_text};

#[derive(Clone, Copy)]
enum Action {
    Collect,
    Run(bool),
    Count,
    Step,
    IsRunning,
    Incremental,
    Generational,
    SetPause,
    SetStepMultiplier,
}

const ACTIONS: [(&str, Action); 10] = [
    ("collect", Action::Collect),
    ("stop", Action::Run(false)),
    ("restart", Action::Run(true)),
    ("count", Action::Count),
    ("step", Action::Step),
    ("isrunning", Action::IsRunning),
    ("incremental", Action::Incremental),
    ("generational", Action::Generational),
    ("setpause", Action::SetPause),
    ("setstepmul", Action::SetStepMultiplier),
];

/// `collectgarbage([option [, ...]])`
pub(super) fn collectgarbage(call: &mut Call) -> Result<Decision> {
    let action = arg_choice(call, 1, Some(Action::Collect), &ACTIONS)?;
    if call.is_finalizing() {
        return call.ret1(Value::NIL);
    }
    call.commit();
    let result: Value = match action {
        Action::Collect => call.collect().map(|()| 0)?.into(),
        Action::Run(running) => {
            call.collector().running = running;
            0.into()
        }
        // Compiling must change nothing that a script can see.
        Action::Count => {
            (call.memory_used().saturating_sub(call.memory_for_compiling()) as f64 / 1024.0).into()
        }
        Action::Step => {
            let kilobytes = parameter(call, 2)?;
            call.collect_step(kilobytes as usize)?.into()
        }
        Action::IsRunning => call.collector().running.into(),
        Action::Incremental => {
            let given = [parameter(call, 2)?, parameter(call, 3)?, parameter(call, 4)?];
            let settings = call.collector();
            let fields =
                [&mut settings.pause, &mut settings.step_multiplier, &mut settings.step_size];
            set_unless_zero(fields, given);
            return switch_mode(call, false);
        }
        Action::Generational => {
            let given = [parameter(call, 2)?, parameter(call, 3)?];
            let settings = call.collector();
            set_unless_zero(
                [&mut settings.minor_multiplier, &mut settings.major_multiplier],
                given,
            );
            return switch_mode(call, true);
        }
        Action::SetPause => {
            let pause = parameter(call, 2)?;
            i64::from(mem::replace(&mut call.collector().pause, pause)).into()
        }
        Action::SetStepMultiplier => {
            let multiplier = parameter(call, 2)?;
            i64::from(mem::replace(&mut call.collector().step_multiplier, multiplier)).into()
        }
    };
    call.ret1(result)
}

/// An optional argument, clamped to the range of a setting.
fn parameter(call: &mut Call, n: usize) -> Result<u32> {
    Ok(call.opt_int(n, 0)?.clamp(0, i32::MAX.into()) as u32)
}

fn set_unless_zero<const N: usize>(fields: [&mut u32; N], given: [u32; N]) {
    for (field, value) in fields.into_iter().zip(given).filter(|&(_, value)| value != 0) {
        *field = value;
    }
}

/// Sets the mode and returns the name of the former one.
fn switch_mode(call: &mut Call, generational: bool) -> Result<Decision> {
    let was_generational = mem::replace(&mut call.collector().generational, generational);
    return_text(call, if was_generational { b"generational" } else { b"incremental" })
}
