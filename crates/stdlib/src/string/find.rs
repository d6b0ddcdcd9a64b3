//! `string.find`, `string.match` and `string.gmatch`, and what `string.gsub` shares with them.

use std::ops::Range;
use std::rc::Rc;

use ciranda_vm::limits::BYTES_PER_FUEL;
use ciranda_vm::{Call, Error, Native, Result, Step, Str, Value, Vm};
use memchr::{memchr, memmem};

use super::pattern::{Cache, Capture, Fault, Outcome, Pattern, SPECIALS, Search};
use super::start_offset;
use crate::job::{Answer, Flow, Job, drive, launch, tick};

/// The false starts after which a search for plain text is worth preparing.
const QUICK_TRIES: usize = 8;

/// A capture this long fits, with all the others, in what a step may allocate unannounced.
const SMALL_CAPTURE: usize = 512;

impl From<Fault> for Error {
    #[cold]
    fn from(fault: Fault) -> Self {
        Error::message(fault.to_string())
    }
}

/// The successive matches of a pattern.
pub(super) struct Matches {
    pub(super) pattern: Rc<Pattern>,
    search: Search,
    /// Where the match before ended. An empty match there does not count.
    previous_end: Option<usize>,
}

impl Matches {
    /// Starts at offset `from`. This is a safe point, so `pattern` must be reachable.
    #[inline(always)]
    pub(super) fn new(vm: &mut Vm, pattern: Str, from: usize) -> Result<Self> {
        let text = pattern.as_bytes();
        vm.charge(text.len() / 8);
        let pattern = match vm.data_mut::<Cache>().and_then(|cache| cache.get(text)) {
            Some(pattern) => pattern,
            None => compile(vm, text)?,
        };
        Ok(Self { pattern, search: Search::new(from), previous_end: None })
    }

    /// The next match. Its captures can be read until the job stops.
    #[inline(always)]
    pub(super) fn next(&mut self, vm: &mut Vm, subject: &[u8]) -> Flow<Option<Range<usize>>> {
        loop {
            let (outcome, fuel) = self.search.advance(&self.pattern, subject);
            vm.charge(fuel);
            match outcome {
                Outcome::Found(found) if Some(found.end) == self.previous_end => {
                    self.search = Search::new(found.end + 1);
                }
                Outcome::Found(found) => return Ok(Some(found)),
                Outcome::NotFound => return Ok(None),
                Outcome::Unfinished => tick(vm, 0)?,
                Outcome::Fault(fault) => return Err(Error::from(fault).into()),
            }
        }
    }

    /// Makes the next match one that follows a match which ended at `end`.
    #[inline(always)]
    pub(super) fn continue_after(&mut self, end: usize) {
        (self.search, self.previous_end) = (Search::new(end), Some(end));
    }

    /// Capture `index`, from 0, of the match `found`. This is a safe point.
    #[inline(always)]
    pub(super) fn capture(
        &self,
        vm: &mut Vm,
        subject: &[u8],
        found: &Range<usize>,
        index: usize,
    ) -> Result<Value> {
        match self.pattern.capture(index, found)? {
            Capture::Text(range) => {
                if range.len() > SMALL_CAPTURE {
                    vm.make_room(range.len())?;
                }
                Ok(vm.string(&subject[range])?.into())
            }
            Capture::Position(offset) => Ok((offset as i64 + 1).into()),
        }
    }

    /// Pushes the captures of the match `found`, or all of it if the pattern has none.
    #[inline(always)]
    pub(super) fn push_captures(
        &self,
        vm: &mut Vm,
        subject: &[u8],
        found: &Range<usize>,
    ) -> Result<()> {
        (0..self.pattern.capture_count().max(1)).try_for_each(|index| {
            let capture = self.capture(vm, subject, found, index)?;
            vm.push(capture)
        })
    }
}

#[cold]
fn compile(vm: &mut Vm, text: &[u8]) -> Result<Rc<Pattern>> {
    vm.make_room(Pattern::size_bound(text.len()))?;
    vm.charge(text.len());
    let pattern = Rc::new(Pattern::compile(text));
    if vm.data::<Cache>().is_none() {
        vm.set_data(Cache::new());
    }
    if let Some(cache) = vm.data_mut::<Cache>() {
        cache.insert(text, &pattern);
    }
    Ok(pattern)
}

/// The subject, the pattern and the offset at which to start.
#[inline(always)]
fn arguments(call: &mut Call) -> Result<(Str, Str, usize)> {
    let (subject, pattern) = (call.arg_str(1)?, call.arg_str(2)?);
    Ok((subject, pattern, start_offset(call.opt_int(3, 1)?, subject.len())))
}

