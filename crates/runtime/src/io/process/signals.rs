//! `process.signal`: channels that receive the signals sent to this process.

use ciranda_vm::{Call, Decision, Native, Result};

pub(super) static SIGNAL: Native = Native::new("signal", signal);

#[cfg(not(unix))]
fn signal(call: &mut Call) -> Result<Decision> {
    crate::class::fail(call, "this system has no signals")
}

/// `process.signal(name)`
#[cfg(unix)]
fn signal(call: &mut Call) -> Result<Decision> {
    let signal = ciranda_stdlib::support::arg_choice(call, 1, None, &unix::SIGNALS)?;
    let (channel, feed) = crate::channel::new_fed(call)?;
    match unix::subscribe(signal, feed) {
        Ok(()) => call.ret1(channel),
        Err(error) => crate::io::return_failure(call, &error, None),
    }
}

#[cfg(unix)]
mod unix {
    use std::ffi::c_int;
    use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
    use std::{fs, io, thread};

    use parking_lot::Mutex;
    use signal_hook::consts::{SIGHUP, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGWINCH};
    use signal_hook::iterator::{Handle, Signals};
    use signal_hook::low_level::emulate_default_handler;

    use crate::channel::Feed;

    /// `INT` is left to the host, which interrupts scripts with it.
    pub const SIGNALS: [(&str, c_int); 6] = [
        ("TERM", SIGTERM),
        ("HUP", SIGHUP),
        ("QUIT", SIGQUIT),
        ("USR1", SIGUSR1),
        ("USR2", SIGUSR2),
        ("WINCH", SIGWINCH),
    ];

    static FEEDS: Mutex<Vec<(c_int, Feed)>> = Mutex::new(Vec::new());
    /// Adds to the signals that the thread hears of, once that has started.
    static LISTENER: Mutex<Option<Handle>> = Mutex::new(None);
    /// Sets of signals: those that scripts have ever asked for, and those of them that the process
    /// was then ignoring or handling.
    static SUBSCRIBED: AtomicU64 = AtomicU64::new(0);
    static OVERRIDDEN: AtomicU64 = AtomicU64::new(0);

    fn bit(signal: c_int) -> u64 {
        1 << (signal - 1)
    }

    /// The signals that the process ignores or handles. Only Linux tells that to safe code.
    fn overridden_signals() -> u64 {
        let status = fs::read_to_string("/proc/self/status").unwrap_or_default();
        let fields = status.lines().filter_map(|line| line.split_once(':'));
        let sets = fields.filter(|&(name, _)| matches!(name, "SigIgn" | "SigCgt"));
        sets.fold(0, |all, (_, set)| all | u64::from_str_radix(set.trim(), 16).unwrap_or(0))
    }

    pub fn subscribe(signal: c_int, feed: Feed) -> io::Result<()> {
        let mut listener = LISTENER.lock();
        let listener = match &*listener {
            Some(listener) => listener,
            None => listener.insert(start()?),
        };
        let mut feeds = FEEDS.lock();
        if SUBSCRIBED.fetch_or(bit(signal), SeqCst) & bit(signal) == 0 {
            OVERRIDDEN.fetch_or(overridden_signals() & bit(signal), SeqCst);
        }
        listener.add_signal(signal)?;
        if feeds.len() == feeds.capacity() {
            feeds.retain(|(_, feed)| feed.is_open());
        }
        feeds.push((signal, feed));
        Ok(())
    }

    fn start() -> io::Result<Handle> {
        let mut signals = Signals::new([0; 0])?;
        let handle = signals.handle();
        let listen = move || signals.forever().for_each(deliver);
        thread::Builder::new().name("ciranda-signals".into()).spawn(listen).map(|_| handle)
    }

    fn deliver(signal: c_int) {
        let Some((name, _)) = SIGNALS.into_iter().find(|&(_, it)| it == signal) else { return };
        let feeds = FEEDS.lock();
        let wanted = feeds.iter().filter(|(it, feed)| *it == signal && feed.offer(name));
        // A handler cannot be taken back, and a process that nobody listens in must not be deaf.
        if wanted.count() == 0 && OVERRIDDEN.load(SeqCst) & bit(signal) == 0 {
            let _ = emulate_default_handler(signal);
        }
    }
}
