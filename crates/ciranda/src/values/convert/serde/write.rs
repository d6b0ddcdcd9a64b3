//! Serde's data model to Lua values. A result is not rooted; a table being filled is in a slot.

use ciranda_vm::{Table, Value as Raw};
use serde::ser::{self, Error as _, Serialize};

use super::{Fault, handles, is_null};
use crate::values::convert::copying::key_text;
use crate::values::convert::outline::{NAME_END, NilKeys, Outline};
use crate::values::convert::{Rooted, Token};
use crate::{Cx, IntoLua};

type Result<T> = std::result::Result<T, Fault>;

pub(super) struct Writer<'a>(pub &'a mut Cx);

/// Converts a part of a larger value, one level deeper.
fn part(cx: &mut Cx, value: &(impl Serialize + ?Sized)) -> Result<Raw> {
    cx.copying(|cx| Ok(value.serialize(Writer(cx))))?
}

/// `{ [variant] = value }`
fn tagged(cx: &mut Cx, variant: &str, value: Raw) -> Result<Raw> {
    cx.push(value)?;
    let table = cx.push_table(0, 1)?;
    cx.store(table, variant, Rooted(value))?;
    Ok(table.into())
}

impl<'a> Writer<'a> {
    fn table(self, shape: Shape, size: usize, variant: Option<&'static str>) -> Result<Filler<'a>> {
        let cx = self.0;
        let table = match shape {
            Shape::List | Shape::Tuple => cx.push_table(size, 0)?,
            Shape::Map | Shape::Struct => cx.push_table(0, size)?,
        };
        let key_slot = cx.start_traversal()?;
        Ok(Filler { cx, table, shape, key_slot, items: 0, nil_fields: String::new(), variant })
    }

    fn null(self) -> Result<Raw> {
        Ok(if self.0.serde_options().writes_null { super::null() } else { Raw::NIL })
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Shape {
    List,
    Tuple,
    Map,
    Struct,
}

macro_rules! scalars {
    ($($method:ident: $type:ty),*) => {$(
        fn $method(self, value: $type) -> Result<Raw> {
            Ok(value.into_raw(self.0, Token)?)
        }
    )*};
}

impl<'a> ser::Serializer for Writer<'a> {
    type Ok = Raw;
    type Error = Fault;
    type SerializeSeq = Filler<'a>;
    type SerializeTuple = Filler<'a>;
    type SerializeTupleStruct = Filler<'a>;
    type SerializeTupleVariant = Filler<'a>;
    type SerializeMap = Filler<'a>;
    type SerializeStruct = Filler<'a>;
    type SerializeStructVariant = Filler<'a>;

    scalars!(serialize_i8: i8, serialize_i16: i16, serialize_i32: i32, serialize_i64: i64);
    scalars!(serialize_u8: u8, serialize_u16: u16, serialize_u32: u32, serialize_u64: u64);
    scalars!(serialize_i128: i128, serialize_u128: u128, serialize_f32: f32, serialize_f64: f64);
    scalars!(serialize_bool: bool, serialize_char: char, serialize_str: &str, serialize_bytes: &[u8]);

    fn serialize_none(self) -> Result<Raw> {
        self.null()
    }

    fn serialize_some<T: Serialize + ?Sized>(self, value: &T) -> Result<Raw> {
        match value.serialize(self)? {
            value if is_null(value) => Err(Fault::custom("Some of nil would come back as None")),
            value => Ok(value),
        }
    }

    fn serialize_unit(self) -> Result<Raw> {
        self.null()
    }

    fn serialize_unit_struct(self, _: &str) -> Result<Raw> {
        self.null()
    }

    fn serialize_unit_variant(self, _: &str, _: u32, variant: &str) -> Result<Raw> {
        self.serialize_str(variant)
    }

    fn serialize_newtype_struct<T: Serialize + ?Sized>(self, name: &str, value: &T) -> Result<Raw> {
        match name {
            handles::NAME => handles::receive(self.0, value),
            _ => value.serialize(self),
        }
    }

    fn serialize_newtype_variant<T: Serialize + ?Sized>(
        self,
        _: &str,
        _: u32,
        variant: &str,
        value: &T,
    ) -> Result<Raw> {
        let value = part(self.0, value).map_err(|fault| fault.under(&format!(".{variant}")))?;
        // A table cannot hold nil, and the variant's name must not be lost.
        if value.is_nil() { self.serialize_str(variant) } else { tagged(self.0, variant, value) }
    }

    fn serialize_seq(self, length: Option<usize>) -> Result<Filler<'a>> {
        self.table(Shape::List, length.unwrap_or(0), None)
    }

    fn serialize_tuple(self, length: usize) -> Result<Filler<'a>> {
        self.table(Shape::Tuple, length, None)
    }

    fn serialize_tuple_struct(self, _: &str, length: usize) -> Result<Filler<'a>> {
        self.table(Shape::Tuple, length, None)
    }

