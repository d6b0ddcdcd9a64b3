//! [`Cx`], the record of one entry into a VM, and what an entry lends.
//!
//! 1. A `&mut Cx` is the only way to the VM, and each OS thread can use only its innermost one.
//! 2. `Cx` is unsized, so safe code cannot swap two of them.
//! 3. A loan lives in the record of its [`Lent`] guard, and host functions can find it only while
//!    that guard is running Lua. Forgetting the guard therefore leaves nothing dangling.
//! 4. The `Cx` of a direct call makes the call's frame before it first reaches the VM. Its slice has
//!    a length of 1, which is in a register, so that other entries pay next to nothing to tell.

#![allow(unsafe_code)]

use std::any::{TypeId, type_name};
use std::cell::Cell;
use std::fmt;
use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};
use std::ptr::{self, NonNull};

use ciranda_vm::{DirectCall, Vm};

use crate::state::State;
use crate::{Error, Result};

thread_local! {
    /// The innermost record on this thread that holds a loan and is running Lua.
    static LENDER: Cell<*const CxInner> = const { Cell::new(ptr::null()) };
}

/// Access to a Lua VM. Every operation takes one.
///
/// [`Lua`](crate::Lua), [`LocalLua`](crate::LocalLua), [`Lent`] and [`Locked`](crate::Locked)
/// dereference to a `Cx`, and a host function gets one as its first argument.
///
/// ```
/// use ciranda::{Cx, Lua, Result};
///
/// fn double(cx: &mut Cx, name: &str) -> Result<()> {
///     let n: i64 = cx.get(name)?;
///     cx.set(name, 2 * n)
/// }
///
/// let mut lua = Lua::new()?;
/// lua.define("double", double)?;
/// assert_eq!(lua.eval::<i64>("x = 21; double('x'); return x")?, 42);
/// # Ok::<(), ciranda::Error>(())
/// ```
#[repr(C)]
pub struct Cx {
    record: CxInner,
    _unsized: [()],
}

/// The sized contents of a [`Cx`].
pub(crate) struct CxInner {
    vm: NonNull<Vm>,
    state: NonNull<State>,
    loan: Option<Loan>,
    /// Whether Lua code, or a library function, is below this entry on the native stack.
    nested: bool,
    /// The direct call whose frame has yet to be made (rule 4).
    frameless: Cell<Option<DirectCall>>,
}

struct Loan {
    value: NonNull<()>,
    of_type: TypeId,
    /// The record that holds the next loan outwards, or null.
    outer: *const CxInner,
}

impl CxInner {
    /// The record of an outermost entry.
    ///
    /// # Safety
    /// `state` must belong to `vm`. Whenever the record is used, both must be alive and the user
    /// must have the only access to the VM.
    pub(crate) unsafe fn outermost(vm: NonNull<Vm>, state: NonNull<State>) -> Self {
        Self { vm, state, loan: None, nested: false, frameless: None.into() }
    }

    #[inline(always)]
    fn nested(vm: &mut Vm, state: &State, frameless: Option<DirectCall>) -> Self {
        let (vm, state, frameless) = (vm.into(), state.into(), frameless.into());
        Self { vm, state, loan: None, nested: true, frameless }
    }

    #[inline]
    pub(crate) fn cx(&self) -> &Cx {
        // SAFETY: `Cx` is `repr(C)`, and is a record followed by a slice of no bytes.
        unsafe { &*(ptr::slice_from_raw_parts(self, 0) as *const Cx) }
    }

    #[inline]
    pub(crate) fn cx_mut(&mut self) -> &mut Cx {
        // SAFETY: as in `cx`.
        unsafe { &mut *(ptr::slice_from_raw_parts_mut(self, 0) as *mut Cx) }
    }
}

/// Makes a type whose field `record` is a [`CxInner`] dereference to [`Cx`].
macro_rules! deref_to_cx {
    ($owner:ty) => {
        impl Deref for $owner {
            type Target = Cx;

            #[inline]
            fn deref(&self) -> &Cx {
                self.record.cx()
            }
        }

        impl DerefMut for $owner {
            #[inline]
            fn deref_mut(&mut self) -> &mut Cx {
                self.record.cx_mut()
            }
        }

        impl fmt::Debug for $owner {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                self.record.cx().fmt(f)
            }
        }
    };
}
pub(crate) use deref_to_cx;

