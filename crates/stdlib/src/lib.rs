//! Lua's standard library, one module for each of its tables.
//!
//! Internal to Ciranda: its interface may change in any release.
//!
//! 1. A library function never calls Lua. It returns a request and is entered again.
//! 2. Whatever can block runs inside [`Vm::unlocked`]. Other OS threads then change and collect
//!    whatever they can reach, so a value that is used afterwards must be in one of the call's slots.
//! 3. No function reads a global, so a script may replace or erase any of them.

#![forbid(unsafe_code)]

mod base;
mod buffer;
mod c_interface;
mod debug;
mod fuel;
mod host;
mod io;
mod job;
mod key_text;
mod load;
mod math;
mod os;
mod package;
mod platform;
mod selection;
mod string;
pub mod support;
mod table;
#[cfg(test)]
mod testing;
mod tostring;
mod utf8;

pub use base::{TOSTRING, report_warnings};
pub use c_interface::{CFile, CInterface, CStream, LibraryError, c_interface, set_c_interface};
use ciranda_vm::{Native, Result, Table, Vm, builtins};
pub use host::{
    Clock, Host, Module, ModuleSource, Output, SharedOutput, SystemClock, ignore_environment,
    install, share_output,
};
pub use io::CLOSE_FILE;
pub use io::c_files::{CView, Underlying, c_view, share_input_with_c, share_output_with_c};
pub use io::{
    StandardInput, exit_if_unread, flush_files, flush_output, formats, hand_input_to_c,
    read_input_line, take_open_line, wait_for_input, wake_readers,
};
pub use key_text::{is_name, key_text};
pub use load::{LoadError, Mode, compile, file_chunk, load, read_chunk_file};
pub use math::{RandomState, random_state, set_random_state};
pub use package::{ModuleObserver, find_modules_by_file_name};
pub use platform::{close as close_file, describe_error, os_string};
pub use selection::Selection;
pub use tostring::plain_text;

type Opener = fn(&mut Vm) -> Result<Table>;

const LIBRARIES: [(Selection, &str, Opener); 10] = [
    (Selection::BASE, "_G", base::open),
    (Selection::PACKAGE, "package", package::open),
    (Selection::COROUTINE, "coroutine", open_coroutine),
    (Selection::TABLE, "table", table::open),
    (Selection::IO, "io", io::open),
    (Selection::TIME, "os", os::open),
    (Selection::STRING, "string", string::open),
    (Selection::MATH, "math", math::open),
    (Selection::UTF8, "utf8", utf8::open),
    (Selection::DEBUG, "debug", debug::open),
];

/// The table that gets the names of a library.
fn globals_to_fill(vm: &Vm) -> Table {
    vm.registered_globals().as_table().unwrap_or(vm.globals())
}

/// Opens the selected libraries in a new VM. Call it once, before anything else of this crate.
pub fn open(vm: &mut Vm, selection: Selection, host: Host) -> Result<()> {
    host::install(vm, selection, host);
    report_warnings(vm, false);
    for (part, name, open) in LIBRARIES {
        if selection.contains(part) {
            let table = open(vm)?;
            vm.raw_set_field(vm.loaded(), name, table)?;
            vm.raw_set_field(globals_to_fill(vm), name, table)?;
        }
    }
    Ok(())
}

/// Opens the standard library that `package.loaded` has under `name`, but stores it nowhere.
pub fn open_library(vm: &mut Vm, name: &str) -> Result<Table> {
    let library = LIBRARIES.iter().find(|library| library.1 == name);
    library.expect("the name is that of a standard library").2(vm)
}

/// A new table that holds each function under its name.
pub fn library(vm: &mut Vm, functions: &[&'static Native]) -> Result<Table> {
    let table = vm.map(functions.len())?;
    store_functions(vm, table, functions)?;
    Ok(table)
}

/// As [`library`], and gives the functions their stable names in `group`.
fn named_library(
    vm: &mut Vm,
    group: &'static str,
    functions: &'static [&'static Native],
) -> Result<Table> {
    vm.register_natives(group, functions);
    library(vm, functions)
}

fn open_coroutine(vm: &mut Vm) -> Result<Table> {
    vm.register_natives("coroutine", builtins::COROUTINE_CLOSURES);
    named_library(vm, "coroutine", builtins::COROUTINE)
}

/// Stores each function in `table` under its name, and gives it its stable name in `group`.
fn register(
    vm: &mut Vm,
    table: Table,
    group: &'static str,
    functions: &'static [&'static Native],
) -> Result<()> {
    vm.register_natives(group, functions);
    store_functions(vm, table, functions)
}

fn store_functions(vm: &mut Vm, table: Table, functions: &[&'static Native]) -> Result<()> {
    functions.iter().try_for_each(|&function| vm.raw_set_field(table, function.name(), function))
}
