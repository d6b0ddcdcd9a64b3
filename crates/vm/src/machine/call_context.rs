//! The limits and the host's data of one call, which the tasks that it spawns share.

use std::any::Any;
use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};
use std::time::Duration;

use super::fuel::signed;
use crate::{Kill, Vm};

/// Only the holder of the VM changes it. It is `Sync` so that a host's handles can keep one.
#[derive(Clone, Default)]
pub struct CallContext {
    /// What is left of its own fuel, and of that of the calls around it.
    accounts: Vec<Arc<AtomicI64>>,
    /// On the watchdog's clock.
    deadline: Option<Duration>,
    /// The host's values, innermost last.
    pub data: Vec<Arc<dyn Any + Send + Sync>>,
}

impl CallContext {
    /// Adds limits to those that it has.
    pub fn restrict(&mut self, fuel: Option<u64>, deadline: Option<Duration>) {
        self.accounts.extend(fuel.map(|fuel| Arc::new(signed(fuel).into())));
        self.deadline = self.deadline.into_iter().chain(deadline).min();
    }

    /// The time at which the call is killed.
    pub fn deadline(&self) -> Option<Duration> {
        self.deadline
    }

    /// Whether `kill` is one that its limits call for at the time `now`.
    pub fn explains(&self, kill: Kill, now: Duration) -> bool {
        match kill {
            Kill::Fuel => self.is_out_of_fuel(),
            Kill::Deadline => self.deadline.is_some_and(|deadline| now >= deadline),
            _ => false,
        }
    }

    /// Whether it had no fuel left at the end of the last slice.
    pub fn is_out_of_fuel(&self) -> bool {
        self.fuel_left().is_some_and(|fuel| fuel <= 0)
    }

    pub(super) fn fuel_left(&self) -> Option<i64> {
        self.accounts.iter().map(|account| account.load(Ordering::Relaxed)).min()
    }

    #[inline(never)]
    pub(super) fn charge(&self, used: i64) {
        self.accounts.iter().for_each(|account| _ = account.fetch_sub(used, Ordering::Relaxed));
    }
}

impl Vm {
    /// The context of the call or the task that runs.
    #[inline]
    pub fn call_context(&self) -> Option<&Arc<CallContext>> {
        self.meter.context.as_ref()
    }

    /// Puts what runs from now on in `context`, and returns the one before.
    pub fn swap_call_context(
        &mut self,
        context: Option<Arc<CallContext>>,
    ) -> Option<Arc<CallContext>> {
        self.settle_fuel();
        std::mem::replace(&mut self.meter.context, context)
    }

    /// Lets the running script go on, though a kill has ended a call that its host made.
    pub fn end_kill(&mut self) {
        self.settle_fuel();
        (self.entry.kill, self.entry.must_abort) = (None, false);
    }
}
