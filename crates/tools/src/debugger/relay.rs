//! Standing between a client and the process that it has launched.

use std::collections::BTreeMap;
use std::fmt;
use std::io::{self, BufReader, Read, Write};

use dapts::{ExitedEvent, OutputEventCategory, Request, ThreadsResponse, event};
use parking_lot::Mutex;
use serde_json::json;

use super::wire::{self, Client};

/// Passes messages between a client and a process that has a [`Launch`](crate::Launch), and adds what
/// only an outsider can know: the process's output, and how it has ended.
pub struct Relay {
    client: Client,
    /// The requests that the process has yet to answer, or `None` once it has ended.
    unanswered: Mutex<Option<BTreeMap<i64, Request>>>,
}

/// A stream that a process writes to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stream {
    /// Standard output.
    Output,
    /// Standard error.
    Error,
}

impl Relay {
    /// A relay that writes to the client through `output`.
    pub fn new(output: impl Write + Send + 'static) -> Self {
        let client = Client::default();
        client.connect(output);
        Self { client, unanswered: Mutex::new(Some(BTreeMap::new())) }
    }

    /// Passes on the client's requests until it leaves. `end` is then to end the process.
    pub fn pass_requests(
        &self,
        client: impl Read,
        mut process: impl Write,
        end: impl FnOnce(),
    ) -> io::Result<()> {
        let mut client = BufReader::new(client);
        let last = loop {
            let request = match wire::read_request(&mut client) {
                Ok(Some(request)) if request.command != "disconnect" => request,
                last => break last,
            };
            let mut message = json!(request);
            message["type"] = "request".into();
            match &mut *self.unanswered.lock() {
                Some(unanswered) => _ = unanswered.insert(request.seq, request),
                None => self.answer_for_ended(&request),
            }
            // If the process has ended, `exited` answers.
            wire::write_message(&mut process, &message).ok();
        };
        end();
        last?.inspect(|request| self.client.respond(request, Ok(())));
        Ok(())
    }

    /// Passes on the process's messages until it ends. Before each, `catch_up` is to pass on the
    /// [output](Relay::output) that has come so far.
    pub fn pass_messages(&self, process: impl Read, mut catch_up: impl FnMut()) {
        let mut process = BufReader::new(process);
        while let Ok(Some(message)) = wire::read_message(&mut process) {
            catch_up();
            if let (Some(seq), Some(unanswered)) =
                (message["request_seq"].as_i64(), &mut *self.unanswered.lock())
            {
                unanswered.remove(&seq);
            }
            self.client.send(message);
        }
    }

    /// Shows what the process has written.
    pub fn output(&self, stream: Stream, text: &str) {
        let category = match stream {
            Stream::Output => OutputEventCategory::Stdout,
            Stream::Error => OutputEventCategory::Stderr,
        };
        self.client.print(category, text.into());
    }

    /// Tells the client that the process has ended with this status.
    pub fn exited(&self, status: u32) {
        let unanswered = self.unanswered.lock().take().unwrap_or_default();
        unanswered.values().for_each(|request| self.answer_for_ended(request));
        self.client.notify::<event::Exited>(ExitedEvent { exit_code: status.into() });
        self.client.notify::<event::Terminated>(Default::default());
    }

    fn answer_for_ended(&self, request: &Request) {
        match request.command.as_str() {
            "threads" => self.client.respond(request, Ok(ThreadsResponse::default())),
            _ => self.client.respond(request, Err::<(), _>("the script has ended".into())),
        }
    }
}

impl fmt::Debug for Relay {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Relay").finish_non_exhaustive()
    }
}
