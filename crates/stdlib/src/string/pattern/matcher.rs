//! The backtracking matcher. It works in slices, and a search can be kept and continued after any.

use std::ops::Range;

use super::{Captures, Extent, Fault, Item, MAX_CHOICES, Pattern};

/// Work is counted in bytes scanned, and a failure costs as much as this many.
const FAILURE_WORK: usize = 16;

/// The work that one unit of fuel pays for.
const WORK_PER_FUEL: usize = 8;

/// A search reports back at its first failure after this much work.
const WORK_PER_SLICE: usize = 1 << 15;

/// Places to go on from after a failure: at `item`, from `high` down to `low`.
#[derive(Clone, Copy)]
pub(super) struct Choice {
    item: usize,
    low: usize,
    high: usize,
}

/// The search for one match.
pub(crate) struct Search {
    /// Where the next attempt starts.
    pub(super) from: usize,
    interrupted: Option<Box<Attempt>>,
}

/// An attempt that has just failed and may have choices left.
struct Attempt {
    start: usize,
    subject_length: usize,
    choices: Vec<Choice>,
    captures: Captures,
}

/// How a slice of a search ended.
#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Outcome {
    Found(Range<usize>),
    NotFound,
    Unfinished,
    Fault(Fault),
}

impl Pattern {
    /// If it is one class of bytes, perhaps with a `+`: its first match from `from` on, and the fuel
    /// that finding it took. Such a pattern has no captures, and never backtracks.
    #[inline(always)]
    pub(in crate::string) fn find_simply(
        &self,
        subject: &[u8],
        from: usize,
    ) -> Option<(Option<Range<usize>>, usize)> {
        if !matches!(self.extent, Extent::OneByte | Extent::OneRun) {
            return None;
        }
        let (start, fuel) = self.first_start(subject, from);
        let Some(start) = start else { return Some((None, fuel)) };
        let end = match &self.items[0] {
            Item::Repeat { run, .. } => run.end(subject, start + 1),
            _ => start + 1,
        };
        Some((Some(start..end), fuel + (end - start) / WORK_PER_FUEL))
    }

    /// The first offset from `from` on at which a match that is not empty can start, and the fuel
    /// that finding it took.
    #[inline(always)]
    fn first_start(&self, subject: &[u8], from: usize) -> (Option<usize>, usize) {
        let from = from.min(subject.len());
        let start = self.skip.as_ref().map_or(from, |run| run.end(subject, from));
        let can_start = subject.get(start).is_some_and(|&byte| !self.non_starters.contains(byte));
        (can_start.then_some(start), (start - from) / WORK_PER_FUEL)
    }

    /// Whether it is anchored, and a look at a few bytes shows that it does not match at `from`.
    #[inline(always)]
    pub(in crate::string) fn rules_out(&self, subject: &[u8], from: usize) -> bool {
        let Some(rest) = subject.get(from..).filter(|_| self.anchored) else { return false };
        match (rest.first_chunk(), rest.first()) {
            (Some(&word), _)
                if (u64::from_le_bytes(word) ^ self.prefix.bytes) & self.prefix.mask != 0 =>
            {
                true
            }
            (_, Some(&byte)) => self.extent != Extent::Any && self.non_starters.contains(byte),
            (_, None) => false,
        }
    }
}

impl Search {
    #[inline]
    pub(in crate::string) fn new(from: usize) -> Self {
        Self { from, interrupted: None }
    }

    /// Where a new search must start to find what this one will.
    pub(in crate::string) fn restart_offset(&self) -> usize {
        self.interrupted.as_ref().map_or(self.from, |attempt| attempt.start)
    }

    /// Searches for one slice of work. Also returns the fuel that this took.
    #[inline(always)]
    pub(in crate::string) fn advance(
        &mut self,
        pattern: &Pattern,
        subject: &[u8],
        captures: &mut Captures,
    ) -> (Outcome, usize) {
        if let Some((found, fuel)) = pattern.find_simply(subject, self.from) {
            return (found.map_or(Outcome::NotFound, Outcome::Found), fuel);
        }
        // Many searches are settled by finding where the first attempt would start.
        let mut fuel = 0;
        if pattern.extent == Extent::NotEmpty && self.interrupted.is_none() {
            let start;
            (start, fuel) = pattern.first_start(subject, self.from);
            let Some(start) = start else { return (Outcome::NotFound, fuel) };
            self.from = start;
        }
        let (outcome, more_fuel) = self.backtrack(pattern, subject, captures);
        (outcome, fuel + more_fuel)
    }

