//! Attaching to a host. The tests in `editors/` cover the rest of the protocol, through the command.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::thread;
use std::time::Duration;

use ciranda::{Budget, Cx, ErrorKind, Step};
use ciranda_tools::DebugAdapter;
use serde_json::json;

use crate::client::Client;
use crate::state;

#[test]
fn a_stopped_task_holds_up_neither_the_host_nor_another_task() {
    let mut lua = state();
    let adapter = DebugAdapter::listen(&mut lua, 0).unwrap();
    assert!(adapter.address().unwrap().ip().is_loopback());
    let mut client = Client::attach(&adapter, &[2]);
    let main = lua.load("main.lua", "local x = ...\nreturn x").unwrap();
    let busy = lua.eval("function() while true do end end").unwrap();
    let (mut task, mut busy) = (lua.task(&main, 1).unwrap(), lua.task(&busy, ()).unwrap());

    let mut host = || {
        assert_eq!(task.step::<i64>(&mut lua, Budget::UNLIMITED).unwrap(), Step::Pending);
        let step = busy.step::<()>(&mut lua, Budget::time(Duration::from_millis(1)));
        assert_eq!(step.unwrap(), Step::OutOfFuel);
    };
    let (thread, _) = client.stop_and_evaluate(&mut host, "x = 42");
    let mut step = Step::Pending;
    let mut host = || {
        if step == Step::Pending {
            step = task.step(&mut lua, Budget::UNLIMITED).unwrap();
        }
    };
    client.ask(&mut host, "continue", thread);
    host();
    assert_eq!(step, Step::Done(42));
}

#[test]
fn a_stop_and_an_evaluation_use_up_neither_time_nor_fuel() {
    let mut lua = state();
    let adapter = DebugAdapter::listen(&mut lua, 0).unwrap();
    let mut client = Client::attach(&adapter, &[1]);
    let main = lua.load("main.lua", "for i = 1, 1e5 do end\nwhile true do end").unwrap();
    let mut task = lua.task(&main, ()).unwrap();
    client.event(&mut || _ = task.step::<()>(&mut lua, Budget::UNLIMITED).unwrap(), "stopped");

    let timeout = Duration::from_millis(5);
    lua.set_timeout(Some(timeout));
    lua.set_fuel_limit(Some(1_000));
    thread::sleep(2 * timeout);
    let mut host = || _ = task.step::<()>(&mut lua, Budget::UNLIMITED).unwrap();
    client.ask(&mut host, "evaluate", json!({ "expression": "for i = 1, 1e5 do end" }));
    assert_eq!((lua.time_left(), lua.fuel_left()), (Some(timeout), Some(1_000)));

    lua.set_fuel_limit(None);
    drop(client.ask(&mut || {}, "disconnect", json!({})));
    let error = loop {
        if let Err(error) = task.step::<()>(&mut lua, Budget::UNLIMITED) {
            break error;
        }
    };
    assert_eq!(error.kind(), ErrorKind::Deadline);
}

#[test]
fn a_plain_call_blocks_until_its_client_goes_and_another_can_come() {
    let mut lua = state();
    let adapter = DebugAdapter::listen(&mut lua, 0).unwrap();
    let main = lua.load("main.lua", "local x = 1\nreturn x").unwrap();
    for value in [2, 3] {
        let mut client = Client::attach(&adapter, &[2]);
        let user = thread::spawn(move || {
            client.stop_and_evaluate(&mut || {}, &format!("x = {value}"));
            client.ask(&mut || {}, "disconnect", json!({}));
        });
        assert_eq!(main.call::<i64>(&mut lua, ()).unwrap(), value);
        user.join().unwrap();
        assert_eq!(main.call::<i64>(&mut lua, ()).unwrap(), 1);
    }
    let mut client = Client::attach(&adapter, &[]);
    adapter.output(b"hello");
    assert_eq!(client.event(&mut || {}, "output")["output"], "hello");
    drop(lua);
    client.event(&mut || {}, "terminated");
}

