//! What makes a call of a host's function cheap.

use crate::{Call, Str, Table, Userdata, Value, Vm};

impl Call {
    /// The function's first upvalue.
    ///
    /// # Safety
    /// The function must be a closure, and that value a userdata.
    #[inline(always)]
    pub unsafe fn first_upvalue_unchecked(&self) -> Userdata {
        debug_assert!(self.upvalue(0).as_userdata().is_some());
        // SAFETY: passed on from the caller.
        unsafe {
            let closure = self.top_frame().native_closure().unwrap_unchecked();
            closure.upvalue(0).unwrap_unchecked().get().as_userdata().unwrap_unchecked()
        }
    }
}

impl Vm {
    /// `rawget(table, name)`.
    #[inline(always)]
    pub fn raw_get_str(&self, table: Table, name: Str) -> Value {
        if name.is_short() {
            table.get_field(&self.heap, name)
        } else {
            self.raw_get(table, name.into())
        }
    }
}
