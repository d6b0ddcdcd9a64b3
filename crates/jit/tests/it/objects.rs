//! Compiled code reads the members of a host's objects as interpreted code does.

use std::panic::{self, AssertUnwindSafe};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use ciranda::{Cx, ErrorKind, Instance, Jit, Lua};

use crate::Log;

const CHOICES: [Jit; 5] = [Jit::Off, Jit::On, Jit::Eager, Jit::Faulty, Jit::Baseline];

struct Counter(i64);

/// A state whose global `counter` has a method, and fields of each kind.
fn state(log: &Log, choice: Jit, on_read: impl Fn() + Send + Sync + 'static) -> Lua {
    let mut lua = log.builder(true).jit(choice).build().unwrap();
    let add = |_: &mut Cx, counter: &mut Counter, n: i64| {
        counter.0 += n;
        Ok(counter.0)
    };
    let during = |cx: &mut Cx, _: &mut Counter, body: ciranda::Function| body.call::<i64>(cx, ());
    let count = move |counter: &Counter| {
        on_read();
        counter.0
    };
    let class = lua.class::<Counter>("Counter").method("add", add).method("during", during);
    let class = class.field("count", count).field("half", |counter| counter.0 as f64 / 2.0);
    class.field("text", |counter| counter.0.to_string()).finish().unwrap();
    lua.set("counter", Instance(Counter(0))).unwrap();
    lua
}

#[test]
fn each_read_runs_its_getter_once() {
    let script = "
        local counter, sum = counter, 0
        for i = 1, 20000 do
          counter:add(1)
          assert(counter.half == i / 2 and counter.text == tostring(i) and counter.other == nil)
          sum = sum + counter.count
        end
        return sum";
    for choice in CHOICES {
        let reads = Arc::new(AtomicU64::new(0));
        let counted = reads.clone();
        let on_read = move || _ = counted.fetch_add(1, Ordering::Relaxed);
        let mut lua = state(&Log::default(), choice, on_read);
        assert_eq!(lua.eval::<i64>(script).unwrap(), 200_010_000, "{choice:?}");
        assert_eq!(reads.load(Ordering::Relaxed), 20_000, "{choice:?}");
    }
}

#[test]
fn a_field_may_be_read_inside_a_constructor() {
    let script = "
        counter:add(2)
        local sum = 0
        for i = 1, 20000 do
          local point = { x = counter.count }
          sum = sum + point.x
        end
        return sum";
    for choice in CHOICES {
        let mut lua = state(&Log::default(), choice, || {});
        assert_eq!(lua.eval::<i64>(script).unwrap(), 40_000, "{choice:?}");
    }
}

#[test]
fn a_fuel_limit_stops_reads_at_the_same_place() {
    let script = "
        local counter = counter
        steps = 0
        while true do
          counter:add(1)
          steps = steps + counter.count % 3
          steps = steps + counter.count % 5
        end";
    for limit in 100_000..100_008 {
        let outcomes = CHOICES.map(|choice| {
            let log = Log::default();
            let mut lua = state(&log, choice, || {});
            lua.set_fuel_limit(Some(limit));
            let error = lua.eval::<()>(script).unwrap_err();
            assert_eq!(error.kind(), ErrorKind::Fuel);
            assert!(choice != Jit::On || log.lines().concat().contains("ReadField"));
            lua.set_fuel_limit(None);
            (lua.get::<i64>("steps").unwrap(), error.traceback().map(ToString::to_string))
        });
        assert!(outcomes.iter().all(|it| *it == outcomes[0]), "{limit}: {outcomes:?}");
    }
}

#[test]
fn a_borrowed_object_is_refused() {
    let script = "
        local function total() local sum = 0 for _ = 1, 20000 do sum = sum + counter.count end return sum end
        total()
        return counter:during(total)";
    let messages = CHOICES.map(|choice| {
        let error = state(&Log::default(), choice, || {}).eval::<i64>(script).unwrap_err();
        error.message().to_owned()
    });
    assert!(messages[0].contains("Counter"), "{messages:?}");
    assert!(messages.iter().all(|it| *it == messages[0]), "{messages:?}");
}

#[test]
fn a_getter_that_has_panicked_does_not_run_again() {
    for choice in CHOICES {
        let reads = Arc::new(AtomicU64::new(0));
        let counted = reads.clone();
        let on_read = move || assert!(counted.fetch_add(1, Ordering::Relaxed) < 20_000);
        let mut lua = state(&Log::default(), choice, on_read);
        let run = || lua.eval::<()>("local sum = 0 while true do sum = sum + counter.count end");
        assert!(panic::catch_unwind(AssertUnwindSafe(run)).is_err());
        assert_eq!(reads.load(Ordering::Relaxed), 20_001, "{choice:?}");
    }
}
