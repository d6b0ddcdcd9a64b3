//! Decides which values go by name, and gives them their names.

use ciranda_vm::image::{Origin, Variable};
use ciranda_vm::{Error, Function, Kind, Native, Result, Str, Table, Value, Vm};
use foldhash::HashMap;

use super::locals::Locals;
use super::paths::Paths;
use super::{GLOBALS, Name, Realm, STANDARD_LIBRARIES, methods, shown};
use crate::walk::identity;
use crate::{Outside, Rights, Writer, extensions};

/// Why a value goes by name, in a form that is cheap to make for each that might.
#[derive(Clone, Copy)]
enum Known {
    Given(Str),
    Module(Str),
    Field(Str, Str),
    Modules,
    StringMetatable,
    FileMetatable,
    /// It has been used, and has this number.
    Numbered(u32),
}

pub(crate) struct Namer<'a> {
    realm: Realm,
    rights: Rights,
    given: Option<Table>,
    labels: &'a [String],
    /// By identity. Light userdata have theirs in the second.
    known: [HashMap<usize, Known>; 2],
    paths: Option<Paths>,
    /// The parts of scripts' modules that go by name, until `locals` is made of them.
    fixtures: Vec<(Str, Value)>,
    locals: Option<Locals>,
    natives: Option<HashMap<*const Native, Function>>,
    count: u32,
    /// The names that have been used, in the order of their numbers.
    pub out: Writer,
}

/// Where the identity of `value` is kept, and what it is.
#[inline]
fn key_of(value: Value) -> Option<(usize, usize)> {
    match value.kind() {
        Kind::Light(address) => Some((1, address)),
        Kind::Str(_) => None,
        _ => Some((0, identity(value)?)),
    }
}

/// Whether a field of a module is part of its code, and not data that it happens to hold.
fn is_fixture(vm: &Vm, key: Str, value: Value) -> bool {
    let Some(table) = value.as_table() else {
        return value.as_thread().is_none() && !is_saved(vm, value);
    };
    is_null(key) || is_class(vm, table)
}

fn is_null(key: Str) -> bool {
    key.as_bytes().eq_ignore_ascii_case(b"null")
}

pub(super) fn is_class(vm: &Vm, table: Table) -> bool {
    let is_event = |key: Value| key.as_str().is_some_and(|key| key.as_bytes().starts_with(b"__"));
    // A class has its events among its first fields, and data may be long.
    vm.pairs(table).take(256).any(|pair| is_event(pair.0))
}

/// Whether `value` is a task, a `coroutine.wrap` or a userdata that has a state to save.
pub(super) fn is_saved(vm: &Vm, value: Value) -> bool {
    let classes = vm.data::<crate::Extensions>().map_or(&[][..], |it| &it.classes);
    let has_class = |object| classes.iter().any(|class| class.has(object));
    let is_wrapped = |it: Function| it.native_upvalue(0).is_some_and(|it| it.as_thread().is_some());
    ciranda_scheduler::Task::from_value(value).is_some()
        || value.as_userdata().is_some_and(has_class)
        || value.as_function().is_some_and(is_wrapped)
}

