//! Frees shared channels that only each other's queued messages still hold.
//!
//! With every channel locked, no message enters or leaves one. A channel whose count is then wholly
//! explained by queued messages has no holder outside them, and can get none, except through a
//! channel that has. What cannot be reached from those is garbage.

use std::mem;
use std::sync::{Arc, Weak};

use ciranda_vm::Vm;
use foldhash::HashMap;
use parking_lot::Mutex;

use super::shared::Contents;
use crate::state::state;

/// A VM's queued bytes may grow by this much before it looks for garbage.
const MIN_GROWTH: usize = 1 << 20;
/// They may also grow by this much for each channel and message that the last look went over.
const BYTES_PER_VISIT: usize = 256;

/// Every shared channel of the process.
static CHANNELS: Mutex<Vec<Weak<Mutex<Contents>>>> = Mutex::new(Vec::new());

pub(super) fn register(channel: &Arc<Mutex<Contents>>) {
    let mut channels = CHANNELS.lock();
    if channels.len() == channels.capacity() {
        channels.retain(|channel| channel.strong_count() > 0);
        let alive = channels.len();
        channels.reserve(alive);
    }
    channels.push(Arc::downgrade(channel));
}

/// The queued bytes at which a VM next looks for garbage. Dropping it looks once more, for the
/// cycles that were held by that VM's objects.
struct Threshold(usize);

impl Drop for Threshold {
    fn drop(&mut self) {
        collect();
    }
}

/// For a VM that has just put a channel into a message.
pub(super) fn collect_if_due(vm: &mut Vm) {
    if vm.data::<Threshold>().is_none() {
        vm.set_data(Threshold(MIN_GROWTH));
    }
    let bytes = state(vm).external_bytes.clone();
    if let Some(threshold) = vm.data_mut::<Threshold>().filter(|it| bytes.total() >= it.0) {
        let visits = collect();
        threshold.0 = 2 * bytes.total() + MIN_GROWTH.max(visits * BYTES_PER_VISIT);
    }
}

/// Frees the garbage, and returns how many channels and messages are left.
pub(super) fn collect() -> usize {
    // Holding the list keeps two threads from locking the channels at once.
    let list = CHANNELS.lock();
    let channels: Vec<_> = list.iter().filter_map(Weak::upgrade).collect();
    let mut locked: Vec<_> = channels.iter().map(|channel| channel.lock()).collect();
    let numbers: HashMap<_, _> = channels.iter().map(Arc::as_ptr).zip(0_usize..).collect();
    let held_by = |contents: &Contents| -> Vec<usize> {
        let held = contents.messages.iter().flat_map(|message| message.channels());
        held.filter_map(|channel| numbers.get(&Arc::as_ptr(&channel.0)).copied()).collect()
    };
    let edges: Vec<_> = locked.iter().map(|contents| held_by(contents)).collect();

    // One count of each is the upgrade above.
    let mut outside: Vec<_> = channels.iter().map(|it| Arc::strong_count(it) - 1).collect();
    edges.iter().flatten().for_each(|&held| outside[held] -= 1);
    let mut is_reached = vec![false; channels.len()];
    let mut pending: Vec<_> = (0..channels.len()).filter(|&number| outside[number] > 0).collect();
    while let Some(number) = pending.pop() {
        if !mem::replace(&mut is_reached[number], true) {
            pending.extend(&edges[number]);
        }
    }

    let unreached = locked.iter_mut().zip(&is_reached).filter(|&(_, &is_reached)| !is_reached);
    let garbage: Vec<_> =
        unreached.map(|(contents, _)| mem::take(&mut contents.messages)).collect();
    let left =
        locked.iter().zip(&is_reached).map(|(it, &is)| usize::from(is) + it.messages.len()).sum();
    drop(locked);
    drop(list);
    drop(garbage);
    left
}
