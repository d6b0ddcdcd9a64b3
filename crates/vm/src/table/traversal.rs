//! `next`: the array in order, then the other keys in order of insertion.

use super::dictionary::Entry;
use super::{Key, Table, TableFlags, key};
use crate::Value;
use crate::heap::Heap;
use crate::value::Tag;

/// Leading nils are worth remembering from this many on.
const NILS_WORTH_SKIPPING: usize = 16;

/// Where a traversal goes on. Any number is safe to use as one.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Cursor(pub(crate) u64);

impl Cursor {
    /// Below this a cursor is an offset in the array; from it on, a position among the fields.
    const FIELDS: u64 = 1 << 32;

    #[inline(always)]
    fn field(position: usize) -> Cursor {
        Cursor(Cursor::FIELDS + position as u64)
    }
}

impl Table {
    /// The pair after `key`, or the first one after nil, and how many slots were looked at.
    /// `None` if `key` is not in the table.
    #[inline(always)]
    pub(crate) fn next(self, heap: &Heap, key: Value) -> Option<(Option<(Value, Value)>, usize)> {
        let (cursor, mut passed) = if key.is_nil() && self.starts_promptly() {
            (Cursor(0), 0)
        } else {
            self.search_cursor(heap, key)?
        };
        let next = self.advance_counting(heap, cursor, || passed += 1);
        Some((next.map(|(_, key, value)| (key, value)), passed))
    }

    /// The cursor after `key`, unless that is not in the table, and how many slots were looked at.
    #[inline]
    pub(crate) fn search_cursor(self, heap: &Heap, key: Value) -> Option<(Cursor, usize)> {
        let known_before = self.known_deleted();
        let cursor = self.cursor_after(heap, key)?;
        Some((cursor, self.known_deleted().saturating_sub(known_before)))
    }

    /// How many slots [`Table::first_cursor`] skips without looking at them.
    fn known_deleted(self) -> usize {
        let is_noted = self.header.has(TableFlags::DRAINING);
        let items = if is_noted { self.items()[0].bits() as usize } else { 0 };
        items + self.dictionary().map_or(0, |dictionary| dictionary.first_live.get() as usize)
    }

    /// About how many slots a whole traversal looks at, deleted ones included.
    pub(crate) fn traversal_length(self) -> usize {
        self.array_length() + self.dictionary().map_or(0, |it| it.entries().len())
    }

    /// All pairs, of a table that does not change meanwhile.
    pub(crate) fn pairs(self, heap: &Heap) -> impl Iterator<Item = (Value, Value)> {
        let first = self.advance(heap, Cursor(0));
        let steps = std::iter::successors(first, move |&(cursor, ..)| self.advance(heap, cursor));
        steps.map(|(_, key, value)| (key, value))
    }

    /// `None` if `key` is not in the table.
    #[inline]
    fn cursor_after(self, heap: &Heap, key: Value) -> Option<Cursor> {
        if key.is_nil() {
            return Some(self.first_cursor());
        }
        let key = match key::as_index(key) {
            Some(index) if self.array_covers(index) => return Some(Cursor(index as u64)),
            Some(index) => index.into(),
            None => key,
        };
        let position = match self.dictionary() {
            Some(dictionary) => dictionary.last_position(heap, Key::new(heap, key)?),
            None => heap.shapes.position(self.shape.get(), key.as_short_str()?),
        };
        Some(Cursor::field(position? + 1))
    }

    /// Skips the deleted entries at the front and remembers how far they reach, so that draining
    /// a table with repeated `next(t)` takes linear time.
    #[inline]
    fn first_cursor(self) -> Cursor {
        let items = self.items();
        let is_noted = self.header.has(TableFlags::DRAINING);
        let known = if is_noted { items[0].bits() as usize } else { 0 };
        let nils = known + items[known..].iter().take_while(|item| item.is_nil()).count();
        let length = items.len();
        if nils >= NILS_WORTH_SKIPPING {
            self.array_start().set(Value::nil_with(nils as u64));
            self.header.set(TableFlags::DRAINING);
        }
        match self.dictionary() {
            Some(dictionary) if nils == length => {
                let known = dictionary.first_live.get() as usize;
                let deleted = dictionary.entries()[known..].iter().take_while(|e| !e.is_live());
                let first = known + deleted.count();
                dictionary.first_live.set(first as u32);
                Cursor::field(first)
            }
            None if nils == length => Cursor::field(0),
            _ => Cursor(nils as u64),
        }
    }

    /// Whether a traversal from the very start cannot have many deleted entries to skip.
    #[inline(always)]
    pub(crate) fn starts_promptly(self) -> bool {
        match self.item(1) {
            Some(first) => !first.get().is_nil(),
            None => {
                self.dictionary().is_none_or(|it| it.entries().first().is_none_or(Entry::is_live))
            }
        }
    }

    /// The first pair from `cursor` on, and the cursor after it, which is never zero.
    #[inline(always)]
    pub(crate) fn advance(self, heap: &Heap, cursor: Cursor) -> Option<(Cursor, Value, Value)> {
        self.advance_counting(heap, cursor, || {})
    }

    /// As [`Table::advance`], and calls `skip` for each hole and deleted entry on the way.
    #[inline(always)]
    pub(crate) fn advance_counting(
        self,
        heap: &Heap,
        cursor: Cursor,
        mut skip: impl FnMut(),
    ) -> Option<(Cursor, Value, Value)> {
        let mut offset = cursor.0;
        while offset < self.array_length() as u64 {
            let value = self.array_start().add(offset as usize).get();
            offset += 1;
            if !value.is_nil() {
                return Some((Cursor(offset), (offset as i64).into(), value));
            }
            skip();
        }
        let mut position = cursor.0.saturating_sub(Cursor::FIELDS) as usize;
        match self.dictionary() {
            Some(dictionary) => loop {
                let entry = dictionary.entries().get(position)?;
                position += 1;
                if entry.is_live() {
                    return Some((Cursor::field(position), entry.key(), entry.slot().get()));
                }
                skip();
            },
            None => loop {
                let name = heap.shapes.keys(self.shape.get()).get(position)?;
                let value = self.fields.get().add(position).get();
                position += 1;
                if !value.is_nil() {
                    return Some((
                        Cursor::field(position),
                        Value::object(Tag::ShortStr, name.0),
                        value,
                    ));
                }
            },
        }
    }
}
