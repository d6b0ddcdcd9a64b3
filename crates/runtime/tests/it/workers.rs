//! What workers, and I/O on other threads, take over from their parent VM.

use std::time::Duration;

use ciranda::{ErrorKind, Lua};
use ciranda_runtime::Runtime;

use crate::{Transcript, call, vm};

fn parent() -> (Lua, Transcript) {
    let (mut lua, transcript) = vm(Lua::builder(), Runtime::new());
    lua.eval::<()>("worker = require 'ciranda.worker'").unwrap();
    (lua, transcript)
}

#[test]
fn output_and_lost_errors_go_where_the_parents_do() {
    let (mut lua, transcript) = parent();
    let source = "worker.spawn(function()
          local task = require 'ciranda.task'
          print 'from afar'
          task.spawn(error, 'lost afar')
          task.yield()
          collectgarbage()
        end):await()";
    call::<()>(&mut lua, source).unwrap();
    let text = transcript.take();
    assert!(
        text.starts_with("from afar\n") && text.contains("nobody awaited it: lost afar"),
        "{text}"
    );
}

#[test]
fn the_memory_limit_applies_in_a_worker() {
    let (mut lua, _) = parent();
    lua.set_memory_limit(Some(1 << 20));
    let error =
        call::<()>(&mut lua, "worker.spawn(function() return #('x'):rep(2 << 20) end):await()")
            .unwrap_err();
    assert!(error.message().starts_with("not enough memory"), "{error}");
    assert_eq!(call::<i64>(&mut lua, "return worker.spawn(string.len, 'abc'):await()").unwrap(), 3);
}

#[test]
fn values_on_their_way_count_toward_the_senders_memory() {
    let (mut lua, _) = parent();
    lua.set_memory_limit(Some(1 << 20));
    let source = "channel = task.channel(math.huge)
        worker.spawn(type, channel):await()
        local text = ('x'):rep(10000)
        for _ = 1, 1000 do channel:send(text) end";
    assert_eq!(call::<()>(&mut lua, source).unwrap_err().kind(), ErrorKind::Memory);
    call::<()>(
        &mut lua,
        "while #channel > 0 do channel:recv() end channel:send(('x'):rep(100000))",
    )
    .unwrap();
}

#[test]
fn garbage_does_not_stand_in_the_way_of_a_copy() {
    for copy in [
        "channel:send(litter())",
        "worker.spawn(type, litter()):await()",
        "worker.spawn(litter):await()",
        "assert(fs.write(path, litter()))",
        "assert(fs.write(path, litter())) litter() assert(fs.read(path))",
    ] {
        let (mut lua, _) = parent();
        lua.set_memory_limit(Some(2 << 20));
        let source = format!(
            "local fs, path, channel = require 'ciranda.fs', os.tmpname(), task.channel(1)
            local _ <close> = setmetatable({{}}, {{ __close = function() os.remove(path) end }})
            worker.spawn(type, channel):await()
            -- Returns a string, and leaves less room than that for a copy.
            local function litter()
              collectgarbage()
              collectgarbage('stop')
              local text = ('x'):rep(400000)
              while collectgarbage('count') < 1800 do local _ = ('y'):rep(10000) end
              return text
            end
            {copy}"
        );
        call::<()>(&mut lua, &source).expect(copy);
    }
}

#[test]
fn the_parent_pays_for_the_fuel_of_its_workers() {
    for job in ["while true do end", "for _ = 1, 50000 do end"] {
        let (mut lua, _) = parent();
        lua.set_fuel_limit(Some(500_000));
        let source = format!(
            "for _ = 1, 100 do pcall(task.all, {{ worker.spawn(function() {job} end) }}) end"
        );
        assert_eq!(call::<()>(&mut lua, &source).unwrap_err().kind(), ErrorKind::Fuel, "{job}");
    }
}

#[test]
fn a_deadline_stops_the_parent_and_frees_the_workers() {
    let (mut lua, _) = parent();
    lua.set_timeout(Some(Duration::from_millis(50)));
    let source =
        "worker.map(function() while true do end end, { ('x'):rep(100):byte(1, -1) }):await()";
    assert_eq!(call::<()>(&mut lua, source).unwrap_err().kind(), ErrorKind::Deadline);
    lua.set_timeout(None);
    assert_eq!(call::<i64>(&mut lua, "return worker.spawn(string.len, 'abc'):await()").unwrap(), 3);
}

#[test]
fn channels_inside_channels_are_copied_and_dropped_without_recursion() {
    let work = || {
        let source = "local chain = task.channel(1)
            for _ = 1, 5000 do
              local link = task.channel(1)
              link:send(chain)
              chain = link
            end
            return worker.spawn(function(first) return #first:recv() end, chain):await()";
        assert_eq!(call::<i64>(&mut parent().0, source).unwrap(), 1);
    };
    std::thread::Builder::new().stack_size(256 << 10).spawn(work).unwrap().join().unwrap();
}

#[cfg(unix)]
#[test]
fn endless_input_meets_the_memory_limit() {
    let (mut lua, _) = parent();
    lua.set_memory_limit(Some(1 << 20));
    let failure: String =
        call(&mut lua, "return select(2, require('ciranda.fs').read '/dev/zero')").unwrap();
    assert_eq!(failure, "/dev/zero: not enough memory");
    let source =
        "local child <close> = require('ciranda.process').spawn({ 'yes' }, { stderr = 'null' })
        child.stdout:read('a')";
    assert_eq!(call::<()>(&mut lua, source).unwrap_err().kind(), ErrorKind::Memory);
}

#[test]
fn shared_channels_that_hold_each_other_are_freed() {
    let (mut lua, _) = parent();
    lua.set_memory_limit(Some(8 << 20));
    let source = "local payload, kept = ('x'):rep(20000), {}
        for i = 1, 1000 do
          local requests, replies = task.channel(1), task.channel(1)
          worker.spawn(function() collectgarbage() end, requests, replies):await()
          requests:send { reply_to = replies, body = payload .. i }
          replies:send { next_to = requests }
          if i % 400 == 0 then kept[#kept + 1] = replies end
        end
        return kept[1]:recv().next_to:recv().body:sub(-4)";
    assert_eq!(call::<String>(&mut lua, source).unwrap(), "x400");
}

#[test]
fn cancelling_stops_a_job_that_loops_in_a_finaliser_or_a_close_handler() {
    for stubborn in [
        "setmetatable({}, { __gc = function() started:send(1) spin() end }) collectgarbage()",
        "local _ <close> = setmetatable({}, { __close = spin }) started:send(1) spin()",
    ] {
        let (mut lua, transcript) = parent();
        let source = format!(
            "local started = task.channel(1)
            local function spin() while true do end end
            local job = worker.spawn(function() {stubborn} end)
            started:recv()
            job:cancel()
            pcall(job.await, job)
            return job:status()"
        );
        assert_eq!(call::<String>(&mut lua, &source).unwrap(), "cancelled");
        assert_eq!(transcript.take(), "cleanup was cut off because it ran too long: a job");
    }
}
