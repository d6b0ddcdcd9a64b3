//! Walks Lua values and makes a [`Message`] of them.
//!
//! The walk has no safe point, so it holds plain handles. A failure changes nothing.

use std::collections::VecDeque;

use ciranda_bytecode::{Prototype, chunk};
use ciranda_scheduler::listing::LIBRARY_CHUNK;
use ciranda_stdlib::key_text;
use ciranda_vm::limits::BYTES_PER_FUEL;
use ciranda_vm::{Error, Function, Kind, Result, Table, Value, Vm};
use foldhash::HashMap;

use super::{Item, Message, Object, STANDARD_LIBRARIES, Upvalue, modules};
use crate::channel::shared::Shared;
use crate::channel::{self, cycles};
use crate::external_bytes::Charge;
use crate::state::state;

/// How much of a path an error shows, from its end.
const MAX_PATH_STEPS: usize = 8;

/// Copies `values`, and opens the channels among them to other VMs. `label` names one, by its
/// index, for an error.
pub(crate) fn pack(
    vm: &mut Vm,
    values: &[Value],
    label: impl Fn(usize) -> String,
) -> Result<Message> {
    let mut channels = LocalChannels::default();
    let message = Packer::new(vm, &mut channels, &label).pack(values)?;

    let mut contents = Vec::new();
    while let Some(&object) = channels.found.get(contents.len()) {
        let label = |_| "a value queued in a channel".to_owned();
        let messages = object
            .values(vm)
            .into_iter()
            .map(|value| Packer::new(vm, &mut channels, &label).pack(&[value]));
        contents.push(messages.collect::<Result<VecDeque<_>>>()?);
    }
    for (object, messages) in channels.found.into_iter().zip(contents) {
        object.share(vm, channels.shared[&object].clone(), messages);
    }
    if message.channels().next().is_some() {
        cycles::collect_if_due(vm);
    }
    Ok(message)
}

/// As [`pack`], but garbage cannot make it fail. A safe point.
pub(crate) fn pack_rooted(
    vm: &mut Vm,
    values: &[Value],
    label: impl Fn(usize) -> String,
) -> Result<Message> {
    match pack(vm, values, &label) {
        Err(error) if error.is_memory() => {
            vm.collect_without_finalizers()?;
            cycles::collect();
            pack(vm, values, label)
        }
        packed => packed,
    }
}

/// The channels met that no other VM knows yet.
#[derive(Default)]
struct LocalChannels {
    found: Vec<channel::Object>,
    /// What each is about to become.
    shared: HashMap<channel::Object, Shared>,
}

/// How a value was reached.
#[derive(Clone, Copy)]
enum Origin {
    Root(usize),
    Field { table: usize, key: Value },
    Key { table: usize },
    Metatable { table: usize },
    Upvalue { function: usize, index: usize },
}

struct Packer<'a> {
    vm: &'a mut Vm,
    channels: &'a mut LocalChannels,
    label: &'a dyn Fn(usize) -> String,
    charge: Charge,
    /// Every object met, by its number.
    met: Vec<(Value, Origin)>,
    /// The numbers of objects, by address.
    numbers: HashMap<usize, usize>,
    /// The first function and index at which each upvalue was met, by its address.
    upvalues: HashMap<usize, (usize, usize)>,
    chunks: Vec<Vec<u8>>,
    chunk_numbers: HashMap<*const Prototype, usize>,
    libraries: Option<Vec<(&'static str, Table)>>,
}

impl<'a> Packer<'a> {
    fn new(
        vm: &'a mut Vm,
        channels: &'a mut LocalChannels,
        label: &'a dyn Fn(usize) -> String,
    ) -> Self {
        Self {
            charge: Charge::new(vm),
            vm,
            channels,
            label,
            met: Vec::new(),
            numbers: HashMap::default(),
            upvalues: HashMap::default(),
            chunks: Vec::new(),
            chunk_numbers: HashMap::default(),
            libraries: None,
        }
    }