    fn serialize_tuple_variant(
        self,
        _: &str,
        _: u32,
        variant: &'static str,
        length: usize,
    ) -> Result<Filler<'a>> {
        self.table(Shape::Tuple, length, Some(variant))
    }

    fn serialize_map(self, length: Option<usize>) -> Result<Filler<'a>> {
        self.table(Shape::Map, length.unwrap_or(0), None)
    }

    fn serialize_struct(self, _: &str, length: usize) -> Result<Filler<'a>> {
        self.table(Shape::Struct, length, None)
    }

    fn serialize_struct_variant(
        self,
        _: &str,
        _: u32,
        variant: &'static str,
        length: usize,
    ) -> Result<Filler<'a>> {
        self.table(Shape::Struct, length, Some(variant))
    }
}

/// A table that is being filled.
pub(super) struct Filler<'a> {
    cx: &'a mut Cx,
    table: Table,
    shape: Shape,
    /// Roots the key whose value comes next. The slot after it is for a map's [`NilKeys`].
    key_slot: usize,
    items: i64,
    /// A struct's [`NilKeys`].
    nil_fields: String,
    variant: Option<&'static str>,
}

impl Filler<'_> {
    fn key(&mut self, key: &(impl Serialize + ?Sized)) -> Result<()> {
        let key = part(self.cx, key)?;
        self.cx.vm().set_slot(self.key_slot, key);
        Ok(())
    }

    /// Stores the value of the current key, and returns whether it is `nil`.
    fn value(&mut self, value: &(impl Serialize + ?Sized)) -> Result<bool> {
        let key = self.cx.vm().slot(self.key_slot);
        let value = part(self.cx, value).map_err(|fault| {
            let variant = self.variant.map(|variant| format!(".{variant}"));
            fault.under(&key_text(key)).under(&variant.unwrap_or_default())
        })?;
        self.cx.scoped(|cx| {
            cx.push(value)?;
            match self.shape {
                Shape::Map => cx.store_entry(self.table, (key, value), self.key_slot + 1),
                _ => cx.attempt(|vm| vm.raw_set(self.table, key, value)),
            }
        })?;
        Ok(value.is_nil())
    }

    fn field(&mut self, name: &str, value: &(impl Serialize + ?Sized)) -> Result<()> {
        self.key(name)?;
        if self.value(value)? {
            self.nil_fields.push_str(name);
            self.nil_fields.push(NAME_END);
        }
        Ok(())
    }

    /// Keeps beside the table whatever reading it could not tell.
    fn outline(&mut self) -> crate::Result<()> {
        let (cx, table) = (&mut *self.cx, self.table);
        if !self.nil_fields.is_empty() {
            let names = cx.string(self.nil_fields.as_bytes())?;
            cx.vm().set_slot(self.key_slot + 1, names);
        }
        let (nil_keys, length) = (cx.vm().slot(self.key_slot + 1), cx.vm().raw_len(table));
        match self.shape {
            // A script may empty it.
            Shape::List => cx.outline_list(table, self.items),
            Shape::Tuple if length > 0 && length == self.items => Ok(()),
            Shape::Tuple => cx.outline_list(table, self.items),
            _ if !nil_keys.is_nil() => cx.set_outline(table, Outline::Map(NilKeys(nil_keys))),
            _ if length > 0 || cx.vm().pairs(table).next().is_none() => {
                cx.set_outline(table, Outline::Map(NilKeys::NONE))
            }
            _ => Ok(()),
        }
    }

    fn finish(mut self) -> Result<Raw> {
        self.outline()?;
        let table = self.table.into();
        self.variant.map_or(Ok(table), |variant| tagged(self.cx, variant, table))
    }
}

macro_rules! fillers {
    ($($trait:ident { $($method:ident($this:ident, $value:ident $(, $name:ident)?) $body:block)* })*) => {$(
        impl ser::$trait for Filler<'_> {
            type Ok = Raw;
            type Error = Fault;

            $(fn $method<T: Serialize + ?Sized>(&mut self, $($name: &'static str,)? $value: &T) -> Result<()> {
                let $this = self;
                $body
            })*

            fn end(self) -> Result<Raw> {
                self.finish()
            }
        }
    )*};
}

fillers! {
    SerializeSeq { serialize_element(list, item) {
        list.items += 1;
        list.cx.vm().set_slot(list.key_slot, list.items.into());
        list.value(item).map(drop)
    } }
    SerializeTuple { serialize_element(list, item) { ser::SerializeSeq::serialize_element(list, item) } }
    SerializeTupleStruct { serialize_field(list, item) { ser::SerializeSeq::serialize_element(list, item) } }
    SerializeTupleVariant { serialize_field(list, item) { ser::SerializeSeq::serialize_element(list, item) } }
    SerializeMap { serialize_key(map, key) { map.key(key) } serialize_value(map, value) { map.value(value).map(drop) } }
    SerializeStruct { serialize_field(map, value, name) { map.field(name, value) } }
    SerializeStructVariant { serialize_field(map, value, name) { map.field(name, value) } }
}
