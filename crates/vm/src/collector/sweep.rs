//! Sweeping: freeing the objects that marking did not reach, a span at a time.

use crate::heap::{Flags, Heap, Object, Objects, Span, Unswept};
use crate::object::Typed;
use crate::value::Tag;

/// What an entry in the table of printed identities counts as.
pub(crate) const IDENTITY_BYTES: usize = 24;

/// Work is counted in slots marked. Sweeping past so many bytes counts as one.
const BYTES_PER_WORK: usize = 96;
/// What freeing something that an object owns counts as.
const RELEASE_WORK: usize = 2;
/// What freeing a large object counts as, at least.
const LARGE_WORK: usize = 16;

impl Heap {
    /// Does about `budget` of sweeping, and returns what is left of it if everything is swept.
    pub(super) fn sweep(&mut self, mut budget: usize) -> Option<usize> {
        while let Some(unswept) = self.objects.next_unswept() {
            let work = match unswept {
                Unswept::Young(span) => {
                    let (last_gap, work) = self.sweep_span(span);
                    // SAFETY: nothing after the span's last survivor is alive.
                    unsafe { self.objects.add_hole(last_gap) };
                    work
                }
                Unswept::Page(page) => self.sweep_page(page),
                Unswept::Large(large) if self.collector.is_marked(large.object()) => {
                    self.objects.keep_large(large);
                    4
                }
                Unswept::Large(large) => {
                    self.release(large.object());
                    self.refund(large.bytes);
                    LARGE_WORK + large.bytes / 1024
                }
            };
            budget = budget.checked_sub(work)?;
        }
        Some(budget)
    }

    fn sweep_page(&mut self, page: Span) -> usize {
        let (last_gap, work) = self.sweep_span(page);
        // SAFETY: nothing after the page's last survivor is alive, and a page with none has had
        // no hole listed.
        unsafe {
            if last_gap.bytes() == page.bytes() {
                Objects::free_page(page, &mut self.pool);
            } else {
                self.objects.add_hole(last_gap);
                self.objects.keep_page(page);
            }
        }
        work
    }

    /// Releases the dead objects of `span`, and makes holes of the gaps before its survivors.
    /// Returns the gap after the last, and the work done.
    #[inline(never)]
    fn sweep_span(&mut self, span: Span) -> (Span, usize) {
        let (mut rest, mut gap, marked) = (span, span, self.collector.marked);
        let (mut kept_bytes, mut work) = (0, 2 + span.bytes() / BYTES_PER_WORK);
        loop {
            rest.skip_plain_garbage(marked);
            let Some((object, bytes)) = rest.pop_block() else { break };
            if object.colour.get() & marked != 0 {
                let before = gap.before(object);
                if before.bytes() > 0 {
                    // SAFETY: every object in the gap has been found dead, and released.
                    unsafe { self.objects.add_hole(before) };
                }
                (gap, kept_bytes) = (rest, kept_bytes + bytes);
            } else if object.tag() == Tag::Nil {
                // A hole was not counted as in use, so it is not refunded.
                kept_bytes += bytes;
            } else {
                work += self.release(object);
            }
        }
        self.refund_blocks(span.bytes() - kept_bytes);
        (gap, work)
    }

    /// Frees what a dead object owns outside its block, and returns the work done.
    #[inline(always)]
    fn release(&mut self, object: Object) -> usize {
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
            _ => return 0,
        }
        RELEASE_WORK
    }
}

impl Drop for Heap {
    /// Sweeps with a mark that no object has.
    fn drop(&mut self) {
        self.strings.forget_all();
        self.free_all_code();
        self.collector.marked = 0;
        // What a sweep under way has yet to reach is in the pages as well.
        self.objects.forget_unswept_young();
        self.begin_sweep(true);
        self.sweep(usize::MAX);
        #[cfg(feature = "stress")]
        self.check_account();
    }
}
