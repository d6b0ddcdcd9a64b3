//! The constants and table templates of a function, each stored once.

use std::sync::Arc;

use ciranda_bytecode::entries::PackedEntries;
use ciranda_bytecode::{Const, Constant, Prototype};
use hashbrown::HashMap;

use super::take_exact;
use crate::strings::{StrId, Strings};
use crate::tree::{Literal, held_by};

/// A map larger than this is dropped after its function, since clearing costs its capacity.
const MAX_KEPT_CAPACITY: usize = 256;

/// A constant that is not a string. Floats go by their bits, which keeps `0.0` and `-0.0` apart.
#[derive(PartialEq, Eq, Hash)]
enum Scalar {
    Nil,
    Bool(bool),
    Int(i64),
    Float(u64),
}

#[derive(Default)]
pub struct Constants {
    values: Vec<Constant>,
    scalars: HashMap<Scalar, Const>,
    /// By [`StrId`]: the function that last used the string, and its index there.
    strings: Vec<Option<(u32, Const)>>,
    function: u32,
    templates: Vec<Box<[Const]>>,
    template_indices: HashMap<Box<[Const]>, u32>,
    template_bytes: usize,
}

impl Constants {
    #[inline]
    pub fn add(&mut self, literal: Literal, strings: &Strings) -> Const {
        let (key, value) = match literal {
            Literal::Str(id) => return self.add_string(id, strings),
            Literal::Nil => (Scalar::Nil, Constant::Nil),
            Literal::Bool(value) => (Scalar::Bool(value), Constant::Bool(value)),
            Literal::Int(value) => (Scalar::Int(value), Constant::Int(value)),
            Literal::Float(value) => (Scalar::Float(value.to_bits()), Constant::Float(value)),
        };
        *self.scalars.entry(key).or_insert_with(|| append(&mut self.values, value))
    }

    pub fn add_string(&mut self, id: StrId, strings: &Strings) -> Const {
        let slot = id.0 as usize;
        if slot >= self.strings.len() {
            self.strings.resize(slot + 1, None);
        }
        match self.strings[slot] {
            Some((function, index)) if function == self.function => index,
            _ => {
                let index = append(&mut self.values, Constant::Str(strings.get(id)));
                self.strings[slot] = Some((self.function, index));
                index
            }
        }
    }

    pub fn add_entries(&mut self, entries: Arc<PackedEntries>) -> Const {
        append(&mut self.values, Constant::Entries(entries))
    }

    /// Whether the functions of any further chunk can still be told apart by their numbers.
    pub fn has_numbers_left(&self) -> bool {
        self.function < u32::MAX / 2
    }

    pub fn add_template(&mut self, keys: &[Const]) -> u32 {
        if let Some(&index) = self.template_indices.get(keys) {
            return index;
        }
        let index = self.templates.len() as u32;
        self.templates.push(keys.into());
        self.template_indices.insert(keys.into(), index);
        self.template_bytes += 2 * size_of_val(keys);
        index
    }

    /// Hands everything over and gets ready for another function.
    pub fn finish(&mut self, prototype: &mut Prototype) {
        prototype.constants = take_exact(&mut self.values);
        prototype.templates = take_exact(&mut self.templates);
        self.scalars.clear();
        self.scalars.shrink_to(MAX_KEPT_CAPACITY);
        self.template_indices.clear();
        self.template_indices.shrink_to(MAX_KEPT_CAPACITY);
        self.template_bytes = 0;
        self.function += 1;
    }

    pub fn bytes(&self) -> usize {
        let maps = self.scalars.allocation_size() + self.template_indices.allocation_size();
        held_by(&self.values)
            + held_by(&self.strings)
            + held_by(&self.templates)
            + self.template_bytes
            + maps
    }
}

fn append(values: &mut Vec<Constant>, value: Constant) -> Const {
    values.push(value);
    Const(values.len() as u32 - 1)
}
