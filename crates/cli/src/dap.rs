//! `--dap`, which takes two processes.
//!
//! The one that the client has started is a relay. It starts the other, the debuggee, whose output
//! goes to pipes and whose messages go through a socket. So nothing that a script, a C module or a
//! child process writes can get into the protocol, and any way of ending is reported.

use std::fs::File;
use std::io::{self, Read};
use std::net::Shutdown;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::ExitStatusExt;
use std::process::{Command, Stdio};
use std::sync::{Arc, Mutex, PoisonError};
use std::{env, thread};

use ciranda_tools::{Launch, Relay, Stream};
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sys::signal::{Signal, killpg};
use nix::unistd::{Pid, setsid};

/// What `--dap` becomes for the debuggee.
const DEBUGGEE_OPTION: &str = "--dap=debuggee";
/// All that a pipe holds, unless its size has been changed.
const PIPE_BYTES: usize = 64 << 10;

/// One of the debuggee's output streams.
struct Pipe {
    stream: Stream,
    file: File,
    /// The start of a character whose end has not come yet. It is locked during a read.
    unsent: Mutex<Vec<u8>>,
}

impl Pipe {
    fn is_readable(&self, patience: PollTimeout) -> bool {
        poll(&mut [PollFd::new(self.file.as_fd(), PollFlags::POLLIN)], patience) == Ok(1)
    }

    /// Passes on what has been written so far. Returns whether more may come.
    fn pass_on(&self, relay: &Relay) -> bool {
        let mut unsent = self.unsent.lock().unwrap_or_else(PoisonError::into_inner);
        if !self.is_readable(PollTimeout::ZERO) {
            return true;
        }
        let mut block = [0; PIPE_BYTES];
        let count = (&self.file).read(&mut block).unwrap_or(0);
        unsent.extend(&block[..count]);
        let unfinished = unsent.utf8_chunks().last().map_or(0, |chunk| chunk.invalid().len());
        let end = unsent.len() - if count > 0 { unfinished } else { 0 };
        if end > 0 {
            relay.output(self.stream, &String::from_utf8_lossy(unsent.drain(..end).as_slice()));
        }
        count > 0
    }
}

/// Serves the client on standard input and output, until it leaves.
pub fn relay() -> io::Result<()> {
    let (socket, debuggees) = UnixStream::pair()?;
    let words = env::args_os().skip(1);
    let mut debuggee = Command::new(env::current_exe()?)
        .args(words.map(|word| if word == "--dap" { DEBUGGEE_OPTION.into() } else { word }))
        .stdin(OwnedFd::from(debuggees))
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()?;
    let relay = Arc::new(Relay::new(io::stdout()));
    let streams = [
        debuggee.stdout.take().map(|pipe| (Stream::Output, OwnedFd::from(pipe))),
        debuggee.stderr.take().map(|pipe| (Stream::Error, OwnedFd::from(pipe))),
    ];
    let mut pipes = Vec::new();
    for (stream, descriptor) in streams.into_iter().flatten() {
        let pipe = Arc::new(Pipe { stream, file: descriptor.into(), unsent: Mutex::default() });
        pipes.push(pipe.clone());
        let relay = relay.clone();
        thread::Builder::new()
            .spawn(move || while !pipe.is_readable(PollTimeout::NONE) || pipe.pass_on(&relay) {})?;
    }
    let (messages, own) = (socket.try_clone()?, relay.clone());
    let follower = thread::Builder::new().spawn(move || {
        let catch_up = || pipes.iter().for_each(|pipe| _ = pipe.pass_on(&own));
        own.pass_messages(messages, catch_up);
        let status = debuggee.wait().ok().and_then(|it| it.code().or(it.signal().map(|n| 128 + n)));
        catch_up();
        own.exited(status.unwrap_or(1).cast_unsigned());
    })?;
    relay.pass_requests(io::stdin(), &socket, || {
        // The debuggee ends when its input does.
        socket.shutdown(Shutdown::Write).ok();
        follower.join().ok();
    })
}

/// In the debuggee: waits for `launch`, and takes on its folder and its environment. Returns it with
/// the command line that runs its program, unless the client has left.
pub fn await_launch(words: &[Vec<u8>]) -> io::Result<Option<(Launch, Vec<Vec<u8>>)>> {
    let socket = UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
    nix::unistd::dup2_stdin(File::open("/dev/null")?)?;
    let Some(launch) = Launch::accept(socket.try_clone()?, socket)? else { return Ok(None) };
    // A session gives it a process group for `end_debuggee`, and no terminal that could stop it.
    setsid()?;
    launch.cwd.iter().try_for_each(env::set_current_dir)?;
    for (name, value) in &launch.env {
        #[allow(unsafe_code)]
        // SAFETY: the process has no other thread yet, and `Launch::accept` starts none.
        unsafe {
            match value {
                Some(value) => env::set_var(name, value),
                None => env::remove_var(name),
            }
        }
    }
    let mut words = words.to_vec();
    words.retain(|word| word != DEBUGGEE_OPTION.as_bytes() && word != b"--");
    words.extend([b"--".to_vec(), launch.program.as_os_str().as_encoded_bytes().to_vec()]);
    words.extend(launch.args.iter().map(|argument| argument.as_bytes().to_vec()));
    Ok(Some((launch, words)))
}

/// In the debuggee, once the client has left: ends it and its child processes.
pub fn end_debuggee() {
    crate::tools::finish();
    killpg(Pid::this(), Signal::SIGKILL).ok();
}
