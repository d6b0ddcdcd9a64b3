//! The modules that reach outside the VM, as a host meets them.

use std::io::{self, BufRead, BufReader, Write};
use std::net::TcpListener;
use std::thread;
use std::time::Duration;

use ciranda::{Libs, Lua};
use ciranda_runtime::Runtime;

use crate::{call, vm};

#[test]
fn the_default_runtime_reaches_no_further_than_the_libraries() {
    let all = ["coro", "task", "net", "fs", "process", "worker"];
    for (libs, runtime, expected) in [
        (Libs::Safe, Runtime::new(), &all[..2]),
        (Libs::All - Libs::Io, Runtime::new(), &all[..2]),
        (Libs::All - Libs::Debug, Runtime::new(), &all),
        (Libs::Safe, Runtime::new().sandboxed(false), &all),
    ] {
        let (mut lua, _) = vm(Lua::builder().libs(libs), runtime);
        let mut modules = all.to_vec();
        modules.retain(|name| lua.eval(format!("(pcall(require, 'ciranda.{name}'))")).unwrap());
        assert_eq!(modules, expected);
    }
}

#[test]
fn a_worker_has_no_library_that_its_parent_lacks() {
    let (mut lua, _) = vm(Lua::builder().libs(Libs::Safe), Runtime::new().sandboxed(false));
    let source =
        "return require('ciranda.worker').spawn(function() return not (io or debug) end):await()";
    assert!(call::<bool>(&mut lua, source).unwrap());
}

#[test]
fn sockets_keep_working_when_driven_synchronously_inside_tokio() -> io::Result<()> {
    let listener = TcpListener::bind("127.0.0.1:0")?;
    let port = listener.local_addr()?.port();
    thread::spawn(move || -> io::Result<()> {
        let (mut peer, _) = listener.accept()?;
        let mut lines = BufReader::new(peer.try_clone()?).lines();
        lines.try_for_each(|line| peer.write_all(format!("{}\n", line?).as_bytes()))
    });
    let (mut lua, _) = vm(Lua::builder(), Runtime::new());
    lua.set_timeout(Some(Duration::from_secs(30)));
    let source = format!(
        r"local server <close> = assert(require('ciranda.net').connect('127.0.0.1', {port}))
        for _ = 1, 500 do
            assert(server:write('ping\n'))
            assert(server:read() == 'ping')
        end"
    );
    let executor = tokio::runtime::Builder::new_current_thread().build()?;
    executor.block_on(async { call::<()>(&mut lua, &source) }).unwrap();
    Ok(())
}
