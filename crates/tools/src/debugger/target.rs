//! The state's side of the adapter: its threads, and why each stops and goes on.
//!
//! A thread is a task, or else the host's own calls. A task is stopped by itself, while the others go
//! on. Any other call can only be stopped by blocking the state's OS thread.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use ciranda::debug::{Action, Code, Debugger, Event, Point, PointKind};
use ciranda::debug::{ReportedErrors, StackFrame, TaskId};
use ciranda::{Cx, Result, Value, standalone};
use dapts::{ContinuedEvent, OutputEventCategory, StoppedEvent, StoppedEventReason};
use dapts::{ThreadEvent, ThreadEventReason, event};
use parking_lot::Mutex;

use super::breakpoints::{Watched, takes_breakpoint};
use super::session::{Job, Kind, Session};
use super::sources::Texts;
use super::stepping::{Goal, PendingStep};
use super::subjects::References;
use super::wire::Outcome;
use super::{evaluate, values};

/// Stands for whichever thread runs next.
pub const ANY_THREAD: ThreadId = 0;

/// When the announced task ends, the next one is announced. That is enough for `-l`, `-e` and a script.
const MOST_ANNOUNCED: ThreadId = 16;

pub type ThreadId = u64;

/// The debugger that a state owns.
struct Attached {
    session: Arc<Session>,
    target: Mutex<Target>,
    on_close: Mutex<Option<Box<dyn FnOnce() + Send>>>,
}

pub struct Target {
    pub session: Arc<Session>,
    /// The threads that the client has heard of. `None` is the host's.
    pub ids: HashMap<Option<TaskId>, ThreadId>,
    ids_made: ThreadId,
    pub stops: BTreeMap<ThreadId, Stop>,
    pub steps: BTreeMap<ThreadId, PendingStep>,
    pub references: References,
    pub texts: Texts,
}

/// Why and how a thread is stopped.
pub struct Stop {
    /// The message of the error that has stopped it, and whether that will be caught.
    pub error: Option<(String, bool)>,
    /// Whether it waits for the debugger, and not for something else or on the OS thread.
    pub is_task_stopped: bool,
}

/// Debugs a state for a session. `on_close` is called when the state has been closed.
pub fn attach(cx: &mut Cx, session: &Arc<Session>, on_close: impl FnOnce() + Send + 'static) {
    let (ids, ids_made, stops, steps, references, texts) = Default::default();
    let target =
        Target { session: session.clone(), ids, ids_made, stops, steps, references, texts };
    let waker = cx.attach_debugger(Arc::new(Attached {
        session: session.clone(),
        target: Mutex::new(target),
        on_close: Mutex::new(Some(Box::new(on_close))),
    }));
    session.waker.get_or_init(|| waker).wake();
}

impl Drop for Attached {
    fn drop(&mut self) {
        self.session.close();
        if self.session.kind == Kind::Attach {
            self.session.client.notify::<event::Terminated>(Default::default());
            self.session.client.disconnect();
        }
        self.on_close.lock().take().into_iter().for_each(|on_close| on_close());
    }
}

impl Debugger for Attached {
    fn points(&self, code: Code<'_>) -> Vec<Point> {
        self.session.breakpoints.lock().points(code, &self.session.client)
    }

    fn event(&self, cx: &mut Cx, event: Event) -> Action {
        let mut target = self.target.lock();
        let (stop, can_stop) = match event {
            Event::Reached { kind, can_stop } => (target.reached(cx, kind), can_stop),
            Event::Error { value, is_caught, can_stop } => {
                (target.failed(cx, &value, is_caught), can_stop)
            }
            _ => {
                target.catch_up(cx);
                return Action::Continue;
            }
        };
        match stop {
            Ok(Some((event, error))) => target.stop(cx, event, error, can_stop),
            Ok(None) => Action::Continue,
            Err(error) => {
                let text = format!("the debugger has failed: {error}\n");
                self.session.client.print(OutputEventCategory::Important, text);
                Action::Continue
            }
        }
    }
}

/// The event for a stop, and its [`Stop::error`].
type Cause = (StoppedEvent, Option<(String, bool)>);

pub fn because(reason: StoppedEventReason) -> StoppedEvent {
    StoppedEvent { reason, all_threads_stopped: Some(false), ..StoppedEvent::default() }
}

