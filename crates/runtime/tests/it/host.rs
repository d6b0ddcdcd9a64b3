//! Running scripts' tasks from a host: stepping, the async driver, limits and reports.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use ciranda::{Budget, ErrorKind, Libs, Lua};
use ciranda_runtime::{Progress, Runtime, run, step};

use crate::{Transcript, call, host_resumes, vm};

fn virtual_time() -> Runtime {
    Runtime::new().virtual_time(true)
}

#[test]
fn stepping_follows_the_hosts_clock() {
    let seconds = Arc::new(AtomicU64::new(100));
    let clock = seconds.clone();
    let builder = Lua::builder().clock(move || Duration::from_secs(clock.load(Relaxed)));
    let (mut lua, transcript) = vm(builder, Runtime::new());
    let main =
        lua.load("main.lua", "task.sleep(5) print(task.now()) for _ = 1, 1e5 do end").unwrap();
    let _main = lua.spawn::<()>(&main, ()).unwrap();
    let budget = Budget::fuel(10_000);

    assert_eq!(step(&mut lua, budget).unwrap(), Progress::Waiting(Some(Duration::from_secs(5))));
    seconds.store(103, Relaxed);
    assert_eq!(step(&mut lua, budget).unwrap(), Progress::Waiting(Some(Duration::from_secs(2))));
    seconds.store(105, Relaxed);
    assert_eq!(step(&mut lua, budget).unwrap(), Progress::Busy);
    assert_eq!(transcript.take(), "5.0\n");
    assert_eq!(step(&mut lua, Budget::UNLIMITED).unwrap(), Progress::Done);
}

#[test]
fn tasks_that_only_yield_use_up_a_budget() {
    let (mut lua, _) = vm(Lua::builder(), Runtime::new());
    lua.eval::<()>("for _ = 1, 2 do task.spawn(function() while true do task.yield() end end) end")
        .unwrap();
    assert_eq!(step(&mut lua, Budget::fuel(1000)).unwrap(), Progress::Busy);
}

#[test]
fn scripts_tasks_await_host_futures_under_the_async_driver() {
    let (mut lua, _) = vm(Lua::builder(), Runtime::new());
    lua.define_async("double", |_, n: i64| async move { Ok(n * 2) }).unwrap();
    let source = "return task.all { task.spawn(double, 1), function() task.sleep(0.001) return double(2) end }";
    let main = lua.load("main.lua", source).unwrap();
    let main = lua.spawn::<Vec<i64>>(&main, ()).unwrap();
    assert_eq!(lua.block_on(main).unwrap(), [2, 4]);
}

#[test]
fn a_task_that_the_host_drops_gives_up_its_place_and_its_children() {
    let (mut lua, transcript) = vm(Lua::builder(), Runtime::new());
    let source = "channel = task.channel()
        task.scope(function(scope)
          local _ <close> = setmetatable({}, { __close = function() print 'closed' end })
          channel:recv()
        end)";
    let main = lua.load("main.lua", source).unwrap();
    let main = lua.spawn::<()>(&main, ()).unwrap();
    assert!(step(&mut lua, Budget::UNLIMITED).unwrap_err().message().starts_with("deadlock"));
    drop(main);
    run(&mut lua).unwrap();
    assert_eq!(transcript.take(), "closed\n");
    let sent: Option<i64> =
        call(&mut lua, "return task.select { { channel, 1 }, timeout = 0 }").unwrap();
    assert_eq!(sent, None);
}

#[test]
fn waiting_outside_a_task_is_an_error() {
    let (mut lua, _) = vm(Lua::builder(), Runtime::new());
    for source in
        ["task.sleep(1)", "task.yield()", "task.channel():recv()", "task.spawn(print):await()"]
    {
        let error = lua.eval::<()>(source).unwrap_err();
        assert!(error.message().contains("attempt to wait outside a task"), "{source}: {error}");
    }
}

