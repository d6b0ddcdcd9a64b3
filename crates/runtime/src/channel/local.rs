//! A channel that only one VM knows. It holds plain Lua values, and takes no lock.

use ciranda_scheduler::wait::Side;
use ciranda_scheduler::{Task, Ticket, scheduler};
use ciranda_vm::{Result, Userdata, Value, Vm};

use super::queue::Queues;
use super::ring::Ring;

pub(super) struct Local {
    pub queues: Queues<Task>,
    pub ring: Ring,
}

impl Local {
    #[inline(always)]
    pub fn call_waiters(&mut self, vm: &mut Vm) {
        self.queues.call_waiters(self.ring.len(), |task| scheduler(vm).wake(task));
    }

    /// As [`Local::call_waiters`], but they run before the other ready tasks.
    pub fn hurry_waiters(&mut self, vm: &mut Vm) {
        self.queues.call_waiters(self.ring.len(), |task| {
            scheduler(vm).wake(task);
            scheduler(vm).hurry(task);
        });
    }

    /// As [`Object::try_send`](super::Object::try_send).
    #[inline(always)]
    pub fn try_send(
        &mut self,
        vm: &mut Vm,
        owner: Userdata,
        value: Value,
        ticket: &mut Option<Ticket>,
    ) -> Result<bool> {
        if !self.queues.admits(Side::Send, self.ring.len(), ticket) {
            return Ok(false);
        }
        let sent = match self.queues.is_closed {
            true => Err(super::closed_error()),
            false => self.ring.push(vm, owner, value),
        };
        self.call_waiters(vm);
        sent.map(|()| true)
    }

    /// As [`Object::try_receive`](super::Object::try_receive).
    #[inline(always)]
    pub fn try_receive(
        &mut self,
        vm: &mut Vm,
        owner: Userdata,
        ticket: &mut Option<Ticket>,
    ) -> Result<Option<Value>> {
        if !self.queues.admits(Side::Receive, self.ring.len(), ticket) {
            return Ok(None);
        }
        let value = self.ring.pop(vm, owner);
        self.call_waiters(vm);
        Ok(Some(value?.unwrap_or_default()))
    }
}
