//! Why a script must stop: Ctrl-C or `--timeout`.
//!
//! The VM asks for the [`reason`] as it runs, and tasks that wait are told through the state's own
//! interrupt and deadline. A script that is blocked outside the VM hears of neither,
//! so a second Ctrl-C, or a grace period after the timeout, ends the process instead.

use std::io::{self, PipeWriter, Read, Write};
use std::sync::atomic::{AtomicBool, AtomicU8, Ordering::Relaxed};
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::sync::{Mutex, OnceLock, PoisonError};
use std::time::{Duration, Instant};
use std::{process, thread};

use ciranda::Interrupt;
use ciranda_vm::Kill;

/// How long after its timeout a blocked script is given to stop.
const GRACE: Duration = Duration::from_secs(1);
/// How long the last flush may take, since the output may be what is blocked.
const FLUSH_PATIENCE: Duration = Duration::from_millis(100);
/// What a shell reports for a process that `SIGINT` ended.
const INTERRUPTED_STATUS: i32 = 128 + 2;

const QUIET: u8 = 0;
const REQUESTED: u8 = 1;
const NOTICED: u8 = 2;
static INTERRUPT: AtomicU8 = AtomicU8::new(QUIET);
static TIME_IS_UP: AtomicBool = AtomicBool::new(false);
static DEADLINE: Mutex<Option<Instant>> = Mutex::new(None);
/// A byte written here has the relay's thread pass a Ctrl-C on.
static RELAY: OnceLock<PipeWriter> = OnceLock::new();

pub fn reason() -> Option<Kill> {
    if INTERRUPT.load(Relaxed) != QUIET {
        INTERRUPT.store(NOTICED, Relaxed);
        return Some(Kill::Interrupt);
    }
    TIME_IS_UP.load(Relaxed).then_some(Kill::Deadline)
}

/// What is left of `--timeout`.
pub fn time_left() -> Option<Duration> {
    let deadline = *DEADLINE.lock().unwrap_or_else(PoisonError::into_inner);
    deadline.map(|deadline| deadline.saturating_duration_since(Instant::now()))
}

fn set_deadline(wait: Duration) {
    *DEADLINE.lock().unwrap_or_else(PoisonError::into_inner) = Instant::now().checked_add(wait);
}

/// From now on, has Ctrl-C trigger `interrupt`, which a signal handler may not do itself.
///
/// If the system refuses the pipe or the thread, it takes a second Ctrl-C to end a wait.
pub fn relay_interrupts(interrupt: &Interrupt) {
    let pass_on = |interrupt: &Interrupt| {
        // Not `reason`: this is no sign that the script has noticed.
        if INTERRUPT.load(Relaxed) != QUIET {
            interrupt.trigger();
        }
    };
    if RELAY.get().is_none()
        && let Ok((mut reader, writer)) = io::pipe()
    {
        let interrupt = interrupt.clone();
        let relay = move || {
            while reader.read_exact(&mut [0]).is_ok() {
                pass_on(&interrupt);
            }
        };
        if thread::Builder::new().name("ciranda-interrupt".into()).spawn(relay).is_ok() {
            RELAY.get_or_init(|| writer);
        }
    }
    pass_on(interrupt);
}

/// Lets code run again after Ctrl-C.
pub fn forget_interrupt() {
    INTERRUPT.store(QUIET, Relaxed);
}

/// Records a Ctrl-C. False if the one before it is still unnoticed.
fn request_interrupt() -> bool {
    let is_new = INTERRUPT.swap(REQUESTED, Relaxed) != REQUESTED;
    if let Some(mut relay) = RELAY.get() {
        relay.write_all(&[0]).ok();
    }
    is_new
}

#[cfg(unix)]
#[allow(unsafe_code)]
pub fn catch_interrupts() -> io::Result<()> {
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
pub fn catch_interrupts() -> io::Result<()> {
    let on_signal = || {
        if !request_interrupt() {
            process::exit(INTERRUPTED_STATUS)
        }
    };
    ctrlc::set_handler(on_signal).map_err(io::Error::other)
}

/// Counts down the time limit on a thread of its own.
pub struct Timer {
    limit: Duration,
    /// Takes the time until the next expiry.
    orders: Sender<Duration>,
}

impl Timer {
    /// Starts counting. `last_words` go to standard error if the process has to be ended.
    pub fn start(limit: Duration, last_words: String) -> io::Result<Self> {
        set_deadline(limit);
        let (orders, inbox) = mpsc::channel();
        thread::Builder::new().name("ciranda-timeout".into()).spawn(move || {
            let (mut wait, mut is_grace) = (limit, false);
            loop {
                (wait, is_grace) = match inbox.recv_timeout(wait) {
                    Ok(wait) => (wait, false),
                    Err(RecvTimeoutError::Timeout) if is_grace => abandon(last_words),
                    Err(RecvTimeoutError::Timeout) => (GRACE, true),
                    Err(RecvTimeoutError::Disconnected) => return,
                };
                TIME_IS_UP.store(is_grace, Relaxed);
            }
        })?;
        Ok(Self { limit, orders })
    }

    /// Gives the whole limit again.
    pub fn restart(&self) {
        self.expire_in(self.limit);
    }

    /// Stops counting until the next restart.
    pub fn pause(&self) {
        self.expire_in(Duration::MAX);
    }

    fn expire_in(&self, wait: Duration) {
        TIME_IS_UP.store(false, Relaxed);
        set_deadline(wait);
        self.orders.send(wait).expect("the timer's thread lasts as long as its sender");
    }
}

fn abandon(last_words: String) -> ! {
    thread::spawn(move || {
        ciranda_stdlib::flush_files();
        crate::console::write_error(last_words.as_bytes());
    });
    thread::sleep(FLUSH_PATIENCE);
    process::exit(1)
}
