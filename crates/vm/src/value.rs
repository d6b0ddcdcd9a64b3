//! Values, and the slots of memory that hold them.
//!
//! 1. The tag says what the payload is. Nil and the booleans ignore theirs, so it may hold anything.
//! 2. A slot is copied as two fields: one wide load after two narrow stores would stall.

use std::{fmt, ptr};

use ciranda_number::Number;

use crate::heap::{Gc, Object};
use crate::object::{Closure, NativeClosure};
use crate::{Function, Native, Str, Table, Thread, Userdata};

/// The type of a value. Those from `ShortStr` on live in the heap.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
#[repr(u8)]
#[allow(missing_docs)]
pub enum Tag {
    Nil,
    False,
    True,
    Int,
    Float,
    Light,
    Native,
    /// A deleted key whose object may be gone. Only dictionaries hold one.
    DeadKey,
    ShortStr,
    LongStr,
    Table,
    Closure,
    NativeClosure,
    Userdata,
    Thread,
    /// Heap objects that are never values.
    Upvalue,
    Proto,
}

impl Tag {
    /// The position of its type in [`TYPE_NAMES`].
    #[inline(always)]
    pub(crate) fn type_index(self) -> usize {
        const BY_TAG: [u8; Tag::Proto as usize + 1] =
            [0, 1, 1, 2, 2, 6, 5, 0, 3, 3, 4, 5, 5, 6, 7, 0, 0];
        usize::from(BY_TAG[self as usize]) % TYPE_NAMES.len()
    }
}

/// Any Lua value.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Value {
    bits: u64,
    tag: Tag,
}

const _: () = assert!(size_of::<Value>() <= 16);

/// A value taken apart for matching.
#[derive(Clone, Copy, Debug)]
#[allow(missing_docs)]
pub enum Kind {
    Nil,
    Bool(bool),
    Int(i64),
    Float(f64),
    Str(Str),
    Table(Table),
    Function(Function),
    Userdata(Userdata),
    Thread(Thread),
    Light(usize),
}

#[allow(missing_docs)]
impl Value {
    pub const NIL: Value = Value { bits: 0, tag: Tag::Nil };
    pub const FALSE: Value = Value { bits: 0, tag: Tag::False };
    pub const TRUE: Value = Value { bits: 0, tag: Tag::True };

    /// A light userdata.
    pub fn light(address: usize) -> Value {
        Value { bits: address as u64, tag: Tag::Light }
    }

    /// # Safety
    /// `tag` and `bits` must be those of one value that is still alive.
    #[inline(always)]
    pub(crate) unsafe fn from_parts(tag: Tag, bits: u64) -> Value {
        Value { bits, tag }
    }

    /// A nil that carries a number for whoever put it there (rule 1).
    #[inline(always)]
    pub(crate) fn nil_with(note: u64) -> Value {
        Value { bits: note, tag: Tag::Nil }
    }

    #[inline(always)]
    pub(crate) fn object<T>(tag: Tag, object: Gc<T>) -> Value {
        Value { bits: object.as_ptr().expose_provenance() as u64, tag }
    }

    /// A string that is known to be short.
    #[inline(always)]
    pub(crate) fn from_short(string: Str) -> Value {
        debug_assert!(string.is_short());
        Value::object(Tag::ShortStr, string.0)
    }

    #[inline(always)]
    pub(crate) fn tag(self) -> Tag {
        self.tag
    }

    #[inline(always)]
    pub(crate) fn bits(self) -> u64 {
        self.bits
    }

    #[inline(always)]
    fn pointer_if<T>(self, matches: bool) -> Option<Gc<T>> {
        if !matches {
            return None;
        }
        // SAFETY: each caller tests for the tags whose payload points at a `T` (rule 1).
        unsafe {
            // Otherwise every test of the tag is followed by one for null.
            let object = ptr::with_exposed_provenance_mut::<T>(self.bits as usize);
            crate::interpreter::optimiser_fence();
            std::hint::assert_unchecked(!object.is_null());
            Some(Gc::new(object))
        }
    }

    #[inline(always)]
    pub(crate) fn as_object(self) -> Option<Object> {
        self.pointer_if(self.tag >= Tag::ShortStr)
    }

    #[inline(always)]
    pub(crate) fn as_short_str(self) -> Option<Str> {
        self.pointer_if(self.tag == Tag::ShortStr).map(Str)
    }

    #[inline(always)]
    pub(crate) fn as_closure(self) -> Option<Closure> {
        self.pointer_if(self.tag == Tag::Closure).map(Closure)
    }

    #[inline(always)]
    pub(crate) fn as_native_closure(self) -> Option<NativeClosure> {
        self.pointer_if(self.tag == Tag::NativeClosure).map(NativeClosure)
    }

