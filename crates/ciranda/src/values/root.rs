//! Roots: what keeps the value behind a handle alive.
//!
//! A root knows its VM by that VM's mailbox, which it keeps alive, so no later VM can be mistaken
//! for it. Dropping a root needs no access to the VM.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use ciranda_vm::{Anchor, Value as Raw};

use crate::mailbox::Mailbox;
use crate::state::State;
use crate::{Cx, Error, ErrorKind, Result, Tracer};

#[derive(Clone)]
pub(crate) struct Root(Arc<Anchored>);

struct Anchored {
    anchor: Anchor,
    /// Tells the value from the others in its VM, whose heap does not move.
    address: usize,
    mailbox: Arc<Mailbox>,
}

impl Drop for Anchored {
    fn drop(&mut self) {
        self.mailbox.release(self.anchor);
    }
}

impl Root {
    pub(crate) fn new(cx: &mut Cx, value: Raw) -> Self {
        cx.release_roots();
        let (vm, state) = cx.parts();
        let (anchor, mailbox) = (vm.anchor(value), state.mailbox.clone());
        let native = || Some(std::ptr::from_ref(value.as_function()?.native()?).addr());
        let address = value.address().or_else(native).unwrap_or_default();
        Self(Arc::new(Anchored { anchor, address, mailbox }))
    }

    #[inline]
    pub(crate) fn get(&self, cx: &Cx) -> Result<Raw> {
        if !Arc::ptr_eq(&self.0.mailbox, &cx.state().mailbox) {
            return Err(foreign());
        }
        let value = cx.vm_ref().anchored(self.0.anchor);
        if value.is_nil() { Err(collected()) } else { Ok(value) }
    }

    /// Nothing can be using a root that is borrowed mutably and has no clone. So it is safe for the
    /// collector to empty it, whatever a host's [`Trace`](crate::Trace) does.
    pub(crate) fn trace(&mut self, Tracer(held): &mut Tracer) {
        if !Arc::ptr_eq(&self.0.mailbox, &State::of(held.vm()).mailbox) {
            return;
        }
        match Arc::get_mut(&mut self.0) {
            Some(only) => held.add(only.anchor),
            None => {
                let (anchor, mailbox) = (held.add_copy(self.0.anchor), self.0.mailbox.clone());
                self.0 = Arc::new(Anchored { anchor, mailbox, ..*self.0 });
            }
        }
    }
}

#[cold]
fn collected() -> Error {
    Error::new(ErrorKind::Misuse, "this handle's value was collected with the object that held it")
}

#[cold]
pub(crate) fn foreign() -> Error {
    Error::new(ErrorKind::Misuse, "this handle belongs to another Lua state")
}

impl PartialEq for Root {
    fn eq(&self, other: &Self) -> bool {
        self.0.address == other.0.address && Arc::ptr_eq(&self.0.mailbox, &other.0.mailbox)
    }
}

impl Eq for Root {}

impl Hash for Root {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        self.0.address.hash(hasher);
    }
}

impl fmt::Debug for Root {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("..")
    }
}

impl Cx {
    /// Lets go of the values whose last handles have been dropped.
    #[inline]
    pub(crate) fn release_roots(&mut self) {
        #[cold]
        fn release(cx: &mut Cx) {
            let (vm, state) = cx.parts();
            state.mailbox.take_releases(|anchor| vm.release(anchor));
        }
        if self.state().mailbox.has_releases() {
            release(self);
        }
    }
}

/// Gives a handle type its conversions, and `raw`, which returns the VM's own handle.
macro_rules! handle {
    ($handle:ident, $raw:ty, $downcast:ident, $lua_name:literal) => {
        impl $handle {
            #[inline]
            pub(crate) fn raw(&self, cx: &Cx) -> Result<$raw> {
                Ok(self.0.get(cx)?.$downcast().expect("a handle's root holds a value of its type"))
            }

            pub(crate) fn rooted(cx: &mut Cx, raw: $raw) -> Self {
                Self(Root::new(cx, raw.into()))
            }
        }

        impl crate::Trace for $handle {
            fn trace(&mut self, tracer: &mut crate::Tracer) {
                self.0.trace(tracer);
            }
        }

        impl From<$handle> for crate::Value {
            fn from(handle: $handle) -> Self {
                Self::$handle(handle)
            }
        }

        crate::values::convert::into_lua!(<> $handle, |_| $lua_name.into(), |this, cx| this.0.get(cx));
        crate::values::convert::into_lua!(<> &$handle, |_| $lua_name.into(), |this, cx| this.0.get(cx));
        crate::values::convert::from_lua!(<> $handle, |_| $lua_name.into(), |raw, cx| {
            match raw.$downcast() {
                Some(raw) => Ok($handle::rooted(cx, raw)),
                None => Err(cx.mismatch($lua_name, raw)),
            }
        });
    };
}
pub(crate) use handle;
