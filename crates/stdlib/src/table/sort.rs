//! `table.sort(list [, comp])`: carries out the comparisons and swaps that [`Sorter`] asks for.
//!
//! Items in a table's array part are reached directly. Any other is read and written as Lua code
//! would do it, one operation at a time, while the values in hand wait on the stack.

use std::cell::RefCell;
use std::ops::Range;

use ciranda_vm::{Call, Error, Kind, Result, Step, Table, Value, Vm};

use super::order::{Hand, Items, MAX_LENGTH, MAX_SWAPS, Need, Operand, Sorter};
use super::{CHANGE_LIST, arg_list};
use crate::job::{self, Answer, Flow, Job, Stop, drive, tick};

const LIST: usize = 1;
const COMPARATOR: usize = 2;

/// The slots after the arguments hold the item in each [`Hand`].
const HANDS: usize = 3;

/// The most items that are sorted in one go, which cannot be preempted.
const MAX_DIRECT_ITEMS: usize = 1 << 14;

/// The longest string for which a comparison counts as one unit of work.
const MAX_DIRECT_STRING: usize = 256;

pub(super) fn sort(call: &mut Call) -> Result<Step> {
    // Nearly every step is the comparator's answer about two items of an array.
    if call.step() == job::AFTER_REQUEST
        && let Some(state) = call.state()
        && let Some(sort) = state.get::<RefCell<Sort>>()
        && let sort = &mut *sort.borrow_mut()
        && sort.stage == Stage::Comparing
        && let Some(table) = call.arg(LIST).as_table()
        && !call.arg(COMPARATOR).is_nil()
    {
        let less = call.take_result().is_truthy();
        sort.advance(call, Some(table), less, false);
        return match sort.direct_pair(table) {
            Some(pair) => {
                sort.stage = Stage::Comparing;
                call.request(call.arg(COMPARATOR), pair, job::REQUEST)
            }
            None => sort.go_on(call),
        };
    }
    begin_or_resume(call)
}

#[inline(never)]
fn begin_or_resume(call: &mut Call) -> Result<Step> {
    if call.step() == 0
        && call.arg(COMPARATOR).is_nil()
        && let Some(table) = call.arg(LIST).as_table().filter(|table| table.metatable().is_none())
        && table.items().len() <= MAX_DIRECT_ITEMS
        && let Ok(length @ 2..) = usize::try_from(call.raw_len(table))
        && sort_directly(call, table, 0..length)
    {
        return call.ret([]);
    }
    drive::<Sort>(call)
}

/// How far the sort has got with the swap or the comparison in hand.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Stage {
    NotBegun,
    ReadFirst,
    ReadSecond,
    WriteFirst,
    WriteSecond,
    Comparing,
}

struct Sort {
    sorter: Sorter,
    /// Swaps that could not be made directly. They come before `need`.
    swaps: Swaps,
    need: Need,
    stage: Stage,
}

#[derive(Default)]
struct Swaps {
    pairs: [[Operand; 2]; MAX_SWAPS],
    count: usize,
    /// Where the item in each hand is in the list, as far as the swaps so far have been made.
    in_hand: [Option<u32>; HANDS],
}

impl Job for Sort {
    fn start(call: &mut Call, answer: &mut Answer) -> Flow<Self> {
        let list = arg_list(call, LIST, CHANGE_LIST)?;
        let length = answer.length(call, list)?;
        let stage = if length > 1 { Stage::NotBegun } else { Stage::ReadFirst };
        if length > MAX_LENGTH.into() {
            return Err(call.arg_error(LIST, "array too big").into());
        }
        if length > 1 && !call.arg(COMPARATOR).is_nil() {
            call.arg_function(COMPARATOR)?;
        }
        call.set_top(COMPARATOR + HANDS)?;
        let sorter = Sorter::new(length.max(2) as u32);
        Ok(Self { sorter, swaps: Swaps::default(), need: Need::Nothing, stage })
    }

