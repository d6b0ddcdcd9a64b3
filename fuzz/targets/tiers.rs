//! Source text, which must do the same when it is compiled as when it is interpreted.

#![no_main]

use std::sync::{Arc, Mutex};
use std::time::Duration;

use ciranda::{Jit, Libs, Lua};
use ciranda_compiler::Options;
use ciranda_vm::{HasVm, Stress};
use libfuzzer_sys::Corpus;

const FUEL: u64 = 30_000;
const MEMORY_LIMIT: usize = 8 << 20;

/// With these a script can see when the collector runs, which is not promised.
const ABOUT_THE_COLLECTOR: [&str; 3] = ["collectgarbage", "__gc", "__mode"];

/// What it prints, and then how it ends.
fn transcript(source: &[u8], jit: Jit, stress: Stress) -> String {
    let printed = Arc::new(Mutex::new(Vec::new()));
    let sink = printed.clone();
    let builder = Lua::builder().libs(Libs::Safe).jit(jit).memory_limit(MEMORY_LIMIT);
    let builder = builder.seed(0).clock(|| Duration::ZERO);
    let mut lua = builder.output(move |text| sink.lock().unwrap().extend(text)).build().unwrap();
    lua.set_warning_handler(|_, _| {});
    lua.vm().set_stress(stress);
    lua.set_fuel_limit(Some(FUEL));
    let outcome = lua.load("script", source).and_then(|main| main.call::<()>(&mut lua, ()));
    let ending = outcome.err().map(|error| error.message().to_owned());
    format!("{}\n{ending:?}", printed.lock().unwrap().escape_ascii())
}

libfuzzer_sys::fuzz_target!(|source: &[u8]| -> Corpus {
    let text = String::from_utf8_lossy(source);
    if ABOUT_THE_COLLECTOR.iter().any(|word| text.contains(word))
        || ciranda_compiler::compile(source, b"=script", Options::default()).is_err()
    {
        return Corpus::Reject;
    }
    let jit = [Jit::Eager, Jit::Faulty, Jit::Eager, Jit::Baseline][source.len() % 4];
    let stress = [Stress::Off, Stress::Off, Stress::Step][source.len() % 3];
    let both = [transcript(source, Jit::Off, stress), transcript(source, jit, stress)];
    // The collector uses fuel too, so one run may be cut off a little before the other.
    let [interpreted, compiled] = &both;
    let has_met_limit = both.iter().any(|it| it.contains("memory") || it.contains("fuel"));
    assert!(interpreted == compiled || has_met_limit, "\n{interpreted}\n{compiled}");
    Corpus::Keep
});
