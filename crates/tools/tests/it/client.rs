//! A client that waits for its answers while a host goes on with its own work.

use std::collections::VecDeque;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::sync::mpsc::{self, Receiver};
use std::thread;
use std::time::{Duration, Instant};

use ciranda_tools::DebugAdapter;
use serde_json::{Value as Json, json};

const PATIENCE: Duration = Duration::from_secs(300);

pub struct Client {
    stream: TcpStream,
    messages: Receiver<Json>,
    events: VecDeque<Json>,
}

impl Client {
    /// Attaches with breakpoints in `main.lua`, which is somewhere on the client's machine.
    pub fn attach(adapter: &DebugAdapter, lines: &[u32]) -> Self {
        let stream = TcpStream::connect(adapter.address().unwrap()).unwrap();
        let (mut input, (sender, messages)) =
            (BufReader::new(stream.try_clone().unwrap()), mpsc::channel());
        thread::spawn(move || {
            let mut header = String::new();
            while input.read_line(&mut header).is_ok_and(|count| count > 0) {
                let length: u64 =
                    header.split_off(0)["Content-Length:".len()..].trim().parse().unwrap();
                sender.send(serde_json::from_reader((&mut input).take(2 + length)).unwrap()).ok();
            }
        });
        let mut client = Self { stream, messages, events: VecDeque::new() };
        client.ask(&mut || {}, "initialize", json!({ "adapterID": "test" }));
        client.ask(&mut || {}, "attach", json!({}));
        client.break_at(lines);
        client.ask(&mut || {}, "configurationDone", json!({}));
        adapter.wait_for_client();
        client
    }

    pub fn break_at(&mut self, lines: &[u32]) {
        let breakpoints = Vec::from_iter(lines.iter().map(|line| json!({ "line": line })));
        let source = json!({ "path": "/nowhere/main.lua" });
        self.ask(
            &mut || {},
            "setBreakpoints",
            json!({ "source": source, "breakpoints": breakpoints }),
        );
    }

    fn receive(&mut self, host: &mut dyn FnMut()) -> Json {
        let start = Instant::now();
        loop {
            host();
            if let Ok(message) = self.messages.recv_timeout(Duration::from_millis(1)) {
                return message;
            }
            assert!(start.elapsed() < PATIENCE, "the adapter is silent");
        }
    }

    /// The body of the response. `host` is called again and again meanwhile.
    pub fn ask(&mut self, host: &mut dyn FnMut(), command: &str, arguments: Json) -> Json {
        let body =
            json!({ "seq": 1, "type": "request", "command": command, "arguments": arguments });
        write!(self.stream, "Content-Length: {}\r\n\r\n{body}", body.to_string().len()).unwrap();
        loop {
            let message = self.receive(host);
            if message["type"] == "response" {
                assert_eq!(message["success"], true, "{message}");
                return message["body"].clone();
            }
            self.events.push_back(message);
        }
    }

    /// The body of the next event with this name.
    pub fn event(&mut self, host: &mut dyn FnMut(), name: &str) -> Json {
        loop {
            let event = self.events.pop_front().unwrap_or_else(|| self.receive(host));
            if event["event"] == name {
                return event["body"].clone();
            }
        }
    }

    /// Waits for a stop, and evaluates an expression there. Returns the thread and the result.
    pub fn stop_and_evaluate(&mut self, host: &mut dyn FnMut(), expression: &str) -> (Json, Json) {
        let thread = json!({ "threadId": self.event(host, "stopped")["threadId"] });
        let frame = self.ask(host, "stackTrace", thread.clone())["stackFrames"][0].clone();
        assert_eq!(frame["source"]["path"], "/nowhere/main.lua");
        let arguments = json!({ "frameId": frame["id"], "expression": expression });
        (thread, self.ask(host, "evaluate", arguments)["result"].clone())
    }
}
