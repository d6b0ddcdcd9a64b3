//! Sweeping: freeing the objects that marking did not reach, a page at a time.

use crate::heap::{Flags, Heap, Object};
use crate::object::Typed;

/// What an entry in the table of printed identities counts as.
pub(crate) const IDENTITY_BYTES: usize = 24;

impl Heap {
    /// Does about `budget` of sweeping, and returns what is left of it if every page is swept.
    pub(super) fn sweep(&mut self, mut budget: usize) -> Option<usize> {
        let marked = self.collector.marked;
        while let Some(page) = self.pages.next_unswept() {
            let (work, block_bytes) = (page.block_count().max(32), page.block_bytes());
            let mut freed = 0;
            let swept = page.sweep(|object| {
                let colour = object.colour.get();
                if colour != marked && colour != 0 {
                    self.release(object);
                    freed += 1;
                }
                colour != marked
            });
            self.refund(freed * block_bytes);
            self.pages.take_back(swept);
            budget = budget.checked_sub(work)?;
        }
        Some(budget)
    }

    /// Frees what a dead object owns outside its block.
    #[inline(always)]
    fn release(&mut self, object: Object) {
        if object.has(Flags::IDENTIFIED) {
            self.collector.identities.remove(&(object.as_ptr().addr() as u64));
            self.refund(IDENTITY_BYTES);
        }
        match object.typed() {
            Typed::Table(table) => table.release(self),
            Typed::Str(string) => self.release_string(string),
            Typed::Thread(thread) => {
                thread.release(self);
                self.collector.freed_threads += 1;
            }
            Typed::Userdata(userdata) => userdata.release(self),
            Typed::Proto(proto) => proto.release(self),
            _ => {}
        }
    }
}

impl Drop for Heap {
    /// Sweeps with a colour that no object has.
    fn drop(&mut self) {
        self.strings.forget_all();
        self.collector.marked = u8::MAX;
        self.pages.begin_sweep();
        self.sweep(usize::MAX);
        #[cfg(feature = "stress")]
        self.check_account();
    }
}
