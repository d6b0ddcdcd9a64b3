//! What a table cannot say about the collection that it was made from.
//!
//! A table does not hold `nil`, and an empty one is as much a map as a list. So that a collection
//! comes back equal, the rest is kept beside the table, where scripts do not see it.

use ciranda_vm::{Table, Value as Raw};

use super::Rooted;
use super::copying::key_text;
use crate::state::State;
use crate::values::table::weak_keyed;
use crate::{Cx, Error, Function, Result, Value};

/// Ends each name in [`NilKeys`] that are a string.
pub(super) const NAME_END: char = '\0';

#[derive(Clone, Copy)]
pub(crate) enum Outline {
    /// A list of at least this length.
    List(i64),
    Map(NilKeys),
}

/// The keys of a map whose values were `nil`: a list of them, or a string of names, which many
/// structs can share. Any other value stands for none.
#[derive(Clone, Copy)]
pub(crate) struct NilKeys(pub Raw);

impl NilKeys {
    pub(super) const NONE: Self = Self(Raw::TRUE);
}

/// A traversal of a map: the table's pairs, and then the keys whose values were `nil`.
pub(super) struct Entries {
    table: Table,
    /// This slot and the next hold the current key and value.
    pub at: usize,
    nil_keys: NilKeys,
    /// How far into `nil_keys` it is, once the pairs are over.
    position: Option<usize>,
}

impl Entries {
    /// Moves on to an entry that will be copied into `size` bytes.
    pub(super) fn next(&mut self, cx: &mut Cx, size: usize) -> Result<Option<(Raw, Raw)>> {
        if self.position.is_none()
            && let Some(pair) = cx.copied_pair(self.table, self.at, size)?
        {
            return Ok(Some(pair));
        }
        while let Some(key) = self.next_nil_key(cx)? {
            // A script may have given it a value since.
            if cx.vm().raw_get(self.table, key).is_nil() {
                cx.vm().set_slot(self.at, key);
                cx.vm().set_slot(self.at + 1, Raw::NIL);
                return cx.count_copied(size).map(|()| Some((key, Raw::NIL)));
            }
        }
        Ok(None)
    }

    fn next_nil_key(&mut self, cx: &mut Cx) -> Result<Option<Raw>> {
        let (keys, position) = (self.nil_keys.0, self.position.get_or_insert(0));
        if let Some(list) = keys.as_table() {
            *position += 1;
            let key = cx.vm().raw_get_int(list, *position as i64);
            return Ok(Some(key).filter(|key| !key.is_nil()));
        }
        let Some(names) = keys.as_str().filter(|names| *position < names.len()) else {
            return Ok(None);
        };
        let rest = &names.as_bytes()[*position..];
        let name = rest.split(|&byte| byte == NAME_END as u8).next().unwrap_or(rest);
        *position += name.len() + 1;
        cx.string(name).map(Some)
    }
}

impl Cx {
    pub(super) fn outline(&self, table: Table) -> Option<Outline> {
        let vm = self.vm_ref();
        let outlines = vm.anchored(self.state().outlines.get()?).as_table()?;
        let outline = Some(vm.raw_get(outlines, table.into())).filter(|value| !value.is_nil())?;
        Some(outline.as_int().map_or(Outline::Map(NilKeys(outline)), Outline::List))
    }

    /// The table and any keys in the outline must be rooted.
    pub(crate) fn set_outline(&mut self, table: Table, outline: Outline) -> Result<()> {
        let outline = match outline {
            Outline::List(length) => length.into(),
            Outline::Map(keys) => keys.0,
        };
        let state = State::of(self.vm()).clone();
        self.attempt(|vm| {
            let outlines = weak_keyed(vm, &state.outlines)?;
            vm.raw_set(outlines, table.into(), outline)
        })
    }

    /// Notes that a rooted table has been filled with a list of `length` items.
    pub(super) fn outline_list(&mut self, table: Table, length: i64) -> Result<()> {
        let ends_with_nil = self.vm().raw_get_int(table, length).is_nil();
        self.set_outline(table, Outline::List(if ends_with_nil { length } else { 0 }))
    }

