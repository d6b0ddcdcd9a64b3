//! Binary chunks: what `string.dump` writes and `load` reads.
//!
//! This file owns the envelope: header, length and checksum. `docs/binary-chunks.md` describes the
//! format, in which any change needs a new version number.

mod function;
mod wire;

use std::fmt;
use std::sync::Arc;

pub(crate) use self::wire::{Reader, Wire, Writer};
use crate::{Chunk, Prototype, Verified, VerifyError};

/// The first byte of a binary chunk, with which no source text starts.
const ESCAPE: u8 = 0x1b;

/// What is said of a version byte that is not the one which the chunk's contents need.
const UNKNOWN_VERSION: ChunkError =
    ChunkError::Header("written in a format that this version of Ciranda does not know");

/// The parts of the header before its version byte, and what to say when one differs.
///
/// All but the last are the header of Lua 5.4 on a little-endian machine, which scripts inspect.
const HEADER: [(&[u8], &str); 10] = [
    (&[ESCAPE, b'L', b'u', b'a'], "not a binary chunk"),
    (&[0x54], "version mismatch"),
    (&[0], "format mismatch"),
    (b"\x19\x93\r\n\x1a\n", "corrupted chunk"),
    (&[4], "Instruction size mismatch"),
    (&[8], "lua_Integer size mismatch"),
    (&[8], "lua_Number size mismatch"),
    (&0x5678_i64.to_le_bytes(), "integer format mismatch"),
    (&370.5_f64.to_le_bytes(), "float format mismatch"),
    (b"Ciranda", "compiled by luac or another Lua, not by Ciranda; load its source instead"),
];

/// Room for the chunk of a small function.
const FIRST_CAPACITY: usize = 512;

/// The size of the body's length and checksum, which stand between the header and the body.
const SEAL_SIZE: usize = size_of::<u64>() + size_of::<u32>();

/// Why bytes are not a chunk. It displays as the reason in "bad binary format (…)".
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ChunkError {
    /// The bytes end before the chunk does.
    Truncated,
    /// The header is not ours.
    Header(&'static str),
    /// The body has changed since it was written.
    Checksum,
    /// The body matches its checksum but cannot be decoded.
    Malformed(&'static str),
    /// The verifier refuses the code.
    Invalid(VerifyError),
    /// The monitor returned false.
    Stopped,
}

impl fmt::Display for ChunkError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Truncated => f.write_str("truncated chunk"),
            Self::Header(reason) => f.write_str(reason),
            Self::Checksum => f.write_str("damaged chunk: checksum mismatch"),
            Self::Malformed(reason) => write!(f, "malformed chunk: {reason}"),
            Self::Invalid(error) => write!(f, "invalid code: {error}"),
            Self::Stopped => f.write_str("reading was stopped"),
        }
    }
}

impl std::error::Error for ChunkError {}

/// Whether `bytes` claim to be a binary chunk rather than source text.
pub fn is_binary(bytes: &[u8]) -> bool {
    bytes.first() == Some(&ESCAPE)
}

/// The lowest version of the format that can hold `main`. Version 2 adds packed entries.
fn version_for(main: &Prototype) -> u8 {
    1 + u8::from(main.walk().any(|(function, _)| function.packed_entries().next().is_some()))
}

/// The binary chunk of `main`. `strip` leaves out `source`, lines and names.
pub fn write(source: Option<&[u8]>, main: &Prototype, strip: bool) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(FIRST_CAPACITY);
    HEADER.iter().for_each(|(part, _)| bytes.extend_from_slice(part));
    bytes.push(version_for(main));
    bytes.extend([0; SEAL_SIZE]);
    let mut writer = Writer::new(bytes);
    source.filter(|_| !strip).map(Arc::<[u8]>::from).write(&mut writer);
    function::write_tree(&mut writer, main, strip);
    let mut bytes = writer.finish();
    seal(&mut bytes);
    bytes
}

/// Decodes and verifies the chunk at the start of `bytes`, in linear time and memory.
pub fn read(bytes: &[u8]) -> Result<Verified, ChunkError> {
    read_monitored(bytes, &mut |_| true)
}

/// As [`read`]. `monitor` is told from time to time how many bytes the decoded chunk is about to
/// hold, which can be many times its length, and says whether to go on.
pub fn read_monitored(
    bytes: &[u8],
    monitor: &mut dyn FnMut(usize) -> bool,
) -> Result<Verified, ChunkError> {
    let (version, body) = open(bytes)?;
    let mut reader = Reader::new(body, monitor);
    let source = Wire::read(&mut reader)?;
    let main = function::read_tree(&mut reader)?;
    reader.finish()?;
    if version != version_for(&main) {
        return Err(UNKNOWN_VERSION);
    }
    Verified::new(Chunk { source, main }).map_err(ChunkError::Invalid)
}

/// Makes the length and checksum of a chunk match its body, so that a fuzzer gets past them.
#[doc(hidden)]
pub fn seal(bytes: &mut [u8]) {
    let header_size = HEADER.iter().map(|(part, _)| part.len()).sum::<usize>() + 1;
    if let Some((envelope, body)) = bytes.split_at_mut_checked(header_size + SEAL_SIZE) {
        let (length, checksum) = envelope[header_size..].split_at_mut(size_of::<u64>());
        length.copy_from_slice(&(body.len() as u64).to_le_bytes());
        checksum.copy_from_slice(&crc32fast::hash(body).to_le_bytes());
    }
}

/// Checks the envelope, and returns the version and the body.
fn open(mut bytes: &[u8]) -> Result<(u8, &[u8]), ChunkError> {
    for (part, reason) in HEADER {
        bytes = match bytes.strip_prefix(part) {
            Some(rest) => rest,
            None if part.starts_with(bytes) => return Err(ChunkError::Truncated),
            None => return Err(ChunkError::Header(reason)),
        };
    }
    let version = *bytes.split_off_first().ok_or(ChunkError::Truncated)?;
    if !matches!(version, 1 | 2) {
        return Err(UNKNOWN_VERSION);
    }
    let (length, bytes) = bytes.split_first_chunk().ok_or(ChunkError::Truncated)?;
    let (checksum, bytes) = bytes.split_first_chunk().ok_or(ChunkError::Truncated)?;
    let length = usize::try_from(u64::from_le_bytes(*length)).ok();
    let body = length.and_then(|length| bytes.get(..length)).ok_or(ChunkError::Truncated)?;
    if crc32fast::hash(body) != u32::from_le_bytes(*checksum) {
        return Err(ChunkError::Checksum);
    }
    Ok((version, body))
}
