//! The journal of a run, without a browser. `page.spec.ts` tests the page.

use std::sync::Mutex;
use std::time::Duration;

use ciranda::Result;
use ciranda_playground::{Event, Run, Status, Storage};

#[derive(Default)]
struct Memory(Mutex<Option<Vec<u8>>>);

impl Storage for Memory {
    fn read(&self) -> Result<Option<Vec<u8>>> {
        Ok(self.0.lock().unwrap().clone())
    }

    fn write(&self, bytes: Option<&[u8]>) -> Result<()> {
        *self.0.lock().unwrap() = bytes.map(Vec::from);
        Ok(())
    }
}

/// Runs `source` to its end, in virtual time.
fn run(source: &str) -> (Status, Vec<Event>) {
    let mut run = Run::new(source, true, 0, || Duration::ZERO, Memory::default()).unwrap();
    let status = std::iter::repeat_with(|| run.step()).find(|&status| status != Status::Busy);
    (status.unwrap(), run.take_events())
}

fn output(events: &[Event]) -> String {
    let text = events.iter().filter_map(|event| match event {
        Event::Output(bytes) => Some(String::from_utf8_lossy(bytes)),
        Event::Error(report) => Some(report.into()),
        Event::OutputFull => Some("[full]".into()),
        _ => None,
    });
    text.collect()
}

/// The second at which each turn began.
fn turns(events: &[Event]) -> Vec<u64> {
    let times = events.iter().filter_map(|event| match event {
        Event::Turn { time, .. } => Some(time.as_secs()),
        _ => None,
    });
    times.collect()
}

#[test]
fn a_sleep_ends_a_turn_and_a_slice_does_not() {
    let (status, events) = run("for _ = 1, 1e5 do end require('ciranda.task').sleep(5)");
    assert_eq!((status, turns(&events)), (Status::Finished, vec![0, 5]));
}

#[test]
fn only_the_start_of_a_long_run_is_kept() {
    let (_, events) = run("for i = 1, 6000 do coroutine.wrap(print)(i) end error('at last', 0)");
    assert_eq!(turns(&events).len(), 2000);
    assert_eq!(events.iter().filter(|&event| *event == Event::TimelineFull).count(), 1);
    assert!(output(&events).contains("\n5000\n[full]at last\n"));

    let (_, events) = run("print(('x'):rep(1e6))");
    assert_eq!(output(&events), "x".repeat(200_000) + "[full]");
}

#[test]
fn an_error_that_nobody_awaits_is_shown_and_fails_the_run() {
    let (status, events) = run("require('ciranda.task').spawn(error, 'unseen') print 'on we go'");
    assert_eq!(status, Status::Failed);
    assert!(output(&events).starts_with("on we go\ntask 1 (spawned at main.lua:1) failed"));
}

#[test]
fn an_error_in_the_main_chunk_is_reported_ahead_of_the_deadlock_that_it_causes() {
    let (status, events) = run("local task = require 'ciranda.task'
        local channel = task.channel()
        task.spawn(channel.recv, channel)
        error('the cause', 0)");
    assert_eq!(status, Status::Failed);
    assert!(output(&events).starts_with("the cause\n"));
}

#[test]
fn the_library_of_the_first_article_has_both_its_names() {
    for name in ["coro", "coro.lua"] {
        assert_eq!(output(&run(&format!("print(require '{name}' == coro)")).1), "true\n");
    }
}

#[test]
fn cleaning_up_after_a_deadlock_takes_no_turns() {
    let (status, events) = run("local task = require 'ciranda.task'
        local channel = task.channel()
        task.spawn(function()
          local _ <close> = setmetatable({}, { __close = function() print 'cleaned up' end })
          channel:recv()
        end)
        channel:recv()");
    assert_eq!((status, turns(&events).len()), (Status::Failed, 2));
    let closing = events.iter().position(|event| *event == Event::Closing).unwrap();
    assert_eq!(events[closing + 1..], [Event::Output(b"cleaned up\n".into())]);
}

#[test]
fn warnings_are_shown_until_they_are_turned_off() {
    let (_, events) =
        run("warn('a', '@off') warn '@other' warn '@off' warn 'b' warn '@on' warn 'c'");
    assert_eq!(output(&events), "Lua warning: a@off\nLua warning: c\n");
}

#[test]
fn a_string_that_is_too_long_to_store_replaces_nothing() {
    let (_, events) = run("local storage = require 'storage'
        storage.set(('x'):rep(100000))
        print(select(2, pcall(storage.set, ('x'):rep(100001))))
        print(pcall(storage.set, nil), #storage.get())");
    let end = "(100001 bytes, but storage holds at most 100000)\nfalse\t100000\n";
    assert!(output(&events).ends_with(end), "{}", output(&events));
}

#[test]
fn storing_a_long_string_ends_the_slice() {
    let source = "for _ = 1, 20 do require('storage').set(('x'):rep(20000)) end";
    let mut run = Run::new(source, true, 0, || Duration::ZERO, Memory::default()).unwrap();
    let slices = std::iter::repeat_with(|| run.step()).take_while(|&status| status == Status::Busy);
    assert!(slices.count() >= 19);
}

#[test]
fn the_example_of_a_save_resumes_its_coroutine() {
    let example = include_str!("../web/saved_coroutine.lua");
    let (status, events) = run(&format!("for _ = 1, 5 do {example} end"));
    let text = output(&events);
    let days: Vec<_> = text.lines().step_by(2).map(|line| &line[..5]).collect();
    assert_eq!(status, Status::Finished, "{text}");
    assert_eq!(days, ["Day 1", "Day 2", "Day 3", "You c", "Day 1"]);
}
