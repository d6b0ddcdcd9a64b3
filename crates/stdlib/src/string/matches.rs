//! The successive matches of a pattern, for `find`, `match`, `gmatch` and `gsub`.

use std::ops::Range;
use std::rc::Rc;

use ciranda_vm::{Error, MAX_STRING_LENGTH, Result, Str, Value, Vm};

use super::pattern::{
    Cached, Capture, Captures, Fault, Outcome, Pattern, Search, UNCOMPILED_WORK, search_uncompiled,
};
use crate::host;
use crate::job::{JobResult, charge_or_pause, up_to};

/// A capture this long fits, with all the others, in what a step may allocate unannounced.
const SMALL_CAPTURE: usize = 512;

/// What it costs to look a pattern up.
pub(super) const PATTERN_BYTES_PER_FUEL: usize = 8;

/// An offset from which no search finds anything.
const PAST_ANY_SUBJECT: usize = MAX_STRING_LENGTH + 1;

impl From<Fault> for Error {
    #[cold]
    fn from(fault: Fault) -> Self {
        Error::message(fault.to_string())
    }
}

/// How far the search for the matches of one pattern in one subject has got.
pub(super) struct Matches {
    compiled: Option<Rc<Cached>>,
    /// The work that may still be done before the pattern is compiled.
    uncompiled_work: u32,
    search: Search,
    /// Where the match before ended. An empty match there does not count.
    previous_end: Option<usize>,
}

impl Matches {
    /// Starts at offset `from`.
    #[inline(always)]
    pub(super) fn new(vm: &mut Vm, pattern: &[u8], from: usize) -> Self {
        Self::with(look_up(vm, pattern), from)
    }

    /// As [`Matches::new`], unless a glance shows that there is no match. A tokeniser or a router
    /// tries many anchored patterns, most of which fail at once.
    #[inline(always)]
    pub(super) fn unless_ruled_out(
        vm: &mut Vm,
        pattern: &[u8],
        subject: &[u8],
        from: usize,
    ) -> Option<Self> {
        match look_up(vm, pattern) {
            Ok(compiled) if compiled.pattern.rules_out(subject, from) => None,
            found => Some(Self::with(found, from)),
        }
    }

    /// Starts at offset `from`, with what [`look_up`] has found.
    #[inline(always)]
    pub(super) fn with(found: std::result::Result<&Rc<Cached>, bool>, from: usize) -> Self {
        let (compiled, uncompiled_work) = match found {
            Ok(compiled) => (Some(Rc::clone(compiled)), 0),
            Err(is_worth_compiling) => (None, if is_worth_compiling { 0 } else { UNCOMPILED_WORK }),
        };
        Self { compiled, uncompiled_work, search: Search::new(from), previous_end: None }
    }

    /// The next match, whose captures go to `captures`. A safe point, so `pattern` and `subject`
    /// must be reachable.
    #[inline(always)]
    pub(super) fn next(
        &mut self,
        vm: &mut Vm,
        pattern: &[u8],
        subject: &[u8],
        captures: &mut Captures,
    ) -> JobResult<Option<Range<usize>>> {
        loop {
            let outcome = match &self.compiled {
                Some(compiled) => {
                    let (outcome, fuel) = self.search.advance(&compiled.pattern, subject, captures);
                    vm.charge(fuel);
                    outcome
                }
                None => self.search_or_compile(vm, pattern, subject, captures)?,
            };
            match outcome {
                Outcome::Found(found) if Some(found.end) == self.previous_end => {
                    self.search = Search::new(found.end + 1);
                }
                Outcome::Found(found) => return Ok(Some(found)),
                Outcome::NotFound => return Ok(None),
                Outcome::Unfinished => charge_or_pause(vm, 0)?,
                Outcome::Fault(fault) => return Err(Error::from(fault).into()),
            }
        }
    }

    /// Searches with no compiled pattern. If that gives up, it compiles one for the next try.
    #[inline(never)]
    fn search_or_compile(
        &mut self,
        vm: &mut Vm,
        pattern: &[u8],
        subject: &[u8],
        captures: &mut Captures,
    ) -> Result<Outcome> {
        let (before, work) = (self.uncompiled_work, &mut self.uncompiled_work);
        let outcome = search_uncompiled(&mut self.search, pattern, subject, captures, work);
        vm.charge((before - *work) as usize / 4);
        if outcome == Outcome::Unfinished {
            vm.make_room(Pattern::size_bound(pattern.len()))?;
            vm.charge(pattern.len());
            self.compiled = Some(host::services(vm).patterns.compile(pattern));
        }
        Ok(outcome)
    }

    /// Makes the next match one that follows a match which ended at `end`.
    #[inline(always)]
    pub(super) fn continue_after(&mut self, end: usize, was_empty: bool) {
        // Where an empty match was found, a second search would find it again.
        (self.search, self.previous_end) = (Search::new(end + usize::from(was_empty)), Some(end));
    }

    /// The lowest offset at which the next match can start.
    pub(super) fn offset(&self) -> usize {
        self.search.restart_offset().min(PAST_ANY_SUBJECT)
    }

    /// The memory that it holds.
    #[inline]
    pub(super) fn size(&self) -> usize {
        self.compiled.as_ref().map_or(0, |compiled| compiled.size())
    }

    /// Its offset, and the end of the match before or -1. An attempt that is under way is left out,
    /// and is made again after a restore, so that no save depends on the compiled form.
    pub(super) fn save(&self) -> [i64; 2] {
        [self.offset() as i64, self.previous_end.map_or(-1, |end| end as i64)]
    }

    pub(super) fn restore(&[offset, previous_end]: &[i64; 2]) -> Option<Self> {
        let search = Search::new(up_to(PAST_ANY_SUBJECT, offset)?);
        let previous_end = usize::try_from(previous_end).ok();
        Some(Self { compiled: None, uncompiled_work: 0, search, previous_end })
    }
}

/// The compiled form of `pattern`, or else whether it is worth compiling.
#[inline(always)]
pub(super) fn look_up<'a>(
    vm: &'a mut Vm,
    pattern: &[u8],
) -> std::result::Result<&'a Rc<Cached>, bool> {
    vm.charge(pattern.len() / PATTERN_BYTES_PER_FUEL);
    host::services(vm).patterns.get(pattern)
}

/// Capture `index`, from 0, of the match `found`. This is a safe point.
#[inline(always)]
pub(super) fn capture(
    vm: &mut Vm,
    captures: &Captures,
    subject: Str,
    found: &Range<usize>,
    index: usize,
) -> Result<Value> {
    match captures.get(index, found)? {
        Capture::Text(range) => {
            if range.len() > SMALL_CAPTURE {
                vm.make_room(range.len())?;
            }
            Ok(vm.substring(subject, range)?.into())
        }
        Capture::Position(offset) => Ok((offset as i64 + 1).into()),
    }
}

/// Pushes the captures of the match `found`, or all of it if the pattern has none. Returns how
/// many values that is.
#[inline(always)]
pub(super) fn push_captures(
    vm: &mut Vm,
    captures: &Captures,
    subject: Str,
    found: &Range<usize>,
) -> Result<usize> {
    let count = captures.count().max(1);
    for index in 0..count {
        let capture = capture(vm, captures, subject, found, index)?;
        vm.push(capture)?;
    }
    Ok(count)
}
