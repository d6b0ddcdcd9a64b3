//! The `string` library, and the functions of it that need no module of their own.

mod arithmetic;
mod find;
mod format;
mod gsub;
mod layout;
mod matches;
mod pack;
mod pattern;

use std::ops::Range;

use ciranda_bytecode::chunk;
use ciranda_vm::{
    Builtin, Call, Decision, Error, InPlaceCall, Native, Result, Returned, Str, Table, Value, Vm,
};
pub(crate) use pattern::PatternCache;

use crate::job;
use crate::support::{VALUES_PER_FUEL, reserve_slice};

/// The longest result of `string.rep` and the largest of `string.packsize`, as in Lua 5.4.
const MAX_RESULT_SIZE: usize = i32::MAX as usize;

static FUNCTIONS: &[&Native] = &[
    &Native::new("byte", byte).builtin(Builtin::StringByte),
    &Native::new("char", char).builtin(Builtin::StringChar),
    &Native::new("dump", dump),
    &job::native_with::<find::FirstMatch<true>>("find", find::find)
        .in_place(find::in_place::<true>),
    &job::native::<format::Format>("format"),
    &Native::new("gmatch", find::gmatch),
    &job::native::<gsub::Gsub>("gsub").opaque(),
    &Native::new("len", len).builtin(Builtin::StringLen),
    &Native::new("lower", lower).in_place(|call| map_in_place(call, u8::to_ascii_lowercase)),
    &job::native_with::<find::FirstMatch<false>>("match", find::r#match)
        .in_place(find::in_place::<false>),
    &Native::new("pack", pack::pack),
    &Native::new("packsize", pack::packsize),
    &Native::new("rep", rep),
    &Native::new("reverse", reverse),
    &Native::new("sub", sub).builtin(Builtin::StringSub),
    &Native::new("unpack", pack::unpack),
    &Native::new("upper", upper).in_place(|call| map_in_place(call, u8::to_ascii_uppercase)),
];

/// Makes the library, and the metatable that gives it to every string.
pub(crate) fn open(vm: &mut Vm) -> Result<Table> {
    let library = crate::named_library(vm, "string", FUNCTIONS)?;
    vm.register_natives("string", find::ITERATORS);
    let metatable = crate::named_library(vm, "string", arithmetic::METAMETHODS)?;
    vm.raw_set_field(metatable, "__index", library)?;
    let any_string = vm.string(b"")?;
    vm.set_metatable(any_string.into(), Some(metatable));
    Ok(library)
}

/// The offset of the byte at `position`, where a slice starts. It may lie past the end.
#[inline]
fn start_offset(position: i64, length: usize) -> usize {
    let distance = usize::try_from(position.unsigned_abs()).unwrap_or(usize::MAX);
    if position < 0 { length.saturating_sub(distance) } else { distance.saturating_sub(1) }
}

/// The offsets from position `first` to `last`, either of which may count from the end.
#[inline]
fn range(text: Str, first: i64, last: i64) -> Range<usize> {
    let length = text.len() as i64;
    let end = if last < 0 { (length + last + 1).max(0) } else { last.min(length) };
    start_offset(first, text.len()).min(end as usize)..end as usize
}

/// Returns a new string of `length` bytes, which `fill` writes.
#[inline]
fn ret_filled(call: &mut Call, length: usize, fill: impl FnOnce(&mut [u8])) -> Result<Decision> {
    let result = call.string_with(length, fill)?;
    call.ret1(result)
}

/// `string.byte(s [, i [, j]])`: the codes of the bytes from `i` to `j`.
fn byte(call: &mut Call) -> Result<Decision> {
    let text = call.arg_str(1)?;
    let first = call.opt_int(2, 1)?;
    let bytes = &text.as_bytes()[range(text, first, call.opt_int(3, first)?)];
    if let [byte] = *bytes {
        return call.ret1(i64::from(byte));
    }
    reserve_slice(call, bytes.len())?;
    call.push_each(bytes.iter().map(|&byte| Value::from(i64::from(byte))))?;
    call.ret_last(bytes.len())
}

/// `string.char(...)`: the string of the bytes with these codes.
fn char(call: &mut Call) -> Result<Decision> {
    call.make_step_free();
    let mut bytes = call.take_buffer();
    bytes.resize(call.top(), 0);
    let mut all_bits = 0;
    for (byte, code) in bytes.iter_mut().zip(call.slots()) {
        let code = code.as_int().unwrap_or(-1);
        (*byte, all_bits) = (code as u8, all_bits | code);
    }
    // Some argument has to be converted, or is wrong.
    if u8::try_from(all_bits).is_err() {
        for (byte, n) in bytes.iter_mut().zip(1..) {
            let code = call.arg_int(n)?;
            *byte = u8::try_from(code).map_err(|_| call.arg_error(n, "value out of range"))?;
        }
    }
    call.charge(bytes.len() / VALUES_PER_FUEL);
    let result = call.string_from_buffer(bytes)?;
    call.ret1(result)
}

/// `string.dump(f [, strip])`: the binary chunk of a Lua function.
fn dump(call: &mut Call) -> Result<Decision> {
    let function = call.arg_function(1)?;
    let prototype =
        function.prototype().ok_or_else(|| Error::message("unable to dump given function"))?;
    let source = function.source();
    let bytes =
        chunk::write(source.as_ref().map(Str::as_bytes), prototype, call.arg(2).is_truthy());
    call.charge(bytes.len());
    let result = call.string(&bytes)?;
    call.ret1(result)
}

/// `string.len(s)`
fn len(call: &mut Call) -> Result<Decision> {
    let length = call.arg_str(1)?.len();
    call.ret1(length as i64)
}

/// `string.lower(s)`
fn lower(call: &mut Call) -> Result<Decision> {
    map_bytes(call, u8::to_ascii_lowercase)
}

/// `string.upper(s)`
fn upper(call: &mut Call) -> Result<Decision> {
    map_bytes(call, u8::to_ascii_uppercase)
}

fn map_bytes(call: &mut Call, map: impl Fn(&u8) -> u8) -> Result<Decision> {
    let text = call.arg_str(1)?;
    ret_filled(call, text.len(), |out| write_mapped(out, text, map))
}

fn map_in_place(mut call: InPlaceCall, map: impl Fn(&u8) -> u8) -> Option<Returned> {
    let text = call.arg(1).as_str()?;
    let mapped = call.string_with(text.len(), |out| write_mapped(out, text, map))?;
    call.ret1(mapped)
}

#[inline(always)]
fn write_mapped(out: &mut [u8], text: Str, map: impl Fn(&u8) -> u8) {
    out.iter_mut().zip(text.as_bytes()).for_each(|(out, byte)| *out = map(byte));
}

/// `string.rep(s, n [, sep])`: `n` copies of `s` with `sep` between them.
fn rep(call: &mut Call) -> Result<Decision> {
    let (text, count, separator) = (call.arg_str(1)?, call.arg_int(2)?, call.opt_str(3)?);
    let (text, separator) = (text.as_bytes(), separator.as_ref().map_or(&[][..], Str::as_bytes));
    let period = text.len() + separator.len();
    let total = (period as u64).saturating_mul(count.max(0) as u64);
    if total > MAX_RESULT_SIZE as u64 {
        return Err(Error::message("resulting string too large"));
    }
    ret_filled(call, (total as usize).saturating_sub(separator.len()), |out| {
        if let ([byte], []) = (text, separator) {
            return out.fill(*byte);
        }
        let mut filled = 0;
        for part in [text, separator] {
            let length = part.len().min(out.len() - filled);
            out[filled..][..length].copy_from_slice(&part[..length]);
            filled += length;
        }
        while filled < out.len() {
            let length = filled.min(out.len() - filled);
            out.copy_within(..length, filled);
            filled += length;
        }
    })
}

/// `string.reverse(s)`
fn reverse(call: &mut Call) -> Result<Decision> {
    let text = call.arg_str(1)?;
    ret_filled(call, text.len(), |out| {
        out.copy_from_slice(text.as_bytes());
        out.reverse();
    })
}

/// `string.sub(s, i [, j])`: the bytes from `i` to `j`.
fn sub(call: &mut Call) -> Result<Decision> {
    call.make_step_free();
    let text = call.arg_str(1)?;
    let range = range(text, call.arg_int(2)?, call.opt_int(3, -1)?);
    let result = call.substring(text, range)?;
    call.ret1(result)
}
