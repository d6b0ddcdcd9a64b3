//! Userdata: Rust values that Lua owns, and the borrowing of them.
//!
//! 1. A host function's borrow is counted in the userdata, since it lasts while Lua code runs.
//! 2. A borrow through a handle is not counted: it keeps the `Cx` borrowed, so nothing else runs.
//! 3. While one OS thread has a userdata borrowed, the others are refused. So `T` need not be `Sync`.

#![allow(unsafe_code)]

use std::cell::{Cell, UnsafeCell};
use std::ptr::NonNull;

use ciranda_vm::{self as vm, Value as Raw};

use crate::state::EntryId;
use crate::values::convert::multi::Slots;
use crate::values::convert::{Token, from_lua, into_lua};
use crate::values::root::{Root, handle};
use crate::{Cx, Error, ErrorKind, FromLua, IntoLua, Result};

/// The count of a userdata that is borrowed exclusively.
const EXCLUSIVE: u32 = u32::MAX;

/// The contents of a userdata of a class.
struct Stored<T> {
    borrows: Cell<u32>,
    borrower: Cell<EntryId>,
    value: UnsafeCell<T>,
}

impl<T: 'static> Stored<T> {
    /// Finds the contents of `raw`, and checks that they can be borrowed.
    #[inline]
    fn find(cx: &Cx, raw: Raw, exclusive: bool) -> Result<NonNull<Self>> {
        let userdata = raw.as_userdata();
        let stored = userdata.as_ref().and_then(vm::Userdata::get::<Self>);
        match stored {
            Some(stored) if stored.borrows.get() == 0 => Ok(stored.into()),
            Some(stored) => stored.check_sharing(cx, exclusive).map(|()| stored.into()),
            None => Err(Self::mismatch(cx, raw)),
        }
    }

    fn check_sharing(&self, cx: &Cx, exclusive: bool) -> Result<()> {
        let problem = if self.borrower.get() != cx.state().entry_id.get() {
            "is in use on another thread"
        } else if exclusive || self.borrows.get() >= EXCLUSIVE - 1 {
            "is already borrowed"
        } else {
            return Ok(());
        };
        Err(Error::conversion(format!("{} {problem}", cx.class_name::<T>())))
    }

    #[cold]
    fn mismatch(cx: &Cx, raw: Raw) -> Error {
        cx.mismatch(&cx.class_name::<T>(), raw)
    }
}

/// A host function's borrow of one of its arguments.
pub struct Borrow<T, const MUTABLE: bool>(NonNull<Stored<T>>);

impl<T: 'static, const MUTABLE: bool> Borrow<T, MUTABLE> {
    /// Borrows the next argument. The borrow must end before the host function returns.
    #[inline]
    pub(crate) fn of_argument(cx: &Cx, slots: Slots) -> Result<Self> {
        let borrow = Self(Stored::find(cx, slots.first(cx), MUTABLE)?);
        let stored = borrow.stored();
        stored.borrows.set(if MUTABLE { EXCLUSIVE } else { stored.borrows.get() + 1 });
        stored.borrower.set(cx.state().entry_id.get());
        Ok(borrow)
    }

    #[inline]
    pub(crate) fn get(&self) -> &T {
        // SAFETY: the count keeps out exclusive borrows other than this one (rule 1).
        unsafe { &*self.stored().value.get() }
    }
}

impl<T> Borrow<T, true> {
    #[inline]
    pub(crate) fn get_mut(&mut self) -> &mut T {
        // SAFETY: the count keeps out every other borrow (rule 1).
        unsafe { &mut *self.stored().value.get() }
    }
}

impl<T, const MUTABLE: bool> Borrow<T, MUTABLE> {
    #[inline]
    fn stored(&self) -> &Stored<T> {
        // SAFETY: the argument's slot roots the userdata for the whole call, and the heap never moves.
        unsafe { self.0.as_ref() }
    }
}

impl<T, const MUTABLE: bool> Drop for Borrow<T, MUTABLE> {
    #[inline]
    fn drop(&mut self) {
        let borrows = &self.stored().borrows;
        borrows.set(if MUTABLE { 0 } else { borrows.get() - 1 });
    }
}

/// A handle to a Rust value that Lua owns. See [`Cx::class`].
#[derive(Clone, Debug)]
pub struct UserData(Root);

handle!(UserData, vm::Userdata, as_userdata, "userdata");

impl UserData {
    /// Borrows the value. An error if it is not a `T`, or a running host function has it mutably.
    pub fn borrow<'a, T: 'static>(&self, cx: &'a Cx) -> Result<&'a T> {
        let stored = Stored::find(cx, self.0.get(cx)?, false)?;
        // SAFETY: no exclusive borrow exists, and while `cx` is borrowed none can start, nothing is
        // collected, and the lock is held (rule 2).
        Ok(unsafe { &*stored.as_ref().value.get() })
    }

    /// Borrows the value mutably. An error if it is not a `T`, or a running host function has it.
    pub fn borrow_mut<'a, T: 'static>(&self, cx: &'a mut Cx) -> Result<&'a mut T> {
        let stored = Stored::find(cx, self.0.get(cx)?, true)?;
        // SAFETY: no other borrow exists, and while `cx` is borrowed none can start, nothing is
        // collected, and the lock is held (rule 2).
        Ok(unsafe { &mut *stored.as_ref().value.get() })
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
    let stored = Stored::<T>::find(cx, raw, false)?;
    // SAFETY: no exclusive borrow exists, and `clone` has no `Cx` with which to start one.
    Ok(Instance(unsafe { &*stored.as_ref().value.get() }.clone()))
});

impl Cx {
    /// Moves a value of a registered [class](Cx::class) into Lua.
    pub fn userdata<T: 'static>(&mut self, value: T) -> Result<UserData> {
        let userdata = self.instantiate(value)?;
        Ok(UserData::rooted(self, userdata))
    }

    /// An error unless `raw` is a userdata of `T`'s class.
    pub(crate) fn expect_instance<T: 'static>(&self, raw: Raw) -> Result<()> {
        let is_instance = raw.as_userdata().is_some_and(|data| data.get::<Stored<T>>().is_some());
        if is_instance { Ok(()) } else { Err(Stored::<T>::mismatch(self, raw)) }
    }

    /// Registering the class proved that a `T` may go wherever the VM goes.
    fn instantiate<T: 'static>(&mut self, value: T) -> Result<vm::Userdata> {
        let class = self.class_info::<T>()?;
        let external_bytes = class.external_bytes.map(|measure| measure(&value));
        let stored =
            Stored { borrows: Cell::new(0), borrower: Cell::default(), value: value.into() };
        let userdata = self.new_userdata(stored, class.slots)?;
        let metatable = self.vm().anchored(class.metatable).as_table();
        if let Some(bytes) = external_bytes {
            self.scoped(|cx| {
                cx.push(userdata)?;
                cx.attempt(|vm| vm.set_external_bytes(userdata, bytes))
            })?;
        }
        self.vm().set_metatable(userdata.into(), metatable);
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
