//! The protocol's messages on a stream of bytes.

use std::io::{self, BufRead, Read, Write};

use dapts::{IEvent, IRequest, OutputEvent, OutputEventCategory, Request, event};
use parking_lot::Mutex;
use serde::Serialize;
use serde_json::{Value as Json, json};

const LONGEST_HEADER: u64 = 1 << 10;
const LONGEST_MESSAGE: u64 = 64 << 20;

/// The body of a response, or the message of a failure.
pub type Outcome<T> = Result<T, String>;

/// The next message, or `None` at the end of the stream.
///
/// Any header but the protocol's is an error, so a web page cannot pass a request off as a form.
pub fn read_message(input: &mut impl BufRead) -> io::Result<Option<Json>> {
    let invalid = |text: String| io::Error::new(io::ErrorKind::InvalidData, text);
    let mut length = None;
    let length = loop {
        let mut line = String::new();
        if input.take(LONGEST_HEADER).read_line(&mut line)? == 0 {
            return Ok(None);
        }
        let (name, value) = line.split_once(':').unwrap_or((&line, ""));
        match (name.trim().to_ascii_lowercase().as_str(), length) {
            ("", Some(length)) => break length,
            ("" | "content-type", _) => {}
            ("content-length", _) => {
                let stated = value.trim().parse().ok().filter(|&bytes| bytes <= LONGEST_MESSAGE);
                length = Some(stated.ok_or_else(|| invalid(format!("a bad length: {line:?}")))?);
            }
            _ => return Err(invalid(format!("this is not the Debug Adapter Protocol: {line:?}"))),
        }
    };
    let mut body = Vec::new();
    input.take(length).read_to_end(&mut body)?;
    Ok(Some(serde_json::from_slice(&body)?))
}

/// The next request. Other messages are passed over.
pub fn read_request(input: &mut impl BufRead) -> io::Result<Option<Request>> {
    while let Some(message) = read_message(input)? {
        if message["type"] == "request" {
            return Ok(Some(serde_json::from_value(message)?));
        }
    }
    Ok(None)
}

pub fn write_message(output: &mut dyn Write, message: &Json) -> io::Result<()> {
    let body = message.to_string();
    output.write_all(format!("Content-Length: {}\r\n\r\n{body}", body.len()).as_bytes())?;
    output.flush()
}

/// The way to the client, if there is one. Any thread can send.
#[derive(Default)]
pub struct Client(Mutex<Option<Connection>>);

struct Connection {
    output: Box<dyn Write + Send>,
    sent: u64,
}

impl Client {
    pub fn connect(&self, output: impl Write + Send + 'static) {
        *self.0.lock() = Some(Connection { output: Box::new(output), sent: 0 });
    }

    pub fn disconnect(&self) {
        *self.0.lock() = None;
    }

    /// Numbers a message, and sends it.
    pub fn send(&self, mut message: Json) {
        if let (Some(connection), Some(fields)) = (&mut *self.0.lock(), message.as_object_mut()) {
            connection.sent += 1;
            fields.insert("seq".into(), connection.sent.into());
            fields.retain(|_, value| !value.is_null());
            // Whoever reads from a client that has gone finds that out.
            write_message(&mut connection.output, &message).ok();
        }
    }

    pub fn notify<E: IEvent>(&self, body: E::Body) {
        self.send(json!({ "type": "event", "event": E::EVENT, "body": body }));
    }

    pub fn print(&self, category: OutputEventCategory, output: String) {
        let category = Some(category);
        self.notify::<event::Output>(OutputEvent { category, output, ..OutputEvent::default() });
    }

    pub fn respond(&self, request: &Request, outcome: Outcome<impl Serialize>) {
        let (success, message, body) = match outcome {
            Ok(body) => (true, None, json!(body)),
            Err(message) => (false, Some(message), json!({})),
        };
        self.send(json!({
            "type": "response",
            "request_seq": request.seq,
            "command": request.command,
            "success": success,
            "message": message,
            "body": body,
        }));
    }

    /// Responds with what `handle` makes of the request's arguments.
    pub fn answer<R: IRequest>(
        &self,
        request: &Request,
        handle: impl FnOnce(R::Arguments) -> Outcome<R::Response>,
    ) {
        self.respond(request, arguments(request).and_then(handle));
    }
}

pub fn arguments<T: serde::de::DeserializeOwned>(request: &Request) -> Outcome<T> {
    let none = json!({});
    let given = if request.arguments.is_null() { &none } else { &request.arguments };
    T::deserialize(given)
        .map_err(|error| format!("bad arguments for '{}': {error}", request.command))
}
