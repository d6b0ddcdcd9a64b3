//! `table.sort(list [, comp])`: carries out the comparisons and swaps that [`Sorter`] asks for.
//!
//! Items in a table's array part are reached directly. Any other is read and written as Lua code
//! would do it, one operation at a time, while the values that have been read wait on the stack.

use std::cell::RefCell;

use ciranda_vm::{Call, Decision, Error, Event, OpenRequest, Result, SavedState, Table, Value, Vm};

use super::order::{Items, MAX_LENGTH, MAX_SWAPS, Need, Operand, Sorter, Temporary};
use super::primitives::{MAX_DIRECT_ITEMS, sort_directly};
use super::{CHANGE_LIST, arg_list};
use crate::job::{self, Answer, Interruption, Job, JobResult, charge_or_pause, drive, up_to};

const LIST: usize = 1;
const COMPARATOR: usize = 2;

/// The slots after the arguments, which hold the item in each [`Temporary`].
const TEMPORARIES: usize = 3;

/// In [`Swaps::held`]: a temporary whose item is at no known position.
const NOWHERE: u32 = u32::MAX;

pub(super) fn sort(call: &mut Call) -> Result<Decision> {
    if call.step() == 0 { begin(call) } else { drive::<Sort>(call) }
}

/// The shortcut for nearly every step: the answer of the comparator or of `__lt` about two items of an array.
pub(super) fn on_comparison(mut request: OpenRequest, result: Value) -> Result<Decision> {
    if let Some(state) = request.state()
        && let Some(sort) = state.get::<RefCell<Sort>>()
        && let sort = &mut *sort.borrow_mut()
        && sort.stage == Stage::Comparing
        && let [list, comparator, ..] = *request.slots()
        && let Some(table) = list.as_table()
    {
        let by_default = comparator.is_nil();
        sort.advance(&mut request, Some(table), result.is_truthy(), by_default);
        request.charge(1);
        if let Some(pair) = sort.direct_pair(table)
            && let Some(function) =
                if by_default { less_than_handler(&request, pair[0]) } else { Some(comparator) }
        {
            sort.stage = Stage::Comparing;
            return request.again(function, pair, job::REQUEST);
        }
        return sort.go_on(request.end());
    }
    job::resume::<Sort>(request.put_back(result)?)
}

/// The `__lt` that decides `left < right` whatever `right` is, if `left` is a table that has one.
#[inline(never)]
fn less_than_handler(vm: &Vm, left: Value) -> Option<Value> {
    vm.metamethod(left.as_table()?.into(), Event::Lt)
}

/// Starts a sort, with shortcuts for a table that has no metatable.
#[inline(never)]
fn begin(call: &mut Call) -> Result<Decision> {
    let comparator = call.arg(COMPARATOR);
    if let Some(table) = call.arg(LIST).as_table().filter(|table| table.metatable().is_none())
        && table.items().len() <= MAX_DIRECT_ITEMS
        && let Ok(length @ 2..=MAX_DIRECT_ITEMS) = usize::try_from(call.raw_len(table))
    {
        if comparator.is_nil() && sort_directly(call, table, 0..length) {
            return call.ret([]);
        }
        if comparator.as_function().is_some() {
            call.set_top(COMPARATOR + TEMPORARIES)?;
            let state = call.set_state(RefCell::new(Sort::new(length as u32)), 0)?;
            let sort = state.get::<RefCell<Sort>>().expect("the state has just been set");
            let sort = &mut *sort.borrow_mut();
            let Some(pair) = sort.direct_pair(table) else { return sort.go_on(call) };
            sort.stage = Stage::Comparing;
            return call.request(comparator, pair, job::REQUEST);
        }
    }
    drive::<Sort>(call)
}

/// How far the sort has got with the current swap or comparison.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Stage {
    ReadFirst,
    ReadSecond,
    WriteFirst,
    WriteSecond,
    Comparing,
}

impl Stage {
    const ALL: [Self; 5] =
        [Self::ReadFirst, Self::ReadSecond, Self::WriteFirst, Self::WriteSecond, Self::Comparing];
}

pub(super) struct Sort {
    sorter: Sorter,
    /// Swaps that could not be made directly. They come before `need`.
    swaps: Swaps,
    need: Need,
    stage: Stage,
}

struct Swaps {
    pairs: [[Operand; 2]; MAX_SWAPS],
    count: usize,
    /// Where the item in each temporary is in the list, as far as the swaps have been made.
    held: [u32; TEMPORARIES],
}

impl Job for Sort {
    const FIELDS: &[&str] = &[
        "stage",
        "need",
        "swap_count",
        "swap1_a",
        "swap1_b",
        "swap2_a",
        "swap2_b",
        "pivot_position",
        "left_position",
        "right_position",
        "phase",
        "first",
        "last",
        "splits_left",
        "left",
        "right",
        "unsifted",
    ];

    #[inline]
    fn start(call: &mut Call, answer: &mut Answer) -> JobResult<Self> {
        let list = arg_list(call, LIST, CHANGE_LIST)?;
        let length = answer.length(call, list)?;
        if length > MAX_LENGTH.into() {
            return Err(call.arg_error(LIST, "array too big").into());
        }
        if length > 1 && !call.arg(COMPARATOR).is_nil() {
            call.arg_function(COMPARATOR)?;
        }
        call.set_top(COMPARATOR + TEMPORARIES)?;
        let mut sort = Self::new(length.max(2) as u32);
        let is_sorted_directly = |call: &mut Call, table| {
            call.arg(COMPARATOR).is_nil() && sort_directly(call, table, 0..length as usize)
        };
        if length <= 1 || list.as_table().is_some_and(|table| is_sorted_directly(call, table)) {
            sort.need = Need::Nothing;
        }
        Ok(sort)
    }

