//! `string.gsub(s, pattern, repl [, n])`: a copy of `s` with its matches replaced, and their count.
//!
//! The function is opaque to the debug library, so its arguments stay the same from step to step.

use std::ops::Range;

use ciranda_vm::limits::BYTES_PER_FUEL;
use ciranda_vm::{Call, Decision, Error, Result, SavedState, Value, Vm};

use super::matches::{Matches, capture, push_captures};
use super::pattern::{Capture, Captures};
use crate::buffer::Buffer;
use crate::fuel::charge_or_kill;
use crate::job::{Answer, Interruption, Job, JobResult, charge_or_pause, flag, up_to};

pub(super) struct Gsub {
    matches: Matches,
    count: i64,
    limit: i64,
    /// The match whose replacement is being worked out.
    current: Option<Range<usize>>,
    /// Stands for the subject up to `copied`. There is none until something is replaced.
    out: Option<Buffer>,
    copied: usize,
}

impl Job for Gsub {
    const FIELDS: &[&str] = &[
        "offset",
        "previous_end",
        "count",
        "limit",
        "copied",
        "has_replaced",
        "match_start_or_-1",
        "match_end",
    ];
    const HOLDS_MEMORY: bool = true;

    #[inline]
    fn start(call: &mut Call, _: &mut Answer) -> JobResult<Self> {
        call.arg_str(1)?;
        let pattern = call.arg_str(2)?;
        let mut limit = call.opt_int(4, i64::MAX)?;
        let replacement = call.arg(3);
        if replacement.as_table().is_none() && replacement.as_function().is_none() {
            call.arg_str(3).map_err(|_| call.type_error(3, "string/function/table"))?;
        }
        let matches = Matches::new(call, pattern.as_bytes(), 0);
        if pattern.as_bytes().starts_with(b"^") {
            limit = limit.min(1);
        }
        Ok(Self { matches, count: 0, limit, current: None, out: None, copied: 0 })
    }

    fn run(&mut self, call: &mut Call, answer: &mut Answer) -> JobResult<Decision> {
        let (original, pattern, replacement) = (call.arg_str(1)?, call.arg_str(2)?, call.arg(3));
        let (subject, captures) = (original.as_bytes(), &mut Captures::new());
        if let Some(found) = self.current.take() {
            let value = answer.take(call).unwrap_or_default();
            self.replace_with_value(call, subject, &found, value)?;
        }
        while self.count < self.limit
            && let Some(found) = self.matches.next(call, pattern.as_bytes(), subject, captures)?
        {
            self.count += 1;
            self.matches.continue_after(found.end, found.is_empty());
            let written = self.out.as_ref().map_or(0, Buffer::len);
            if let Some(template) = replacement.as_str() {
                self.replace_with_template(call, captures, subject, &found, template.as_bytes())?;
            } else if replacement.as_table().is_some() {
                let key = capture(call, captures, original, &found, 0)?;
                let value = answer.index(call, replacement, key);
                let value = value.inspect_err(|_| self.current = Some(found.clone()))?;
                self.replace_with_value(call, subject, &found, value)?;
                // The keys are garbage, and no safe point would come for it.
                call.make_room(0)?;
            } else {
                call.push(replacement)?;
                let function = call.top();
                push_captures(call, captures, original, &found)?;
                self.current = Some(found);
                return Err(Interruption::Call(function));
            }
            let written = self.out.as_ref().map_or(0, Buffer::len) - written;
            charge_or_pause(call, 2 + written / BYTES_PER_FUEL)?;
        }
        let result = match &mut self.out {
            Some(out) => {
                out.append(call, &subject[self.copied..])?;
                out.finish(call)?
            }
            None => original,
        };
        Ok(call.ret([result.into(), self.count.into()])?)
    }

    #[inline]
    fn declare_memory(&mut self, vm: &mut Vm) -> usize {
        self.matches.size() + self.out.as_mut().map_or(0, |out| out.declare_memory(vm))
    }

    fn save(&self) -> SavedState {
        let progress = [self.count, self.limit, self.copied as i64, self.out.is_some().into()];
        let current = self.current.as_ref().map_or([-1, 0], |it| [it.start as i64, it.end as i64]);
        SavedState {
            numbers: [&self.matches.save()[..], &progress, &current].concat(),
            bytes: self.out.as_ref().map_or_else(Vec::new, |out| out.as_bytes().into()),
        }
    }

    fn restore(saved: &SavedState, slots: &[Value]) -> Option<Self> {
        let (matches, &[count, limit, copied, has_replaced, start, end]) =
            saved.numbers.split_first_chunk()?
        else {
            return None;
        };
        let matches = Matches::restore(matches)?;
        // What has been copied, the current match and the next search lie in that order.
        let reached = matches.offset().min(slots.first()?.as_str()?.len());
        let end = up_to(reached, end)?;
        let current = if start == -1 { None } else { Some(up_to(end, start)?..end) };
        let copied = up_to(current.as_ref().map_or(reached, |it| it.start), copied)?;
        let out = flag(has_replaced)?.then(|| Buffer::restored(&saved.bytes));
        Some(Self { matches, count, limit, current, out, copied })
    }
}

impl Gsub {
    /// Replaces `found` with what a table or a function gave, unless that is false or nil.
    #[inline]
    fn replace_with_value(
        &mut self,
        call: &mut Call,
        subject: &[u8],
        found: &Range<usize>,
        value: Value,
    ) -> Result<()> {
        if value.is_truthy() {
            let out = self.out.get_or_insert_with(|| Buffer::new(call));
            if !out.append_value(call, &subject[self.copied..found.start], value)? {
                let kind = value.type_name();
                return Err(Error::message(format!("invalid replacement value (a {kind})")));
            }
            self.copied = found.end;
        }
        Ok(())
    }

    /// Replaces `found` with `template`, in which `%0` to `%9` stand for captures.
    #[inline]
    fn replace_with_template(
        &mut self,
        call: &mut Call,
        captures: &Captures,
        subject: &[u8],
        found: &Range<usize>,
        mut template: &[u8],
    ) -> Result<()> {
        let out = self.out.get_or_insert_with(|| Buffer::new(call));
        out.append(call, &subject[self.copied..found.start])?;
        self.copied = found.end;
        while let Some(escape) = template.iter().position(|&byte| byte == b'%') {
            out.append(call, &template[..escape])?;
            match template.get(escape + 1) {
                Some(b'%') => out.append(call, b"%")?,
                Some(b'0') => out.append(call, &subject[found.clone()])?,
                Some(digit @ b'1'..=b'9') => {
                    match captures.get(usize::from(digit - b'1'), found)? {
                        Capture::Text(range) => out.append(call, &subject[range])?,
                        Capture::Position(offset) => {
                            out.append_value(call, b"", (offset as i64 + 1).into())?;
                        }
                    }
                }
                _ => return Err(Error::message("invalid use of '%' in replacement string")),
            }
            template = &template[escape + 2..];
            charge_or_kill(call, 1)?;
        }
        out.append(call, template)
    }
}
