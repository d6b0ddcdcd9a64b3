//! A thread: one coroutine's stack of values and its frames.
//!
//! 1. Entering a Lua frame reserves all its registers, so handlers do not check bounds.
//! 2. Growth, and any safe point, may move both buffers. Reload slots and frames afterwards.
//! 3. Every slot holds a valid value. Those from the top up are dead: the collector clears them.
//! 4. Writing to a thread that is not running takes [`crate::collector::Collector::touch`].

use std::cell::{Cell, OnceCell, RefCell};
use std::ptr;

use super::{Frame, FrameRecord, Upvalue};
use crate::heap::{Gc, Header, Heap, handle};
use crate::limits::{MAX_STACK_SLOTS, STACK_RESERVE_SLOTS};
use crate::machine::foreign::{CCode, CThread};
use crate::value::{Slot, Tag};
use crate::{Error, Result, Value};

/// Enough for a body, a function that it calls, and `yield`.
const FIRST_FRAMES: usize = 3;
/// An emptied list of `<close>` variables may keep room for so many.
const KEPT_CLOSABLES: usize = 16;

/// Where a thread is in its life. It is the header's detail.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub(crate) enum ThreadState {
    /// Its body is in its first slot, not called yet.
    Fresh,
    /// Its top frame is the native function that yielded.
    Yielded,
    /// It runs, or is part of a chain.
    Active,
    /// It has no stack any more.
    Finished,
    /// An error ended it, and its frames are as they were then.
    Failed,
}

/// Bits of a thread's header.
pub(crate) enum ThreadFlags {}

impl ThreadFlags {
    /// Its hook is set and not running.
    pub(crate) const HOOKED: u8 = 1;
    /// The collector has scanned it and has not heard of it since.
    pub(crate) const SCANNED: u8 = 1 << 1;
    /// Set in every thread, so that a mask can match them all.
    pub(crate) const ANY: u8 = 1 << 2;
    /// It is on the collector's list of threads with open upvalues.
    pub(crate) const CAPTURED: u8 = 1 << 3;
    /// It starts a chain: nothing resumed it, and it cannot yield.
    pub(crate) const ROOT: u8 = 1 << 4;
}

/// A debug hook.
#[derive(Clone, Copy, Debug)]
pub struct Hook {
    /// Called with the name of the event and, for a line, its number.
    pub function: Value,
    /// The hook that `function` calls in turn, if one written in C was set.
    pub c_function: Option<CCode>,
    /// Whether it hears of calls.
    pub calls: bool,
    /// Whether it hears of returns.
    pub returns: bool,
    /// Whether it hears of new lines.
    pub lines: bool,
    /// It is called after every so many instructions, unless this is 0.
    pub count: u32,
}

/// What few threads need.
#[derive(Default)]
pub(crate) struct ThreadExtras {
    /// The positions of the pending `<close>` variables below the highest, lowest first.
    closable: RefCell<Vec<u32>>,
    /// What a failed thread died of.
    pub(crate) error: Cell<Value>,
    pub(crate) hook: Cell<Option<Hook>>,
    /// The function of the last hook that C code has not set. C code may put that hook back.
    pub(crate) hook_function: Cell<Value>,
    pub(crate) is_hook_paused: Cell<bool>,
    pub(crate) instructions_to_hook: Cell<u32>,
    /// Whether the whole block that is running has been taken off that count.
    pub(crate) is_block_counted: Cell<bool>,
    /// The last instruction that the hook saw in the top frame.
    pub(crate) hooked_pc: Cell<Option<u32>>,
    /// Whether the next instruction has been shown to the hook already.
    pub(crate) is_repeating: Cell<bool>,
    /// For the frame at this depth, the first and the number of the values being passed.
    pub(crate) transfer: Cell<Option<(usize, usize, usize)>>,
    pub(crate) c_thread: OnceCell<Box<CThread>>,
}

#[repr(C)]
pub struct ThreadObject {
    pub(crate) header: Header,
    /// The position of the highest `<close>` variable, or 0.
    pub(crate) top_closable: Cell<u32>,
    pub(crate) stack: Cell<Slot>,
    pub(crate) top: Cell<Slot>,
    pub(crate) stack_end: Cell<Slot>,
    pub(crate) frames: Cell<Frame>,
    /// The innermost frame, or the place before the first.
    pub(crate) frame: Cell<Frame>,
    pub(crate) frames_end: Cell<Frame>,
    /// The thread that resumed it. In a root whose chain has transferred away, the chain's end.
    pub(crate) link: Cell<Option<Thread>>,
    pub(crate) first_open: Cell<Option<Upvalue>>,
    extras: OnceCell<Box<ThreadExtras>>,
    /// The native depth of the threads before it in its chain.
    pub(crate) inherited_depth: Cell<u16>,
    /// Its native frames that wait for a call.
    pub(crate) depth: Cell<u16>,
    /// How many reasons there are why it cannot yield.
    pub(crate) yield_barriers: Cell<u16>,
}

