//! Turns source text or a binary chunk into a function, within the VM's limits.
//!
//! [`load`] and [`compile`] may collect garbage, so a source that is a Lua string must be reachable.

use std::fs::File;
use std::io;

use ciranda_bytecode::{Chunk, Verified, chunk, short_source};
use ciranda_compiler::{CompileError, Options, ReplLocal, SyntaxError};
use ciranda_vm::{Error, Function, Str, Value, Vm};

use crate::io::{Failure, read_to_end};
use crate::{Selection, host, platform};

const BYTE_ORDER_MARK: &[u8] = b"\xEF\xBB\xBF";

/// The kinds of chunk that may be loaded, spelled as for Lua's `load`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Mode<'a>(pub &'a [u8]);

impl Mode<'_> {
    /// Source text only.
    pub const TEXT: Self = Self(b"t");
    /// Binary chunks only.
    pub const BINARY: Self = Self(b"b");
    /// Both.
    pub const ANY: Self = Self(b"bt");

    /// What remains of this mode for a script, which the host may have denied binary chunks.
    pub(crate) fn for_script(self, vm: &mut Vm) -> Self {
        match host::allows(vm, Selection::BINARY_CHUNKS) || !self.0.contains(&b'b') {
            true => self,
            false if self.0.contains(&b't') => Self::TEXT,
            false => Self(b""),
        }
    }
}

/// Why a chunk did not load.
#[derive(Debug)]
pub enum LoadError {
    /// The source is not valid Lua.
    Syntax(SyntaxError),
    /// The file is unreadable, the mode forbids the chunk, or a binary chunk is damaged.
    Refused(Vec<u8>),
    /// The VM ran out of memory or was killed.
    Stopped(Error),
}

impl LoadError {
    /// The message that Lua's `load` returns, or else the error that it raises.
    pub fn into_message(self) -> Result<Vec<u8>, Error> {
        match self {
            Self::Syntax(error) => Ok(error.message),
            Self::Refused(message) => Ok(message),
            Self::Stopped(error) => Err(error),
        }
    }

    /// The error that a searcher raises for the module `name`, found in `file`.
    pub(crate) fn for_module(self, name: &[u8], file: &[u8]) -> Error {
        self.into_message().map_or_else(
            |error| error,
            |reason| {
                Error::message(
                    [b"error loading module '", name, b"' from file '", file, b"':\n\t", &reason]
                        .concat(),
                )
            },
        )
    }
}

impl From<Error> for LoadError {
    fn from(error: Error) -> Self {
        Self::Stopped(error)
    }
}

impl From<LoadError> for Error {
    fn from(error: LoadError) -> Self {
        error.into_message().map_or_else(|error| error, Self::plain)
    }
}

/// Loads a chunk, with `env` as its first upvalue. `name` is as for Lua's `load`: `@file` or `=label`.
pub fn load(
    vm: &mut Vm,
    source: &[u8],
    name: &[u8],
    mode: Mode<'_>,
    env: Value,
) -> Result<Function, LoadError> {
    load_named(vm, source, ChunkName::Bytes(name), mode, env)
}