impl Target {
    pub fn id_of(&mut self, cx: &mut Cx, task: Option<TaskId>) -> ThreadId {
        *self.ids.entry(task).or_insert_with(|| {
            task.into_iter().for_each(|task| cx.watch_task(task));
            self.ids_made += 1;
            self.ids_made
        })
    }

    pub fn task_of(&self, thread: ThreadId) -> Outcome<Option<TaskId>> {
        let found = self.ids.iter().find(|&(_, &id)| id == thread);
        found.map(|(&task, _)| task).ok_or_else(|| format!("there is no thread {thread}"))
    }

    /// The stack of a thread, innermost call first.
    pub fn frames_of(&self, cx: &mut Cx, thread: ThreadId) -> Outcome<Vec<StackFrame>> {
        match self.task_of(thread)? {
            task if task == cx.running_task() => Ok(cx.frames()),
            None => Ok(Vec::new()),
            Some(task) => {
                let info = cx.task_info(task).ok_or("the task has ended")?;
                info.coroutine.frames(cx).map_err(|error| error.to_string())
            }
        }
    }

    fn reached(&mut self, cx: &mut Cx, kind: PointKind) -> Result<Option<Cause>> {
        let Some(frame) = cx.current_frame() else { return Ok(None) };
        let hits = if takes_breakpoint(kind) { self.hit_breakpoints(cx, &frame)? } else { vec![] };
        let (own, mut ended) = (self.ids.get(&cx.running_task()).copied(), None);
        for (&thread, step) in &self.steps {
            if step.ends_at(cx, &frame, kind, thread == ANY_THREAD || Some(thread) == own)? {
                ended = Some(thread);
            }
        }
        let event = match ended.and_then(|thread| self.steps.remove(&thread)).map(|step| step.goal)
        {
            Some(Goal::Entry) => because(StoppedEventReason::Entry),
            _ if !hits.is_empty() => {
                let hit_breakpoint_ids = Some(hits);
                StoppedEvent { hit_breakpoint_ids, ..because(StoppedEventReason::Breakpoint) }
            }
            Some(Goal::Pause) => because(StoppedEventReason::Pause),
            Some(_) => because(StoppedEventReason::Step),
            None => return Ok(None),
        };
        Ok(Some((event, None)))
    }

    /// Acts on the breakpoints at the line of `frame`, and returns those that stop it.
    fn hit_breakpoints(&mut self, cx: &mut Cx, frame: &StackFrame) -> Result<Vec<u64>> {
        let (session, line) = (&self.session, frame.line(cx)?.unwrap_or(0));
        let at_line = |code: Code| session.breakpoints.lock().at(code.chunk_name(), line);
        let mut hits = Vec::new();
        for breakpoint in frame.function().with_code(cx, at_line)?.unwrap_or_default() {
            let condition = breakpoint.condition.as_deref();
            match condition.map(|condition| evaluate::one(cx, Some(frame), condition)) {
                Some(Ok(value)) if !value.is_truthy() => {}
                Some(Err(problem)) => {
                    let text = format!("the condition of a breakpoint has failed: {problem}\n");
                    session.client.print(OutputEventCategory::Console, text);
                    hits.extend(breakpoint.log_message.is_none().then_some(breakpoint.id));
                }
                _ if !session.breakpoints.lock().count_hit(breakpoint.id) => {}
                _ => match &breakpoint.log_message {
                    Some(message) => {
                        let text = evaluate::interpolate(cx, frame, message) + "\n";
                        standalone::flush_output();
                        session.client.print(OutputEventCategory::Console, text);
                    }
                    None => hits.push(breakpoint.id),
                },
            }
        }
        Ok(hits)
    }

    fn failed(&mut self, cx: &mut Cx, value: &Value, is_caught: bool) -> Result<Option<Cause>> {
        match self.session.settings.lock().errors {
            ReportedErrors::All => {}
            ReportedErrors::Uncaught if !is_caught => {}
            _ => return Ok(None),
        }
        let message = values::as_text(cx, value)?;
        let text = Some(message.clone());
        let event = StoppedEvent { text, ..because(StoppedEventReason::Exception) };
        Ok(Some((event, Some((message, is_caught)))))
    }

