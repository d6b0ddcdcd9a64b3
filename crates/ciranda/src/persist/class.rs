//! The objects of a host's class in saves: the value as CBOR, and then the traced slots.

use std::marker::PhantomData;
use std::rc::Rc;

use ciranda_persist::{Parts, extensions, invalid};
use ciranda_vm::{self as vm, Kill, Userdata, Value as Raw, Vm};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::host::class::ClassInfo;
use crate::state::State;
use crate::values::stored::Stored;
use crate::{Class, panics};

/// How deeply a value may nest. Reading it recurses so far.
const MAX_SAVED_DEPTH: usize = 64;

impl<T: Serialize + DeserializeOwned + 'static, Threading> Class<'_, T, Threading> {
    /// Lets the class's objects be [saved](crate::Persist), with serde. Saves know the class by its
    /// name, and its fields by theirs.
    ///
    /// A save is untrusted, so whoever can restore one can make any `T` that deserialises. Keep Lua
    /// values in [slots](Class::slots), which are saved with the object.
    ///
    /// ```
    /// use ciranda::{Lua, UserData};
    ///
    /// #[derive(serde::Serialize, serde::Deserialize)]
    /// struct Door { is_open: bool }
    ///
    /// let mut lua = Lua::new()?;
    /// lua.class::<Door>("Door").saved().finish()?;
    /// let (door, mut file) = (lua.userdata(Door { is_open: true })?, Vec::new());
    /// lua.persist().save(door, &mut file)?;
    /// let door: UserData = lua.persist().restore(&file[..])?;
    /// assert!(door.borrow::<Door>(&lua)?.is_open);
    /// # Ok::<(), ciranda::Error>(())
    /// ```
    pub fn saved(self) -> Self {
        self.when_finished(|vm, name| {
            extensions(vm).classes.push(Rc::new(Serialized::<T> { name, _type: PhantomData }));
        })
    }
}

struct Serialized<T> {
    name: Rc<str>,
    _type: PhantomData<T>,
}

impl<T: 'static> Serialized<T> {
    fn info(vm: &Vm) -> ClassInfo {
        State::of(vm).classes.borrow()[&std::any::TypeId::of::<T>()].clone()
    }
}

impl<T: Serialize + DeserializeOwned + 'static> ciranda_persist::Class for Serialized<T> {
    fn name(&self) -> &str {
        &self.name
    }

    fn has(&self, object: Userdata) -> bool {
        object.get::<Stored<T>>().is_some()
    }

    fn metatable(&self, vm: &Vm) -> Option<vm::Table> {
        vm.anchored(Self::info(vm).metatable).as_table()
    }

    fn save(&self, vm: &Vm, object: Userdata, parts: &mut Parts) -> Result<(), String> {
        let name = &self.name;
        let value = Stored::<T>::unborrowed(vm, object);
        let value = value.ok_or_else(|| format!("a {name} that is borrowed, lent or taken"))?;
        let outcome = panics::contain(|| ciborium::into_writer(value, &mut parts.data.0));
        let outcome = outcome.ok_or_else(|| format!("a {name} whose serialising has panicked"))?;
        outcome.map_err(|error| match error {
            ciborium::ser::Error::Value(reason) => format!("a {name} that serde refuses: {reason}"),
            ciborium::ser::Error::Io(_) => format!("a {name} that is too large"),
        })?;
        // What cannot be read back must not pass for a save.
        let written = &parts.data.0[..];
        if ciborium::de::from_reader_with_recursion_limit::<serde::de::IgnoredAny, _>(
            written,
            MAX_SAVED_DEPTH,
        )
        .is_err()
        {
            return Err(format!("a {name} that nests more than {MAX_SAVED_DEPTH} deep"));
        }
        parts.values.extend((0..object.slot_count()).filter_map(|index| object.slot(index)));
        Ok(())
    }

    fn create(&self, vm: &mut Vm, data: &[u8]) -> vm::Result<Userdata> {
        vm.check_room(data.len())?;
        let info = Self::info(vm);
        let outcome = panics::contain(|| {
            let value: T = ciborium::de::from_reader_with_recursion_limit(data, MAX_SAVED_DEPTH)?;
            Ok::<_, ciborium::de::Error<std::io::Error>>((
                info.external_bytes.as_ref().map_or(0, |measure| measure(&value)),
                value,
            ))
        });
        vm.after_host_call();
        let (external_bytes, value) = match outcome.ok_or_else(|| vm::Error::kill(Kill::Host))? {
            Ok(made) => made,
            Err(ciborium::de::Error::Semantic(_, reason)) => {
                return Err(invalid(format!(
                    "a {} that does not fit its class ({reason})",
                    self.name
                )));
            }
            Err(_) => return Err(invalid(format!("a malformed {}", self.name))),
        };
        let object = vm.userdata(Stored::owning(value), info.slots)?;
        vm.set_external_bytes(object, external_bytes)?;
        if let Some(find) = info.find_anchors {
            vm.trace_anchors(object, find);
        }
        Ok(object)
    }

    fn fill(&self, vm: &mut Vm, object: Userdata, values: &[Raw]) -> vm::Result<()> {
        let mut slots = values.iter().enumerate();
        match slots
            .all(|(index, &value)| vm.set_userdata_slot(object, index, value) || value.is_nil())
        {
            true => Ok(()),
            false => Err(invalid(format!("a {} with more slots than its class has", self.name))),
        }
    }

    /// Only now does it get its `__gc`.
    fn start(&self, vm: &mut Vm, object: Userdata, _: &[Raw], _: &ciranda_persist::NewTasks) {
        vm.set_metatable(object.into(), self.metatable(vm));
    }
}
