//! Runs untrusted code under conditions that its own bytes choose, and checks the sandbox's promises.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::time::Duration;

use ciranda::{Budget, Cx, Function, Jit, Libs, Lua, Result, Step};
use ciranda_runtime::Runtime;
use ciranda_vm::limits::MEMORY_OVERDRAFT;
use ciranda_vm::{HasVm, Stress};

const MEMORY_LIMIT: usize = 512 << 10;
/// For roots and other bookkeeping, which is counted but never refused.
const MEMORY_SLACK: usize = MEMORY_OVERDRAFT + MEMORY_LIMIT / 2;

/// Loads `input` with `load` in a new state that has `libs`, and runs it.
///
/// # Panics
/// If it passes the memory limit, or leaves a state that does not work.
pub fn run(libs: Libs, input: &[u8], load: impl FnOnce(&mut Cx) -> Result<Function>) {
    run_with_fuel(libs, input, 1, load);
}

/// As [`run`], with `factor` times the fuel.
pub fn run_with_fuel(
    libs: Libs,
    input: &[u8],
    factor: u64,
    load: impl FnOnce(&mut Cx) -> Result<Function>,
) {
    let mut hasher = DefaultHasher::new();
    input.hash(&mut hasher);
    let [stress, budget, refusals, granted, jit, ..] = hasher.finish().to_le_bytes();
    let (stress, fuel) = match stress % 16 {
        0 => (Stress::Collect, 200),
        1..=4 => (Stress::Step, 2_000 * factor),
        _ => (Stress::Off, 5_000 * factor),
    };
    let budget = if budget % 4 == 0 { Budget::fuel(1) } else { Budget::UNLIMITED };
    let refused = [1, 2, 3, usize::MAX].get(usize::from(refusals % 16)).copied().unwrap_or(0);

    let mut lua =
        sandbox(libs, [Jit::Eager, Jit::Baseline, Jit::Off, Jit::Off][usize::from(jit % 4)]);
    let Ok(main) = load(&mut lua) else { return };
    lua.set_fuel_limit(Some(fuel));
    lua.vm().set_stress(stress);
    lua.vm().refuse_allocations(granted.into(), refused);
    if let Ok(mut task) = lua.task(&main, (1, "two", 3.0)) {
        while let Ok(Step::OutOfFuel) = task.step::<()>(&mut lua, budget) {}
    }
    assert!(lua.memory_used() <= MEMORY_LIMIT + MEMORY_SLACK, "{} bytes", lua.memory_used());

    lua.vm().set_stress(Stress::Off);
    lua.vm().refuse_allocations(0, 0);
    lua.set_fuel_limit(Some(fuel));
    // A finaliser may well use up the fuel.
    let _ = lua.collect_garbage();
    lua.vm().collector().running = false;
    lua.set_memory_limit(None);
    lua.set_fuel_limit(Some(100_000));
    match lua.eval::<i64>("local t = { 6, n = 7 } return t[1] * t.n") {
        Ok(product) => assert_eq!(product, 42),
        // The script's own leftovers may run first: a `__close` method, or a hook that it has set.
        Err(error) => assert!(libs.contains(Libs::Debug) || lua.fuel_left() == Some(0), "{error}"),
    }
    lua.set_fuel_limit(Some(fuel));
    lua.close();
}

fn sandbox(libs: Libs, jit: Jit) -> Lua {
    let builder = Lua::builder().libs(libs).jit(jit).memory_limit(MEMORY_LIMIT);
    let builder = builder.seed(0).clock(|| Duration::ZERO).output(|_| {});
    let mut lua = builder.build().expect("a new state fits");
    lua.vm().set_stress(Stress::Off);
    lua.set_warning_handler(|_, _| {});
    let runtime = Runtime::new().sandboxed(true).virtual_time(true).on_lost_error(|_| {});
    runtime.install(&mut lua).expect("the runtime fits");
    if libs.contains(Libs::Debug) {
        lua.eval::<()>("debug.debug = nil").expect("`debug.debug`, which reads input, is removed");
    }
    lua
}
