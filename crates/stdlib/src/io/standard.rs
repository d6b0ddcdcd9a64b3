//! The streams that belong to the whole process, and flushing them in time.
//!
//! A command's output is written in blocks. So that a reader still sees it soon and in order, it
//! is flushed before input is read, before anything else that writes, and shortly after a `print`.

use std::collections::BTreeMap;
use std::io::{self, IsTerminal, Write};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, LazyLock, Mutex, OnceLock, PoisonError, Weak};
use std::thread::{self, Thread};
use std::time::Duration;

use ciranda_vm::Vm;

use super::input::rewind_unused_input;
use super::stream::{Buffering, Device, SharedStream, Stream};
use crate::Output;

/// How many printed lines go out one by one. A script that prints no more starts no thread.
const LINES_BEFORE_BUFFERING: usize = 16;
/// The longest that a printed line waits in the buffer.
const PRINT_DELAY: Duration = Duration::from_millis(10);
/// What a shell reports for a process that `SIGPIPE` ended.
const CLOSED_PIPE_STATUS: i32 = 128 + 13;

pub(super) static ERRORS: LazyLock<Arc<SharedStream>> =
    LazyLock::new(|| SharedStream::new(Device::Errors, Buffering::None));
static COMMAND_OUTPUT: OnceLock<Arc<SharedStream>> = OnceLock::new();
/// Whether the last byte that a script wrote to standard output or error left a line open.
static IS_LINE_OPEN: AtomicBool = AtomicBool::new(false);
/// The files that were opened for writing, by the order of their opening.
static WRITABLE: Mutex<BTreeMap<u64, Weak<SharedStream>>> = Mutex::new(BTreeMap::new());

pub(crate) fn output_stream(output: Output) -> Arc<SharedStream> {
    match output {
        Output::Standard => SharedStream::new(Device::Output, Buffering::None),
        Output::Writer(writer) => SharedStream::new(Device::Writer(writer), Buffering::None),
        Output::Shared(output) => output.0,
        Output::Buffered => Arc::clone(COMMAND_OUTPUT.get_or_init(|| {
            let buffering =
                if io::stdout().is_terminal() { Buffering::Line } else { Buffering::Full };
            SharedStream::new(Device::CommandOutput, buffering)
        })),
    }
}

/// Puts a stream among those that [`flush_files`] flushes.
pub(super) fn track(stream: &Arc<SharedStream>) {
    let mut streams = WRITABLE.lock().unwrap_or_else(PoisonError::into_inner);
    let place = streams.last_key_value().map_or(0, |(last, _)| last + 1);
    streams.insert(*stream.tracked_at.get_or_init(|| place), Arc::downgrade(stream));
}

impl Drop for SharedStream {
    fn drop(&mut self) {
        if let Some(place) = self.tracked_at.get() {
            WRITABLE.lock().unwrap_or_else(PoisonError::into_inner).remove(place);
        }
    }
}

/// Writes out what [`Output::Buffered`] holds.
pub fn flush_output() {
    if let Some(output) = COMMAND_OUTPUT.get() {
        output.wait().flush().ok();
    }
}

pub(super) fn note_shown(bytes: &[u8]) {
    IS_LINE_OPEN.store(!bytes.ends_with(b"\n"), Ordering::Relaxed);
}

/// Flushes the output, and says whether scripts have left a line open since the last call.
pub fn take_open_line() -> bool {
    flush_output();
    IS_LINE_OPEN.swap(false, Ordering::Relaxed)
}

/// Flushes the output unless another thread is using it, for a caller that must not wait.
pub(crate) fn flush_output_if_idle() {
    if let Some(mut output) = COMMAND_OUTPUT.get().and_then(|output| output.try_lock()) {
        output.flush().ok();
    }
}

/// Does what C does when a process exits: writes out the output and every open file of every VM,
/// and leaves the rest of a seekable standard input for the next process.
pub fn flush_files() {
    flush_writers();
    rewind_unused_input();
}

/// Writes out the output and every open file of every VM.
pub(super) fn flush_writers() {
    flush_output();
    let streams = WRITABLE.lock().unwrap_or_else(PoisonError::into_inner).clone();
    for stream in streams.values().filter_map(Weak::upgrade) {
        // A stream that is locked may be blocked for good.
        if let Some(mut stream) = stream.try_lock() {
            stream.flush().ok();
        }
    }
}

/// Writes to standard error, for a caller that has nowhere left to report a failure.
pub(crate) fn write_diagnostic(text: &[u8]) {
    io::stderr().write_all(text).inspect_err(exit_if_unread).ok();
}

/// Ends a command if `error`, from a standard stream, means that nobody reads it any more.
///
/// A process with no [`Output::Buffered`] belongs to a host, and goes on.
pub fn exit_if_unread(error: &io::Error) {
    if error.kind() == io::ErrorKind::BrokenPipe && COMMAND_OUTPUT.get().is_some() {
        std::process::exit(CLOSED_PIPE_STATUS);
    }
}

/// Sees to it that the line just printed to `stream` goes out now or within [`PRINT_DELAY`].
pub(super) fn flush_soon(vm: &mut Vm, stream: &mut Stream) -> io::Result<()> {
    static LINES: AtomicUsize = AtomicUsize::new(0);
    static IS_SCHEDULED: AtomicBool = AtomicBool::new(false);
    static FLUSHER: LazyLock<Option<Thread>> = LazyLock::new(|| {
        let flusher = thread::Builder::new().name("ciranda-output".into()).spawn(|| {
            loop {
                thread::park();
                thread::sleep(PRINT_DELAY);
                IS_SCHEDULED.store(false, Ordering::Relaxed);
                flush_output();
            }
        });
        flusher.ok().map(|handle| handle.thread().clone())
    });

    if stream.buffering != Buffering::Full
        || IS_SCHEDULED.load(Ordering::Relaxed) && is_command(stream)
    {
        return Ok(());
    }
    if is_command(stream)
        && LINES.fetch_add(1, Ordering::Relaxed) >= LINES_BEFORE_BUFFERING
        && let Some(flusher) = &*FLUSHER
    {
        IS_SCHEDULED.store(true, Ordering::Relaxed);
        flusher.unpark();
        return Ok(());
    }
    vm.unlocked(|| stream.flush())
}

fn is_command(stream: &Stream) -> bool {
    matches!(stream.device, Device::CommandOutput)
}
