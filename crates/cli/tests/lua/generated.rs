//! Holds `ciranda` to the reference's output on the first generated programs.
//!
//! A snapshot has a hash of that output for each seed, so the check needs no reference. With one, a failure shows a diff.

use std::ops::Range;

use anyhow::{Result, bail};
use ciranda_testkit::differential;
use ciranda_testkit::process::Interpreter;
use libtest_mimic::Trial;

use crate::trial;

const SEEDS: Range<u64> = 0..300;

fn matches_digest(interpreter: &Interpreter) -> Result<()> {
    let digest = differential::digest(interpreter, SEEDS)?;
    insta::with_settings!({ prepend_module_to_snapshot => false, omit_expression => true }, {
        insta::assert_snapshot!("generated", digest);
    });
    Ok(())
}

fn matches_reference(ciranda: &Interpreter, reference: &Interpreter) -> Result<()> {
    let differences = differential::compare(ciranda, reference, SEEDS)?;
    let Some(first) = differences.first() else { return Ok(()) };
    bail!(
        "{} programs differ, the first at seed {}\n{}",
        differences.len(),
        first.seed,
        first.report
    )
}

pub fn trials(ciranda: Interpreter, reference: Option<Interpreter>) -> Vec<Trial> {
    let name = "generated".to_owned();
    let Some(reference) = reference else {
        return vec![trial(name, move || matches_digest(&ciranda))];
    };
    let oracle = reference.clone();
    vec![
        trial(format!("reference/{name}"), move || matches_digest(&oracle)),
        trial(name, move || matches_reference(&ciranda, &reference)),
    ]
}

/// The same check of the hashes, for one mode of the compiler.
pub fn in_mode((mode, ciranda): (&str, Interpreter)) -> Trial {
    trial(format!("{mode}/generated"), move || matches_digest(&ciranda))
}
