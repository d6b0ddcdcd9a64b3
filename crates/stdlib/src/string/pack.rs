//! `string.pack`, `string.packsize` and `string.unpack`.

use ciranda_vm::limits::BYTES_PER_FUEL;
use ciranda_vm::{Call, Decision, Error, Result, Value};

use super::layout::{Fault, Field, Layout, Placed};
use super::{MAX_RESULT_SIZE, start_offset};
use crate::buffer::Buffer;
use crate::fuel::charge_or_kill;

/// The next option of the format, which is argument 1.
#[inline]
fn next_option(call: &mut Call, layout: &mut Layout, offset: usize) -> Result<Option<Placed>> {
    charge_or_kill(call, 2)?;
    layout.next(offset).map_err(|fault| match fault {
        Fault::Option(message) => Error::message(message),
        Fault::Alignment(message) => call.arg_error(1, message),
    })
}

#[inline]
fn require(call: &mut Call, condition: bool, argument: usize, complaint: &str) -> Result<()> {
    if condition { Ok(()) } else { Err(call.arg_error(argument, complaint)) }
}

/// `string.pack(format, ...)`: the values in binary form.
pub(super) fn pack(call: &mut Call) -> Result<Decision> {
    let format = call.arg_str(1)?;
    let mut layout = Layout::new(format.as_bytes());
    let mut buffer = Buffer::new(call);
    // Lua 5.4 reports the first missing value as nil.
    call.push(Value::NIL)?;
    let mut n = 1;
    while let Some(Placed { field, gap, size }) = next_option(call, &mut layout, buffer.len())? {
        n += usize::from(field != Field::Padding);
        let is_string =
            matches!(field, Field::FixedString | Field::CountedString | Field::TerminatedString);
        let text = if is_string { Some(call.arg_str(n)?) } else { None };
        let text = text.as_ref().map_or(&[][..], |text| text.as_bytes());
        let out = buffer.with_room(call, (gap + size + 1).saturating_add(text.len()))?;
        out.resize(out.len() + gap, 0);
        let fits = |value: i128| size >= 8 || value >> (8 * size) == 0;
        match field {
            Field::Signed => {
                let value = i128::from(call.arg_int(n)?);
                require(call, fits(value.max(!value) << 1), n, "integer overflow")?;
                layout.write(out, value, size);
            }
            Field::Unsigned => {
                let value = i128::from(call.arg_int(n)? as u64);
                require(call, fits(value), n, "unsigned overflow")?;
                layout.write(out, value, size);
            }
            Field::Float => {
                let value = call.arg_float(n)?;
                let bits =
                    if size == 4 { (value as f32).to_bits().into() } else { value.to_bits() };
                layout.write(out, bits.into(), size);
            }
            Field::FixedString | Field::Padding => {
                require(call, text.len() <= size, n, "string longer than given size")?;
                out.extend_from_slice(text);
                out.resize(out.len() + size - text.len(), 0);
            }
            Field::CountedString => {
                let length = text.len() as i128;
                require(call, fits(length), n, "string length does not fit in given size")?;
                layout.write(out, length, size);
                out.extend_from_slice(text);
            }
            Field::TerminatedString => {
                require(call, memchr::memchr(0, text).is_none(), n, "string contains zeros")?;
                out.extend_from_slice(text);
                out.push(0);
            }
        }
    }
    let result = buffer.finish(call)?;
    call.ret1(result)
}

/// `string.packsize(format)`: the length of what `string.pack` makes with it.
pub(super) fn packsize(call: &mut Call) -> Result<Decision> {
    let format = call.arg_str(1)?;
    let mut layout = Layout::new(format.as_bytes());
    let mut total = 0;
    while let Some(Placed { field, gap, size }) = next_option(call, &mut layout, total)? {
        let is_variable = matches!(field, Field::CountedString | Field::TerminatedString);
        require(call, !is_variable, 1, "variable-length format")?;
        require(call, gap + size <= MAX_RESULT_SIZE - total, 1, "format result too large")?;
        total += gap + size;
    }
    call.ret1(total as i64)
}

