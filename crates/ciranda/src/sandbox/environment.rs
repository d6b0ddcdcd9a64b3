//! Isolated environments: scripts that share a VM but cannot change what the others see.

use ciranda_vm::{self as vm, Table as RawTable, Value as Raw};

use super::modules::LOCK_MODULE;
use crate::values::convert::{Rooted, Token};
use crate::{Cx, FromLua, Function, Result, Table, Value};

/// Replaces the functions of a copied environment that would reach the real one.
const ISOLATE: &str = include_str!("isolate.lua");

impl Cx {
    /// Makes an environment for [`Cx::load_in`] that is a private copy of the globals.
    ///
    /// A script in it can change neither the real globals and libraries nor another environment's.
    /// Every table that the globals lead to is copied; functions and userdata are shared. `load`
    /// and `require` use the copy, and each environment loads its own instance of a module.
    /// Whatever would affect the whole state is left out: `debug`, `io`, `dofile`, `loadfile`,
    /// all of `os` but its time functions, `math.randomseed`, and the options of `collectgarbage`
    /// other than `"count"`. From the first call on, `getmetatable("")` gives no access to the
    /// metatable of strings.
    ///
    /// ```
    /// # let mut lua = ciranda::Lua::new()?;
    /// let (first, second) = (lua.isolated_environment()?, lua.isolated_environment()?);
    /// lua.load_in(&first, "vandal.lua", "string.upper = nil; x = 1")?.call::<()>(&mut lua, ())?;
    /// let check = lua.load_in(&second, "check.lua", "return x == nil and string.upper('a') == 'A'")?;
    /// assert!(check.call::<bool>(&mut lua, ())?);
    /// # Ok::<(), ciranda::Error>(())
    /// ```
    pub fn isolated_environment(&mut self) -> Result<Table> {
        self.scoped(|cx| {
            let text = cx.string(b"")?;
            if let Some(metatable) = cx.vm().metatable(text) {
                cx.store(metatable, "__metatable", "string")?;
            }
            let (globals, loaded) = (cx.vm().globals(), cx.vm().loaded());
            let copies = cx.push_table(0, 0)?;
            let environment = cx.deep_copy(globals.into(), copies)?;
            // That lets the VM tell which chunks have been loaded in it.
            cx.attempt(|vm| vm.identity(environment))?;
            let loaded = cx.deep_copy(loaded.into(), copies)?;

            let copy = cx.function("copy", |cx: &mut Cx, value: Value, copies: Table| {
                cx.scoped(|cx| {
                    let value = value.raw(cx)?;
                    cx.push(value)?;
                    let copy = cx.deep_copy(value, copies.raw(cx)?)?;
                    Ok(Value::of(cx, copy))
                })
            })?;
            let adopt =
                cx.function("adopt", |cx: &mut Cx, chunk: Function, environment: Table| {
                    let (chunk, environment) = (chunk.raw(cx)?, environment.raw(cx)?);
                    cx.vm().set_function_upvalue(chunk, 0, environment.into());
                    cx.vm().set_home(chunk, environment.into());
                    Ok(())
                })?;
            let [globals, loaded, copies] = [environment, loaded, copies.into()].map(Rooted);
            let args = (globals, loaded, copies, copy, adopt, Rooted((&LOCK_MODULE).into()));
            cx.load("isolate", ISOLATE)?.call::<()>(cx, args)?;
            Table::from_raw(environment, cx, Token)
        })
    }

    /// Copies the tables that a rooted value leads to. `copies` maps each to its copy, and roots both.
    fn deep_copy(&mut self, value: Raw, copies: RawTable) -> Result<Raw> {
        let mut unfilled = Vec::new();
        let root = self.copy_of(value, copies, &mut unfilled)?;
        while let Some((original, copy)) = unfilled.pop() {
            self.scoped(|cx| {
                let at = cx.start_traversal()?;
                while let Some((key, value)) = cx.copied_pair(original, at, 0)? {
                    let key = cx.copy_of(key, copies, &mut unfilled)?;
                    let value = cx.copy_of(value, copies, &mut unfilled)?;
                    cx.attempt(|vm| vm.raw_set(copy, key, value))?;
                }
                let metatable = original.metatable().map_or(Raw::NIL, Raw::from);
                cx.push(metatable)?;
                let metatable = cx.copy_of(metatable, copies, &mut unfilled)?;
                cx.vm().set_metatable(copy.into(), metatable.as_table());
                Ok(())
            })?;
        }
        Ok(root)
    }

    /// The copy of a rooted value, which for a table not seen before is empty as yet.
    fn copy_of(
        &mut self,
        value: Raw,
        copies: RawTable,
        unfilled: &mut Vec<(RawTable, RawTable)>,
    ) -> Result<Raw> {
        let known = self.vm().raw_get(copies, value);
        if !known.is_nil() {
            return Ok(known);
        }
        let Some(original) = value.as_table() else { return self.twin_of(value, copies, unfilled) };
        let copy = self.attempt(|vm| -> vm::Result<RawTable> {
            let copy = vm.table(0, 0)?;
            vm.raw_set(copies, value, copy.into()).map(|()| copy)
        })?;
        unfilled.push((original, copy));
        Ok(copy.into())
    }

    /// A native function that has the globals and the loaded modules as its upvalues, as those of
    /// `ciranda.persist` have, gets a twin that has their copies. Any other value is shared.
    fn twin_of(
        &mut self,
        value: Raw,
        copies: RawTable,
        unfilled: &mut Vec<(RawTable, RawTable)>,
    ) -> Result<Raw> {
        let shared = [self.vm().globals(), self.vm().loaded()];
        let is_bound = |function: &vm::Function| {
            [0, 1].map(|index| function.native_upvalue(index)?.as_table()) == shared.map(Some)
        };
        let native = value.as_function().filter(is_bound).and_then(vm::Function::native);
        let Some(native) = native.filter(|it| it.c_function().is_none()) else { return Ok(value) };
        let globals = self.copy_of(shared[0].into(), copies, unfilled)?;
        let loaded = self.copy_of(shared[1].into(), copies, unfilled)?;
        self.attempt(|vm| {
            let twin = vm.native_closure(native, &[globals, loaded])?.into();
            vm.raw_set(copies, value, twin).map(|()| twin)
        })
    }
}
