//! Finds the scripts of `lua-tests/` and knows what each must print.
//!
//! Every `.lua` file is a test. The comment lines that open it may hold directives:
//!
//! | Directive | Meaning |
//! |---|---|
//! | `-- module: what it is` | Not a test: other scripts load it |
//! | `-- flags: --virtual-time` | Flags for the command, before the script's name |
//! | `-- ciranda only: why` | The reference prints something else |
//! | `-- heavy: why` | Too much work for a build that collects or suspends at every step |

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use walkdir::WalkDir;

use crate::process::{Interpreter, Run};

/// The folder whose scripts all print `ok`.
const STRESS_FOLDER: &str = "stress/";

/// One test.
#[derive(Clone, Debug)]
pub struct Script {
    /// Its path below `lua-tests/`, with `/` and no extension: `string/rep`.
    pub name: String,
    /// Where it is. It expects to run in that folder, under its bare file name.
    pub path: PathBuf,
    /// Its text.
    pub source: Vec<u8>,
}

/// Every test of `lua-tests/`, sorted by name.
///
/// # Errors
/// If a folder or a script cannot be read.
pub fn scripts() -> Result<Vec<Script>> {
    scripts_in(&crate::repository().join("lua-tests"))
}

/// Every script below `root` that is not a module, sorted by name.
///
/// # Errors
/// If a folder or a script cannot be read.
pub fn scripts_in(root: &Path) -> Result<Vec<Script>> {
    let mut scripts = Vec::new();
    for entry in WalkDir::new(root).sort_by_file_name() {
        let path = entry?.into_path();
        if path.extension().is_none_or(|extension| extension != "lua") {
            continue;
        }
        let name = path.strip_prefix(root)?.with_extension("").to_string_lossy().replace('\\', "/");
        let source = fs::read(&path).with_context(|| format!("cannot read {}", path.display()))?;
        let script = Script { name, path, source };
        if script.directive("module").is_none() {
            scripts.push(script);
        }
    }
    Ok(scripts)
}

impl Script {
    /// The text after `-- name:` in the opening comment lines.
    fn directive(&self, name: &str) -> Option<String> {
        let source = String::from_utf8_lossy(&self.source);
        let mut comments = source.lines().map_while(|line| line.strip_prefix("--"));
        comments.find_map(|comment| {
            Some(comment.trim().strip_prefix(name)?.strip_prefix(':')?.trim().to_owned())
        })
    }

    /// The flags that the command needs for this script.
    pub fn flags(&self) -> Vec<String> {
        self.directive("flags").unwrap_or_default().split_whitespace().map(str::to_owned).collect()
    }

    /// Whether it names one of the `ciranda.*` modules.
    pub fn uses_runtime(&self) -> bool {
        let source = String::from_utf8_lossy(&self.source);
        source.contains("\"ciranda.") || source.contains("'ciranda.")
    }

    /// Whether Lua 5.4.8 must print the same. Long flags are Ciranda's own.
    pub fn runs_on_reference(&self) -> bool {
        !self.uses_runtime()
            && self.directive("ciranda only").is_none()
            && !self.flags().iter().any(|flag| flag.starts_with("--"))
    }

    /// Whether it is in `stress/`.
    pub fn is_stress(&self) -> bool {
        self.name.starts_with(STRESS_FOLDER)
    }

    /// Whether slow modes, such as collecting at every safe point, should leave it out.
    pub fn is_heavy(&self) -> bool {
        self.is_stress() || self.directive("heavy").is_some()
    }

    /// Runs it and checks that it succeeds, with the expected output.
    ///
    /// # Errors
    /// If it fails, or as [`Script::check`].
    ///
    /// # Panics
    /// As [`Script::check`].
    pub fn test(&self, interpreter: &Interpreter) -> Result<Run> {
        let interpreter = self.flags().into_iter().fold(interpreter.clone(), Interpreter::flag);
        let run = Run::of(&mut interpreter.script(&self.path))?.successful()?;
        self.check(&run.stdout)?;
        Ok(run)
    }

    /// Compares `output` with `ok` for a stress script, else with the script's `.out` file if it has one,
    /// else with its snapshot in the `snapshots/` folder beside it.
    ///
    /// # Errors
    /// With a diff, if the output differs from `ok` or the `.out` file.
    ///
    /// # Panics
    /// If it differs from the snapshot, which is how insta reports.
    pub fn check(&self, output: &[u8]) -> Result<()> {
        let out_file = self.path.with_extension("out");
        let expected = if self.is_stress() {
            b"ok\n".to_vec()
        } else if out_file.exists() {
            fs::read(out_file)?
        } else {
            self.check_snapshot(
                str::from_utf8(output).context("output that is not UTF-8 needs a .out file")?,
            );
            return Ok(());
        };
        ensure!(output == expected, "wrong output\n{}", crate::difference(&expected, output));
        Ok(())
    }

    fn check_snapshot(&self, output: &str) {
        let mut settings = insta::Settings::new();
        settings.set_snapshot_path(self.path.with_file_name("snapshots"));
        settings.set_prepend_module_to_snapshot(false);
        settings.set_omit_expression(true);
        let stem = self.path.file_stem().expect("a script has a name").to_string_lossy();
        settings.bind(|| insta::assert_snapshot!(stem.as_ref(), output));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn corpus(files: &[(&str, &str)]) -> (tempfile::TempDir, Vec<Script>) {
        let root = tempfile::tempdir().unwrap();
        for (name, text) in files {
            let path = root.path().join(name);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, text).unwrap();
        }
        let scripts = scripts_in(root.path()).unwrap();
        (root, scripts)
    }

    #[test]
    fn finds_scripts_but_not_modules() {
        let (_root, scripts) = corpus(&[
            ("b/two.lua", ""),
            ("a/one.lua", ""),
            ("a/one.out", ""),
            ("a/lib.lua", "-- module: helps"),
        ]);
        assert_eq!(
            scripts.iter().map(|script| script.name.as_str()).collect::<Vec<_>>(),
            ["a/one", "b/two"]
        );
    }

    #[test]
    fn reads_directives_only_in_the_opening_comment() {
        let (_root, scripts) = corpus(&[
            ("a.lua", "-- About.\n-- flags: --virtual-time -W\n"),
            ("b.lua", "print(1)\n-- flags: --late\n"),
            ("c.lua", "local task = require 'ciranda.task'"),
            ("d.lua", "-- ciranda only: differs\n-- heavy: recurses"),
        ]);
        assert_eq!(scripts[0].flags(), ["--virtual-time", "-W"]);
        assert_eq!(
            scripts.iter().map(Script::runs_on_reference).collect::<Vec<_>>(),
            [false, true, false, false]
        );
        assert_eq!(
            scripts.iter().map(Script::is_heavy).collect::<Vec<_>>(),
            [false, false, false, true]
        );
    }

    #[test]
    fn output_must_match_to_the_byte() {
        let (_root, scripts) = corpus(&[("a.lua", ""), ("a.out", "1\n"), ("stress/b.lua", "")]);
        assert!(scripts[0].check(b"1\n").is_ok());
        assert!(scripts[0].check(b"1").is_err());
        assert!(scripts[1].check(b"ok\n").is_ok());
        assert!(scripts[1].check(b"").is_err());
    }
}
