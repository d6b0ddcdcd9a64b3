//! Makes Lua values of a [`Message`].

use ciranda_bytecode::chunk;
use ciranda_vm::limits::BYTES_PER_FUEL;
use ciranda_vm::{Error, Result, Value, Vm};

use super::{Item, Message, Object, Upvalue, modules};
use crate::{channel, state};

/// About how many times larger values are in a heap than in a message, at most.
const EXPANSION: usize = 2;

impl Message {
    /// Pushes the values and returns how many they are. A safe point, before it makes any.
    pub fn unpack(&self, vm: &mut Vm) -> Result<usize> {
        for object in &self.objects {
            match object {
                Object::Library { name, .. } => drop(state::require(vm, name)?),
                Object::Module(path) => modules::load(vm, path)?,
                _ => {}
            }
        }
        vm.charge(self.objects.len() + self.charge.bytes() / BYTES_PER_FUEL);
        // This only frees garbage. If the estimate is too high, the values may fit all the same.
        let _ = vm.make_room(self.charge.bytes() * EXPANSION);
        vm.reserve(self.values.len())?;

        let chunks = self.chunks.iter().map(|bytes| chunk::read(bytes));
        let chunks = chunks.collect::<std::result::Result<Vec<_>, _>>();
        let chunks =
            chunks.map_err(|error| Error::message(format!("cannot copy a function ({error})")))?;
        let mut made = Vec::with_capacity(self.objects.len());
        for object in &self.objects {
            made.push(match object {
                Object::Str(bytes) => vm.string(bytes)?.into(),
                Object::Table { items, pairs, .. } => vm.table(items.len(), pairs.len())?.into(),
                Object::Function { code, .. } => vm.load(&chunks[*code], Value::NIL)?.into(),
                Object::Library { name, field } => {
                    library_value(vm, name.as_bytes(), field.as_deref())?
                }
                Object::Module(path) => modules::value_at(vm, path)?,
                Object::Channel(channel) => {
                    channel::Object::new(vm, 0, channel.clone().into())?.0.into()
                }
            });
        }
        for (object, &value) in self.objects.iter().zip(&made) {
            fill(vm, object, value, &made)?;
        }
        // Last of all, since a metatable must have its `__gc` and `__mode` when it is set.
        for (object, &value) in self.objects.iter().zip(&made) {
            if let Object::Table { metatable, .. } = object {
                vm.set_metatable(value, resolve(vm, *metatable, &made).as_table());
            }
        }
        for &item in &self.values {
            vm.push(resolve(vm, item, &made))?;
        }
        Ok(self.values.len())
    }
}

fn resolve(vm: &Vm, item: Item, made: &[Value]) -> Value {
    match item {
        Item::Nil => Value::NIL,
        Item::Bool(boolean) => boolean.into(),
        Item::Int(integer) => integer.into(),
        Item::Float(float) => float.into(),
        Item::Native(native) => native.into(),
        Item::Globals => vm.globals().into(),
        Item::Object(number) => made[number],
    }
}

fn fill(vm: &mut Vm, object: &Object, value: Value, made: &[Value]) -> Result<()> {
    match (object, value.as_table(), value.as_function()) {
        (Object::Table { items, pairs, .. }, Some(table), _) => {
            for (index, &item) in (1..).zip(items) {
                vm.raw_set_int(table, index, resolve(vm, item, made))?;
            }
            for &(key, item) in pairs {
                vm.raw_set(table, resolve(vm, key, made), resolve(vm, item, made))?;
            }
        }
        (Object::Function { upvalues, .. }, _, Some(closure)) => {
            for (own, &upvalue) in upvalues.iter().enumerate() {
                match upvalue {
                    Upvalue::Own(item) => {
                        drop(vm.set_function_upvalue(closure, own, resolve(vm, item, made)))
                    }
                    Upvalue::SharedWith { function, index } => {
                        let first =
                            made[function].as_function().expect("the packer met a function there");
                        vm.join_upvalues(closure, own, first, index);
                    }
                }
            }
        }
        _ => {}
    }
    Ok(())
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
