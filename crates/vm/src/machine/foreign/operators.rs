//! The operators that only C code applies outside an instruction.

use ciranda_bytecode::CompareOp;
use ciranda_number::{ArithError, ArithOp};

use crate::operations::is_text;
use crate::{Error, Event, Lookup, Result, Value, Vm};

impl Vm {
    /// `object[key]`, if that is a table's own value or the table has no metatable.
    #[inline(always)]
    pub fn index_plainly(&self, object: Value, key: Value) -> Option<Value> {
        let table = object.as_table()?;
        let value = match (key.as_short_str(), key.as_int()) {
            (Some(name), _) => table.get_field(&self.heap, name),
            (_, Some(index)) => table.get_int(&self.heap, index),
            _ => return None,
        };
        (!value.is_nil() || table.metatable().is_none()).then_some(value)
    }

    /// `a op b`.
    pub fn arithmetic(&mut self, op: ArithOp, a: Value, b: Value) -> Result<Lookup<Value>> {
        match a.as_number().zip(b.as_number()).map(|(a, b)| ciranda_number::arith(op, a, b)) {
            Some(Ok(number)) => Ok(Lookup::Ready(number.into())),
            Some(Err(ArithError::NoIntegerRepresentation)) | None => {
                self.arithmetic_handler(op.into(), op.is_bitwise(), a, b)
            }
            Some(Err(error)) => Err(Error::runtime(error.to_string())),
        }
    }

    /// `-value`.
    pub fn negation(&mut self, value: Value) -> Result<Lookup<Value>> {
        match value.as_number().map(ciranda_number::negate) {
            Some(number) => Ok(Lookup::Ready(number.into())),
            None => self.arithmetic_handler(Event::Negate, false, value, value),
        }
    }

    /// `~value`.
    pub fn complement(&mut self, value: Value) -> Result<Lookup<Value>> {
        match value.as_number().map(ciranda_number::bit_not) {
            Some(Ok(number)) => Ok(Lookup::Ready(number.into())),
            _ => self.arithmetic_handler(Event::BitNot, true, value, value),
        }
    }

    fn arithmetic_handler(
        &self,
        event: Event,
        is_bitwise: bool,
        a: Value,
        b: Value,
    ) -> Result<Lookup<Value>> {
        self.binary_handler(event, a, b).map(Lookup::Deferred).ok_or_else(|| {
            match [a, b].into_iter().find(|operand| operand.as_number().is_none()) {
                Some(culprit) if is_bitwise => {
                    self.operand_error("perform bitwise operation on", culprit, None)
                }
                Some(culprit) => self.operand_error("perform arithmetic on", culprit, None),
                None => Error::runtime(ArithError::NoIntegerRepresentation.to_string()),
            }
        })
    }

    /// `a <= b`. The truth of a deferred call's result is the answer, or its opposite if the flag
    /// is set.
    pub fn less_or_equal(&mut self, a: Value, b: Value) -> Result<(Lookup<bool>, bool)> {
        match self.opposite_comparison(CompareOp::LessEqual, a, b) {
            Some(call) => Ok((Lookup::Deferred(call), true)),
            None => Ok((self.compare(CompareOp::LessEqual, a, b)?, false)),
        }
    }

    /// Joins as many of the last `count` slots as can be joined at once, at least two. Gives the
    /// result, and how many slots it is to replace.
    pub fn join_last_slots(&mut self, count: usize) -> Result<(Lookup<Value>, usize)> {
        assert!((2..=self.top()).contains(&count), "the operands are on the stack");
        let top = self.thread.top.get();
        let run = (1..=count).take_while(|&depth| is_text(top.sub(depth).get())).count();
        if run >= 2 {
            return Ok((Lookup::Ready(self.join(top.sub(run), run)?.into()), run));
        }
        let (a, b) = (top.sub(2).get(), top.sub(1).get());
        match self.binary_handler(Event::Concat, a, b) {
            Some(call) => Ok((Lookup::Deferred(call), 2)),
            None => Err(self.operand_error("concatenate", if is_text(a) { b } else { a }, None)),
        }
    }
}
