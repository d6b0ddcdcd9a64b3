//! Userdata: Rust values that Lua owns.

use ciranda_vm::{self as vm, Lookup, Value as Raw};

use crate::values::convert::{Token, from_lua, into_lua};
use crate::values::root::{Root, handle};
use crate::values::stored::Stored;
use crate::{Cx, Error, ErrorKind, FromLua, FromLuaMulti, Function, IntoLua, IntoLuaMulti, Result};

/// A handle to a Rust value that Lua owns. See [`Cx::class`].
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct UserData(Root);

handle!(UserData, vm::Userdata, as_userdata, "userdata");

impl UserData {
    /// Whether it is of `T`'s class, even if its value has been taken.
    pub fn is<T: 'static>(&self, cx: &Cx) -> bool {
        self.0.get(cx).is_ok_and(|raw| is_instance::<T>(raw))
    }

    /// Borrows the value. An error if it is not a `T`, or a running host function has it mutably.
    pub fn borrow<'a, T: 'static>(&self, cx: &'a Cx) -> Result<&'a T> {
        Stored::borrow(cx, self.0.get(cx)?)
    }

    /// Borrows the value mutably. An error if it is not a `T`, or a running host function has it.
    pub fn borrow_mut<'a, T: 'static>(&self, cx: &'a mut Cx) -> Result<&'a mut T> {
        Stored::borrow_mut(cx, self.0.get(cx)?)
    }

    /// Moves the value out. Any later use of the userdata is an error.
    pub fn take<T: 'static>(&self, cx: &mut Cx) -> Result<T> {
        let (userdata, value) = (self.raw(cx)?, Stored::take(cx, self.0.get(cx)?)?);
        let refunded = cx.vm().set_external_bytes(userdata, 0);
        cx.check(refunded).map(|()| value)
    }

    /// `object[key]`, as a script would read it.
    pub fn get<V: FromLua>(&self, cx: &mut Cx, key: impl IntoLua) -> Result<V> {
        let value = cx.with_pair(self, key, |cx, object, key| {
            let lookup = cx.attempt(|vm| vm.index(object, key))?;
            cx.resolve(lookup)
        })?;
        V::from_raw(value, cx, Token)
    }

    /// `object[key] = value`, as a script would assign it.
    pub fn set(&self, cx: &mut Cx, key: impl IntoLua, value: impl IntoLua) -> Result<()> {
        let object = self.0.get(cx)?;
        cx.with_pair(key, value, |cx, key, value| {
            match cx.attempt(|vm| vm.set_index(object, key, value))? {
                Lookup::Ready(()) => Ok(()),
                Lookup::Deferred(call) => cx.resolve(Lookup::Deferred(call)).map(drop),
            }
        })
    }

    /// `object:name(args)`
    pub fn call_method<R: FromLuaMulti>(
        &self,
        cx: &mut Cx,
        name: &str,
        args: impl IntoLuaMulti,
    ) -> Result<R> {
        let method = self.get::<Function>(cx, name);
        method
            .map_err(|error| error.within(format_args!("method '{name}'")))?
            .call(cx, (self, args))
    }

    /// Reads a [traced slot](crate::Class::slots). They are numbered from 0.
    pub fn slot<V: FromLua>(&self, cx: &mut Cx, index: usize) -> Result<V> {
        V::from_raw(self.read_slot(cx, index)?, cx, Token)
    }

    /// Writes a [traced slot](crate::Class::slots).
    pub fn set_slot(&self, cx: &mut Cx, index: usize, value: impl IntoLua) -> Result<()> {
        self.read_slot(cx, index)?;
        let userdata = self.raw(cx)?;
        let value = value.into_raw(cx, Token)?;
        cx.vm().set_userdata_slot(userdata, index, value);
        Ok(())
    }

    fn read_slot(&self, cx: &Cx, index: usize) -> Result<Raw> {
        let missing = || Error::new(ErrorKind::Misuse, format!("userdata has no slot {index}"));
        self.raw(cx)?.slot(index).ok_or_else(missing)
    }

    /// Says how many bytes the value now owns outside Lua's heap. They count toward the memory
    /// limit and hasten collection.
    pub fn set_external_bytes(&self, cx: &mut Cx, bytes: usize) -> Result<()> {
        let userdata = self.raw(cx)?;
        cx.allocate(|vm| vm.set_external_bytes(userdata, bytes))
    }
}

/// A value of a [class](Cx::class) on its way into Lua as a new userdata, or a clone on its way out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Instance<T>(pub T);

into_lua!(<[T: 'static]> Instance<T>, |cx| cx.class_name::<T>(), |instance, cx| {
    cx.instantiate(instance.0).map(Raw::from)
});
from_lua!(<[T: Clone + 'static]> Instance<T>, |cx| cx.class_name::<T>(), |raw, cx| {
    Stored::<T>::borrow(cx, raw).cloned().map(Instance)
});

fn is_instance<T: 'static>(raw: Raw) -> bool {
    raw.as_userdata().is_some_and(|userdata| userdata.get::<Stored<T>>().is_some())
}

impl Cx {
    /// Moves a value of a registered [class](Cx::class) into Lua.
    pub fn userdata<T: 'static>(&mut self, value: T) -> Result<UserData> {
        let userdata = self.instantiate(value)?;
        Ok(UserData::rooted(self, userdata))
    }

    fn instantiate<T: 'static>(&mut self, value: T) -> Result<vm::Userdata> {
        let measure = self.class_info::<T>()?.external_bytes;
        let external_bytes = measure.map(|measure| measure(&value));
        self.new_object(Stored::owning(value), external_bytes)
    }

    /// Registering the class proved that a `T` may go wherever the VM goes. It is not yet rooted.
    pub(crate) fn new_object<T: 'static>(
        &mut self,
        stored: Stored<T>,
        external_bytes: Option<usize>,
    ) -> Result<vm::Userdata> {
        let class = self.class_info::<T>()?;
        let userdata = self.new_userdata(stored, class.slots)?;
        let metatable = self.vm().anchored(class.metatable).as_table();
        if let Some(bytes) = external_bytes {
            self.scoped(|cx| {
                cx.push(userdata)?;
                cx.attempt(|vm| vm.set_external_bytes(userdata, bytes))
            })?;
        }
        self.vm().set_metatable(userdata.into(), metatable);
        if let Some(find) = class.find_anchors {
            self.vm().trace_anchors(userdata, find);
        }
        Ok(userdata)
    }

    /// Allocates a userdata, which is not yet rooted.
    pub(crate) fn new_userdata<T: 'static>(
        &mut self,
        value: T,
        slots: usize,
    ) -> Result<vm::Userdata> {
        let mut value = Some(value);
        let mut take = || value.take().expect("only the attempt that succeeds takes it");
        self.allocate(|vm| vm.userdata_with(slots, &mut take))
    }
}