    #[inline(never)]
    fn backtrack(
        &mut self,
        pattern: &Pattern,
        subject: &[u8],
        captures: &mut Captures,
    ) -> (Outcome, usize) {
        let choices = &mut *pattern.choices.borrow_mut();
        choices.clear();
        let mut start = self.from;
        if self.interrupted.is_some() {
            start = self.take_attempt(subject, choices, captures);
        }
        let mut work = 0;
        let outcome = 'search: loop {
            let (mut index, mut at);
            if let Some(choice) = choices.last_mut() {
                (index, at) = (choice.item, choice.high);
                if choice.high > choice.low {
                    choice.high -= 1;
                } else {
                    choices.pop();
                }
            } else {
                if self.from > subject.len() {
                    break Outcome::NotFound;
                }
                start = pattern.skip.as_ref().map_or(self.from, |run| run.end(subject, self.from));
                work += start - self.from;
                self.from = if pattern.anchored { usize::MAX } else { start + 1 };
                (index, at) = (0, start);
            }

            let (first_index, first_at) = (index, at);
            loop {
                let mut choice = None;
                match &pattern.items[index] {
                    Item::Byte(byte) if subject.get(at) == Some(byte) => at += 1,
                    Item::One(set) if subject.get(at).is_some_and(|&b| set.contains(b)) => at += 1,
                    Item::End if at == subject.len() => {}
                    Item::Byte(_) | Item::One(_) | Item::End => break,
                    Item::Literal(range) => {
                        if !take(subject, &mut at, &pattern.literals[range.clone()]) {
                            break;
                        }
                    }
                    Item::Optional { set, retry } => {
                        if subject.get(at).is_some_and(|&byte| set.contains(byte)) {
                            choice = retry.then_some(Choice { item: index + 1, low: at, high: at });
                            at += 1;
                        }
                    }
                    Item::Repeat { run, least, retry } => {
                        let low = at + usize::from(*least);
                        at = run.end(subject, at);
                        if at < low {
                            break;
                        }
                        if pattern.leading_repeat == Some(index) {
                            self.from = self.from.max(at + 1);
                        }
                        if *retry && at > low {
                            choice = Some(Choice { item: index + 1, low, high: at - 1 });
                        }
                    }
                    Item::Extend(set) => {
                        if subject.get(at).is_some_and(|&byte| set.contains(byte)) {
                            choice = Some(Choice { item: index - 1, low: at + 1, high: at + 1 });
                        }
                    }
                    Item::Mark(mark) => captures.set_mark(*mark, at),
                    Item::Same(capture) => {
                        if !take(subject, &mut at, &subject[captures.text(usize::from(*capture))]) {
                            break;
                        }
                    }
                    Item::Balanced { open, close } => {
                        if !take_balanced(subject, &mut at, *open, *close) {
                            break;
                        }
                    }
                    Item::Frontier(set) => {
                        let inside = |at| set.contains(subject.get(at).copied().unwrap_or(0));
                        if inside(at.wrapping_sub(1)) || !inside(at) {
                            break;
                        }
                    }
                    Item::Fault(fault) => break 'search Outcome::Fault(*fault),
                    Item::Accept => {
                        work += at - first_at + index;
                        captures.kinds = pattern.captures;
                        break 'search Outcome::Found(start..at);
                    }
                }
                if let Some(choice) = choice {
                    if choices.len() == MAX_CHOICES {
                        break 'search Outcome::Fault(Fault::TooComplex);
                    }
                    choices.push(choice);
                }
                index += 1;
            }

            work += FAILURE_WORK + (at - first_at) + (index - first_index);
            if work > WORK_PER_SLICE {
                self.keep_attempt(subject, start, choices, captures);
                break Outcome::Unfinished;
            }
        };
        (outcome, work / WORK_PER_FUEL)
    }

    /// Other searches may use the pattern's working memory before this one goes on.
    #[cold]
    fn keep_attempt(
        &mut self,
        subject: &[u8],
        start: usize,
        choices: &[Choice],
        captures: &Captures,
    ) {
        if !choices.is_empty() {
            let (choices, captures) = (choices.to_vec(), captures.clone());
            let attempt = Attempt { start, subject_length: subject.len(), choices, captures };
            self.interrupted = Some(Box::new(attempt));
        }
    }

    /// Returns where the interrupted attempt started.
    #[cold]
    fn take_attempt(
        &mut self,
        subject: &[u8],
        choices: &mut Vec<Choice>,
        captures: &mut Captures,
    ) -> usize {
        // The debug library can replace the subject between slices.
        let attempt = self.interrupted.take().filter(|it| it.subject_length == subject.len());
        let Some(attempt) = attempt else { return self.from };
        (*choices, *captures) = (attempt.choices, attempt.captures);
        attempt.start
    }
}

/// Moves `at` past `text`. On a mismatch it moves over what was compared, which counts as work.
#[inline(always)]
pub(super) fn take(subject: &[u8], at: &mut usize, text: &[u8]) -> bool {
    let same = subject[*at..].iter().zip(text).take_while(|(a, b)| a == b).count();
    *at += same;
    same == text.len()
}

/// Moves `at` past a balanced stretch, or over what was scanned for one.
#[inline(always)]
pub(super) fn take_balanced(subject: &[u8], at: &mut usize, open: u8, close: u8) -> bool {
    if subject.get(*at) != Some(&open) {
        return false;
    }
    let mut depth = 1usize;
    let length = subject[*at + 1..].iter().position(|&byte| {
        if byte == close {
            depth -= 1;
        } else if byte == open {
            depth += 1;
        }
        depth == 0
    });
    *at = length.map_or(subject.len(), |length| *at + length + 2);
    length.is_some()
}
