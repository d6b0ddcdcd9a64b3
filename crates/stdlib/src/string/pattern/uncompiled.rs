//! Matching straight from a pattern's text, which is quicker than compiling it for one short search.
//!
//! This matcher cannot be suspended, and reports no fault. It gives up instead, and leaves the
//! attempt to the compiled pattern.

use super::matcher::{Outcome, Search, take, take_balanced};
use super::syntax::{Class, Element, next_element, plain_text};
use super::{CaptureKinds, Captures};

/// The work that one call of the library may do without compiling, in elements and bytes tried.
/// That takes a few times as long as compiling does.
pub(crate) const UNCOMPILED_WORK: u32 = 400;

/// The longest pattern that is matched here. Reading one element of it counts as one unit of work.
const MAX_PATTERN_LENGTH: usize = 256;

/// The most repetitions that may be waiting to try another length. Each takes a native frame.
const MAX_DEPTH: u8 = 12;

/// The matcher has run out of work or depth, or has reached a fault.
struct GaveUp;

struct Matcher<'a> {
    subject: &'a [u8],
    captures: &'a mut Captures,
    work_left: u32,
}

/// Goes on with `search`. [`Outcome::Unfinished`] means that the compiled pattern must take it over.
#[inline(never)]
pub(crate) fn search_uncompiled(
    search: &mut Search,
    pattern: &[u8],
    subject: &[u8],
    captures: &mut Captures,
    work_left: &mut u32,
) -> Outcome {
    if pattern.len() > MAX_PATTERN_LENGTH {
        return Outcome::Unfinished;
    }
    let mut matcher = Matcher { subject, captures, work_left: *work_left };
    let outcome = matcher.search(&mut search.from, pattern).unwrap_or(Outcome::Unfinished);
    *work_left = matcher.work_left;
    outcome
}

impl Matcher<'_> {
    #[inline(always)]
    fn spend(&mut self, work: usize) -> Result<(), GaveUp> {
        self.work_left = (self.work_left as usize).checked_sub(work).ok_or(GaveUp)? as u32;
        Ok(())
    }

    /// Tries each start from `from` on, and moves that past those which fail.
    #[inline(always)]
    fn search(&mut self, from: &mut usize, pattern: &[u8]) -> Result<Outcome, GaveUp> {
        let unanchored = pattern.strip_prefix(b"^");
        let pattern = unanchored.unwrap_or(pattern);
        let mut starters = None;
        while *from <= self.subject.len() {
            if let Some(end) = self.attempt(pattern, *from, CaptureKinds::default(), 0)? {
                return Ok(Outcome::Found(*from..end));
            }
            if unanchored.is_some() {
                break;
            }
            *from += 1;
            if let Some(class) = *starters.get_or_insert_with(|| first_class(pattern)) {
                let rest = self.subject.iter().skip(*from).take(self.work_left as usize);
                let count = rest.take_while(|&&byte| !class.contains(byte)).count();
                self.spend(count)?;
                *from += count;
            }
        }
        Ok(Outcome::NotFound)
    }

    /// Where a match of `pattern` that starts at `at` ends.
    fn attempt(
        &mut self,
        mut pattern: &[u8],
        mut at: usize,
        mut kinds: CaptureKinds,
        depth: u8,
    ) -> Result<Option<usize>, GaveUp> {
        if depth > MAX_DEPTH {
            return Err(GaveUp);
        }
        let subject = self.subject;
        loop {
            self.spend(2)?;
            if !take(subject, &mut at, plain_text(&mut pattern)) {
                return Ok(None);
            }
            let is_in =
                |class: Class, at: usize| subject.get(at).is_some_and(|&it| class.contains(it));
            let has_matched = match next_element(&mut pattern).map_err(|_| GaveUp)? {
                Element::Finish => {
                    self.captures.kinds = kinds;
                    return Ok(Some(at));
                }
                Element::End => at == subject.len(),
                Element::Open { is_position } => {
                    self.captures.set_mark(kinds.open(is_position).map_err(|_| GaveUp)?, at);
                    true
                }
                Element::Close => {
                    self.captures.set_mark(kinds.close().map_err(|_| GaveUp)?, at);
                    true
                }
                Element::Frontier(set) => {
                    let is_inside = |at| set.contains(subject.get(at).copied().unwrap_or(0));
                    is_inside(at) && !is_inside(at.wrapping_sub(1))
                }
                Element::Balanced { open, close } => {
                    self.spend(subject.len() - at)?;
                    take_balanced(subject, &mut at, open, close)
                }
                Element::BackReference(_) => return Err(GaveUp),
                Element::Bytes(class, None) => {
                    at += 1;
                    is_in(class, at - 1)
                }
                Element::Bytes(class, Some(b'-')) => {
                    while is_in(class, at) {
                        if let end @ Some(_) = self.attempt(pattern, at, kinds, depth + 1)? {
                            return Ok(end);
                        }
                        at += 1;
                    }
                    true
                }
                Element::Bytes(class, Some(sign)) => {
                    let most = if sign == b'?' { 1 } else { self.work_left as usize + 1 };
                    let run = subject[at..]
                        .iter()
                        .take(most)
                        .take_while(|&&it| class.contains(it))
                        .count();
                    self.spend(run)?;
                    let least = usize::from(sign == b'+');
                    for length in (least + 1..run + 1).rev() {
                        if let end @ Some(_) =
                            self.attempt(pattern, at + length, kinds, depth + 1)?
                        {
                            return Ok(end);
                        }
                    }
                    at += least;
                    run >= least
                }
            };
            if !has_matched {
                return Ok(None);
            }
        }
    }
}

/// A class that the first byte of every match is in, if the start of `pattern` shows one.
fn first_class(mut pattern: &[u8]) -> Option<Class<'_>> {
    let mut kinds = CaptureKinds::default();
    loop {
        match next_element(&mut pattern).ok()? {
            Element::Open { is_position } => _ = kinds.open(is_position).ok()?,
            Element::Frontier(_) => {}
            Element::Bytes(class, None | Some(b'+')) => return Some(class),
            Element::Balanced { open, .. } => return Some(Class::Byte(open)),
            _ => return None,
        }
    }
}
