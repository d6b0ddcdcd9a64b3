//! Walks Lua values and makes a [`Message`] of them.
//!
//! The walk has no safe point, so it holds plain handles. A failure changes nothing.

use std::collections::VecDeque;

use ciranda_persist::{Outside, walk_copy};
use ciranda_scheduler::listing::LIBRARY_CHUNK;
use ciranda_vm::{Error, Function, Result, Table, Value, Vm};
use foldhash::HashMap;

use super::{Message, Reference, STANDARD_LIBRARIES, modules};
use crate::channel::shared::Shared;
use crate::channel::{self, cycles};
use crate::external_bytes::Charge;
use crate::state::state;

/// Copies `values`, and opens the channels among them to other VMs. `label` names one, by its
/// index, for an error.
pub(crate) fn pack(
    vm: &mut Vm,
    values: &[Value],
    label: impl Fn(usize) -> String,
) -> Result<Message> {
    let mut channels = LocalChannels::default();
    let message = pack_one(vm, values, &mut channels, &label)?;

    let mut contents = Vec::new();
    while let Some(&object) = channels.found.get(contents.len()) {
        let label = |_| "a value queued in a channel".to_owned();
        let messages = object
            .values(vm)
            .into_iter()
            .map(|value| pack_one(vm, &[value], &mut channels, &label));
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

fn pack_one(
    vm: &mut Vm,
    values: &[Value],
    channels: &mut LocalChannels,
    label: &dyn Fn(usize) -> String,
) -> Result<Message> {
    let mut packer = Packer { channels, label, references: Vec::new(), libraries: None };
    let (graph, references) = (walk_copy(vm, values, &mut packer)?, packer.references);
    let mut charge = Charge::new(vm);
    charge.add(
        size_of::<Message>() + graph.capacity() + references.capacity() * size_of::<Reference>(),
    )?;
    Ok(Message { graph, len: values.len(), references, _charge: charge })
}

/// Says what the other VM has for itself.
struct Packer<'a> {
    channels: &'a mut LocalChannels,
    label: &'a dyn Fn(usize) -> String,
    references: Vec<Reference>,
    libraries: Option<Vec<(&'static str, Table)>>,
}

impl Packer<'_> {
    fn number(&mut self, reference: Option<Reference>) -> Option<u32> {
        self.references.push(reference?);
        Some(self.references.len() as u32 - 1)
    }

    fn libraries(&mut self, vm: &mut Vm) -> &[(&'static str, Table)] {
        self.libraries.get_or_insert_with(|| {
            let modules = state(vm).modules.iter().map(|module| module.name);
            let names = STANDARD_LIBRARIES.into_iter().chain(modules);
            names
                .filter_map(|name| Some((name, vm.raw_get_field(vm.loaded(), name).as_table()?)))
                .collect()
        })
    }

    fn library(&mut self, vm: &mut Vm, table: Table) -> Option<Reference> {
        if table == vm.globals() {
            return Some(Reference::Globals);
        }
        let &(name, _) = self.libraries(vm).iter().find(|library| library.1 == table)?;
        Some(Reference::Library { name, field: None })
    }

    /// Finds a function that has state of its own in the library that it came from.
    fn library_field(&mut self, vm: &mut Vm, function: Value) -> Option<Reference> {
        if vm.raw_get_field(vm.globals(), "require").raw_equals(function) {
            return Some(Reference::Library { name: "_G", field: Some((*b"require").into()) });
        }
        let mut work = 0;
        let reference = self.libraries(vm).iter().find_map(|&(name, library)| {
            let fields = vm.pairs(library).inspect(|_| work += 1);
            let field =
                fields.filter(|it| it.1.raw_equals(function)).find_map(|it| it.0.as_str())?;
            Some(Reference::Library { name, field: Some(field.as_bytes().into()) })
        });
        vm.charge(work);
        reference
    }

    fn channel(&mut self, channel: channel::Object) -> Reference {
        let LocalChannels { found, shared } = self.channels;
        let about_to_share = || {
            found.push(channel);
            Shared::new()
        };
        Reference::Channel(match channel.shared() {
            Some(shared) => shared.clone(),
            None => shared.entry(channel).or_insert_with(about_to_share).clone(),
        })
    }
}

impl Outside for Packer<'_> {
    fn known(&mut self, vm: &mut Vm, value: Value) -> Result<Option<u32>> {
        let native = value.as_native().filter(|native| native.c_function().is_none());
        let reference =
            native.map(Reference::Native).or_else(|| self.library(vm, value.as_table()?));
        let reference = reference.or_else(|| modules::path_of(vm, value).map(Reference::Module));
        Ok(self.number(reference))
    }

    fn last_resort(&mut self, vm: &mut Vm, value: Value) -> Result<Option<u32>> {
        let reference = match channel::Object::from_value(value) {
            Some(channel) => Some(self.channel(channel)),
            None => value.as_function().and_then(|_| self.library_field(vm, value)),
        };
        Ok(self.number(reference))
    }

    fn may_open(&self, _: &Vm, function: Function) -> bool {
        function.source().is_none_or(|source| source.as_bytes() != LIBRARY_CHUNK)
    }

    fn label(&self, index: usize) -> String {
        (self.label)(index)
    }

    fn refusal(&self, what: &str, path: &str) -> Error {
        Error::message(format!("cannot copy {what} to another VM (at {path})"))
    }
}
