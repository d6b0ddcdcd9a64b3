//! The client's breakpoints, and the points of each function that they and any steps need.

use std::cmp::Ordering;
use std::collections::{BTreeSet, HashMap, HashSet};
use std::path::PathBuf;

use ciranda::debug::{Code, Point, PointKind};
use dapts::{BreakpointEvent, BreakpointEventReason, BreakpointReason, SetBreakpointsArguments};
use dapts::{SourceBreakpoint, event};

use super::sources::{File, lines_of, lines_of_file};
use super::wire::{Client, Outcome};

/// Names a function's code well enough for a step: its chunk's name, and its first line.
pub type CodeKey = (Vec<u8>, u32);

/// The functions of whose every point the steps in progress must hear.
#[derive(Clone, PartialEq)]
pub enum Watched {
    Only(HashSet<CodeKey>),
    All,
}

impl Default for Watched {
    fn default() -> Self {
        Self::Only(HashSet::new())
    }
}

#[derive(Default)]
pub struct Breakpoints {
    files: Vec<(File, Vec<Breakpoint>)>,
    /// The chunks with the names of files that have run.
    chunks: HashMap<Vec<u8>, Chunk>,
    made: u64,
    line_offset: u32,
    pub watched: Watched,
    /// Whether the client has asked to run without debugging.
    pub is_muted: bool,
}

struct Chunk {
    file: File,
    /// Its lines with code, as it was loaded. The file may have changed since.
    lines: Option<BTreeSet<u32>>,
}

#[derive(Clone)]
pub struct Breakpoint {
    pub id: u64,
    asked_line: u32,
    /// The first line from that one on that has code, as far as is known.
    line: u32,
    state: State,
    pub condition: Option<String>,
    hit_condition: Option<HitCondition>,
    pub log_message: Option<String>,
    hits: u64,
}

#[derive(Clone, PartialEq)]
enum State {
    /// The file's code is not known yet.
    Pending,
    Verified,
    PastTheEnd,
    Malformed(String),
}

/// Such as `5`, `>= 5` or `% 5`.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum HitCondition {
    /// The count compares so with the number.
    Is(Ordering, u64),
    IsNot(Ordering, u64),
    MultipleOf(u64),
}

impl HitCondition {
    fn parse(text: &str) -> Outcome<Self> {
        let (operator, number) =
            text.split_at(text.find(|it: char| it.is_ascii_digit()).unwrap_or(0));
        let parsed = number.trim().parse().ok().and_then(|number| match operator.trim() {
            "" | "=" | "==" => Some(Self::Is(Ordering::Equal, number)),
            ">" => Some(Self::Is(Ordering::Greater, number)),
            ">=" => Some(Self::IsNot(Ordering::Less, number)),
            "<" => Some(Self::Is(Ordering::Less, number)),
            "<=" => Some(Self::IsNot(Ordering::Greater, number)),
            "%" => Some(Self::MultipleOf(number)),
            _ => None,
        });
        parsed.ok_or_else(|| format!("a hit count is like 5, >= 5 or % 5, not '{text}'"))
    }

    fn holds(self, hits: u64) -> bool {
        match self {
            Self::Is(ordering, number) => hits.cmp(&number) == ordering,
            Self::IsNot(ordering, number) => hits.cmp(&number) != ordering,
            Self::MultipleOf(period) => hits.is_multiple_of(period),
        }
    }
}

impl Breakpoint {
    fn new(id: u64, asked: SourceBreakpoint, line_offset: u32) -> Self {
        let given = |text: Option<String>| text.filter(|text| !text.trim().is_empty());
        let (hit_condition, state) =
            match given(asked.hit_condition).as_deref().map(HitCondition::parse) {
                Some(Err(problem)) => (None, State::Malformed(problem)),
                parsed => (parsed.and_then(Result::ok), State::Pending),
            };
        let (condition, log_message) = (given(asked.condition), given(asked.log_message));
        let line = asked.line.saturating_add(line_offset);
        Self { id, asked_line: line, line, state, condition, hit_condition, log_message, hits: 0 }
    }

    /// What its count of hits depends on.
    fn identity(&self) -> (u32, Option<String>, Option<HitCondition>) {
        (self.line, self.condition.clone(), self.hit_condition)
    }

    fn is_active(&self) -> bool {
        matches!(self.state, State::Pending | State::Verified)
    }

    /// Moves it to a line that has code. Returns whether that has changed anything.
    fn resolve(&mut self, lines: &BTreeSet<u32>) -> bool {
        let old = (self.line, self.state.clone());
        (self.line, self.state) = match lines.range(self.asked_line..).next() {
            _ if matches!(self.state, State::Malformed(_)) => return false,
            Some(&line) => (line, State::Verified),
            None => (self.asked_line, State::PastTheEnd),
        };
        old != (self.line, self.state.clone())
    }

    fn describe(&self, file: &File, line_offset: u32) -> dapts::Breakpoint {
        let (reason, message) = match &self.state {
            State::Verified => (None, None),
            State::Pending => {
                (Some(BreakpointReason::Pending), Some("the file has not been loaded"))
            }
            State::PastTheEnd => {
                (Some(BreakpointReason::Failed), Some("no code follows this line"))
            }
            State::Malformed(problem) => (Some(BreakpointReason::Failed), Some(problem.as_str())),
        };
        let path = Some(file.path.to_string_lossy().into_owned());
        dapts::Breakpoint {
            id: Some(self.id),
            verified: self.state == State::Verified,
            line: Some(self.line - line_offset),
            source: Some(dapts::Source { path, ..dapts::Source::default() }),
            message: message.map(str::to_owned),
            reason,
            ..dapts::Breakpoint::default()
        }
    }
}

