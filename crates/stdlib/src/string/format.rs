//! `string.format(format, ...)`: its arguments, written as C's `printf` would write them.

use std::io::Write;

use ciranda_number::{FloatSpec, FloatStyle, Number, NumberText, format_float};
use ciranda_vm::limits::BYTES_PER_FUEL;
use ciranda_vm::{
    Call, Decision, Error, Event, Kind, MAX_STRING_LENGTH, Result, SavedState, Str, Value, Vm,
};

use crate::buffer::Buffer;
use crate::fuel::charge_or_kill;
use crate::job::{Answer, Interruption, Job, JobResult, charge_or_pause, up_to};
use crate::tostring::{self, Text};

/// The most bytes between a `%` and its letter.
const MAX_MODIFIERS: usize = 20;

/// More than any number takes. The longest is `%.99f` of -1e308, with 410 bytes.
const MAX_NUMBER_TEXT: usize = 420;

/// `%q` checks for memory and for a kill after this many bytes.
const QUOTED_PIECE: usize = 4096;

/// The flags of a conversion, as bits.
mod flag {
    pub(super) const LEFT: u8 = 1;
    pub(super) const PLUS: u8 = 2;
    pub(super) const SPACE: u8 = 4;
    pub(super) const ALTERNATE: u8 = 8;
    pub(super) const ZERO: u8 = 16;
    pub(super) const PRECISION: u8 = 32;
    /// The modifiers are not flags, a width and a precision of up to two digits, in that order.
    pub(super) const MALFORMED: u8 = 64;

    pub(super) const UNSIGNED: u8 = LEFT | ZERO | PRECISION;
    pub(super) const SIGNED: u8 = UNSIGNED | PLUS | SPACE;
}

/// One conversion, such as `%-5.2f`.
struct Conversion<'a> {
    /// All of it but the `%`.
    text: &'a [u8],
    letter: u8,
    flags: u8,
    width: usize,
    precision: u8,
}

impl<'a> Conversion<'a> {
    /// Reads the conversion that starts `text`, which follows a `%`.
    #[inline(always)]
    fn parse(text: &'a [u8]) -> Result<Self> {
        let byte = |at: usize| text.get(at).copied().unwrap_or(0);
        if let letter @ b'A'.. = byte(0) {
            return Ok(Self { text: &text[..1], letter, flags: 0, width: 0, precision: 0 });
        }
        let (mut flags, mut at) = (0, 0);
        loop {
            flags |= match byte(at) {
                b'-' => flag::LEFT,
                b'+' => flag::PLUS,
                b' ' => flag::SPACE,
                b'#' => flag::ALTERNATE,
                b'0' => flag::ZERO,
                _ => break,
            };
            at += 1;
        }
        let two_digits = |at: &mut usize| {
            let mut number = 0;
            for _ in 0..2 {
                let digit @ b'0'..=b'9' = byte(*at) else { break };
                (number, *at) = (number * 10 + (digit - b'0'), *at + 1);
            }
            number
        };
        let width = usize::from(two_digits(&mut at));
        let mut precision = 0;
        if byte(at) == b'.' {
            at += 1;
            flags |= flag::PRECISION;
            precision = two_digits(&mut at);
        }
        while matches!(byte(at), b'-' | b'+' | b' ' | b'#' | b'.' | b'0'..=b'9') {
            at += 1;
            flags |= flag::MALFORMED;
        }
        if at > MAX_MODIFIERS {
            return Err(Error::message("invalid format (too long)"));
        }
        Ok(Self {
            text: &text[..text.len().min(at + 1)],
            letter: byte(at),
            flags,
            width,
            precision,
        })
    }

    fn has(&self, flag: u8) -> bool {
        self.flags & flag != 0
    }

    fn is_bare(&self) -> bool {
        self.text.len() == 1
    }

    #[inline]
    fn allow(&self, flags: u8) -> Result<()> {
        if self.has(!flags) {
            Err(self.error("invalid conversion specification: '%", "'"))
        } else {
            Ok(())
        }
    }

