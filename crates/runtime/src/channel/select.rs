//! `task.select`: a wait in the queues of several channels at once.
//!
//! The cases are read once, into the function's slots: a channel, then the value to send or nil.

use std::cell::RefCell;

use ciranda_scheduler::wait::{self, Side, Wait};
use ciranda_scheduler::{Task, Ticket, TimerId, scheduler, set_timer};
use ciranda_stdlib::key_text;
use ciranda_vm::{
    Call, Decision, Error, FrameForm, Native, Result, Resumption, SavedState, StateForm, Table,
    Then, Userdata, Value, Vm,
};
use foldhash::HashSet;

use super::Object;
use crate::class::{data, fail, text};

/// The most cases in one `select`.
const MAX_CASES: i64 = 1024;

const TIMEOUT_SLOT: usize = 1;

pub(crate) static SELECT: Native = Native::new("select", select).opaque().with_form(&FORM);

/// A restored `select` has no places, until [`join_queues`] gives it them.
const FORM: FrameForm = FrameForm {
    state: Some(StateForm {
        fields: &[],
        is_required: true,
        save: |_| SavedState::default(),
        restore: |vm, _, slots| {
            vm.userdata(Places::new(vec![None; case_count(slots)]), 0).map(Some)
        },
    }),
    ..FrameForm::of(&[Resumption::after_wait(Then::step(wait::WOKEN), |slots| {
        let is_case = |case: &[Value]| Object::from_value(case[0]).is_some();
        slots.len() % 2 == TIMEOUT_SLOT
            && case_count(slots) <= MAX_CASES as usize
            && slots[TIMEOUT_SLOT..].chunks(2).all(is_case)
    })])
};

/// The place of a waiting `select` in each case's queue. One is absent between being called in vain
/// and joining its queue again.
type Places = RefCell<Vec<Option<(Object, Side, Ticket)>>>;

/// Gives up the places in `cases`.
pub(super) fn leave(vm: &mut Vm, cases: Userdata) {
    let places = data::<Places>(&cases).take();
    places
        .into_iter()
        .flatten()
        .for_each(|(channel, side, ticket)| channel.leave(vm, side, ticket));
}

struct Case {
    channel: Object,
    side: Side,
    value: Value,
}

fn case_count(slots: &[Value]) -> usize {
    (slots.len() - TIMEOUT_SLOT) / 2
}

fn case(slots: &[Value], index: usize) -> Case {
    let (channel, value) = (slots[TIMEOUT_SLOT + 2 * index], slots[TIMEOUT_SLOT + 2 * index + 1]);
    let channel =
        Object::from_value(channel).expect("`read_cases` put it there, and `debug` cannot");
    Case { channel, side: if value.is_nil() { Side::Receive } else { Side::Send }, value }
}

/// `task.select(cases)`
fn select(call: &mut Call) -> Result<Decision> {
    let woken = Task::current(call).filter(|_| call.step() != 0);
    if woken.is_none() {
        read_cases(call)?;
    }
    let cases = case_count(call.slots());
    call.charge(cases);
    let chosen = choose(call);
    // The wait stays in the record until it is over, so that its timer goes on counting.
    let timer = woken.and_then(|task| task.wait().timer());
    let has_expired = woken.is_some() && timer.is_none() && !call.slot(TIMEOUT_SLOT).is_nil();
    if matches!(chosen, Ok(None)) && !has_expired {
        return wait_for_any(call, timer);
    }
    if let Some(task) = woken {
        let wait = wait::take(call, task);
        super::leave(call, wait);
    }
    let Some((index, received)) = chosen? else { return fail(call, "timeout") };
    let number = Value::from(index as i64 + 1);
    match received {
        None => call.ret1(number),
        Some(value) if value.is_nil() => {
            let reason = text(call, "closed")?;
            call.ret([number, value, reason])
        }
        Some(value) => call.ret([number, value]),
    }
}

