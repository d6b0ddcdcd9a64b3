//! A buffered file, pipe or standard stream, and the lock that guards it.
//!
//! 1. A stream's lock is awaited only with the universe unlocked, so its holder may wait for the
//!    universe without a deadlock.
//! 2. A method that takes the VM unlocks it where it blocks. The others block as they are.
//! 3. At most one of the two buffers holds bytes.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::process::{Child, ExitStatus};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError, TryLockError};

use ciranda_vm::limits::BYTES_PER_FUEL;
use ciranda_vm::{Error, Vm};

use super::{input, standard};
use crate::c_interface::CFile;
use crate::fuel::charge_or_kill;
use crate::platform;

/// The bytes that a buffer holds.
pub(super) const BUFFER_SIZE: usize = 16 << 10;

/// What is read first after a seek in a file. A script that seeks often reads little at each place.
const READ_SIZE_AFTER_SEEK: usize = 1 << 10;

/// What is copied from a C file's buffer at each read, however little of it is then used.
const PEEK_SIZE: usize = 1 << 10;

/// Why an operation on a stream gave no result.
pub(crate) enum Failure {
    /// The script gets `nil, message, errno`.
    System(io::Error),
    /// The VM ran out of memory or was killed.
    Raised(Error),
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        Self::System(error)
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::Raised(error)
    }
}

/// When written bytes leave the buffer, besides when it is full.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Buffering {
    None,
    Line,
    Full,
}

/// What lies under a stream.
pub(super) enum Device {
    File {
        file: File,
        readable: bool,
        writable: bool,
    },
    Pipe(Child),
    Input,
    Output,
    /// Standard output, owned by a command.
    CommandOutput,
    Errors,
    Writer(Box<dyn Write + Send>),
    /// It has a buffer of its own, so the stream uses neither of its two.
    C {
        file: Box<dyn CFile>,
        /// Whether it has taken the place of `CommandOutput`.
        is_command: bool,
    },
    Closed,
}

impl Device {
    fn is_writable(&self) -> bool {
        match self {
            Self::File { writable, .. } => *writable,
            Self::Pipe(child) => child.stdin.is_some(),
            Self::Input | Self::Closed => false,
            Self::Output | Self::CommandOutput | Self::Errors | Self::Writer(_) => true,
            Self::C { .. } => true,
        }
    }

    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        match self {
            Self::File { file, readable: true, .. } => file.read(buffer),
            Self::Pipe(Child { stdout: Some(pipe), .. }) => pipe.read(buffer),
            Self::Input => input::read(buffer),
            Self::C { file, .. } => {
                if file.is_input() && !file.has_input() {
                    // Whoever supplies the input may be waiting for a prompt.
                    standard::flush_output();
                }
                file.peek(buffer)
            }
            _ => Err(platform::wrong_direction()),
        }
    }

    fn write(&mut self, bytes: &[u8]) -> io::Result<()> {
        fn send(mut writer: impl Write, bytes: &[u8]) -> io::Result<()> {
            writer.write_all(bytes).and_then(|()| writer.flush())
        }
        match self {
            Self::File { file, .. } => file.write_all(bytes),
            Self::Pipe(Child { stdin: Some(pipe), .. }) => {
                standard::flush_output();
                pipe.write_all(bytes)
            }
            Self::Output => send(io::stdout().lock(), bytes),
            Self::CommandOutput => {
                standard::note_shown(bytes);
                send(io::stdout().lock(), bytes).inspect_err(standard::exit_if_unread)
            }
            Self::Errors => {
                standard::flush_output();
                standard::note_shown(bytes);
                io::stderr().write_all(bytes).inspect_err(standard::exit_if_unread)
            }
            Self::Writer(writer) => send(writer, bytes),
            Self::C { file, is_command: false } => file.write_all(bytes),
            Self::C { file, is_command: true } => {
                standard::note_shown(bytes);
                file.write_all(bytes).inspect_err(standard::exit_if_unread)
            }
            _ => Err(platform::wrong_direction()),
        }
    }

    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        match self {
            Self::File { file, .. } => file.seek(to),
            Self::Input => input::seek(to),
            Self::C { file, .. } => file.seek(to),
            Self::Output | Self::CommandOutput => platform::duplicate(io::stdout())?.seek(to),
            Self::Errors => platform::duplicate(io::stderr())?.seek(to),
            _ => Err(platform::not_seekable()),
        }
    }
}