    #[cold]
    fn error(&self, before: &str, after: &str) -> Error {
        let text = self.text.strip_suffix(b"\0").unwrap_or(self.text);
        Error::message([before.as_bytes(), text, after.as_bytes()].concat())
    }

    /// Starts a number that is not negative.
    fn write_plus(&self, out: &mut Vec<u8>) {
        if self.has(flag::PLUS | flag::SPACE) {
            out.push(if self.has(flag::PLUS) { b'+' } else { b' ' });
        }
    }

    /// Widens what was written from `start`. Zeros, if they are allowed, go in at `digits`.
    #[inline]
    fn pad(&self, out: &mut Vec<u8>, start: usize, digits: Option<usize>) {
        let missing = self.width.saturating_sub(out.len() - start);
        match digits {
            _ if missing == 0 => {}
            _ if self.has(flag::LEFT) => out.resize(out.len() + missing, b' '),
            Some(digits) if self.has(flag::ZERO) => insert(out, digits, missing, b'0'),
            _ => insert(out, start, missing, b' '),
        }
    }

    fn write_padded(&self, out: &mut Vec<u8>, text: &[u8]) {
        let start = out.len();
        out.extend_from_slice(text);
        self.pad(out, start, None);
    }

    fn write_integer(&self, out: &mut Vec<u8>, value: i64) {
        let start = out.len();
        let mut magnitude = value as u64;
        match self.letter {
            b'd' | b'i' if value < 0 => {
                out.push(b'-');
                magnitude = value.unsigned_abs();
            }
            b'x' | b'X' if value != 0 && self.has(flag::ALTERNATE) => {
                out.extend([b'0', self.letter])
            }
            _ => self.write_plus(out),
        }
        let digits = out.len();
        match self.letter {
            b'o' => write_digits::<8>(out, magnitude, b'a'),
            b'x' => write_digits::<16>(out, magnitude, b'a'),
            b'X' => write_digits::<16>(out, magnitude, b'A'),
            _ => write_digits::<10>(out, magnitude, b'a'),
        }
        let count = out.len() - digits;
        let mut least = if self.has(flag::PRECISION) { usize::from(self.precision) } else { 1 };
        if self.letter == b'o' && self.has(flag::ALTERNATE) {
            least = least.max(count + 1);
        }
        if least > count {
            insert(out, digits, least - count, b'0');
        }
        self.pad(out, start, (!self.has(flag::PRECISION)).then_some(digits));
    }

    fn write_float(&self, out: &mut Vec<u8>, value: f64, style: FloatStyle) {
        let start = out.len();
        if value.is_sign_positive() {
            self.write_plus(out);
        }
        let prefix = if style == FloatStyle::Hex { "0x".len() } else { 0 };
        let digits = out.len() + usize::from(value.is_sign_negative()) + prefix;
        let spec = FloatSpec {
            style,
            precision: self.has(flag::PRECISION).then_some(self.precision),
            alternate: self.has(flag::ALTERNATE),
            uppercase: self.letter.is_ascii_uppercase(),
        };
        format_float(out, value, spec);
        self.pad(out, start, value.is_finite().then_some(digits));
    }
}

fn insert(out: &mut Vec<u8>, at: usize, count: usize, filler: u8) {
    let end = out.len();
    // These are too few bytes to repay calls of `memset` and `memmove`.
    for _ in 0..count {
        out.push(filler);
    }
    for offset in (at..end).rev() {
        out.swap(offset, offset + count);
    }
}

/// Writes no digit for zero. `ten` is the digit after 9.
#[inline]
fn write_digits<const BASE: u64>(out: &mut Vec<u8>, mut value: u64, ten: u8) {
    let start = out.len();
    while value != 0 {
        let digit = (value % BASE) as u8;
        out.push(if digit < 10 { b'0' + digit } else { ten + digit - 10 });
        value /= BASE;
    }
    out[start..].reverse();
}

pub(super) struct Format {
    out: Buffer,
    /// How much of the format has been dealt with.
    done: usize,
    /// The slot of the next value.
    argument: usize,
    last_argument: usize,
}

impl Job for Format {
    const FIELDS: &[&str] = &["format_offset", "next_slot", "last_slot"];
    const HOLDS_MEMORY: bool = true;

