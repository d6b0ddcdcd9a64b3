//! A debugger's client that sets log breakpoints on random lines, so that code is evaluated in
//! their frames and the script never stops.

use std::io::{self, PipeWriter, Write};
use std::sync::{Arc, Mutex};

use anyhow::{Result, ensure};
use ciranda::Cx;
use ciranda_tools::DebugAdapter;
use fastrand::Rng;
use serde_json::json;

const BREAKPOINTS: usize = 6;
const LAST_LINE: u32 = 110;
/// The message of each breakpoint, and what that comes to.
const MESSAGE: [&str; 2] = ["met {#{ 1, 2 }}", "met 2"];

pub struct Debugger {
    /// The adapter detaches when this is dropped.
    _requests: PipeWriter,
    received: Received,
}

#[derive(Clone, Default)]
struct Received(Arc<Mutex<Vec<u8>>>);

impl Write for Received {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.lock().unwrap().write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Debugger {
    pub fn attach(cx: &mut Cx, script: &str, random: &mut Rng) -> Result<Debugger> {
        let ((input, mut requests), received) = (io::pipe()?, Received::default());
        let adapter = DebugAdapter::connect(cx, input, received.clone())?;
        let breakpoints = [(); BREAKPOINTS]
            .map(|()| json!({ "line": random.u32(1..=LAST_LINE), "logMessage": MESSAGE[0] }));
        let source = json!({ "path": std::path::absolute(script)? });
        for (seq, (command, arguments)) in (1..).zip([
            ("initialize", json!({ "adapterID": "test" })),
            ("attach", json!({})),
            ("setBreakpoints", json!({ "source": source, "breakpoints": breakpoints })),
            ("configurationDone", json!({})),
        ]) {
            let request = json!({ "seq": seq, "type": "request", "command": command, "arguments": arguments });
            write!(requests, "Content-Length: {}\r\n\r\n{request}", request.to_string().len())?;
        }
        adapter.wait_for_client();
        Ok(Debugger { _requests: requests, received })
    }

    pub fn take_breakpoints_met(&mut self) -> Result<u32> {
        let received = std::mem::take(&mut *self.received.0.lock().unwrap());
        let received = String::from_utf8_lossy(&received);
        ensure!(!received.contains("\"success\":false"), "the adapter refused: {received}");
        Ok(received.matches(MESSAGE[1]).count().try_into()?)
    }
}
