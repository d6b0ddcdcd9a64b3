//! What the reading thread and the state's thread share, and the requests that need no state.

use std::collections::VecDeque;
use std::io::{self, BufRead};
use std::sync::{Arc, OnceLock};

use ciranda::debug::{DebuggerWaker, ReportedErrors};
use dapts::{Capabilities, ExceptionBreakpointsFilter, OutputEventCategory, Request};
use dapts::{SetBreakpointsResponse, event, request};
use parking_lot::{Condvar, Mutex};

use super::breakpoints::Breakpoints;
use super::launch::Arguments;
use super::wire::{self, Client, Outcome};

const UNCAUGHT: &str = "uncaught";
const ALL: &str = "all";

/// Which request starts a session.
#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Launch,
    Attach,
}

/// Something for the state's thread to do.
pub enum Job {
    Answer(Request),
    /// The breakpoints or the choice of errors have changed.
    Refresh,
    StopOnEntry,
    /// The client has gone.
    ResumeAll,
}

#[derive(Default)]
pub struct Settings {
    pub errors: ReportedErrors,
    /// Those of `launch` or `attach`.
    pub arguments: Option<Arguments>,
    is_configured: bool,
    /// What to take from a line's or a column's number, for a client that counts from 0.
    pub line_offset: u32,
    pub column_offset: u32,
}

pub struct Session {
    pub kind: Kind,
    pub client: Client,
    pub breakpoints: Mutex<Breakpoints>,
    pub settings: Mutex<Settings>,
    pub waker: OnceLock<DebuggerWaker>,
    queue: Mutex<Queue>,
    queue_changed: Condvar,
}

#[derive(Default)]
struct Queue {
    jobs: VecDeque<Job>,
    is_ready: bool,
    is_closed: bool,
}

impl Session {
    pub fn new(kind: Kind) -> Arc<Self> {
        let (client, breakpoints, settings, waker, queue, queue_changed) = Default::default();
        Arc::new(Self { kind, client, breakpoints, settings, waker, queue, queue_changed })
    }

    /// Handles a client's requests until it goes.
    pub fn serve(&self, input: &mut impl BufRead) {
        loop {
            match self.serve_one(input) {
                Ok(true) => {}
                Ok(false) => break,
                Err(error) => {
                    self.client.print(OutputEventCategory::Important, format!("{error}\n"));
                    break;
                }
            }
        }
        self.client.disconnect();
        if self.kind == Kind::Attach {
            self.breakpoints.lock().clear();
            *self.settings.lock() = Settings::default();
            let mut queue = self.queue.lock();
            (queue.jobs, queue.is_ready) = (VecDeque::new(), false);
            drop(queue);
            self.post(Job::ResumeAll);
        }
    }

    /// Handles the next request, and returns whether another may follow.
    pub fn serve_one(&self, input: &mut impl BufRead) -> io::Result<bool> {
        let Some(request) = wire::read_request(input)? else { return Ok(false) };
        let client = &self.client;
        match request.command.as_str() {
            "initialize" => {
                let outcome = wire::arguments(&request).and_then(|it| self.initialize(&it));
                client.respond(&request, outcome.clone());
                outcome.iter().for_each(|_| client.notify::<event::Initialized>(None));
            }
            "launch" | "attach" => client.respond(&request, self.start(&request)),
            "setBreakpoints" => {
                client.answer::<request::SetBreakpoints>(&request, |arguments| {
                    let line_offset = self.settings.lock().line_offset;
                    let breakpoints = self.breakpoints.lock().set(arguments, line_offset)?;
                    Ok(SetBreakpointsResponse { breakpoints })
                });
                // This may send events about them, which must follow the response.
                self.post(Job::Refresh);
            }
            "setExceptionBreakpoints" => {
                client.answer::<request::SetExceptionBreakpoints>(&request, |arguments| {
                    let has = |filter: &str| arguments.filters.iter().any(|it| it == filter);
                    self.settings.lock().errors = match (has(ALL), has(UNCAUGHT)) {
                        (true, _) => ReportedErrors::All,
                        (_, true) => ReportedErrors::Uncaught,
                        _ => ReportedErrors::None,
                    };
                    self.post(Job::Refresh);
                    Ok(Default::default())
                });
            }
            "configurationDone" => {
                self.settings.lock().is_configured = true;
                client.respond(&request, Ok(()));
            }
            "disconnect" => {
                client.respond(&request, Ok(()));
                return Ok(false);
            }
            _ if self.is_ready() || self.kind == Kind::Attach => self.post(Job::Answer(request)),
            // Nothing runs yet that could answer, and a client may wait for that before it goes on.
            "threads" => client.respond(&request, Ok(dapts::ThreadsResponse::default())),
            _ => client.respond(&request, Err::<(), _>("the script has not started".into())),
        }
        self.note_if_ready();
        Ok(true)
    }

