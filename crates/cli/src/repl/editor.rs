//! Line editing on a terminal: history, unfinished entries, completion and colours.

use std::borrow::Cow;
use std::path::PathBuf;
use std::sync::Mutex;
use std::{env, io};

use ciranda::syntax::{TokenKind, tokens};
use ciranda::{Error, standalone};
use rustyline::completion::Completer;
use rustyline::error::ReadlineError;
use rustyline::highlight::{CmdKind, Highlighter};
use rustyline::hint::Hinter;
use rustyline::history::FileHistory;
use rustyline::validate::{ValidationContext, ValidationResult, Validator};
use rustyline::{Behavior, CompletionType, Config, Context, Editor, Helper};

#[cfg(unix)]
use super::background::{Background, pause};
use super::entry::{self, Entry};
use super::{Repl, complete, lock};
use crate::console::{write_error, write_output};
use crate::style::{Palette, Style};

/// Names the history file. Empty, it turns history between runs off.
const HISTORY_VARIABLE: &str = "CIRANDA_HISTORY";
const DEFAULT_HISTORY_FILE: &str = ".ciranda_history";
const MAX_HISTORY_ENTRIES: usize = 1000;
/// What Tab inserts where there is nothing to complete.
const INDENT: &str = "  ";

pub(super) struct Terminal<'r, 'a, 'options> {
    editor: Editor<EditorHelper<'r, 'a, 'options>, FileHistory>,
    history: Option<PathBuf>,
    /// Absent until a prompt has found tasks.
    #[cfg(unix)]
    background: Option<Background>,
}

impl<'r, 'a, 'options> Terminal<'r, 'a, 'options> {
    pub fn new(repl: &'r Mutex<Repl<'a, 'options>>) -> Result<Self, Error> {
        let config = Config::builder()
            // Standard output leads elsewhere while tasks run.
            .behavior(if is_controlling() { Behavior::PreferTerm } else { Behavior::Stdio })
            .completion_type(CompletionType::List)
            .max_history_size(MAX_HISTORY_ENTRIES);
        let mut editor = config
            .and_then(|config| Editor::with_config(config.build()))
            .map_err(terminal_error)?;
        editor.set_helper(Some(EditorHelper { repl, palette: Palette::of(&io::stdout()) }));
        let history = match env::var_os(HISTORY_VARIABLE) {
            Some(path) => (!path.is_empty()).then(|| path.into()),
            None => env::home_dir().map(|home| home.join(DEFAULT_HISTORY_FILE)),
        };
        let mut terminal = Self {
            editor,
            history,
            #[cfg(unix)]
            background: None,
        };
        if let Some(path) = terminal.history.as_ref().filter(|path| path.exists()) {
            let outcome = terminal.editor.load_history(path);
            terminal.check_history(outcome);
        }
        Ok(terminal)
    }

    /// The next entry, or `None` after Ctrl-D. Ctrl-C drops what was typed.
    pub fn read(&mut self, prompt: &str) -> Result<Option<String>, Error> {
        if standalone::take_open_line() {
            // The editor would erase it.
            write_output(b"\n");
        }
        let text = match self.edit(prompt) {
            Ok(text) => text,
            Err(ReadlineError::Interrupted) => String::new(),
            Err(ReadlineError::Eof) => return Ok(None),
            Err(ReadlineError::Io(error)) if error.kind() == io::ErrorKind::InvalidData => {
                write_error(b"the terminal sent text that is not UTF-8\n");
                String::new()
            }
            Err(error) => return Err(terminal_error(error)),
        };
        // Saved before it runs, since it may end the process.
        if self.editor.add_history_entry(text.trim_end()).map_err(terminal_error)?
            && let Some(path) = &self.history
        {
            let outcome = self.editor.append_history(path);
            self.check_history(outcome);
        }
        Ok(Some(text))
    }

    #[cfg(not(unix))]
    fn edit(&mut self, prompt: &str) -> rustyline::Result<String> {
        self.editor.readline(prompt)
    }

