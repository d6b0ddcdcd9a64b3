//! A script waits in a host function, whose continuation the host resumes later: once with a value
//! and once with an error. The script's other tasks run meanwhile.

use std::sync::mpsc;

use ciranda::{Budget, Error, Lua, Result};
use ciranda_runtime::{Progress, Runtime, step};
use tokio::sync::oneshot;

const SCRIPT: &str = r#"
    local task = require "ciranda.task"
    for _, key in ipairs { "colour", "secret" } do
        task.spawn(function() print("script: " .. key, pcall(ask, key)) end)
    end
    task.yield()
    print("script: the launcher goes on")
"#;

/// Runs the script, and tells `log` what both sides do.
pub fn run(log: impl Fn(&str) + Clone + Send + 'static) -> Result<()> {
    let output = log.clone();
    let mut lua =
        Lua::builder().output(move |text| output(&String::from_utf8_lossy(text))).build()?;
    Runtime::new().install(&mut lua)?;

    let (questions, inbox) = mpsc::channel();
    lua.define_async("ask", move |_, key: String| {
        let (continuation, answer) = oneshot::channel::<Result<&str>>();
        let sent = questions.send((key, continuation)).map_err(Error::external);
        async move {
            sent?;
            answer.await.map_err(Error::external)?
        }
    })?;

    let main = lua.load("main.lua", SCRIPT)?;
    ciranda_runtime::call::<()>(&mut lua, &main, ())?;
    while step(&mut lua, Budget::UNLIMITED)? != Progress::Done {
        let (key, continuation) = inbox.recv().map_err(Error::external)?;
        log(&format!("host: resuming the task that asked for the {key}\n"));
        let answer = if key == "colour" { Ok("green") } else { Err(Error::runtime("not telling")) };
        // This fails only if the task has been cancelled.
        let _ = continuation.send(answer);
    }
    Ok(())
}

fn main() -> Result<()> {
    run(|text| print!("{text}"))
}
