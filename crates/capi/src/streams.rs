//! Files in both directions: `luaL_Stream`, and the standard streams that C code shares.

use std::any::Any;
use std::cell::Cell;
use std::ffi::{CStr, c_int};
use std::io::{self, Seek, SeekFrom, Write};
use std::ptr;
use std::rc::Rc;
use std::sync::Once;

use ciranda_stdlib::{CFile, CLOSE_FILE, CStream, CView, Underlying};
use ciranda_vm::{Userdata, Value, Vm};
use libc::FILE;

use crate::slots::Slots;
use crate::state::State;
use crate::types::{CFunction, Opaque};
use crate::universe::Universe;

/// The most that one look at a file's buffer copies.
const PEEKED_BYTES: usize = 1024;

unsafe extern "C" {
    static stdin: *mut FILE;
    static stdout: *mut FILE;
    static stderr: *mut FILE;
    fn __fwriting(file: *mut FILE) -> c_int;
    fn flockfile(file: *mut FILE);
    fn funlockfile(file: *mut FILE);
}

/// The start of glibc's `FILE`, whose layout is part of its binary interface.
#[repr(C)]
struct ReadBuffer {
    flags: c_int,
    next: *const u8,
    end: *const u8,
    _others: [*const u8; 6],
    /// With [`READS_PUT_BACK`], the bytes that follow those that were put back.
    saved_next: *const u8,
    _backup: *const u8,
    saved_end: *const u8,
}

/// glibc's `_IO_IN_BACKUP`.
const READS_PUT_BACK: c_int = 0x100;

/// A `FILE *` that stays open for as long as this is used.
struct File(*mut FILE);

// SAFETY: C's streams have locks of their own.
unsafe impl Send for File {}

fn checked(has_succeeded: bool) -> io::Result<()> {
    if has_succeeded { Ok(()) } else { Err(io::Error::last_os_error()) }
}

impl Write for File {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        // SAFETY: the file is open, and there are that many bytes.
        let written = unsafe { libc::fwrite(bytes.as_ptr().cast(), 1, bytes.len(), self.0) };
        checked(written > 0 || bytes.is_empty()).map(|()| written)
    }

    fn flush(&mut self) -> io::Result<()> {
        // SAFETY: the file is open.
        checked(unsafe { __fwriting(self.0) == 0 || libc::fflush(self.0) == 0 })
    }
}

impl Seek for File {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        let (offset, whence) = match to {
            SeekFrom::Start(offset) => (offset.cast_signed(), libc::SEEK_SET),
            SeekFrom::Current(offset) => (offset, libc::SEEK_CUR),
            SeekFrom::End(offset) => (offset, libc::SEEK_END),
        };
        // SAFETY: the file is open. One with no descriptor only makes `lseek` fail in another way.
        unsafe {
            // glibc would drop the bytes that were put back, and only then find that it is a pipe.
            checked(libc::lseek(libc::fileno(self.0), 0, libc::SEEK_CUR) >= 0).or_else(
                |error| {
                    if error.kind() == io::ErrorKind::NotSeekable { Err(error) } else { Ok(()) }
                },
            )?;
            checked(libc::fseeko(self.0, offset, whence) == 0).map(|()| libc::ftello(self.0) as u64)
        }
    }
}

impl CFile for File {
    fn peek(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        // SAFETY: the file is open and locked, and putting a byte back leaves it in the buffer.
        unsafe {
            flockfile(self.0);
            libc::clearerr(self.0);
            let outcome = match libc::ungetc(libc::fgetc(self.0), self.0) {
                libc::EOF => checked(libc::ferror(self.0) == 0).map(|()| 0),
                _ => {
                    let ReadBuffer { next, end, .. } = self.0.cast::<ReadBuffer>().read();
                    let count = end.offset_from_unsigned(next).min(buffer.len()).min(PEEKED_BYTES);
                    buffer.as_mut_ptr().copy_from_nonoverlapping(next, count);
                    Ok(count)
                }
            };
            funlockfile(self.0);
            outcome
        }
    }

    fn skip(&mut self, count: usize) {
        let mut skipped = std::mem::MaybeUninit::<[u8; PEEKED_BYTES]>::uninit();
        // SAFETY: the file is open, and there is room for that many bytes.
        unsafe { libc::fread(skipped.as_mut_ptr().cast(), 1, count.min(PEEKED_BYTES), self.0) };
    }

    fn has_input(&self) -> bool {
        // SAFETY: the file is open and locked.
        unsafe {
            flockfile(self.0);
            let buffer = self.0.cast::<ReadBuffer>().read();
            funlockfile(self.0);
            buffer.next < buffer.end
                || buffer.flags & READS_PUT_BACK != 0 && buffer.saved_next < buffer.saved_end
        }
    }

    fn put_back(&mut self, bytes: &[u8]) {
        // SAFETY: the file is open. glibc takes back any number of bytes.
        bytes.iter().rev().for_each(|&byte| _ = unsafe { libc::ungetc(byte.into(), self.0) });
    }

    fn is_input(&self) -> bool {
        // SAFETY: the C library has set it before any code runs.
        self.0 == unsafe { stdin }
    }
}

/// Makes the scripts of `vm` read standard input in order with C code.
pub(crate) fn share_input(vm: &mut Vm) {
    // SAFETY: as in `is_input`.
    ciranda_stdlib::share_input_with_c(vm, Box::new(File(unsafe { stdin })));
}

