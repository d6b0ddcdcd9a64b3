//! `table.unpack(list [, i [, j]])`: the items from `i` to `j`.

use ciranda_vm::{Call, Decision, Error, Event, SavedState, Value, Vm};

use super::Positions;
use crate::job::{Answer, Job, JobResult, ListReader, charge_or_pause, integer_length, up_to};
use crate::support::VALUES_PER_FUEL;

/// The most items that are copied between two looks at the fuel.
const MAX_BLOCK: usize = 1 << 12;

pub(super) struct Unpack {
    left: Positions,
    /// The slot of the first result.
    results: usize,
}

impl Job for Unpack {
    const FIELDS: &[&str] = &["first_result_slot", "next", "last", "is_done"];

    #[inline]
    fn start(call: &mut Call, answer: &mut Answer) -> JobResult<Self> {
        // An answer may lie where the missing arguments would be, so it is taken first.
        let answered = answer.take(call);
        let (list, first) = (call.arg(1), call.opt_int(2, 1)?);
        let last = match answered {
            Some(length) => integer_length(call, length)?,
            None if call.arg(3).is_nil() => answer.length(call, list)?,
            None => call.arg_int(3)?,
        };
        if first <= last {
            let count = i32::try_from(last.abs_diff(first)).map(|span| span as usize + 1);
            let count = count.ok().filter(|&count| call.can_reserve(count));
            call.reserve(count.ok_or_else(|| Error::message("too many results to unpack"))?)?;
        }
        Ok(Self { left: Positions::new(first, last), results: call.top() + 1 })
    }

    #[inline(always)]
    fn run(&mut self, call: &mut Call, answer: &mut Answer) -> JobResult<Decision> {
        let list = call.arg(1);
        while !self.left.is_done {
            let item = answer.get(call, list, self.left.next)?;
            call.push(item)?;
            self.left.skip(1);
            if let Some(table) = list.as_table()
                && let block @ [_, ..] = self.left.block_in(&table, MAX_BLOCK)
            {
                let plain = match call.metamethod(list, Event::Index) {
                    Some(_) => block.iter().take_while(|item| !item.is_nil()).count(),
                    None => block.len(),
                };
                call.push_each(block[..plain].iter().copied())?;
                call.charge(plain / VALUES_PER_FUEL);
                self.left.skip(plain);
            }
            charge_or_pause(call, 1)?;
        }
        Ok(call.ret_from(self.results)?)
    }

    fn save(&self) -> SavedState {
        let numbers = [&[self.results as i64][..], &self.left.save()].concat();
        SavedState { numbers, bytes: Vec::new() }
    }

    fn restore(saved: &SavedState, slots: &[Value]) -> Option<Self> {
        let left = Positions::restore(saved.numbers.last_chunk()?)?;
        Some(Self { left, results: up_to(slots.len() + 1, *saved.numbers.first()?)? })
    }
}

impl ListReader for Unpack {
    #[inline(always)]
    fn take_item(&mut self, vm: &mut Vm, item: Value) -> bool {
        let is_taken = !self.left.is_done && vm.try_push_all(&[item]);
        self.left.skip(is_taken.into());
        is_taken
    }

    #[inline(always)]
    fn next_position(&self) -> Option<i64> {
        self.left.peek()
    }
}
