//! Runs a script under a random mix of the things that a host can do to it, and none may show.
//!
//! `CIRANDA_MIX_SEED` chooses other mixes and programs, and `CIRANDA_MIX_PROGRAMS` more programs.
//! `CIRANDA_MIX_RARITY` makes what is slow that many times rarer in those.

mod c_pcall;
mod choice;
mod debugger;
mod state;

use std::sync::{Arc, Mutex};
use std::{env, fs, thread};

use anyhow::{Context, Result, ensure};
pub use choice::{Mix, can_be_saved};
use ciranda::{Budget, Cx, Step, Task};
use ciranda_testkit::{differential, generator};
use state::{Output, State};

/// After so many steps, the fuel of one may be twice as much.
const STEPS_PER_DOUBLING: u32 = 8;

/// What a script may hold for a while, so that it cannot be saved just then.
const UNSAVED: [&str; 3] =
    ["cannot save a file", "cannot save a light userdata", "cannot save a C frame"];

const NO_MEMORY: &str = "not enough memory";

fn setting(name: &str, default: u64) -> u64 {
    env::var(name).ok().and_then(|text| text.parse().ok()).unwrap_or(default)
}

/// What happened on the way to a script's end.
#[derive(Default)]
struct Events {
    restores: u32,
    breakpoints_met: u32,
    has_lacked_memory: bool,
}

/// Steps the main task, and the others once that has ended. Returns whether all have.
fn step(cx: &mut Cx, main: &mut Option<Task>, budget: Budget) -> Result<bool> {
    let step = match main {
        Some(main) => main.step(cx, budget)?,
        None => cx.step_tasks(budget),
    };
    if let Step::Pending = step {
        cx.next_timer().into_iter().for_each(thread::sleep);
    }
    Ok(matches!(step, Step::Done(())) && main.take().is_none())
}

fn run(name: &str, source: &[u8], mix: &mut Mix, output: Output) -> Result<Events> {
    let mut state = State::new(name, mix, output.clone())?;
    let mut main = Some(state.with(|cx| cx.load(name, source).and_then(|it| cx.task(&it, ())))?);
    // Closing these would run their finalisers, which may remove files that the script still needs.
    let mut left_behind = Vec::new();
    let mut events = Events::default();
    for turn in 0.. {
        let most = 8_u64.saturating_mul(2_u64.saturating_pow(turn / STEPS_PER_DOUBLING));
        let budget =
            if mix.preempts { Budget::fuel(mix.random.u64(1..=most)) } else { Budget::UNLIMITED };
        let mut refusal = mix.refusal();
        let is_done = state.with(|cx| refusal.during(cx, |cx| step(cx, &mut main, budget)))?;
        events.has_lacked_memory |= refusal.has_raised;
        events.breakpoints_met += state.take_breakpoints_met()?;
        if is_done {
            break;
        }
        if mix.saves && mix.random.u64(..mix.save_rarity) == 0 {
            let mut bytes = Vec::new();
            match state.with(|cx| cx.persist().save_state(&main, &mut bytes)) {
                Err(error) if UNSAVED.iter().any(|it| error.message().contains(it)) => continue,
                outcome => outcome.with_context(|| format!("save {turn}"))?,
            }
            let mut next = State::new(name, mix, output.clone())?;
            let tasks = next.with(|cx| cx.persist().restore_state(&bytes[..]));
            state.silence();
            left_behind.push((std::mem::replace(&mut state, next), main));
            main = tasks.with_context(|| format!("restore {turn}"))?.pop();
            events.restores += 1;
        }
    }
    drop(state);
    Ok(events)
}

/// Runs a Lua test with the mix that `choose` makes of its source and a seed.
pub fn run_file(
    name: &str,
    virtual_time: bool,
    choose: fn(&[u8], u64) -> Mix,
    output: fn(&[u8]),
) -> Result<()> {
    let source = fs::read(name)?;
    let mut mix = Mix { virtual_time, ..choose(&source, setting("CIRANDA_MIX_SEED", 0)) };
    eprintln!("{mix:?}");
    let events = run(name, &source, &mut mix, Arc::new(output))?;
    ensure!(events.restores > 0 || !mix.saves || mix.calls_through_c, "it was never saved");
    Ok(())
}

fn run_generated_program(source: &str, mix: &mut Mix) -> (Vec<u8>, Result<Events>) {
    let text = Arc::new(Mutex::new(Vec::new()));
    let sink = text.clone();
    let output = Arc::new(move |bytes: &[u8]| sink.lock().unwrap().extend_from_slice(bytes));
    let outcome = run("generated.lua", source.as_bytes(), mix, output);
    (text.lock().unwrap().clone(), outcome)
}

/// Each generated program must print what it does in a plain run, unless it is refused memory.
pub fn run_generated(choose: fn(&[u8], u64) -> Mix, programs: u64) -> Result<()> {
    let (first, mut restores, mut breakpoints_met) = (setting("CIRANDA_MIX_SEED", 0), 0, 0);
    let mut has_debugged = false;
    for seed in first..first + setting("CIRANDA_MIX_PROGRAMS", programs) {
        let source = differential::script(seed..seed + 1);
        let (expected, outcome) = run_generated_program(&source, &mut Mix::plain(b"", 0));
        outcome.with_context(|| format!("program {seed}, in a plain run"))?;

        let mut mix = choose(generator::program(seed).as_bytes(), seed);
        mix.refuses_memory = mix.could_refuse_memory;
        mix.make_cheaper(setting("CIRANDA_MIX_RARITY", 1));
        let (actual, outcome) = run_generated_program(&source, &mut mix);
        let has_lacked_memory = match &outcome {
            Ok(events) => events.has_lacked_memory,
            Err(error) => format!("{error:#}").contains(NO_MEMORY),
        } || String::from_utf8_lossy(&actual).contains(NO_MEMORY);
        if mix.refuses_memory && has_lacked_memory {
            continue;
        }
        let events = outcome.with_context(|| format!("program {seed}, with {mix:?}"))?;
        let difference = || ciranda_testkit::difference(&expected, &actual);
        ensure!(actual == expected, "program {seed} differs with {mix:?}\n{}", difference());
        restores += events.restores;
        breakpoints_met += events.breakpoints_met;
        has_debugged |= mix.debugs;
    }
    ensure!(restores > 0, "no program was saved while it ran");
    ensure!(breakpoints_met > 0 || !has_debugged, "no program met a breakpoint");
    Ok(())
}
