//! The formats of `read`. Every function here is a safe point.

use ciranda_vm::limits::BYTES_PER_FUEL;
use ciranda_vm::{Call, Error, MAX_STRING_LENGTH, Value, Vm};

use super::standard::INPUT;
use super::stream::{BUFFER_SIZE, Buffering, Device, Failure, SharedStream, Stream};
use crate::base::is_space;

/// The longest numeral that the format `n` accepts.
const MAX_NUMERAL_LENGTH: usize = 200;

type Outcome<T> = Result<T, Failure>;

/// Reads by the formats in slots `first` to `last`, or one line if there are none, and pushes the
/// results. A format that finds nothing pushes nil and is the last.
pub(super) fn read_formats(
    call: &mut Call,
    shared: &SharedStream,
    first: usize,
    last: usize,
) -> Outcome<()> {
    call.commit();
    let stream = &mut *shared.lock(call);
    for n in first..=last.max(first) {
        let mut text = call.take_buffer();
        let found = if n > last {
            read_line(call, stream, &mut text, false)?
        } else if call.arg(n).as_number().is_some() {
            let count = usize::try_from(call.arg_int(n)?).map_err(|_| Error::memory())?;
            !stream.fill(call)?.is_empty()
                && read_bytes(call, stream, &mut text, count).map(|()| true)?
        } else {
            let format = call.arg_str(n)?;
            match format.as_bytes().strip_prefix(b"*").unwrap_or(format.as_bytes()).first() {
                Some(&letter @ (b'l' | b'L')) => {
                    read_line(call, stream, &mut text, letter == b'L')?
                }
                Some(b'a') => read_bytes(call, stream, &mut text, usize::MAX).map(|()| true)?,
                Some(b'n') => {
                    Numeral { vm: call, stream, text: &mut text }.scan()?;
                    match ciranda_number::parse(&text).filter(|_| text.len() <= MAX_NUMERAL_LENGTH)
                    {
                        Some(number) => {
                            call.push(number)?;
                            continue;
                        }
                        None => false,
                    }
                }
                _ => return Err(call.arg_error(n, "invalid format").into()),
            }
        };
        if !found {
            return Ok(call.push(Value::NIL)?);
        }
        call.charge(1 + text.len() / BYTES_PER_FUEL);
        call.make_room(text.len())?;
        let text = call.string_from_buffer(text)?;
        call.push(text)?;
    }
    Ok(())
}

/// Appends a line to `text`. False at the end of the file.
pub(super) fn read_line(
    vm: &mut Vm,
    stream: &mut Stream,
    text: &mut Vec<u8>,
    keep_end: bool,
) -> Outcome<bool> {
    loop {
        let ahead = stream.fill(vm)?;
        let (length, end) = (ahead.len(), memchr::memchr(b'\n', ahead));
        append(vm, text, &ahead[..end.map_or(length, |end| end + usize::from(keep_end))])?;
        stream.consume(end.map_or(length, |end| end + 1));
        if end.is_some() || length == 0 {
            return Ok(end.is_some() || !text.is_empty());
        }
    }
}

/// Fills `text` to `count` bytes, or as far as the file goes.
fn read_bytes(vm: &mut Vm, stream: &mut Stream, text: &mut Vec<u8>, count: usize) -> Outcome<()> {
    while text.len() < count {
        let ahead = stream.fill(vm)?;
        let length = ahead.len().min(count - text.len());
        if length == 0 {
            break;
        }
        append(vm, text, &ahead[..length])?;
        stream.consume(length);
    }
    Ok(())
}

/// The rest of `file`, or of standard input.
pub(crate) fn read_to_end(vm: &mut Vm, file: Option<std::fs::File>) -> Outcome<Vec<u8>> {
    let mut text = Vec::new();
    let stream = match file {
        Some(file) => &mut Stream::new(
            Device::File { file, readable: true, writable: false },
            Buffering::Full,
        ),
        None => &mut *INPUT.lock(vm),
    };
    read_bytes(vm, stream, &mut text, usize::MAX)?;
    Ok(text)
}

/// Grows `text` within the memory limit, which an endless file would otherwise pass.
fn append(vm: &mut Vm, text: &mut Vec<u8>, bytes: &[u8]) -> Result<(), Error> {
    let length = text.len() + bytes.len();
    if length > BUFFER_SIZE {
        vm.make_room(length)?;
        if length > MAX_STRING_LENGTH || text.try_reserve(bytes.len()).is_err() {
            return Err(Error::memory());
        }
    }
    text.extend_from_slice(bytes);
    Ok(())
}

/// Takes from a stream the longest text that could begin a numeral.
struct Numeral<'a> {
    vm: &'a mut Vm,
    stream: &'a mut Stream,
    text: &'a mut Vec<u8>,
}

impl Numeral<'_> {
    fn scan(&mut self) -> Outcome<()> {
        while self.stream.fill(self.vm)?.first().is_some_and(|&byte| is_space(byte)) {
            self.stream.consume(1);
        }
        self.accept_one_of(b"+-")?;
        let has_zero = self.accept_one_of(b"0")?;
        let is_hex = has_zero && self.accept_one_of(b"xX")?;
        let is_digit = if is_hex { u8::is_ascii_hexdigit } else { u8::is_ascii_digit };
        let mut has_digits = self.accept_all(is_digit)? || has_zero && !is_hex;
        if self.accept_one_of(b".")? {
            has_digits |= self.accept_all(is_digit)?;
        }
        if has_digits && self.accept_one_of(if is_hex { b"pP" } else { b"eE" })? {
            self.accept_one_of(b"+-")?;
            self.accept_all(u8::is_ascii_digit)?;
        }
        Ok(())
    }

    fn accept_one_of(&mut self, set: &[u8]) -> Outcome<bool> {
        self.accept(|byte| set.contains(byte))
    }

    fn accept_all(&mut self, is_wanted: fn(&u8) -> bool) -> Outcome<bool> {
        let before = self.text.len();
        while self.accept(is_wanted)? {}
        Ok(self.text.len() > before)
    }

    /// The byte that makes the text too long is recorded, but stays in the stream.
    fn accept(&mut self, is_wanted: impl Fn(&u8) -> bool) -> Outcome<bool> {
        let Some(byte) = self.stream.fill(self.vm)?.first().copied().filter(is_wanted) else {
            return Ok(false);
        };
        self.text.push(byte);
        let fits = self.text.len() <= MAX_NUMERAL_LENGTH;
        self.stream.consume(fits.into());
        Ok(fits)
    }
}
