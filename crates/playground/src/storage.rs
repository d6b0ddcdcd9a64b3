//! The module `storage`: one string that a script keeps from one run to the next.

use std::sync::Arc;

use ciranda::{Bytes, Cx, Error, Lua, Result};

/// A browser gives a site about 5 MB, which the reader's edits need too.
const MAX_BYTES: usize = 100_000;
/// Storage is slow, so each use costs this and a unit for each byte. A loop of them then pauses.
const ACCESS_FUEL: u32 = 1_000;

/// Where one script's string is kept.
pub trait Storage: Send + Sync + 'static {
    /// The string, if there is one.
    ///
    /// # Errors
    /// If the storage cannot be read. The script gets the error.
    fn read(&self) -> Result<Option<Vec<u8>>>;

    /// Replaces the string, or removes it.
    ///
    /// # Errors
    /// If the storage is refused or full. The old string then stays.
    fn write(&self, bytes: Option<&[u8]>) -> Result<()>;
}

pub(crate) fn install(lua: &mut Lua, storage: impl Storage) -> Result<()> {
    let storage = Arc::new(storage);
    let [reader, writer] = [storage.clone(), storage.clone()];
    let module = lua.table()?;
    module.define(lua, "get", move |cx: &mut Cx| {
        let bytes = reader.read()?;
        charge(cx, bytes.as_ref().map_or(0, Vec::len))?;
        Ok(bytes.map(Bytes::from))
    })?;
    module.define(lua, "set", move |cx: &mut Cx, bytes: &[u8]| {
        if bytes.len() > MAX_BYTES {
            let cause = format!("{} bytes, but storage holds at most {MAX_BYTES}", bytes.len());
            return Err(Error::bad_argument(1, cause));
        }
        charge(cx, bytes.len())?;
        writer.write(Some(bytes))
    })?;
    module.define(lua, "clear", move |cx: &mut Cx| {
        charge(cx, 0)?;
        storage.write(None)
    })?;
    lua.module("storage", module)
}

fn charge(cx: &mut Cx, bytes: usize) -> Result<()> {
    cx.use_fuel(ACCESS_FUEL.saturating_add(bytes.try_into().unwrap_or(u32::MAX)))
}
