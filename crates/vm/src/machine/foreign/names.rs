//! The names of variables and functions as C strings, which last as long as the code that has them.

use std::cell::RefCell;
use std::ffi::{CString, c_char};

use hashbrown::HashSet;

use crate::{Function, Vm};

/// What a name counts as, besides its bytes.
const ENTRY_BYTES: usize = 48;

/// A set of C strings, whose bytes never move.
#[derive(Default)]
pub(crate) struct CNames(RefCell<HashSet<CString>>);

impl CNames {
    /// The kept copy of `name`, and the bytes that keeping it has taken.
    fn keep(&self, name: &[u8]) -> (*const c_char, usize) {
        let name = name.split(|&byte| byte == 0).next().unwrap_or_default();
        let (mut names, bytes) = (self.0.borrow_mut(), ENTRY_BYTES + name.len());
        let before = names.len();
        let pointer = names.get_or_insert(CString::new(name).unwrap_or_default()).as_ptr();
        (pointer, (names.len() - before) * bytes)
    }
}

impl Vm {
    /// `name` as a C string, which lasts as long as the code of `owner`. Unless that is a Lua
    /// function it lasts as long as the VM, so it must then be one of the VM's own few words.
    pub fn c_name(&mut self, owner: Option<Function>, name: &[u8]) -> *const c_char {
        if let Some(closure) = owner.and_then(|owner| owner.0.as_closure()) {
            let (pointer, bytes) = closure.proto.c_names.get_or_init(Box::default).keep(name);
            self.heap.charge_unchecked(bytes);
            closure.proto.owned_bytes.update(|owned| owned + bytes);
            return pointer;
        }
        if self.data::<CNames>().is_none() {
            self.set_data(CNames::default());
        }
        self.data::<CNames>().expect("it has just been set").keep(name).0
    }
}