    fn initialize(&self, arguments: &dapts::InitializeRequestArguments) -> Outcome<Capabilities> {
        let mut settings = self.settings.lock();
        settings.line_offset = (arguments.lines_start_at1 == Some(false)).into();
        settings.column_offset = (arguments.columns_start_at1 == Some(false)).into();
        match arguments.path_format {
            Some(dapts::InitializeRequestArgumentsPathFormat::Path) | None => Ok(capabilities()),
            Some(_) => Err("the only format of paths is 'path'".into()),
        }
    }

    fn start(&self, request: &Request) -> Outcome<()> {
        let arguments: Arguments = wire::arguments(request)?;
        match (self.kind, request.command.as_str()) {
            _ if self.settings.lock().arguments.is_some() => Err("the session has started")?,
            (Kind::Launch, "launch") => arguments.check()?,
            (Kind::Attach, "attach") => {}
            (Kind::Launch, _) => {
                Err("this adapter launches scripts: attach to the host's own port")?
            }
            (Kind::Attach, _) => Err("a host runs its own scripts: use 'attach'")?,
        }
        self.settings.lock().arguments = Some(arguments);
        Ok(())
    }

    fn note_if_ready(&self) {
        let settings = self.settings.lock();
        let Some(arguments) = settings.arguments.as_ref().filter(|_| settings.is_configured) else {
            return;
        };
        if !self.is_ready() {
            if arguments.stop_on_entry {
                self.post(Job::StopOnEntry);
            }
            self.queue.lock().is_ready = true;
            self.post(Job::Refresh);
        }
    }

    /// Whether the client has launched or attached, and has set its breakpoints.
    pub fn is_ready(&self) -> bool {
        self.queue.lock().is_ready
    }

    pub fn wait_until_configured(&self) {
        self.queue_changed.wait_while(&mut self.queue.lock(), |it| !it.is_ready && !it.is_closed);
    }

    /// Says that no client will come any more.
    pub fn close(&self) {
        self.queue.lock().is_closed = true;
        self.queue_changed.notify_all();
    }

    pub fn is_closed(&self) -> bool {
        self.queue.lock().is_closed
    }

    fn post(&self, job: Job) {
        self.queue.lock().jobs.push_back(job);
        self.queue_changed.notify_all();
        self.waker.get().inspect(|waker| waker.wake());
    }

    pub fn next_job(&self) -> Option<Job> {
        self.queue.lock().jobs.pop_front()
    }

    pub fn wait_for_job(&self) {
        self.queue_changed.wait_while(&mut self.queue.lock(), |queue| queue.jobs.is_empty());
    }
}

fn capabilities() -> Capabilities {
    let filter = |filter: &str, label: &str| ExceptionBreakpointsFilter {
        filter: filter.into(),
        label: label.into(),
        default: Some(filter == UNCAUGHT),
        description: None,
        supports_condition: None,
        condition_description: None,
    };
    let filters = vec![filter(UNCAUGHT, "Uncaught errors"), filter(ALL, "All errors")];
    Capabilities {
        exception_breakpoint_filters: Some(filters),
        supports_clipboard_context: Some(true),
        supports_conditional_breakpoints: Some(true),
        supports_configuration_done_request: Some(true),
        supports_delayed_stack_trace_loading: Some(true),
        supports_evaluate_for_hovers: Some(true),
        supports_exception_info_request: Some(true),
        supports_hit_conditional_breakpoints: Some(true),
        supports_log_points: Some(true),
        supports_set_variable: Some(true),
        ..Capabilities::default()
    }
}
