//! The requests that show, change and evaluate variables.

use ciranda::debug::StackFrame;
use ciranda::{Cx, Result, Value};
use dapts::{EvaluateArguments, EvaluateArgumentsContext, EvaluateResponse, SetVariableArguments};
use dapts::{SetVariableResponse, VariablesArguments, VariablesArgumentsFilter, VariablesResponse};

use super::expressions::Access;
use super::subjects::{Child, Place, Subject, other_entries};
use super::target::{ANY_THREAD, Target, ThreadId};
use super::wire::Outcome;
use super::{evaluate, values};
use crate::names::quoted;

/// A client that does not ask for a page gets so many entries, and one that leads to the rest.
const PAGE: usize = 500;
const LARGEST_PAGE: usize = 100_000;

impl Target {
    /// Describes a row. `frame` is the one under which it has been found.
    fn show(
        &mut self,
        cx: &mut Cx,
        (thread, frame): (ThreadId, Option<&StackFrame>),
        access: &Access,
        row: (String, Child),
    ) -> Result<dapts::Variable> {
        let (evaluate_name, (name, child)) = (access.expression_for(&row), row);
        let access = match &child {
            Child::Group(_, Subject::Entries { .. }) => access.clone(),
            _ => evaluate_name.clone().map_or(Access::None, Access::Fields),
        };
        let (mut indexed_variables, mut named_variables) = (None, None);
        let (value, ty, subject) = match child {
            Child::Group(text, subject) => (text, None, Some(subject)),
            Child::Variable(value, _) => {
                let subject = match value.clone() {
                    Value::Table(table) => {
                        let count = |count: usize| Some(count.min(i32::MAX as usize) as u32);
                        let length = table.raw_len(cx)?;
                        let others = other_entries(cx, &table, length).count();
                        indexed_variables = count(length);
                        named_variables =
                            count(others + usize::from(table.metatable(cx)?.is_some()));
                        Some(Subject::Entries { table, from: 0, frame: frame.cloned() })
                    }
                    Value::Function(function) if !function.upvalues(cx)?.is_empty() => {
                        Some(Subject::Upvalues(function))
                    }
                    Value::Coroutine(coroutine) => Some(Subject::Frames(coroutine)),
                    _ => None,
                };
                (values::describe(cx, &value)?, Some(value.type_name().to_owned()), subject)
            }
        };
        Ok(dapts::Variable {
            name,
            value,
            ty,
            variables_reference: subject.map_or(0, |it| self.references.add(thread, it, access)),
            indexed_variables,
            named_variables,
            declaration_location_reference: None,
            evaluate_name,
            memory_reference: None,
            presentation_hint: None,
            value_location_reference: None,
        })
    }

    pub fn variables(
        &mut self,
        cx: &mut Cx,
        arguments: &VariablesArguments,
    ) -> Outcome<VariablesResponse> {
        let (thread, subject, access) =
            self.references.get(arguments.variables_reference.into())?;
        let rows = page(cx, &subject, arguments).map_err(|error| error.to_string())?;
        let shown: Result<_> = rows
            .into_iter()
            .map(|row| self.show(cx, (thread, subject.frame()), &access, row))
            .collect();
        Ok(VariablesResponse { variables: shown.map_err(|error| error.to_string())? })
    }

    pub fn set_variable(
        &mut self,
        cx: &mut Cx,
        arguments: &SetVariableArguments,
    ) -> Outcome<SetVariableResponse> {
        let (thread, subject, access) =
            self.references.get(arguments.variables_reference.into())?;
        let place = find(cx, &subject, &arguments.name).map_err(|error| error.to_string())?;
        let place =
            place.ok_or_else(|| format!("there is no variable '{}' here", arguments.name))?;
        let values = evaluate::all(cx, subject.frame(), &arguments.value)?;
        let value = values.into_iter().next().ok_or("that gives no value")?;
        let row = (arguments.name.clone(), Child::Variable(value.clone(), None));
        let shown = place
            .set(cx, value)
            .and_then(|()| self.show(cx, (thread, subject.frame()), &access, row));
        let shown = shown.map_err(|error| error.to_string())?;
        Ok(SetVariableResponse {
            value: shown.value,
            ty: shown.ty,
            variables_reference: Some(shown.variables_reference),
            indexed_variables: shown.indexed_variables,
            named_variables: shown.named_variables,
            ..SetVariableResponse::default()
        })
    }

