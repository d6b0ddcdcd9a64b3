//! Shorthands that the tests share.

use std::fmt::Debug;
use std::future::poll_fn;
use std::panic::{self, AssertUnwindSafe};
use std::task::Poll;

use ciranda::{Budget, Cx, Error, FromLuaMulti, Function, Lua, Result, Step, Task};

/// A state with all the libraries and:
///
/// - `log`, a list, and `note(x)`, which appends to it;
/// - `closer(name)`, whose `__close` notes its name and its error;
/// - `pause(x)`, which awaits once and returns `x`, and `forever()`, which awaits for ever.
pub fn lua() -> Lua {
    let mut lua = Lua::new().unwrap();
    let prelude = r#"
        log = {}
        function note(x) log[#log + 1] = x end
        function closer(name)
            return setmetatable({}, { __close = function(_, e) note(name .. ": " .. tostring(e)) end })
        end
    "#;
    run(&mut lua, prelude);
    lua.define_async("pause", |_, value: ciranda::Value| async move {
        yield_now().await;
        Ok(value)
    })
    .unwrap();
    lua.define_async("forever", |_, ()| std::future::pending::<Result<()>>()).unwrap();
    lua
}

/// Is pending once.
pub async fn yield_now() {
    let mut has_yielded = false;
    poll_fn(|task| {
        task.waker().wake_by_ref();
        if std::mem::replace(&mut has_yielded, true) { Poll::Ready(()) } else { Poll::Pending }
    })
    .await;
}

#[track_caller]
pub fn run(cx: &mut Cx, source: &str) {
    cx.eval::<()>(source).unwrap();
}

#[track_caller]
pub fn chunk(cx: &mut Cx, source: &str) -> Function {
    cx.load("test.lua", source).unwrap()
}

#[track_caller]
pub fn task(cx: &mut Cx, source: &str) -> Task {
    let function = chunk(cx, source);
    cx.task(&function, ()).unwrap()
}

#[track_caller]
pub fn failure<R: FromLuaMulti + Debug>(cx: &mut Cx, source: &str) -> Error {
    cx.eval::<R>(source).unwrap_err()
}

/// Runs `source` as a task under a driver.
pub fn drive<R: FromLuaMulti + Send + 'static>(cx: &mut Cx, source: &str) -> Result<R> {
    let function = chunk(cx, source);
    let call = cx.spawn(&function, ())?;
    cx.block_on(call)
}

/// Steps a task until it is done, and also returns how many steps ran out of fuel.
pub fn finish<R: FromLuaMulti>(cx: &mut Cx, task: &mut Task, budget: Budget) -> Result<(R, usize)> {
    let mut preemptions = 0;
    loop {
        match task.step(cx, budget)? {
            Step::Done(results) => return Ok((results, preemptions)),
            Step::OutOfFuel => preemptions += 1,
            _ => panic!("the task yielded or waits"),
        }
    }
}

#[track_caller]
pub fn log(cx: &mut Cx) -> Vec<String> {
    cx.get("log").unwrap()
}

#[track_caller]
pub fn panic_message<R>(body: impl FnOnce() -> R) -> String {
    let Err(payload) = panic::catch_unwind(AssertUnwindSafe(body)) else { panic!("no panic") };
    let literal = payload.downcast_ref::<&str>().map(ToString::to_string);
    literal.unwrap_or_else(|| *payload.downcast().unwrap())
}
