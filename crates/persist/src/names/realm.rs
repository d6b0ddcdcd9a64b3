//! What the script that saves or restores can reach and read.

use ciranda_scheduler::listing::LIBRARY_CHUNK;
use ciranda_vm::image::Origin;
use ciranda_vm::{Function, Kind, Native, Result, Table, Value, Vm};
use foldhash::{HashMap, HashSet};

use super::GLOBALS;
use crate::walk::{identity, is_protected};

/// The standard libraries besides the globals.
pub(crate) const STANDARD_LIBRARIES: [&str; 9] =
    ["coroutine", "debug", "io", "math", "os", "package", "string", "table", "utf8"];

/// An environment in which scripts run: the global one, or an isolated one.
#[derive(Clone, Copy)]
pub struct Realm {
    pub(crate) globals: Table,
    /// The loaded modules, if its scripts can get at them.
    pub(crate) modules: Option<Table>,
    pub(crate) has_debug: bool,
}

/// `table[key]` with no metamethods, but through a read-only view.
pub(super) fn field(vm: &mut Vm, table: Value, key: &[u8]) -> Result<Value> {
    let Some(table) = table.as_table() else { return Ok(Value::NIL) };
    let key = vm.string(key)?;
    Ok(vm.raw_get(vm.behind_view(table).unwrap_or(table), key.into()))
}

/// Whether `value` is the native function with the stable name `name`.
fn runs(vm: &Vm, value: Value, name: &str) -> bool {
    let native = value.as_function().and_then(Function::native);
    native.zip(vm.natives().get(name)).is_some_and(|(a, b)| std::ptr::eq(a, b))
}

impl Realm {
    /// The realm with these globals and loaded modules.
    pub fn new(vm: &Vm, globals: Table, modules: Option<Table>) -> Self {
        // A script can give these globals any value that it has.
        let package = vm.raw_get_field(globals, "package").as_table();
        let package = package.map(|it| vm.behind_view(it).unwrap_or(it));
        let loaded = package.and_then(|it| vm.raw_get_field(it, "loaded").as_table());
        let has_require = runs(vm, vm.raw_get_field(globals, "require"), "package.require");
        let modules = modules.filter(|_| has_require || loaded == modules);
        let libraries =
            [Some(globals), modules].map(|it| vm.raw_get_field(it?, "debug").as_table());
        let has_debug = libraries
            .into_iter()
            .flatten()
            .any(|debug| runs(vm, vm.raw_get_field(debug, "getupvalue"), "debug.getupvalue"));
        Self { globals, modules, has_debug }
    }

    /// The global realm.
    pub fn global(vm: &Vm) -> Self {
        Self::new(vm, vm.globals(), Some(vm.loaded()))
    }

    pub(crate) fn is_isolated(self, vm: &Vm) -> bool {
        self.globals != vm.globals()
    }

    /// A module that has been loaded, or nil.
    pub(crate) fn module(self, vm: &mut Vm, name: &[u8]) -> Result<Value> {
        match name {
            GLOBALS => Ok(self.globals.into()),
            _ => field(vm, self.modules.unwrap_or(self.globals).into(), name),
        }
    }

    /// Whether its scripts may read what code of this origin holds.
    ///
    /// Without `debug`, only the environment tells a script's code from the host's. In the global
    /// one, which they share, a chunk must also use saves itself.
    #[inline]
    pub(crate) fn is_own(self, vm: &Vm, origin: Origin) -> bool {
        self.has_debug
            || vm.is_at_home(origin, self.globals)
                && (origin.consents_to_saves() || self.is_isolated(vm))
    }

    /// Whether its scripts may read the upvalues and the frames of a Lua function.
    #[inline]
    pub(crate) fn may_open(self, vm: &Vm, function: Function) -> bool {
        self.is_own(vm, function.origin())
            || function.source().is_some_and(|source| source.as_bytes() == LIBRARY_CHUNK)
    }

    pub(super) fn visible_metatable(self, vm: &Vm, value: Value) -> Option<Table> {
        vm.metatable(value).filter(|&metatable| self.has_debug || !is_protected(vm, metatable))
    }

    pub(crate) fn file_metatable(self, vm: &mut Vm) -> Result<Option<Table>> {
        let io = self.module(vm, b"io")?;
        let file = field(vm, io, b"stdout")?.as_userdata();
        Ok(file.and_then(|file| self.visible_metatable(vm, file.into())))
    }

    /// The function in a library's table that has the stable name `name`, if it is still there.
    pub(super) fn library_function(self, vm: &mut Vm, name: &str) -> Result<Option<Function>> {
        let (Some(native), Some((group, key))) = (vm.natives().get(name), name.rsplit_once('.'))
        else {
            return Ok(None);
        };
        let is_global = group == "base" || name == "package.require";
        let library = self.module(vm, if is_global { GLOBALS } else { group.as_bytes() })?;
        let function = field(vm, library, key.as_bytes())?.as_function();
        Ok(function.filter(|it| it.native().is_some_and(|it| std::ptr::eq(it, native))))
    }

    /// The function with the stable name `name`, if its scripts can reach it.
    pub(crate) fn native_function(self, vm: &mut Vm, name: &str) -> Result<Option<Function>> {
        let Some(native) = vm.natives().get(name) else { return Ok(None) };
        match self.library_function(vm, name)? {
            None => Ok(self.reachable_natives(vm)?.remove(&std::ptr::from_ref(native))),
            found => Ok(found),
        }
    }

    /// For each native function that its scripts can reach, the nearest value that runs it.
    pub(super) fn reachable_natives(self, vm: &mut Vm) -> Result<HashMap<*const Native, Function>> {
        let text = vm.string(b"")?;
        let strings = self.visible_metatable(vm, text.into());
        let mut found = vec![self.globals.into(), self.modules.into(), Value::from(strings)];
        let (mut seen, mut natives) = (HashSet::default(), HashMap::default());
        for index in 0.. {
            let Some(&value) = found.get(index) else { break };
            let (mut work, before) = (1, found.len());
            let mut visit = |value: Value| {
                work += 1;
                let address = identity(value).filter(|_| value.as_str().is_none());
                found.extend(address.filter(|&it| seen.insert(it)).map(|_| value));
            };
            match value.kind() {
                Kind::Table(table) => {
                    let pairs = vm.pairs(vm.behind_view(table).unwrap_or(table));
                    pairs.flat_map(<[Value; 2]>::from).for_each(&mut visit);
                    visit(self.visible_metatable(vm, value).into());
                }
                Kind::Userdata(_) => visit(self.visible_metatable(vm, value).into()),
                Kind::Function(function) => match function.native() {
                    Some(native) => {
                        _ = natives.entry(std::ptr::from_ref(native)).or_insert(function)
                    }
                    None if self.may_open(vm, function) => {
                        (0..).map_while(|it| function.variable(it)).for_each(|it| visit(it.get()));
                    }
                    None => {}
                },
                _ => {}
            }
            vm.charge(work / 4 + found.len() - before);
            if vm.out_of_fuel() {
                vm.check_kill()?;
                vm.check_room(2 * size_of_val(&*found))?;
            }
        }
        Ok(natives)
    }
}