    #[inline]
    fn start(call: &mut Call, _: &mut Answer) -> JobResult<Self> {
        Ok(Self { out: Buffer::new(call), done: 0, argument: 2, last_argument: call.top() })
    }

    fn run(&mut self, call: &mut Call, answer: &mut Answer) -> JobResult<Decision> {
        let format = call.arg_str(1)?;
        loop {
            let rest = format.as_bytes().get(self.done..).unwrap_or_default();
            let plain = rest.iter().position(|&byte| byte == b'%').unwrap_or(rest.len());
            if plain > 0 {
                self.out.append(call, &rest[..plain])?;
                self.done += plain;
            }
            let written = self.out.len();
            match &rest[plain..] {
                [] => break,
                [_, b'%', ..] => {
                    self.out.append(call, b"%")?;
                    self.done += 2;
                }
                [_, text @ ..] => {
                    if self.argument > self.last_argument {
                        return Err(call.arg_error(self.argument, "no value").into());
                    }
                    let conversion = Conversion::parse(text)?;
                    self.convert(call, answer, &conversion)?;
                    self.done += 1 + conversion.text.len();
                    self.argument += 1;
                }
            }
            charge_or_pause(call, 4 + (self.out.len() - written) / BYTES_PER_FUEL)?;
        }
        let result = self.out.finish(call)?;
        Ok(call.ret1(result)?)
    }

    fn declare_memory(&mut self, vm: &mut Vm) -> usize {
        self.out.declare_memory(vm)
    }

    fn save(&self) -> SavedState {
        let numbers = [self.done, self.argument, self.last_argument].map(|number| number as i64);
        SavedState { numbers: numbers.into(), bytes: self.out.as_bytes().into() }
    }

    fn restore(saved: &SavedState, slots: &[Value]) -> Option<Self> {
        let &[done, argument, last_argument] = &saved.numbers[..] else { return None };
        let last_argument = up_to(slots.len(), last_argument)?;
        Some(Self {
            out: Buffer::restored(&saved.bytes),
            done: up_to(MAX_STRING_LENGTH, done)?,
            argument: up_to(last_argument + 1, argument)?,
            last_argument,
        })
    }
}

impl Format {
    #[inline]
    fn convert(
        &mut self,
        call: &mut Call,
        answer: &mut Answer,
        conversion: &Conversion,
    ) -> JobResult<()> {
        let n = self.argument;
        let value = call.arg(n);
        let is_plain = match conversion.text {
            b"d" => value.as_int().is_some(),
            b"s" => !answer.is_waiting() && call.metamethod(value, Event::ToString).is_none(),
            _ => false,
        };
        if is_plain && self.out.append_value(call, b"", value)? {
            return Ok(());
        }
        if conversion.letter == b's' {
            let text = text_of(call, answer, value)?;
            return Ok(self.write_string(call, conversion, text)?);
        }
        let out = self.out.with_room(call, MAX_NUMBER_TEXT)?;
        match conversion.letter {
            b'c' => {
                conversion.allow(flag::LEFT)?;
                conversion.write_padded(out, &[call.arg_int(n)? as u8]);
            }
            b'd' | b'i' | b'u' | b'o' | b'x' | b'X' => {
                let value = call.arg_int(n)?;
                conversion.allow(match conversion.letter {
                    b'd' | b'i' => flag::SIGNED,
                    b'u' => flag::UNSIGNED,
                    _ => flag::UNSIGNED | flag::ALTERNATE,
                })?;
                conversion.write_integer(out, value);
            }
            b'a' | b'A' => {
                conversion.allow(flag::SIGNED | flag::ALTERNATE)?;
                conversion.write_float(out, call.arg_float(n)?, FloatStyle::Hex);
            }
            b'e' | b'E' | b'f' | b'g' | b'G' => {
                let value = call.arg_float(n)?;
                conversion.allow(flag::SIGNED | flag::ALTERNATE)?;
                let style = match conversion.letter {
                    b'f' => FloatStyle::Fixed,
                    b'e' | b'E' => FloatStyle::Scientific,
                    _ => FloatStyle::General,
                };
                conversion.write_float(out, value, style);
            }
            b'p' => {
                conversion.allow(flag::LEFT)?;
                let identity = call.identity(value)?.map(|_| tostring::address(call, value));
                let text = identity.transpose()?;
                conversion.write_padded(out, text.as_deref().unwrap_or("(null)").as_bytes());
            }
            b'q' if conversion.is_bare() => self.write_literal(call)?,
            b'q' => return Err(Error::message("specifier '%q' cannot have modifiers").into()),
            _ => return Err(conversion.error("invalid conversion '%", "' to 'format'").into()),
        }
        Ok(())
    }

