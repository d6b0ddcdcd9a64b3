//! Bounds on copying a script's tables into Rust collections.
//!
//! A small table can describe a vast value: it may hold one long string a million times, or be a
//! cycle. So a copy is limited in depth, may not outgrow the memory limit, and costs fuel.

pub(crate) use ciranda_stdlib::{is_name, key_text};
use ciranda_vm::{Table, Value as Raw};

use crate::{Cx, Error, Result};

/// How deeply values may nest when they are converted.
const MAX_CONVERSION_DEPTH: usize = 64;
/// How many `nil`s a list may have. A sparse table can have a length far beyond its size.
const MAX_HOLES: usize = 1 << 20;
const BYTES_PER_FUEL: usize = 16;
const FUEL_PER_CHECK: usize = 10_000;

/// The conversion in progress.
#[derive(Default)]
pub(crate) struct Copying {
    depth: usize,
    bytes: usize,
    holes: usize,
    /// Fuel that has been charged since the limits were last checked.
    unchecked_fuel: usize,
}

impl Cx {
    /// Converts the parts of a larger value, and drops the slots that `body` pushed.
    pub(crate) fn copying<T>(&mut self, body: impl FnOnce(&mut Cx) -> Result<T>) -> Result<T> {
        struct Level<'a>(&'a mut Cx);
        impl Drop for Level<'_> {
            fn drop(&mut self) {
                let copying = &mut self.0.state().entry.borrow_mut().copying;
                copying.depth -= 1;
                if copying.depth == 0 {
                    *copying = Copying::default();
                }
            }
        }
        let mut entry = self.state().entry.borrow_mut();
        if entry.copying.depth == MAX_CONVERSION_DEPTH {
            return Err(too_deep());
        }
        entry.copying.depth += 1;
        drop(entry);
        Level(self).0.scoped(body)
    }

    /// Counts bytes that the conversion in progress, if there is one, is about to take.
    pub(crate) fn count_copied(&mut self, bytes: usize) -> Result<()> {
        let (vm, state) = self.parts();
        let mut entry = state.entry.borrow_mut();
        let fuel = 1 + bytes / BYTES_PER_FUEL;
        vm.charge(fuel);
        if entry.copying.depth == 0 {
            return Ok(());
        }
        entry.copying.bytes = entry.copying.bytes.saturating_add(bytes);
        let is_over = vm.memory_limit().is_some_and(|limit| entry.copying.bytes > limit);
        entry.copying.unchecked_fuel += fuel;
        let is_check_due = entry.copying.unchecked_fuel >= FUEL_PER_CHECK;
        entry.copying.unchecked_fuel %= FUEL_PER_CHECK;
        drop(entry);
        let allowed = match (is_over, is_check_due) {
            (true, _) => Err(ciranda_vm::Error::memory()),
            (false, true) => state.check_limits(vm),
            (false, false) => Ok(()),
        };
        self.check(allowed)
    }

    /// Charges for a turn of a loop whose length a script chose, and fails if a limit is reached.
    pub(crate) fn count_work(&mut self, fuel: usize) -> Result<()> {
        let (vm, state) = self.parts();
        vm.charge(fuel);
        let allowed = if vm.out_of_fuel() { state.check_limits(vm) } else { Ok(()) };
        self.check(allowed)
    }

    /// Item `index` of a list that is being copied into items of `size` bytes.
    pub(crate) fn copied_item(&mut self, list: Table, index: i64, size: usize) -> Result<Raw> {
        self.count_copied(size)?;
        let item = self.vm().raw_get_int(list, index);
        if item.is_nil() {
            let copying = &mut self.state().entry.borrow_mut().copying;
            copying.holes += 1;
            if copying.holes > MAX_HOLES {
                return Err(Error::conversion(format!("list has more than {MAX_HOLES} holes")));
            }
        }
        Ok(item)
    }

    /// Moves a traversal on. Slots `at` and `at + 1` hold its key and value, and so root them.
    pub(crate) fn copied_pair(
        &mut self,
        table: Table,
        at: usize,
        size: usize,
    ) -> Result<Option<(Raw, Raw)>> {
        self.count_copied(size)?;
        let key = self.vm().slot(at);
        let next = self.vm().next(table, key);
        let Some((key, value)) = self.check(next)? else { return Ok(None) };
        self.vm().set_slot(at, key);
        self.vm().set_slot(at + 1, value);
        Ok(Some((key, value)))
    }

    /// Pushes the two slots of a traversal, and returns the position of the first.
    pub(crate) fn start_traversal(&mut self) -> Result<usize> {
        self.push(Raw::NIL)?;
        self.push(Raw::NIL)?;
        Ok(self.vm().top() - 1)
    }
}

fn too_deep() -> Error {
    Error::conversion(format!("value is nested more than {MAX_CONVERSION_DEPTH} deep"))
}