impl Cx {
    /// Runs `body` with a `Cx` for the native function that `vm` is running.
    #[inline(always)]
    pub(crate) fn nested<R>(vm: &mut Vm, state: &State, body: impl FnOnce(&mut Cx) -> R) -> R {
        body(CxInner::nested(vm, state, None).cx_mut())
    }

    /// Runs `body` with a `Cx` for `call`. Also returns whether that has made the call's frame.
    #[inline(always)]
    pub(crate) fn direct<R>(
        vm: &mut Vm,
        state: &State,
        call: DirectCall,
        body: impl FnOnce(&mut Cx) -> R,
    ) -> (R, bool) {
        let mut record = CxInner::nested(vm, state, Some(call));
        // SAFETY: as in `CxInner::cx`. A slice of `()` has no bytes, whatever its length.
        let result =
            body(unsafe { &mut *(ptr::slice_from_raw_parts_mut(&raw mut record, 1) as *mut Cx) });
        (result, record.frameless.get().is_none())
    }

    /// The way to the VM (rule 4).
    #[inline(always)]
    fn vm_pointer(&self) -> NonNull<Vm> {
        let mut vm = self.record.vm;
        if !self._unsized.is_empty()
            && let Some(call) = self.record.frameless.take()
        {
            // SAFETY: this is the first use of the VM through this entry, so nothing borrows it.
            call.open_frame(unsafe { vm.as_mut() });
        }
        vm
    }

    /// Another record of this entry.
    fn with_loan(&self, loan: Option<Loan>) -> CxInner {
        CxInner { vm: self.vm_pointer(), loan, frameless: None.into(), ..self.record }
    }

    #[inline]
    pub(crate) fn vm(&mut self) -> &mut Vm {
        self.parts().0
    }

    #[inline]
    pub(crate) fn vm_ref(&self) -> &Vm {
        // SAFETY: the VM outlives the record, and changing it takes `&mut self` (rule 1).
        unsafe { self.vm_pointer().as_ref() }
    }

    #[inline]
    pub(crate) fn state(&self) -> &State {
        // SAFETY: the VM owns a share of its state, and outlives the record.
        unsafe { self.record.state.as_ref() }
    }

    #[inline]
    pub(crate) fn parts(&mut self) -> (&mut Vm, &State) {
        // SAFETY: both outlive the record, they do not overlap, and access is exclusive (rule 1).
        unsafe { (self.vm_pointer().as_mut(), self.record.state.as_ref()) }
    }

    #[inline]
    pub(crate) fn is_nested(&self) -> bool {
        self.record.nested
    }

    /// Runs Lua code, whose host functions can then find this entry's loans.
    #[inline]
    pub(crate) fn with_loans<R>(&mut self, run: impl FnOnce(&mut Vm) -> R) -> R {
        struct Restore(*const CxInner);
        impl Drop for Restore {
            fn drop(&mut self) {
                LENDER.set(self.0);
            }
        }
        let (vm, record) = (self.vm_pointer(), &self.record);
        let _restore = record.loan.is_some().then(|| Restore(LENDER.replace(record)));
        // SAFETY: as in `parts`. The record itself is only read until `run` returns.
        run(unsafe { &mut *vm.as_ptr() })
    }

    fn innermost_lender(&self) -> *const CxInner {
        match &self.record {
            record @ CxInner { loan: Some(_), .. } => record,
            CxInner { nested: true, .. } => LENDER.get(),
            _ => ptr::null(),
        }
    }

