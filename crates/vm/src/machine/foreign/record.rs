//! The record that a `lua_State` points at. A thread gets one when C code first meets it.

use std::cell::{Cell, RefCell};
use std::mem::offset_of;
use std::ptr::{self, NonNull};
use std::rc::Rc;

use super::Interruption;
use crate::{Thread, Vm};

/// The address of a C function, whose real signature only the C API knows.
pub type CCode = unsafe extern "C" fn();

/// Stands for the running thread of a VM that must be locked first. It equals no thread.
static NO_THREAD: usize = 0;

/// What C code knows of a thread. It does not move, and is freed with the thread.
#[repr(C)]
pub struct CThread {
    /// The bytes of `lua_getextraspace`, which a macro finds just before the `lua_State`.
    pub extra_space: Cell<usize>,
    /// The thread itself.
    pub thread: Thread,
    /// Where the VM keeps its running thread, or else [`NO_THREAD`].
    running: Cell<*const usize>,
    /// Where an error lands while C code runs in this thread. The C API owns it.
    pub landing: Cell<*const ()>,
    /// What the C API keeps for the whole VM.
    pub shared: NonNull<()>,
    /// How many of the thread's barriers to yielding are calls that have a continuation.
    pub(super) continuable_calls: Cell<u16>,
    pub(super) yields_after_hook: Cell<bool>,
    /// Why the driver is returning early to a call from C.
    pub(super) interruption: Cell<Option<Interruption>>,
    /// The names that C code has been given for its frames, by their numbers.
    frames: RefCell<Vec<Option<Rc<CFrame>>>>,
}

/// Names a frame of a thread in the one word that `lua_Debug` has for that.
pub struct CFrame {
    thread: Thread,
    number: usize,
}

impl CFrame {
    /// The thread and the frame's level, if the thread still has the frame.
    pub fn level(&self) -> Option<(Thread, usize)> {
        Some((self.thread, self.thread.level_of(self.number)?))
    }
}

impl CThread {
    /// The name of the frame at `level`, which lasts as long as the thread.
    pub fn frame(&self, level: usize) -> Option<*const CFrame> {
        let (thread, number) = (self.thread, self.thread.frame_number(level)?);
        let mut frames = self.frames.borrow_mut();
        if frames.len() <= number {
            frames.resize(number + 1, None);
        }
        Some(Rc::as_ptr(frames[number].get_or_insert_with(|| Rc::new(CFrame { thread, number }))))
    }

    /// The VM, if this is its running thread and no lock has to be taken first.
    #[inline(always)]
    pub fn running_vm(&self) -> Option<NonNull<Vm>> {
        let vm = self.running.get().wrapping_byte_sub(offset_of!(Vm, thread)).cast::<Vm>();
        // SAFETY: only the VM's own field holds a thread, and the VM's address is not null.
        self.is_running().then(|| unsafe { NonNull::new_unchecked(vm.cast_mut()) })
    }

    /// Whether [`CThread::running_vm`] gives the VM.
    #[inline(always)]
    pub fn is_running(&self) -> bool {
        // SAFETY: it points at a static, or at a field of the VM that owns this record.
        unsafe { self.running.get().read() == self.thread.0.as_ptr().addr() }
    }

    /// Whether [`CThread::require_lock`] has been called.
    #[inline(always)]
    pub fn needs_lock(&self) -> bool {
        ptr::eq(self.running.get(), &NO_THREAD)
    }

    /// Makes [`CThread::running_vm`] give `None` from now on, without a look at the VM.
    pub fn require_lock(&self) {
        self.running.set(&NO_THREAD);
    }
}

impl Thread {
    /// Its record for C code, if it has one.
    #[inline(always)]
    pub fn c_thread(&self) -> Option<&CThread> {
        self.extras()?.c_thread.get().map(|record| &**record)
    }
}

impl Vm {
    /// Gives `thread` a record for C code, unless it has one.
    pub fn attach_c_thread<'t>(&mut self, thread: &'t Thread, shared: NonNull<()>) -> &'t CThread {
        let running = ptr::from_mut(self).wrapping_byte_add(offset_of!(Vm, thread));
        thread.make_extras(&mut self.heap).c_thread.get_or_init(|| {
            self.heap.charge_unchecked(size_of::<CThread>());
            Box::new(CThread {
                extra_space: 0.into(),
                thread: *thread,
                running: running.cast_const().cast::<usize>().into(),
                landing: ptr::null::<()>().into(),
                shared,
                continuable_calls: 0.into(),
                yields_after_hook: false.into(),
                interruption: None.into(),
                frames: RefCell::default(),
            })
        })
    }
}
