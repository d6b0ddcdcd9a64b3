//! What differs between operating systems, and what WebAssembly in a browser lacks.
//!
//! The standard library panics when asked there for the time or a temporary folder, so only this
//! module asks.

use std::borrow::Cow;
use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io;
use std::path::PathBuf;
use std::process::{Command, ExitStatus};

/// The C library's `EBADF`.
const BAD_DESCRIPTOR: i32 = 9;

/// Whole seconds, from the clock that C's `time` reads. It lags by a few milliseconds at most, and
/// is several times as quick as the exact one.
#[cfg(target_os = "linux")]
#[inline]
pub(crate) fn unix_time() -> i64 {
    rustix::time::clock_gettime(rustix::time::ClockId::RealtimeCoarse).tv_sec
}

#[cfg(not(target_os = "linux"))]
pub(crate) fn unix_time() -> i64 {
    use std::time::{SystemTime, UNIX_EPOCH};
    if !ciranda_vm::HAS_SYSTEM {
        return 0;
    }
    SystemTime::now()
        .duration_since(UNIX_EPOCH)
        .map_or(0, |elapsed| elapsed.as_secs().cast_signed())
}

/// Processor time in seconds, to the microsecond as C's `clock` gives it.
#[cfg(unix)]
pub(crate) fn processor_time() -> f64 {
    let time = rustix::time::clock_gettime(rustix::time::ClockId::ProcessCPUTime);
    (time.tv_sec as f64 * 1e6 + (time.tv_nsec / 1000) as f64) / 1e6
}

/// Seconds since the first call: on Windows, C's `clock` also counts elapsed time.
#[cfg(not(unix))]
pub(crate) fn processor_time() -> f64 {
    use std::sync::LazyLock;
    use std::time::Instant;
    static START: LazyLock<Instant> = LazyLock::new(Instant::now);
    if ciranda_vm::HAS_SYSTEM { START.elapsed().as_secs_f64() } else { 0.0 }
}

/// A Lua string as a path, a command or a variable's name.
pub fn os_string(bytes: &[u8]) -> OsString {
    os_str(bytes).into_owned()
}

/// As [`os_string`], with no copy where the system takes any bytes.
pub(crate) fn os_str(bytes: &[u8]) -> Cow<'_, OsStr> {
    #[cfg(unix)]
    return Cow::Borrowed(std::os::unix::ffi::OsStrExt::from_bytes(bytes));
    #[cfg(not(unix))]
    return Cow::Owned(String::from_utf8_lossy(bytes).into_owned().into());
}

/// The system's own words for an error, as C's `strerror` gives them.
pub fn describe_error(error: &io::Error) -> String {
    let mut text = error.to_string();
    text.truncate(text.rfind(" (os error ").unwrap_or(text.len()));
    text
}

/// The error of reading from what is open only for writing, or the reverse.
pub(crate) fn wrong_direction() -> io::Error {
    if cfg!(unix) {
        io::Error::from_raw_os_error(BAD_DESCRIPTOR)
    } else {
        io::Error::new(io::ErrorKind::PermissionDenied, "Bad file descriptor")
    }
}

/// The error of seeking in a pipe or a terminal.
pub(crate) fn not_seekable() -> io::Error {
    #[cfg(unix)]
    return rustix::io::Errno::SPIPE.into();
    #[cfg(not(unix))]
    return io::ErrorKind::NotSeekable.into();
}

/// A second handle on a standard stream, which shares its position.
#[cfg(unix)]
pub(crate) fn duplicate(stream: impl std::os::fd::AsFd) -> io::Result<File> {
    Ok(stream.as_fd().try_clone_to_owned()?.into())
}

#[cfg(not(unix))]
pub(crate) fn duplicate<T>(_stream: T) -> io::Result<File> {
    Err(not_seekable())
}

/// Closes a file. A network or a quota may report only now that an earlier write was lost.
pub fn close(file: File) -> io::Result<()> {
    #[cfg(unix)]
    nix::unistd::close(file)?;
    #[cfg(not(unix))]
    drop(file);
    Ok(())
}

/// The system's shell, set to run `line`.
pub(crate) fn shell(line: &[u8]) -> Command {
    let mut shell = Command::new(if cfg!(windows) { "cmd" } else { "/bin/sh" });
    #[cfg(unix)]
    std::os::unix::process::CommandExt::arg0(&mut shell, "sh");
    #[cfg(windows)]
    std::os::windows::process::CommandExt::raw_arg(shell.arg("/C"), os_string(line));
    #[cfg(not(windows))]
    shell.arg("-c").arg(os_string(line));
    shell
}

/// How a process ended: `exit` and its status, or `signal` and its number.
pub(crate) fn ending(status: ExitStatus) -> (&'static str, i32) {
    #[cfg(unix)]
    if let Some(signal) = std::os::unix::process::ExitStatusExt::signal(&status) {
        return ("signal", signal);
    }
    ("exit", status.code().unwrap_or(-1))
}

/// A file that vanishes when it is closed.
pub(crate) fn temporary_file() -> io::Result<File> {
    #[cfg(any(unix, windows))]
    return tempfile::tempfile();
    #[cfg(not(any(unix, windows)))]
    return Err(io::ErrorKind::Unsupported.into());
}

/// The path of a new empty file.
pub(crate) fn temporary_path() -> io::Result<PathBuf> {
    #[cfg(any(unix, windows))]
    return Ok(tempfile::Builder::new().prefix("lua_").tempfile()?.into_temp_path().keep()?);
    #[cfg(not(any(unix, windows)))]
    return Err(io::ErrorKind::Unsupported.into());
}