#[test]
fn a_breakpoint_stops_code_that_has_been_compiled_and_inlined() {
    let mut lua = state();
    let adapter = DebugAdapter::listen(&mut lua, 0).unwrap();
    let mut client = Client::attach(&adapter, &[]);
    let source = "local function square(n)
          return n * n
        end
        local sum = 0
        for i = 1, math.huge do
          sum = sum + square(i % 7)
          if sum < 0 then
            return 'changed' end
        end";
    let main = lua.load("main.lua", source).unwrap();
    let mut task = lua.task(&main, ()).unwrap();
    let mut result = None;
    let mut step = |cx: &mut Cx| {
        if result.is_none()
            && let Step::Done(text) = task.step::<String>(cx, Budget::fuel(100_000)).unwrap()
        {
            result = Some(text);
        }
    };
    let mut host = || step(&mut lua);
    (0..5).for_each(|_| host());
    client.break_at(&[2, 8]);
    let (mut seen, mut thread) = (Vec::new(), json!({}));
    for _ in 0..8 {
        let n;
        (thread, n) = client.stop_and_evaluate(&mut host, "n");
        seen.push(n.as_str().unwrap().parse::<i64>().unwrap());
        if seen.len() == 8 {
            client.break_at(&[8]);
        }
        client.ask(&mut host, "continue", thread.clone());
    }
    assert!(seen.windows(2).all(|pair| pair[1] == (pair[0] + 1) % 7), "{seen:?}");

    // The loop is compiled again, with the breakpoint that it has not reached.
    (0..5).for_each(|_| host());
    client.ask(&mut host, "evaluate", json!({ "expression": "1" }));
    client.ask(&mut host, "pause", thread);
    let (thread, _) = client.stop_and_evaluate(&mut host, "1");
    let frames = client.ask(&mut host, "stackTrace", thread.clone())["stackFrames"].clone();
    let outermost = &frames.as_array().unwrap().last().unwrap()["id"];
    client.ask(&mut host, "evaluate", json!({ "frameId": outermost, "expression": "sum = -1e6" }));
    client.ask(&mut host, "continue", thread);
    let (thread, is_negative) = client.stop_and_evaluate(&mut host, "sum < 0");
    assert_eq!(is_negative, "true");
    client.ask(&mut host, "continue", thread);
    host();
    assert_eq!(result.as_deref(), Some("changed"));
}

#[test]
fn a_loaded_chunk_keeps_its_source_reference() {
    let mut lua = state();
    let adapter = DebugAdapter::listen(&mut lua, 0).unwrap();
    let mut client = Client::attach(&adapter, &[2]);
    let source = "local f = load 'local a = 1\\nlocal b = 2\\nreturn a'\nf()";
    let main = lua.load("main.lua", source).unwrap();
    let mut task = lua.task(&main, ()).unwrap();
    let mut host = || _ = task.step::<()>(&mut lua, Budget::UNLIMITED).unwrap();
    let (thread, _) = client.stop_and_evaluate(&mut host, "1");
    let [first, second] = ["stepIn", "next"].map(|step| {
        client.ask(&mut host, step, thread.clone());
        client.event(&mut host, "stopped");
        let frames = client.ask(&mut host, "stackTrace", thread.clone());
        frames["stackFrames"][0]["source"]["sourceReference"].clone()
    });
    assert_eq!(first, second);
    let text = client.ask(&mut host, "source", json!({ "sourceReference": first }));
    assert_eq!(text["content"], "local a = 1\nlocal b = 2\nreturn a");
}

#[test]
fn another_protocol_is_refused() {
    let mut lua = state();
    let adapter = DebugAdapter::listen(&mut lua, 0).unwrap();
    let mut stream = TcpStream::connect(adapter.address().unwrap()).unwrap();
    stream.write_all(b"POST / HTTP/1.1\r\n").unwrap();
    let mut reply = String::new();
    stream.read_to_string(&mut reply).unwrap();
    assert!(reply.contains("this is not the Debug Adapter Protocol"), "{reply}");
    Client::attach(&adapter, &[]);
}
