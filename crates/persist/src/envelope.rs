//! The header of a save: what it is, how long it is, and its checksum.

use ciranda_vm::{Error, Result};

const SIGNATURE: &[u8; 8] = b"\x1bCiranda";
/// The version of the format. Every later release must read this one too.
const VERSION: u8 = 1;

// Where the parts of the header start. The checksum covers all that follows it.
const VERSION_AT: usize = SIGNATURE.len();
const LENGTH_AT: usize = VERSION_AT + 1;
const CHECKSUM_AT: usize = LENGTH_AT + size_of::<u64>();
const KIND_AT: usize = CHECKSUM_AT + size_of::<u32>();
const NAMES_AT: usize = KIND_AT + 1;

/// The length of a save's header.
pub const HEADER_BYTES: usize = NAMES_AT + size_of::<u64>();

/// What a save holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SaveKind {
    /// One value.
    Value,
    /// A task of the host's, and those that it has spawned.
    Task,
    /// The globals, the modules and the tasks of a state.
    State,
}

impl SaveKind {
    const ALL: [Self; 3] = [Self::Value, Self::Task, Self::State];

    fn noun(self) -> &'static str {
        ["a value", "a host's task", "a whole state"][self as usize]
    }
}

fn refuse(reason: &str) -> Error {
    Error::message(format!("cannot restore: {reason}"))
}

fn number_at(bytes: &[u8], at: usize) -> u64 {
    bytes[at..].first_chunk().map_or(0, |&number| u64::from_le_bytes(number))
}

/// Completes `bytes`, which hold room for the header and then a graph.
pub(crate) fn close(bytes: &mut Vec<u8>, kind: SaveKind, names: &[u8]) {
    let names_start = bytes.len() as u64;
    bytes.extend_from_slice(names);
    bytes[..VERSION_AT].copy_from_slice(SIGNATURE);
    (bytes[VERSION_AT], bytes[KIND_AT]) = (VERSION, kind as u8);
    bytes[NAMES_AT..HEADER_BYTES].copy_from_slice(&names_start.to_le_bytes());
    seal(bytes);
}

/// Makes the length and the checksum of a save match the rest, so that a fuzzer gets past them.
pub fn seal(bytes: &mut [u8]) {
    if bytes.len() >= HEADER_BYTES {
        let (length, checksum) = (bytes.len() as u64, crc32fast::hash(&bytes[KIND_AT..]));
        bytes[LENGTH_AT..CHECKSUM_AT].copy_from_slice(&length.to_le_bytes());
        bytes[CHECKSUM_AT..KIND_AT].copy_from_slice(&checksum.to_le_bytes());
    }
}

/// The length of the save that starts with `bytes`, by its header.
pub fn declared_length(bytes: &[u8]) -> Result<u64> {
    if !SIGNATURE.starts_with(&bytes[..bytes.len().min(VERSION_AT)]) {
        return Err(refuse("this is not a save"));
    }
    match bytes.get(VERSION_AT) {
        Some(&version) if version != VERSION => Err(refuse(&format!(
            "the save is of format {version}, which this version of Ciranda does not know"
        ))),
        _ if bytes.len() < HEADER_BYTES => Err(refuse("the save is truncated")),
        _ => Ok(number_at(bytes, LENGTH_AT)),
    }
}

/// Checks a save that must be of this `kind`, and returns its graph and its names.
pub(crate) fn open(bytes: &[u8], kind: SaveKind) -> Result<(&[u8], &[u8])> {
    let length = declared_length(bytes)?;
    let is_sealed = bytes[CHECKSUM_AT..KIND_AT] == crc32fast::hash(&bytes[KIND_AT..]).to_le_bytes();
    if length > bytes.len() as u64 && !is_sealed {
        return Err(refuse("the save is truncated"));
    }
    let names_start = number_at(bytes, NAMES_AT).checked_sub(HEADER_BYTES as u64);
    let parts =
        names_start.and_then(|at| bytes[HEADER_BYTES..].split_at_checked(at.try_into().ok()?));
    match (SaveKind::ALL.get(usize::from(bytes[KIND_AT])), parts) {
        (Some(&found), Some(parts)) if is_sealed && length == bytes.len() as u64 => match found {
            _ if found == kind => Ok(parts),
            _ => Err(refuse(&format!("the save is of {}, not {}", found.noun(), kind.noun()))),
        },
        _ => Err(refuse("the save is damaged")),
    }
}