    pub fn evaluate(
        &mut self,
        cx: &mut Cx,
        arguments: &EvaluateArguments,
    ) -> Outcome<EvaluateResponse> {
        let found = arguments.frame_id.map(|id| self.references.frame(id)).transpose()?;
        let (thread, frame) =
            found.map_or((ANY_THREAD, None), |(thread, frame)| (thread, Some(frame)));
        let (frame, source) = (frame.as_ref(), arguments.expression.trim());
        let values = match arguments.context {
            Some(EvaluateArgumentsContext::Hover) => {
                vec![evaluate::look(cx, frame, source).map_err(|error| error.to_string())?]
            }
            _ => evaluate::all(cx, frame, source)?,
        };
        ciranda::standalone::flush_output();
        let mut shown = Vec::new();
        for value in values.iter().take(PAGE) {
            let row = (String::new(), Child::Variable(value.clone(), None));
            shown.push(
                self.show(cx, (thread, frame), &Access::None, row)
                    .map_err(|error| error.to_string())?,
            );
        }
        let result = match (&values[..], &arguments.context) {
            ([Value::String(text)], Some(EvaluateArgumentsContext::Clipboard)) => {
                quoted(text, usize::MAX)
            }
            _ => shown.iter().map(|it| it.value.as_str()).collect::<Vec<_>>().join(", "),
        };
        let Some(first) = shown.into_iter().next() else { return Ok(EvaluateResponse::default()) };
        Ok(EvaluateResponse {
            result,
            ty: first.ty,
            variables_reference: first.variables_reference,
            indexed_variables: first.indexed_variables,
            named_variables: first.named_variables,
            ..EvaluateResponse::default()
        })
    }
}

/// The rows that the client has asked for.
fn page(
    cx: &mut Cx,
    subject: &Subject,
    arguments: &VariablesArguments,
) -> Result<Vec<(String, Child)>> {
    let length = match subject {
        Subject::Entries { table, from, .. } => table.raw_len(cx)?.saturating_sub(*from),
        _ => 0,
    };
    let (first, end) = match arguments.filter {
        Some(VariablesArgumentsFilter::Indexed) => (0, length),
        Some(VariablesArgumentsFilter::Named) => (length, usize::MAX),
        None => (0, usize::MAX),
    };
    let start = first.saturating_add(arguments.start.unwrap_or(0) as usize);
    let count =
        arguments.count.filter(|&count| count > 0).map(|it| (it as usize).min(LARGEST_PAGE));
    let (Subject::Entries { table, from, frame }, None) = (subject, count) else {
        return subject
            .children(cx, start..start.saturating_add(count.unwrap_or(LARGEST_PAGE)).min(end));
    };
    let mut rows = subject.children(cx, start..start.saturating_add(PAGE + 1).min(end))?;
    if rows.len() > PAGE {
        let (table, from, frame) = (table.clone(), from + start + PAGE, frame.clone());
        let rest = Child::Group(
            format!("from entry {} on", from + 1),
            Subject::Entries { table, from, frame },
        );
        rows[PAGE] = ("(more)".into(), rest);
    }
    Ok(rows)
}

/// The place of the row with this name.
fn find(cx: &mut Cx, subject: &Subject, name: &str) -> Result<Option<Place>> {
    let mut range = 0..usize::MAX;
    if let Subject::Entries { table, from, .. } = subject {
        let index = name.strip_prefix('[').and_then(|it| it.strip_suffix(']')?.parse::<i64>().ok());
        if let Some(index) = index {
            return Ok(Some(Place::Entry(table.clone(), index.into())));
        }
        range.start = table.raw_len(cx)?.saturating_sub(*from);
    }
    Ok(subject.children(cx, range)?.into_iter().find_map(|(other, child)| match child {
        Child::Variable(_, place) if other == name => place,
        _ => None,
    }))
}
