//! Has the linker put the functions that most scripts run side by side.
//!
//! The system maps code at least 64 KiB at a time, so a few scattered functions make most of the
//! executable resident. `function_order.lua` writes the list. A name that has gone does no harm.

use std::path::Path;
use std::process::Command;
use std::{env, fs, io};

fn variable(name: &str) -> String {
    env::var(name).unwrap_or_default()
}

/// Whether the linker is the one that comes with Rust. Some others refuse the script.
fn links_with_rust_lld() -> io::Result<bool> {
    let printed = Command::new(variable("RUSTC")).arg("--print=target-libdir").output()?.stdout;
    let libraries = String::from_utf8_lossy(&printed);
    Ok(variable("TARGET") == "x86_64-unknown-linux-gnu"
        && Path::new(libraries.trim()).with_file_name("bin").join("gcc-ld").exists()
        && variable("RUSTC_LINKER").is_empty()
        && !variable("CARGO_ENCODED_RUSTFLAGS").contains("link"))
}

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed=function_order.txt");
    if variable("OPT_LEVEL") == "0" || !links_with_rust_lld()? {
        return Ok(());
    }
    let section = |name| format!("*(.text.{name} .text.unlikely.{name})\n");
    let sections: String = include_str!("function_order.txt").lines().map(section).collect();
    let script = format!("SECTIONS {{ .text.common : {{\n{sections}}} }} INSERT BEFORE .text;");
    let path = Path::new(&variable("OUT_DIR")).join("function_order.ld");
    fs::write(&path, script)?;
    println!("cargo::rustc-link-arg-bins=-T{}", path.display());
    Ok(())
}
