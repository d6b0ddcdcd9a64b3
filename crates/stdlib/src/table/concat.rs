//! `table.concat(list [, sep [, i [, j]]])`: the items from `i` to `j`, with `sep` between them.

use ciranda_vm::limits::BYTES_PER_FUEL;
use ciranda_vm::{Call, Decision, Error, SavedState, Str, Value, Vm};

use super::{Positions, READ_LIST, arg_list};
use crate::buffer::Buffer;
use crate::job::{Answer, Job, JobResult, ListReader, charge_or_pause};

/// About the most items that are joined between two looks at the fuel.
const MAX_BLOCK: usize = 256;

pub(super) struct Concat {
    out: Buffer,
    first: i64,
    left: Positions,
}

impl Job for Concat {
    const FIELDS: &[&str] = &["first", "next", "last", "is_done"];
    const HOLDS_MEMORY: bool = true;

    #[inline]
    fn start(call: &mut Call, answer: &mut Answer) -> JobResult<Self> {
        let list = arg_list(call, 1, READ_LIST)?;
        let length = answer.length(call, list)?;
        call.opt_str(2)?;
        let (first, last) = (call.opt_int(3, 1)?, call.opt_int(4, length)?);
        Ok(Self { out: Buffer::new(call), first, left: Positions::new(first, last) })
    }

    #[inline(always)]
    fn run(&mut self, call: &mut Call, answer: &mut Answer) -> JobResult<Decision> {
        // An answer may lie where the separator would be, so it is taken first.
        let mut answered = answer.take(call);
        let (list, separator) = (call.arg(1), call.opt_str(2)?);
        let separator = separator.as_ref().map_or(&[][..], Str::as_bytes);
        while !self.left.is_done {
            let position = self.left.next;
            let item = match answered.take() {
                Some(item) => item,
                None => answer.get(call, list, position)?,
            };
            let written = self.out.len();
            let before = if position == self.first { &[] } else { separator };
            if !self.out.append_value(call, before, item)? {
                return Err(invalid_item(item, position).into());
            }
            self.left.skip(1);
            let strings = list.as_table().map_or(0, |table| {
                self.out.append_strings(separator, self.left.block_in(&table, MAX_BLOCK))
            });
            self.left.skip(strings);
            charge_or_pause(call, 1 + strings + (self.out.len() - written) / BYTES_PER_FUEL)?;
        }
        let result = self.out.finish(call)?;
        Ok(call.ret1(result)?)
    }

    #[inline]
    fn declare_memory(&mut self, vm: &mut Vm) -> usize {
        self.out.declare_memory(vm)
    }

    fn save(&self) -> SavedState {
        let numbers = [&[self.first][..], &self.left.save()].concat();
        SavedState { numbers, bytes: self.out.as_bytes().into() }
    }

    fn restore(saved: &SavedState, _: &[Value]) -> Option<Self> {
        let left = Positions::restore(saved.numbers.last_chunk()?)?;
        Some(Self { out: Buffer::restored(&saved.bytes), first: *saved.numbers.first()?, left })
    }
}

impl ListReader for Concat {
    #[inline(always)]
    fn take_item(&mut self, vm: &mut Vm, item: Value) -> bool {
        let (separator, written) = (vm.slot(2), self.out.len());
        let text = separator.as_str();
        let before = match &text {
            _ if self.left.is_done => return false,
            _ if self.left.next == self.first || separator.is_nil() => &[],
            Some(text) => text.as_bytes(),
            None => return false,
        };
        let count = self.out.append_strings(before, &[item]);
        self.left.skip(count);
        vm.charge((self.out.len() - written) / BYTES_PER_FUEL);
        count == 1
    }

    #[inline(always)]
    fn next_position(&self) -> Option<i64> {
        self.left.peek()
    }
}

#[cold]
fn invalid_item(item: Value, position: i64) -> Error {
    let kind = item.type_name();
    Error::message(format!("invalid value ({kind}) at index {position} in table for 'concat'"))
}
