//! Indexing and assignment through chains of `__index` and `__newindex`.

use super::{Lookup, MetaCall};
use crate::limits::MAX_METAMETHOD_CHAIN;
use crate::table::KeyOrigin;
use crate::{Error, Event, Result, Value, Vm};

impl Vm {
    /// `object[key]`.
    #[inline]
    pub fn index(&mut self, mut object: Value, key: Value) -> Result<Lookup<Value>> {
        self.charge_for_text(key);
        for _ in 0..=MAX_METAMETHOD_CHAIN {
            let own = object.as_table().map(|table| table.get(&self.heap, key));
            if let Some(value) = own.filter(|value| !value.is_nil()) {
                return Ok(Lookup::Ready(value));
            }
            match self.metamethod(object, Event::Index) {
                None if own.is_some() => return Ok(Lookup::Ready(Value::NIL)),
                None => return Err(self.operand_error("index", object, None)),
                Some(handler) if handler.as_function().is_some() => {
                    return Ok(Lookup::Deferred(MetaCall::binary(handler, object, key)));
                }
                Some(next) => object = next,
            }
            self.charge(1);
        }
        Err(chain_error(Event::Index))
    }

    /// `object[key] = value`.
    #[inline]
    pub fn set_index(&mut self, object: Value, key: Value, value: Value) -> Result<Lookup<()>> {
        self.assign(object, key, value, KeyOrigin::Computed)
    }

    #[inline]
    pub(crate) fn assign(
        &mut self,
        mut object: Value,
        key: Value,
        value: Value,
        origin: KeyOrigin,
    ) -> Result<Lookup<()>> {
        self.charge_for_text(key);
        for _ in 0..=MAX_METAMETHOD_CHAIN {
            let table = object.as_table();
            let is_absent = || table.is_none_or(|table| table.get(&self.heap, key).is_nil());
            match (self.metamethod(object, Event::NewIndex).filter(|_| is_absent()), table) {
                (None, None) => return Err(self.operand_error("index", object, None)),
                (None, Some(table)) => {
                    match key.as_short_str() {
                        Some(name) => table.set_field(&mut self.heap, name, value, origin)?,
                        None => table.set(&mut self.heap, key, value)?,
                    }
                    return Ok(Lookup::Ready(()));
                }
                (Some(handler), _) if handler.as_function().is_some() => {
                    let values = [handler, object, key, value];
                    return Ok(Lookup::Deferred(MetaCall { values, count: 4 }));
                }
                (Some(next), _) => object = next,
            }
            self.charge(1);
        }
        Err(chain_error(Event::NewIndex))
    }
}

pub(crate) fn chain_error(event: Event) -> Error {
    Error::runtime(format!("'{}' chain too long; possible loop", event.key()))
}
