//! Chooses the interpreters to compare.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use ciranda_testkit::REFERENCE_VARIABLE;
use ciranda_testkit::process::{Interpreter, Run};

/// The flags that name interpreters.
#[derive(clap::Args)]
pub struct Choice {
    /// The ciranda to measure, in place of the one just built
    #[arg(long, env = "CIRANDA_BENCH_CIRANDA", default_value = env!("CARGO_BIN_EXE_ciranda"), hide_default_value = true)]
    ciranda: PathBuf,

    /// A second build of ciranda, to compare with the first
    #[arg(long, env = "CIRANDA_BENCH_OTHER")]
    other: Option<PathBuf>,

    /// Lua 5.4, against which ratios are taken; by default `lua5.4` or `lua` in PATH
    #[arg(long, env = REFERENCE_VARIABLE)]
    lua54: Option<PathBuf>,

    /// Lua 5.5; by default `lua5.5` or `lua` in PATH
    #[arg(long, env = "CIRANDA_BENCH_LUA55")]
    lua55: Option<PathBuf>,

    /// LuaJIT, run with its compiler off and on; by default `luajit` in PATH
    #[arg(long, env = "CIRANDA_BENCH_LUAJIT")]
    luajit: Option<PathBuf>,

    /// Use only the peers that are named, and look for none in PATH
    #[arg(long)]
    no_search: bool,
}

/// Why an interpreter takes part.
#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    /// A build of ciranda: a wrong output ends the run.
    Ciranda,
    /// Lua 5.4.
    Reference,
    /// Another language version, which may be unable to run a program.
    Rival,
}

/// One column of the results.
pub struct Peer {
    pub name: String,
    pub role: Role,
    pub interpreter: Interpreter,
}

/// The index of the peer whose time counts as 1: Lua 5.4, or else the first build of ciranda.
pub fn baseline(peers: &[Peer]) -> usize {
    peers.iter().position(|peer| peer.role == Role::Reference).unwrap_or(0)
}

impl Choice {
    /// The builds of ciranda, then each other interpreter that was named or found.
    pub fn resolve(&self) -> Result<Vec<Peer>> {
        let mut peers = Vec::new();
        let mut add = |name: &str, role, interpreter| {
            peers.push(Peer { name: name.to_owned(), role, interpreter })
        };
        let ciranda = |mode| Interpreter::new(&self.ciranda).variable("CIRANDA_JIT", mode);
        add("ciranda", Role::Ciranda, ciranda("on"));
        add("ciranda --jit off", Role::Ciranda, ciranda("off"));
        if let Some(other) = &self.other {
            add("other ciranda", Role::Ciranda, Interpreter::new(other));
        }
        if let Some((version, lua)) =
            self.locate(self.lua54.as_ref(), &["lua5.4", "lua"], "Lua 5.4")?
        {
            add(&version, Role::Reference, lua);
        }
        if let Some((version, lua)) =
            self.locate(self.lua55.as_ref(), &["lua5.5", "lua"], "Lua 5.5")?
        {
            add(&version, Role::Rival, lua);
        }
        if let Some((_, luajit)) = self.locate(self.luajit.as_ref(), &["luajit"], "LuaJIT")? {
            add("luajit -joff", Role::Rival, luajit.clone().flag("-joff"));
            add("luajit", Role::Rival, luajit);
        }
        Ok(peers)
    }

    /// The named interpreter, or else the first of `commands` that is `product`, with its version.
    fn locate(
        &self,
        named: Option<&PathBuf>,
        commands: &[&str],
        product: &str,
    ) -> Result<Option<(String, Interpreter)>> {
        if let Some(path) = named {
            let interpreter = Interpreter::new(path);
            let version = version(&interpreter)?;
            ensure!(version.starts_with(product), "{} is {version}, not {product}", path.display());
            return Ok(Some((version, interpreter)));
        }
        if self.no_search {
            return Ok(None);
        }
        let candidates = commands.iter().map(Interpreter::new);
        let mut installed =
            candidates.filter_map(|interpreter| Some((version(&interpreter).ok()?, interpreter)));
        let found = installed.find(|(version, _)| version.starts_with(product));
        if found.is_none() {
            eprintln!("{product} is not in PATH, so it is left out");
        }
        Ok(found)
    }
}

/// The first two words of the banner, such as `Lua 5.4.8`.
fn version(interpreter: &Interpreter) -> Result<String> {
    let banner = Run::of(interpreter.command().arg("-v"))?.successful()?.stdout;
    Ok(String::from_utf8_lossy(&banner).split_whitespace().take(2).collect::<Vec<_>>().join(" "))
}