const _: () = assert!(size_of::<ThreadObject>() <= 88 && size_of::<FrameRecord>() <= 32);

handle! {
    /// A Lua thread: a coroutine, or the root of a task.
    #[derive(PartialEq, Eq, Hash)]
    pub Thread => ThreadObject
}

impl Thread {
    /// A fresh thread with `body` in the first of `slots` slots.
    #[inline]
    pub(crate) fn new(heap: &mut Heap, body: Value, slots: usize) -> Result<Thread> {
        let block = heap.object_block(size_of::<ThreadObject>())?;
        let no_frames = Frame(ptr::dangling_mut::<FrameRecord>().wrapping_add(1));
        let object = ThreadObject {
            header: heap.header(Tag::Thread, ThreadState::Fresh as u8),
            top_closable: 0.into(),
            stack: Slot::NOWHERE.into(),
            top: Slot::NOWHERE.into(),
            stack_end: Slot::NOWHERE.into(),
            frames: no_frames.into(),
            frame: no_frames.caller().into(),
            frames_end: no_frames.into(),
            link: None.into(),
            first_open: None.into(),
            extras: OnceCell::new(),
            inherited_depth: 0.into(),
            depth: 0.into(),
            yield_barriers: 0.into(),
        };
        // SAFETY: the block has room for the object.
        let thread = Thread(unsafe { Gc::write(block, object) });
        thread.header.set(ThreadFlags::ANY);
        thread.allocate_buffers(heap, body, slots).map(|()| thread)
    }

    /// Gives a thread that has none its frames, and a stack with `body` in the first of `slots`.
    #[inline(always)]
    pub(crate) fn allocate_buffers(self, heap: &mut Heap, body: Value, slots: usize) -> Result<()> {
        let stack = Slot::at(heap.buffer(slots * size_of::<Value>())?.as_ptr());
        stack.set(body);
        stack.add(1).clear(slots - 1);
        self.stack.set(stack);
        self.top.set(stack.add(1));
        self.stack_end.set(stack.add(slots));

        let frames = heap.buffer(FIRST_FRAMES * size_of::<FrameRecord>())?;
        self.set_frames(frames.as_ptr(), 0, FIRST_FRAMES);
        Ok(())
    }

    #[inline(always)]
    fn set_frames(self, buffer: *mut u8, count: usize, capacity: usize) {
        let first = buffer.cast::<FrameRecord>();
        self.frames.set(Frame(first));
        self.frame.set(Frame(first.wrapping_add(count)).caller());
        self.frames_end.set(Frame(first.wrapping_add(capacity)));
    }

    #[inline(always)]
    pub(crate) fn state(self) -> ThreadState {
        // SAFETY: only `new` and `set_state` write the detail of a thread.
        unsafe { std::mem::transmute(self.header.detail.get()) }
    }

    #[inline(always)]
    pub(crate) fn set_state(self, state: ThreadState) {
        self.header.detail.set(state as u8);
    }

    #[inline(always)]
    pub(crate) fn is_root(self) -> bool {
        self.header.has(ThreadFlags::ROOT)
    }

    #[inline(always)]
    pub(crate) fn is_hooked(self) -> bool {
        self.header.has(ThreadFlags::HOOKED)
    }

    #[inline(always)]
    pub(crate) fn native_depth(self) -> u16 {
        self.inherited_depth.get() + self.depth.get()
    }

    /// The thread and those that resumed it, out to the root.
    pub(crate) fn chain(self) -> impl Iterator<Item = Thread> {
        std::iter::successors(Some(self), |thread| thread.link.get().filter(|_| !thread.is_root()))
    }

    #[inline(always)]
    pub(crate) fn extras(&self) -> Option<&ThreadExtras> {
        self.extras.get().map(|extras| &**extras)
    }

    pub(crate) fn make_extras(&self, heap: &mut Heap) -> &ThreadExtras {
        self.extras.get_or_init(|| {
            heap.charge_unchecked(size_of::<ThreadExtras>());
            Box::default()
        })
    }

    #[inline(always)]
    pub(crate) fn position(self, slot: Slot) -> usize {
        slot.since(self.stack.get())
    }

    #[inline(always)]
    pub(crate) fn slot_at(self, position: usize) -> Slot {
        self.stack.get().add(position)
    }

    #[inline(always)]
    pub(crate) fn capacity(self) -> usize {
        self.position(self.stack_end.get())
    }

    /// Whether `count` slots from `start` are inside the stack.
    #[inline(always)]
    pub(crate) fn has_room(self, start: Slot, count: usize) -> bool {
        count <= self.stack_end.get().since(start)
    }

