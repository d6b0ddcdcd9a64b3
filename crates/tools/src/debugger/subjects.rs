//! What the client can open and look into, and the rows that each such thing has.

use std::collections::HashMap;
use std::ops::Range;

use ciranda::debug::{StackFrame, Variable};
use ciranda::{Coroutine, Cx, Error, Function, Result, Table, Value};

use super::expressions::Access;
use super::target::ThreadId;
use super::wire::Outcome;
use super::{stack, values};

/// What a number that the client has been given stands for.
#[derive(Clone)]
pub enum Subject {
    /// A frame, and also its local variables.
    Locals(StackFrame),
    Varargs(StackFrame),
    Upvalues(Function),
    /// The list items of a table and then its other entries, from a position on. The frame is where
    /// a new value for one is evaluated.
    Entries {
        table: Table,
        from: usize,
        frame: Option<StackFrame>,
    },
    Frames(Coroutine),
}

/// The subjects that the client may ask about, each until its thread goes on.
#[derive(Default)]
pub struct References {
    subjects: HashMap<u32, (ThreadId, Subject, Access)>,
    last: u32,
}

impl References {
    pub fn add(&mut self, thread: ThreadId, subject: Subject, access: Access) -> u32 {
        // The protocol's numbers are positive, and have 31 bits.
        self.last = self.last % i32::MAX as u32 + 1;
        self.subjects.insert(self.last, (thread, subject, access));
        self.last
    }

    pub fn get(&self, reference: u64) -> Outcome<(ThreadId, Subject, Access)> {
        let found = u32::try_from(reference).ok().and_then(|it| self.subjects.get(&it));
        found.cloned().ok_or_else(|| "that is out of date, because its thread has gone on".into())
    }

    pub fn frame(&self, id: u64) -> Outcome<(ThreadId, StackFrame)> {
        match self.get(id)? {
            (thread, Subject::Locals(frame), _) => Ok((thread, frame)),
            _ => Err(format!("there is no frame {id}")),
        }
    }

    pub fn forget(&mut self, is_stale: impl Fn(ThreadId) -> bool) {
        self.subjects.retain(|_, (thread, ..)| !is_stale(*thread));
    }
}

/// Where a value is kept.
pub enum Place {
    Local(StackFrame, usize),
    Vararg(StackFrame, usize),
    Upvalue(Function, usize),
    Entry(Table, Value),
}

impl Place {
    pub fn get(&self, cx: &mut Cx) -> Result<Value> {
        let nth =
            |variables: Vec<Variable>, index| variables.into_iter().nth(index).map(|it| it.value);
        let value = match self {
            Self::Local(frame, index) => nth(frame.locals(cx)?, *index),
            Self::Vararg(frame, index) => frame.varargs(cx)?.into_iter().nth(*index),
            Self::Upvalue(function, index) => nth(function.upvalues(cx)?, *index),
            Self::Entry(table, key) => Some(table.raw_get(cx, key)?),
        };
        value.ok_or_else(|| Error::runtime("the variable is out of scope"))
    }

    pub fn set(&self, cx: &mut Cx, value: Value) -> Result<()> {
        match self {
            Self::Local(frame, index) => frame.set_local(cx, *index, value),
            Self::Vararg(frame, index) => frame.set_vararg(cx, *index, value),
            Self::Upvalue(function, index) => function.set_upvalue(cx, *index, value),
            Self::Entry(table, key) => table.raw_set(cx, key, value),
        }
    }
}

/// A row under a subject.
pub enum Child {
    Variable(Value, Option<Place>),
    /// A heading with this text, which opens to a subject.
    Group(String, Subject),
}

impl Subject {
    pub fn frame(&self) -> Option<&StackFrame> {
        match self {
            Self::Locals(frame) | Self::Varargs(frame) => Some(frame),
            Self::Entries { frame, .. } => frame.as_ref(),
            _ => None,
        }
    }

    /// The rows at these positions, each with its name.
    pub fn children(&self, cx: &mut Cx, range: Range<usize>) -> Result<Vec<(String, Child)>> {
        let mut rows = Vec::new();
        match self {
            Self::Locals(frame) => {
                for (index, Variable { mut name, value, .. }) in
                    frame.locals(cx)?.into_iter().enumerate().rev()
                {
                    while !name.starts_with('(') && rows.iter().any(|(other, _)| *other == name) {
                        name += " (hidden)";
                    }
                    rows.push((
                        name,
                        Child::Variable(value, Some(Place::Local(frame.clone(), index))),
                    ));
                }
                rows.retain(|(name, _)| !name.starts_with('('));
                rows.reverse();
            }
            Self::Varargs(frame) => {
                for (index, value) in frame.varargs(cx)?.into_iter().enumerate() {
                    let place = Some(Place::Vararg(frame.clone(), index));
                    rows.push((format!("[{}]", index + 1), Child::Variable(value, place)));
                }
            }
            Self::Upvalues(function) => {
                for (index, variable) in function.upvalues(cx)?.into_iter().enumerate() {
                    let place = Some(Place::Upvalue(function.clone(), index));
                    rows.push((variable.name, Child::Variable(variable.value, place)));
                }
            }
            Self::Frames(coroutine) => {
                for (index, frame) in coroutine.frames(cx)?.into_iter().enumerate().take(range.end)
                {
                    let place = frame.function().source(cx)?.zip(frame.line(cx)?);
                    let place = place.map(|(source, line)| format!("{}:{line}", source.chunk));
                    let name = format!("#{} {}", index + 1, stack::name_of(cx, &frame)?);
                    rows.push((name, Child::Group(place.unwrap_or_default(), Self::Locals(frame))));
                }
            }
            Self::Entries { table, from, .. } => {
                return entries(
                    cx,
                    table,
                    from.saturating_add(range.start)..from.saturating_add(range.end),
                );
            }
        }
        Ok(rows.into_iter().take(range.end).skip(range.start).collect())
    }
}

/// The entries of `table` that are not among the `length` items of its list.
pub fn other_entries<'a>(
    cx: &'a mut Cx,
    table: &Table,
    length: usize,
) -> impl Iterator<Item = Result<(Value, Value)>> + use<'a> {
    let items = 1..=length as i64;
    table
        .pairs(cx)
        .filter(move |it| !matches!(it, Ok((Value::Integer(key), _)) if items.contains(key)))
}

/// The rows at these positions among a table's items, its other entries and its metatable.
fn entries(cx: &mut Cx, table: &Table, range: Range<usize>) -> Result<Vec<(String, Child)>> {
    let (length, mut rows) = (table.raw_len(cx)?, Vec::new());
    let row = |position, key: Value, value| {
        (
            values::name_of_key(&key, position),
            Child::Variable(value, Some(Place::Entry(table.clone(), key))),
        )
    };
    for position in range.start..range.end.min(length) {
        let key = position as i64 + 1;
        rows.push(row(position, key.into(), table.raw_get(cx, key)?));
    }
    let mut end = length;
    for entry in other_entries(cx, table, length).take(range.end.saturating_sub(length)) {
        let (key, value) = entry?;
        rows.extend(range.contains(&end).then(|| row(end, key, value)));
        end += 1;
    }
    if let Some(metatable) = table.metatable(cx)?.filter(|_| range.contains(&end)) {
        rows.push(("(metatable)".into(), Child::Variable(metatable.into(), None)));
    }
    Ok(rows)
}
