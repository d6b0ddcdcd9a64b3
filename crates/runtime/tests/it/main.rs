//! The runtime as a host sees it. The scripts of `lua-tests/runtime/` test it as a script does.

#[cfg(feature = "io")]
mod call_options;
mod definitions;
mod host;
#[expect(dead_code, reason = "its `main`")]
#[path = "../../examples/host_resumes.rs"]
mod host_resumes;
#[cfg(feature = "io")]
mod io;
mod other_drivers;
mod schedules;
#[cfg(feature = "io")]
mod workers;

use std::sync::{Arc, Mutex};

use ciranda::{Builder, Cx, FromLuaMulti, Lua, Result};
use ciranda_runtime::Runtime;

/// Text that a VM has written, from any thread.
#[derive(Clone, Default)]
struct Transcript(Arc<Mutex<String>>);

impl Transcript {
    fn add(&self, text: &str) {
        self.0.lock().unwrap().push_str(text);
    }

    fn take(&self) -> String {
        std::mem::take(&mut self.0.lock().unwrap())
    }
}

/// A VM with the global `task`, and the transcript of its output and its lost errors.
fn vm(builder: Builder, runtime: Runtime) -> (Lua, Transcript) {
    let transcript = Transcript::default();
    let (output, errors) = (transcript.clone(), transcript.clone());
    let mut lua =
        builder.output(move |bytes| output.add(&String::from_utf8_lossy(bytes))).build().unwrap();
    runtime.on_lost_error(move |report| errors.add(report)).install(&mut lua).unwrap();
    lua.eval::<()>("task = require 'ciranda.task'").unwrap();
    (lua, transcript)
}

fn call<R: FromLuaMulti + Send + 'static>(cx: &mut Cx, source: &str) -> Result<R> {
    let main = cx.load("main.lua", source)?;
    ciranda_runtime::call(cx, &main, ())
}
