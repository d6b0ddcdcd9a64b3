//! The contents of a class's userdata, and the borrowing of them.
//!
//! 1. A host function's borrow is counted in the userdata, since it lasts while Lua code runs.
//! 2. A borrow through a handle is not counted: it keeps the `Cx` borrowed, so nothing else runs.
//! 3. While one OS thread has a userdata borrowed, the others are refused. So `T` need not be `Sync`.
//! 4. A value that a scope lends is refused to every other OS thread, so no borrow outlasts the scope.

#![allow(unsafe_code)]

use std::cell::{Cell, UnsafeCell};
use std::ptr::NonNull;

use ciranda_vm::{self as vm, HeldAnchors, Value as Raw, Vm};

use crate::state::{EntryId, State};
use crate::values::convert::multi::Slots;
use crate::{Cx, Error, Result, Trace, Tracer, panics};

/// The count of a userdata that is borrowed exclusively.
const EXCLUSIVE: u32 = u32::MAX;

pub(crate) struct Stored<T> {
    borrows: Cell<u32>,
    borrower: Cell<EntryId>,
    contents: UnsafeCell<Contents<T>>,
}

enum Contents<T> {
    Owned(T),
    Lent { value: NonNull<T>, is_mutable: bool, lender: EntryId },
    Taken,
    Returned,
}

impl<T: 'static> Stored<T> {
    pub(crate) fn owning(value: T) -> Self {
        Self::new(Contents::Owned(value))
    }

    /// # Safety
    /// Until [`Stored::end_loan`], `value` must be valid for reads, and if `is_mutable` for writes,
    /// with no other access that conflicts.
    pub(crate) unsafe fn lending(cx: &Cx, value: NonNull<T>, is_mutable: bool) -> Self {
        Self::new(Contents::Lent { value, is_mutable, lender: cx.state().entry_id.get() })
    }

    fn new(contents: Contents<T>) -> Self {
        Self { borrows: Cell::new(0), borrower: Cell::default(), contents: contents.into() }
    }

    /// The contents of `raw`, which must stay rooted while they are used.
    #[inline(always)]
    pub(crate) fn of(cx: &Cx, raw: Raw) -> Result<&Self> {
        let stored = raw.as_userdata().as_ref().and_then(vm::Userdata::get).map(NonNull::from);
        // SAFETY: the heap does not move, and nothing is collected while `cx` is borrowed.
        stored.map(|stored| unsafe { stored.as_ref() }).ok_or_else(|| Self::mismatch(cx, raw))
    }

    /// Checks that the value can be borrowed, and returns where it is.
    #[inline(always)]
    fn locate(&self, cx: &Cx, exclusive: bool) -> Result<NonNull<T>> {
        if self.borrows.get() != 0 {
            self.check_sharing(cx, exclusive)?;
        }
        // SAFETY: the count shows that no borrow conflicts with one of this kind (rules 1 and 2).
        unsafe {
            match exclusive {
                true if let Contents::Owned(value) = &mut *self.contents.get() => Ok(value.into()),
                false if let Contents::Owned(value) = &*self.contents.get() => Ok(value.into()),
                _ => (*self.contents.get()).locate_lent(cx, exclusive),
            }
        }
    }

    #[inline(never)]
    fn check_sharing(&self, cx: &Cx, exclusive: bool) -> Result<()> {
        if self.borrower.get() != cx.state().entry_id.get() {
            Err(refusal::<T>(cx, "is in use on another thread"))
        } else if exclusive || self.borrows.get() >= EXCLUSIVE - 1 {
            Err(refusal::<T>(cx, "is already borrowed"))
        } else {
            Ok(())
        }
    }

    #[cold]
    fn mismatch(cx: &Cx, raw: Raw) -> Error {
        cx.mismatch(&cx.class_name::<T>(), raw)
    }

    /// Borrows the value of a userdata for as long as `cx` is borrowed.
    #[inline(always)]
    pub(crate) fn borrow(cx: &Cx, raw: Raw) -> Result<&T> {
        // SAFETY: no exclusive borrow exists, and while `cx` is borrowed none can start, nothing is
        // collected, no scope ends, and the lock is held (rule 2).
        Ok(unsafe { Self::of(cx, raw)?.locate(cx, false)?.as_ref() })
    }

    /// As [`Stored::borrow`], exclusively.
    pub(crate) fn borrow_mut(cx: &mut Cx, raw: Raw) -> Result<&mut T> {
        // SAFETY: as in `borrow`, and no borrow of any kind exists.
        Ok(unsafe { Self::of(cx, raw)?.locate(cx, true)?.as_mut() })
    }

    /// The value of `userdata`, if that owns it and no host function has it borrowed.
    #[inline(always)]
    pub(crate) fn unborrowed(_: &Vm, userdata: vm::Userdata) -> Option<&T> {
        let stored = userdata.get::<Self>().filter(|stored| stored.borrows.get() == 0)?;
        // SAFETY: as in `borrow`, since using any `Cx` would need the VM.
        match unsafe { &*stored.contents.get() } {
            Contents::Owned(value) => Some(value),
            _ => None,
        }
    }

    /// Moves the value out.
    pub(crate) fn take(cx: &mut Cx, raw: Raw) -> Result<T> {
        let stored = Self::of(cx, raw)?;
        stored.locate(cx, true)?;
        // SAFETY: `locate` has found no borrow, and the caller's `&mut Cx` rules out the uncounted ones.
        let contents = unsafe { &mut *stored.contents.get() };
        match std::mem::replace(contents, Contents::Taken) {
            Contents::Owned(value) => Ok(value),
            lent => {
                *contents = lent;
                Err(refusal::<T>(cx, "is only lent"))
            }
        }
    }

    /// Cuts a userdata off from the value that was lent to it, on the thread that lent it.
    pub(crate) fn end_loan(cx: &mut Cx, raw: Raw) {
        if let Ok(stored) = Self::of(cx, raw) {
            debug_assert_eq!(stored.borrows.get(), 0);
            // SAFETY: a borrow of a lent value does not point into the contents.
            unsafe { *stored.contents.get() = Contents::Returned };
        }
    }
}

