//! The same C code, linked to the reference and to Ciranda, must print the same.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use similar_asserts::assert_eq;

use crate::support::{CPATH, Library, built_library, compile, folder, header, host, output_of};

static RUNNERS: LazyLock<[PathBuf; 2]> =
    LazyLock::new(|| [Library::Reference, Library::Shared].map(|it| host("runner.c", it)));

fn script(runner: &Path, name: &str) -> Command {
    let mut command = Command::new(runner);
    command.arg(format!("{name}.lua")).current_dir(folder("tests/scripts"));
    command.env("LUA_PATH_5_4", "./?.lua").env("LUA_CPATH_5_4", &*CPATH);
    command
}

fn run_script(runner: &Path, name: &str) -> String {
    output_of(&mut script(runner, name))
}

macro_rules! scripts {
    ($($name:ident)*) => {$(
        #[test]
        fn $name() {
            let [reference, ours] = RUNNERS.each_ref().map(|it| run_script(it, stringify!($name)));
            assert!(!reference.contains("no step"), "the script has a mistake:\n{reference}");
            assert_eq!(reference: reference, ours: ours);
        }
    )*};
}

scripts!(stack tables calls threads debug auxiliary files modules);

#[test]
fn a_host_resumes_panics_and_sets_limits() {
    let [reference, ours] = [Library::Reference, Library::Shared]
        .map(|library| output_of(&mut Command::new(host("host.c", library))));
    assert_eq!(reference: reference, ours: ours);
}

#[test]
fn a_chunk_on_standard_input_starts_where_c_has_stopped_reading() {
    let [reference, ours] = RUNNERS.each_ref().map(|runner| {
        let input = fs::File::open(folder("tests/scripts/input.txt")).unwrap();
        output_of(script(runner, "input").stdin(input))
    });
    assert!(reference.ends_with("the chunk\n"), "{reference}");
    assert_eq!(reference: reference, ours: ours);
}

#[test]
fn a_static_host_loads_modules_with_no_linker_flag() {
    let ours = run_script(&host("runner.c", Library::Static), "modules");
    assert_eq!(reference: run_script(&RUNNERS[0], "modules"), ours: ours);
}

#[test]
fn os_threads_share_a_state_through_the_lock_hooks() {
    let sums = output_of(&mut Command::new(host("threads.c", Library::Shared)));
    assert_eq!(sums, "5150\n".repeat(4));
}

#[test]
#[ignore = "needs a C++ compiler; .ci/c-api runs it"]
fn a_cpp_host_links_too() {
    let library = built_library("libciranda_capi.so");
    let host = compile("c++", "threads.c", "threads.cpp", &[library.to_str().unwrap()]);
    assert_eq!(output_of(&mut Command::new(host)), "5150\n".repeat(4));
}

/// The names of the API among the dynamic symbols of a library.
fn symbols(library: &Path, which: &str) -> BTreeSet<String> {
    let listing = output_of(Command::new("nm").args(["--dynamic", which]).arg(library));
    let names = listing.split_whitespace().filter(|name| name.starts_with("lua"));
    names.map(String::from).collect()
}

#[test]
fn all_that_the_headers_declare_is_exported_and_probed() {
    let headers =
        ["lua.h", "lauxlib.h", "lualib.h"].map(|it| fs::read_to_string(header(it)).unwrap());
    let declarations = headers.iter().flat_map(|header| header.lines()).filter(|line| {
        ["LUA_API", "LUALIB_API", "LUAMOD_API"].iter().any(|start| line.starts_with(start))
    });
    let names = declarations.filter_map(|line| line.split(['(', ')']).nth(1));
    let declared: BTreeSet<_> = names.chain(["lua_ident"]).map(String::from).collect();
    assert_eq!(declared, symbols(&built_library("libciranda_capi.so"), "--defined-only"));
    assert_eq!(declared, symbols(&CPATH.with_file_name("probe.so"), "--undefined-only"));
}
