//! Measures C modules and a C host beside the reference, and prints the results as Markdown.
//!
//! `cargo bench --bench c-api -- --lua54 PREFIX [NAME..]`. It needs a C compiler, and Debian's
//! `lua-cjson`, `lua-lpeg` and `lua-check`.

#[path = "../runner/table.rs"]
mod table;

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use anyhow::{Result, ensure};
use ciranda_testkit::process::{Interpreter, Run};
use clap::Parser;

const PROGRAMS: [&str; 7] = [
    "calls",
    "values",
    "tables",
    "methods",
    "cjson_round_trip",
    "lpeg_captures",
    "luacheck_source",
];
const HOST: &str = "host_pcall";

/// Debian has luacheck only in the folder for Lua 5.1, though it runs on any.
const PATH: &str = "/usr/share/lua/5.1/?.lua;/usr/share/lua/5.1/?/init.lua";

#[derive(Parser)]
struct Options {
    /// The folder where Lua 5.4 is installed, with bin/lua, include/lua.h and lib/liblua.so
    #[arg(long, required_if_eq("bench", "true"))]
    lua54: Option<PathBuf>,

    /// Each figure is the least CPU time of this many runs
    #[arg(long, default_value_t = 5)]
    rounds: usize,

    /// Run only these
    names: Vec<String>,

    /// Set by `cargo bench`, and not by `cargo test --all-targets`
    #[arg(long, hide = true)]
    bench: bool,
}

fn main() -> Result<()> {
    let options = Options::parse();
    let Some(prefix) = options.lua54 else { return Ok(()) };
    let (folder, built) =
        (ciranda_testkit::repository().join("benches/c-api"), tempfile::tempdir()?);
    let compile = |source: &str, product: &str, extra: &[&Path]| -> Result<PathBuf> {
        let mut compiler = Command::new("cc");
        compiler
            .args(["-O2", "-I"])
            .arg(prefix.join("include"))
            .arg(folder.join(source))
            .args(extra);
        Run::of(compiler.arg("-o").arg(built.path().join(product)))?.successful()?;
        Ok(built.path().join(product))
    };
    compile("module.c", "module.so", &["-shared", "-fPIC"].map(Path::new))?;
    let cpath = format!(
        "{}/?.so;/usr/lib/{}-linux-gnu/lua/5.4/?.so",
        built.path().display(),
        std::env::consts::ARCH
    );
    let interpreters =
        [prefix.join("bin/lua"), env!("CARGO_BIN_EXE_ciranda").into()].map(Interpreter::new);

    let mut rows = vec![table::row("", ["Lua 5.4, ms", "Ciranda, ms", "Speed"].map(String::from))];
    for name in PROGRAMS.into_iter().chain([HOST]) {
        if !options.names.is_empty() && !options.names.iter().any(|wanted| wanted == name) {
            continue;
        }
        let mut commands = if name == HOST {
            let ours = std::env::current_exe()?.with_file_name("libciranda_capi.so");
            let reference = compile("host.c", "reference", &[&prefix.join("lib/liblua.so")])?;
            [reference, compile("host.c", "ours", &[&ours])?].map(Command::new)
        } else {
            interpreters.each_ref().map(|lua| lua.script(&folder.join(name).with_extension("lua")))
        };
        for command in &mut commands {
            command
                .env("LUA_PATH", PATH)
                .env("LUA_CPATH", &cpath)
                .env("LD_LIBRARY_PATH", prefix.join("lib"));
        }
        let [reference, ours] =
            least_times(name, &mut commands, options.rounds)?.map(|time| time.as_secs_f64());
        let figures = [
            format!("{:.0}", reference * 1e3),
            format!("{:.0}", ours * 1e3),
            format!("{:.2}x", reference / ours),
        ];
        rows.push(table::row(&format!("`{name}`"), figures));
    }
    table::print("The C API", &rows);
    Ok(())
}

/// Runs the two in turns, and checks that they print the same.
fn least_times(name: &str, commands: &mut [Command; 2], rounds: usize) -> Result<[Duration; 2]> {
    let mut least = [Duration::MAX; 2];
    for _ in 0..rounds {
        let [reference, ours] = commands.each_mut().map(|command| Run::of(command)?.successful());
        let (reference, ours) = (reference?, ours?);
        ensure!(reference.stdout == ours.stdout, "{name} prints something else on Ciranda");
        least = [least[0].min(reference.cpu_time), least[1].min(ours.cpu_time)];
    }
    Ok(least)
}
