//! Userdata: a Rust value or a block of raw bytes, stored inline after its traced slots.

use std::any::TypeId;
use std::cell::Cell;
use std::marker::PhantomData;
use std::panic::{self, AssertUnwindSafe};
use std::ptr::NonNull;

use crate::heap::{Gc, Header, Heap, handle};
use crate::limits::MAX_USERDATA_SLOTS;
use crate::value::{Slot, Tag};
use crate::{Error, Result, Table, Value};

/// Raw bytes are aligned as `malloc` aligns them.
const RAW_ALIGNMENT: usize = 16;
const RAW_PADDING: usize = RAW_ALIGNMENT - align_of::<RawLength>();

/// The value of a userdata of raw bytes: their number. They follow it, aligned.
struct RawLength(usize);

/// What the VM knows of a Rust type.
struct Class {
    id: TypeId,
    alignment: usize,
    /// The bytes for a value, and for aligning it.
    padded_size: usize,
    drop: Option<unsafe fn(*mut u8)>,
}

struct ClassOf<T>(PhantomData<T>);

impl<T: 'static> ClassOf<T> {
    const CLASS: &'static Class = &Class {
        id: TypeId::of::<T>(),
        alignment: align_of::<T>(),
        padded_size: size_of::<T>() + align_of::<T>().saturating_sub(align_of::<UserdataObject>()),
        drop: if std::mem::needs_drop::<T>() { Some(Self::drop_at) } else { None },
    };

    /// For a block that has room for a `T`, but holds none yet.
    const VACANT: &'static Class = &Class { id: TypeId::of::<Self>(), drop: None, ..*Self::CLASS };

    /// # Safety
    /// `place` must hold a `T` that is not used again.
    unsafe fn drop_at(place: *mut u8) {
        // SAFETY: passed on from the caller.
        unsafe { place.cast::<T>().drop_in_place() }
    }
}

#[repr(C, align(8))]
pub struct UserdataObject {
    pub(crate) header: Header,
    slot_count: u32,
    class: &'static Class,
    pub(crate) metatable: Cell<Option<Table>>,
    pub(crate) external_bytes: Cell<usize>,
}

handle! {
    /// A full userdata.
    #[derive(PartialEq, Eq, Hash)]
    pub Userdata => UserdataObject
}

/// Even no bytes need an address within the block, or they would have that of the next object.
fn room_for_raw(length: usize) -> usize {
    length.max(1) + RAW_PADDING
}

