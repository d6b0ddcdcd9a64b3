//! `task.select`: a wait in the lines of several channels at once.
//!
//! The cases are read once, into the function's slots: a channel, then the value to send or nil.

use ciranda::internal::key_text;
use ciranda_vm::{Call, Error, Native, Result, Step, Table, Userdata, Value, Vm};
use foldhash::{HashMap, HashMapExt};

use super::queue::Side;
use super::{Channel, Claim, try_receive, try_send};
use crate::clock::{self, Timer};
use crate::modules::{data, fail, holding, text};
use crate::state::state;
use crate::wait::{self, Wait};

/// The most cases in one `select`.
const MAX_CASES: i64 = 1024;

const TIMEOUT_SLOT: usize = 1;
const FIRST_CASE_SLOT: usize = 2;

pub(crate) static SELECT: Native = Native::new("select", select).opaque();

#[derive(Default)]
pub(crate) struct Selection {
    /// By case. One is absent between being called in vain and joining its line again.
    claims: Vec<Option<Claim>>,
    timer: Option<Timer>,
}

impl Selection {
    pub fn claims(&self) -> impl Iterator<Item = &Claim> {
        self.claims.iter().flatten()
    }

    pub fn withdraw(self, vm: &mut Vm) {
        self.claims.into_iter().flatten().for_each(|claim| claim.withdraw(vm));
        self.timer.into_iter().for_each(|timer| state(vm).clock.cancel(timer));
    }
}

struct Case {
    channel: Userdata,
    side: Side,
    value: Value,
}

fn case_count(vm: &Vm) -> usize {
    (vm.top() - TIMEOUT_SLOT) / 2
}

fn case(vm: &Vm, index: usize) -> Case {
    let slot = FIRST_CASE_SLOT + 2 * index;
    let channel =
        vm.slot(slot).as_userdata().expect("`read_cases` put it there, and `debug` cannot");
    let value = vm.slot(slot + 1);
    Case { channel, side: if value.is_nil() { Side::Receive } else { Side::Send }, value }
}

/// `task.select(cases)`
fn select(call: &mut Call) -> Result<Step> {
    let mut selection = match wait::take(call) {
        Wait::Select(selection) => *selection,
        _ => {
            read_cases(call)?;
            Selection::default()
        }
    };
    let cases = case_count(call);
    call.charge(cases);
    let chosen = choose(call, &mut selection);
    let has_expired = selection.timer.is_some_and(|timer| !state(call).clock.is_pending(timer));
    if matches!(chosen, Ok(None)) && !has_expired {
        return park(call, selection);
    }
    selection.withdraw(call);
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
        if holding::<Channel>(channel).is_none() || value.is_some_and(Value::is_nil) {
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
fn choose(vm: &mut Vm, selection: &mut Selection) -> Result<Option<(usize, Option<Value>)>> {
    for index in 0..case_count(vm) {
        let Case { channel, side, value } = case(vm, index);
        let claim = selection.claims.get_mut(index);
        let mut ticket = claim.as_deref().and_then(|claim| Some(claim.as_ref()?.ticket));
        let done = match side {
            Side::Send => {
                try_send(vm, channel, value, &mut ticket).map(|sent| sent.then_some(None))
            }
            Side::Receive => {
                try_receive(vm, channel, &mut ticket).map(|received| received.map(Some))
            }
        };
        if let (Some(claim), None) = (claim, ticket) {
            *claim = None;
        }
        if let Some(received) = done? {
            return Ok(Some((index, received)));
        }
    }
    Ok(None)
}

fn park(call: &mut Call, mut selection: Selection) -> Result<Step> {
    let waiter = wait::current(call)?;
    let count = case_count(call);
    if call.step() == 0 {
        check_distinct(call)?;
        let seconds = call.slot(TIMEOUT_SLOT).as_number();
        selection.timer =
            seconds.map(|seconds| clock::set_timer(call, waiter.key, seconds.to_float()));
        selection.claims.resize_with(count, || None);
    }
    for (index, claim) in selection.claims.iter_mut().enumerate() {
        let Case { channel, side, .. } = case(call, index);
        claim.get_or_insert_with(|| Claim::new(call, channel, side, None, waiter.key));
    }
    wait::park(call, waiter, Wait::Select(Box::new(selection)))
}

/// Refuses to wait on both sides of a channel with no capacity, where the task would meet itself.
fn check_distinct(call: &Call) -> Result<()> {
    let cases = || (0..case_count(call)).map(|index| case(call, index));
    let mut sends = HashMap::new();
    for Case { channel, .. } in cases().filter(|case| case.side == Side::Send) {
        let channel = data::<Channel>(&channel);
        sends.insert(channel.address(), channel.lock().capacity);
    }
    let meets_itself = |case: Case| {
        case.side == Side::Receive
            && sends.get(&data::<Channel>(&case.channel).address()) == Some(&0)
    };
    if cases().any(meets_itself) {
        return Err(Error::message(
            "a select cannot both send and receive on a channel of capacity 0",
        ));
    }
    Ok(())
}