    /// The library function, if this is one without upvalues.
    #[inline(always)]
    pub fn as_native(self) -> Option<&'static Native> {
        let native = self.pointer_if::<Native>(self.tag == Tag::Native)?;
        // SAFETY: only `From<&'static Native>` makes this tag.
        Some(unsafe { &*native.as_ptr() })
    }

    #[inline(always)]
    pub fn as_str(self) -> Option<Str> {
        self.pointer_if(matches!(self.tag, Tag::ShortStr | Tag::LongStr)).map(Str)
    }

    #[inline(always)]
    pub fn as_table(self) -> Option<Table> {
        self.pointer_if(self.tag == Tag::Table).map(Table)
    }

    #[inline(always)]
    pub fn as_userdata(self) -> Option<Userdata> {
        self.pointer_if(self.tag == Tag::Userdata).map(Userdata)
    }

    #[inline(always)]
    pub fn as_thread(self) -> Option<Thread> {
        self.pointer_if(self.tag == Tag::Thread).map(Thread)
    }

    #[inline(always)]
    pub fn as_function(self) -> Option<Function> {
        matches!(self.tag, Tag::Closure | Tag::Native | Tag::NativeClosure)
            .then_some(Function(self))
    }

    #[inline(always)]
    pub fn as_int(self) -> Option<i64> {
        (self.tag == Tag::Int).then_some(self.bits as i64)
    }

    #[inline(always)]
    pub fn as_float(self) -> Option<f64> {
        (self.tag == Tag::Float).then_some(f64::from_bits(self.bits))
    }

    #[inline(always)]
    pub fn as_number(self) -> Option<Number> {
        self.as_int().map(Number::Int).or_else(|| self.as_float().map(Number::Float))
    }

    /// This number, or the one that this string spells.
    #[inline]
    pub fn to_number(self) -> Option<Number> {
        self.as_number().or_else(|| ciranda_number::parse(self.as_str()?.as_bytes()))
    }

    /// Like [`Value::to_number`], if the number is exactly an integer.
    #[inline]
    pub fn to_int(self) -> Option<i64> {
        self.as_int().or_else(|| self.to_number()?.to_int())
    }

    #[inline(always)]
    pub fn is_nil(self) -> bool {
        self.tag == Tag::Nil
    }

    /// Anything but nil and false.
    #[inline(always)]
    pub fn is_truthy(self) -> bool {
        self.tag > Tag::False
    }

    #[inline]
    pub fn kind(self) -> Kind {
        let kind = match self.tag {
            Tag::False | Tag::True => Some(Kind::Bool(self.is_truthy())),
            Tag::Int => self.as_int().map(Kind::Int),
            Tag::Float => self.as_float().map(Kind::Float),
            Tag::Light => Some(Kind::Light(self.bits as usize)),
            Tag::ShortStr | Tag::LongStr => self.as_str().map(Kind::Str),
            Tag::Table => self.as_table().map(Kind::Table),
            Tag::Userdata => self.as_userdata().map(Kind::Userdata),
            Tag::Thread => self.as_thread().map(Kind::Thread),
            _ => self.as_function().map(Kind::Function),
        };
        kind.unwrap_or(Kind::Nil)
    }

    /// The position of this value's type in [`TYPE_NAMES`].
    #[inline(always)]
    pub(crate) fn type_index(self) -> usize {
        self.tag.type_index()
    }

    /// Whether no script could tell the two apart.
    #[inline]
    pub(crate) fn is_identical(self, other: Value) -> bool {
        self.tag == other.tag && (self.tag <= Tag::True || self.bits == other.bits)
    }

    /// What `type` returns.
    pub fn type_name(self) -> &'static str {
        TYPE_NAMES[self.type_index()]
    }

    /// Tells an object of the heap from the others that live. Scripts must never see it.
    pub fn address(self) -> Option<usize> {
        self.as_object().map(|_| self.bits as usize)
    }

    /// Equality without metamethods.
    #[inline]
    pub fn raw_equals(self, other: Value) -> bool {
        if self.tag == other.tag && !matches!(self.tag, Tag::Float | Tag::LongStr) {
            return self.tag <= Tag::True || self.bits == other.bits;
        }
        if let (Some(a), Some(b)) = (self.as_number(), other.as_number()) {
            return ciranda_number::equal(a, b);
        }
        self.tag == Tag::LongStr && other.tag == Tag::LongStr && self.as_str() == other.as_str()
    }
}

pub(crate) const TYPE_NAMES: [&str; 8] =
    ["nil", "boolean", "number", "string", "table", "function", "userdata", "thread"];

impl Default for Value {
    fn default() -> Value {
        Value::NIL
    }
}

impl fmt::Debug for Value {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{:?}({:#x})", self.tag, self.bits)
    }
}

macro_rules! value_from {
    ($($name:ident: $source:ty => $value:expr,)*) => {$(
        impl From<$source> for Value {
            #[inline(always)]
            fn from($name: $source) -> Value {
                $value
            }
        }
    )*};
}

value_from! {
    truth: bool => if truth { Value::TRUE } else { Value::FALSE },
    int: i64 => Value { bits: int as u64, tag: Tag::Int },
    float: f64 => Value { bits: float.to_bits(), tag: Tag::Float },
    number: Number => match number {
        Number::Int(int) => int.into(),
        Number::Float(float) => float.into(),
    },
    native: &'static Native => {
        Value { bits: ptr::from_ref(native).expose_provenance() as u64, tag: Tag::Native }
    },
    string: Str => Value::object(string.header.tag(), string.0),
    table: Table => Value::object(Tag::Table, table.0),
    closure: Closure => Value::object(Tag::Closure, closure.0),
    closure: NativeClosure => Value::object(Tag::NativeClosure, closure.0),
    userdata: Userdata => Value::object(Tag::Userdata, userdata.0),
    thread: Thread => Value::object(Tag::Thread, thread.0),
    function: Function => function.0,
}

