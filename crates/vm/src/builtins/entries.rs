//! The function that a constant of packed entries stands for. It stores them in its argument, in the
//! order in which the instructions of a constructor would.
//!
//! It has no effect that running it again would not overwrite, so the machine may retry it when
//! memory runs out.

use std::sync::Arc;

use ciranda_bytecode::entries::{
    ITEMS_PER_FLUSH, MAX_PACKED_DEPTH, MalformedEntries, PackedEntries, Piece,
};

use crate::heap::Heap;
use crate::object::NativeClosure;
use crate::table::KeyOrigin;
use crate::{Call, Decision, Error, Native, Result, Str, Table, Userdata, Value};

/// The packed bytes that one unit of fuel pays to store.
const PACKED_BYTES_PER_FUEL: usize = 4;

static STORE_ENTRIES: Native = Native::new("constructor", store_entries).hidden();

/// The value of a constant of packed entries.
pub(crate) fn function_for_entries(heap: &mut Heap, entries: &Arc<PackedEntries>) -> Result<Value> {
    let holder = Userdata::new(heap, 0, || Arc::clone(entries))?;
    Ok(NativeClosure::new(heap, &STORE_ENTRIES, &[holder.into()])?.into())
}

impl From<MalformedEntries> for Error {
    #[cold]
    fn from(_: MalformedEntries) -> Error {
        Error::message("malformed entries in a table constructor")
    }
}

fn store_entries(call: &mut Call) -> Result<Decision> {
    let (table, holder) = (call.arg_table(1)?, call.upvalue(0).as_userdata());
    let entries =
        holder.as_ref().and_then(Userdata::get::<Arc<PackedEntries>>).ok_or(MalformedEntries)?;
    call.charge(entries.bytes.len() / PACKED_BYTES_PER_FUEL);
    let mut reader = Reader { call, bytes: &entries.bytes, names: Vec::new() };
    reader.fill(table, entries.offset as usize, MAX_PACKED_DEPTH)?;
    call.ret([])
}

/// A run that is being stored. Nothing here is a safe point, so its values need no roots.
struct Reader<'a> {
    call: &'a mut Call,
    bytes: &'a [u8],
    names: Vec<Str>,
}

impl Reader<'_> {
    /// Stores the entries up to the next `End` in `table`, which has `stored` list items already.
    fn fill(&mut self, table: Table, mut stored: usize, depth: u32) -> Result<()> {
        let (below, mut waiting) = (self.call.top(), 0);
        loop {
            let piece = Piece::read(&mut self.bytes)?;
            match piece {
                Piece::End => {}
                Piece::NewName(_) | Piece::Name(_) => {
                    let (name, value) = (self.name(piece)?, self.next_value(depth)?);
                    match name.is_short() {
                        true => {
                            table.set_field(&mut self.call.heap, name, value, KeyOrigin::Literal)?
                        }
                        false => self.call.raw_set(table, name.into(), value)?,
                    }
                    continue;
                }
                Piece::Key => {
                    let (key, value) = (self.next_value(depth)?, self.next_value(depth)?);
                    self.call.raw_set(table, key, value)?;
                    continue;
                }
                _ => {
                    let item = self.value(piece, depth)?;
                    self.call.push(item)?;
                    waiting += 1;
                    if !(stored + waiting).is_multiple_of(ITEMS_PER_FLUSH.into()) {
                        continue;
                    }
                }
            }
            self.call.set_list_from(table, stored, below + 1)?;
            self.call.truncate(below);
            (stored, waiting) = (stored + waiting, 0);
            if matches!(piece, Piece::End) {
                return Ok(());
            }
        }
    }

    #[inline(always)]
    fn name(&mut self, piece: Piece) -> Result<Str> {
        match piece {
            Piece::NewName(text) => self.call.string(text).inspect(|&name| self.names.push(name)),
            Piece::Name(number) => Ok(*self.names.get(number as usize).ok_or(MalformedEntries)?),
            _ => Err(MalformedEntries.into()),
        }
    }

    fn next_value(&mut self, depth: u32) -> Result<Value> {
        let piece = Piece::read(&mut self.bytes)?;
        self.value(piece, depth)
    }

    #[inline(always)]
    fn value(&mut self, piece: Piece, depth: u32) -> Result<Value> {
        Ok(match piece {
            Piece::Nil => Value::NIL,
            Piece::Bool(value) => value.into(),
            Piece::Int(value) => value.into(),
            Piece::Float(value) => value.into(),
            Piece::Str(text) => self.call.string(text)?.into(),
            Piece::Table { items, fields } if depth > 0 => {
                // Each item takes a byte, which bounds what a forged count can reserve.
                let table = self.call.table(self.bytes.len().min(items.into()), fields.into())?;
                self.fill(table, 0, depth - 1)?;
                table.into()
            }
            _ => return Err(MalformedEntries.into()),
        })
    }
}
