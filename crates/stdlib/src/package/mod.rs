//! The `package` library and its searchers.
//!
//! `require` and each searcher hold the `package` table as their upvalue.

mod c_modules;
mod path;
mod require;

use ciranda_vm::{Call, Decision, Error, Function, Native, Result, Table, Value, Vm};

use crate::load::{LoadError, Mode, file_chunk, load, load_file};
use crate::support::{
    ONE_CALL_FORM, arg_bytes, keep_first_result, push_index, registry_table, return_failure,
    return_text, set_text_field,
};
use crate::{Selection, host, platform, register};

const PRELOAD_KEY: &str = "_PRELOAD";

pub use require::ModuleObserver;

static REQUIRE: Native =
    Native::new("require", require::require).opaque().with_form(&require::FORM);
static PRELOAD_SEARCHER: Native =
    Native::new("search_preload", search_preload).with_form(&ONE_CALL_FORM);
static HOST_SEARCHER: Native = Native::new("search_host", search_host);
static CLOSURES: &[&Native] = &[&REQUIRE, &PRELOAD_SEARCHER, &HOST_SEARCHER];
static FILE_SEARCHERS: &[&Native] = &[
    &Native::new("search_source_files", search_source_files),
    &Native::new("search_libraries", search_libraries),
    &Native::new("search_dotted_name", search_dotted_name),
];
static FILE_FUNCTIONS: &[&Native] =
    &[&Native::new("loadlib", c_modules::loadlib), &Native::new("searchpath", searchpath)];

pub(crate) fn open(vm: &mut Vm) -> Result<Table> {
    let package = vm.map(8)?;
    let preload = registry_table(vm, PRELOAD_KEY)?;
    vm.raw_set_field(package, "preload", preload)?;
    vm.raw_set_field(package, "loaded", vm.loaded())?;
    set_text_field(
        vm,
        package,
        "config",
        format!("{}\n;\n?\n!\n-\n", std::path::MAIN_SEPARATOR).as_bytes(),
    )?;

    vm.register_natives("package", CLOSURES);
    let mut natives = vec![&PRELOAD_SEARCHER];
    if host::services(vm).modules.is_some() {
        natives.push(&HOST_SEARCHER);
    }
    if host::allows(vm, Selection::SOURCE_FILES) {
        natives.extend(FILE_SEARCHERS);
        register(vm, package, "package", FILE_FUNCTIONS)?;
        vm.register_natives("package", FILE_SEARCHERS);
        let use_environment = !host::services(vm).ignore_environment;
        for setting in [path::SOURCES, path::LIBRARIES] {
            set_text_field(vm, package, setting.field, &setting.initial(use_environment))?;
        }
    }
    let searchers = vm.table(natives.len(), 0)?;
    for (position, native) in (1..).zip(natives) {
        let searcher = vm.native_closure(native, &[package.into()])?;
        vm.raw_set_int(searchers, position, searcher.into())?;
    }
    vm.raw_set_field(package, "searchers", searchers)?;

    let require = vm.native_closure(&REQUIRE, &[package.into()])?;
    vm.raw_set_field(crate::globals_to_fill(vm), "require", require)?;
    Ok(package)
}

/// Makes `require` try a name that ends in `.lua` as a file, if it searches files and finds no other.
pub fn find_modules_by_file_name(vm: &mut Vm) {
    host::services(vm).finds_modules_by_file_name = true;
}

/// A field of the `package` table.
fn package_field(call: &Call, name: &str) -> Value {
    call.upvalue(0).as_table().map_or(Value::NIL, |package| call.raw_get_field(package, name))
}

fn search_preload(call: &mut Call) -> Result<Decision> {
    let name = call.arg_str(1)?;
    if call.step() > 0 {
        keep_first_result(call)?;
    } else {
        let preload = registry_table(call, PRELOAD_KEY)?;
        if let Some(request) = push_index(call, preload.into(), name.into(), 1)? {
            return Ok(request);
        }
    }
    match call.pop() {
        loader if loader.is_nil() => {
            return_text(call, &[b"no field package.preload['", name.as_bytes(), b"']"].concat())
        }
        loader => {
            let origin = call.string(b":preload:")?;
            call.ret([loader, origin.into()])
        }
    }
}

