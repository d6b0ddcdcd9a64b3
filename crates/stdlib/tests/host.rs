//! What a host can choose and replace.

use std::io::{self, Write};
use std::sync::mpsc::{self, Sender};

use ciranda_stdlib::{Clock, Host, Mode, Module, Output, Selection, load, open};
use ciranda_vm::Vm;

struct Recorder(Sender<String>);

impl Write for Recorder {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.send(String::from_utf8_lossy(bytes).into_owned()).unwrap();
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

struct Noon;

impl Clock for Noon {
    fn unix_time(&self) -> i64 {
        12 * 3600
    }

    fn processor_time(&self) -> f64 {
        1.5
    }
}

fn modules(name: &str) -> io::Result<Option<Module>> {
    let source = match name {
        "greeting" => "return 'hello from ' .. select(2, ...)",
        "slow" => "for i = 1, 100000 do end return {}",
        "locked" => return Err(io::Error::other("no access")),
        _ => return Ok(None),
    };
    Ok(Some(Module { file_name: format!("mods/{name}.lua"), source: source.into() }))
}

/// Runs the sources, and gives each write to the output.
fn run(selection: Selection, sources: &[&str]) -> Vec<String> {
    let (sender, writes) = mpsc::channel();
    let host = Host {
        output: Output::Writer(Box::new(Recorder(sender))),
        clock: Some(Box::new(Noon)),
        seed: Some(7),
        modules: Some(Box::new(modules)),
        ignore_environment: true,
    };
    let mut vm = Vm::new().unwrap();
    open(&mut vm, selection, host).unwrap();
    for source in sources {
        let env = vm.globals().into();
        let function = load(&mut vm, source.as_bytes(), b"=test", Mode::TEXT, env).unwrap();
        vm.push(function).unwrap();
        vm.call(0).unwrap();
    }
    writes.try_iter().collect()
}

#[test]
fn a_writer_gets_each_call_whole() {
    assert_eq!(
        run(Selection::ALL, &["print(1, 'a', nil) io.write('b', 2)"]),
        ["1\ta\tnil\n", "b2"]
    );
}

#[test]
fn time_is_the_hosts() {
    assert_eq!(
        run(Selection::SAFE, &["print(os.time(), os.clock(), os.date '%F %R')"]),
        ["43200\t1.5\t1970-01-01 12:00\n"]
    );
}

#[test]
fn a_seeded_run_repeats() {
    let source = "print(math.random(0), {}) math.randomseed() print(math.random(0), {})";
    let first = run(Selection::SAFE, &[source]);
    assert_eq!(first, run(Selection::SAFE, &[source]));
    assert_ne!(first[0].split('\t').next(), first[1].split('\t').next());
}

#[test]
fn modules_come_from_the_host() {
    let source =
        "print(require 'greeting') print(pcall(require, 'locked')) print(pcall(require, 'gone'))";
    let expected = [
        "hello from mods/greeting.lua\tmods/greeting.lua\n",
        "false\terror loading module 'locked':\n\tno access\n",
        "false\tmodule 'gone' not found:\n\tno field package.preload['gone']\n\tno module 'gone' in the host\n",
    ];
    assert_eq!(run(Selection::SAFE, &[source]), expected);
}

#[test]
fn only_what_is_selected_is_there() {
    let source = "print(require, string, os, math.pi > 3, dofile, (load '\\27Lua'))";
    assert_eq!(
        run(Selection::BASE | Selection::MATH, &[source]),
        ["nil\tnil\tnil\ttrue\tnil\tnil\n"]
    );
}
