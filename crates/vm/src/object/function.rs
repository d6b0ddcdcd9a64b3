//! Function values: Lua closures, and native functions with or without upvalues.

use std::cell::Cell;
use std::ptr::NonNull;
use std::slice;

use ciranda_bytecode::Prototype;

use super::{Proto, Upvalue};
use crate::heap::{Gc, Header, Heap, handle};
use crate::value::{Slot, Tag};
use crate::{Error, Native, Result, Str, Value};

/// A function of any kind.
#[derive(Clone, Copy, Debug)]
pub struct Function(pub(crate) Value);

impl Function {
    /// The compiled code of a Lua function.
    pub fn prototype(&self) -> Option<&Prototype> {
        let proto = self.0.as_closure()?.proto;
        // SAFETY: the closure keeps its prototype alive for as long as this handle is valid.
        Some(unsafe { &(*proto.0.as_ptr()).portable })
    }

    /// The name of the chunk that a Lua function is from, unless it was stripped.
    pub fn source(self) -> Option<Str> {
        self.0.as_closure()?.proto.source
    }

    /// The code of a native function.
    pub fn native(self) -> Option<&'static Native> {
        self.0.as_native().or_else(|| Some(self.0.as_native_closure()?.native))
    }

    /// An upvalue of a native function, counting from 0, even if it is opaque.
    #[inline]
    pub fn native_upvalue(self, index: usize) -> Option<Value> {
        self.0.as_native_closure()?.upvalue(index).map(Slot::get)
    }
}

impl PartialEq for Function {
    fn eq(&self, other: &Function) -> bool {
        self.0.bits() == other.0.bits()
    }
}

impl Eq for Function {}

impl From<&'static Native> for Function {
    fn from(native: &'static Native) -> Function {
        Function(native.into())
    }
}

/// A Lua function. Its upvalues trail it, and the header's detail counts them.
#[repr(C)]
pub(crate) struct ClosureObject {
    pub(crate) header: Header,
    /// The number of parameters, or one of the `Closure` constants that no call matches.
    pub(crate) arity: Cell<u16>,
    pub(crate) frame_bytes: u16,
    pub(crate) proto: Proto,
}

handle!(pub(crate) Closure => ClosureObject);

impl Closure {
    /// The arity of a function that takes `...`.
    pub(crate) const VARARG: u16 = u16::MAX - 1;
    /// The arity of a closure that has to look whether its code is linked.
    pub(crate) const UNLINKED: u16 = u16::MAX;

    pub(crate) fn size(upvalues: usize) -> usize {
        size_of::<ClosureObject>() + upvalues * size_of::<Upvalue>()
    }

    /// # Safety
    /// `block` must be a new object block of [`Closure::size`]. Every upvalue must be set with
    /// [`Closure::set_upvalue`] before the closure is stored anywhere. If it is the second closure,
    /// [`Proto::before_new_closure`] must come first.
    #[inline(always)]
    pub(crate) unsafe fn write(heap: &Heap, block: NonNull<u8>, proto: Proto) -> Closure {
        proto.closures_made.update(|made| made << 1 | 1);
        let header = heap.header(Tag::Closure, proto.upvalue_count);
        let (arity, frame_bytes) = (proto.arity.clone(), proto.frame_bytes);
        // SAFETY: passed on from the caller.
        Closure(unsafe { Gc::write(block, ClosureObject { header, arity, frame_bytes, proto }) })
    }

    /// A closure whose upvalues `capture` supplies in turn.
    #[inline]
    pub(crate) fn new(
        heap: &mut Heap,
        proto: Proto,
        mut capture: impl FnMut(&mut Heap, usize) -> Result<Upvalue>,
    ) -> Result<Closure> {
        let count = usize::from(proto.upvalue_count);
        let block = heap.object_block(Closure::size(count))?;
        proto.before_new_closure();
        // SAFETY: the block has that size. If a capture fails, the closure is garbage that the
        // marker never sees, and the sweeper reads only its header.
        let closure = unsafe { Closure::write(heap, block, proto) };
        for index in 0..count {
            closure.set_upvalue(index, capture(heap, index)?);
        }
        Ok(closure)
    }

    #[inline(always)]
    pub(crate) fn upvalues(&self) -> &[Cell<Upvalue>] {
        // SAFETY: that many upvalues trail the object.
        unsafe { slice::from_raw_parts(self.0.trailing(), self.header.detail.get().into()) }
    }

    /// The upvalue that verified code names.
    #[inline(always)]
    pub(crate) fn upvalue(self, index: usize) -> Upvalue {
        debug_assert!(index < self.upvalues().len());
        // SAFETY: the verifier keeps every upvalue index below the prototype's count.
        unsafe { self.0.trailing::<Upvalue>().add(index).read() }
    }

    #[inline(always)]
    pub(crate) fn set_upvalue(self, index: usize, upvalue: Upvalue) {
        debug_assert!(index < self.header.detail.get().into());
        // SAFETY: callers count up to the prototype's number of upvalues.
        unsafe { self.0.trailing::<Upvalue>().add(index).write(upvalue) }
    }
}

/// A native function with values of its own. They trail it, and the header's detail counts them.
#[repr(C, align(8))]
pub(crate) struct NativeClosureObject {
    pub(crate) header: Header,
    pub(crate) native: &'static Native,
}

handle!(pub(crate) NativeClosure => NativeClosureObject);

impl NativeClosure {
    pub(crate) fn size(upvalues: usize) -> usize {
        size_of::<NativeClosureObject>() + upvalues * size_of::<Value>()
    }

    pub(crate) fn new(
        heap: &mut Heap,
        native: &'static Native,
        upvalues: &[Value],
    ) -> Result<Self> {
        let count =
            u8::try_from(upvalues.len()).map_err(|_| Error::message("too many upvalues"))?;
        let block = heap.object_block(NativeClosure::size(upvalues.len()))?;
        let object = NativeClosureObject { header: heap.header(Tag::NativeClosure, count), native };
        // SAFETY: the block has room for the object and its upvalues.
        let closure = NativeClosure(unsafe { Gc::write(block, object) });
        for (slot, &value) in closure.upvalues().zip(upvalues) {
            slot.set(value);
        }
        Ok(closure)
    }

    #[inline(always)]
    pub(crate) fn upvalue(self, index: usize) -> Option<Slot> {
        (index < self.header.detail.get().into())
            .then(|| Slot::at(self.0.trailing::<Value>()).add(index))
    }

    pub(crate) fn upvalues(self) -> impl Iterator<Item = Slot> {
        (0..).map_while(move |index| self.upvalue(index))
    }
}
