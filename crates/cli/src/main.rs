//! The `ciranda` command.

#![deny(unsafe_code)]

mod console;
#[cfg(unix)]
mod dap;
mod engine;
mod jit;
mod options;
mod repl;
mod report;
mod session;
mod stop;
mod style;
mod syntax;
mod tools;

use std::ffi::OsString;
use std::process::ExitCode;

use ciranda_tools::Launch;
use console::{write_error, write_output};
use options::{Options, Request};
use session::Session;

/// What `-v` prints. Build tools read the language's version from its start.
const BANNER: &str = concat!("Lua 5.4 (Ciranda ", env!("CARGO_PKG_VERSION"), ")\n");
const VERSION: &str = concat!("ciranda ", env!("CARGO_PKG_VERSION"), " (Lua 5.4)\n");

fn main() -> ExitCode {
    let words: Vec<Vec<u8>> = std::env::args_os().map(OsString::into_encoded_bytes).collect();
    let outcome = run(&words, None);
    ciranda::standalone::flush_files();
    if tools::finish() { outcome } else { ExitCode::FAILURE }
}

fn run(words: &[Vec<u8>], launch: Option<Launch>) -> ExitCode {
    let program = words.first().map_or("ciranda".into(), |name| String::from_utf8_lossy(name));
    let usage = || format!("usage: {program} [options] [script [args]]\n{}", options::HELP);
    let fail = |problem: String| {
        write_error(format!("{program}: {problem}").as_bytes());
        ExitCode::FAILURE
    };
    match Options::parse(words) {
        Ok(Request::Run(options)) => Session::run(&program, &options, words, launch),
        Ok(Request::Debug { is_debuggee }) => {
            debug(words, is_debuggee).unwrap_or_else(|error| fail(format!("{error}\n")))
        }
        Ok(Request::Help) => write_output(usage().as_bytes()),
        Ok(Request::Version) => write_output(VERSION.as_bytes()),
        Err(problem) => fail(format!("{problem}\n{}", usage())),
    }
}

#[cfg(unix)]
fn debug(words: &[Vec<u8>], is_debuggee: bool) -> std::io::Result<ExitCode> {
    if !is_debuggee {
        return dap::relay().map(|()| ExitCode::SUCCESS);
    }
    let launched = dap::await_launch(words)?;
    Ok(launched.map_or(ExitCode::SUCCESS, |(launch, words)| run(&words, Some(launch))))
}

#[cfg(not(unix))]
fn debug(_: &[Vec<u8>], _: bool) -> std::io::Result<ExitCode> {
    Err(std::io::Error::other("'--dap' needs a Unix system"))
}