    #[inline]
    fn write_string(&mut self, call: &mut Call, conversion: &Conversion, text: Str) -> Result<()> {
        if conversion.is_bare() {
            return self.out.append_value(call, b"", text.into()).map(drop);
        }
        let mut bytes = text.as_bytes();
        call.charge(bytes.len() / BYTES_PER_FUEL);
        if memchr::memchr(0, bytes).is_some() {
            return Err(call.arg_error(self.argument, "string contains zeros"));
        }
        conversion.allow(flag::LEFT | flag::PRECISION)?;
        if conversion.has(flag::PRECISION) {
            bytes = bytes.get(..conversion.precision.into()).unwrap_or(bytes);
        }
        self.out.reserve(call, bytes.len().max(conversion.width), text.into())?;
        conversion.write_padded(self.out.with_room(call, 0)?, bytes);
        Ok(())
    }

    /// `%q`: Lua source that gives the argument back.
    fn write_literal(&mut self, call: &mut Call) -> Result<()> {
        let out = self.out.with_room(call, MAX_NUMBER_TEXT)?;
        match call.arg(self.argument).kind() {
            Kind::Str(text) => return self.write_quoted(call, text.as_bytes()),
            Kind::Nil => out.extend(b"nil"),
            Kind::Bool(true) => out.extend(b"true"),
            Kind::Bool(false) => out.extend(b"false"),
            // In decimal it would be read as the negation of a float.
            Kind::Int(i64::MIN) => out.extend(b"0x8000000000000000"),
            Kind::Int(int) => out.extend(NumberText::new(Number::Int(int)).as_bytes()),
            Kind::Float(f64::INFINITY) => out.extend(b"1e9999"),
            Kind::Float(f64::NEG_INFINITY) => out.extend(b"-1e9999"),
            Kind::Float(float) if float.is_nan() => out.extend(b"(0/0)"),
            Kind::Float(float) => Conversion::parse(b"a")?.write_float(out, float, FloatStyle::Hex),
            _ => return Err(call.arg_error(self.argument, "value has no literal form")),
        }
        Ok(())
    }

    fn write_quoted(&mut self, call: &mut Call, text: &[u8]) -> Result<()> {
        self.out.append(call, b"\"")?;
        for (piece, start) in text.chunks(QUOTED_PIECE).zip((0..).step_by(QUOTED_PIECE)) {
            let out = self.out.with_room(call, piece.len() * "\\000".len())?;
            for (&byte, next) in piece.iter().zip(start + 1..) {
                if matches!(byte, b'"' | b'\\' | b'\n') {
                    out.extend([b'\\', byte]);
                } else if byte.is_ascii_control() {
                    let width = if text.get(next).is_some_and(u8::is_ascii_digit) { 3 } else { 0 };
                    write!(out, "\\{byte:0width$}").expect("a vector takes any bytes");
                } else {
                    out.push(byte);
                }
            }
            charge_or_kill(call, piece.len() / 4)?;
        }
        self.out.append(call, b"\"")
    }
}

/// `tostring(value)`
#[inline]
fn text_of(call: &mut Call, answer: &mut Answer, value: Value) -> JobResult<Str> {
    if answer.claim() {
        return Ok(tostring::finish(call)?);
    }
    match tostring::begin(call, value)? {
        Text::Ready(text) => Ok(text),
        Text::Deferred(handler) => Err(Interruption::calling(call, [handler, value])),
    }
}
