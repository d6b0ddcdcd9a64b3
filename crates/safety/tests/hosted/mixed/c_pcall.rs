//! Makes `pcall` a C function, so that errors and yields cross C frames.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use anyhow::Result;
use ciranda::{Cx, Table};

pub const IS_SUPPORTED: bool = cfg!(all(target_os = "linux", target_env = "gnu"));

/// Each process builds its own, and renames it into place, since tests run side by side.
static MODULE: LazyLock<PathBuf> = LazyLock::new(|| {
    let module = Path::new(env!("CARGO_TARGET_TMPDIR")).join("pcall.so");
    let built = module.with_extension(std::process::id().to_string());
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/hosted/mixed/pcall.c");
    let mut compiler = Command::new("cc");
    compiler.args(["-shared", "-fPIC", "-Wall", "-Werror", "-o"]).arg(&built).arg(source);
    assert!(compiler.status().expect("cc runs").success(), "pcall.c does not compile");
    std::fs::rename(built, &module).expect("the module is renamed");
    module
});

pub fn install(cx: &mut Cx) -> Result<()> {
    // SAFETY: the scripts are the project's tests, and the module keeps the rules and no state.
    unsafe { ciranda_capi::enable_c_modules(cx) };
    let package: Table = cx.get("package")?;
    let cpath: String = package.get(cx, "cpath")?;
    package.set(cx, "cpath", MODULE.as_path())?;
    cx.eval::<()>("pcall = require 'pcall'")?;
    Ok(package.set(cx, "cpath", cpath)?)
}