#[test]
fn a_group_that_could_not_wait_starts_nothing() {
    let (mut lua, _) = vm(Lua::builder(), Runtime::new());
    for group in ["all { print }", "race { print }", "timeout(1, print)", "scope(print)"] {
        let error = lua.eval::<()>(format!("local _ = task.{group}")).unwrap_err();
        assert!(error.message().starts_with("eval:1: attempt to wait outside a task"), "{error}");
        assert_eq!(lua.eval::<String>("task.dump()").unwrap(), "");
    }
}

#[test]
fn a_lost_error_is_reported_once_when_nobody_can_await_it() {
    let (mut lua, transcript) = vm(Lua::builder(), virtual_time());
    call::<()>(
        &mut lua,
        "kept = task.spawn(error, 'kept') task.spawn(error, 'dropped') task.sleep(1)",
    )
    .unwrap();
    lua.eval::<()>("collectgarbage()").unwrap();
    let report = transcript.take();
    assert!(
        report.starts_with("task 2 (spawned at main.lua:1) failed") && !report.contains("kept"),
        "{report}"
    );
    run(&mut lua).unwrap();
    assert!(transcript.take().contains("nobody awaited it: kept"));
    drop(lua);
    assert_eq!(transcript.take(), "");
}

#[test]
fn an_idle_vm_still_reports_a_lost_error() {
    let seconds = Arc::new(AtomicU64::new(0));
    let clock = seconds.clone();
    let (mut lua, transcript) =
        vm(Lua::builder().clock(move || Duration::from_secs(clock.load(Relaxed))), Runtime::new());
    lua.eval::<()>("task.spawn(error, 'unseen') task.spawn(task.sleep, 3600)").unwrap();
    assert_eq!(
        step(&mut lua, Budget::UNLIMITED).unwrap(),
        Progress::Waiting(Some(Duration::from_secs(1)))
    );
    seconds.store(1, Relaxed);
    step(&mut lua, Budget::UNLIMITED).unwrap();
    assert!(transcript.take().contains("unseen"));
}

#[test]
fn a_task_whose_error_refers_to_it_is_collected() {
    let (mut lua, _) = vm(Lua::builder(), virtual_time());
    let source = "local weak = setmetatable({}, { __mode = 'v' })
        task.spawn(function()
          local failing
          failing = task.spawn(function() error { failing } end)
          weak[1] = failing
          pcall(failing.await, failing)
        end):await()
        task.sleep(1)
        collectgarbage()
        return weak[1] == nil";
    assert!(call::<bool>(&mut lua, source).unwrap());
}

#[test]
fn all_that_a_script_can_grow_meets_the_memory_limit() {
    for source in [
        "local channel = task.channel(math.huge) while true do channel:send(1) end",
        "while true do task.spawn(task.sleep, 1) end",
        "local all = {} while true do all[#all + 1] = task.channel() end",
        "local all = {} while true do all[#all + 1] = task.lazy(print, 1, 2) end",
    ] {
        let (mut lua, _) = vm(Lua::builder().memory_limit(1 << 20), virtual_time());
        assert_eq!(call::<()>(&mut lua, source).unwrap_err().kind(), ErrorKind::Memory, "{source}");
        run(&mut lua).unwrap();
        assert_eq!(
            call::<i64>(&mut lua, "return task.spawn(math.abs, -1):await()").expect(source),
            1
        );
    }
}

#[test]
fn finished_tasks_and_timeouts_leave_nothing_behind() {
    let (mut lua, transcript) = vm(Lua::builder().memory_limit(512 << 10), virtual_time());
    let source = "local never = task.channel()
        for _ = 1, 2000 do
          assert(task.timeout(1e6, math.abs, 1))
          assert(not task.timeout(1, never.recv, never))
        end
        return task.dump()";
    assert_eq!(call::<String>(&mut lua, source).unwrap(), "main task runs at main.lua:6");
    assert_eq!(transcript.take(), "");
}

