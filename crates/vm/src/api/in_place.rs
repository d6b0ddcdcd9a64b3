//! Calls of a native function that are done in the caller's registers.

use std::ops::Range;

use crate::limits::BYTES_PER_FUEL;
use crate::value::Slot;
use crate::{Event, Str, Value, Vm};

/// A call that has no frame and no safe point, so it is cheap for compiled code too.
///
/// It may use fuel and make strings. Whatever gives `None` has the function called in full instead.
/// Returning may give that, for a profiler's sake, so it must have no effect but its results.
pub struct InPlaceCall<'a> {
    vm: &'a mut Vm,
    function: Slot,
    count: usize,
}

/// Shows that an [`InPlaceCall`] has left its results.
pub struct Returned(pub(crate) usize);

impl<'a> InPlaceCall<'a> {
    #[inline(always)]
    pub(crate) fn new(vm: &'a mut Vm, function: Slot, count: usize) -> Option<Self> {
        (!vm.needs_driver()).then_some(InPlaceCall { vm, function, count })
    }

    /// Argument `n`, from 1, or nil.
    #[inline(always)]
    pub fn arg(&self, n: usize) -> Value {
        let is_given = (1..=self.count).contains(&n);
        if is_given { self.function.add(n).get_argument() } else { Value::NIL }
    }

    /// As [`Vm::charge`].
    #[inline(always)]
    pub fn charge(&mut self, units: usize) {
        self.vm.charge(units);
    }

    /// As [`Vm::data_mut`].
    #[inline(always)]
    pub fn data_mut<T: 'static>(&mut self) -> Option<&mut T> {
        self.vm.data_mut()
    }

    /// Whether `value` has a metamethod for `event`.
    #[inline(always)]
    pub fn has_metamethod(&self, value: Value, event: Event) -> bool {
        self.vm.metamethod(value, event).is_some()
    }

    /// As [`Vm::string`].
    #[inline(always)]
    pub fn string(&mut self, bytes: &[u8]) -> Option<Str> {
        self.charge(bytes.len() / BYTES_PER_FUEL);
        self.vm.heap.string(bytes).ok()
    }

    /// As [`Vm::string_with`].
    #[inline(always)]
    pub fn string_with(&mut self, length: usize, fill: impl FnOnce(&mut [u8])) -> Option<Str> {
        self.charge(length / BYTES_PER_FUEL);
        self.vm.heap.string_with(length, fill).ok()
    }

    /// As [`Vm::substring`].
    #[inline(always)]
    pub fn substring(&mut self, string: Str, range: Range<usize>) -> Option<Str> {
        let (substring, copied) = self.vm.heap.substring(string, range).ok()?;
        self.charge(copied / BYTES_PER_FUEL);
        Some(substring)
    }

    /// Returns one value.
    #[inline(always)]
    pub fn ret1(self, value: impl Into<Value>) -> Option<Returned> {
        self.ret(value.into(), &[])
    }

    /// Returns one value or more.
    #[inline(always)]
    pub fn ret(self, first: Value, rest: &[Value]) -> Option<Returned> {
        let fits = rest.is_empty() || self.vm.thread.has_room(self.function, 1 + rest.len());
        (fits && !self.vm.has_time_to_share()).then_some(())?;
        self.function.set(first);
        rest.iter().zip(1..).for_each(|(&value, offset)| self.function.add(offset).set(value));
        self.vm.fuel -= 1;
        Some(Returned(1 + rest.len()))
    }
}
