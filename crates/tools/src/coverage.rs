//! Which lines and functions have run, in lcov's format.

use std::collections::{BTreeMap, HashSet};
use std::io::{self, Write};
use std::path::PathBuf;
use std::{env, fs};

use ciranda::debug::LineCounts;
use ciranda::{Cx, syntax};

use crate::names::{path_of_chunk, printable};

/// A line with nothing but these only closes or opens something, so there is nothing to cover.
const STRUCTURAL_TOKENS: [&str; 10] =
    ["end", "else", "do", "then", "repeat", ")", "]", "}", ",", ";"];

/// Counts the runs of the lines of files, in a state and its workers.
///
/// ```
/// # let mut lua = ciranda::Lua::new()?;
/// let coverage = ciranda_tools::Coverage::start(&mut lua);
/// lua.load("a.lua", "if nothing then\n print 'never'\nend")?.call::<()>(&mut lua, ())?;
/// let mut lcov = Vec::new();
/// coverage.report().write_lcov(&mut lcov)?;
/// assert!(String::from_utf8(lcov)?.contains("DA:1,1\nDA:2,0\n"));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug)]
pub struct Coverage {
    counts: LineCounts,
    /// What relative names are relative to.
    folder: PathBuf,
}

/// The coverage of each file that has run.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Report {
    /// By absolute path, or by the chunk's name where no such file exists.
    pub files: BTreeMap<PathBuf, FileCoverage>,
}

/// The coverage of one file.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct FileCoverage {
    /// How often each line that has code has run.
    pub lines: BTreeMap<u32, u64>,
    /// Its functions, by line.
    pub functions: Vec<FunctionCoverage>,
}

/// The coverage of one function.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct FunctionCoverage {
    /// What it is stored as, or `function`.
    pub name: String,
    /// The line that it starts on.
    pub line: u32,
    /// How often it has been called.
    pub calls: u64,
}

impl Coverage {
    /// Starts to count in a state.
    pub fn start(cx: &mut Cx) -> Self {
        let folder = env::current_dir().unwrap_or_default();
        let coverage = Self { counts: LineCounts::new(), folder };
        coverage.include(cx);
        coverage
    }

    /// Counts in another state too.
    pub fn include(&self, cx: &mut Cx) {
        cx.count_lines(Some(&self.counts));
    }

    /// What has run so far. It reads the files, to leave out lines such as `end`.
    pub fn report(&self) -> Report {
        let mut report = Report::default();
        for functions in self.counts.functions().chunk_by(|a, b| a.chunk_name == b.chunk_name) {
            let Some(name) = path_of_chunk(&functions[0].chunk_name) else { continue };
            let mut file = FileCoverage::default();
            for function in functions {
                for (&line, &runs) in &function.lines {
                    *file.lines.entry(line).or_default() += runs;
                }
                let name = function.name.clone().unwrap_or_else(|| "function".into());
                let (line, calls) = (function.first_line, function.calls);
                file.functions.extend((line > 0).then_some(FunctionCoverage { name, line, calls }));
            }
            let path = self.folder.join(&name).canonicalize().unwrap_or(name);
            report.files.entry(path).or_default().add(file);
        }
        for (path, file) in &mut report.files {
            let source = path.is_file().then(|| fs::read(path).ok()).flatten().unwrap_or_default();
            if let Some(lines) = lines_with_substance(syntax::chunk_of_file(&source)) {
                file.lines.retain(|line, _| lines.contains(line));
            }
        }
        report
    }
}

/// The lines of `source` that have more than comments and [`STRUCTURAL_TOKENS`], if it is text.
fn lines_with_substance(source: &[u8]) -> Option<HashSet<u32>> {
    if source.is_empty() || syntax::is_binary(source) {
        return None;
    }
    let starts: Vec<_> = syntax::lines(source).map(|line| line.start).collect();
    let tokens = syntax::tokens(source).filter(|(kind, span)| {
        *kind != syntax::TokenKind::Comment
            && !STRUCTURAL_TOKENS.iter().any(|token| token.as_bytes() == &source[span.clone()])
    });
    // The code for a long string is on the line where it ends.
    let offsets = tokens.flat_map(|(_, span)| [span.start, span.end - 1]);
    Some(offsets.map(|offset| starts.partition_point(|&start| start <= offset) as u32).collect())
}

impl FileCoverage {
    /// Adds the counts of the same file under another name.
    fn add(&mut self, other: FileCoverage) {
        if self.lines.is_empty() {
            *self = other;
            return;
        }
        for (line, runs) in other.lines {
            *self.lines.entry(line).or_default() += runs;
        }
        for function in other.functions {
            let mut known = self.functions.iter_mut();
            match known.find(|it| it.line == function.line && it.name == function.name) {
                Some(known) => known.calls += function.calls,
                None => self.functions.push(function),
            }
        }
    }
}

impl Report {
    /// Writes a tracefile, which `genhtml` and most coverage services read.
    pub fn write_lcov(&self, output: impl Write) -> io::Result<()> {
        let mut output = io::BufWriter::new(output);
        for (path, FileCoverage { lines, functions }) in &self.files {
            writeln!(output, "TN:\nSF:{}", printable(&path.to_string_lossy()))?;
            let names = unique_names(functions);
            for (function, name) in functions.iter().zip(&names) {
                writeln!(output, "FN:{},{name}", function.line)?;
            }
            for (function, name) in functions.iter().zip(&names) {
                writeln!(output, "FNDA:{},{name}", function.calls)?;
            }
            let called = functions.iter().filter(|function| function.calls > 0).count();
            writeln!(output, "FNF:{}\nFNH:{called}", functions.len())?;
            for (line, runs) in lines {
                writeln!(output, "DA:{line},{runs}")?;
            }
            let hit = lines.values().filter(|&&runs| runs > 0).count();
            writeln!(output, "LF:{}\nLH:{hit}\nend_of_record", lines.len())?;
        }
        output.flush()
    }
}

/// The format tells a file's functions apart by name, and a comma ends one.
fn unique_names(functions: &[FunctionCoverage]) -> Vec<String> {
    let mut taken = HashSet::from(["function".to_owned()]);
    let unique = |FunctionCoverage { name, line, .. }: &FunctionCoverage| {
        let name = printable(name).replace(',', "_");
        let others = (2..).map(|number| format!("{name}@{line}#{number}"));
        let mut choices = [name.clone(), format!("{name}@{line}")].into_iter().chain(others);
        choices.find(|choice| taken.insert(choice.clone())).expect("the choices never end")
    };
    functions.iter().map(unique).collect()
}
