//! Predicting where a call goes, which otherwise takes three loads in a row to find.
//!
//! The instruction keeps the address in `k`, and uses that copy if it is right. The processor
//! predicts the test, so the callee need not wait for the loads.

use std::hint::cold_path;
use std::ptr;

use super::code::{Ip, Operands};
use super::dispatch::Cpu;
use super::optimiser_fence;
use crate::object::Closure;

/// A wrong copy is replaced when these bits of the fuel are clear, which is about one time in 64.
/// Replacing it each time would make the test itself hard to predict.
const REFRESH_BITS: i64 = 0x1f8;

impl Cpu<'_> {
    /// The first instruction of `closure`, for a handler that has no other use for `k`.
    #[inline(always)]
    pub(super) fn entry_of(&self, closure: Closure) -> Ip {
        let (entry, operands) = (closure.proto.entry.get(), self.operands());
        let address = entry.address().expose_provenance() as u64;
        if opaque(operands.k) == address {
            optimiser_fence();
            return Ip::at(ptr::with_exposed_provenance_mut(operands.k as usize));
        }
        if self.vm.fuel & REFRESH_BITS == 0 {
            cold_path();
            self.ip.operands.set(Operands { k: address, ..operands });
        }
        entry
    }
}

/// `word`. Comparing this tells the optimiser nothing, so it cannot use the other side instead.
#[inline(always)]
fn opaque(#[cfg_attr(not(tail_dispatch), expect(unused_mut))] mut word: u64) -> u64 {
    #[cfg(tail_dispatch)]
    // SAFETY: there is no instruction to go wrong.
    unsafe {
        std::arch::asm!("/* {} */", inout(reg) word, options(nomem, nostack, preserves_flags));
    }
    word
}
