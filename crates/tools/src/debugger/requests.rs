//! The requests that need the state, and those of them that are about threads.

use ciranda::Cx;
use dapts::{ContinueArguments, ContinueResponse, ExceptionBreakMode, ExceptionInfoResponse};
use dapts::{Request, StoppedEventReason, ThreadsResponse, request};

use super::session::Kind;
use super::stepping::{Goal, PendingStep};
use super::target::{ANY_THREAD, Stop, Target, ThreadId, because};
use super::wire::{self, Outcome};

/// A list of threads has at most so many tasks, besides those that the client knows of.
const MOST_LISTED_TASKS: usize = 1_000;

impl Target {
    pub fn answer(&mut self, cx: &mut Cx, request: &Request) {
        let session = self.session.clone();
        let client = &session.client;
        match request.command.as_str() {
            "threads" => client.respond(request, Ok(self.threads(cx))),
            "continue" => client.answer::<request::Continue>(request, |it| Ok(self.go_on(cx, &it))),
            "next" => client
                .answer::<request::Next>(request, |it| self.step(cx, it.thread_id, Goal::Over)),
            "stepIn" => client
                .answer::<request::StepIn>(request, |it| self.step(cx, it.thread_id, Goal::In)),
            "stepOut" => client
                .answer::<request::StepOut>(request, |it| self.step(cx, it.thread_id, Goal::Out)),
            "pause" if session.breakpoints.lock().is_muted => {
                client.respond(request, Err::<(), _>("the script runs without debugging".into()));
            }
            "pause" => {
                // The response must come before the event.
                let thread = wire::arguments(request).map(|it: dapts::PauseArguments| it.thread_id);
                client.respond(request, thread.clone().map(drop));
                thread.into_iter().for_each(|thread| self.pause(cx, thread));
            }
            "exceptionInfo" => {
                client.answer::<request::ExceptionInfo>(request, |it| self.error_of(it.thread_id))
            }
            "stackTrace" => {
                client.answer::<request::StackTrace>(request, |it| self.stack_trace(cx, &it))
            }
            "source" => client.answer::<request::Source>(request, |it| self.source(&it)),
            "scopes" => client.answer::<request::Scopes>(request, |it| self.scopes(cx, &it)),
            "variables" => {
                client.answer::<request::Variables>(request, |it| self.variables(cx, &it))
            }
            "setVariable" => {
                client.answer::<request::SetVariable>(request, |it| self.set_variable(cx, &it))
            }
            "evaluate" => client.answer::<request::Evaluate>(request, |it| self.evaluate(cx, &it)),
            other => client.respond(request, Err::<(), _>(format!("'{other}' is not supported"))),
        }
    }

    fn threads(&mut self, cx: &mut Cx) -> ThreadsResponse {
        let mut threads = Vec::new();
        for (position, task) in cx.live_tasks().into_iter().enumerate() {
            if position < MOST_LISTED_TASKS || self.ids.contains_key(&Some(task)) {
                let name = cx.task_info(task).map(|info| info.name).unwrap_or_default();
                threads.push(dapts::Thread { id: self.id_of(cx, Some(task)), name });
            }
        }
        if self.session.kind == Kind::Attach || self.ids.contains_key(&None) {
            threads.push(dapts::Thread {
                id: self.id_of(cx, None),
                name: "calls outside tasks".into(),
            });
        }
        ThreadsResponse { threads }
    }

    fn go_on(&mut self, cx: &mut Cx, arguments: &ContinueArguments) -> ContinueResponse {
        match self.task_of(arguments.thread_id) {
            Ok(_) if arguments.single_thread != Some(false) => self.resume(cx, arguments.thread_id),
            _ => self.resume_all(cx),
        }
        ContinueResponse { all_threads_continued: Some(self.stops.is_empty()) }
    }

    fn step(&mut self, cx: &mut Cx, thread: ThreadId, goal: Goal) -> Outcome<()> {
        if !self.stops.contains_key(&thread) {
            return Err("the thread is not stopped".into());
        }
        let frames = self.frames_of(cx, thread)?;
        let step = PendingStep::from(cx, goal, &frames).map_err(|error| error.to_string())?;
        self.resume(cx, thread);
        self.steps.insert(thread, step);
        Ok(())
    }

    fn pause(&mut self, cx: &mut Cx, thread: ThreadId) {
        let Ok(task) = self.task_of(thread) else {
            self.steps.insert(ANY_THREAD, PendingStep::anywhere(Goal::Pause));
            return;
        };
        if self.stops.contains_key(&thread) {
            return;
        }
        // A task that waits is as good as stopped, and will be when it wakes.
        let waiting = task.and_then(|task| cx.task_info(task)).filter(|info| info.wait.is_some());
        let held = waiting.and_then(|info| {
            let frames = info.coroutine.frames(cx).ok()?;
            PendingStep::from(cx, Goal::Pause, &frames).ok()
        });
        if held.is_some() {
            let stop = Stop { error: None, is_task_stopped: false };
            self.announce(thread, because(StoppedEventReason::Pause), stop);
        }
        self.steps.insert(thread, held.unwrap_or_else(|| PendingStep::anywhere(Goal::Pause)));
    }

    fn error_of(&self, thread: ThreadId) -> Outcome<ExceptionInfoResponse> {
        let error = self.stops.get(&thread).and_then(|stop| stop.error.clone());
        let (message, is_caught) = error.ok_or("no error has stopped the thread")?;
        let (id, break_mode) = match is_caught {
            true => ("error", ExceptionBreakMode::Always),
            false => ("uncaught error", ExceptionBreakMode::Unhandled),
        };
        let description = Some(message);
        Ok(ExceptionInfoResponse {
            exception_id: id.into(),
            description,
            break_mode,
            details: None,
        })
    }
}