/// `string.unpack(format, s [, pos])`: the values packed in `s`, and the position after them.
pub(super) fn unpack(call: &mut Call) -> Result<Decision> {
    const TOO_SHORT: &str = "data string too short";
    let (format, data) = (call.arg_str(1)?, call.arg_str(2)?);
    let (mut layout, data) = (Layout::new(format.as_bytes()), data.as_bytes());
    let mut at = start_offset(call.opt_int(3, 1)?, data.len());
    require(call, at <= data.len(), 3, "initial position out of string")?;
    let results = call.top() + 1;
    while let Some(Placed { field, gap, size }) = next_option(call, &mut layout, at)? {
        require(call, gap + size <= data.len() - at, 2, TOO_SHORT)?;
        if !call.can_reserve(2) {
            return Err(Error::message("stack overflow (too many results)"));
        }
        let (bytes, rest) = data[at + gap..].split_at(size);
        at += gap + size;
        let integer = || {
            let too_wide =
                || Error::message(format!("{size}-byte integer does not fit into Lua Integer"));
            layout.read(bytes, field == Field::Signed).ok_or_else(too_wide)
        };
        let value: Value = match field {
            Field::Padding => continue,
            Field::Signed | Field::Unsigned => integer()?.into(),
            Field::Float if size == 4 => f64::from(f32::from_bits(integer()? as u32)).into(),
            Field::Float => f64::from_bits(integer()? as u64).into(),
            Field::FixedString => call.string(bytes)?.into(),
            Field::CountedString => {
                let text = usize::try_from(integer()?).ok().and_then(|length| rest.get(..length));
                let text = text.ok_or_else(|| call.arg_error(2, TOO_SHORT))?;
                at += text.len();
                call.string(text)?.into()
            }
            Field::TerminatedString => {
                let length = memchr::memchr(0, rest);
                call.charge(length.unwrap_or(rest.len()) / BYTES_PER_FUEL);
                let length =
                    length.ok_or_else(|| call.arg_error(2, "unfinished string for format 'z'"))?;
                at += length + 1;
                call.string(&rest[..length])?.into()
            }
        };
        call.push(value)?;
    }
    call.push(at as i64 + 1)?;
    call.ret_from(results)
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use crate::testing::{new_vm, text_of};

    fn quoted(bytes: &[u8]) -> String {
        format!("'{}'", bytes.escape_ascii())
    }

    /// An option, and Lua source for a value that fits it.
    fn field() -> impl Strategy<Value = (String, String)> {
        let integer = (1..=16u32, any::<bool>(), any::<i64>()).prop_map(|(size, signed, bits)| {
            let spare = 64u32.saturating_sub(8 * size);
            match signed {
                true => (format!("i{size}"), format!("{:#x}", bits >> spare)),
                false => (format!("I{size}"), format!("{:#x}", bits as u64 >> spare)),
            }
        });
        prop_oneof![
            4 => integer,
            1 => any::<f64>().prop_map(|float| ("d".into(), format!("{float:e}"))),
            1 => any::<f32>().prop_map(|float| ("f".into(), format!("{:e}", f64::from(float)))),
            1 => (1..=16, vec(any::<u8>(), 0..9)).prop_map(|(n, s)| (format!("s{n}"), quoted(&s))),
            1 => vec(any::<u8>(), 0..9).prop_map(|text| (format!("c{}", text.len()), quoted(&text))),
            1 => vec(1..=255u8, 0..9).prop_map(|text| ("z".into(), quoted(&text))),
        ]
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: RngSeed::Fixed(54),
            failure_persistence: None,
            ..<_>::default()
        })]

        #[test]
        fn unpack_gives_back_what_was_packed_and_refuses_less(
            fields in vec((prop::sample::select(&["", "<", ">", "x", "!2", "!1 "][..]), field()), 1..8)
        ) {
            let format: String = fields.iter().map(|(before, (option, _))| [before, &option[..]].concat()).collect();
            let values: Vec<_> = fields.iter().map(|(_, (_, value))| &value[..]).collect();
            let values = values.join(", ");
            let source = format!("
                local format, values = '{format}', {{ {values} }}
                local data = format:pack(table.unpack(values))
                local back = {{ format:unpack(data) }}
                assert(table.remove(back) == #data + 1 and #back == #values, 'length')
                for i, value in ipairs(values) do
                  assert(('%q'):format(back[i]) == ('%q'):format(value), 'value')
                end
                assert(format:find '[sz]' or format:packsize() == #data, 'size')
                assert(data == '' or not pcall(string.unpack, format, data:sub(1, -2)), 'short')
                return 'ok'");
            prop_assert_eq!(text_of(&mut new_vm(), &source, None), "ok");
        }

        #[test]
        fn integers_are_in_twos_complement(value: i64, size in 8..=16usize) {
            let big_endian = i128::from(value).to_be_bytes();
            let source = format!("
                local value, bytes = {value:#x}, {}
                return tostring(('>i{size}'):pack(value) == bytes and ('<i{size}'):pack(value) == bytes:reverse())",
                quoted(&big_endian[16 - size..]));
            prop_assert_eq!(text_of(&mut new_vm(), &source, None), "true");
        }
    }
}
