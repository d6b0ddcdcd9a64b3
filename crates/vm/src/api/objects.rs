//! Making strings, functions and userdata.

use ciranda_bytecode::Verified;

use crate::collector::IDENTITY_BYTES;
use crate::heap::Flags;
use crate::limits::BYTES_PER_FUEL;
use crate::object::{Closure, NativeClosure, Proto, Upvalue};
use crate::value::Tag;
use crate::{Function, Native, Result, Str, Userdata, Value, Vm};

/// A buffer that has grown past this is not kept for the next use.
const KEPT_BUFFER_BYTES: usize = 1 << 20;
/// Printed identities start here and go up in such steps, so that they look like addresses.
const FIRST_IDENTITY: u64 = 0x5500_0000_0000;
const IDENTITY_STEP: u64 = 16;

impl Vm {
    /// A string with these bytes.
    #[inline]
    pub fn string(&mut self, bytes: &[u8]) -> Result<Str> {
        self.charge(bytes.len() / BYTES_PER_FUEL);
        self.heap.string(bytes)
    }

    /// A string with the bytes of `string` in `range`, which it may share.
    #[inline(always)]
    pub fn substring(&mut self, string: Str, range: std::ops::Range<usize>) -> Result<Str> {
        let (substring, copied) = self.heap.substring(string, range)?;
        self.charge(copied / BYTES_PER_FUEL);
        Ok(substring)
    }

    /// A string of `length` bytes, which `fill` writes.
    #[inline]
    pub fn string_with(&mut self, length: usize, fill: impl FnOnce(&mut [u8])) -> Result<Str> {
        let string = self.heap.string_with(length, fill)?;
        self.charge(length / BYTES_PER_FUEL);
        Ok(string)
    }

    /// An empty buffer that may have capacity left from its last use.
    #[inline]
    pub fn take_buffer(&mut self) -> Vec<u8> {
        std::mem::take(&mut self.buffer)
    }

    /// A string with the bytes of `buffer`, which is kept for [`Vm::take_buffer`].
    #[inline]
    pub fn string_from_buffer(&mut self, buffer: Vec<u8>) -> Result<Str> {
        let string = self.string(&buffer);
        self.keep_buffer(buffer);
        string
    }

    /// Keeps `buffer` for [`Vm::take_buffer`], unless it is huge or a larger one is kept already.
    #[inline]
    pub fn keep_buffer(&mut self, mut buffer: Vec<u8>) {
        if (self.buffer.capacity()..=KEPT_BUFFER_BYTES).contains(&buffer.capacity()) {
            buffer.clear();
            self.buffer = buffer;
        }
    }

    /// A native function with up to 255 values of its own.
    #[inline]
    pub fn native_closure(
        &mut self,
        native: &'static Native,
        upvalues: &[Value],
    ) -> Result<Function> {
        Ok(Function(NativeClosure::new(&mut self.heap, native, upvalues)?.into()))
    }

    /// The main function of a chunk. Its first upvalue is `environment`, and any others are nil.
    pub fn load(&mut self, chunk: &Verified, environment: Value) -> Result<Function> {
        self.load_named(chunk, None, environment)
    }

    /// As [`Vm::load`], with `name` for a chunk that has none of its own.
    pub fn load_named(
        &mut self,
        chunk: &Verified,
        name: Option<Str>,
        environment: Value,
    ) -> Result<Function> {
        let before = self.heap.used();
        let proto = Proto::load(&mut self.heap, chunk, name)?;
        self.charge((self.heap.used() - before) / BYTES_PER_FUEL);
        let closure = Closure::new(&mut self.heap, proto, |heap, index| {
            Upvalue::closed(heap, if index == 0 { environment } else { Value::NIL })
        })?;
        self.set_home(Function(closure.into()), environment);
        Ok(Function(closure.into()))
    }

    /// A userdata that owns `data` and has `slots` traced slots, all nil.
    #[inline]
    pub fn userdata<T: 'static>(&mut self, data: T, slots: usize) -> Result<Userdata> {
        self.userdata_with(slots, || data)
    }

    /// Like [`Vm::userdata`], but `make` is called only once there is room for its value.
    #[inline]
    pub fn userdata_with<T: 'static>(
        &mut self,
        slots: usize,
        make: impl FnOnce() -> T,
    ) -> Result<Userdata> {
        Userdata::new(&mut self.heap, slots, make)
    }

    /// A userdata of `length` zero bytes, aligned as `malloc` aligns, with `slots` traced slots.
    pub fn raw_userdata(&mut self, length: usize, slots: usize) -> Result<Userdata> {
        let userdata = Userdata::raw(&mut self.heap, slots, length)?;
        self.charge(length / BYTES_PER_FUEL);
        Ok(userdata)
    }

    /// Sets a traced slot, counting from 0, and returns whether there is such a slot.
    #[inline]
    pub fn set_userdata_slot(&mut self, userdata: Userdata, index: usize, value: Value) -> bool {
        let Some(slot) = userdata.slot_place(index) else { return false };
        slot.set(value);
        self.heap.collector.barrier(userdata.0.erase(), value);
        true
    }

    /// Says how many bytes `userdata` owns outside the heap, which count as in use from now on.
    #[inline]
    pub fn set_external_bytes(&mut self, userdata: Userdata, bytes: usize) -> Result<()> {
        let old = userdata.external_bytes.get();
        match bytes.checked_sub(old) {
            Some(more) => self.heap.charge(more)?,
            None => self.heap.refund(old - bytes),
        }
        userdata.external_bytes.set(bytes);
        Ok(())
    }

    /// What `tostring` and `%p` show in place of an address. Identities are handed out in the order
    /// in which they are asked for, so a run repeats exactly.
    pub fn identity(&mut self, value: Value) -> Result<Option<u64>> {
        if value.tag() < Tag::Light {
            return Ok(None);
        }
        // C code, which makes any number of light userdata, has seen addresses anyway.
        if value.tag() == Tag::Light && self.main_thread.c_thread().is_some() {
            return Ok(Some(value.bits()));
        }
        if let Some(&identity) = self.heap.collector.identities.get(&value.bits()) {
            return Ok(Some(identity));
        }
        self.heap.charge(IDENTITY_BYTES)?;
        value.as_object().inspect(|object| object.set(Flags::IDENTIFIED));
        self.identities_issued += 1;
        let identity = FIRST_IDENTITY + IDENTITY_STEP * self.identities_issued;
        self.heap.collector.identities.insert(value.bits(), identity);
        Ok(Some(identity))
    }
}
