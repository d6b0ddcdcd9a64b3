//! The monitor, and entries of a REPL.

use ciranda_bytecode::{Instruction, disassemble};
use ciranda_compiler::{CompileError, Options, ReplLocal};

use crate::compile_with;

fn long_source() -> String {
    "x = x + 1\n".repeat(10_000)
}

#[test]
fn the_monitor_is_told_of_the_output_as_it_grows() {
    let mut reports = Vec::new();
    let mut monitor = |bytes| {
        reports.push(bytes);
        true
    };
    let chunk = compile_with(
        long_source().as_bytes(),
        Options { monitor: Some(&mut monitor), ..Options::default() },
    );
    assert!(reports.is_sorted() && reports.len() > 15, "{reports:?}");
    assert!(reports[reports.len() - 1] > chunk.unwrap().main.code.len() * size_of::<Instruction>());
}

#[test]
fn the_monitor_can_stop_either_phase() {
    let source = long_source();
    for allowed in 0.. {
        let mut calls = 0;
        let mut monitor = |_| {
            calls += 1;
            calls <= allowed
        };
        match compile_with(
            source.as_bytes(),
            Options { monitor: Some(&mut monitor), ..Options::default() },
        ) {
            Ok(_) => return assert_eq!(calls, allowed),
            Err(error) => assert_eq!((error, calls), (CompileError::Stopped, allowed + 1)),
        }
    }
}

fn entry(source: &str, locals: &mut Vec<ReplLocal>) -> Result<String, String> {
    let options = Options { repl_locals: Some(locals), ..Options::default() };
    compile_with(source.as_bytes(), options)
        .map(|chunk| disassemble(&chunk))
        .map_err(|error| error.to_string())
}

#[test]
fn top_level_locals_last_from_entry_to_entry() {
    let mut locals = Vec::new();
    entry("local unused, a, k <const> = 1, 2, 3 do local inner end", &mut locals).unwrap();
    assert_eq!(
        entry("local lost k = 1", &mut locals).unwrap_err(),
        "s:1: attempt to assign to const variable 'k'"
    );
    let listing = entry("local b = a + k", &mut locals).unwrap();
    let seen: Vec<_> = locals.iter().map(|local| (local.name.as_str(), local.is_const)).collect();
    assert_eq!(seen, [("unused", false), ("a", false), ("k", true), ("b", false)]);
    insta::with_settings!({ snapshot_path => "listings", prepend_module_to_snapshot => false, omit_expression => true }, {
        insta::assert_snapshot!("repl_entry", listing);
    });
}
