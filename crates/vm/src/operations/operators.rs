//! Comparison and length, and the wording of a bad operand.

use ciranda_bytecode::{CompareOp, Variable};

use super::{Lookup, MetaCall};
use crate::value::Tag;
use crate::{Error, Event, Result, Value, Vm};

impl Vm {
    /// The call of the first operand's handler for `event`, or else the second's.
    #[inline]
    pub(crate) fn binary_handler(&self, event: Event, a: Value, b: Value) -> Option<MetaCall> {
        Some(MetaCall::binary(self.either_handler(event, a, b)?, a, b))
    }

    #[inline]
    pub(crate) fn either_handler(&self, event: Event, a: Value, b: Value) -> Option<Value> {
        self.metamethod(a, event).or_else(|| self.metamethod(b, event))
    }

    /// `#value`.
    #[inline]
    pub fn length(&mut self, value: Value) -> Result<Lookup<Value>> {
        if let Some(string) = value.as_str() {
            return Ok(Lookup::Ready((string.len() as i64).into()));
        }
        match (self.metamethod(value, Event::Len), value.as_table()) {
            (Some(handler), _) => Ok(Lookup::Deferred(MetaCall::binary(handler, value, value))),
            (None, Some(table)) => Ok(Lookup::Ready(self.raw_len(table).into())),
            (None, None) => Err(self.operand_error("get length of", value, None)),
        }
    }

    /// `a == b`. The truth of a deferred call's result is the answer.
    #[inline]
    pub fn equals(&mut self, a: Value, b: Value) -> Lookup<bool> {
        self.charge_for_text(a);
        let is_same = a.raw_equals(b);
        let may_ask =
            !is_same && a.tag() == b.tag() && matches!(a.tag(), Tag::Table | Tag::Userdata);
        let call = may_ask.then(|| self.binary_handler(Event::Eq, a, b)).flatten();
        call.map_or(Lookup::Ready(is_same), Lookup::Deferred)
    }

    /// `a < b`. The truth of a deferred call's result is the answer.
    #[inline]
    pub fn less_than(&mut self, a: Value, b: Value) -> Result<Lookup<bool>> {
        self.compare(CompareOp::Less, a, b)
    }

    #[inline]
    pub(crate) fn compare(&mut self, op: CompareOp, a: Value, b: Value) -> Result<Lookup<bool>> {
        let is_strict = match op {
            CompareOp::Equal => return Ok(self.equals(a, b)),
            CompareOp::Less => true,
            CompareOp::LessEqual => false,
        };
        if let (Some(a), Some(b)) = (a.as_number(), b.as_number()) {
            let compare =
                if is_strict { ciranda_number::less_than } else { ciranda_number::less_equal };
            return Ok(Lookup::Ready(compare(a, b)));
        }
        if let (Some(left), Some(right)) = (a.as_str(), b.as_str()) {
            self.charge_for_text(a);
            let order = left.as_bytes().cmp(right.as_bytes());
            return Ok(Lookup::Ready(if is_strict { order.is_lt() } else { order.is_le() }));
        }
        let call = self.binary_handler(if is_strict { Event::Lt } else { Event::Le }, a, b);
        call.map(Lookup::Deferred).ok_or_else(|| self.order_error(a, b))
    }

    /// The call of `__lt` for `b < a`, where `a <= b` needs a metamethod and has no `__le`.
    /// The manual has dropped this rule of Lua 5.3, but the reference's usual builds keep it.
    pub(crate) fn opposite_comparison(
        &self,
        op: CompareOp,
        a: Value,
        b: Value,
    ) -> Option<MetaCall> {
        let is_primitive =
            a.as_number().and(b.as_number()).is_some() || a.as_str().and(b.as_str()).is_some();
        let applies = op == CompareOp::LessEqual
            && !is_primitive
            && self.binary_handler(Event::Le, a, b).is_none();
        applies.then(|| self.binary_handler(Event::Lt, b, a))?
    }

    #[cold]
    fn order_error(&self, a: Value, b: Value) -> Error {
        Error::runtime(match (self.type_name(a), self.type_name(b)) {
            (a, b) if a == b => format!("attempt to compare two {a} values"),
            (a, b) => format!("attempt to compare {a} with {b}"),
        })
    }

    /// "attempt to `action` a nil value (local 'x')".
    #[cold]
    pub(crate) fn operand_error(
        &self,
        action: &str,
        value: Value,
        variable: Option<Variable>,
    ) -> Error {
        let start = format!("attempt to {action} a {} value", self.type_name(value));
        Error::runtime([start.as_bytes(), &parenthesised(variable)].concat())
    }
}

/// " (local 'x')", or nothing.
pub(crate) fn parenthesised(variable: Option<Variable>) -> Vec<u8> {
    variable.map_or_else(Vec::new, |Variable { kind, name }| {
        [b" (", kind.as_bytes(), b" '", &name, b"')"].concat()
    })
}
