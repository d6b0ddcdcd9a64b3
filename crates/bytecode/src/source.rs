//! The form in which a chunk's name appears in messages.

/// The longest result of [`short_source`].
const MAX_SHORT_SOURCE: usize = 59;

const ELLIPSIS: &[u8] = b"...";
const OPEN: &[u8] = b"[string \"";
const CLOSE: &[u8] = b"\"]";

/// The `short_src` of a chunk called `source`: the start of a `=name`, the end of an `@path`, or
/// the start of the first line of anything else, which is taken for source text.
pub fn short_source(source: &[u8]) -> Vec<u8> {
    match source {
        [b'=', name @ ..] => start_of(name, MAX_SHORT_SOURCE).to_vec(),
        [b'@', path @ ..] if path.len() <= MAX_SHORT_SOURCE => path.to_vec(),
        [b'@', path @ ..] => {
            [ELLIPSIS, &path[path.len() + ELLIPSIS.len() - MAX_SHORT_SOURCE..]].concat()
        }
        text => {
            let room = MAX_SHORT_SOURCE - OPEN.len() - ELLIPSIS.len() - CLOSE.len();
            let start = start_of(text, room);
            let line = before(start, b'\n');
            let is_whole = line.len() == start.len() && line.len() < room;
            [OPEN, line, if is_whole { b"" } else { ELLIPSIS }, CLOSE].concat()
        }
    }
}

/// At most `room` bytes of `text`, which for the reference ends at a zero byte.
fn start_of(text: &[u8], room: usize) -> &[u8] {
    before(&text[..room.min(text.len())], 0)
}

fn before(text: &[u8], end: u8) -> &[u8] {
    text.split(|&byte| byte == end).next().unwrap_or(text)
}
