//! Ctrl-C and `--timeout`, which stop a script through its state's interrupt and deadline.
//!
//! A script that is blocked outside the VM hears of neither. So a second Ctrl-C, or a grace period
//! after the timeout, ends the process instead.

use std::io::{self, PipeWriter, Read, Write};
use std::sync::OnceLock;
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::time::Duration;
use std::{process, thread};

use ciranda::{Cx, Interrupt, standalone};

/// How long after its timeout a blocked script is given to stop.
const GRACE: Duration = Duration::from_secs(1);
/// How long the last flush may take, since the output may be what is blocked.
const FLUSH_PATIENCE: Duration = Duration::from_millis(100);
/// What a shell reports for a process that `SIGINT` ended.
const INTERRUPTED_STATUS: i32 = 128 + 2;

static INTERRUPT: OnceLock<Interrupt> = OnceLock::new();
/// A byte written here has the relay's thread wake the tasks that wait.
static RELAY: OnceLock<PipeWriter> = OnceLock::new();

/// From now on, has Ctrl-C trigger the state's interrupt, which is returned.
pub fn catch_interrupts(cx: &mut Cx) -> io::Result<&'static Interrupt> {
    let interrupt = INTERRUPT.get_or_init(|| cx.interrupt_handle());
    // A script that never waits starts no thread.
    cx.set_idle_observer(|| start_relay(interrupt));
    set_handler().map(|()| interrupt)
}

/// A signal handler may not wake a driver itself. If the system refuses the pipe or the thread, it
/// takes a second Ctrl-C to end a wait.
fn start_relay(interrupt: &'static Interrupt) {
    if RELAY.get().is_none()
        && let Ok((mut reader, writer)) = io::pipe()
    {
        let relay = move || {
            while reader.read_exact(&mut [0]).is_ok() {
                interrupt.wake_drivers();
            }
        };
        if thread::Builder::new().name("ciranda-interrupt".into()).spawn(relay).is_ok() {
            RELAY.get_or_init(|| writer);
        }
    }
}

/// Records a Ctrl-C. False if the one before it has not stopped anything yet.
fn request_interrupt() -> bool {
    let is_new = INTERRUPT.get().is_some_and(|interrupt| !interrupt.is_triggered());
    INTERRUPT.get().into_iter().for_each(Interrupt::trigger_from_signal);
    if let Some(mut relay) = RELAY.get() {
        relay.write_all(&[0]).ok();
    }
    is_new
}

#[cfg(unix)]
#[allow(unsafe_code)]
fn set_handler() -> io::Result<()> {
    use nix::sys::signal::{SaFlags, SigAction, SigHandler, SigSet, Signal, sigaction};

    extern "C" fn on_signal(_: nix::libc::c_int) {
        if !request_interrupt() {
            // SAFETY: `_exit` has no preconditions, and POSIX allows it in a signal handler.
            unsafe { nix::libc::_exit(INTERRUPTED_STATUS) }
        }
    }
    // Without `SA_RESTART`, so that Ctrl-C also ends a read that is waiting.
    let action = SigAction::new(SigHandler::Handler(on_signal), SaFlags::empty(), SigSet::empty());
    // SAFETY: the handler only touches atomics and calls `write` and `_exit`. The old handler is not used.
    unsafe { sigaction(Signal::SIGINT, &action) }?;
    Ok(())
}

#[cfg(windows)]
fn set_handler() -> io::Result<()> {
    let on_signal = || {
        if !request_interrupt() {
            process::exit(INTERRUPTED_STATUS)
        }
    };
    ctrlc::set_handler(on_signal).map_err(io::Error::other)
}

/// Ends the process, from a thread of its own, if a script has not stopped soon after its deadline.
pub struct Watchdog {
    /// Takes the time until the deadline.
    orders: Sender<Duration>,
}

impl Watchdog {
    /// `last_words` go to standard error if the process has to be ended.
    pub fn start(last_words: String) -> io::Result<Self> {
        let (orders, inbox) = mpsc::channel();
        thread::Builder::new().name("ciranda-timeout".into()).spawn(move || {
            let mut left = Duration::MAX;
            loop {
                left = match inbox.recv_timeout(left.saturating_add(GRACE)) {
                    Ok(left) => left,
                    Err(RecvTimeoutError::Timeout) => abandon(last_words),
                    Err(RecvTimeoutError::Disconnected) => return,
                };
            }
        })?;
        Ok(Self { orders })
    }

    /// Expects the script to stop after `left`.
    pub fn expect_end_in(&self, left: Duration) {
        self.orders.send(left).expect("the thread lasts as long as its sender");
    }
}

fn abandon(last_words: String) -> ! {
    let flush = move || {
        standalone::flush_files();
        crate::console::write_error(last_words.as_bytes());
    };
    if thread::Builder::new().spawn(flush).is_ok() {
        thread::sleep(FLUSH_PATIENCE);
    }
    process::exit(1)
}
