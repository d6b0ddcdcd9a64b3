//! The options that profile a script or measure its coverage, and the files that they write.

use std::fmt::Display;
use std::fs::{File, OpenOptions};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use ciranda::Cx;
use ciranda_tools::{Coverage, Profiler};
use same_file::Handle;

use crate::console::write_error;

/// The files that have been asked for.
#[derive(Default)]
pub struct ToolOptions {
    pub profile: Option<PathBuf>,
    pub memory_profile: Option<PathBuf>,
    pub heap_summary: Option<PathBuf>,
    pub coverage: Option<PathBuf>,
}

type Writer = Box<dyn FnOnce(&Path, &File) -> io::Result<()> + Send>;

/// A file that is written when the script ends, however it does.
struct Output {
    /// What a message about it starts with.
    program: String,
    path: PathBuf,
    file: Handle,
    /// Whether what it had is to go. That is not so for a device, or a file that output is sent to.
    is_replaced: bool,
    write: Writer,
}

static OUTPUTS: Mutex<Vec<Output>> = Mutex::new(Vec::new());

/// The value of an option that names a file to write.
pub fn output_path(option: &[u8], word: &[u8]) -> Result<PathBuf, String> {
    #[cfg(unix)]
    let path = PathBuf::from(<std::ffi::OsStr as std::os::unix::ffi::OsStrExt>::from_bytes(word));
    #[cfg(not(unix))]
    let path = PathBuf::from(String::from_utf8_lossy(word).into_owned());
    // If the file's name has been forgotten, this is the script's.
    if is_script(&path) {
        let option = option.escape_ascii();
        return Err(format!(
            "'{option}' needs a file to write, not the script '{}'",
            path.display()
        ));
    }
    Ok(path)
}

fn is_script(path: &Path) -> bool {
    let mut start = [0; 2];
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("lua"))
        || path.is_file()
            && File::open(path).and_then(|mut file| file.read_exact(&mut start)).is_ok()
            && start == *b"#!"
}

/// Starts the tools. Returns the profiler of memory, which is to be stopped before the state is
/// closed.
pub fn start(cx: &mut Cx, program: &str, options: &ToolOptions) -> io::Result<Option<Profiler>> {
    if let Some(path) = &options.coverage {
        let coverage = Coverage::start(cx);
        write_at_end(program, path, move |_, file| {
            let mut report = coverage.report();
            // A script can give a chunk any name, but `genhtml` wants to read each file.
            report.files.retain(|path, _| path.is_file());
            report.write_lcov(file)
        })?;
    }
    let memory = match options.heap_summary {
        Some(_) => Some(Profiler::allocations_and_heap(cx)),
        None => options.memory_profile.as_ref().map(|_| Profiler::allocations(cx)),
    };
    if let Some((path, memory)) = options.heap_summary.as_ref().zip(memory.clone()) {
        write_at_end(program, path, move |_, mut file| {
            let text = memory.profile().largest_heap().map(ToString::to_string);
            file.write_all(text.unwrap_or_default().as_bytes())
        })?;
    }
    let time = options.profile.as_ref().map(|_| Profiler::time(cx)).transpose()?;
    for (path, profiler) in [(&options.profile, time), (&options.memory_profile, memory.clone())] {
        if let Some((path, profiler)) = path.as_ref().zip(profiler) {
            write_at_end(program, path, move |path, file| profiler.profile().write_as(path, file))?;
        }
    }
    Ok(memory)
}

/// Opens the file now, so that a wrong name does not waste a run.
fn write_at_end(
    program: &str,
    path: &Path,
    write: impl FnOnce(&Path, &File) -> io::Result<()> + Send + 'static,
) -> io::Result<()> {
    let failure = |cause: &dyn Display| io::Error::other(format!("{}: {cause}", path.display()));
    let file = OpenOptions::new().write(true).create(true).truncate(false).open(path);
    let file = file.and_then(Handle::from_file).map_err(|error| failure(&error))?;
    let stream = [Handle::stdout(), Handle::stderr()].into_iter().flatten().find(|it| *it == file);
    let is_replaced = stream.is_none() && path.is_file();
    let mut outputs = OUTPUTS.lock().unwrap_or_else(PoisonError::into_inner);
    if is_replaced && outputs.iter().any(|other| other.file == file) {
        return Err(failure(&"two options name this file"));
    }
    if outputs.is_empty() {
        finish_at_exit();
    }
    outputs.push(Output {
        program: program.into(),
        path: path.into(),
        file: stream.unwrap_or(file),
        is_replaced,
        write: Box::new(write),
    });
    Ok(())
}

/// A script may end the process by itself, as test runners do with `os.exit`.
#[allow(unsafe_code)]
fn finish_at_exit() {
    // SAFETY: this is C's `atexit`, which takes any function.
    unsafe extern "C" {
        safe fn atexit(function: extern "C" fn()) -> std::ffi::c_int;
    }
    extern "C" fn on_exit() {
        finish();
    }
    atexit(on_exit);
}

/// Writes the files, unless that has been done. Returns whether all went well.
pub fn finish() -> bool {
    let outputs = std::mem::take(&mut *OUTPUTS.lock().unwrap_or_else(PoisonError::into_inner));
    let failures = outputs.into_iter().filter_map(|output| {
        let Output { program, path, file, is_replaced, write } = output;
        let emptied = if is_replaced { file.as_file().set_len(0) } else { Ok(()) };
        let error = emptied.and_then(|()| write(&path, file.as_file())).err()?;
        Some(format!("{program}: cannot write {}: {error}\n", path.display()))
    });
    failures.inspect(|message| write_error(message.as_bytes())).count() == 0
}
