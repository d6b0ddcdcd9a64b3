//! The Lua strings for the C strings that were passed lately, which are mostly literals.

use std::cell::Cell;

use ciranda_vm::{Anchor, Result, Str, Vm};

use crate::slots::Slots;
use crate::types::Text;

/// A prime, so that the addresses of literals spread.
const ENTRIES: usize = 127;
/// A longer string is not kept alive for this.
const LONGEST_KEPT: usize = 40;

/// It finds an entry by the address, and then compares the bytes, which may have changed.
pub(crate) struct NameCache([Cell<Option<Anchor>>; ENTRIES]);

impl Default for NameCache {
    fn default() -> Self {
        Self([const { Cell::new(None) }; _])
    }
}

impl NameCache {
    /// The string with the bytes of `text`, which is not null. [SAFE POINT]
    #[inline(always)]
    pub(crate) fn get(&self, vm: &mut Vm, text: Text) -> Result<Str> {
        let entry = &self.0[text.address() as u32 as usize % ENTRIES];
        let kept = entry.get().and_then(|anchor| vm.anchored(anchor).as_str());
        match kept.filter(|&string| text == string.into()) {
            Some(string) => Ok(string),
            None => replace(entry, vm, text),
        }
    }
}

#[inline(never)]
fn replace(entry: &Cell<Option<Anchor>>, vm: &mut Vm, text: Text) -> Result<Str> {
    let bytes = text.bytes();
    let string = vm.retrying(|vm| vm.string(bytes))?;
    match entry.get() {
        _ if bytes.len() > LONGEST_KEPT => {}
        Some(anchor) => vm.set_anchored(anchor, string.into()),
        None => entry.set(Some(vm.anchor(string.into()))),
    }
    Ok(string)
}
