//! Runs the command as its users do: from a shell line, and on a terminal.

#![cfg(unix)]

mod arguments;
mod c_modules;
mod errors;
mod jit;
mod library;
mod limits;
mod manual;
mod output;
mod promises;
mod terminal;
mod tools;

use std::path::Path;
use std::process::Command;
use std::{env, fs};

use ciranda_testkit::process::{Interpreter, Run};
use tempfile::TempDir;

/// An empty folder, from which `ciranda` is the command under test.
struct Folder(TempDir);

/// What a shell line did.
#[derive(Debug, PartialEq)]
struct Outcome {
    status: i32,
    stdout: String,
    stderr: String,
}

impl Folder {
    fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    fn with(self, name: &str, contents: impl AsRef<[u8]>) -> Self {
        fs::write(self.0.path().join(name), contents).unwrap();
        self
    }

    fn shell(&self, line: &str) -> Command {
        let binaries = Path::new(env!("CARGO_BIN_EXE_ciranda")).parent().unwrap();
        let mut shell = Interpreter::new("sh").command();
        shell.args(["-c", line]).current_dir(self.0.path());
        shell.env("PATH", format!("{}:{}", binaries.display(), env::var("PATH").unwrap()));
        shell.env("HOME", self.0.path()).env_remove("CIRANDA_HISTORY");
        shell.env("TERM", "xterm").env("NO_COLOR", "1");
        shell
    }

    fn run(&self, line: &str) -> Outcome {
        let run = Run::of(&mut self.shell(line)).unwrap();
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        Outcome {
            status: run.status.code().unwrap(),
            stdout: text(&run.stdout),
            stderr: text(&run.stderr),
        }
    }

    /// Checks that `line` succeeds and prints exactly `stdout`.
    #[track_caller]
    fn prints(&self, line: &str, stdout: &str) {
        assert_eq!(
            self.run(line),
            Outcome { status: 0, stdout: stdout.into(), stderr: String::new() },
            "{line}"
        );
    }

    /// Checks that `line` ends with status 1, and that its error starts with `message`.
    #[track_caller]
    fn fails(&self, line: &str, message: &str) -> Outcome {
        let outcome = self.run(line);
        let is_as_expected =
            outcome.status == 1 && outcome.stderr.starts_with(&format!("ciranda: {message}"));
        assert!(is_as_expected, "{line}: {outcome:#?}");
        outcome
    }
}
