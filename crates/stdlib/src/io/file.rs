//! File handles and their methods.

use std::cell::{Cell, OnceCell};
use std::io::SeekFrom;
use std::rc::Rc;
use std::sync::Arc;

use ciranda_vm::{Call, Decision, Error, Native, Result, Userdata, Value, Vm};

use super::c_files::{self, CView};
use super::read::read_formats;
use super::stream::{BUFFER_SIZE, Buffering, Failure, SharedStream};
use super::write::write_arguments;
use crate::support::{
    arg_choice, registry_table, return_exit_status, return_failure, return_outcome,
    return_system_error, return_text, set_text_field,
};
use crate::{platform, register, tostring};

/// The `__name` of a file, and the key of its metatable in the registry.
const TYPE_NAME: &str = "FILE*";
/// The most formats that `lines` takes.
const MAX_LINE_FORMATS: usize = 250;

/// `file:close()`
pub static CLOSE_FILE: Native =
    Native::new("close", |call| open_file(call, 1).and_then(|file| close(call, file)));

static METHODS: &[&Native] = &[
    &CLOSE_FILE,
    &Native::new("flush", |call| open_file(call, 1).and_then(|file| flush(call, file))),
    &Native::new("lines", lines),
    &Native::new("read", |call| open_file(call, 1).and_then(|file| read(call, file, 2))),
    &Native::new("seek", seek),
    &Native::new("setvbuf", setvbuf),
    &Native::new("write", |call| {
        open_file(call, 1).and_then(|file| write_arguments(call, file, 2))
    }),
];

static METAMETHODS: &[&Native] = &[
    &Native::new("__close", release),
    &Native::new("__gc", release),
    &Native::new("__tostring", describe),
];

static NEXT_LINE: Native = Native::new("lines_next", next_line);
static ITERATORS: &[&Native] = &[&NEXT_LINE];

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum State {
    /// Open, and never closed.
    Standard,
    Open,
    Closed,
}

/// What a file's userdata holds.
pub(super) struct File {
    stream: Arc<SharedStream>,
    state: Cell<State>,
    pub c_view: OnceCell<Rc<dyn CView>>,
}

impl File {
    pub fn new(stream: Arc<SharedStream>, state: State) -> Self {
        Self { stream, state: Cell::new(state), c_view: OnceCell::new() }
    }

    /// The file in a userdata that was already checked to be one.
    pub fn of(userdata: &Userdata) -> &Self {
        userdata.get().expect("the userdata is a file")
    }

    /// The stream, which stays valid across safe points whatever becomes of the handle.
    pub fn stream(&self) -> Arc<SharedStream> {
        Arc::clone(&self.stream)
    }

    pub fn is_closed(&self) -> bool {
        self.state.get() == State::Closed || self.c_view.get().is_some_and(|view| view.is_closed())
    }
}

pub(super) fn make_metatable(vm: &mut Vm) -> Result<()> {
    let (metatable, methods) = (vm.map(METAMETHODS.len() + 2)?, vm.map(METHODS.len())?);
    vm.raw_set_field(vm.registry(), TYPE_NAME, metatable)?;
    register(vm, methods, "io.file", METHODS)?;
    vm.register_natives("io.file", ITERATORS);
    vm.raw_set_field(metatable, "__index", methods)?;
    set_text_field(vm, metatable, "__name", TYPE_NAME.as_bytes())?;
    register(vm, metatable, "io.file", METAMETHODS)
}

pub(super) fn new_file(vm: &mut Vm, stream: Arc<SharedStream>, state: State) -> Result<Userdata> {
    let metatable = registry_table(vm, TYPE_NAME)?;
    let file = vm.userdata(File::new(stream, state), 0)?;
    if state == State::Open {
        // The buffer's weight also hurries the collection of forgotten descriptors.
        vm.set_external_bytes(file, BUFFER_SIZE)?;
    }
    vm.set_metatable(file.into(), Some(metatable));
    Ok(file)
}

/// `value` if it is a file, open or closed.
#[inline]
pub(super) fn as_file(vm: &mut Vm, value: Value) -> Result<Option<Userdata>> {
    match value.as_userdata() {
        Some(userdata) if userdata.get::<File>().is_none() => c_files::stand_in(vm, userdata),
        file => Ok(file),
    }
}

fn any_file(call: &mut Call, n: usize) -> Result<Userdata> {
    let value = call.arg(n);
    as_file(call, value)?.ok_or_else(|| call.type_error(n, TYPE_NAME))
}

/// Argument `n`, which must be an open file.
pub(super) fn open_file(call: &mut Call, n: usize) -> Result<Userdata> {
    let file = any_file(call, n)?;
    if File::of(&file).is_closed() {
        return Err(Error::message("attempt to use a closed file"));
    }
    Ok(file)
}

/// `file:close()`
pub(super) fn close(call: &mut Call, file: Userdata) -> Result<Decision> {
    if File::of(&file).state.get() == State::Standard {
        return return_failure(call, b"cannot close standard file");
    }
    if let Some(request) = c_files::request_close(call, file) {
        return request;
    }
    match close_stream(call, file)? {
        Ok(Some(status)) => return_exit_status(call, Ok(status)),
        outcome => return_outcome(call, outcome.map(drop), None),
    }
}