    fn pack(mut self, values: &[Value]) -> Result<Message> {
        self.spend(size_of::<Message>() + values.len() * size_of::<Item>())?;
        let values =
            values.iter().enumerate().map(|(index, &value)| self.item(value, Origin::Root(index)));
        let values = values.collect();
        let mut objects = Vec::new();
        while objects.len() < self.met.len() {
            self.spend(size_of::<Object>())?;
            objects.push(self.object(objects.len())?);
        }
        Ok(Message { values, objects, chunks: self.chunks, charge: self.charge })
    }

    fn spend(&mut self, bytes: usize) -> Result<()> {
        self.vm.charge(1 + bytes / BYTES_PER_FUEL);
        if self.vm.out_of_fuel() {
            self.vm.check_kill()?;
        }
        self.charge.add(bytes)
    }

    fn item(&mut self, value: Value, origin: Origin) -> Item {
        if let Some(native) = value.as_native().filter(|native| native.c_function().is_none()) {
            return Item::Native(native);
        }
        match value.kind() {
            Kind::Nil => Item::Nil,
            Kind::Bool(boolean) => Item::Bool(boolean),
            Kind::Int(integer) => Item::Int(integer),
            Kind::Float(float) => Item::Float(float),
            Kind::Table(table) if table == self.vm.globals() => Item::Globals,
            _ => {
                let next = self.met.len();
                let number = value
                    .address()
                    .map_or(next, |address| *self.numbers.entry(address).or_insert(next));
                if number == next {
                    self.met.push((value, origin));
                }
                Item::Object(number)
            }
        }
    }

    fn object(&mut self, number: usize) -> Result<Object> {
        let value = self.met[number].0;
        if let Some(path) = modules::path_of(self.vm, value).filter(|_| !self.is_library(value)) {
            self.spend(path.len())?;
            return Ok(Object::Module(path));
        }
        match value.kind() {
            Kind::Str(string) => {
                self.spend(string.len())?;
                Ok(Object::Str(string.as_bytes().into()))
            }
            Kind::Table(table) => {
                match self.libraries().iter().find(|(_, library)| *library == table) {
                    Some(&(name, _)) => Ok(Object::Library { name, field: None }),
                    None => self.table(number, table),
                }
            }
            Kind::Function(function) => self.function(number, function),
            _ => {
                let channel = channel::Object::from_value(value);
                let channel =
                    channel.ok_or_else(|| self.refuse(number, &self.vm.type_name(value)))?;
                let LocalChannels { found, shared } = self.channels;
                let about_to_share = || {
                    found.push(channel);
                    Shared::new()
                };
                Ok(Object::Channel(match channel.shared() {
                    Some(shared) => shared.clone(),
                    None => shared.entry(channel).or_insert_with(about_to_share).clone(),
                }))
            }
        }
    }

    fn table(&mut self, number: usize, table: Table) -> Result<Object> {
        let (mut items, mut pairs, mut key) = (Vec::new(), Vec::new(), Value::NIL);
        while let Some((next, value)) = self.vm.next(table, key)? {
            key = next;
            let value = self.item(value, Origin::Field { table: number, key });
            if key.as_int() == Some(items.len() as i64 + 1) {
                items.push(value);
            } else {
                pairs.push((self.item(key, Origin::Key { table: number }), value));
            }
        }
        self.vm.charge(items.len() + pairs.len());
        self.spend(size_of_val(&items[..]) + size_of_val(&pairs[..]))?;
        let metatable = self.item(table.metatable().into(), Origin::Metatable { table: number });
        Ok(Object::Table { items: items.into(), pairs: pairs.into(), metatable })
    }