impl<T: Into<Value>> From<Option<T>> for Value {
    #[inline(always)]
    fn from(value: Option<T>) -> Value {
        value.map_or(Value::NIL, Into::into)
    }
}

/// The place of a value in a stack, table or upvalue.
///
/// Moving a slot is plain address arithmetic. Whoever does it must stay within the buffer before
/// reading or writing, and must not keep the slot across anything that can move that buffer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[repr(transparent)]
pub(crate) struct Slot(*mut Value);

impl Slot {
    /// The start of an empty buffer.
    pub(crate) const NOWHERE: Slot = Slot(ptr::dangling_mut());

    #[inline(always)]
    pub(crate) fn at<T>(place: *mut T) -> Slot {
        Slot(place.cast())
    }

    #[inline(always)]
    pub(crate) fn as_ptr(self) -> *mut Value {
        self.0
    }

    #[inline(always)]
    pub(crate) fn add(self, count: usize) -> Slot {
        Slot(self.0.wrapping_add(count))
    }

    #[inline(always)]
    pub(crate) fn sub(self, count: usize) -> Slot {
        Slot(self.0.wrapping_sub(count))
    }

    #[inline(always)]
    pub(crate) fn add_bytes(self, bytes: usize) -> Slot {
        Slot(self.0.wrapping_byte_add(bytes))
    }

    /// How many slots lie from `start` up to this one.
    #[inline(always)]
    pub(crate) fn since(self, start: Slot) -> usize {
        debug_assert!(start <= self);
        (self.0.addr() - start.0.addr()) / size_of::<Value>()
    }

    #[inline(always)]
    pub(crate) fn get(self) -> Value {
        // SAFETY: a slot that is used lies in a live buffer and holds a value (the type's rule).
        unsafe { Value { bits: (*self.0).bits, tag: (*self.0).tag } }
    }

    /// As [`Slot::get`], for a fresh value that is passed to a function which is not inlined. The
    /// optimiser would load the tag as part of a wider word, and that waits for the store to finish.
    #[inline(always)]
    pub(crate) fn get_argument(self) -> Value {
        // SAFETY: as in `get`.
        unsafe { Value { bits: (*self.0).bits, tag: (&raw const (*self.0).tag).read_volatile() } }
    }

    /// Writes the two fields only: a dictionary keeps part of the key in the padding.
    #[inline(always)]
    pub(crate) fn set(self, value: impl Into<Value>) {
        let value = value.into();
        // SAFETY: a slot that is used lies in a live buffer (the type's rule).
        unsafe {
            (*self.0).bits = value.bits;
            (*self.0).tag = value.tag;
        }
    }

    /// Changes the number in a slot that is known to hold an integer or a noted nil.
    #[inline(always)]
    pub(crate) fn set_payload(self, bits: u64) {
        debug_assert!(self.get().tag <= Tag::Float);
        // SAFETY: as in `set`. Any payload is valid for those tags.
        unsafe { (*self.0).bits = bits }
    }

    /// Makes `count` slots nil.
    #[inline(always)]
    pub(crate) fn clear(self, count: usize) {
        let (mut slot, end) = (self, self.add(count));
        while slot < end {
            slot.set(Value::NIL);
            slot = slot.add(1);
            keep_loop_small();
        }
    }

    /// Copies `count` values from `source`, lowest first.
    #[inline(always)]
    pub(crate) fn copy_from(self, source: Slot, count: usize) {
        let mut offset = 0;
        while offset != count * size_of::<Value>() {
            self.add_bytes(offset).set(source.add_bytes(offset).get());
            offset += size_of::<Value>();
            keep_loop_small();
        }
    }

    /// As [`Slot::copy_from`], for many values of a stack. The two ranges may overlap.
    #[inline(always)]
    pub(crate) fn copy_block_from(self, source: Slot, count: usize) {
        // SAFETY: both ranges lie in live buffers (the type's rule).
        unsafe { self.0.copy_from(source.0, count) }
    }

    /// Fills `wanted` slots with the `count` values from `source`, and then with nils.
    #[inline(always)]
    pub(crate) fn fill_from(self, source: Slot, count: usize, wanted: usize) {
        let mut offset = 0;
        while offset != wanted * size_of::<Value>() {
            if offset < count * size_of::<Value>() {
                self.add_bytes(offset).set(source.add_bytes(offset).get());
                keep_loop_small();
            } else {
                self.add_bytes(offset).set(Value::NIL);
            }
            offset += size_of::<Value>();
        }
    }
}

/// Stops the optimiser from unrolling a loop that nearly always runs a few times at most.
#[inline(always)]
fn keep_loop_small() {
    crate::interpreter::optimiser_fence();
}
