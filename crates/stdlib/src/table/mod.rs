//! The `table` library. Every function honours `__index`, `__newindex` and `__len`.

mod order;
mod shift;
mod sort;

use ciranda_vm::limits::BYTES_PER_FUEL;
use ciranda_vm::{Builtin, Call, Error, Event, Native, Result, Step, Str, Table, Value, Vm};

use crate::buffer::Buffer;
use crate::job::{Answer, Flow, Job, drive, tick};

/// The items that one unit of fuel pays to copy from array to array.
const ITEMS_PER_FUEL: usize = BYTES_PER_FUEL / size_of::<Value>();

/// About the most items that are joined between two looks at the fuel.
const CONCAT_BLOCK: i64 = 256;

const READ: &[Event] = &[Event::Index];
const WRITE: &[Event] = &[Event::NewIndex];
const READ_LIST: &[Event] = &[Event::Index, Event::Len];
const CHANGE_LIST: &[Event] = &[Event::Index, Event::NewIndex, Event::Len];

static FUNCTIONS: &[&Native] = &[
    &Native::new("concat", drive::<Concat>),
    &Native::new("insert", shift::insert).builtin(Builtin::TableInsert),
    &Native::new("move", drive::<shift::Move>),
    &Native::new("pack", pack),
    &Native::new("remove", shift::remove).builtin(Builtin::TableRemove),
    &Native::new("sort", sort::sort),
    &Native::new("unpack", drive::<Unpack>).builtin(Builtin::TableUnpack),
];

pub(crate) fn open(vm: &mut Vm) -> Result<Table> {
    crate::library(vm, FUNCTIONS)
}

/// Argument `n`, which must be a table, or something else with a metamethod for each of `uses`.
#[inline]
fn arg_list(call: &mut Call, n: usize, uses: &[Event]) -> Result<Value> {
    let list = call.arg(n);
    if list.as_table().is_none() && uses.iter().any(|&event| call.metamethod(list, event).is_none())
    {
        return Err(call.type_error(n, "table"));
    }
    Ok(list)
}

/// `table.pack(...)`: a list of the arguments, with their number in `n`.
fn pack(call: &mut Call) -> Result<Step> {
    let count = call.top();
    let list = call.table(count, 1)?;
    for n in 1..=count {
        let value = call.arg(n);
        call.raw_set_int(list, n as i64, value)?;
    }
    call.raw_set_field(list, "n", count as i64)?;
    call.charge(count);
    call.ret1(list)
}

/// `table.concat(list [, sep [, i [, j]]])`: the items from `i` to `j`, with `sep` between them.
struct Concat {
    out: Buffer,
    first: i64,
    left: std::ops::RangeInclusive<i64>,
}

impl Job for Concat {
    #[inline]
    fn start(call: &mut Call, answer: &mut Answer) -> Flow<Self> {
        let list = arg_list(call, 1, READ_LIST)?;
        let length = answer.length(call, list)?;
        call.opt_str(2)?;
        let (first, last) = (call.opt_int(3, 1)?, call.opt_int(4, length)?);
        Ok(Self { out: Buffer::new(call), first, left: first..=last })
    }

    fn run(&mut self, call: &mut Call, answer: &mut Answer) -> Flow<Step> {
        // An answer may lie where the separator would be, so it is taken first.
        let mut answered = answer.take(call);
        let (list, separator) = (call.arg(1), call.opt_str(2)?);
        let separator = separator.as_ref().map_or(&[][..], Str::as_bytes);
        while !self.left.is_empty() {
            let position = *self.left.start();
            let item = answered.take().map_or_else(|| answer.get(call, list, position), Ok)?;
            let written = self.out.len();
            let before = if position == self.first { &[] } else { separator };
            if !self.out.append_value(call, before, item)? {
                let kind = item.type_name();
                let message =
                    format!("invalid value ({kind}) at index {position} in table for 'concat'");
                return Err(Error::message(message).into());
            }
            self.left.next();
            let strings = self.append_following_strings(list, separator);
            tick(call, 1 + strings + (self.out.len() - written) / BYTES_PER_FUEL)?;
        }
        let result = self.out.finish(call)?;
        Ok(call.ret1(result)?)
    }

    fn declare_memory(&mut self) -> usize {
        self.out.declare_memory()
    }
}

impl Concat {
    /// Takes the next strings straight from the array part, and says how many.
    #[inline]
    fn append_following_strings(&mut self, list: Value, separator: &[u8]) -> usize {
        let (next, last) = (*self.left.start(), *self.left.end());
        let Some(table) = list.as_table().filter(|_| next > 0 && !self.left.is_empty()) else {
            return 0;
        };
        let end = last.min(table.items().len() as i64).min(next.saturating_add(CONCAT_BLOCK));
        if next > end {
            return 0;
        }
        let count =
            self.out.append_strings(separator, &table.items()[next as usize - 1..end as usize]);
        self.left = next + count as i64..=last;
        count
    }
}

/// `table.unpack(list [, i [, j]])`: the items from `i` to `j`.
struct Unpack {
    left: std::ops::RangeInclusive<i64>,
    results: usize,
}

impl Job for Unpack {
    #[inline]
    fn start(call: &mut Call, answer: &mut Answer) -> Flow<Self> {
        // An answer may lie where the missing arguments would be, so it is taken first.
        let answered = answer.take(call);
        let (list, first) = (call.arg(1), call.opt_int(2, 1)?);
        let last = match answered {
            Some(length) => crate::job::integer_length(call, length)?,
            None if call.arg(3).is_nil() => answer.length(call, list)?,
            None => call.arg_int(3)?,
        };
        if first <= last {
            let count = i32::try_from(last.abs_diff(first)).map(|span| span as usize + 1);
            let count = count.ok().filter(|&count| call.can_reserve(count));
            call.reserve(count.ok_or_else(|| Error::message("too many results to unpack"))?)?;
        }
        Ok(Self { left: first..=last, results: call.top() + 1 })
    }

    fn run(&mut self, call: &mut Call, answer: &mut Answer) -> Flow<Step> {
        let list = call.arg(1);
        while !self.left.is_empty() {
            let item = answer.get(call, list, *self.left.start())?;
            call.push(item)?;
            self.left.next();
            tick(call, 1)?;
        }
        Ok(call.ret_from(self.results)?)
    }
}
