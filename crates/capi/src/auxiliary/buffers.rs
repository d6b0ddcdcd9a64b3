//! `luaL_Buffer`: a string that C code builds piece by piece.
//!
//! A buffer has one slot on the stack. Text that outgrows the room in the buffer itself moves to a
//! userdata in that slot, so an error leaves it to the collector.

use std::cell::RefCell;
use std::ffi::c_int;
use std::mem::MaybeUninit;
use std::ptr::NonNull;

use ciranda_vm::{Error, Result, Vm};
use memchr::memmem;

use crate::basic::access::to_string;
use crate::slots::Slots;
use crate::state::State;
use crate::types::{Text, light};

/// `LUAL_BUFFERSIZE`
const INLINE_BYTES: usize = 1024;

/// The fields that macros compiled into C code read and write. The inline room follows them.
#[derive(Clone, Copy)]
#[repr(C)]
struct Fields {
    start: *mut u8,
    capacity: usize,
    length: usize,
    state: State,
}

/// A `luaL_Buffer *`.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub(crate) struct Buffer(NonNull<Fields>);

/// The value of the userdata.
type Storage = RefCell<Vec<MaybeUninit<u8>>>;

impl Buffer {
    #[inline(always)]
    fn fields(self) -> Fields {
        // SAFETY: the caller gives a buffer that `luaL_buffinit` has set up.
        unsafe { self.0.read() }
    }

    #[inline(always)]
    fn set(self, fields: Fields) {
        // SAFETY: the caller gives a buffer.
        unsafe { self.0.write(fields) }
    }

    /// Makes room for `extra` more bytes, and gives where that is. The buffer's slot is at `index`.
    #[inline(always)]
    fn reserve(self, extra: usize, index: c_int) -> *mut u8 {
        let Fields { capacity, length, state, .. } = self.fields();
        if capacity - length < extra {
            std::hint::cold_path();
            state.enter(move |vm| self.grow(vm, extra, index));
        }
        self.fields().start.wrapping_add(length)
    }

    #[inline(never)]
    fn grow(self, vm: &mut Vm, extra: usize, index: c_int) -> Result<()> {
        let old = self.fields();
        let needed =
            old.length.checked_add(extra).ok_or_else(|| Error::message("buffer too large"))?;
        let capacity = needed.max(old.capacity * 2);
        let present = vm.at(index).as_userdata().filter(|it| it.get::<Storage>().is_some());
        let userdata =
            present.map_or_else(|| vm.retrying(|vm| vm.userdata(Storage::default(), 0)), Ok)?;
        vm.set(index, userdata.into());
        vm.retrying(|vm| vm.set_external_bytes(userdata, capacity))?;
        let mut bytes = userdata.get::<Storage>().expect("the userdata is a buffer's").borrow_mut();
        let more = capacity - bytes.len();
        bytes.try_reserve_exact(more).map_err(|_| Error::memory())?;
        // SAFETY: there is room for that many, which need not be initialised, and the inline room
        // holds `length` bytes.
        unsafe {
            bytes.set_len(capacity);
            if present.is_none() {
                bytes.as_mut_ptr().cast::<u8>().copy_from_nonoverlapping(old.start, old.length);
            }
        }
        self.set(Fields { start: bytes.as_mut_ptr().cast(), capacity, ..old });
        Ok(())
    }

    #[inline(always)]
    fn append(self, bytes: &[u8], index: c_int) {
        // SAFETY: `reserve` gives room for that many.
        unsafe {
            self.reserve(bytes.len(), index).copy_from_nonoverlapping(bytes.as_ptr(), bytes.len())
        };
        self.add_length(bytes.len());
    }

    #[inline(always)]
    fn add_length(self, bytes: usize) {
        let fields = self.fields();
        self.set(Fields { length: fields.length + bytes, ..fields });
    }
}

#[unsafe(no_mangle)]
pub(crate) extern "C" fn luaL_buffinit(state: State, buffer: Buffer) {
    let start = buffer.0.as_ptr().wrapping_add(1).cast();
    buffer.set(Fields { start, capacity: INLINE_BYTES, length: 0, state });
    state.enter(move |vm| vm.put(light(buffer.0.as_ptr().cast())));
}

#[unsafe(no_mangle)]
pub(crate) extern "C" fn luaL_buffinitsize(state: State, buffer: Buffer, size: usize) -> *mut u8 {
    luaL_buffinit(state, buffer);
    luaL_prepbuffsize(buffer, size)
}

#[unsafe(no_mangle)]
pub(crate) extern "C" fn luaL_prepbuffsize(buffer: Buffer, size: usize) -> *mut u8 {
    buffer.reserve(size, -1)
}

#[unsafe(no_mangle)]
pub(crate) extern "C" fn luaL_addlstring(buffer: Buffer, text: Text, length: usize) {
    // SAFETY: the caller gives that many bytes.
    buffer.append(unsafe { text.sized(length) }, -1);
}

#[unsafe(no_mangle)]
pub(crate) extern "C" fn luaL_addstring(buffer: Buffer, text: Text) {
    buffer.append(text.bytes(), -1);
}

#[unsafe(no_mangle)]
pub(crate) extern "C" fn luaL_addvalue(buffer: Buffer) {
    let state = buffer.fields().state;
    if let Some(string) = state.enter(|vm| to_string(vm, -1)) {
        buffer.append(string.as_bytes(), -2);
    }
    state.read(|vm| vm.discard(1));
}

#[unsafe(no_mangle)]
pub(crate) extern "C" fn luaL_pushresult(buffer: Buffer) {
    let Fields { start, length, state, .. } = buffer.fields();
    state.enter(|vm| {
        // SAFETY: C code has written that many bytes, and the slot keeps them alive.
        let string =
            vm.retrying(|vm| vm.string(unsafe { std::slice::from_raw_parts(start, length) }))?;
        if let Some(userdata) = vm.at(-1).as_userdata()
            && let Some(storage) = userdata.get::<Storage>()
        {
            storage.take();
            vm.set_external_bytes(userdata, 0)?;
        }
        vm.set(-1, string.into());
        vm.safe_point()
    });
}

#[unsafe(no_mangle)]
pub(crate) extern "C" fn luaL_pushresultsize(buffer: Buffer, size: usize) {
    buffer.add_length(size);
    luaL_pushresult(buffer);
}

/// The pieces that make up `text` with `new` for each `old`.
fn replaced<'a>(
    text: &'a [u8],
    old: &'a [u8],
    new: &'a [u8],
) -> impl Iterator<Item = [&'a [u8]; 2]> {
    let mut rest = Some(text);
    std::iter::from_fn(move || {
        let text = rest?;
        let found = memmem::find(text, old).filter(|_| !old.is_empty());
        rest = found.map(|start| &text[start + old.len()..]);
        Some(found.map_or([text, b""], |start| [&text[..start], new]))
    })
}

#[unsafe(no_mangle)]
pub(crate) extern "C" fn luaL_addgsub(buffer: Buffer, text: Text, old: Text, new: Text) {
    for [kept, replacement] in replaced(text.bytes(), old.bytes(), new.bytes()) {
        buffer.append(kept, -1);
        buffer.append(replacement, -1);
    }
}

#[unsafe(no_mangle)]
pub(crate) extern "C" fn luaL_gsub(state: State, text: Text, old: Text, new: Text) -> Text {
    state.enter(|vm| {
        let pieces: Vec<_> = replaced(text.bytes(), old.bytes(), new.bytes()).flatten().collect();
        vm.put_text(&pieces.concat()).map(Text::from)
    })
}