impl<'a> Namer<'a> {
    /// `labels` name the roots. A save of a whole state holds the modules that scripts have written.
    pub fn new(
        vm: &mut Vm,
        realm: Realm,
        rights: Rights,
        given: Option<Table>,
        holds_modules: bool,
        labels: &'a [String],
    ) -> Result<Self> {
        extensions(vm);
        let (known, out) = (Default::default(), Writer::default());
        let mut namer = Self {
            realm,
            rights,
            given,
            labels,
            known,
            paths: None,
            fixtures: Vec::new(),
            locals: None,
            natives: None,
            count: 0,
            out,
        };
        let (globals, package, preload) =
            (vm.string(GLOBALS)?, vm.string(b"package")?, vm.string(b"preload")?);
        for (name, value) in given.into_iter().flat_map(|given| vm.pairs(given)) {
            let complaint = || Error::message("cannot save: the keys of the names must be strings");
            namer.add(value, Known::Given(name.as_str().ok_or_else(complaint)?));
        }
        namer.add(realm.globals.into(), Known::Module(globals));
        namer.add(realm.modules.into(), Known::Modules);
        namer.add(realm.file_metatable(vm)?.into(), Known::FileMetatable);
        namer.add(vm.metatable(globals.into()).into(), Known::StringMetatable);

        let is_standard =
            |name: Str| STANDARD_LIBRARIES.iter().any(|it| it.as_bytes() == name.as_bytes());
        let modules = vm
            .pairs(realm.modules.unwrap_or(realm.globals))
            .filter_map(|it| Some((it.0.as_str()?, it.1)));
        let modules: Vec<(Str, Value)> = modules
            .filter(|&(name, _)| {
                let is_ours = name.as_bytes().starts_with(b"ciranda.");
                is_standard(name)
                    || realm.modules.is_some() && name != globals && (is_ours || !holds_modules)
            })
            .collect();
        modules.iter().for_each(|&(name, module)| namer.add(module, Known::Module(name)));
        let mut work = 0;
        for (name, module) in modules {
            let is_scripts = !is_standard(name) && !name.as_bytes().starts_with(b"ciranda.");
            namer.fixtures.extend(is_scripts.then_some((name, module)));
            let fields = module.as_table().into_iter().flat_map(|module| vm.pairs(module));
            for (key, value) in
                fields.inspect(|_| work += 1).filter_map(|it| Some((it.0.as_str()?, it.1)))
            {
                let is_named = match is_standard(name) {
                    true => value.as_userdata().is_some() || name == package && key == preload,
                    false => {
                        key_of(value).is_some()
                            && !is_library_function(vm, value)
                            && is_fixture(vm, key, value)
                    }
                };
                if is_named {
                    namer.add(value, Known::Field(name, key));
                    namer.fixtures.extend(is_scripts.then_some((name, value)));
                }
            }
        }
        vm.charge(work + namer.known[0].len());
        Ok(namer)
    }

    /// What to call `root`, if it has contents and a save of it would be no more than its name.
    pub fn only_a_name(&self, vm: &Vm, root: Value) -> Option<String> {
        if root.as_function().is_some() || root.address().is_none() {
            return None;
        }
        let shown = |name: Str| shown(name.as_bytes());
        let what = match key_of(root).and_then(|(map, key)| self.known[map].get(&key)) {
            Some(&Known::Field(_, key)) if is_null(key) => return None,
            Some(&Known::Given(name)) => format!("the value that has the name '{}'", shown(name)),
            Some(&Known::Module(name)) if name.as_bytes() == GLOBALS => "the globals table".into(),
            Some(&Known::Module(name)) => format!("the module '{}'", shown(name)),
            Some(&Known::Field(name, key)) => format!("'{}.{}'", shown(name), shown(key)),
            Some(Known::Modules) => "package.loaded".into(),
            Some(_) => "a library's metatable".into(),
            None => root
                .as_table()
                .and_then(|it| vm.behind_view(it))
                .map(|_| "a read-only table")?
                .into(),
        };
        Some(what)
    }

    fn add(&mut self, value: Value, known: Known) {
        if let Some((map, key)) = key_of(value) {
            self.known[map].entry(key).or_insert(known);
        }
    }

    fn number(&mut self, value: Value, name: &Name) -> u32 {
        if let Some((map, key)) = key_of(value) {
            self.known[map].insert(key, Known::Numbered(self.count));
        }
        name.write(&mut self.out);
        self.count += 1;
        self.count - 1
    }

