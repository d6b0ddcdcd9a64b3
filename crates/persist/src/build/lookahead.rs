//! Tells the VM of the short strings that a large graph has in store.
//!
//! Interning them would otherwise mostly wait for memory. They are found by their looks, with no
//! parsing: a wrong guess costs a little time, and room in proportion to the bytes that it rests on.

use ciranda_vm::Vm;
use ciranda_vm::image::StringPrefetcher;

use crate::wire::tag;

/// The strings of a shorter graph fit the processor's caches.
const LEAST_BYTES: usize = 256 << 10;
const STRINGS_PER_BATCH: usize = 16;

/// The texts in some bytes that seem to be those of interned strings.
struct LikelyStrings<'a>(&'a [u8]);

impl<'a> Iterator for LikelyStrings<'a> {
    type Item = &'a [u8];

    #[inline]
    fn next(&mut self) -> Option<&'a [u8]> {
        loop {
            match *self.0 {
                [tag::STRING, length @ 2..=40, b' '..=u8::MAX, ..] => {
                    self.0 = &self.0[2..];
                    return self.0.split_off(..usize::from(length));
                }
                [_, ref rest @ ..] => {
                    self.0 = &rest[memchr::memchr(tag::STRING, rest).unwrap_or(rest.len())..];
                }
                [] => return None,
            }
        }
    }
}

pub(super) struct Lookahead<'a> {
    strings: LikelyStrings<'a>,
    prefetcher: StringPrefetcher,
    /// The next batch is due when fewer bytes than this are unread: at the start of the last one.
    due_at: usize,
}

impl<'a> Lookahead<'a> {
    /// `None` for a graph that is too short to gain from it.
    pub fn start(vm: &mut Vm, graph: &'a [u8]) -> Option<Self> {
        (graph.len() >= LEAST_BYTES).then_some(())?;
        let prefetcher = vm.expect_strings(LikelyStrings(graph).count())?;
        Some(Self { strings: LikelyStrings(graph), prefetcher, due_at: graph.len() })
    }

    #[inline]
    pub fn keep_ahead_of(&mut self, vm: &Vm, unread: &[u8]) {
        if unread.len() < self.due_at {
            self.due_at = self.strings.0.len();
            for text in self.strings.by_ref().take(STRINGS_PER_BATCH) {
                self.prefetcher.prefetch(vm, text);
            }
        }
    }
}