fn search_host(call: &mut Call) -> Result<Decision> {
    let name = arg_bytes(call, 1)?;
    let found = match (str::from_utf8(&name), &mut host::services(call).modules) {
        (Ok(name), Some(modules)) => modules.find(name),
        _ => Ok(None),
    };
    match found {
        Ok(Some(module)) => {
            let (chunk_name, env) = (format!("@{}", module.file_name), call.registered_globals());
            let mode = Mode::ANY.for_script(call);
            let loaded = load(call, file_chunk(&module.source), chunk_name.as_bytes(), mode, env);
            return_loader(call, loaded, &name, module.file_name.as_bytes())
        }
        Ok(None) => return_text(call, &[b"no module '", &name[..], b"' in the host"].concat()),
        Err(error) => {
            let reason = platform::describe_error(&error);
            Err(Error::message(
                [b"error loading module '", &name[..], b"':\n\t", reason.as_bytes()].concat(),
            ))
        }
    }
}

fn search_source_files(call: &mut Call) -> Result<Decision> {
    let name = arg_bytes(call, 1)?;
    match find_file(call, &name, path::SOURCES.field)? {
        Ok(file) => return_file_loader(call, &name, &file),
        Err(misses) => return_text(call, &misses),
    }
}

fn search_libraries(call: &mut Call) -> Result<Decision> {
    let name = arg_bytes(call, 1)?;
    match find_file(call, &name, path::LIBRARIES.field)? {
        Ok(file) => {
            let opener = c_modules::find_opener(call, &name, &file, false)?;
            return_opener(call, opener, &file)
        }
        Err(misses) => return_text(call, &misses),
    }
}

/// For `a.b`, looks for the C library of `a`. As the last searcher, it also tries a file name.
fn search_dotted_name(call: &mut Call) -> Result<Decision> {
    let name = arg_bytes(call, 1)?;
    let Some(dot) = memchr::memchr(b'.', &name) else { return call.ret([]) };
    let mut own_miss = Vec::new();
    if name.ends_with(b".lua") && host::services(call).finds_modules_by_file_name {
        match path::search(call, &name, b"?", b"", b"")? {
            Ok(file) => return return_file_loader(call, &name, &file),
            Err(miss) => own_miss = [b"\n\t", &miss[..]].concat(),
        }
    }
    let misses = match find_file(call, &name[..dot], path::LIBRARIES.field)? {
        Ok(file) => match c_modules::find_opener(call, &name, &file, true)? {
            None => [b"no module '", &name[..], b"' in file '", &file, b"'"].concat(),
            opener => return return_opener(call, opener, &file),
        },
        Err(misses) => misses,
    };
    return_text(call, &[misses, own_miss].concat())
}

fn return_opener(call: &mut Call, opener: Option<Value>, file: &[u8]) -> Result<Decision> {
    let file = call.string(file)?;
    call.ret([opener.into(), file.into()])
}

fn return_file_loader(call: &mut Call, name: &[u8], file: &[u8]) -> Result<Decision> {
    let env = call.registered_globals();
    let loaded = load_file(call, Some(file), Mode::ANY, env);
    return_loader(call, loaded, name, file)
}

fn find_file(call: &mut Call, name: &[u8], field: &str) -> Result<path::Found> {
    let templates = package_field(call, field).as_str();
    let templates =
        templates.ok_or_else(|| Error::message(format!("'package.{field}' must be a string")))?;
    let templates = templates.as_bytes().to_vec();
    path::search(call, name, &templates, b".", std::path::MAIN_SEPARATOR_STR.as_bytes())
}

fn return_loader(
    call: &mut Call,
    loaded: std::result::Result<Function, LoadError>,
    name: &[u8],
    file: &[u8],
) -> Result<Decision> {
    let loader = loaded.map_err(|error| error.for_module(name, file))?;
    let file = call.string(file)?;
    call.ret([loader.into(), file.into()])
}

/// `package.searchpath(name, path [, sep [, rep]])`
fn searchpath(call: &mut Call) -> Result<Decision> {
    let (name, templates) = (arg_bytes(call, 1)?, arg_bytes(call, 2)?);
    let mut optional = |n, default: &str| {
        if call.arg(n).is_nil() { Ok(default.into()) } else { arg_bytes(call, n) }
    };
    let (separator, replacement) = (optional(3, ".")?, optional(4, std::path::MAIN_SEPARATOR_STR)?);
    match path::search(call, &name, &templates, &separator, &replacement)? {
        Ok(file) => return_text(call, &file),
        Err(misses) => return_failure(call, &misses),
    }
}
