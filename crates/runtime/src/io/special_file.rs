//! FIFOs and devices, which may never be ready. Work on one ends soon after it is given up.

use std::fs::{self, File, OpenOptions};
use std::io::{self, Read, Write};
use std::path::Path;

use super::interest::Interest;

/// What any pipe that has room takes without blocking.
const WRITE_SIZE: usize = if cfg!(target_os = "linux") { 4096 } else { 512 };

/// Whether `path` names something other than a regular file.
pub(super) fn is_special(path: &Path) -> bool {
    fs::metadata(path).is_ok_and(|metadata| !metadata.is_file())
}

/// Reads and writes a special file. Both fail once `interest` is given up.
pub(super) struct SpecialFile<'a> {
    pub file: &'a File,
    pub interest: &'a Interest,
}

impl SpecialFile<'_> {
    fn when_ready(
        &self,
        is_write: bool,
        mut transfer: impl FnMut(&File) -> io::Result<usize>,
    ) -> io::Result<usize> {
        loop {
            let is_ready = system::becomes_ready(self.file, is_write)?;
            self.interest.check()?;
            match is_ready.then(|| transfer(self.file)) {
                Some(Err(error)) if error.kind() == io::ErrorKind::WouldBlock => {}
                Some(outcome) => return outcome,
                None => {}
            }
        }
    }
}

impl Read for SpecialFile<'_> {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        self.when_ready(false, |mut file| file.read(into))
    }
}

impl Write for SpecialFile<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.when_ready(true, |mut file| file.write(&bytes[..bytes.len().min(WRITE_SIZE)]))
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

pub(super) use system::{open, open_stream};

#[cfg(unix)]
mod system {
    use std::os::fd::AsFd;
    use std::os::unix::fs::{FileTypeExt, OpenOptionsExt};
    use std::thread;
    use std::time::Duration;

    use nix::errno::Errno;
    use nix::fcntl::{FcntlArg, OFlag, fcntl};
    use nix::libc::{ENXIO, O_NONBLOCK};
    use nix::poll::{PollFd, PollFlags, poll};

    use super::{File, Interest, OpenOptions, Path, fs, io};

    /// The time between two looks at whether the work is still wanted.
    const PAUSE_MILLISECONDS: u8 = 10;

    /// Opens a special file so that no call on it blocks. A FIFO's writer waits for a reader.
    pub(in crate::io) fn open(
        options: &mut OpenOptions,
        path: &Path,
        interest: &Interest,
    ) -> io::Result<File> {
        let is_fifo = || fs::metadata(path).is_ok_and(|metadata| metadata.file_type().is_fifo());
        loop {
            match options.custom_flags(O_NONBLOCK).open(path) {
                Err(error) if error.raw_os_error() == Some(ENXIO) && is_fifo() => {}
                outcome => return outcome,
            }
            thread::sleep(Duration::from_millis(PAUSE_MILLISECONDS.into()));
            interest.check()?;
        }
    }

    /// As [`open`], for a file that a child may be given, which expects its calls to block and a
    /// FIFO to have had a writer.
    pub(in crate::io) fn open_stream(
        options: &mut OpenOptions,
        writes: bool,
        path: &Path,
        interest: &Interest,
    ) -> io::Result<File> {
        let file = open(options, path, interest)?;
        if !writes && file.metadata()?.file_type().is_fifo() {
            while !has_writer(&file)? && !becomes_ready(&file, false)? {
                interest.check()?;
            }
        }
        let flags = OFlag::from_bits_retain(fcntl(&file, FcntlArg::F_GETFL)?);
        fcntl(&file, FcntlArg::F_SETFL(flags - OFlag::O_NONBLOCK))?;
        Ok(file)
    }

    /// `tee` takes no bytes, and finds the end only of a FIFO that has no writer.
    #[cfg(target_os = "linux")]
    fn has_writer(fifo: &File) -> io::Result<bool> {
        use nix::fcntl::{SpliceFFlags, tee};
        let (_reader, scratch) = io::pipe()?;
        Ok(tee(fifo, scratch, 1, SpliceFFlags::SPLICE_F_NONBLOCK) != Ok(0))
    }

    /// Other systems cannot tell without taking a byte, so the first read waits instead.
    #[cfg(not(target_os = "linux"))]
    fn has_writer(_: &File) -> io::Result<bool> {
        Ok(true)
    }

    pub(super) fn becomes_ready(file: &File, is_write: bool) -> io::Result<bool> {
        let event = if is_write { PollFlags::POLLOUT } else { PollFlags::POLLIN };
        match poll(&mut [PollFd::new(file.as_fd(), event)], PAUSE_MILLISECONDS) {
            Err(Errno::EINTR) => Ok(false),
            outcome => Ok(outcome? > 0),
        }
    }
}

#[cfg(not(unix))]
mod system {
    use super::{File, Interest, OpenOptions, Path, io};

    pub(in crate::io) fn open(
        options: &mut OpenOptions,
        path: &Path,
        _: &Interest,
    ) -> io::Result<File> {
        options.open(path)
    }

    pub(in crate::io) fn open_stream(
        options: &mut OpenOptions,
        _: bool,
        path: &Path,
        interest: &Interest,
    ) -> io::Result<File> {
        open(options, path, interest)
    }

    pub(super) fn becomes_ready(_: &File, _: bool) -> io::Result<bool> {
        Ok(true)
    }
}
