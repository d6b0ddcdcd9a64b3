//! The `table` library. Every function honours `__index`, `__newindex` and `__len`.

mod concat;
mod order;
mod primitives;
mod shift;
mod sort;
mod unpack;

use ciranda_vm::{Builtin, Call, Decision, Event, Native, Result, Table, Value, Vm};

use crate::job;
use crate::support::VALUES_PER_FUEL;

const READ: &[Event] = &[Event::Index];
const WRITE: &[Event] = &[Event::NewIndex];
const READ_LIST: &[Event] = &[Event::Index, Event::Len];
const CHANGE_LIST: &[Event] = &[Event::Index, Event::NewIndex, Event::Len];

static FUNCTIONS: &[&Native] = &[
    &job::native::<concat::Concat>("concat").on_result(job::on_item::<concat::Concat>),
    &job::native_with::<shift::Insert>("insert", shift::insert).builtin(Builtin::TableInsert),
    &job::native::<shift::Move>("move").on_result(job::on_item::<shift::Move>),
    &Native::new("pack", pack),
    &job::native_with::<shift::Remove>("remove", shift::remove).builtin(Builtin::TableRemove),
    &job::native_with::<sort::Sort>("sort", sort::sort).on_result(sort::on_comparison),
    &job::native::<unpack::Unpack>("unpack")
        .on_result(job::on_item::<unpack::Unpack>)
        .builtin(Builtin::TableUnpack),
];

pub(crate) fn open(vm: &mut Vm) -> Result<Table> {
    crate::named_library(vm, "table", FUNCTIONS)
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
fn pack(call: &mut Call) -> Result<Decision> {
    let count = call.top();
    let list = call.table(count, 1)?;
    call.set_list_from(list, 0, 1)?;
    call.raw_set_field(list, "n", count as i64)?;
    call.charge(count / VALUES_PER_FUEL);
    call.ret1(list)
}

/// The positions that a job has yet to visit, which can be any range of integers.
struct Positions {
    next: i64,
    last: i64,
    is_done: bool,
}

impl Positions {
    #[inline]
    fn new(first: i64, last: i64) -> Self {
        Self { next: first, last, is_done: first > last }
    }

    #[inline]
    fn peek(&self) -> Option<i64> {
        (!self.is_done).then_some(self.next)
    }

    /// Moves past `count` positions, of which there must be that many.
    #[inline]
    fn skip(&mut self, count: usize) {
        self.is_done |= count as u64 > self.last.abs_diff(self.next);
        self.next = self.next.wrapping_add(count as i64);
    }

    /// The items at the next positions, as far as `most` of them lie in the array part of `table`.
    #[inline]
    fn block_in<'a>(&self, table: &'a Table, most: usize) -> &'a [Value] {
        let start = usize::try_from(self.next.wrapping_sub(1)).ok().filter(|_| !self.is_done);
        let items = start.and_then(|start| table.items().get(start..)).unwrap_or_default();
        let wanted = self.last.abs_diff(self.next).min(most as u64 - 1) as usize + 1;
        &items[..items.len().min(wanted)]
    }

    fn save(&self) -> [i64; 3] {
        [self.next, self.last, self.is_done.into()]
    }

    fn restore(&[next, last, is_done]: &[i64; 3]) -> Option<Self> {
        let is_done = job::flag(is_done)?;
        (is_done || next <= last).then_some(Self { next, last, is_done })
    }
}
