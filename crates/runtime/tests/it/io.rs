//! The modules that reach outside the VM, as a host meets them.

use std::cell::RefCell;
use std::io::{self, BufRead, BufReader, Write};
use std::net::TcpListener;
use std::sync::mpsc;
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

#[test]
#[cfg(unix)]
fn a_read_goes_on_past_urgent_data() -> io::Result<()> {
    let listener = TcpListener::bind("127.0.0.1:0")?;
    let port = listener.local_addr()?.port();
    let (mut lua, _) = vm(Lua::builder(), Runtime::new());
    lua.set_timeout(Some(Duration::from_secs(30)));
    let source = format!("server = require('ciranda.net').connect('127.0.0.1', {port})");
    call::<()>(&mut lua, &source).unwrap();
    let peer = socket2::Socket::from(listener.accept()?.0);
    peer.set_tcp_nodelay(true)?;
    peer.send(b"one\n")?;
    peer.send_out_of_band(b"!")?;
    peer.send(b"two\n")?;
    // Meanwhile tokio's thread takes the events, so that none is left to wake the second read.
    let source = "require('ciranda.task').sleep(0.05) return server:read() .. server:read()";
    assert_eq!(call::<String>(&mut lua, source).unwrap(), "onetwo");
    Ok(())
}

#[test]
#[cfg(target_os = "linux")]
fn a_connection_waits_for_room_in_the_backlog_of_a_unix_socket() -> io::Result<()> {
    use socket2::{Domain, SockAddr, Socket, Type};

    let (mut lua, _) = vm(Lua::builder(), Runtime::new());
    let source = "folder = require('ciranda.fs').tempdir() return folder.path .. '/socket'";
    let path: String = call(&mut lua, source).unwrap();
    let listener = Socket::new(Domain::UNIX, Type::STREAM, None)?;
    listener.bind(&SockAddr::unix(&path)?)?;
    listener.listen(0)?;
    let source = format!(
        "local net, task = require 'ciranda.net', require 'ciranda.task'
        first = assert(net.connect_unix {path:?})
        return select(2, task.timeout(0.05, net.connect_unix, {path:?}))"
    );
    assert_eq!(call::<String>(&mut lua, &source).unwrap(), "timeout");
    let accepting = thread::spawn(move || listener.accept().and_then(|_| listener.accept()));
    call::<()>(&mut lua, &format!("assert(require('ciranda.net').connect_unix {path:?})")).unwrap();
    accepting.join().unwrap().map(drop)
}

#[test]
fn io_fails_cleanly_while_its_thread_is_ending() {
    const BIND: &str = "return select(2, require('ciranda.net').udp('127.0.0.1', 0))";
    struct Holder(Lua, mpsc::Sender<Option<String>>);
    impl Drop for Holder {
        fn drop(&mut self) {
            self.1.send(call(&mut self.0, BIND).unwrap()).unwrap();
        }
    }
    thread_local!(static HELD: RefCell<Option<Holder>> = const { RefCell::new(None) });

    let (sender, failure) = mpsc::channel();
    thread::spawn(|| {
        HELD.set(Some(Holder(vm(Lua::builder(), Runtime::new()).0, sender)));
        // tokio's thread-local is made after this one, so most systems destroy it first.
        HELD.with_borrow_mut(|held| call::<()>(&mut held.as_mut().unwrap().0, BIND).unwrap());
    });
    let failure = failure.recv().unwrap();
    assert!(failure.as_ref().is_none_or(|it| it.ends_with("the thread is ending")), "{failure:?}");
}
