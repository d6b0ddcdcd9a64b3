//! Which of the client's files a chunk is, and which lines of a file have code.

use std::collections::{BTreeSet, HashMap};
use std::fs;
use std::path::{self, Path, PathBuf};
use std::sync::Arc;

use ciranda::debug::Code;
use ciranda::{Libs, Lua, syntax};

use crate::names::path_of_chunk;

/// A file, as a chunk's name or the client has it.
#[derive(Clone)]
pub struct File {
    pub path: PathBuf,
    /// Its one true name, if it exists on this machine.
    canonical: Option<PathBuf>,
}

impl File {
    pub fn new(path: PathBuf) -> Self {
        let canonical = path.canonicalize().ok();
        let path = canonical.as_ref().and_then(|_| path::absolute(&path).ok()).unwrap_or(path);
        Self { path, canonical }
    }

    pub fn of_chunk(chunk_name: &[u8]) -> Option<Self> {
        path_of_chunk(chunk_name).map(Self::new)
    }

    /// Whether this chunk is the client's file. A name that a host has made up, such as `ai/orc.lua`,
    /// stands for any path that ends so.
    pub fn is(&self, clients: &File) -> bool {
        match &self.canonical {
            Some(_) => self.canonical == clients.canonical,
            None => self.path.file_name().is_some() && clients.path.ends_with(&self.path),
        }
    }
}

/// The texts of the chunks that are no files. A client may keep the number of one for good.
#[derive(Default)]
pub struct Texts {
    /// By their numbers, which start at 1.
    all: Vec<Arc<str>>,
    numbers: HashMap<Arc<str>, Option<u32>>,
}

impl Texts {
    /// `load` names a chunk by its text, unless it is given a name. That is told by not being Lua.
    pub fn number_of(&mut self, chunk_name: &str) -> Option<u32> {
        *self.numbers.entry(chunk_name.into()).or_insert_with_key(|text| {
            syntax::check(text.as_bytes()).ok()?;
            self.all.push(text.clone());
            Some(self.all.len() as u32)
        })
    }

    pub fn get(&self, number: u32) -> Option<&str> {
        self.all.get(number.checked_sub(1)? as usize).map(|text| &**text)
    }
}

/// The lines that have code, in a function and in all those inside it.
pub fn lines_of(code: Code) -> BTreeSet<u32> {
    let (mut lines, mut pending) = (BTreeSet::new(), vec![code]);
    while let Some(code) = pending.pop() {
        lines.extend(code.points().iter().map(|point| point.line));
        pending.extend(code.children());
    }
    lines
}

/// The same for a file, if it can be read and compiled.
pub fn lines_of_file(path: &Path) -> Option<BTreeSet<u32>> {
    let source = path.is_file().then(|| fs::read(path).ok())??;
    let mut lua = Lua::builder().libs(Libs::None).build().ok()?;
    lua.load("=?", source).ok()?.with_code(&lua, lines_of).ok()?
}
