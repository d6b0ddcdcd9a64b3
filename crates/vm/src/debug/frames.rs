//! The levels of a call stack: their functions, lines and names.

use ciranda_bytecode::{Variable, short_source};

use crate::limits::MAX_SEARCHED_NAMES;
use crate::machine::Reason;
use crate::object::{Frame, FrameFlags};
use crate::{Function, Str, Table, Thread, Value, Vm};

/// One level of a call stack.
#[derive(Clone, Debug)]
pub struct FrameInfo {
    /// The function that runs there.
    pub function: Function,
    /// The line that it is on, unless it is native or stripped.
    pub line: Option<u32>,
    /// What its caller calls it.
    pub name: Option<Variable>,
    /// Whether it replaced the function that its caller called.
    pub is_tail_call: bool,
    /// In a call or return hook, the index of the first value being passed and their number.
    pub transfer: (usize, usize),
}

impl Frame {
    pub(crate) fn is_hidden(self) -> bool {
        !self.is_lua() && self.native().is_hidden
    }

    pub(super) fn line(self) -> Option<u32> {
        self.is_lua().then(|| self.closure().proto.portable.line_at(self.pc())).flatten()
    }

    /// What this frame calls the function that it is calling.
    pub(crate) fn callee_name(self) -> Option<Variable> {
        match self.boundary_reason() {
            Some(Reason::Hook) => Some(Variable { kind: "hook", name: b"?".into() }),
            Some(Reason::Finalizer) => Some(Variable { kind: "metamethod", name: b"__gc".into() }),
            _ if self.is_lua() => self.closure().proto.portable.describe_callee(self.pc()),
            _ => None,
        }
    }
}

impl Function {
    /// The name of its chunk as messages show it.
    pub fn short_source(self) -> Vec<u8> {
        match self.source() {
            Some(source) => short_source(source.as_bytes()),
            None if self.native().is_some() => b"[C]".into(),
            None => b"?".into(),
        }
    }
}

impl Thread {
    /// The frames that scripts can see, from level 0 outward.
    pub(super) fn levels(self) -> impl Iterator<Item = Frame> {
        self.frames().filter(|frame| !frame.is_hidden())
    }

    /// The function of each level, innermost first, with its line. Cheaper than [`Vm::frame`].
    pub fn lines(self) -> impl Iterator<Item = (Function, Option<u32>)> {
        self.levels().map(|frame| (frame.function(), frame.line()))
    }

    pub(crate) fn name_of(self, frame: Frame) -> Option<Variable> {
        let has_caller = self.frame_index(frame) > 0 && !frame.has(FrameFlags::TAIL);
        has_caller.then(|| frame.caller().callee_name()).flatten()
    }
}

impl Vm {
    /// A level of `thread`'s call stack. Level 0 is the innermost function.
    pub fn frame(&self, thread: Thread, level: usize) -> Option<FrameInfo> {
        let frame = thread.levels().nth(level)?;
        let transfer = thread.extras().and_then(|extras| extras.transfer.get());
        let transfer = transfer.filter(|&(index, ..)| index == thread.frame_index(frame));
        Some(FrameInfo {
            function: frame.function(),
            line: frame.line(),
            name: thread.name_of(frame),
            is_tail_call: frame.has(FrameFlags::TAIL),
            transfer: transfer.map_or((0, 0), |(_, first, count)| (first, count)),
        })
    }

    /// "file:line: " for a level of the running thread, or nothing if that has no line.
    pub fn position(&self, level: usize) -> Vec<u8> {
        let frame = self.thread.levels().nth(level);
        frame.and_then(|frame| Some(located(frame, frame.line()?.into()))).unwrap_or_default()
    }

    /// "file:line: " for the running function, if it is Lua code.
    pub(crate) fn instruction_position(&self) -> Vec<u8> {
        let frame = self.thread.frames().next().filter(|frame| frame.is_lua());
        frame.map(|frame| located(frame, frame.line().map_or(-1, i64::from))).unwrap_or_default()
    }

    /// The loaded modules that fit in [`MAX_SEARCHED_NAMES`], each with its name and its size.
    fn searched_modules(&self) -> impl Iterator<Item = (Str, Value, usize)> {
        let room = MAX_SEARCHED_NAMES.checked_sub(self.loaded.traversal_length());
        let modules = room.map(|_| self.loaded.pairs(&self.heap)).into_iter().flatten();
        let mut room = room.unwrap_or(0);
        modules.filter_map(move |(name, module)| {
            let size = 1 + module.as_table().map_or(0, Table::traversal_length);
            room = room.checked_sub(size)?;
            Some((name.as_str()?, module, size))
        })
    }

    /// About how many entries [`Vm::library_name`] may look at.
    pub(super) fn searched_names(&self) -> usize {
        self.searched_modules().map(|(.., size)| size).sum()
    }

    /// The name under which a loaded module holds `function`, such as `string.rep` or `print`.
    pub fn library_name(&self, function: Function) -> Option<Vec<u8>> {
        let named_in = |table: Table| {
            table.pairs(&self.heap).filter_map(|(key, value)| Some((key.as_str()?, value)))
        };
        self.searched_modules().find_map(|(module_name, module, _)| {
            if module.as_function() == Some(function) {
                return Some(module_name.as_bytes().to_vec());
            }
            let (name, _) = named_in(module.as_table()?)
                .find(|(_, value)| value.as_function() == Some(function))?;
            Some(match module_name.as_bytes() {
                b"_G" => name.as_bytes().to_vec(),
                module_name => [module_name, b".", name.as_bytes()].concat(),
            })
        })
    }
}

fn located(frame: Frame, line: i64) -> Vec<u8> {
    let mut text = frame.function().short_source();
    text.push(b':');
    text.extend_from_slice(
        ciranda_number::NumberText::new(ciranda_number::Number::Int(line)).as_bytes(),
    );
    text.extend_from_slice(b": ");
    text
}