    /// Pushes onto room that is reserved.
    #[inline(always)]
    pub(crate) fn push(self, value: Value) {
        value.assert_rooted();
        let top = self.top.get();
        debug_assert!(top < self.stack_end.get());
        top.set(value);
        self.top.set(top.add(1));
    }

    #[inline(always)]
    pub(crate) fn frame_count(self) -> usize {
        frames_between(self.frames.get(), self.frame.get().callee())
    }

    pub(crate) fn frame_capacity(self) -> usize {
        frames_between(self.frames.get(), self.frames_end.get())
    }

    #[inline(always)]
    pub(crate) fn frame_at(self, index: usize) -> Frame {
        Frame(self.frames.get().0.wrapping_add(index))
    }

    #[inline(always)]
    pub(crate) fn frame_index(self, frame: Frame) -> usize {
        frames_between(self.frames.get(), frame)
    }

    /// The frames, innermost first.
    #[inline]
    pub(crate) fn frames(self) -> impl Iterator<Item = Frame> {
        (0..self.frame_count()).rev().map(move |index| self.frame_at(index))
    }

    #[inline(always)]
    pub(crate) fn has_frame_room(self) -> bool {
        self.frame.get().callee() != self.frames_end.get()
    }

    /// The capacity to grow to when `needed` slots do not fit, unless that is an overflow.
    pub(crate) fn capacity_for(self, needed: usize) -> Option<usize> {
        let roomy = self.capacity() + self.capacity().max(8) / 2;
        (needed <= MAX_STACK_SLOTS).then(|| needed.max(roomy).min(MAX_STACK_SLOTS))
    }

    /// Makes the stack hold at least `needed` slots.
    #[cold]
    pub(crate) fn grow_stack(self, heap: &mut Heap, needed: usize) -> Result<()> {
        match self.capacity_for(needed) {
            Some(capacity) => self.move_stack(heap, capacity),
            None if self.capacity() > MAX_STACK_SLOTS => Err(Error::unhandleable()),
            None => {
                // Only a stack that is nearly full needs the reserve to report this.
                if self.capacity() > MAX_STACK_SLOTS / 2 {
                    self.move_stack(heap, MAX_STACK_SLOTS + STACK_RESERVE_SLOTS)?;
                }
                Err(Error::runtime("stack overflow"))
            }
        }
    }

    /// The bytes that growing the frames will ask for.
    pub(crate) fn bytes_to_grow_frames(self) -> usize {
        2 * self.frame_capacity() * size_of::<FrameRecord>()
    }

    #[cold]
    pub(crate) fn grow_frames(self, heap: &mut Heap) -> Result<()> {
        self.move_frames(heap, 2 * self.frame_capacity())
    }

    pub(crate) fn move_frames(self, heap: &mut Heap, capacity: usize) -> Result<()> {
        let count = self.frame_count();
        // Compiled code notices that a buffer has grown, but this one could come back to its old place.
        if capacity <= self.frame_capacity() {
            heap.units.drop_native_frames();
        }
        let new = heap.buffer(capacity * size_of::<FrameRecord>())?.as_ptr();
        let old = self.frames.get().0;
        // SAFETY: both buffers hold `count` frames, and the old one is replaced below.
        unsafe {
            new.cast::<FrameRecord>().copy_from_nonoverlapping(old, count);
            heap.free_buffer(old.cast(), self.frame_capacity() * size_of::<FrameRecord>());
        }
        self.set_frames(new, count, capacity);
        Ok(())
    }

    /// Moves the stack to a buffer of `capacity` slots, at least [`Thread::slots_in_use`].
    pub(crate) fn move_stack(self, heap: &mut Heap, capacity: usize) -> Result<()> {
        let (old, old_capacity) = (self.stack.get(), self.capacity());
        // As in `move_frames`.
        if capacity <= old_capacity {
            heap.units.drop_native_frames();
        }
        let new = Slot::at(heap.buffer(capacity * size_of::<Value>())?.as_ptr());
        let kept = capacity.min(old_capacity);
        new.copy_block_from(old, kept);
        new.add(kept).clear(capacity - kept);

        let relocate = |slot: &Cell<Slot>| slot.update(|slot| new.add(slot.since(old)));
        relocate(&self.top);
        self.frames().for_each(|frame| relocate(&frame.base));
        self.open_upvalues().for_each(|upvalue| relocate(&upvalue.slot));
        self.stack.set(new);
        self.stack_end.set(new.add(capacity));
        // SAFETY: nothing points into the old buffer any more.
        unsafe { heap.free_buffer(old.as_ptr().cast(), old_capacity * size_of::<Value>()) };
        Ok(())
    }

