//! Reading files by the formats of `read`. Every function here is a safe point.

use ciranda_vm::limits::BYTES_PER_FUEL;
use ciranda_vm::{Call, Error, MAX_STRING_LENGTH, Value, Vm};

use super::formats::{Format, Lookahead, read_number};
use super::stream::{BUFFER_SIZE, Buffering, Device, Failure, SharedStream, Stream};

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
        let format = if n > last { Format::DEFAULT } else { Format::from_arg(call, n)? };
        let mut text = call.take_buffer();
        let found = match format {
            Format::Line { keep_end } => read_line(call, stream, &mut text, keep_end)?,
            Format::Count(count) => {
                !stream.fill(call)?.is_empty()
                    && read_bytes(call, stream, &mut text, count).map(|()| true)?
            }
            Format::All => read_bytes(call, stream, &mut text, usize::MAX).map(|()| true)?,
            Format::Number => match read_number(&mut Reader { vm: call, stream })? {
                Some(number) => {
                    call.push(number)?;
                    continue;
                }
                None => false,
            },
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
    let input = super::c_files::standard_input(vm);
    let stream = match file {
        Some(file) => &mut Stream::new(
            Device::File { file, readable: true, writable: false },
            Buffering::Full,
        ),
        None => &mut *input.lock(vm),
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

struct Reader<'a> {
    vm: &'a mut Vm,
    stream: &'a mut Stream,
}

impl Lookahead for Reader<'_> {
    type Error = Failure;

    fn peek(&mut self) -> Outcome<Option<u8>> {
        self.stream.peek(self.vm)
    }

    fn advance(&mut self) {
        self.stream.consume(1);
    }
}