    #[cfg(unix)]
    fn edit(&mut self, prompt: &str) -> rustyline::Result<String> {
        let repl = self.editor.helper().expect("`new` has set it").repl;
        let has_tasks = lock(repl).session.lua.task_count() > 0;
        if has_tasks && self.background.is_none() && is_controlling() {
            let printer = self.editor.create_external_printer().ok();
            self.background = printer.and_then(|printer| Background::start(printer).ok());
        }
        match self.background.as_ref().filter(|_| has_tasks) {
            Some(background) => background.during(repl, || self.editor.readline(prompt))?,
            None => self.editor.readline(prompt),
        }
    }

    /// Gives up on the history file after a failure, and says so once.
    fn check_history(&mut self, outcome: rustyline::Result<()>) {
        if let Err(error) = outcome
            && let Some(path) = self.history.take()
        {
            write_error(format!("history is not kept: {}: {error}\n", path.display()).as_bytes());
        }
    }
}

/// Whether standard input and output are the terminal that `/dev/tty` names.
fn is_controlling() -> bool {
    #[cfg(unix)]
    return nix::sys::termios::tcgetsid(io::stdin())
        .and(nix::sys::termios::tcgetsid(io::stdout()))
        .is_ok();
    #[cfg(not(unix))]
    false
}

#[cfg(not(unix))]
fn pause<T>(work: impl FnOnce() -> T) -> T {
    work()
}

fn terminal_error(error: ReadlineError) -> Error {
    Error::runtime(format!("cannot use the terminal: {error}"))
}

struct EditorHelper<'r, 'a, 'options> {
    repl: &'r Mutex<Repl<'a, 'options>>,
    palette: Palette,
}

impl Helper for EditorHelper<'_, '_, '_> {}

impl Hinter for EditorHelper<'_, '_, '_> {
    type Hint = String;
}

impl Completer for EditorHelper<'_, '_, '_> {
    type Candidate = String;

    fn complete(
        &self,
        line: &str,
        cursor: usize,
        _: &Context,
    ) -> rustyline::Result<(usize, Vec<String>)> {
        let typed = &line[..cursor];
        if typed.rsplit('\n').next().is_some_and(|current| current.trim().is_empty()) {
            return Ok((cursor, vec![INDENT.to_owned()]));
        }
        Ok(pause(|| {
            let repl = &mut *lock(self.repl);
            complete::candidates(&mut repl.session.lua, &repl.scope, typed)
        }))
    }
}

impl Validator for EditorHelper<'_, '_, '_> {
    fn validate(&self, context: &mut ValidationContext) -> rustyline::Result<ValidationResult> {
        let is_unfinished =
            entry::split(context.input().as_bytes()).last().is_some_and(Entry::is_unfinished);
        Ok(if is_unfinished { ValidationResult::Incomplete } else { ValidationResult::Valid(None) })
    }
}

impl Highlighter for EditorHelper<'_, '_, '_> {
    fn highlight<'line>(&self, line: &'line str, _cursor: usize) -> Cow<'line, str> {
        let (mut painted, mut copied) = (String::new(), 0);
        for (token, span) in tokens(line.as_bytes()) {
            let style = match token {
                TokenKind::Number => Style::Constant,
                TokenKind::Keyword if matches!(&line[span.clone()], "nil" | "true" | "false") => {
                    Style::Constant
                }
                TokenKind::String => Style::String,
                TokenKind::Comment => Style::Faint,
                TokenKind::Keyword => Style::Keyword,
                _ => continue,
            };
            // A malformed token can end inside a character.
            if let Some(text) = line.get(span.clone()) {
                painted += &line[copied..span.start];
                painted += &self.palette.paint(style, text);
                copied = span.end;
            }
        }
        Cow::Owned(painted + &line[copied..])
    }

    fn highlight_char(&self, _line: &str, _cursor: usize, kind: CmdKind) -> bool {
        self.palette.is_on && kind != CmdKind::MoveCursor
    }
}
