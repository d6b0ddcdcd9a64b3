//! Upvalues: the cells through which closures share a local variable.
//!
//! An open one points into a thread's stack and is on that thread's list, highest slot first.
//! A closed one points at its own storage.

use std::cell::{Cell, UnsafeCell};
use std::mem::ManuallyDrop;
use std::ptr::NonNull;

use crate::heap::{Gc, Header, Heap, handle};
use crate::value::{Slot, Tag};
use crate::{Result, Thread, Value};

#[repr(C)]
pub(crate) struct UpvalueObject {
    pub(crate) header: Header,
    pub(crate) slot: Cell<Slot>,
    pub(crate) storage: UnsafeCell<Storage>,
}

#[repr(C)]
pub(crate) union Storage {
    closed: ManuallyDrop<Value>,
    next_open: Option<Upvalue>,
}

handle!(pub(crate) Upvalue => UpvalueObject);

impl Upvalue {
    pub(crate) const SIZE: usize = size_of::<UpvalueObject>();

    /// # Safety
    /// `block` must be a new object block of [`Upvalue::SIZE`].
    #[inline(always)]
    unsafe fn write(heap: &Heap, block: NonNull<u8>, slot: Slot, next: Option<Upvalue>) -> Upvalue {
        let (header, storage) = (heap.header(Tag::Upvalue, 0), Storage { next_open: next }.into());
        // SAFETY: passed on from the caller.
        Upvalue(unsafe { Gc::write(block, UpvalueObject { header, slot: slot.into(), storage }) })
    }

    pub(crate) fn closed(heap: &mut Heap, value: Value) -> Result<Upvalue> {
        let block = heap.object_block(Upvalue::SIZE)?;
        // SAFETY: the block has that size.
        let upvalue = unsafe { Upvalue::write(heap, block, Slot::NOWHERE, None) };
        upvalue.close_with(value);
        Ok(upvalue)
    }

    #[inline(always)]
    pub(crate) fn get(self) -> Value {
        self.slot.get().get()
    }

    #[inline(always)]
    pub(crate) fn set(self, heap: &mut Heap, value: Value) {
        self.slot.get().set(value);
        heap.collector.barrier(self.0.erase(), value);
    }

    pub(crate) fn is_closed(self) -> bool {
        self.slot.get() == Slot::at(self.storage.get())
    }

    #[inline(always)]
    fn close_with(self, value: Value) {
        self.slot.set(Slot::at(self.storage.get()));
        self.slot.get().set(value);
    }

    /// The link to the next upvalue on the list that this open one is on.
    #[inline(always)]
    fn link(self) -> *mut Option<Upvalue> {
        self.storage.get().cast()
    }

    #[inline(always)]
    fn next_open(self) -> Option<Upvalue> {
        // SAFETY: callers found this upvalue on a list, so its storage holds the link.
        unsafe { self.link().read() }
    }
}

impl Thread {
    pub(crate) fn open_upvalues(self) -> impl Iterator<Item = Upvalue> {
        std::iter::successors(self.first_open.get(), |upvalue| upvalue.next_open())
    }

    /// The open upvalue for `slot`, which is made if there is none yet.
    #[inline]
    pub(crate) fn open_upvalue(self, heap: &mut Heap, slot: Slot) -> Result<Upvalue> {
        heap.collector.note_capturing(self);
        self.capture(heap, slot, |heap| heap.object_block(Upvalue::SIZE))
    }

    /// The open upvalue for `slot`. If there is none yet, `allocate` supplies a block of
    /// [`Upvalue::SIZE`]. The thread must be known to the collector as one with open upvalues.
    #[inline(always)]
    pub(crate) fn capture<E>(
        self,
        heap: &mut Heap,
        slot: Slot,
        allocate: impl FnOnce(&mut Heap) -> std::result::Result<NonNull<u8>, E>,
    ) -> std::result::Result<Upvalue, E> {
        let mut link = self.first_open.as_ptr();
        // SAFETY: `link` is the thread's own or that of an open upvalue on its list, and
        // `allocate` gives a block of the right size.
        unsafe {
            while let Some(open) = link.read()
                && open.slot.get() >= slot
            {
                if open.slot.get() == slot {
                    return Ok(open);
                }
                link = open.link();
            }
            let block = allocate(heap)?;
            let upvalue = Upvalue::write(heap, block, slot, link.read());
            link.write(Some(upvalue));
            Ok(upvalue)
        }
    }

    /// Moves the value of a closed upvalue to `slot`, which is above all that have an open one.
    #[inline]
    pub(crate) fn reopen_upvalue(self, heap: &mut Heap, upvalue: Upvalue, slot: Slot) {
        heap.collector.note_capturing(self);
        slot.set(upvalue.get());
        upvalue.slot.set(slot);
        // SAFETY: the storage has room for a link, and no longer holds the value.
        unsafe { upvalue.link().write(self.first_open.replace(Some(upvalue))) }
    }

    /// Closes the upvalues at `level` and above, and shows each to `closed` for the barrier.
    #[inline(always)]
    pub(crate) fn close_upvalues_with(self, level: Slot, mut closed: impl FnMut(Upvalue)) {
        while let Some(open) = self.first_open.get()
            && open.slot.get() >= level
        {
            self.close_first_upvalue(open);
            closed(open);
        }
    }

    /// Closes the upvalues at `level` and above, unless it comes to one that takes the barrier.
    /// Returns whether it has closed them all.
    #[inline(always)]
    pub(crate) fn close_young_upvalues(self, level: Slot) -> bool {
        while let Some(open) = self.first_open.get()
            && open.slot.get() >= level
        {
            if open.header.is_watched() {
                return false;
            }
            self.close_first_upvalue(open);
        }
        true
    }

    #[inline(always)]
    fn close_first_upvalue(self, first: Upvalue) {
        self.first_open.set(first.next_open());
        first.close_with(first.get());
    }

    #[inline]
    pub(crate) fn close_upvalues(self, heap: &mut Heap, level: Slot) {
        self.close_upvalues_with(level, |cell| heap.collector.barrier(cell.0.erase(), cell.get()));
    }
}