    /// Stores a pair in a rooted map that is being filled, or adds its key to the list in the slot
    /// `nil_keys`. An error if the map has that key already.
    pub(super) fn store_entry(
        &mut self,
        map: Table,
        (key, value): (Raw, Raw),
        nil_keys: usize,
    ) -> Result<()> {
        if !self.vm().raw_get(map, key).is_nil() {
            let error = Error::conversion("converts to the same as another key");
            return Err(error.within(format_args!("key {}", key_text(key))));
        }
        self.attempt(|vm| vm.raw_set(map, key, value))?;
        if value.is_nil() {
            let keys = self.vm().slot(nil_keys).as_table();
            let keys = keys.map_or_else(|| self.attempt(|vm| vm.table(1, 0)), Ok)?;
            self.vm().set_slot(nil_keys, keys.into());
            let index = self.vm().raw_len(keys) + 1;
            self.attempt(|vm| vm.raw_set_int(keys, index, key))?;
        }
        Ok(())
    }

    /// Starts a traversal of a rooted table, in new slots.
    pub(super) fn start_entries(&mut self, table: Table) -> Result<Entries> {
        self.refuse_proxy(table)?;
        let nil_keys = match self.outline(table) {
            Some(Outline::Map(keys)) => keys,
            _ => NilKeys::NONE,
        };
        self.push(nil_keys.0)?;
        Ok(Entries { table, at: self.start_traversal()?, nil_keys, position: None })
    }

    /// An error if a rooted table is empty, but its metamethods show scripts some contents.
    pub(super) fn refuse_proxy(&mut self, table: Table) -> Result<()> {
        if table.metatable().is_none() || self.vm().pairs(table).next().is_some() {
            return Ok(());
        }
        let length = self.attempt(|vm| vm.length(table.into()))?;
        let mut has_contents = self.resolve(length)?.as_int().is_some_and(|length| length > 0);
        let pairs =
            table.metatable().map_or(Raw::NIL, |meta| self.vm().raw_get_field(meta, "__pairs"));
        if !has_contents && !pairs.is_nil() {
            let (next, state, first): (Function, Value, Value) =
                self.call_value(pairs, Rooted(table.into()))?;
            has_contents = !next.call::<Value>(self, (state, first))?.is_nil();
        }
        match has_contents {
            true => Err(Error::conversion("table keeps its contents behind metamethods")),
            false => Ok(()),
        }
    }

    /// The length of a rooted table as a list, holes included, or else a key that no list has.
    ///
    /// The field `n` of `table.pack` counts as the length.
    pub(super) fn list_length(&mut self, table: Table) -> Result<Result<i64, Raw>> {
        let (mut length, mut packed, mut stray, mut count) = (0, None, None, 0);
        for (key, value) in self.vm_ref().pairs(table) {
            count += 1;
            match (key.as_int(), key.as_str(), value.as_int()) {
                (Some(index @ 1..), ..) => length = length.max(index),
                (_, Some(name), Some(n)) if name.as_bytes() == b"n" => packed = Some((key, n)),
                _ => {
                    stray = Some(key);
                    break;
                }
            }
        }
        self.vm().charge(count / 4);
        self.count_copied(0)?;
        Ok(match (stray, packed, self.outline(table)) {
            (Some(key), ..) => Err(key),
            // With no items, it is more likely a record that has a field of that name.
            (_, Some((key, n)), _) if n < length || length == 0 && n > 0 => Err(key),
            (_, Some((_, n)), _) => Ok(n),
            (.., Some(Outline::List(least))) => Ok(length.max(least)),
            _ => Ok(length),
        })
    }
}

pub(super) fn not_a_list(key: Raw) -> Error {
    let key = key_text(key);
    Error::conversion(format!(
        "list expected, got a table with the key {}",
        key.trim_start_matches('.')
    ))
}
