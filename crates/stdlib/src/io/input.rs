//! Standard input, whose one buffer serves `io.stdin`, the REPL and readers that must not block.
//!
//! 1. Only the holder of [`DELIVERY`]'s lock reads from the system, and it never waits for the
//!    stream's lock. So [`wait_for_input`] may stay blocked after its caller has lost interest, and
//!    whoever reads next gets its bytes, in order.
//! 2. Bytes leave the buffer only when a read has used them.
//! 3. Once a C module is loaded, that buffer is C's, unless there are readers that must not block.

use std::io::{self, Read, SeekFrom};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock, Mutex, MutexGuard, PoisonError};
use std::task::Waker;

use ciranda_vm::{Result, Vm};

use super::read::read_line;
use super::standard::flush_output;
use super::stream::{BUFFER_SIZE, Buffering, Device, Failure, SharedStream, Stream};
use crate::c_interface::CFile;

pub(super) static INPUT: LazyLock<Arc<SharedStream>> =
    LazyLock::new(|| SharedStream::new(Device::Input, Buffering::Full));

/// The outcome of a read by [`wait_for_input`] that is not in the buffer yet.
static DELIVERY: Mutex<Option<io::Result<Vec<u8>>>> = Mutex::new(None);

/// The readers that want more bytes than the buffer has.
static WAKERS: Mutex<Vec<Waker>> = Mutex::new(Vec::new());

/// Whether a reader that must not block has used the buffer.
static IS_POLLED: AtomicBool = AtomicBool::new(false);

/// Makes every VM read standard input through C's `stdin`, which gets the bytes that were read ahead.
pub fn hand_input_to_c(mut file: Box<dyn CFile>) {
    // A stream that is locked may be blocked for good.
    let Some(mut input) = INPUT.try_lock() else { return };
    if matches!(input.device, Device::Input) && !IS_POLLED.load(Ordering::Relaxed) {
        // At the exit, C leaves the rest of a file for the next process only if it has read it itself.
        input.seek(SeekFrom::Current(0)).ok();
        let count = input.unread().len();
        file.put_back(input.unread());
        input.consume(count);
        input.device = Device::C { file, is_command: false };
    }
}

/// Wakes all who have asked through [`StandardInput::wake_on_input`].
pub fn wake_readers() {
    let wakers = std::mem::take(&mut *WAKERS.lock().unwrap_or_else(PoisonError::into_inner));
    wakers.into_iter().for_each(Waker::wake);
}

/// Reads from the system once, into a `buffer` so large that `std` keeps no bytes of its own.
fn read_system(buffer: &mut [u8]) -> io::Result<usize> {
    // Whoever supplies the input may be waiting for a prompt.
    flush_output();
    io::stdin().read(buffer)
}

/// Blocks until there are bytes for `buffer`, which holds [`BUFFER_SIZE`].
pub(super) fn read(buffer: &mut [u8]) -> io::Result<usize> {
    let mut delivery = DELIVERY.lock().unwrap_or_else(PoisonError::into_inner);
    let outcome = match delivery.take().transpose()? {
        Some(bytes) => bytes.as_slice().read(buffer),
        None => read_system(buffer),
    };
    // The system has nothing left to tell them of.
    wake_readers();
    outcome
}

/// Blocks until [`StandardInput::receive`] has something to report. Any OS thread may call this.
pub fn wait_for_input() {
    let mut delivery = DELIVERY.lock().unwrap_or_else(PoisonError::into_inner);
    while delivery.is_none() {
        let mut bytes = vec![0; BUFFER_SIZE];
        *delivery = match read_system(&mut bytes) {
            Err(error) if error.kind() == io::ErrorKind::Interrupted => None,
            outcome => Some(outcome.map(|length| bytes.drain(..length).collect())),
        };
    }
}

/// The buffer of standard input, locked. No method of it waits for input.
pub struct StandardInput(MutexGuard<'static, Stream>);

impl StandardInput {
    /// Locks the buffer. A safe point.
    pub fn lock(vm: &mut Vm) -> Self {
        let mut input = INPUT.lock(vm);
        IS_POLLED.store(true, Ordering::Relaxed);
        if let Device::C { mut file, .. } = std::mem::replace(&mut input.device, Device::Input) {
            let mut bytes = vec![0; BUFFER_SIZE];
            while file.has_input()
                && let Ok(count @ 1..) = file.peek(&mut bytes)
            {
                file.skip(count);
                input.append_unread(&bytes[..count]);
            }
        }
        Self(input)
    }

    /// The bytes that have arrived and are not used yet.
    pub fn bytes(&self) -> &[u8] {
        self.0.unread()
    }

    /// Uses up the first `count` of [`StandardInput::bytes`].
    pub fn consume(&mut self, count: usize) {
        assert!(count <= self.bytes().len());
        self.0.consume(count);
    }

    /// Appends what [`wait_for_input`] has read, and returns its length, which is 0 at the end of
    /// the input. `None` means that the caller must wait first.
    pub fn receive(&mut self) -> Option<io::Result<usize>> {
        let delivery = DELIVERY.try_lock().ok()?.take()?;
        wake_readers();
        Some(delivery.map(|bytes| {
            self.0.append_unread(&bytes);
            bytes.len()
        }))
    }

    /// Has `waker` woken when another reader adds to the buffer, or by [`wake_readers`].
    pub fn wake_on_input(&self, waker: &Waker) {
        let mut wakers = WAKERS.lock().unwrap_or_else(PoisonError::into_inner);
        if !wakers.iter().any(|other| other.will_wake(waker)) {
            wakers.push(waker.clone());
        }
    }
}

/// Puts the position of a seekable standard input back to the first byte that no script has used,
/// so that the next process to read it goes on from there.
pub(crate) fn rewind_unused_input() {
    // A locked stream is waiting for a pipe or a terminal, which cannot seek.
    let Some(mut input) = INPUT.try_lock().map(StandardInput) else { return };
    input.receive();
    if !input.bytes().is_empty() {
        input.0.seek(SeekFrom::Current(0)).ok();
    }
}

/// The next line of standard input without its end, from the buffer that `io.read` uses.
/// An unreadable input counts as ended. A safe point.
pub fn read_input_line(vm: &mut Vm) -> Result<Option<Vec<u8>>> {
    let mut line = Vec::new();
    let mut input = INPUT.lock(vm);
    match read_line(vm, &mut input, &mut line, false) {
        Ok(found) => Ok(found.then_some(line)),
        Err(Failure::System(_)) => Ok(None),
        Err(Failure::Raised(error)) => Err(error),
    }
}

/// Moves the system's position, and drops what [`wait_for_input`] has read ahead.
pub(super) fn seek(to: SeekFrom) -> io::Result<u64> {
    let mut delivery = DELIVERY.try_lock().ok();
    let delivered =
        delivery.as_deref().and_then(|it| it.as_ref()?.as_ref().ok()).map_or(0, Vec::len);
    let to = super::stream::before_unread(to, delivered);
    let position = io::Seek::seek(&mut crate::platform::duplicate(io::stdin())?, to)?;
    delivery.as_deref_mut().map(Option::take);
    Ok(position)
}
