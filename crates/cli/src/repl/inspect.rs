//! Shows a table by its content and a coroutine by its state, within fixed bounds.

use std::fmt::Write;

use ciranda::{Coroutine, CoroutineStatus, Result, Table, Value};

use crate::session::Session;
use crate::syntax::as_name;

const MAX_DEPTH: usize = 4;
const MAX_ENTRIES_PER_TABLE: usize = 50;
const MAX_ENTRIES: usize = 300;
const MAX_STRING_BYTES: usize = 200;
/// A table that would pass this column takes several lines.
const LINE_WIDTH: usize = 80;
const INDENT: &str = "  ";

pub fn describe(session: &mut Session, value: &Value) -> Result<String> {
    Inspector { session, enclosing: Vec::new(), entries_left: MAX_ENTRIES }.value(value)
}

struct Inspector<'a, 'options> {
    session: &'a mut Session<'options>,
    /// The tables that are being described, outermost first.
    enclosing: Vec<Table>,
    entries_left: usize,
}

impl Inspector<'_, '_> {
    fn value(&mut self, value: &Value) -> Result<String> {
        if let Some(text) = self.session.custom_text(value)? {
            return Ok(String::from_utf8_lossy(&text).into_owned());
        }
        match value {
            Value::String(text) => Ok(quote(text)),
            Value::Table(table) if self.enclosing.contains(table) => Ok("<cycle>".to_owned()),
            Value::Table(table) => self.table(table),
            Value::Coroutine(coroutine) => self.coroutine(coroutine),
            _ => Ok(self.session.lua.tostring(value)?.to_string()),
        }
    }

    fn coroutine(&mut self, coroutine: &Coroutine) -> Result<String> {
        let lua = &mut self.session.lua;
        let (status, traceback) = (coroutine.status(lua)?, coroutine.traceback(lua)?);
        let mut frames = traceback.frames().iter();
        let place = match frames.find_map(|frame| Some((&frame.source, frame.line?))) {
            Some((source, line)) => format!(" at {source}:{line}"),
            None if status == CoroutineStatus::Suspended && traceback.frames().is_empty() => {
                ", not started".to_owned()
            }
            None => String::new(),
        };
        let status = match status {
            CoroutineStatus::Suspended => "suspended",
            CoroutineStatus::Running => "running",
            CoroutineStatus::Dead => "dead",
            _ => "normal",
        };
        Ok(format!("{} ({status}{place})", lua.tostring(coroutine)?))
    }

    fn table(&mut self, table: &Table) -> Result<String> {
        let allowed = if self.enclosing.len() < MAX_DEPTH {
            self.entries_left.min(MAX_ENTRIES_PER_TABLE)
        } else {
            0
        };
        let lua = &mut self.session.lua;
        let class = as_name(&lua.metafield(table, "__name")?);
        // A `__tostring` may change the table, so its entries are read first.
        let mut entries: Vec<(Value, Value)> =
            table.pairs(lua).take(allowed + 1).collect::<Result<_>>()?;
        let is_cut = entries.len() > allowed;
        entries.truncate(allowed);
        self.entries_left -= entries.len();

        self.enclosing.push(table.clone());
        let (mut parts, mut items) = (Vec::new(), 0);
        for (key, value) in entries {
            let label = if key == Value::Integer(items + 1) {
                items += 1;
                String::new()
            } else if let Some(name) = as_name(&key).filter(|name| name.len() <= MAX_STRING_BYTES) {
                format!("{name} = ")
            } else {
                format!("[{}] = ", self.value(&key)?)
            };
            parts.push(label + &self.value(&value)?);
        }
        self.enclosing.pop();

        let is_list = items as usize == parts.len();
        parts.extend(is_cut.then(|| "...".to_owned()));
        let body = lay_out(&parts, LINE_WIDTH - INDENT.len() * (self.enclosing.len() + 1), is_list);
        Ok(class.map_or_else(String::new, |class| class + " ") + &body)
    }
}

/// One line if that fits. Otherwise a line for each part, or as many of a list's as fit.
fn lay_out(parts: &[String], width: usize, is_list: bool) -> String {
    let joined = parts.join(", ");
    if parts.is_empty() {
        return "{}".to_owned();
    } else if joined.len() + "{  }".len() <= width && !joined.contains('\n') {
        return format!("{{ {joined} }}");
    }
    let is_filled = is_list && !joined.contains(['\n', '{']);
    let mut lines: Vec<String> = Vec::new();
    for part in parts {
        match lines
            .last_mut()
            .filter(|line| is_filled && line.len() + part.len() + " ,".len() <= width)
        {
            Some(line) => *line += &format!(" {part},"),
            None => lines.push(format!("{part},")),
        }
    }
    format!("{{\n{INDENT}{}\n}}", lines.join("\n").replace('\n', &format!("\n{INDENT}")))
}

/// A Lua literal for the start of `bytes`.
fn quote(bytes: &[u8]) -> String {
    let mut text = String::from('"');
    let escape = |text: &mut String, bytes: &[u8]| {
        bytes
            .iter()
            .for_each(|byte| write!(text, "\\x{byte:02X}").expect("a string accepts any text"));
    };
    for chunk in bytes[..bytes.len().min(MAX_STRING_BYTES)].utf8_chunks() {
        for character in chunk.valid().chars() {
            match character {
                '"' | '\\' | '\n' | '\r' | '\t' => text.extend(character.escape_default()),
                _ if character.is_control() => escape(&mut text, character.to_string().as_bytes()),
                _ => text.push(character),
            }
        }
        escape(&mut text, chunk.invalid());
    }
    text.push('"');
    if bytes.len() > MAX_STRING_BYTES { format!("{text}... ({} bytes)", bytes.len()) } else { text }
}
