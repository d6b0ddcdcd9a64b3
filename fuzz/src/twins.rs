//! One Lua function in both Ciranda and the reference, which must make the same of each input.

use ciranda::{Bytes, ErrorKind, Libs, Lua, Variadic};
use ciranda_vm::{HasVm, Stress};

const MEMORY_LIMIT: usize = 4 << 20;
const FUEL_LIMIT: u64 = 100_000;

/// Parts of the messages for limits that differ between the two.
const LIMITS: [&str; 5] =
    ["not enough memory", "too complex", "overflow", "too many registers", "too large"];

/// The function, ready to call on each side.
pub struct Twins {
    ours: (Lua, ciranda::Function),
    theirs: (mlua::Lua, mlua::Function),
}

impl Twins {
    /// `source` is a chunk that takes strings and returns a transcript, made with `transcript.lua`.
    pub fn new(source: &str) -> Twins {
        let source = &[include_str!("transcript.lua"), source].concat();
        let builder = Lua::builder().libs(Libs::Safe).memory_limit(MEMORY_LIMIT);
        let mut ours = builder.build().unwrap();
        ours.vm().set_stress(Stress::Off);
        let our_function = ours.load("twin", source).unwrap();
        let theirs = mlua::Lua::new();
        theirs.set_memory_limit(4 * MEMORY_LIMIT).unwrap();
        let their_function = theirs.load(source).set_name("=twin").into_function().unwrap();
        Twins { ours: (ours, our_function), theirs: (theirs, their_function) }
    }

    /// Ciranda's transcript, unless a limit has stopped it.
    pub fn ours(&mut self, arguments: &[&[u8]]) -> Option<Bytes> {
        let (lua, function) = &mut self.ours;
        lua.set_fuel_limit(Some(FUEL_LIMIT));
        let arguments = Variadic(arguments.iter().map(|&text| Bytes::from(text)).collect());
        match function.call(lua, arguments) {
            Ok(transcript) => Some(transcript),
            Err(error) if matches!(error.kind(), ErrorKind::Fuel | ErrorKind::Memory) => None,
            Err(error) => panic!("{error}"),
        }
    }

    /// # Panics
    /// If the transcripts differ for any reason but a limit.
    pub fn compare(&mut self, arguments: &[&[u8]]) {
        let shown = |transcript: &[u8]| transcript.escape_ascii().to_string();
        let is_limited = |transcript: &str| LIMITS.iter().any(|limit| transcript.contains(limit));
        let Some(ours) = self.ours(arguments).map(|transcript| shown(&transcript)) else { return };
        let (lua, function) = &self.theirs;
        let arguments = arguments.iter().map(|text| lua.create_string(text).unwrap());
        let theirs = match function.call::<mlua::LuaString>(mlua::Variadic::from_iter(arguments)) {
            Ok(transcript) => shown(&transcript.as_bytes()),
            Err(mlua::Error::MemoryError(_)) => return,
            Err(error) => panic!("{error}"),
        };
        assert!(
            ours == theirs || is_limited(&ours) || is_limited(&theirs),
            "\n  Ciranda: {ours}\nreference: {theirs}"
        );
    }
}
