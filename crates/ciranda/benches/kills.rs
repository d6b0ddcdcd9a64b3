//! How long a runaway script goes on after it has been told to stop, under a 64 MB limit.
//!
//! `cargo bench -p ciranda --bench kills`. A debug build runs it at a tiny size.

#[path = "../tests/it/runaways.rs"]
mod runaways;

use std::thread;
use std::time::{Duration, Instant};

use ciranda::{Cx, ErrorKind, Function, Libs, Lua, Result};
use runaways::{PRELUDE, RUNAWAYS};

const IS_TINY: bool = cfg!(debug_assertions);
const MEMORY_LIMIT: usize = if IS_TINY { 4 << 20 } else { 64 << 20 };
/// Makes each script's data take a large part of the limit.
const SCALE: u32 = if IS_TINY { 1 } else { 25 };
/// Each script is stopped at each of these times after its start, and the worst delay is shown.
const MOMENTS: [u64; 5] = if IS_TINY { [1; 5] } else { [3, 11, 29, 67, 151] };
const FUEL: u64 = 100_000;

fn sandbox() -> Result<Lua> {
    let mut lua = Lua::builder().libs(Libs::Safe).memory_limit(MEMORY_LIMIT).seed(1).build()?;
    lua.eval::<()>(PRELUDE)?;
    Ok(lua)
}

fn stopped_at(cx: &mut Cx, script: &Function, by: ErrorKind) -> Instant {
    let error = script.call::<()>(cx, ()).expect_err("a runaway never returns");
    let now = Instant::now();
    assert_eq!(error.kind(), by, "{error}");
    cx.set_timeout(None);
    cx.set_fuel_limit(None);
    now
}

fn deadline(cx: &mut Cx, script: &Function, moment: Duration) -> Duration {
    let due = Instant::now() + moment;
    cx.set_timeout(Some(moment));
    stopped_at(cx, script, ErrorKind::Deadline) - due
}

fn interrupt(cx: &mut Cx, script: &Function, moment: Duration) -> Duration {
    let interrupt = cx.interrupt_handle();
    let trigger = thread::spawn(move || {
        thread::sleep(moment);
        interrupt.trigger();
        Instant::now()
    });
    stopped_at(cx, script, ErrorKind::Interrupted) - trigger.join().expect("no panic")
}

fn main() -> Result<()> {
    println!(
        "{:<44} {:>8} {:>10} {:>10} {:>14}",
        "",
        "heap",
        "deadline",
        "interrupt",
        format!("{FUEL} fuel")
    );
    for runaway in RUNAWAYS {
        let mut lua = sandbox()?;
        lua.load("setup", runaway.setup)?.call::<()>(&mut lua, SCALE)?;
        lua.collect_garbage()?;
        let megabytes = lua.memory_used() >> 20;
        let script = lua.load("script", runaway.script)?;
        let [deadline, interrupt] = [deadline, interrupt].map(|stop| {
            let delays =
                MOMENTS.map(|moment| stop(&mut lua, &script, Duration::from_millis(moment)));
            delays.into_iter().max().unwrap_or_default()
        });
        lua.set_fuel_limit(Some(FUEL));
        let start = Instant::now();
        let fuel = stopped_at(&mut lua, &script, ErrorKind::Fuel) - start;
        println!(
            "{:<44} {megabytes:>5} MB {deadline:>10.1?} {interrupt:>10.1?} {fuel:>14.1?}",
            runaway.name
        );
    }

    let mut lua = sandbox()?;
    let start = Instant::now();
    let refusal = lua.eval::<()>("('x'):rep(1 << 30)").expect_err("it is over the limit");
    println!("\nrefusing a 1 GB string ({refusal}): {:.1?}", start.elapsed());

    let fill = "local mt = { __gc = spin }; pcall(function() while true do kept = setmetatable({ kept }, mt) end end)";
    lua.eval::<()>(fill)?;
    let (megabytes, start) = (lua.memory_used() >> 20, Instant::now());
    drop(lua);
    println!("dropping {megabytes} MB of objects whose finalisers loop: {:.1?}", start.elapsed());
    Ok(())
}