/// Does the same for the VMs that C code has not made, whose scripts may have read already.
pub(crate) fn take_over_input() {
    // SAFETY: as in `is_input`.
    ciranda_stdlib::hand_input_to_c(Box::new(File(unsafe { stdin })));
}

/// Makes the scripts of `vm` print in order with C code, and has their files flushed if that exits.
pub(crate) fn share_output(vm: &mut Vm, is_left_to_c: bool) {
    extern "C" fn flush_files() {
        ciranda_stdlib::flush_files();
    }
    static AT_EXIT: Once = Once::new();
    // SAFETY: the function can run at any time, and `stdout` is set as `stdin` is.
    let output = unsafe {
        AT_EXIT.call_once(|| _ = libc::atexit(flush_files));
        stdout
    };
    ciranda_stdlib::share_output_with_c(vm, Box::new(File(output)), is_left_to_c);
}

/// `luaL_Stream`
#[repr(C)]
struct Stream {
    file: Cell<*mut FILE>,
    /// `None` once the file is closed.
    close: Cell<Option<CFunction>>,
}

/// The stream in a userdata that C code has given the metatable of files.
fn own_stream<'a>(vm: &Vm, userdata: &'a Userdata) -> Option<&'a Stream> {
    let metatable = vm.raw_get_field(vm.registry(), "FILE*").as_table()?;
    let bytes = userdata.raw_bytes().filter(|bytes| bytes.len() >= size_of::<Stream>())?;
    // SAFETY: the manual says that the block of such a userdata starts with a stream.
    (userdata.metatable() == Some(metatable)).then(|| unsafe { bytes.cast().as_ref() })
}

pub(crate) fn stream_of(vm: &mut Vm, userdata: Userdata) -> Option<CStream> {
    let stream = own_stream(vm, &userdata)?;
    let is_open = stream.close.get().is_some() && !stream.file.get().is_null();
    Some(if is_open { CStream::Open(Box::new(File(stream.file.get()))) } else { CStream::Closed })
}

pub(crate) fn take_closer(vm: &mut Vm, userdata: Userdata) -> Value {
    let close = own_stream(vm, &userdata).and_then(|stream| stream.close.take());
    close.map(|close| Universe::of(vm).natives.get(close)).into()
}

/// What C code sees of a file that the library has opened.
struct View {
    stream: Stream,
    /// Whether the `FILE` was opened for this.
    is_owner: bool,
}

impl CView for View {
    fn close(&self) {
        let was_open = self.stream.close.take().is_some();
        let file = self.stream.file.replace(ptr::null_mut());
        if self.is_owner && was_open && !file.is_null() {
            // SAFETY: C code that closes or keeps the file of a stream must clear `closef`.
            unsafe { libc::fclose(file) };
        }
    }

    fn is_closed(&self) -> bool {
        self.is_owner && self.stream.close.get().is_none()
    }
}

impl Drop for View {
    fn drop(&mut self) {
        self.close();
    }
}

/// The `luaL_Stream *` for `userdata`, if it is a file that the library has opened.
#[cold]
pub(crate) fn of_file(userdata: Userdata) -> Option<Opaque> {
    view_of(userdata).map(|view| ptr::from_ref(&view.stream).cast_mut().cast())
}

fn view_of(userdata: Userdata) -> Option<Rc<View>> {
    let view = ciranda_stdlib::c_view(userdata, |underlying| {
        // SAFETY: the three are set as in `is_input`, and the descriptor is open.
        let file = unsafe {
            match underlying {
                Underlying::Input => stdin,
                Underlying::Output => stdout,
                Underlying::Errors => stderr,
                Underlying::Descriptor(descriptor, mode) => open_duplicate(descriptor, mode),
                Underlying::Nothing => ptr::null_mut(),
            }
        };
        let close = (!file.is_null()).then_some(close_file as CFunction);
        let stream = Stream { file: file.into(), close: close.into() };
        let is_owner = matches!(underlying, Underlying::Descriptor(..)) && !file.is_null();
        Rc::new(View { stream, is_owner })
    })?;
    (view as Rc<dyn Any>).downcast().ok()
}

/// A `FILE` that shares the position of `descriptor` and has no buffer, or null.
///
/// # Safety
/// The descriptor must be open.
unsafe fn open_duplicate(descriptor: c_int, mode: &CStr) -> *mut FILE {
    // SAFETY: passed on from the caller. The duplicate goes to the file, or else is closed.
    unsafe {
        let duplicate = libc::fcntl(descriptor, libc::F_DUPFD_CLOEXEC, 0);
        let file = libc::fdopen(duplicate, mode.as_ptr());
        if file.is_null() {
            libc::close(duplicate);
        } else {
            libc::setvbuf(file, ptr::null_mut(), libc::_IONBF, 0);
        }
        file
    }
}

/// The `closef` of a [`View`].
extern "C" fn close_file(state: State) -> c_int {
    state.enter(|vm| {
        let file = vm.at(1);
        // Its caller has marked the stream as closed, but the library has yet to close it.
        let view =
            file.as_userdata().and_then(view_of).filter(|it| !it.stream.file.get().is_null());
        view.inspect(|view| view.stream.close.set(Some(close_file)));
        vm.put(&CLOSE_FILE)?;
        vm.put(file)?;
        vm.call_from_c(1, state.unprotected()).map(|results| results as c_int)
    })
}