#[test]
fn a_fuel_limit_ends_tasks_that_only_wait() {
    for source in [
        "while true do task.yield() end",
        "while true do pcall(task.sleep, 1) end",
        "local function again() task.spawn(again) end again()",
    ] {
        let (mut lua, transcript) = vm(Lua::builder(), virtual_time());
        lua.set_fuel_limit(Some(20_000));
        let error = call::<()>(&mut lua, source).and_then(|()| run(&mut lua)).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Fuel, "{source}");
        assert_eq!(transcript.take(), "");
    }
}

#[test]
fn a_sandbox_has_only_the_modules_that_stay_in_the_vm() {
    let (mut lua, _) = vm(Lua::builder().libs(Libs::Safe), Runtime::new().sandboxed(true));
    for (module, is_there) in
        [("coro", true), ("net", false), ("fs", false), ("process", false), ("worker", false)]
    {
        let source = format!("return (pcall(require, 'ciranda.{module}'))");
        assert_eq!(call::<bool>(&mut lua, &source).unwrap(), is_there, "{module}");
    }
}

#[test]
fn installing_twice_or_never_is_an_error() {
    let mut lua = Lua::new().unwrap();
    assert_eq!(run(&mut lua).unwrap_err().message(), "the runtime is not installed");
    Runtime::new().install(&mut lua).unwrap();
    assert_eq!(
        Runtime::new().install(&mut lua).unwrap_err().message(),
        "the runtime is installed already"
    );
}

#[test]
fn the_host_resumes_a_continuation_with_a_value_or_an_error() {
    let transcript = Transcript::default();
    let log = transcript.clone();
    host_resumes::run(move |text| log.add(text)).unwrap();
    insta::assert_snapshot!(transcript.take());
}

#[test]
fn a_task_that_fails_over_the_cancelling_of_another_is_not_itself_cancelled() {
    let (mut lua, _) = vm(Lua::builder(), virtual_time());
    let dropped = lua.load("dropped.lua", "").unwrap();
    drop(lua.spawn::<()>(&dropped, ()).unwrap());
    for handler in ["print", "error"] {
        let source = format!(
            "local cancelled = task.spawn(function()
              local _ <close> = setmetatable({{}}, {{ __close = {handler} }})
              task.sleep(60)
            end)
            task.yield()
            cancelled:cancel()
            awaiter = task.spawn(cancelled.await, cancelled)
            awaiter:await()"
        );
        assert_eq!(call::<()>(&mut lua, &source).unwrap_err().kind(), ErrorKind::Runtime);
        assert_eq!(lua.eval::<String>("awaiter:status()").unwrap(), "failed");
    }
}

#[test]
fn awaiting_a_task_that_a_limit_once_killed_is_an_ordinary_error() {
    let (mut lua, _) = vm(Lua::builder().fuel_limit(20_000), Runtime::new());
    let source = "spinner = task.spawn(function() while true do end end) spinner:await()";
    assert_eq!(call::<()>(&mut lua, source).unwrap_err().kind(), ErrorKind::Fuel);
    lua.set_fuel_limit(None);
    let outcome = call::<(bool, String)>(&mut lua, "return pcall(spinner.await, spinner)").unwrap();
    assert_eq!(outcome, (false, "fuel limit exceeded".to_owned()));
}

#[test]
fn an_interrupt_during_a_step_ends_the_whole_family_that_it_strikes() {
    let (mut lua, _) = vm(Lua::builder(), Runtime::new());
    let interrupt = lua.interrupt_handle();
    lua.define("trigger", move |_: &mut ciranda::Cx| {
        interrupt.trigger();
        Ok(())
    })
    .unwrap();
    let source = "pcall(task.all, { function() trigger() while true do end end })";
    let (parent, idle) = (lua.load("main.lua", source), lua.load("idle.lua", "task.sleep(60)"));
    let parent = lua.spawn::<()>(&parent.unwrap(), ()).unwrap();
    let mut idle = lua.task(&idle.unwrap(), ()).unwrap();
    let error = idle.step::<()>(&mut lua, Budget::UNLIMITED).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Interrupted);
    assert_eq!(lua.block_on(parent).unwrap_err().kind(), ErrorKind::Interrupted);
}