/// The name of a chunk.
#[derive(Clone, Copy)]
pub(crate) enum ChunkName<'a> {
    Bytes(&'a [u8]),
    /// A reachable string, which the function shares. It is often the whole source.
    Shared(&'a Str),
}

/// As [`load`], for a name of either kind.
pub(crate) fn load_named(
    vm: &mut Vm,
    source: &[u8],
    name: ChunkName,
    mode: Mode<'_>,
    env: Value,
) -> Result<Function, LoadError> {
    let shared_name = match name {
        ChunkName::Shared(&name) if !chunk::is_binary(source) => Some(name),
        _ => None,
    };
    vm.push(env)?;
    let function = compile_named(vm, source, name, mode, None).and_then(|chunk| {
        Ok(match vm.load_named(&chunk, shared_name, env) {
            Err(error) if error.is_memory() => {
                vm.collect_without_finalizers()?;
                vm.load_named(&chunk, shared_name, env)?
            }
            outcome => outcome?,
        })
    });
    vm.pop();
    function
}

/// Compiles or reads a chunk, and leaves room in the heap to load it.
///
/// `repl_locals` is as in the compiler's [`Options`].
pub fn compile(
    vm: &mut Vm,
    source: &[u8],
    name: &[u8],
    mode: Mode<'_>,
    repl_locals: Option<&mut Vec<ReplLocal>>,
) -> Result<Verified, LoadError> {
    compile_named(vm, source, ChunkName::Bytes(name), mode, repl_locals)
}

/// As [`compile`]. Source with a shared name gives a chunk that has no copy of it.
fn compile_named(
    vm: &mut Vm,
    source: &[u8],
    name: ChunkName,
    mode: Mode<'_>,
    repl_locals: Option<&mut Vec<ReplLocal>>,
) -> Result<Verified, LoadError> {
    let (name, is_copied) = match name {
        ChunkName::Bytes(name) => (name, true),
        ChunkName::Shared(name) => (name.as_bytes(), false),
    };
    let is_binary = chunk::is_binary(source);
    let (letter, kind) = if is_binary { (b'b', "binary") } else { (b't', "text") };
    if !mode.0.contains(&letter) {
        let start = format!("attempt to load a {kind} chunk (mode is '");
        return Err(LoadError::Refused([start.as_bytes(), mode.0, b"')"].concat()));
    }
    vm.charge(source.len());
    let keeps_every_line = vm.hook(vm.current_thread()).is_some_and(|hook| hook.lines);
    let compiler = host::services(vm).compiler.take_if(|_| !is_binary);
    let mut stop = None;
    let mut monitor = |held: usize| {
        stop = vm.check_kill().and_then(|()| vm.make_room(held)).err();
        stop.is_none()
    };
    if is_binary {
        return chunk::read_monitored(source, &mut monitor).map_err(|error| {
            if let Some(error) = stop {
                return error.into();
            }
            let name = match name {
                [b'@' | b'=', name @ ..] => name,
                _ if chunk::is_binary(name) => b"binary string",
                _ => name,
            };
            LoadError::Refused([name, format!(": bad binary format ({error})").as_bytes()].concat())
        });
    }

    let mut compiler = compiler.unwrap_or_default();
    let options = Options { monitor: Some(&mut monitor), repl_locals, keeps_every_line };
    let compiled = compiler.compile(source, name, options);
    host::services(vm).compiler = Some(compiler);
    match compiled {
        Ok(main) => {
            Verified::new(Chunk { source: is_copied.then(|| name.into()), main }).map_err(|error| {
                let fault = format!(": the compiler made invalid code: {error}");
                LoadError::Refused([&short_source(name), fault.as_bytes()].concat())
            })
        }
        Err(CompileError::Syntax(error)) => Err(LoadError::Syntax(error)),
        Err(CompileError::Stopped) => Err(stop.unwrap_or_else(Error::memory).into()),
    }
}

/// The chunk in a file's contents: what follows any byte order mark and any first line that starts
/// with `#`. Source text keeps that line's end, so that line numbers stay right.
pub fn file_chunk(contents: &[u8]) -> &[u8] {
    let text = contents.strip_prefix(BYTE_ORDER_MARK).unwrap_or(contents);
    if !text.starts_with(b"#") {
        return text;
    }
    match &text[memchr::memchr(b'\n', text).unwrap_or(text.len())..] {
        [_, rest @ ..] if chunk::is_binary(rest) => rest,
        rest => rest,
    }
}

/// The chunk name and the contents of the file at `path`, or of standard input. A safe point.
pub fn read_chunk_file(vm: &mut Vm, path: Option<&[u8]>) -> Result<(Vec<u8>, Vec<u8>), LoadError> {
    let refuse = |action: &str, error: io::Error| {
        let reason = platform::describe_error(&error);
        let path = path.unwrap_or(b"stdin");
        LoadError::Refused([action.as_bytes(), path, b": ", reason.as_bytes()].concat())
    };
    let (name, file) = match path {
        Some(path) => {
            let native = platform::os_string(path);
            let file = vm.unlocked(|| File::open(native));
            ([b"@", path].concat(), Some(file.map_err(|error| refuse("cannot open ", error))?))
        }
        None => (b"=stdin".to_vec(), None),
    };
    match read_to_end(vm, file) {
        Ok(contents) => Ok((name, contents)),
        Err(Failure::System(error)) => Err(refuse("cannot read ", error)),
        Err(Failure::Raised(error)) => Err(error.into()),
    }
}

/// Loads the file at `path`, or standard input, for a script.
pub(crate) fn load_file(
    vm: &mut Vm,
    path: Option<&[u8]>,
    mode: Mode<'_>,
    env: Value,
) -> Result<Function, LoadError> {
    let (name, contents) = read_chunk_file(vm, path)?;
    let mode = mode.for_script(vm);
    load(vm, file_chunk(&contents), &name, mode, env)
}
