//! `string.gsub(s, pattern, repl [, n])`: a copy of `s` with its matches replaced, and their count.
//!
//! The function is opaque to the debug library, so its arguments stay the same from step to step.

use std::ops::Range;

use ciranda_vm::limits::BYTES_PER_FUEL;
use ciranda_vm::{Call, Error, Result, Step, Value};

use super::find::Matches;
use super::pattern::Capture;
use crate::buffer::Buffer;
use crate::fuel::burn;
use crate::job::{Answer, Flow, Job, Stop, tick};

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
    #[inline]
    fn start(call: &mut Call, _: &mut Answer) -> Flow<Self> {
        call.arg_str(1)?;
        let pattern = call.arg_str(2)?;
        let mut limit = call.opt_int(4, i64::MAX)?;
        let replacement = call.arg(3);
        if replacement.as_table().is_none() && replacement.as_function().is_none() {
            call.arg_str(3).map_err(|_| call.type_error(3, "string/function/table"))?;
        }
        let matches = Matches::new(call, pattern, 0)?;
        if matches.pattern.is_anchored() {
            limit = limit.min(1);
        }
        Ok(Self { matches, count: 0, limit, current: None, out: None, copied: 0 })
    }

    fn run(&mut self, call: &mut Call, answer: &mut Answer) -> Flow<Step> {
        let (original, replacement) = (call.arg_str(1)?, call.arg(3));
        let subject = original.as_bytes();
        if let Some(found) = self.current.take() {
            let value = answer.take(call).unwrap_or_default();
            self.replace_with_value(call, subject, &found, value)?;
        }
        while self.count < self.limit
            && let Some(found) = self.matches.next(call, subject)?
        {
            self.count += 1;
            self.matches.continue_after(found.end);
            let written = self.out.as_ref().map_or(0, Buffer::len);
            if let Some(template) = replacement.as_str() {
                self.replace_with_template(call, subject, &found, template.as_bytes())?;
            } else if replacement.as_table().is_some() {
                let key = self.matches.capture(call, subject, &found, 0)?;
                let value = answer.index(call, replacement, key);
                let value = value.inspect_err(|_| self.current = Some(found.clone()))?;
                self.replace_with_value(call, subject, &found, value)?;
                // The keys are garbage, and no safe point would come for it.
                call.make_room(0)?;
            } else {
                call.push(replacement)?;
                let function = call.top();
                self.matches.push_captures(call, subject, &found)?;
                self.current = Some(found);
                return Err(Stop::Call(function));
            }
            let written = self.out.as_ref().map_or(0, Buffer::len) - written;
            tick(call, 2 + written / BYTES_PER_FUEL)?;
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

    fn declare_memory(&mut self) -> usize {
        self.matches.pattern.size() + self.out.as_mut().map_or(0, Buffer::declare_memory)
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
                    match self.matches.pattern.capture(usize::from(digit - b'1'), found)? {
                        Capture::Text(range) => out.append(call, &subject[range])?,
                        Capture::Position(offset) => {
                            out.append_value(call, b"", (offset as i64 + 1).into())?;
                        }
                    }
                }
                _ => return Err(Error::message("invalid use of '%' in replacement string")),
            }
            template = &template[escape + 2..];
            burn(call, 1)?;
        }
        out.append(call, template)
    }
}
