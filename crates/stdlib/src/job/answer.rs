//! The operations of a job that may need a metamethod, and so may stop it.

use ciranda_vm::{Call, Error, Lookup, Result, Value, Vm};

use super::{AFTER_REQUEST, Interruption, JobResult};

/// Whether the results of a request are waiting on the stack, and the operations that expect them.
pub(crate) struct Answer(bool);

impl Answer {
    /// The answer of a step that follows no request.
    #[inline]
    pub(crate) fn none() -> Self {
        Self(false)
    }

    /// The answer that the running step has.
    #[inline]
    pub(super) fn of_step(call: &Call) -> Self {
        Self(call.step() == AFTER_REQUEST)
    }

    #[inline]
    pub(crate) fn is_waiting(&self) -> bool {
        self.0
    }

    /// Whether there are results, which are then the caller's to take.
    #[inline]
    pub(crate) fn claim(&mut self) -> bool {
        std::mem::take(&mut self.0)
    }

    /// The first result, if there are results.
    #[inline(always)]
    pub(crate) fn take(&mut self, call: &mut Call) -> Option<Value> {
        if self.claim() { Some(call.take_result()) } else { None }
    }

    /// `object[key]`
    #[inline]
    pub(crate) fn index(&mut self, call: &mut Call, object: Value, key: Value) -> JobResult<Value> {
        self.take(call).map_or_else(|| ready(call.index(object, key)?, call), Ok)
    }

    /// `list[position]`
    #[inline(always)]
    pub(crate) fn get(&mut self, call: &mut Call, list: Value, position: i64) -> JobResult<Value> {
        if let Some(item) = self.take(call) {
            return Ok(item);
        }
        match call.index_function(list, position) {
            Some(handler) => Err(Interruption::calling(call, [handler, list, position.into()])),
            None => ready(call.index_int(list, position)?, call),
        }
    }

    /// `list[position] = value`
    #[inline(always)]
    pub(crate) fn set(
        &mut self,
        call: &mut Call,
        list: Value,
        position: i64,
        value: Value,
    ) -> JobResult<()> {
        if self.take(call).is_some() {
            return Ok(());
        }
        // The VM must not repeat the earlier writes of this call.
        call.commit();
        match call.try_set_int(list, position, value) {
            Some(lookup) => ready(lookup, call),
            None => set_slowly(call, list, position, value),
        }
    }

    /// `#list`, which must be an integer.
    #[inline(always)]
    pub(crate) fn length(&mut self, call: &mut Call, list: Value) -> JobResult<i64> {
        let length = match (self.take(call), list.as_table()) {
            (Some(length), _) => length,
            (None, Some(table)) if table.metatable().is_none() => return Ok(call.raw_len(table)),
            (None, _) => ready(call.length(list)?, call)?,
        };
        Ok(integer_length(call, length)?)
    }

    /// `a < b`
    #[inline(always)]
    pub(crate) fn less_than(&mut self, call: &mut Call, a: Value, b: Value) -> JobResult<bool> {
        match (self.take(call), a.as_number(), b.as_number()) {
            (Some(result), ..) => Ok(result.is_truthy()),
            (None, Some(a), Some(b)) => Ok(ciranda_number::less_than(a, b)),
            _ => ready(call.less_than(a, b)?, call),
        }
    }

    /// `a == b`
    pub(crate) fn equals(&mut self, call: &mut Call, a: Value, b: Value) -> JobResult<bool> {
        self.take(call)
            .map_or_else(|| ready(call.equals(a, b), call), |result| Ok(result.is_truthy()))
    }
}

/// `list[position] = value` in full. The call is committed, so it retries a failed allocation itself.
#[inline(never)]
fn set_slowly(call: &mut Call, list: Value, position: i64, value: Value) -> JobResult<()> {
    let lookup = match call.set_index(list, position.into(), value) {
        Err(error) if error.is_memory() => {
            call.push(value)?;
            call.collect_without_finalizers()?;
            call.pop();
            call.set_index(list, position.into(), value)?
        }
        outcome => outcome?,
    };
    ready(lookup, call)
}

/// Checks what `#` gave.
#[inline]
pub(crate) fn integer_length(vm: &mut Vm, length: Value) -> Result<i64> {
    vm.to_int(length).ok_or_else(|| Error::message("object length is not an integer"))
}

#[inline(always)]
fn ready<T>(lookup: Lookup<T>, call: &mut Call) -> JobResult<T> {
    match lookup {
        Lookup::Ready(value) => Ok(value),
        Lookup::Deferred(request) => Err(Interruption::calling_meta(call, request)),
    }
}
