//! Top-level locals that last from entry to entry.
//!
//! An entry hands out each new local as a holder: a closure whose one upvalue is that variable.
//! Later entries are compiled with the variable as an upvalue, and joined to the holder's.

use ciranda_compiler::ReplLocal;
use ciranda_stdlib::{LoadError, Mode};
use ciranda_vm::{Call, Function, Native, Result, Step, Table, Value, Vm};

use super::CHUNK_NAME;

/// The upvalues of an entry: `_ENV`, the function that takes holders, and then earlier locals.
const EXPORT_UPVALUE: usize = 1;

static EXPORT: Native = Native::new("export", export).opaque();

/// `export(name, holder)`
fn export(call: &mut Call) -> Result<Step> {
    if let Some(offered) = call.upvalue(0).as_table() {
        let (name, holder) = (call.arg(1), call.arg(2));
        call.raw_set(offered, name, holder)?;
    }
    call.ret([])
}

pub struct Locals {
    known: Vec<ReplLocal>,
    /// The holder of each known local, by name. Anchored for good.
    holders: Table,
    /// The holders that the running entry has handed out. Anchored for good.
    offered: Table,
}

impl Locals {
    pub fn new(vm: &mut Vm) -> Result<Self> {
        let (holders, offered) = (vm.table(0, 0)?, vm.table(0, 0)?);
        vm.anchor(holders.into());
        vm.anchor(offered.into());
        Ok(Self { known: Vec::new(), holders, offered })
    }

    /// Loads an entry that sees the known locals. Also gives the locals that it declares.
    pub fn load(
        &self,
        vm: &mut Vm,
        source: &[u8],
    ) -> std::result::Result<(Function, Vec<ReplLocal>), LoadError> {
        let mut locals = self.known.clone();
        let chunk = ciranda_stdlib::compile(vm, source, CHUNK_NAME, Mode::TEXT, Some(&mut locals))?;
        let function = vm.load(&chunk, vm.globals().into())?;
        let export = vm.native_closure(&EXPORT, &[self.offered.into()])?;
        vm.set_function_upvalue(function, EXPORT_UPVALUE, export.into());
        for index in EXPORT_UPVALUE + 1..function.upvalue_count() {
            let name = function.upvalue(index).map(|(name, _)| name).unwrap_or_default();
            if let Some(holder) = self.holder(vm, &String::from_utf8_lossy(&name)) {
                vm.join_upvalues(function, index, holder, 0);
            }
        }
        Ok((function, locals.split_off(self.known.len())))
    }

    /// Keeps those of an entry's locals whose declarations it reached.
    pub fn keep(&mut self, vm: &mut Vm, declared: Vec<ReplLocal>) -> Result<()> {
        for local in declared.into_iter().rev() {
            let holder = vm.raw_get_field(self.offered, &local.name);
            if !holder.is_nil() {
                vm.raw_set_field(self.offered, &local.name, Value::NIL)?;
                vm.raw_set_field(self.holders, &local.name, holder)?;
                self.known.retain(|known| known.name != local.name);
                self.known.push(local);
            }
        }
        Ok(())
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.known.iter().map(|local| local.name.as_str())
    }

    pub fn value(&self, vm: &Vm, name: &str) -> Option<Value> {
        Some(self.holder(vm, name)?.upvalue(0)?.1)
    }

    fn holder(&self, vm: &Vm, name: &str) -> Option<Function> {
        vm.raw_get_field(self.holders, name).as_function()
    }
}