/// What `to` means for a device that is `unread` bytes ahead of its reader.
pub(super) fn before_unread(to: SeekFrom, unread: usize) -> SeekFrom {
    match to {
        SeekFrom::Current(offset) => SeekFrom::Current(offset.saturating_sub(unread as i64)),
        absolute => absolute,
    }
}

/// A device with its buffers.
pub(super) struct Stream {
    pub device: Device,
    pub buffering: Buffering,
    /// Bytes read ahead, of which `consumed` have been used.
    ahead: Vec<u8>,
    consumed: usize,
    next_read_size: usize,
    /// Bytes not yet written.
    pending: Vec<u8>,
}

impl Stream {
    pub fn new(device: Device, buffering: Buffering) -> Self {
        Self {
            device,
            buffering,
            ahead: Vec::new(),
            consumed: 0,
            next_read_size: BUFFER_SIZE,
            pending: Vec::new(),
        }
    }

    /// The bytes read ahead, after waiting for more if there are none. Empty at the end of the file.
    #[inline]
    pub fn fill(&mut self, vm: &mut Vm) -> Result<&[u8], Failure> {
        if let Device::C { .. } = self.device {
            self.next_read_size = PEEK_SIZE;
            self.refill(vm)?;
            self.consumed = self.ahead.len();
            return Ok(&self.ahead);
        }
        if self.consumed == self.ahead.len() {
            self.refill(vm)?;
        }
        Ok(self.unread())
    }

    /// The first byte that [`fill`](Self::fill) would give.
    #[inline]
    pub fn peek(&mut self, vm: &mut Vm) -> Result<Option<u8>, Failure> {
        if let Device::C { file, .. } = &mut self.device
            && file.has_input()
        {
            let mut byte = [0];
            return Ok((file.peek(&mut byte)? > 0).then_some(byte[0]));
        }
        Ok(self.fill(vm)?.first().copied())
    }

    /// The bytes that were read ahead and are not used yet.
    #[inline]
    pub fn unread(&self) -> &[u8] {
        &self.ahead[self.consumed..]
    }

    /// Adds bytes that came from the device by another way.
    pub fn append_unread(&mut self, bytes: &[u8]) {
        self.ahead.drain(..std::mem::take(&mut self.consumed));
        self.ahead.extend_from_slice(bytes);
    }

    #[cold]
    fn refill(&mut self, vm: &mut Vm) -> Result<(), Failure> {
        while self.consumed == self.ahead.len() {
            charge_or_kill(vm, self.next_read_size / BYTES_PER_FUEL)?;
            match vm.unlocked(|| self.read_ahead()) {
                Ok(0) => break,
                Ok(_) => {}
                Err(error) if error.kind() == io::ErrorKind::Interrupted => vm.check_kill()?,
                Err(error) => return Err(error.into()),
            }
        }
        Ok(())
    }

    fn read_ahead(&mut self) -> io::Result<usize> {
        self.flush()?;
        self.consumed = 0;
        self.ahead.resize(std::mem::replace(&mut self.next_read_size, BUFFER_SIZE), 0);
        let outcome = self.device.read(&mut self.ahead);
        self.ahead.truncate(*outcome.as_ref().unwrap_or(&0));
        outcome
    }

    /// Uses up the first `count` bytes that [`fill`](Self::fill) gave.
    pub fn consume(&mut self, count: usize) {
        match &mut self.device {
            Device::C { file, .. } => file.skip(count),
            _ => self.consumed += count,
        }
    }

