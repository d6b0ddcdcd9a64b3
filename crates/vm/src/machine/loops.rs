//! The instructions of `for` loops.
//!
//! A numeric loop keeps its index, its last value and its step in its three hidden registers. An
//! integer loop's last value is one that the index reaches exactly, so it can never overflow.
//! A generic loop over a table keeps a cursor in the payload of its nil closing value.

use ciranda_bytecode::{Pc, Reg};
use ciranda_number::Number;

use crate::object::{FrameInfoWord, Results};
use crate::value::Slot;
use crate::{Error, Result, Value, Vm};

/// The last index of an integer loop, or `None` if it does not run. `step` is not zero.
#[inline(always)]
pub(crate) fn last_index(start: i64, limit: i64, step: i64) -> Option<i64> {
    if if step > 0 { start > limit } else { start < limit } {
        return None;
    }
    if step.unsigned_abs() == 1 {
        return Some(limit);
    }
    let steps = start.abs_diff(limit).checked_div(step.unsigned_abs())?;
    Some(start.wrapping_add((steps as i64).wrapping_mul(step)))
}

/// The integer limit that ends a loop where `limit` does, or `None` if it does not run.
#[inline(always)]
fn integer_limit(limit: Number, step: i64) -> Option<i64> {
    let float = match limit {
        Number::Int(limit) => return Some(limit),
        Number::Float(float) => float,
    };
    let rounded = if step > 0 { ciranda_number::floor_to_int } else { ciranda_number::ceil_to_int };
    rounded(float).or(match (float > 0.0, step > 0) {
        (true, true) => Some(i64::MAX),
        (false, false) => Some(i64::MIN),
        _ => None,
    })
}

/// Sets the registers from `state` on for the first turn of a loop, and returns whether there is one.
/// `None` if the step is zero.
#[inline(always)]
pub(crate) fn start_loop(state: Slot, start: Number, limit: Number, step: Number) -> Option<bool> {
    let begin = |start: Value, last: Value, step: Value| {
        state.set(start);
        state.add(1).set(last);
        state.add(2).set(step);
        state.add(3).set(start);
    };
    let started = match (start, step) {
        _ if step.to_float() == 0.0 => return None,
        (Number::Int(start), Number::Int(step)) => {
            let last = integer_limit(limit, step).and_then(|limit| last_index(start, limit, step));
            last.map(|last| begin(start.into(), last.into(), step.into()))
        }
        _ => {
            let (start, limit, step) = (start.to_float(), limit.to_float(), step.to_float());
            let is_past = if step > 0.0 { limit < start } else { start < limit };
            (!is_past).then(|| begin(start.into(), limit.into(), step.into()))
        }
    };
    Some(started.is_some())
}

impl Vm {
    fn loop_number(&mut self, value: Value, what: &str) -> Result<Number> {
        self.to_number(value).ok_or_else(|| {
            Error::runtime(format!(
                "bad 'for' {what} (number expected, got {})",
                self.type_name(value)
            ))
        })
    }

    pub(super) fn prepare_loop(&mut self, state: Reg, exit: Pc) -> Result<()> {
        let frame = self.top_frame();
        let state = frame.register(state);
        let [start, limit, step] = [0, 1, 2].map(|offset| state.add(offset).get());
        let zero_step = || Error::runtime("'for' step is zero");
        let [start, limit, step] = match (start.as_int(), step.as_int()) {
            (Some(_), Some(0)) => return Err(zero_step()),
            (Some(start), Some(step)) => {
                [Number::Int(start), self.loop_number(limit, "limit")?, Number::Int(step)]
            }
            _ => {
                let (limit, step) =
                    (self.loop_number(limit, "limit")?, self.loop_number(step, "step")?);
                // A string makes it a loop over floats, whatever it spells.
                [Number::Float(self.loop_number(start, "initial value")?.to_float()), limit, step]
            }
        };
        if !start_loop(state, start, limit, step).ok_or_else(zero_step)? {
            frame.jump(exit);
        }
        Ok(())
    }

    pub(super) fn advance_loop(&mut self, state: Reg, body: Pc) {
        let frame = self.top_frame();
        let state = frame.register(state);
        let next: Option<Value> = match [0, 1, 2].map(|offset| state.add(offset).get().as_number())
        {
            [Some(Number::Int(index)), Some(Number::Int(last)), Some(Number::Int(step))] => {
                (index != last).then(|| index.wrapping_add(step).into())
            }
            [Some(Number::Float(index)), Some(Number::Float(limit)), Some(Number::Float(step))] => {
                let next = index + step;
                (if step > 0.0 { next <= limit } else { limit <= next }).then(|| next.into())
            }
            _ => None,
        };
        if let Some(next) = next {
            state.set(next);
            state.add(3).set(next);
            frame.jump(body);
            self.charge(1);
        }
    }

    pub(super) fn prepare_iteration(&mut self, state: Reg, call: Pc) -> Result<()> {
        self.mark_closable(Reg(state.0 + 3))?;
        self.forget_cursor(state);
        self.top_frame().jump(call);
        Ok(())
    }

    fn forget_cursor(&mut self, state: Reg) {
        let closing = self.top_frame().register(state).add(3);
        if closing.get().is_nil() {
            closing.set(Value::NIL);
        }
    }

    pub(super) fn call_iterator(&mut self, state: Reg, variables: u8) -> Result<()> {
        self.forget_cursor(state);
        let state = self.top_frame().register(state);
        let function = state.add(4);
        function.copy_from(state, 3);
        self.thread.top.set(function.add(3));
        self.begin_call(function, FrameInfoWord::new(Results::fixed(variables)))
    }

    pub(super) fn advance_iteration(&mut self, state: Reg, body: Pc) {
        let frame = self.top_frame();
        let first = frame.register(state).add(4).get();
        if !first.is_nil() {
            frame.register(state).add(2).set(first);
            frame.jump(body);
            self.charge(1);
        }
    }
}
