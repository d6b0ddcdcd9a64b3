//! Tools that test Ciranda from outside: they know Lua source and commands, and nothing of the VM.
//!
//! - [`corpus`] finds the scripts of `lua-tests/` and knows what each must print.
//! - [`process`] runs an interpreter and measures it.
//! - [`generator`] writes random programs, and [`differential`] compares two interpreters on them.

#![forbid(unsafe_code)]

pub mod corpus;
pub mod differential;
pub mod generator;
pub mod process;

use std::path::{Path, PathBuf};

/// The environment variable that names the reference interpreter, Lua 5.4.8.
pub const REFERENCE_VARIABLE: &str = "CIRANDA_REFERENCE";

/// The reference interpreter, if [`REFERENCE_VARIABLE`] names one.
pub fn reference() -> Option<process::Interpreter> {
    let program = std::env::var_os(REFERENCE_VARIABLE).filter(|program| !program.is_empty())?;
    Some(process::Interpreter::new(program))
}

/// The root of the repository.
pub fn repository() -> PathBuf {
    let manifest = Path::new(env!("CARGO_MANIFEST_DIR"));
    manifest.ancestors().nth(2).expect("this crate is in crates/").to_owned()
}

/// Says how two outputs differ, as a unified diff. Bytes that are not printable ASCII are escaped.
pub fn difference(expected: &[u8], actual: &[u8]) -> String {
    fn visible(output: &[u8]) -> String {
        output
            .split(|&byte| byte == b'\n')
            .map(|line| format!("{}\n", line.escape_ascii()))
            .collect()
    }
    let (expected, actual) = (visible(expected), visible(actual));
    let diff = similar::TextDiff::from_lines(&expected, &actual);
    diff.unified_diff().context_radius(1).header("expected", "actual").to_string()
}