    pub fn write(&mut self, vm: &mut Vm, bytes: &[u8]) -> io::Result<()> {
        if !self.device.is_writable() {
            return Err(platform::wrong_direction());
        }
        if self.consumed < self.ahead.len() {
            // Writing goes on from where the script has read to. A device that cannot seek has
            // separate directions, and keeps what was read ahead.
            self.seek(SeekFrom::Current(0)).ok();
        }
        let is_due = match self.buffering {
            Buffering::None => true,
            Buffering::Line => bytes.contains(&b'\n'),
            Buffering::Full => false,
        };
        if let Device::C { .. } = self.device {
            let outcome = vm.unlocked(|| self.device.write(bytes));
            return outcome
                .and_then(|()| if is_due { vm.unlocked(|| self.flush()) } else { Ok(()) });
        }
        if self.pending.len() + bytes.len() > BUFFER_SIZE {
            vm.unlocked(|| self.flush())?;
        }
        if bytes.len() > BUFFER_SIZE {
            return vm.unlocked(|| self.device.write(bytes));
        }
        self.pending.extend_from_slice(bytes);
        if is_due { vm.unlocked(|| self.flush()) } else { Ok(()) }
    }

    /// Writes out what is pending. After a failure it is dropped, as C drops it.
    pub fn flush(&mut self) -> io::Result<()> {
        if let Device::C { file, is_command } = &mut self.device {
            return file.flush().inspect_err(|error| {
                if *is_command {
                    standard::exit_if_unread(error);
                }
            });
        }
        if self.pending.is_empty() {
            return Ok(());
        }
        let outcome = self.device.write(&self.pending);
        self.pending.clear();
        outcome
    }

    pub fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        self.flush()?;
        let position = self.device.seek(before_unread(to, self.unread().len()))?;
        self.consumed = self.ahead.len();
        Ok(position)
    }

    /// As [`seek`](Self::seek), but a move forward within the unread bytes of a file keeps the rest.
    pub fn seek_lazily(&mut self, to: SeekFrom) -> io::Result<u64> {
        let unread = self.unread().len() as u64;
        let Device::File { file, .. } = &mut self.device else { return self.seek(to) };
        if unread > 0 {
            let here = file.stream_position()?.saturating_sub(unread);
            let distance = match to {
                SeekFrom::Start(target) => target.checked_sub(here),
                SeekFrom::Current(offset) => offset.try_into().ok(),
                SeekFrom::End(_) => None,
            };
            if let Some(distance) = distance.filter(|&distance| distance <= unread) {
                self.consume(distance as usize);
                return Ok(here + distance);
            }
        }
        self.next_read_size = READ_SIZE_AFTER_SEEK;
        self.seek(to)
    }

    /// Closes the device. For a pipe, waits for its process and gives the status.
    pub fn close(&mut self) -> io::Result<Option<ExitStatus>> {
        let flushed = self.flush();
        (self.ahead, self.consumed, self.pending) = (Vec::new(), 0, Vec::new());
        match std::mem::replace(&mut self.device, Device::Closed) {
            Device::Pipe(mut child) => {
                standard::flush_output();
                child.stdout = None;
                let status = child.wait()?;
                // A process that failed is the likelier cause, and tells more.
                if status.success() { flushed.map(|()| Some(status)) } else { Ok(Some(status)) }
            }
            Device::File { file, .. } => flushed.and(platform::close(file)).map(|()| None),
            _ => flushed.map(|()| None),
        }
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        // A script that wants to hear of a failure closes its file. C may have closed its own.
        if !self.pending.is_empty() {
            self.flush().ok();
        }
    }
}

/// A stream that several threads may use.
pub(crate) struct SharedStream {
    stream: Mutex<Stream>,
    /// Its place among the files that are flushed at exit.
    pub(super) tracked_at: OnceLock<u64>,
}

impl SharedStream {
    pub(super) fn new(device: Device, buffering: Buffering) -> Arc<Self> {
        Arc::new(Self {
            stream: Mutex::new(Stream::new(device, buffering)),
            tracked_at: OnceLock::new(),
        })
    }

    pub(super) fn lock(&self, vm: &mut Vm) -> MutexGuard<'_, Stream> {
        self.try_lock().unwrap_or_else(|| vm.unlocked(|| self.wait()))
    }

    /// Locks the stream, for a thread that does not hold a universe's lock.
    pub(super) fn wait(&self) -> MutexGuard<'_, Stream> {
        self.stream.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) fn try_lock(&self) -> Option<MutexGuard<'_, Stream>> {
        match self.stream.try_lock() {
            Ok(stream) => Some(stream),
            Err(TryLockError::Poisoned(poisoned)) => Some(poisoned.into_inner()),
            Err(TryLockError::WouldBlock) => None,
        }
    }
}