    /// The stable name of a library's function, unless that stands for another value.
    fn native_name(&mut self, vm: &mut Vm, function: Function) -> Result<Option<Name>> {
        let Some((native, name)) =
            function.native().and_then(|it| Some((it, vm.natives().name_of(it)?)))
        else {
            return Ok(None);
        };
        // A closure such as `math.random` is the one that its library has made. An iterator over
        // the lines of a file or the matches in a string is not.
        if function.native_upvalue(0).is_some()
            && self.realm.library_function(vm, &name)? != Some(function)
        {
            if self.natives.is_none() {
                self.natives = Some(self.realm.reachable_natives(vm)?);
            }
            let nearest = self.natives.as_ref().and_then(|it| it.get(&std::ptr::from_ref(native)));
            if name.starts_with("io.") || name.starts_with("string.") || nearest != Some(&function)
            {
                return Ok(None);
            }
        }
        Ok(Some(Name::Native(name.into())))
    }
}

/// Whether `value` is a standard function that a module has merely kept.
fn is_library_function(vm: &Vm, value: Value) -> bool {
    value.as_native().is_some_and(|native| vm.natives().name_of(native).is_some())
}

impl Outside for Namer<'_> {
    #[inline]
    fn known(&mut self, _: &mut Vm, value: Value) -> Result<Option<u32>> {
        let Some(&known) = key_of(value).and_then(|(map, key)| self.known[map].get(&key)) else {
            return Ok(None);
        };
        let name = match known {
            Known::Numbered(number) => return Ok(Some(number)),
            Known::Given(name) => Name::Given(name.as_bytes().into()),
            Known::Module(name) => Name::path(value.type_name(), &[name.as_bytes()]),
            Known::Field(name, key) => {
                Name::path(value.type_name(), &[name.as_bytes(), key.as_bytes()])
            }
            Known::Modules => Name::Modules,
            Known::FileMetatable => Name::FileMetatable,
            Known::StringMetatable => Name::StringMetatable,
        };
        Ok(Some(self.number(value, &name)))
    }

    fn last_resort(&mut self, vm: &mut Vm, value: Value) -> Result<Option<u32>> {
        let native = value.as_function().and_then(Function::native);
        if let Some(function) = value.as_function()
            && native.is_some_and(|native| vm.natives().name_of(native).is_some())
        {
            return Ok(self.native_name(vm, function)?.map(|name| self.number(value, &name)));
        }
        // A file is not the same file elsewhere for being in a global of the same name.
        if value.as_userdata().is_some() {
            return Ok(None);
        }
        if let Some(name) = native.and_then(|_| methods::name_of(vm, self.given, value)) {
            return Ok(Some(self.number(value, &name)));
        }
        let paths = match &mut self.paths {
            Some(paths) => paths,
            None => self.paths.insert(Paths::new(vm, self.realm)?),
        };
        let paths = Some(paths.to(vm, value)?).filter(|paths| !paths.is_empty());
        Ok(paths.map(|paths| {
            self.number(value, &Name::Paths { type_name: value.type_name().into(), paths })
        }))
    }

    #[inline]
    fn shared_state(&mut self, vm: &mut Vm, variable: Variable) -> Option<String> {
        let fixtures = &mut self.fixtures;
        let locals = self.locals.get_or_insert_with(|| Locals::of(vm, std::mem::take(fixtures)));
        if !locals.has(variable) {
            return None;
        }
        let key = key_of(variable.get());
        let is_named = key.is_some_and(|(map, key)| self.known[map].contains_key(&key));
        locals.state_in(vm, variable, is_named)
    }

    #[inline]
    fn may_open(&self, vm: &Vm, function: Function) -> bool {
        self.rights == Rights::All || self.realm.may_open(vm, function)
    }

    fn is_own(&self, vm: &Vm, maker: Origin) -> bool {
        self.rights == Rights::All || self.realm.is_own(vm, maker)
    }

    fn label(&self, index: usize) -> String {
        self.labels[index].clone()
    }

    fn refusal(&self, what: &str, path: &str) -> Error {
        Error::message(format!("cannot save {what} (at {path})"))
    }
}
