//! Runs a script with a save at random points, and goes on in a new state each time.
//!
//! `CIRANDA_SAVE_SEED` chooses other points, and `CIRANDA_SAVE_PROGRAMS` more generated programs.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::{env, fs, thread};

use anyhow::{Context, Result, ensure};
use ciranda::{Budget, Lua, Step};
use ciranda_runtime::Runtime;
use ciranda_testkit::corpus::Script;
use ciranda_testkit::differential;

/// After so many saves, the fuel between two may be twice as much.
const SAVES_PER_DOUBLING: u32 = 8;

/// What a script may hold for a while, so that it cannot be saved just then.
const REFUSALS: [&str; 2] = ["cannot save a file", "cannot save a light userdata"];

fn setting(name: &str, default: u64) -> u64 {
    env::var(name).ok().and_then(|text| text.parse().ok()).unwrap_or(default)
}

/// Whether it leans on nothing that a save leaves out: hooks, the finalisers of garbage, or the
/// iterator over a file.
pub fn can_follow(script: &Script) -> bool {
    let source = String::from_utf8_lossy(&script.source);
    let marks = ["sethook", "__gc", "io.lines", ":lines"];
    !marks.iter().any(|mark| source.contains(mark))
}

/// A state, which falls silent when it is left behind.
struct Incarnation {
    lua: Lua,
    is_current: Arc<AtomicBool>,
}

impl Incarnation {
    fn new(virtual_time: bool, output: impl Fn(&[u8]) + Send + Sync + 'static) -> Result<Self> {
        let is_current = Arc::new(AtomicBool::new(true));
        let may_speak = is_current.clone();
        let output = move |text: &[u8]| {
            if may_speak.load(Relaxed) {
                output(text)
            }
        };
        let mut lua = Lua::builder().output(output).build()?;
        Runtime::new().virtual_time(virtual_time).on_lost_error(|_| {}).install(&mut lua)?;
        Ok(Self { lua, is_current })
    }
}

/// Returns how many times it was restored.
fn run(
    name: &str,
    source: &[u8],
    virtual_time: bool,
    output: impl Fn(&[u8]) + Clone + Send + Sync + 'static,
) -> Result<u32> {
    let mut state = Incarnation::new(virtual_time, output.clone())?;
    let main = state.lua.load(name, source)?;
    let mut main = Some(state.lua.task(&main, ())?);
    let (mut random, mut restored) = (DefaultHasher::new(), 0);
    (source, setting("CIRANDA_SAVE_SEED", 0)).hash(&mut random);
    for attempt in 0.. {
        random.write_u32(attempt);
        let most = 8_u64.saturating_mul(2_u64.saturating_pow(attempt / SAVES_PER_DOUBLING));
        let (lua, budget) = (&mut state.lua, Budget::fuel(1 + random.finish() % most));
        match main
            .as_mut()
            .map(|main| main.step(lua, budget))
            .unwrap_or_else(|| Ok(lua.step_tasks(budget)))?
        {
            Step::Done(()) if main.take().is_none() => break,
            Step::Pending => lua.next_timer().into_iter().for_each(thread::sleep),
            _ => {}
        }
        let mut bytes = Vec::new();
        match lua.persist().save_state(&main, &mut bytes) {
            Err(error) if REFUSALS.iter().any(|it| error.message().contains(it)) => continue,
            outcome => outcome.with_context(|| format!("save {attempt}"))?,
        }
        let mut next = Incarnation::new(virtual_time, output.clone())?;
        let tasks = next.lua.persist().restore_state(&bytes[..]);
        state.is_current.store(false, Relaxed);
        // Closing it would run its finalisers, which may remove files that the script still needs.
        std::mem::forget((std::mem::replace(&mut state, next), main));
        (main, restored) =
            (tasks.with_context(|| format!("restore {attempt}"))?.pop(), restored + 1);
    }
    Ok(restored)
}

pub fn run_file(name: &str, virtual_time: bool, output: fn(&[u8])) -> Result<()> {
    let restored = run(name, &fs::read(name)?, virtual_time, output)?;
    ensure!(restored > 0, "it was never saved");
    Ok(())
}

pub fn run_generated() -> Result<()> {
    for seed in 0..setting("CIRANDA_SAVE_PROGRAMS", 10) {
        let source = differential::script(seed..seed + 1);
        let [plain, saved] = [(); 2].map(|()| Arc::new(Mutex::new(Vec::new())));
        let into = |text: &Arc<Mutex<Vec<u8>>>| {
            let text = text.clone();
            move |bytes: &[u8]| text.lock().unwrap().extend_from_slice(bytes)
        };
        let mut lua = Incarnation::new(false, into(&plain))?.lua;
        lua.load("generated", &source)?.call::<()>(&mut lua, ())?;
        let restored = run("generated", source.as_bytes(), false, into(&saved)).context(seed)?;
        ensure!(restored > 1, "program {seed} was not saved while it ran");
        ensure!(
            *plain.lock().unwrap() == *saved.lock().unwrap(),
            "program {seed} prints something else"
        );
    }
    Ok(())
}
