//! Runs generated programs on several interpreters and finds those on which one differs from the reference.

use std::fs;
use std::hash::Hasher;
use std::ops::Range;

use anyhow::{Context, Result, ensure};

use crate::generator;
use crate::process::{Interpreter, Run};

/// The driver prints this and the seed before each program. Everything that a program logs starts with a space.
const HEADING: &[u8] = b"seed ";

/// The name under which the driver appears in error messages.
const SCRIPT_NAME: &str = "generated.lua";

/// A script that runs the programs of `seeds` one after another.
pub fn script(seeds: Range<u64>) -> String {
    let calls = seeds.map(|seed| format!("run({seed}, [==[\n{}]==])\n", generator::program(seed)));
    std::iter::once(generator::DRIVER.to_owned()).chain(calls).collect()
}

fn run(interpreter: &Interpreter, script: &str) -> Result<Run> {
    let folder = tempfile::tempdir()?;
    let path = folder.path().join(SCRIPT_NAME);
    fs::write(&path, script)?;
    Run::of(&mut interpreter.script(&path))
}

/// The output of each program that started.
fn outputs(stdout: &[u8]) -> Vec<Vec<u8>> {
    let mut outputs: Vec<Vec<u8>> = Vec::new();
    for line in stdout.split_inclusive(|&byte| byte == b'\n') {
        match outputs.last_mut() {
            Some(output) if !line.starts_with(HEADING) => output.extend(line),
            _ => outputs.push(line.to_vec()),
        }
    }
    outputs
}

/// A program on which two interpreters differ.
#[derive(Debug)]
pub struct Difference {
    /// Its seed.
    pub seed: u64,
    /// The seed with which its process started. The programs before it may have a part in the fault.
    pub first_seed: u64,
    /// A diff of the outputs, and how the subject ended if it did not survive.
    pub report: String,
}

/// Some programs, with what the reference prints for them. They share one process.
pub struct Batch {
    seeds: Range<u64>,
    script: String,
    expected: Vec<Vec<u8>>,
}

impl Batch {
    /// Generates the programs of `seeds` and runs them on `reference`.
    ///
    /// # Errors
    /// If the reference fails, which means that the generator has broken its rules.
    pub fn new(reference: &Interpreter, seeds: Range<u64>) -> Result<Self> {
        let script = script(seeds.clone());
        let ended = run(reference, &script)
            .and_then(Run::successful)
            .with_context(|| format!("the reference, on seeds {seeds:?}"))?;
        let expected = outputs(&ended.stdout);
        ensure!(
            expected.len() == seeds.clone().count(),
            "the reference did not run all of seeds {seeds:?}"
        );
        Ok(Self { seeds, script, expected })
    }

    /// The programs for which `subject` prints something else. If it dies, a new process takes up the rest.
    ///
    /// # Errors
    /// If it cannot start, or hangs.
    pub fn differences(&self, subject: &Interpreter) -> Result<Vec<Difference>> {
        let mut differences = Vec::new();
        let mut pending = self.seeds.clone().zip(&self.expected).peekable();
        while let Some(&(first_seed, _)) = pending.peek() {
            let seeds = first_seed..self.seeds.end;
            let ended = if seeds == self.seeds {
                run(subject, &self.script)
            } else {
                run(subject, &script(seeds.clone()))
            };
            let ended = ended.with_context(|| format!("the subject, on seeds {seeds:?}"))?;
            let actual = outputs(&ended.stdout);
            let death = ended.successful().err();
            ensure!(!actual.is_empty(), "the subject ran none of seeds {seeds:?}: {death:?}");
            for (index, (output, (seed, expected))) in
                actual.iter().zip(pending.by_ref()).enumerate()
            {
                let death = death.as_ref().filter(|_| index + 1 == actual.len());
                if output != expected || death.is_some() {
                    let ending = death.map(ToString::to_string).unwrap_or_default();
                    let report = crate::difference(expected, output) + &ending;
                    differences.push(Difference { seed, first_seed, report });
                }
            }
        }
        Ok(differences)
    }
}

/// The programs of `seeds` for which `subject` does not print what `reference` does.
///
/// # Errors
/// As [`Batch::new`] and [`Batch::differences`].
pub fn compare(
    subject: &Interpreter,
    reference: &Interpreter,
    seeds: Range<u64>,
) -> Result<Vec<Difference>> {
    Batch::new(reference, seeds)?.differences(subject)
}

/// A line for each program of `seeds`, with its seed and a hash of what `interpreter` prints for it.
///
/// # Errors
/// If the interpreter fails.
pub fn digest(interpreter: &Interpreter, seeds: Range<u64>) -> Result<String> {
    let stdout = run(interpreter, &script(seeds.clone()))?.successful()?.stdout;
    let line = |(seed, output): (u64, Vec<u8>)| {
        let mut hasher = fnv::FnvHasher::default();
        hasher.write(&output);
        format!("{seed} {:016x}\n", hasher.finish())
    };
    Ok(seeds.zip(outputs(&stdout)).map(line).collect())
}

#[cfg(test)]
mod tests {
    use super::outputs;

    #[test]
    fn output_is_split_at_headings_only() {
        let split = outputs(b"seed 1\n a\n seed 9\nseed 2\n cut sh");
        assert_eq!(split, [&b"seed 1\n a\n seed 9\n"[..], b"seed 2\n cut sh"]);
    }
}
