//! `string.find`, `string.match` and `string.gmatch`.

use std::ops::Range;

use ciranda_vm::limits::BYTES_PER_FUEL;
use ciranda_vm::{
    Call, Decision, Error, InPlaceCall, Native, Result, Returned, SavedState, Str, Value, Vm,
};
use memchr::{memchr, memmem};

use super::matches::{Matches, PATTERN_BYTES_PER_FUEL, look_up, push_captures};
use super::pattern::{Capture, Captures, Outcome, SPECIALS, Search};
use super::start_offset;
use crate::host::Services;
use crate::job::{self, Answer, Job, JobResult, resume, run_new};

/// The false starts after which a search for plain text is worth preparing.
const QUICK_TRIES: usize = 8;

const MOST_CAPTURES_IN_PLACE: usize = 5;

static NEXT_MATCH: Native = job::native_with::<NextMatch>("gmatch_next", next_match);
pub(super) static ITERATORS: &[&Native] = &[&NEXT_MATCH];

/// The subject, the pattern and the offset at which to start.
#[inline(always)]
fn arguments(call: &mut Call) -> Result<(Str, Str, usize)> {
    let (subject, pattern) = (call.arg_str(1)?, call.arg_str(2)?);
    Ok((subject, pattern, start_offset(call.opt_int(3, 1)?, subject.len())))
}

/// `string.find(s, pattern [, init [, plain]])`: where the first match is, and its captures.
pub(super) fn find(call: &mut Call) -> Result<Decision> {
    if call.step() != 0 {
        return resume::<FirstMatch<true>>(call);
    }
    let (subject, text, from) = arguments(call)?;
    if is_plain(text, call.arg(4)) {
        let (found, fuel) = find_text(subject, text, from);
        call.charge(fuel);
        return match found {
            Some(found) => call.ret(positions(&found)),
            None => call.ret1(Value::NIL),
        };
    }
    first_match::<true>(call, subject, text, from)
}

#[inline(always)]
fn is_plain(text: Str, flag: Value) -> bool {
    flag.is_truthy() || !text.as_bytes().iter().any(|&byte| SPECIALS.contains(byte))
}

/// Where `text` first is in `subject` from an offset on, and the fuel that finding it took.
#[inline(always)]
fn find_text(subject: Str, text: Str, from: usize) -> (Option<Range<usize>>, usize) {
    let offset = subject.as_bytes().get(from..).and_then(|rest| find_plain(rest, text.as_bytes()));
    let scanned = offset.unwrap_or(subject.len().saturating_sub(from)) + text.len();
    (offset.map(|offset| from + offset..from + offset + text.len()), scanned / BYTES_PER_FUEL)
}

#[inline(always)]
fn positions(found: &Range<usize>) -> [Value; 2] {
    [(found.start as i64 + 1).into(), (found.end as i64).into()]
}

/// `string.find` or `string.match`, for plain text or a compiled pattern that needs one slice of work.
pub(super) fn in_place<const WITH_POSITIONS: bool>(mut call: InPlaceCall) -> Option<Returned> {
    let (subject, text, init) = (call.arg(1).as_str()?, call.arg(2).as_str()?, call.arg(3));
    let from = if init.is_nil() { 0 } else { start_offset(init.as_int()?, subject.len()) };
    if WITH_POSITIONS && is_plain(text, call.arg(4)) {
        let (found, fuel) = find_text(subject, text, from);
        call.charge(fuel);
        let Some([first, last]) = found.as_ref().map(positions) else {
            return call.ret1(Value::NIL);
        };
        return call.ret(first, &[last]);
    }
    let pattern = &call.data_mut::<Services>()?.patterns.compiled(text.as_bytes())?.pattern;
    if pattern.rules_out(subject.as_bytes(), from) {
        call.charge(text.len() / PATTERN_BYTES_PER_FUEL);
        return call.ret1(Value::NIL);
    }
    (pattern.capture_count() <= MOST_CAPTURES_IN_PLACE).then_some(())?;
    let captures = &mut Captures::new();
    let (outcome, fuel) = Search::new(from).advance(pattern, subject.as_bytes(), captures);
    call.charge(text.len() / PATTERN_BYTES_PER_FUEL + fuel);
    let found = match outcome {
        Outcome::Found(found) => found,
        Outcome::NotFound => return call.ret1(Value::NIL),
        Outcome::Unfinished | Outcome::Fault(_) => return None,
    };
    let [first, last] = positions(&found);
    if WITH_POSITIONS && captures.count() == 0 {
        return call.ret(first, &[last]);
    }
    let (mut results, count) = ([last; 1 + MOST_CAPTURES_IN_PLACE], captures.count().max(1));
    for (index, result) in results[1..=count].iter_mut().enumerate() {
        *result = match captures.get(index, &found).ok()? {
            Capture::Text(range) => call.substring(subject, range)?.into(),
            Capture::Position(offset) => (offset as i64 + 1).into(),
        };
    }
    match WITH_POSITIONS {
        true => call.ret(first, &results[..=count]),
        false => call.ret(results[1], &results[2..=count]),
    }
}

