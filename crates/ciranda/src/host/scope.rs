//! Scopes: userdata and functions that borrow from the host's stack.
//!
//! 1. A scope ends every loan before it returns, even by a panic. Lua keeps only an empty shell.
//! 2. Only the OS thread that made the scope can use a loan. Any use is then deeper in its stack
//!    than the scope, and is over when the scope ends. So nothing needs to be `Send`.

#![allow(unsafe_code)]

use std::cell::RefCell;
use std::fmt;
use std::marker::PhantomData;
use std::ptr::NonNull;
use std::rc::Rc;

use crate::host::mutable_function::{Erased, MutableFunction, erase};
use crate::values::root::foreign;
use crate::values::stored::Stored;
use crate::{Cx, Function, HostFnMut, Result, UserData, panics};

type EndLoan = Box<dyn FnOnce(&mut Cx)>;

/// Lends values that live for `'env` to scripts. Made by [`Cx::scope`].
pub struct Scope<'env> {
    /// The address of its state.
    state: usize,
    loans: RefCell<Vec<EndLoan>>,
    _invariant: PhantomData<&'env mut &'env ()>,
}

impl<'env> Scope<'env> {
    /// Makes a userdata of `T`'s [class](Cx::class), which scripts can only read.
    pub fn userdata<T: 'static>(&self, cx: &mut Cx, value: &'env T) -> Result<UserData> {
        // SAFETY: the value is borrowed for `'env`, and the loan ends before that does (rule 1).
        self.lend(cx, unsafe { Stored::lending(cx, value.into(), false) })
    }

    /// Makes a userdata of `T`'s [class](Cx::class), which scripts can change.
    pub fn userdata_mut<T: 'static>(&self, cx: &mut Cx, value: &'env mut T) -> Result<UserData> {
        // SAFETY: as in `userdata`, and the borrow is exclusive.
        self.lend(cx, unsafe { Stored::lending(cx, NonNull::from(value), true) })
    }

    /// As [`Cx::function_mut`], for a closure that borrows. It is dropped when the scope ends.
    pub fn function<P, F>(&self, cx: &mut Cx, name: &str, function: F) -> Result<Function>
    where
        F: HostFnMut<P> + 'env,
    {
        self.check_state(cx)?;
        // SAFETY: only the lifetime changes, and the closure is dropped before that ends (rule 1).
        let closure =
            unsafe { std::mem::transmute::<Erased<'env>, Erased<'static>>(erase(function)) };
        let (closure, lender) = (Some(closure).into(), Some(cx.state().entry_id.get()));
        let function = Rc::new(MutableFunction { name: name.into(), closure, lender });
        let lent = function.clone();
        self.loans.borrow_mut().push(Box::new(move |_| drop(lent.closure.take())));
        cx.described_host_function(name, function, F::signature())
    }

    fn lend<T: 'static>(&self, cx: &mut Cx, stored: Stored<T>) -> Result<UserData> {
        self.check_state(cx)?;
        let userdata = cx.new_object(stored, None)?;
        let anchor = cx.vm().anchor(userdata.into());
        self.loans.borrow_mut().push(Box::new(move |cx| {
            Stored::<T>::end_loan(cx, cx.vm_ref().anchored(anchor));
            cx.vm().release(anchor);
        }));
        Ok(UserData::rooted(cx, userdata))
    }

    fn check_state(&self, cx: &Cx) -> Result<()> {
        if cx.state().address() == self.state { Ok(()) } else { Err(foreign()) }
    }
}

impl fmt::Debug for Scope<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Scope").finish_non_exhaustive()
    }
}

impl Cx {
    /// Runs `body`, which can lend the host's own values to scripts as userdata and functions.
    /// A script that keeps one gets an error if it uses it afterwards.
    ///
    /// ```
    /// # use ciranda::{Cx, Function, Lua};
    /// struct Player { health: i64 }
    ///
    /// let mut lua = Lua::new()?;
    /// lua.class::<Player>("Player").field_mut("health", |p| p.health, |p, n| p.health = n).finish()?;
    /// let heal: Function = lua.eval("function(player, say) player.health = 100; say 'thanks' end")?;
    ///
    /// let (mut player, mut said) = (Player { health: 1 }, String::new());
    /// lua.scope(|cx, scope| {
    ///     let player = scope.userdata_mut(cx, &mut player)?;
    ///     let say = scope.function(cx, "say", |_: &mut Cx, text: &str| Ok(said.push_str(text)))?;
    ///     heal.call::<()>(cx, (player, say))
    /// })?;
    /// assert_eq!((player.health, &*said), (100, "thanks"));
    /// # Ok::<(), ciranda::Error>(())
    /// ```
    pub fn scope<'env, R>(
        &mut self,
        body: impl FnOnce(&mut Cx, &Scope<'env>) -> Result<R>,
    ) -> Result<R> {
        struct Open<'a, 'env>(&'a mut Cx, Scope<'env>);
        impl Drop for Open<'_, '_> {
            fn drop(&mut self) {
                for end_loan in self.1.loans.take() {
                    // A closure whose drop panics must not leave the other loans open.
                    panics::contain(|| end_loan(self.0));
                }
                panics::resume();
            }
        }
        let state = self.state().address();
        let open = Open(self, Scope { state, loans: RefCell::default(), _invariant: PhantomData });
        body(open.0, &open.1)
    }
}
