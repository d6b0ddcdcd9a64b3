//! The `ciranda` command.

#![deny(unsafe_code)]

mod console;
mod engine;
mod jit;
mod options;
mod repl;
mod report;
mod session;
mod stop;
mod style;
mod syntax;

use std::ffi::OsString;
use std::process::ExitCode;

use console::{write_error, write_output};
use options::{Options, Request};
use session::Session;

/// What `-v` prints. Build tools read the language's version from its start.
const BANNER: &str = concat!("Lua 5.4 (Ciranda ", env!("CARGO_PKG_VERSION"), ")\n");
const VERSION: &str = concat!("ciranda ", env!("CARGO_PKG_VERSION"), " (Lua 5.4)\n");

fn main() -> ExitCode {
    let words: Vec<Vec<u8>> = std::env::args_os().map(OsString::into_encoded_bytes).collect();
    let program = words.first().map_or("ciranda".into(), |name| String::from_utf8_lossy(name));
    let usage = || format!("usage: {program} [options] [script [args]]\n{}", options::HELP);
    let outcome = match Options::parse(&words) {
        Ok(Request::Run(options)) => Session::run(&program, &options, &words),
        Ok(Request::Help) => write_output(usage().as_bytes()),
        Ok(Request::Version) => write_output(VERSION.as_bytes()),
        Err(problem) => {
            write_error(format!("{program}: {problem}\n{}", usage()).as_bytes());
            ExitCode::FAILURE
        }
    };
    ciranda::standalone::flush_files();
    outcome
}
