//! The REPL: reads entries, runs them, and shows their values.
//!
//! On a terminal an entry is edited as a whole. Elsewhere the dialogue is that of `lua -i`.

#[cfg(unix)]
mod background;
mod complete;
mod editor;
mod entry;
mod inspect;

use std::io::{self, IsTerminal};
use std::sync::{Mutex, MutexGuard, PoisonError};

use ciranda::standalone::{self, ReplScope};
use ciranda::{Bytes, Error, ErrorKind, Result, Value, Variadic};
use editor::Terminal;
use entry::Entry;

use crate::console::write_output;
use crate::report::Failure;
use crate::session::Session;

const CHUNK_NAME: &[u8] = b"=stdin";

struct Repl<'a, 'options> {
    session: &'a mut Session<'options>,
    scope: ReplScope,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Runs until the input ends.
pub fn run(session: &mut Session) -> Result<()> {
    let repl = Mutex::new(Repl { session, scope: ReplScope::default() });
    if io::stdin().is_terminal() && io::stdout().is_terminal() {
        let mut terminal = Terminal::new(&repl)?;
        loop {
            let prompt = lock(&repl).prompt("_PROMPT", "> ");
            let Some(text) = terminal.read(&prompt)? else { break };
            for entry in entry::split(text.as_bytes()) {
                if !lock(&repl).evaluate(&entry) {
                    break;
                }
            }
        }
    } else {
        let mut repl = lock(&repl);
        while let Some(entry) = repl.read_plainly()? {
            repl.evaluate(&entry);
        }
        write_output(b"\n");
    }
    lock(&repl).session.start_clock();
    Ok(())
}

impl Repl<'_, '_> {
    /// The text of a global, if it is set. Then stops the clock, since the user's turn follows.
    fn prompt(&mut self, global: &str, default: &str) -> String {
        self.session.start_clock();
        let text = self.session.global(global).and_then(|value| {
            match self.session.custom_text(&value)? {
                _ if value.is_nil() => Ok(None),
                None => Ok(self.session.lua.tostring(&value).ok()),
                text => Ok(text.map(Bytes)),
            }
        });
        let text = text.map_err(|error| self.session.report("", &error));
        self.session.stop_clock();
        text.ok().flatten().map_or_else(|| default.to_owned(), |text| text.to_string())
    }

    /// Reads lines until they make an entry or the input ends.
    fn read_plainly(&mut self) -> Result<Option<Entry>> {
        let Some(mut text) = self.read_line("_PROMPT", "> ")? else { return Ok(None) };
        loop {
            let entry = Entry::new(&text);
            let more =
                if entry.is_unfinished() { self.read_line("_PROMPT2", ">> ")? } else { None };
            let Some(line) = more else { return Ok(Some(entry)) };
            text.push(b'\n');
            text.extend(line);
        }
    }

    fn read_line(&mut self, prompt_global: &str, default_prompt: &str) -> Result<Option<Vec<u8>>> {
        write_output(self.prompt(prompt_global, default_prompt).as_bytes());
        let line = standalone::read_line(&mut self.session.lua)?;
        if let Some(line) = line.as_ref().filter(|_| !io::stdin().is_terminal()) {
            // No terminal has echoed it.
            write_output(&[line, &b"\n"[..]].concat());
        }
        Ok(line)
    }

    /// Runs an entry and shows its values or its error. False after an error.
    fn evaluate(&mut self, entry: &Entry) -> bool {
        self.session.start_clock();
        self.session.reporter.remember(CHUNK_NAME, entry.text());
        let results = self.scope.run(&mut self.session.lua, CHUNK_NAME, &entry.source());
        let outcome = results.and_then(|results| self.show(results));
        outcome.map_err(|error| self.report(&error)).is_ok()
    }

    /// On a terminal, a table that does not describe itself is shown by content.
    fn report(&mut self, error: &Error) {
        let mut failure = self.session.explain(error);
        if let (Some(table @ Value::Table(_)), Failure::Runtime { message, .. }) =
            (error.value(), &mut failure)
            && io::stdout().is_terminal()
            && message == b"(error object is a table value)"
            && let Ok(content) = inspect::describe(self.session, table)
        {
            *message = content.into();
        }
        self.session.reporter.report("", &failure);
    }

    /// Passes an entry's values to the global `print`.
    fn show(&mut self, mut values: Vec<Value>) -> Result<()> {
        if values.is_empty() {
            return Ok(());
        }
        for value in values.iter_mut().filter(|_| io::stdout().is_terminal()) {
            if let Value::Table(_) | Value::Coroutine(_) = value {
                *value = inspect::describe(self.session, value)?.into();
            }
        }
        let print = self.session.global("print")?;
        standalone::call(&mut self.session.lua, &print, Variadic(values)).map_err(|error| {
            if let ErrorKind::Deadline | ErrorKind::Interrupted = error.kind() {
                return error;
            }
            let failure = self.session.explain(&error);
            Error::from_value(Bytes([b"error calling 'print' (", failure.message(), b")"].concat()))
        })
    }
}