    fn run(&mut self, call: &mut Call, answer: &mut Answer) -> Flow<Step> {
        let (list, comparator) = (call.arg(LIST), call.arg(COMPARATOR));
        let (table, by_default) = (list.as_table(), comparator.is_nil());
        if self.stage == Stage::NotBegun {
            self.advance(call, table, false, by_default);
        }
        loop {
            while self.swaps.count > 0 {
                self.swap_slowly(call, answer, list)?;
            }
            let (a, b) = match self.need {
                Need::Compare(a, b) => (a, b),
                Need::Nothing => return Ok(call.ret([])?),
                Need::ValidOrder => {
                    return Err(Error::message("invalid order function for sorting").into());
                }
            };
            let less = if self.stage == Stage::Comparing {
                answer.take(call).is_some_and(|result| result.is_truthy())
            } else {
                let direct =
                    table.filter(|_| !answer.is_waiting()).and_then(|it| self.direct_pair(it));
                let [a, b] = match direct {
                    Some(pair) => pair,
                    None => self.read_pair(call, answer, list, self.sorter.operands(a, b))?,
                };
                self.stage = Stage::Comparing;
                if !by_default {
                    return Err(Stop::calling(call, &[comparator, a, b]));
                }
                answer.less_than(call, a, b)?
            };
            self.advance(call, table, less, by_default);
            tick(call, 1)?;
        }
    }
}

impl Sort {
    #[inline(never)]
    fn go_on(&mut self, call: &mut Call) -> Result<Step> {
        self.run(call, &mut Answer::none()).or_else(|stop| job::wait(call, stop))
    }

    #[inline(always)]
    fn advance(&mut self, vm: &mut Vm, table: Option<Table>, less: bool, by_default: bool) {
        let list = &mut List { vm, table, by_default, swaps: &mut self.swaps };
        self.need = self.sorter.advance(less, list);
        self.stage = Stage::ReadFirst;
    }

    /// The items to compare, if nothing else is due and both are in the array.
    #[inline(always)]
    fn direct_pair(&self, table: Table) -> Option<[Value; 2]> {
        match (self.need, self.swaps.count, self.stage) {
            (Need::Compare(a, b), 0, Stage::ReadFirst) => pair(table.items(), a, b),
            _ => None,
        }
    }

    /// Gets two items into their hands, and returns them.
    fn read_pair(
        &mut self,
        call: &mut Call,
        answer: &mut Answer,
        list: Value,
        [a, b]: [Operand; 2],
    ) -> Flow<[Value; 2]> {
        let slot = |hand: Hand| COMPARATOR + 1 + hand as usize;
        let (first, second) = if a.hand < b.hand { (a, b) } else { (b, a) };
        let reads = [
            (first, Stage::ReadFirst, Stage::ReadSecond),
            (second, Stage::ReadSecond, Stage::WriteFirst),
        ];
        for (Operand { position, hand, reread }, stage, next) in reads {
            if self.stage == stage {
                let in_hand = &mut self.swaps.in_hand[hand as usize];
                if reread || *in_hand != Some(position) {
                    let item = answer.get(call, list, i64::from(position) + 1)?;
                    call.set_slot(slot(hand), item);
                    *in_hand = Some(position);
                }
                self.stage = next;
            }
        }
        Ok([call.slot(slot(a.hand)), call.slot(slot(b.hand))])
    }

    fn swap_slowly(&mut self, call: &mut Call, answer: &mut Answer, list: Value) -> Flow<()> {
        let [item_a, item_b] = self.read_pair(call, answer, list, self.swaps.pairs[0])?;
        let [a, b] = self.swaps.pairs[0].map(|operand| operand.position);
        if self.stage == Stage::WriteFirst {
            answer.set(call, list, i64::from(a) + 1, item_b)?;
            self.stage = Stage::WriteSecond;
        }
        answer.set(call, list, i64::from(b) + 1, item_a)?;
        for position in self.swaps.in_hand.iter_mut().flatten().filter(|it| [a, b].contains(it)) {
            *position = if *position == a { b } else { a };
        }
        self.swaps.pairs.rotate_left(1);
        self.swaps.count -= 1;
        self.stage = Stage::ReadFirst;
        Ok(())
    }
}

