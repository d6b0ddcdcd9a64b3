//! Lua values to serde's data model. The value that a [`Reader`] reads is in a slot.

use ciranda_vm::{Kind, Table, Value as Raw};
use serde::de::{self, DeserializeSeed, Error as _, Unexpected, Visitor};

use super::{Fault, handles, is_null};
use crate::Cx;
use crate::values::convert::Token;
use crate::values::convert::copying::key_text;
use crate::values::convert::outline::{Entries, Outline, not_a_list};

type Result<T> = std::result::Result<T, Fault>;

/// What each item or pair is counted as, since the size of what a visitor makes of it is unknown.
const ITEM_BYTES: usize = 16;

pub(super) struct Reader<'a> {
    pub cx: &'a mut Cx,
    pub value: Raw,
    pub enclosing: Option<&'a Enclosing<'a>>,
}

/// The tables that are being read, innermost first.
pub(super) struct Enclosing<'a> {
    table: Table,
    outer: Option<&'a Enclosing<'a>>,
}

/// A table that is being read.
struct Parts<'a> {
    cx: &'a mut Cx,
    this: &'a Enclosing<'a>,
    entries: Entries,
    /// The indices of a list that are left.
    indices: std::ops::Range<i64>,
}

impl Reader<'_> {
    fn open<T>(self, table: Table, read: impl FnOnce(&mut Parts<'_>) -> Result<T>) -> Result<T> {
        let table = self.cx.vm().behind_view(table).unwrap_or(table);
        if std::iter::successors(self.enclosing, |open| open.outer).any(|open| open.table == table)
        {
            return Err(Fault::custom("table contains itself"));
        }
        let this = Enclosing { table, outer: self.enclosing };
        self.cx.copying(|cx| {
            cx.push(table)?;
            let entries = cx.start_entries(table)?;
            Ok(read(&mut Parts { cx, this: &this, entries, indices: 1..1 }))
        })?
    }

    /// Gives the visitor the value in the form that it has, which it may refuse.
    fn visit_as_found<'de, V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        match self.value.kind() {
            _ if is_null(self.value) => visitor.visit_unit(),
            Kind::Bool(value) => visitor.visit_bool(value),
            Kind::Int(value) => visitor.visit_i64(value),
            Kind::Float(value) => visitor.visit_f64(value),
            Kind::Str(text) => {
                self.cx.count_copied(text.len())?;
                match str::from_utf8(text.as_bytes()) {
                    Ok(text) => visitor.visit_str(text),
                    Err(_) => visitor.visit_bytes(text.as_bytes()),
                }
            }
            Kind::Table(table) => self.open(table, |parts| match parts.apparent_length()? {
                Some(length) => {
                    parts.indices.end = length.saturating_add(1);
                    visitor.visit_seq(parts)
                }
                None => visitor.visit_map(parts),
            }),
            _ => Err(Fault::invalid_type(Unexpected::Other(self.value.type_name()), &visitor)),
        }
    }

    /// Reads a list of `length` items, or of as many as the table has.
    fn list<'de, V: Visitor<'de>>(self, length: Option<usize>, visitor: V) -> Result<V::Value> {
        let Some(table) = self.value.as_table() else {
            return self.visit_as_found(visitor);
        };
        self.open(table, |parts| {
            let last = parts.cx.list_length(parts.this.table)?.map_err(not_a_list)?;
            parts.indices.end = last.max(length.unwrap_or(0) as i64).saturating_add(1);
            let value = visitor.visit_seq(&mut *parts)?;
            match parts.indices.is_empty() {
                true => Ok(value),
                false => Err(Fault::custom(format_args!(
                    "list of {} expected, got {last}",
                    parts.indices.start - 1
                ))),
            }
        })
    }
}

