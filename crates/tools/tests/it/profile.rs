//! Shares of time are tested on a clock that the test itself advances, so a busy machine changes
//! nothing.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use ciranda::{Cx, Jit, Lua};
use ciranda_tools::Profiler;

use crate::{run, state};

/// The amount of each stack, outermost call first.
type Amounts = Arc<Mutex<BTreeMap<String, u64>>>;

/// Each sample advances the clock by `tick`, and so calls for another.
fn sample(lua: &mut Lua, clock: &Arc<AtomicU64>, tick: u64) -> Amounts {
    let amounts = Amounts::default();
    let (own, ticking) = (amounts.clone(), clock.clone());
    lua.sample_time(clock.clone(), move |sample| {
        ticking.fetch_add(tick, Relaxed);
        let names = sample.stack().iter().rev().map(|it| it.name.as_deref().unwrap_or("?"));
        let names = Vec::from_iter(names.chain(sample.is_in_collector().then_some("collector")));
        *own.lock().unwrap().entry(names.join(";")).or_default() += sample.amount();
    });
    amounts
}

#[test]
fn a_split_of_70_to_30_is_reported_as_such() {
    for jit in [Jit::Off, Jit::On] {
        let (mut lua, clock) = (Lua::builder().jit(jit).build().unwrap(), Arc::default());
        let amounts = sample(&mut lua, &clock, 1);
        lua.define("start", move |_: &mut Cx| Ok(_ = clock.fetch_add(1, Relaxed))).unwrap();
        let source = "local function heavy() local x = 0 for i = 1, 70 do x = x + i end end
            local function light() local x = 0 for i = 1, 30 do x = x + i end end
            coroutine.wrap(function() start() for _ = 1, 1e5 do heavy() light() end end)()";
        lua.load("main.lua", source).unwrap().call::<()>(&mut lua, ()).unwrap();
        let amounts = amounts.lock().unwrap();
        let of = |name: &str| amounts.iter().find(|it| it.0.ends_with(name)).map_or(0, |it| *it.1);
        let share = of("heavy") as f64 / (of("heavy") + of("light")) as f64;
        assert!((0.64..0.76).contains(&share), "{jit:?}: {amounts:?}");
    }
}

#[test]
fn time_goes_to_host_functions_and_the_collector_and_not_to_the_host() {
    struct Slow(Arc<AtomicU64>);
    impl Drop for Slow {
        fn drop(&mut self) {
            self.0.fetch_add(5, Relaxed);
        }
    }

    let (mut lua, clock) = (state(), Arc::<AtomicU64>::default());
    let own = clock.clone();
    lua.define("work", move |_: &mut Cx, time: u64| Ok(_ = own.fetch_add(time, Relaxed))).unwrap();
    run(&mut lua, "function hot() for i = 1, 100 do work(2) end end hot()");
    let amounts = sample(&mut lua, &clock, 0);
    lua.class::<Slow>("Slow").finish().unwrap();
    let garbage = lua.userdata(Slow(clock.clone())).unwrap();
    lua.set("garbage", garbage).unwrap();
    clock.fetch_add(1000, Relaxed);
    run(
        &mut lua,
        "local function body() hot() end coroutine.resume(coroutine.create(body))
         garbage = nil collectgarbage()",
    );
    let expected = [
        ("main chunk;collectgarbage;collector".to_owned(), 5),
        ("main chunk;coroutine.resume;body;hot;work".to_owned(), 200),
    ];
    assert_eq!(*amounts.lock().unwrap(), BTreeMap::from(expected));
}

#[test]
fn the_real_clock_finds_a_library_function() {
    let mut lua = state();
    let profiler = Profiler::time(&mut lua).unwrap();
    let is_found =
        |stack: &(Vec<String>, u64)| stack.0 == ["main chunk (main.lua)", "string.upper"];
    while !profiler.profile().stacks().iter().any(is_found) {
        run(&mut lua, "for i = 1, 10 do ('x'):rep(1e5):upper() end");
    }
}

/// Such a call is given up and made again when the clock moves, which here it does all the time.
#[test]
fn a_library_call_with_no_frame_is_named_and_gives_the_same_results() {
    let (mut lua, clock) = (state(), Arc::<AtomicU64>::default());
    let amounts = sample(&mut lua, &clock, 0);
    let in_use = Arc::downgrade(&clock);
    drop(clock);
    std::thread::spawn(move || {
        while let Some(clock) = in_use.upgrade() {
            clock.fetch_add(1, Relaxed);
            std::thread::sleep(std::time::Duration::from_micros(100));
        }
    });
    while amounts.lock().unwrap().get("main chunk;string.find").is_none_or(|&ticks| ticks < 200) {
        run(
            &mut lua,
            "for i = 1, 5000 do
               local first, last, key, value = string.find('; name=12', '(%a+)=(%d+)', 2)
               assert(first == 3 and last == 9 and key == 'name' and value == '12')
             end",
        );
    }
}

#[test]
fn allocations_go_to_their_lines_in_proportion() {
    let mut lua = state();
    let profiler = Profiler::allocations(&mut lua);
    run(
        &mut lua,
        "for i = 1, 3e4 do
           for j = 1, 7 do x = { j } end
           for j = 1, 3 do x = { j } end
         end",
    );
    let stacks = profiler.stop(&mut lua).stacks();
    let of =
        |line: &str| stacks.iter().find(|(stack, _)| stack[stack.len() - 1] == line).unwrap().1;
    let (most, least) = (of("main.lua:2") as f64, of("main.lua:3") as f64);
    assert!((0.64..0.76).contains(&(most / (most + least))), "{stacks:?}");
    assert!((40.0..80.0).contains(&((most + least) / 3e5)), "{stacks:?}");
}

#[test]
fn names_stay_text_in_every_format() {
    let mut lua = state();
    let profiler = Profiler::allocations(&mut lua);
    run(&mut lua, r#"load("x = ('x'):rep(1e6)", "=<script>a;b\n\1&]]></script> 7")()"#);
    let profile = profiler.stop(&mut lua);
    let written = |name: &str| {
        let mut bytes = Vec::new();
        profile.write_as(name, &mut bytes).unwrap();
        String::from_utf8(bytes).unwrap()
    };

    let graph = written("a.SVG");
    assert!(graph.contains("&lt;script&gt;a,b\u{fffd}\u{fffd}&amp;]]&gt;&lt;/script&gt; 7"));
    assert!(!graph.contains("<script>a") && !graph.contains('\u{1}'));
    let folded = written("a.txt");
    assert_eq!(folded.lines().next().unwrap().split(';').count(), 4, "{folded}");
    let json: serde_json::Value = serde_json::from_str(&written("a.json")).unwrap();
    let leaf = json["profiles"][0]["samples"][0][2].as_u64().unwrap() as usize;
    assert_eq!(json["shared"]["frames"][leaf]["name"], "<script>a;b\n\u{1}&]]></script> 7:1");
}