/// `string.find(s, pattern [, init [, plain]])`: where the first match is, and its captures.
pub(super) fn find(call: &mut Call) -> Result<Step> {
    if call.step() != 0 {
        return drive::<First<true>>(call);
    }
    let (subject, text, from) = arguments(call)?;
    if call.arg(4).is_truthy() || !text.as_bytes().iter().any(|&byte| SPECIALS.contains(byte)) {
        let rest = subject.as_bytes().get(from..);
        let offset = rest.and_then(|rest| find_plain(rest, text.as_bytes()));
        let scanned = offset.unwrap_or(subject.len().saturating_sub(from)) + text.len();
        call.charge(scanned / BYTES_PER_FUEL);
        let Some(start) = offset.map(|offset| (from + offset) as i64) else {
            return call.ret1(Value::NIL);
        };
        return call.ret([(start + 1).into(), (start + text.len() as i64).into()]);
    }
    let job = First::<true>(Matches::new(call, text, from)?);
    launch(call, job, &mut Answer::none())
}

/// The offset of `text` in `subject`, in linear time.
fn find_plain(subject: &[u8], text: &[u8]) -> Option<usize> {
    let Some((&first, rest)) = text.split_first() else { return Some(0) };
    let mut at = 0;
    for _ in 0..QUICK_TRIES {
        at += memchr(first, &subject[at..])? + 1;
        if rest.is_empty() || subject[at..].starts_with(rest) {
            return Some(at - 1);
        }
    }
    Some(at + memmem::find(&subject[at..], text)?)
}

/// `string.match(s, pattern [, init])`: the captures of the first match.
pub(super) fn r#match(call: &mut Call) -> Result<Step> {
    drive::<First<false>>(call)
}

/// The search for the first match.
struct First<const WITH_POSITIONS: bool>(Matches);

impl<const WITH_POSITIONS: bool> Job for First<WITH_POSITIONS> {
    #[inline(always)]
    fn start(call: &mut Call, _: &mut Answer) -> Flow<Self> {
        let (_, pattern, from) = arguments(call)?;
        Ok(Self(Matches::new(call, pattern, from)?))
    }

    #[inline(always)]
    fn run(&mut self, call: &mut Call, _: &mut Answer) -> Flow<Step> {
        let subject = call.arg_str(1)?;
        let Some(found) = self.0.next(call, subject.as_bytes())? else {
            return Ok(call.ret1(Value::NIL)?);
        };
        let results = call.top() + 1;
        if WITH_POSITIONS {
            let (first, last) =
                (Value::from(found.start as i64 + 1), Value::from(found.end as i64));
            if self.0.pattern.capture_count() == 0 {
                return Ok(call.ret([first, last])?);
            }
            call.push(first)?;
            call.push(last)?;
        }
        self.0.push_captures(call, subject.as_bytes(), &found)?;
        Ok(call.ret_from(results)?)
    }

    fn declare_memory(&mut self) -> usize {
        self.0.pattern.size()
    }
}

/// `string.gmatch(s, pattern [, init])`: an iterator over the captures of every match.
pub(super) fn gmatch(call: &mut Call) -> Result<Step> {
    static NEXT_MATCH: Native = Native::new("gmatch_next", drive::<NextMatch>);
    let (subject, mut pattern, from) = arguments(call)?;
    if pattern.as_bytes().starts_with(b"^") {
        // Here it is no anchor.
        pattern = call.string_with(pattern.len() + 1, |out| {
            out[0] = b'%';
            out[1..].copy_from_slice(pattern.as_bytes());
        })?;
    }
    let cursor = !(from.min(subject.len() + 1) as i64);
    let iterator =
        call.native_closure(&NEXT_MATCH, &[subject.into(), pattern.into(), cursor.into()])?;
    call.ret1(iterator)
}

/// One call of the iterator of `string.gmatch`.
struct NextMatch(Matches);

impl NextMatch {
    const SUBJECT: usize = 0;
    const PATTERN: usize = 1;
    /// The end of the last match, or before any the complement of the offset at which to start.
    const CURSOR: usize = 2;

    /// The debug library can put anything in an upvalue.
    #[inline(always)]
    fn upvalue<T>(call: &Call, index: usize, convert: impl Fn(Value) -> Option<T>) -> Result<T> {
        convert(call.upvalue(index)).ok_or_else(|| Error::message("'gmatch' iterator was altered"))
    }
}

impl Job for NextMatch {
    #[inline(always)]
    fn start(call: &mut Call, _: &mut Answer) -> Flow<Self> {
        let pattern = Self::upvalue(call, Self::PATTERN, |value| value.as_str())?;
        let cursor = Self::upvalue(call, Self::CURSOR, |value| value.as_int())?;
        let mut matches = Matches::new(call, pattern, cursor.max(!cursor) as usize)?;
        matches.previous_end = usize::try_from(cursor).ok();
        Ok(Self(matches))
    }

    #[inline(always)]
    fn run(&mut self, call: &mut Call, _: &mut Answer) -> Flow<Step> {
        let subject = Self::upvalue(call, Self::SUBJECT, |value| value.as_str())?;
        let results = call.top() + 1;
        if let Some(found) = self.0.next(call, subject.as_bytes())? {
            self.0.push_captures(call, subject.as_bytes(), &found)?;
            call.set_upvalue(Self::CURSOR, (found.end as i64).into());
        }
        Ok(call.ret_from(results)?)
    }

    fn declare_memory(&mut self) -> usize {
        self.0.pattern.size()
    }
}