impl Parts<'_> {
    /// The length of the table, if it is best taken for a list where either would do.
    fn apparent_length(&mut self) -> Result<Option<i64>> {
        let (cx, table) = (&mut *self.cx, self.this.table);
        let outline = cx.outline(table);
        if matches!(outline, Some(Outline::Map(_))) || !cx.vm().raw_get_field(table, "n").is_nil() {
            return Ok(None);
        }
        let Ok(length) = cx.list_length(table)? else { return Ok(None) };
        let is_list = match length {
            _ if outline.is_some() => true,
            0 => cx.serde_options().empty_tables_are_lists,
            _ => length == cx.vm().raw_len(table),
        };
        Ok(is_list.then_some(length))
    }

    /// A reader for the traversal's key (`offset` 0) or value (1).
    fn reader(&mut self, offset: usize) -> Reader<'_> {
        let value = self.cx.vm().slot(self.entries.at + offset);
        Reader { cx: self.cx, value, enclosing: Some(self.this) }
    }

    fn value<T>(&mut self, read: impl FnOnce(Reader<'_>) -> Result<T>) -> Result<T> {
        read(self.reader(1))
            .map_err(|fault| fault.under(&key_text(self.cx.vm().slot(self.entries.at))))
    }
}

fn describe(expected: &dyn de::Expected) -> String {
    expected.to_string()
}

macro_rules! visit_as_found {
    ($($method:ident)*) => {$(
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
            self.visit_as_found(visitor)
        }
    )*};
}

macro_rules! integers {
    ($($method:ident)*) => {$(
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
            match self.value.as_number().and_then(|number| number.to_int()) {
                Some(integer) => visitor.visit_i64(integer),
                None => self.visit_as_found(visitor),
            }
        }
    )*};
}

macro_rules! floats {
    ($($method:ident $visit:ident)*) => {$(
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
            match self.value.as_number() {
                Some(_) => visitor.$visit(crate::FromLua::from_raw(self.value, self.cx, Token)?),
                None => self.visit_as_found(visitor),
            }
        }
    )*};
}

impl<'de> de::Deserializer<'de> for Reader<'_> {
    type Error = Fault;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        match self.value.kind() {
            Kind::Function(_) | Kind::Userdata(_) | Kind::Thread(_) => {
                if self.cx.serde_options().skips_unsupported {
                    return visitor.visit_unit();
                }
                // Serde may be buffering it for a field of a tagged or flattened type.
                let (found, expected) = (self.value.type_name(), describe(&visitor));
                handles::offer(self.cx, self.value, visitor)
                    .map_err(|_| Fault::invalid_type(Unexpected::Other(found), &&*expected))
            }
            _ => self.visit_as_found(visitor),
        }
    }

    visit_as_found!(deserialize_bool deserialize_char deserialize_str deserialize_string);
    visit_as_found!(deserialize_unit deserialize_identifier);
    integers!(deserialize_i8 deserialize_i16 deserialize_i32 deserialize_i64 deserialize_i128);
    integers!(deserialize_u8 deserialize_u16 deserialize_u32 deserialize_u64 deserialize_u128);
    floats!(deserialize_f32 visit_f32 deserialize_f64 visit_f64);

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        if is_null(self.value) { visitor.visit_none() } else { visitor.visit_some(self) }
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        name: &str,
        visitor: V,
    ) -> Result<V::Value> {
        match name {
            handles::NAME => handles::offer(self.cx, self.value, visitor),
            _ => visitor.visit_newtype_struct(self),
        }
    }

    fn deserialize_unit_struct<V: Visitor<'de>>(self, _: &str, visitor: V) -> Result<V::Value> {
        self.visit_as_found(visitor)
    }

    fn deserialize_bytes<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        let Some(text) = self.value.as_str() else { return self.visit_as_found(visitor) };
        self.cx.count_copied(text.len())?;
        visitor.visit_bytes(text.as_bytes())
    }

    fn deserialize_byte_buf<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        self.deserialize_bytes(visitor)
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        self.list(None, visitor)
    }

    fn deserialize_tuple<V: Visitor<'de>>(self, length: usize, visitor: V) -> Result<V::Value> {
        self.list(Some(length), visitor)
    }

    fn deserialize_tuple_struct<V: Visitor<'de>>(
        self,
        _: &str,
        length: usize,
        visitor: V,
    ) -> Result<V::Value> {
        self.list(Some(length), visitor)
    }

    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        match self.value.as_table() {
            Some(table) => self.open(table, |parts| visitor.visit_map(parts)),
            None => self.visit_as_found(visitor),
        }
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &str,
        _: &[&str],
        visitor: V,
    ) -> Result<V::Value> {
        self.deserialize_map(visitor)
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: &str,
        _: &[&str],
        visitor: V,
    ) -> Result<V::Value> {
        match self.value.kind() {
            Kind::Str(_) => visitor.visit_enum(BareVariant(self)),
            Kind::Table(table) => self.open(table, |parts| {
                let table = parts.this.table;
                let first = parts.cx.copied_pair(table, parts.entries.at, ITEM_BYTES)?;
                match first.map(|(key, _)| parts.cx.vm().next(table, key)) {
                    Some(Ok(None)) => visitor.visit_enum(parts),
                    _ => {
                        Err(Fault::custom("a table with one key, the name of a variant, expected"))
                    }
                }
            }),
            _ => self.visit_as_found(visitor),
        }
    }

    fn deserialize_ignored_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        visitor.visit_unit()
    }
}

