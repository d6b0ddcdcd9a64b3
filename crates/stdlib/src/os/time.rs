//! `os.clock`, `os.date`, `os.difftime` and `os.time`.

use ciranda_vm::limits::BYTES_PER_FUEL;
use ciranda_vm::{
    Call, Decision, Error, FrameForm, Lookup, Result, Resumption, Str, Then, Value, Vm,
};
use jiff::tz::TimeZone;

use super::calendar::{self, BASE_YEAR, Moment};
use super::zone;
use crate::fuel::charge_or_kill;
use crate::host;
use crate::support::{keep_first_result, push_index};

/// The fields of a date table. All but the last are numbers.
pub(super) const FIELDS: [&str; 9] =
    ["year", "month", "day", "hour", "min", "sec", "yday", "wday", "isdst"];

/// The numbers that `os.time` reads: name, default, and what C subtracts to store it in an `int`.
const INPUTS: [(&str, Option<i64>, i64); 6] = [
    ("year", None, BASE_YEAR),
    ("month", None, 1),
    ("day", None, 0),
    ("hour", Some(12), 0),
    ("min", Some(0), 0),
    ("sec", Some(0), 0),
];

/// The fuel that one conversion of `os.date` costs.
const CONVERSION_FUEL: usize = 16;

/// `os.clock()`
pub(super) fn clock(call: &mut Call) -> Result<Decision> {
    let seconds = host::services(call).clock.processor_time();
    call.ret1(seconds)
}

/// `os.difftime(t2, t1)`
pub(super) fn difftime(call: &mut Call) -> Result<Decision> {
    let difference = i128::from(call.arg_int(1)?) - i128::from(call.arg_int(2)?);
    call.ret1(difference as f64)
}

/// The values of [`FIELDS`].
fn field_values(moment: &Moment) -> impl DoubleEndedIterator<Item = Value> {
    moment.numbers().map(Value::from).into_iter().chain([moment.is_summer_time().into()])
}

/// `os.date([format [, time]])`
pub(super) fn date(call: &mut Call) -> Result<Decision> {
    let format = call.opt_str(1)?;
    let format = format.as_ref().map_or(&b"%c"[..], Str::as_bytes);
    let seconds = if call.arg(2).is_nil() {
        host::services(call).clock.unix_time()
    } else {
        call.arg_int(2)?
    };
    let universal = format.strip_prefix(b"!");
    let zone = if universal.is_some() { TimeZone::UTC } else { zone::local(call) };
    let moment = Moment::new(seconds, zone)
        .ok_or_else(|| Error::message("date result cannot be represented in this installation"))?;

    let mut rest = universal.unwrap_or(format);
    if rest == b"*t" {
        let table = call.table(0, FIELDS.len())?;
        for (name, value) in FIELDS.into_iter().zip(field_values(&moment)) {
            call.raw_set_field(table, name, value)?;
        }
        return call.ret1(table);
    }
    let mut text = call.take_buffer();
    call.charge(rest.len() / BYTES_PER_FUEL);
    while let Some(percent) = memchr::memchr(b'%', rest) {
        text.extend_from_slice(&rest[..percent]);
        let specifier = &rest[percent + 1..];
        // The modifiers ask for a locale's other forms, and the C locale has none.
        let conversion = match specifier {
            [b'E', letter, ..] if b"cCxXyY".contains(letter) => &specifier[1..],
            [b'O', letter, ..] if b"deHImMSuUVwWy".contains(letter) => &specifier[1..],
            _ => specifier,
        };
        if !conversion
            .first()
            .is_some_and(|&letter| moment.write(&mut text, letter, universal.is_some()))
        {
            let complaint = [b"invalid conversion specifier '%", specifier, b"'"].concat();
            return Err(call.arg_error_bytes(1, &complaint));
        }
        rest = &conversion[1..];
        call.check_room(text.len())?;
        charge_or_kill(call, CONVERSION_FUEL)?;
    }
    text.extend_from_slice(rest);
    let text = call.string_from_buffer(text)?;
    call.ret1(text)
}

const FIELD_READ: u8 = 1;
const FIELD_WRITTEN: u8 = 2;

/// `os.time` is suspended in a metamethod of its table, with all that it needs in its slots.
pub(super) const TIME_FORM: FrameForm = FrameForm::of(&[
    Resumption::new(Then::step(FIELD_READ).no_yield(), 1).at_most(1 + INPUTS.len()),
    Resumption::new(Then::step(FIELD_WRITTEN).no_yield(), 2).at_most(1 + FIELDS.len()),
]);

/// `os.time([date])`, which honours the table's metamethods.
///
/// The fields are read onto the slots after the table. Then slot 2 holds the result, and above it
/// lie the normalised fields that are still to be written back, the next one on top.
pub(super) fn time(call: &mut Call) -> Result<Decision> {
    if call.step() == 0
        && let Some(now) = now(call, call.arg(1), Value::NIL)
    {
        return call.ret1(now);
    }
    match call.step() {
        FIELD_READ => keep_first_result(call)?,
        FIELD_WRITTEN => {
            call.take_result();
            return write_fields(call);
        }
        _ => {
            call.arg_table(1)?;
            call.commit();
            call.truncate(1);
        }
    }
    while call.top() <= INPUTS.len() + 1 {
        let name = INPUTS.get(call.top() - 1).map_or("isdst", |input| input.0);
        let key = call.string(name.as_bytes())?;
        if let Some(request) = push_index(call, call.slot(1), key.into(), FIELD_READ)? {
            return Ok(request);
        }
    }

    let mut numbers = [0; INPUTS.len()];
    for (index, (name, default, bias)) in INPUTS.into_iter().enumerate() {
        let value = call.slot(index + 2);
        let fault = |fault: &str| Error::message(format!("field '{name}' {fault}"));
        numbers[index] = match call.to_int(value) {
            Some(number) if i32::try_from(number.saturating_sub(bias)).is_ok() => number,
            Some(_) => return Err(fault("is out-of-bound")),
            None if value.is_nil() => default.ok_or_else(|| fault("missing in date table"))?,
            None => return Err(fault("is not an integer")),
        };
    }
    let is_summer_time =
        Some(call.pop()).filter(|flag| !flag.is_nil()).map(|flag| flag.is_truthy());
    let zone = zone::local(call);
    let (seconds, moment) = calendar::unix_time(numbers, is_summer_time, &zone)
        .and_then(|seconds| Some((seconds, Moment::new(seconds, zone)?)))
        .ok_or_else(|| Error::message("time result cannot be represented in this installation"))?;
    call.truncate(1);
    call.push(seconds)?;
    field_values(&moment).rev().try_for_each(|value| call.push(value))?;
    write_fields(call)
}

/// `os.time()`, if it is given no date.
pub(super) fn now(vm: &Vm, date: Value, _: Value) -> Option<Value> {
    let services = vm.data::<host::Services>().filter(|_| date.is_nil())?;
    Some(services.clock.unix_time().into())
}

fn write_fields(call: &mut Call) -> Result<Decision> {
    while let Some(name) = FIELDS.get(FIELDS.len() + 2 - call.top()) {
        let (table, key, value) = (call.slot(1), call.string(name.as_bytes())?, call.pop());
        if let Lookup::Deferred(handler) = call.set_index(table, key.into(), value)? {
            return call.request_meta(handler, Then::step(FIELD_WRITTEN).no_yield());
        }
    }
    call.ret_from(2)
}
