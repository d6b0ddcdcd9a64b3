//! Values as text. Nothing here runs a metamethod.

use ciranda::{Coroutine, CoroutineStatus, Cx, Result, Table, Value};

use crate::names::{is_identifier, quoted};

const LONGEST_STRING: usize = 1_000;
const LONGEST_INNER_STRING: usize = 40;
/// The entries that the one line for a table has.
const MOST_ENTRIES: usize = 5;

/// One line for a value.
pub fn describe(cx: &mut Cx, value: &Value) -> Result<String> {
    match value {
        Value::String(text) => Ok(quoted(text, LONGEST_STRING)),
        Value::Table(table) => describe_table(cx, table),
        Value::Coroutine(coroutine) => describe_coroutine(cx, coroutine),
        Value::Function(function) => Ok(match function.source(cx)? {
            Some(source) => format!("function ({}:{})", source.chunk, source.first_line),
            None => "function (native)".into(),
        }),
        Value::UserData(_) => Ok(class_of(cx, value)?.unwrap_or_else(|| "userdata".into())),
        _ => Ok(briefly(value)),
    }
}

/// As [`describe`], but a string is its own text.
pub fn as_text(cx: &mut Cx, value: &Value) -> Result<String> {
    match value {
        Value::String(text) => Ok(text.to_string()),
        _ => describe(cx, value),
    }
}

fn briefly(value: &Value) -> String {
    match value {
        Value::Boolean(truth) => truth.to_string(),
        Value::Integer(number) => number.to_string(),
        Value::Float(number) => format!("{number:?}").to_lowercase(),
        Value::String(text) => quoted(text, LONGEST_INNER_STRING),
        Value::Table(_) => "{…}".into(),
        _ => value.type_name().into(),
    }
}

/// The name of the entry at `position` in a table, which no other there has.
pub fn name_of_key(key: &Value, position: usize) -> String {
    match key {
        Value::String(name) if is_identifier(name) => name.to_string(),
        Value::String(name) if name.len() <= LONGEST_INNER_STRING => format!("[{}]", briefly(key)),
        Value::Boolean(_) | Value::Integer(_) | Value::Float(_) => format!("[{}]", briefly(key)),
        _ => format!("[{} #{}]", briefly(key), position + 1),
    }
}

fn class_of(cx: &mut Cx, value: &Value) -> Result<Option<String>> {
    Ok(match cx.metafield(value, "__name")? {
        Value::String(name) if name.len() <= LONGEST_INNER_STRING => Some(name.to_string()),
        _ => None,
    })
}

fn describe_table(cx: &mut Cx, table: &Table) -> Result<String> {
    let mut entries = Vec::new();
    for (position, entry) in table.pairs::<Value, Value>(cx).take(MOST_ENTRIES + 1).enumerate() {
        let (key, value) = entry?;
        entries.push(match key {
            _ if position == MOST_ENTRIES => "…".into(),
            Value::Integer(index) if index == position as i64 + 1 => briefly(&value),
            _ => format!("{} = {}", name_of_key(&key, position), briefly(&value)),
        });
    }
    let class = class_of(cx, &table.clone().into())?.map(|name| name + " ").unwrap_or_default();
    Ok(format!("{class}{{{}}}", entries.join(", ")))
}

fn describe_coroutine(cx: &mut Cx, coroutine: &Coroutine) -> Result<String> {
    let status = match coroutine.status(cx)? {
        CoroutineStatus::Suspended => "suspended",
        CoroutineStatus::Dead => "dead",
        _ => "active",
    };
    for frame in coroutine.frames(cx)? {
        if let Some((source, line)) = frame.function().source(cx)?.zip(frame.line(cx)?) {
            return Ok(format!("thread ({status} at {}:{line})", source.chunk));
        }
    }
    Ok(format!("thread ({status})"))
}
