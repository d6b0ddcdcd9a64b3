//! Shows a table by its content and a coroutine by its state, within fixed bounds.
//!
//! A `__tostring` may run any code, so every value in hand is also kept in a slot.

use std::fmt::Write;

use ciranda_stdlib::plain_text;
use ciranda_vm::{Event, Kind, Result, Status, Table, Thread, Value};

use crate::session::Session;
use crate::syntax::as_name;

const MAX_DEPTH: usize = 4;
const MAX_ENTRIES_PER_TABLE: usize = 50;
const MAX_ENTRIES: usize = 300;
const MAX_STRING_BYTES: usize = 200;
/// How many levels of a coroutine are searched for Lua code.
const MAX_LEVELS: usize = 10;
/// A table that would pass this column takes several lines.
const LINE_WIDTH: usize = 80;
const INDENT: &str = "  ";

pub fn describe(session: &mut Session, value: Value) -> Result<String> {
    Inspector { session, enclosing: Vec::new(), entries_left: MAX_ENTRIES }.value(value)
}

struct Inspector<'a, 'options> {
    session: &'a mut Session<'options>,
    /// The tables that are being described, outermost first.
    enclosing: Vec<Table>,
    entries_left: usize,
}

impl Inspector<'_, '_> {
    fn value(&mut self, value: Value) -> Result<String> {
        if let Some(text) = self.session.custom_text(value)? {
            return Ok(String::from_utf8_lossy(&text).into_owned());
        }
        match value.kind() {
            Kind::Str(text) => Ok(quote(text.as_bytes())),
            Kind::Table(table) if self.enclosing.contains(&table) => Ok("<cycle>".to_owned()),
            Kind::Table(table) => self.table(table),
            Kind::Thread(thread) => self.thread(thread),
            _ => self.plain(value),
        }
    }

    fn plain(&mut self, value: Value) -> Result<String> {
        Ok(String::from_utf8_lossy(plain_text(self.session.engine.vm(), value)?.as_bytes())
            .into_owned())
    }

    fn thread(&mut self, thread: Thread) -> Result<String> {
        let name = self.plain(thread.into())?;
        let vm = self.session.engine.vm();
        let status = vm.status(thread);
        let place = (0..MAX_LEVELS).map_while(|level| vm.frame(thread, level)).find_map(|frame| {
            let source = ciranda_bytecode::short_source(frame.function.source()?.as_bytes());
            Some(format!(" at {}:{}", String::from_utf8_lossy(&source), frame.line?))
        });
        let is_new = status == Status::Suspended && vm.frame(thread, 0).is_none();
        let place = place
            .unwrap_or_else(|| if is_new { ", not started".to_owned() } else { String::new() });
        Ok(format!("{name} ({}{place})", status.name()))
    }

    fn table(&mut self, table: Table) -> Result<String> {
        let allowed = if self.enclosing.len() < MAX_DEPTH {
            self.entries_left.min(MAX_ENTRIES_PER_TABLE)
        } else {
            0
        };
        let vm = self.session.engine.vm();
        let base = vm.top();
        let class = vm.metamethod(table.into(), Event::Name).and_then(as_name);
        let (mut entries, mut key, mut is_cut) = (Vec::new(), Value::NIL, false);
        while let Some(entry) = vm.next(table, key)? {
            is_cut = entries.len() == allowed;
            if is_cut {
                break;
            }
            vm.push(entry.0).and_then(|()| vm.push(entry.1))?;
            entries.push(entry);
            key = entry.0;
        }
        self.entries_left -= entries.len();

        self.enclosing.push(table);
        let (mut parts, mut items) = (Vec::new(), 0);
        for (key, value) in entries {
            let label = if key.as_int() == Some(items + 1) {
                items += 1;
                String::new()
            } else if let Some(name) = as_name(key).filter(|name| name.len() <= MAX_STRING_BYTES) {
                format!("{name} = ")
            } else {
                format!("[{}] = ", self.value(key)?)
            };
            parts.push(label + &self.value(value)?);
        }
        self.enclosing.pop();
        self.session.engine.vm().truncate(base);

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
