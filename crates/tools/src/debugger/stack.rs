//! A thread's stack, and the sources and the scopes of its frames.

use std::collections::HashSet;

use ciranda::debug::{StackFrame, Variable};
use ciranda::{Cx, Result, syntax};
use dapts::{ScopePresentationHint, ScopesArguments, ScopesResponse, SourceArguments};
use dapts::{SourceResponse, StackFramePresentationHint, StackTraceArguments, StackTraceResponse};

use super::expressions::Access;
use super::subjects::Subject;
use super::target::{Target, ThreadId};
use super::wire::Outcome;

/// A row of a stack as the client shows it. A label stands for the frame that it has.
enum Row<'a> {
    Call(&'a StackFrame),
    Label(String, &'a StackFrame),
}

pub fn name_of(cx: &Cx, frame: &StackFrame) -> Result<String> {
    let name = frame.name(cx)?.unwrap_or_else(|| "function".into());
    Ok(if frame.is_tail_call(cx)? { format!("{name} (tail call)") } else { name })
}

impl Target {
    pub fn stack_trace(
        &mut self,
        cx: &mut Cx,
        arguments: &StackTraceArguments,
    ) -> Outcome<StackTraceResponse> {
        let thread = arguments.thread_id;
        let frames = self.frames_of(cx, thread)?;
        let is_shown = |frame: &StackFrame| {
            let is_shown = frame.function().with_code(cx, |it| !it.chunk_name().starts_with(b"="));
            matches!(is_shown, Ok(Some(true)))
        };
        let first_shown = frames.iter().position(is_shown).unwrap_or(0);
        // The place of an error is the line that has called `error`, or whatever else has failed.
        let has_failed = self.stops.get(&thread).is_some_and(|stop| stop.error.is_some());
        let info = self.task_of(thread)?.and_then(|task| cx.task_info(task));
        let wait = info.filter(|info| !info.is_stopped).and_then(|info| info.wait);

        let mut rows =
            Vec::from_iter(wait.zip(frames.get(first_shown)).map(|it| Row::Label(it.0, it.1)));
        let shown = &frames[if has_failed { first_shown } else { 0 }..];
        for (index, calls) in shown.chunk_by(|a, b| a.coroutine() == b.coroutine()).enumerate() {
            rows.extend((index > 0).then(|| Row::Label("resumed by".into(), &calls[0])));
            rows.extend(calls.iter().map(Row::Call));
        }
        let wanted = rows.iter().skip(arguments.start_frame.unwrap_or(0) as usize);
        let wanted =
            wanted.take(arguments.levels.filter(|&it| it > 0).unwrap_or(u64::MAX) as usize);
        let described: Result<_> = wanted.map(|row| self.describe(cx, thread, row)).collect();
        let stack_frames = described.map_err(|error| error.to_string())?;
        Ok(StackTraceResponse { stack_frames, total_frames: Some(rows.len() as u64) })
    }

    fn describe(&mut self, cx: &mut Cx, thread: ThreadId, row: &Row) -> Result<dapts::StackFrame> {
        let (Row::Call(frame) | Row::Label(_, frame)) = *row;
        let source = frame.function().with_code(cx, |it| self.source_of(it.chunk_name()))?;
        let (name, hint) = match row {
            Row::Label(text, _) => (text.clone(), Some(StackFramePresentationHint::Label)),
            Row::Call(_) => (
                name_of(cx, frame)?,
                source.is_none().then_some(StackFramePresentationHint::Subtle),
            ),
        };
        let (settings, line) = (self.session.settings.lock(), frame.line(cx)?);
        Ok(dapts::StackFrame {
            id: self.references.add(thread, Subject::Locals(frame.clone()), Access::None).into(),
            name,
            source,
            line: line.map_or(0, |line| line.saturating_sub(settings.line_offset)),
            column: line.map_or(0, |_| 1 - settings.column_offset),
            presentation_hint: hint,
            can_restart: None,
            end_column: None,
            end_line: None,
            instruction_pointer_reference: None,
            module_id: None,
        })
    }

    fn source_of(&mut self, chunk_name: &[u8]) -> dapts::Source {
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        let mut source = dapts::Source::default();
        if let Some(path) = self.session.breakpoints.lock().path_of(chunk_name) {
            source.name = path.file_name().map(|name| name.to_string_lossy().into_owned());
            source.path = Some(path.to_string_lossy().into_owned());
            return source;
        }
        source.name = Some(text(&syntax::short_name(chunk_name)));
        source.source_reference = self.texts.number_of(&text(chunk_name));
        if source.source_reference.is_none() {
            source.presentation_hint = Some(dapts::SourcePresentationHint::Deemphasize);
        }
        source
    }

    pub fn source(&self, arguments: &SourceArguments) -> Outcome<SourceResponse> {
        let text = self.texts.get(arguments.source_reference);
        let content = text.ok_or("the text of this chunk is not known")?.into();
        Ok(SourceResponse { content, mime_type: None })
    }

    pub fn scopes(&mut self, cx: &mut Cx, arguments: &ScopesArguments) -> Outcome<ScopesResponse> {
        let (thread, frame) = self.references.frame(arguments.frame_id)?;
        let subjects = scopes_of(cx, &frame).map_err(|error| error.to_string())?;
        let scopes = subjects.into_iter().map(|(name, subject, access)| dapts::Scope {
            name: name.into(),
            presentation_hint: (name == "Locals").then_some(ScopePresentationHint::Locals),
            expensive: name == "Globals",
            variables_reference: self.references.add(thread, subject, access),
            column: None,
            end_column: None,
            end_line: None,
            indexed_variables: None,
            line: None,
            named_variables: None,
            source: None,
        });
        Ok(ScopesResponse { scopes: scopes.collect() })
    }
}

fn scopes_of(cx: &mut Cx, frame: &StackFrame) -> Result<Vec<(&'static str, Subject, Access)>> {
    let mut hidden = HashSet::new();
    let mut beyond = |inner: Vec<Variable>| {
        hidden.extend(inner.into_iter().map(|variable| variable.name));
        Access::Names(hidden.clone().into())
    };
    let mut scopes = vec![("Locals", Subject::Locals(frame.clone()), beyond(Vec::new()))];
    if !frame.varargs(cx)?.is_empty() {
        scopes.push(("Varargs", Subject::Varargs(frame.clone()), Access::None));
    }
    let function = frame.function();
    scopes.push(("Upvalues", Subject::Upvalues(function.clone()), beyond(frame.locals(cx)?)));
    let table = super::evaluate::Scope::of(cx, Some(frame))?.environment;
    let globals = Subject::Entries { table, from: 0, frame: Some(frame.clone()) };
    scopes.push(("Globals", globals, beyond(function.upvalues(cx)?)));
    Ok(scopes)
}
