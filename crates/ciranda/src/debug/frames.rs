//! The calls on a stack, and their variables.

use ciranda_vm::{Level, Thread, Value as Raw};

use super::{names, text};
use crate::values::convert::Token;
use crate::{Coroutine, Cx, Error, ErrorKind, Function, IntoLua, Result, Value};

/// One call that is in progress. Once it has ended, reading or changing it is an error.
///
/// A later call of the same function at the same depth counts as the same call.
///
/// ```
/// # use ciranda::{Cx, Lua};
/// let mut lua = Lua::new()?;
/// lua.define("heal", |cx: &mut Cx| {
///     let caller = cx.frames().remove(1);
///     assert_eq!(caller.locals(cx)?[0].name, "health");
///     caller.set_local(cx, 0, 100)
/// })?;
/// assert_eq!(lua.eval::<i64>("local health = 3; heal(); return health")?, 100);
/// # Ok::<(), ciranda::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct StackFrame {
    coroutine: Coroutine,
    depth: usize,
    function: Function,
}

/// A local variable or an upvalue.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Variable {
    /// Its name. The hidden variables of a `for` loop are called `(for state)`.
    pub name: String,
    /// What it held when it was read.
    pub value: Value,
}

impl StackFrame {
    fn of(cx: &mut Cx, level: Level) -> Self {
        let coroutine = Coroutine::rooted(cx, level.thread());
        Self { coroutine, depth: level.number(), function: Function::rooted(cx, level.function()) }
    }

    fn level(&self, cx: &Cx) -> Result<Level> {
        let (thread, function) = (self.coroutine.raw(cx)?, self.function.raw(cx)?);
        let level = thread.level_below(self.depth + 1);
        let level = level.filter(|it| it.number() == self.depth && it.function() == function);
        level.ok_or_else(|| Error::new(ErrorKind::Misuse, "this call has ended"))
    }

    /// Its thread, and its level there as the debug library counts.
    fn place(&self, cx: &Cx) -> Result<(Thread, usize)> {
        let thread = self.level(cx)?.thread();
        Ok((thread, thread.level_of(self.depth).expect("the call is in progress")))
    }

    /// The coroutine that it is in, which may be the root of a task or the host's own.
    pub fn coroutine(&self) -> &Coroutine {
        &self.coroutine
    }

    /// Within one coroutine, a call is deeper than those that wait for it.
    pub fn depth(&self) -> usize {
        self.depth
    }

    /// The function that was called.
    pub fn function(&self) -> &Function {
        &self.function
    }

    /// The line that it has reached, if it is Lua code that has not been stripped.
    pub fn line(&self, cx: &Cx) -> Result<Option<u32>> {
        Ok(self.level(cx)?.line())
    }

    /// A name for the function, such as `update`, `string.rep` or `main chunk`, if one can be found.
    pub fn name(&self, cx: &Cx) -> Result<Option<String>> {
        Ok(names::of_call(cx.vm_ref(), self.level(cx)?))
    }

    /// Whether it has taken the place of the function that its caller called.
    pub fn is_tail_call(&self, cx: &Cx) -> Result<bool> {
        Ok(self.level(cx)?.is_tail_call())
    }

    /// The call that waits for this one. After a coroutine's first, it is the one that resumed it.
    pub fn caller(&self, cx: &mut Cx) -> Result<Option<StackFrame>> {
        Ok(self.level(cx)?.caller().map(|level| Self::of(cx, level)))
    }

    /// The local variables that are in scope, in the order of their declarations. A later one hides
    /// an earlier one of the same name.
    pub fn locals(&self, cx: &mut Cx) -> Result<Vec<Variable>> {
        let place = self.place(cx)?;
        let locals: Vec<_> = (0..).map_while(|index| local(cx, place, index)).collect();
        Ok(locals.into_iter().map(|found| Variable::of(cx, found)).collect())
    }

