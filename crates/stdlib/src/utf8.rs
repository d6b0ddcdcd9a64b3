//! The `utf8` library. In its lax mode it takes surrogates, and codes of up to 31 bits.

use ciranda_lexer::push_utf8;
use ciranda_vm::{Call, Decision, Error, Native, Result, Table, Value, Vm};

use crate::fuel::charge_or_kill;
use crate::support::reserve_slice;

const MAX_LAX_CODE: u32 = i32::MAX as u32;

/// The smallest code that needs each length of sequence from 2 bytes to 6.
const FIRST_CODES: [u32; 5] = [0x80, 0x800, 0x1_0000, 0x20_0000, 0x400_0000];

/// The bytes that one unit of fuel pays to decode.
const BYTES_PER_FUEL: usize = 8;

/// A long scan looks for a kill after this many bytes.
const SCAN_PIECE: usize = 1 << 14;

const INVALID: &str = "invalid UTF-8 code";

static FUNCTIONS: &[&Native] = &[
    &Native::new("char", char),
    &Native::new("codepoint", codepoint),
    &Native::new("codes", codes),
    &Native::new("len", len),
    &Native::new("offset", offset),
];

static STRICT: Native = Native::new("codes_next", |call| next_code(call, false));
static LAX: Native = Native::new("codes_next_lax", |call| next_code(call, true));
static ITERATORS: &[&Native] = &[&STRICT, &LAX];

pub(crate) fn open(vm: &mut Vm) -> Result<Table> {
    let library = vm.map(FUNCTIONS.len() + 1)?;
    crate::register(vm, library, "utf8", FUNCTIONS)?;
    vm.register_natives("utf8", ITERATORS);
    let pattern = vm.string(b"[\0-\x7F\xC2-\xFD][\x80-\xBF]*")?;
    vm.raw_set_field(library, "charpattern", pattern)?;
    Ok(library)
}

#[inline]
fn continues(text: &[u8], at: usize) -> bool {
    text.get(at).is_some_and(|byte| byte & 0xC0 == 0x80)
}

/// The code of the character at offset `at`, and the offset after it.
#[inline]
fn decode(text: &[u8], at: usize, lax: bool) -> Option<(u32, usize)> {
    let first = text[at];
    if first.is_ascii() {
        return Some((first.into(), at + 1));
    }
    let length = first.leading_ones() as usize;
    let smallest = *FIRST_CODES.get(length.checked_sub(2)?)?;
    let code = (at + 1..at + length).try_fold(u32::from(first & 0x7F >> length), |code, at| {
        continues(text, at).then(|| code << 6 | u32::from(text[at] & 0x3F))
    })?;
    (code >= smallest && (lax || char::from_u32(code).is_some())).then_some((code, at + length))
}

/// Argument `n` as a position from the start, which is 0 if it lies before that.
fn opt_position(call: &mut Call, n: usize, default: i64, length: i64) -> Result<i64> {
    let position = call.opt_int(n, default)?;
    Ok(if position < 0 { (length + position + 1).max(0) } else { position })
}

/// `utf8.char(...)`: the string of the characters with these codes.
fn char(call: &mut Call) -> Result<Decision> {
    let mut bytes = call.take_buffer();
    for n in 1..=call.top() {
        let code = u32::try_from(call.arg_int(n)?).ok().filter(|&code| code <= MAX_LAX_CODE);
        push_utf8(&mut bytes, code.ok_or_else(|| call.arg_error(n, "value out of range"))?);
    }
    call.charge(bytes.len());
    let result = call.string_from_buffer(bytes)?;
    call.ret1(result)
}

/// `utf8.codepoint(s [, i [, j [, lax]]])`: the codes of the characters that start from `i` to `j`.
fn codepoint(call: &mut Call) -> Result<Decision> {
    let text = call.arg_str(1)?;
    let length = text.len() as i64;
    let first = opt_position(call, 2, 1, length)?;
    let (last, lax) = (opt_position(call, 3, first, length)?, call.arg(4).is_truthy());
    if first < 1 || last > length {
        return Err(call.arg_error(if first < 1 { 2 } else { 3 }, "out of bounds"));
    }
    let results = call.top() + 1;
    if first <= last {
        let mut at = first as usize - 1;
        reserve_slice(call, last as usize - at)?;
        while at < last as usize {
            let code;
            (code, at) = decode(text.as_bytes(), at, lax).ok_or_else(|| Error::message(INVALID))?;
            call.push(i64::from(code))?;
        }
    }
    call.ret_from(results)
}