impl<'de> de::SeqAccess<'de> for &mut Parts<'_> {
    type Error = Fault;

    fn next_element_seed<T: DeserializeSeed<'de>>(&mut self, seed: T) -> Result<Option<T::Value>> {
        let Some(index) = self.indices.next() else { return Ok(None) };
        let item = self.cx.copied_item(self.this.table, index, ITEM_BYTES)?;
        self.cx.vm().set_slot(self.entries.at, index.into());
        self.cx.vm().set_slot(self.entries.at + 1, item);
        self.value(|reader| seed.deserialize(reader)).map(Some)
    }
}

impl<'de> de::MapAccess<'de> for &mut Parts<'_> {
    type Error = Fault;

    fn next_key_seed<K: DeserializeSeed<'de>>(&mut self, seed: K) -> Result<Option<K::Value>> {
        let pair = self.entries.next(self.cx, 2 * ITEM_BYTES)?;
        pair.map(|_| seed.deserialize(self.reader(0))).transpose()
    }

    fn next_value_seed<V: DeserializeSeed<'de>>(&mut self, seed: V) -> Result<V::Value> {
        self.value(|reader| seed.deserialize(reader))
    }
}

/// A variant that is given by its name alone.
struct BareVariant<'a>(Reader<'a>);

impl<'de> de::EnumAccess<'de> for BareVariant<'_> {
    type Error = Fault;
    type Variant = Self;

    fn variant_seed<V: DeserializeSeed<'de>>(self, seed: V) -> Result<(V::Value, Self)> {
        let Reader { cx, value, enclosing } = self.0;
        let variant = seed.deserialize(Reader { cx, value, enclosing })?;
        Ok((variant, Self(Reader { cx, value: Raw::NIL, enclosing })))
    }
}

impl<'de> de::EnumAccess<'de> for &mut Parts<'_> {
    type Error = Fault;
    type Variant = Self;

    fn variant_seed<V: DeserializeSeed<'de>>(self, seed: V) -> Result<(V::Value, Self)> {
        Ok((seed.deserialize(self.reader(0))?, self))
    }
}

impl BareVariant<'_> {
    fn value<T>(self, read: impl FnOnce(Reader<'_>) -> Result<T>) -> Result<T> {
        read(self.0)
    }
}

macro_rules! variant_access {
    ($type:ty) => {
        impl<'de> de::VariantAccess<'de> for $type {
            type Error = Fault;

            fn unit_variant(self) -> Result<()> {
                self.value(|reader| de::Deserialize::deserialize(reader))
            }

            fn newtype_variant_seed<T: DeserializeSeed<'de>>(self, seed: T) -> Result<T::Value> {
                self.value(|reader| seed.deserialize(reader))
            }

            fn tuple_variant<V: Visitor<'de>>(self, length: usize, visitor: V) -> Result<V::Value> {
                self.value(|reader| reader.list(Some(length), visitor))
            }

            fn struct_variant<V: Visitor<'de>>(self, _: &[&str], visitor: V) -> Result<V::Value> {
                self.value(|reader| de::Deserializer::deserialize_map(reader, visitor))
            }
        }
    };
}
variant_access!(BareVariant<'_>);
variant_access!(&mut Parts<'_>);
