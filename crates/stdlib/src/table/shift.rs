//! `table.insert`, `table.remove` and `table.move`, which all copy a stretch of items.

use ciranda_vm::{Call, Decision, Error, Event, Result, SavedState, Table, Value, Vm};

use super::{CHANGE_LIST, READ, WRITE, arg_list};
use crate::job::{Answer, Job, JobResult, ListReader, charge_or_pause, drive, flag, up_to};
use crate::support::VALUES_PER_FUEL;

/// The most items moved within an array between two looks at the fuel.
const MAX_BLOCK: u64 = 1 << 14;
/// The same for a copy to another table, where each item is a store that may have to hash.
const MAX_COPIED_BLOCK: u64 = 1 << 10;

/// The same for a table with metamethods, which is first searched for the holes that call them.
const MAX_SEARCHED_BLOCK: u64 = 64;

const OUT_OF_BOUNDS: &str = "position out of bounds";

/// A copy, item by item, from its lowest position up or from its highest down.
struct Shift {
    /// The positions that are read and written next.
    from: i64,
    to: i64,
    left: u64,
    downward: bool,
    /// Whether the item at `from` has been read, and its write requested.
    writing: bool,
}

impl Shift {
    fn upward(from: i64, to: i64, count: u64) -> Self {
        Self { from, to, left: count, downward: false, writing: false }
    }

    fn downward(from: i64, to: i64, count: u64) -> Self {
        Self { downward: true, ..Self::upward(from, to, count) }
    }

    /// The state of a job that has this copy and then `more` numbers.
    fn save_with(&self, more: &[i64]) -> SavedState {
        let own = [
            self.from,
            self.to,
            self.left.cast_signed(),
            self.downward.into(),
            self.writing.into(),
        ];
        SavedState { numbers: [&own, more].concat(), bytes: Vec::new() }
    }

    /// The copy in a job's state, and the numbers after it.
    fn restore(saved: &SavedState) -> Option<(Self, &[i64])> {
        let (&[from, to, left, downward, writing], more) = saved.numbers.split_first_chunk()?;
        let (downward, writing) = (flag(downward)?, flag(writing)?);
        Some((Self { from, to, left: left.cast_unsigned(), downward, writing }, more))
    }

    #[inline(always)]
    fn run(
        &mut self,
        call: &mut Call,
        answer: &mut Answer,
        source: Value,
        target: Value,
    ) -> JobResult<()> {
        while self.left > 0 {
            let block = match (source.as_table(), target.as_table()) {
                (Some(source), _) if source.items().is_empty() || answer.is_waiting() => None,
                (Some(source), Some(target)) if source == target => self.move_block(call, source),
                (Some(source), Some(target)) => self.copy_block(call, source, target),
                _ => None,
            };
            if block.is_none() {
                let item =
                    if self.writing { Value::NIL } else { answer.get(call, source, self.from)? };
                self.writing = true;
                answer.set(call, target, self.to, item)?;
                self.writing = false;
            }
            let count = block.unwrap_or(1);
            self.skip(count);
            charge_or_pause(call, 1 + count / VALUES_PER_FUEL)?;
        }
        Ok(())
    }

    /// Records that `count` items have been copied.
    #[inline(always)]
    fn skip(&mut self, count: usize) {
        let distance = if self.downward { -(count as i64) } else { count as i64 };
        (self.from, self.to) = (self.from.wrapping_add(distance), self.to.wrapping_add(distance));
        self.left -= count as u64;
    }

    /// Moves many items at once if they stay inside an array, and says how many.
    #[inline(never)]
    fn move_block(&self, call: &mut Call, table: Table) -> Option<usize> {
        let has = |event| call.metamethod(table.into(), event).is_some();
        let has_handler = has(Event::Index) || has(Event::NewIndex);
        let count =
            self.left.min(if has_handler { MAX_SEARCHED_BLOCK } else { MAX_BLOCK }) as usize;
        let lowest = |position: i64| {
            let offset = usize::try_from(position).ok()?.checked_sub(if self.downward {
                count
            } else {
                1
            })?;
            (offset.checked_add(count)? <= table.items().len()).then_some(offset)
        };
        let (from, to) = (lowest(self.from)?, lowest(self.to)?);
        let has_hole = |start: usize| table.items()[start..][..count].iter().any(|it| it.is_nil());
        if has_handler && (has_hole(from) || has_hole(to)) {
            return None;
        }
        call.commit();
        call.items_mut(table).copy_within(from..from + count, to);
        Some(count)
    }

