//! Counts the bytes that a script holds outside its heap, where other threads may free them.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use ciranda_vm::{Error, Result, Vm};

use crate::state::state;

/// The sum of one VM's charges.
#[derive(Clone, Default)]
pub(crate) struct ExternalBytes(Arc<AtomicUsize>);

impl ExternalBytes {
    pub fn total(&self) -> usize {
        self.0.load(Relaxed)
    }
}

/// Bytes that count toward a VM's memory limit until this is dropped.
#[derive(Default)]
pub(crate) struct Charge {
    total: ExternalBytes,
    bytes: usize,
    /// What the heap left of the limit when the charge was opened.
    room: usize,
}

impl Charge {
    pub fn new(vm: &mut Vm) -> Self {
        let room =
            vm.memory_limit().map_or(usize::MAX, |limit| limit.saturating_sub(vm.memory_used()));
        Self { total: state(vm).external_bytes.clone(), bytes: 0, room }
    }

    /// A charge for work that cannot stop to collect garbage, so the heap does not count against it.
    pub fn beside_heap(vm: &mut Vm) -> Self {
        let room = vm.memory_limit().unwrap_or(usize::MAX);
        Self { total: state(vm).external_bytes.clone(), bytes: 0, room }
    }

    pub fn add(&mut self, bytes: usize) -> Result<()> {
        self.bytes += bytes;
        let total = self.total.0.fetch_add(bytes, Relaxed) + bytes;
        if total > self.room { Err(Error::memory()) } else { Ok(()) }
    }

    pub fn bytes(&self) -> usize {
        self.bytes
    }
}

impl Drop for Charge {
    fn drop(&mut self) {
        self.total.0.fetch_sub(self.bytes, Relaxed);
    }
}
