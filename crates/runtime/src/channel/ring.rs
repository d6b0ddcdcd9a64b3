//! A ring buffer of Lua values, in a table that the channel's object keeps alive.

use ciranda_vm::{Result, Table, Userdata, Value, Vm};

/// The slot of the channel's object that holds the table.
pub(super) const TABLE_SLOT: usize = 0;

/// A free place. It is not nil, so the table stays an array and a write never allocates.
const FREE: Value = Value::FALSE;

/// An emptied ring with more places than this gives its table back.
const MAX_IDLE_SIZE: usize = 1024;

#[derive(Default)]
pub(super) struct Ring {
    first: usize,
    len: usize,
    /// The table's size: zero, or a power of two.
    size: usize,
    /// Whether room was promised ahead, and must stay.
    is_pinned: bool,
}

#[inline]
fn table(owner: Userdata) -> Table {
    owner.slot(TABLE_SLOT).and_then(Value::as_table).expect("a ring with places has a table")
}

impl Ring {
    #[inline]
    pub fn len(&self) -> usize {
        self.len
    }

    #[inline]
    fn key(&self, position: usize) -> i64 {
        ((self.first + position) & (self.size - 1)) as i64 + 1
    }

    #[inline(always)]
    pub fn get(&self, vm: &Vm, owner: Userdata, position: usize) -> Value {
        vm.raw_get_int(table(owner), self.key(position))
    }

    /// Makes room for `len` values, for good. A safe point.
    pub fn reserve(&mut self, vm: &mut Vm, owner: Userdata, len: usize) -> Result<()> {
        self.is_pinned = true;
        if len > self.size { self.grow(vm, owner, len) } else { Ok(()) }
    }

    #[cold]
    fn grow(&mut self, vm: &mut Vm, owner: Userdata, len: usize) -> Result<()> {
        let size = len.checked_next_power_of_two().unwrap_or(len);
        vm.make_room(size.saturating_mul(size_of::<Value>()))?;
        self.resize(vm, owner, size)
    }

    fn resize(&mut self, vm: &mut Vm, owner: Userdata, size: usize) -> Result<()> {
        let grown = vm.table(size, 0)?;
        for position in 0..size {
            let value = if position < self.len { self.get(vm, owner, position) } else { FREE };
            vm.raw_set_int(grown, position as i64 + 1, value)?;
        }
        vm.set_userdata_slot(owner, TABLE_SLOT, grown.into());
        (self.first, self.size) = (0, size);
        Ok(())
    }

    /// A safe point, if the ring is full.
    #[inline(always)]
    pub fn push(&mut self, vm: &mut Vm, owner: Userdata, value: Value) -> Result<()> {
        if self.len == self.size {
            self.grow(vm, owner, self.len + 1)?;
        }
        vm.raw_set_int(table(owner), self.key(self.len), value)?;
        self.len += 1;
        Ok(())
    }

    pub fn push_without_collecting(
        &mut self,
        vm: &mut Vm,
        owner: Userdata,
        value: Value,
    ) -> Result<()> {
        if self.len == self.size {
            self.resize(vm, owner, (2 * self.size).max(1))?;
        }
        self.push(vm, owner, value)
    }

    pub fn push_if_room(&mut self, vm: &mut Vm, owner: Userdata, value: Value) -> bool {
        self.len < self.size && self.push(vm, owner, value).is_ok()
    }

    #[inline(always)]
    pub fn pop(&mut self, vm: &mut Vm, owner: Userdata) -> Result<Option<Value>> {
        if self.len == 0 {
            return Ok(None);
        }
        let value = self.get(vm, owner, 0);
        vm.raw_set_int(table(owner), self.key(0), FREE)?;
        self.first = (self.first + 1) & (self.size - 1);
        self.len -= 1;
        if self.len == 0 && self.size > MAX_IDLE_SIZE && !self.is_pinned {
            vm.set_userdata_slot(owner, TABLE_SLOT, Value::NIL);
            *self = Self::default();
        }
        Ok(Some(value))
    }
}
