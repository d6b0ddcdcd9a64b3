//! Makes Lua values of a [`Message`].

use ciranda_persist::build_copy;
use ciranda_vm::{Error, Result, Value, Vm};

use super::{Message, Reference, modules};
use crate::{channel, state};

impl Message {
    /// Pushes the values and returns how many they are. A safe point, before it makes any.
    pub fn unpack(&self, vm: &mut Vm) -> Result<usize> {
        for reference in &self.references {
            match reference {
                Reference::Library { name, .. } => drop(state::require(vm, name)?),
                Reference::Module(path) => modules::load(vm, path)?,
                _ => {}
            }
        }
        match self.push_values(vm) {
            Err(error) if error.is_memory() => {
                vm.collect_without_finalizers()?;
                self.push_values(vm)
            }
            outcome => outcome,
        }
    }

    fn push_values(&self, vm: &mut Vm) -> Result<usize> {
        vm.reserve(self.len)?;
        let outside = self.references.iter().map(|reference| match reference {
            &Reference::Native(native) => Ok(native.into()),
            Reference::Globals => Ok(vm.globals().into()),
            Reference::Library { name, field } => {
                library_value(vm, name.as_bytes(), field.as_deref())
            }
            Reference::Module(path) => modules::value_at(vm, path),
            Reference::Channel(channel) => {
                Ok(channel::Object::new(vm, 0, channel.clone().into())?.0.into())
            }
        });
        let outside = outside.collect::<Result<Vec<Value>>>()?;
        let values = build_copy(vm, &self.graph, &outside)?;
        vm.push_each(values.into_iter()).map(|()| self.len)
    }
}

pub(super) fn library_value(vm: &mut Vm, name: &[u8], field: Option<&[u8]>) -> Result<Value> {
    let key = vm.string(name)?;
    let library = vm.raw_get(vm.loaded(), key.into());
    let value = match (field, library.as_table()) {
        (Some(field), Some(table)) => {
            let key = vm.string(field)?;
            vm.raw_get(table, key.into())
        }
        (Some(_), None) => Value::NIL,
        (None, _) => library,
    };
    if value.is_nil() {
        let name = String::from_utf8_lossy(name);
        let field =
            field.map_or(String::new(), |field| format!(".{}", String::from_utf8_lossy(field)));
        return Err(Error::message(format!(
            "cannot copy '{name}{field}', which this VM does not have"
        )));
    }
    Ok(value)
}