    /// Changes the variable at `index` in [`StackFrame::locals`].
    pub fn set_local(&self, cx: &mut Cx, index: usize, value: impl IntoLua) -> Result<()> {
        let value = value.into_raw(cx, Token)?;
        let place @ (thread, level) = self.place(cx)?;
        let found = local(cx, place, index);
        let name = found.and_then(|_| cx.vm().set_local(thread, level, index as i64 + 1, value));
        name.map(drop).ok_or_else(|| missing("local variable", index))
    }

    /// The values of `...`.
    pub fn varargs(&self, cx: &mut Cx) -> Result<Vec<Value>> {
        let (thread, level) = self.place(cx)?;
        let values: Vec<_> = (1..).map_while(|n| cx.vm_ref().local(thread, level, -n)).collect();
        Ok(values.into_iter().map(|(_, value)| Value::of(cx, value)).collect())
    }

    /// Changes the value at `index` in [`StackFrame::varargs`].
    pub fn set_vararg(&self, cx: &mut Cx, index: usize, value: impl IntoLua) -> Result<()> {
        let value = value.into_raw(cx, Token)?;
        let (thread, level) = self.place(cx)?;
        let name =
            i64::try_from(index).ok().and_then(|n| cx.vm().set_local(thread, level, !n, value));
        name.map(drop).ok_or_else(|| missing("extra argument", index))
    }
}

/// The name and the value of a local, unless it is a temporary.
fn local(cx: &Cx, (thread, level): (Thread, usize), index: usize) -> Option<(Vec<u8>, Raw)> {
    let found = cx.vm_ref().local(thread, level, i64::try_from(index).ok()?.checked_add(1)?);
    found.filter(|(name, _)| !name.ends_with(b"temporary)"))
}

fn missing(what: &str, index: usize) -> Error {
    Error::new(ErrorKind::Misuse, format!("there is no {what} at index {index}"))
}

impl Variable {
    fn of(cx: &mut Cx, (name, value): (Vec<u8>, Raw)) -> Self {
        Self { name: text(&name), value: Value::of(cx, value) }
    }
}

impl Cx {
    /// The innermost call in progress. In a host function that is its own, and in a hook or a
    /// debugger the one that is being reported.
    pub fn current_frame(&mut self) -> Option<StackFrame> {
        let level = self.vm().current_thread().innermost_level()?;
        Some(StackFrame::of(self, level))
    }

    /// The [current frame](Cx::current_frame), and each [caller](StackFrame::caller) in turn.
    pub fn frames(&mut self) -> Vec<StackFrame> {
        let thread = self.vm().current_thread();
        frames_from(self, thread)
    }
}

fn frames_from(cx: &mut Cx, thread: Thread) -> Vec<StackFrame> {
    let levels = std::iter::successors(thread.innermost_level(), |level| level.caller());
    levels.map(|level| StackFrame::of(cx, level)).collect()
}

impl Coroutine {
    /// As [`Cx::frames`], from where this coroutine is suspended or has failed.
    pub fn frames(&self, cx: &mut Cx) -> Result<Vec<StackFrame>> {
        let thread = self.raw(cx)?;
        Ok(frames_from(cx, thread))
    }
}

impl Function {
    /// The variables of enclosing functions that a Lua function uses. Other functions show none.
    pub fn upvalues(&self, cx: &mut Cx) -> Result<Vec<Variable>> {
        let function = Some(self.raw(cx)?).filter(|function| function.prototype().is_some());
        let upvalues = (0..).map_while(|index| function?.upvalue(index));
        Ok(upvalues.map(|found| Variable::of(cx, found)).collect())
    }

    /// Changes the variable at `index` in [`Function::upvalues`].
    pub fn set_upvalue(&self, cx: &mut Cx, index: usize, value: impl IntoLua) -> Result<()> {
        let value = value.into_raw(cx, Token)?;
        let function = Some(self.raw(cx)?).filter(|function| function.prototype().is_some());
        let name = function.and_then(|it| cx.vm().set_function_upvalue(it, index, value));
        name.map(drop).ok_or_else(|| missing("upvalue", index))
    }
}
