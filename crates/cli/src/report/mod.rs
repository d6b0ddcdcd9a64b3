//! Shows errors: the reference's message and traceback, and whatever else helps to find the cause.

mod excerpt;
mod help;

use std::collections::HashMap;
use std::fs;
use std::io::{self, IsTerminal};
use std::path::Path;

use ciranda::Traceback;
use ciranda::syntax::{self, SyntaxError};

use crate::console::write_error;
use crate::style::{Palette, Style};
use crate::syntax::syntax_error;

/// The longest source that is kept, or read again, to explain an error.
const MAX_SOURCE_BYTES: usize = 8 << 20;

/// An error in words.
pub enum Failure {
    /// In the chunk that was remembered last.
    Syntax(SyntaxError),
    /// The tracebacks run from where it arose to the main chunk.
    Runtime { message: Vec<u8>, tracebacks: Vec<Traceback> },
}

impl Failure {
    pub fn message(&self) -> &[u8] {
        match self {
            Self::Syntax(SyntaxError { message, .. }) | Self::Runtime { message, .. } => message,
        }
    }
}

/// The last chunk of some name.
struct Source {
    text: Vec<u8>,
    /// Whether earlier chunks had the same name, so that a position may be in one of them.
    is_ambiguous: bool,
}

pub struct Reporter {
    /// By the name that messages use.
    sources: HashMap<Vec<u8>, Source>,
    latest: Vec<u8>,
    /// A script chooses its messages, so a sandboxed one must not get the files they name shown.
    may_read_files: bool,
}

impl Reporter {
    pub fn new(may_read_files: bool) -> Self {
        Self { sources: HashMap::new(), latest: Vec::new(), may_read_files }
    }

    /// Keeps the source of a chunk that is about to be compiled.
    pub fn remember(&mut self, chunk_name: &[u8], source: &[u8]) {
        self.latest = syntax::short_name(chunk_name);
        let is_text = !syntax::is_binary(source) || help::starts_with_colour(source);
        let is_shown = is_text && source.len() <= MAX_SOURCE_BYTES;
        let text = if is_shown { source.to_vec() } else { Vec::new() };
        let is_ambiguous = self.sources.contains_key(&self.latest);
        self.sources.insert(self.latest.clone(), Source { text, is_ambiguous });
    }

    pub fn report(&self, prefix: &str, failure: &Failure) {
        let mut text = [prefix.as_bytes(), failure.message(), b"\n"].concat();
        let latest = self.sources.get(&self.latest).map_or(&[][..], |source| &source.text);
        match failure {
            Failure::Syntax(error) => text.extend(explain_syntax(latest, error).bytes()),
            _ if help::starts_with_colour(latest) => {
                text.extend(help_line(&format!("at the start, {}", help::ESCAPE_CODE)).bytes());
            }
            Failure::Runtime { message, tracebacks } => {
                text.extend(self.explain_runtime(message, tracebacks).unwrap_or_default().bytes());
                text.extend(format_tracebacks(tracebacks).bytes());
            }
        }
        write_error(&text);
    }

    /// The line that a message blames, or the explanation of a syntax error in a module.
    fn explain_runtime(&self, message: &[u8], tracebacks: &[Traceback]) -> Option<String> {
        let message = String::from_utf8_lossy(message);
        let is_from_module = message.contains("error loading module '");
        let message = if is_from_module { message.rsplit_once(":\n\t")?.1 } else { &message };
        let frames = || tracebacks.iter().flat_map(Traceback::frames);
        let innermost = || frames().find_map(|frame| Some((frame.source.as_str(), frame.line?)));
        let (name, line) = blamed_position(message).or_else(innermost)?;

        let from_file;
        let source = match self.sources.get(name.as_bytes()) {
            Some(source) => {
                let mut blamed =
                    frames().filter(|frame| frame.source == name && frame.line == Some(line));
                let is_latest = blamed.next().is_some_and(|frame| frame.function == "main chunk");
                (is_latest || !source.is_ambiguous).then_some(&source.text[..])?
            }
            None => {
                from_file = self.read_file(name.as_ref())?;
                let source = syntax::chunk_of_file(&from_file);
                if message.contains(" near ")
                    && let Some(error) = syntax_error(source)
                {
                    return (error.line == line).then(|| explain_syntax(source, &error));
                }
                source
            }
        };
        let span = excerpt::blamed_span(source, line, message)?;
        io::stderr()
            .is_terminal()
            .then(|| excerpt::render(source, span, Palette::of(&io::stderr())))
    }

    fn read_file(&self, path: &Path) -> Option<Vec<u8>> {
        let metadata = fs::metadata(path).ok().filter(|_| self.may_read_files)?;
        (metadata.is_file() && metadata.len() <= MAX_SOURCE_BYTES as u64)
            .then(|| fs::read(path).ok())?
    }
}

/// The last of the positions that start a message. Each `coroutine.wrap` puts one more in front.
fn blamed_position(mut message: &str) -> Option<(&str, u32)> {
    let mut position = None;
    while let Some((place, rest)) = message.split_once(": ")
        && let Some((name, line)) = place.rsplit_once(':')
        && let Ok(line) = line.parse()
    {
        (position, message) = (Some((name, line)), rest);
    }
    position
}

fn explain_syntax(source: &[u8], error: &SyntaxError) -> String {
    if source.is_empty() || error.span.end > source.len() {
        return String::new();
    }
    let help = help::diagnose(source, error);
    let mut text = String::new();
    if io::stderr().is_terminal() {
        let span = help.as_ref().map_or(&error.span, |help| &help.span);
        text = excerpt::render(source, span.clone(), Palette::of(&io::stderr()));
    }
    text.extend(help.map(|help| help_line(&help.advice)));
    text
}

fn help_line(advice: &str) -> String {
    format!("{} {advice}\n", Palette::of(&io::stderr()).paint(Style::Help, "help:"))
}

/// The reference's traceback, and then that of each coroutine which the error escaped from.
fn format_tracebacks(tracebacks: &[Traceback]) -> String {
    /// Runaway recursion through `coroutine.wrap` leaves hundreds.
    const MAX_COROUTINES: usize = 5;
    let Some((outermost, coroutines)) = tracebacks.split_last() else { return String::new() };
    let mut text = format!("{outermost}\n");
    for (index, traceback) in coroutines.iter().enumerate().take(MAX_COROUTINES) {
        let role = if index == 0 { "where the error arose" } else { "that resumed it" };
        let lines = traceback.to_string();
        let frames = lines.find('\n').map_or("", |heading_end| &lines[heading_end..]);
        text += &format!("in the coroutine {role}:{frames}\n");
    }
    if coroutines.len() > MAX_COROUTINES {
        text += &format!("(and {} more coroutines)\n", coroutines.len() - MAX_COROUTINES);
    }
    text
}
