//! Top-level locals that last from one entry of a REPL to the next.
//!
//! An entry hands out each new local as a holder: a closure whose one upvalue is that variable.
//! Later entries are compiled with the variable as an upvalue, and joined to the holder's.

use std::fmt;

use ciranda_compiler::ReplLocal;
use ciranda_stdlib::Mode;
use ciranda_vm::{self as vm, Call, Decision, Native};

use super::loading;
use crate::{Cx, Function, Result, Table, Value, Variadic};

/// The upvalues of an entry: `_ENV`, the function that takes holders, and then earlier locals.
const EXPORT_UPVALUE: usize = 1;

static EXPORT: Native = Native::new("export", export).opaque();

/// `export(name, holder)`
fn export(call: &mut Call) -> vm::Result<Decision> {
    if let Some(offered) = call.upvalue(0).as_table() {
        let (name, holder) = (call.arg(1), call.arg(2));
        call.raw_set(offered, name, holder)?;
    }
    call.ret([])
}

/// The scope of a REPL, in which each entry sees the top-level locals of those before it.
///
/// ```
/// # use ciranda::{Lua, Value, standalone::ReplScope};
/// let (mut lua, mut scope) = (Lua::new()?, ReplScope::default());
/// scope.run(&mut lua, b"=stdin", b"local x = 20")?;
/// assert_eq!(scope.run(&mut lua, b"=stdin", b"return x + 1")?, [Value::Integer(21)]);
/// # Ok::<(), ciranda::Error>(())
/// ```
#[derive(Default)]
pub struct ReplScope {
    /// Each local with its holder.
    locals: Vec<(ReplLocal, Function)>,
}

impl ReplScope {
    /// Runs an entry as a task, and returns its values. Even if it fails, the locals whose
    /// declarations it has reached are kept. `name` and errors are as for [`load`](super::load).
    pub fn run(&mut self, cx: &mut Cx, name: &[u8], source: &[u8]) -> Result<Vec<Value>> {
        let offered = cx.table()?;
        let (entry, declared) = self.load(cx, name, source, &offered)?;
        let outcome = super::call::<Variadic<Value>>(cx, &entry.into(), ());
        for local in declared.into_iter().rev() {
            if let Some(holder) = offered.raw_get::<Option<Function>>(cx, local.name.as_str())? {
                offered.raw_set(cx, local.name.as_str(), Value::Nil)?;
                self.locals.retain(|(known, _)| known.name != local.name);
                self.locals.push((local, holder));
            }
        }
        Ok(outcome?.0)
    }

    /// The names of the locals.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.locals.iter().map(|(local, _)| local.name.as_str())
    }

    /// The value of a local, if there is one of that name.
    pub fn get(&self, cx: &mut Cx, name: &str) -> Option<Value> {
        let (_, value) = self.holder(cx, name.as_bytes())?.upvalue(0)?;
        Some(Value::of(cx, value))
    }

    fn holder(&self, cx: &Cx, name: &[u8]) -> Option<vm::Function> {
        self.locals.iter().find(|(local, _)| local.name.as_bytes() == name)?.1.raw(cx).ok()
    }

    /// Loads an entry that puts its holders in `offered`. Also gives the locals that it declares.
    fn load(
        &self,
        cx: &mut Cx,
        name: &[u8],
        source: &[u8],
        offered: &Table,
    ) -> Result<(Function, Vec<ReplLocal>)> {
        let mut locals: Vec<_> = self.locals.iter().map(|(local, _)| local.clone()).collect();
        let offered = offered.raw(cx)?;
        let entry = loading(cx, |vm| {
            let chunk = ciranda_stdlib::compile(vm, source, name, Mode::TEXT, Some(&mut locals))?;
            let entry = vm.load(&chunk, vm.globals().into())?;
            let export = vm.native_closure(&EXPORT, &[offered.into()])?;
            vm.set_function_upvalue(entry, EXPORT_UPVALUE, export.into());
            Ok(entry)
        })?;
        for index in EXPORT_UPVALUE + 1..entry.upvalue_count() {
            if let Some(holder) = entry.upvalue(index).and_then(|(name, _)| self.holder(cx, &name))
            {
                cx.vm().join_upvalues(entry, index, holder, 0);
            }
        }
        Ok((Function::rooted(cx, entry), locals.split_off(self.locals.len())))
    }
}

impl fmt::Debug for ReplScope {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_set().entries(self.names()).finish()
    }
}
