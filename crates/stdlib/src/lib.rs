//! Lua's standard library, one module for each of its tables.
//!
//! Internal to Ciranda: its interface may change in any release.
//!
//! 1. A library function never calls Lua. It returns a request and is entered again.
//! 2. Whatever can block runs inside [`Vm::unlocked`].
//! 3. No function reads a global, so a script may replace or erase any of them.

#![forbid(unsafe_code)]

mod base;
mod buffer;
mod debug;
mod host;
mod io;
mod job;
mod load;
mod math;
mod os;
mod package;
mod platform;
mod string;
pub mod support;
mod table;
#[cfg(test)]
mod testing;
mod tostring;
mod utf8;

use std::ops::BitOr;

pub use base::{TOSTRING, report_warnings};
use ciranda_vm::{Native, Result, Table, Vm, builtins};
pub use host::{
    Clock, Host, Module, ModuleSource, Output, SharedOutput, SystemClock, share_output,
};
pub use io::{flush_files, flush_output, formats, read_input_line, take_open_line};
pub use load::{LoadError, Mode, compile, file_chunk, load, read_chunk_file};
pub use package::find_modules_by_file_name;
pub use platform::{describe_error, os_string};
pub use tostring::plain_text;

/// The value of `_VERSION`.
pub const LUA_VERSION: &str = "Lua 5.4";

/// A choice of libraries and of what they may reach. Combine them with `|`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Selection(u16);

impl Selection {
    /// Nothing.
    pub const NONE: Self = Self(0);
    /// The basic functions, without `dofile` and `loadfile`.
    pub const BASE: Self = Self(1);
    /// `coroutine`
    pub const COROUTINE: Self = Self(1 << 1);
    /// `require` and `package`, which find preloaded modules and those of [`Host::modules`].
    pub const PACKAGE: Self = Self(1 << 2);
    /// `string`
    pub const STRING: Self = Self(1 << 3);
    /// `table`
    pub const TABLE: Self = Self(1 << 4);
    /// `math`
    pub const MATH: Self = Self(1 << 5);
    /// `utf8`
    pub const UTF8: Self = Self(1 << 6);
    /// `os.clock`, `os.date`, `os.difftime` and `os.time`.
    pub const TIME: Self = Self(1 << 7);
    /// All of `os`.
    pub const OS: Self = Self(1 << 8 | Self::TIME.0);
    /// `io`
    pub const IO: Self = Self(1 << 9);
    /// `debug`
    pub const DEBUG: Self = Self(1 << 10);
    /// Code from files: `dofile`, `loadfile`, and the search of `package.path`.
    pub const SOURCE_FILES: Self = Self(1 << 11);
    /// Lets scripts load binary chunks.
    pub const BINARY_CHUNKS: Self = Self(1 << 12);
    /// No files, processes, environment, debug library or binary chunks.
    pub const SAFE: Self = Self((Self::TIME.0 << 1) - 1);
    /// All of Lua 5.4.
    pub const ALL: Self = Self((Self::BINARY_CHUNKS.0 << 1) - 1);

    /// Whether all of `other` is selected.
    pub const fn contains(self, other: Self) -> bool {
        self.0 & other.0 == other.0
    }

    /// Both selections together.
    #[must_use]
    pub const fn with(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }

    /// This selection less `other`.
    #[must_use]
    pub const fn without(self, other: Self) -> Self {
        Self(self.0 & !other.0)
    }
}

impl BitOr for Selection {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        self.with(other)
    }
}

type Opener = fn(&mut Vm) -> Result<Table>;

const LIBRARIES: [(Selection, &str, Opener); 10] = [
    (Selection::BASE, "_G", base::open),
    (Selection::PACKAGE, "package", package::open),
    (Selection::COROUTINE, "coroutine", |vm| library(vm, builtins::COROUTINE)),
    (Selection::TABLE, "table", table::open),
    (Selection::IO, "io", io::open),
    (Selection::TIME, "os", os::open),
    (Selection::STRING, "string", string::open),
    (Selection::MATH, "math", math::open),
    (Selection::UTF8, "utf8", utf8::open),
    (Selection::DEBUG, "debug", debug::open),
];

/// Opens the selected libraries in a new VM. Call it once, before anything else of this crate.
pub fn open(vm: &mut Vm, selection: Selection, host: Host) -> Result<()> {
    host::install(vm, selection, host);
    for (part, name, open) in LIBRARIES {
        if selection.contains(part) {
            let table = open(vm)?;
            vm.raw_set_field(vm.loaded(), name, table)?;
            vm.raw_set_field(vm.globals(), name, table)?;
        }
    }
    Ok(())
}

/// A new table that holds each function under its name.
pub fn library(vm: &mut Vm, functions: &[&'static Native]) -> Result<Table> {
    let table = vm.table(0, functions.len())?;
    register(vm, table, functions)?;
    Ok(table)
}

/// Stores each function in `table` under its name.
pub(crate) fn register(vm: &mut Vm, table: Table, functions: &[&'static Native]) -> Result<()> {
    functions.iter().try_for_each(|&function| vm.raw_set_field(table, function.name(), function))
}
