//! Keys as a dictionary compares them.

use crate::heap::Heap;
use crate::limits::MAX_TABLE_ENTRIES;
use crate::value::Tag;
use crate::{Str, Value};

/// A value that can be a key, with its hash. Equal keys have equal bits, but for long strings.
#[derive(Clone, Copy)]
pub(super) struct Key {
    pub(super) value: Value,
    /// An integer has none until [`Key::full_hash`] is asked, since it can often be found without.
    pub(super) hash: u32,
}

/// The integer that `key` is or equals.
#[inline(always)]
pub(super) fn as_index(key: Value) -> Option<i64> {
    key.as_int().or_else(|| ciranda_number::float_to_int(key.as_float()?))
}

impl Key {
    /// `None` for nil and NaN. A float must not equal an integer.
    #[inline]
    pub(super) fn new(heap: &Heap, key: Value) -> Option<Key> {
        if let Some(string) = key.as_str() {
            let hash = if string.is_short() { string.short_hash() } else { string.long_hash(heap) };
            return Some(Key { value: key, hash });
        }
        let value = match key.tag() {
            Tag::Nil => return None,
            Tag::Int => return key.as_int().map(Key::int),
            Tag::Float if key.as_float().is_some_and(f64::is_nan) => return None,
            Tag::False | Tag::True => key.is_truthy().into(),
            _ => key,
        };
        Some(Key { value, hash: heap.hash_word(value.bits()) })
    }

    #[inline(always)]
    pub(super) fn int(index: i64) -> Key {
        Key { value: index.into(), hash: 0 }
    }

    #[inline(always)]
    pub(super) fn full_hash(self, heap: &Heap) -> u32 {
        self.value.as_int().map_or(self.hash, |index| heap.hash_word(index as u64))
    }

    /// The key, if it is an integer that an array could cover.
    #[inline(always)]
    pub(super) fn as_array_index(self) -> Option<i64> {
        self.value.as_int().filter(|index| (1..=MAX_TABLE_ENTRIES as i64).contains(index))
    }

    #[inline(always)]
    pub(super) fn name(name: Str) -> Key {
        Key { value: Value::object(Tag::ShortStr, name.0), hash: name.short_hash() }
    }
}