    /// Copies many items from an array to another table, and says how many.
    #[inline(never)]
    fn copy_block(&self, call: &mut Call, source: Table, target: Table) -> Option<usize> {
        if call.metamethod(target.into(), Event::NewIndex).is_some() || self.downward {
            return None;
        }
        let takes_holes = call.metamethod(source.into(), Event::Index).is_none();
        let items = source.items().get(usize::try_from(self.from).ok()?.checked_sub(1)?..)?;
        call.commit();
        let block = items.iter().take(self.left.min(MAX_COPIED_BLOCK) as usize).enumerate();
        // An item that finds no memory is left to be copied by itself.
        let copied = block.take_while(|&(offset, &item)| {
            (takes_holes || !item.is_nil())
                && call.raw_set_int(target, self.to.wrapping_add(offset as i64), item).is_ok()
        });
        Some(copied.count()).filter(|&count| count > 0)
    }
}

/// In a fresh call: argument 1 and its length, if it is an array that can be shifted in one go.
#[inline]
fn short_array(call: &mut Call) -> Option<(Table, usize)> {
    let table =
        call.arg(1).as_table().filter(|table| call.step() == 0 && table.metatable().is_none())?;
    let length = (table.items().len() as u64 <= MAX_BLOCK).then(|| call.raw_len(table))?;
    (1..=table.items().len() as i64).contains(&length).then_some((table, length as usize))
}

/// The offset of the position in argument 2, if that is an integer from 1 to `last`.
#[inline]
fn arg_offset(call: &Call, last: usize) -> Option<usize> {
    usize::try_from(call.arg(2).as_int()?.wrapping_sub(1)).ok().filter(|&offset| offset < last)
}

/// `table.insert(list, [pos,] value)`: puts `value` at `pos`, or at the end.
pub(super) fn insert(call: &mut Call) -> Result<Decision> {
    if call.top() == 3
        && let Some((table, length)) = short_array(call)
        && let Some(offset) = arg_offset(call, length + 1)
        && let value = call.arg(3)
        && !value.is_nil()
    {
        // Appending first lets the table grow, and shows the value to the collector.
        call.raw_set_int(table, length as i64 + 1, value)?;
        if let Some(items) = call.items_mut(table).get_mut(offset..=length) {
            items.copy_within(..length - offset, 1);
            items[0] = value;
            call.charge((length - offset) / VALUES_PER_FUEL);
            return call.ret([]);
        }
        // The new item went outside the array part.
        call.raw_set_int(table, length as i64 + 1, Value::NIL)?;
    }
    drive::<Insert>(call)
}

pub(super) struct Insert {
    shift: Shift,
    position: i64,
    value_slot: usize,
}

impl Job for Insert {
    const FIELDS: &[&str] =
        &["from", "to", "count", "is_downward", "is_writing", "position", "value_slot"];

    #[inline]
    fn start(call: &mut Call, answer: &mut Answer) -> JobResult<Self> {
        let list = arg_list(call, 1, CHANGE_LIST)?;
        let length = answer.length(call, list)?;
        let end = length.wrapping_add(1);
        let position = match call.top() {
            2 => end,
            3 => match call.arg_int(2)? {
                position if (position as u64).wrapping_sub(1) < end as u64 => position,
                _ => return Err(call.arg_error(2, OUT_OF_BOUNDS).into()),
            },
            _ => return Err(Error::message("wrong number of arguments to 'insert'").into()),
        };
        let count = if position < end { end.abs_diff(position) } else { 0 };
        Ok(Self { shift: Shift::downward(length, end, count), position, value_slot: call.top() })
    }

    #[inline(always)]
    fn run(&mut self, call: &mut Call, answer: &mut Answer) -> JobResult<Decision> {
        let (list, value) = (call.arg(1), call.arg(self.value_slot));
        self.shift.run(call, answer, list, list)?;
        answer.set(call, list, self.position, value)?;
        Ok(call.ret([])?)
    }

    fn save(&self) -> SavedState {
        self.shift.save_with(&[self.position, self.value_slot as i64])
    }

    fn restore(saved: &SavedState, slots: &[Value]) -> Option<Self> {
        let (shift, &[position, value_slot]) = Shift::restore(saved)? else { return None };
        Some(Self { shift, position, value_slot: up_to(slots.len(), value_slot)? })
    }
}

/// `table.remove(list [, pos])`: takes out and returns the item at `pos`, or the last.
pub(super) fn remove(call: &mut Call) -> Result<Decision> {
    if let Some((table, length)) = short_array(call)
        && let Some(offset) =
            if call.top() == 1 { Some(length - 1) } else { arg_offset(call, length) }
    {
        let items = &mut call.items_mut(table)[offset..length];
        let item = items[0];
        items.copy_within(1.., 0);
        items[items.len() - 1] = Value::NIL;
        call.charge((length - offset) / VALUES_PER_FUEL);
        return call.ret1(item);
    }
    drive::<Remove>(call)
}

