//! The header that starts every heap object, and pointers to objects.

use std::cell::Cell;
use std::ops::Deref;
use std::ptr::NonNull;

use crate::Value;
use crate::value::Tag;

/// The first four bytes of an object.
#[repr(C, align(4))]
pub struct Header {
    /// `Tag::Nil` marks a hole.
    tag: Tag,
    /// The [`Colour`] bits. They are zero in a new object.
    pub(crate) colour: Cell<u8>,
    pub(crate) flags: Cell<u8>,
    /// A byte for the object's own use.
    pub(crate) detail: Cell<u8>,
}

/// The bits of a header that say what the collector knows of the object.
pub(crate) enum Colour {}

impl Colour {
    /// Major cycles take turns to mean "marked" by this bit and by the next.
    pub(crate) const FIRST_MARK: u8 = 1;
    pub(crate) const SECOND_MARK: u8 = 1 << 2;
    /// In a debug build, it was not rooted at a safe point, or its memory has been freed.
    pub(crate) const CONDEMNED: u8 = 1 << 1;
    /// Storing an object in this one takes the barrier.
    pub(crate) const WATCHED: u8 = 1 << 7;
}

/// Bits of a header. The low five mean different things for each type of object.
pub(crate) enum Flags {}

impl Flags {
    /// It has an entry in the table of printed identities.
    pub(crate) const IDENTIFIED: u8 = 1 << 7;
    /// Its finaliser has yet to run.
    pub(crate) const FINALIZABLE: u8 = 1 << 6;
    /// Values in ephemeron tables are waiting for this key to be marked.
    pub(crate) const AWAITED: u8 = 1 << 5;
}

impl Header {
    #[inline(always)]
    pub(super) fn new(tag: Tag, detail: u8) -> Header {
        Header { tag, colour: 0.into(), flags: 0.into(), detail: detail.into() }
    }

    #[inline(always)]
    pub(crate) fn tag(&self) -> Tag {
        self.tag
    }

    #[inline(always)]
    pub(crate) fn is_watched(&self) -> bool {
        self.colour.get() & Colour::WATCHED != 0
    }

    #[inline(always)]
    #[track_caller]
    pub(crate) fn assert_rooted(&self) {
        debug_assert!(
            self.colour.get() & Colour::CONDEMNED == 0,
            "a value was held across a safe point without being rooted"
        );
    }

    /// Whether any of `flags` is set.
    #[inline(always)]
    pub(crate) fn has(&self, flags: u8) -> bool {
        self.flags.get() & flags != 0
    }

    #[inline(always)]
    pub(crate) fn set(&self, flags: u8) {
        self.flags.set(self.flags.get() | flags);
    }

    #[inline(always)]
    pub(crate) fn clear(&self, flags: u8) {
        self.flags.set(self.flags.get() & !flags);
    }
}

impl Value {
    #[inline(always)]
    #[track_caller]
    pub(crate) fn assert_rooted(self) {
        if cfg!(debug_assertions)
            && let Some(object) = self.as_object()
        {
            object.assert_rooted();
        }
    }
}

/// A pointer to a heap object, which starts with a [`Header`] and changes only through cells.
#[repr(transparent)]
pub(crate) struct Gc<T>(NonNull<T>);

/// An object of any type.
pub(crate) type Object = Gc<Header>;

impl<T> Gc<T> {
    /// # Safety
    /// `object` must point at a live `T` in a heap.
    #[inline(always)]
    pub(crate) unsafe fn new(object: *mut T) -> Gc<T> {
        // SAFETY: a live object's address is not null.
        Gc(unsafe { NonNull::new_unchecked(object) })
    }

    /// Starts the life of an object.
    ///
    /// # Safety
    /// `block` must be a new object block with room for a `T` and whatever trails it.
    #[inline(always)]
    pub(crate) unsafe fn write(block: NonNull<u8>, object: T) -> Gc<T> {
        // SAFETY: the block is ours, large enough, and aligned as every block is.
        unsafe { block.cast().write(object) };
        Gc(block.cast())
    }

    #[inline(always)]
    pub(crate) fn as_ptr(self) -> *mut T {
        self.0.as_ptr()
    }

    /// Where the part of variable length starts.
    #[inline(always)]
    pub(crate) fn trailing<U>(self) -> *mut U {
        self.as_ptr().wrapping_add(1).cast()
    }

    #[inline(always)]
    pub(crate) fn erase(self) -> Object {
        Gc(self.0.cast())
    }
}

impl Object {
    /// # Safety
    /// The header's tag must be that of a `T`.
    #[inline(always)]
    pub(crate) unsafe fn cast<T>(self) -> Gc<T> {
        Gc(self.0.cast())
    }
}

impl<T> Deref for Gc<T> {
    type Target = T;

    #[inline(always)]
    fn deref(&self) -> &T {
        // SAFETY: a handle is used only while its object lives (the crate's rule).
        unsafe { self.0.as_ref() }
    }
}

impl<T> Clone for Gc<T> {
    #[inline(always)]
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Gc<T> {}

impl<T> PartialEq for Gc<T> {
    #[inline(always)]
    fn eq(&self, other: &Self) -> bool {
        self.0 == other.0
    }
}

impl<T> Eq for Gc<T> {}

impl<T> std::hash::Hash for Gc<T> {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        self.0.hash(state);
    }
}

impl<T> std::fmt::Debug for Gc<T> {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        self.0.fmt(f)
    }
}

/// Declares a `Copy` handle to one type of object.
macro_rules! handle {
    ($(#[$attribute:meta])* $visibility:vis $name:ident => $object:ty) => {
        $(#[$attribute])*
        #[derive(Clone, Copy, Debug)]
        #[repr(transparent)]
        $visibility struct $name(pub(crate) $crate::heap::Gc<$object>);

        #[doc(hidden)]
        impl std::ops::Deref for $name {
            type Target = $object;

            #[inline(always)]
            fn deref(&self) -> &$object {
                &self.0
            }
        }
    };
}

pub(crate) use handle;