    /// Stops the running thread.
    fn stop(
        &mut self,
        cx: &mut Cx,
        event: StoppedEvent,
        error: Option<(String, bool)>,
        is_task_stopped: bool,
    ) -> Action {
        let task = cx.running_task();
        let thread = self.id_of(cx, task);
        self.steps.remove(&thread);
        self.watch_steps(cx);
        self.announce(thread, event, Stop { error, is_task_stopped });
        if is_task_stopped {
            return Action::StopTask;
        }
        while self.stops.contains_key(&thread) {
            self.session.wait_for_job();
            self.catch_up(cx);
        }
        Action::Continue
    }

    pub fn announce(&mut self, thread: ThreadId, event: StoppedEvent, stop: Stop) {
        self.stops.insert(thread, stop);
        standalone::flush_output();
        self.session
            .client
            .notify::<event::Stopped>(StoppedEvent { thread_id: Some(thread), ..event });
    }

    /// Has the state report the points at which the steps can end.
    fn watch_steps(&mut self, cx: &mut Cx) {
        let mut watched = Watched::default();
        self.steps.values().for_each(|step| watched.add(&step.watched));
        let old = std::mem::replace(&mut self.session.breakpoints.lock().watched, watched.clone());
        if old != watched {
            cx.refresh_points();
        }
    }

    pub fn resume(&mut self, cx: &mut Cx, thread: ThreadId) {
        self.stops.remove(&thread);
        self.steps.remove(&thread);
        self.references.forget(|owner| owner == thread || self.stops.is_empty());
        if let Ok(Some(task)) = self.task_of(thread) {
            cx.resume_task(task);
        }
    }

    pub fn resume_all(&mut self, cx: &mut Cx) {
        Vec::from_iter(self.stops.keys().copied()).into_iter().for_each(|it| self.resume(cx, it));
        self.steps.clear();
        self.references.forget(|_| true);
    }

    /// Does the jobs that are waiting.
    fn catch_up(&mut self, cx: &mut Cx) {
        self.notice_ended_tasks(cx);
        while let Some(job) = self.session.next_job() {
            match job {
                Job::Answer(request) => self.answer(cx, &request),
                Job::StopOnEntry => {
                    _ = self.steps.insert(ANY_THREAD, PendingStep::anywhere(Goal::Entry))
                }
                Job::Refresh => self.refresh(cx),
                Job::ResumeAll => {
                    self.resume_all(cx);
                    self.ids.clear();
                    self.refresh(cx);
                }
            }
        }
        self.watch_steps(cx);
        self.announce_first_thread(cx);
    }

    /// Some clients ask for the threads only after an event, and cannot pause until they know of one.
    fn announce_first_thread(&mut self, cx: &mut Cx) {
        if !self.ids.is_empty() || !self.session.is_ready() {
            return;
        }
        let task = match self.session.kind {
            Kind::Attach => None,
            Kind::Launch if self.ids_made >= MOST_ANNOUNCED => return,
            Kind::Launch if let Some(&first) = cx.live_tasks().first() => Some(first),
            Kind::Launch => return,
        };
        let (reason, thread_id) = (ThreadEventReason::Started, self.id_of(cx, task));
        self.session.client.notify::<event::Thread>(ThreadEvent { reason, thread_id });
    }

    fn refresh(&mut self, cx: &mut Cx) {
        let is_muted = self.session.breakpoints.lock().is_muted;
        let errors = self.session.settings.lock().errors;
        cx.report_errors(if is_muted { ReportedErrors::None } else { errors });
        cx.refresh_points();
    }

    /// Tells the client of the tasks that have ended, and of stopped ones that have been cancelled.
    fn notice_ended_tasks(&mut self, cx: &mut Cx) {
        for (task, thread_id) in self.ids.clone() {
            let Some(task) = task else { continue };
            let is_held = self.stops.get(&thread_id).is_some_and(|stop| stop.is_task_stopped);
            let (session, info) = (self.session.clone(), cx.task_info(task));
            if info.is_none() {
                self.resume(cx, thread_id);
                self.ids.remove(&Some(task));
                let reason = ThreadEventReason::Exited;
                session.client.notify::<event::Thread>(ThreadEvent { reason, thread_id });
            } else if is_held && info.is_some_and(|info| !info.is_stopped) {
                self.resume(cx, thread_id);
                let event = ContinuedEvent { thread_id, all_threads_continued: Some(false) };
                session.client.notify::<event::Continued>(event);
            }
        }
    }
}