pub(super) struct Remove {
    shift: Shift,
    /// Where the item is kept, once it has been read.
    item_slot: Option<usize>,
}

impl Job for Remove {
    const FIELDS: &[&str] = &["from", "to", "count", "is_downward", "is_writing", "item_slot_or_0"];

    #[inline]
    fn start(call: &mut Call, answer: &mut Answer) -> JobResult<Self> {
        let list = arg_list(call, 1, CHANGE_LIST)?;
        let length = answer.length(call, list)?;
        let position = call.opt_int(2, length)?;
        if position != length && (position as u64).wrapping_sub(1) > length as u64 {
            return Err(call.arg_error(2, OUT_OF_BOUNDS).into());
        }
        let count = if position < length { length.abs_diff(position) } else { 0 };
        Ok(Self {
            shift: Shift::upward(position.wrapping_add(1), position, count),
            item_slot: None,
        })
    }

    #[inline(always)]
    fn run(&mut self, call: &mut Call, answer: &mut Answer) -> JobResult<Decision> {
        let list = call.arg(1);
        if self.item_slot.is_none() {
            let item = answer.get(call, list, self.shift.to)?;
            call.push(item)?;
        }
        let item_slot = *self.item_slot.get_or_insert(call.top());
        self.shift.run(call, answer, list, list)?;
        answer.set(call, list, self.shift.to, Value::NIL)?;
        Ok(call.ret_from(item_slot)?)
    }

    fn save(&self) -> SavedState {
        self.shift.save_with(&[self.item_slot.unwrap_or(0) as i64])
    }

    fn restore(saved: &SavedState, slots: &[Value]) -> Option<Self> {
        let (shift, &[item_slot]) = Shift::restore(saved)? else { return None };
        let item_slot = Some(up_to(slots.len(), item_slot)?).filter(|&slot| slot > 0);
        Some(Self { shift, item_slot })
    }
}

/// `table.move(a1, f, e, t [, a2])`: copies `a1[f..e]` to `a2[t..]`, and returns `a2`.
pub(super) struct Move {
    shift: Shift,
    target_slot: usize,
}

impl Job for Move {
    const FIELDS: &[&str] = &["from", "to", "count", "is_downward", "is_writing", "target_slot"];

    #[inline]
    fn start(call: &mut Call, answer: &mut Answer) -> JobResult<Self> {
        let (first, last, to) = (call.arg_int(2)?, call.arg_int(3)?, call.arg_int(4)?);
        let target_slot = if call.arg(5).is_nil() { 1 } else { 5 };
        let (source, target) = (arg_list(call, 1, READ)?, arg_list(call, target_slot, WRITE)?);
        if first > last {
            return Ok(Self { shift: Shift::upward(first, to, 0), target_slot });
        }
        let span = last.checked_sub(first).filter(|&span| span < i64::MAX);
        let span = span.ok_or_else(|| call.arg_error(3, "too many elements to move"))?;
        let end =
            to.checked_add(span).ok_or_else(|| call.arg_error(4, "destination wrap around"))?;
        let count = span as u64 + 1;
        let shift = if first < to && to <= last && answer.equals(call, source, target)? {
            Shift::downward(last, end, count)
        } else {
            Shift::upward(first, to, count)
        };
        Ok(Self { shift, target_slot })
    }

    #[inline(always)]
    fn run(&mut self, call: &mut Call, answer: &mut Answer) -> JobResult<Decision> {
        let (source, target) = (call.arg(1), call.arg(self.target_slot));
        self.shift.run(call, answer, source, target)?;
        Ok(call.ret1(target)?)
    }

    fn save(&self) -> SavedState {
        self.shift.save_with(&[self.target_slot as i64])
    }

    fn restore(saved: &SavedState, slots: &[Value]) -> Option<Self> {
        let (shift, &[target_slot]) = Shift::restore(saved)? else { return None };
        Some(Self { shift, target_slot: up_to(slots.len(), target_slot)? })
    }
}

impl ListReader for Move {
    #[inline(always)]
    fn take_item(&mut self, vm: &mut Vm, item: Value) -> bool {
        let target = vm.slot(self.target_slot).as_table().filter(|it| it.metatable().is_none());
        let is_taken = self.next_position().is_some()
            && target.is_some_and(|target| vm.raw_set_int(target, self.shift.to, item).is_ok());
        self.shift.skip(is_taken.into());
        is_taken
    }

    #[inline(always)]
    fn next_position(&self) -> Option<i64> {
        (self.shift.left > 0 && !self.shift.writing).then_some(self.shift.from)
    }
}
