//! Members of a userdata that its `__index` can give without being called.
//!
//! See [`crate::Native::with_read_field`].

use crate::native::ReadField;
use crate::{Str, Userdata, Value, Vm};

/// How to get a member.
#[derive(Clone, Copy)]
pub(crate) enum Member {
    Method(Value),
    Field(ReadField, Userdata),
}

impl Vm {
    /// The member `name` of the userdata whose `__index` is `handler`, if that need not be called.
    #[inline(always)]
    pub(crate) fn member(&self, handler: Value, name: Str) -> Option<Member> {
        let closure = handler.as_native_closure()?;
        let read = closure.native.read_field?;
        let member = closure.upvalue(0)?.get().as_table()?.get_field(&self.heap, name);
        match member.as_userdata() {
            Some(field) => Some(Member::Field(read, field)),
            None => member.as_function().map(|_| Member::Method(member)),
        }
    }

    /// Gets a member of `object`. It costs what the call would, and leaves the end of a slice to that.
    #[inline(always)]
    pub(crate) fn read_member(&mut self, member: Member, object: Userdata) -> Option<Value> {
        if self.fuel <= 0 {
            return None;
        }
        let value = match member {
            Member::Method(method) => method,
            Member::Field(read, field) => read(self, field, object)?,
        };
        self.fuel -= 1;
        Some(value)
    }
}