fn read_cases(call: &mut Call) -> Result<()> {
    let cases = call.arg_table(1)?;
    let (count, timeout) = (call.raw_len(cases), call.raw_get_field(cases, "timeout"));
    if !timeout.is_nil() && timeout.as_number().is_none_or(|seconds| seconds.to_float().is_nan()) {
        return Err(call.arg_error(1, "the timeout is not a number"));
    }
    if count == 0 && timeout.is_nil() {
        return Err(call.arg_error(1, "no cases and no timeout"));
    }
    if count > MAX_CASES {
        return Err(call.arg_error(1, &format!("more than {MAX_CASES} cases")));
    }
    check_keys(call, cases, count)?;
    call.reserve(2 * count as usize)?;
    call.commit();
    call.truncate(0);
    call.push(timeout)?;
    for index in 1..=count {
        let case = call.raw_get_int(cases, index);
        let (channel, value) = match case.as_table() {
            Some(pair) => (call.raw_get_int(pair, 1), Some(call.raw_get_int(pair, 2))),
            None => (case, None),
        };
        if Object::from_value(channel).is_none() || value.is_some_and(Value::is_nil) {
            return Err(
                call.arg_error(1, &format!("case {index}: channel or {{channel, value}} expected"))
            );
        }
        call.push(channel)?;
        call.push(value)?;
    }
    Ok(())
}

/// Refuses what would be ignored, such as a misspelt `timeout`.
fn check_keys(call: &mut Call, cases: Table, count: i64) -> Result<()> {
    let mut key = Value::NIL;
    while let Some((next, _)) = call.next(cases, key)? {
        key = next;
        let is_case = key.as_int().is_some_and(|index| (1..=count).contains(&index));
        if !is_case && key.as_str().is_none_or(|name| name.as_bytes() != b"timeout") {
            let key = key_text(key);
            return Err(
                call.arg_error(1, &format!("unknown field {}", key.trim_start_matches('.')))
            );
        }
    }
    Ok(())
}

/// Does the first possible case. Returns its index and, unless it sends, what it received.
fn choose(call: &mut Call) -> Result<Option<(usize, Option<Value>)>> {
    let state = call.state();
    let places = state.as_ref().map(data::<Places>);
    for index in 0..case_count(call.slots()) {
        let Case { channel, side, value } = case(call.slots(), index);
        let mut ticket = places.and_then(|places| Some(places.borrow()[index]?.2));
        let done = match side {
            Side::Send => {
                channel.try_send(call, value, &mut ticket).map(|sent| sent.then_some(None))
            }
            Side::Receive => channel.try_receive(call, &mut ticket).map(|value| value.map(Some)),
        };
        if let (Some(places), None) = (places, ticket) {
            places.borrow_mut()[index] = None;
        }
        if let Some(received) = done? {
            return Ok(Some((index, received)));
        }
    }
    Ok(None)
}

fn wait_for_any(call: &mut Call, mut timer: Option<TimerId>) -> Result<Decision> {
    let task = wait::current(call)?;
    let cases = match call.state() {
        Some(cases) => cases,
        None => {
            check_distinct(call)?;
            let places = Places::new(vec![None; case_count(call.slots())]);
            let cases = call.set_state(places, 0)?;
            if let Some(seconds) = call.slot(TIMEOUT_SLOT).as_number() {
                timer = set_timer(call, task, seconds.to_float());
                if timer.is_none() {
                    scheduler(call).wake(task);
                }
            }
            cases
        }
    };
    for (index, place) in data::<Places>(&cases).borrow_mut().iter_mut().enumerate() {
        let Case { channel, side, .. } = case(call.slots(), index);
        place.get_or_insert_with(|| (channel, side, channel.join(call, side, task)));
    }
    wait::suspend(call, task, Wait::Select { cases, timer }, Then::step(wait::WOKEN))
}

/// Gives a restored `select` with these `slots` the places that it lacks in the queues that are wanted.
pub(super) fn join_queues(
    vm: &mut Vm,
    task: Task,
    cases: Userdata,
    slots: &[Value],
    is_wanted: impl Fn(Object, Side) -> bool,
) {
    for (index, place) in data::<Places>(&cases).borrow_mut().iter_mut().enumerate() {
        let Case { channel, side, .. } = case(slots, index);
        if place.is_none() && is_wanted(channel, side) {
            *place = Some((channel, side, channel.join(vm, side, task)));
        }
    }
}

/// Refuses to wait on both sides of a channel with no capacity, where the task would meet itself.
fn check_distinct(call: &Call) -> Result<()> {
    let identities = |side| {
        let cases = (0..case_count(call.slots())).map(|index| case(call.slots(), index));
        cases.filter(move |case| case.side == side).map(|case| case.channel.identity())
    };
    let unbuffered: HashSet<_> =
        identities(Side::Send).filter(|&(_, capacity)| capacity == 0).collect();
    if identities(Side::Receive).any(|identity| unbuffered.contains(&identity)) {
        return Err(Error::message(
            "a select cannot both send and receive on a channel of capacity 0",
        ));
    }
    Ok(())
}
