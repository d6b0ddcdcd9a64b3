//! Runs tasks while the prompt waits.
//!
//! The editor reads on a second thread meanwhile. Standard output and error lead into a pipe, whose
//! text the editor prints above the entry.

use std::fs::File;
use std::future::poll_fn;
use std::io::{self, IsTerminal, PipeReader, PipeWriter, Read, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::mpsc::{self, SyncSender, TrySendError};
use std::sync::{Mutex, Once};
use std::task::{Poll, Waker};
use std::time::Duration;
use std::{panic, thread};

use ciranda::standalone;
use nix::sys::termios::{SetArg, Termios, tcgetattr, tcsetattr};
use nix::unistd::{dup2_stderr, dup2_stdout};
use rustyline::ExternalPrinter;

use super::{Repl, lock};

const RETRY_DELAY: Duration = Duration::from_millis(1);
/// How long an exit waits for the text in the pipe to be shown.
const EXIT_DELAY: Duration = Duration::from_millis(50);
const END_BRACKETED_PASTE: &[u8] = b"\x1b[?2004l\r\n";

/// Whether the editor needs the state. It prints nothing then.
static IS_WANTED: AtomicBool = AtomicBool::new(true);
static DRIVER: Mutex<Option<Waker>> = Mutex::new(None);
/// The terminal and its settings, while a task's `os.exit` would leave it in the editor's mode.
static TO_RESTORE: Mutex<Option<(File, Termios)>> = Mutex::new(None);

fn stop_tasks() {
    IS_WANTED.store(true, SeqCst);
    lock(&DRIVER).take().into_iter().for_each(Waker::wake);
}

/// Does `work`, which locks the REPL, from the editor's thread.
pub fn pause<T>(work: impl FnOnce() -> T) -> T {
    let was_wanted = IS_WANTED.load(SeqCst);
    stop_tasks();
    let result = work();
    IS_WANTED.store(was_wanted, SeqCst);
    result
}

pub struct Background {
    pipe: PipeWriter,
    output: File,
    /// Standard error, if that is a terminal too.
    errors: Option<OwnedFd>,
}

impl Background {
    pub fn start(mut printer: impl ExternalPrinter + Send + 'static) -> io::Result<Self> {
        let output = File::from(io::stdout().as_fd().try_clone_to_owned()?);
        let errors = io::stderr().is_terminal().then(|| io::stderr().as_fd().try_clone_to_owned());
        let ((reader, pipe), direct) = (io::pipe()?, output.try_clone()?);
        // The printer blocks until the editor next reads, and the pipe must never wait for that.
        let (sender, texts) = mpsc::sync_channel(0);
        let print = move || texts.into_iter().try_for_each(|text| printer.print(text));
        thread::Builder::new().name("ciranda-printer".into()).spawn(print)?;
        let relay = move || relay(reader, &sender, direct);
        thread::Builder::new().name("ciranda-output".into()).spawn(relay)?;
        restore_at_exit();
        Ok(Self { pipe, output, errors: errors.transpose()? })
    }

    /// Runs the tasks until `read` has returned.
    pub fn during<T: Send>(
        &self,
        repl: &Mutex<Repl>,
        read: impl FnOnce() -> T + Send,
    ) -> io::Result<T> {
        *lock(&TO_RESTORE) = Some((self.output.try_clone()?, tcgetattr(&self.output)?));
        self.redirect(&self.pipe, self.errors.as_ref().map(|_| &self.pipe))?;
        IS_WANTED.store(false, SeqCst);
        let outcome = thread::scope(|scope| {
            let editor = thread::Builder::new().name("ciranda-editor".into());
            let editor = editor.spawn_scoped(scope, || {
                let text = read();
                stop_tasks();
                text
            })?;
            while !editor.is_finished() {
                run_tasks(repl);
                thread::sleep(RETRY_DELAY);
            }
            Ok(editor.join().unwrap_or_else(|payload| panic::resume_unwind(payload)))
        });
        lock(&TO_RESTORE).take();
        self.redirect(&self.output, self.errors.as_ref())?;
        // The editor has ended that line.
        standalone::take_open_line();
        outcome
    }

    fn redirect(&self, output: impl AsFd, errors: Option<impl AsFd>) -> io::Result<()> {
        standalone::flush_output();
        dup2_stdout(output)?;
        Ok(errors.map_or(Ok(()), dup2_stderr)?)
    }
}

/// Returns when the editor needs the state.
fn run_tasks(repl: &Mutex<Repl>) {
    if !IS_WANTED.load(SeqCst) {
        lock(repl).session.lua.block_on(poll_fn(|context| {
            *lock(&DRIVER) = Some(context.waker().clone());
            if IS_WANTED.load(SeqCst) { Poll::Ready(()) } else { Poll::Pending }
        }));
    }
}

/// Passes what comes through the pipe to the editor's printer, or else straight to the terminal.
fn relay(mut pipe: PipeReader, printer: &SyncSender<String>, mut terminal: File) {
    let mut buffer = vec![0; 64 << 10];
    while let Ok(count @ 1..) = pipe.read(&mut buffer) {
        let mut text = String::from_utf8_lossy(&buffer[..count]).into_owned();
        loop {
            if IS_WANTED.load(SeqCst) {
                terminal.write_all(&buffer[..count]).ok();
                break;
            }
            let Err(TrySendError::Full(unsent)) = printer.try_send(text) else { break };
            text = unsent;
            thread::sleep(RETRY_DELAY);
        }
    }
}

#[allow(unsafe_code)]
fn restore_at_exit() {
    extern "C" fn restore() {
        if let Some((mut terminal, settings)) = lock(&TO_RESTORE).take() {
            thread::sleep(EXIT_DELAY);
            terminal.write_all(END_BRACKETED_PASTE).ok();
            tcsetattr(&terminal, SetArg::TCSANOW, &settings).ok();
        }
    }
    static REGISTER: Once = Once::new();
    // SAFETY: `restore` lasts as long as the process, and does not call `exit`.
    REGISTER.call_once(|| _ = unsafe { nix::libc::atexit(restore) });
}
