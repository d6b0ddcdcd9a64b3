//! Names that scripts have chosen, as paths and as text.

use std::path::PathBuf;

use ciranda::syntax::{self, TokenKind};

/// The file that a chunk's name stands for, if it starts with `@`.
pub fn path_of_chunk(chunk_name: &[u8]) -> Option<PathBuf> {
    let name = chunk_name.strip_prefix(b"@")?;
    #[cfg(unix)]
    let name = <std::ffi::OsStr as std::os::unix::ffi::OsStrExt>::from_bytes(name);
    #[cfg(not(unix))]
    let name = String::from_utf8_lossy(name).into_owned();
    let path = PathBuf::from(name);
    Some(path.strip_prefix(".").map_or(path.clone(), PathBuf::from))
}

/// Whether `text` can follow a dot in Lua.
pub fn is_identifier(text: &[u8]) -> bool {
    text.len() <= 100 && syntax::tokens(text).next() == Some((TokenKind::Name, 0..text.len()))
}

/// Text on one line, which XML can hold.
pub fn printable(text: &str) -> String {
    let is_unfit = |letter: char| letter.is_control() || matches!(letter, '\u{fffe}' | '\u{ffff}');
    text.replace(is_unfit, "\u{fffd}")
}

/// A string as Lua source would have it, cut off after `most` bytes.
pub fn quoted(bytes: &[u8], most: usize) -> String {
    let mut text = String::from('"');
    for chunk in bytes[..bytes.len().min(most)].utf8_chunks() {
        for letter in chunk.valid().chars() {
            match letter {
                '"' | '\\' | '\n' | '\r' | '\t' => text.extend(letter.escape_default()),
                _ if letter.is_ascii_control() => text += &format!("\\x{:02X}", letter as u8),
                _ => text.push(letter),
            }
        }
        text.extend(chunk.invalid().iter().map(|byte| format!("\\x{byte:02X}")));
    }
    text.push('"');
    if bytes.len() > most {
        text += &format!("… ({} bytes)", bytes.len());
    }
    text
}
