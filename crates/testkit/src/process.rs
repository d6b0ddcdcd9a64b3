//! Runs an interpreter as a child process, with a deadline, and reports its output, CPU time and peak memory.
//!
//! The child never sees the caller's `LUA_INIT` or search paths, so a run means the same on every machine.

use std::ffi::OsString;
use std::fs::File;
use std::io::{Read, Seek};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use wait4::Wait4;

/// Long enough for the heaviest script in a debug build on a busy machine. It only ends a hang.
const DEADLINE: Duration = Duration::from_secs(600);

/// Bounds on the sleep between two looks at a running child.
const SHORTEST_POLL: Duration = Duration::from_micros(500);
const LONGEST_POLL: Duration = Duration::from_millis(20);

/// A Lua interpreter's command, with the flags that always precede the script.
#[derive(Clone, Debug)]
pub struct Interpreter {
    program: PathBuf,
    flags: Vec<OsString>,
    variables: Vec<(OsString, OsString)>,
}

impl Interpreter {
    /// A bare name is looked up in `PATH`, and a relative path starts at the root of the repository.
    pub fn new(program: impl Into<PathBuf>) -> Self {
        let program = program.into();
        let is_bare_name = program.components().count() == 1;
        let program = if is_bare_name { program } else { crate::repository().join(program) };
        Self { program, flags: Vec::new(), variables: Vec::new() }
    }

    /// Adds a flag that every run passes.
    #[must_use]
    pub fn flag(mut self, flag: impl Into<OsString>) -> Self {
        self.flags.push(flag.into());
        self
    }

    /// Sets an environment variable for every run.
    #[must_use]
    pub fn variable(mut self, name: impl Into<OsString>, value: impl Into<OsString>) -> Self {
        self.variables.push((name.into(), value.into()));
        self
    }

    /// A command that starts this interpreter.
    pub fn command(&self) -> Command {
        let mut command = Command::new(&self.program);
        for variable in ["LUA_INIT", "LUA_PATH", "LUA_CPATH"] {
            for suffix in ["", "_5_4", "_5_5"] {
                command.env_remove(format!("{variable}{suffix}"));
            }
        }
        command.args(&self.flags).env("TZ", "UTC").envs(self.variables.iter().cloned());
        command
    }

    /// A command that runs `script` from its own folder, so that messages name it without a path.
    pub fn script(&self, script: &Path) -> Command {
        let mut command = self.command();
        command.current_dir(script.parent().expect("a script is in a folder"));
        command.arg(script.file_name().expect("a script has a name"));
        command
    }
}

/// What a finished process did.
#[derive(Debug)]
pub struct Run {
    /// How it ended.
    pub status: ExitStatus,
    /// Its standard output.
    pub stdout: Vec<u8>,
    /// Its standard error.
    pub stderr: Vec<u8>,
    /// User and system time together.
    pub cpu_time: Duration,
    /// Its largest resident size, in bytes. Linux never reports less than the parent's own.
    pub peak_memory: u64,
}

impl Run {
    /// Runs `command` to its end with no input.
    ///
    /// # Errors
    /// If it cannot start, or is still running at the deadline.
    pub fn of(command: &mut Command) -> Result<Self> {
        // Files never fill up as pipes do, so nothing has to drain them meanwhile.
        let (stdout, stderr) = (tempfile::tempfile()?, tempfile::tempfile()?);
        command.stdin(Stdio::null()).stdout(stdout.try_clone()?).stderr(stderr.try_clone()?);
        let mut child = command
            .spawn()
            .with_context(|| format!("cannot start {}", command.get_program().display()))?;
        let start = Instant::now();
        let ended = loop {
            if let Some(ended) = child.try_wait4()? {
                break ended;
            }
            if start.elapsed() > DEADLINE {
                child.kill()?;
                child.wait()?;
                bail!("{} was still running after {DEADLINE:?}", command.get_program().display());
            }
            std::thread::sleep((start.elapsed() / 8).clamp(SHORTEST_POLL, LONGEST_POLL));
        };
        Ok(Self {
            status: ended.status,
            stdout: contents(stdout)?,
            stderr: contents(stderr)?,
            cpu_time: ended.rusage.utime + ended.rusage.stime,
            peak_memory: ended.rusage.maxrss,
        })
    }

    /// This run, if it succeeded.
    ///
    /// # Errors
    /// With the exit status and standard error, if it failed.
    pub fn successful(self) -> Result<Self> {
        ensure!(
            self.status.success(),
            "{}: {}",
            self.status,
            String::from_utf8_lossy(&self.stderr).trim_end()
        );
        Ok(self)
    }
}

fn contents(mut file: File) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    file.rewind()?;
    file.read_to_end(&mut bytes)?;
    Ok(bytes)
}
