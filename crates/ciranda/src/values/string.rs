//! A handle to a string, for when a copy would cost too much.

#![allow(unsafe_code)]

use ciranda_vm::Str;

use crate::values::convert::{from_lua, into_lua, not_utf8, number_text};
use crate::values::root::Root;
use crate::{Cx, Result};

/// A handle to a Lua string. Unlike a `String` or [`Bytes`](crate::Bytes), it is not a copy.
///
/// ```
/// # use ciranda::{Lua, LuaString};
/// let mut lua = Lua::new()?;
/// let page: LuaString = lua.eval("('long '):rep(1000)")?;
/// assert!(page.to_str(&lua)?.starts_with("long long"));
/// lua.set("page", page)?;
/// # Ok::<(), ciranda::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct LuaString(Root);

impl LuaString {
    /// The bytes, where they lie in the state's heap.
    pub fn as_bytes<'a>(&'a self, cx: &'a Cx) -> Result<&'a [u8]> {
        let text = self.0.get(cx)?.as_str().expect("a handle's root holds a value of its type");
        // SAFETY: the heap does not move, and while `cx` is borrowed nothing in it is freed.
        Ok(unsafe { &*std::ptr::from_ref(text.as_bytes()) })
    }

    /// The text. An error if it is not UTF-8.
    pub fn to_str<'a>(&'a self, cx: &'a Cx) -> Result<&'a str> {
        str::from_utf8(self.as_bytes(cx)?).map_err(|_| not_utf8())
    }

    fn rooted(cx: &mut Cx, text: Str) -> Self {
        Self(Root::new(cx, text.into()))
    }
}

into_lua!(<> LuaString, |_| "string".into(), |text, cx| text.0.get(cx));
into_lua!(<> &LuaString, |_| "string".into(), |text, cx| text.0.get(cx));
from_lua!(<> LuaString, |_| "string".into(), |raw, cx| match (raw.as_str(), raw.as_number()) {
    (Some(text), _) => Ok(Self::rooted(cx, text)),
    (_, Some(number)) => cx.new_string(number_text(number)),
    _ => Err(cx.mismatch("string", raw)),
});

impl Cx {
    /// Makes a string once, to pass it many times.
    pub fn new_string(&mut self, bytes: impl AsRef<[u8]>) -> Result<LuaString> {
        let text = self.allocate(|vm| vm.string(bytes.as_ref()))?;
        Ok(LuaString::rooted(self, text))
    }
}