impl<T: Trace + 'static> Stored<T> {
    /// Shows the collector the handles of an object. Those of one that is borrowed stay roots.
    pub(crate) fn find_anchors(userdata: vm::Userdata, held: &mut HeldAnchors) {
        let stored = userdata.get::<Self>().filter(|stored| stored.borrows.get() == 0);
        // SAFETY: there is no counted borrow, and the collector never runs during another (rule 2).
        if let Some(Contents::Owned(value)) = stored.map(|it| unsafe { &mut *it.contents.get() }) {
            panics::contain(|| value.trace(&mut Tracer(held)));
        }
    }
}

impl<T: 'static> Contents<T> {
    #[inline(never)]
    fn locate_lent(&self, cx: &Cx, exclusive: bool) -> Result<NonNull<T>> {
        let problem = match *self {
            Self::Lent { lender, .. } if lender != cx.state().entry_id.get() => {
                "is lent by another thread"
            }
            Self::Lent { is_mutable: false, .. } if exclusive => "is lent only for reading",
            Self::Lent { value, .. } => return Ok(value),
            Self::Returned => "was lent for a scope that has ended",
            Self::Owned(_) | Self::Taken => "has been taken",
        };
        Err(refusal::<T>(cx, problem))
    }
}

#[cold]
fn refusal<T: 'static>(cx: &Cx, problem: &str) -> Error {
    Error::conversion(format!("{} {problem}", cx.class_name::<T>()))
}

/// A host function's borrow of one of its arguments.
pub struct Borrow<T, const MUTABLE: bool> {
    count: NonNull<Cell<u32>>,
    value: NonNull<T>,
}

impl<T: 'static, const MUTABLE: bool> Borrow<T, MUTABLE> {
    /// Borrows the next argument. The borrow must end before the host function returns.
    #[inline(always)]
    pub(crate) fn of_argument(cx: &Cx, slots: Slots) -> Result<Self> {
        let stored = Stored::<T>::of(cx, slots.first(cx))?;
        Ok(Self::counted(stored, stored.locate(cx, MUTABLE)?, cx.state()))
    }

    /// The same for an argument that owns its value and is not borrowed, where there is no `Cx`.
    #[inline(always)]
    pub(crate) fn of_unborrowed(state: &State, argument: Raw) -> Option<Self> {
        let userdata = argument.as_userdata()?;
        let stored = userdata.get::<Stored<T>>().filter(|stored| stored.borrows.get() == 0)?;
        // SAFETY: there is no counted borrow, and no Lua code runs during another (rule 2).
        let contents = unsafe { &mut *stored.contents.get() };
        let Contents::Owned(value) = contents else { return None };
        // A second shared borrow must not be cut off by a pointer that could write.
        let value = if MUTABLE { value.into() } else { (&*value).into() };
        Some(Self::counted(stored, value, state))
    }

    #[inline(always)]
    fn counted(stored: &Stored<T>, value: NonNull<T>, state: &State) -> Self {
        stored.borrows.set(if MUTABLE { EXCLUSIVE } else { stored.borrows.get() + 1 });
        stored.borrower.set(state.entry_id.get());
        Self { count: NonNull::from(&stored.borrows), value }
    }

    #[inline]
    pub(crate) fn get(&self) -> &T {
        // SAFETY: the count keeps out exclusive borrows other than this one (rule 1).
        unsafe { self.value.as_ref() }
    }
}

impl<T> Borrow<T, true> {
    #[inline]
    pub(crate) fn get_mut(&mut self) -> &mut T {
        // SAFETY: the count keeps out every other borrow (rule 1).
        unsafe { self.value.as_mut() }
    }
}

impl<T, const MUTABLE: bool> Drop for Borrow<T, MUTABLE> {
    #[inline]
    fn drop(&mut self) {
        // SAFETY: the argument's slot roots the userdata for the whole call, and the heap never moves.
        let count = unsafe { self.count.as_ref() };
        count.set(if MUTABLE { 0 } else { count.get() - 1 });
    }
}
