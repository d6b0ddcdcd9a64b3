//! Tracebacks, as data and in the reference's words.

use std::fmt;

use crate::object::{Frame, FrameFlags};
use crate::{Thread, Vm};

/// A long traceback keeps so many levels from its start, and so many from its end.
const FIRST_LEVELS: usize = 10;
const LAST_LEVELS: usize = 11;
/// A traceback is outside the memory limit, so it cuts a function's name off at this length.
const MAX_NAME_BYTES: usize = 256;

/// A thread's call stack at one moment.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Traceback {
    /// The levels that are kept, innermost first.
    pub frames: Vec<TraceFrame>,
    /// How many are left out after the first ten.
    pub skipped: usize,
}

/// One level of a [`Traceback`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TraceFrame {
    /// The chunk's name as messages show it, or `[C]`.
    pub source: Vec<u8>,
    /// The line that the function is on.
    pub line: Option<u32>,
    /// Such as `function 'f'` or `main chunk`.
    pub function: Vec<u8>,
    /// Whether tail calls have removed levels outside this one.
    pub is_tail_call: bool,
}

impl Traceback {
    /// The text that `debug.traceback` gives.
    pub fn to_bytes(&self) -> Vec<u8> {
        let mut text = b"stack traceback:".to_vec();
        for (index, frame) in self.frames.iter().enumerate() {
            if index == FIRST_LEVELS && self.skipped > 0 {
                // The reference does not count the level that this line stands in for.
                text.extend(format!("\n\t...\t(skipping {} levels)", self.skipped - 1).bytes());
            }
            let line = frame.line.map(|line| format!("{line}:")).unwrap_or_default();
            text.extend(
                [b"\n\t", &frame.source[..], b":", line.as_bytes(), b" in ", &frame.function]
                    .concat(),
            );
            if frame.is_tail_call {
                text.extend(b"\n\t(...tail calls...)");
            }
        }
        text
    }
}

impl fmt::Display for Traceback {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&String::from_utf8_lossy(&self.to_bytes()))
    }
}

impl Vm {
    /// The call stack of `thread` from `level` outward.
    pub fn traceback(&self, thread: Thread, level: usize) -> Traceback {
        let count = thread.levels().count().saturating_sub(level);
        let skipped =
            Some(count.saturating_sub(FIRST_LEVELS + LAST_LEVELS)).filter(|&n| n > 1).unwrap_or(0);
        let levels = thread.levels().skip(level).enumerate();
        let kept =
            levels.filter(|(index, _)| !(FIRST_LEVELS..FIRST_LEVELS + skipped).contains(index));
        let frames = kept.map(|(_, frame)| TraceFrame {
            source: frame.function().short_source(),
            line: frame.line(),
            function: self.describe_function(thread, frame),
            is_tail_call: frame.has(FrameFlags::TAIL),
        });
        Traceback { frames: frames.collect(), skipped }
    }

    /// The whole call stack of `thread`, for which the running script pays.
    pub(crate) fn charged_traceback(&mut self, thread: Thread) -> Traceback {
        let traceback = self.traceback(thread, 0);
        self.charge((thread.frame_count() + traceback.frames.len() * self.searched_names()) / 8);
        traceback
    }

    fn describe_function(&self, thread: Thread, frame: Frame) -> Vec<u8> {
        let function = frame.function();
        let global = self.library_name(function).map(|name| ("function", name));
        let named =
            global.or_else(|| thread.name_of(frame).map(|variable| (variable.kind, variable.name)));
        match (named, function.prototype().map(|prototype| prototype.line_defined)) {
            (Some((kind, name)), _) => {
                let name = &name[..name.len().min(MAX_NAME_BYTES)];
                [kind.as_bytes(), b" '", name, b"'"].concat()
            }
            (None, Some(0)) => b"main chunk".into(),
            (None, Some(line)) => {
                [b"function <", &function.short_source()[..], format!(":{line}>").as_bytes()]
                    .concat()
            }
            (None, None) => b"?".into(),
        }
    }
}