    /// How many slots the frames have reserved, or something still points at.
    pub(crate) fn slots_in_use(self) -> usize {
        let registers = self.frames().filter(|frame| frame.is_lua()).map(Frame::registers_end);
        let captured = self.first_open.get().map(|open| open.slot.get().add(1));
        let end = registers.chain(captured).fold(self.top.get(), Slot::max);
        // Unwinding keeps the error in the slot above a `<close>` variable.
        self.position(end).max(self.top_closable.get() as usize + 2)
    }

    /// Gives back memory when most of it is idle. Failing to is harmless.
    pub(crate) fn shrink(self, heap: &mut Heap) {
        if self.capacity() > 256 {
            let wanted = 2 * self.slots_in_use() + 16;
            if 2 * wanted < self.capacity() {
                let _ = self.move_stack(heap, wanted);
            }
        }
        let wanted = 2 * self.frame_count() + 16;
        if 4 * wanted < self.frame_capacity() {
            let _ = self.move_frames(heap, wanted);
        }
    }

    /// Takes back the reserve that an overflow was given, once it is not in use.
    pub(crate) fn end_overflow(self, heap: &mut Heap) {
        if self.capacity() > MAX_STACK_SLOTS {
            let in_use = self.slots_in_use();
            if in_use <= MAX_STACK_SLOTS {
                let _ = self.move_stack(heap, (2 * in_use + 16).min(MAX_STACK_SLOTS));
            }
        }
    }

    #[inline(always)]
    pub(crate) fn has_closable_from(self, level: Slot) -> bool {
        let highest = self.top_closable.get() as usize;
        highest != 0 && self.slot_at(highest) >= level
    }

    /// The last `<close>` variable to have been recorded. There must be one.
    #[inline(always)]
    pub(crate) fn highest_closable(self) -> Slot {
        self.slot_at(self.top_closable.get() as usize)
    }

    /// Shows `visit` the position of each `<close>` variable, lowest first.
    #[inline]
    pub(crate) fn for_each_closable(self, mut visit: impl FnMut(usize)) {
        if self.top_closable.get() != 0 {
            self.extras()
                .inspect(|it| it.closable.borrow().iter().for_each(|&at| visit(at as usize)));
            visit(self.top_closable.get() as usize);
        }
    }

    /// Records a `<close>` variable. Only made-up bytecode gives them out of order.
    #[inline]
    pub(crate) fn push_closable(self, heap: &mut Heap, slot: Slot) {
        if !self.has_closable_from(slot) {
            let below = self.top_closable.replace(self.position(slot) as u32);
            if below != 0 {
                self.make_extras(heap).closable.borrow_mut().push(below);
            }
        }
    }

    #[inline]
    pub(crate) fn pop_closable_from(self, level: Slot) -> Option<Slot> {
        let highest = self.has_closable_from(level).then(|| self.highest_closable())?;
        let below = self.extras().and_then(|extras| {
            let mut closable = extras.closable.borrow_mut();
            // The memory limit counts the variables' slots, so the list must not outlast them.
            if closable.capacity() > 4 * closable.len() + KEPT_CLOSABLES {
                let roomy = 2 * closable.len();
                closable.shrink_to(roomy);
            }
            closable.pop()
        });
        self.top_closable.set(below.unwrap_or(0));
        Some(highest)
    }

    /// Frees the stack and frames of a thread that has no open upvalues and will not run again.
    #[inline]
    pub(crate) fn free_buffers(self, heap: &mut Heap) {
        let stack_bytes = self.capacity() * size_of::<Value>();
        let frame_bytes = self.frame_capacity() * size_of::<FrameRecord>();
        // SAFETY: the buffers are this thread's, and it forgets them below.
        unsafe {
            if stack_bytes > 0 {
                heap.free_buffer(self.stack.get().as_ptr().cast(), stack_bytes);
            }
            if frame_bytes > 0 {
                heap.free_buffer(self.frames.get().0.cast(), frame_bytes);
            }
        }
        for slot in [&self.stack, &self.top, &self.stack_end] {
            slot.set(Slot::NOWHERE);
        }
        self.set_frames(ptr::dangling_mut::<FrameRecord>().wrapping_add(1).cast(), 0, 0);
    }

    /// Frees what a dead thread owns.
    pub(crate) fn release(self, heap: &mut Heap) {
        self.free_buffers(heap);
        if self.extras().is_some() {
            heap.refund(size_of::<ThreadExtras>() + self.c_thread().map_or(0, size_of_val));
            // SAFETY: the sweeper releases each dead object once.
            unsafe { self.0.as_ptr().drop_in_place() }
        }
    }
}

#[inline(always)]
fn frames_between(low: Frame, high: Frame) -> usize {
    (high.0.addr() - low.0.addr()) / size_of::<FrameRecord>()
}
