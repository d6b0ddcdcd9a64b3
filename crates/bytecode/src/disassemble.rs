//! The listing that `ciranda --list` prints. It is for people, and may change in any release.

use std::fmt::{self, Write};

use ciranda_number::{Number, NumberText};

use crate::operand::Field;
use crate::{Capture, Chunk, Const, Constant, Count, Instruction, Pc, Prototype, short_source};

/// How many bytes of a string or a name are shown.
const MAX_SHOWN_BYTES: usize = 60;

/// Lists every function of `chunk` in source order, verified or not.
pub fn disassemble(chunk: &Chunk) -> String {
    let source = short_source(chunk.source.as_deref().unwrap_or(b"=?"));
    let source = String::from_utf8_lossy(&source);
    let listings = chunk
        .main
        .walk()
        .map(|(function, _)| fmt::from_fn(|f| list(f, &source, function)).to_string());
    listings.collect::<Vec<_>>().join("\n")
}

fn list(f: &mut fmt::Formatter<'_>, source: &str, function: &Prototype) -> fmt::Result {
    let Prototype { line_defined, last_line_defined, parameters, frame_size, debug, .. } = function;
    match line_defined {
        0 => write!(f, "main <{source}>")?,
        _ => write!(f, "function <{source}:{line_defined}-{last_line_defined}>")?,
    }
    let more = if function.is_vararg { "+" } else { "" };
    writeln!(f, "  parameters={parameters}{more} registers={frame_size}")?;

    for (&instruction, pc) in function.code.iter().zip(0..) {
        let line = function.line_at(Pc(pc)).map_or("-".into(), |line| line.to_string());
        write!(f, "{pc:6}  {:7}{:15}", format!("[{line}]"), instruction.name())?;
        instruction.try_for_each_field(|name, field| write_field(f, function, name, field))?;
        if let Instruction::Closure { child, .. } = instruction
            && let Some(child) = function.children.get(child as usize)
        {
            write!(f, " (line {})", child.line_defined)?;
        }
        f.write_char('\n')?;
    }

    for (index, constant) in function.constants.iter().enumerate() {
        writeln!(f, "  constant {index}: {}", show_constant(constant))?;
    }
    for (index, keys) in function.templates.iter().enumerate() {
        write!(f, "  template {index}:")?;
        keys.iter().try_for_each(|&key| write!(f, " {}", show_constant_at(function, key)))?;
        f.write_char('\n')?;
    }
    for (index, capture) in function.captures.iter().enumerate() {
        let name = show_text(debug.upvalue_names.get(index).map_or(b"?", |name| name));
        match capture {
            Capture::Local(reg) => writeln!(f, "  upvalue u{index}: {name}, from r{}", reg.0)?,
            Capture::Upvalue(outer) => {
                writeln!(f, "  upvalue u{index}: {name}, from u{}", outer.0)?
            }
        }
    }
    // Scopes nest, so the locals that are active where one starts form a stack.
    let mut scope_ends = Vec::new();
    for local in &debug.locals {
        while scope_ends.pop_if(|end| *end <= local.start).is_some() {}
        let (reg, name) = (scope_ends.len(), show_text(&local.name));
        writeln!(f, "  local r{reg}: {name}, at {}..{}", local.start.0, local.end.0)?;
        scope_ends.push(local.end);
    }
    Ok(())
}

fn write_field(
    f: &mut fmt::Formatter<'_>,
    function: &Prototype,
    name: &str,
    field: Field,
) -> fmt::Result {
    match field {
        Field::Reg(reg) => write!(f, " {name}=r{}", reg.0),
        Field::Const(index) => write!(f, " {name}={}", show_constant_at(function, index)),
        Field::Upvalue(index) => match function.upvalue_name(index) {
            Some(known) => write!(f, " {name}={}", show_text(known)),
            None => write!(f, " {name}=u{}", index.0),
        },
        Field::Pc(Pc(number)) | Field::Number(number) | Field::Optional(Some(number)) => {
            write!(f, " {name}={number}")
        }
        Field::Optional(None) => Ok(()),
        Field::Count(Count::Fixed(count)) => write!(f, " {name}={count}"),
        Field::Count(Count::Open) => write!(f, " {name}=all"),
        Field::Flag(flag) => write!(f, " {name}={flag}"),
        Field::Arith(op) => write!(f, " {op:?}"),
        Field::Unary(op) => write!(f, " {op:?}"),
        Field::Compare(op) => write!(f, " {op:?}"),
    }
}

fn show_constant_at(function: &Prototype, index: Const) -> impl fmt::Display {
    fmt::from_fn(move |f| match function.constants.get(index.0 as usize) {
        Some(constant) => write!(f, "{}", show_constant(constant)),
        None => write!(f, "<no constant {}>", index.0),
    })
}

fn show_constant(constant: &Constant) -> impl fmt::Display {
    fmt::from_fn(move |f| match *constant {
        Constant::Nil => f.write_str("nil"),
        Constant::Bool(value) => write!(f, "{value}"),
        Constant::Int(value) => write!(f, "{value}"),
        Constant::Float(value) => f.write_str(NumberText::new(Number::Float(value)).as_str()),
        Constant::Str(ref text) => write!(f, "\"{}\"", show_text(text)),
        Constant::Entries(ref entries) => write!(f, "<{} bytes of entries>", entries.bytes.len()),
    })
}

fn show_text(text: &[u8]) -> impl fmt::Display {
    let (shown, rest) = text.split_at(text.len().min(MAX_SHOWN_BYTES));
    fmt::from_fn(move |f| {
        write!(f, "{}{}", shown.escape_ascii(), if rest.is_empty() { "" } else { "..." })
    })
}
