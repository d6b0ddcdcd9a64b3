//! What the command itself writes to the standard streams.

use std::io::{self, Write};
use std::process::ExitCode;

use ciranda::standalone;

/// Writes to standard error, after whatever the script has printed.
pub fn write_error(text: &[u8]) {
    standalone::flush_output();
    // There is nowhere left to report a failure.
    io::stderr().write_all(text).ok();
}

/// Writes to standard output, after whatever the script has printed.
pub fn write_output(text: &[u8]) -> ExitCode {
    standalone::flush_output();
    let mut output = io::stdout().lock();
    let outcome = output.write_all(text).and_then(|()| output.flush());
    let outcome = outcome.inspect_err(standalone::exit_if_unread);
    if outcome.is_ok() { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