impl Userdata {
    /// Fails before it takes `make`'s value, so that the caller can try again.
    pub(crate) fn new<T: 'static>(
        heap: &mut Heap,
        slots: usize,
        make: impl FnOnce() -> T,
    ) -> Result<Userdata> {
        Userdata::with_trailing_bytes(heap, slots, 0, make)
    }

    /// A userdata of `length` zero bytes.
    pub(crate) fn raw(heap: &mut Heap, slots: usize, length: usize) -> Result<Userdata> {
        heap.check_room(length)?;
        let padded = room_for_raw(length);
        let userdata = Userdata::with_trailing_bytes(heap, slots, padded, || RawLength(length))?;
        // SAFETY: the block has room for that many bytes after the padding.
        unsafe { userdata.raw_start().write_bytes(0, length) };
        Ok(userdata)
    }

    #[inline]
    fn with_trailing_bytes<T: 'static>(
        heap: &mut Heap,
        slots: usize,
        trailing: usize,
        make: impl FnOnce() -> T,
    ) -> Result<Userdata> {
        if slots > MAX_USERDATA_SLOTS {
            return Err(Error::memory());
        }
        let size = Userdata::size_for(ClassOf::<T>::CLASS, slots);
        let block = heap.object_block(size + trailing)?;
        let object = UserdataObject {
            header: heap.header(Tag::Userdata, 0),
            slot_count: slots as u32,
            class: ClassOf::<T>::VACANT,
            metatable: None.into(),
            external_bytes: 0.into(),
        };
        // SAFETY: the block has room for the object, its slots and an aligned `T`.
        unsafe {
            let userdata = Userdata(Gc::write(block, object));
            userdata.first_slot().clear(slots);
            userdata.place(align_of::<T>()).cast::<T>().write(make());
            (*userdata.0.as_ptr()).class = ClassOf::<T>::CLASS;
            Ok(userdata)
        }
    }

    #[inline(always)]
    fn size_for(class: &Class, slots: usize) -> usize {
        size_of::<UserdataObject>() + slots * size_of::<Value>() + class.padded_size
    }

    /// The size of its block.
    pub(crate) fn size(self) -> usize {
        let trailing = self.value().map_or(0, |&RawLength(length)| room_for_raw(length));
        Userdata::size_for(self.class, self.slot_count()) + trailing
    }

    #[inline(always)]
    fn first_slot(self) -> Slot {
        Slot::at(self.0.trailing::<Value>())
    }

    #[inline(always)]
    fn place(self, alignment: usize) -> *mut u8 {
        let end = self.first_slot().add(self.slot_count()).as_ptr().cast::<u8>();
        if alignment <= align_of::<UserdataObject>() {
            return end;
        }
        end.map_addr(|address| address.next_multiple_of(alignment))
    }

    /// The Rust value, if it is a `T`.
    #[inline(always)]
    pub fn get<T: 'static>(&self) -> Option<&T> {
        self.header.assert_rooted();
        self.value()
    }

    #[inline(always)]
    fn value<T: 'static>(&self) -> Option<&T> {
        // SAFETY: the class says that `new` wrote a `T` there, and nobody has it mutably.
        (self.class.id == TypeId::of::<T>())
            .then(|| unsafe { &*self.place(align_of::<T>()).cast::<T>() })
    }

    fn raw_start(self) -> *mut u8 {
        let end = self.place(align_of::<RawLength>()).wrapping_add(size_of::<RawLength>());
        end.map_addr(|address| address.next_multiple_of(RAW_ALIGNMENT))
    }

    /// The bytes of a userdata from [`crate::Vm::raw_userdata`]. They never move.
    #[inline]
    pub fn raw_bytes(self) -> Option<NonNull<[u8]>> {
        let &RawLength(length) = self.get()?;
        Some(NonNull::slice_from_raw_parts(NonNull::new(self.raw_start())?, length))
    }

    /// Its metatable.
    #[inline(always)]
    pub fn metatable(self) -> Option<Table> {
        self.metatable.get()
    }

    /// The number of traced slots.
    #[inline(always)]
    pub fn slot_count(self) -> usize {
        self.slot_count as usize
    }

    /// Keeps the slots from `debug`, for a library that relies on what they hold.
    pub fn make_opaque(self) {
        self.header.detail.set(1);
    }

    /// Whether `debug` must leave the slots alone.
    pub fn is_opaque(self) -> bool {
        self.header.detail.get() != 0
    }

    /// The value in a traced slot, counting from 0.
    #[inline(always)]
    pub fn slot(self, index: usize) -> Option<Value> {
        self.slot_place(index).map(Slot::get)
    }

    #[inline(always)]
    pub(crate) fn slot_place(self, index: usize) -> Option<Slot> {
        (index < self.slot_count()).then(|| self.first_slot().add(index))
    }

    /// Drops the Rust value of a dead userdata.
    pub(crate) fn release(self, heap: &mut Heap) {
        heap.refund(self.external_bytes.get());
        if let Some(drop) = self.class.drop {
            // A panic must not leave a page half swept. The panic hook has reported it.
            // SAFETY: the sweeper releases each dead object once.
            let outcome = panic::catch_unwind(AssertUnwindSafe(|| unsafe {
                drop(self.place(self.class.alignment));
            }));
            // Dropping the panic's payload may panic too, and so may dropping that one's.
            if let Err(payload) = outcome
                && let Err(next) = panic::catch_unwind(AssertUnwindSafe(|| std::mem::drop(payload)))
            {
                std::mem::forget(next);
            }
        }
    }
}
