//! Builds the C code of the tests, against the stock headers.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

/// The folder of everything that is built. It starts with the reference's headers and library.
static BUILT: LazyLock<PathBuf> = LazyLock::new(|| {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("capi");
    let target = format!("{}-unknown-linux-gnu", env::consts::ARCH);
    let mut reference = lua_src::Build::new();
    reference.out_dir(&folder).target(&target).opt_level("0").debug(true).build(lua_src::Lua54);
    folder
});

/// The value of `package.cpath` that finds the module `probe`.
pub static CPATH: LazyLock<PathBuf> = LazyLock::new(|| {
    compile("cc", "probe.c", "probe.so", &["-shared", "-fPIC"]).with_file_name("?.so")
});

/// What a C host is linked to.
#[derive(Clone, Copy, Debug)]
pub enum Library {
    Reference,
    Shared,
    Static,
}

pub fn folder(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(name)
}

pub fn header(name: &str) -> PathBuf {
    BUILT.join("include").join(name)
}

/// The library of this name that cargo has built beside the test.
pub fn built_library(name: &str) -> PathBuf {
    env::current_exe().unwrap().with_file_name(name)
}

/// Compiles a file of `tests/c`, with any flags that `CFLAGS` adds.
pub fn compile(compiler: &str, source: &str, name: &str, flags: &[&str]) -> PathBuf {
    let product = BUILT.join(name);
    let mut compiler = Command::new(compiler);
    compiler
        .args(["-g", "-Wall", "-Werror", "-I"])
        .arg(header(""))
        .arg("-I")
        .arg(folder("include"));
    compiler.args(env::var("CFLAGS").unwrap_or_default().split_whitespace());
    output_of(compiler.arg(folder("tests/c").join(source)).args(flags).arg("-o").arg(&product));
    product
}

/// Builds a host.
pub fn host(source: &str, library: Library) -> PathBuf {
    let (path, flag) = match library {
        Library::Reference => (BUILT.join("lib/liblua5.4.a"), "-rdynamic"),
        Library::Shared => (built_library("libciranda_capi.so"), "-pthread"),
        Library::Static => (built_library("libciranda_capi.a"), "-Wl,--gc-sections"),
    };
    compile("cc", source, &format!("{source}.{library:?}"), &[path.to_str().unwrap(), flag, "-lm"])
}

/// What a command that must succeed prints.
pub fn output_of(command: &mut Command) -> String {
    let output = command.output().unwrap();
    let [printed, errors] = [&output.stdout, &output.stderr].map(|it| String::from_utf8_lossy(it));
    assert!(output.status.success(), "{command:?}: {}\n{printed}\n{errors}", output.status);
    printed.into_owned()
}
