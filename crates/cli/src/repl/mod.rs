//! The REPL: reads entries, runs them, and shows their values.
//!
//! On a terminal an entry is edited as a whole. Elsewhere the dialogue is that of `lua -i`.

mod complete;
mod editor;
mod entry;
mod inspect;
mod locals;

use std::cell::RefCell;
use std::io::{self, IsTerminal};

use ciranda_stdlib::{LoadError, plain_text, read_input_line};
use ciranda_vm::{Error, ErrorKind};
use editor::Terminal;
use entry::Entry;
use locals::Locals;

use crate::console::write_output;
use crate::session::Session;
use crate::stop::{self, Timer};

const CHUNK_NAME: &[u8] = b"=stdin";

struct Repl<'a, 'options> {
    session: &'a mut Session<'options>,
    locals: Locals,
}

/// Runs until the input ends.
pub fn run(session: &mut Session) -> Result<(), Error> {
    let locals = Locals::new(session.engine.vm())?;
    let repl = RefCell::new(Repl { session, locals });
    if io::stdin().is_terminal() && io::stdout().is_terminal() {
        let mut terminal = Terminal::new(&repl)?;
        loop {
            let prompt = repl.borrow_mut().prompt("_PROMPT", "> ");
            let Some(text) = terminal.read(&prompt)? else { break };
            for entry in entry::split(text.as_bytes()) {
                if !repl.borrow_mut().evaluate(&entry) {
                    break;
                }
            }
        }
    } else {
        let mut repl = repl.borrow_mut();
        while let Some(entry) = repl.read_plainly()? {
            repl.evaluate(&entry);
        }
        write_output(b"\n");
    }
    repl.borrow().start_clock();
    Ok(())
}

impl Repl<'_, '_> {
    /// Gives what runs next the whole timeout, and no Ctrl-C that was meant for something else.
    fn start_clock(&self) {
        stop::forget_interrupt();
        self.session.timer.iter().for_each(Timer::restart);
    }

    /// The text of a global, if it is set. Then stops the clock, since the user's turn follows.
    fn prompt(&mut self, global: &str, default: &str) -> String {
        self.start_clock();
        let value = self.session.global(global);
        let text = match self.session.custom_text(value) {
            _ if value.is_nil() => None,
            Ok(None) => plain_text(self.session.engine.vm(), value)
                .ok()
                .map(|text| text.as_bytes().to_vec()),
            Ok(text) => text,
            Err(error) => {
                self.session.report("", error.into());
                None
            }
        };
        self.session.timer.iter().for_each(Timer::pause);
        text.map_or_else(|| default.to_owned(), |text| String::from_utf8_lossy(&text).into_owned())
    }

    /// Reads lines until they make an entry or the input ends.
    fn read_plainly(&mut self) -> Result<Option<Entry>, Error> {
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

    fn read_line(
        &mut self,
        prompt_global: &str,
        default_prompt: &str,
    ) -> Result<Option<Vec<u8>>, Error> {
        write_output(self.prompt(prompt_global, default_prompt).as_bytes());
        let line = read_input_line(self.session.engine.vm())?;
        if let Some(line) = line.as_ref().filter(|_| !io::stdin().is_terminal()) {
            // No terminal has echoed it.
            write_output(&[line, &b"\n"[..]].concat());
        }
        Ok(line)
    }

    /// Runs an entry and shows its values or its error. False after an error.
    fn evaluate(&mut self, entry: &Entry) -> bool {
        self.start_clock();
        let outcome = self.execute(entry).and_then(|()| self.show_results());
        self.session.engine.vm().truncate(0);
        outcome.map_err(|error| self.session.report("", error)).is_ok()
    }

    /// Leaves the entry's values in the slots.
    fn execute(&mut self, entry: &Entry) -> Result<(), LoadError> {
        self.session.reporter.remember(CHUNK_NAME, entry.text());
        let vm = self.session.engine.vm();
        let (function, declared) = self.locals.load(vm, &entry.source())?;
        vm.truncate(0);
        vm.push(function)?;
        let outcome = self.session.engine.run(0);
        self.locals.keep(self.session.engine.vm(), declared)?;
        Ok(outcome.map(drop)?)
    }

    /// Passes the slots to the global `print`.
    fn show_results(&mut self) -> Result<(), LoadError> {
        let count = self.session.engine.vm().top();
        if count == 0 {
            return Ok(());
        }
        let print = self.session.global("print");
        self.session.engine.vm().push(print)?;
        for slot in 1..=count {
            let mut value = self.session.engine.vm().slot(slot);
            if (value.as_table().is_some() || value.as_thread().is_some())
                && io::stdout().is_terminal()
            {
                let text = inspect::describe(self.session, value)?;
                value = self.session.engine.vm().string(text.as_bytes())?.into();
            }
            self.session.engine.vm().push(value)?;
        }
        match self.session.engine.run(count) {
            Ok(_) => Ok(()),
            Err(error) if matches!(error.kind(), ErrorKind::Killed(_)) => Err(error.into()),
            Err(error) => {
                let failure = self.session.explain(error);
                Err(LoadError::Refused(
                    [b"error calling 'print' (", failure.message(), b")"].concat(),
                ))
            }
        }
    }
}