/// `utf8.codes(s [, lax])`: an iterator over the position and code of each character.
fn codes(call: &mut Call) -> Result<Decision> {
    let text = call.arg_str(1)?;
    if continues(text.as_bytes(), 0) {
        return Err(call.arg_error(1, INVALID));
    }
    let iterator = if call.arg(2).is_truthy() { &LAX } else { &STRICT };
    call.ret([iterator.into(), text.into(), 0.into()])
}

fn next_code(call: &mut Call, lax: bool) -> Result<Decision> {
    let text = call.arg_str(1)?;
    let text = text.as_bytes();
    let position = call.arg(2);
    let from = usize::try_from(call.to_int(position).unwrap_or(0)).unwrap_or(usize::MAX);
    let start = (from..text.len()).find(|&at| !continues(text, at));
    call.charge(start.unwrap_or(text.len()).saturating_sub(from) / BYTES_PER_FUEL);
    let Some(at) = start else { return call.ret([]) };
    match decode(text, at, lax) {
        Some((code, end)) if !continues(text, end) => {
            call.ret([(at as i64 + 1).into(), i64::from(code).into()])
        }
        _ => Err(Error::message(INVALID)),
    }
}

/// `utf8.len(s [, i [, j [, lax]]])`: how many characters start from `i` to `j`, or else fail and
/// the position of the first invalid one.
fn len(call: &mut Call) -> Result<Decision> {
    let text = call.arg_str(1)?;
    let length = text.len() as i64;
    let (first, last) = (opt_position(call, 2, 1, length)?, opt_position(call, 3, -1, length)?);
    let lax = call.arg(4).is_truthy();
    if !(1..=length + 1).contains(&first) {
        return Err(call.arg_error(2, "initial position out of bounds"));
    }
    if last > length {
        return Err(call.arg_error(3, "final position out of bounds"));
    }
    let (mut at, mut count) = (first as usize - 1, 0);
    while at < last as usize {
        let piece = at..(last as usize).min(at + SCAN_PIECE);
        while at < piece.end {
            let Some((_, next)) = decode(text.as_bytes(), at, lax) else {
                call.charge((at - piece.start) / BYTES_PER_FUEL);
                return call.ret([Value::NIL, (at as i64 + 1).into()]);
            };
            (at, count) = (next, count + 1i64);
        }
        charge_or_kill(call, piece.len() / BYTES_PER_FUEL)?;
    }
    call.ret1(count)
}

/// `utf8.offset(s, n [, i])`: where the `n`th character, counting from position `i`, starts.
fn offset(call: &mut Call) -> Result<Decision> {
    let (text, n) = (call.arg_str(1)?, call.arg_int(2)?);
    let (text, length) = (text.as_bytes(), text.len() as i64);
    let position = opt_position(call, 3, if n >= 0 { 1 } else { length + 1 }, length)?;
    if !(1..=length + 1).contains(&position) {
        return Err(call.arg_error(3, "position out of bounds"));
    }
    let from = position as usize - 1;
    if n != 0 && continues(text, from) {
        return Err(Error::message("initial position is a continuation byte"));
    }
    // The two ends count as starts.
    let is_start = |&at: &usize| at == 0 || !continues(text, at);
    let distance = usize::try_from(n.unsigned_abs()).unwrap_or(usize::MAX);
    let found = match n {
        1.. => (from..=text.len()).filter(is_start).nth(distance - 1),
        _ => (0..=from).rev().filter(is_start).nth(distance),
    };
    let end = found.unwrap_or(if n > 0 { text.len() } else { 0 });
    charge_or_kill(call, end.abs_diff(from) / BYTES_PER_FUEL)?;
    call.ret1(found.map_or(Value::NIL, |at| (at as i64 + 1).into()))
}