    // Unoptimised, each inlined copy has stack slots of its own, which come to 44 KiB.
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn run(&mut self, call: &mut Call, answer: &mut Answer) -> JobResult<Decision> {
        let (list, comparator) = (call.arg(LIST), call.arg(COMPARATOR));
        let (table, by_default) = (list.as_table(), comparator.is_nil());
        loop {
            while self.swaps.count > 0 {
                self.swap_slowly(call, answer, list)?;
            }
            let (a, b) = match self.need {
                Need::Compare(a, b) => (a, b),
                Need::Nothing => return Ok(call.ret([])?),
                Need::InvalidOrder => {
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
                    return Err(Interruption::calling(call, [comparator, a, b]));
                }
                answer.less_than(call, a, b)?
            };
            self.advance(call, table, less, by_default);
            charge_or_pause(call, 1)?;
        }
    }

    /// The bytes hold the ranges that wait, as [`Sorter::save`] writes them.
    fn save(&self) -> SavedState {
        let need = match self.need {
            Need::Compare(..) => 0,
            Need::Nothing => 1,
            Need::InvalidOrder => 2,
        };
        let mut numbers = vec![self.stage as i64, need, self.swaps.count as i64];
        numbers.extend(self.swaps.pairs.as_flattened().iter().map(|operand| operand.save()));
        numbers.extend(self.swaps.held.map(i64::from));
        let (sorter, bytes) = self.sorter.save();
        numbers.extend(sorter.map(i64::from));
        SavedState { numbers, bytes }
    }

    fn restore(saved: &SavedState, slots: &[Value]) -> Option<Self> {
        let (&[stage, need, count, a1, b1, a2, b2], rest) = saved.numbers.split_first_chunk()?;
        let rest: Vec<u32> = rest.iter().map(|&it| it.try_into().ok()).collect::<Option<_>>()?;
        let sorter = Sorter::restore(rest.last_chunk()?, &saved.bytes)?;
        let need = match need {
            0 => sorter.comparison()?,
            1 => Need::Nothing,
            2 => Need::InvalidOrder,
            _ => return None,
        };
        let stage = *Stage::ALL.get(usize::try_from(stage).ok()?)?;
        let count = up_to(if stage == Stage::Comparing { 0 } else { MAX_SWAPS }, count)?;
        let pair = |a, b| Some([Operand::restore(a)?, Operand::restore(b)?]);
        let swaps =
            Swaps { pairs: [pair(a1, b1)?, pair(a2, b2)?], count, held: *rest.first_chunk()? };
        (slots.len() >= COMPARATOR + TEMPORARIES).then_some(Self { sorter, swaps, need, stage })
    }
}

impl Sort {
    /// A sort of 2 to [`MAX_LENGTH`] items, at its first comparison.
    #[inline(always)]
    fn new(length: u32) -> Self {
        let (sorter, need) = Sorter::new(length);
        let swaps = Swaps { pairs: Default::default(), count: 0, held: [NOWHERE; _] };
        Self { sorter, swaps, need, stage: Stage::ReadFirst }
    }

    #[inline(never)]
    fn go_on(&mut self, call: &mut Call) -> Result<Decision> {
        if self.need == Need::Nothing && self.swaps.count == 0 {
            return call.ret([]);
        }
        self.run(call, &mut Answer::none()).or_else(|interruption| job::wait(call, interruption))
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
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

    /// Gets two items into their temporaries, and returns them.
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn read_pair(
        &mut self,
        call: &mut Call,
        answer: &mut Answer,
        list: Value,
        [a, b]: [Operand; 2],
    ) -> JobResult<[Value; 2]> {
        let (first, second) = if a.temporary < b.temporary { (a, b) } else { (b, a) };
        if self.stage == Stage::ReadFirst {
            self.read(call, answer, list, first)?;
            self.stage = Stage::ReadSecond;
        }
        if self.stage == Stage::ReadSecond {
            self.read(call, answer, list, second)?;
            self.stage = Stage::WriteFirst;
        }
        Ok([call.slot(slot_of(a.temporary)), call.slot(slot_of(b.temporary))])
    }

    #[inline(always)]
    fn read(
        &mut self,
        call: &mut Call,
        answer: &mut Answer,
        list: Value,
        operand: Operand,
    ) -> JobResult<()> {
        let held = &mut self.swaps.held[operand.temporary as usize];
        if operand.reread || *held != operand.position {
            let item = answer.get(call, list, i64::from(operand.position) + 1)?;
            call.set_slot(slot_of(operand.temporary), item);
            *held = operand.position;
        }
        Ok(())
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn swap_slowly(&mut self, call: &mut Call, answer: &mut Answer, list: Value) -> JobResult<()> {
        let [item_a, item_b] = self.read_pair(call, answer, list, self.swaps.pairs[0])?;
        let [Operand { position: a, .. }, Operand { position: b, .. }] = self.swaps.pairs[0];
        if self.stage == Stage::WriteFirst {
            answer.set(call, list, i64::from(a) + 1, item_b)?;
            self.stage = Stage::WriteSecond;
        }
        answer.set(call, list, i64::from(b) + 1, item_a)?;
        for position in &mut self.swaps.held {
            if *position == a || *position == b {
                *position ^= a ^ b;
            }
        }
        self.swaps.pairs.copy_within(1.., 0);
        self.swaps.count -= 1;
        self.stage = Stage::ReadFirst;
        Ok(())
    }
}

#[inline(always)]
fn slot_of(temporary: Temporary) -> usize {
    COMPARATOR + 1 + temporary as usize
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
                self.swaps.held = [NOWHERE; _];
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
