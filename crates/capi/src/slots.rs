//! What many functions of the API do with the stack: indices, allocation and calls of metamethods.

use std::ffi::c_int;

use ciranda_vm::{Error, Lookup, MetaCall, Result, Str, Table, Value, Vm};

use crate::state::State;
use crate::types::{REGISTRY_INDEX, zero_based};

/// The VM's slots as a stack of the C API.
pub(crate) trait Slots {
    /// The value at an index or pseudo-index, if there is one.
    fn get(&self, index: c_int) -> Option<Value>;

    /// That value, or nil.
    fn at(&self, index: c_int) -> Value;

    /// The table at an index, where the manual demands one.
    fn table_at(&self, index: c_int) -> Result<Table>;

    /// Replaces the value at an index or pseudo-index, if there is one.
    fn set(&mut self, index: c_int, value: Value);

    /// The slot, from 1, that an index which is no pseudo-index names.
    fn slot_number(&self, index: c_int) -> usize;

    /// Pushes a value. The memory limit does not refuse that, since C code expects no error.
    fn put(&mut self, value: impl Into<Value>) -> Result<()>;

    /// Pushes a value, and gives the code of its type.
    fn put_typed(&mut self, value: Value) -> Result<c_int>;

    /// Removes the last `count` slots.
    fn discard(&mut self, count: usize);

    /// Runs `operation`, and once more after a full collection if memory is short.
    fn retrying<T>(&mut self, operation: impl FnMut(&mut Vm) -> Result<T>) -> Result<T>;

    /// Pushes the object that `make` makes, and then lets the collector work. [SAFE POINT]
    fn put_new<T: Into<Value> + Copy>(
        &mut self,
        make: impl FnMut(&mut Vm) -> Result<T>,
    ) -> Result<T>;

    /// Pushes a new string. [SAFE POINT]
    fn put_text(&mut self, text: &[u8]) -> Result<Str>;

    /// The result of an operation, for which this may call a metamethod. [SAFE POINT]
    fn resolve(&mut self, lookup: Lookup<Value>) -> Result<Value>;

    /// Makes a call that is not protected, and gives its first result. [SAFE POINT]
    fn call_handler(&mut self, call: MetaCall) -> Result<Value>;

    /// As [`Slots::call_handler`], for a function and its arguments. [SAFE POINT]
    fn call_values(&mut self, values: &[Value]) -> Result<Value>;
}

impl Slots for Vm {
    #[inline(always)]
    fn get(&self, index: c_int) -> Option<Value> {
        self.current_thread().signed_slot(index).or_else(|| match index {
            REGISTRY_INDEX => Some(self.registry().into()),
            ..REGISTRY_INDEX => self.running_upvalue(zero_based(REGISTRY_INDEX - index)),
            _ => None,
        })
    }

    #[inline(always)]
    fn at(&self, index: c_int) -> Value {
        self.get(index).unwrap_or(Value::NIL)
    }

    #[inline(always)]
    fn table_at(&self, index: c_int) -> Result<Table> {
        self.at(index).as_table().ok_or_else(|| Error::message("table expected"))
    }

    #[inline(always)]
    fn set(&mut self, index: c_int, value: Value) {
        if index < REGISTRY_INDEX {
            self.as_call().set_upvalue(zero_based(REGISTRY_INDEX - index), value);
        } else {
            self.current_thread().set_signed_slot(index, value);
        }
    }

    #[inline(always)]
    fn slot_number(&self, index: c_int) -> usize {
        if index < 0 {
            (self.top() + 1).saturating_add_signed(index as isize)
        } else {
            index as usize
        }
    }

    #[inline(always)]
    fn put(&mut self, value: impl Into<Value>) -> Result<()> {
        #[cold]
        fn grow_and_push(vm: &mut Vm, value: Value) -> Result<()> {
            vm.ignoring_memory_limit(|vm| vm.push(value))
        }
        let value = value.into();
        if self.current_thread().try_push(value) { Ok(()) } else { grow_and_push(self, value) }
    }

    #[inline(always)]
    fn put_typed(&mut self, value: Value) -> Result<c_int> {
        self.put(value).map(|()| value.type_code())
    }

    #[inline(always)]
    fn discard(&mut self, count: usize) {
        self.truncate(self.top().saturating_sub(count));
    }

    #[inline(always)]
    fn retrying<T>(&mut self, mut operation: impl FnMut(&mut Vm) -> Result<T>) -> Result<T> {
        #[cold]
        fn retry<T>(
            vm: &mut Vm,
            error: Error,
            mut operation: impl FnMut(&mut Vm) -> Result<T>,
        ) -> Result<T> {
            if !error.is_memory() {
                return Err(error);
            }
            vm.collect_without_finalizers()?;
            operation(vm)
        }
        operation(self).or_else(|error| retry(self, error, operation))
    }

    #[inline(always)]
    fn put_new<T: Into<Value> + Copy>(
        &mut self,
        make: impl FnMut(&mut Vm) -> Result<T>,
    ) -> Result<T> {
        let object = self.retrying(make)?;
        self.put(object)?;
        self.safe_point().map(|()| object)
    }

    #[inline(always)]
    fn put_text(&mut self, text: &[u8]) -> Result<Str> {
        self.put_new(move |vm| vm.string(text))
    }

    #[inline(always)]
    fn resolve(&mut self, lookup: Lookup<Value>) -> Result<Value> {
        match lookup {
            Lookup::Ready(value) => Ok(value),
            Lookup::Deferred(call) => self.call_handler(call),
        }
    }

    #[inline(never)]
    fn call_handler(&mut self, call: MetaCall) -> Result<Value> {
        self.call_values(call.values())
    }

    fn call_values(&mut self, values: &[Value]) -> Result<Value> {
        let (top, thread) = (self.top(), self.current_thread());
        values.iter().try_for_each(|&value| self.put(value))?;
        let errors = State::of(self, thread).unprotected();
        self.call_from_c(values.len() - 1, errors)?;
        let result = self.slot(top + 1);
        self.truncate(top);
        Ok(result)
    }
}
