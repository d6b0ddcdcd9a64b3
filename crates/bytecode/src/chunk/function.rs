//! How functions are laid out in a chunk's body: each is followed by its children.

use std::sync::Arc;

use super::{ChunkError, Reader, Wire, Writer};
use crate::entries::PackedEntries;
use crate::{Capture, Constant, DebugInfo, LocalInfo, MAX_NESTING, Prototype};

pub(super) fn write_tree(writer: &mut Writer, main: &Prototype, strip: bool) {
    let stripped = DebugInfo::default();
    for (function, _) in main.walk() {
        function.parameters.write(writer);
        function.is_vararg.write(writer);
        function.frame_size.write(writer);
        writer.list(&function.code);
        writer.list(&function.constants);
        writer.list(&function.templates);
        writer.list(&function.captures);
        function.line_defined.write(writer);
        function.last_line_defined.write(writer);
        (if strip { &stripped } else { &function.debug }).write(writer);
        writer.varint(function.children.len() as u64);
    }
}

pub(super) fn read_tree(reader: &mut Reader) -> Result<Arc<Prototype>, ChunkError> {
    let mut enclosing = Vec::new();
    let (mut function, mut child_count) = read_function(reader)?;
    loop {
        if function.children.len() < child_count {
            enclosing.push((function, child_count));
            if enclosing.len() == MAX_NESTING {
                return Err(ChunkError::Malformed("functions nested too deeply"));
            }
            (function, child_count) = read_function(reader)?;
        } else {
            let finished = Arc::new(function);
            let Some(parent) = enclosing.pop() else { return Ok(finished) };
            (function, child_count) = parent;
            function.children.push(finished);
        }
    }
}

/// A function without its children, and how many it has.
fn read_function(reader: &mut Reader) -> Result<(Prototype, usize), ChunkError> {
    reader.allocate(size_of::<Prototype>())?;
    let function = Prototype {
        parameters: Wire::read(reader)?,
        is_vararg: Wire::read(reader)?,
        frame_size: Wire::read(reader)?,
        code: reader.list()?,
        constants: reader.list()?,
        templates: reader.list()?,
        captures: reader.list()?,
        line_defined: Wire::read(reader)?,
        last_line_defined: Wire::read(reader)?,
        debug: Wire::read(reader)?,
        children: Vec::new(),
    };
    Ok((function, reader.varint()?))
}

const NIL: u8 = 0;
const BOOL: u8 = 1;
const INT: u8 = 2;
const FLOAT: u8 = 3;
const STRING: u8 = 4;
const ENTRIES: u8 = 5;

fn write_tagged(writer: &mut Writer, tag: impl Wire, value: &impl Wire) {
    tag.write(writer);
    value.write(writer);
}

impl Wire for Constant {
    fn write(&self, writer: &mut Writer) {
        match self {
            Self::Nil => NIL.write(writer),
            Self::Bool(value) => write_tagged(writer, BOOL, value),
            Self::Int(value) => write_tagged(writer, INT, value),
            Self::Float(value) => write_tagged(writer, FLOAT, value),
            Self::Str(value) => write_tagged(writer, STRING, value),
            Self::Entries(entries) => {
                write_tagged(writer, ENTRIES, &entries.offset);
                entries.bytes.write(writer);
            }
        }
    }

    fn read(reader: &mut Reader) -> Result<Self, ChunkError> {
        match u8::read(reader)? {
            NIL => Ok(Self::Nil),
            BOOL => Wire::read(reader).map(Self::Bool),
            INT => Wire::read(reader).map(Self::Int),
            FLOAT => Wire::read(reader).map(Self::Float),
            STRING => Wire::read(reader).map(Self::Str),
            ENTRIES => {
                let entries =
                    PackedEntries { offset: Wire::read(reader)?, bytes: Wire::read(reader)? };
                reader.allocate(size_of::<PackedEntries>())?;
                Ok(Self::Entries(Arc::new(entries)))
            }
            _ => Err(ChunkError::Malformed("unknown kind of constant")),
        }
    }
}

impl Wire for Capture {
    fn write(&self, writer: &mut Writer) {
        match self {
            Self::Local(reg) => write_tagged(writer, true, reg),
            Self::Upvalue(index) => write_tagged(writer, false, index),
        }
    }

    fn read(reader: &mut Reader) -> Result<Self, ChunkError> {
        let is_local = bool::read(reader)?;
        Ok(if is_local {
            Self::Local(Wire::read(reader)?)
        } else {
            Self::Upvalue(Wire::read(reader)?)
        })
    }
}

/// Each line is stored as its difference from the one before, which usually takes one byte.
impl Wire for DebugInfo {
    fn write(&self, writer: &mut Writer) {
        writer.varint(self.lines.len() as u64);
        let mut previous = 0;
        for line in self.lines.iter().copied().map(i64::from) {
            (line - previous).write(writer);
            previous = line;
        }
        writer.list(&self.locals);
        writer.list(&self.upvalue_names);
    }

    fn read(reader: &mut Reader) -> Result<Self, ChunkError> {
        let mut line = 0i64;
        Ok(Self {
            lines: reader.list_with(|reader| {
                line = line.saturating_add(Wire::read(reader)?);
                u32::try_from(line).map_err(|_| ChunkError::Malformed("line out of range"))
            })?,
            locals: reader.list()?,
            upvalue_names: reader.list()?,
        })
    }
}

impl Wire for LocalInfo {
    fn write(&self, writer: &mut Writer) {
        self.name.write(writer);
        self.start.write(writer);
        self.end.write(writer);
    }

    fn read(reader: &mut Reader) -> Result<Self, ChunkError> {
        Ok(Self { name: Wire::read(reader)?, start: Wire::read(reader)?, end: Wire::read(reader)? })
    }
}
