//! Stable names for native functions.
//!
//! A name is `group.function`, such as `string.gsub`. Saves hold such names, so none may change or
//! be reused. Each VM has a registry of its own, so a name finds only what its host has opened.

use super::Native;
use crate::Vm;

/// The native functions of one VM that have a stable name. Look-ups take linear time.
#[derive(Default)]
pub struct NativeRegistry {
    groups: Vec<(&'static str, &'static [&'static Native])>,
}

impl NativeRegistry {
    /// Each function with its group, in order of registration.
    fn entries(&self) -> impl Iterator<Item = (&'static str, &'static Native)> {
        self.groups.iter().flat_map(|&(group, natives)| natives.iter().map(move |&it| (group, it)))
    }

    /// Each function with its stable name, in order of registration.
    pub fn iter(&self) -> impl Iterator<Item = (String, &'static Native)> {
        self.entries().map(|(group, native)| (format!("{group}.{}", native.name), native))
    }

    /// The stable name of `native`, if it is registered.
    pub fn name_of(&self, native: &Native) -> Option<String> {
        let (group, _) = self.entries().find(|&(_, other)| std::ptr::eq(native, other))?;
        Some(format!("{group}.{}", native.name))
    }

    /// The function with this stable name.
    pub fn get(&self, name: &str) -> Option<&'static Native> {
        let (group, function) = name.rsplit_once('.')?;
        self.find(group, function)
    }

    fn find(&self, group: &str, function: &str) -> Option<&'static Native> {
        let natives = self.groups.iter().filter(|it| it.0 == group).flat_map(|it| it.1);
        natives.copied().find(|native| native.name == function)
    }
}

impl Vm {
    /// Gives each of `natives` the stable name `group.NAME`. Doing so again changes nothing.
    pub fn register_natives(&mut self, group: &'static str, natives: &'static [&'static Native]) {
        let registry = &mut self.natives;
        if !registry.groups.iter().any(|&(_, known)| std::ptr::eq(known, natives)) {
            registry.groups.push((group, natives));
        }
        let has_own_name = |&native: &&Native| {
            registry.find(group, native.name).is_some_and(|found| std::ptr::eq(found, native))
        };
        debug_assert!(natives.iter().all(has_own_name), "two functions of `{group}` share a name");
    }

    /// The native functions that have a stable name.
    pub fn natives(&self) -> &NativeRegistry {
        &self.natives
    }
}
