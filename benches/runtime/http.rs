//! The HTTP example under load from wrk, beside Node's `http`.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};
use std::time::Duration;
use std::{fs, thread};

use anyhow::{Context, Result};
use ciranda_testkit::process::Run;

use crate::{CIRANDA, path};

const CONNECTIONS: [u32; 2] = [100, 10_000];
const SECONDS: u64 = 5;

/// A command that runs on one core, with as many file descriptors as it may have.
fn pinned(core: u8, program: &str) -> Command {
    let mut command = Command::new("sh");
    let line = r#"ulimit -n "$(ulimit -Hn)" && exec taskset -c "$@""#;
    command.args(["-c", line, "sh", &core.to_string(), program]);
    command
}

/// A server's process, which is stopped when this is dropped.
struct Server(Child);

impl Server {
    fn sockets(&self) -> Result<usize> {
        let files = fs::read_dir(format!("/proc/{}/fd", self.0.id()))?;
        let targets = files.filter_map(|file| fs::read_link(file.ok()?.path()).ok());
        Ok(targets.filter(|target| target.to_string_lossy().starts_with("socket:")).count())
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

pub fn measure() -> Result<()> {
    println!(
        "| Server on one core | Connections | Accepted | Requests a second | Errors |\n|---|--:|--:|--:|---|"
    );
    for connections in CONNECTIONS {
        for (label, program, script) in [
            ("`http_server.lua`", CIRANDA, "lua-tests/articles/http_server.lua"),
            ("Node's `http`", "node", "benches/runtime/http_server.js"),
        ] {
            let mut server = Server(
                pinned(0, program).arg(path(script)).arg("0").stdout(Stdio::piped()).spawn()?,
            );
            let mut greeting = String::new();
            BufReader::new(server.0.stdout.as_mut().context("no pipe")?)
                .read_line(&mut greeting)?;
            let url = greeting
                .trim()
                .strip_prefix("listening on ")
                .with_context(|| format!("{program} did not start"))?;

            let load =
                ["-t1", &format!("-c{connections}"), &format!("-d{SECONDS}s"), "--timeout=5s", url];
            // wrk sees no error in a connection that is never accepted.
            let idle_sockets = server.sockets()?;
            let (run, busy_sockets) = thread::scope(|scope| {
                let count = scope.spawn(|| {
                    thread::sleep(Duration::from_secs(SECONDS - 1));
                    server.sockets()
                });
                let run = Run::of(pinned(1, "wrk").args(load));
                (run, count.join().expect("counting does not panic"))
            });
            let accepted = busy_sockets?.saturating_sub(idle_sockets);
            let report = String::from_utf8(run?.successful()?.stdout)?;
            let after = |start| {
                report.lines().find_map(|line| Some(line.trim().strip_prefix(start)?.trim()))
            };
            let rate: f64 = after("Requests/sec:").context("wrk gave no rate")?.parse()?;
            let errors = after("Socket errors:").or(after("Non-2xx")).unwrap_or("none");
            println!("| {label} | {connections} | {accepted} | {rate:.0} | {errors} |");
        }
    }
    Ok(())
}
