//! Values and types as a compiler sees them.

use std::fmt;
use std::ops::{BitAnd, BitOr, BitOrAssign, Sub};

use crate::Value;
use crate::heap::{Gc, Object};
use crate::value::Tag;

/// A value, an upvalue or a prototype, by its tag and payload. It keeps nothing alive.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Known {
    tag: Tag,
    bits: u64,
}

#[allow(missing_docs)]
impl Known {
    pub const NIL: Known = Known { tag: Tag::Nil, bits: 0 };

    pub fn tag(self) -> Tag {
        self.tag
    }

    pub fn bits(self) -> u64 {
        self.bits
    }

    /// The value with these parts, unless it would be a pointer.
    pub fn scalar(tag: Tag, bits: u64) -> Option<Known> {
        (tag <= Tag::Float).then_some(Known { tag, bits: if tag <= Tag::True { 0 } else { bits } })
    }

    pub(crate) fn of(value: impl Into<Value>) -> Known {
        let value = value.into();
        Known::scalar(value.tag(), value.bits())
            .unwrap_or(Known { tag: value.tag(), bits: value.bits() })
    }

    pub(crate) fn of_object<T>(object: Gc<T>) -> Known {
        Known { tag: object.erase().tag(), bits: object.as_ptr().expose_provenance() as u64 }
    }

    /// The value itself. Whoever holds a `Known` forgets it when its object dies (tier rule 3).
    pub(crate) fn value(self) -> Value {
        // SAFETY: these are the parts of one value, which by that rule is alive.
        unsafe { Value::from_parts(self.tag, self.bits) }
    }

    pub(crate) fn object(self) -> Option<Object> {
        self.value().as_object()
    }
}

/// A set of tags.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Types(u32);

#[allow(missing_docs)]
impl Types {
    pub const NONE: Types = Types(0);
    pub const NIL: Types = Types::of(Tag::Nil);
    pub const INT: Types = Types::of(Tag::Int);
    pub const FLOAT: Types = Types::of(Tag::Float);
    pub const TABLE: Types = Types::of(Tag::Table);
    pub const FALSY: Types = Types::range(Tag::Nil, Tag::False);
    pub const BOOLEAN: Types = Types::range(Tag::False, Tag::True);
    /// The types whose payload means nothing.
    pub const EMPTY: Types = Types::range(Tag::Nil, Tag::True);
    pub const NUMBER: Types = Types::range(Tag::Int, Tag::Float);
    pub const STRING: Types = Types::range(Tag::ShortStr, Tag::LongStr);
    pub const OBJECT: Types = Types::range(Tag::ShortStr, Tag::Thread);
    pub const ANY: Types = Types(Types::range(Tag::Nil, Tag::Native).0 | Types::OBJECT.0);

    pub const fn of(tag: Tag) -> Types {
        Types(1 << tag as u32)
    }

    pub const fn range(first: Tag, last: Tag) -> Types {
        Types((2 << last as u32) - (1 << first as u32))
    }

    /// The set of the tag with this number.
    pub fn numbered(number: i64) -> Types {
        Types(1 << number)
    }

    /// The set as a mask, in which a tag's number is its bit.
    pub fn bits(self) -> u32 {
        self.0
    }

    pub fn is_empty(self) -> bool {
        self.0 == 0
    }

    pub fn meets(self, other: Types) -> bool {
        self.0 & other.0 != 0
    }

    pub fn is_within(self, other: Types) -> bool {
        self.0 & !other.0 == 0
    }

    /// The members, lowest first.
    pub fn tags(self) -> impl DoubleEndedIterator<Item = Tag> {
        // SAFETY: tags are numbered from 0 with no gap, and `Proto` is the last.
        let tag = |number| unsafe { std::mem::transmute::<u8, Tag>(number) };
        (0..=Tag::Proto as u8).filter(move |number| self.0 >> number & 1 != 0).map(tag)
    }

    /// The member of a set that has exactly one.
    pub fn only(self) -> Option<Tag> {
        self.0.is_power_of_two().then(|| self.tags().next())?
    }
}

impl From<Tag> for Types {
    fn from(tag: Tag) -> Types {
        Types::of(tag)
    }
}

impl BitOr for Types {
    type Output = Types;

    fn bitor(self, other: Types) -> Types {
        Types(self.0 | other.0)
    }
}

impl BitOrAssign for Types {
    fn bitor_assign(&mut self, other: Types) {
        self.0 |= other.0;
    }
}

impl BitAnd for Types {
    type Output = Types;

    fn bitand(self, other: Types) -> Types {
        Types(self.0 & other.0)
    }
}

impl Sub for Types {
    type Output = Types;

    fn sub(self, other: Types) -> Types {
        Types(self.0 & !other.0)
    }
}

impl fmt::Debug for Types {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_set().entries(self.tags()).finish()
    }
}
