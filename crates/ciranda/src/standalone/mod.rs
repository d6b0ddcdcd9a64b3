//! For a program that stands in for the `lua` command, and so owns the process's standard streams.
//!
//! A state that is built with [`Builder::standalone`](crate::Builder::standalone) differs in this:
//!
//! - Output is written in blocks unless it goes to a terminal, and a closed pipe ends the process
//!   quietly. Call [`flush_files`] before the process exits.
//! - When the search for a module whose name ends in `.lua` fails, the name is tried as a file.
//! - Each task that the host starts becomes the main thread, and takes over the debug hook of the
//!   one before, as `lua` runs all its chunks in one thread.

mod repl;

use std::sync::Arc;

use ciranda_stdlib::{LoadError, Mode};
use ciranda_vm::Vm;
pub use repl::ReplScope;

use crate::syntax::SyntaxError;
use crate::{
    Bytes, Cx, Error, ErrorKind, FromLuaMulti, Function, IntoLuaMulti, Libs, Lua, Result, Value,
    panics,
};

/// Writes out the output and every open file of every state, as C does when a process exits.
pub fn flush_files() {
    ciranda_stdlib::flush_files();
}

/// Writes out the buffered output, so that what the program writes itself comes after it.
pub fn flush_output() {
    ciranda_stdlib::flush_output();
}

/// Flushes the output, and says whether scripts have left a line open since the last call.
pub fn take_open_line() -> bool {
    ciranda_stdlib::take_open_line()
}

/// Ends the process quietly if `error`, from a standard stream, means that nobody reads it any more.
pub fn exit_if_unread(error: &std::io::Error) {
    ciranda_stdlib::exit_if_unread(error);
}

/// Turns the warnings that go to standard error on, as `warn("@on")` does.
pub fn show_warnings(cx: &mut Cx) {
    ciranda_stdlib::report_warnings(cx.vm(), true);
}

/// The next line of standard input without its end, from the buffer that `io.read` uses.
pub fn read_line(cx: &mut Cx) -> Result<Option<Vec<u8>>> {
    cx.run_lua(ciranda_stdlib::read_input_line)
}

/// The chunk name and the contents of the file at `path`, or of standard input.
pub fn read_script(cx: &mut Cx, path: Option<&[u8]>) -> Result<(Vec<u8>, Vec<u8>)> {
    loading(cx, |vm| ciranda_stdlib::read_chunk_file(vm, path))
}

/// Loads a chunk as Lua's `load` does, with a `name` such as `@main.lua` or `=stdin`. It may be a
/// binary one if the state has [`Libs::BinaryChunks`].
///
/// An error's [value](Error::value) has the exact bytes of its message. For a fault in source text,
/// [`Error::downcast_ref`] finds a [`SyntaxError`].
pub fn load(cx: &mut Cx, name: &[u8], chunk: &[u8]) -> Result<Function> {
    let mode = mode(cx);
    let function =
        loading(cx, |vm| ciranda_stdlib::load(vm, chunk, name, mode, vm.globals().into()))?;
    Ok(Function::rooted(cx, function))
}

/// The listing of a chunk's bytecode. The arguments are as for [`load`].
pub fn list(cx: &mut Cx, name: &[u8], chunk: &[u8]) -> Result<String> {
    let mode = mode(cx);
    let compiled = loading(cx, |vm| ciranda_stdlib::compile(vm, chunk, name, mode, None))?;
    Ok(ciranda_bytecode::disassemble(compiled.chunk()))
}

/// Calls any value as a task, and [waits](Cx::wait_for) for it.
pub fn call<R: FromLuaMulti + Send + 'static>(
    cx: &mut Cx,
    callee: &Value,
    args: impl IntoLuaMulti,
) -> Result<R> {
    let callee = callee.raw(cx)?;
    let join = cx.spawn_value(callee, args)?;
    cx.wait_for(join)
}

/// As [`Lua::close`], but it leaves the memory for the end of the process to free, which is faster.
/// Rust values that the state holds are not dropped.
pub fn close_and_leak(mut lua: Lua) {
    lua.shut_down_tasks();
    lua.vm().close();
    std::mem::forget(lua);
    panics::resume();
}

fn mode(cx: &Cx) -> Mode<'static> {
    if cx.libs().contains(Libs::BinaryChunks) { Mode::ANY } else { Mode::TEXT }
}

fn loading<T>(cx: &mut Cx, load: impl FnOnce(&mut Vm) -> Result<T, LoadError>) -> Result<T> {
    cx.release_roots();
    let (message, cause) = match cx.with_loans(load) {
        Ok(loaded) => return Ok(loaded),
        Err(LoadError::Stopped(error)) => return Err(cx.caught(error)),
        Err(LoadError::Refused(message)) => (message, None),
        Err(LoadError::Syntax(error)) => (error.message.clone(), Some(SyntaxError::new(error))),
    };
    let mut error = Error::from_value(Bytes(message));
    error.0.kind = ErrorKind::Syntax;
    error.0.source = cause.map(|cause| Arc::new(cause) as _);
    Err(error)
}