/// `string.match(s, pattern [, init])`: the captures of the first match.
pub(super) fn r#match(call: &mut Call) -> Result<Decision> {
    if call.step() != 0 {
        return resume::<FirstMatch<false>>(call);
    }
    let (subject, pattern, from) = arguments(call)?;
    first_match::<false>(call, subject, pattern, from)
}

#[inline(always)]
fn first_match<const WITH_POSITIONS: bool>(
    call: &mut Call,
    subject: Str,
    pattern: Str,
    from: usize,
) -> Result<Decision> {
    match Matches::unless_ruled_out(call, pattern.as_bytes(), subject.as_bytes(), from) {
        Some(matches) => run_new(call, FirstMatch::<WITH_POSITIONS>(matches), &mut Answer::none()),
        None => call.ret1(Value::NIL),
    }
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

/// The search for the first match.
pub(super) struct FirstMatch<const WITH_POSITIONS: bool>(Matches);

impl<const WITH_POSITIONS: bool> Job for FirstMatch<WITH_POSITIONS> {
    const FIELDS: &[&str] = &["offset", "previous_end"];
    const HOLDS_MEMORY: bool = true;

    #[inline(always)]
    fn start(call: &mut Call, _: &mut Answer) -> JobResult<Self> {
        let (_, pattern, from) = arguments(call)?;
        Ok(Self(Matches::new(call, pattern.as_bytes(), from)))
    }

    #[inline(always)]
    fn run(&mut self, call: &mut Call, _: &mut Answer) -> JobResult<Decision> {
        let (subject, pattern, captures) =
            (call.arg_str(1)?, call.arg_str(2)?, &mut Captures::new());
        let Some(found) = self.0.next(call, pattern.as_bytes(), subject.as_bytes(), captures)?
        else {
            return Ok(call.ret1(Value::NIL)?);
        };
        let results = call.top() + 1;
        if WITH_POSITIONS {
            let [first, last] = positions(&found);
            if captures.count() == 0 {
                return Ok(call.ret([first, last])?);
            }
            call.push(first)?;
            call.push(last)?;
        }
        push_captures(call, captures, subject, &found)?;
        Ok(call.ret_from(results)?)
    }

    fn declare_memory(&mut self, _: &mut Vm) -> usize {
        self.0.size()
    }

    fn save(&self) -> SavedState {
        SavedState { numbers: self.0.save().into(), bytes: Vec::new() }
    }

    fn restore(saved: &SavedState, _: &[Value]) -> Option<Self> {
        Matches::restore(saved.numbers.first_chunk()?).map(Self)
    }
}

/// `string.gmatch(s, pattern [, init])`: an iterator over the captures of every match.
pub(super) fn gmatch(call: &mut Call) -> Result<Decision> {
    let (subject, mut pattern, from) = arguments(call)?;
    if pattern.as_bytes().starts_with(b"^") {
        // Here it is no anchor.
        pattern = call.string_with(pattern.len() + 1, |out| {
            out[0] = b'%';
            out[1..].copy_from_slice(pattern.as_bytes());
        })?;
    }
    let cursor = !(from.min(subject.len() + 1) as i64);
    // A save must know whose subject it is.
    let maker = call.callers().next().and_then(|caller| caller.origin().to_value());
    let upvalues = [subject.into(), pattern.into(), cursor.into(), maker.into()];
    let iterator =
        call.native_closure(&NEXT_MATCH, &upvalues[..3 + usize::from(maker.is_some())])?;
    call.ret1(iterator)
}

/// The iterator of `string.gmatch`, with a shortcut for the commonest patterns, such as `%a+`.
fn next_match(call: &mut Call) -> Result<Decision> {
    if call.step() != 0 {
        return resume::<NextMatch>(call);
    }
    let (subject, pattern, cursor) = NextMatch::upvalues(call)?;
    let compiled = look_up(call, pattern.as_bytes());
    let from = cursor.max(!cursor) as usize;
    if let Ok(compiled) = compiled
        && let Some((found, fuel)) = compiled.pattern.find_simply(subject.as_bytes(), from)
    {
        call.charge(fuel);
        let Some(found) = found else { return call.ret([]) };
        let (end, text) = (found.end as i64, call.substring(subject, found)?);
        call.push(text)?;
        call.set_upvalue(NextMatch::CURSOR, end.into());
        return call.ret_last(1);
    }
    let job = NextMatch::at(Matches::with(compiled, from), cursor);
    run_new(call, job, &mut Answer::none())
}

/// One call of the iterator of `string.gmatch`.
struct NextMatch(Matches);

impl NextMatch {
    const SUBJECT: usize = 0;
    const PATTERN: usize = 1;
    /// The end of the last match, or before any the complement of the offset at which to start.
    const CURSOR: usize = 2;

    /// The subject, the pattern and the cursor. The debug library can put anything in an upvalue.
    #[inline(always)]
    fn upvalues(call: &Call) -> Result<(Str, Str, i64)> {
        let (subject, pattern) = (call.upvalue(Self::SUBJECT), call.upvalue(Self::PATTERN));
        match (subject.as_str(), pattern.as_str(), call.upvalue(Self::CURSOR).as_int()) {
            (Some(subject), Some(pattern), Some(cursor)) => Ok((subject, pattern, cursor)),
            _ => Err(Error::message("'gmatch' iterator was altered")),
        }
    }

    #[inline(always)]
    fn at(mut matches: Matches, cursor: i64) -> Self {
        if let Ok(end) = usize::try_from(cursor) {
            matches.continue_after(end, false);
        }
        Self(matches)
    }
}

impl Job for NextMatch {
    const FIELDS: &[&str] = &["offset", "previous_end"];
    const HOLDS_MEMORY: bool = true;

    #[inline(always)]
    fn start(call: &mut Call, _: &mut Answer) -> JobResult<Self> {
        let (_, pattern, cursor) = Self::upvalues(call)?;
        Ok(Self::at(Matches::new(call, pattern.as_bytes(), cursor.max(!cursor) as usize), cursor))
    }

    #[inline(always)]
    fn run(&mut self, call: &mut Call, _: &mut Answer) -> JobResult<Decision> {
        let (subject, pattern, _) = Self::upvalues(call)?;
        let results = call.top() + 1;
        let captures = &mut Captures::new();
        if let Some(found) = self.0.next(call, pattern.as_bytes(), subject.as_bytes(), captures)? {
            push_captures(call, captures, subject, &found)?;
            call.set_upvalue(Self::CURSOR, (found.end as i64).into());
        }
        Ok(call.ret_from(results)?)
    }

    fn declare_memory(&mut self, _: &mut Vm) -> usize {
        self.0.size()
    }

    fn save(&self) -> SavedState {
        SavedState { numbers: self.0.save().into(), bytes: Vec::new() }
    }

    fn restore(saved: &SavedState, _: &[Value]) -> Option<Self> {
        Matches::restore(saved.numbers.first_chunk()?).map(Self)
    }
}
