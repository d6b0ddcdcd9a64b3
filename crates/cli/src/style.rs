//! Colours on a terminal.

use std::env;
use std::io::IsTerminal;

/// What a piece of text is.
#[derive(Clone, Copy)]
pub enum Style {
    Keyword,
    Constant,
    String,
    Faint,
    Error,
    Help,
}

/// Whether to colour.
#[derive(Clone, Copy)]
pub struct Palette {
    pub is_on: bool,
}

impl Palette {
    /// Colours if `stream` is a terminal that has them and `NO_COLOR` does not forbid them.
    pub fn of(stream: &impl IsTerminal) -> Self {
        let is_forbidden = env::var_os("NO_COLOR").is_some_and(|value| !value.is_empty());
        let is_dumb = env::var_os("TERM").is_some_and(|name| name == "dumb");
        Self { is_on: stream.is_terminal() && !is_forbidden && !is_dumb }
    }

    pub fn paint(self, style: Style, text: &str) -> String {
        let code = match style {
            Style::Keyword => "35",
            Style::Constant => "33",
            Style::String => "32",
            Style::Faint => "2",
            Style::Error => "1;31",
            Style::Help => "1;36",
        };
        if self.is_on { format!("\x1b[{code}m{text}\x1b[0m") } else { text.to_owned() }
    }
}