/// Two items of an array, if no metamethod can have a say in them.
#[inline(always)]
fn pair(items: &[Value], a: u32, b: u32) -> Option<[Value; 2]> {
    let (a, b) = (*items.get(a as usize)?, *items.get(b as usize)?);
    (!a.is_nil() && !b.is_nil()).then_some([a, b])
}

struct List<'a> {
    vm: &'a mut Vm,
    table: Option<Table>,
    /// Whether the order is that of `<`.
    by_default: bool,
    swaps: &'a mut Swaps,
}

impl Items for List<'_> {
    #[inline(always)]
    fn swap(&mut self, operands: [Operand; 2]) {
        let (a, b) = (operands[0].position, operands[1].position);
        match self.table {
            Some(table) if self.swaps.count == 0 && pair(table.items(), a, b).is_some() => {
                self.vm.items_mut(table).swap(a as usize, b as usize);
                self.swaps.in_hand = [None; HANDS];
            }
            _ => {
                self.swaps.pairs[self.swaps.count] = operands;
                self.swaps.count += 1;
            }
        }
    }

    #[inline]
    fn sort_directly(&mut self, first: u32, last: u32) -> bool {
        // Declining once the fuel is gone brings the next comparison, after which the job pauses.
        self.by_default
            && self.swaps.count == 0
            && !self.vm.out_of_fuel()
            && self.table.is_some_and(|table| {
                sort_directly(self.vm, table, first as usize..last as usize + 1)
            })
    }
}

/// Sorts part of an array by `<` in one go, if it is short and simple enough.
fn sort_directly(vm: &mut Vm, table: Table, part: Range<usize>) -> bool {
    let count = part.len();
    let sorted =
        count <= MAX_DIRECT_ITEMS && vm.items_mut(table).get_mut(part).is_some_and(sort_primitives);
    if sorted {
        vm.charge(count * count.ilog2() as usize / 2);
    }
    sorted
}

/// Sorts items of one type among which equal ones cannot be told apart, or else declines.
fn sort_primitives(items: &mut [Value]) -> bool {
    /// Flipping these bits of a negative float, or back, makes floats order as integers do.
    fn flip(bits: i64) -> i64 {
        if bits < 0 { bits ^ i64::MAX } else { bits }
    }
    let float_key = |item: &Value| match item.kind() {
        Kind::Float(float) if !float.is_nan() && float.to_bits() != (-0.0f64).to_bits() => {
            Some(flip(float.to_bits() as i64))
        }
        _ => None,
    };
    let is_short_string =
        |item: &Value| item.as_str().is_some_and(|it| it.len() <= MAX_DIRECT_STRING);
    match items[0].kind() {
        Kind::Int(_) => sort_by_keys(items, |item| item.as_int(), Value::from),
        Kind::Float(_) => {
            sort_by_keys(items, float_key, |key| f64::from_bits(flip(key) as u64).into())
        }
        Kind::Str(_) if items.iter().all(is_short_string) => {
            items.sort_unstable_by(|a, b| match (a.as_str(), b.as_str()) {
                (Some(a), Some(b)) => {
                    let (a, b) = (a.as_bytes(), b.as_bytes());
                    a.first().cmp(&b.first()).then_with(|| a.cmp(b))
                }
                _ => unreachable!("every item is a string"),
            });
            true
        }
        _ => false,
    }
}

/// Bare integers sort much faster than values do.
fn sort_by_keys(
    items: &mut [Value],
    key: impl Fn(&Value) -> Option<i64>,
    value: impl Fn(i64) -> Value,
) -> bool {
    if !items.iter().all(|item| key(item).is_some()) {
        return false;
    }
    let mut keys: Vec<i64> = items.iter().map(|item| key(item).unwrap_or_default()).collect();
    keys.sort_unstable();
    items.iter_mut().zip(keys).for_each(|(item, key)| *item = value(key));
    true
}