    /// Lends `value` to the host functions that run through the returned guard.
    ///
    /// Lend several values of different types by calling `lend` on the guard.
    ///
    /// ```
    /// # use ciranda::{Cx, Lua};
    /// struct World { score: i64 }
    ///
    /// let mut lua = Lua::new()?;
    /// lua.define("score", |cx: &mut Cx, points: i64| {
    ///     cx.lent::<World>()?.score += points;
    ///     Ok(())
    /// })?;
    /// let mut world = World { score: 0 };
    /// lua.lend(&mut world).eval::<()>("score(10)")?;
    /// assert_eq!(world.score, 10);
    /// # Ok::<(), ciranda::Error>(())
    /// ```
    pub fn lend<'a, T: 'static>(&'a mut self, value: &'a mut T) -> Lent<'a> {
        let outer = self.innermost_lender();
        let loan = Loan { value: NonNull::from(value).cast(), of_type: TypeId::of::<T>(), outer };
        Lent { record: self.with_loan(Some(loan)), _borrows: PhantomData }
    }

    /// The innermost value of type `T` that this entry has lent. An error if there is none.
    pub fn lent<T: 'static>(&mut self) -> Result<&mut T> {
        let mut lender = self.innermost_lender();
        // SAFETY: each record in the chain is borrowed by a call or a guard that encloses `self`.
        while let Some(CxInner { vm, loan: Some(loan), .. }) = unsafe { lender.as_ref() } {
            // A host function of another VM may be using that VM's loans now.
            if *vm != self.record.vm {
                break;
            }
            if loan.of_type == TypeId::of::<T>() {
                // SAFETY: the guard holds the value's `&mut`. Only the innermost `Cx` of this VM
                // on this thread can reach it, and the result keeps that one borrowed.
                return Ok(unsafe { loan.value.cast().as_mut() });
            }
            lender = loan.outer;
        }
        Err(Error::runtime(format!("the host has not lent a {}", type_name::<T>())))
    }
}

#[doc(hidden)]
impl ciranda_vm::HasVm for Cx {
    #[inline]
    fn vm(&mut self) -> &mut Vm {
        self.parts().0
    }
}

impl fmt::Debug for Cx {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Cx").field("memory_used", &self.memory_used()).finish_non_exhaustive()
    }
}

/// A [`Cx`] whose host functions can borrow a value. Made by [`Cx::lend`].
#[must_use = "only calls made through this guard see the loan"]
pub struct Lent<'a> {
    record: CxInner,
    _borrows: PhantomData<&'a mut Cx>,
}

deref_to_cx!(Lent<'_>);

/// Lets code that has no `Cx` parameter, such as a future, reach a value further up the stack.
pub(crate) struct Ambient<T>(Cell<*mut T>);

impl<T> Ambient<T> {
    pub(crate) const fn new() -> Self {
        Self(Cell::new(ptr::null_mut()))
    }

    /// Makes `value` available to [`Ambient::take`] while `body` runs.
    pub(crate) fn offer<R>(&self, value: &mut T, body: impl FnOnce() -> R) -> R {
        self.replaced(value, |_| body())
    }

    /// Runs `body` with the value on offer, which nobody else can take meanwhile.
    pub(crate) fn take<R>(&self, body: impl FnOnce(Option<&mut T>) -> R) -> R {
        // SAFETY: a pointer is in the cell only while `offer` holds its `&mut`, and it is out of
        // the cell while this reference lives.
        self.replaced(ptr::null_mut(), |value| body(unsafe { value.as_mut() }))
    }

    fn replaced<R>(&self, with: *mut T, body: impl FnOnce(*mut T) -> R) -> R {
        struct Restore<'a, T>(&'a Cell<*mut T>, *mut T);
        impl<T> Drop for Restore<'_, T> {
            fn drop(&mut self) {
                self.0.set(self.1);
            }
        }
        let restore = Restore(&self.0, self.0.replace(with));
        body(restore.1)
    }
}

impl Cx {
    /// Offers this entry through `ambient`, together with `extra`, while `body` runs.
    pub(crate) fn offer<T, R>(
        &mut self,
        ambient: &Ambient<Offered<T>>,
        extra: T,
        body: impl FnOnce() -> R,
    ) -> R {
        debug_assert!(self.record.nested && self.record.loan.is_none());
        ambient.offer(&mut Offered { record: self.with_loan(None), extra }, body)
    }
}

/// An entry on offer in an [`Ambient`]. The `Cx` that it copies is borrowed meanwhile.
pub(crate) struct Offered<T> {
    record: CxInner,
    extra: T,
}

impl<T> Offered<T> {
    pub(crate) fn parts(&mut self) -> (&mut Cx, &T) {
        (self.record.cx_mut(), &self.extra)
    }
}
