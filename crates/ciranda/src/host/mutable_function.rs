//! Host functions that are `FnMut`, and so refuse to be entered while they run.

use std::cell::RefCell;
use std::rc::Rc;

use crate::host::argument::{Exit, Signature};
use crate::state::EntryId;
use crate::values::convert::Token;
use crate::{Cx, Error, Function, HostFn, HostFnMut, LocalLua, Result};

pub(crate) type Erased<'a> = Box<dyn FnMut(&mut Cx) -> Result<Exit> + 'a>;

pub(crate) fn erase<'a, P>(mut function: impl HostFnMut<P> + 'a) -> Erased<'a> {
    Box::new(move |cx| function.invoke(cx, Token))
}

pub(crate) struct MutableFunction {
    pub name: Box<str>,
    /// `None` once its scope has ended.
    pub closure: RefCell<Option<Erased<'static>>>,
    /// The only OS thread that may call it, if a scope made it.
    pub lender: Option<EntryId>,
}

#[diagnostic::do_not_recommend]
impl HostFn<MutableFunction> for Rc<MutableFunction> {
    fn invoke(&self, cx: &mut Cx, _: Token) -> Result<Exit> {
        let refusal = |problem| Error::runtime(format!("function '{}' {problem}", self.name));
        let mut closure =
            self.closure.try_borrow_mut().map_err(|_| refusal("is already running"))?;
        let closure =
            closure.as_mut().ok_or_else(|| refusal("was lent for a scope that has ended"))?;
        if self.lender.is_some_and(|lender| lender != cx.state().entry_id.get()) {
            return Err(refusal("is lent by another thread"));
        }
        closure(cx)
    }

    fn signature(_: &Cx, _: &mut Signature) {}
}

impl Cx {
    /// The caller has checked that `function` may go wherever the VM goes.
    fn host_function_mut<P, F>(&mut self, name: &str, function: F) -> Result<Function>
    where
        F: HostFnMut<P> + 'static,
    {
        let closure = Some(erase(function)).into();
        let function = Rc::new(MutableFunction { name: name.into(), closure, lender: None });
        self.described_host_function(name, function, F::signature())
    }

    /// As [`Cx::function`], for a closure that changes what it has captured. Calling it while it
    /// is running is an error.
    ///
    /// ```
    /// # use ciranda::{Cx, Lua};
    /// let (mut lua, mut last) = (Lua::new()?, 0);
    /// let next_id = lua.function_mut("next_id", move |_: &mut Cx| {
    ///     last += 1;
    ///     Ok(last)
    /// })?;
    /// lua.set("next_id", next_id)?;
    /// assert_eq!(lua.eval::<(i64, i64)>("next_id(), next_id()")?, (1, 2));
    /// # Ok::<(), ciranda::Error>(())
    /// ```
    pub fn function_mut<P>(
        &mut self,
        name: &str,
        function: impl HostFnMut<P> + Send + 'static,
    ) -> Result<Function> {
        self.host_function_mut(name, function)
    }
}

impl LocalLua {
    /// As [`Cx::function_mut`], for any closure.
    pub fn function_mut<P>(
        &mut self,
        name: &str,
        function: impl HostFnMut<P> + 'static,
    ) -> Result<Function> {
        self.host_function_mut(name, function)
    }
}
