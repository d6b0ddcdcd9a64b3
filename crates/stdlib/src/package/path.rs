//! Search paths: their first values, and the search along one.

use std::env;
use std::fs::File;

use ciranda_vm::{Error, MAX_STRING_LENGTH, Result, Vm};
use memchr::memmem;

use crate::fuel::charge_or_kill;
use crate::platform;

/// The fuel that trying one file costs.
const PROBE_FUEL: usize = 200;

/// A search path in the `package` table.
pub(super) struct Setting {
    pub field: &'static str,
    /// The first of these that is set replaces the default.
    variables: [&'static str; 2],
    default: &'static str,
}

/// Where LuaRocks and then the system install modules, and last the current folder.
pub(super) const SOURCES: Setting = Setting {
    field: "path",
    variables: ["LUA_PATH_5_4", "LUA_PATH"],
    default: if cfg!(windows) {
        r".\?.lua;.\?\init.lua"
    } else {
        "/usr/local/share/lua/5.4/?.lua;/usr/local/share/lua/5.4/?/init.lua;\
         /usr/local/lib/lua/5.4/?.lua;/usr/local/lib/lua/5.4/?/init.lua;\
         /usr/share/lua/5.4/?.lua;/usr/share/lua/5.4/?/init.lua;./?.lua;./?/init.lua"
    },
};

pub(super) const LIBRARIES: Setting = Setting {
    field: "cpath",
    variables: ["LUA_CPATH_5_4", "LUA_CPATH"],
    default: if cfg!(windows) {
        r".\?.dll"
    } else if cfg!(all(target_os = "linux", target_arch = "x86_64")) {
        "/usr/local/lib/lua/5.4/?.so;/usr/lib/x86_64-linux-gnu/lua/5.4/?.so;/usr/lib/lua/5.4/?.so;./?.so"
    } else if cfg!(all(target_os = "linux", target_arch = "aarch64")) {
        "/usr/local/lib/lua/5.4/?.so;/usr/lib/aarch64-linux-gnu/lua/5.4/?.so;/usr/lib/lua/5.4/?.so;./?.so"
    } else {
        "/usr/local/lib/lua/5.4/?.so;/usr/lib/lua/5.4/?.so;./?.so"
    },
};

impl Setting {
    /// The value at the start. In a variable, the first `;;` stands for the default.
    pub fn initial(&self, use_environment: bool) -> Vec<u8> {
        let mut variables = self.variables.into_iter().filter(|_| use_environment);
        let Some(value) = variables.find_map(env::var_os) else { return self.default.into() };
        let value = value.into_encoded_bytes();
        let Some(mark) = memmem::find(&value, b";;") else { return value };
        let parts = [&value[..mark], self.default.as_bytes(), &value[mark + 2..]];
        parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join(&b';')
    }
}

/// The first file that can be opened, or else a line for each one that was tried.
pub(super) type Found = std::result::Result<Vec<u8>, Vec<u8>>;

/// Tries each of `templates` with `name` for its `?`, after replacing `separator` in it. A safe point.
pub(super) fn search(
    vm: &mut Vm,
    name: &[u8],
    templates: &[u8],
    separator: &[u8],
    replacement: &[u8],
) -> Result<Found> {
    let name = if separator.is_empty() {
        name.to_vec()
    } else {
        replace(vm, name, separator, replacement)?
    };
    let mut misses = Vec::new();
    for file in replace(vm, templates, b"?", &name)?.split(|&byte| byte == b';') {
        let native = platform::os_string(file);
        if vm.unlocked(|| File::open(native).is_ok()) {
            return Ok(Ok(file.to_vec()));
        }
        let line_break: &[u8] = if misses.is_empty() { b"" } else { b"\n\t" };
        misses.extend([line_break, b"no file '", file, b"'"].concat());
        vm.make_room(misses.len())?;
        charge_or_kill(vm, PROBE_FUEL)?;
    }
    Ok(Err(misses))
}

/// `text` with `new` for each `old`, if there is room for that.
fn replace(vm: &mut Vm, text: &[u8], old: &[u8], new: &[u8]) -> Result<Vec<u8>> {
    let most =
        memmem::find_iter(text, old).count().saturating_mul(new.len()).saturating_add(text.len());
    let mut replaced = Vec::new();
    vm.make_room(most)?;
    if most > MAX_STRING_LENGTH || replaced.try_reserve(most).is_err() {
        return Err(Error::memory());
    }
    let mut copied = 0;
    for start in memmem::find_iter(text, old) {
        replaced.extend_from_slice(&text[copied..start]);
        replaced.extend_from_slice(new);
        copied = start + old.len();
    }
    replaced.extend_from_slice(&text[copied..]);
    Ok(replaced)
}