    fn function(&mut self, number: usize, function: Function) -> Result<Object> {
        let source = function.source();
        let source = source.as_ref().map(|source| source.as_bytes());
        let Some(prototype) = function.prototype().filter(|_| source != Some(LIBRARY_CHUNK)) else {
            return self
                .library_field(function.into())?
                .ok_or_else(|| self.refuse(number, "host function"));
        };
        let code = *self.chunk_numbers.entry(prototype).or_insert(self.chunks.len());
        if code == self.chunks.len() {
            self.chunks.push(chunk::write(source, prototype, false));
            self.spend(self.chunks[code].len())?;
        }
        let count = function.upvalue_count();
        self.spend(count * size_of::<Upvalue>())?;
        let upvalues = (0..count).map(|index| self.upvalue(number, function, index)).collect();
        Ok(Object::Function { code, upvalues })
    }

    fn upvalue(&mut self, number: usize, function: Function, index: usize) -> Upvalue {
        if let Some(Kind::Light(address)) = function.upvalue_id(index).map(Value::kind) {
            let first = *self.upvalues.entry(address).or_insert((number, index));
            if first != (number, index) {
                return Upvalue::SharedWith { function: first.0, index: first.1 };
            }
        }
        let value = function.upvalue(index).map(|(_, value)| value);
        Upvalue::Own(self.item(value.into(), Origin::Upvalue { function: number, index }))
    }

    fn libraries(&mut self) -> &[(&'static str, Table)] {
        let (modules, vm) = (state(self.vm).modules, &*self.vm);
        self.libraries.get_or_insert_with(|| {
            let names =
                STANDARD_LIBRARIES.into_iter().chain(modules.iter().map(|module| module.name));
            names
                .filter_map(|name| Some((name, vm.raw_get_field(vm.loaded(), name).as_table()?)))
                .collect()
        })
    }

    fn is_library(&mut self, value: Value) -> bool {
        self.libraries().iter().any(|&(_, library)| Some(library) == value.as_table())
    }

    /// Finds a function that has state of its own in the library that it came from.
    fn library_field(&mut self, function: Value) -> Result<Option<Object>> {
        let globals = self.vm.globals();
        if self.vm.raw_get_field(globals, "require").raw_equals(function) {
            return Ok(Some(Object::Library { name: "_G", field: Some((*b"require").into()) }));
        }
        for (name, library) in self.libraries().to_vec() {
            let mut key = Value::NIL;
            while let Some((next, value)) = self.vm.next(library, key)? {
                key = next;
                self.vm.charge(1);
                if let Some(field) = key.as_str().filter(|_| value.raw_equals(function)) {
                    return Ok(Some(Object::Library {
                        name,
                        field: Some(field.as_bytes().into()),
                    }));
                }
            }
        }
        Ok(None)
    }

    fn refuse(&self, mut number: usize, what: &str) -> Error {
        let mut steps = Vec::new();
        let root = loop {
            let origin = self.met[number].1;
            number = match origin {
                Origin::Root(index) => break (self.label)(index),
                Origin::Field { table, .. }
                | Origin::Key { table }
                | Origin::Metatable { table } => table,
                Origin::Upvalue { function, .. } => function,
            };
            match steps.len() {
                ..MAX_PATH_STEPS => steps.push(self.path_step(origin)),
                MAX_PATH_STEPS => steps.push(" ... ".to_owned()),
                _ => {}
            }
        };
        let path: String = steps.into_iter().rev().collect();
        Error::message(format!("cannot copy a {what} to another VM (at {root}{path})"))
    }

    fn path_step(&self, origin: Origin) -> String {
        match origin {
            Origin::Root(_) => String::new(),
            Origin::Key { .. } => ", a key".to_owned(),
            Origin::Metatable { .. } => ", its metatable".to_owned(),
            Origin::Upvalue { function, index } => {
                let upvalue =
                    self.met[function].0.as_function().and_then(|function| function.upvalue(index));
                format!(", upvalue {}", String::from_utf8_lossy(&upvalue.unwrap_or_default().0))
            }
            Origin::Field { key, .. } => key_text(key),
        }
    }
}