/// Whether a breakpoint on a point's line stops there. Each run of a line meets one such point.
pub fn takes_breakpoint(kind: PointKind) -> bool {
    matches!(kind, PointKind::LineStart | PointKind::LoopStart)
}

impl Breakpoints {
    /// Replaces the breakpoints of one file.
    pub fn set(
        &mut self,
        arguments: SetBreakpointsArguments,
        line_offset: u32,
    ) -> Outcome<Vec<dapts::Breakpoint>> {
        let file =
            File::new(arguments.source.path.ok_or("only a file can have breakpoints")?.into());
        let asked = arguments.breakpoints.unwrap_or_default().into_iter();
        let mut breakpoints: Vec<_> = asked
            .zip(self.made + 1..)
            .map(|(it, id)| Breakpoint::new(id, it, line_offset))
            .collect();
        (self.made, self.line_offset) = (self.made + breakpoints.len() as u64, line_offset);

        let mut chunks = self.chunks.values().filter(|chunk| chunk.file.is(&file));
        let loaded = chunks.find_map(|chunk| chunk.lines.clone());
        if let Some(lines) = loaded.or_else(|| lines_of_file(&file.path)) {
            breakpoints.iter_mut().for_each(|breakpoint| _ = breakpoint.resolve(&lines));
        }
        let described = breakpoints.iter().map(|it| it.describe(&file, line_offset)).collect();
        // A client sends all of a file's breakpoints when any changes, and the others count on.
        for (_, old) in self.files.extract_if(.., |(other, _)| other.path == file.path) {
            let hits: HashMap<_, _> = old.iter().map(|it| (it.identity(), it.hits)).collect();
            for breakpoint in &mut breakpoints {
                breakpoint.hits = hits.get(&breakpoint.identity()).copied().unwrap_or(0);
            }
        }
        self.files.push((file, breakpoints));
        Ok(described)
    }

    pub fn clear(&mut self) {
        self.files.clear();
    }

    /// The points of `code` to hear of. For a main chunk, it also resolves the file's breakpoints.
    pub fn points(&mut self, code: Code, client: &Client) -> Vec<Point> {
        let name = code.chunk_name();
        if !self.chunks.contains_key(name)
            && let Some(file) = File::of_chunk(name)
        {
            self.chunks.insert(name.to_vec(), Chunk { file, lines: None });
        }
        if code.first_line() == 0 {
            self.resolve(code, client);
        }
        let is_watched = match &self.watched {
            // A name that starts with `=` is that of code which the client cannot show.
            _ if name.starts_with(b"=") => false,
            Watched::Only(codes) => {
                !codes.is_empty() && codes.contains(&(name.to_vec(), code.first_line()))
            }
            Watched::All => true,
        };
        let lines: HashSet<u32> = self.in_chunk(name).map(|breakpoint| breakpoint.line).collect();
        if self.is_muted || !is_watched && lines.is_empty() {
            return Vec::new();
        }
        let mut points = code.points();
        points.retain(|it| is_watched || takes_breakpoint(it.kind) && lines.contains(&it.line));
        points
    }

    fn resolve(&mut self, main: Code, client: &Client) {
        let Some(chunk) = self.chunks.get_mut(main.chunk_name()) else { return };
        let lines = lines_of(main);
        for (file, breakpoints) in self.files.iter_mut().filter(|(file, _)| chunk.file.is(file)) {
            for breakpoint in breakpoints {
                if breakpoint.resolve(&lines) {
                    client.notify::<event::Breakpoint>(BreakpointEvent {
                        reason: BreakpointEventReason::Changed,
                        breakpoint: breakpoint.describe(file, self.line_offset),
                    });
                }
            }
        }
        chunk.lines = Some(lines);
    }

    fn in_chunk(&self, chunk_name: &[u8]) -> impl Iterator<Item = &Breakpoint> {
        let chunk = self.chunks.get(chunk_name);
        let files =
            self.files.iter().filter(move |(file, _)| chunk.is_some_and(|it| it.file.is(file)));
        files.flat_map(|(_, breakpoints)| breakpoints).filter(|breakpoint| breakpoint.is_active())
    }

    /// The breakpoints on a line.
    pub fn at(&self, chunk_name: &[u8], line: u32) -> Vec<Breakpoint> {
        self.in_chunk(chunk_name).filter(|breakpoint| breakpoint.line == line).cloned().collect()
    }

    /// Counts a hit whose condition holds, and returns whether the hit condition does too.
    pub fn count_hit(&mut self, id: u64) -> bool {
        let mut all = self.files.iter_mut().flat_map(|(_, breakpoints)| breakpoints);
        all.find(|breakpoint| breakpoint.id == id).is_some_and(|breakpoint| {
            breakpoint.hits += 1;
            breakpoint.hit_condition.is_none_or(|condition| condition.holds(breakpoint.hits))
        })
    }

    /// The path of a chunk, as the client has written it if it has.
    pub fn path_of(&self, chunk_name: &[u8]) -> Option<PathBuf> {
        let known = self.chunks.get(chunk_name).map(|chunk| chunk.file.clone());
        let file = known.or_else(|| File::of_chunk(chunk_name))?;
        let clients = self.files.iter().find(|(clients, _)| file.is(clients));
        Some(clients.map_or(file.path.clone(), |(clients, _)| clients.path.clone()))
    }
}
