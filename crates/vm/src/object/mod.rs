//! The layout of each kind of heap object but tables, and how it is made and freed.

mod frame;
mod function;
mod proto;
mod string;
mod thread;
mod upvalue;
mod userdata;

pub(crate) use frame::{Frame, FrameFlags, FrameInfoWord, FrameRecord, Results};
pub use function::Function;
pub(crate) use function::{Closure, ClosureObject, NativeClosure, NativeClosureObject};
pub(crate) use proto::{Proto, ProtoObject};
pub(crate) use string::{MAX_SHORT_LENGTH, StrFlags, StrObject, Strings};
pub use string::{Str, StringPrefetcher};
pub use thread::{Hook, Thread};
pub(crate) use thread::{ThreadFlags, ThreadObject, ThreadState};
pub(crate) use upvalue::{Upvalue, UpvalueObject};
pub use userdata::Userdata;
pub(crate) use userdata::UserdataObject;

use crate::Table;
use crate::heap::{Flags, Object};
use crate::interpreter::optimiser_fence;
use crate::table::TableFlags;
use crate::value::Tag;

/// An object taken apart for matching.
pub(crate) enum Typed {
    Free,
    Str(Str),
    Table(Table),
    Closure(Closure),
    NativeClosure(NativeClosure),
    Userdata(Userdata),
    Thread(Thread),
    Upvalue(Upvalue),
    Proto(Proto),
}

impl Object {
    /// Its size, if it is of a common kind and owns nothing outside its block. Most garbage is, and
    /// is swept with no indirect jump.
    #[inline(always)]
    pub(crate) fn size_if_plain(self) -> Option<usize> {
        if self.tag() == Tag::Table {
            // SAFETY: the tag says so.
            let size = Table(unsafe { self.cast() }).size();
            return (!self.has(Flags::IDENTIFIED | TableFlags::NEEDS_RELEASE)).then_some(size);
        }
        optimiser_fence();
        let size = match self.tag() {
            Tag::Upvalue => Upvalue::SIZE,
            Tag::Closure => Closure::size(self.detail.get().into()),
            _ => return None,
        };
        (!self.has(Flags::IDENTIFIED)).then_some(size)
    }

    /// The size that it was allocated with, or `None` for a hole.
    #[inline(always)]
    pub(crate) fn size(self) -> Option<usize> {
        if self.tag() == Tag::Table {
            // SAFETY: the tag says so. Testing for it first spares most blocks an indirect jump.
            return Some(Table(unsafe { self.cast() }).size());
        }
        Some(match self.typed() {
            Typed::Free => return None,
            Typed::Str(string) => string.size(),
            Typed::Table(table) => table.size(),
            Typed::Closure(_) => Closure::size(self.detail.get().into()),
            Typed::NativeClosure(_) => NativeClosure::size(self.detail.get().into()),
            Typed::Userdata(userdata) => userdata.size(),
            Typed::Thread(_) => size_of::<ThreadObject>(),
            Typed::Upvalue(_) => Upvalue::SIZE,
            Typed::Proto(_) => size_of::<ProtoObject>(),
        })
    }

    #[inline(always)]
    pub(crate) fn typed(self) -> Typed {
        // SAFETY: each object is made with the tag of its type.
        unsafe {
            match self.tag() {
                Tag::ShortStr | Tag::LongStr => Typed::Str(Str(self.cast())),
                Tag::Table => Typed::Table(Table(self.cast())),
                Tag::Closure => Typed::Closure(Closure(self.cast())),
                Tag::NativeClosure => Typed::NativeClosure(NativeClosure(self.cast())),
                Tag::Userdata => Typed::Userdata(Userdata(self.cast())),
                Tag::Thread => Typed::Thread(Thread(self.cast())),
                Tag::Upvalue => Typed::Upvalue(Upvalue(self.cast())),
                Tag::Proto => Typed::Proto(Proto(self.cast())),
                _ => Typed::Free,
            }
        }
    }
}
