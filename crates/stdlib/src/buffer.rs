//! A string under construction, which stays within the VM's memory limit.
//!
//! Growing is a safe point. Text that is being appended must belong to a reachable string, unless
//! it is passed as a value.

use ciranda_number::NumberText;
use ciranda_vm::{Error, MAX_STRING_LENGTH, Result, Str, Value, Vm};

/// A string this long fits in what any step of a native function may allocate unannounced.
const SMALL_STRING: usize = 16 << 10;

const MIN_CAPACITY: usize = 256;

#[derive(Default)]
pub(crate) struct Buffer {
    bytes: Vec<u8>,
    /// The part of the capacity that the VM already counts as in use.
    declared: usize,
}

impl Buffer {
    #[inline]
    pub(crate) fn new(vm: &mut Vm) -> Self {
        Self { bytes: vm.take_buffer(), declared: 0 }
    }

    /// A buffer that holds the bytes of a saved job.
    pub(crate) fn restored(bytes: &[u8]) -> Self {
        Self { bytes: bytes.to_vec(), declared: 0 }
    }

    pub(crate) fn as_bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// See [`crate::job::Job::declare_memory`].
    #[inline]
    pub(crate) fn declare_memory(&mut self, vm: &mut Vm) -> usize {
        if self.declared == 0 && self.bytes.capacity() > 2 * self.bytes.len() + SMALL_STRING {
            self.give_back_spare_capacity(vm);
        }
        self.declared = self.bytes.capacity();
        self.declared
    }

    /// The VM's buffer may have grown for some other string, and must not count as this job's.
    #[inline(never)]
    fn give_back_spare_capacity(&mut self, vm: &mut Vm) {
        let mut own = Vec::with_capacity(self.bytes.len() + MIN_CAPACITY);
        own.extend_from_slice(&self.bytes);
        vm.keep_buffer(std::mem::replace(&mut self.bytes, own));
    }

    /// The bytes so far, to which at most `room` more may be added.
    #[inline]
    pub(crate) fn with_room(&mut self, vm: &mut Vm, room: usize) -> Result<&mut Vec<u8>> {
        self.reserve(vm, room, Value::NIL)?;
        Ok(&mut self.bytes)
    }

    #[inline]
    pub(crate) fn append(&mut self, vm: &mut Vm, text: &[u8]) -> Result<()> {
        append_bytes(self.with_room(vm, text.len())?, text);
        Ok(())
    }

    /// Appends `before` and then a string or a number. Does nothing, and says so, for other values.
    #[inline]
    pub(crate) fn append_value(
        &mut self,
        vm: &mut Vm,
        before: &[u8],
        value: Value,
    ) -> Result<bool> {
        let (string, number);
        let text = if let Some(text) = value.as_str() {
            string = text;
            string.as_bytes()
        } else if let Some(value) = value.as_number() {
            number = NumberText::new(value);
            number.as_bytes()
        } else {
            return Ok(false);
        };
        self.reserve(vm, before.len() + text.len(), value)?;
        append_bytes(&mut self.bytes, before);
        append_bytes(&mut self.bytes, text);
        Ok(true)
    }

    /// Appends `before` and a string for each of the leading strings of `items` that fit as it is.
    /// Says how many those were.
    #[inline]
    pub(crate) fn append_strings(&mut self, before: &[u8], items: &[Value]) -> usize {
        let bytes = &mut self.bytes;
        for (count, item) in items.iter().enumerate() {
            let room = bytes.capacity() - bytes.len();
            let Some(text) = item.as_str().filter(|text| before.len() + text.len() <= room) else {
                return count;
            };
            append_bytes(bytes, before);
            append_bytes(bytes, text.as_bytes());
        }
        items.len()
    }

    #[inline]
    pub(crate) fn len(&self) -> usize {
        self.bytes.len()
    }

    /// Makes the string, and leaves the buffer empty.
    #[inline]
    pub(crate) fn finish(&mut self, vm: &mut Vm) -> Result<Str> {
        if self.bytes.len() > SMALL_STRING {
            vm.make_room(self.bytes.len())?;
        }
        vm.string_from_buffer(std::mem::take(&mut self.bytes))
    }

    /// Makes room for `room` more bytes, keeping `keep` alive.
    #[inline]
    pub(crate) fn reserve(&mut self, vm: &mut Vm, room: usize, keep: Value) -> Result<()> {
        if room <= self.bytes.capacity() - self.bytes.len() {
            Ok(())
        } else {
            self.grow(vm, room, keep)
        }
    }

    #[cold]
    fn grow(&mut self, vm: &mut Vm, room: usize, keep: Value) -> Result<()> {
        let needed = self.bytes.len().saturating_add(room);
        if needed > MAX_STRING_LENGTH {
            return Err(Error::message("resulting string too large"));
        }
        // Doubling could refuse a string that fits under the limit together with its copy.
        let capacity = needed.max(self.bytes.capacity() / 2 * 3).max(MIN_CAPACITY);
        vm.push(keep)?;
        vm.make_room(capacity - self.declared)?;
        vm.pop();
        self.bytes.try_reserve_exact(capacity - self.bytes.len()).map_err(|_| Error::memory())
    }
}

/// Spares the shortest pieces, which are common, a call of `memcpy`.
#[inline(always)]
fn append_bytes(bytes: &mut Vec<u8>, text: &[u8]) {
    match *text {
        [] => {}
        [byte] => bytes.push(byte),
        [a, b] => bytes.extend_from_slice(&[a, b]),
        _ => bytes.extend_from_slice(text),
    }
}