fn close_stream(
    call: &mut Call,
    file: Userdata,
) -> Result<std::io::Result<Option<std::process::ExitStatus>>> {
    call.commit();
    call.set_external_bytes(file, 0)?;
    File::of(&file).state.set(State::Closed);
    File::of(&file).c_view.get().inspect(|view| view.close());
    let stream = File::of(&file).stream();
    Ok(call.unlocked(|| stream.wait().close()))
}

/// `__gc` and `__close`, which disregard a failure.
fn release(call: &mut Call) -> Result<Decision> {
    let file = any_file(call, 1)?;
    if File::of(&file).state.get() == State::Open {
        if let Some(request) = c_files::request_close(call, file) {
            return request;
        }
        close_stream(call, file)?.ok();
    }
    call.ret([])
}

/// `__tostring`
fn describe(call: &mut Call) -> Result<Decision> {
    let file = any_file(call, 1)?;
    let detail = match File::of(&file).is_closed() {
        true => "closed".to_owned(),
        false => tostring::address(call, c_files::handle(file))?,
    };
    return_text(call, format!("file ({detail})").as_bytes())
}

/// `file:flush()`
pub(super) fn flush(call: &mut Call, file: Userdata) -> Result<Decision> {
    let stream = File::of(&file).stream();
    let outcome = call.unlocked(|| stream.wait().flush());
    return_outcome(call, outcome, None)
}

/// `file:read(...)`, with the formats from slot `first` on.
pub(super) fn read(call: &mut Call, file: Userdata, first: usize) -> Result<Decision> {
    let last = call.top();
    match read_formats(call, &File::of(&file).stream(), first, last) {
        Ok(()) => call.ret_from(last + 1),
        Err(Failure::System(error)) => return_system_error(call, &error, None),
        Err(Failure::Raised(error)) => Err(error),
    }
}

/// `file:lines(...)`
fn lines(call: &mut Call) -> Result<Decision> {
    open_file(call, 1)?;
    let iterator = line_iterator(call, false)?;
    call.ret1(iterator)
}

/// An iterator over the file in slot 1, by the formats in the other slots.
///
/// Its upvalues are the file, the number of formats, whether to close the file at its end, and the
/// formats. The debug library can put anything in them.
pub(super) fn line_iterator(call: &mut Call, close_at_end: bool) -> Result<Value> {
    if call.top() > MAX_LINE_FORMATS + 1 {
        return Err(call.arg_error(MAX_LINE_FORMATS + 2, "too many arguments"));
    }
    let (file, formats) = call.slots().split_at(1);
    let upvalues = [file, &[(formats.len() as i64).into(), close_at_end.into()], formats].concat();
    Ok(call.native_closure(&NEXT_LINE, &upvalues)?.into())
}

fn next_line(call: &mut Call) -> Result<Decision> {
    let handle = call.upvalue(0);
    let file = as_file(call, handle)?.filter(|file| !File::of(file).is_closed());
    let file = file.ok_or_else(|| Error::message("file is already closed"))?;
    call.truncate(0);
    call.push(handle)?;
    for n in 0..call.upvalue(1).as_int().unwrap_or(0).clamp(0, MAX_LINE_FORMATS as i64) as usize {
        let format = call.upvalue(3 + n);
        call.push(format)?;
    }
    let last = call.top();
    match read_formats(call, &File::of(&file).stream(), 2, last) {
        Ok(()) if call.slot(last + 1).is_truthy() => call.ret_from(last + 1),
        Ok(()) if call.upvalue(2).is_truthy() => release(call),
        Ok(()) => call.ret([]),
        Err(Failure::System(error)) => Err(Error::message(platform::describe_error(&error))),
        Err(Failure::Raised(error)) => Err(error),
    }
}

/// `file:seek([whence [, offset]])`
fn seek(call: &mut Call) -> Result<Decision> {
    type Whence = fn(i64) -> SeekFrom;
    // A negative start keeps its sign on the way to the system, which refuses it.
    const WHENCE: [(&str, Whence); 3] = [
        ("set", |offset| SeekFrom::Start(offset.cast_unsigned())),
        ("cur", SeekFrom::Current),
        ("end", SeekFrom::End),
    ];
    let stream = File::of(&open_file(call, 1)?).stream();
    let whence = arg_choice(call, 2, Some(SeekFrom::Current as Whence), &WHENCE)?;
    let to = whence(call.opt_int(3, 0)?);
    call.commit();
    match call.unlocked(|| stream.wait().seek_lazily(to)) {
        Ok(position) => call.ret1(position.cast_signed()),
        Err(error) => return_system_error(call, &error, None),
    }
}

/// `file:setvbuf(mode [, size])`. The size is only a hint, and is not taken.
fn setvbuf(call: &mut Call) -> Result<Decision> {
    const MODES: [(&str, Buffering); 3] =
        [("no", Buffering::None), ("line", Buffering::Line), ("full", Buffering::Full)];
    let stream = File::of(&open_file(call, 1)?).stream();
    let buffering = arg_choice(call, 2, None, &MODES)?;
    call.opt_int(3, 0)?;
    let outcome = call.unlocked(|| {
        let mut stream = stream.wait();
        stream.buffering = buffering;
        stream.flush()
    });
    return_outcome(call, outcome, None)
}
